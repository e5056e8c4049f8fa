//! Listing the files under a folder, each once however many links lead to it.

use super::Problem;
use crate::base::error::{Error, ErrorKind};
use crate::sys::files::FileId;
use std::collections::{HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::{fs, io};

/// What is under a folder.
#[derive(Default)]
pub struct Contents {
    /// The regular files with their sizes, in path order.
    pub files: Vec<(PathBuf, u64)>,
    /// The entries that could not be looked at.
    pub errors: Vec<Problem>,
}

#[derive(Default)]
struct Walk {
    contents: Contents,
    queue: VecDeque<PathBuf>,
    seen: HashSet<FileId>,
}

pub fn walk(root: &Path) -> Contents {
    let mut walk = Walk::default();
    walk.queue.push_back(root.to_owned());
    while let Some(path) = walk.queue.pop_front() {
        if let Err(cause) = walk.visit(&path) {
            walk.contents.errors.push(Problem::new(&path.to_string_lossy(), None, &Error::new(ErrorKind::Io, cause)));
        }
    }
    walk.contents.files.sort();
    walk.contents
}

impl Walk {
    fn visit(&mut self, path: &Path) -> io::Result<()> {
        let metadata = match fs::metadata(path) {
            // Nothing is behind such a link, so nothing is missed.
            Err(cause) if path.is_symlink() && crate::sys::files::leads_nowhere(&cause) => return Ok(()),
            other => other?,
        };
        if !self.seen.insert(FileId::of(&metadata)) {
            return Ok(());
        }
        if metadata.is_file() {
            self.contents.files.push((path.to_owned(), metadata.len()));
        } else if metadata.is_dir() {
            self.enqueue_entries(path)?;
        }
        Ok(())
    }

    /// Symbolic links wait at the back, so that a file is known by its own name where it has one here.
    fn enqueue_entries(&mut self, folder: &Path) -> io::Result<()> {
        let mut entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
        entries.sort_by_cached_key(fs::DirEntry::file_name);
        let (links, others): (Vec<_>, Vec<_>) =
            entries.iter().partition(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
        self.queue.extend(links.into_iter().map(fs::DirEntry::path));
        for entry in others.into_iter().rev() {
            self.queue.push_front(entry.path());
        }
        Ok(())
    }
}
