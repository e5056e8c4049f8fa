//! A hash for each kernel, of its own code and of the code that it reaches. It ignores what varies between builds: ids,
//! order, names and debug information.

mod image;
mod machine_code;
mod ptx;
pub mod text;

pub use image::ImageFingerprint;
pub(crate) use image::ImageHasher;

use super::{GLOBAL_OFFSET_SUFFIX, Leaf, intel, read_leaves};
use crate::model::Format;
use foldhash::HashMap;
use imgtool_base::graph::Graph;
use imgtool_base::hash::Hash;
use imgtool_base::{Result, View};
use imgtool_spirv as spirv;
use machine_code::MachineCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The key of code that is for no particular architecture.
pub const GENERIC: &str = "generic";

/// The hashes of one kernel's code, by architecture.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Fingerprint {
    /// The hashes of the kernel's SPIR-V or PTX.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub ir: BTreeMap<String, String>,
    /// The hashes of its machine code, or of the whole payload if the format does not separate the kernels.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub binary: BTreeMap<String, String>,
    /// The hash of any other code under its name: the entry point that wraps it in SPIR-V, its variant with a global
    /// offset on NVIDIA and AMD, and a second copy for the same architecture.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other_code: Option<String>,
    /// The size of the code that it reaches, summed over all forms.
    pub size: u64,
}

/// Stands for a hash that a saved listing lacks, although the code was there.
pub const MISSING: &str = "";

impl Fingerprint {
    /// The best hash for an architecture. Machine code can change when another kernel does, so IR is preferred.
    pub fn of_arch(&self, arch: &str) -> Option<&str> {
        let binary = self.binary.get(arch).filter(|_| !self.ir.contains_key(GENERIC));
        let any_ir = self.ir.values().next();
        self.ir.get(arch).or(binary).or(any_ir).map(String::as_str)
    }
}

/// The fingerprint of each of `names`, in order. `arch` labels a payload that has no parts.
pub fn fingerprints(payload: View, names: &[&str], arch: Option<&str>) -> Result<Vec<Fingerprint>> {
    let mut reader = FingerprintReader::new(names, arch);
    read_leaves(payload, |leaf| reader.add(leaf).map(drop))?;
    Ok(reader.finish())
}

/// The code of one kernel in one leaf: its own machine code, or the IR that it reaches.
pub struct KernelBody {
    /// The index of its name.
    pub kernel: usize,
    pub hash: Hash,
    pub size: u64,
}

/// Gathers fingerprints from one leaf after another.
pub struct FingerprintReader<'n> {
    names: &'n [&'n str],
    /// The index of each name in `names` and in `all`.
    indexes: HashMap<&'n str, usize>,
    all: Vec<Fingerprint>,
    own_sizes: Vec<Option<u64>>,
    other_code: Vec<Option<Hash>>,
    default_arch: &'n str,
    has_spirv: bool,
    /// Whether SPIR-V and PTX are left unhashed. Machine code is always read, since that finds its damage.
    pub omits_ir: bool,
    /// The hash of the IR that belongs to none of the names.
    pub(crate) unowned_ir: Hash,
    /// For each architecture, the hash of the machine code and data that is no kernel's own.
    shared_code: BTreeMap<String, Hash>,
    /// The kernels' code in the leaf that was added last.
    pub latest_bodies: Vec<KernelBody>,
}

