//! Bytes that are there twice: images that repeat others, and parts that repeat others of their image.

mod cause;
mod parts;

pub use cause::DuplicateCause;

use super::Size;
use foldhash::HashMap;
use imgtool_images::model::file::File;
use imgtool_images::model::image::Image;
use rayon::prelude::*;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// All copies beyond the first of each.
#[derive(Debug, Default, Serialize)]
pub struct Duplicates {
    pub images: usize,
    /// Not counting those of the images that are copies as a whole.
    pub parts: usize,
    #[serde(flatten)]
    pub size: Size,
    /// Largest first. They add up to the whole.
    pub causes: Vec<Copies>,
}

/// The copies that have one cause.
#[derive(Debug, Serialize)]
pub struct Copies {
    pub cause: DuplicateCause,
    pub fix: &'static str,
    pub count: usize,
    #[serde(flatten)]
    pub size: Size,
}

/// One image or part that repeats another.
struct Repeat {
    cause: DuplicateCause,
    size: Size,
}

pub fn duplicates(images: &[(&File, &Image)]) -> Duplicates {
    let originals = originals(images);
    let copied_files = copied_files(images);
    let mut repeats = Vec::new();
    let mut distinct = Vec::new();
    for (index, &(file, image)) in images.iter().enumerate() {
        let Some(&original) = originals.get(&index) else {
            distinct.push(image);
            continue;
        };
        let cause = match copied_files.get(&file.number) {
            Some(first) => DuplicateCause::of_file(file, first),
            None => DuplicateCause::of_image(file, images[original].0),
        };
        repeats.push(Repeat { cause, size: Size::of(image) });
    }
    repeats.par_extend(distinct.into_par_iter().flat_map_iter(parts::repeats));

    Duplicates {
        images: originals.len(),
        parts: repeats.len() - originals.len(),
        size: repeats.iter().map(|repeat| repeat.size).sum(),
        causes: by_cause(repeats),
    }
}

/// For the index of each image that is a copy after decompression, that of the first with its bytes.
fn originals(images: &[(&File, &Image)]) -> HashMap<usize, usize> {
    let mut by_size: HashMap<u64, Vec<usize>> = HashMap::default();
    for (index, (_, image)) in images.iter().enumerate() {
        by_size.entry(image.size).or_default().push(index);
    }
    // Only images of one size can be copies, so the others are never read.
    let candidates: Vec<usize> = by_size.into_values().filter(|alike| alike.len() > 1).flatten().collect();
    let hashes: Vec<_> = candidates.par_iter().map(|&index| images[index].1.sha256()).collect();

    let mut firsts: HashMap<String, usize> = HashMap::default();
    let mut originals = HashMap::default();
    for (index, hash) in candidates.into_iter().zip(hashes) {
        // A damaged image is no copy of anything.
        let Ok(hash) = hash else { continue };
        let first = *firsts.entry(hash).or_insert(index);
        if first != index {
            originals.insert(index, first);
        }
    }
    originals
}

/// For the number of each file that is a copy, the first with its bytes. A wheel has copies where a folder has links.
fn copied_files<'a>(images: &[(&'a File, &Image)]) -> HashMap<usize, &'a File> {
    let mut files: Vec<&File> = images.iter().map(|&(file, _)| file).collect();
    files.dedup_by_key(|file| file.number);
    let contents: Vec<&[u8]> = files.iter().map(|file| &file.data[..]).collect();
    equal_pairs(&contents).into_iter().map(|(first, copy)| (files[copy].number, files[first])).collect()
}

/// The index of each run of bytes that repeats another, after that of the first with those bytes.
fn equal_pairs(runs: &[&[u8]]) -> Vec<(usize, usize)> {
    let mut count_of_length: HashMap<usize, usize> = HashMap::default();
    for run in runs {
        *count_of_length.entry(run.len()).or_default() += 1;
    }
    let mut firsts: HashMap<&[u8], usize> = HashMap::default();
    let mut pairs = Vec::new();
    for (index, &run) in runs.iter().enumerate() {
        // A run with a length of its own need not be read.
        if run.is_empty() || count_of_length[&run.len()] == 1 {
            continue;
        }
        let first = *firsts.entry(run).or_insert(index);
        if first != index {
            pairs.push((first, index));
        }
    }
    pairs
}

fn by_cause(repeats: Vec<Repeat>) -> Vec<Copies> {
    let mut sizes: BTreeMap<DuplicateCause, Vec<Size>> = BTreeMap::new();
    for repeat in repeats {
        sizes.entry(repeat.cause).or_default().push(repeat.size);
    }
    let mut causes = Vec::new();
    for (cause, sizes) in sizes {
        causes.push(Copies { fix: cause.fix(), cause, count: sizes.len(), size: sizes.into_iter().sum() });
    }
    causes.sort_by_key(|copies| Reverse((copies.size.stored_size, copies.size.size)));
    causes
}
