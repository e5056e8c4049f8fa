//! Files that are written first and named afterwards, so that nobody sees one half written.
//!
//! Naming such a file takes the folder's lock once, where creating one and renaming it takes it twice.

use std::fs::File;
use std::io;
use std::path::Path;

/// Has `fill` write a file without a name in `folder`, then names it `path`.
///
/// It fails on some file systems, and if the name is taken. Nothing is left behind then.
#[cfg(target_os = "linux")]
pub fn write(folder: &Path, path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat, open};
    use std::os::fd::AsRawFd;

    /// As for any new file. The umask narrows it.
    const READ_WRITE: u32 = 0o666;

    let mut file =
        File::from(open(folder, OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC, Mode::from(READ_WRITE))?);
    fill(&mut file)?;
    if linkat(&file, "", CWD, path, AtFlags::EMPTY_PATH).is_ok() {
        return Ok(());
    }
    // Before Linux 6.10 only root may link by descriptor.
    let in_proc = format!("/proc/self/fd/{}", file.as_raw_fd());
    Ok(linkat(CWD, in_proc, CWD, path, AtFlags::SYMLINK_FOLLOW)?)
}

/// Only Linux has such files.
#[cfg(not(target_os = "linux"))]
pub fn write(_folder: &Path, _path: &Path, _fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
