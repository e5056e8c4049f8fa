//! What will go wrong at run time, as far as files show it. docs/findings.md describes each finding.

mod clashes;
mod on_device;
mod per_file;

use crate::base::names;
use crate::base::prose::bytes;
use crate::input::scan::Scan;
use crate::runtime::device::Device;
use crate::runtime::select;
use crate::runtime::select::Registry;
use rayon::prelude::*;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeSet;

const EXAMPLES: usize = 3;

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    strum::VariantArray,
    strum::IntoStaticStr,
    strum::EnumMessage,
)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum Id {
    DeviceCodeNotLinked,
    EsimdFlagMissing,
    CannotRun,
    WrongArchSelected,
    SyclbinNoUsableImage,
    SyclbinMislabelled,
    SizeBudget,
    KernelNameClash,
    JitFallback,
    UnresolvedImport,
    KernelMissingForTarget,
    Instrumented,
    DuplicateImages,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Allowed,
    Warning,
    Error,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub id: Id,
    pub severity: Severity,
    pub path: String,
    /// The first of the kernels that it concerns.
    pub kernel: Option<String>,
    /// What is wrong, and what will happen at run time.
    pub message: String,
    pub fix: String,
    /// How many kernels it concerns.
    pub count: usize,
    /// The source names of a few of them.
    pub examples: Vec<String>,
}

impl Finding {
    fn new(id: Id, path: &str, message: impl Into<String>, fix: impl Into<String>) -> Finding {
        let severity = if id < Id::KernelNameClash { Severity::Error } else { Severity::Warning };
        Finding {
            id,
            severity,
            path: path.to_owned(),
            kernel: None,
            message: message.into(),
            fix: fix.into(),
            count: 0,
            examples: Vec::new(),
        }
    }

    /// The finding about these kernels; `None` if there are none.
    fn about<'a>(self, kernels: impl IntoIterator<Item = &'a str>) -> Option<Finding> {
        let kernels: BTreeSet<(bool, &str)> = kernels.into_iter().map(|name| (names::is_wrapper(name), name)).collect();
        let examples = kernels.iter().take(EXAMPLES).map(|(_, name)| names::demangle(name)).collect();
        Some(Finding { kernel: Some(kernels.first()?.1.to_owned()), count: kernels.len(), examples, ..self })
    }
}

#[derive(Default)]
pub struct Options {
    pub devices: Vec<Device>,
    pub selection: select::Options,
    pub max_size: Option<u64>,
    pub denied: Vec<Id>,
    pub allowed: Vec<Id>,
    /// Whether the scan has lost images to a filter.
    pub is_filtered: bool,
}

/// The findings, gravest first.
pub fn check(scan: &Scan, options: &Options) -> Vec<Finding> {
    let registry = Registry::new(scan);
    let files: Vec<_> = scan.files.iter().chain(&scan.mislinked).collect();
    let mut findings: Vec<Finding> = files.par_iter().flat_map_iter(|file| per_file::check(file, &registry)).collect();
    findings.extend(clashes::check(&registry));
    findings.extend(on_device::check(&registry, &options.devices, options.selection));
    findings.extend(options.max_size.and_then(|limit| over_budget(scan, limit)));
    // These look for what is absent, and a filter makes things so.
    findings.retain(|finding| {
        !options.is_filtered
            || !matches!(finding.id, Id::DeviceCodeNotLinked | Id::UnresolvedImport | Id::KernelMissingForTarget)
    });
    for finding in &mut findings {
        if options.allowed.contains(&finding.id) {
            finding.severity = Severity::Allowed;
        } else if options.denied.contains(&finding.id) {
            finding.severity = Severity::Error;
        }
    }
    findings.sort_by_key(|finding| (Reverse(finding.severity), finding.id));
    findings
}

fn over_budget(scan: &Scan, limit: u64) -> Option<Finding> {
    let stored = |file: &&crate::File| file.images.iter().map(crate::Image::stored_size).sum::<u64>();
    let (total, largest) =
        (scan.files.iter().map(|file| stored(&file)).sum::<u64>(), scan.files.iter().max_by_key(stored)?);
    let excess = total.checked_sub(limit).filter(|&excess| excess > 0)?;
    let message = format!(
        "the device code takes {}, which is {} over the budget of {}",
        bytes(total),
        bytes(excess),
        bytes(limit)
    );
    Some(Finding::new(
        Id::SizeBudget,
        &largest.path,
        message,
        "`imgtool size` shows where it goes; --offload-compress may shrink it",
    ))
}
