//! The code of changed kernels, line by line.

mod body;
mod hunks;
mod renumber;

use super::matching::Matching;
use super::{Diff, DiffInput, KernelDiff};
use crate::report::listing::ImageEntry;
use body::Body;
use foldhash::{HashMap, HashSet};
use hunks::RenderedBody;
use imgtool_base::code::{Definition, KernelCode, Piece};
use imgtool_base::hash::Hash;
use imgtool_base::names::brief;
use imgtool_base::{Result, bail};
use imgtool_images::format::payload::fingerprint::text;
use imgtool_images::input::scan::Progress;
use imgtool_images::model::File;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// How long each step may search for the shortest diff of a kernel, before it accepts a longer one.
const TIMEOUT: Duration = Duration::from_secs(5);

/// A unified diff of one kernel's code.
#[derive(Serialize, JsonSchema)]
pub struct Patch {
    pub name: String,
    pub target: String,
    /// `None` if either build has neither SPIR-V nor PTX.
    pub diff: Option<String>,
}

/// A kernel's name, and its target.
type KernelKey<'a> = (&'a str, &'a str);

pub fn patches(diff: &Diff, old: &DiffInput, new: &DiffInput, progress: &dyn Progress) -> Result<Vec<Patch>> {
    let changed = &diff.kernels.changed;
    if changed.is_empty() {
        return Ok(Vec::new());
    }
    let old_keys: Vec<KernelKey> =
        changed.iter().map(|entry| (entry.old_name.as_deref().unwrap_or(&entry.name), entry.target.as_str())).collect();
    let new_keys: Vec<KernelKey> = changed.iter().map(|entry| (entry.name.as_str(), entry.target.as_str())).collect();
    let before = code_of(&old_keys, changed, old, progress)?;
    let after = code_of(&new_keys, changed, new, progress)?;

    let patch = |(old_key, new_key): (&KernelKey, &KernelKey)| {
        let (name, target) = *new_key;
        let codes = before.get(old_key).zip(after.get(new_key));
        let diff = codes.map(|(before, after)| unified(before, after, &format!("{} ({target})", brief(name))));
        Patch { name: name.to_owned(), target: target.to_owned(), diff }
    };
    Ok(old_keys.par_iter().zip(&new_keys).map(patch).collect())
}

/// Makes a unified diff. The old code keeps its numbers, and the new code is renumbered to match.
pub fn unified(before: &KernelCode, after: &KernelCode, label: &str) -> String {
    let after = in_old_order(before, after);
    let (old, new) = (Body::new(before), Body::new(after));
    let numbers = renumber::numbers(&old, &new, Instant::now() + TIMEOUT);
    let old_numbers: Vec<usize> = old.names.keys().map(|name| name.number).collect();
    let old = RenderedBody { body: &old, lines: old.render(&old_numbers) };
    let new = RenderedBody { body: &new, lines: new.render(&numbers) };
    let hunks = hunks::write(&old, &new, Instant::now() + TIMEOUT);
    if hunks.is_empty() { hunks } else { format!("--- old {label}\n+++ new {label}\n{hunks}") }
}

/// Sorts the new build's functions into the order of the old build's, since one added call can move them all. The
/// kernel stays first, and a function without a counterpart stays behind the one before it.
fn in_old_order<'c>(old: &KernelCode, new: &'c KernelCode) -> Vec<&'c Definition> {
    let Some((kernel, functions)) = new.split_first() else { return Vec::new() };
    let mut matching = Matching::new(functions, old.get(1..).unwrap_or_default());
    matching.round(|function| Some(&function.name).filter(|name| !name.is_empty()));
    matching.round(|function| Some(shape(function).0));

    let mut old_index = None;
    let mut ordered = vec![(old_index, kernel)];
    for (function, partner) in functions.iter().zip(matching.partners) {
        old_index = partner.or(old_index);
        ordered.push((old_index, function));
    }
    ordered.sort_by_key(|(old_index, _)| *old_index);
    ordered.into_iter().map(|(_, definition)| definition).collect()
}

/// A hash of its text without the numbers of its names.
fn shape(definition: &Definition) -> Hash {
    let mut hash = Hash::default();
    for piece in definition.lines.iter().flat_map(|line| line.pieces()) {
        let (Piece::Text(text) | Piece::Name { kind: text, .. }) = piece;
        hash.add_bytes(text.as_bytes());
    }
    hash
}

/// An image, and the kernels whose code is taken from it.
struct WantedImage<'k> {
    entry: &'k ImageEntry,
    kernels: HashSet<&'k str>,
}

/// Reads the code of each kernel. `keys` has one key for each of `changed`. Each image is read once.
fn code_of<'k>(
    keys: &[KernelKey<'k>],
    changed: &[KernelDiff],
    side: &'k DiffInput,
    progress: &dyn Progress,
) -> Result<HashMap<KernelKey<'k>, KernelCode>> {
    let by_file = wanted_images(keys, changed, side);
    let paths: Vec<&str> = by_file.keys().copied().collect();
    let read_file = |file: &File| -> Vec<_> {
        let wanted = by_file.get(file.path.as_str()).map_or(&[][..], Vec::as_slice);
        let read_image = |wanted: &'_ WantedImage<'k>| {
            let image =
                file.images.get(wanted.entry.index).filter(|image| image.sha256().ok() == wanted.entry.sha256)?;
            Some((wanted.entry, wanted.kernels.clone(), image.open(|payload| text::kernels(payload, &wanted.kernels))))
        };
        wanted.par_iter().filter_map(read_image).collect()
    };
    let mut all = HashMap::default();
    for (entry, kernels, codes) in side.read_again(&paths, progress, read_file)?.into_iter().flatten() {
        let mut codes = codes?;
        for name in kernels {
            all.insert((name, entry.attrs.target.as_str()), codes.remove(name));
        }
    }
    let mut found = HashMap::default();
    for (path, wanted) in by_file {
        for WantedImage { entry, kernels } in wanted {
            for key in kernels.into_iter().map(|name| (name, entry.attrs.target.as_str())) {
                let Some(code) = all.remove(&key) else { bail!(Io, "{path} has changed while it was being compared") };
                found.extend(code.map(|code| (key, code)));
            }
        }
    }
    Ok(found)
}

/// By file, the first image that has each kernel for the changed architecture.
fn wanted_images<'k>(
    keys: &[KernelKey<'k>],
    changed: &[KernelDiff],
    side: &'k DiffInput,
) -> BTreeMap<&'k str, Vec<WantedImage<'k>>> {
    let mut missing: HashMap<KernelKey, &KernelDiff> = keys.iter().copied().zip(changed).collect();
    let mut by_file: BTreeMap<&str, Vec<WantedImage>> = BTreeMap::new();
    for file in &side.listing.files {
        for entry in &file.images {
            let mut kernels = HashSet::default();
            for kernel in entry.kernels_and_functions() {
                let key = (kernel.name.as_str(), entry.attrs.target.as_str());
                if missing.get(&key).is_some_and(|change| has_changed_arch(&entry.attrs.archs, change)) {
                    missing.remove(&key);
                    kernels.insert(kernel.name.as_str());
                }
            }
            if !kernels.is_empty() {
                by_file.entry(&file.path).or_default().push(WantedImage { entry, kernels });
            }
        }
    }
    by_file
}

fn has_changed_arch(archs: &[String], change: &KernelDiff) -> bool {
    archs.is_empty() || change.changed_arch.as_ref().is_none_or(|arch| archs.contains(arch))
}
