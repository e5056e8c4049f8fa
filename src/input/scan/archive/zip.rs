//! The members of static archives and of zips, which wheels are.

use super::{Place, Scan, Scanner, load};
use crate::base::error::{Context, Error, ErrorKind, Result};
use crate::base::limits::MIB;
use crate::base::prose;
use crate::base::view::{View, text};
use crate::format::container::Kind;
use crate::sys::files::path_of;
use bytes::Bytes;
use object::read::archive::{ArchiveFile, ArchiveMember};
use rayon::prelude::*;
use std::cmp::Reverse;
use std::io::{Cursor, Read};
use std::path::Path;
use std::sync::atomic::Ordering;
use zip::read::OwnedZipFileEntry;
use zip::unstable::read::ZipIterable;

/// Members are inflated into memory until they add up to this, and into temporary files after.
const IN_MEMORY: u64 = 160 * MIB;

impl<'a> Place<'a> {
    /// The place of a member, unless the path names another one.
    fn enter(&self, name: &str) -> Option<Place<'a>> {
        let (member, is_named) = match self.member.map(|wanted| (wanted, wanted.strip_prefix(name))) {
            None => (None, false),
            Some((_, Some(""))) => (None, !name.ends_with('/')),
            Some((_, Some(rest))) if rest.starts_with('!') => (Some(&rest[1..]), true),
            Some((folder, _)) if name.strip_prefix(folder.trim_end_matches('/'))?.starts_with('/') => (None, false),
            Some(_) => return None,
        };
        let path = format!("{}!{name}", self.path);
        Some(Place { path, on_disk: None, member, is_named, depth: self.depth + 1, budget: self.budget })
    }

    /// The places of the members that the path leads to, with their positions among `names`.
    fn members(&self, names: &[String]) -> Result<Vec<(usize, Place<'a>)>> {
        let members: Vec<_> =
            names.iter().enumerate().filter_map(|(index, name)| Some((index, self.enter(name)?))).collect();
        let (Some(wanted), true) = (self.member, members.is_empty()) else { return Ok(members) };
        let all = || names.iter().map(String::as_str);
        let near = all().find(|name| name.ends_with(wanted)).or_else(|| prose::nearest(wanted, all()).first().copied());
        crate::bail!(
            Damaged,
            "it has no member {wanted}{}",
            near.map_or(String::new(), |name| format!("; did you mean {name}?"))
        )
    }
}

