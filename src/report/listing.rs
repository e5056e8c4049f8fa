//! The JSON of `list`, `dump` and the manifest of `extract`. Users store it, so keys are only added.

use crate::base::compression::Compression;
use crate::base::error::{Context, ErrorKind, Result};
use crate::base::names;
use crate::base::view::View;
use crate::format::payload;
use crate::format::payload::fingerprint::{Fingerprint, fingerprints};
use crate::input::scan::{Problem, Progress, Scan};
use crate::model::file::{File, Syclbin};
use crate::model::format::{Esimd, Format};
use crate::model::image;
use crate::model::image::{Image, Offload, Origin};
use crate::model::properties::aspects::Aspect;
use crate::model::properties::describe::describe;
use crate::model::properties::{Requirements, set};
use crate::model::signature::Param;
use crate::report::split::Split;
use crate::report::{coverage, split};
use rayon::prelude::*;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value as Json};
use std::collections::{BTreeMap, HashMap};

pub const SCHEMA: u32 = 1;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Listing {
    pub schema: u32,
    pub files: Vec<FileEntry>,
    #[serde(default)]
    pub errors: Vec<Problem>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FileEntry {
    pub path: String,
    pub container: String,
    pub size: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub syclbin: Option<Syclbin>,
    pub splits: Vec<Split>,
    #[serde(serialize_with = "serialize_images")]
    pub images: Vec<ImageEntry>,
}

/// The images of a large file take one line each, which lets every core write some.
fn serialize_images<S: Serializer>(images: &[ImageEntry], serializer: S) -> Result<S::Ok, S::Error> {
    if images.len() < 500 || images.iter().any(|image| image.code.is_some()) {
        return images.serialize(serializer);
    }
    let lines: Result<Vec<_>, _> = images.par_iter().map(serde_json::value::to_raw_value).collect();
    lines.map_err(serde::ser::Error::custom)?.serialize(serializer)
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ImageEntry {
    pub index: usize,
    pub offload: Offload,
    pub target: String,
    pub archs: Vec<String>,
    pub format: Format,
    pub compression: Option<Compression>,
    pub offset: u64,
    pub stored_size: u64,
    pub size: u64,
    pub sha256: Option<String>,
    pub linked: bool,
    /// Whether it came without properties, so that its aspects, masks and options are unknown.
    pub bare: bool,
    pub esimd: bool,
    pub esimd_property: bool,
    pub esimd_code: Option<Esimd>,
    pub aspects: Vec<Aspect>,
    pub requirements: Requirements,
    pub compile_options: String,
    pub link_options: String,
    pub opt_level: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub module: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub native: Option<bool>,
    pub kernels: Vec<KernelEntry>,
    /// Exported and virtual functions, and any other entry that is not a kernel.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub functions: Vec<KernelEntry>,
    /// The default of each specialization constant, in hexadecimal.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub constants: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<PartEntry>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub properties: Option<Map<String, Json>>,
    #[serde(skip_serializing_if = "Option::is_none", skip_deserializing)]
    pub code: Option<Code>,
    /// In a manifest, the properties that `run` needs and the other keys do not give.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub raw_properties: crate::report::extract::RawProperties,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub damage: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct KernelEntry {
    pub name: String,
    pub demangled: String,
    /// For a range wrapper, the demangled name of the kernel that it belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wraps: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub params: Option<Vec<Param>>,
    /// The positions, in the source, of the parameters that the compiler removed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub removed_params: Vec<usize>,
    /// The parameters' types.
    pub signature: Option<String>,
    pub fingerprint: Fingerprint,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PartEntry {
    pub format: Format,
    pub arch: Option<String>,
    pub compression: Option<Compression>,
    pub stored_size: u64,
    pub size: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
}

/// An image's SPIR-V assembly or PTX. It is made as it is written, and never held whole.
#[derive(Debug)]
pub struct Code(Box<Image>);

impl Code {
    /// Calls `write` with one or more whole lines at a time.
    pub fn write(&self, write: &mut dyn FnMut(&str)) {
        // The payload was checked when the entry was made.
        let _ = self.0.open(|payload| payload::write_text(payload, write));
    }
}

impl std::fmt::Display for Code {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut outcome = Ok(());
        self.write(&mut |lines| outcome = outcome.and_then(|()| f.write_str(lines)));
        outcome
    }
}

impl Serialize for Code {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// What to add to what `list` gives.
#[derive(Debug, Clone, Copy, Default)]
pub struct Detail {
    pub properties: bool,
    pub code: bool,
}

impl Listing {
    /// Reads a saved `list --json`, `dump --json` or manifest.
    pub fn parse(data: &[u8]) -> Result<Listing> {
        let listing: Listing = serde_json::from_str(&crate::base::view::decode_text(data))
            .context(ErrorKind::Damaged, "it is not a saved listing or manifest")?;
        if listing.schema != SCHEMA {
            crate::bail!(Damaged, "it has schema {}, and this imgtool reads {SCHEMA}", listing.schema);
        }
        Ok(listing)
    }

    pub fn new(scan: &Scan, detail: Detail, progress: &dyn Progress) -> Listing {
        Listing::with(scan, progress, |_, image| ImageEntry::new(image, detail, |_, _| Ok(())))
    }

    /// Builds each image's entry with `entry`, in parallel. Damage that this uncovers is added to the errors.
    pub fn with(
        scan: &Scan,
        progress: &dyn Progress,
        entry: impl Fn(usize, &Image) -> (ImageEntry, Result<()>) + Sync,
    ) -> Listing {
        let images: Vec<(&File, &Image)> = scan.images().collect();
        progress.expect(images.iter().map(|(_, image)| image.size).sum());
        let entries = images.par_iter().enumerate().map(|(number, (_, image))| {
            let built = entry(number, image);
            progress.advance(image.size);
            built
        });
        let mut errors = scan.errors.clone();
        let mut entries =
            entries.collect::<Vec<_>>().into_iter().zip(images).map(|((mut entry, outcome), (file, image))| {
                if let (Err(error), None) = (outcome, &image.damage) {
                    errors.push(Problem::new(&file.path, Some(image.index), &error));
                    entry.damage = Some(error.to_string());
                }
                entry
            });
        let files = scan.files.iter().map(|file| FileEntry {
            path: file.path.clone(),
            container: file.container.to_owned(),
            size: file.size,
            note: file.note.clone(),
            syclbin: file.syclbin.clone(),
            splits: split::of(file),
            images: entries.by_ref().take(file.images.len()).collect(),
        });
        Listing { schema: SCHEMA, files: files.collect(), errors }
    }
}

impl ImageEntry {
    /// As much of the entry as can be read. `also` gets the plain payload, so that it is decompressed once.
    pub fn new(
        image: &Image,
        detail: Detail,
        also: impl FnOnce(&mut ImageEntry, View) -> Result<()>,
    ) -> (ImageEntry, Result<()>) {
        let mut entry = ImageEntry::of_metadata(image);
        let outcome = image.open(|payload| {
            entry.sha256 = (!payload.is_empty()).then(|| image::sha256(payload.bytes));
            let outcome = entry.read_payload(payload, detail).and_then(|()| {
                if detail.code && payload::has_text(payload)? {
                    entry.code = Some(Code(Box::new(image.clone())));
                }
                Ok(())
            });
            also(&mut entry, payload).and(outcome)
        });
        if detail.properties {
            let functions = coverage::function_names(image).unwrap_or_default();
            entry.properties = Some(properties(image, &functions));
        }
        (entry, outcome)
    }

    fn of_metadata(image: &Image) -> ImageEntry {
        let masks = image.metadata.properties.argument_masks();
        let kernel = |(name, demangled): (&String, &String)| {
            let mask = masks.get(name.as_str()).map_or(&[][..], Vec::as_slice);
            KernelEntry {
                name: name.clone(),
                wraps: names::wrapped(demangled).map(str::to_owned),
                demangled: demangled.clone(),
                removed_params: (0..mask.len()).filter(|&index| mask[index]).collect(),
                ..KernelEntry::default()
            }
        };
        let exports = image.metadata.properties.symbols(set::EXPORTS).map(str::to_owned);
        let mut functions: Vec<String> = image.contents.other_entries.iter().cloned().chain(exports).collect();
        payload::keep_first_of_each(&mut functions);
        let (module, native) = match image.metadata.origin {
            Origin::Syclbin { module, native } => (Some(module), Some(native)),
            _ => (None, None),
        };
        ImageEntry {
            index: image.index,
            offload: image.offload,
            target: image.target.clone(),
            archs: image.archs.clone(),
            format: image.format,
            compression: image.compression,
            offset: image.offset,
            stored_size: image.stored_size(),
            size: image.size,
            linked: image.metadata.origin != Origin::Unlinked,
            bare: matches!(image.metadata.origin, Origin::Bare | Origin::Unlinked),
            esimd: image.is_esimd(),
            esimd_property: image.metadata.properties.is_esimd(),
            esimd_code: image.contents.esimd_code,
            aspects: image.aspects(),
            requirements: image.metadata.properties.requirements(),
            compile_options: image.metadata.compile_options.clone(),
            link_options: image.metadata.link_options.clone(),
            module,
            native,
            kernels: image.named_kernels().map(kernel).collect(),
            functions: functions
                .into_iter()
                .map(|name| KernelEntry { demangled: names::demangle(&name), name, ..KernelEntry::default() })
                .collect(),
            constants: image
                .metadata
                .properties
                .spec_constants()
                .iter()
                .map(|constant| (constant.name(), hex::encode(constant.default)))
                .collect(),
            opt_level: image.metadata.properties.number(set::MISC, "optLevel"),
            damage: image.damage.as_ref().map(ToString::to_string),
            ..ImageEntry::default()
        }
    }

    fn read_payload(&mut self, payload: View, detail: Detail) -> Result<()> {
        payload::verify(payload)?;
        for part in payload::parts(payload)? {
            let (format, size) = part.open(|plain| Ok((Format::sniff(plain.bytes), plain.len())))?;
            let (compression, stored_size) = (part.packed.map(|packed| packed.method), part.stored.len());
            self.parts.push(PartEntry { format, arch: part.arch, compression, stored_size, size, file: None });
        }
        let mut signatures = payload::signatures(payload)?;
        for kernel in &mut self.kernels {
            let params = signatures.remove(&kernel.name).map(|signature| signature.params);
            let types = |params: &Vec<Param>| {
                params.iter().map(|param| param.type_name.as_str()).collect::<Vec<_>>().join(", ")
            };
            kernel.signature = params.as_ref().map(|params| format!("({})", types(params)));
            kernel.params = params.filter(|_| detail.properties);
        }
        let names: Vec<&str> = self.kernels.iter().chain(&self.functions).map(|kernel| kernel.name.as_str()).collect();
        let all = fingerprints(payload, &names, self.archs.first().map(String::as_str))?;
        self.kernels
            .iter_mut()
            .chain(&mut self.functions)
            .zip(all)
            .for_each(|(kernel, fingerprint)| kernel.fingerprint = fingerprint);
        Ok(())
    }
}

fn properties(image: &Image, functions: &HashMap<u64, String>) -> Map<String, Json> {
    let sets = describe(&image.metadata.properties, functions).into_iter().map(|(set, properties)| {
        (set.to_owned(), properties.into_iter().map(|property| (property.key.to_owned(), property.json)).collect())
    });
    sets.collect()
}
