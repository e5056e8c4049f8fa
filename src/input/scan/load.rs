//! Getting at a file's bytes without holding them in memory.

use crate::base::error::{Context, Error, ErrorKind, Result};
use crate::format::container::Kind;
use crate::sys::files::map;
use bytes::Bytes;
use std::fs::File;
use std::io;
use std::io::{BufWriter, Read};
use std::path::Path;

/// The most that is taken from a pipe, which need never end.
const STREAM_LIMIT: u64 = 64 << 30;

pub fn head(reader: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut head = Vec::with_capacity(Kind::HEAD);
    reader.take(Kind::HEAD as u64).read_to_end(&mut head)?;
    Ok(head)
}

/// The contents of a file, a pipe, or standard input for `-`. If `is_wanted` turns down the
/// first bytes, only those come back.
pub fn file(path: &Path, is_wanted: impl Fn(&[u8]) -> bool) -> Result<Bytes> {
    let whole = |reader: &mut dyn Read, regular: Option<&File>| {
        let head = head(&mut &mut *reader).map_err(|cause| Error::new(ErrorKind::Io, cause))?;
        match regular {
            _ if head.len() < Kind::HEAD || !is_wanted(&head) => Ok(head.into()),
            Some(file) => map(file),
            None => spill(head.chain(reader), STREAM_LIMIT),
        }
    };
    if path == Path::new("-") {
        return whole(&mut io::stdin().lock(), None);
    }
    let file = File::open(path).map_err(|cause| Error::new(ErrorKind::Io, cause))?;
    whole(&mut &file, file.metadata().is_ok_and(|metadata| metadata.is_file()).then_some(&file))
}

/// Copies a stream to an unnamed temporary file and maps that, so the system can page it out.
pub fn spill(stream: impl Read, limit: u64) -> Result<Bytes> {
    let place = format!("cannot use a temporary file in {} (TMPDIR moves it)", std::env::temp_dir().display());
    let mut copy = BufWriter::with_capacity(1 << 18, tempfile::tempfile().context(ErrorKind::Io, &place)?);
    let copied = io::copy(&mut stream.take(limit + 1), &mut copy).map_err(|cause| match cause.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::FileTooLarge => {
            Error::new(ErrorKind::Io, format_args!("{place}: {cause}"))
        }
        _ => Error::new(ErrorKind::Io, cause),
    })?;
    if copied > limit {
        crate::bail!(Io, "it is longer than {limit} bytes");
    }
    map(&copy.into_inner().context(ErrorKind::Io, place)?)
}
