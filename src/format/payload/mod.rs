//! Payloads: from the bytes of an image to its architectures, kernels and signatures.
//!
//! [`Summary::of`] reads as few pages as a listing needs. The other functions here read more, and
//! run only for the images that a command looks into.

pub mod amd;
pub mod bitcode;
pub mod bundle;
mod cubin;
pub mod elf;
pub mod fatbin;
pub mod fingerprint;
mod inspect;
pub mod intel;
pub mod ptx;
mod sniff;

use crate::base::compression::Packed;
use crate::base::error::Result;
use crate::base::limits;
use crate::base::limits::Budget;
use crate::base::view::View;
use crate::model::format::{Esimd, Format};
use crate::model::signature::Signatures;
use crate::{bail, spirv};
use foldhash::HashSet;

/// On NVIDIA and AMD, the suffix of a kernel's copy that takes a global offset.
pub const OFFSET_TWIN: &str = "_with_offset";

/// What a listing needs to know about a payload.
#[derive(Debug, Default)]
pub struct Summary {
    pub archs: Vec<String>,
    /// `None` where the format has no list of kernels that can be read.
    pub kernels: Option<Vec<String>>,
    pub esimd: Option<Esimd>,
    /// The target triple, where the payload states it.
    pub triple: Option<String>,
}

/// One piece of a payload that holds several.
pub struct Part<'a> {
    pub arch: Option<String>,
    pub stored: View<'a>,
    pub packed: Option<Packed<'a>>,
}

impl<'a> Part<'a> {
    fn plain(arch: Option<String>, stored: View<'a>) -> Self {
        Part { arch, stored, packed: None }
    }

    /// Calls `read` with the part's plain bytes.
    pub fn open<T>(&self, read: impl FnOnce(View) -> Result<T>) -> Result<T> {
        match self.packed {
            None => read(self.stored),
            Some(packed) => packed.open(self.stored.offset, read),
        }
    }
}

/// The pieces of a fatbin, bundle or archive; none for any other payload.
pub fn parts(payload: View) -> Result<Vec<Part>> {
    let parts = match Format::sniff(payload.bytes) {
        Format::Fatbin => fatbin::parts(payload)?,
        Format::Bundle => bundle::parts(payload)?,
        Format::Archive => intel::archive_parts(payload)?,
        Format::IntelOpenMp => intel::openmp_parts(payload)?,
        _ => return Ok(Vec::new()),
    };
    let (references, expansion) =
        (Budget::references(payload.len()), Budget::expansion(payload.len(), 16 * limits::MIB));
    for part in &parts {
        let spent =
            references.spend(part.stored.len()).and(expansion.spend(part.packed.map_or(0, |packed| packed.size)));
        spent.map_err(|error| error.or_at(part.stored.offset))?;
    }
    Ok(parts)
}

/// Calls `visit` with each payload that is not a collection of others, and its architecture's label.
pub fn leaves(payload: View, visit: &mut impl FnMut(Format, Option<&str>, View) -> Result<()>) -> Result<()> {
    let format = Format::sniff(payload.bytes);
    if !format.has_parts() {
        return visit(format, None, payload);
    }
    for part in parts(payload)? {
        part.open(|inner| match Format::sniff(inner.bytes) {
            nested if nested.has_parts() => bail!(Damaged, "a {nested} inside a {format} is not valid"),
            leaf => visit(leaf, part.arch.as_deref(), inner),
        })
        .map_err(|error| error.or_at(part.stored.offset))?;
    }
    Ok(())
}

/// The SPIR-V of a payload: itself, or the copy that Intel GPU code keeps of its input.
pub fn embedded_spirv(format: Format, leaf: View) -> Result<Option<View>> {
    Ok(match format {
        Format::Spirv => Some(leaf),
        Format::Zebin | Format::IntelLegacy => intel::embedded_spirv(&elf::Elf::parse(leaf)?),
        _ => None,
    })
}

impl Summary {
    pub fn of(payload: View) -> Result<Summary> {
        let mut whole = Summary::default();
        leaves(payload, &mut |format, arch, leaf| {
            let mut summary = match format {
                Format::Spirv => spirv::summary(leaf)?,
                Format::Bitcode => bitcode::summary(leaf)?,
                Format::Ptx => ptx::summary(leaf)?,
                Format::Cubin => cubin::summary(leaf)?,
                Format::Hsaco => amd::summary(leaf)?,
                // The members of an archive are made from one SPIR-V module, so one look at it is enough.
                Format::Zebin | Format::IntelLegacy => intel::gpu_summary(leaf, whole.esimd.is_none())?,
                Format::IntelCpu => intel::cpu_summary(leaf)?,
                _ => Summary::default(),
            };
            if let Some(arch) = arch {
                summary.archs = vec![arch.to_owned()];
            }
            whole.absorb(summary);
            Ok(())
        })?;
        keep_first_of_each(&mut whole.archs);
        if let Some(kernels) = &mut whole.kernels {
            keep_first_of_each(kernels);
        }
        Ok(whole)
    }

