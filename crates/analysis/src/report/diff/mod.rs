//! Compares two builds kernel by kernel. It works on listings, so either build may be a saved listing or a baseline.

mod changes;
mod constants;
mod gate;
mod growth;
mod input;
mod kernel;
mod layout;
mod libraries;
mod lost_archs;
mod matching;
mod options;
mod pairing;
mod patch;
mod resources;
mod result;
mod stable_names;
mod targets;
mod uncompared;
mod variant;

pub(crate) use changes::Change;
pub use gate::{GateRule, RuleVerdict, judge};
pub use growth::{Growth, OldAndNew, SizeChange, growth_tree};
pub(crate) use input::is_json;
pub use input::{DiffFile, DiffInput, DiffScope};
pub(crate) use lost_archs::ArchLoss;
pub use options::{DiffOptions, Rename};
pub use patch::{Patch, patches, unified};
pub use resources::CostChange;
pub use result::{Compared, Diff, KernelDiff, KernelMove, Kernels, TargetDiff, TargetDiff as Target, TargetTotals};
pub(crate) use stable_names::StableNames;

use crate::report::listing::{ImageEntry, Listing, SCHEMA};
use crate::report::status::Status;
use imgtool_base::names;
use imgtool_base::prose::counted;
use imgtool_images::model::Figure;
use kernel::KernelInstances;
use layout::LayoutChange;
use libraries::Libraries;
use pairing::Pair;
use std::collections::BTreeSet;
use targets::TargetImages;
use uncompared::Omissions;

pub fn diff(old: &Listing, new: &Listing, options: &DiffOptions) -> Diff {
    let (diff, growth) = rayon::join(|| compare_kernels(old, new, options), || growth::between(old, new, options));
    Diff { growth, ..diff }
}

fn compare_kernels(old: &Listing, new: &Listing, options: &DiffOptions) -> Diff {
    let (before, after) = rayon::join(
        || targets::group_by_target(old, |name| options.old_key(name)),
        || targets::group_by_target(new, |name| options.new_key(name)),
    );
    let diff = Diff { schema: SCHEMA, ..Diff::default() };
    let libraries = Libraries::new(old, new);
    let mut comparison =
        Comparison { old, new, options, libraries, diff, omissions: Omissions::default(), equal_in_changed_images: 0 };
    let is_wanted =
        |pair: &Pair| pair.in_old().into_iter().chain(pair.in_new()).any(|kernel| options.is_wanted(kernel.name()));
    let mut all_pairs = Vec::new();
    let nothing = TargetImages::default();
    for target in BTreeSet::from_iter(before.keys().chain(after.keys())) {
        let before = before.get(target).unwrap_or(&nothing);
        let after = after.get(target).unwrap_or(&nothing);
        let mut pairs = pairing::pair(&before.kernels, &after.kernels);
        all_pairs.extend(pairs.iter().map(|&pair| (target, pair)));
        pairs.retain(is_wanted);
        comparison.diff.targets.push(targets::summary(target, before, after, &pairs, options));
        for pair in pairs {
            comparison.record(pair);
        }
        if options.kernels.is_empty() {
            comparison.record_images_without_entries(target.name(), before, after);
        }
    }
    comparison.diff.losses = lost_archs::find(&all_pairs, &comparison.libraries, is_wanted);
    comparison.diff.other.extend(constants::changed_defaults(old, new, &|name| options.is_wanted(name)));
    comparison.record_layout_changes();
    comparison.finish()
}

/// The state of a comparison in progress.
struct Comparison<'a> {
    old: &'a Listing,
    new: &'a Listing,
    options: &'a DiffOptions,
    libraries: Libraries<'a>,
    diff: Diff,
    omissions: Omissions<'a>,
    /// How many kernels are equal although their images are not.
    equal_in_changed_images: usize,
}

impl<'a> Comparison<'a> {
    fn record(&mut self, pair: Pair<'a>) {
        match pair {
            Pair::Removed(old) => self.diff.kernels.removed.push(KernelDiff::new(old, -old.size())),
            Pair::Added(new) => {
                let entry = KernelDiff { spill_bytes: resources::worst_spill(new), ..KernelDiff::new(new, new.size()) };
                self.diff.kernels.added.push(entry);
                self.diff.spills.add(None, new);
            }
            Pair::Both(old, new) => self.record_both(old, new),
        }
    }

    fn record_both(&mut self, old: &KernelInstances<'a>, new: &KernelInstances<'a>) {
        self.diff.compared.kernels += 1;
        if old.has_properties() && new.has_properties() {
            self.diff.with_properties += 1;
        } else {
            self.diff.bare.insert(new.name().to_owned());
        }
        let (changes, mut costs) = self.compare_copies(old, new);
        let kernels = &mut self.diff.kernels;
        let has_other_symbol = old.name() != new.name();
        let is_renamed = has_other_symbol && names::stable(old.name()) != names::stable(new.name());
        if is_renamed {
            kernels.renamed.push(KernelMove::new(new, old.name(), new.name()));
        }
        // A lone file stands for the whole build, whatever it is called.
        let can_move = self.old.files.len() > 1 && self.new.files.len() > 1;
        if can_move && let Some((from, to)) = libraries::file_move(old, new) {
            kernels.moved.push(KernelMove::new(new, from, to));
        }

        // If the kernel is unchanged, a new size of its machine code is only an effect of other kernels in the image.
        costs.retain(|cost| cost.field != Figure::CodeBytes || !changes.is_empty());
        self.diff.resources.extend(costs);
        if !changes.is_empty() {
            let old_name = has_other_symbol.then(|| old.name().to_owned());
            let changed_arch = changes::changed_arch(old, new).map(str::to_owned);
            let entry = KernelDiff::new(new, new.size() - old.size());
            kernels.changed.push(KernelDiff { changes, old_name, changed_arch, ..entry });
            return;
        }
        if !is_renamed {
            kernels.unchanged += 1;
        }
        self.omissions.add(old, new);
        // A baseline has no hashes of images.
        if let (Some(was), Some(is)) = (&old.first().image.sha256, &new.first().image.sha256)
            && was != is
        {
            self.equal_in_changed_images += 1;
        }
    }

