//! Reads one of the two builds, from binaries or from a saved listing.

use crate::report::baseline;
use crate::report::listing::{ImageEntry, Listing};
use bytes::Bytes;
use imgtool_base::{Result, bail, decode_text};
use imgtool_images::input::filter::Filter;
use imgtool_images::input::scan::{Progress, UnregisteredSearch, is_recognised, load, summarise_files};
use imgtool_images::model::{Arch, File, Target};
use std::path::{Path, PathBuf};

/// How many bytes of a file are searched for the brace that opens JSON.
const JSON_HEAD: usize = 256;

/// The old or the new build.
pub struct DiffInput {
    pub listing: Listing,
    /// `None` for a saved listing, which has only hashes.
    source: Option<BinaryInput>,
}

/// Where the code of a build can be read again. Keeping all of it in memory would take gigabytes.
struct BinaryInput {
    path: PathBuf,
    /// The contents of a pipe, which can be read only once.
    piped: Option<Bytes>,
}

/// A path that was named as a build, before it is listed.
pub struct DiffFile<'p> {
    path: &'p Path,
    /// `None` for a folder, and for a file that cannot be read.
    loaded: Option<Bytes>,
}

impl<'p> DiffFile<'p> {
    /// A pipe can be read only once, so the same bytes are used to detect the format and to scan.
    pub fn open(path: &'p Path) -> DiffFile<'p> {
        let is_wanted = |head: &[u8]| is_json(head) || is_recognised(head);
        DiffFile { path, loaded: if path.is_dir() { None } else { load::file(path, is_wanted).ok() } }
    }

    /// Whether it is a baseline, or a saved `list --json`, `dump --json` or manifest.
    pub fn is_saved(&self) -> bool {
        self.loaded.as_ref().is_some_and(|data| is_json(data))
    }
}

/// What is compared of an image that has code for several architectures, when a filter names some of them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DiffScope {
    WantedParts,
    WholeImage,
}

impl DiffInput {
    /// Lists the images that pass the filter.
    pub fn read(file: DiffFile, filter: &Filter, scope: DiffScope, progress: &dyn Progress) -> Result<DiffInput> {
        let path = file.path;
        let of_parts = if scope == DiffScope::WantedParts { filter } else { &Filter::default() };
        let mut side = DiffInput::read_all_images(file, of_parts, progress)?;
        if side.listing.is_baseline && !filter.indexes.is_empty() {
            bail!(Usage, "{}: a baseline has no order of images for --index; save `list --json`", path.display());
        }
        for file in &mut side.listing.files {
            file.images.retain(|image| accepts(filter, image, &image.attrs.archs));
        }
        Ok(side)
    }

    /// Whether any of its images also has code that the filter does not ask for.
    pub fn has_other_archs(&self, filter: &Filter) -> bool {
        self.listing.images().any(|image| image.attrs.archs.chunks(1).any(|arch| !accepts(filter, image, arch)))
    }

    /// If either build was saved without its unregistered SPIR-V, drops that from both, so that it does not seem added
    /// or removed. Returns the number of dropped images.
    pub fn drop_unregistered_if_unsaved(old: &mut DiffInput, new: &mut DiffInput) -> usize {
        if !old.listing.omits_unregistered && !new.listing.omits_unregistered {
            return 0;
        }
        let mut dropped = 0;
        for side in [old, new] {
            dropped += side.listing.images().filter(|image| image.attrs.unregistered).count();
            for file in &mut side.listing.files {
                file.images.retain(|image| !image.attrs.unregistered);
            }
        }
        dropped
    }

    fn read_all_images(file: DiffFile, of_parts: &Filter, progress: &dyn Progress) -> Result<DiffInput> {
        let DiffFile { path, loaded } = file;
        if let Some(data) = loaded.as_ref().filter(|data| is_json(data)) {
            let listing = baseline::read_saved(data).map_err(|error| error.within(path.display()))?;
            return Ok(DiffInput { listing, source: None });
        }
        let piped = loaded.clone().filter(|_| load::is_stdin(path) || !path.is_file());
        let listing = Listing::of_path(path, loaded, UnregisteredSearch::List, of_parts, progress);
        Ok(DiffInput { listing, source: Some(BinaryInput { path: path.to_owned(), piped }) })
    }

    /// Reads the files with these sorted paths again, and perhaps others. Returns what `read` makes of each.
    pub(super) fn read_again<T: Send>(
        &self,
        files: &[&str],
        progress: &dyn Progress,
        read: impl Fn(&File) -> T + Sync,
    ) -> Result<Vec<T>> {
        let Some(BinaryInput { path, piped }) = &self.source else {
            bail!(Usage, "a saved listing holds no code; give --code the binaries themselves")
        };
        Ok(summarise_files(path, piped.clone(), Some(files), UnregisteredSearch::List, progress, read).0)
    }

    /// The mangled names of all kernels and functions, which may repeat.
    pub fn kernel_names(&self) -> impl Iterator<Item = &String> {
        self.listing.images().flat_map(ImageEntry::kernels_and_functions).map(|entry| &entry.name)
    }
}

/// Whether the filter would pass the image if it had code for `archs`.
fn accepts(filter: &Filter, image: &ImageEntry, archs: &[String]) -> bool {
    let target = Target::from(image.attrs.target.as_str());
    filter.accepts_listed(image.index, &target, &Arch::all_verbatim(archs), image.attrs.esimd)
}

pub(crate) fn is_json(data: &[u8]) -> bool {
    let head = &data[..data.len().min(JSON_HEAD)];
    decode_text(head).trim_start().starts_with('{')
}
