//! Extracts images without a manifest. No code is hashed or parsed, so the speed is that of writing the files.

use super::output::{Batch, Guard};
use super::plan::{FilePlan, FilePlans, output_names, plans};
use super::{Existing, ExtractOptions, MANIFEST, Names};
use crate::report::listing::SCHEMA;
use imgtool_base::parallel::SmallTasks;
use imgtool_base::{Result, bail};
use imgtool_images::input::scan::{Problem, Progress, Scan};
use imgtool_images::model::{File, Image};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;
use std::path::Path;

/// The output of `extract --no-manifest`. It has no `files` key, so that it cannot be mistaken for a listing.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Receipt<'a> {
    pub schema: u32,
    /// The images that were written, in the order of the scan.
    pub written: Vec<WrittenImage<'a>>,
    /// The errors of the scan, followed by those found while writing.
    pub errors: Vec<Problem>,
    /// How many undamaged images were not written.
    #[serde(skip)]
    pub left_out: usize,
    /// Whether an old manifest was removed from the folder.
    #[serde(skip)]
    pub removed_manifest: bool,
}

impl Receipt<'_> {
    /// The receipt for a scan of which nothing has been written.
    pub fn empty(scan: &Scan) -> Self {
        Receipt { schema: SCHEMA, errors: scan.errors.clone(), ..Receipt::default() }
    }
}

/// An image that was written to a file.
#[derive(Debug, Serialize, JsonSchema)]
pub struct WrittenImage<'a> {
    /// The path of the input that contains the image.
    pub path: &'a str,
    pub index: usize,
    /// The name of the written file.
    pub file: String,
    /// The size of that file.
    pub size: u64,
    /// The names of the files that the image's parts were written to.
    pub parts: Vec<String>,
}

/// Writes the same files as [`with_manifest`](super::with_manifest), except for the manifest.
///
/// An old manifest in the folder would not describe the new files, so it requires `--force`. It is removed after the
/// new files are complete, and before any of them replaces an old file.
pub fn without_manifest<'a>(
    scan: &'a Scan,
    names: &Names,
    folder: &Path,
    options: ExtractOptions,
    progress: &dyn Progress,
) -> Result<Receipt<'a>> {
    let manifest = folder.join(MANIFEST);
    let has_manifest = manifest.symlink_metadata().is_ok();
    if has_manifest && options.existing == Existing::Keep {
        bail!(Usage, "{} exists, and would not describe the new files; --force removes it", manifest.display());
    }
    let plans = plans(scan, names, options);
    let outputs = output_names(&plans);
    let batch = Guard::new(&scan.inputs, options.existing).batch(folder, &outputs)?;

    let mut receipt = write_images(scan, &plans, options, &batch, progress);
    if has_manifest && !receipt.written.is_empty() {
        batch.remove(MANIFEST);
        receipt.removed_manifest = true;
    }
    batch.finish(&outputs)?;
    Ok(receipt)
}

fn write_images<'a>(
    scan: &'a Scan,
    plans: &FilePlans,
    options: ExtractOptions,
    batch: &Batch,
    progress: &dyn Progress,
) -> Receipt<'a> {
    let images: Vec<_> = scan.images().collect();
    progress.expect(images.iter().map(|(_, image)| image.size).sum());
    let outcomes = images.par_iter().in_small_tasks().map(|(file, image)| {
        let outcome = match plans.get(&(file.number, image.index)) {
            Some(plan) if image.size > 0 => write_image(file, image, plan, options, batch).map(Some),
            _ => Ok(None),
        };
        progress.advance(image.size);
        outcome
    });
    let outcomes: Vec<_> = outcomes.collect();

    let mut receipt = Receipt::empty(scan);
    for ((file, image), outcome) in images.into_iter().zip(outcomes) {
        match outcome {
            Ok(Some(written)) => receipt.written.push(written),
            // The scan has already reported the damage.
            _ if image.damage.is_some() => {}
            Ok(None) => receipt.left_out += 1,
            Err(error) => receipt.errors.push(Problem::new(&file.path, Some(image.index), &error)),
        }
    }
    receipt
}

/// An uncompressed image is written straight from the mapped input, without a copy.
fn write_image<'a>(
    file: &'a File,
    image: &Image,
    plan: &FilePlan,
    options: ExtractOptions,
    batch: &Batch,
) -> Result<WrittenImage<'a>> {
    let mut parts = Vec::new();
    if options.stored && image.damage.is_none() && !plan.has_parts() {
        // The scan has shown that it decompresses, and nothing here needs the decompressed bytes.
        batch.write(&plan.name, image.stored());
    } else {
        image.open(|payload| {
            batch.write(&plan.name, if options.stored { image.stored() } else { payload.bytes });
            parts = plan.write_parts(payload, batch)?.iter().map(|(_, name)| name.clone()).collect();
            parts.extend(plan.spirv_name.clone());
            Ok(())
        })?;
    }
    let size = if options.stored { image.stored().len() as u64 } else { image.size };
    Ok(WrittenImage { path: &file.path, index: image.index, file: plan.name.clone(), size, parts })
}
