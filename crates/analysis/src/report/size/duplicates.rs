//! Finds duplicate images, and duplicate parts within an image.

use super::compression::WINDOW;
use super::measure::span_of_part;
use super::zipped::Span;
use super::{Size, advice};
use crate::runtime::select::needs;
use foldhash::HashMap;
use imgtool_base::parallel::SmallTasks;
use imgtool_base::prose::elide;
use imgtool_images::format::payload::{self, Part};
use imgtool_images::model::{Arch, File, Image, Offload};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Serialize, Serializer};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::hash::Hash;

/// The duplicate images and parts. The first occurrence of each is not counted.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Duplicates {
    pub images: usize,
    /// The number of duplicate parts, not counting those inside duplicate images.
    pub parts: usize,
    #[serde(flatten)]
    pub size: Size,
    /// The duplicates by cause, the largest first. Their sizes add up to the total.
    pub causes: Vec<DuplicateGroup>,
}

/// The duplicates that have the same cause.
#[derive(Debug, Serialize, JsonSchema)]
pub struct DuplicateGroup {
    pub cause: DuplicateCause,
    pub fix: &'static str,
    pub count: usize,
    #[serde(flatten)]
    pub size: Size,
}

/// One image or part that repeats another.
pub(super) struct Duplicate<'a> {
    pub cause: DuplicateCause,
    offload: Offload,
    /// Whether `slim` removes it.
    pub is_removable: bool,
    pub span: Span<'a>,
    /// Its size after decompression.
    size: u64,
}

impl Duplicate<'_> {
    fn sizes(&self) -> Size {
        Size { stored_size: self.span.bytes, size: self.size }
    }
}

/// A file that equals an earlier one. A wheel has copies where a folder has links.
pub(super) struct CopiedFile<'a> {
    pub file: &'a File,
    pub original: &'a File,
}

/// Everything that repeats something earlier.
pub(super) struct Repeats<'a> {
    pub files: Vec<CopiedFile<'a>>,
    /// The duplicate images, and the duplicate parts of the other images.
    pub all: Vec<Duplicate<'a>>,
    /// Maps the position of each duplicate image to that of its first occurrence.
    originals: BTreeMap<usize, usize>,
}

pub fn duplicates(images: &[(&File, &Image)]) -> Duplicates {
    Repeats::among(images).summary()
}

impl<'a> Repeats<'a> {
    pub(super) fn among(images: &[(&'a File, &'a Image)]) -> Self {
        // A damaged image has no hash, and so is never a duplicate.
        let hash = |(_, image): &(&File, &Image)| image.sha256().ok().filter(|_| has_code_of_its_own(image));
        let originals = first_occurrences(images, |(_, image)| image.size, hash);
        let files = copied_files(images);
        let original_files: HashMap<usize, &File> =
            files.iter().map(|copy| (copy.file.number, copy.original)).collect();
        let mut all = Vec::new();
        let mut distinct = Vec::new();
        for (index, &(file, image)) in images.iter().enumerate() {
            let Some(&original) = originals.get(&index) else {
                distinct.extend(has_code_of_its_own(image).then_some((file, image)));
                continue;
            };
            let cause = match original_files.get(&file.number) {
                Some(first) => DuplicateCause::CopiedFile { first: shown(first.name()), copy: shown(file.name()) },
                None if file.number == images[original].0.number => DuplicateCause::LinkedTwice,
                None => DuplicateCause::InSeveralFiles,
            };
            let is_removable = cause == DuplicateCause::LinkedTwice && can_share_bytes(image);
            let (offload, span) = (image.offload, Span::of_image(file, image));
            all.push(Duplicate { cause, offload, is_removable, span, size: image.size });
        }
        all.par_extend(distinct.into_par_iter().flat_map_iter(|(file, image)| repeated_parts(file, image)));
        Repeats { files, all, originals }
    }

    pub(super) fn is_duplicate(&self, position: usize) -> bool {
        self.originals.contains_key(&position)
    }

    pub(super) fn summary(&self) -> Duplicates {
        Duplicates {
            images: self.originals.len(),
            parts: self.all.len() - self.originals.len(),
            size: self.all.iter().map(Duplicate::sizes).sum(),
            causes: by_cause(self.all.iter()),
        }
    }
}

/// `slim` makes equal images share their bytes, and leaves equal notes where it removes code.
fn has_code_of_its_own(image: &Image) -> bool {
    !image.metadata.shares_bytes && image.contents.removed.is_none()
}

