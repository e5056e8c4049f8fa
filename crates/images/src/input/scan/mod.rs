//! Scans the paths that a user names for files with images, through folders, archives and packages.

mod archive;
mod codec;
mod content;
mod folder;
mod libraries;
pub mod load;
pub mod load_order;
mod location;
mod results;
mod scanner;
mod skipped;

pub use crate::format::container::ScanDepth;
pub use crate::format::container::unregistered::{UnregisteredSearch, UnregisteredTotal};
pub use archive::zip::directory as zip_directory;
pub use content::is_recognised;
pub use results::{Problem, Progress, Scan};
pub use skipped::Skipped;

use crate::model::File;
use bytes::Bytes;
use rayon::prelude::*;
use scanner::Scanner;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

/// Reads executables, libraries, objects, archives, SYCLBINs, bare images, packages and folders.
///
/// A path may name a member, as in `dpnp.whl!dpnp/libx.so`, and `-` is standard input. Bad input
/// does not stop the scan: it is reported in [`Scan::errors`].
pub fn scan(paths: &[impl AsRef<Path> + Sync]) -> Scan {
    Scan::with_progress(paths, &())
}

impl Scan {
    /// Like [`scan`], but reports the bytes that it reads to `progress`.
    #[doc(hidden)]
    pub fn with_progress(paths: &[impl AsRef<Path> + Sync], progress: &dyn Progress) -> Scan {
        Scan::to_depth(paths, UnregisteredSearch::Skip, ScanDepth::Kernels, progress)
    }

    /// Like [`Scan::with_progress`], but may search for unregistered SPIR-V, and reads more or less of each payload.
    #[doc(hidden)]
    pub fn to_depth(
        paths: &[impl AsRef<Path> + Sync],
        search: UnregisteredSearch,
        depth: ScanDepth,
        progress: &dyn Progress,
    ) -> Scan {
        let scanner = Scanner { depth, ..Scanner::new(search, progress) };
        let scans: Vec<Scan> = paths.par_iter().map(|path| scanner.argument(path.as_ref())).collect();
        Scan::from_iter(scans)
    }

    /// Reads a file that is already loaded.
    #[doc(hidden)]
    pub fn of_bytes(path: &Path, data: Bytes, progress: &dyn Progress) -> Scan {
        Scanner::new(UnregisteredSearch::Skip, progress).loaded_argument(path, data)
    }
}

/// Scans a path, but summarises each file as soon as it is read and then drops it. An ordinary scan keeps all the
/// members of a wheel, which may inflate to gigabytes. Returns the summaries in scan order, and the scan without its
/// files. `loaded` is the path's contents, if the caller has them already. If `needed` has the sorted paths of some files,
/// the other members of a zip are not unpacked.
pub fn summarise_files<T: Send>(
    path: &Path,
    loaded: Option<Bytes>,
    needed: Option<&[&str]>,
    search: UnregisteredSearch,
    progress: &dyn Progress,
    summarise: impl Fn(&File) -> T + Sync,
) -> (Vec<T>, Scan) {
    let results = Mutex::new(Vec::new());
    let sink = |file: File| {
        let result = summarise(&file);
        let mut results = results.lock().unwrap_or_else(PoisonError::into_inner);
        results.push(Some(result));
        results.len() - 1
    };
    let scanner = Scanner { sink: Some(&sink), needed, ..Scanner::new(search, progress) };
    let scan = match loaded {
        Some(data) => scanner.loaded_argument(path, data),
        None => scanner.argument(path),
    };
    // The results are in the order in which the threads finished, so they are put back in scan order.
    let mut results = results.into_inner().unwrap_or_else(PoisonError::into_inner);
    let in_order = scan.summary_indexes.iter().filter_map(|&number| results[number].take());
    (in_order.collect(), scan)
}
