//! Which file of one release is which of another, although their names hold versions and hashes.

use super::kernel::Kernel;
use crate::model::file::file_name;
use std::collections::BTreeSet;

/// The fewest hexadecimal digits that are taken for a hash. `auditwheel` adds eight to a library's name.
const HASH_DIGITS: usize = 8;

/// Where a file is, without the versions and hashes of one release.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    /// Its folder within its wheel; `None` for a file on disk.
    folder: Option<String>,
    name: String,
}

/// Whether a kernel is still in any of the files that it was in.
pub fn share_a_file(old: &Kernel, new: &Kernel) -> bool {
    let before = places(old);
    let after = places(new);
    before.iter().any(|was| after.iter().any(|is| was.matches(is)))
}

fn places(kernel: &Kernel) -> BTreeSet<Place> {
    // Many instances share a file, whose path is taken apart only once.
    let paths: BTreeSet<&str> = kernel.instances.iter().map(|instance| instance.path).collect();
    paths.into_iter().map(Place::of).collect()
}

impl Place {
    fn of(path: &str) -> Place {
        let name = file_name(path);
        let folder = path.rsplit_once('!').map(|(_, member)| member.strip_suffix(name).unwrap_or(member));
        Place { folder: folder.map(unversioned), name: unversioned(name) }
    }

    /// A wheel's members are known by their whole path, and files on disk only by their name.
    fn matches(&self, other: &Place) -> bool {
        let is_on_disk = self.folder.is_none() || other.folder.is_none();
        self.name == other.name && (is_on_disk || self.folder == other.folder)
    }
}

fn unversioned(text: &str) -> String {
    let words: Vec<&str> = text.split(['-', '.']).filter(|word| !is_hash(word) && !is_version(word)).collect();
    words.join(".")
}

fn is_hash(word: &str) -> bool {
    word.len() >= HASH_DIGITS && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// A number, or a Python tag such as `cp311`.
fn is_version(word: &str) -> bool {
    word.trim_start_matches("cp").bytes().all(|byte| byte.is_ascii_digit())
}
