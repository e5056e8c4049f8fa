//! Each kernel's parameters, from the most detailed description in a payload.

use super::spirv::{self, Members};
use super::{Leaf, embedded_spirv, leaves, read_leaves, reader};
use crate::model::format::Format;
use crate::model::signature::Signatures;
use imgtool_base::error::Result;
use imgtool_base::view::View;

/// The signatures of `kernels`, with the members of structs and pointees, which a launch checks its arguments against.
pub fn signatures(payload: View, kernels: &[String]) -> Result<Signatures> {
    let mut reader = SignatureReader { members: Members::Listed, ..SignatureReader::for_listing() };
    read_leaves(payload, |leaf| reader.add(leaf))?;
    reader.fill_gaps(payload, kernels)?;
    Ok(reader.all)
}

/// Gathers signatures from one leaf after another.
pub struct SignatureReader {
    members: Members,
    /// Whether a leaf was deferred because its format records only the sizes of parameters.
    has_deferred: bool,
    pub all: Signatures,
}

fn knows_only_sizes(format: Format) -> bool {
    matches!(format, Format::Cubin | Format::Zebin)
}

impl SignatureReader {
    /// A listing shows only the names of types.
    pub(crate) fn for_listing() -> SignatureReader {
        SignatureReader { members: Members::Skipped, has_deferred: false, all: Signatures::default() }
    }

    pub fn add(&mut self, leaf: &Leaf) -> Result<()> {
        match (&leaf.new_spirv, reader(leaf.format)) {
            (Some(module), _) => self.all.extend(spirv::signatures(module, self.members)?),
            _ if leaf.has_spirv => {}
            _ if knows_only_sizes(leaf.format) => self.has_deferred = true,
            (None, Some(reader)) => self.all.extend((reader.signatures)(leaf.data)?),
            (None, None) => {}
        }
        Ok(())
    }

    /// After the last leaf, reads the deferred ones, until each of `kernels` has a signature.
    pub(crate) fn fill_gaps(&mut self, payload: View, kernels: &[String]) -> Result<()> {
        let is_complete = |all: &Signatures| kernels.iter().all(|kernel| all.contains_key(kernel));
        if !self.has_deferred || is_complete(&self.all) {
            return Ok(());
        }
        leaves(payload, &mut |format, _, leaf| {
            let Some(reader) = reader(format).filter(|_| knows_only_sizes(format)) else { return Ok(()) };
            if !is_complete(&self.all) && embedded_spirv(format, leaf)?.is_none() {
                for (name, signature) in (reader.signatures)(leaf)? {
                    self.all.entry(name).or_insert(signature);
                }
            }
            Ok(())
        })
    }
}
