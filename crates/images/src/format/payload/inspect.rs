//! The methods of [`Image`] that parse its payload.

use super::summary::VisitPart;
use super::{FullReader, GLOBAL_OFFSET_SUFFIX, Leaf, PayloadSummary, ResourceReader, dedup_stable, fatbin, removed};
use crate::input::filter::WantedParts;
use crate::model::properties::set;
use crate::model::{Arch, Format, Image, Offload, Origin, Signatures, Target};
use bytes::Bytes;
use foldhash::HashSet;
use imgtool_base::compression::Compressed;
use imgtool_base::limits::Budget;
use imgtool_base::{Error, Result, names};

/// The compile options whose value is a list of architectures: of ocloc, and of clang.
const ARCH_OPTIONS: [&str; 3] = ["-device", "--cuda-gpu-arch", "--offload-arch"];

#[doc(hidden)]
impl Image {
    /// The decompressed payload, checked as far as possible before a driver sees it.
    pub fn verified_data(&self) -> Result<Bytes> {
        let data = self.open(|payload| {
            super::verify(payload)?;
            Ok(Bytes::copy_from_slice(payload.bytes))
        });
        data.map_err(|error| error.within(format_args!("image {}", self.index)))
    }

    /// The image's SPIR-V: either its payload, or the copy that is embedded beside its machine code.
    pub fn spirv(&self) -> Option<Bytes> {
        self.open(super::first_spirv).ok()?
    }

    pub fn signatures(&self) -> Result<Signatures> {
        self.open(|payload| super::signatures(payload, &self.kernels))
    }

    /// Fills in the fields that come from the payload. On entry, `self.kernels` is the container's entry table.
    pub(crate) fn inspect(&mut self, expansion: &Budget) -> Result<()> {
        self.inspect_visiting(expansion, &mut |_, _, _| {})
    }

    /// Like [`Image::inspect`], and keeps the resources of a fat binary's cubins, so that they are decompressed once.
    pub(crate) fn inspect_with_resources(&mut self, expansion: &Budget) -> Result<()> {
        let (mut reader, mut is_sound) = (ResourceReader::new(None), true);
        self.inspect_visiting(expansion, &mut |format, arch, data| {
            if format == Format::Cubin {
                is_sound &= reader.add(&Leaf { format, arch, data, has_spirv: false, new_spirv: None }).is_ok();
            }
        })?;
        if self.format == Format::Fatbin && is_sound {
            self.contents.cubin_resources = Some(Box::new(reader.finish()));
        }
        Ok(())
    }

    fn inspect_visiting(&mut self, expansion: &Budget, visit: VisitPart) -> Result<()> {
        self.measure(expansion)?;
        // The format is kept even if the payload turns out to be damaged.
        let mut format = Format::Unknown;
        let mut removed = None;
        let summary = self.open(|payload| {
            format = Format::sniff(payload.bytes);
            let summary = PayloadSummary::visiting(payload, visit)?;
            if format == Format::Unknown || summary.parts.all.is_empty() {
                removed = removed::parts(payload.bytes);
            }
            Ok(summary)
        });
        self.format = format;
        let summary = summary?;

        self.infer_target(summary.triple.as_deref());
        if removed.is_some() {
            self.contents.removed = removed;
            self.archs.clear();
            self.kernels.retain(|name| names::is_sycl_kernel(name));
            return Ok(());
        }
        if matches!(format, Format::Unknown | Format::Elf) && self.needs_known_format() {
            return Err(Error::at(self.offset, format_args!("the payload is not code for {}", self.target)));
        }
        self.contents.esimd_code = summary.esimd;
        self.contents.is_debug_spirv = format == Format::Spirv && summary.is_debug_spirv;
        self.contents.code_names = summary.code_names();
        self.contents.parts = summary.parts;
        self.choose_archs(summary.archs);
        if let [whole] = &mut self.contents.parts.all[..]
            && !format.has_parts()
        {
            whole.arch = self.archs.first().map(|arch| Arch::verbatim(arch));
        }
        self.choose_kernels(summary.kernels);
        Ok(())
    }

    /// Like [`Image::inspect`], but of a CUDA fat binary it reads only the headers, and so finds no kernels.
    pub(crate) fn inspect_headers(&mut self, expansion: &Budget) -> Result<()> {
        if self.offload != Offload::Cuda || !self.stored.starts_with(fatbin::MAGIC) {
            return self.inspect(expansion);
        }
        self.measure(expansion)?;
        self.format = Format::Fatbin;
        self.contents.parts.all = fatbin::outline(self.stored_view())?;
        Ok(())
    }

    /// Sets the compression and the decompressed size, which has to fit the budget.
    fn measure(&mut self, expansion: &Budget) -> Result<()> {
        self.size = self.stored.len() as u64;
        let Some(Compressed { method, size, .. }) = Compressed::sniff(self.stored_view())? else { return Ok(()) };
        self.compression = Some(method);
        if let Err(error) = expansion.spend(size) {
            let over_budget = error.or_at(self.offset);
            self.over_budget = Some(over_budget.clone());
            return Err(over_budget);
        }
        self.size = size;
        Ok(())
    }