    fn absorb(&mut self, part: Summary) {
        self.archs.extend(part.archs);
        self.esimd = self.esimd.or(part.esimd);
        self.triple = self.triple.take().or(part.triple);
        match (&mut self.kernels, part.kernels) {
            (Some(kernels), Some(more)) if *kernels != more => kernels.extend(more),
            (kernels @ None, first) => *kernels = first,
            (Some(_), _) => {}
        }
    }
}

pub fn keep_first_of_each(names: &mut Vec<String>) {
    if names.len() > 1 {
        let mut seen = HashSet::default();
        let mut first = names.iter().map(|name| seen.insert(name.as_str())).collect::<Vec<_>>().into_iter();
        names.retain(|_| first.next().unwrap_or(true));
    }
}

/// Each kernel's parameters, from the most detailed description in the payload.
pub fn signatures(payload: View) -> Result<Signatures> {
    let mut all = Signatures::default();
    leaves(payload, &mut |format, _, leaf| {
        let found = match (format, embedded_spirv(format, leaf)?) {
            (_, Some(spirv)) => spirv::signatures(spirv)?,
            (Format::Bitcode, _) => bitcode::signatures(leaf)?,
            (Format::Ptx, _) => ptx::signatures(leaf)?,
            (Format::Cubin, _) => cubin::signatures(leaf)?,
            (Format::Hsaco, _) => amd::signatures(leaf)?,
            (Format::Zebin, _) => intel::zebin_signatures(leaf)?,
            (Format::IntelCpu, _) => intel::cpu_signatures(leaf)?,
            _ => Signatures::default(),
        };
        // A cubin and a zebin know sizes only, so any other description replaces theirs.
        let sizes_only = matches!(format, Format::Cubin | Format::Zebin);
        for (name, signature) in found {
            if !sizes_only || !all.contains_key(&name) {
                all.insert(name, signature);
            }
        }
        Ok(())
    })?;
    Ok(all)
}

/// What a kernel's PTX shows of its parameters and shared memory; `None` if the payload has no PTX of it.
pub fn ptx_usage(payload: View, kernel: &str) -> Result<Option<ptx::Usage>> {
    let mut usage = None;
    leaves(payload, &mut |format, _, leaf| {
        if format == Format::Ptx && usage.is_none() {
            usage = ptx::Usage::of(&ptx::items(&ptx::code(leaf))?, kernel);
        }
        Ok(())
    })?;
    Ok(usage)
}

/// Reads whatever [`Summary::of`] skipped and can still be checked.
pub fn verify(payload: View) -> Result<()> {
    match Format::sniff(payload.bytes) {
        Format::Spirv => spirv::verify(payload),
        _ => Ok(()),
    }
}

/// Whether a payload holds SPIR-V or PTX.
pub fn has_text(payload: View) -> Result<bool> {
    let mut has_text = false;
    leaves(payload, &mut |format, _, leaf| {
        if let Some(module) = embedded_spirv(format, leaf)? {
            spirv::verify(module)?;
            has_text = true;
        }
        has_text |= format == Format::Ptx;
        Ok(())
    })?;
    Ok(has_text)
}

/// Hands over the SPIR-V assembly or PTX of a payload in whole lines, since it can be ten times as large.
pub fn write_text(payload: View, write: &mut dyn FnMut(&str)) -> Result<()> {
    let mut previous = None;
    leaves(payload, &mut |format, _, leaf| {
        let module = embedded_spirv(format, leaf)?;
        let Some(source) = module.or((format == Format::Ptx).then_some(leaf)) else { return Ok(()) };
        // Each member of an Intel archive keeps the same SPIR-V.
        let hash = fingerprint::Hash::of_bytes(source.bytes);
        match previous.replace(hash) {
            Some(previous) if previous == hash => return Ok(()),
            Some(_) => write("\n"),
            None => {}
        }
        match module {
            Some(module) => spirv::disassemble(module, write)?,
            None => write(&ptx::source(leaf)),
        }
        Ok(())
    })
}
