//! From the paths that a user names to files with images: through folders, archives and wheels.

mod archive;
mod folder;
pub mod load;
pub mod load_order;

use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::base::limits::Budget;
use crate::format::container;
use crate::format::container::{Kind, absence};
use crate::model::file::File;
use crate::model::image::Image;
use crate::sys::files::path_of;
use bytes::Bytes;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;

/// Everything that was found, and everything that went wrong.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Scan {
    /// The files that have images, and those that were named and have none.
    pub files: Vec<File>,
    /// What could not be read. Each damaged image is here as well as in its file.
    pub errors: Vec<Problem>,
    /// Files that were passed over for having no images, but that lost some in their link.
    #[doc(hidden)]
    pub mislinked: Vec<File>,
    /// Every file that was read, also those without images, with the libraries that it needs.
    pub(crate) linked: Vec<load_order::Linked>,
    /// The files on disk that held any of this.
    #[doc(hidden)]
    pub inputs: Vec<PathBuf>,
}

/// Unreadable or damaged input.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Problem {
    /// The file or member.
    pub path: String,
    /// The index of the damaged image, if the damage is to one.
    pub image: Option<usize>,
    /// The byte at fault, counted from the start of the file or member.
    pub offset: Option<u64>,
    /// The cause, with the image and offset in words.
    pub message: String,
}

impl Problem {
    #[doc(hidden)]
    pub fn new(path: &str, image: Option<usize>, error: &Error) -> Problem {
        let message = image.map_or(error.to_string(), |index| format!("image {index}: {error}"));
        Problem { path: path.to_owned(), image, offset: error.offset(), message }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.path, self.message)
    }
}

/// Hears how much work there is and how much is done, in units of the caller's choice.
#[doc(hidden)]
pub trait Progress: Sync {
    fn expect(&self, _units: u64) {}
    fn advance(&self, _units: u64) {}
}

impl Progress for () {}

/// Reads executables, libraries, objects, archives, SYCLBINs, bare images, wheels and folders.
///
/// A path may name a member, as in `dpnp.whl!dpnp/libx.so`, and `-` is standard input. Bad input
/// does not stop the scan: it is reported in [`Scan::errors`].
pub fn scan(paths: &[impl AsRef<Path> + Sync]) -> Scan {
    Scan::with_progress(paths, &())
}

impl Scan {
    /// Every image, with its file.
    pub fn images(&self) -> impl Iterator<Item = (&File, &Image)> {
        self.files.iter().flat_map(|file| file.images.iter().map(move |image| (file, image)))
    }

    #[doc(hidden)]
    pub fn with_progress(paths: &[impl AsRef<Path> + Sync], progress: &dyn Progress) -> Scan {
        let scanner = Scanner { progress, in_memory: AtomicU64::new(0) };
        paths.par_iter().map(|path| scanner.argument(path.as_ref())).collect::<Vec<_>>().into_iter().collect()
    }

    /// Reads a file that is already loaded.
    #[doc(hidden)]
    pub fn of_bytes(path: &Path, data: Bytes, progress: &dyn Progress) -> Scan {
        Scanner { progress, in_memory: AtomicU64::new(0) }.outermost(path, data, None, true)
    }

    /// Keeps the images that `keep` accepts, given their file's number, and the files that have any.
    #[doc(hidden)]
    pub fn retain(&mut self, keep: impl Fn(usize, &Image) -> bool) {
        self.files.iter_mut().for_each(|file| file.images.retain(|image| keep(file.number, image)));
        self.files.retain(|file| !file.images.is_empty());
    }

    fn failure(path: &str, error: &Error) -> Scan {
        Scan { errors: vec![Problem::new(path, None, error)], ..Scan::default() }
    }
}

impl FromIterator<Scan> for Scan {
    fn from_iter<I: IntoIterator<Item = Scan>>(scans: I) -> Scan {
        scans.into_iter().fold(Scan::default(), |mut all, mut one| {
            let numbers = all.files.len()..;
            all.files.extend(one.files.into_iter().zip(numbers).map(|(file, number)| File { number, ..file }));
            all.errors.append(&mut one.errors);
            all.mislinked.append(&mut one.mislinked);
            all.linked.append(&mut one.linked);
            all.inputs.append(&mut one.inputs);
            all
        })
    }
}

struct Scanner<'a> {
    progress: &'a dyn Progress,
    /// How many bytes of zip members have been inflated into memory.
    in_memory: AtomicU64,
}

/// A file or member that is about to be read.
#[derive(Clone)]
struct Place<'a> {
    path: String,
    on_disk: Option<&'a Path>,
    /// The member to descend to, if the path goes on after this file.
    member: Option<&'a str>,
    /// Whether the user named it, and so deserves to hear why it has no images.
    is_named: bool,
    depth: usize,
    /// For all that the outermost file unpacks to.
    budget: &'a Budget,
}

