//! The JSON of `list`, `dump` and the manifest of `extract`. Users store it, so keys are only added.

mod entry;
mod load_facts;
mod read;

pub(crate) use entry::{FileEntry, PartEntry, RawProperty};
pub use entry::{ImageAttributes, ImageEntry, ImageJson, KernelEntry, RawProperties};
pub use imgtool_images::model::SCHEMA;
pub use load_facts::LoadFacts;
pub use read::Detail;

use super::split;
use bytes::Bytes;
use imgtool_base::parallel::SmallTasks;
use imgtool_base::{Context, Error, ErrorKind, Result, bail, decode_text};
use imgtool_images::input::filter::Filter;
use imgtool_images::input::scan::{Problem, Progress, Scan, Skipped, UnregisteredSearch, summarise_files};
use imgtool_images::model::{File, Image};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::path::Path;

/// The output of `list`, `dump` and `extract`, and the contents of `manifest.json`.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(bound(deserialize = "I: Default + Deserialize<'de>"))]
#[schemars(bound = "I: Default + Serialize + JsonSchema")]
pub struct Listing<I = ImageEntry> {
    pub schema: u32,
    pub files: Vec<FileEntry<I>>,
    #[serde(default)]
    pub errors: Vec<Problem>,
    #[serde(default)]
    pub skipped: Vec<Skipped>,
    /// Whether this was read from a baseline, which lacks the order, offsets and hashes of the images.
    #[serde(skip)]
    pub is_baseline: bool,
    /// Whether this appears to have been saved without a search for unregistered SPIR-V.
    #[serde(skip)]
    pub omits_unregistered: bool,
}

/// Builds an image's entry, and also returns any damage that the scan missed.
type BuildEntry<'a, I> = dyn Fn(&File, &Image) -> (I, Option<Error>) + Sync + 'a;

impl Listing {
    /// Reads a saved `list --json`, `dump --json` or manifest.
    pub fn parse(data: &[u8]) -> Result<Listing> {
        let parsed = serde_json::from_str(&decode_text(data));
        let listing: Listing = parsed.context(ErrorKind::Damaged, "it is not a saved listing or manifest")?;
        if listing.schema != SCHEMA {
            bail!(Unsupported, "it has schema {}, and this imgtool reads {SCHEMA}", listing.schema);
        }
        Ok(listing)
    }

    pub fn new(scan: &Scan, progress: &dyn Progress) -> Listing {
        Listing::with(scan, progress, &|_, image| ImageEntry::new(image, Detail::default(), |_, _| Ok(())))
    }

    /// Lists a path, keeping in memory only the files that are being read. `loaded` is the contents of the path, if the
    /// caller already has them. Of an image with several architectures, only those that `filter` asks for are listed.
    pub fn of_path(
        path: &Path,
        loaded: Option<Bytes>,
        search: UnregisteredSearch,
        filter: &Filter,
        progress: &dyn Progress,
    ) -> Listing {
        let (files, scan) = summarise_files(path, loaded, None, search, progress, |file| {
            progress.expect(file.images.iter().map(|image| image.size).sum());
            ListedFile::new(file, progress, &|_, image| ImageEntry::of_wanted_parts(image, filter))
        });
        Listing::of_files(files, &scan)
    }

    pub(crate) fn images(&self) -> impl Iterator<Item = &ImageEntry> {
        self.files.iter().flat_map(|file| &file.images)
    }

    /// Whether it has machine code but no kernel has an `own_size`. Early releases did not save that.
    pub(crate) fn lacks_own_sizes(&self) -> bool {
        let kernels = || self.images().flat_map(|image| &image.kernels);
        kernels().any(|kernel| !kernel.fingerprint.binary.is_empty())
            && kernels().all(|kernel| kernel.own_size.is_none())
    }
}

impl Listing<ImageJson> {
    /// Like [`Listing::new`], with each image narrowed to the architectures that `filter` asks for.
    pub fn for_writing(scan: &Scan, detail: Detail, filter: &Filter, progress: &dyn Progress) -> Self {
        Listing::with(scan, progress, &|file, image| {
            let (mut entry, damage) = ImageEntry::new(image, detail, |_, _| Ok(()));
            entry.narrow(image, filter);
            (ImageJson::of(entry, file), damage)
        })
    }
}

impl<I: Send> Listing<I> {
    /// Builds each image's entry with `entry`, in parallel.
    pub(crate) fn with(scan: &Scan, progress: &dyn Progress, entry: &BuildEntry<I>) -> Self {
        progress.expect(scan.images().map(|(_, image)| image.size).sum());
        Listing::of_files(scan.files.par_iter().map(|file| ListedFile::new(file, progress, entry)).collect(), scan)
    }

    fn of_files(files: Vec<ListedFile<I>>, scan: &Scan) -> Self {
        let (errors, skipped) = (scan.errors.clone(), scan.skipped.clone());
        let mut listing = Listing {
            schema: SCHEMA,
            files: Vec::new(),
            errors,
            skipped,
            is_baseline: false,
            omits_unregistered: false,
        };
        for ListedFile { entry, errors } in files {
            listing.files.push(entry);
            listing.errors.extend(errors);
        }
        listing
    }
}

/// A file's entry, and the damage that the scan missed but a full read of its images found.
struct ListedFile<I> {
    entry: FileEntry<I>,
    errors: Vec<Problem>,
}

impl<I: Send> ListedFile<I> {
    fn new(file: &File, progress: &dyn Progress, entry: &BuildEntry<I>) -> Self {
        let build = |image: &Image| {
            let built = entry(file, image);
            progress.advance(image.size);
            built
        };
        let (images, damage): (Vec<_>, Vec<_>) = file.images.par_iter().in_small_tasks().map(build).unzip();

        let mut errors = Vec::new();
        for (image, damage) in file.images.iter().zip(damage) {
            errors.extend(damage.map(|damage| Problem::new(&file.path, Some(image.index), &damage)));
        }
        let entry = FileEntry {
            path: file.path.clone(),
            container: file.container.to_owned(),
            size: file.size,
            note: file.note.clone(),
            syclbin: file.syclbin.clone(),
            splits: split::of(file),
            images,
        };
        ListedFile { entry, errors }
    }
}
