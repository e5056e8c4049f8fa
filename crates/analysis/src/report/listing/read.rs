//! Builds the entry of an image, with one pass over its bytes.

use super::LoadFacts;
use super::entry::{CodeText, ImageAttributes, ImageEntry, KernelEntry, PartEntry};
use crate::report::coverage;
use crate::report::size::{scale, sum};
use imgtool_base::{Error, Result, View, names};
use imgtool_images::format::payload::{self, FullReader, ResourceReader, undefined};
use imgtool_images::input::filter::{Filter, WantedParts};
use imgtool_images::model::properties::describe::describe;
use imgtool_images::model::{Arch, Format, Image, Metadata, Origin, Signatures, sha256};
use serde_json::{Map, Value as Json};

/// The optional details that `dump` adds to a listing.
#[derive(Debug, Clone, Copy, Default)]
pub struct Detail {
    pub properties: bool,
    pub code: bool,
    /// Whether to save time by leaving out what only JSON shows: the hashes of SPIR-V and PTX, and the map of properties.
    pub is_for_text: bool,
}

impl ImageAttributes {
    /// Leaves out `spirv`, which is known only once the payload has been read.
    fn of(image: &Image) -> ImageAttributes {
        let Metadata { origin, properties, compile_options, link_options, .. } = &image.metadata;
        let constants = properties.spec_constants();
        ImageAttributes {
            target: image.target.clone(),
            archs: image.archs.clone(),
            format: image.format,
            compression: image.compression,
            bare: !origin.has_properties(),
            unregistered: *origin == Origin::Unregistered,
            esimd: image.is_esimd(),
            esimd_property: properties.is_esimd(),
            aspects: image.aspects(),
            requirements: properties.requirements(),
            compile_options: compile_options.clone(),
            link_options: link_options.clone(),
            opt_level: properties.opt_level(),
            spirv: None,
            load_facts: LoadFacts::of(image),
            constants: constants.iter().map(|constant| (constant.name(), hex::encode(constant.default))).collect(),
        }
    }
}

impl ImageEntry {
    /// Builds as much of the entry as can be read. `with_payload` is given the payload, to save a second decompression.
    /// Also returns any damage that the scan missed.
    pub fn new(
        image: &Image,
        detail: Detail,
        with_payload: impl FnOnce(&mut ImageEntry, View) -> Result<()>,
    ) -> (ImageEntry, Option<Error>) {
        ImageEntry::read(image, detail, &WantedParts::default(), with_payload)
    }

    /// The entry as if the image had been built for only the architectures that `filter` asks for, so that a change
    /// for another alters none of its fingerprints and sizes. Its SHA-256 is still that of the whole image.
    pub(super) fn of_wanted_parts(image: &Image, filter: &Filter) -> (ImageEntry, Option<Error>) {
        let wanted = filter.wanted_parts(image);
        let (mut entry, damage) = ImageEntry::read(image, Detail::default(), &wanted, |_, _| Ok(()));
        if !wanted.is_all() {
            entry.narrow(image, filter);
            entry.attrs.archs.retain(|arch| filter.accepts_arch(image, &Arch::verbatim(arch)));
            entry.size = sum(entry.parts.iter().map(|part| part.stored_size));
            entry.stored_size = scale(image.stored_size(), entry.size, image.size);
        }
        (entry, damage)
    }

    fn read(
        image: &Image,
        detail: Detail,
        wanted: &WantedParts,
        with_payload: impl FnOnce(&mut ImageEntry, View) -> Result<()>,
    ) -> (ImageEntry, Option<Error>) {
        let mut entry = ImageEntry::of_metadata(image);
        let outcome = image.open(|payload| {
            entry.sha256 = (!payload.is_empty()).then(|| sha256(payload.bytes));
            let outcome = entry.read_payload(image, payload, wanted, detail);
            with_payload(&mut entry, payload)?;
            outcome
        });
        if detail.properties && !detail.is_for_text {
            entry.properties = Some(properties(image));
        }
        let new_damage = outcome.err().filter(|_| image.damage.is_none());
        if let Some(damage) = &new_damage {
            entry.damage = Some(damage.to_string());
        }
        (entry, new_damage)
    }

    /// Drops the parts, kernels, resources and code of the architectures that `filter` does not ask for. The sizes and
    /// hashes still describe the whole image.
    pub fn narrow(&mut self, image: &Image, filter: &Filter) {
        let wanted = filter.wanted_parts(image);
        if wanted.is_all() {
            return;
        }
        let parts = std::mem::take(&mut self.parts).into_iter().enumerate();
        self.parts = parts.filter(|&(position, _)| wanted.contains(position)).map(|(_, part)| part).collect();
        self.kernels.retain(|kernel| wanted.have_kernel(image, &kernel.name));

        // A fatbin's IR is its PTX, and Intel's machine code keeps its own.
        let has_ir = self.parts.iter().any(|part| part.format != Format::Cubin);
        for kernel in &mut self.kernels {
            kernel.resources.retain(|resources| match &resources.arch {
                Some(arch) => filter.accepts_arch(image, &Arch::verbatim(arch)),
                None => has_ir,
            });
        }
        let has_text = || image.open(|payload| payload::count_texts(payload, &wanted)).is_ok_and(|count| count > 0);
        self.code = self.code.take().filter(|_| has_text()).map(|code| CodeText { wanted, ..code });
    }

