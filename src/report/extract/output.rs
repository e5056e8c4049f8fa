//! Writing files so that none is lost and none is left half written.

use crate::bail;
use crate::base::error::{Context, Error, ErrorKind, Result};
use std::collections::HashSet;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::{fs, io};
use tempfile::TempDir;

/// Starts the name of what is not whole yet.
const PARTIAL: &str = ".partial-";

/// What may be replaced.
pub struct Guard {
    inputs: HashSet<PathBuf>,
    force: bool,
}

impl Guard {
    pub fn new(inputs: &[PathBuf], force: bool) -> Guard {
        Guard { inputs: inputs.iter().filter_map(|path| path.canonicalize().ok()).collect(), force }
    }

    /// Refuses a path that is an input, or that exists when nothing is to be replaced.
    pub fn check(&self, path: &Path) -> Result<()> {
        match path.symlink_metadata() {
            Err(_) => Ok(()),
            Ok(_) if path.canonicalize().is_ok_and(|real| self.inputs.contains(&real)) => {
                bail!(Io, "{} is an input, and is never overwritten", path.display())
            }
            Ok(_) if !self.force => bail!(Io, "{} exists; --force replaces it", path.display()),
            Ok(existing) if !existing.is_file() && !existing.is_symlink() => {
                bail!(Io, "{} is not a regular file", path.display())
            }
            Ok(_) => Ok(()),
        }
    }

    /// Refuses files that could not all be written later on.
    pub fn check_all(&self, paths: &[&Path]) -> Result<()> {
        let mut places = HashSet::new();
        for path in paths {
            self.check(path)?;
            let cannot = format!("cannot write {}", path.display());
            let folder = folder_of(path).canonicalize().context(ErrorKind::Io, &cannot)?;
            tempfile::tempfile_in(&folder).context(ErrorKind::Io, &cannot)?;
            let Some(name) = path.file_name().filter(|_| !path.as_os_str().as_encoded_bytes().ends_with(b"/")) else {
                bail!(Io, "{cannot}: it is not the name of a file");
            };
            if !places.insert(folder.join(name)) {
                bail!(Io, "{} is named for two outputs", path.display());
            }
        }
        Ok(())
    }

    /// Makes `folder`, and checks all `names` in it before the first is written.
    pub fn batch<'a>(&self, folder: &'a Path, names: &[&str]) -> Result<Batch<'a>> {
        let cannot = format!("cannot write to {}", folder.display());
        fs::create_dir_all(folder).context(ErrorKind::Io, &cannot)?;
        let mut replaces_any = false;
        if fs::read_dir(folder).context(ErrorKind::Io, &cannot)?.next().is_some() {
            for path in names.iter().map(|name| folder.join(name)) {
                self.check(&path)?;
                replaces_any |= path.symlink_metadata().is_ok();
            }
        }
        let staging = replaces_any.then(|| tempfile::Builder::new().prefix(PARTIAL).tempdir_in(folder));
        Ok(Batch { folder, staging: staging.transpose().context(ErrorKind::Io, cannot)? })
    }

    /// Writes a file that gets its name only once it is whole.
    pub fn write_with(&self, path: &Path, fill: impl Fn(&mut File) -> io::Result<()>) -> Result<()> {
        write_whole(path, self.force, fill).context(ErrorKind::Io, format_args!("cannot write {}", path.display()))
    }

    pub fn write(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        self.write_with(path, |file| file.write_all(bytes))
    }
}

/// Files for one folder. If any replaces an old one, they wait in a folder of their own until all are
/// written, so that a failure leaves the old files and their manifest as they were.
pub struct Batch<'a> {
    folder: &'a Path,
    staging: Option<TempDir>,
}

impl Batch<'_> {
    pub fn write_with(&self, name: &str, fill: impl Fn(&mut File) -> io::Result<()>) -> Result<()> {
        let folder = self.staging.as_ref().map_or(self.folder, TempDir::path);
        let written = write_whole(&folder.join(name), false, fill);
        written.map_err(|cause| self.cannot_write(name, cause))
    }

    /// Puts those of `names` that were written in their places, in this order.
    pub fn finish(self, names: &[&str]) -> Result<()> {
        let Some(staging) = &self.staging else { return Ok(()) };
        for name in names {
            match fs::rename(staging.path().join(name), self.folder.join(name)) {
                Err(cause) if cause.kind() != io::ErrorKind::NotFound => return Err(self.cannot_write(name, cause)),
                _ => {}
            }
        }
        Ok(())
    }

    fn cannot_write(&self, name: &str, cause: io::Error) -> Error {
        Error::new(ErrorKind::Io, format_args!("cannot write {}: {cause}", self.folder.join(name).display()))
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn write_whole(path: &Path, may_replace: bool, fill: impl Fn(&mut File) -> io::Result<()>) -> io::Result<()> {
    let folder = folder_of(path);
    #[cfg(target_os = "linux")]
    if write_unnamed(folder, path, &fill).is_ok() {
        return Ok(());
    }
    let mut partial = tempfile::Builder::new().prefix(PARTIAL).make_in(folder, |path| File::create_new(path))?;
    fill(partial.as_file_mut())?;
    let kept = if may_replace { partial.persist(path) } else { partial.persist_noclobber(path) };
    kept.map(drop).map_err(|failure| failure.error)
}

/// Linux can name a file after writing it, which takes the folder's lock once where a rename takes
/// it twice. That fails on some file systems, and if the name is taken.
#[cfg(target_os = "linux")]
fn write_unnamed(folder: &Path, path: &Path, fill: impl Fn(&mut File) -> io::Result<()>) -> io::Result<()> {
    use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat, open};
    let mut file = File::from(open(folder, OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC, Mode::from(0o666))?);
    fill(&mut file)?;
    // Before Linux 6.10 only root may link by descriptor.
    let by_proc = |_| {
        linkat(
            CWD,
            format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&file)),
            CWD,
            path,
            AtFlags::SYMLINK_FOLLOW,
        )
    };
    Ok(linkat(&file, "", CWD, path, AtFlags::EMPTY_PATH).or_else(by_proc)?)
}