    /// Compares a kernel as a whole, and then each copy of it. Of two changes of the same kind, the worse is kept.
    fn compare_copies(
        &mut self,
        old: &KernelInstances<'a>,
        new: &KernelInstances<'a>,
    ) -> (Vec<Change>, Vec<CostChange>) {
        let mut changes = changes::between(old, new, self.options);
        let mut costs = resources::between(old, new);
        self.diff.spills.add(Some(old), new);
        for (old, new) in pairing::copies(old, new, &self.libraries) {
            self.diff.spills.add_increases(Some(&old), &new);
            for change in changes::between(&old, &new, self.options) {
                match changes.iter_mut().find(|known| known.what == change.what) {
                    Some(known) if change.is_dangerous && !known.is_dangerous => *known = change,
                    Some(_) => {}
                    None => changes.push(change),
                }
            }
            for cost in resources::between(&old, &new) {
                match costs.iter_mut().find(|known| (&known.arch, known.field) == (&cost.arch, cost.field)) {
                    Some(known) if cost.is_worse() && !known.is_worse() => *known = cost,
                    Some(_) => {}
                    None => costs.push(cost),
                }
            }
        }
        (changes, costs)
    }

    /// Images without kernels have no names to pair them by, so the two builds' sets of hashes are compared.
    fn record_images_without_entries(&mut self, target: &str, old: &TargetImages, new: &TargetImages) {
        let hashes = |of_target: &TargetImages, hash: fn(&ImageEntry) -> Option<&String>| -> Option<BTreeSet<String>> {
            of_target.images_without_entries().map(|image| hash(image).cloned()).collect()
        };
        let of_bytes: fn(&ImageEntry) -> Option<&String> = |image| image.sha256.as_ref();
        let of_fingerprint: fn(&ImageEntry) -> Option<&String> = |image| Some(&image.fingerprint.as_ref()?.hash);
        let measure = if self.options.strict { of_bytes } else { of_fingerprint };
        let has_same_bytes = hashes(old, of_bytes).is_some_and(|had| Some(had) == hashes(new, of_bytes));
        let count = new.images_without_entries().count();
        match (hashes(old, measure), hashes(new, measure)) {
            _ if has_same_bytes => self.diff.compared.other_images += count,
            (Some(had), Some(has)) => {
                self.diff.compared.other_images += count;
                if had != has {
                    self.diff.other.push(format!("a difference in {target} images that hold no kernels"));
                }
            }
            _ => {
                self.diff.not_compared.push(format!("{target} images that hold no kernels, {}", uncompared::NOT_SAVED))
            }
        }
    }

    /// Records how the images are stored differently. That counts as a difference only under `--strict`.
    fn record_layout_changes(&mut self) {
        for change in layout::between(self.old, self.new) {
            if !self.options.strict {
                self.diff.ignored.push(change.to_string());
            } else if change != LayoutChange::Offsets {
                // Offsets never count, since they also move with the host code.
                self.diff.other.push(format!("a difference in {change}"));
            }
        }
        if self.equal_in_changed_images > 0 && !self.options.strict {
            let kernels = counted(self.equal_in_changed_images, "kernel");
            let words = format!("other bytes in the images of {kernels}: ids, debug information or neighbours");
            self.diff.ignored.push(words);
        }
    }

    fn finish(self) -> Diff {
        let mut diff = self.diff;
        diff.kernels.changed.sort_by_key(|entry| !entry.is_dangerous());
        resources::sort(&mut diff.resources);
        diff.spills.sort();
        diff.not_compared.splice(0..0, self.omissions.describe());
        let has_no_difference = diff.kernels.are_all_unchanged()
            && diff.other.is_empty()
            && diff.resources.is_empty()
            && diff.losses.is_empty()
            && diff.targets.iter().all(TargetDiff::is_unchanged);
        diff.unknown = why_unknown(self.old, self.new, self.options);
        diff.status = match diff.unknown {
            _ if !has_no_difference => Status::Failed,
            Some(_) => Status::Unknown,
            None => Status::after_examining(diff.compared.total()),
        };
        if diff.status == Status::Unknown {
            diff.unknown.get_or_insert("nothing could be compared");
        }
        diff.identical = diff.status.is_passed();
        diff
    }
}

/// Why there may be a difference that the comparison does not show.
fn why_unknown(old: &Listing, new: &Listing, options: &DiffOptions) -> Option<&'static str> {
    if !old.errors.is_empty() || !new.errors.is_empty() {
        return Some("some of the input is damaged");
    }
    if (!old.skipped.is_empty() || !new.skipped.is_empty()) && !options.allows_skipped {
        return Some("files that might hold device code were not read; unpack them, or pass --allow-skipped");
    }
    match (old.images().next(), new.images().next()) {
        (None, None) => Some("neither side has device code"),
        (None, _) => Some("the old side has no device code"),
        (_, None) => Some("the new side has no device code"),
        _ => None,
    }
}
