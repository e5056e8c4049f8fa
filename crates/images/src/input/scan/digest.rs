//! A scan that keeps no bytes: each file is summarised as soon as it is read, and then dropped.
//!
//! An ordinary scan of a wheel holds all its members, which may inflate to gigabytes.

use super::scanner::Scanner;
use super::{Progress, Scan, UnregisteredSearch};
use crate::model::file::File;
use bytes::Bytes;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

/// What `summarise` makes of each file at a path, in the order of a scan, and the scan without its files.
/// `loaded` is the path's contents, if the caller has them already.
pub fn digest<T: Send>(
    path: &Path,
    loaded: Option<Bytes>,
    search: UnregisteredSearch,
    progress: &dyn Progress,
    summarise: impl Fn(&File) -> T + Sync,
) -> (Vec<T>, Scan) {
    let results = Mutex::new(Vec::new());
    let take = |file: File| {
        let result = summarise(&file);
        let mut results = results.lock().unwrap_or_else(PoisonError::into_inner);
        results.push(Some(result));
        results.len() - 1
    };
    let scanner = Scanner::new(progress).searching(search).with_sink(&take);
    let scan = match loaded {
        Some(data) => scanner.loaded_argument(path, data),
        None => scanner.argument(path),
    };
    // The results are in the order in which the threads finished, so they are put back in scan order.
    let mut results = results.into_inner().unwrap_or_else(PoisonError::into_inner);
    let in_order = scan.taken.iter().filter_map(|&number| results[number].take());
    (in_order.collect(), scan)
}
