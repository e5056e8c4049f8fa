//! What `/proc` tells of other processes. Any of them may end meanwhile, so what cannot be read is left out.

use super::files::path_of;
use memchr::memmem;
use rustix::process::{Pid, getpid};
use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

const ROOT: &str = "/proc";

/// The processes below this one, each after its parent.
pub(super) fn descendants() -> Vec<Pid> {
    let mut children = children_by_parent();
    let mut found = children.remove(&getpid()).unwrap_or_default();
    let mut next = 0;
    while let Some(pid) = found.get(next) {
        let own_children = children.remove(pid).unwrap_or_default();
        found.extend(own_children);
        next += 1;
    }
    found
}

fn children_by_parent() -> HashMap<Pid, Vec<Pid>> {
    let mut children: HashMap<Pid, Vec<Pid>> = HashMap::new();
    let Ok(entries) = fs::read_dir(ROOT) else { return children };
    for entry in entries.flatten() {
        let Ok(stat) = fs::read(entry.path().join("stat")) else { continue };
        if let Some((pid, parent)) = pid_and_parent(&String::from_utf8_lossy(&stat)) {
            children.entry(parent).or_default().push(pid);
        }
    }
    children
}

/// Reads `PID (NAME) STATE PARENT …`, in which the name may hold anything.
fn pid_and_parent(stat: &str) -> Option<(Pid, Pid)> {
    let (pid, _) = stat.split_once(' ')?;
    let (_, after_name) = stat.rsplit_once(") ")?;
    let parent = after_name.split(' ').nth(1)?;
    Some((parse_pid(pid)?, parse_pid(parent)?))
}

fn parse_pid(digits: &str) -> Option<Pid> {
    Pid::from_raw(digits.parse().ok()?)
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
