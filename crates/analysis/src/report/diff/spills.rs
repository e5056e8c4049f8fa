//! Which kernels spill more than they did, as far as the two builds say.

use super::costs;
use super::kernel::KernelInstances;
use imgtool_images::model::resources::Resources;
use std::collections::BTreeSet;

/// A kernel that spills on one architecture, where it spilled less or had no code.
#[derive(Debug)]
pub(super) struct Rise {
    pub name: String,
    pub arch: Option<String>,
    pub old: Option<u64>,
    pub new: u64,
}

/// What is known of the spills of the new build's kernels.
#[derive(Debug, Default)]
pub(super) struct Spills {
    /// The largest first, after [`Spills::sort`].
    pub rises: Vec<Rise>,
    /// Kernels with changed code that spills, of which the old side does not say how much it did.
    pub incomparable: BTreeSet<String>,
    /// Kernels that state no spills, since a driver has yet to compile them or their format does not say.
    pub unstated: BTreeSet<String>,
    /// How many do state them.
    pub stated: usize,
}

impl Spills {
    pub(super) fn add(&mut self, old: Option<&KernelInstances>, new: &KernelInstances) {
        if costs::of_kernel(new).iter().any(|has| has.spill_bytes.is_some()) {
            self.stated += 1;
        } else if !new.is_function {
            self.unstated.insert(new.name().to_owned());
        }
        self.add_rises(old, new);
    }

    /// For one copy of a kernel that has been counted already.
    pub(super) fn add_rises(&mut self, old: Option<&KernelInstances>, new: &KernelInstances) {
        let before = old.map(costs::of_kernel).unwrap_or_default();
        let after = costs::of_kernel(new);
        let old_archs = old.map(KernelInstances::archs).unwrap_or_default();
        for has in &after {
            let Some(is) = has.spill_bytes.filter(|&bytes| bytes > 0) else { continue };
            let had = before.binary_search_by_key(&has.order(), Resources::order).ok();
            let was = had.and_then(|place| before[place].spill_bytes);
            let shared_arch = has.arch.as_deref().filter(|arch| old_archs.contains(arch));
            if let (None, Some(old), Some(arch)) = (was, old, shared_arch) {
                if !has_same_code(old, new, arch) {
                    self.incomparable.insert(new.name().to_owned());
                }
            } else if was < Some(is) {
                self.rises.push(Rise { name: new.name().to_owned(), arch: has.arch.clone(), old: was, new: is });
            }
        }
    }

    pub(super) fn sort(&mut self) {
        self.rises.sort_by_key(|rise| std::cmp::Reverse(rise.new - rise.old.unwrap_or(0)));
    }
}

fn has_same_code(old: &KernelInstances, new: &KernelInstances, arch: &str) -> bool {
    let had = old.machine_code(arch);
    old.has_same_images(new) || !had.is_empty() && had == new.machine_code(arch)
}
