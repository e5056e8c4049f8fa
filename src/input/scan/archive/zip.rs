//! Zips, which wheels are.

use super::Archive;
use crate::bail;
use crate::base::error::{Context, ErrorKind, Result};
use crate::base::view::text;
use crate::format::container::Kind;
use crate::input::scan::place::Place;
use crate::input::scan::scanner::Scanner;
use crate::input::scan::{Progress, Scan, is_recognised, load};
use bytes::Bytes;
use rayon::prelude::*;
use std::cmp::Reverse;
use std::io::{self, Cursor, Read};
use zip::read::OwnedZipFileEntry as Entry;
use zip::result::ZipResult;
use zip::unstable::read::ZipIterable;

pub const ARCHIVE: Archive = Archive { recognises: |_, sniffed| sniffed == Some(Kind::Zip), read };

const CANNOT_INFLATE: &str = "cannot inflate the member";

fn read(scanner: &Scanner, place: &Place, data: &Bytes) -> Result<Scan> {
    // The directory is found from the end of the file, so that is where the fault is.
    let end = data.len() as u64;
    let entries = directory(data).context(ErrorKind::Damaged, "bad or cut zip").map_err(|error| error.or_at(end))?;
    let names: Vec<String> = entries.iter().map(name).collect();
    let mut members = place.members(&names)?;

    let mut total: u64 = 0;
    for member in &members {
        total = total.saturating_add(entries[member.index].size());
    }
    scanner.progress.expect(total);

    // The largest go first, so that no core is left with one of them at the end. A bridge hands
    // them out in that order, where a parallel iterator would split the list.
    members.sort_by_cached_key(|member| Reverse(entries[member.index].size()));
    let scans = members.into_iter().par_bridge().map(|member| {
        let contents = inflate(scanner, &member.place, data, &entries[member.index]);
        (member.index, scanner.read(&member.place, contents))
    });
    let mut scans: Vec<(usize, Scan)> = scans.collect();
    scans.sort_by_key(|(index, _)| *index);
    Ok(scans.into_iter().map(|(_, scan)| scan).collect())
}

/// Every entry of the central directory. A reader that looks members up by name would lose all but one of a name.
fn directory(data: &[u8]) -> ZipResult<Vec<Entry>> {
    let mut zip = ZipIterable::try_new(Cursor::new(data), Default::default())?;
    let mut entries = Vec::new();
    for entry in zip.files()? {
        entries.push(entry?.into());
    }
    Ok(entries)
}

/// A member's name, with `/` between its folders even if it was packed on Windows.
fn name(entry: &Entry) -> String {
    let name = entry.name().unwrap_or_else(|_| text(entry.name_raw()));
    name.replace('\\', "/")
}

/// A member's bytes, or only the first of them if those show that it cannot hold images.
fn inflate(scanner: &Scanner, place: &Place, zip: &[u8], entry: &Entry) -> Result<Bytes> {
    let mut zip = Cursor::new(zip);
    let opened = entry.as_ref().with_reader(&mut zip, Default::default());
    let mut member = opened.context(ErrorKind::Damaged, "cannot open the member")?;
    let size = member.size();
    let head = load::head(&mut member).context(ErrorKind::Damaged, CANNOT_INFLATE)?;
    if load::is_whole(&head) || !is_recognised(&head) {
        scanner.progress.advance(size);
        return Ok(head.into());
    }

    place.budget.spend(size)?;
    let stream = Reporting { inner: head.chain(member), progress: scanner.progress };
    if scanner.try_hold(size) {
        inflate_into_memory(stream, size)
    } else {
        load::spill(stream, size, ErrorKind::Damaged).map_err(|error| error.within(CANNOT_INFLATE))
    }
}

fn inflate_into_memory(mut stream: impl Read, size: u64) -> Result<Bytes> {
    let mut data = vec![0; size as usize];
    stream.read_exact(&mut data).context(ErrorKind::Damaged, CANNOT_INFLATE)?;
    // Only a read at the very end makes the zip reader check the CRC.
    let excess = stream.read(&mut [0]).context(ErrorKind::Damaged, CANNOT_INFLATE)?;
    if excess > 0 {
        bail!(Damaged, "the member is longer than the {size} bytes it declares");
    }
    Ok(data.into())
}

/// A reader that counts each byte as progress.
struct Reporting<'a, R> {
    inner: R,
    progress: &'a dyn Progress,
}

impl<R: Read> Read for Reporting<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.progress.advance(count as u64);
        Ok(count)
    }
}
