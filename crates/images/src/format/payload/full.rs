//! Reads all of an image's code, and so finds any damage that a command could meet.
//!
//! `list` keeps the results and `check` only whether there was an error, so the two agree on what is damaged.

use super::elf::Elf;
use super::fingerprint::{FingerprintReader, ImageFingerprint, ImageHasher};
use super::leaves::{read_wanted_leaves, wanted_parts};
use super::{Leaf, ResourceReader, SignatureReader, undefined};
use crate::input::filter::WantedParts;
use crate::model::{Format, Image, Origin};
use imgtool_base::{Result, View, bail, names};
use imgtool_spirv::features::Features;

/// All the readers of one image, which share one pass over its bytes. After an error, they keep their partial results.
pub struct FullReader<'a> {
    image: &'a Image,
    pub signatures: SignatureReader,
    pub resources: ResourceReader<'a>,
    pub fingerprints: FingerprintReader<'a>,
    /// The extensions and capabilities of the first SPIR-V module.
    pub features: Option<Features>,
    /// The imports that no driver supplies, if the image is SPIR-V.
    pub undefined: Option<Vec<String>>,
    pub has_text: bool,
}

impl<'a> FullReader<'a> {
    /// `names` are the image's kernels, and then its [`Image::functions`].
    pub fn new(image: &'a Image, names: &'a [&'a str]) -> Self {
        let arch = image.archs.first().map(String::as_str);
        FullReader {
            image,
            signatures: SignatureReader::default(),
            resources: ResourceReader::new(arch),
            fingerprints: FingerprintReader::new(names, arch),
            features: None,
            undefined: None,
            has_text: false,
        }
    }

    pub fn read(&mut self, payload: View, wanted: &WantedParts) -> Result<ImageFingerprint> {
        let mut whole = ImageHasher::default();
        read_wanted_leaves(payload, wanted, |leaf| {
            self.add(leaf)?;
            whole.add(leaf, &self.fingerprints.add(leaf)?)
        })?;
        self.signatures.fill_gaps(payload, wanted, &self.image.kernels)?;
        // A SYCLBIN has one list of kernels for all the images of a module.
        if matches!(self.image.metadata.origin, Origin::Registered { .. })
            && let Some(kernel) = self.image.contents.other_entries.iter().find(|name| names::is_sycl_kernel(name))
        {
            bail!(Damaged, "its table of entries names the kernel {}, and its code lacks it", names::brief(kernel));
        }
        Ok(whole.finish(&wanted_parts(payload, wanted)?, self.fingerprints.unowned_ir))
    }

    fn add(&mut self, leaf: &Leaf) -> Result<()> {
        self.has_text |= leaf.has_spirv || leaf.format == Format::Ptx;
        if let (Format::Spirv, Some(module)) = (self.image.format, &leaf.new_spirv) {
            self.undefined = Some(undefined::of_module(module));
        }
        if self.features.is_none() {
            self.features = leaf.new_spirv.as_ref().map(|module| module.features().clone());
        }
        self.signatures.add(leaf)?;
        self.resources.add(leaf)?;
        check_tables(leaf)
    }
}

/// Detects an ELF file whose header or tables were zeroed. Such a file parses, but is empty.
fn check_tables(leaf: &Leaf) -> Result<()> {
    let missing = |what: &str| Err(leaf.data.error(0, format_args!("the {} code has no {what}", leaf.format)));
    match leaf.format {
        Format::Zebin if Elf::parse(leaf.data)?.sections.is_empty() => missing("sections"),
        Format::Hsaco if Elf::parse(leaf.data)?.section(".note").is_none_or(is_blank) => missing("metadata"),
        Format::IntelLegacy if !leaf.has_spirv && super::intel::is_ir_wrapper(leaf.data)? => {
            missing("binary or SPIR-V")
        }
        _ => Ok(()),
    }
}

fn is_blank(section: View) -> bool {
    section.bytes.iter().all(|&byte| byte == 0)
}
