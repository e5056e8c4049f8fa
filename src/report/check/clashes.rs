//! Kernels that share a name and not their code.

use super::{Finding, Id};
use crate::model::image::{Offload, Origin};
use crate::runtime::select::rivals::bodies;
use crate::runtime::select::{Ref, Registry};
use rayon::prelude::*;
use std::collections::{BTreeMap, HashMap};

/// Images that the runtime, or the linker, would take for one another.
fn are_rivals(a: Ref, b: Ref) -> bool {
    let kind = |at: Ref| (at.image.format, at.image.metadata.origin == Origin::Unlinked);
    a != b && a.image.target == b.image.target && a.image.archs == b.image.archs && kind(a) == kind(b)
}

pub fn check(registry: &Registry) -> Vec<Finding> {
    // SYCLBINs and bare images are loaded by hand, and a twin differs from its original on purpose.
    let can_clash = |at: &&Ref| {
        at.image.offload == Offload::Sycl
            && matches!(at.image.metadata.origin, Origin::Registered { .. } | Origin::Unlinked)
            && !at.image.metadata.properties.is_default_constants_twin()
    };
    let bodies = registry.images().par_iter().filter(can_clash).flat_map_iter(|&at| {
        let is_shared =
            |kernel: &&str| registry.holders(kernel).iter().filter(can_clash).any(|&other| are_rivals(at, other));
        let shared: Vec<&str> = at.image.kernels.iter().map(String::as_str).filter(is_shared).collect();
        let bodies = if shared.is_empty() { Vec::new() } else { bodies(at, &shared) };
        shared.into_iter().zip(bodies).map(move |(kernel, body)| (kernel, at, body))
    });
    let mut first = HashMap::new();
    let mut clashes: BTreeMap<(&str, &str), Vec<_>> = BTreeMap::new();
    for (kernel, at, body) in bodies.collect::<Vec<_>>() {
        let key =
            (kernel, &at.image.target, &at.image.archs, at.image.format, at.image.metadata.origin == Origin::Unlinked);
        let (other, other_body) = first.entry(key).or_insert((at, body.clone()));
        if *other_body != body {
            clashes
                .entry((&at.file.path, &other.file.path))
                .or_default()
                .push((kernel, [at.image.index, other.image.index]));
        }
    }
    let findings = clashes.into_iter().filter_map(|((path, other), kernels)| {
        let rival = if path == other { "another image of this file" } else { other };
        let [ours, theirs] = kernels[0].1;
        let message = format!(
            "{rival} has other code under the same kernel names, as image {theirs} against {ours}; \
             one will silently run in place of the other"
        );
        Finding::new(
            Id::KernelNameClash,
            path,
            message,
            "give each kernel a name of its own, or build both from the same source and flags",
        )
        .about(kernels.into_iter().map(|(kernel, _)| kernel))
    });
    findings.collect()
}
