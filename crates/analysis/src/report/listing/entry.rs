//! The objects of a listing. docs/reference/json.md describes their keys.

use super::LoadFacts;
use crate::report::split::Split;
use imgtool_base::compression::Compression;
use imgtool_images::format::payload;
use imgtool_images::format::payload::fingerprint::{Fingerprint, ImageFingerprint};
use imgtool_images::input::filter::WantedParts;
use imgtool_images::model::properties::Requirements;
use imgtool_images::model::properties::aspects::Aspect;
use imgtool_images::model::properties::describe::DecodedValue;
use imgtool_images::model::{Esimd, File, Format, Image, Offload, Param, Resources, Syclbin};
use imgtool_spirv::TextStyle;
use imgtool_spirv::features::Features;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;
use serde_json::{Map, Value as Json};
use std::collections::BTreeMap;

/// A file, or a member of an archive.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, bound(deserialize = "I: Default + Deserialize<'de>"))]
#[schemars(bound = "I: Default + Serialize + JsonSchema")]
pub struct FileEntry<I = ImageEntry> {
    pub path: String,
    pub container: String,
    pub size: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub syclbin: Option<Syclbin>,
    pub splits: Vec<Split>,
    pub images: Vec<I>,
}

/// An image's entry on its way out.
#[derive(Serialize)]
#[serde(untagged)]
pub enum ImageJson {
    Indented(Box<ImageEntry>),
    Line(Box<RawValue>),
}

impl ImageJson {
    /// Each image of a large file is written on one line, by the thread that has just read it. Its entry is then
    /// dropped, so that the next one reuses its memory.
    pub(crate) fn of(entry: ImageEntry, file: &File) -> ImageJson {
        const MANY_IMAGES: usize = 500;

        if file.images.len() < MANY_IMAGES || entry.code.is_some() {
            return ImageJson::Indented(Box::new(entry));
        }
        ImageJson::Line(serde_json::value::to_raw_value(&entry).expect("an entry is valid JSON"))
    }
}

/// How an image was built, and what it requires of a device. Many images have equal attributes, so a baseline stores
/// each distinct set once. The keys of its `kinds` depend on the order of these fields.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ImageAttributes {
    pub target: String,
    pub archs: Vec<String>,
    pub format: Format,
    pub compression: Option<Compression>,
    /// Whether the image has no properties, so that its aspects, argument masks and options are unknown.
    pub bare: bool,
    /// Whether the image lies among the file's other data, where no SYCL runtime looks.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unregistered: bool,
    pub esimd: bool,
    pub esimd_property: bool,
    pub aspects: Vec<Aspect>,
    pub requirements: Requirements,
    pub compile_options: String,
    pub link_options: String,
    pub opt_level: Option<u32>,
    /// The features of the image's SPIR-V, or of the SPIR-V that is embedded in its machine code.
    pub spirv: Option<Features>,
    /// The default value of each specialization constant, in hexadecimal.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub constants: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "LoadFacts::is_empty")]
    pub load_facts: LoadFacts,
}

/// An image.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ImageEntry {
    pub index: usize,
    pub offload: Offload,
    #[serde(flatten)]
    pub attrs: ImageAttributes,
    pub offset: u64,
    pub stored_size: u64,
    pub size: u64,
    #[schemars(regex(pattern = "^[0-9a-f]{64}$"))]
    pub sha256: Option<String>,
    /// `None` if the image is damaged, or if the listing predates image fingerprints.
    pub fingerprint: Option<ImageFingerprint>,
    pub linked: bool,
    pub esimd_code: Option<Esimd>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub module: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub native: Option<bool>,
    /// The imports that no driver supplies.
    pub undefined: Vec<String>,
    pub kernels: Vec<KernelEntry>,
    /// Exported and virtual functions, and any other entry that is not a kernel.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub functions: Vec<KernelEntry>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<PartEntry>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<BTreeMap<String, BTreeMap<String, DecodedValue>>>")]
    pub properties: Option<Map<String, Json>>,
    #[serde(skip_serializing_if = "Option::is_none", skip_deserializing)]
    #[schemars(with = "Option<String>")]
    pub code: Option<CodeText>,
    /// In a manifest, the properties that `run` needs and the other keys do not give.
    #[serde(skip_serializing_if = "Map::is_empty")]
    #[schemars(with = "BTreeMap<String, BTreeMap<String, RawProperty>>")]
    pub raw_properties: RawProperties,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The file into which `extract --unpack` wrote the SPIR-V that Intel GPU code was built from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spirv_file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub damage: Option<String>,
}

impl ImageEntry {
    pub(crate) fn kernels_and_functions(&self) -> impl Iterator<Item = &KernelEntry> {
        self.kernels.iter().chain(&self.functions)
    }
}

/// A kernel or an exported function.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct KernelEntry {
    pub name: String,
    pub demangled: String,
    #[schemars(regex(pattern = "^[0-9a-f]{8}$"))]
    pub id: String,
    /// For a range wrapper, the demangled name of the kernel that it belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wraps: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub params: Option<Vec<Param>>,
    /// The positions, in the source, of the parameters that the compiler removed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub removed_params: Vec<usize>,
    /// The types of the parameters.
    pub signature: Option<String>,
    pub fingerprint: Fingerprint,
    /// The size of the kernel's own machine code, summed over all the parts of the image.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub own_size: Option<u64>,
    /// Whether the kernel reaches arithmetic that the driver may rewrite. This is known only for SPIR-V.
    pub fast_math: Option<bool>,
    pub resources: Vec<Resources>,
}

/// One piece of a fatbin, a bundle or an archive.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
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

/// An image's SPIR-V assembly or PTX. The text is generated as it is written, and is never in memory as a whole.
#[derive(Debug)]
pub struct CodeText {
    pub(super) image: Box<Image>,
    pub(super) wanted: WantedParts,
}

impl CodeText {
    /// Calls `write` with one or more whole lines at a time.
    pub fn write(&self, write: &mut dyn FnMut(&str)) {
        // The payload was checked when the entry was made.
        let _ = self.image.open(|payload| payload::write_text(payload, &self.wanted, TextStyle::Readable, write));
    }
}

impl std::fmt::Display for CodeText {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut outcome = Ok(());
        self.write(&mut |lines| {
            if outcome.is_ok() {
                outcome = f.write_str(lines);
            }
        });
        outcome
    }
}

impl Serialize for CodeText {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// An image's properties by set and key, in their original order. Each value is the JSON of a `RawProperty`.
pub type RawProperties = Map<String, Json>;

/// The undecoded value of a property.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub(crate) enum RawProperty {
    Number(u32),
    Bytes { bits: u64, hex: String },
}
