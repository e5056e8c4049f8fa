//! The resources that each kernel of a file uses, with a row for each architecture.

use imgtool_base::Result;
use imgtool_base::parallel::SmallTasks;
use imgtool_images::format::payload;
use imgtool_images::input::filter::Filter;
use imgtool_images::input::scan::Problem;
use imgtool_images::model::{Arch, Figure, File, Image, Resources};
use indexmap::IndexMap;
use rayon::prelude::*;
use std::cmp::Reverse;
use strum::VariantArray;

/// One kernel on one architecture. If a file has several copies, each figure is the largest among them.
pub struct ResourceRow<'a> {
    pub file: &'a File,
    /// The first image that has the kernel.
    pub image: &'a Image,
    pub kernel: &'a str,
    pub resources: Resources,
}

impl ResourceRow<'_> {
    /// The short name of the architecture, or the target for IR.
    pub fn label(&self) -> String {
        match &self.resources.arch {
            Some(arch) => Arch::verbatim(arch).short().to_owned(),
            None => self.image.target.clone(),
        }
    }
}

/// Returns a file's rows, and any damage that the scan missed. `filter` selects among an image's architectures.
pub fn rows<'a>(file: &'a File, filter: &Filter) -> (Vec<ResourceRow<'a>>, Vec<Problem>) {
    let read: Vec<_> = file.images.par_iter().in_small_tasks().map(|image| of_image(file, image, filter)).collect();
    let mut distinct: IndexMap<_, ResourceRow> = IndexMap::new();
    let mut errors = Vec::new();
    for (image, outcome) in file.images.iter().zip(read) {
        match outcome {
            Ok(rows) => {
                for row in rows {
                    let resources = row.resources.clone();
                    let key = (row.kernel, &image.target, resources.arch.clone());
                    distinct.entry(key).or_insert(row).resources.widen(&resources);
                }
            }
            Err(_) if image.damage.is_some() => {}
            Err(error) => errors.push(Problem::new(&file.path, Some(image.index), &error)),
        }
    }
    (distinct.into_values().collect(), errors)
}

fn of_image<'a>(file: &'a File, image: &'a Image, filter: &Filter) -> Result<Vec<ResourceRow<'a>>> {
    let arch = image.archs.first().map(String::as_str);
    let mut by_kernel = match (&image.contents.saved, &image.contents.cubin_resources) {
        (Some(saved), _) => saved.resources.clone(),
        // PTX has a row only for a kernel without machine code.
        (_, Some(cubins)) if image.kernels.iter().all(|kernel| cubins.contains_key(kernel)) => (**cubins).clone(),
        _ => image.open(|payload| payload::resources(payload, arch))?,
    };
    let is_admitted = |arch: &str| filter.accepts_arch(image, &Arch::verbatim(arch));
    let mut rows = Vec::new();
    for kernel in &image.kernels {
        let mut all = by_kernel.remove(kernel).unwrap_or_default();
        Resources::sort_for_reading(&mut all);
        for resources in Resources::most_specific(&all) {
            if resources.arch.as_deref().is_none_or(is_admitted) {
                rows.push(ResourceRow { file, image, kernel, resources: resources.clone() });
            }
        }
    }
    Ok(rows)
}

/// Sorts by the figure `first`, in descending order. The other figures break ties.
pub fn sort(rows: &mut [ResourceRow], first: Figure) {
    rows.sort_by_cached_key(|row| {
        let figures = [first].into_iter().chain(Figure::VARIANTS.iter().copied());
        Reverse(figures.map(|figure| row.resources.get(figure)).collect::<Vec<_>>())
    });
}
