//! Loads files and archive members with bounded memory: by mapping them, or through temporary files.

use crate::format::container::FileKind;
use bytes::Bytes;
use imgtool_base::limits::MIB;
use imgtool_base::sys::files::map;
use imgtool_base::sys::names::TEMPORARY_FOLDER;
use imgtool_base::{Context, Error, ErrorKind, Result, bail};
use std::fs::File;
use std::io::{self, BufWriter, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// The maximum that is read from a pipe, which might never end.
const STREAM_LIMIT: u64 = 64 << 30;
/// How much is written to a temporary file at a time.
const WRITE_BUFFER: usize = 256 << 10;

pub fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

/// Reads enough bytes to identify a file's format.
pub fn head(reader: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut head = Vec::with_capacity(FileKind::HEAD);
    reader.take(FileKind::HEAD as u64).read_to_end(&mut head)?;
    Ok(head)
}

/// Whether the file ended within its [`head`].
pub fn is_entire_file(head: &[u8]) -> bool {
    head.len() < FileKind::HEAD
}

/// The contents of a file, a pipe, or standard input for `-`. If `is_wanted` rejects the first bytes, only those are
/// returned.
pub fn file(path: &Path, is_wanted: impl Fn(&[u8]) -> bool) -> Result<Bytes> {
    if is_stdin(path) {
        return stream(io::stdin().lock(), is_wanted);
    }
    let mut file = File::open(path).map_err(io_error)?;
    let is_regular = file.metadata().is_ok_and(|metadata| metadata.is_file());
    if !is_regular {
        return stream(file, is_wanted);
    }
    let head = head(&mut file).map_err(io_error)?;
    if is_entire_file(&head) || !is_wanted(&head) {
        return Ok(head.into());
    }
    map(&file)
}

/// Like [`file()`], for input that can be read only once and cannot be mapped.
fn stream(mut reader: impl Read, is_wanted: impl Fn(&[u8]) -> bool) -> Result<Bytes> {
    let head = head(&mut reader).map_err(io_error)?;
    if is_entire_file(&head) || !is_wanted(&head) {
        return Ok(head.into());
    }
    map_via_temp_file(head.chain(reader), STREAM_LIMIT, ErrorKind::Limit)
}

/// Copies a stream to an unnamed temporary file and maps that, so the system can page it out.
/// A stream of more than `limit` bytes is an error of the kind `too_long`.
pub fn map_via_temp_file(stream: impl Read, limit: u64, too_long: ErrorKind) -> Result<Bytes> {
    let cannot_write =
        format!("cannot use a temporary file in {} ({TEMPORARY_FOLDER} moves it)", std::env::temp_dir().display());
    let file = tempfile::tempfile().context(ErrorKind::Io, &cannot_write)?;
    let mut writer = BufWriter::with_capacity(WRITE_BUFFER, file);
    let copied = match io::copy(&mut stream.take(limit.saturating_add(1)), &mut writer) {
        Ok(copied) => copied,
        // A copy does not say which side failed, but only a write fails in these ways.
        Err(cause) if matches!(cause.kind(), io::ErrorKind::StorageFull | io::ErrorKind::FileTooLarge) => {
            return Err(io_error(cause).within(cannot_write));
        }
        Err(cause) => return Err(io_error(cause)),
    };
    if copied > limit {
        return Err(Error::new(too_long, format_args!("it is longer than {limit} bytes")));
    }
    let file = writer.into_inner().context(ErrorKind::Io, cannot_write)?;
    map(&file)
}

fn io_error(cause: io::Error) -> Error {
    Error::new(ErrorKind::Io, cause)
}

/// A reader that passes the length of each read to `on_read`, and fails if that does.
pub(super) struct CountingReader<R, F> {
    pub inner: R,
    pub on_read: F,
}

impl<R: Read, F: Fn(u64) -> io::Result<()>> Read for CountingReader<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        (self.on_read)(count as u64)?;
        Ok(count)
    }
}

/// The maximum total size of the members that are kept in memory.
const MEMORY_LIMIT: u64 = 160 * MIB;

pub(crate) const CANNOT_UNPACK: &str = "cannot unpack the member";

/// Keeps unpacked members in memory up to [`MEMORY_LIMIT`], and in temporary files beyond it.
#[derive(Default, Clone)]
pub(crate) struct Spool(Arc<AtomicU64>);

impl Spool {
    /// Reads a whole member, which must have the size that it declares.
    pub(super) fn unpack(&self, mut member: impl Read, size: u64) -> Result<Bytes> {
        let Some(mut held) = self.try_reserve(size) else {
            let data =
                map_via_temp_file(member, size, ErrorKind::Damaged).map_err(|error| error.within(CANNOT_UNPACK))?;
            if (data.len() as u64) < size {
                bail!(Damaged, "the member is cut short of the {size} bytes it declares");
            }
            return Ok(data);
        };
        member.read_exact(&mut held.data).context(ErrorKind::Damaged, CANNOT_UNPACK)?;
        // Only a read at the very end makes the zip reader check the CRC.
        let excess = member.read(&mut [0]).context(ErrorKind::Damaged, CANNOT_UNPACK)?;
        if excess > 0 {
            bail!(Damaged, "the member is longer than the {size} bytes it declares");
        }
        Ok(Bytes::from_owner(held))
    }

    fn try_reserve(&self, size: u64) -> Option<SpooledMember> {
        let add = |held: u64| held.checked_add(size).filter(|&total| total <= MEMORY_LIMIT);
        self.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add).ok()?;
        Some(SpooledMember { data: vec![0; size as usize], spool: self.clone() })
    }
}

/// A member in memory. Dropping it frees its share of the limit, and a member without images is dropped at once.
struct SpooledMember {
    data: Vec<u8>,
    spool: Spool,
}

impl AsRef<[u8]> for SpooledMember {
    fn as_ref(&self) -> &[u8] {
        &self.data
    }
}

impl Drop for SpooledMember {
    fn drop(&mut self) {
        self.spool.0.fetch_sub(self.data.len() as u64, Ordering::Relaxed);
    }
}
