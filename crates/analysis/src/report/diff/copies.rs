//! The copies of a kernel that is in several libraries or images. Taken together, one could hide a change in another.

use super::kernel::{Instance, KernelInstances};
use super::place::{Libraries, library};
use std::collections::BTreeMap;

/// The old and the new copy in each library that has both, and then those for each list of architectures in it.
/// There are none for a kernel that each side has once.
pub(super) fn pairs<'a>(
    old: &KernelInstances<'a>,
    new: &KernelInstances<'a>,
    libraries: &Libraries,
) -> Vec<(KernelInstances<'a>, KernelInstances<'a>)> {
    let mut pairs = Vec::new();
    if old.instances.len() == 1 && new.instances.len() == 1 {
        return pairs;
    }
    let before = split(old, |instance| libraries.successor(library(instance.path)));
    let mut after = split(new, |instance| Some(library(instance.path)));
    for (library, had) in before {
        let Some(has) = after.remove(&library) else { continue };
        let mut has_by_archs = split(&has, |instance| &instance.image.archs);
        let had_by_archs = split(&had, |instance| &instance.image.archs);
        let has_several = had_by_archs.len() > 1 || has_by_archs.len() > 1;
        if had.instances.len() < old.instances.len() || has.instances.len() < new.instances.len() {
            pairs.push((had, has));
        }
        if has_several {
            pairs.extend(had_by_archs.into_iter().filter_map(|(archs, had)| Some((had, has_by_archs.remove(archs)?))));
        }
    }
    pairs
}

fn split<'a, K: Ord>(
    kernel: &KernelInstances<'a>,
    key: impl Fn(&Instance<'a>) -> K,
) -> BTreeMap<K, KernelInstances<'a>> {
    let mut copies = BTreeMap::new();
    for instance in &kernel.instances {
        let empty =
            || KernelInstances { key: kernel.key.clone(), is_function: kernel.is_function, instances: Vec::new() };
        copies.entry(key(instance)).or_insert_with(empty).instances.push(instance.clone());
    }
    copies
}
