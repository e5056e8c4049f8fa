//! Running a command with the runtime's tracing and the loader's logging turned on.

use super::loader;
use super::loader::Loaded;
use super::log::Log;
use crate::base::error::{Context, ErrorKind, Result};
use crate::sys::signals::Relay;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

/// With this bit of `SYCL_UR_TRACE`, the runtime sends its call trace to standard output instead.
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

fn number_in(variable: &str) -> i64 {
    std::env::var(variable).ok().and_then(|text| text.trim().parse().ok()).unwrap_or(0)
}

pub fn record(words: &[OsString], stdout: Stdio) -> Result<Recording> {
    // It is dropped last, so that no signal leaves the folder behind.
    let relay = &Relay::start().context(ErrorKind::Io, "cannot handle signals")?;
    let scratch = tempfile::tempdir().context(ErrorKind::Io, "cannot make a temporary folder")?;
    let folder = scratch.path();
    // Each process truncates the log when it opens it, which does a pipe no harm.
    let pipe = folder.join("calls");
    rustix::fs::mkfifoat(rustix::fs::CWD, &pipe, rustix::fs::Mode::RWXU)
        .context(ErrorKind::Io, "cannot make a pipe for the trace")?;
    let held_open =
        File::options().read(true).write(true).open(&pipe).context(ErrorKind::Io, "cannot open the trace")?;
    let calls = File::open(&pipe).context(ErrorKind::Io, "cannot open the trace")?;

    let spawned = traced_command(words, &pipe, folder).stdout(stdout).spawn();
    let mut child = spawned.context(ErrorKind::Io, format_args!("cannot run {}", words[0].display()))?;
    relay.command_started(&child);
    std::thread::scope(|scope| {
        let waiter = scope.spawn(move || {
            let status = child.wait();
            relay.command_ended();
            // The trace now ends when the last process that writes it does.
            drop(held_open);
            status
        });
        let (log, mapped) = read_calls(calls, folder);
        let status = waiter.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        let loaded = loader::initialised(folder, &mapped);
        let files: BTreeSet<PathBuf> = loaded.iter().map(|file| file.path.clone()).chain(mapped).collect();
        let status = status.context(ErrorKind::Io, "cannot wait for the command")?;
        Ok(Recording { status, log, files: files.into_iter().collect(), loaded })
    })
}

fn traced_command(words: &[OsString], pipe: &Path, folder: &Path) -> Command {
    let layers = std::env::var("UR_ENABLE_LAYERS").map_or(String::new(), |others| others + ",");
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    command.env("UR_ENABLE_LAYERS", layers + "UR_LAYER_TRACING");
    command.env("UR_LOG_TRACING", format!("level:info;flush:info;output:file,{}", pipe.display()));
    command.env("LD_DEBUG", "files").env("LD_DEBUG_OUTPUT", folder.join("loader"));
    // These are set even where the user has not, since they also outrank the runtime's configuration file.
    command.env("SYCL_CACHE_PERSISTENT", "0");
    command.env("SYCL_UR_TRACE", (number_in("SYCL_UR_TRACE") & 1).to_string());
    command
}

/// Reads the trace to its end. Also returns the files that were mapped whenever an image was built.
fn read_calls(calls: File, folder: &Path) -> (Log, Vec<PathBuf>) {
    let (mut log, mut mapped) = (Log::default(), BTreeSet::new());
    for line in BufReader::new(calls).split(b'\n').map_while(Result::ok) {
        let known = log.programs.len();
        log.read_line(&String::from_utf8_lossy(&line));
        if log.programs.len() > known {
            mapped.extend(loader::mapped(folder));
        }
    }
    (log, mapped.into_iter().collect())
}
