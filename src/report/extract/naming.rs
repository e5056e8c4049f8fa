//! File names for images. They are worked out for a whole scan, so a filter does not change them.

use crate::base::names;
use crate::input::scan::Scan;
use crate::model::file::File;
use crate::model::format::Format;
use crate::model::image::{Image, Offload, Origin};
use rayon::prelude::*;
use std::collections::{HashMap, HashSet};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, strum::VariantArray, strum::IntoStaticStr, strum::EnumMessage)]
#[strum(serialize_all = "kebab-case")]
pub enum Naming {
    /// FILE@INDEX.TARGET.KERNEL.EXT
    #[default]
    Descriptive,
    /// As SYCL_DUMP_IMAGES=1 names them
    Runtime,
}

/// A name for each image of each file; `None` for an image that the runtime does not dump.
pub fn names(scan: &Scan, naming: Naming) -> Vec<Option<String>> {
    match naming {
        Naming::Descriptive => descriptive(scan),
        Naming::Runtime => runtime(scan),
    }
}

/// Text from a file as a harmless piece of a file name.
pub fn component(text: &str, length: usize) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"_-.+".contains(c)).filter(|word| !word.is_empty());
    let mut joined = words.collect::<Vec<_>>().join("_").replace("..", "_");
    joined.truncate(length);
    let trimmed = joined.trim_matches(['.', '-']);
    if trimmed.is_empty() { "_" } else { trimmed }.to_owned()
}

fn descriptive(scan: &Scan) -> Vec<Option<String>> {
    // Counted without case, which some file systems ignore.
    let mut uses: HashMap<String, usize> = HashMap::new();
    let of_file = |file: &File| {
        let mut stem = if file.path == "-" { "stdin".to_owned() } else { component(file.name(), 80) };
        let count = uses.entry(stem.to_lowercase()).and_modify(|count| *count += 1).or_insert(1);
        if *count > 1 {
            stem = format!("{stem}~{count}");
        }
        let digits = file.images.len().saturating_sub(1).max(1).ilog10() as usize + 1;
        // The `@` is in no component, so two files and indexes cannot add up to one name.
        let name = |image: &Image| Some(format!("{stem}@{:0digits$}.{}", image.index, description(image)));
        file.images.par_iter().map(name).collect::<Vec<_>>()
    };
    scan.files.iter().flat_map(of_file).collect()
}

fn description(image: &Image) -> String {
    let mut pieces = vec![component(&image.label().replace([' ', ','], "-"), 60)];
    let kernels: Vec<_> = image.named_kernels().filter(|(name, _)| !names::is_wrapper(name)).collect();
    if let Some((_, first)) = kernels.first().copied().or(image.named_kernels().next()) {
        let family = names::family(first);
        let name = component(family.rsplit("::").next().unwrap_or_default(), 60);
        pieces.push(if kernels.len() > 1 { format!("{name}+{}", kernels.len() - 1) } else { name });
    }
    pieces.extend(image.damage.as_ref().map(|_| "damaged".to_owned()));
    pieces.push(image.format.extension().to_owned());
    pieces.join(".")
}

/// The formats that the runtime tells apart, with the extension that it gives them.
fn runtime_format(format: Format) -> (&'static str, &'static str) {
    match format {
        Format::Spirv => ("spirv", "spv"),
        Format::Bitcode => ("bitcode", "bc"),
        Format::Zebin | Format::IntelLegacy | Format::IntelCpu => ("native", "bin"),
        _ => ("none", "bin"),
    }
}

/// The first image of a format gets no number, and all later ones share one counter. A compressed
/// image is compared before it is decompressed, so it never gets a number.
fn runtime(scan: &Scan) -> Vec<Option<String>> {
    let mut formats = HashSet::new();
    let mut counter = 0;
    let stems = scan.images().map(|(_, image)| {
        let has_no_entries = image.kernels.is_empty() && image.contents.other_entries.is_empty();
        if image.offload != Offload::Sycl
            || has_no_entries && matches!(image.metadata.origin, Origin::Registered { .. })
        {
            return None;
        }
        let (format, extension) = runtime_format(image.format);
        let mut stem = format!("sycl_{}", component(&image.target, 60));
        if !formats.insert(format) && image.compression.is_none() {
            counter += 1;
            stem = format!("{stem}_{counter}");
        }
        Some((stem, extension))
    });
    // Where the runtime would overwrite, the last image keeps the name that it would be left under.
    let mut taken = HashSet::new();
    let names = stems.collect::<Vec<_>>().into_iter().enumerate().rev().map(|(number, stem)| {
        let (stem, extension) = stem?;
        let name = format!("{stem}.{extension}");
        Some(if taken.insert(name.to_lowercase()) { name } else { format!("{stem}~{number}.{extension}") })
    });
    let mut names: Vec<_> = names.collect();
    names.reverse();
    names
}
