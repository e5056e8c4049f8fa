//! Running a command with the runtime's tracing and the loader's logging turned on.

use super::log::Log;
use super::sequence::Sequence;
use crate::command::{OnWait, Stage, Survivors, Termination, cache_note, number_in};
use crate::layers::{self, Layer};
use crate::loader::{self, Loaded};
use imgtool_base::error::{Context, ErrorKind, Result};
use imgtool_base::sys::files::allows_code;
use imgtool_base::sys::ipc::Fifo;
use imgtool_base::sys::procfs::{self, Process};
use imgtool_wire as wire;
use std::cell::Cell;
use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};

const JOURNAL: &str = "journal";
const PIPE: &str = "calls";
/// The line with which imgtool ends the trace. A daemon may hold the pipe open for ever, and never write to it.
const END_OF_TRACE: &str = "imgtool: end of the trace";
/// The prefix of the name of the library that writes the trace.
const RUNTIME_LIBRARY: &str = "libur_loader.so";
/// With this bit of `SYCL_UR_TRACE`, the runtime says which adapters and devices it finds.
const TRACE_BASICS: i64 = 1;
/// With this bit, it sends its call trace to standard output, and not where imgtool asks for it.
const TRACE_CALLS: i64 = 2;

/// What was seen of a command.
pub struct Recording {
    pub status: ExitStatus,
    pub survivors: Option<Survivors>,
    pub log: Log,
    /// The programs and libraries that the command and its children loaded, in path order.
    pub files: Vec<PathBuf>,
    /// The same files for each process, in the order in which they registered their images.
    pub loaded: Vec<Loaded>,
}

/// The settings of the user's that the command will not get, with the reason.
pub fn overridden_settings() -> Vec<&'static str> {
    let mut settings = Vec::from_iter(cache_note());
    if number_in("SYCL_UR_TRACE") & TRACE_CALLS != 0 {
        settings.push("SYCL_UR_TRACE prints no calls for the command, since imgtool reads that trace");
    }
    settings
}

/// Runs a program, which is the first of `words`, until it and all of its children that use SYCL have ended.
pub fn record(words: &[OsString], stdout: Stdio, on_wait: OnWait) -> Result<Recording> {
    let mut stage = Stage::new()?;
    // Each process truncates the log when it opens it, which does a pipe no harm.
    let pipe = stage.folder().join(PIPE);
    Fifo::create(&pipe).context(ErrorKind::Io, "cannot make a pipe for the trace")?;
    let calls = Fifo::open(&pipe).context(ErrorKind::Io, "cannot open the trace")?;

    // Where it cannot be loaded, the launches come from the runtime's trace.
    let layer = allows_code(stage.folder()).then(|| Layer::install(stage.folder())).transpose()?;
    let journal = stage.folder().join(JOURNAL);
    File::create(&journal).context(ErrorKind::Io, layers::cannot_write(stage.folder()))?;
    let child = stage.start(words, stdout, |command| {
        enable_trace(command, &pipe);
        if let Some(layer) = layer {
            layer.load_into(command);
        }
        command.env(wire::JOURNAL_VARIABLE, journal);
    })?;
    follow(child, calls, &mut stage, on_wait)
}

/// Makes the runtime write its call trace to `pipe`.
fn enable_trace(command: &mut Command, pipe: &Path) {
    let layers = match std::env::var("UR_ENABLE_LAYERS") {
        Ok(others) => format!("{others},UR_LAYER_TRACING"),
        Err(_) => "UR_LAYER_TRACING".to_owned(),
    };
    command.env("UR_ENABLE_LAYERS", layers);
    command.env("UR_LOG_TRACING", format!("level:info;flush:info;output:file,{}", pipe.display()));
    // This is set even where the user has not, since it also outranks the runtime's configuration file.
    command.env("SYCL_UR_TRACE", (number_in("SYCL_UR_TRACE") & TRACE_BASICS).to_string());
}

/// Waits for the end of a running command, while another thread reads its trace.
fn follow(child: Child, calls: Fifo, stage: &mut Stage, on_wait: OnWait) -> Result<Recording> {
    let folder = &stage.folder().to_owned();
    let Fifo { reader, mut keeper } = calls;
    let lines = AtomicU64::new(0);
    let (end, (mut log, mapped)) = std::thread::scope(|scope| {
        let reading = scope.spawn(|| read_calls(&reader, folder, &lines));
        let lines_at_last_look = Cell::new(0);
        let has_grown = || lines_at_last_look.replace(lines.load(Ordering::Relaxed)) != lines_at_last_look.get();
        // The trace does not say who writes it. A fork has its parent's runtime, and counts only while the trace grows.
        let end = stage.wait(child, |process| has_runtime(process) && (!process.is_fork || has_grown()), on_wait);
        let _ = keeper.write_all(format!("\n{END_OF_TRACE}\n").as_bytes());
        drop(keeper);
        (end, reading.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    });
    let Termination { status, survivors } = end?;

    if let Ok(journal) = File::open(folder.join(JOURNAL)) {
        let at_the_driver = Sequence::of_journal(BufReader::new(journal));
        if at_the_driver.total >= log.sequence.total {
            log.sequence = at_the_driver;
        }
    }
    if survivors.is_some() {
        discard_later_output(folder, reader);
    }
    let loaded = loader::initialised(folder, &mapped);
    let mut files = BTreeSet::from_iter(mapped);
    files.extend(loaded.iter().map(|file| file.path.clone()));
    // The layer is there, and is gone before the files are read.
    let own = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
    files.retain(|file| !file.starts_with(&own));
    Ok(Recording { status, survivors, log, files: files.into_iter().collect(), loaded })
}

fn has_runtime(process: &Process) -> bool {
    let is_runtime = |name: &OsStr| name.as_encoded_bytes().starts_with(RUNTIME_LIBRARY.as_bytes());
    procfs::mapped_code(OsStr::new(&process.id.to_string())).iter().any(|file| file.file_name().is_some_and(is_runtime))
}

/// Without a reader, the pipe would hang a process that opens it later, and kill one that writes to it.
fn discard_later_output(folder: &Path, pipe: File) {
    let _ = std::fs::remove_file(folder.join(JOURNAL));
    let link = folder.join("null");
    let _ = std::os::unix::fs::symlink("/dev/null", &link).and_then(|()| std::fs::rename(link, folder.join(PIPE)));
    // It ends when the last process that has the pipe open does.
    let _ = Command::new("cat").stdin(pipe).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0).spawn();
}

/// Reads the trace to its end, and counts its `lines`. Also returns the files that were mapped whenever an image was built.
fn read_calls(calls: &File, folder: &Path, lines: &AtomicU64) -> (Log, Vec<PathBuf>) {
    let mut log = Log::default();
    let mut mapped = BTreeSet::new();
    for line in BufReader::new(calls).split(b'\n').map_while(Result::ok) {
        if line == END_OF_TRACE.as_bytes() {
            break;
        }
        lines.fetch_add(1, Ordering::Relaxed);
        let programs_before = log.programs.len();
        log.read_line(&String::from_utf8_lossy(&line));
        if log.programs.len() > programs_before {
            mapped.extend(loader::mapped(folder));
        }
    }
    (log, mapped.into_iter().collect())
}
