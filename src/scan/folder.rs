//! Listing the files under a folder, each once however many links lead to it.

use super::Problem;
use crate::error::Error;
use std::collections::{HashSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

/// The regular files with their sizes, in path order, and the folders that could not be read.
pub fn walk(root: &Path) -> (Vec<(PathBuf, u64)>, Vec<Problem>) {
    let (mut files, mut errors) = (Vec::new(), Vec::new());
    let mut seen = HashSet::new();
    // Links wait at the back, so that a file is known by its own name where it has one here.
    let mut queue = VecDeque::from([(root.to_owned(), None)]);
    while let Some((path, real)) = queue.pop_front() {
        let Some(real): Option<PathBuf> = real.or_else(|| path.canonicalize().ok()) else { continue };
        let Ok(metadata) = fs::metadata(&path) else { continue };
        if !seen.insert(real.clone()) {
            continue;
        }
        if metadata.is_file() {
            files.push((path, metadata.len()));
        } else if metadata.is_dir() {
            match fs::read_dir(&path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
                Err(cause) => errors.push(Problem::new(&path.to_string_lossy(), None, &Error::new(cause))),
                Ok(mut entries) => {
                    entries.sort_by_cached_key(fs::DirEntry::file_name);
                    for entry in entries {
                        match entry.file_type().is_ok_and(|kind| kind.is_symlink()) {
                            true => queue.push_back((entry.path(), None)),
                            false => queue.push_front((entry.path(), Some(real.join(entry.file_name())))),
                        }
                    }
                }
            }
        }
    }
    files.sort();
    (files, errors)
}
