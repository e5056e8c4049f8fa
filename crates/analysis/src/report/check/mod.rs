//! What will go wrong at run time, as far as files show it. docs/reference/findings.md describes each finding.
//!
//! To add a finding, write a function of one of the shapes in [`Check`], in the file about its
//! subject or in a new one. Then give it an [`Id`] and a line in the table, both in `rules.rs`.

mod allowance;
mod context;
mod finding;
mod passes;
mod rules;
mod siblings;
mod verdict;

// The checks, by subject.
mod clashes;
mod code;
mod launches;
mod linking;
mod package;
mod sizes;
mod spills;

pub use allowance::Allowance;
pub(crate) use context::Chosen;
pub use context::{Check, CheckedImage, Context, Launch};
pub use finding::{Diagnostic, Finding, Id, Severity};

pub use spills::SpillBudget;
pub use verdict::{CheckReport, Question};

use crate::runtime::device::Device;
use crate::runtime::select::{self, Registry};
use imgtool_images::input::scan::Scan;
use rules::{CheckRule, RULES};
use std::cmp::Reverse;

/// What to check against, and how grave each finding is.
#[derive(Default)]
pub struct CheckOptions {
    pub devices: Vec<Device>,
    pub selection: select::SelectOptions,
    /// The most that all images together may take as stored.
    pub max_size: Option<u64>,
    pub max_spill: Option<SpillBudget>,
    /// Whether every kernel must have native code for each of the devices, or without any, for some device.
    pub requires_aot: bool,
    /// Findings that are errors, whatever their default.
    pub denied: Vec<Id>,
    /// Findings that pass, even if they are denied too.
    pub allowed: Vec<Allowance>,
    /// The path that a finding about all the inputs is given.
    pub first_input: String,
    /// Whether the scan has lost images to a filter.
    pub is_filtered: bool,
}

impl CheckOptions {
    fn severity(&self, rule: &CheckRule) -> Severity {
        if self.denied.contains(&rule.id) || (self.requires_aot && rule.id == Id::NoDeviceCode) {
            Severity::Error
        } else {
            rule.severity
        }
    }
}

/// `scan` must have been through [`Scan::verify`], since the checks report nothing about code that they cannot read.
pub fn check(scan: &Scan, options: &CheckOptions) -> CheckReport {
    let mut rules = Vec::new();
    for rule in RULES {
        if !(options.is_filtered && rule.needs_all_images) {
            rules.push(CheckRule { severity: options.severity(rule), ..*rule });
        }
    }
    let registry = Registry::of_sycl(scan);
    let context = Context { scan, registry: &registry, options };
    let (mut findings, mut questions) = passes::run(&rules, context);
    findings.sort_by_key(|finding| (Reverse(finding.severity), finding.id));
    questions.extend(spills::question(context));
    CheckReport::new(context, findings, questions)
}
