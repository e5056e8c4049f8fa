//! The records of a baseline. docs/reference/json.md describes them.
//!
//! Those that come by the thousand are written as arrays, from which serde reads a struct's fields in order.

use crate::report::listing::ImageEntry;
use imgtool_base::compression::Compression;
use imgtool_images::model::format::Format;
use imgtool_images::model::properties::Requirements;
use imgtool_images::model::properties::aspects::Aspect;
use imgtool_images::model::resources::Resources;
use imgtool_spirv::features::Features;
use serde::{Deserialize, Serialize, Serializer};
use std::collections::BTreeMap;

/// What many images have in common. Its key is a hash of it.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct ImageClass {
    pub target: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub archs: Vec<String>,
    pub format: Format,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compression: Option<Compression>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<(Format, Option<String>)>,
    #[serde(skip_serializing_if = "is_default")]
    pub bare: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub unregistered: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub line_tables: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub esimd: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub esimd_property: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub aspects: Vec<Aspect>,
    #[serde(skip_serializing_if = "is_default")]
    pub requirements: Requirements,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub compile_options: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub link_options: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub opt_level: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spirv: Option<Features>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub constants: BTreeMap<String, String>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl ImageClass {
    pub(super) fn of(image: &ImageEntry) -> ImageClass {
        ImageClass {
            target: image.target.clone(),
            archs: image.archs.clone(),
            format: image.format,
            compression: image.compression,
            parts: image.parts.iter().map(|part| (part.format, part.arch.clone())).collect(),
            bare: image.bare,
            unregistered: image.unregistered,
            line_tables: image.fingerprint.as_ref().is_some_and(|whole| whole.line_tables),
            esimd: image.esimd,
            esimd_property: image.esimd_property,
            aspects: image.aspects.clone(),
            requirements: image.requirements.clone(),
            compile_options: image.compile_options.clone(),
            link_options: image.link_options.clone(),
            opt_level: image.opt_level,
            spirv: image.spirv.clone(),
            constants: image.constants.clone(),
        }
    }

    /// An image of this class, as yet without sizes, parts and kernels.
    pub(crate) fn into_image(self) -> ImageEntry {
        ImageEntry {
            target: self.target,
            archs: self.archs,
            format: self.format,
            compression: self.compression,
            bare: self.bare,
            unregistered: self.unregistered,
            esimd: self.esimd,
            esimd_property: self.esimd_property,
            aspects: self.aspects,
            requirements: self.requirements,
            compile_options: self.compile_options,
            link_options: self.link_options,
            opt_level: self.opt_level,
            spirv: self.spirv,
            constants: self.constants,
            ..ImageEntry::default()
        }
    }
}

/// The fields of an image that are not in its [`ImageClass`].
#[derive(Deserialize)]
#[serde(expecting = "an image")]
pub(super) struct ImageRecord {
    pub file: String,
    #[serde(rename = "kind")]
    pub class: String,
    pub size: SizeRecord,
    /// One for each part in its class.
    pub parts: Vec<SizeRecord>,
    /// Saved only if a kernel has no fingerprint, so that the image's hash must be compared instead.
    pub sha256: Option<String>,
    /// The hash of its fingerprint, whose `line_tables` is in its class.
    #[serde(default)]
    pub fingerprint: Option<String>,
}

impl Serialize for ImageRecord {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (&self.file, &self.class, self.size, &self.parts, &self.sha256, &self.fingerprint).serialize(serializer)
    }
}

/// The bytes of an image or a part.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a size, or [stored, plain]")]
pub(super) enum SizeRecord {
    Plain(u64),
    Compressed(u64, u64),
}

impl SizeRecord {
    pub(super) fn new(stored: u64, plain: u64) -> SizeRecord {
        if stored == plain { SizeRecord::Plain(plain) } else { SizeRecord::Compressed(stored, plain) }
    }

    pub(crate) fn stored_and_plain(self) -> (u64, u64) {
        match self {
            SizeRecord::Plain(size) => (size, size),
            SizeRecord::Compressed(stored, plain) => (stored, plain),
        }
    }
}

/// The line of a kernel or a function.
#[derive(Deserialize)]
#[serde(expecting = "a kernel")]
pub(super) struct KernelRecord {
    /// The id also verifies that `name` was decoded correctly.
    pub id: String,
    pub name: MangledName,
    pub instances: Vec<InstanceRecord>,
    /// The images under its id, if no other kernel is in them. An edit then changes no line but this one.
    #[serde(default)]
    pub images: Vec<ImageRecord>,
}

