//! Finding the image behind each program of a trace, by its size, its address and its kernels.

use super::log::Program;
use super::record::Recording;
use crate::loader::Loaded;
use imgtool_analysis::runtime::select::Ref;
use imgtool_images::input::scan::Scan;
use imgtool_images::model::image::{Image, Offload, Origin};
use imgtool_images::model::target::Target;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

/// Files are mapped at a multiple of this.
const PAGE: u64 = 4096;

/// An image that the runtime built.
pub struct Use<'a> {
    pub at: Ref<'a>,
    /// Other images that the trace cannot tell from this one.
    pub lookalikes: Vec<Ref<'a>>,
    /// Launches by kernel.
    pub kernels: BTreeMap<&'a str, u64>,
}

/// The images that the programs of a trace were built from.
#[derive(Default)]
pub struct Usage<'a> {
    /// Each image once, in the order of the scan.
    pub used: Vec<Use<'a>>,
    /// Code that is in no loaded file: from a SYCLBIN, compiled at run time, or the runtime's own.
    pub unmatched: Vec<&'a Program>,
    /// Whether the runtime's calls were seen. If not, any image may have been used.
    pub is_traced: bool,
}

/// The kernels of each image that has been asked about, since a trace can ask about thousands in one image.
#[derive(Default)]
struct KernelSets<'a> {
    /// By [`Ref::key`].
    images: HashMap<(usize, usize), HashSet<&'a str>>,
}

impl<'a> KernelSets<'a> {
    fn holds(&mut self, at: Ref<'a>, kernel: &str) -> bool {
        let collect = || at.image.kernels.iter().map(String::as_str).collect();
        self.images.entry(at.key()).or_insert_with(collect).contains(kernel)
    }
}

/// Matches the programs of a recording to the images of `scan`, which has read the recording's files.
pub fn attribute<'a>(recording: &'a Recording, scan: &'a Scan) -> Usage<'a> {
    let by_size = registered_by_size(scan);
    let mut sets = KernelSets::default();
    let mut used = BTreeMap::new();
    let mut unmatched = Vec::new();
    for program in &recording.log.programs {
        let same_size = by_size.get(&program.size).map_or(&[][..], Vec::as_slice);
        let mut candidates = candidates(program, same_size, &recording.loaded, &mut sets);
        if candidates.is_empty() {
            unmatched.push(program);
            continue;
        }
        let taken = likeliest(program, &candidates, &recording.loaded);
        let at = candidates.remove(taken);
        let entry = used.entry(at.key()).or_insert(Use { at, lookalikes: candidates, kernels: BTreeMap::new() });
        for (kernel, launches) in &program.kernels {
            // A linked program also has the kernels of its other images.
            if sets.holds(at, kernel) {
                *entry.kernels.entry(kernel).or_default() += launches;
            }
        }
    }
    Usage { used: used.into_values().collect(), unmatched, is_traced: recording.log.has_calls }
}

/// The images that the SYCL runtime knows of.
fn registered_by_size(scan: &Scan) -> HashMap<u64, Vec<Ref<'_>>> {
    let mut by_size: HashMap<u64, Vec<Ref>> = HashMap::new();
    for (file, image) in scan.images() {
        if image.offload == Offload::Sycl && matches!(image.metadata.origin, Origin::Registered { .. }) {
            by_size.entry(image.size).or_default().push(Ref { file, image });
        }
    }
    by_size
}

/// Why an image of the right size may be that of a program, the strongest reason first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Evidence {
    /// It lies at the program's address.
    InPlace,
    /// Its address says nothing, but it holds all of the program's kernels.
    CopyWithKernels,
    /// Its address says nothing, and the kernels may be those of an image that it was linked with.
    LinkedCopy,
}

/// The images with the strongest evidence that any has.
fn candidates<'a>(
    program: &Program,
    same_size: &[Ref<'a>],
    loaded: &[Loaded],
    sets: &mut KernelSets<'a>,
) -> Vec<Ref<'a>> {
    let mut by_evidence: BTreeMap<Evidence, Vec<Ref>> = BTreeMap::new();
    for &at in same_size {
        if let Some(evidence) = evidence(program, at, loaded, sets) {
            by_evidence.entry(evidence).or_default().push(at);
        }
    }
    by_evidence.into_values().next().unwrap_or_default()
}

fn evidence<'a>(program: &Program, at: Ref<'a>, loaded: &[Loaded], sets: &mut KernelSets<'a>) -> Option<Evidence> {
    let is_in_place = may_lie_at(program.address, at, loaded);
    if !is_in_place && !is_copied(at.image) {
        return None;
    }
    let holds_kernels = program.kernels.keys().all(|kernel| sets.holds(at, kernel));
    if !holds_kernels && !program.is_linked {
        None
    } else if is_in_place {
        Some(Evidence::InPlace)
    } else if holds_kernels {
        Some(Evidence::CopyWithKernels)
    } else {
        Some(Evidence::LinkedCopy)
    }
}

/// Whether the runtime gives the driver a copy, and not the bytes of the mapped file.
fn is_copied(image: &Image) -> bool {
    image.compression.is_some() || image.metadata.properties.bfloat16_library().is_some()
}

/// Whether the image can be at this address in its mapped file.
fn may_lie_at(address: u64, at: Ref, loaded: &[Loaded]) -> bool {
    // Mapping keeps its place within a page.
    if at.image.compression.is_some() || at.image.offset % PAGE != address % PAGE {
        return false;
    }
    let mut copies = loaded.iter().filter(|file| is_file_of(file, at)).peekable();
    let is_logged = copies.peek().is_some();
    !is_logged || copies.any(|file| file.may_contain(address))
}

fn is_file_of(file: &Loaded, at: Ref) -> bool {
    file.path == Path::new(&at.file.path)
}

/// The position among `candidates` of the one that the runtime took.
///
/// It offers them to the adapter newest first, and the trace has the adapter's answer. Only OpenCL looks past the
/// first of a target, to the last SPIR-V image.
fn likeliest(program: &Program, candidates: &[Ref], loaded: &[Loaded]) -> usize {
    // The images did not compete within one process, so there is no evidence for any of them.
    if program.offer.images <= 1 {
        return 0;
    }
    let registration = |&position: &usize| {
        let at = candidates[position];
        let file_turn = loaded.iter().position(|file| is_file_of(file, at));
        (file_turn, at.image.index)
    };
    let took_oldest = program.offer.taken != Some(0) && candidates[0].image.target() == Target::Spir64;
    let positions = 0..candidates.len();
    let taken = if took_oldest { positions.min_by_key(registration) } else { positions.max_by_key(registration) };
    taken.unwrap_or(0)
}
