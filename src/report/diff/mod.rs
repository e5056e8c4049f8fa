//! What changed between two builds, kernel by kernel. It works on listings, so either side may be
//! a saved one.

mod changes;
mod pairing;
mod patch;
mod side;

pub use changes::Change;
pub use patch::{Patch, patches};
pub use side::{Rename, Side};

use crate::base::prose::counted;
use crate::report::listing::{ImageEntry, Listing, SCHEMA};
use pairing::Pair;
use serde::Serialize;
use side::Kernel;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

#[derive(Default)]
pub struct Options {
    /// Compare bytes, and count order and compression as differences.
    pub strict: bool,
    pub renames: Vec<Rename>,
}

#[derive(Debug, Default, Serialize)]
pub struct Diff {
    pub schema: u32,
    pub identical: bool,
    /// The kinds of noise that were met and passed over.
    pub ignored: Vec<String>,
    pub targets: Vec<Target>,
    /// Differences that belong to no kernel, in words.
    pub other: Vec<String>,
    pub kernels: Kernels,
}

#[derive(Debug, Default, Serialize)]
pub struct Kernels {
    pub added: Vec<Entry>,
    pub removed: Vec<Entry>,
    pub changed: Vec<Entry>,
    pub renamed: Vec<Transfer>,
    pub moved: Vec<Transfer>,
    pub unchanged: usize,
}

#[derive(Debug, Serialize)]
pub struct Entry {
    pub name: String,
    pub demangled: String,
    pub target: String,
    pub archs: Vec<String>,
    pub path: String,
    /// The growth of the code that it reaches, in bytes.
    pub size_change: i64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<Change>,
    /// Its name in the old build, if that was another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub old_name: Option<String>,
}

/// A kernel's old and new name, or its old and new file.
#[derive(Debug, Serialize)]
pub struct Transfer {
    pub from: String,
    pub to: String,
    pub name: String,
    pub target: String,
}

#[derive(Debug, Default, Serialize)]
pub struct Target {
    pub target: String,
    pub old: Totals,
    pub new: Totals,
    pub archs_gained: Vec<String>,
    pub archs_lost: Vec<String>,
    /// How many kernels share their image with other kernels than before.
    pub regrouped: usize,
}

#[derive(Debug, Default, Serialize)]
pub struct Totals {
    pub images: usize,
    pub kernels: usize,
    pub stored_size: u64,
    pub size: u64,
}

impl Entry {
    fn new(kernel: &Kernel, size_change: i64) -> Entry {
        let (entry, first) = (kernel.entry(), &kernel.copies[0]);
        let archs = kernel
            .archs()
            .into_iter()
            .filter(|arch| *arch != crate::format::payload::fingerprint::GENERIC)
            .map(str::to_owned)
            .collect();
        let (name, demangled, target) = (entry.name.clone(), entry.demangled.clone(), first.image.target.clone());
        Entry {
            name,
            demangled,
            target,
            archs,
            path: first.path.to_owned(),
            size_change,
            changes: Vec::new(),
            old_name: None,
        }
    }
}

/// `is_wanted` picks the kernels to report, by their mangled name on either side.
pub fn diff(old: &Listing, new: &Listing, options: &Options, is_wanted: &(dyn Fn(&str) -> bool + Sync)) -> Diff {
    let (mut before, mut after) =
        rayon::join(|| side::kernels(old, options, true), || side::kernels(new, options, false));
    let mut diff = Diff { schema: SCHEMA, ..Diff::default() };
    let has_many_files = old.files.len() > 1 && new.files.len() > 1;
    let mut noisy = 0;
    for target in images(old).chain(images(new)).map(|image| image.target.as_str()).collect::<BTreeSet<_>>() {
        let (before, after) = (before.remove(target).unwrap_or_default(), after.remove(target).unwrap_or_default());
        let mut summary = Target::new(target, [old, new], [&before, &after]);
        let mut pairs = pairing::pair(&before, &after);
        pairs.retain(|pair| pair.sides().into_iter().flatten().any(|kernel| is_wanted(&kernel.entry().name)));
        summary.regrouped = regrouped(&pairs);
        diff.targets.push(summary);
        for pair in pairs {
            match pair {
                Pair::Removed(kernel) => diff.kernels.removed.push(Entry::new(kernel, -kernel.size())),
                Pair::Added(kernel) => diff.kernels.added.push(Entry::new(kernel, kernel.size())),
                Pair::Both(old, new) => {
                    noisy += usize::from(diff.kernels.record(old, new, options.strict, has_many_files))
                }
            }
        }
    }
    diff.kernels.changed.sort_by_key(|entry| !entry.changes.iter().any(|change| change.is_dangerous));
    diff.other = changed_constants(old, new, is_wanted);

    let Kernels { added, removed, changed, renamed, moved, .. } = &diff.kernels;
    let has_same_kernels = [added.len(), removed.len(), changed.len(), renamed.len(), moved.len()] == [0; 5];
    let noise = noise(old, new);
    if options.strict {
        diff.other
            .extend(noise.iter().filter(|what| **what != "offsets").map(|what| format!("a difference in {what}")));
        let hashes = |listing| images(listing).map(|image| &image.sha256).collect::<BTreeSet<_>>();
        diff.other.extend(
            (has_same_kernels && hashes(old) != hashes(new))
                .then(|| "a difference in images that hold no kernels".to_owned()),
        );
    } else {
        diff.ignored.extend(noise.into_iter().map(str::to_owned));
        diff.ignored.extend((noisy > 0).then(|| {
            format!("other bytes in the images of {}: ids, debug information or neighbours", counted(noisy, "kernel"))
        }));
    }
    diff.identical =
        has_same_kernels && diff.other.is_empty() && diff.targets.iter().all(|target| target.regrouped == 0);
    diff
}

