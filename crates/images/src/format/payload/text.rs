//! The payloads that have a text form: SPIR-V and PTX.

use super::leaves::wanted_leaves;
use super::{embedded_spirv, leaves, ptx};
use crate::input::filter::WantedParts;
use crate::model::Format;
use foldhash::HashMap;
use imgtool_base::hash::Hash;
use imgtool_base::{Result, View};
use imgtool_spirv as spirv;
use imgtool_spirv::{Module, TextStyle};

/// Streams a payload's SPIR-V assembly or PTX to `write` in whole lines, since the text can be ten times as large as
/// the payload.
pub fn write_text(payload: View, wanted: &WantedParts, style: TextStyle, write: &mut dyn FnMut(&str)) -> Result<()> {
    let mut is_first = true;
    each_text(payload, wanted, |text| {
        if !is_first {
            write("\n");
        }
        match text {
            Text::Spirv(module) => spirv::disassemble(module, style, write),
            Text::Ptx(leaf) => write(&ptx::source(leaf)),
        }
        is_first = false;
    })
}

/// How many modules [`write_text`] writes.
pub fn count_texts(payload: View, wanted: &WantedParts) -> Result<usize> {
    let mut count = 0;
    each_text(payload, wanted, |_| count += 1)?;
    Ok(count)
}

enum Text<'a> {
    Spirv(&'a Module<'a>),
    Ptx(View<'a>),
}

/// Visits each wanted leaf that has a text form, skipping consecutive duplicates.
fn each_text(payload: View, wanted: &WantedParts, mut visit: impl FnMut(Text)) -> Result<()> {
    let mut previous = None;
    let mut is_new = |code: View| {
        let hash = Some(Hash::of_bytes(code.bytes));
        std::mem::replace(&mut previous, hash) != hash
    };
    wanted_leaves(payload, wanted, &mut |format, _, leaf| {
        match embedded_spirv(format, leaf)? {
            Some(module) if is_new(module) => visit(Text::Spirv(&Module::parse(module)?)),
            None if format == Format::Ptx && is_new(leaf) => visit(Text::Ptx(leaf)),
            _ => {}
        }
        Ok(())
    })
}

/// What the PTX of a payload shows of each kernel's parameters and shared memory. If several PTX modules define a
/// kernel, the first is used.
pub fn ptx_usages(payload: View) -> Result<HashMap<String, ptx::Usage>> {
    let mut usages = HashMap::default();
    leaves(payload, &mut |format, _, leaf| {
        if format == Format::Ptx {
            let code = ptx::code(leaf);
            for (kernel, usage) in ptx::Usage::of_kernels(&ptx::statements(&code)?) {
                usages.entry(kernel.to_owned()).or_insert(usage);
            }
        }
        Ok(())
    })?;
    Ok(usages)
}
