//! Static libraries: `.a` and `.lib` files, whole or thin. A `.deb` has the same format.

use super::Archive;
use crate::format::container::FileKind;
use crate::input::scan::place::{NAME_COST, Place};
use crate::input::scan::scanner::Scanner;
use crate::input::scan::{Scan, is_recognised, load};
use bytes::Bytes;
use imgtool_base::error::{Context, Error, ErrorKind, Result};
use imgtool_base::sys::files::path_of;
use imgtool_base::view::{View, text};
use object::read::archive::{ArchiveFile, ArchiveMember};
use rayon::prelude::*;
use std::path::{Path, PathBuf};

pub(crate) const ARCHIVE: Archive = Archive { recognises: |_, sniffed| sniffed == Some(FileKind::Archive), read };

/// The members up to the first that is damaged.
struct Directory<'a> {
    entries: Vec<ArchiveMember<'a>>,
    damage: Option<Error>,
}

fn read(scanner: &Scanner, place: &Place, data: &Bytes) -> Result<Scan> {
    let Directory { entries, damage } = directory(data)?;
    if entries.is_empty() && damage.is_none() && place.member.is_none() {
        return Ok(Scan::of_empty_archive(&place.path));
    }
    let name_bytes: u64 = entries.iter().map(|entry| entry.name().len() as u64).sum();
    place.budget.spend(NAME_COST * name_bytes)?;
    let names: Vec<String> = entries.iter().map(|entry| text(entry.name()).into_owned()).collect();

    let members = place.members(&names)?;
    let scans = members.into_par_iter().map(|member| {
        let entry = &entries[member.index];
        if entry.is_thin() {
            read_thin_member(scanner, &member.place, thin_path(place, entry))
        } else {
            scanner.read(&member.place, contents(data, entry))
        }
    });
    let mut scan = Scan::from_iter(scans.collect::<Vec<_>>());
    if let Some(error) = damage.or_else(|| cut_package(&names, data)) {
        scan.append(Scan::failure(&place.path, &error));
    }
    Ok(scan)
}

/// Truncation between two members leaves a sound archive, but no sound `.deb`.
fn cut_package(names: &[String], data: &[u8]) -> Option<Error> {
    let is_deb = names.first().is_some_and(|name| name == "debian-binary");
    let has_files = names.iter().any(|name| name.starts_with("data.tar"));
    (is_deb && !has_files).then(|| Error::at(data.len() as u64, "the package is cut short: it has no data.tar"))
}

fn directory(data: &[u8]) -> Result<Directory<'_>> {
    let archive =
        ArchiveFile::parse(data).context(ErrorKind::Damaged, "bad archive").map_err(|error| error.or_at(0))?;
    let mut directory = Directory { entries: Vec::new(), damage: None };
    // Where the last sound member ends.
    let mut end = object::archive::MAGIC.len() as u64;
    for entry in archive.members() {
        match entry {
            Ok(entry) => {
                let (offset, size) = entry.file_range();
                end = offset.saturating_add(size);
                directory.entries.push(entry);
            }
            Err(cause) => {
                let error = View::new(data).error(end, format_args!("bad or cut archive member: {cause}"));
                directory.damage = Some(error);
            }
        }
    }
    Ok(directory)
}

fn contents(data: &Bytes, entry: &ArchiveMember) -> Result<Bytes> {
    let (offset, size) = entry.file_range();
    let member = View::new(data).slice(offset, size, "the member")?;
    Ok(data.slice_ref(member.bytes))
}

/// The file that a member stands for. A thin archive holds only paths, relative to itself.
fn thin_path(archive: &Place, entry: &ArchiveMember) -> Option<PathBuf> {
    let archive = archive.on_disk.map(Path::canonicalize)?.ok()?;
    let path = archive.parent()?.join(path_of(entry.name()));
    path.is_file().then_some(path)
}

fn read_thin_member(scanner: &Scanner, place: &Place, path: Option<PathBuf>) -> Scan {
    let Some(path) = path else {
        let error = Error::new(ErrorKind::Io, "the archive is thin, and this member is not beside it");
        return Scan::failure(&place.path, &error);
    };
    let mut scan = scanner.read(place, load::file(&path, is_recognised));
    scan.inputs.push(path);
    scan
}
