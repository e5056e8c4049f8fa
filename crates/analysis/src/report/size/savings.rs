//! What a build could leave out, and the flag that does it.

use super::attribution::{rows_of_images, sum};
use super::compression::{self, Sample};
use super::duplicates::{DuplicateCause, Repeats, by_cause};
use super::equal_kernels::EqualKernels;
use super::measure::MeasuredImage;
use super::zipped::{Span, bytes_of, zipped_size};
use super::{By, advice, only_ptx};
use foldhash::{HashMap, HashSet};
use imgtool_base::prose::{bytes, counted, elide};
use imgtool_images::format::host::is_linked_elf;
use imgtool_images::format::payload::dedup_stable;
use imgtool_images::model::{Arch, File, Format, Image, Offload, Origin, Target};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;
use std::cmp::Reverse;

/// How many of the fixes for duplicates a saving names. Each cause has its own as well.
const FIXES_SHOWN: usize = 2;
/// Only this many savings get a zipped size. Each costs a sample, and a file may name any number of architectures.
const MAX_ZIPPED: usize = 64;
/// How much is shown of a name from a file.
const NAME_WIDTH: usize = 200;
const COMPILERS: [Offload; 3] = [Offload::Sycl, Offload::Cuda, Offload::Hip];

/// What a saving comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SavingKind {
    /// Files that equal another file.
    CopiedFiles,
    /// The relocatable code from which a library's CUDA code was linked.
    PreLink,
    Duplicates,
    /// Kernels that another image of the same file has too.
    EqualKernels,
    Compression,
    Arch,
}

/// One change to a build. Savings overlap, so they do not add up.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Saving {
    pub kind: SavingKind,
    /// The largest copied file, the section of the pre-link copies, the main cause of the duplicates, the largest family
    /// of equal kernels, the flag that compresses, or the architecture.
    pub name: String,
    /// The bytes that the change saves in the installed files.
    pub bytes: u64,
    /// An estimate of what it saves in a zip of those files, such as a wheel. It is negative if the zip would grow.
    pub zipped_bytes: Option<i64>,
    /// False if `bytes` is estimated from a sample, or is a share of a compressed image.
    pub exact: bool,
    pub how: String,
    /// What the change would cost.
    pub warning: Option<String>,
    /// How to get it without building again. It is null if `slim` cannot.
    pub slim: Option<SlimSaving>,
    /// How many files, images or kernels the change removes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<usize>,
    /// The programming model, if each has a saving of this kind.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offload: Option<Offload>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sample: Option<Sample>,
}

/// What `imgtool slim` gets of a saving.
#[derive(Debug, Serialize, JsonSchema)]
pub struct SlimSaving {
    /// The flags that it needs.
    pub flags: Vec<String>,
    pub bytes: u64,
}

impl SlimSaving {
    fn new(flags: &[&str], bytes: u64) -> Option<SlimSaving> {
        (bytes > 0).then(|| SlimSaving { flags: flags.iter().map(|&flag| flag.to_owned()).collect(), bytes })
    }
}

/// A saving whose zipped size is yet to be estimated.
struct Change<'a> {
    saving: Saving,
    /// Where the bytes that go are stored.
    spans: Vec<Span<'a>>,
    /// The size of the compressed data that takes their place.
    replacement: u64,
}

impl<'a> Change<'a> {
    /// A change that removes exactly `spans`.
    fn new(kind: SavingKind, name: impl Into<String>, how: impl Into<String>, spans: Vec<Span<'a>>) -> Self {
        let (name, how, bytes) = (name.into(), how.into(), bytes_of(&spans));
        let (zipped_bytes, warning, slim, count, offload, sample) = Default::default();
        let saving =
            Saving { kind, name, bytes, zipped_bytes, exact: true, how, warning, slim, count, offload, sample };
        Change { saving, spans, replacement: 0 }
    }

    fn zipped_bytes(&self) -> i64 {
        zipped_size(self.saving.bytes + self.replacement, &self.spans) as i64 - self.replacement as i64
    }
}

/// Returns the possible savings, the largest first. `may_repeat` has the positions of the images to search for equal
/// kernels.
pub(super) fn savings(images: &[MeasuredImage], repeats: &Repeats, may_repeat: &HashSet<usize>) -> Vec<Saving> {
    let mut changes = of_archs(images);
    changes.extend(of_copied_files(repeats));
    changes.extend(of_pre_link_copies(images));
    changes.extend(of_duplicates(repeats, images));
    for offload in COMPILERS {
        changes.push(of_equal_kernels(images, may_repeat, offload));
        changes.push(of_compression(images, offload));
    }
    changes.retain(|change| change.saving.bytes > 0);
    if !images.iter().all(|measured| is_linked_elf(&measured.file.data)) {
        changes.iter_mut().for_each(|change| change.saving.slim = None);
    }
    changes.sort_by_key(|change| Reverse(change.saving.bytes));
    changes.par_iter_mut().take(MAX_ZIPPED).for_each(|change| change.saving.zipped_bytes = Some(change.zipped_bytes()));
    changes.into_iter().map(|change| change.saving).collect()
}

