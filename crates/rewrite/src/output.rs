//! Outputs that are whole or absent, also on a full disk or after a kill.

use bytes::Bytes;
use imgtool_base::sys::files::{identity, map};
use imgtool_base::sys::unnamed::Folder;
use imgtool_base::{Context, Error, ErrorKind, Result, bail};
use std::fs::{self, File, Permissions};
use std::io;
use std::path::{Path, PathBuf, absolute, is_separator};
use tempfile::{NamedTempFile, TempDir};

/// How the name of an unfinished output starts, where it needs one.
const UNFINISHED: &str = ".imgtool-";

/// Where an output goes.
pub struct Destination {
    path: PathBuf,
    replaces: bool,
}

impl Destination {
    /// Like `cp`, this puts a file under its own name into an `output` that is a folder.
    pub fn new(input: &Path, output: &Path, force: bool) -> Result<Destination> {
        let metadata = fs::metadata(input).context(ErrorKind::Io, input.display())?;
        if !metadata.is_file() && !metadata.is_dir() {
            bail!(Usage, "{}: it is not a regular file or a folder", input.display());
        }
        let names_folder = output.is_dir() || output.to_string_lossy().ends_with(is_separator);
        let path = match input.file_name() {
            Some(name) if names_folder && metadata.is_file() => output.join(name),
            _ => output.components().collect(),
        };
        let destination = Destination { path, replaces: force };
        if metadata.is_dir() {
            destination.check_for_folder(input)?;
        } else {
            destination.check_for_file(input)?;
        }
        Ok(destination)
    }

    fn check_for_file(&self, input: &Path) -> Result<()> {
        let Ok(existing) = self.path.symlink_metadata() else { return Ok(()) };
        let identity_of = |path: &Path| identity(path, &path.metadata().ok()?).ok();
        let path = self.path.display();
        if identity_of(&self.path) == identity_of(input) {
            bail!(Usage, "{path} is the input, which is never changed; name another file");
        }
        if !existing.is_file() && !existing.is_symlink() {
            bail!(Usage, "{path} exists, and is not a regular file");
        }
        if !self.replaces {
            bail!(Usage, "{path} exists; pass --force to replace it");
        }
        Ok(())
    }

    fn check_for_folder(&self, input: &Path) -> Result<()> {
        let path = self.path.display();
        let is_empty_folder = fs::read_dir(&self.path).is_ok_and(|mut entries| entries.next().is_none());
        if self.path.symlink_metadata().is_ok() && !is_empty_folder {
            bail!(Usage, "{path} exists, and a folder replaces nothing, even with --force; name a new one");
        }
        let from_root = absolute(&self.path).context(ErrorKind::Io, &path)?;
        let nearest = from_root.ancestors().find_map(|ancestor| ancestor.canonicalize().ok());
        if nearest.zip(input.canonicalize().ok()).is_some_and(|(nearest, input)| nearest.starts_with(input)) {
            bail!(Usage, "{path} is inside the input, which is never changed; name a folder outside it");
        }
        Ok(())
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The folder for unfinished files: the nearest one above the output that exists. The others are made only for a
    /// finished output, so that a failure leaves none behind.
    pub(crate) fn folder(&self) -> &Path {
        self.path.ancestors().skip(1).find(|folder| folder.exists()).unwrap_or(Path::new("."))
    }

    fn create_parents(&self) -> io::Result<()> {
        self.path.parent().map_or(Ok(()), fs::create_dir_all)
    }

    pub(crate) fn cannot_write(&self, cause: impl std::fmt::Display) -> Error {
        Error::new(ErrorKind::Io, format_args!("cannot write {}: {cause}", self.path.display()))
    }

    pub(crate) fn start_file(&self) -> Result<UnfinishedFile> {
        let folder = self.folder();
        if let Some(open) = Folder::open(folder)
            && let Ok(file) = open.create()
        {
            return Ok(UnfinishedFile::Unnamed(open, file));
        }
        let named = tempfile::Builder::new().prefix(UNFINISHED).tempfile_in(folder);
        named.map(UnfinishedFile::Named).map_err(|cause| self.cannot_write(cause))
    }

    /// Gives the file its name, and the permissions of `input`.
    pub(crate) fn finish_file(&self, unfinished: UnfinishedFile, input: &Path) -> Result<()> {
        let finish = || -> io::Result<()> {
            self.create_parents()?;
            unfinished.file().set_permissions(permissions_of(input)?)?;
            let temporary = match unfinished {
                UnfinishedFile::Unnamed(open, file) if !self.replaces => {
                    return open.link(&file, &absolute(&self.path)?);
                }
                // A link cannot replace a file, so it is made under another name first.
                UnfinishedFile::Unnamed(open, file) => {
                    let link = |path: &Path| open.link(&file, &absolute(path)?);
                    tempfile::Builder::new().prefix(UNFINISHED).make_in(self.folder(), link)?.into_temp_path()
                }
                UnfinishedFile::Named(named) => named.into_temp_path(),
            };
            Ok(if self.replaces { temporary.persist(&self.path) } else { temporary.persist_noclobber(&self.path) }?)
        };
        finish().map_err(|cause| self.cannot_write(cause))
    }

    pub(crate) fn start_folder(&self) -> Result<TempDir> {
        tempfile::Builder::new().prefix(UNFINISHED).tempdir_in(self.folder()).map_err(|cause| self.cannot_write(cause))
    }

    pub(crate) fn finish_folder(&self, mut unfinished: TempDir) -> Result<()> {
        self.create_parents()
            .and_then(|()| fs::rename(unfinished.path(), &self.path))
            .map_err(|cause| self.cannot_write(cause))?;
        unfinished.disable_cleanup(true);
        Ok(())
    }
}

/// The copy belongs to whoever runs imgtool, so it must not keep the bits that run a program as its owner.
pub(crate) fn permissions_of(input: &Path) -> io::Result<Permissions> {
    let permissions = input.metadata()?.permissions();
    #[cfg(unix)]
    let permissions = {
        use std::os::unix::fs::PermissionsExt;
        Permissions::from_mode(permissions.mode() & 0o777)
    };
    Ok(permissions)
}

/// A file that is deleted unless it is finished. Only one without a name is also gone after a kill.
pub(crate) enum UnfinishedFile {
    Unnamed(Folder, File),
    Named(NamedTempFile),
}

impl UnfinishedFile {
    pub(crate) fn file(&self) -> &File {
        match self {
            UnfinishedFile::Unnamed(_, file) => file,
            UnfinishedFile::Named(named) => named.as_file(),
        }
    }

    pub(crate) fn read_back(&self) -> Result<Bytes> {
        map(self.file())
    }
}

/// The error for an output that is not what was meant. It is a fault of imgtool, or of the disk.
pub(crate) fn wrong_output(cause: Error) -> Error {
    cause.within("the new file failed its check, so nothing was written")
}
