//! `size`: what the bytes of device code are spent on, and what could be saved.

pub(crate) mod advice;
mod attribution;
mod compression;
mod duplicates;
mod equal_kernels;
mod measure;
mod only_ptx;
mod savings;
mod tree;
mod zipped;

pub use attribution::{By, Size, SizeRow, rows};
pub(crate) use attribution::{OwnSizes, attribute, scale, sum};
pub use compression::{HIP_LEVEL, SYCL_LEVEL, SYCL_THRESHOLD};
pub(crate) use duplicates::DuplicateGroup;
pub use duplicates::{DuplicateCause, Duplicates, can_share_bytes, duplicates, stands_in_for};
pub use savings::{Saving, SavingKind, SlimSaving};
pub(crate) use tree::path_of_row;
pub use tree::{SizeTree, tree};
pub use zipped::zipped_size_of;

use super::listing::SCHEMA;
use attribution::rows_of_images;
use duplicates::Repeats;
use imgtool_base::parallel::SmallTasks;
use imgtool_base::prose::counted;
use imgtool_images::input::scan::{Problem, Scan, Skipped, UnregisteredTotal};
use measure::MeasuredImage;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

/// What `size --json` prints.
#[derive(Debug, Serialize, JsonSchema)]
pub struct SizeReport {
    pub schema: u32,
    pub by: By,
    pub total: Size,
    /// The size of the files that contain the images.
    pub file_size: u64,
    /// Unregistered SPIR-V, which is not included in the total.
    pub unregistered: UnregisteredTotal,
    pub duplicates: Duplicates,
    /// The stored bytes of the images that have debug information, their code included.
    pub debug_image_bytes: u64,
    pub savings: Vec<Saving>,
    /// Sorted with the largest first. The rows add up to the total.
    pub rows: Vec<SizeRow>,
    pub errors: Vec<Problem>,
    pub skipped: Vec<Skipped>,
}

/// Rows after the first `top` are summed into one.
pub fn report(scan: &Scan, by: By, top: Option<usize>) -> SizeReport {
    let images: Vec<_> = scan.images().collect();
    let repeats = Repeats::among(&images);
    let may_repeat = equal_kernels::candidates(&images, |position| repeats.is_duplicate(position));
    let measure = |(position, &(file, image))| MeasuredImage::new(file, image, by, may_repeat.contains(&position));
    let measured: Vec<MeasuredImage> = images.par_iter().in_small_tasks().enumerate().map(measure).collect();
    let (mut rows, savings) =
        rayon::join(|| rows_of_images(&measured, by), || savings::savings(&measured, &repeats, &may_repeat));
    let with_debug_information = images.iter().filter(|(_, image)| image.has_debug_information());
    if let Some(top) = top
        && top < rows.len()
    {
        let rest = rows.split_off(top);
        let name = format!("({})", counted(rest.len(), "other"));
        rows.push(SizeRow { name, size: rest.iter().map(|row| row.size).sum() });
    }
    SizeReport {
        schema: SCHEMA,
        by,
        total: images.iter().map(|(_, image)| Size::of(image)).sum(),
        file_size: scan.files.iter().filter(|file| !file.images.is_empty()).map(|file| file.size).sum(),
        unregistered: scan.unregistered,
        duplicates: repeats.summary(),
        debug_image_bytes: sum(with_debug_information.map(|(_, image)| image.stored_size())),
        savings,
        rows,
        errors: scan.errors.clone(),
        skipped: scan.skipped.clone(),
    }
}
