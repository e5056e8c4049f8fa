//! Judges every kernel of a scan on each device, library by library. `support` counts these verdicts, and `check` makes
//! findings of them.

use super::fatbin::PartChoice;
use super::image_ref::ImageKey;
use super::reason::{FailureReason, Rejection, Requirement};
use super::{Choice, Compatibility, ImageRef, Library, Outcome, Registry, SelectOptions, fit, select_among, vendor};
use crate::runtime::device::{CudaVersion, Device, built_in_gpus};
use foldhash::{HashMap, HashSet};
use imgtool_images::model::{Arch, Offload};
use indexmap::IndexMap;
use rayon::prelude::*;
use std::cmp::Reverse;

/// A library serves a GPU if at least one in this many of its kernels runs there, of those that one architecture has.
const ONE_IN_MUST_RUN: usize = 2;
/// Machine code shows that the GPU was a target, so less of it is enough. NVIDIA's own libraries have far more tuned
/// kernels for their newest GPUs than for the oldest that they support.
const ONE_IN_MUST_BE_NATIVE: usize = 4;

/// Fetching a kernel's data from memory takes longer than judging it. So a few kernels are judged on several devices
/// while they are in the cache. More devices would be faster still, but all their verdicts are in memory at once.
const DEVICES_AT_ONCE: usize = 10;
const KERNELS_AT_ONCE: usize = 16;

/// The verdict on kernels that are in the same code, and so fare alike.
pub struct KernelVerdict<'r, 'a> {
    pub kernels: &'r [&'a str],
    pub choice: Choice<'a>,
    pub compatibility: Compatibility,
    /// Whether the kernels fail only because they were built for fewer GPUs than the rest of their library. Host code
    /// chooses among such kernels, so that is no fault.
    pub is_specialized: bool,
}

pub struct LibraryVerdict<'r, 'a> {
    pub library: &'r Library<'a>,
    pub kernels: Vec<KernelVerdict<'r, 'a>>,
    /// The alternative that suits the device best, unless that is this library.
    pub replaced_by: Option<&'a str>,
    /// Whether it replaces another library.
    pub has_alternatives: bool,
}

/// The kernels of a scan, prepared for judging on many devices.
pub struct Judge<'r, 'a> {
    registry: &'r Registry<'a>,
    options: SelectOptions,
    libraries: Vec<LibraryKernels<'r, 'a>>,
}

/// The positions of some of an image's parts, or `None` for all.
type PartsOfImage<'a> = (ImageKey, Option<&'a [usize]>);

struct LibraryKernels<'r, 'a> {
    library: &'r Library<'a>,
    alike: Vec<KernelsInSameCode<'a>>,
    /// The most kernels that have code for any one architecture.
    most_per_arch: usize,
}

/// Kernels that are in the same parts of the same images. A SYCL kernel is by itself, since its limits count too.
struct KernelsInSameCode<'a> {
    names: Vec<&'a str>,
    /// The images among which the runtime chooses. `None` if no runtime sees the kernels.
    images: Option<Vec<ImageRef<'a>>>,
}

impl<'r, 'a> Judge<'r, 'a> {
    pub fn new(registry: &'r Registry<'a>, options: SelectOptions, is_wanted: impl Fn(&str) -> bool + Sync) -> Self {
        let libraries =
            registry.libraries().all.par_iter().map(|library| LibraryKernels::new(registry, library, &is_wanted));
        Judge { registry, options, libraries: libraries.filter(|kernels| !kernels.alike.is_empty()).collect() }
    }