fn copied_files<'a>(images: &[(&'a File, &Image)]) -> Vec<CopiedFile<'a>> {
    let mut files: Vec<&File> = images.iter().map(|&(file, _)| file).collect();
    files.dedup_by_key(|file| file.number);
    let originals = first_occurrences(&files, |file| file.data.len() as u64, |file| non_empty(&file.data));
    originals.into_iter().map(|(copy, first)| CopiedFile { file: files[copy], original: files[first] }).collect()
}

/// Maps the index of each item that repeats an earlier one to the index of its first occurrence.
fn first_occurrences<'a, T: Sync, K: Hash + Eq + Send>(
    items: &'a [T],
    size: fn(&T) -> u64,
    contents: impl Fn(&'a T) -> Option<K> + Sync,
) -> BTreeMap<usize, usize> {
    let mut count_by_size: HashMap<u64, usize> = HashMap::default();
    for item in items {
        *count_by_size.entry(size(item)).or_default() += 1;
    }
    // An item with a unique size cannot be a duplicate, so it is never read.
    let candidates: Vec<usize> = (0..items.len()).filter(|&index| count_by_size[&size(&items[index])] > 1).collect();
    let keys: Vec<_> =
        candidates.par_iter().in_small_tasks().filter_map(|&index| Some((index, contents(&items[index])?))).collect();

    let mut firsts: HashMap<K, usize> = HashMap::default();
    let mut originals = BTreeMap::new();
    for (index, key) in keys {
        let first = *firsts.entry(key).or_insert(index);
        if first != index {
            originals.insert(index, first);
        }
    }
    originals
}

fn non_empty(bytes: &[u8]) -> Option<&[u8]> {
    (!bytes.is_empty()).then_some(bytes)
}

/// A cause has a group for each of its fixes, which differ by compiler.
pub(super) fn by_cause<'r, 'a: 'r>(repeats: impl Iterator<Item = &'r Duplicate<'a>>) -> Vec<DuplicateGroup> {
    let mut sizes: BTreeMap<(&DuplicateCause, &'static str), Vec<Size>> = BTreeMap::new();
    for repeat in repeats {
        sizes.entry((&repeat.cause, repeat.cause.fix(repeat.offload))).or_default().push(repeat.sizes());
    }
    let mut causes = Vec::new();
    for ((cause, fix), sizes) in sizes {
        causes.push(DuplicateGroup { cause: cause.clone(), fix, count: sizes.len(), size: sizes.into_iter().sum() });
    }
    causes.sort_by_key(|group| Reverse((group.size.stored_size, group.size.size)));
    causes
}

/// The parts that repeat another part of the same image. A damaged image has none.
fn repeated_parts<'a>(file: &'a File, image: &'a Image) -> Vec<Duplicate<'a>> {
    if !image.format.has_parts() {
        return Vec::new();
    }
    image.open(|payload| Ok(repeats_among(&payload::parts(payload)?, file, image))).unwrap_or_default()
}

fn repeats_among<'a>(parts: &[Part], file: &'a File, image: &'a Image) -> Vec<Duplicate<'a>> {
    let mut repeats = Vec::new();
    for (copy, first) in first_occurrences(parts, |part| part.stored.len(), |part| non_empty(part.stored.bytes)) {
        let (first, copy) = (&parts[first], &parts[copy]);
        let mut span = span_of_part(file, image, copy);
        // Compression removes a copy whose original is within its window, which for HIP spans the whole bundle.
        let is_near = image.offload == Offload::Hip || copy.stored.offset.abs_diff(first.stored.offset) <= WINDOW;
        if image.compression.is_some() && is_near {
            span.bytes = 0;
        }
        let cause = DuplicateCause::of_parts(first, copy);
        let is_removable = stands_in_for(first, copy) || stands_in_for(copy, first);
        repeats.push(Duplicate { cause, offload: image.offload, is_removable, span, size: copy.stored.len() });
    }
    repeats
}

/// Whether two equal images can be stored once. The HIP runtime tells its modules apart by the address of their code.
pub fn can_share_bytes(image: &Image) -> bool {
    image.offload != Offload::Hip
}

