//! The SPIR-V extensions and capabilities that were gained and lost.

use super::changes::ChangeKind;
use super::kernel::KernelInstances;
use super::{Change, DiffOptions};
use imgtool_spirv::features::{FOR_DEBUGGING, Features};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

/// How the modules of some kernels differ in what they declare.
#[derive(Debug, Default, Serialize)]
pub struct FeatureChanges {
    pub extensions_gained: Vec<String>,
    pub extensions_lost: Vec<String>,
    pub capabilities_gained: Vec<String>,
    pub capabilities_lost: Vec<String>,
}

impl FeatureChanges {
    /// None unless both sides state theirs, which a listing from before there were any does not.
    pub(super) fn between(old: &[&KernelInstances], new: &[&KernelInstances], options: &DiffOptions) -> FeatureChanges {
        let (before, after) = (modules(old), modules(new));
        if before.is_empty() || after.is_empty() {
            return FeatureChanges::default();
        }
        let compare = |list: fn(&Features) -> &Vec<String>| {
            let names = |modules: &[&Features]| -> BTreeSet<String> {
                let all: BTreeSet<&str> = modules.iter().flat_map(|module| list(module)).map(String::as_str).collect();
                all.into_iter().filter(|name| options.strict || !FOR_DEBUGGING.contains(name)).map(From::from).collect()
            };
            let (had, has) = (names(&before), names(&after));
            (has.difference(&had).cloned().collect(), had.difference(&has).cloned().collect())
        };
        let (extensions_gained, extensions_lost) = compare(|module| &module.extensions);
        let (capabilities_gained, capabilities_lost) = compare(|module| &module.capabilities);
        FeatureChanges { extensions_gained, extensions_lost, capabilities_gained, capabilities_lost }
    }

    /// One for each list that is not empty. A gain has only `to`, and a loss only `from`.
    pub fn changes(&self) -> Vec<Change> {
        let words = |names: &[String]| (!names.is_empty()).then(|| names.join(", "));
        let all = [
            (ChangeKind::ExtensionsGained, None, words(&self.extensions_gained)),
            (ChangeKind::ExtensionsLost, words(&self.extensions_lost), None),
            (ChangeKind::CapabilitiesGained, None, words(&self.capabilities_gained)),
            (ChangeKind::CapabilitiesLost, words(&self.capabilities_lost), None),
        ];
        let stated = all.into_iter().filter(|(_, from, to)| from.is_some() || to.is_some());
        stated.map(|(what, from, to)| Change { what, from, to, is_dangerous: false }).collect()
    }
}

/// Those of the images that hold the kernels, each once.
fn modules<'a>(kernels: &[&KernelInstances<'a>]) -> Vec<&'a Features> {
    let mut by_image = BTreeMap::new();
    for instance in kernels.iter().flat_map(|kernel| &kernel.instances) {
        by_image.extend(instance.image.spirv.as_ref().map(|features| (instance.image_number, features)));
    }
    by_image.into_values().collect()
}