    /// Fills in the fields that the scan already knows.
    fn of_metadata(image: &Image) -> ImageEntry {
        let metadata = &image.metadata;
        let (module, native) = match metadata.origin {
            Origin::Syclbin { module, native } => (Some(module), Some(native)),
            _ => (None, None),
        };
        ImageEntry {
            index: image.index,
            offload: image.offload,
            attrs: ImageAttributes::of(image),
            offset: image.offset,
            stored_size: image.stored_size(),
            size: image.size,
            linked: metadata.origin != Origin::Unlinked,
            esimd_code: image.contents.esimd_code,
            module,
            native,
            undefined: image.imports().filter(|symbol| !undefined::is_supplied(symbol)).map(str::to_owned).collect(),
            kernels: kernels(image),
            functions: functions(image),
            damage: image.damage.as_ref().map(ToString::to_string),
            ..ImageEntry::default()
        }
    }

    fn read_payload(&mut self, image: &Image, payload: View, wanted: &WantedParts, detail: Detail) -> Result<()> {
        self.parts = PartEntry::all(image, payload)?;

        let functions = image.functions();
        let names: Vec<&str> = image.kernels.iter().chain(&functions).map(String::as_str).collect();
        let mut reader = FullReader::new(image, &names);
        reader.fingerprints.omits_ir = detail.is_for_text;
        let outcome = reader.read(payload, wanted);
        let FullReader { signatures, resources, fingerprints, features, undefined, has_text, .. } = reader;
        let own_sizes = fingerprints.own_sizes();
        let fingerprints = fingerprints.finish();
        self.attrs.spirv = features;
        if let Some(undefined) = undefined {
            self.undefined = undefined;
        }
        self.set_signatures(signatures.all, detail);
        // A fingerprint of only some of the leaves would be wrong, so none is kept after an error.
        self.fingerprint = Some(outcome?);

        for (kernel, fingerprint) in self.kernels.iter_mut().chain(&mut self.functions).zip(fingerprints) {
            kernel.fingerprint = fingerprint;
        }
        for (kernel, own_size) in self.kernels.iter_mut().zip(own_sizes) {
            kernel.own_size = own_size;
        }
        self.set_resources(resources);
        self.attrs.load_facts.read(image, payload, self.attrs.spirv.as_ref())?;
        if detail.code && has_text {
            self.code = Some(CodeText { image: Box::new(image.clone()), wanted: WantedParts::default() });
        }
        Ok(())
    }

    fn set_resources(&mut self, reader: ResourceReader) {
        for kernel in &mut self.kernels {
            kernel.fast_math = reader.has_fast_math(&kernel.name);
        }
        let mut by_kernel = reader.finish();
        for kernel in &mut self.kernels {
            kernel.resources = by_kernel.remove(&kernel.name).unwrap_or_default();
        }
    }

    fn set_signatures(&mut self, mut signatures: Signatures, detail: Detail) {
        for kernel in &mut self.kernels {
            let Some(mut signature) = signatures.remove(&kernel.name) else { continue };
            signature.name_params(&kernel.removed_params);
            let types: Vec<&str> = signature.params.iter().map(|param| param.type_name.as_str()).collect();
            kernel.signature = Some(format!("({})", types.join(", ")));
            kernel.params = detail.properties.then_some(signature.params);
        }
    }
}

impl PartEntry {
    /// The parts of a payload; none if it is a leaf.
    pub fn all(image: &Image, payload: View) -> Result<Vec<PartEntry>> {
        let parts = payload::parts(payload)?;
        // The scan has decompressed each part of a sound image, and knows its format.
        let known = &image.contents.parts.all;
        if known.len() == parts.len() {
            return Ok(parts.iter().zip(known).map(|(part, known)| PartEntry::new(part, known.format)).collect());
        }
        let mut entries = Vec::new();
        for part in parts {
            entries.push(PartEntry::new(&part, part.open(|plain| Ok(Format::sniff(plain.bytes)))?));
        }
        Ok(entries)
    }

    fn new(part: &payload::Part, format: Format) -> PartEntry {
        let (compression, stored_size) = (part.packed.map(|packed| packed.method), part.stored.len());
        let size = part.packed.map_or(stored_size, |packed| packed.size);
        PartEntry { format, arch: part.arch.clone(), compression, stored_size, size, file: None }
    }
}

fn kernels(image: &Image) -> Vec<KernelEntry> {
    let masks = image.metadata.properties.argument_masks();
    let mut entries = Vec::with_capacity(image.kernels.len());
    for (name, demangled) in image.named_kernels() {
        let is_removed = masks.get(name.as_str()).map_or(&[][..], Vec::as_slice);
        entries.push(KernelEntry {
            name: name.clone(),
            demangled: demangled.clone(),
            id: names::id(name),
            wraps: names::wrapped(demangled).map(str::to_owned),
            removed_params: (0..is_removed.len()).filter(|&index| is_removed[index]).collect(),
            ..KernelEntry::default()
        });
    }
    entries
}

fn functions(image: &Image) -> Vec<KernelEntry> {
    let mut entries = Vec::new();
    for name in image.functions() {
        let (demangled, id) = (names::demangle(&name), names::id(&name));
        entries.push(KernelEntry { name, demangled, id, ..KernelEntry::default() });
    }
    entries
}

fn properties(image: &Image) -> Map<String, Json> {
    let functions = coverage::function_names(image).unwrap_or_default();
    let mut sets = Map::new();
    for (set, properties) in describe(&image.metadata.properties, &functions) {
        let values = properties.into_iter().map(|property| (property.key.to_owned(), serde_json::json!(property.json)));
        sets.insert(set.to_owned(), values.collect());
    }
    sets
}
