//! Which images a program really used: the runtime's call trace, mapped back to files.

mod log;
mod watch;

pub use log::Program;
pub use watch::{Recording, record};

use crate::image::{Offload, Origin};
use crate::scan::Scan;
use crate::select::Ref;
use std::collections::{BTreeMap, HashMap};

const PAGE: u64 = 4096;

pub struct Use<'a> {
    pub at: Ref<'a>,
    /// Other images that the trace cannot tell from this one.
    pub lookalikes: Vec<Ref<'a>>,
    /// Launches by kernel.
    pub kernels: BTreeMap<&'a str, u64>,
}

#[derive(Default)]
pub struct Usage<'a> {
    /// Each image once, in the order of the scan.
    pub used: Vec<Use<'a>>,
    /// Code that is in no loaded file: from a SYCLBIN, compiled at run time, or the runtime's own.
    pub unmatched: Vec<&'a Program>,
}

/// The trace gives each image's size and address, and the kernels that were made from it.
pub fn attribute<'a>(programs: &'a [Program], scan: &'a Scan) -> Usage<'a> {
    let mut by_size: HashMap<u64, Vec<Ref>> = HashMap::new();
    for (file, image) in scan
        .images()
        .filter(|(_, image)| image.offload == Offload::Sycl && matches!(image.origin, Origin::Registered { .. }))
    {
        by_size.entry(image.size).or_default().push(Ref { file, image });
    }
    let mut used: BTreeMap<_, Use> = BTreeMap::new();
    let mut usage = Usage::default();
    for program in programs {
        let mut candidates = candidates(program, by_size.get(&program.size).map_or(&[], Vec::as_slice));
        if candidates.is_empty() {
            usage.unmatched.push(program);
            continue;
        }
        let at = candidates.remove(0);
        let entry = used.entry(at.key()).or_insert(Use { at, lookalikes: candidates, kernels: BTreeMap::new() });
        for (kernel, launches) in program.kernels.iter().filter(|(kernel, _)| at.image.kernels.contains(kernel)) {
            *entry.kernels.entry(kernel).or_default() += launches;
        }
    }
    Usage { used: used.into_values().collect(), ..usage }
}

fn candidates<'a>(program: &Program, same_size: &[Ref<'a>]) -> Vec<Ref<'a>> {
    // A plain image is used where it was mapped, which keeps its place within a page. Compressed
    // images and the bfloat16 libraries are copied first.
    let is_in_place = |at: &Ref| at.image.compression.is_none() && at.image.offset % PAGE == program.address % PAGE;
    let is_copied = |at: &Ref| at.image.compression.is_some() || at.image.properties.bfloat16_library().is_some();
    let holds_kernels = |at: &Ref| program.kernels.keys().all(|kernel| at.image.kernels.contains(kernel));
    let tests: [&dyn Fn(&Ref) -> bool; 3] = [
        &|at| is_in_place(at) && (holds_kernels(at) || program.is_linked),
        &|at| is_copied(at) && holds_kernels(at),
        &|at| is_copied(at) && program.is_linked,
    ];
    let matches = tests.into_iter().map(|test| same_size.iter().copied().filter(test).collect::<Vec<_>>());
    matches.into_iter().find(|found| !found.is_empty()).unwrap_or_default()
}
