//! Runs a command with the runtime's tracing and the dynamic loader's logging turned on.

use super::log::CallLog;
use super::sequence::LaunchSequence;
use crate::command::{OnWait, Supervisor, Survivors, Termination, cache_note, env_number};
use crate::layer::{self, Layer};
use crate::loader::{self, LoadedFile};
use imgtool_base::sys::files::allows_executables;
use imgtool_base::sys::ipc::Fifo;
use imgtool_base::sys::process::ending_signal;
use imgtool_base::sys::procfs::{self, Process};
use imgtool_base::{Context, ErrorKind, Result, text};
use imgtool_wire as wire;
use std::cell::Cell;
use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

const JOURNAL: &str = "journal";
/// imgtool writes this line to end the trace, since a daemon may keep the pipe open forever.
const END_OF_TRACE: &str = "imgtool: end of the trace";
const READ_INTERVAL: Duration = Duration::from_millis(2);
/// The prefixes of the names of the libraries that write the trace. From 2026 on, the first is linked into the second.
const RUNTIME_LIBRARIES: [&str; 2] = ["libur_loader", "libsycl"];
/// With this bit of `SYCL_UR_TRACE`, the runtime says which adapters and devices it finds.
const TRACE_BASICS: i64 = 1;
/// With this bit, the runtime sends its call trace to standard output instead of to imgtool.
const TRACE_CALLS: i64 = 2;

/// The result of tracing a command.
pub struct Trace {
    pub status: ExitStatus,
    pub survivors: Option<Survivors>,
    pub(super) log: CallLog,
    /// The programs and libraries that the command and its children loaded, in path order.
    pub files: Vec<PathBuf>,
    /// The same files for each process, in the order in which they registered their images.
    pub(super) loaded: Vec<LoadedFile>,
}

/// Returns a warning for each of the user's settings that is overridden for the command.
pub fn overridden_settings() -> Vec<&'static str> {
    let mut settings = Vec::from_iter(cache_note());
    if env_number("SYCL_UR_TRACE") & TRACE_CALLS != 0 {
        settings.push("SYCL_UR_TRACE prints no calls for the command, since imgtool reads that trace");
    }
    settings
}

/// Runs a command until it has ended, along with all of its descendants that use SYCL.
pub fn run(command_line: &[OsString], stdout: Stdio, on_wait: OnWait) -> Result<Trace> {
    let mut supervisor = Supervisor::new()?;
    // The log is a pipe, since each process would truncate a file when it opens it.
    let pipe = supervisor.folder().join(wire::CALL_TRACE_FILE);
    Fifo::create(&pipe).context(ErrorKind::Io, "cannot make a pipe for the trace")?;
    let calls = Fifo::open(&pipe).context(ErrorKind::Io, "cannot open the trace")?;

    // If the layer cannot be loaded, the launches are taken from the runtime's trace.
    let layer = allows_executables(supervisor.folder()).then(|| Layer::install(supervisor.folder())).transpose()?;
    let journal = supervisor.folder().join(JOURNAL);
    File::create(&journal).context(ErrorKind::Io, layer::cannot_write(supervisor.folder()))?;
    let child = supervisor.start(command_line, stdout, |command| {
        loader::enable_logs(command, supervisor.folder());
        enable_trace(command, &pipe);
        if let Some(layer) = layer {
            layer.load_into(command);
        }
        command.env(wire::JOURNAL_VARIABLE, journal);
    })?;
    wait_and_read(child, calls, &mut supervisor, on_wait)
}

/// Makes the runtime write its call trace to `pipe`.
fn enable_trace(command: &mut Command, pipe: &Path) {
    let layers = match std::env::var("UR_ENABLE_LAYERS") {
        Ok(others) => format!("{others},UR_LAYER_TRACING"),
        Err(_) => "UR_LAYER_TRACING".to_owned(),
    };
    command.env("UR_ENABLE_LAYERS", layers);
    command.env("UR_LOG_TRACING", format!("level:info;flush:info;output:file,{}", pipe.display()));
    // This is set even if the user has not set it, since it also overrides the runtime's configuration file.
    command.env("SYCL_UR_TRACE", (env_number("SYCL_UR_TRACE") & TRACE_BASICS).to_string());
}