impl<'n> FingerprintReader<'n> {
    pub fn new(names: &'n [&'n str], arch: Option<&'n str>) -> Self {
        FingerprintReader {
            names,
            indexes: names.iter().copied().zip(0..).collect(),
            all: vec![Fingerprint::default(); names.len()],
            own_sizes: vec![None; names.len()],
            other_code: vec![None; names.len()],
            default_arch: arch.unwrap_or(GENERIC),
            has_spirv: false,
            omits_ir: false,
            unowned_ir: Hash::default(),
            shared_code: BTreeMap::new(),
            latest_bodies: Vec::new(),
        }
    }

    /// Returns the kernels' own machine code in the leaf.
    pub fn add<'l>(&mut self, leaf: &Leaf<'l>) -> Result<Vec<View<'l>>> {
        let arch = leaf.arch.unwrap_or(self.default_arch);
        self.latest_bodies.clear();
        if let Some(module) = leaf.new_spirv.as_ref().filter(|_| !self.omits_ir) {
            self.add_ir(GENERIC, &spirv::fingerprint::graph(module)?, leaf)?;
            self.has_spirv = true;
        }
        match leaf.format {
            Format::Spirv => {}
            Format::IntelLegacy if leaf.has_spirv && intel::is_ir_wrapper(leaf.data)? => {}
            Format::Ptx if self.omits_ir => {}
            Format::Ptx => {
                let code = super::ptx::code(leaf.data);
                let statements = super::ptx::statements(&code)?;
                self.unowned_ir.include(ptx::hash_of_directives(&statements));
                self.add_ir(arch, &super::ptx::hashed_call_graph(&statements, ptx::hash_of_statement), leaf)?;
            }
            _ => return self.add_machine_code(arch, leaf),
        }
        Ok(Vec::new())
    }

    fn add_ir(&mut self, arch: &str, graph: &Graph, leaf: &Leaf) -> Result<()> {
        graph.walk(leaf.data.len(), |root| match self.indexes.get(root.name) {
            // If there are several SPIR-V modules, the first gives the kernel's hash.
            Some(&index) if self.has_spirv && leaf.format != Format::Ptx => {
                if self.all[index].ir.get(arch) != Some(&root.hash.to_hex()) {
                    self.add_other_code(index, root.hash);
                }
            }
            Some(&index) => {
                if let Some(earlier) = replace(&mut self.all[index].ir, arch, root.hash) {
                    self.add_other_code(index, earlier);
                }
                self.all[index].size += root.size;
                self.latest_bodies.push(KernelBody { kernel: index, hash: root.hash, size: root.size });
            }
            None => self.add_unlisted(root.name, root.hash, leaf.format),
        })
    }

    /// Adds a function that is not among the names. In SPIR-V, nothing can call it from outside.
    fn add_unlisted(&mut self, name: &str, hash: Hash, format: Format) {
        if let Some(&index) = name.strip_suffix(GLOBAL_OFFSET_SUFFIX).and_then(|kernel| self.indexes.get(kernel)) {
            self.add_other_code(index, hash);
        } else if self.names.is_empty() || format == Format::Ptx {
            self.unowned_ir.include(hash);
        }
    }

    fn add_machine_code<'l>(&mut self, arch: &str, leaf: &Leaf<'l>) -> Result<Vec<View<'l>>> {
        let code = MachineCode::read(leaf, |name| self.indexes.contains_key(name))?;
        for name in self.names {
            let own = match code.kernels.get(*name) {
                Some(own) => own.bytes,
                // If the format does not separate the kernels, only the shared code is hashed.
                None if code.kernels.is_empty() => &[],
                None => continue,
            };
            let index = self.indexes[name];
            let hash = Hash::of_bytes(own);
            if !own.is_empty() {
                self.latest_bodies.push(KernelBody { kernel: index, hash, size: own.len() as u64 });
                *self.own_sizes[index].get_or_insert(0) += own.len() as u64;
            }
            if let Some(earlier) = replace(&mut self.all[index].binary, arch, hash) {
                self.add_other_code(index, earlier);
            }
            self.all[index].size += own.len() as u64;
        }
        self.shared_code.insert(arch.to_owned(), code.shared_code);
        for (name, variant) in &code.offset_variants {
            self.add_unlisted(name, Hash::of_bytes(variant.bytes), leaf.format);
        }
        Ok(code.kernels.into_values().chain(code.offset_variants.into_values()).collect())
    }

    fn add_other_code(&mut self, index: usize, hash: Hash) {
        self.other_code[index].get_or_insert_default().include(hash);
    }

    /// The bytes of each name's own machine code in all the leaves, or `None` where no leaf separates it.
    pub fn own_sizes(&self) -> Vec<Option<u64>> {
        self.own_sizes.clone()
    }

    /// Returns the fingerprints in the order of the names.
    pub fn finish(mut self) -> Vec<Fingerprint> {
        for (Fingerprint { ir, binary, other_code, .. }, other) in self.all.iter_mut().zip(self.other_code) {
            *other_code = other.map(Hash::to_hex);
            for (arch, hash) in binary {
                // Without IR to say what a kernel reaches, all shared code has to count.
                if !ir.contains_key(GENERIC) && !ir.contains_key(arch) {
                    *hash += &self.shared_code[arch].to_hex();
                }
            }
        }
        self.all
    }
}

/// Sets the hash of an architecture. If this replaces a different hash, returns a hash of the old one.
fn replace(hashes: &mut BTreeMap<String, String>, arch: &str, hash: Hash) -> Option<Hash> {
    let earlier = hashes.insert(arch.to_owned(), hash.to_hex())?;
    (earlier != hashes[arch]).then(|| Hash::of_bytes(earlier.as_bytes()))
}
