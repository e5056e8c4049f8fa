//! One side of a comparison: where it comes from, and its kernels.

use super::Options;
use crate::base::error::Result;
use crate::base::names::is_word;
use crate::format::payload::fingerprint;
use crate::format::payload::fingerprint::{GENERIC, Hash};
use crate::input::filter::Filter;
use crate::input::scan::{Progress, Scan, load};
use crate::report::listing::{Detail, ImageEntry, KernelEntry, Listing};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

pub struct Side {
    pub listing: Listing,
    /// `None` for a saved listing, which holds hashes and no code.
    scan: Option<Scan>,
}

impl Side {
    /// Reads anything that `list` reads, or a saved `list --json`, `dump --json` or manifest.
    pub fn read(path: &Path, filter: &Filter, progress: &dyn Progress) -> Result<Side> {
        let is_json =
            |head: &[u8]| crate::base::view::decode_text(&head[..head.len().min(256)]).trim_start().starts_with('{');
        let loaded = (!path.is_dir())
            .then(|| {
                load::file(path, |head| is_json(head) || crate::format::container::Kind::sniff(head).is_some()).ok()
            })
            .flatten();
        let mut side = match loaded {
            Some(data) if is_json(&data) => {
                Side { listing: Listing::parse(&data).map_err(|error| error.within(path.display()))?, scan: None }
            }
            _ => {
                let scan = loaded.map_or_else(
                    || Scan::with_progress(&[path], progress),
                    |data| Scan::of_bytes(path, data, progress),
                );
                Side { listing: Listing::new(&scan, Detail::default(), progress), scan: Some(scan) }
            }
        };
        for file in &mut side.listing.files {
            file.images.retain(|image| filter.admits_parts(image.index, &image.target, &image.archs, image.esimd));
        }
        Ok(side)
    }

    pub fn kernel_names(&self) -> impl Iterator<Item = &String> {
        super::images(&self.listing)
            .flat_map(|image| image.kernels.iter().chain(&image.functions))
            .map(|kernel| &kernel.name)
    }

    /// A kernel's code for a target, as text; `None` if it has none that can be shown.
    pub fn code(&self, kernel: &str, target: &str) -> Result<Option<String>> {
        let Some(scan) = &self.scan else {
            crate::bail!(Usage, "a saved listing holds no code; give --code the binaries themselves")
        };
        let holds = |image: &crate::Image| {
            image.target == target
                && image.kernels.iter().chain(&image.contents.other_entries).any(|name| name == kernel)
        };
        let image = scan.images().map(|(_, image)| image).find(|image| holds(image));
        image.map_or(Ok(None), |image| image.open(|payload| fingerprint::text::kernel(payload, kernel)))
    }
}

/// `OLD=NEW`, for whole identifiers in the old side's demangled names.
#[derive(Debug, Clone)]
pub struct Rename(String, String);

impl std::str::FromStr for Rename {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Rename, Self::Err> {
        let (old, new) = text
            .split_once('=')
            .filter(|(old, _)| !old.trim().is_empty())
            .ok_or("expected OLD=NEW, as in dpctl=dpnp")?;
        Ok(Rename(old.trim().to_owned(), new.trim().to_owned()))
    }
}

impl Rename {
    fn apply(&self, name: &str) -> String {
        let Rename(old, new) = self;
        let (mut renamed, mut end) = (String::new(), 0);
        for (at, _) in name.match_indices(old.as_str()) {
            let is_inside_a_word = name[..at].ends_with(is_word) && old.starts_with(is_word)
                || name[at + old.len()..].starts_with(is_word) && old.ends_with(is_word);
            if !is_inside_a_word {
                renamed.extend([&name[end..at], new]);
                end = at + old.len();
            }
        }
        renamed + &name[end..]
    }
}

/// A kernel as one image has it.
pub struct Copy<'a> {
    pub path: &'a str,
    pub image: &'a ImageEntry,
    pub entry: &'a KernelEntry,
    /// A hash of all kernels of the image.
    pub company: u64,
}

/// All copies of one kernel for one target.
pub struct Kernel<'a> {
    /// The name to match it by.
    pub key: String,
    pub is_function: bool,
    pub copies: Vec<Copy<'a>>,
}

