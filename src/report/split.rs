//! What a file proves about `-fsycl-device-code-split`.
//!
//! No file records the mode. Only the grouping of kernels into images is known, and that can rule
//! modes out but never confirm one.

use crate::base::prose::{counted, some_of};
use crate::model::file::File;
use crate::model::image::{Image, Offload, Origin};
use crate::model::properties::set;
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

const MODES: [&str; 4] = ["off", "per_source", "auto", "per_kernel"];

/// The images that one device link made for one target.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Split {
    pub target: String,
    pub archs: Vec<String>,
    /// The index of the first image.
    pub first: usize,
    pub images: usize,
    /// The fewest and the most kernels in an image.
    pub kernels_per_image: [usize; 2],
    /// The modes that could have given this grouping.
    pub fits: Vec<String>,
    /// How many images each requirement sets apart from the rest.
    pub set_apart: BTreeMap<String, usize>,
}

/// The requirements of an image that make the compiler keep its kernels from others, in words.
pub fn requirements(image: &Image) -> Vec<String> {
    let mut phrases: Vec<String> = image.aspects().iter().map(ToString::to_string).collect();
    // The ESIMD aspect only repeats that the image is ESIMD.
    phrases.retain(|aspect| aspect != "ext_intel_esimd");
    phrases.extend(image.metadata.properties.requirements().phrases());
    phrases
}

/// One entry for each descriptor and target, since every link may use a mode of its own.
pub fn of(file: &File) -> Vec<Split> {
    let mut links: BTreeMap<_, Vec<&Image>> = BTreeMap::new();
    for image in &file.images {
        let link = match image.metadata.origin {
            Origin::Registered { descriptor } => descriptor,
            Origin::Syclbin { .. } => 0,
            Origin::Unlinked | Origin::Bare => continue,
        };
        if image.offload == Offload::Sycl
            && !image.kernels.is_empty()
            && !image.metadata.properties.is_default_constants_twin()
        {
            links.entry((link, &image.target, &image.archs)).or_default().push(image);
        }
    }
    links.values().map(|images| judge(images)).collect()
}

fn judge(images: &[&Image]) -> Split {
    let counts = || images.iter().map(|image| image.kernels.len());
    let (fewest, most) = (counts().min().unwrap_or(0), counts().max().unwrap_or(0));
    // Thousands of images share a handful of requirements, so each kind is put into words once.
    let mut kinds = foldhash::HashMap::default();
    for image in images {
        let kind = (
            image.metadata.properties.set(set::REQUIREMENTS),
            image.metadata.properties.set(set::MISC),
            image.contents.esimd_code,
        );
        kinds.entry(kind).or_insert((image, 0)).1 += 1;
    }
    // Even `off` keeps ESIMD kernels in an image of their own.
    let esimd: usize = kinds.values().filter(|(image, _)| image.is_esimd()).map(|(_, count)| count).sum();
    let fits = |mode: &&str| match *mode {
        "off" => esimd <= 1 && images.len() - esimd <= 1,
        "per_kernel" => most == 1,
        _ => true,
    };
    let mut set_apart = BTreeMap::new();
    for (image, count) in kinds.into_values() {
        let causes = requirements(image).into_iter().chain(image.is_esimd().then(|| "ESIMD".to_owned()));
        causes.for_each(|cause| *set_apart.entry(cause).or_default() += count);
    }
    set_apart.retain(|_, count| *count < images.len());
    Split {
        target: images[0].target.clone(),
        archs: images[0].archs.clone(),
        first: images[0].index,
        images: images.len(),
        kernels_per_image: [fewest, most],
        fits: MODES.into_iter().filter(fits).map(str::to_owned).collect(),
        set_apart,
    }
}

/// The splits in words: a sentence for each distinct verdict, however many links share it.
pub fn describe(splits: &[Split]) -> Vec<String> {
    let mut by_verdict: BTreeMap<&[String], Vec<&Split>> = BTreeMap::new();
    splits.iter().for_each(|split| by_verdict.entry(&split.fits).or_default().push(split));
    let sentence = |(fits, alike): (&&[String], &Vec<&Split>)| {
        let targets: BTreeSet<&str> = alike.iter().map(|split| split.target.as_str()).collect();
        let targets: Vec<_> = targets.into_iter().collect();
        let links = if alike.len() > targets.len() {
            format!(" in {}", counted(alike.len(), "device link"))
        } else {
            String::new()
        };
        let fewest = alike.iter().map(|split| split.kernels_per_image[0]).min().unwrap_or(0);
        let most = alike.iter().map(|split| split.kernels_per_image[1]).max().unwrap_or(0);
        let range = if fewest < most { format!("{fewest} to ") } else { String::new() };
        let modes = if fits.len() == MODES.len() { "any mode".to_owned() } else { fits.join(", ") };
        format!("{}{links}: {range}{} per image; consistent with {modes}", targets.join(", "), counted(most, "kernel"))
    };
    let mut sentences: Vec<String> = by_verdict.iter().map(sentence).collect();
    let mut causes: BTreeMap<&str, usize> = BTreeMap::new();
    splits
        .iter()
        .flat_map(|split| &split.set_apart)
        .for_each(|(cause, count)| *causes.entry(cause).or_default() += count);
    let mut causes: Vec<_> = causes.into_iter().collect();
    causes.sort_by_key(|(_, count)| Reverse(*count));
    // A link whose images all share a requirement does not count it, so the sums would mislead.
    let causes: Vec<_> = causes.into_iter().map(|(cause, _)| cause).collect();
    if !causes.is_empty() {
        sentences.push(format!("images set apart by {}", some_of(&causes, 6)));
    }
    sentences
}