/// Waits for the end of a running command, while another thread reads its trace.
fn wait_and_read(child: Child, calls: Fifo, supervisor: &mut Supervisor, on_wait: OnWait) -> Result<Trace> {
    let folder = &supervisor.folder().to_owned();
    let Fifo { reader, mut keeper } = calls;
    let lines = AtomicU64::new(0);
    let (end, (mut log, mapped)) = std::thread::scope(|scope| {
        let reading = scope.spawn(|| read_calls(&reader, folder, &lines));
        let lines_at_last_check = Cell::new(0);
        let has_grown = || lines_at_last_check.replace(lines.load(Ordering::Relaxed)) != lines_at_last_check.get();
        // The trace does not say which process writes it. A fork inherits its parent's runtime, so it is waited for
        // only while the trace grows.
        let runtime_users = |running: &[Process]| {
            let has_grown = has_grown();
            running.iter().filter(|process| has_runtime(process) && (!process.is_fork || has_grown)).cloned().collect()
        };
        let end = supervisor.wait(child, runtime_users, on_wait);
        let _ = keeper.write_all(format!("\n{END_OF_TRACE}\n").as_bytes());
        drop(keeper);
        (end, reading.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    });
    let Termination { status, survivors } = end?;

    if let Ok(journal) = File::open(folder.join(JOURNAL)) {
        let journal_launches = LaunchSequence::of_journal(BufReader::new(journal));
        if journal_launches.total >= log.sequence.total {
            log.sequence = journal_launches;
        }
    }
    if let Some(last) = log.sequence.runs.last_mut() {
        last.last_before_signal = ending_signal(status).is_some();
    }
    if survivors.is_some() {
        discard_later_output(folder, reader);
    }
    let loaded = loader::initialised(folder, &mapped);
    let mut files = BTreeSet::from_iter(mapped);
    files.extend(loaded.iter().map(|file| file.path.clone()));
    // The layer is in the temporary folder, which is removed before the files are scanned.
    let temporary_folder = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
    files.retain(|file| !file.starts_with(&temporary_folder));
    Ok(Trace { status, survivors, log, files: files.into_iter().collect(), loaded })
}

fn has_runtime(process: &Process) -> bool {
    procfs::mapped_code(OsStr::new(&process.id.to_string()))
        .iter()
        .any(|file| RUNTIME_LIBRARIES.iter().any(|name| loader::is_library(file, name)))
}

/// Without a reader, the pipe would hang a process that opens it later, and kill one that writes to it.
fn discard_later_output(folder: &Path, pipe: File) {
    let _ = std::fs::remove_file(folder.join(JOURNAL));
    let link = folder.join("null");
    let _ = std::os::unix::fs::symlink("/dev/null", &link)
        .and_then(|()| std::fs::rename(link, folder.join(wire::CALL_TRACE_FILE)));
    // `cat` ends when the last writer closes the pipe.
    let _ = Command::new("cat").stdin(pipe).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0).spawn();
}

/// Lets the pipe fill between reads. The runtime writes each line separately, and waking a reader for each would take
/// the program longer than its launches do.
struct PacedReader<'f>(&'f File);

impl Read for PacedReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        std::thread::sleep(READ_INTERVAL);
        self.0.read(buffer)
    }
}

/// Reads the trace to its end, counting in `lines`. Also returns the files mapped at each image build.
fn read_calls(calls: &File, folder: &Path, lines: &AtomicU64) -> (CallLog, Vec<PathBuf>) {
    let mut log = CallLog::default();
    let mut mapped = BTreeSet::new();
    let (mut calls, mut line) = (BufReader::with_capacity(Fifo::CAPACITY, PacedReader(calls)), Vec::new());
    loop {
        line.clear();
        if !calls.read_until(b'\n', &mut line).is_ok_and(|length| length > 0)
            || line.starts_with(END_OF_TRACE.as_bytes())
        {
            break;
        }
        lines.fetch_add(1, Ordering::Relaxed);
        let programs_before = log.programs.len();
        log.read_line(&text(&line));
        if log.programs.len() > programs_before {
            mapped.extend(loader::mapped(folder));
        }
    }
    (log, mapped.into_iter().collect())
}