fn of_copied_files<'a>(repeats: &Repeats<'a>) -> Option<Change<'a>> {
    let largest = repeats.files.iter().min_by_key(|copy| Reverse(copy.file.size))?;
    let spans = repeats.files.iter().map(|copy| Span::of_file(copy.file)).collect();
    let how = "ship each library once, under its SONAME; a wheel stores a link as a copy";
    let mut change = Change::new(SavingKind::CopiedFiles, largest.original.name(), how, spans);
    change.saving.count = Some(repeats.files.len());
    Some(change)
}

/// With `-rdc`, each object keeps the input of the device link, and the host linker copies that beside its output.
fn of_pre_link_copies<'a>(images: &[MeasuredImage<'a>]) -> Option<Change<'a>> {
    let mut spans = Vec::new();
    let (mut kernels_losing_ptx, mut ptx_bytes, mut cubin_bytes) = (0, 0, 0);
    for of_file in images.chunk_by(|a, b| a.file.number == b.file.number) {
        let cuda = of_file.iter().filter(|measured| measured.image.offload == Offload::Cuda);
        let (copies, linked): (Vec<_>, Vec<_>) =
            cuda.partition(|measured| measured.image.metadata.origin == Origin::Unlinked);
        let leaves = || copies.iter().flat_map(|copy| &copy.leaves);
        // An object still needs its relocatable code, and a library with only the PTX has been pruned already.
        if linked.is_empty() || leaves().all(|leaf| leaf.format == Format::Ptx) {
            continue;
        }
        spans.extend(copies.iter().map(|copy| copy.span()));
        cubin_bytes += sum(leaves().filter(|leaf| leaf.format == Format::Cubin).map(|leaf| leaf.span.bytes));
        let plain = |images: &[&MeasuredImage<'a>]| Vec::from_iter(images.iter().map(|measured| measured.image));
        let losing_ptx = only_ptx::kernels_in(&plain(&copies), &plain(&linked));
        if losing_ptx > 0 {
            kernels_losing_ptx += losing_ptx;
            ptx_bytes += sum(leaves().filter(|leaf| leaf.format == Format::Ptx).map(|leaf| leaf.span.bytes));
        }
    }
    if spans.is_empty() {
        return None;
    }
    let how = "run nvprune --no-relocatable-elf on the objects after the device link, or compile without -rdc=true";
    let mut change = Change::new(SavingKind::PreLink, "__nv_relfatbin", how, spans);
    change.saving.count = Some(change.spans.len());
    change.saving.slim = SlimSaving::new(&[], cubin_bytes);
    change.saving.warning = (kernels_losing_ptx > 0).then(|| {
        format!(
            "they hold the only PTX of {}, which the driver links for a GPU that has no cubin; \
             to keep those {}, name the PTX in nvprune's -gencode",
            counted(kernels_losing_ptx, "kernel"),
            bytes(ptx_bytes)
        )
    });
    Some(change)
}

fn of_duplicates<'a>(repeats: &Repeats<'a>, images: &[MeasuredImage]) -> Option<Change<'a>> {
    // The images of a copied file go with that file.
    let duplicates = || repeats.all.iter().filter(|repeat| !matches!(repeat.cause, DuplicateCause::CopiedFile { .. }));
    let spans: Vec<Span> = duplicates().map(|repeat| repeat.span.clone()).collect();
    let (causes, total) = (by_cause(duplicates()), bytes_of(&spans));
    let mut fixes = Vec::new();
    for group in &causes {
        // A fix for less than a hundredth of the duplicates is not worth showing.
        let matters = group.size.stored_size >= total / 100;
        if fixes.is_empty() || (matters && fixes.len() < FIXES_SHOWN && !fixes.contains(&group.fix)) {
            fixes.push(group.fix);
        }
    }
    let mut change = Change::new(SavingKind::Duplicates, causes.first()?.cause.to_string(), fixes.join("; "), spans);
    let removable = duplicates().filter(|repeat| repeat.is_removable);
    change.saving.slim = SlimSaving::new(&[], sum(removable.map(|repeat| repeat.span.bytes)));
    let has_parts = causes.iter().any(|group| group.cause.is_inside_images());
    change.saving.exact = !has_parts || !images.iter().any(|measured| has_compressed_parts(measured.image));
    Some(change)
}

