//! Findings about the runtime's choice for one device.

use super::{Finding, Id};
use crate::runtime::device::Device;
use crate::runtime::select;
use crate::runtime::select::{Choice, Misfit, Registry, Verdict};
use rayon::prelude::*;
use std::collections::BTreeMap;

/// Devices on which the same kernels have the same trouble share a finding.
pub fn check(registry: &Registry, devices: &[Device], options: select::Options) -> Vec<Finding> {
    let kernels = registry.kernels();
    let mut alike: BTreeMap<_, Vec<&Device>> = BTreeMap::new();
    for device in devices {
        let verdicts = kernels.all().par_iter().filter_map(|kernel| {
            let choice = select::select(registry, kernel, device, options);
            let concerned = choice.candidates.iter().find(|candidate| candidate.verdict != Verdict::Ignored)?.at;
            let path = choice.selected().unwrap_or(concerned).file.path.as_str();
            Some(((path, judge(&choice, registry, &[])?), *kernel))
        });
        let mut by_cause: BTreeMap<_, Vec<&str>> = BTreeMap::new();
        for (cause, kernel) in verdicts.collect::<Vec<_>>() {
            by_cause.entry(cause).or_default().push(kernel);
        }
        by_cause.into_iter().for_each(|trouble| alike.entry(trouble).or_default().push(device));
    }
    let findings = alike.into_iter().filter_map(|(((path, _), kernels), devices)| {
        let (id, message, fix) = judge(&select::select(registry, kernels[0], devices[0], options), registry, &devices)?;
        Finding::new(id, path, message, fix).about(kernels)
    });
    findings.collect()
}

/// The message names no image, and only the given devices, so that kernels with one cause share it.
fn judge(choice: &Choice, registry: &Registry, devices: &[&Device]) -> Option<(Id, String, String)> {
    let name = devices.iter().map(|device| device.id.as_str()).collect::<Vec<_>>().join(", ");
    let targets = devices.iter().map(|device| match device.arch.as_deref() {
        Some("x86_64") => "spir64_x86_64",
        arch => arch.unwrap_or("its target"),
    });
    let add_target = format!("add {} to -fsycl-targets", targets.collect::<Vec<_>>().join(","));
    let Some(selected) = choice.selected() else {
        let (cause, fix) = match choice.with(Verdict::Unsupported).next() {
            // That has a finding of its own, since the exporter may just not have been given.
            Some(failed) if failed.at.image.imports().any(|symbol| !registry.is_exported(symbol)) => return None,
            Some(failed) if failed.reason.contains("fp64") => (
                failed.reason.clone(),
                "avoid double, even in literals such as 0.1, or launch them only where device.has(aspect::fp64)"
                    .to_owned(),
            ),
            Some(failed) => {
                (failed.reason.clone(), "drop the requirement, or ask the device before launching them".to_owned())
            }
            None => (
                choice
                    .with(Verdict::WrongState)
                    .next()
                    .map_or("there is no image for it".to_owned(), |failed| failed.reason.clone()),
                add_target,
            ),
        };
        return Some((Id::CannotRun, format!("launches on {name} will fail: {cause}"), fix));
    };
    let taken = selected.image.label();
    match (&choice.misfit, choice.better) {
        (Some(Misfit::Architecture(_)), Some(better)) => Some((
            Id::WrongArchSelected,
            format!(
                "on {name} the runtime takes the {taken} image, which will not load, although the {} one would",
                better.image.label()
            ),
            if selected.image.target == "nvptx64" {
                "list the oldest SM last in -fsycl-targets, or build for it alone".to_owned()
            } else {
                add_target
            },
        )),
        (Some(Misfit::Architecture(_)), None) => Some((
            Id::CannotRun,
            format!("launches on {name} will fail: the {taken} image has no code for it"),
            add_target,
        )),
        _ => {
            let is_meant_for_aot =
                choice.with(Verdict::WrongTarget).any(|other| other.at.image.target.starts_with("spir64_"));
            let has_usable_aot = choice.with(Verdict::WrongState).next().is_some();
            let message = format!(
                "the ahead-of-time code is for other devices, so {name} will compile SPIR-V at each first launch"
            );
            (selected.image.target == "spir64" && is_meant_for_aot && !has_usable_aot).then_some((
                Id::JitFallback,
                message,
                add_target,
            ))
        }
    }
}