impl Scanner<'_> {
    pub(super) fn archive(&self, place: &Place, data: &Bytes) -> Result<Scan> {
        let archive =
            ArchiveFile::parse(&data[..]).context(ErrorKind::Damaged, "bad archive").map_err(|error| error.or_at(0))?;
        let (mut members, mut damage) = (Vec::new(), None);
        for member in archive.members() {
            let end =
                members.last().map(ArchiveMember::file_range).map_or(8, |(offset, size)| offset.saturating_add(size));
            match member {
                Ok(member) => members.push(member),
                Err(cause) => {
                    damage =
                        Some(Error::at(end.min(data.len() as u64), format_args!("bad or cut archive member: {cause}")))
                }
            }
        }
        place.budget.spend(64 * members.iter().map(|member| member.name().len() as u64).sum::<u64>())?;
        let names: Vec<String> = members.iter().map(|member| text(member.name()).into_owned()).collect();
        let scans = place.members(&names)?.into_par_iter().map(|(index, inner)| {
            if members[index].is_thin() {
                return self.thin_member(place, &inner, path_of(members[index].name()));
            }
            let (offset, size) = members[index].file_range();
            let member = View::new(data).slice(offset, size, "the member");
            self.bytes(&inner, member.map(|member| data.slice_ref(member.bytes)))
        });
        let damage = damage.map(|error| Scan::failure(&place.path, &error));
        Ok(scans.collect::<Vec<_>>().into_iter().chain(damage).collect())
    }

    /// A thin archive holds only the paths of its members, relative to itself.
    fn thin_member(&self, archive: &Place, member: &Place, name: &Path) -> Scan {
        let folder = archive.on_disk.and_then(|path| Some(path.canonicalize().ok()?.parent()?.to_owned()));
        let Some(path) = folder.map(|folder| folder.join(name)).filter(|path| path.is_file()) else {
            return Scan::failure(
                &member.path,
                &Error::new(ErrorKind::Damaged, "the archive is thin, and this member is not beside it"),
            );
        };
        let mut scan = self.bytes(member, load::file(&path, |head| Kind::sniff(head).is_some()));
        scan.inputs.push(path);
        scan
    }

    pub(super) fn zip(&self, place: &Place, data: &Bytes) -> Result<Scan> {
        let entries = zip_entries(data)
            .context(ErrorKind::Damaged, "bad or cut zip")
            .map_err(|error| error.or_at(data.len() as u64))?;
        let name =
            |entry: &OwnedZipFileEntry| entry.name().unwrap_or_else(|_| text(entry.name_raw())).replace('\\', "/");
        let mut members = place.members(&entries.iter().map(name).collect::<Vec<_>>())?;
        let size = |index: usize| entries[index].size();
        // The largest go first, so that no core is left with one of them at the end.
        members.sort_by_cached_key(|(index, _)| Reverse(size(*index)));
        self.progress.expect(members.iter().map(|(index, _)| size(*index)).fold(0, u64::saturating_add));
        let scans = members.into_iter().par_bridge().map(|(index, inner)| {
            let scan = self.bytes(&inner, self.inflate(data, &entries[index], &inner));
            (index, scan)
        });
        let mut scans: Vec<_> = scans.collect();
        scans.sort_by_key(|(index, _)| *index);
        Ok(scans.into_iter().map(|(_, scan)| scan).collect())
    }

    /// A member's bytes, or only the first of them if those show that it cannot hold images.
    fn inflate(&self, zip: &[u8], entry: &OwnedZipFileEntry, place: &Place) -> Result<Bytes> {
        let mut zip = Cursor::new(zip);
        let mut member = entry
            .as_ref()
            .with_reader(&mut zip, Default::default())
            .context(ErrorKind::Damaged, "cannot open the member")?;
        let size = member.size();
        let head = load::head(&mut member).context(ErrorKind::Damaged, "cannot inflate the member")?;
        if head.len() < Kind::HEAD || Kind::sniff(&head).is_none() {
            self.progress.advance(size);
            return Ok(head.into());
        }
        place.budget.spend(size)?;
        let mut stream = Reporting { inner: head.chain(member), scanner: self };
        let fits = |held: u64| held.checked_add(size).filter(|&total| total <= IN_MEMORY);
        if self.in_memory.fetch_update(Ordering::Relaxed, Ordering::Relaxed, fits).is_err() {
            return load::spill(stream, size).map_err(|error| error.within("cannot inflate the member"));
        }
        let mut data = vec![0; size as usize];
        // Only a read at the very end makes the zip reader check the CRC.
        match stream
            .read_exact(&mut data)
            .and_then(|()| stream.read(&mut [0]))
            .context(ErrorKind::Damaged, "cannot inflate the member")?
        {
            0 => Ok(data.into()),
            _ => crate::bail!(Damaged, "the member is longer than the {size} bytes it declares"),
        }
    }
}

/// Every entry of the central directory. A reader that looks members up by name would lose all but one of a name.
fn zip_entries(data: &[u8]) -> zip::result::ZipResult<Vec<OwnedZipFileEntry>> {
    ZipIterable::try_new(Cursor::new(data), Default::default())?.files()?.map(|entry| Ok(entry?.into())).collect()
}

struct Reporting<'a, R> {
    inner: R,
    scanner: &'a Scanner<'a>,
}

impl<R: Read> Read for Reporting<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.inner.read(buffer).inspect(|&count| self.scanner.progress.advance(count as u64))
    }
}