impl Serialize for KernelRecord {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let KernelRecord { id, name, instances, images } = self;
        if images.is_empty() {
            return (id, name, instances).serialize(serializer);
        }
        (id, name, instances, images).serialize(serializer)
    }
}

/// A kernel as one image has it.
#[derive(Deserialize)]
#[serde(expecting = "a kernel's instance")]
pub(super) struct InstanceRecord {
    /// The key of the line with its image.
    pub group: String,
    /// The image's index in that line.
    pub place: usize,
    pub signature: Option<String>,
    pub removed_params: Vec<usize>,
    pub fast_math: Option<bool>,
    pub size: u64,
    pub own_size: Option<u64>,
    /// The hashes of its IR. Here and in `code`, an architecture of the image goes by its short name.
    pub ir: BTreeMap<String, String>,
    pub code: Vec<MachineCodeRecord>,
    #[serde(default)]
    pub other_code: Option<String>,
}

impl Serialize for InstanceRecord {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let InstanceRecord { group, place, signature, removed_params, fast_math, size, own_size, ir, code, other_code } =
            self;
        (group, place, signature, removed_params, fast_math, size, own_size, ir, code, other_code).serialize(serializer)
    }
}

/// The hash of a kernel's machine code and what it costs, for the architectures on which both are the same.
#[derive(Default, Deserialize)]
#[serde(expecting = "architectures, a hash and figures")]
pub(super) struct MachineCodeRecord {
    pub archs: Vec<String>,
    pub hash: Option<String>,
    pub figures: Option<Figures>,
}

impl Serialize for MachineCodeRecord {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (&self.archs, &self.hash, self.figures).serialize(serializer)
    }
}

/// [`Resources`] in the order of its fields.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Figures([Option<u64>; 7]);

impl Figures {
    pub(super) fn of(resources: &Resources) -> Figures {
        let &Resources {
            arch: _,
            registers,
            simd,
            spill_bytes,
            private_bytes,
            local_bytes,
            argument_bytes,
            code_bytes,
        } = resources;
        Figures([registers, simd, spill_bytes, private_bytes, local_bytes, argument_bytes, code_bytes])
    }

    pub(super) fn on(self, arch: Option<String>) -> Resources {
        let [registers, simd, spill_bytes, private_bytes, local_bytes, argument_bytes, code_bytes] = self.0;
        Resources { arch, registers, simd, spill_bytes, private_bytes, local_bytes, argument_bytes, code_bytes }
    }
}

/// A name up to this long is written whole, so that it can be read and searched for.
const READABLE: usize = 200;

/// A mangled name, possibly as an edit of the one before. In full, the names of templates would be most of a baseline.
#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a name, or [head, middle, tail]")]
pub(super) enum MangledName {
    Whole(String),
    /// So many bytes from the start of the name before, then this text, then so many from its end.
    Edit(usize, String, usize),
}

impl MangledName {
    pub(super) fn new(name: &str, before: &str) -> MangledName {
        if name.len() <= READABLE || !name.is_ascii() {
            return MangledName::Whole(name.to_owned());
        }
        let head = name.bytes().zip(before.bytes()).take_while(|(a, b)| a == b).count();
        let tail = name[head..].bytes().rev().zip(before.bytes().rev()).take_while(|(a, b)| a == b).count();
        if head + tail < READABLE / 2 {
            return MangledName::Whole(name.to_owned());
        }
        MangledName::Edit(head, name[head..name.len() - tail].to_owned(), tail)
    }

    /// `None` if it asks for more than `before` has.
    pub(super) fn after(&self, before: &str) -> Option<String> {
        match self {
            MangledName::Whole(name) => Some(name.clone()),
            MangledName::Edit(head, middle, tail) => {
                let tail = before.get(before.len().checked_sub(*tail)?..)?;
                Some([before.get(..*head)?, middle, tail].concat())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn a_name_comes_back(head in "a{0,300}", tail in "[ab]{0,200}", old in "[abé]{0,4}", new in "[abé]{0,4}") {
            let (before, name) = (format!("{head}{old}{tail}"), format!("{head}{new}{tail}"));
            prop_assert_eq!(MangledName::new(&name, &before).after(&before), Some(name));
        }
    }
}
