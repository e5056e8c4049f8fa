//! A file that is compressed as a whole. It is read as what it holds, under its own path.

use super::archive::sequence::StoredArchive;
use super::archive::{cpio, tar};
use super::codec::{Codec, Decoder};
use super::place::Place;
use super::scanner::Scanner;
use super::{Scan, is_recognised, load};
use crate::format::container::FileKind;
use crate::format::payload::bundle;
use bytes::Bytes;
use imgtool_base::compression::ZSTD_MAGIC;
use imgtool_base::error::{Error, ErrorKind, Result};
use imgtool_base::limits::{Budget, MIB};
use std::io::{self, Read};
use zstd::zstd_safe;

/// What even the smallest file may decompress to. It declares no size, so only that much work shows it to be a bomb.
const PLAIN_FLOOR: u64 = 256 * MIB;

pub(super) fn read(scanner: &Scanner, place: &Place, codec: Codec, data: &Bytes) -> Result<Scan> {
    let damage = |cause: io::Error, at: u64| Error::at(at, format_args!("bad or cut {codec} data: {cause}"));
    let mut decoder = Decoder::new(Some(codec), data).map_err(|cause| damage(cause, 0))?;
    let head = load::head(&mut decoder).map_err(|cause| damage(cause, decoder.consumed()))?;

    let source = StoredArchive { data: data.clone(), codec: Some(codec), offset: 0 };
    if tar::recognises(&head, FileKind::sniff(&head)) {
        return tar::read(scanner, place, &source);
    }
    if cpio::recognises(&head) {
        return cpio::read(scanner, place, &source);
    }
    if load::is_whole(&head) || !is_recognised(&head) {
        return Ok(scanner.read(&place.decompressed(), Ok(head.into())));
    }

    let own_budget = Budget::expansion(data.len() as u64, PLAIN_FLOOR);
    let mut stream = Charged { inner: head.chain(&mut decoder), budgets: [&own_budget, place.budget] };
    let plain = load::spill(&mut stream, u64::MAX, ErrorKind::Limit);
    // An overspent budget is the cause of whatever else went wrong.
    stream.charge(0)?;
    let plain = plain.map_err(|error| error.within(format_args!("cannot unpack {codec}")).or_at(decoder.consumed()))?;
    drop(decoder);
    Ok(scanner.read(&place.decompressed(), Ok(plain)))
}

/// Whether this is one zstd frame around one payload, as compilers store an image. It is then that image, with the
/// sizes that it has both as stored and plain.
pub(crate) fn is_stored_image(data: &[u8]) -> bool {
    let declares_size = data.starts_with(ZSTD_MAGIC) && matches!(zstd_safe::get_frame_content_size(data), Ok(Some(_)));
    if !declares_size || zstd_safe::find_frame_compressed_size(data).is_ok_and(|frame| frame < data.len()) {
        return false;
    }
    let Ok(head) = Decoder::new(Some(Codec::Zstd), data).and_then(|mut plain| load::head(&mut plain)) else {
        return false;
    };
    let is_for_amd = head.starts_with(bundle::MAGIC) && memchr::memmem::find(&head, b"-amdgcn-").is_some();
    // Any frame is sniffed as an image, so one inside another proves nothing.
    is_for_amd || (FileKind::sniff(&head) == Some(FileKind::Image) && !head.starts_with(ZSTD_MAGIC))
}

/// A reader that charges each byte to both budgets.
struct Charged<'a, R> {
    inner: R,
    budgets: [&'a Budget; 2],
}

impl<R> Charged<'_, R> {
    fn charge(&self, bytes: u64) -> Result<()> {
        for budget in self.budgets {
            budget.spend(bytes)?;
        }
        Ok(())
    }
}

impl<R: Read> Read for Charged<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.charge(count as u64).map_err(io::Error::other)?;
        Ok(count)
    }
}
