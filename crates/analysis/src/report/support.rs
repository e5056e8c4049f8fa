//! On which devices the kernels of a scan run, and how.

use crate::runtime::device::{CudaVersion, Device};
use crate::runtime::select::{KernelVerdict, LibraryVerdict, Outcome, Registry};
use foldhash::{HashMap, HashSet};
use imgtool_images::input::scan::Scan;
use imgtool_images::model::Offload;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// How many kernels have each outcome on a device.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, JsonSchema)]
pub struct Counts {
    pub native: usize,
    pub jit: usize,
    pub fails: usize,
    pub unknown: usize,
    /// How many of those that fail were built for fewer GPUs than the rest of their library, which is no error.
    pub specialized: usize,
    /// The oldest CUDA driver on which these counts hold. It is null for other vendors.
    pub min_driver: Option<CudaVersion>,
    /// Why kernels do not run natively, sorted by the severity of the outcome and then by frequency.
    pub causes: Vec<OutcomeCause>,
}

/// One reason for one outcome.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, JsonSchema)]
pub struct OutcomeCause {
    pub outcome: Outcome,
    pub cause: String,
    pub count: usize,
    pub specialized: bool,
}

/// The counts of one device.
#[derive(Debug, Serialize, JsonSchema)]
pub struct SupportRow<'a> {
    #[serde(skip)]
    pub described: &'a Device,
    pub device: &'a str,
    /// The target features of an AMD GPU, such as `xnack`, if any were stated.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub features: BTreeMap<String, bool>,
    /// The product names of the device, the best known first.
    pub products: Vec<&'static str>,
    #[serde(flatten)]
    pub counts: Counts,
    /// The libraries that the device was judged by.
    pub files: Vec<LibraryCounts<'a>>,
}

/// The counts of one library.
#[derive(Debug, Serialize, JsonSchema)]
pub struct LibraryCounts<'a> {
    pub path: &'a str,
    pub offload: Offload,
    #[serde(flatten)]
    pub counts: Counts,
    /// The alternative to this library that suits the device best, and is counted in its place.
    pub replaced_by: Option<&'a str>,
}

impl Counts {
    /// A name that several libraries have counts once, with its worst outcome.
    pub(crate) fn of<'v>(libraries: impl IntoIterator<Item = &'v LibraryVerdict<'v, 'v>>, device: &Device) -> Counts {
        let libraries = Vec::from_iter(libraries);
        let verdicts: Vec<&KernelVerdict> = libraries.iter().flat_map(|library| &library.kernels).collect();
        let mut sizes: Vec<usize> = verdicts.iter().map(|verdict| verdict.kernels.len()).collect();
        if libraries.len() > 1 {
            let mut worst: HashMap<&str, usize> = HashMap::default();
            for (position, verdict) in verdicts.iter().enumerate() {
                for kernel in verdict.kernels {
                    let Some(other) = worst.insert(kernel, position) else { continue };
                    let is_worse = severity(verdict) > severity(verdicts[other]);
                    let (kept, dropped) = if is_worse { (position, other) } else { (other, position) };
                    worst.insert(kernel, kept);
                    sizes[dropped] -= 1;
                }
            }
        }
        let mut by_cause: BTreeMap<(Outcome, bool, Option<String>), usize> = BTreeMap::new();
        for (verdict, size) in verdicts.iter().zip(sizes).filter(|&(_, size)| size > 0) {
            let compatibility = &verdict.compatibility;
            *by_cause.entry((compatibility.outcome(), verdict.is_specialized, compatibility.cause())).or_default() +=
                size;
        }

        let by_code = libraries.iter().filter_map(|library| library.min_driver()).max();
        let mut counts = Counts { min_driver: by_code.max(device.first_cuda_version()), ..Counts::default() };
        for ((outcome, specialized, cause), count) in by_cause {
            match outcome {
                Outcome::Native => counts.native += count,
                Outcome::Jit => counts.jit += count,
                Outcome::Unknown => counts.unknown += count,
                Outcome::Fails => counts.fails += count,
            }
            counts.specialized += if specialized { count } else { 0 };
            counts.causes.extend(cause.map(|cause| OutcomeCause { outcome, cause, count, specialized }));
        }
        counts.causes.sort_by_key(|cause| (cause.specialized, Reverse((cause.outcome, cause.count))));
        counts
    }

    pub fn total(&self) -> usize {
        self.native + self.jit + self.fails + self.unknown
    }

    /// The number of kernels that fail although they were meant to run.
    pub fn errors(&self) -> usize {
        self.fails - self.specialized
    }
}

fn severity(verdict: &KernelVerdict) -> (Outcome, bool) {
    (verdict.compatibility.outcome(), !verdict.is_specialized)
}

impl<'a> SupportRow<'a> {
    pub fn new(device: &'a Device, verdicts: &[LibraryVerdict<'_, 'a>]) -> Self {
        let mut files = Vec::new();
        for verdict in verdicts {
            let (library, counts) = (verdict.library, Counts::of([verdict], device));
            files.push(LibraryCounts {
                path: library.path,
                offload: library.offload,
                counts,
                replaced_by: verdict.replaced_by,
            });
        }
        let counts = match &files[..] {
            [only] => only.counts.clone(),
            _ => Counts::of(verdicts.iter().filter(|verdict| verdict.replaced_by.is_none()), device),
        };
        SupportRow {
            described: device,
            device: &device.id,
            features: device.features.clone(),
            products: device.arch().map(|arch| arch.product_names(device.product_family)).unwrap_or_default(),
            counts,
            files,
        }
    }
}

/// The distinct kernel names of a scan.
pub struct KernelTotals {
    /// Those that a SYCL, CUDA or HIP runtime would load.
    pub counted: usize,
    /// The others, such as OpenMP's and those in SYCL objects.
    pub not_counted: usize,
}

impl KernelTotals {
    pub fn new(scan: &Scan, registry: &Registry, is_wanted: impl Fn(&str) -> bool) -> KernelTotals {
        let all: HashSet<&String> =
            scan.images().flat_map(|(_, image)| &image.kernels).filter(|name| is_wanted(name)).collect();
        let counted = all.iter().filter(|name| registry.is_loaded(name)).count();
        KernelTotals { counted, not_counted: all.len() - counted }
    }
}

/// Groups the rows that would look the same. The best-supported devices come first.
pub fn groups<'r, 'a>(rows: &'r [SupportRow<'a>]) -> Vec<Vec<&'r SupportRow<'a>>> {
    let mut groups: IndexMap<_, Vec<&SupportRow>> = IndexMap::new();
    for row in rows {
        let Counts { native, jit, fails, unknown, min_driver, causes, .. } = &row.counts;
        let runs_any = native + jit > 0;
        let order = (!runs_any, row.counts.errors(), unknown, jit, fails);
        groups.entry((order, native, min_driver.filter(|_| runs_any), causes.first())).or_default().push(row);
    }
    groups.sort_by_cached_key(|&(order, ..), _| order);
    groups.into_values().collect()
}
