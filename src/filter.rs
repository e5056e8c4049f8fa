//! Picking images and kernels by what a user typed.

use crate::error::{Error, Result};
use crate::image::{Image, target_of_triple};
use crate::scan::Scan;
use crate::{arch, names};
use rayon::prelude::*;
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
            let wanted = arch::canonical(typed).unwrap_or_else(|| typed.clone());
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
            false => Err(nothing_matches(scan)),
        };
        let has_kernel = |image: &Image| match &outcome {
            Ok(Some(wanted)) => image.kernels.iter().any(|kernel| wanted.contains(kernel)),
            Ok(None) => true,
            Err(_) => false,
        };
        scan.retain(|_, image| self.admits(image) && has_kernel(image));
        outcome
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

pub fn nothing_matches(scan: &Scan) -> Error {
    let labels: BTreeSet<String> = scan.images().map(|(_, image)| image.label()).collect();
    let last = scan.images().map(|(_, image)| image.index).max().unwrap_or(0);
    let labels = labels.into_iter().collect::<Vec<_>>().join(", ");
    Error::new(format_args!("no image matches the filters; there are images 0 to {last}, for {labels}"))
}

/// Mangled kernel names, to be searched.
pub struct Kernels<'a>(Vec<&'a str>);

impl<'a> Kernels<'a> {
    pub fn new(names: impl IntoIterator<Item = &'a String>) -> Self {
        let mut seen = HashSet::new();
        Kernels(names.into_iter().map(String::as_str).filter(|name| seen.insert(*name)).collect())
    }

    pub fn all(&self) -> &[&'a str] {
        &self.0
    }

    /// Those with exactly this mangled name; else exactly this source name; else this in their name.
    pub fn matching(&self, typed: &str) -> Result<Vec<&'a str>> {
        let typed = pasted_name(typed);
        if let Some(exact) = self.0.iter().find(|name| **name == typed) {
            return Ok(vec![exact]);
        }
        // Demanglers disagree about spaces, as in `> >`.
        let squeeze = |name: &str| name.replace(' ', "");
        let wanted = squeeze(typed);
        let demangled: Vec<String> = self.0.par_iter().map(|name| names::demangle(name)).collect();
        let squeezed: Vec<String> = demangled.iter().map(|name| squeeze(name)).collect();
        let is_free_function =
            |mangled: &str| mangled.contains(names::FREE_FUNCTION_PREFIX) || !mangled.starts_with("_ZTS");
        type Test<'t> = &'t dyn Fn(&str, &str) -> bool;
        let tests: [Test; 2] = [
            &|mangled, plain| plain == wanted || is_free_function(mangled) && plain.split('(').next() == Some(&wanted),
            &|mangled, plain| mangled.contains(typed) || plain.contains(&wanted),
        ];
        for test in tests {
            let found: Vec<_> =
                self.0.iter().zip(&squeezed).filter(|(name, plain)| test(name, plain)).map(|(name, _)| *name).collect();
            if !found.is_empty() {
                return Ok(found);
            }
        }
        let families: BTreeSet<String> = demangled.iter().map(|name| names::family(name)).collect();
        let near = names::nearest(&names::family(&names::demangle(typed)), families.iter().map(String::as_str));
        let advice = if near.is_empty() {
            "`imgtool list --kernels` shows them all".to_owned()
        } else {
            format!("did you mean {}?", near.join(" or "))
        };
        crate::bail!("no kernel matches `{typed}`; {advice}")
    }

    /// Like [`Kernels::matching`], but a range wrapper gives way to the kernel that it wraps.
    pub fn candidates(&self, typed: &str) -> Result<Vec<&'a str>> {
        let mut found = self.matching(typed)?;
        if found.iter().any(|name| !names::is_wrapper(name)) {
            found.retain(|name| !names::is_wrapper(name));
        }
        Ok(found)
    }
}

/// The name in something copied from the runtime's errors or from `c++filt`.
fn pasted_name(typed: &str) -> &str {
    let mut name = typed.trim();
    for (before, after) in [("No kernel named ", " was found"), ("Kernel ", " has no image")] {
        name = name.split_once(before).map_or(name, |(_, rest)| rest.split(after).next().unwrap_or(rest));
    }
    let name = name.trim_matches(['"', '\'', '`']);
    name.strip_prefix("typeinfo name for ").unwrap_or(name)
}
