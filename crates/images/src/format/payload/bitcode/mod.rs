//! LLVM bitcode: the triple, and the functions that have a kernel's calling convention.

mod attributes;
mod codes;
mod module;
mod outline;
mod stream;
mod types;

pub use outline::outlines;

use super::PayloadSummary;
use crate::model::signature::Signatures;
use crate::model::target::Target;
use codes::function;
use imgtool_base::error::Result;
use imgtool_base::limits::Budget;
use imgtool_base::view::View;
use memchr::memmem;
use module::{Detail, Module};
use stream::Block;

pub const MAGIC: &[u8] = b"BC\xc0\xde";
/// The magic number of a wrapper header, which gives the offset and size of the bitcode.
pub(crate) const WRAPPER_MAGIC: &[u8] = b"\xde\xc0\x17\x0b";

/// The fields of the wrapper.
mod wrapper {
    pub(crate) const OFFSET: u64 = 8;
    pub(super) const SIZE: u64 = 12;
}

/// Blocks start and end at words of this many bytes.
const WORD: u64 = 4;

/// The top-level blocks of the first bitcode file in `data`, and what follows that file.
fn top_level(mut data: View) -> Result<(Vec<Block>, View)> {
    if data.starts_with(WRAPPER_MAGIC) {
        data = data.slice(data.size32(wrapper::OFFSET)?, data.size32(wrapper::SIZE)?, "the wrapped bitcode")?;
    }
    let mut rest = data.rest(MAGIC.len() as u64);
    let mut blocks = Vec::new();
    // Linkers pad with zeros, and `ar` with a newline.
    while rest.len() >= WORD && !rest.starts_with(MAGIC) && !rest.starts_with(&[0]) {
        let (block, after) = Block::outermost(rest)?;
        blocks.push(block);
        rest = after;
    }
    Ok((blocks, rest))
}

/// The bitcode file at the start of `data`. `ld -r` puts several back to back.
pub fn extent(data: View) -> Result<View> {
    let (_, rest) = top_level(data)?;
    data.slice(0, rest.offset - data.offset, "the bitcode")
}

pub fn summary(payload: View) -> Result<PayloadSummary> {
    let module = Module::parse(payload, Detail::Names)?;
    // Older NVPTX modules mark kernels in metadata instead, so finding none proves nothing there.
    let is_unknown = module.kernels.is_empty() && Target::of_triple(&module.triple).is_nvptx();
    let kernels = if is_unknown { None } else { Some(module.kernel_names()?) };
    Ok(PayloadSummary { kernels, triple: Some(module.triple), ..PayloadSummary::default() })
}

pub fn signatures(payload: View) -> Result<Signatures> {
    let module = Module::parse(payload, Detail::Types)?;
    let budget = Budget::references(payload.len());
    let mut signatures = Signatures::default();
    for (name, kernel) in module.kernel_names()?.into_iter().zip(&module.kernels) {
        let params = module.params(kernel);
        budget.spend(params.len() as u64)?;
        signatures.insert(name, params.into());
    }
    Ok(signatures)
}

const ATOMIC_LOAD: u64 = 41;
const COMPARE_EXCHANGE: u64 = 46;
/// Parts of the names of built-in functions for atomic loads and compare-and-swap.
const BUILT_INS: [&str; 5] = ["atomic_load", "AtomicLoad", "cmpxchg", "compare_exchange", "AtomicCompareExchange"];

/// Whether any function has a volatile load, an atomic load or a compare-and-swap.
pub fn may_poll(payload: View) -> Result<bool> {
    let mut module = Module::parse(payload, Detail::Types)?;
    if BUILT_INS.iter().any(|name| memmem::find(module.strings.bytes, name.as_bytes()).is_some()) {
        return Ok(true);
    }
    for mut body in module.bodies {
        while let Some(instruction) = body.next_record(&mut module.info)? {
            let is_volatile_load = instruction.code == function::LOAD && instruction.fields.last() == Some(&1);
            if is_volatile_load || matches!(instruction.code, ATOMIC_LOAD | COMPARE_EXCHANGE) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
