//! Writing images to a folder, with a manifest.

mod manifest;
mod naming;
mod output;

pub use manifest::{RawProperties, restore};
pub use naming::Naming;
pub use output::Guard;

use crate::base::error::Result;
use crate::base::view::View;
use crate::format::payload;
use crate::input::scan::{Progress, Scan};
use crate::model::format::Format;
use crate::model::image::Image;
use crate::report::listing::{Detail, ImageEntry, Listing};
use foldhash::HashMap;
use rayon::prelude::*;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::sync::OnceLock;

pub const MANIFEST: &str = "manifest.json";

#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    /// Keep the compression.
    pub stored: bool,
    /// Also write the parts of fatbins, bundles and archives.
    pub unpack: bool,
    pub force: bool,
}

/// The name of each image, by its file's number and its own index.
pub struct Names(HashMap<(usize, usize), String>);

impl Names {
    /// Names all images of a scan. Do this before filtering it.
    pub fn new(scan: &Scan, naming: Naming) -> Names {
        let named = scan.images().zip(naming::names(scan, naming));
        Names(named.filter_map(|((file, image), name)| Some(((file.number, image.index), name?))).collect())
    }
}

struct Plan {
    name: String,
    part_names: Vec<String>,
}

/// Writes every image of `scan` that has a name, then the manifest, which is returned.
pub fn extract(
    scan: &Scan,
    names: &Names,
    folder: &Path,
    options: Options,
    progress: &dyn Progress,
) -> Result<Listing> {
    let images: Vec<_> = scan.images().collect();
    let plans: Vec<Option<Plan>> = images
        .par_iter()
        .map(|(file, image)| Some(plan(image, names.0.get(&(file.number, image.index))?, options)))
        .collect();
    let guard = Guard::new(&scan.inputs, options.force);
    let all_names = plans.iter().flatten().flat_map(|plan| std::iter::once(&plan.name).chain(&plan.part_names));
    let all_names: Vec<&str> = all_names.map(String::as_str).chain([MANIFEST]).collect();
    let batch = guard.batch(folder, &all_names)?;

    let failure = OnceLock::new();
    let listing = Listing::with(scan, progress, |number, image| {
        ImageEntry::new(image, Detail::default(), |entry, payload| {
            let Some(plan) = plans[number].as_ref().filter(|_| failure.get().is_none() && !payload.is_empty()) else {
                return Ok(());
            };
            let write = |name: &String, bytes: &[u8]| match batch.write_with(name, |file| file.write_all(bytes)) {
                Ok(()) => Some(name.clone()),
                Err(error) => failure.set(error).ok().and(None),
            };
            entry.raw_properties = manifest::raw_properties(&image.metadata.properties);
            entry.file = write(&plan.name, if options.stored { image.stored() } else { payload.bytes });
            if !plan.part_names.is_empty() {
                for ((part, name), listed) in
                    payload::parts(payload)?.iter().zip(&plan.part_names).zip(&mut entry.parts)
                {
                    listed.file = part.open(|plain| Ok(write(name, without_padding(plain))))?;
                }
            }
            Ok(())
        })
    });
    if let Some(error) = failure.into_inner() {
        return Err(error);
    }
    batch.write_with(MANIFEST, |file| {
        let mut file = BufWriter::with_capacity(1 << 18, file);
        serde_json::to_writer_pretty(&mut file, &listing)?;
        writeln!(file).and_then(|()| file.flush())
    })?;
    batch.finish(&all_names)?;
    Ok(listing)
}

fn plan(image: &Image, name: &str, options: Options) -> Plan {
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    let part_names = |payload: View| {
        let parts = payload::parts(payload)?.into_iter().enumerate().map(|(number, part)| {
            let extension = part.open(|plain| Ok(Format::sniff(plain.bytes).extension()))?;
            let arch = naming::component(part.arch.as_deref().map_or("generic", crate::model::arch::short), 24);
            Ok(format!("{stem}.part{number}.{arch}.{extension}"))
        });
        parts.collect()
    };
    let part_names = if options.unpack && image.format.has_parts() {
        image.open(part_names).unwrap_or_default()
    } else {
        Vec::new()
    };
    let suffix = match image.compression.filter(|_| options.stored) {
        Some(_) if image.stored().starts_with(crate::base::compression::CCOB_MAGIC) => ".ccob",
        Some(_) => ".zst",
        None => "",
    };
    Plan { name: format!("{name}{suffix}"), part_names }
}

/// A fatbin pads PTX with NULs, which `ptxas` and editors do not want.
fn without_padding(part: View<'_>) -> &[u8] {
    if Format::sniff(part.bytes) == Format::Ptx { crate::base::view::until_nul(part.bytes) } else { part.bytes }
}
