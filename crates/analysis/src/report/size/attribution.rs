//! Attributes the bytes of images to files, targets, architectures or kernels.
//!
//! Attribution reads only an image's entry, so a saved listing gives the same result as the file itself.

use super::measure::MeasuredImage;
use crate::report::listing::{FileEntry, ImageEntry, KernelEntry, PartEntry};
use imgtool_base::names;
use imgtool_images::model::{Format, Image};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;
use std::collections::HashMap;
use std::iter::Sum;
use std::ops::AddAssign;
use strum::{EnumMessage, IntoStaticStr, VariantArray};

pub(super) const NO_KERNELS: &str = "(images without kernels)";

/// What the rows of a size report are grouped by.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema, VariantArray, IntoStaticStr, EnumMessage)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "lowercase")]
pub enum By {
    File,
    Target,
    Arch,
    /// The kernel's name without template arguments
    Family,
    Kernel,
}

/// Bytes as they are stored, and after decompression.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Size {
    pub stored_size: u64,
    pub size: u64,
}

impl Size {
    pub(super) fn of(image: &Image) -> Size {
        Size { stored_size: image.stored_size(), size: image.size }
    }
}

impl AddAssign for Size {
    fn add_assign(&mut self, other: Size) {
        // A saved listing may state any size.
        self.stored_size = self.stored_size.saturating_add(other.stored_size);
        self.size = self.size.saturating_add(other.size);
    }
}

impl Sum for Size {
    fn sum<I: Iterator<Item = Size>>(sizes: I) -> Size {
        let mut total = Size::default();
        for size in sizes {
            total += size;
        }
        total
    }
}

/// The bytes of one file, target, architecture, family or kernel.
#[derive(Debug, Serialize, JsonSchema)]
pub struct SizeRow {
    pub name: String,
    #[serde(flatten)]
    pub size: Size,
}

/// Whether a kernel is charged for its own machine code, or only in proportion to the code that it reaches.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OwnSizes {
    Used,
    Ignored,
}

impl OwnSizes {
    fn of(self, kernel: &KernelEntry) -> u64 {
        kernel.own_size.filter(|_| self == OwnSizes::Used).unwrap_or(0)
    }
}

/// One row's share of an image's bytes, relative to the other rows.
struct Share {
    name: String,
    weight: u64,
}

impl Share {
    /// A single share that gives the whole image to one name.
    fn whole(name: impl Into<String>) -> Vec<Share> {
        vec![Share { name: name.into(), weight: 1 }]
    }
}

pub(super) fn rows_of_images(images: &[MeasuredImage], by: By) -> Vec<SizeRow> {
    let rows = |image: &MeasuredImage| attribute(&image.file.path, &image.entry, by, OwnSizes::Used);
    add_up(images.par_iter().flat_map_iter(rows).collect())
}

/// The rows of a listing's files. They equal the rows that [`report`](super::report) gives for the files themselves.
pub fn rows(files: &[FileEntry], by: By) -> Vec<SizeRow> {
    let of_files = files.par_iter().flat_map(|file| file.images.par_iter().map(move |image| (file, image)));
    add_up(of_files.flat_map_iter(|(file, image)| attribute(&file.path, image, by, OwnSizes::Used)).collect())
}

/// Sums the shares of each name, and sorts the rows by descending size and then by name.
fn add_up(shares: Vec<SizeRow>) -> Vec<SizeRow> {
    let mut sums: HashMap<String, Size> = HashMap::new();
    for share in shares {
        *sums.entry(share.name).or_default() += share.size;
    }
    let mut rows: Vec<SizeRow> = sums.into_iter().map(|(name, size)| SizeRow { name, size }).collect();
    rows.sort_by(|a, b| b.size.stored_size.cmp(&a.size.stored_size).then_with(|| a.name.cmp(&b.name)));
    rows
}

/// Divides the bytes of an image exactly among names, which may repeat. `path` is that of the image's file.
pub(crate) fn attribute(path: &str, image: &ImageEntry, by: By, own_sizes: OwnSizes) -> Vec<SizeRow> {
    let shares = match by {
        By::File => Share::whole(path),
        By::Target => Share::whole(&image.attrs.target),
        By::Arch => shares_of_archs(image),
        By::Family | By::Kernel if image.kernels.is_empty() => Share::whole(NO_KERNELS),
        By::Family | By::Kernel => shares_of_kernels(image, by, own_sizes),
    };
    let weights: Vec<u64> = shares.iter().map(|share| share.weight).collect();
    let stored = apportion(image.stored_size, &weights);
    let plain = apportion(image.size, &weights);

    let mut rows = Vec::with_capacity(shares.len());
    for (index, share) in shares.into_iter().enumerate() {
        rows.push(SizeRow { name: share.name, size: Size { stored_size: stored[index], size: plain[index] } });
    }
    rows
}

