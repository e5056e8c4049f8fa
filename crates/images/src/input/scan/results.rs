//! What a scan returns, and how it reports its progress.

use super::load_order::LinkedFile;
use super::skipped::{self, Skipped};
use crate::format::container::unregistered::UnregisteredTotal;
use crate::model::{File, Image};
use imgtool_base::parallel::SmallTasks;
use imgtool_base::{Error, ErrorKind};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::path::PathBuf;

/// Everything that was found, and everything that went wrong.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Scan {
    /// The files that have images, and those that were named and have none.
    pub files: Vec<File>,
    /// What could not be read. Each damaged image is here as well as in its file.
    pub errors: Vec<Problem>,
    /// What might hold device code and was not read, such as an installer. Some of it is among the errors too.
    pub skipped: Vec<Skipped>,
    /// Files that have no images because their link dropped the device code.
    #[doc(hidden)]
    pub mislinked: Vec<File>,
    /// Every file that was read, also those without images, with the libraries that it needs.
    #[doc(hidden)]
    pub linked: Vec<LinkedFile>,
    /// The files on disk that the results come from.
    #[doc(hidden)]
    pub inputs: Vec<PathBuf>,
    /// The SPIR-V outside all images, if it was searched for.
    #[doc(hidden)]
    pub unregistered: UnregisteredTotal,
    /// For [`super::summarise_files`], the index of each file's summary. `files` is then empty.
    pub(crate) summary_indexes: Vec<usize>,
}

/// Unreadable or damaged input.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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
    /// An error in a file, or in one image of it.
    #[doc(hidden)]
    pub fn new(path: &str, image: Option<usize>, error: &Error) -> Problem {
        let message = match image {
            Some(index) => format!("image {index}: {error}"),
            None => error.to_string(),
        };
        Problem { path: path.to_owned(), image, offset: error.offset(), message }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.path, self.message)
    }
}

/// Receives the amount of work and how much of it is done, in units that the caller chooses.
#[doc(hidden)]
pub trait Progress: Sync {
    /// Adds to the total amount of work.
    fn expect(&self, _units: u64) {}
    /// Adds to the amount that is done.
    fn advance(&self, _units: u64) {}
    /// Sets how much of the current unit is done.
    fn set_percent(&self, _percent: u8) {}
}

/// The unit type ignores progress.
impl Progress for () {}

impl Scan {
    /// Every image, with its file.
    pub fn images(&self) -> impl Iterator<Item = (&File, &Image)> {
        self.files.iter().flat_map(|file| file.images.iter().map(move |image| (file, image)))
    }

    /// Keeps the images that `keep` accepts, given their file's number, and the files that have any.
    #[doc(hidden)]
    pub fn retain(&mut self, keep: impl Fn(usize, &Image) -> bool) {
        for file in &mut self.files {
            file.images.retain(|image| keep(file.number, image));
        }
        self.files.retain(|file| !file.images.is_empty());
    }

    /// Reads all the code of the images that `is_wanted` accepts, which a scan alone does not. Damage is recorded both
    /// on the image and in `errors`.
    #[doc(hidden)]
    pub fn verify(&mut self, is_wanted: impl Fn(&Image) -> bool + Sync, progress: &dyn Progress) {
        let is_unread = |image: &Image| image.damage.is_none() && is_wanted(image);
        progress.expect(self.images().filter(|(_, image)| is_unread(image)).map(|(_, image)| image.size).sum());
        let problems = self.files.par_iter_mut().flat_map(|File { path, images, .. }| {
            images.par_iter_mut().in_small_tasks().filter(|image| is_unread(image)).filter_map(|image| {
                image.damage = image.verify().err();
                progress.advance(image.size);
                Some(Problem::new(path, Some(image.index), image.damage.as_ref()?))
            })
        });
        self.errors.par_extend(problems);
    }

    /// The scan of a file that could not be read at all.
    pub(super) fn failure(path: &str, error: &Error) -> Scan {
        let mut scan = Scan { errors: vec![Problem::new(path, None, error)], ..Scan::default() };
        if matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::Limit) {
            scan.skip(path, error);
        }
        scan
    }

    /// The scan of an archive without members, which may be what is left of a truncated package.
    pub(super) fn of_empty_archive(path: &str) -> Scan {
        let mut scan = Scan::default();
        if let Some(reason) = skipped::of_empty_archive(path) {
            scan.skip(path, reason);
        }
        scan
    }

    pub(super) fn skip(&mut self, path: &str, reason: impl fmt::Display) {
        self.skipped.push(Skipped { path: path.to_owned(), reason: reason.to_string() });
    }

    /// Appends the results of a later scan, and renumbers its files to follow these.
    pub(super) fn append(&mut self, later: Scan) {
        let Scan { files, errors, skipped, mislinked, linked, inputs, unregistered, summary_indexes } = later;
        for file in files {
            self.files.push(File { number: self.files.len(), ..file });
        }
        self.errors.extend(errors);
        self.skipped.extend(skipped);
        self.mislinked.extend(mislinked);
        self.linked.extend(linked);
        self.inputs.extend(inputs);
        self.unregistered.modules += unregistered.modules;
        self.unregistered.size += unregistered.size;
        self.summary_indexes.extend(summary_indexes);
    }
}

impl FromIterator<Scan> for Scan {
    fn from_iter<I: IntoIterator<Item = Scan>>(scans: I) -> Scan {
        let mut all = Scan::default();
        for scan in scans {
            all.append(scan);
        }
        all
    }
}
