//! Information about other processes, from `/proc`. A process may end at any time, so read errors are ignored.

use super::files::path_of;
use memchr::memmem;
use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::ops::Range;
use std::path::{Path, PathBuf};

const ROOT: &str = "/proc";

#[derive(Debug, Clone)]
pub struct Process {
    pub id: u32,
    pub name: String,
    /// Whether it has forked without calling `exec`, and so has the libraries of its parent.
    pub is_fork: bool,
    /// Whether it is running or waits for the disk, and is not asleep.
    pub is_busy: bool,
    parent: u32,
}

/// The descendants of this process, each after its parent. The subtrees of the `excluded` processes are left out.
pub fn descendants(excluded: &[u32]) -> Vec<Process> {
    let mut children = children_by_parent(excluded);
    let mut found = children.remove(&std::process::id()).unwrap_or_default();
    let mut next = 0;
    while let Some(process) = found.get(next) {
        let own_children = children.remove(&process.id).unwrap_or_default();
        found.extend(own_children);
        next += 1;
    }
    found
}

/// The threads of this process. Linux describes each as a process.
pub fn own_threads() -> impl Iterator<Item = Process> {
    processes_in(&Path::new(ROOT).join("self/task"))
}

fn children_by_parent(excluded: &[u32]) -> HashMap<u32, Vec<Process>> {
    let mut children: HashMap<u32, Vec<Process>> = HashMap::new();
    for process in processes_in(Path::new(ROOT)).filter(|process| !excluded.contains(&process.id)) {
        children.entry(process.parent).or_default().push(process);
    }
    children
}

fn processes_in(folder: &Path) -> impl Iterator<Item = Process> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| Process::parse(&String::from_utf8_lossy(&fs::read(entry.path().join("stat")).ok()?)))
}

impl Process {
    /// Parses `PID (NAME) STATE PARENT …`, where the name may contain any character. Returns `None` for a process that
    /// has ended.
    fn parse(stat: &str) -> Option<Process> {
        const FORKED_WITHOUT_EXEC: u32 = 0x40;

        let (id, rest) = stat.split_once(" (")?;
        let (name, rest) = rest.rsplit_once(") ")?;
        let fields: Vec<&str> = rest.split(' ').collect();
        let (state, parent, flags, threads) = (fields.first()?, fields.get(1)?, fields.get(6)?, fields.get(17)?);
        // A process whose first thread has ended counts as a zombie while the others run.
        if *state == "Z" && *threads == "1" {
            return None;
        }
        let is_fork = flags.parse::<u32>().ok()? & FORKED_WITHOUT_EXEC != 0;
        let is_busy = matches!(*state, "R" | "D");
        Some(Process { id: id.parse().ok()?, name: name.to_owned(), is_fork, is_busy, parent: parent.parse().ok()? })
    }
}

/// The files that a running process has mapped as code.
pub fn mapped_code(pid: &OsStr) -> Vec<PathBuf> {
    let maps = fs::read(Path::new(ROOT).join(pid).join("maps")).unwrap_or_default();
    let mut files = Vec::new();
    // Each line is `ADDRESSES PERMISSIONS OFFSET DEVICE INODE PATH`.
    for line in maps.split(|&byte| byte == b'\n') {
        let is_code = memmem::find(line, b" r-xp ").is_some();
        if is_code && let Some(space) = memmem::find(line, b" /") {
            let path = path_of(&line[space + 1..]);
            if path.is_file() {
                files.push(path.to_owned());
            }
        }
    }
    files
}

pub struct Mapping {
    pub addresses: Range<u64>,
    /// If false, the addresses are only reserved, as a driver does for the memory of a device.
    pub is_readable: bool,
}

/// All mappings of a running process, in the order of their addresses.
pub fn mappings(pid: u64) -> Vec<Mapping> {
    let maps = fs::read(format!("{ROOT}/{pid}/maps")).unwrap_or_default();
    String::from_utf8_lossy(&maps).lines().filter_map(Mapping::parse).collect()
}

impl Mapping {
    fn parse(line: &str) -> Option<Mapping> {
        let (addresses, rest) = line.split_once(' ')?;
        let (start, end) = addresses.split_once('-')?;
        let address = |digits| u64::from_str_radix(digits, 16).ok();
        Some(Mapping { addresses: address(start)?..address(end)?, is_readable: rest.starts_with('r') })
    }
}

/// The memory of a running process, as a file in which an address is an offset.
pub fn memory(pid: u64) -> Option<File> {
    File::open(format!("{ROOT}/{pid}/mem")).ok()
}