/// Whether an image's parts were compressed together, so that none has a stored size of its own.
fn has_compressed_parts(image: &Image) -> bool {
    image.compression.is_some() && image.format.has_parts()
}

fn of_equal_kernels<'a>(images: &'a [MeasuredImage<'a>], may_repeat: &HashSet<usize>, offload: Offload) -> Change<'a> {
    let is_candidate = |&position: &usize| may_repeat.contains(&position) && images[position].image.offload == offload;
    let candidates: Vec<_> = (0..images.len()).filter(is_candidate).map(|position| &images[position]).collect();
    let equal = EqualKernels::among(&candidates);
    let family = elide(&equal.largest_family(), NAME_WIDTH).into_owned();
    let mut change = Change::new(SavingKind::EqualKernels, family, advice::how_to_share_kernels(offload), equal.spans);
    change.saving = Saving { exact: false, count: Some(equal.count), offload: Some(offload), ..change.saving };
    change
}

fn of_compression<'a>(images: &[MeasuredImage<'a>], offload: Offload) -> Change<'a> {
    let compression::Estimate { spans, compressed, sample, is_exact } = compression::estimate(images, offload);
    let (flag, how) = (advice::compression_flag(offload), advice::how_to_compress(offload));
    let Change { saving, spans, .. } = Change::new(SavingKind::Compression, flag, how, spans);
    let bytes = saving.bytes.saturating_sub(compressed);
    // SYCL's HIP adapter matches no compressed image, so `slim` leaves those as they are.
    let is_for_amd =
        |measured: &MeasuredImage| measured.image.offload == offload && measured.image.target() == Target::Amdgcn;
    let mut of_this_model = images.iter().filter(|measured| measured.image.offload == offload);
    let old_runtime = of_this_model.find_map(|measured| measured.file.runtime_without_compression(offload));
    let is_left = old_runtime.is_some() || (offload == Offload::Sycl && images.iter().any(is_for_amd));
    let warning = match offload {
        Offload::Cuda => Some("the result needs a driver for CUDA 12.4 or later".to_owned()),
        _ => old_runtime
            .map(|runtime| format!("that needs a newer runtime than {runtime}, which reads no compressed code")),
    };
    let saving = Saving {
        bytes,
        slim: SlimSaving::new(&["--compress"], bytes).filter(|_| !is_left),
        exact: is_exact,
        warning,
        offload: Some(offload),
        sample: Some(sample),
        ..saving
    };
    Change { saving, spans, replacement: compressed }
}

fn of_archs<'a>(images: &[MeasuredImage<'a>]) -> Vec<Change<'a>> {
    let mut with_arch: HashMap<&str, Vec<&Image>> = HashMap::default();
    let mut spans: HashMap<&str, Vec<Span>> = HashMap::default();
    for measured in images {
        for arch in &measured.image.archs {
            with_arch.entry(arch).or_default().push(measured.image);
        }
        for leaf in &measured.leaves {
            if let Some(arch) = &leaf.arch {
                spans.entry(arch).or_default().push(leaf.span.clone());
            }
        }
    }
    let plain: Vec<(&File, &Image)> = images.iter().map(|measured| (measured.file, measured.image)).collect();
    let kernels_with_only_ptx = only_ptx::kernels_by_arch(&plain);

    let mut changes = Vec::new();
    for row in rows_of_images(images, By::Arch) {
        let name = row.name.as_str();
        // The row of generic code belongs to no architecture.
        let Some(with_arch) = with_arch.get(name) else { continue };
        let arch = Arch::verbatim(name);
        let mut flags = with_arch.iter().map(|image| advice::arch_flag(&arch, image).to_owned()).collect();
        dedup_stable(&mut flags);
        let how = format!("leave it out of {}", flags.join(", and of "));
        let mut change = Change::new(SavingKind::Arch, name, how, spans.remove(name).unwrap_or_default());
        change.saving.bytes = row.size.stored_size;
        change.saving.slim = SlimSaving::new(&["--drop-arch", arch.short()], row.size.stored_size);
        change.saving.exact = !with_arch.iter().any(|image| has_compressed_parts(image));
        change.saving.warning = kernels_with_only_ptx.get(name).map(|&kernels| {
            let kernels = counted(kernels, "kernel");
            format!(
                "this takes the only PTX of {kernels}, which newer GPUs need; build PTX for an architecture that stays"
            )
        });
        changes.push(change);
    }
    changes
}
