//! The result of a comparison, in the shape of its JSON.

use super::changes::FeatureChanges;
use super::kernel::KernelInstances;
use super::resources::Spills;
use super::{ArchLoss, Change, CostChange, Growth};
use crate::report::listing::SCHEMA;
use crate::report::status::Status;
use imgtool_images::format::payload::fingerprint::GENERIC;
use schemars::JsonSchema;
use serde::Serialize;
use std::collections::BTreeSet;

/// The differences between two builds.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Diff {
    pub schema: u32,
    pub identical: bool,
    /// Passed if the builds are identical, and failed if they differ.
    #[serde(skip)]
    pub status: Status,
    /// Why there may be a difference that is not shown. If this is set, `identical` is false and no rule passes.
    pub unknown: Option<&'static str>,
    pub compared: Compared,
    /// A sentence for each thing that could not be compared about kernels that appear unchanged.
    pub not_compared: Vec<String>,
    /// The differences that were found but ignored, such as compression.
    pub ignored: Vec<String>,
    pub growth: Growth,
    pub targets: Vec<TargetDiff>,
    pub losses: Vec<ArchLoss>,
    /// A sentence for each difference that belongs to no kernel.
    pub other: Vec<String>,
    pub kernels: Kernels,
    /// Changes in the kernels' resources, the worst first.
    pub resources: Vec<CostChange>,
    #[serde(skip)]
    pub(super) spills: Spills,
    /// The kernels that lack properties in either build, so that their requirements were not compared.
    #[serde(skip)]
    pub(super) bare: BTreeSet<String>,
    /// How many of the compared kernels have properties in both builds.
    #[serde(skip)]
    pub(super) with_properties: usize,
}

impl Diff {
    /// The result if no comparison could be made.
    pub fn unknown(reason: &'static str) -> Diff {
        Diff { schema: SCHEMA, unknown: Some(reason), ..Diff::default() }
    }
}

/// How much was present in both builds, and so was compared.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Compared {
    /// Kernels and exported functions, once for each target.
    pub kernels: usize,
    /// Images without kernels or exported functions.
    pub other_images: usize,
}

impl Compared {
    pub fn total(&self) -> usize {
        self.kernels + self.other_images
    }
}

/// The kernels, grouped by what happened to them. A renamed or moved kernel may also have changed.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Kernels {
    pub added: Vec<KernelDiff>,
    pub removed: Vec<KernelDiff>,
    pub changed: Vec<KernelDiff>,
    pub renamed: Vec<KernelMove>,
    pub moved: Vec<KernelMove>,
    pub unchanged: usize,
}

/// A kernel that was added, removed or changed, for one target.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct KernelDiff {
    pub name: String,
    pub demangled: String,
    pub target: String,
    pub archs: Vec<String>,
    pub path: String,
    /// The change in the size of the code that the kernel reaches, in bytes.
    pub size_change: i64,
    /// For an added kernel that spills, its largest spill on any architecture.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spill_bytes: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<Change>,
    /// The kernel's name in the old build, if it was different.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub old_name: Option<String>,
    /// The architecture whose code `--code` compares.
    #[serde(skip)]
    pub(super) changed_arch: Option<String>,
}

/// A kernel's old and new name, or its old and new file.
#[derive(Debug, Serialize, JsonSchema)]
pub struct KernelMove {
    pub from: String,
    pub to: String,
    pub name: String,
    pub target: String,
}

/// One target in both builds.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct TargetDiff {
    pub target: String,
    pub old: TargetTotals,
    pub new: TargetTotals,
    pub archs_gained: Vec<String>,
    pub archs_lost: Vec<String>,
    /// How many kernels share their image with a different set of kernels than before.
    pub regrouped: usize,
    #[serde(flatten)]
    pub features: FeatureChanges,
}

/// What one build has for one target.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct TargetTotals {
    pub images: usize,
    pub kernels: usize,
    pub stored_size: u64,
    pub size: u64,
}

impl TargetDiff {
    /// Whether the target as a whole is unchanged. Its kernels are compared separately.
    pub(super) fn is_unchanged(&self) -> bool {
        self.regrouped == 0 && self.features.changes().is_empty()
    }
}

impl Kernels {
    /// Whether no kernel was added, removed, changed, renamed or moved.
    pub(super) fn are_all_unchanged(&self) -> bool {
        self.added.is_empty()
            && self.removed.is_empty()
            && self.changed.is_empty()
            && self.renamed.is_empty()
            && self.moved.is_empty()
    }
}

impl KernelDiff {
    pub(super) fn new(kernel: &KernelInstances, size_change: i64) -> KernelDiff {
        let first = kernel.first();
        KernelDiff {
            name: first.entry.name.clone(),
            demangled: first.entry.demangled.clone(),
            target: first.image.attrs.target.clone(),
            archs: kernel.archs().into_iter().filter(|arch| *arch != GENERIC).map(str::to_owned).collect(),
            path: first.path.to_owned(),
            size_change,
            ..KernelDiff::default()
        }
    }

    pub(super) fn is_dangerous(&self) -> bool {
        self.changes.iter().any(|change| change.is_dangerous)
    }
}

impl KernelMove {
    /// `kernel` is from the new build.
    pub(super) fn new(kernel: &KernelInstances, from: &str, to: &str) -> KernelMove {
        let target = kernel.first().image.attrs.target.clone();
        KernelMove { from: from.to_owned(), to: to.to_owned(), name: kernel.name().to_owned(), target }
    }
}
