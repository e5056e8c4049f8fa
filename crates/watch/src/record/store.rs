//! Writing the files of recordings, within `--max-size`, so that only their owner can read them.
//!
//! In one recording, equal contents are one file. Among several they are reflinks where the file system has those, and
//! otherwise copies. So each folder is whole, and an edit of one changes no other.

use super::server::lock;
use bytes::Bytes;
use imgtool_base::bail;
use imgtool_base::error::{Context, Error, ErrorKind, Result};
use imgtool_base::prose;
use imgtool_base::sys::files::{create_private_file, create_private_folder, map, reflink};
use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::hash::BuildHasher;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

/// A file takes a multiple of this on most disks.
const BLOCK: u64 = 4096;
/// The suffix of a file while it is being written to replace another.
pub(super) const PARTIAL: &str = ".partial";

/// What has been written to all folders.
pub(super) struct Store {
    limit: u64,
    shelf: Mutex<Shelf>,
}

#[derive(Default)]
struct Shelf {
    used: u64,
    /// How many folders have been made.
    folders: usize,
    /// A file that has each of the contents.
    files: HashMap<Digest, PathBuf>,
    /// Whether a reflink has failed. Then a file that has been written is not worth replacing by one.
    lacks_reflinks: bool,
}

/// A digest of a file's contents. Files with equal digests are still compared byte by byte.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Digest {
    size: u64,
    hash: u64,
}

impl Store {
    pub(super) fn new(limit: u64) -> Store {
        Store { limit, shelf: Mutex::default() }
    }

    pub(super) fn used(&self) -> u64 {
        lock(&self.shelf).used
    }

    /// Makes the folder of the next launch. `path` is given its number.
    pub(crate) fn new_folder(&self, path: impl FnOnce(usize) -> PathBuf) -> Result<Folder<'_>> {
        let mut shelf = lock(&self.shelf);
        shelf.folders += 1;
        let path = path(shelf.folders);
        create_private_folder(&path).context(ErrorKind::Io, format_args!("cannot make {}", path.display()))?;
        Ok(Folder { store: self, number: shelf.folders, path, names: HashMap::new(), made: Vec::new() })
    }

    fn stored(&self, digest: Digest) -> Option<(PathBuf, Bytes)> {
        let path = lock(&self.shelf).files.get(&digest)?.clone();
        let contents = map(&File::open(&path).ok()?).ok()?;
        Some((path, contents))
    }

    fn full(&self) -> Error {
        Error::new(ErrorKind::Limit, format_args!("it does not fit --max-size, which is {}", prose::bytes(self.limit)))
    }
}

/// The folder of one launch.
pub(super) struct Folder<'s> {
    store: &'s Store,
    pub number: usize,
    pub path: PathBuf,
    /// Its file for each of the contents that it has.
    names: HashMap<Digest, String>,
    /// Its files, oldest first.
    made: Vec<Made>,
}

struct Made {
    name: String,
    /// How much of `--max-size` it takes.
    charge: u64,
}

/// The files that a folder had at some time.
#[derive(Clone, Copy)]
pub(super) struct Checkpoint(usize);

/// A file of a folder.
#[derive(Clone)]
pub(super) struct Stored {
    pub name: String,
    pub digest: Digest,
}

