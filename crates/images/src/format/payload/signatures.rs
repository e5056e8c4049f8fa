//! Each kernel's parameters, from the most detailed description in a payload.

use super::leaves::wanted_parts;
use super::spirv::Members;
use super::{Leaf, amd, bitcode, cubin, embedded_spirv, intel, ptx, read_leaves, spirv};
use crate::input::filter::WantedParts;
use crate::model::{Format, Signatures};
use imgtool_base::{Result, View};

/// The signatures of `kernels`, with the members of structs and pointees, which a launch checks its arguments against.
pub fn signatures(payload: View, kernels: &[String]) -> Result<Signatures> {
    let mut reader = SignatureReader { members: Members::Listed, ..SignatureReader::default() };
    read_leaves(payload, |leaf| reader.add(leaf))?;
    reader.fill_gaps(payload, &WantedParts::default(), kernels)?;
    Ok(reader.all)
}

/// By default it skips the members of types, since a listing shows only their names.
#[derive(Default)]
pub struct SignatureReader {
    members: Members,
    /// Whether a leaf was deferred because its format records only the sizes of parameters.
    has_deferred: bool,
    pub all: Signatures,
}

impl SignatureReader {
    pub fn add(&mut self, leaf: &Leaf) -> Result<()> {
        match (&leaf.new_spirv, leaf.format) {
            (Some(module), _) => self.all.extend(spirv::signatures(module, self.members)?),
            // SPIR-V describes parameters in more detail than the code that was compiled from it.
            _ if leaf.has_spirv => {}
            (_, Format::Bitcode) => self.all.extend(bitcode::signatures(leaf.data)?),
            (_, Format::Ptx) => self.all.extend(ptx::signatures(leaf.data)?),
            (_, Format::Hsaco) => self.all.extend(amd::signatures(leaf.data)?),
            (_, Format::IntelCpu) => self.all.extend(bitcode::signatures(intel::embedded_bitcode(leaf.data)?)?),
            (_, Format::Cubin | Format::Zebin) => self.has_deferred = true,
            _ => {}
        }
        Ok(())
    }

    /// After the last leaf, reads the deferred ones, until each of `kernels` has a signature.
    pub(crate) fn fill_gaps(&mut self, payload: View, wanted: &WantedParts, kernels: &[String]) -> Result<()> {
        let is_complete = |all: &Signatures| kernels.iter().all(|kernel| all.contains_key(kernel));
        if !self.has_deferred || is_complete(&self.all) {
            return Ok(());
        }
        if !Format::sniff(payload.bytes).has_parts() {
            return self.add_deferred(payload);
        }
        // The first part usually has every kernel, which spares the decompression of the others.
        for part in wanted_parts(payload, wanted)? {
            part.open(|leaf| self.add_deferred(leaf)).map_err(|error| error.or_at(part.stored.offset))?;
            if is_complete(&self.all) {
                break;
            }
        }
        Ok(())
    }

    fn add_deferred(&mut self, leaf: View) -> Result<()> {
        let signatures = match Format::sniff(leaf.bytes) {
            Format::Cubin => cubin::signatures(leaf)?,
            Format::Zebin if embedded_spirv(Format::Zebin, leaf)?.is_none() => intel::zebin_signatures(leaf)?,
            _ => return Ok(()),
        };
        for (name, signature) in signatures {
            self.all.entry(name).or_insert(signature);
        }
        Ok(())
    }
}