impl<'a> Copy<'a> {
    pub fn archs(&self) -> Vec<&'a str> {
        if self.image.archs.is_empty() { vec![GENERIC] } else { self.image.archs.iter().map(String::as_str).collect() }
    }

    pub fn code(&self, arch: &str) -> &'a str {
        self.entry.fingerprint.of_arch(arch).or(self.image.sha256.as_deref()).unwrap_or_default()
    }
}

impl<'a> Kernel<'a> {
    pub fn entry(&self) -> &'a KernelEntry {
        self.copies[0].entry
    }

    pub fn size(&self) -> i64 {
        self.entry().fingerprint.size.min(u32::MAX.into()) as i64
    }

    pub fn archs(&self) -> BTreeSet<&'a str> {
        self.copies.iter().flat_map(Copy::archs).collect()
    }

    /// Its code for every architecture.
    pub fn body(&self) -> BTreeSet<&'a str> {
        self.copies.iter().flat_map(|copy| copy.archs().into_iter().map(|arch| copy.code(arch))).collect()
    }

    /// Its image for its first architecture, unless it has several there.
    pub fn home(&self) -> Option<*const ImageEntry> {
        let first = self.copies.iter().map(|copy| &copy.image.archs).min()?;
        let mut homes = self.copies.iter().filter(|copy| copy.image.archs == *first);
        homes.next().filter(|_| homes.next().is_none()).map(|copy| std::ptr::from_ref(copy.image))
    }

    pub fn shares_a_file_with(&self, other: &Kernel) -> bool {
        let places = |kernel: &Kernel| {
            kernel
                .copies
                .iter()
                .map(|copy| copy.path)
                .collect::<BTreeSet<_>>()
                .into_iter()
                .map(place)
                .collect::<BTreeSet<_>>()
        };
        let (ours, theirs) = (places(self), places(other));
        // A wheel's members are known by their whole path, and files in a folder only by their name.
        ours.iter().any(|a| theirs.iter().any(|b| a.1 == b.1 && (a.0 == b.0 || a.0.is_none() || b.0.is_none())))
    }
}

/// A file's folder within its wheel and its name, without the versions and hashes of one release.
fn place(path: &str) -> (Option<String>, String) {
    let unversioned = |text: &str| {
        let is_hash = |word: &str| word.len() >= 8 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
        let is_version = |word: &str| word.trim_start_matches("cp").bytes().all(|byte| byte.is_ascii_digit());
        let words = text.split(['-', '.']).filter(|word| !is_hash(word) && !is_version(word));
        words.collect::<Vec<_>>().join(".")
    };
    let name = crate::model::file::file_name(path);
    let folder = path.rsplit_once('!').map(|(_, member)| unversioned(member.strip_suffix(name).unwrap_or(member)));
    (folder, unversioned(name))
}

/// By target, and then in the order of their keys.
pub fn kernels<'a>(listing: &'a Listing, options: &Options, is_old: bool) -> HashMap<&'a str, Vec<Kernel<'a>>> {
    let key = |entry: &KernelEntry| match &options.renames[..] {
        [] => entry.name.clone(),
        renames => renames.iter().filter(|_| is_old).fold(entry.demangled.clone(), |name, rename| rename.apply(&name)),
    };
    let mut all: HashMap<&str, BTreeMap<String, (bool, Vec<Copy>)>> = HashMap::new();
    for (file, image) in listing.files.iter().flat_map(|file| file.images.iter().map(move |image| (file, image))) {
        let hashes = image.kernels.iter().flat_map(|kernel| kernel.fingerprint.ir.values().chain([&kernel.name]));
        let company = hashes.fold(0u64, |sum, hash| sum.wrapping_add(Hash::of_bytes(hash.as_bytes()).0));
        for (entry, is_function) in image
            .kernels
            .iter()
            .map(|kernel| (kernel, false))
            .chain(image.functions.iter().map(|function| (function, true)))
        {
            let (_, copies) =
                all.entry(&image.target).or_default().entry(key(entry)).or_insert((is_function, Vec::new()));
            copies.push(Copy { path: &file.path, image, entry, company });
        }
    }
    let flatten = |kernels: BTreeMap<_, _>| {
        kernels.into_iter().map(|(key, (is_function, copies))| Kernel { key, is_function, copies }).collect()
    };
    all.into_iter().map(|(target, kernels)| (target, flatten(kernels))).collect()
}