impl Scanner<'_> {
    fn argument(&self, path: &Path) -> Scan {
        let (path, member) = split_member(path);
        if path.is_dir() && member.is_none() && path != Path::new("-") {
            let folder::Contents { files, errors } = folder::walk(path);
            self.progress.expect(files.iter().map(|(_, size)| size).sum());
            let scans: Vec<Scan> = files.par_iter().map(|(file, size)| self.file(file, *size, None, false)).collect();
            return scans.into_iter().chain([Scan { errors, ..Scan::default() }]).collect();
        }
        let size = path.metadata().map_or(0, |metadata| metadata.len());
        self.progress.expect(size);
        self.file(path, size, member.as_deref(), true)
    }

    fn file(&self, path: &Path, size: u64, member: Option<&str>, is_named: bool) -> Scan {
        let loaded = load::file(path, |head| Kind::sniff(head).is_some());
        let scan = loaded.map(|data| self.outermost(path, data, member, is_named));
        self.progress.advance(size);
        scan.unwrap_or_else(|error| Scan::failure(&path.to_string_lossy(), &error))
    }

    fn outermost(&self, path: &Path, data: Bytes, member: Option<&str>, is_named: bool) -> Scan {
        let budget = &Budget::expansion(data.len() as u64, 2048 * limits::MIB);
        let place = Place {
            path: path.to_string_lossy().into_owned(),
            on_disk: Some(path),
            member,
            is_named,
            depth: 0,
            budget,
        };
        let mut scan = self.bytes(&place, Ok(data));
        if is_named || !scan.files.is_empty() {
            scan.inputs.push(path.to_owned());
        }
        scan
    }

    fn bytes(&self, place: &Place, data: Result<Bytes>) -> Scan {
        data.and_then(|data| self.try_bytes(place, data)).unwrap_or_else(|error| Scan::failure(&place.path, &error))
    }

    fn try_bytes(&self, place: &Place, data: Bytes) -> Result<Scan> {
        let kind = match (Kind::sniff(&data), place.member) {
            (Some(Kind::Archive | Kind::Zip), _) if place.depth >= limits::NESTING => {
                crate::bail!(Damaged, "archives are nested more than {} deep", limits::NESTING)
            }
            (Some(Kind::Archive), _) => return self.archive(place, &data),
            (Some(Kind::Zip), _) => return self.zip(place, &data),
            (_, Some(member)) => crate::bail!(Damaged, "it is not an archive or a zip, so it has no member {member}"),
            // Among other files, a zstd frame is far more likely to be any compressed file than an image.
            (Some(_), None)
                if !place.is_named
                    && data.starts_with(crate::base::compression::ZSTD_MAGIC)
                    && !holds_an_image(&data) =>
            {
                return Ok(Scan::default());
            }
            (Some(kind), None) => kind,
            (None, None) if !place.is_named => return Ok(Scan::default()),
            (None, None) => return Err(unrecognised(&data)),
        };
        let (mut file, damage) = container::read(kind, place.path.clone(), data);
        let of_images = file.images.iter().filter_map(|image| Some((Some(image.index), image.damage.as_ref()?)));
        let errors = damage.iter().map(|error| (None, error)).chain(of_images);
        let errors: Vec<_> = errors.map(|(image, error)| Problem::new(&file.path, image, error)).collect();
        let linked = vec![load_order::Linked { path: file.path.clone(), needs: std::mem::take(&mut file.needs) }];
        let mut scan = Scan { errors, linked, ..Scan::default() };
        if file.images.is_empty() && place.is_named && scan.errors.is_empty() {
            file.note = absence::explain(&file);
        }
        if !file.images.is_empty() || place.is_named && scan.errors.is_empty() {
            scan.files.push(file);
        } else if !absence::lost_kernels(&file).kernels.is_empty() {
            scan.mislinked.push(file);
        }
        Ok(scan)
    }
}

fn holds_an_image(frame: &[u8]) -> bool {
    let head = zstd::Decoder::with_buffer(frame).and_then(|mut plain| load::head(&mut plain));
    head.is_ok_and(|head| {
        Kind::sniff(&head) == Some(Kind::Image) && !head.starts_with(crate::base::compression::ZSTD_MAGIC)
    })
}

fn unrecognised(data: &[u8]) -> Error {
    let cause = match data {
        [] => "the file is empty",
        [0x1f, 0x8b, ..] | [0xfd, b'7', b'z', b'X', b'Z', ..] | [b'B', b'Z', b'h', ..] => {
            "it is compressed as a whole; unpack it first"
        }
        [b'M', b'Z', ..] | [0x7f, b'E', ..] => "it starts like a program, but its header is damaged or cut short",
        _ if data.starts_with(b"version https://git-lfs") => "it is a Git LFS pointer, not the file itself",
        _ if data.starts_with(b"#!") => "it is a script; name the program or library that it starts",
        _ => "it is not an executable, library, object, archive, zip, SYCLBIN or device image",
    };
    Error::at(0, cause)
}

/// Splits `archive!member`. A file that really has a `!` in its name wins.
fn split_member(path: &Path) -> (&Path, Option<String>) {
    if path.symlink_metadata().is_ok() {
        return (path, None);
    }
    let bytes = path.as_os_str().as_encoded_bytes();
    let mut splits = memchr::memchr_iter(b'!', bytes).filter_map(|at| {
        let outer = path_of(&bytes[..at]);
        (outer.is_file() || outer == Path::new("-"))
            .then(|| (outer, Some(String::from_utf8_lossy(&bytes[at + 1..]).into_owned())))
    });
    splits.next_back().unwrap_or((path, None))
}
