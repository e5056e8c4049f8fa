//! Which file of one release is which of another, although their names hold versions and hashes.

use super::kernel::KernelInstances;
use crate::report::file_names::unversioned;
use crate::report::listing::Listing;
use imgtool_images::model::file::{PATH_SEPARATORS, file_name};
use std::collections::{BTreeSet, HashMap, VecDeque};

/// How many of the folders around a file help to tell it from its namesakes.
const COMPARED_FOLDERS: usize = 8;

/// The path of the file that a program would load or link. For a member of a static library, that is the library.
pub(super) fn library(path: &str) -> &str {
    match path.rsplit_once('!') {
        Some((archive, _)) if archive.ends_with(".a") || archive.ends_with(".lib") => archive,
        _ => path,
    }
}

/// Which [`library`] of the old build is which of the new.
#[derive(Default)]
pub(super) struct Libraries<'a> {
    successors: HashMap<&'a str, &'a str>,
    predecessors: HashMap<&'a str, &'a str>,
}

impl<'a> Libraries<'a> {
    pub(super) fn new(old: &'a Listing, new: &'a Listing) -> Libraries<'a> {
        let (before, after) = (libraries_with_code(old), libraries_with_code(new));
        let mut libraries = Libraries::default();
        for (old, successor) in before.iter().zip(successors(&before, &after)) {
            if let Some(index) = successor {
                libraries.successors.insert(old, after[index]);
                libraries.predecessors.insert(after[index], old);
            }
        }
        libraries
    }

    pub(crate) fn successor(&self, old: &str) -> Option<&'a str> {
        self.successors.get(old).copied()
    }

    pub(crate) fn predecessor(&self, new: &str) -> Option<&'a str> {
        self.predecessors.get(new).copied()
    }
}

fn libraries_with_code(listing: &Listing) -> Vec<&str> {
    let with_code = listing.files.iter().filter(|file| !file.images.is_empty());
    Vec::from_iter(with_code.map(|file| library(&file.path)).collect::<BTreeSet<_>>())
}

/// For each old path, the index of the new one that is the same file. The more of their folders agree, the
/// sooner two files are paired.
pub(super) fn successors(old: &[&str], new: &[&str]) -> Vec<Option<usize>> {
    // A lone file stands for the whole build, whatever it is called.
    if let ([_], [_]) = (old, new) {
        return vec![Some(0)];
    }
    let mut successors = vec![None; old.len()];
    let mut is_taken = vec![false; new.len()];
    for folders in (0..=COMPARED_FOLDERS).rev() {
        // A release may ship two versions of a library side by side, so equal names go first.
        for spell in [str::to_owned, unversioned] {
            let key = |path: &str| (spell(file_name(path)), nearest_folders(path, folders));
            let mut waiting: HashMap<_, VecDeque<usize>> = HashMap::new();
            for index in (0..new.len()).filter(|&index| !is_taken[index]) {
                waiting.entry(key(new[index])).or_default().push_back(index);
            }
            for (path, successor) in old.iter().zip(&mut successors) {
                if successor.is_none()
                    && let Some(index) = waiting.get_mut(&key(path)).and_then(VecDeque::pop_front)
                {
                    *successor = Some(index);
                    is_taken[index] = true;
                }
            }
        }
    }
    successors
}

/// The folders and packages around a file, from the inside out.
fn nearest_folders(path: &str, count: usize) -> Vec<String> {
    path.rsplit(PATH_SEPARATORS).skip(1).take(count).map(unversioned).collect()
}

/// Where a file is, without the versions and hashes of one release.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    name: String,
    /// Its folders within its package; `None` for a file on disk.
    folders: Option<Vec<String>>,
}

/// The old and the new path of a kernel that has left a file or come into one. If it has only done one of these, the
/// other path is that of a file that has kept it.
pub(crate) fn change_of_file<'a>(old: &KernelInstances<'a>, new: &KernelInstances<'a>) -> Option<(&'a str, &'a str)> {
    let (before, after) = (places(old), places(new));
    match (first_unmatched(&before, &after), first_unmatched(&after, &before)) {
        (None, None) => None,
        (left, entered) => Some((left.unwrap_or(old.first().path), entered.unwrap_or(new.first().path))),
    }
}

/// The files that hold a kernel, sorted by name.
fn places<'a>(kernel: &KernelInstances<'a>) -> Vec<(Place, &'a str)> {
    // Many instances share a file, whose path is taken apart only once.
    let paths: BTreeSet<&str> = kernel.instances.iter().map(|instance| instance.path).collect();
    let mut places: Vec<_> = paths.into_iter().map(|path| (Place::of(path), path)).collect();
    places.sort();
    places
}

fn first_unmatched<'a>(ours: &[(Place, &'a str)], theirs: &[(Place, &str)]) -> Option<&'a str> {
    let is_matched = |place: &Place| {
        let from_name = &theirs[theirs.partition_point(|(other, _)| other.name < place.name)..];
        from_name.iter().take_while(|(other, _)| other.name == place.name).any(|(other, _)| place.matches(other))
    };
    ours.iter().find(|(place, _)| !is_matched(place)).map(|&(_, path)| path)
}

impl Place {
    fn of(path: &str) -> Place {
        let folders = path.rsplit_once('!').map(|(_, member)| nearest_folders(member, usize::MAX));
        Place { folders, name: unversioned(file_name(path)) }
    }

    /// A package's members are known by their whole path, and files on disk only by their name.
    fn matches(&self, other: &Place) -> bool {
        let is_on_disk = self.folders.is_none() || other.folders.is_none();
        self.name == other.name && (is_on_disk || self.folders == other.folders)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn namesakes_are_told_apart_by_their_folders_and_then_by_their_versions() {
        let old = ["x-1.whl!x-1/fft/_impl.so", "x-1.whl!x-1/blas/_impl.so", "x-1.whl!l.so.1", "x-1.whl!l.so.2"];
        let new = ["out/x-2/blas/_impl.so", "out/x-2/fft/_impl.so", "out/l.so.2", "out/other.so"];
        assert_eq!(successors(&old, &new), [Some(1), Some(0), None, Some(2)]);
    }
}
