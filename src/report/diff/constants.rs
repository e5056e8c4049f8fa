//! Changes to the defaults of specialization constants.
//!
//! SPIR-V has them in its code. Machine code takes them from a property, where no kernel's hash sees them.

use super::images;
use crate::model::format::Format;
use crate::report::listing::Listing;
use std::collections::{BTreeMap, BTreeSet};

/// A sentence for each constant that has kept none of its defaults.
pub fn changed_defaults(old: &Listing, new: &Listing, is_wanted: &dyn Fn(&str) -> bool) -> Vec<String> {
    let after = defaults(new, is_wanted);
    let mut sentences = Vec::new();
    for (name, had) in defaults(old, is_wanted) {
        if after.get(name).is_some_and(|has| has.is_disjoint(&had)) {
            sentences.push(format!("the default of specialization constant {name} changed"));
        }
    }
    sentences
}

/// For each constant, its defaults in the machine code of the wanted kernels.
fn defaults<'a>(listing: &'a Listing, is_wanted: &dyn Fn(&str) -> bool) -> BTreeMap<&'a str, BTreeSet<&'a str>> {
    let mut defaults: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for image in images(listing) {
        if image.format == Format::Spirv || !image.kernels.iter().any(|kernel| is_wanted(&kernel.name)) {
            continue;
        }
        for (name, default) in &image.constants {
            defaults.entry(name).or_default().insert(default);
        }
    }
    defaults
}
