//! Extracts images with a manifest, which records everything that an extracted image needs in order to run.

use super::output::{Batch, Guard};
use super::plan::{FilePlan, output_names, plans};
use super::{ExtractOptions, ExtractTotals, MANIFEST, Names};
use crate::report::listing::{Detail, ImageEntry, ImageJson, Listing, RawProperties, RawProperty};
use imgtool_base::{Result, View};
use imgtool_images::input::scan::{Progress, Scan};
use imgtool_images::model::Image;
use imgtool_images::model::properties::{Properties, Value, key, set};
use serde_json::Map;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

const BUFFER_SIZE: usize = 256 * 1024;

/// Writes every image of `scan` that has a name, then the manifest. Returns that, and how much was written.
pub fn with_manifest(
    scan: &Scan,
    names: &Names,
    folder: &Path,
    options: ExtractOptions,
    progress: &dyn Progress,
) -> Result<(Listing<ImageJson>, ExtractTotals)> {
    let plans = plans(scan, names, options);
    let outputs = output_names(&plans);
    let batch = Guard::new(&scan.inputs, options.existing).batch(folder, &outputs)?;

    // An image is written while its entry is made, so that it is decompressed once.
    let totals = Mutex::new(ExtractTotals::default());
    let listing = Listing::with(scan, progress, &|file, image| {
        let (entry, damage) =
            ImageEntry::new(image, Detail::default(), |entry, payload| match plans.get(&(file.number, image.index)) {
                Some(plan) if !payload.is_empty() => write_image(image, payload, plan, options, &batch, entry),
                _ => Ok(()),
            });
        totals.lock().unwrap_or_else(PoisonError::into_inner).add(&entry, options);
        (ImageJson::of(entry, file), damage)
    });
    batch.write_with(MANIFEST, |file| write_json(&listing, file));
    batch.finish(&outputs)?;
    Ok((listing, totals.into_inner().unwrap_or_else(PoisonError::into_inner)))
}

/// Writes the files of an image, and fills in the fields of its entry that only a manifest has.
fn write_image(
    image: &Image,
    payload: View,
    plan: &FilePlan,
    options: ExtractOptions,
    batch: &Batch,
    entry: &mut ImageEntry,
) -> Result<()> {
    batch.write(&plan.name, if options.stored { image.stored() } else { payload.bytes });
    entry.file = Some(plan.name.clone());
    entry.spirv_file = plan.spirv_name.clone();
    entry.raw_properties = raw_properties(&image.metadata.properties, |set, key| !is_redundant(set, key));
    for (position, name) in plan.write_parts(payload, batch)? {
        if let Some(part) = entry.parts.get_mut(*position) {
            part.file = Some(name.clone());
        }
    }
    Ok(())
}

fn write_json(listing: &Listing<ImageJson>, file: &mut File) -> io::Result<()> {
    let mut file = BufWriter::with_capacity(BUFFER_SIZE, file);
    serde_json::to_writer_pretty(&mut file, listing)?;
    writeln!(file)?;
    file.flush()
}

/// The properties whose set and key `is_kept` accepts.
pub fn raw_properties(properties: &Properties, is_kept: impl Fn(&str, &str) -> bool) -> RawProperties {
    let mut sets = Map::new();
    for set in &properties.sets {
        let mut kept = Map::new();
        for property in set.properties.iter().filter(|property| is_kept(&set.name, &property.key)) {
            let raw = match &property.value {
                Value::Number(number) => RawProperty::Number(*number),
                Value::Bytes { bits, data } => RawProperty::Bytes { bits: *bits, hex: hex::encode(data) },
            };
            kept.insert(property.key.to_string(), serde_json::to_value(raw).expect("a property is valid JSON"));
        }
        if !kept.is_empty() {
            sets.insert(set.name.to_string(), kept.into());
        }
    }
    sets
}

/// Whether a property is unused, or is already recorded by other keys of the manifest.
fn is_redundant(set: &str, key: &str) -> bool {
    match set {
        set::ARGUMENT_MASKS | set::KERNEL_NAMES | set::ASSERTS | set::LIBRARY_MASK => true,
        set::REQUIREMENTS => key != key::COMPILE_TARGET,
        set::MISC => matches!(key, key::OPT_LEVEL | key::ESIMD),
        _ => false,
    }
}
