//! The descent from a path, through folders and archives, to the files that may hold images.

use super::content::Content;
use super::load::Spool;
use super::load_order::LinkedFile;
use super::location::{Discovery, Location};
use super::{Problem, Progress, Scan, UnregisteredSearch, archive, content, folder, load, skipped};
use crate::format::container::{self, FileKind, ScanDepth, absence};
use crate::model::File;
use bytes::Bytes;
use imgtool_base::limits::{Budget, MIB};
use imgtool_base::sys::files::path_of;
use imgtool_base::sys::names::text_of;
use imgtool_base::{Error, ErrorKind, Result, bail, limits};
use rayon::prelude::*;
use std::path::Path;

/// Any archive may unpack to this many bytes, however small it is.
const UNPACKED_FLOOR: u64 = 2048 * MIB;

/// What the threads of one scan share.
pub(super) struct Scanner<'a> {
    pub progress: &'a dyn Progress,
    pub spool: Spool,
    /// If set, it consumes each file, and the scan keeps only the number that it returns.
    pub sink: Option<&'a (dyn Fn(File) -> usize + Sync)>,
    pub search: UnregisteredSearch,
    pub depth: ScanDepth,
    /// If set, the sorted paths of the only files that are needed. Others may be left out.
    pub needed: Option<&'a [&'a str]>,
}

impl<'a> Scanner<'a> {
    pub(super) fn new(search: UnregisteredSearch, progress: &'a dyn Progress) -> Self {
        Scanner { progress, spool: Spool::default(), sink: None, search, depth: ScanDepth::Kernels, needed: None }
    }

    /// Reads what a user named: a folder, a file, or a member of one.
    pub(super) fn argument(&self, path: &Path) -> Scan {
        let (path, member) = split_member(path);
        if path.is_dir() && member.is_none() && !load::is_stdin(path) {
            return self.folder(path);
        }
        let size = path.metadata().map_or(0, |metadata| metadata.len());
        self.progress.expect(size);
        let scan = self.file(path, member.as_deref(), Discovery::Explicit);
        self.progress.advance(size);
        scan
    }

    /// Reads a file that a user named, and that is loaded already.
    pub(crate) fn loaded_argument(&self, path: &Path, data: Bytes) -> Scan {
        self.outermost(path, data, None, Discovery::Explicit)
    }

    /// Reads a library that another file loads.
    pub(super) fn library(&self, path: &Path) -> Scan {
        let mut scan = self.file(path, None, Discovery::Recursive);
        for file in &mut scan.files {
            file.is_followed = true;
        }
        scan
    }

    fn folder(&self, path: &Path) -> Scan {
        let folder::FolderContents { files, errors, .. } = folder::walk(path);
        self.progress.expect(files.iter().map(|file| file.size).sum());
        let scans: Vec<Scan> = files.par_iter().map(|file| self.file_in_folder(file)).collect();
        let mut scan = Scan::from_iter(scans);
        scan.errors.extend(errors);
        scan
    }

    fn file_in_folder(&self, file: &folder::FolderEntry) -> Scan {
        let mut scan = self.file(&file.path, None, Discovery::Recursive);
        if let Some(library) = scan.linked.first_mut().filter(|library| library.on_disk.is_some()) {
            library.aliases.clone_from(&file.aliases);
        }
        self.progress.advance(file.size);
        scan
    }

    fn file(&self, path: &Path, member: Option<&str>, discovery: Discovery) -> Scan {
        match load::file(path, content::is_recognised) {
            Ok(data) => self.outermost(path, data, member, discovery),
            Err(error) => Scan::failure(&text_of(path), &error),
        }
    }

    /// Reads a file that is in no archive. Its size determines the budget for everything inside it.
    fn outermost(&self, path: &Path, data: Bytes, member: Option<&str>, discovery: Discovery) -> Scan {
        let budget = Budget::expansion(data.len() as u64, UNPACKED_FLOOR);
        let location = Location { needed: self.needed, ..Location::outermost(path, member, discovery, &budget) };
        let mut scan = self.read(&location, Ok(data));
        if discovery == Discovery::Explicit || !scan.files.is_empty() {
            scan.inputs.push(path.to_owned());
        }
        scan
    }

