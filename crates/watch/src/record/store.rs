//! Writes the files of recordings, within `--max-size`. Only their owner can read them.
//!
//! Within a recording, identical contents are stored in one file. Across recordings they are reflinked if the file
//! system supports that, and copied otherwise. So each folder is self-contained, and editing one affects no other.

use bytes::Bytes;
use imgtool_base::sys::files::{create_private_file, create_private_folder, map, reflink};
use imgtool_base::{Context, ErrorKind, Result, bail, prose};
use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::hash::BuildHasher;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// On most disks, a file occupies a multiple of this.
pub(super) const BLOCK: u64 = 4096;
/// The suffix of a file while it is being written to replace another.
pub(super) const PARTIAL: &str = ".partial";

/// Locks a mutex even if it is poisoned, so that a panic during one recording does not stop the others.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The files of all recordings.
pub(super) struct Store {
    /// The parent of the launches' folders.
    root: PathBuf,
    limit: u64,
    state: Mutex<StoreState>,
}

#[derive(Default)]
struct StoreState {
    used: u64,
    /// The number of launch folders created so far.
    folders: usize,
    /// For each digest, one file that has those contents.
    files: HashMap<Digest, PathBuf>,
    /// Once a reflink has failed, there is no point in replacing a written file with one.
    has_reflink_failed: bool,
}

/// A digest of a file's contents. Files with equal digests are still compared byte by byte.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Digest {
    size: u64,
    hash: u64,
}

impl Store {
    pub(super) fn new(root: PathBuf, limit: u64) -> Store {
        Store { root, limit, state: Mutex::default() }
    }

    pub(super) fn used(&self) -> u64 {
        lock(&self.state).used
    }

    /// Fails unless `size` more bytes fit within the limit.
    pub(super) fn check_room(&self, size: u64) -> Result<()> {
        self.check_total(self.used().saturating_add(size))
    }

    fn check_total(&self, total: u64) -> Result<()> {
        if total > self.limit {
            bail!(Limit, "it does not fit --max-size, which is {}", prose::bytes(self.limit));
        }
        Ok(())
    }

    /// Whether contents that another recording has may take no more room.
    pub(super) fn may_reflink(&self) -> bool {
        !lock(&self.state).has_reflink_failed
    }

    /// Creates the folder of the next launch. `name` is given the launch's number.
    pub(super) fn new_folder(&self, name: impl FnOnce(usize) -> String) -> Result<LaunchFolder<'_>> {
        let mut state = lock(&self.state);
        state.folders += 1;
        let path = self.root.join(name(state.folders));
        create_private_folder(&path).context(ErrorKind::Io, format_args!("cannot make {}", path.display()))?;
        Ok(LaunchFolder { store: self, number: state.folders, path, names: HashMap::new(), created: Vec::new() })
    }

    fn stored(&self, digest: Digest) -> Option<(PathBuf, Bytes)> {
        let path = lock(&self.state).files.get(&digest)?.clone();
        let contents = map(&File::open(&path).ok()?).ok()?;
        Some((path, contents))
    }
}

pub(super) struct LaunchFolder<'s> {
    store: &'s Store,
    pub number: usize,
    pub path: PathBuf,
    /// For each digest, the name of the file in this folder that has those contents.
    names: HashMap<Digest, String>,
    /// The folder's files, oldest first.
    created: Vec<CreatedFile>,
}

struct CreatedFile {
    name: String,
    /// How many bytes the file counts against `--max-size`.
    charged_bytes: u64,
}

/// A point that a folder can be rolled back to. It is the number of files at that time.
#[derive(Clone, Copy)]
pub(super) struct Checkpoint(usize);

pub(super) struct StoredFile {
    pub name: String,
    pub digest: Digest,
}

