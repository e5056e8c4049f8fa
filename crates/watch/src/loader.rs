//! The dynamic loader's logs: which files each process loaded, where, and in which order they started.

use imgtool_base::sys::files::path_of;
use imgtool_base::sys::procfs;
use memchr::memmem;
use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;

const LOG: &str = "loader";

/// A file in one process.
pub struct Loaded {
    /// The path, with symbolic links resolved.
    pub path: PathBuf,
    /// The loader logs no addresses for the main program.
    pub addresses: Option<Range<u64>>,
}

impl Loaded {
    pub(crate) fn may_contain(&self, address: u64) -> bool {
        self.addresses.as_ref().is_none_or(|addresses| addresses.contains(&address))
    }
}

/// Makes the command and each of its children write a log named `loader.PID` into `folder`.
pub(crate) fn enable_logs(command: &mut Command, folder: &Path) {
    command.env("LD_DEBUG", "files");
    command.env("LD_DEBUG_OUTPUT", folder.join(LOG));
}

fn logs(folder: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(folder) else { return Vec::new() };
    let paths = entries.flatten().map(|entry| entry.path());
    let mut logs: Vec<PathBuf> = paths.filter(|path| path.file_stem().is_some_and(|stem| stem == LOG)).collect();
    logs.sort();
    logs
}

/// The code that the processes which are still running have mapped.
pub(crate) fn mapped(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for log in logs(folder) {
        let pid = log.extension().unwrap_or_default();
        files.extend(procfs::mapped_code(pid));
    }
    files
}

/// Every file that the loader initialised, in that order for each process. `mapped` has the files that were seen
/// in running processes, and so finds those logged by a path relative to another working directory.
pub(crate) fn initialised(folder: &Path, mapped: &[PathBuf]) -> Vec<Loaded> {
    logs(folder).iter().flat_map(|log| read_log(log, mapped)).collect()
}

fn read_log(log: &Path, mapped: &[PathBuf]) -> Vec<Loaded> {
    let Ok(log) = File::open(log) else { return Vec::new() };
    let mut files = Vec::new();
    // A library is mapped under the name that was asked for, and initialised under its path.
    let mut addresses_by_name: HashMap<OsString, Range<u64>> = HashMap::new();
    let mut last_name = OsString::new();
    for line in BufReader::new(log).split(b'\n').map_while(Result::ok) {
        match Event::parse(&line) {
            Some(Event::Mapping(path)) => last_name = path.file_name().unwrap_or_default().to_owned(),
            Some(Event::Placed(addresses)) => {
                addresses_by_name.insert(last_name.clone(), addresses);
            }
            Some(Event::Initialising(logged)) => {
                let addresses = logged.file_name().and_then(|name| addresses_by_name.remove(name));
                if let Some(path) = locate(logged, mapped) {
                    files.push(Loaded { path, addresses });
                }
            }
            None => {}
        }
    }
    files
}

/// What one line of a log tells.
enum Event<'a> {
    /// `file=NAME [0];  generating link map`
    Mapping(&'a Path),
    /// `dynamic: 0x…  base: 0x…  size: 0x…`, of the file that was mapped last.
    Placed(Range<u64>),
    /// `calling init: PATH` for a library, or `initialize program: PATH`.
    Initialising(&'a Path),
}

impl Event<'_> {
    fn parse(line: &[u8]) -> Option<Event<'_>> {
        if line.ends_with(b"generating link map")
            && let Some(rest) = after(line, "file=")
        {
            let end = memmem::rfind(rest, b" [").unwrap_or(0);
            return Some(Event::Mapping(path_of(&rest[..end])));
        }
        if let Some(base) = hex_after(line, "base: 0x")
            && let Some(size) = hex_after(line, "size: 0x")
        {
            return Some(Event::Placed(base..base.saturating_add(size)));
        }
        let path = after(line, "calling init: ").or_else(|| after(line, "initialize program: "))?;
        Some(Event::Initialising(path_of(path)))
    }
}

fn after<'a>(line: &'a [u8], marker: &str) -> Option<&'a [u8]> {
    let start = memmem::find(line, marker.as_bytes())?;
    Some(&line[start + marker.len()..])
}

fn hex_after(line: &[u8], marker: &str) -> Option<u64> {
    let digits = after(line, marker)?.split(|byte| !byte.is_ascii_hexdigit()).next()?;
    u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}

/// The file that a logged path stands for, without links.
fn locate(logged: &Path, mapped: &[PathBuf]) -> Option<PathBuf> {
    if let Some(found) = find_as_a_shell_does(logged)
        && let Ok(path) = found.canonicalize()
    {
        return Some(path);
    }
    mapped.iter().find(|path| path.file_name() == logged.file_name()).cloned()
}

/// A program is logged as it was typed, so a bare name is one that was found along `PATH`.
fn find_as_a_shell_does(logged: &Path) -> Option<PathBuf> {
    let is_bare = logged.parent() == Some(Path::new(""));
    if is_bare && let Some(folders) = std::env::var_os("PATH") {
        return std::env::split_paths(&folders).map(|folder| folder.join(logged)).find(|path| path.is_file());
    }
    logged.is_file().then(|| logged.to_owned())
}
