//! Writing files so that none is lost and none is left half written.

use crate::bail;
use crate::error::{Context, Result};
use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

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
                bail!("{} is an input, and is never overwritten", path.display())
            }
            Ok(_) if !self.force => bail!("{} exists; --force replaces it", path.display()),
            Ok(existing) if !existing.is_file() && !existing.is_symlink() => {
                bail!("{} is not a regular file", path.display())
            }
            Ok(_) => Ok(()),
        }
    }

    /// Makes `folder`, and checks all `names` in it before the first is written.
    pub fn prepare<'a>(&self, folder: &Path, mut names: impl Iterator<Item = &'a str>) -> Result<()> {
        let cannot = format!("cannot write to {}", folder.display());
        fs::create_dir_all(folder).context(&cannot)?;
        if fs::read_dir(folder).context(cannot)?.next().is_none() {
            return Ok(());
        }
        names.try_for_each(|name| self.check(&folder.join(name)))
    }

    /// Writes a file that gets its name only once it is whole.
    pub fn write_with(&self, path: &Path, fill: impl Fn(&mut File) -> io::Result<()>) -> Result<()> {
        let write = || {
            let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
            #[cfg(target_os = "linux")]
            if write_unnamed(folder, path, &fill).is_ok() {
                return Ok(());
            }
            let mut partial =
                tempfile::Builder::new().prefix(".partial-").make_in(folder, |path| File::create_new(path))?;
            fill(partial.as_file_mut())?;
            let kept = if self.force { partial.persist(path) } else { partial.persist_noclobber(path) };
            kept.map(drop).map_err(|failure| failure.error)
        };
        write().context(format_args!("cannot write {}", path.display()))
    }

    pub fn write(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        self.write_with(path, |file| file.write_all(bytes))
    }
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
