//! The dynamic loader's logs: which files each process loaded, where, and in which order they started.

use crate::sys::files::path_of;
use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::path::{Path, PathBuf};

/// A file in one process.
pub struct Loaded {
    /// Without links.
    pub path: PathBuf,
    /// The loader does not log those of a program.
    pub addresses: Option<Range<u64>>,
}

/// The logs are named `loader.PID`.
fn logs(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut logs: Vec<_> = entries.map(|entry| entry.path()).filter(|path| path.extension().is_some()).collect();
    logs.sort();
    logs
}

fn lines(path: &Path) -> Vec<Vec<u8>> {
    File::open(path).into_iter().flat_map(|file| BufReader::new(file).split(b'\n').map_while(Result::ok)).collect()
}

fn after<'a>(line: &'a [u8], marker: &str) -> Option<&'a [u8]> {
    Some(&line[memchr::memmem::find(line, marker.as_bytes())? + marker.len()..])
}

fn hex_after(line: &[u8], marker: &str) -> Option<u64> {
    let digits = after(line, marker)?.split(|byte| !byte.is_ascii_hexdigit()).next()?;
    u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}

/// Every file that the loader initialised, in that order for each process. `mapped` has the files that were seen
/// in running processes, and so finds those logged by a path relative to another working directory.
pub fn initialised(folder: &Path, mapped: &[PathBuf]) -> Vec<Loaded> {
    let mut files = Vec::new();
    for log in logs(folder) {
        let mut addresses: HashMap<OsString, Range<u64>> = HashMap::new();
        let mut last_name = OsString::new();
        for line in lines(&log) {
            if let Some(rest) = after(&line, "file=").filter(|_| line.ends_with(b"generating link map")) {
                let name = &rest[..memchr::memmem::rfind(rest, b" [").unwrap_or(0)];
                last_name = path_of(name).file_name().unwrap_or_default().to_owned();
            } else if let (Some(base), Some(size)) = (hex_after(&line, "base: 0x"), hex_after(&line, "size: 0x")) {
                addresses.insert(last_name.clone(), base..base.saturating_add(size));
            } else if let Some(logged) = after(&line, "calling init: ").or(after(&line, "initialize program: ")) {
                let logged = path_of(logged);
                let addresses = logged.file_name().and_then(|name| addresses.remove(name));
                files.extend(locate(logged, mapped).map(|path| Loaded { path, addresses }));
            }
        }
    }
    files
}

fn locate(logged: &Path, mapped: &[PathBuf]) -> Option<PathBuf> {
    // A program is logged as it was typed.
    let is_bare = logged.parent() == Some(Path::new(""));
    let search = std::env::var_os("PATH").filter(|_| is_bare).unwrap_or_default();
    let mut places = std::env::split_paths(&search).map(|folder| folder.join(logged));
    let found = places.find(|path| path.is_file()).and_then(|path| path.canonicalize().ok());
    found.or_else(|| mapped.iter().find(|path| path.file_name() == logged.file_name()).cloned())
}

/// The code that the processes which are still running have mapped.
pub fn mapped(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for log in logs(folder) {
        let maps = Path::new("/proc").join(log.extension().unwrap_or_default()).join("maps");
        for line in lines(&maps).iter().filter(|line| after(line, " r-xp ").is_some()) {
            files
                .extend(after(line, " /").map(|path| Path::new("/").join(path_of(path))).filter(|path| path.is_file()));
        }
    }
    files
}