    /// Reads a file or member. A failure to get its bytes, or to read them, becomes a problem of the scan.
    fn read(&self, location: &Location, data: Result<Bytes>) -> Scan {
        data.and_then(|data| self.try_read(location, data))
            .unwrap_or_else(|error| Scan::failure(&location.path, &error))
    }

    fn try_read(&self, location: &Location, data: Bytes) -> Result<Scan> {
        let context = archive::ArchiveContext {
            progress: self.progress,
            spool: &self.spool,
            scan_member: &|location, data| self.read(location, data),
        };
        match (Content::sniff(&data), location.member) {
            (Content::Archive(_) | Content::Compressed(_), _) if location.depth >= limits::NESTING => {
                bail!(Limit, "archives are nested more than {} deep", limits::NESTING)
            }
            (Content::Archive(kind), _) => archive::read(kind, &context, location, &data),
            (Content::Compressed(codec), _) => archive::compressed::read(&context, location, codec, &data),
            (_, Some(member)) => bail!(Usage, "it is not an archive or a package, so it has no member {member}"),
            (Content::Container(kind), None) => {
                let mut scan = read_container(kind, location, data, self.search, self.depth);
                if let Some(sink) = self.sink {
                    scan.summary_indexes = scan.files.drain(..).map(sink).collect();
                }
                Ok(scan)
            }
            (Content::Unrecognised, None) => Ok(report_unrecognised(location, &data)),
        }
    }
}

/// A file of no known format is an error only if the user named it.
fn report_unrecognised(location: &Location, data: &[u8]) -> Scan {
    let mut scan = Scan::default();
    let reason = skipped::of_unrecognised(&location.path, data);
    if let Some(reason) = reason {
        scan.skip(&location.path, reason);
    }
    if location.discovery == Discovery::Explicit {
        let error = match reason {
            Some(reason) => Error::new(ErrorKind::Unsupported, reason).or_at(0),
            None => content::why_unrecognised(data),
        };
        scan.errors.push(Problem::new(&location.path, None, &error));
    }
    scan
}

/// Reads the images of one file, and decides whether the file is worth reporting.
fn read_container(
    kind: FileKind,
    location: &Location,
    data: Bytes,
    search: UnregisteredSearch,
    depth: ScanDepth,
) -> Scan {
    let (mut file, damage) = container::read(kind, location.path.clone(), data, depth);
    let unregistered = search.run(&mut file);
    let needs = file.needs.clone();
    let on_disk = location.on_disk.map(Path::to_owned);
    let linked = vec![LinkedFile { path: file.path.clone(), on_disk, aliases: Vec::new(), needs }];
    let mut scan = Scan { errors: problems(&file, &damage), linked, unregistered, ..Scan::default() };
    if let Some(reason) = skipped::of_program(kind, &file.data) {
        scan.skip(&file.path, reason);
    }

    if !file.images.is_empty() {
        scan.files.push(file);
    } else if location.discovery == Discovery::Explicit && scan.errors.is_empty() {
        file.note = scan.skipped.first().map(|skipped| skipped.reason.clone()).or_else(|| absence::explain(&file));
        scan.files.push(file);
    } else if !absence::lost_kernels(&file).kernels.is_empty() {
        scan.mislinked.push(file);
    }
    scan
}

/// The errors of a file as a whole, and then those of its images.
fn problems(file: &File, damage: &[Error]) -> Vec<Problem> {
    let mut problems: Vec<Problem> = damage.iter().map(|error| Problem::new(&file.path, None, error)).collect();
    for image in &file.images {
        problems.extend(image.damage.as_ref().map(|error| Problem::new(&file.path, Some(image.index), error)));
    }
    problems
}

/// Splits `archive!member`. A file's real name may contain `!`, so the longest path is tried first.
fn split_member(path: &Path) -> (&Path, Option<String>) {
    if path.symlink_metadata().is_ok() {
        return (path, None);
    }
    let bytes = path.as_os_str().as_encoded_bytes();
    for at in memchr::memrchr_iter(b'!', bytes) {
        let archive = path_of(&bytes[..at]);
        if archive.is_file() || load::is_stdin(archive) {
            return (archive, Some(text_of(path_of(&bytes[at + 1..]))));
        }
    }
    (path, None)
}
