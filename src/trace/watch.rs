//! Running a command with the runtime's tracing and the loader's logging turned on.

use super::log::Log;
use crate::error::{Context, Result};
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

pub struct Recording {
    pub status: ExitStatus,
    pub log: Log,
    /// The programs and libraries that the command and its children loaded.
    pub files: Vec<PathBuf>,
}

pub fn record(words: &[OsString], stdout: Stdio) -> Result<Recording> {
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    let folder = scratch.path();
    // Each process truncates the log when it opens it, which does a pipe no harm.
    let pipe = folder.join("calls");
    rustix::fs::mkfifoat(rustix::fs::CWD, &pipe, rustix::fs::Mode::RWXU).context("cannot make a pipe for the trace")?;
    let held_open = File::options().read(true).write(true).open(&pipe).context("cannot open the trace")?;
    let calls = File::open(&pipe).context("cannot open the trace")?;

    let layers = std::env::var("UR_ENABLE_LAYERS").map_or(String::new(), |others| others + ",");
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).stdout(stdout).env("UR_ENABLE_LAYERS", layers + "UR_LAYER_TRACING");
    command.env("UR_LOG_TRACING", format!("level:info;flush:info;output:file,{}", pipe.display()));
    command.env("LD_DEBUG", "files").env("LD_DEBUG_OUTPUT", folder.join("loader"));
    let mut child = command.spawn().context(format_args!("cannot run {}", words[0].display()))?;
    // Ctrl-C ends the command, and what it used until then is still reported.
    let _interrupts = crate::os::IgnoredInterrupts::new();

    std::thread::scope(|scope| {
        let waiter = scope.spawn(move || (child.wait(), drop(held_open)).0);
        let (mut log, mut files) = (Log::default(), BTreeSet::new());
        for line in BufReader::new(calls).split(b'\n').map_while(Result::ok) {
            let known = log.programs.len();
            log.read_line(&String::from_utf8_lossy(&line));
            if log.programs.len() > known {
                files.extend(mapped_files(folder));
            }
        }
        files.extend(logged_files(folder));
        let status = waiter
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            .context("cannot wait for the command")?;
        let files: BTreeSet<PathBuf> =
            files.iter().filter_map(|path| path.canonicalize().ok()).filter(|path| path.is_file()).collect();
        Ok(Recording { status, log, files: files.into_iter().collect() })
    })
}

/// The loader's logs, which are named `loader.PID`.
fn loader_logs(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).filter(|path| path.extension().is_some())
}

fn lines(path: &Path) -> Vec<Vec<u8>> {
    File::open(path).into_iter().flat_map(|file| BufReader::new(file).split(b'\n').map_while(Result::ok)).collect()
}

fn after<'a>(line: &'a [u8], marker: &str) -> Option<&'a Path> {
    Some(crate::scan::load::path_of(&line[memchr::memmem::find(line, marker.as_bytes())? + marker.len()..]))
}

/// Every file that the loader initialised. A program is logged as it was typed, so `PATH` is searched.
fn logged_files(folder: &Path) -> Vec<PathBuf> {
    let search: Vec<PathBuf> = std::env::var_os("PATH").iter().flat_map(std::env::split_paths).collect();
    let locate = |line: Vec<u8>| {
        let path = after(&line, "calling init: ").or_else(|| after(&line, "initialize program: "))?;
        let is_bare = path.parent() == Some(Path::new(""));
        if is_bare {
            search.iter().map(|folder| folder.join(path)).find(|path| path.is_file())
        } else {
            Some(path.to_owned())
        }
    };
    loader_logs(folder).flat_map(|log| lines(&log)).filter_map(locate).collect()
}

/// The code that live processes have mapped. This finds what the loader logged by a path relative
/// to another working directory.
fn mapped_files(folder: &Path) -> Vec<PathBuf> {
    let maps = loader_logs(folder).filter_map(|log| Some(Path::new("/proc").join(log.extension()?).join("maps")));
    let code = maps.flat_map(|maps| lines(&maps)).filter(|line| after(line, " r-xp ").is_some());
    code.filter_map(|line| Some(Path::new("/").join(after(&line, " /")?))).collect()
}
