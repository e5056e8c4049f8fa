//! The payloads that have a text form: SPIR-V and PTX.

use super::{Leaf, leaves, ptx, read_leaves};
use crate::base::error::Result;
use crate::base::hash::Hash;
use crate::base::view::View;
use crate::model::format::Format;
use crate::spirv;

pub fn has_text(leaf: &Leaf) -> bool {
    leaf.has_spirv || leaf.format == Format::Ptx
}

/// Hands over the SPIR-V assembly or PTX of a payload in whole lines, since it can be ten times as large.
pub fn write_text(payload: View, write: &mut dyn FnMut(&str)) -> Result<()> {
    let mut is_first = true;
    let mut previous_ptx = None;
    read_leaves(payload, |leaf| {
        let ptx = (leaf.format == Format::Ptx).then(|| Hash::of_bytes(leaf.data.bytes));
        let is_new_ptx = ptx.is_some() && ptx != previous_ptx;
        if leaf.new_spirv.is_none() && !is_new_ptx {
            return Ok(());
        }
        if !is_first {
            write("\n");
        }
        match &leaf.new_spirv {
            Some(module) => spirv::disassemble(module, write),
            None => write(&ptx::source(leaf.data)),
        }
        is_first = false;
        previous_ptx = ptx;
        Ok(())
    })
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
