//! A hash for each kernel, of its own code and of what it reaches, without the noise of a build:
//! ids, order, names and debug information.

mod graph;
mod ptx;
mod spirv;
pub mod text;

pub use graph::Hash;

use super::elf::Elf;
use super::{embedded_spirv, intel, leaves};
use crate::base::error::Result;
use crate::base::limits::Budget;
use crate::base::view::View;
use crate::model::format::Format;
use graph::Graph;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The key of code that is for no particular architecture.
pub const GENERIC: &str = "generic";

/// Hashes, by architecture.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Fingerprint {
    /// Of the kernel's SPIR-V or PTX.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub ir: BTreeMap<String, String>,
    /// Of its machine code, or of the whole payload where kernels cannot be told apart.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub binary: BTreeMap<String, String>,
    /// The bytes that it reaches, in all forms.
    pub size: u64,
}

impl Fingerprint {
    /// The best hash for an architecture. Machine code can change with a neighbour's, so it is the last resort.
    pub fn of_arch(&self, arch: &str) -> Option<&str> {
        let any_ir = || self.ir.values().next();
        self.ir
            .get(arch)
            .or_else(|| self.binary.get(arch).filter(|_| !self.ir.contains_key(GENERIC)))
            .or_else(any_ir)
            .map(String::as_str)
    }
}

/// The fingerprint of each of `names`, in order. `arch` labels a payload that has no parts.
pub fn fingerprints(payload: View, names: &[&str], arch: Option<&str>) -> Result<Vec<Fingerprint>> {
    let places: foldhash::HashMap<&str, usize> = names.iter().copied().zip(0..).collect();
    let mut all = vec![Fingerprint::default(); names.len()];
    let mut has_spirv = false;
    let mut surroundings = BTreeMap::new();
    leaves(payload, &mut |format, label, leaf| {
        let mut record = |is_ir: bool, arch: &str, name: &str, hash: Hash, size: u64| {
            if let Some(fingerprint) = places.get(name).map(|&place| &mut all[place]) {
                if is_ir { &mut fingerprint.ir } else { &mut fingerprint.binary }
                    .insert(arch.to_owned(), format!("{:016x}", hash.0));
                fingerprint.size += size;
            }
        };
        let arch = label.or(arch).unwrap_or(GENERIC);
        let mut record_graph = |arch, graph: Graph| {
            graph.walk(leaf.len(), |name, hash, reached| {
                record(true, arch, name, hash, reached.iter().map(|&node| graph.nodes[node].size).sum())
            })
        };
        // Each member of an Intel archive keeps the same SPIR-V.
        if let Some(module) = embedded_spirv(format, leaf)?.filter(|_| !std::mem::replace(&mut has_spirv, true)) {
            record_graph(GENERIC, spirv::Reader::read(module)?.into_graph().0)?;
        }
        match format {
            Format::Spirv => {}
            Format::Ptx => record_graph(arch, ptx::graph(&super::ptx::items(&super::ptx::code(leaf))?))?,
            _ => {
                let (own, shared) = machine_code(format, leaf, &|name| places.contains_key(name))?;
                let own: foldhash::HashMap<_, _> = own.into_iter().collect();
                for name in names.iter().filter(|name| own.is_empty() || own.contains_key(**name)) {
                    let code = own.get(*name).copied().unwrap_or_default();
                    record(false, arch, name, Hash::of_bytes(code.bytes), code.len());
                }
                surroundings.insert(arch.to_owned(), shared);
            }
        }
        Ok(())
    })?;
    // Without IR to say what a kernel reaches, everything around it has to count.
    for Fingerprint { ir, binary, .. } in all.iter_mut().filter(|fingerprint| !fingerprint.ir.contains_key(GENERIC)) {
        for (arch, hash) in binary.iter_mut().filter(|(arch, _)| !ir.contains_key(*arch)) {
            *hash += &format!("{:016x}", surroundings[arch].0);
        }
    }
    Ok(all)
}

/// Each kernel's bytes, and a hash of the code and data that any of them may use.
fn machine_code<'a>(
    format: Format,
    leaf: View<'a>,
    is_kernel: &dyn Fn(&str) -> bool,
) -> Result<(Vec<(String, View<'a>)>, Hash)> {
    let elf = match format {
        Format::IntelCpu => Elf::parse(Elf::parse(leaf)?.section(".ocl.obj").unwrap_or(leaf))?,
        Format::Zebin | Format::IntelLegacy | Format::Cubin | Format::Hsaco => Elf::parse(leaf)?,
        _ => return Ok((Vec::new(), Hash::of_bytes(leaf.bytes))),
    };
    let mut functions = intel::gpu_kernels(&elf)?;
    if functions.is_empty() {
        let budget = Budget::references(leaf.len());
        for symbol in elf.symbols()?.into_iter().filter(|symbol| symbol.is_function) {
            let Some(section) = elf.sections.get(usize::from(symbol.section)) else { continue };
            let code = section.data.slice(symbol.value.wrapping_sub(section.address), symbol.size, "a function")?;
            budget.spend(code.len())?;
            functions.push((symbol.name.into_owned(), code));
        }
    }
    let is_twin = |name: &str| name.strip_suffix(super::OFFSET_TWIN).is_some_and(is_kernel);
    let (own, others): (Vec<_>, Vec<_>) =
        functions.into_iter().filter(|(name, _)| !is_twin(name)).partition(|(name, _)| is_kernel(name));
    let is_data = |name: &str| {
        [".rodata", ".lrodata", ".data", ".ldata", ".nv.global.init", ".nv.constant3"]
            .iter()
            .any(|start| name.starts_with(start))
    };
    let data = elf.sections.iter().filter(|section| is_data(&section.name)).map(|section| section.data);
    let mut shared = Hash::default();
    others.iter().map(|(_, code)| *code).chain(data).for_each(|bytes| shared.add_bytes(bytes.bytes));
    Ok((own, shared))
}