/// Divides `bytes` in proportion to `weights`, or equally if those are all 0.
fn apportion(bytes: u64, weights: &[u64]) -> Vec<u64> {
    let total = sum(weights.iter().copied());
    if total == 0 && !weights.is_empty() {
        return apportion(bytes, &vec![1; weights.len()]);
    }
    // The boundaries are rounded and not the shares, so that no byte is lost.
    let mut parts = Vec::with_capacity(weights.len());
    let mut start: u64 = 0;
    for &weight in weights {
        let end = start.saturating_add(weight);
        parts.push(scale(bytes, end, total) - scale(bytes, start, total));
        start = end;
    }
    parts
}

/// `bytes` times `part / whole`.
pub(crate) fn scale(bytes: u64, part: u64, whole: u64) -> u64 {
    let scaled = u128::from(bytes) * u128::from(part) / u128::from(whole.max(1));
    scaled.try_into().unwrap_or(u64::MAX)
}

/// Saturates, since a saved listing may state any size.
pub(crate) fn sum(sizes: impl Iterator<Item = u64>) -> u64 {
    sizes.fold(0, u64::saturating_add)
}

/// The name of the row for code that has no particular architecture.
fn generic_row(image: &ImageEntry) -> String {
    format!("({}, any architecture)", image.attrs.target)
}

/// Each part goes to its architecture. The headers and padding around them go with the generic code, if there is any.
fn shares_of_archs(image: &ImageEntry) -> Vec<Share> {
    let of_image = || if image.attrs.archs.is_empty() { generic_row(image) } else { image.attrs.archs.join("+") };
    if image.parts.is_empty() {
        return Share::whole(of_image());
    }
    let mut overhead = image.size.saturating_sub(sum(image.parts.iter().map(|part| part.stored_size)));
    let mut shares = Vec::new();
    for part in &image.parts {
        let weight = part.stored_size;
        shares.push(match &part.arch {
            Some(arch) => Share { name: arch.clone(), weight },
            // An archive names the architecture of every member that has one.
            None if image.attrs.format == Format::Archive || is_ir(part) => {
                let weight = weight.saturating_add(overhead);
                overhead = 0;
                Share { name: generic_row(image), weight }
            }
            None => Share { name: of_image(), weight },
        });
    }
    shares
}

fn is_ir(part: &PartEntry) -> bool {
    matches!(part.format, Format::Spirv | Format::Bitcode | Format::Ptx)
}

/// The name of the row for a kernel. A range wrapper shares the row of the kernel that it wraps.
pub(super) fn row_of_kernel(demangled: &str, by: By) -> String {
    match by {
        // A name that cannot be demangled still has the parts that differ between builds.
        By::Family => names::family(&names::stable(demangled)),
        _ => names::wrapped(demangled).unwrap_or(demangled).to_owned(),
    }
}

/// Each kernel is charged for its own machine code. The rest is divided in proportion to the IR that each kernel
/// reaches, or to its machine code if there is no IR.
fn shares_of_kernels(image: &ImageEntry, by: By, own_sizes: OwnSizes) -> Vec<Share> {
    // Rounding must not depend on the order of the kernels or on the unstable parts of their names, since a baseline
    // keeps neither.
    let mut kernels = Vec::from_iter(&image.kernels);
    kernels.sort_by_cached_key(|kernel| names::without_build_namespaces(&names::stable(&kernel.demangled)));
    let own = own_code(image, &kernels, own_sizes);
    let rest = image.size.saturating_sub(sum(own.iter().copied()));
    let ir_reached = |kernel: &KernelEntry| kernel.fingerprint.size.saturating_sub(own_sizes.of(kernel));
    let reached: Vec<u64> = kernels.iter().copied().map(ir_reached).collect();
    let has_ir = reached.iter().any(|&size| size > 0);
    let shared = apportion(rest, if has_ir { &reached } else { &own });

    let mut shares = Vec::with_capacity(image.kernels.len());
    for (index, kernel) in kernels.iter().enumerate() {
        shares.push(Share { name: row_of_kernel(&kernel.demangled, by), weight: own[index] + shared[index] });
    }
    shares
}

/// The bytes of the image that each kernel's machine code occupies, scaled down if the parts are compressed.
fn own_code(image: &ImageEntry, kernels: &[&KernelEntry], own_sizes: OwnSizes) -> Vec<u64> {
    let machine_code = || image.parts.iter().filter(|part| !is_ir(part));
    let stored = sum(machine_code().map(|part| part.stored_size));
    let plain = sum(machine_code().map(|part| part.size));
    let as_stored = |size| if stored < plain { scale(size, stored, plain) } else { size };
    kernels.iter().map(|kernel| as_stored(own_sizes.of(kernel))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn no_byte_is_lost(bytes: u64, weights in prop::collection::vec(prop_oneof![0..3u64, any::<u64>()], 1..6)) {
            prop_assert_eq!(apportion(bytes, &weights).iter().sum::<u64>(), bytes);
        }
    }
}
