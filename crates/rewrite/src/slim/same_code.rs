//! Requires that each GPU that is kept gets the same code from the new file as from the old one.

use super::SlimOptions;
use super::keep::{Keeper, scan_of};
use foldhash::HashSet;
use imgtool_analysis::runtime::device::{self, Device};
use imgtool_analysis::runtime::select::needs::{NeededParts, may_use};
use imgtool_analysis::runtime::select::{self, Registry, SelectOptions};
use imgtool_base::parallel::SmallTasks;
use imgtool_base::{Result, View, bail, names};
use imgtool_images::format::payload::{self, Part};
use imgtool_images::model::{File, Image, Offload};
use rayon::prelude::*;
use std::collections::BTreeSet;

/// `successors` has the index in `new` of each image of `old`.
pub(super) fn verify(
    old: &File,
    new: &File,
    successors: &[usize],
    keeper: &Keeper,
    options: &SlimOptions,
) -> Result<()> {
    let devices = if options.devices.is_empty() { every_device()? } else { options.devices.clone() };
    let compare = |(before, &successor): (&Image, &usize)| {
        let has_changed = compare_images(before, &new.images[successor], &devices, keeper, options);
        has_changed.map_err(|error| error.within(format_args!("image {}", before.index)))
    };
    let have_changed: Vec<bool> =
        old.images.par_iter().in_small_tasks().zip(successors).map(compare).collect::<Result<_>>()?;
    let changed = old.images.iter().filter(|image| have_changed[image.index] && image.offload == Offload::Sycl);
    same_selection(old, new, changed.collect(), &devices, options)
}

fn every_device() -> Result<Vec<Device>> {
    Ok([device::built_in_gpus(), device::describe("x86_64")?].concat())
}

/// Returns whether the image has changed, apart from its compression as a whole.
fn compare_images(
    old: &Image,
    new: &Image,
    devices: &[Device],
    keeper: &Keeper,
    options: &SlimOptions,
) -> Result<bool> {
    if old.stored() == new.stored() {
        return Ok(false);
    }
    let (old_plain, new_plain) = (old.data()?, new.data()?);
    if old_plain == new_plain {
        return Ok(false);
    }
    let (old_parts, new_parts) = (payload::parts(View::new(&old_plain))?, payload::parts(View::new(&new_plain))?);
    if old_parts.is_empty() {
        // Only a stub replaces code that has no parts. Whether a device selects that is seen later.
        if new.contents.removed.is_none() {
            bail!(Damaged, "its code has changed");
        }
        return Ok(true);
    }
    let old_codes: Vec<usize> =
        old_parts.iter().map(|part| first_stored_alike(part, &old_parts).unwrap_or_default()).collect();
    let new_codes: Vec<usize> =
        new_parts.iter().map(|part| first_with_same_code(part, &old_parts)).collect::<Result<_>>()?;
    for device in devices.iter().filter(|device| may_use(old, device) && !keeper.never_reads(old, device)) {
        let (before, after) = (NeededParts::of(old, device).loaded, NeededParts::of(new, device).loaded);
        let was_meant_to_go = |&position: &usize| {
            let part = &old.contents.parts.all[position];
            options.drops(part) || keeper.is_linked_already(old, part)
        };
        let codes = |positions: &[usize], codes: &[usize]| -> BTreeSet<Option<usize>> {
            positions.iter().map(|&position| codes.get(position).copied()).collect()
        };
        if !before.iter().any(was_meant_to_go) && codes(&before, &old_codes) != codes(&after, &new_codes) {
            bail!(Damaged, "{} would load other code", device.id);
        }
    }
    Ok(true)
}

fn first_stored_alike(part: &Part, among: &[Part]) -> Option<usize> {
    among.iter().position(|other| std::ptr::eq(other, part) || other.stored.bytes == part.stored.bytes)
}

/// The position of the first of the old parts that has the code of a new one, which may have been compressed since.
fn first_with_same_code(part: &Part, old_parts: &[Part]) -> Result<usize> {
    for old in old_parts.iter().filter(|old| old.header_hash == part.header_hash && old.arch == part.arch) {
        let is_same = old.stored.bytes == part.stored.bytes
            || old.open(|before| part.open(|after| Ok(before.bytes == after.bytes)))?;
        if is_same {
            return Ok(first_stored_alike(old, old_parts).unwrap_or_default());
        }
    }
    bail!(Damaged, "it has a part that it did not have")
}

/// The SYCL runtime must select the same image for each kernel of the `changed` images, wherever that loaded.
fn same_selection(
    old: &File,
    new: &File,
    changed: Vec<&Image>,
    devices: &[Device],
    options: &SlimOptions,
) -> Result<()> {
    if changed.is_empty() {
        return Ok(());
    }
    let (old_scan, new_scan) = (scan_of(old), scan_of(new));
    let (before, after) = (Registry::new(&old_scan), Registry::new(&new_scan));
    // Kernels that are in the same images fare alike.
    let mut seen = HashSet::default();
    let mut kernels: Vec<&String> = changed.iter().flat_map(|image| &image.kernels).collect();
    kernels.retain(|kernel| seen.insert(Vec::from_iter(before.images_of(kernel).iter().map(|at| at.image.index))));
    kernels.par_iter().try_for_each(|kernel| {
        for device in devices {
            let loaded_index = |registry| {
                let choice = select::select(registry, kernel, device, SelectOptions::default());
                choice.selected().filter(|_| choice.load_error.is_none()).map(|at| at.image.index)
            };
            let Some(index) = loaded_index(&before) else { continue };
            let was_meant_to_go = old.images[index].contents.parts.all.iter().any(|part| options.drops(part));
            if !was_meant_to_go && loaded_index(&after) != Some(index) {
                bail!(Damaged, "{} would no longer run {} from image {index}", device.id, names::brief(kernel));
            }
        }
        Ok(())
    })
}
