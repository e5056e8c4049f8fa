//! Each kernel's parameters, from the most detailed description in a payload.

use super::spirv::Members;
use super::{Leaf, amd, bitcode, cubin, intel, ptx, read_leaves, spirv};
use crate::model::{Format, Signatures};
use imgtool_base::{Result, View};

/// The signatures of `kernels`, with the members of structs and pointees, which a launch checks its arguments against.
pub fn signatures(payload: View, kernels: &[String]) -> Result<Signatures> {
    let mut reader = SignatureReader { members: Members::Listed, ..SignatureReader::new(kernels) };
    read_leaves(payload, |leaf| reader.add(leaf))?;
    Ok(reader.finish())
}

/// By default it skips the members of types, since a listing shows only their names.
pub struct SignatureReader<'k> {
    members: Members,
    /// The kernels that no leaf has described yet.
    missing: Vec<&'k String>,
    detailed: Signatures,
    /// From formats that record only the sizes of parameters.
    sizes_only: Signatures,
}

impl<'k> SignatureReader<'k> {
    pub(super) fn new(kernels: &'k [String]) -> Self {
        let (members, detailed, sizes_only) = Default::default();
        SignatureReader { members, missing: kernels.iter().collect(), detailed, sizes_only }
    }

    pub fn add(&mut self, leaf: &Leaf) -> Result<()> {
        match (&leaf.new_spirv, leaf.format) {
            (Some(module), _) => self.detailed.extend(spirv::signatures(module, self.members)?),
            // SPIR-V describes parameters in more detail than the code that was compiled from it.
            _ if leaf.has_spirv => {}
            (_, Format::Bitcode) => self.detailed.extend(bitcode::signatures(leaf.data)?),
            (_, Format::Ptx) => self.detailed.extend(ptx::signatures(leaf.data)?),
            (_, Format::Hsaco) => self.detailed.extend(amd::signatures(leaf.data)?),
            (_, Format::IntelCpu) => self.detailed.extend(bitcode::signatures(intel::embedded_bitcode(leaf.data)?)?),
            (_, Format::Cubin) => self.fill_gaps(|| cubin::signatures(leaf.data))?,
            (_, Format::Zebin) => self.fill_gaps(|| intel::zebin_signatures(leaf.data))?,
            _ => {}
        }
        Ok(())
    }

    /// Most leaves repeat the kernels of the first, so `read` is called only while one is missing.
    fn fill_gaps(&mut self, read: impl FnOnce() -> Result<Signatures>) -> Result<()> {
        self.missing.retain(|&kernel| !self.detailed.contains_key(kernel) && !self.sizes_only.contains_key(kernel));
        if !self.missing.is_empty() {
            for (name, signature) in read()? {
                self.sizes_only.entry(name).or_insert(signature);
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> Signatures {
        for (name, signature) in self.sizes_only {
            self.detailed.entry(name).or_insert(signature);
        }
        self.detailed
    }
}