impl<'s> Folder<'s> {
    /// Starts a file of `size` bytes. Nothing is written for as long as its bytes equal those of `like`.
    pub(super) fn start<'f>(&'f mut self, name: String, size: u64, like: Option<Digest>) -> Draft<'f, 's> {
        let like = like.filter(|like| like.size == size).and_then(|like| self.store.stored(like));
        Draft { folder: self, name, size, digest: Digest::default(), like, file: None }
    }

    pub(super) fn write(&mut self, name: String, contents: &[u8]) -> Result<Stored> {
        let size = contents.len() as u64;
        let mut draft = self.start(name, size, Some(Digest::default().with(contents)));
        draft.append(contents)?;
        draft.finish()
    }

    /// Writes a file that is replaced whole or not at all.
    pub(super) fn replace(&mut self, name: &str, contents: &[u8]) -> Result<()> {
        let path = self.path.join(name);
        let earlier = self.made.iter().position(|made| made.name == name);
        let earlier_charge = earlier.map_or(0, |position| self.made[position].charge);
        let partial = format!("{name}{PARTIAL}");
        // Only the growth of the file counts against the limit.
        let growth = (contents.len() as u64).next_multiple_of(BLOCK).saturating_sub(earlier_charge);
        let mut file = self.create(&partial, growth)?;
        let written = file.write_all(contents).and_then(|()| fs::rename(self.path.join(&partial), &path));
        if written.is_err() {
            self.remove_last();
            return written.context(ErrorKind::Io, cannot_write(&path));
        }
        self.made.pop();
        match earlier {
            Some(position) => self.made[position].charge += growth,
            None => self.made.push(Made { name: name.to_owned(), charge: growth }),
        }
        Ok(())
    }

    pub(super) fn read(&self, name: &str) -> Result<Bytes> {
        let path = self.path.join(name);
        map(&File::open(&path).context(ErrorKind::Io, format_args!("cannot read {}", path.display()))?)
    }

    pub(crate) fn checkpoint(&self) -> Checkpoint {
        Checkpoint(self.made.len())
    }

    /// Removes the files that have been made since.
    pub(crate) fn roll_back(&mut self, checkpoint: Checkpoint) {
        let removed: HashSet<&String> = self.made.iter().skip(checkpoint.0).map(|made| &made.name).collect();
        let mut shelf = lock(&self.store.shelf);
        for (digest, name) in self.names.extract_if(|_, name| removed.contains(name)) {
            if shelf.files.get(&digest) == Some(&self.path.join(name)) {
                shelf.files.remove(&digest);
            }
        }
        drop(shelf);
        while self.made.len() > checkpoint.0 {
            self.remove_last();
        }
    }

    /// Removes the folder of a launch whose initial state could not be recorded.
    pub(crate) fn discard(mut self) {
        self.roll_back(Checkpoint(0));
        let _ = fs::remove_dir(&self.path);
    }

    /// Makes a file, if there is room for all that it is going to hold.
    fn create(&mut self, name: &str, size: u64) -> Result<File> {
        let charge = size.next_multiple_of(BLOCK);
        let mut shelf = lock(&self.store.shelf);
        if shelf.used.saturating_add(charge) > self.store.limit {
            return Err(self.store.full());
        }
        let path = self.path.join(name);
        let file = create_private_file(&path).context(ErrorKind::Io, cannot_write(&path))?;
        shelf.used += charge;
        self.made.push(Made { name: name.to_owned(), charge });
        Ok(file)
    }

    fn remove_last(&mut self) {
        let Some(Made { name, charge }) = self.made.pop() else { return };
        let _ = fs::remove_file(self.path.join(name));
        lock(&self.store.shelf).used -= charge;
    }

    /// Gives this folder contents that have been stored before, and returns the name of their file here.
    fn share(&mut self, name: String, digest: Digest, (original, contents): (PathBuf, Bytes)) -> Result<String> {
        if let Some(name) = self.names.get(&digest) {
            return Ok(name.clone());
        }
        let clone = self.create(&name, 0)?;
        if File::open(original).and_then(|original| reflink(&original, &clone)).is_err() {
            self.remove_last();
            let path = self.path.join(&name);
            self.create(&name, digest.size)?.write_all(&contents).context(ErrorKind::Io, cannot_write(&path))?;
            lock(&self.store.shelf).lacks_reflinks = true;
        }
        self.names.insert(digest, name.clone());
        Ok(name)
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

impl Digest {
    fn with(self, piece: &[u8]) -> Digest {
        let hash = foldhash::quality::FixedState::with_seed(self.hash).hash_one(piece);
        Digest { size: self.size + piece.len() as u64, hash }
    }
}

/// A file that is getting its contents.
pub(super) struct Draft<'f, 's> {
    folder: &'f mut Folder<'s>,
    name: String,
    size: u64,
    /// The digest of the contents so far.
    digest: Digest,
    /// A stored file that starts with the contents so far.
    like: Option<(PathBuf, Bytes)>,
    /// `None` while there is such a file.
    file: Option<File>,
}

impl Draft<'_, '_> {
    pub(super) fn append(&mut self, piece: &[u8]) -> Result<()> {
        let start = self.digest.size as usize;
        self.digest = self.digest.with(piece);
        let like = self.like.take();
        let so_far = like.as_ref().map_or(&[][..], |(_, contents)| contents);
        if so_far.get(start..start + piece.len()) == Some(piece) {
            self.like = like;
            return Ok(());
        }
        let doing = cannot_write(&self.folder.path.join(&self.name));
        let file = match &mut self.file {
            Some(file) => file,
            None => {
                let mut file = self.folder.create(&self.name, self.size)?;
                file.write_all(so_far.get(..start).unwrap_or_default()).context(ErrorKind::Io, &doing)?;
                self.file.insert(file)
            }
        };
        file.write_all(piece).context(ErrorKind::Io, doing)
    }

    pub(super) fn finish(self) -> Result<Stored> {
        let Draft { folder, name, size, digest, like, .. } = self;
        if digest.size != size {
            bail!(Damaged, "{name} has {} bytes, and should have {size}", digest.size);
        }
        if let Some(like) = like {
            return Ok(Stored { name: folder.share(name, digest, like)?, digest });
        }
        let path = folder.path.join(&name);
        let can_share = folder.names.contains_key(&digest) || !lock(&folder.store.shelf).lacks_reflinks;
        match folder.store.stored(digest).filter(|_| can_share) {
            Some(equal) if equal.1 == folder.read(&name)? => {
                folder.remove_last();
                return Ok(Stored { name: folder.share(name, digest, equal)?, digest });
            }
            // Other contents have this digest, by a rare chance.
            Some(_) => {}
            None => {
                lock(&folder.store.shelf).files.insert(digest, path);
                folder.names.insert(digest, name.clone());
            }
        }
        Ok(Stored { name, digest })
    }
}
