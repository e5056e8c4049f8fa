//! Finding the recordings at or below a path.

use super::format::{FILE, PACK_AFTER, PACK_BEFORE};
use imgtool_base::{Context, ErrorKind, Result};
use std::fs::{self, DirEntry};
use std::io;
use std::path::{Path, PathBuf};

/// The prefix of the name of the file that holds the kernel.
pub const FIRST_MODULE: &str = "module-0.";
/// The name of a launch's folder starts with a number of this many digits.
pub const NUMBER_LENGTH: usize = 5;

/// Returns the path itself if it is a recording, or else the recordings directly in it, in launch order.
pub fn folders(path: &Path) -> Vec<PathBuf> {
    if path.file_name().is_some_and(|name| name == FILE) {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
        return vec![folder.unwrap_or(Path::new(".")).to_owned()];
    }
    if is_recording(path) {
        return vec![path.to_owned()];
    }
    let Ok(entries) = fs::read_dir(path) else { return Vec::new() };
    let mut found: Vec<PathBuf> =
        entries.flatten().map(|entry| entry.path()).filter(|path| is_recording(path)).collect();
    found.sort_by_cached_key(|folder| (launch_number(folder), folder.clone()));
    found
}

/// Like [`folders`], but misses nothing that a replay should cover. It also returns recordings that have lost their
/// `launch.json`, and searches a folder of recordings recursively.
pub fn search(path: &Path) -> Result<Vec<PathBuf>> {
    if path.file_name().is_some_and(|name| name == FILE) || is_recording(path) {
        return Ok(folders(path));
    }
    if has_recorded_files(path) {
        return Ok(vec![path.to_owned()]);
    }
    let is_any_recording = |folder: &PathBuf| is_recording(folder) || has_recorded_files(folder);
    if !subfolders(path).is_ok_and(|subfolders| subfolders.iter().any(is_any_recording)) {
        return Ok(Vec::new());
    }
    let mut found = Vec::new();
    let mut pending = vec![path.to_owned()];
    while let Some(parent) = pending.pop() {
        let cannot_read = format!("{}: cannot read it", parent.display());
        for folder in subfolders(&parent).context(ErrorKind::Io, cannot_read)? {
            let name = folder.file_name().unwrap_or_default().to_string_lossy();
            if is_any_recording(&folder) || is_numbered(&name) {
                found.push(folder);
            } else if !folder.is_symlink() {
                pending.push(folder);
            }
        }
    }
    found.sort_by_cached_key(|folder| (folder.parent().map(Path::to_owned), launch_number(folder), folder.clone()));
    Ok(found)
}

/// A dangling link counts as a folder. A hidden folder counts only if it is a whole recording, since `record` keeps its
/// unfinished work in one.
fn subfolders(path: &Path) -> io::Result<Vec<PathBuf>> {
    let mut subfolders = Vec::new();
    for entry in fs::read_dir(path)? {
        let entry = entry?;
        let (path, is_hidden) = (entry.path(), entry.file_name().as_encoded_bytes().starts_with(b"."));
        if (path.is_dir() || !path.exists()) && (!is_hidden || is_recording(&path)) {
            subfolders.push(path);
        }
    }
    Ok(subfolders)
}

/// Whether a folder contains a module or a memory dump with a name that `record` would give it.
fn has_recorded_files(folder: &Path) -> bool {
    let is_recorded = |entry: DirEntry| entry.file_name().to_str().is_some_and(is_data_file);
    fs::read_dir(folder).is_ok_and(|entries| entries.flatten().any(is_recorded))
}

/// Whether `record` could have given this name to the folder of a launch.
pub fn is_numbered(name: &str) -> bool {
    let Some((number, _)) = name.split_once('-') else { return false };
    number.len() >= NUMBER_LENGTH && number.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether `record` gives this name to a module, or to the contents of some memory.
pub fn is_data_file(name: &str) -> bool {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    if let Some((stem, extension)) = name.strip_prefix("module-").and_then(|rest| rest.split_once('.')) {
        return is_number(stem) && ["spv", "zebin", "bin", "ar", "bc"].contains(&extension);
    }
    if [PACK_BEFORE, PACK_AFTER].contains(&name) {
        return true;
    }
    let stem = name.strip_suffix(".before.npy").or_else(|| name.strip_suffix(".after.npy"));
    let Some((kind, number)) = stem.and_then(|stem| stem.split_once('-')) else { return false };
    ["buffer", "global", "allocation"].contains(&kind) && is_number(number)
}

/// The name `launch.json` is not enough, since other tools use it too.
fn is_recording(folder: &Path) -> bool {
    let path = folder.join(FILE);
    if !path.is_file() {
        return false;
    }
    let is_module = |entry: DirEntry| entry.file_name().as_encoded_bytes().starts_with(FIRST_MODULE.as_bytes());
    fs::read_dir(folder).is_ok_and(|entries| entries.flatten().any(is_module))
        || super::read_description(folder).is_ok()
}

/// The number that `record` puts first in the name of a folder.
fn launch_number(folder: &Path) -> Option<u64> {
    let (digits, _) = folder.file_name()?.to_str()?.split_once('-')?;
    digits.parse().ok()
}
