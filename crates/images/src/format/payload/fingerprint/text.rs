//! Kernels as text that is fit to be compared: only what each reaches, with stable names.

use super::ptx_text;
use crate::format::payload::read_leaves;
use crate::model::format::Format;
use foldhash::{HashMap, HashSet};
use imgtool_base::code::KernelCode;
use imgtool_base::error::Result;
use imgtool_base::view::View;
use imgtool_spirv::kernel_text;

/// The code of each of `names` that the payload has as SPIR-V or PTX, from the first leaf that has it.
pub fn kernels(payload: View, names: &HashSet<&str>) -> Result<HashMap<String, KernelCode>> {
    let mut texts = HashMap::default();
    read_leaves(payload, |leaf| {
        let is_missing = |name: &str| names.contains(name) && !texts.contains_key(name);
        let found = match &leaf.new_spirv {
            Some(module) => kernel_text::of_each(module, is_missing)?,
            None if leaf.format == Format::Ptx => ptx_text::of_each(leaf.data, is_missing)?,
            None => return Ok(()),
        };
        texts.extend(found);
        Ok(())
    })?;
    Ok(texts)
}