    /// Returns what `summarise` makes of each device's verdicts. Those are on the libraries whose programming model has
    /// code for the device's vendor, or on all of them if none has.
    pub fn on_each<'j, 'd, T: Send>(
        &'j self,
        devices: &'d [Device],
        summarise: impl Fn(&'d Device, Vec<LibraryVerdict<'j, 'a>>) -> T + Sync,
    ) -> Vec<T> {
        let mut summaries = Vec::new();
        for devices in devices.chunks(DEVICES_AT_ONCE) {
            let models: Vec<HashSet<Offload>> = devices.par_iter().map(|device| self.models_for(device)).collect();
            let by_library = self.libraries.par_iter().map(|all| self.library_on_each(all, devices, &models)).collect();
            let by_device = devices.par_iter().zip(transposed(by_library, devices.len()));
            summaries.par_extend(by_device.map(|(device, mut verdicts)| {
                verdicts.retain(|verdict| !verdict.kernels.is_empty());
                excuse_arch_specific_libraries(&mut verdicts, device);
                choose_among_alternatives(&mut verdicts);
                summarise(device, verdicts)
            }));
        }
        summaries
    }

    /// The programming models that have code for the device's vendor.
    fn models_for(&self, device: &Device) -> HashSet<Offload> {
        let mut models = HashSet::default();
        for LibraryKernels { library, .. } in &self.libraries {
            if library.images.iter().any(|at| fit::is_for_vendor(at.image, device) && super::is_seen(*at)) {
                models.insert(library.offload);
            }
        }
        models
    }

    /// The verdict has no kernels for a device on which the library is not judged.
    fn library_on_each<'j>(
        &self,
        all: &'j LibraryKernels<'r, 'a>,
        devices: &[Device],
        models: &[HashSet<Offload>],
    ) -> Vec<LibraryVerdict<'j, 'a>> {
        let judge_block = |block: &'j [KernelsInSameCode<'a>]| {
            let mut by_device = Vec::new();
            for (device, models) in devices.iter().zip(models) {
                let judged = if models.is_empty() || models.contains(&all.library.offload) { block } else { &[] };
                by_device.push(Vec::from_iter(judged.iter().filter_map(|kernels| self.kernels_on(kernels, device))));
            }
            by_device
        };
        let by_block = all.alike.par_chunks(KERNELS_AT_ONCE).map(judge_block).collect();
        let by_device = devices.par_iter().zip(transposed(by_block, devices.len()));
        by_device.map(|(device, blocks)| all.verdict(blocks, device)).collect()
    }

    /// Returns `None` for kernels that no runtime sees.
    fn kernels_on<'j>(&self, alike: &'j KernelsInSameCode<'a>, device: &Device) -> Option<KernelVerdict<'j, 'a>> {
        let (kernels, kernel) = (&alike.names, alike.names[0]);
        let choice = select_among(self.registry, alike.images.as_ref()?, kernel, device, self.options);
        let compatibility = Compatibility::of(self.registry, kernel, device, &choice);
        Some(KernelVerdict { kernels, choice, compatibility, is_specialized: false })
    }
}

fn transposed<T>(rows: Vec<Vec<T>>, width: usize) -> Vec<Vec<T>> {
    let mut columns = Vec::from_iter(std::iter::repeat_with(Vec::new).take(width));
    for row in rows {
        for (column, item) in columns.iter_mut().zip(row) {
            column.push(item);
        }
    }
    columns
}

impl<'a> KernelsInSameCode<'a> {
    fn new(registry: &Registry<'a>, library: &Library<'a>, names: Vec<&'a str>) -> Self {
        let own = &library.kernels[names[0]];
        // CUDA and HIP find a kernel in its own library. SYCL looks its name up in all that are loaded.
        let images = || match library.offload {
            Offload::Sycl => {
                let is_loaded = |at: &ImageRef| !registry.libraries().are_alternatives(own[0], *at);
                let all = registry.images_of(names[0]).iter().copied();
                all.filter(|at| is_loaded(at) && !at.image.is_cuda_or_hip()).collect()
            }
            _ => own.clone(),
        };
        KernelsInSameCode { images: own.iter().any(|at| super::is_seen(*at)).then(images), names }
    }
}

