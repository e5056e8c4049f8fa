//! Running a command with the runtime's tracing and the loader's logging turned on.

use super::loader::{self, Loaded};
use super::log::Log;
use crate::base::error::{Context, ErrorKind, Result};
use crate::sys::ipc::Fifo;
use crate::sys::signals::Relay;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

/// With this bit of `SYCL_UR_TRACE`, the runtime says which adapters and devices it finds.
const TRACE_BASICS: i64 = 1;
/// With this bit, it sends its call trace to standard output, and not where imgtool asks for it.
const TRACE_CALLS: i64 = 2;

/// What was seen of a command.
pub struct Recording {
    pub status: ExitStatus,
    pub log: Log,
    /// The programs and libraries that the command and its children loaded, in path order.
    pub files: Vec<PathBuf>,
    /// The same files for each process, in the order in which they registered their images.
    pub loaded: Vec<Loaded>,
}

/// The settings of the user's that the command will not get, with the reason.
pub fn overridden_settings() -> Vec<&'static str> {
    let mut settings = Vec::new();
    if number_in("SYCL_CACHE_PERSISTENT") != 0 {
        settings.push("SYCL_CACHE_PERSISTENT is off for the command, since cached code does not show its image");
    }
    if number_in("SYCL_UR_TRACE") & TRACE_CALLS != 0 {
        settings.push("SYCL_UR_TRACE prints no calls for the command, since imgtool reads that trace");
    }
    settings
}

/// The number in an environment variable, or 0.
fn number_in(variable: &str) -> i64 {
    let text = std::env::var(variable).unwrap_or_default();
    text.trim().parse().unwrap_or(0)
}

/// Runs a program, which is the first of `words`, until it and all of its children that use SYCL have ended.
pub fn record(words: &[OsString], stdout: Stdio) -> Result<Recording> {
    // It is dropped last, so that no signal leaves the folder behind.
    let relay = Relay::start().context(ErrorKind::Io, "cannot handle signals")?;
    let scratch = tempfile::tempdir().context(ErrorKind::Io, "cannot make a temporary folder")?;
    let folder = scratch.path();

    // Each process truncates the log when it opens it, which does a pipe no harm.
    let pipe = folder.join("calls");
    Fifo::create(&pipe).context(ErrorKind::Io, "cannot make a pipe for the trace")?;
    let calls = Fifo::open(&pipe).context(ErrorKind::Io, "cannot open the trace")?;

    let (program, arguments) = (&words[0], &words[1..]);
    let mut command = Command::new(program);
    command.args(arguments).stdout(stdout);
    enable_trace(&mut command, &pipe);
    loader::enable_logs(&mut command, folder);
    let child = command.spawn().context(ErrorKind::Io, format_args!("cannot run {}", program.display()))?;
    relay.command_started(&child);
    follow(child, calls, &relay, folder)
}

/// Makes the runtime write its call trace to `pipe`.
fn enable_trace(command: &mut Command, pipe: &Path) {
    let layers = match std::env::var("UR_ENABLE_LAYERS") {
        Ok(others) => format!("{others},UR_LAYER_TRACING"),
        Err(_) => "UR_LAYER_TRACING".to_owned(),
    };
    command.env("UR_ENABLE_LAYERS", layers);
    command.env("UR_LOG_TRACING", format!("level:info;flush:info;output:file,{}", pipe.display()));
    // These are set even where the user has not, since they also outrank the runtime's configuration file.
    command.env("SYCL_CACHE_PERSISTENT", "0");
    command.env("SYCL_UR_TRACE", (number_in("SYCL_UR_TRACE") & TRACE_BASICS).to_string());
}

/// Reads the trace of a running command, while another thread waits for its end.
fn follow(mut child: Child, calls: Fifo, relay: &Relay, folder: &Path) -> Result<Recording> {
    let Fifo { reader, keeper } = calls;
    std::thread::scope(|scope| {
        let waiter = scope.spawn(move || {
            let status = child.wait();
            relay.command_ended();
            // From here on, the trace ends when the last process that writes it does.
            drop(keeper);
            status
        });
        let (log, mapped) = read_calls(reader, folder);
        let status = waiter.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        let status = status.context(ErrorKind::Io, "cannot wait for the command")?;

        let loaded = loader::initialised(folder, &mapped);
        let mut files = BTreeSet::from_iter(mapped);
        files.extend(loaded.iter().map(|file| file.path.clone()));
        Ok(Recording { status, log, files: files.into_iter().collect(), loaded })
    })
}

/// Reads the trace to its end. Also returns the files that were mapped whenever an image was built.
fn read_calls(calls: File, folder: &Path) -> (Log, Vec<PathBuf>) {
    let mut log = Log::default();
    let mut mapped = BTreeSet::new();
    for line in BufReader::new(calls).split(b'\n').map_while(Result::ok) {
        let programs_before = log.programs.len();
        log.read_line(&String::from_utf8_lossy(&line));
        if log.programs.len() > programs_before {
            mapped.extend(loader::mapped(folder));
        }
    }
    (log, mapped.into_iter().collect())
}
