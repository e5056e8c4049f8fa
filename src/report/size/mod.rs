//! Where the bytes of device code go.

use crate::base::{names, prose};
use crate::format::payload::fingerprint::fingerprints;
use crate::input::scan::{Problem, Scan};
use crate::model::file::File;
use crate::model::image::Image;
use rayon::prelude::*;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::HashMap;

const NO_KERNELS: &str = "(images without kernels)";

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::VariantArray, strum::IntoStaticStr, strum::EnumMessage,
)]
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

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Size {
    pub stored_size: u64,
    pub size: u64,
}

impl Size {
    fn of(image: &Image) -> Size {
        Size { stored_size: image.stored_size(), size: image.size }
    }
}

impl std::iter::Sum for Size {
    fn sum<I: Iterator<Item = Size>>(sizes: I) -> Size {
        sizes.fold(Size::default(), |a, b| Size { stored_size: a.stored_size + b.stored_size, size: a.size + b.size })
    }
}

#[derive(Debug, Serialize)]
pub struct Row {
    pub name: String,
    #[serde(flatten)]
    pub size: Size,
}

#[derive(Debug, Serialize)]
pub struct Report {
    pub schema: u32,
    pub by: By,
    pub total: Size,
    /// The size of the files that hold the images.
    pub file_size: u64,
    pub duplicates: Duplicates,
    /// Largest first. They add up to the total.
    pub rows: Vec<Row>,
    pub errors: Vec<Problem>,
}

/// The copies of images beyond the first of each.
#[derive(Debug, Default, Serialize)]
pub struct Duplicates {
    pub images: usize,
    #[serde(flatten)]
    pub size: Size,
}

pub fn report(scan: &Scan, by: By, top: Option<usize>) -> Report {
    let images: Vec<_> = scan.images().collect();
    let mut sums: HashMap<String, Size> = HashMap::new();
    for (name, size) in images.par_iter().flat_map_iter(|(file, image)| shares(file, image, by)).collect::<Vec<_>>() {
        sums.entry(name).and_modify(|sum| *sum = [*sum, size].into_iter().sum()).or_insert(size);
    }
    let mut rows: Vec<Row> = sums.into_iter().map(|(name, size)| Row { name, size }).collect();
    rows.sort_by(|a, b| (Reverse(a.size.stored_size), &a.name).cmp(&(Reverse(b.size.stored_size), &b.name)));
    if let Some(rest) = top.filter(|&top| top < rows.len()).map(|top| rows.split_off(top)) {
        rows.push(Row {
            name: format!("({})", prose::counted(rest.len(), "other")),
            size: rest.iter().map(|row| row.size).sum(),
        });
    }
    Report {
        schema: crate::report::listing::SCHEMA,
        errors: scan.errors.clone(),
        by,
        total: images.iter().map(|(_, image)| Size::of(image)).sum(),
        file_size: scan.files.iter().filter(|file| !file.images.is_empty()).map(|file| file.size).sum(),
        duplicates: duplicates(images.iter().map(|(_, image)| *image)),
        rows,
    }
}

/// Divides an image's bytes among names, to the byte.
fn shares(file: &File, image: &Image, by: By) -> Vec<(String, Size)> {
    let whole = |name: &str| vec![(name.to_owned(), 1)];
    let weights = match by {
        By::File => whole(&file.path),
        By::Target => whole(&image.target),
        By::Arch => arch_weights(image),
        By::Family | By::Kernel if image.kernels.is_empty() => whole(NO_KERNELS),
        By::Family => kernel_weights(image, names::family),
        By::Kernel => kernel_weights(image, |name| names::wrapped(name).unwrap_or(name).to_owned()),
    };
    let total: u64 = weights.iter().map(|(_, weight)| weight.max(&1)).sum();
    let up_to = |weight: u64, bytes: u64| (u128::from(bytes) * u128::from(weight) / u128::from(total)) as u64;
    let mut end = 0;
    let shares = weights.into_iter().map(|(name, weight)| {
        let start = end;
        end += weight.max(1);
        let share = |bytes| up_to(end, bytes) - up_to(start, bytes);
        (name, Size { stored_size: share(image.stored_size()), size: share(image.size) })
    });
    shares.collect()
}

fn arch_weights(image: &Image) -> Vec<(String, u64)> {
    let generic = format!("({}, any architecture)", image.target);
    if image.archs.len() < 2 {
        return vec![(image.archs.first().cloned().unwrap_or(generic), 1)];
    }
    let parts = image.open(|payload| {
        Ok(crate::format::payload::parts(payload)?
            .into_iter()
            .map(|part| (part.arch.unwrap_or(generic.clone()), part.stored.len()))
            .collect())
    });
    parts.ok().filter(|parts: &Vec<_>| !parts.is_empty()).unwrap_or_else(|| vec![(image.archs.join("+"), 1)])
}

/// Kernels share an image in proportion to the code that each reaches.
fn kernel_weights(image: &Image, name_of: fn(&str) -> String) -> Vec<(String, u64)> {
    let names: Vec<String> = image.named_kernels().map(|(_, demangled)| name_of(demangled)).collect();
    let mangled: Vec<&str> = image.kernels.iter().map(String::as_str).collect();
    let is_mixed = names.iter().any(|name| *name != names[0]);
    let measured = is_mixed
        .then(|| image.open(|payload| fingerprints(payload, &mangled, None)).ok())
        .flatten()
        .unwrap_or_default();
    names.into_iter().zip(measured.iter().map(|fingerprint| fingerprint.size).chain(std::iter::repeat(1))).collect()
}

pub fn duplicates<'a>(images: impl Iterator<Item = &'a Image>) -> Duplicates {
    let mut by_size: HashMap<u64, Vec<&Image>> = HashMap::new();
    images.for_each(|image| by_size.entry(image.size).or_default().push(image));
    // Only images of one size can be copies, so the others are never read.
    let copies = by_size.par_iter().filter(|(_, alike)| alike.len() > 1).flat_map_iter(|(_, alike)| {
        let mut seen = std::collections::HashSet::new();
        alike
            .iter()
            .filter(move |image| image.sha256().is_ok_and(|hash| !seen.insert(hash)))
            .map(|image| Size::of(image))
    });
    let copies: Vec<Size> = copies.collect();
    Duplicates { images: copies.len(), size: copies.into_iter().sum() }
}

/// Reads `1500`, `200k`, `1.5 MB` or `64MiB`.
pub fn parse(typed: &str) -> Result<u64, &'static str> {
    let typed = typed.trim().to_lowercase().replace('_', "");
    let (number, unit) = typed.split_at(typed.find(char::is_alphabetic).unwrap_or(typed.len()));
    let unit = unit.trim_end_matches('b');
    let base: f64 = if unit.ends_with('i') { 1024.0 } else { 1000.0 };
    let power = ["", "k", "m", "g", "t"].iter().position(|prefix| *prefix == unit.trim_end_matches('i'));
    match (number.trim().parse::<f64>(), power) {
        (Ok(number @ 0.0..), Some(power)) => Ok((number * base.powi(power as i32)).round() as u64),
        _ => Err("expected a size such as 1500, 200kB, 1.5MB or 64MiB"),
    }
}