impl<'r, 'a> LibraryKernels<'r, 'a> {
    fn new(registry: &Registry<'a>, library: &'r Library<'a>, is_wanted: impl Fn(&str) -> bool) -> Self {
        let wanted = library.kernels.iter().filter(|(kernel, _)| is_wanted(kernel));
        if library.offload == Offload::Sycl {
            let alike =
                Vec::from_iter(wanted.map(|(&kernel, _)| KernelsInSameCode::new(registry, library, vec![kernel])));
            return LibraryKernels { library, most_per_arch: alike.len(), alike };
        }
        let mut by_code: IndexMap<Vec<PartsOfImage>, Vec<&str>> = IndexMap::new();
        for (kernel, images) in wanted {
            let code = images.iter().map(|at| (at.key(), at.image.contents.parts.with_kernel(kernel)));
            by_code.entry(code.collect()).or_default().push(kernel);
        }
        let mut by_arch: HashMap<Option<&Arch>, usize> = HashMap::default();
        for kernels in by_code.values() {
            for arch in archs_with_kernel(&library.kernels[kernels[0]], kernels[0]) {
                *by_arch.entry(arch).or_default() += kernels.len();
            }
        }
        let alike = by_code.into_values().map(|names| KernelsInSameCode::new(registry, library, names)).collect();
        LibraryKernels { library, alike, most_per_arch: by_arch.into_values().max().unwrap_or(1) }
    }

    /// Joins the verdicts on its kernels, and judges each in the light of the others.
    fn verdict<'j>(&'j self, blocks: Vec<Vec<KernelVerdict<'j, 'a>>>, device: &Device) -> LibraryVerdict<'j, 'a> {
        let (library, mut kernels) = (self.library, Vec::with_capacity(blocks.iter().map(Vec::len).sum()));
        for block in blocks {
            kernels.extend(block);
        }
        let mut verdict = LibraryVerdict { library, kernels, replaced_by: None, has_alternatives: false };

        // That some kernels are unknown is reported by itself, and must not turn the specialized ones into errors.
        let native = verdict.count(Outcome::Native) + verdict.count(Outcome::Unknown);
        let running = native + verdict.count(Outcome::Jit);
        if running == 0 && !verdict.kernels.is_empty() {
            verdict.name_the_code_of_the_whole_library(device);
        } else if running * ONE_IN_MUST_RUN >= self.most_per_arch
            || native * ONE_IN_MUST_BE_NATIVE >= self.most_per_arch
        {
            let has_matrix_variants =
                verdict.kernels.iter().any(KernelVerdict::lacks_matrices) && has_matrix_variants(library);
            for kernels in &mut verdict.kernels {
                kernels.is_specialized =
                    kernels.is_for_other_gpus() || (has_matrix_variants && kernels.lacks_matrices());
            }
        }
        verdict
    }
}

/// `None` stands for code that is for no particular architecture.
fn archs_with_kernel<'a>(images: &[ImageRef<'a>], kernel: &str) -> HashSet<Option<&'a Arch>> {
    images.iter().flat_map(|at| at.image.contents.parts.of_kernel(kernel)).map(|part| part.arch.as_ref()).collect()
}

/// Whether no GPU has all the `joint_matrix` shapes of a library, so that its host code must be choosing among them.
fn has_matrix_variants(library: &Library) -> bool {
    let mut images = library.images.clone();
    images.retain(|at| !at.image.metadata.properties.requirements().joint_matrix.is_empty());
    let mut gpus = built_in_gpus();
    gpus.retain(|gpu| images.iter().any(|at| fit::is_for_vendor(at.image, gpu)));
    let runs_on = |at: &ImageRef, gpu| fit::requirements(at.image, gpu).is_ok();
    let is_each_for_some_gpu = images.iter().all(|at| gpus.iter().any(|gpu| runs_on(at, gpu)));
    is_each_for_some_gpu && !gpus.iter().any(|gpu| images.iter().all(|at| runs_on(at, gpu)))
}

