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

impl DiffInput {
    /// Reads anything that `list` reads, a baseline, or a saved `list --json`, `dump --json` or manifest.
    pub fn read(path: &Path, filter: &Filter, progress: &dyn Progress) -> Result<DiffInput> {
        let mut side = DiffInput::read_whole(path, progress)?;
        if side.listing.is_baseline && !filter.indexes.is_empty() {
            bail!(Usage, "{}: a baseline has no order of images for --index; save `list --json`", path.display());
        }
        for file in &mut side.listing.files {
            file.images.retain(|image| {
                let target = Target::from(image.attrs.target.as_str());
                filter.accepts_listed(image.index, &target, &Arch::all_verbatim(&image.attrs.archs), image.attrs.esimd)
            });
        }
        Ok(side)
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

    fn read_whole(path: &Path, progress: &dyn Progress) -> Result<DiffInput> {
        // A pipe can be read only once, so the same bytes are used to detect the format and to scan.
        let is_wanted = |head: &[u8]| is_json(head) || is_recognised(head);
        let loaded = if path.is_dir() { None } else { load::file(path, is_wanted).ok() };
        if let Some(data) = loaded.as_ref().filter(|data| is_json(data)) {
            let listing = baseline::read_saved(data).map_err(|error| error.within(path.display()))?;
            return Ok(DiffInput { listing, source: None });
        }
        let piped = loaded.clone().filter(|_| load::is_stdin(path) || !path.is_file());
        let listing = Listing::of_path(path, loaded, UnregisteredSearch::List, progress);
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

pub(crate) fn is_json(data: &[u8]) -> bool {
    let head = &data[..data.len().min(JSON_HEAD)];
    decode_text(head).trim_start().starts_with('{')
}
