//! Which images a program really used: the runtime's call trace, mapped back to files.

mod loader;
mod log;
mod watch;

pub use log::Program;
pub use watch::{Recording, overridden_settings, record};

use crate::input::scan::Scan;
use crate::model::image::{Offload, Origin};
use crate::runtime::select::Ref;
use loader::Loaded;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;

const PAGE: u64 = 4096;

/// An image that the runtime built.
pub struct Use<'a> {
    pub at: Ref<'a>,
    /// Other images that the trace cannot tell from this one.
    pub lookalikes: Vec<Ref<'a>>,
    /// Launches by kernel.
    pub kernels: BTreeMap<&'a str, u64>,
}

/// What became of the programs in a trace.
#[derive(Default)]
pub struct Usage<'a> {
    /// Each image once, in the order of the scan.
    pub used: Vec<Use<'a>>,
    /// Code that is in no loaded file: from a SYCLBIN, compiled at run time, or the runtime's own.
    pub unmatched: Vec<&'a Program>,
}

/// The trace gives each image's size and address, and the kernels that were made from it.
pub fn attribute<'a>(recording: &'a Recording, scan: &'a Scan) -> Usage<'a> {
    let mut by_size: HashMap<u64, Vec<Ref>> = HashMap::new();
    for (file, image) in scan.images().filter(|(_, image)| {
        image.offload == Offload::Sycl && matches!(image.metadata.origin, Origin::Registered { .. })
    }) {
        by_size.entry(image.size).or_default().push(Ref { file, image });
    }
    let mut used: BTreeMap<_, Use> = BTreeMap::new();
    let mut usage = Usage::default();
    for program in &recording.log.programs {
        let same_size = by_size.get(&program.size).map_or(&[][..], Vec::as_slice);
        let mut candidates = candidates(program, same_size, &recording.loaded);
        if candidates.is_empty() {
            usage.unmatched.push(program);
            continue;
        }
        let at = candidates.remove(likeliest(program, &candidates, &recording.loaded));
        let entry = used.entry(at.key()).or_insert(Use { at, lookalikes: candidates, kernels: BTreeMap::new() });
        for (kernel, launches) in program.kernels.iter().filter(|(kernel, _)| at.image.kernels.contains(kernel)) {
            *entry.kernels.entry(kernel).or_default() += launches;
        }
    }
    Usage { used: used.into_values().collect(), ..usage }
}

fn candidates<'a>(program: &Program, same_size: &[Ref<'a>], loaded: &[Loaded]) -> Vec<Ref<'a>> {
    // A plain image is used where its file was mapped, which keeps its place within a page. Compressed
    // images and the bfloat16 libraries are copied first.
    let is_in_place = |at: &Ref| {
        at.image.compression.is_none()
            && at.image.offset % PAGE == program.address % PAGE
            && may_lie_at(program.address, *at, loaded)
    };
    let is_copied =
        |at: &Ref| at.image.compression.is_some() || at.image.metadata.properties.bfloat16_library().is_some();
    let holds_kernels = |at: &Ref| program.kernels.keys().all(|kernel| at.image.kernels.contains(kernel));
    let tests: [&dyn Fn(&Ref) -> bool; 3] = [
        &|at| is_in_place(at) && (holds_kernels(at) || program.is_linked),
        &|at| is_copied(at) && holds_kernels(at),
        &|at| is_copied(at) && program.is_linked,
    ];
    let matches = tests.into_iter().map(|test| same_size.iter().copied().filter(test).collect::<Vec<_>>());
    matches.into_iter().find(|found| !found.is_empty()).unwrap_or_default()
}

/// False if the image is in a library that was loaded elsewhere.
fn may_lie_at(address: u64, at: Ref, loaded: &[Loaded]) -> bool {
    let mut copies = loaded.iter().filter(|file| file.path == Path::new(&at.file.path)).peekable();
    copies.peek().is_none() || copies.any(|file| file.addresses.as_ref().is_none_or(|range| range.contains(&address)))
}

/// Which of several images the runtime took. It offers them to the adapter newest first, and the trace has the
/// adapter's answer. Only OpenCL looks past the first of a target, to the last SPIR-V image.
fn likeliest(program: &Program, candidates: &[Ref], loaded: &[Loaded]) -> usize {
    let start = |at: &Ref| loaded.iter().position(|file| file.path == Path::new(&at.file.path));
    let registered = candidates.iter().enumerate().map(|(number, at)| ((start(at), at.image.index), number));
    let is_oldest = program.offered_at != Some(0) && candidates[0].image.target == "spir64";
    let taken = match program.offered_among {
        // The images were not rivals within one process, so nothing speaks for any of them.
        0 | 1 => None,
        _ if is_oldest => registered.min(),
        _ => registered.max(),
    };
    taken.map_or(0, |(_, number)| number)
}
