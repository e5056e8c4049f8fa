//! How the resources of one kernel differ between two builds.

use super::kernel::KernelInstances;
use imgtool_images::model::resources::{Figure, Resources};
use serde::Serialize;
use std::cmp::Reverse;
use strum::VariantArray;

/// One figure of one kernel, on one architecture.
#[derive(Debug, Serialize)]
pub struct CostChange {
    pub name: String,
    pub target: String,
    pub arch: Option<String>,
    pub field: Figure,
    pub old: u64,
    pub new: u64,
}

impl CostChange {
    /// A compiler narrows a kernel when it runs out of registers, so there less is worse.
    pub fn is_worse(&self) -> bool {
        (self.new > self.old) != (self.field == Figure::Simd)
    }
}

/// Of the figures that both sides state, those that differ. A listing from before there were any states none.
pub(super) fn between(old: &KernelInstances, new: &KernelInstances) -> Vec<CostChange> {
    let before = of_kernel(old);
    let after = of_kernel(new);
    let mut changes = Vec::new();
    let before = Resources::most_specific(&before);
    for has in Resources::most_specific(&after) {
        let Ok(place) = before.binary_search_by_key(&has.order(), Resources::order) else { continue };
        for &field in Figure::VARIANTS {
            if let (Some(was), Some(is)) = (before[place].get(field), has.get(field))
                && was != is
            {
                let (name, target) = (new.name().to_owned(), new.first().image.target.clone());
                changes.push(CostChange { name, target, arch: has.arch.clone(), field, old: was, new: is });
            }
        }
    }
    changes
}

/// The most that a kernel spills on any architecture, if it is known to spill.
pub(crate) fn worst_spill(kernel: &KernelInstances) -> Option<u64> {
    of_kernel(kernel).iter().filter_map(|resources| resources.spill_bytes).max().filter(|&bytes| bytes > 0)
}

/// One for each architecture, in order.
pub(super) fn of_kernel(kernel: &KernelInstances) -> Vec<Resources> {
    let mut all = kernel.instances.iter().flat_map(|instance| &instance.entry.resources).cloned().collect();
    Resources::merge(&mut all);
    all
}

/// Puts what got worse first: by how much the figure matters, and then the largest change.
pub(super) fn sort(changes: &mut [CostChange]) {
    changes.sort_by_key(|change| (!change.is_worse(), change.field, Reverse(change.new.abs_diff(change.old))));
}
