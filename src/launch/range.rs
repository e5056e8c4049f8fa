//! From a range in SYCL order to a grid with x first.

use super::plan::Grid;
use crate::bail;
use crate::base::error::Result;
use crate::runtime::device::Device;

/// Sizes as the user gives them, in SYCL order.
#[derive(Debug, Clone, Default)]
pub struct Range {
    pub global: Option<Vec<u64>>,
    pub local: Option<Vec<u64>>,
    pub offset: Option<Vec<u64>>,
}

pub fn spell(sizes: &[u64]) -> String {
    sizes.iter().map(u64::to_string).collect::<Vec<_>>().join(",")
}

impl Range {
    /// `required` is the kernel's work-group size in SYCL order, or empty. Without a global size,
    /// one work-group runs.
    pub fn grid(&self, required: &[u64], device: &Device) -> Result<Grid> {
        let local = self.local.as_deref().or((!required.is_empty()).then_some(required));
        if local.is_some_and(|local| !required.is_empty() && local != required) {
            bail!(Usage, "the kernel requires --local {}", spell(required));
        }
        let one = vec![1; self.offset.as_ref().map_or(1, Vec::len)];
        let global = self.global.as_deref().or(local).unwrap_or(&one);
        if global.len() > 3 || global.iter().chain(local.unwrap_or_default()).any(|&size| size == 0) {
            bail!(Usage, "a range has one to three sizes, each at least 1");
        }
        let local_name = if self.local.is_some() { "--local" } else { "the kernel's required work-group size" };
        for (name, sizes) in [(local_name, local), ("--offset", self.offset.as_deref())] {
            if let Some(sizes) = sizes.filter(|sizes| sizes.len() != global.len()) {
                bail!(Usage, "--global {} and {name} {} differ in their dimensions", spell(global), spell(sizes));
            }
        }
        if let Some(local) = local {
            if global.iter().zip(local).any(|(global, local)| global % local != 0) {
                bail!(Usage, "--global {} is not a multiple of {local_name} {}", spell(global), spell(local));
            }
            let is_too_wide = local
                .iter()
                .rev()
                .zip(device.max_work_item_sizes.unwrap_or([u64::MAX; 3]))
                .any(|(&size, limit)| size > limit);
            if let Some(limit) = device.max_work_group_size.filter(|&limit| is_too_wide || product(local) > limit) {
                bail!(
                    Usage,
                    "a work-group of {} is too large for {}, which takes {limit} work items",
                    spell(local),
                    device.id
                );
            }
        }
        let reversed = |sizes: &[u64]| sizes.iter().rev().copied().collect();
        let offset = self.offset.as_deref().filter(|offset| offset.iter().any(|&start| start != 0));
        Ok(Grid { global: reversed(global), local: local.map(reversed), offset: offset.map(reversed) })
    }
}

pub fn product(sizes: &[u64]) -> u64 {
    sizes.iter().fold(1, |product, &size| product.saturating_mul(size))
}

pub fn padded(sizes: &[u64], filler: u64) -> [u64; 3] {
    [0, 1, 2].map(|axis| sizes.get(axis).copied().unwrap_or(filler))
}

/// The largest divisor of `size` up to `limit` that `suits`.
pub fn largest_divisor(size: u64, limit: u64, suits: fn(u64) -> bool) -> u64 {
    (1..=limit.min(size)).rfind(|&divisor| size.is_multiple_of(divisor) && suits(divisor)).unwrap_or(1)
}