fn images(listing: &Listing) -> impl Iterator<Item = &ImageEntry> {
    listing.files.iter().flat_map(|file| &file.images)
}

impl Kernels {
    /// Files a kernel that both sides have. Returns whether it is equal only because noise is ignored.
    fn record(&mut self, old: &Kernel, new: &Kernel, is_strict: bool, has_many_files: bool) -> bool {
        let (was, is) = (&old.entry().name, &new.entry().name);
        let transfer = |from: &str, to: &str| Transfer {
            from: from.to_owned(),
            to: to.to_owned(),
            name: is.clone(),
            target: new.copies[0].image.target.clone(),
        };
        self.renamed.extend((was != is).then(|| transfer(was, is)));
        self.moved.extend(
            (has_many_files && !old.shares_a_file_with(new)).then(|| transfer(old.copies[0].path, new.copies[0].path)),
        );
        let changes = changes::between(old, new, is_strict);
        if changes.is_empty() {
            self.unchanged += usize::from(was == is);
            return old.copies[0].image.sha256 != new.copies[0].image.sha256;
        }
        self.changed.push(Entry {
            changes,
            old_name: (was != is).then(|| was.clone()),
            ..Entry::new(new, new.size() - old.size())
        });
        false
    }
}

impl Target {
    fn new(target: &str, listings: [&Listing; 2], kernels: [&[Kernel]; 2]) -> Target {
        let images = |side: usize| images(listings[side]).filter(|image| image.target == target);
        let [old, new] = [0, 1].map(|side| Totals {
            images: images(side).count(),
            kernels: kernels[side].iter().filter(|kernel| !kernel.is_function).count(),
            stored_size: images(side).fold(0, |sum, image| sum.saturating_add(image.stored_size)),
            size: images(side).fold(0, |sum, image| sum.saturating_add(image.size)),
        });
        let [had, has] =
            [0, 1].map(|side| images(side).flat_map(|image| image.archs.iter().cloned()).collect::<BTreeSet<_>>());
        Target {
            target: target.to_owned(),
            old,
            new,
            archs_gained: (&has - &had).into_iter().collect(),
            archs_lost: (&had - &has).into_iter().collect(),
            regrouped: 0,
        }
    }
}

/// Counts the kernels whose company has changed, among those that both sides have once.
fn regrouped(pairs: &[Pair]) -> usize {
    let homes = pairs.iter().filter_map(|pair| match pair {
        Pair::Both(old, new) => Some((old.home()?, new.home()?)),
        _ => None,
    });
    let homes: Vec<_> = homes.collect();
    let (mut successors, mut predecessors) = (HashMap::<_, HashSet<_>>::new(), HashMap::<_, HashSet<_>>::new());
    for (old, new) in &homes {
        successors.entry(old).or_default().insert(new);
        predecessors.entry(new).or_default().insert(old);
    }
    homes.iter().filter(|(old, new)| successors[old].len() > 1 || predecessors[new].len() > 1).count()
}

/// Machine code takes its defaults from a property, where no kernel's hash sees them.
fn changed_constants(old: &Listing, new: &Listing, is_wanted: &dyn Fn(&str) -> bool) -> Vec<String> {
    let [before, after] = [old, new].map(|listing| {
        let mut defaults: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
        images(listing)
            .filter(|image| {
                image.format != crate::Format::Spirv && image.kernels.iter().any(|kernel| is_wanted(&kernel.name))
            })
            .flat_map(|image| &image.constants)
            .for_each(|(name, default)| _ = defaults.entry(name).or_default().insert(default));
        defaults
    });
    let changed =
        before.iter().filter(|(name, defaults)| after.get(*name).is_some_and(|now| now.is_disjoint(defaults)));
    changed.map(|(name, _)| format!("the default of specialization constant {name} changed")).collect()
}

fn noise(old: &Listing, new: &Listing) -> Vec<&'static str> {
    fn identity(image: &ImageEntry) -> (&str, &[String], Option<&str>) {
        (&image.target, &image.archs, image.kernels.iter().map(|kernel| kernel.name.as_str()).min())
    }
    let [(old_order, old_sorted), (new_order, new_sorted)] = [old, new].map(|listing| {
        let order: Vec<_> = images(listing).map(identity).collect();
        let mut sorted = order.clone();
        sorted.sort_unstable();
        (order, sorted)
    });
    let is_compressed = |listing| images(listing).any(|image| image.compression.is_some());
    let has_same_images = old_sorted == new_sorted;
    let kinds = [
        ("the order of the images", has_same_images && old_order != new_order),
        ("compression", is_compressed(old) != is_compressed(new)),
        (
            "offsets",
            has_same_images && !images(old).map(|image| image.offset).eq(images(new).map(|image| image.offset)),
        ),
    ];
    kinds.into_iter().filter(|(_, differs)| *differs).map(|(what, _)| what).collect()
}