impl<'s> LaunchFolder<'s> {
    /// Starts a file of `size` bytes. Nothing is written to disk while its bytes match those of the `expected` file.
    pub(super) fn start<'f>(&'f mut self, name: String, size: u64, expected: Option<Digest>) -> FileWriter<'f, 's> {
        let expected =
            expected.filter(|expected| expected.size == size).and_then(|expected| self.store.stored(expected));
        FileWriter { folder: self, name, size, digest: Digest::default(), expected, file: None }
    }

    pub(super) fn write(&mut self, name: String, contents: &[u8]) -> Result<StoredFile> {
        let size = contents.len() as u64;
        let mut writer = self.start(name, size, Some(Digest::default().updated(contents)));
        writer.append(contents)?;
        writer.finish()
    }

    /// Creates or replaces a file atomically.
    pub(super) fn replace(&mut self, name: &str, contents: &[u8]) -> Result<()> {
        let path = self.path.join(name);
        let earlier = self.created.iter().position(|created| created.name == name);
        let earlier_bytes = earlier.map_or(0, |position| self.created[position].charged_bytes);
        let partial = format!("{name}{PARTIAL}");
        // Only the growth of the file counts against the limit.
        let growth = (contents.len() as u64).next_multiple_of(BLOCK).saturating_sub(earlier_bytes);
        let mut file = self.create(&partial, growth)?;
        let written = file.write_all(contents).and_then(|()| fs::rename(self.path.join(&partial), &path));
        if written.is_err() {
            self.remove_last();
            return written.context(ErrorKind::Io, cannot_write(&path));
        }
        self.created.pop();
        match earlier {
            Some(position) => self.created[position].charged_bytes += growth,
            None => self.created.push(CreatedFile { name: name.to_owned(), charged_bytes: growth }),
        }
        Ok(())
    }

    pub(super) fn read(&self, name: &str) -> Result<Bytes> {
        let path = self.path.join(name);
        map(&File::open(&path).context(ErrorKind::Io, format_args!("cannot read {}", path.display()))?)
    }

    pub(super) fn checkpoint(&self) -> Checkpoint {
        Checkpoint(self.created.len())
    }

    /// Removes the files that were created after the checkpoint.
    pub(super) fn roll_back(&mut self, checkpoint: Checkpoint) {
        let removed: HashSet<&String> = self.created.iter().skip(checkpoint.0).map(|created| &created.name).collect();
        let mut state = lock(&self.store.state);
        for (digest, name) in self.names.extract_if(|_, name| removed.contains(name)) {
            if state.files.get(&digest) == Some(&self.path.join(name)) {
                state.files.remove(&digest);
            }
        }
        drop(state);
        while self.created.len() > checkpoint.0 {
            self.remove_last();
        }
    }

    /// Removes the folder of a launch whose initial state could not be recorded.
    pub(super) fn discard(mut self) {
        self.roll_back(Checkpoint(0));
        let _ = fs::remove_dir(&self.path);
    }

    /// Creates a file, if `size` more bytes fit within the limit.
    fn create(&mut self, name: &str, size: u64) -> Result<File> {
        let charged_bytes = size.next_multiple_of(BLOCK);
        let mut state = lock(&self.store.state);
        self.store.check_total(state.used.saturating_add(charged_bytes))?;
        let path = self.path.join(name);
        let file = create_private_file(&path).context(ErrorKind::Io, cannot_write(&path))?;
        state.used += charged_bytes;
        self.created.push(CreatedFile { name: name.to_owned(), charged_bytes });
        Ok(file)
    }

    fn remove_last(&mut self) {
        let Some(CreatedFile { name, charged_bytes }) = self.created.pop() else { return };
        let _ = fs::remove_file(self.path.join(name));
        lock(&self.store.state).used -= charged_bytes;
    }

    /// Adds contents that are already stored somewhere to this folder, and returns the name of their file here.
    fn share(&mut self, name: String, digest: Digest, (original, contents): (PathBuf, Bytes)) -> Result<String> {
        if let Some(name) = self.names.get(&digest) {
            return Ok(name.clone());
        }
        let clone = self.create(&name, 0)?;
        if File::open(original).and_then(|original| reflink(&original, &clone)).is_err() {
            self.remove_last();
            let path = self.path.join(&name);
            self.create(&name, digest.size)?.write_all(&contents).context(ErrorKind::Io, cannot_write(&path))?;
            lock(&self.store.state).has_reflink_failed = true;
        }
        self.names.insert(digest, name.clone());
        Ok(name)
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

impl Digest {
    fn updated(self, chunk: &[u8]) -> Digest {
        let hash = foldhash::quality::FixedState::with_seed(self.hash).hash_one(chunk);
        Digest { size: self.size + chunk.len() as u64, hash }
    }
}

/// A file that is being written.
pub(super) struct FileWriter<'f, 's> {
    folder: &'f mut LaunchFolder<'s>,
    name: String,
    size: u64,
    /// The digest of the contents so far.
    digest: Digest,
    /// A stored file that matches all the contents so far.
    expected: Option<(PathBuf, Bytes)>,
    /// This is not created until the contents differ from `expected`.
    file: Option<File>,
}

impl FileWriter<'_, '_> {
    pub(super) fn append(&mut self, chunk: &[u8]) -> Result<()> {
        let start = self.digest.size as usize;
        self.digest = self.digest.updated(chunk);
        let expected = self.expected.take();
        let expected_bytes = expected.as_ref().map_or(&[][..], |(_, contents)| contents);
        if expected_bytes.get(start..start + chunk.len()) == Some(chunk) {
            self.expected = expected;
            return Ok(());
        }
        let message = cannot_write(&self.folder.path.join(&self.name));
        let file = match &mut self.file {
            Some(file) => file,
            None => {
                let mut file = self.folder.create(&self.name, self.size)?;
                file.write_all(expected_bytes.get(..start).unwrap_or_default()).context(ErrorKind::Io, &message)?;
                self.file.insert(file)
            }
        };
        file.write_all(chunk).context(ErrorKind::Io, message)
    }

    pub(super) fn finish(self) -> Result<StoredFile> {
        let FileWriter { folder, name, size, digest, expected, .. } = self;
        if digest.size != size {
            bail!(Damaged, "{name} has {} bytes, and should have {size}", digest.size);
        }
        if let Some(expected) = expected {
            return Ok(StoredFile { name: folder.share(name, digest, expected)?, digest });
        }
        let path = folder.path.join(&name);
        let can_share = folder.names.contains_key(&digest) || folder.store.may_reflink();
        match folder.store.stored(digest).filter(|_| can_share) {
            Some(equal) if equal.1 == folder.read(&name)? => {
                folder.remove_last();
                return Ok(StoredFile { name: folder.share(name, digest, equal)?, digest });
            }
            // The digest collides with that of different contents.
            Some(_) => {}
            None => {
                lock(&folder.store.state).files.insert(digest, path);
                folder.names.insert(digest, name.clone());
            }
        }
        Ok(StoredFile { name, digest })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn store(blocks: u64) -> (tempfile::TempDir, Store) {
        let root = tempfile::tempdir().unwrap();
        let store = Store::new(root.path().to_owned(), blocks * BLOCK);
        (root, store)
    }

    fn new_folder(store: &Store) -> LaunchFolder<'_> {
        store.new_folder(|number| number.to_string()).unwrap()
    }

    fn file_names(folder: &LaunchFolder) -> Vec<String> {
        let entries = fs::read_dir(&folder.path).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    fn write_chunks(folder: &mut LaunchFolder, name: &str, expected: Option<Digest>, chunks: [&[u8]; 2]) -> StoredFile {
        let mut writer = folder.start(name.to_owned(), chunks.concat().len() as u64, expected);
        for chunk in chunks {
            writer.append(chunk).unwrap();
        }
        writer.finish().unwrap()
    }

    #[test]
    fn identical_contents_share_a_file_only_within_one_folder() {
        let (_root, store) = store(8);
        let (mut first, mut second) = (new_folder(&store), new_folder(&store));
        let before = write_chunks(&mut first, "before", None, [b"head", b"data"]);
        assert_eq!(write_chunks(&mut first, "expected", Some(before.digest), [b"head", b"data"]).name, "before");
        assert_eq!(write_chunks(&mut first, "unexpected", None, [b"head", b"data"]).name, "before");
        assert_eq!((file_names(&first), store.used()), (vec!["before".to_owned()], BLOCK));

        assert_eq!(write_chunks(&mut second, "copy", Some(before.digest), [b"head", b"data"]).name, "copy");
        fs::write(first.path.join("before"), "edited!!").unwrap();
        assert_eq!(second.read("copy").unwrap(), b"headdata"[..]);
    }

    #[test]
    fn contents_that_differ_late_keep_their_matching_start() {
        let (_root, store) = store(8);
        let mut folder = new_folder(&store);
        let before = write_chunks(&mut folder, "before", None, [b"head", b"data"]);
        write_chunks(&mut folder, "after", Some(before.digest), [b"head", b"DATA"]);
        assert_eq!(folder.read("after").unwrap(), b"headDATA"[..]);
        assert_eq!(folder.read("before").unwrap(), b"headdata"[..]);
    }

    #[test]
    fn a_roll_back_frees_its_share_of_the_limit_and_forgets_its_contents() {
        let (_root, store) = store(2);
        let mut folder = new_folder(&store);
        folder.write("kept".to_owned(), b"1").unwrap();
        let checkpoint = folder.checkpoint();
        folder.write("removed".to_owned(), b"2").unwrap();
        assert_eq!(folder.write("refused".to_owned(), b"3").err().unwrap().kind(), ErrorKind::Limit);
        folder.roll_back(checkpoint);
        assert_eq!(folder.write("again".to_owned(), b"2").unwrap().name, "again");
        assert_eq!(file_names(&folder), ["again", "kept"]);

        let path = folder.path.clone();
        folder.discard();
        assert!(!path.exists() && store.used() == 0);
    }

    #[test]
    fn a_replaced_file_counts_once_and_survives_a_replacement_that_does_not_fit() {
        let (_root, store) = store(1);
        let mut folder = new_folder(&store);
        folder.replace("launch", b"old").unwrap();
        folder.replace("launch", b"new").unwrap();
        assert!(folder.replace("launch", &[0; BLOCK as usize + 1]).is_err());
        assert_eq!(folder.read("launch").unwrap(), b"new"[..]);
        assert_eq!((file_names(&folder), store.used()), (vec!["launch".to_owned()], BLOCK));
    }

    #[test]
    fn a_file_that_ends_early_is_an_error() {
        let (_root, store) = store(1);
        let mut folder = new_folder(&store);
        let mut writer = folder.start("short".to_owned(), 8, None);
        writer.append(b"head").unwrap();
        assert_eq!(writer.finish().err().unwrap().kind(), ErrorKind::Damaged);
    }
}