/// Whether a driver that would load `part` loads `other` if `part` is gone, given that their code is equal.
pub fn stands_in_for(other: &Part, part: &Part) -> bool {
    let has_same_label = other.header_hash == part.header_hash && other.arch == part.arch;
    let is_its_family = match (&other.device, &other.arch, &part.arch) {
        (Some(_), Some(family), Some(arch)) => {
            needs::family_stands_in_for(&Arch::verbatim(family), &Arch::verbatim(arch))
        }
        _ => false,
    };
    has_same_label || is_its_family
}

/// How much is shown of a name from a file.
const NAME_WIDTH: usize = 48;

/// Why an image or a part repeats another.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, JsonSchema)]
#[schemars(with = "String")]
pub enum DuplicateCause {
    /// Two images of one file are equal.
    LinkedTwice,
    /// Two files that differ have an image in common.
    InSeveralFiles,
    /// Two files are equal. These are their names.
    CopiedFile { first: String, copy: String },
    /// Two members of an archive are for the same GPU, which they call `first` and `second`.
    NamedTwice { arch: Arch, first: String, second: String },
    /// The compiler made the same code for two architectures or steppings.
    SameCode { first: String, second: String },
    /// Any other two parts are equal.
    PackedTwice { arch: Option<Arch> },
}

impl DuplicateCause {
    /// The cause of two equal parts in one image.
    fn of_parts(first: &Part, second: &Part) -> DuplicateCause {
        let arch_of = |part: &Part| part.arch.as_deref().map(Arch::verbatim);
        let (Some(first_arch), Some(arch)) = (arch_of(first), arch_of(second)) else {
            return Self::PackedTwice { arch: None };
        };
        let is_one_gpu = first_arch.covers(&arch) || arch.covers(&first_arch);
        match (&first.device, &second.device) {
            (Some(first), Some(second)) if is_one_gpu && are_two_steppings(first, second) => {
                Self::SameCode { first: shown(first), second: shown(second) }
            }
            (Some(first), Some(second)) if is_one_gpu => {
                Self::NamedTwice { arch, first: shown(first), second: shown(second) }
            }
            _ if first_arch == arch => Self::PackedTwice { arch: Some(arch) },
            _ => Self::SameCode { first: shown(first_arch.short()), second: shown(arch.short()) },
        }
    }

    /// Whether the copies are parts, and not whole images.
    pub(crate) fn is_inside_images(&self) -> bool {
        matches!(self, Self::NamedTwice { .. } | Self::SameCode { .. } | Self::PackedTwice { .. })
    }

    fn fix(&self, offload: Offload) -> &'static str {
        match self {
            Self::LinkedTwice => advice::how_to_share_kernels(offload),
            Self::InSeveralFiles => "move shared kernels into one library",
            Self::CopiedFile { .. } => "ship each file under one name",
            Self::NamedTwice { .. } => "name each GPU once in -Xs \"-device …\"",
            // nvcc compresses each entry alone, and its code is equal only for the variants of one architecture.
            Self::SameCode { .. } if offload == Offload::Cuda => "name only the more general of the two in -gencode",
            // Leaving one of them out would lose its devices.
            Self::SameCode { .. } => advice::how_to_compress(offload),
            Self::PackedTwice { .. } => "name each architecture once in the build",
        }
    }
}

impl fmt::Display for DuplicateCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::LinkedTwice => write!(f, "one file holds the same image more than once"),
            Self::InSeveralFiles => write!(f, "several files hold the same image"),
            Self::CopiedFile { first, copy } if first == copy => write!(f, "{copy} is there more than once"),
            Self::CopiedFile { first, copy } => write!(f, "{copy} is a copy of {first}"),
            // ocloc stores most devices under their IP version, so the two names that the user gave are lost.
            Self::NamedTwice { arch, first, second } if first == second => {
                write!(f, "-device names {} ({first}) twice", shown(arch.short()))
            }
            Self::NamedTwice { first, second, .. } => {
                write!(f, "-device {first},{second} names one GPU twice")
            }
            Self::SameCode { first, second } => write!(f, "{first} and {second} have the same code"),
            Self::PackedTwice { arch: Some(arch) } => {
                write!(f, "the code for {} is packed twice", shown(arch.short()))
            }
            Self::PackedTwice { arch: None } => write!(f, "the same code is packed twice"),
        }
    }
}

impl Serialize for DuplicateCause {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Whether two names of one architecture are versions that differ, such as `12.60.3` and `12.60.7`.
fn are_two_steppings(first: &str, second: &str) -> bool {
    first != second && first.contains('.') && second.contains('.')
}

fn shown(name: &str) -> String {
    elide(name, NAME_WIDTH).into_owned()
}
