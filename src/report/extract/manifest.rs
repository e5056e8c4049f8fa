//! What an extracted image needs in order to run: written into the manifest, and read back from it.

use super::MANIFEST;
use crate::base::error::{Context, ErrorKind, Result};
use crate::input::scan::Scan;
use crate::model::file::File;
use crate::model::image::{Image, Origin};
use crate::model::properties::aspects::Numbering;
use crate::model::properties::{Properties, Value, set};
use crate::report::listing::{ImageEntry, Listing};
use serde_json::{Map, Value as Json, json};
use std::collections::HashMap;
use std::path::{Path, PathBuf};

/// Properties by set and key, in their order. Each is a number, or `{bits, hex}`.
pub type RawProperties = Map<String, Json>;

/// Whether the other keys of a manifest say the same, or nothing is done with it.
fn is_redundant(set: &str, key: &str) -> bool {
    match set {
        set::ARGUMENT_MASKS | set::KERNEL_NAMES | set::ASSERTS | set::LIBRARY_MASK => true,
        set::REQUIREMENTS => key != "compile_target",
        set::MISC => matches!(key, "optLevel" | "isEsimdImage"),
        _ => false,
    }
}

pub fn raw_properties(properties: &Properties) -> RawProperties {
    let mut sets = Map::new();
    for set in &properties.sets {
        let mut kept = Map::new();
        for property in set.properties.iter().filter(|property| !is_redundant(&set.name, &property.key)) {
            let value = match &property.value {
                Value::Number(number) => json!(number),
                Value::Bytes { bits, data } => json!({"bits": bits, "hex": hex::encode(data)}),
            };
            kept.insert(property.key.to_string(), value);
        }
        if !kept.is_empty() {
            sets.insert(set.name.to_string(), kept.into());
        }
    }
    sets
}

/// Gives each bare image what the manifest beside it knows. Returns what a user should hear of.
pub fn restore(scan: &mut Scan) -> Vec<String> {
    let mut by_folder: HashMap<PathBuf, Vec<(&mut File, PathBuf)>> = HashMap::new();
    for file in &mut scan.files {
        let is_bare = matches!(&file.images[..], [image] if image.metadata.origin == Origin::Bare);
        if let Some(real) = is_bare.then(|| Path::new(&file.path).canonicalize().ok()).flatten() {
            by_folder.entry(real.with_file_name(MANIFEST)).or_default().push((file, real));
        }
    }
    let mut notes = Vec::new();
    for (path, files) in by_folder.into_iter().filter(|(path, _)| path.is_file()) {
        match read(&path) {
            Ok(manifest) => notes.extend(restore_from(&manifest, files)),
            Err(error) => notes.push(format!("{} is not used: {error}", path.display())),
        }
    }
    notes.sort();
    notes
}

fn read(path: &Path) -> Result<Listing> {
    Listing::parse(&std::fs::read(path).context(ErrorKind::Usage, "cannot read it")?)
}

fn restore_from(manifest: &Listing, files: Vec<(&mut File, PathBuf)>) -> Vec<String> {
    let (mut by_name, mut by_hash) = (HashMap::new(), HashMap::new());
    for entry in manifest.files.iter().flat_map(|file| &file.images).filter(|entry| !entry.bare) {
        let parts = entry.parts.iter().map(|part| (&part.file, None));
        for (name, hash) in parts.chain([(&entry.file, entry.sha256.as_deref())]) {
            by_name.extend(name.as_deref().map(|name| (name, (entry, hash))));
        }
        by_hash.extend(entry.sha256.as_deref().map(|hash| (hash, entry)));
    }

    let mut notes = Vec::new();
    for (file, real) in files {
        let image = &mut file.images[0];
        let Ok(hash) = image.sha256() else { continue };
        let named = real.file_name().and_then(|name| by_name.get(name.to_str()?));
        // Equal code can have other properties, so the name counts first. A part has no hash of its own.
        match (named, by_hash.get(hash.as_str())) {
            (Some((entry, listed)), _) if listed.is_none_or(|listed| listed == hash) => apply(entry, image),
            (_, Some(entry)) => apply(entry, image),
            (Some(_), None) => notes
                .push(format!("{} has changed since it was extracted, so {MANIFEST} is not used for it", file.path)),
            (None, None) => {}
        }
    }
    notes
}

fn apply(entry: &ImageEntry, image: &mut Image) {
    image.metadata.is_restored = true;
    image.metadata.compile_options = entry.compile_options.clone();
    image.metadata.link_options = entry.link_options.clone();
    let properties = &mut image.metadata.properties;
    for (set, members) in &entry.raw_properties {
        for (key, value) in members.as_object().into_iter().flatten() {
            if let Some(value) = raw_value(value) {
                properties.insert(set, key, value);
            }
        }
    }
    if let Some(level) = entry.opt_level {
        properties.insert(set::MISC, "optLevel", Value::Number(level));
    }
    if entry.esimd_property {
        properties.insert(set::MISC, "isEsimdImage", Value::Number(1));
    }
    restore_requirements(entry, properties);

    let signatures = image.signatures().unwrap_or_default();
    for kernel in entry.kernels.iter().filter(|kernel| !kernel.removed_params.is_empty()) {
        let Some(signature) = signatures.get(&kernel.name) else { continue };
        let count = signature.params.len() + kernel.removed_params.len();
        image.metadata.properties.insert(set::ARGUMENT_MASKS, &kernel.name, mask(count, &kernel.removed_params));
    }
}

fn raw_value(json: &Json) -> Option<Value> {
    if let Some(number) = json.as_u64() {
        return number.try_into().ok().map(Value::Number);
    }
    let (bits, data) = (json["bits"].as_u64()?, hex::decode(json["hex"].as_str()?).ok()?);
    (bits.div_ceil(8) == data.len() as u64).then(|| Value::Bytes { bits, data: data.into() })
}

fn restore_requirements(entry: &ImageEntry, properties: &mut Properties) {
    let is_old = entry.aspects.iter().all(|aspect| Numbering::Until2025.aspect(aspect.id) == *aspect);
    properties.numbering = if is_old { Numbering::Until2025 } else { Numbering::Since2026 };
    let aspects = entry.aspects.iter().flat_map(|aspect| aspect.id.to_le_bytes());
    properties.insert(set::REQUIREMENTS, "aspects", aspects.collect());

    let required = &entry.requirements;
    if !required.work_group_size.is_empty() {
        let x_first = required.work_group_size.iter().rev().flat_map(|size| size.to_le_bytes());
        properties.insert(set::REQUIREMENTS, "reqd_work_group_size_uint64_t", x_first.collect());
    }
    if let Some(size) = required.sub_group_size {
        properties.insert(set::REQUIREMENTS, "reqd_sub_group_size", Value::Number(size));
    }
    if let Some(size) = required.grf_size {
        properties.insert(set::MISC, "sycl-grf-size", Value::Number(size));
    }
    for (key, shapes) in ["joint_matrix", "joint_matrix_mad"].into_iter().zip(&required.joint_matrix) {
        properties.insert(set::REQUIREMENTS, key, shapes.bytes().collect());
    }
}

fn mask(count: usize, removed: &[usize]) -> Value {
    let mut data = vec![0u8; count.div_ceil(8)];
    for position in removed.iter().filter(|&&position| position < count) {
        data[position / 8] |= 1 << (position % 8);
    }
    Value::Bytes { bits: count as u64, data: data.into() }
}