    /// If the container named no target, uses that of the payload's triple, or else that of its format.
    pub(crate) fn infer_target(&mut self, triple: Option<&str>) {
        if self.target.is_empty() {
            let target = triple.map(Target::of_triple).or(self.format.target());
            self.target = target.map_or_else(|| "unknown".to_owned(), String::from);
        }
    }

    /// Whether the target accepts only the formats known here, so that anything else is damage.
    fn needs_known_format(&self) -> bool {
        self.offload == Offload::Sycl && !matches!(self.target(), Target::Spirv64 | Target::Other(_))
    }

    /// Prefers the payload's architectures, unless it names only a family. The fallbacks are the container's label, and
    /// then the compile options.
    fn choose_archs(&mut self, of_payload: Vec<String>) {
        let has_family = of_payload.iter().any(|name| !Arch::verbatim(name).members().is_empty());
        let has_only_ir = self.format == Format::Archive && of_payload.is_empty();
        if !of_payload.is_empty() && !has_family {
            self.archs = of_payload;
        } else if self.archs.is_empty() && self.format != Format::Spirv && !has_only_ir {
            let requested = self.requested_archs();
            self.archs = if requested.is_empty() { of_payload } else { requested };
        }
    }

    /// The architectures that the compiler was asked for, by the image's properties or else by its options.
    fn requested_archs(&self) -> Vec<String> {
        let property = self.metadata.properties.compile_target();
        let Some(list) = property.as_deref().or_else(|| arch_option(&self.metadata.compile_options)) else {
            return Vec::new();
        };
        list.split(',').filter_map(Arch::canonical).map(String::from).collect()
    }

    /// The runtime knows only what the entry table names, so the payload's list only filters that table.
    fn choose_kernels(&mut self, of_payload: Option<Vec<String>>) {
        // This is the usual case, and needs no sets.
        if of_payload.as_ref() == Some(&self.kernels) {
            return;
        }
        let has_table = matches!(self.metadata.origin, Origin::Registered { .. }) || !self.kernels.is_empty();
        if has_table {
            self.separate_other_entries(of_payload.as_deref());
        } else if let Some(names) = of_payload {
            self.kernels = without_offset_variants(&names);
        }
    }

    /// Moves the entries that are not kernels to `other_entries`.
    fn separate_other_entries(&mut self, of_payload: Option<&[String]>) {
        let entries = std::mem::take(&mut self.kernels).into_iter();
        let (kernels, others) = match of_payload {
            Some(names) => {
                let in_payload = name_set(names);
                entries.partition(|name| in_payload.contains(name.as_str()))
            }
            None => {
                let exports: HashSet<&str> = self.metadata.properties.symbols(set::EXPORTS).collect();
                entries.partition(|name| !exports.contains(name.as_str()))
            }
        };
        self.kernels = kernels;
        self.contents.other_entries = others;
    }

    /// Exported and virtual functions, and any other entry that is not a kernel.
    pub fn functions(&self) -> Vec<String> {
        let mut functions = self.contents.other_entries.clone();
        functions.extend(self.metadata.properties.symbols(set::EXPORTS).map(str::to_owned));
        dedup_stable(&mut functions);
        functions
    }

    /// Whether it was built with `-g`, or with `-G` by nvcc.
    pub fn has_debug_information(&self) -> bool {
        self.contents.parts.has_debug_information
            || self.contents.is_debug_spirv
            || self.metadata.compile_options.split(' ').any(|option| option == "-g")
    }

    /// Reads all its code, to find damage that a scan does not notice.
    pub fn verify(&self) -> Result<()> {
        // The summaries of cubins and of PTX have checked all that any reader does.
        if self.offload == Offload::Cuda && matches!(self.format, Format::Fatbin | Format::Cubin | Format::Ptx) {
            return self.damage.clone().map_or(Ok(()), Err);
        }
        let functions = self.functions();
        let names: Vec<&str> = self.kernels.iter().chain(&functions).map(String::as_str).collect();
        self.open(|payload| FullReader::new(self, &names).read(payload, &WantedParts::default()).map(drop))
    }
}

/// The value of the first option that names architectures.
fn arch_option(options: &str) -> Option<&str> {
    let mut from_option = options.split([' ', '=']).skip_while(|word| !ARCH_OPTIONS.contains(word));
    from_option.nth(1)
}

fn without_offset_variants(names: &[String]) -> Vec<String> {
    let all = name_set(names);
    let is_variant = |name: &str| name.strip_suffix(GLOBAL_OFFSET_SUFFIX).is_some_and(|kernel| all.contains(kernel));
    names.iter().filter(|name| !is_variant(name)).cloned().collect()
}

fn name_set(names: &[String]) -> HashSet<&str> {
    names.iter().map(String::as_str).collect()
}