/// A package may keep its code for targets such as `sm_90a` in a library of its own, beside one that serves the GPU.
fn excuse_arch_specific_libraries(verdicts: &mut [LibraryVerdict], device: &Device) {
    let served: HashSet<&str> =
        verdicts.iter().filter(|verdict| verdict.errors() == 0).map(|verdict| verdict.library.package()).collect();
    for verdict in verdicts.iter_mut().filter(|verdict| served.contains(verdict.library.package())) {
        let mut archs = verdict.library.images.iter().flat_map(|at| at.image.archs());
        let is_for_vendor = fit::is_for_vendor(verdict.library.images[0].image, device);
        if is_for_vendor
            && archs.all(|arch| arch.is_arch_specific() || arch.is_family_specific())
            && verdict.library.offload == Offload::Cuda
        {
            for kernels in &mut verdict.kernels {
                kernels.is_specialized = kernels.is_for_other_gpus();
            }
        }
    }
}

fn choose_among_alternatives(verdicts: &mut [LibraryVerdict]) {
    let mut best: HashMap<usize, usize> = HashMap::default();
    for (position, verdict) in verdicts.iter().enumerate() {
        let so_far = best.entry(verdict.library.group).or_insert(position);
        if *so_far != position && verdict.shortcomings() < verdicts[*so_far].shortcomings() {
            *so_far = position;
        }
    }
    for position in 0..verdicts.len() {
        let best = best[&verdicts[position].library.group];
        if best != position {
            verdicts[position].replaced_by = Some(verdicts[best].library.path);
            verdicts[best].has_alternatives = true;
        }
    }
}

impl KernelVerdict<'_, '_> {
    /// Whether the kernels have code for the device's vendor, but only for other GPUs.
    fn is_for_other_gpus(&self) -> bool {
        match self.compatibility.failure_reason {
            Some(FailureReason::BuiltFor(_)) => true,
            Some(FailureReason::Architecture(_)) => self.choice.better.is_none(),
            Some(FailureReason::NoImage) => self
                .choice
                .candidates
                .iter()
                .any(|candidate| matches!(candidate.rejection, Some(Rejection::WrongArch(_)))),
            _ => false,
        }
    }

    fn lacks_matrices(&self) -> bool {
        matches!(
            self.compatibility.failure_reason,
            Some(FailureReason::Unsupported(Rejection::NoMatrixHardware | Rejection::Unmet(Requirement::Matrix(_))))
        )
    }
}

impl LibraryVerdict<'_, '_> {
    fn count_where(&self, applies: impl Fn(&KernelVerdict) -> bool) -> usize {
        self.kernels.iter().filter(|verdict| applies(verdict)).map(|verdict| verdict.kernels.len()).sum()
    }

    fn count(&self, outcome: Outcome) -> usize {
        self.count_where(|verdict| verdict.compatibility.outcome() == outcome)
    }

    /// If nothing runs, the kernels have one cause, however their sources were built.
    fn name_the_code_of_the_whole_library(&mut self, device: &Device) {
        let parts = self.library.images.iter().flat_map(|at| &at.image.contents.parts.all);
        let lacks_code =
            |verdict: &KernelVerdict| matches!(verdict.compatibility.failure_reason, Some(FailureReason::BuiltFor(_)));
        let has_no_part = |at: &ImageRef| PartChoice::of(at.image, device) == Some(PartChoice::NoPart);
        if self.kernels.iter().all(lacks_code) && self.library.images.iter().all(has_no_part) {
            let failure = vendor::built_for(parts);
            for verdict in &mut self.kernels {
                verdict.compatibility.failure_reason = Some(failure.clone());
            }
        }
    }

    /// The number of kernels that fail, and are not specialized.
    fn errors(&self) -> usize {
        self.count(Outcome::Fails) - self.count_where(|verdict| verdict.is_specialized)
    }

    /// The oldest CUDA driver that runs all the kernels that can run.
    pub fn min_driver(&self) -> Option<CudaVersion> {
        self.kernels.iter().filter_map(|verdict| verdict.compatibility.min_driver).max()
    }

    /// Orders alternatives from the best to the worst.
    fn shortcomings(&self) -> impl Ord + use<> {
        let counts = [Outcome::Fails, Outcome::Unknown, Outcome::Jit].map(|outcome| self.count(outcome));
        (self.errors(), counts, self.min_driver(), Reverse(self.count(Outcome::Native)))
    }
}
