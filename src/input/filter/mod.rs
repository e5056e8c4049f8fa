//! Picking images and kernels by what a user typed.

mod kernels;

pub use kernels::Kernels;

use crate::base::error::{Error, ErrorKind, Result};
use crate::input::scan::Scan;
use crate::model::arch;
use crate::model::image::Image;
use crate::model::target::target_of_triple;
use std::collections::{BTreeSet, HashSet};
use std::ops::RangeInclusive;

/// An image passes if it meets each condition that is given, by any one of its values.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    pub targets: Vec<String>,
    pub archs: Vec<String>,
    pub kernels: Vec<String>,
    pub indexes: Vec<RangeInclusive<usize>>,
    pub esimd: bool,
}

impl Filter {
    pub fn is_empty(&self) -> bool {
        self.targets.is_empty()
            && self.archs.is_empty()
            && self.kernels.is_empty()
            && self.indexes.is_empty()
            && !self.esimd
    }

    /// Whether an image meets every condition but the one on kernels.
    pub fn admits(&self, image: &Image) -> bool {
        self.admits_parts(image.index, &image.target, &image.archs, image.is_esimd())
    }

    pub fn admits_parts(&self, index: usize, target: &str, archs: &[String], is_esimd: bool) -> bool {
        let has_arch = |typed: &String| {
            let wanted = arch::typed(typed).unwrap_or_else(|| typed.clone());
            let matches = |has: &String| {
                arch::covers(&wanted, has)
                    || arch::covers(has, &wanted)
                    || has.strip_suffix(['a', 'f']) == Some(&wanted) && has.starts_with("sm_")
            };
            archs.iter().any(matches)
        };
        // `-fsycl-targets` takes architectures too, so people expect them here.
        let has_target = |typed: &String| target_named(typed) == target || has_arch(typed);
        (self.targets.is_empty() || self.targets.iter().any(has_target))
            && (self.archs.is_empty() || self.archs.iter().any(has_arch))
            && (self.indexes.is_empty() || self.indexes.iter().any(|range| range.contains(&index)))
            && (!self.esimd || is_esimd)
    }

    /// Drops the images that do not pass, and returns the kernels that were asked for, if any were.
    /// It is an error, with advice, if there were images and none is left.
    pub fn apply(&self, scan: &mut Scan) -> Result<Option<HashSet<String>>> {
        if self.is_empty() || scan.images().next().is_none() {
            return Ok(None);
        }
        let outcome = match scan.images().any(|(_, image)| self.admits(image)) {
            true => self.wanted_kernels(scan),
            false => Err(self.why_nothing(scan)),
        };
        let has_kernel = |image: &Image| match &outcome {
            Ok(Some(wanted)) => image.kernels.iter().any(|kernel| wanted.contains(kernel)),
            Ok(None) => true,
            Err(_) => false,
        };
        scan.retain(|_, image| self.admits(image) && has_kernel(image));
        outcome
    }

    /// For a filter that no image of `scan` passes.
    pub fn why_nothing(&self, scan: &Scan) -> Error {
        let labels: BTreeSet<String> = scan.images().map(|(_, image)| image.label()).collect();
        let labels = labels.into_iter().collect::<Vec<_>>().join(", ");
        let there = match scan.images().map(|(_, image)| image.index).max() {
            Some(last @ 1..) => format!("there are images 0 to {last}, for {labels}"),
            _ => format!("there is only image 0, for {labels}"),
        };
        match self.archs.iter().find(|typed| arch::typed(typed).is_none()) {
            Some(typed) => Error::new(ErrorKind::Usage, format_args!("`{typed}` is no known architecture; {there}")),
            None => Error::new(ErrorKind::Usage, format_args!("no image matches the filters; {there}")),
        }
    }

    fn wanted_kernels(&self, scan: &Scan) -> Result<Option<HashSet<String>>> {
        if self.kernels.is_empty() {
            return Ok(None);
        }
        let all =
            Kernels::new(scan.images().filter(|(_, image)| self.admits(image)).flat_map(|(_, image)| &image.kernels));
        let found = self.kernels.iter().map(|typed| all.matching(typed)).collect::<Result<Vec<_>>>()?;
        Ok(Some(found.into_iter().flatten().map(str::to_owned).collect()))
    }
}

fn target_named(typed: &str) -> String {
    let typed = typed.trim().to_lowercase();
    match target_of_triple(&typed) {
        "cuda" | "nvidia" | "nvptx" | "ptx" => "nvptx64",
        "hip" | "amd" | "amdgpu" => "amdgcn",
        "spirv" | "spv" => "spir64",
        target => target,
    }
    .to_owned()
}
