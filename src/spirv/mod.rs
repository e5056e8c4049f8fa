//! SPIR-V, read by a walk over words that needs to know only the opcodes it asks about.
//! Modules from newer compilers, with opcodes and capabilities unknown here, read like any other.

mod calls;
mod declarations;
pub mod grammar;
pub mod layout;
mod text;

pub use calls::constant_readers;
pub use declarations::{Declarations, signatures};
pub use text::{Printer, disassemble};

use crate::base::error::Result;
use crate::base::view::{View, text, until_nul};
use crate::format::payload::Summary;
use crate::model::format::Esimd;
use rspirv::spirv::{Capability, Decoration, Op};
use std::borrow::Cow;
use std::collections::HashSet;

pub const MAGIC: &[u8] = b"\x03\x02\x23\x07";
const HEADER: u64 = 20;
/// The number that Intel's compiler used for `HostAccessINTEL` before the extension was published.
pub const DRAFT_HOST_ACCESS: u32 = 6147;

#[derive(Clone, Copy)]
pub struct Instruction<'a> {
    pub opcode: u16,
    /// The words after the first.
    pub operands: &'a [[u8; 4]],
}

impl<'a> Instruction<'a> {
    #[inline]
    pub fn op(self) -> Option<Op> {
        grammar::op(self.opcode.into())
    }

    /// Its opcode's name without `Op`; empty if that is unknown.
    pub fn name(self) -> &'static str {
        grammar::of(self.opcode.into()).map_or("", |grammar| grammar.opname)
    }

    pub fn is(self, op: Op) -> bool {
        u32::from(self.opcode) == op as u32
    }

    pub fn size(self) -> u64 {
        4 + 4 * self.operands.len() as u64
    }

    /// An operand word. A missing one reads as 0, which is never a valid id.
    pub fn word(self, index: usize) -> u32 {
        self.operands.get(index).map_or(0, |word| u32::from_le_bytes(*word))
    }

    pub fn words(self, from: usize) -> impl Iterator<Item = u32> + 'a {
        self.operands.iter().skip(from).map(|word| u32::from_le_bytes(*word))
    }

    pub fn string_bytes(self, from: usize) -> &'a [u8] {
        until_nul(self.operands.get(from..).unwrap_or_default().as_flattened())
    }

    pub fn string(self, from: usize) -> Cow<'a, str> {
        text(self.string_bytes(from))
    }
}

pub struct Instructions<'a> {
    module: View<'a>,
    rest: &'a [[u8; 4]],
}

pub fn instructions(module: View) -> Result<Instructions> {
    module.slice(0, HEADER, "the SPIR-V header")?;
    match module.rest(HEADER).bytes.as_chunks() {
        (rest, []) => Ok(Instructions { module, rest }),
        _ => Err(module.error(module.len(), "the SPIR-V ends in the middle of a word")),
    }
}

impl<'a> Iterator for Instructions<'a> {
    type Item = Result<Instruction<'a>>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let first = u32::from_le_bytes(*self.rest.first()?);
        let length = (first >> 16) as usize;
        let Some(operands) = self.rest.get(1..length) else {
            let at = self.module.len() - 4 * std::mem::take(&mut self.rest).len() as u64;
            let fault = if length == 0 { "has a length of zero" } else { "runs past the end of the module" };
            return Some(Err(self.module.error(at, format_args!("a SPIR-V instruction {fault}"))));
        };
        self.rest = &self.rest[length..];
        Some(Ok(Instruction { opcode: first as u16, operands }))
    }
}

/// Stops after the entry points, unless the module has ESIMD code and its decorations matter.
pub fn summary(module: View) -> Result<Summary> {
    let (mut kernels, mut entry_points) = (Vec::new(), Vec::new());
    let mut has_vector_code = false;
    let mut vector_functions = HashSet::new();
    let mut has_memory_model = false;
    for instruction in instructions(module)? {
        let instruction = instruction?;
        match instruction.op() {
            Some(Op::Capability) => has_vector_code |= instruction.word(0) == Capability::VectorComputeINTEL as u32,
            Some(Op::MemoryModel) => has_memory_model = true,
            Some(Op::EntryPoint) => {
                entry_points.push(instruction.word(1));
                kernels.push(instruction.string(2).into_owned());
            }
            Some(Op::Decorate) if instruction.word(1) == Decoration::VectorComputeFunctionINTEL as u32 => {
                vector_functions.insert(instruction.word(0));
            }
            Some(Op::Function) => break,
            _ if has_memory_model && !has_vector_code => break,
            _ => {}
        }
    }
    if !has_memory_model {
        return Err(module.error(HEADER, "the SPIR-V has no memory model"));
    }
    let esimd = match vector_functions.is_empty() {
        true => Some(Esimd::Scalar),
        // A library of ESIMD functions could be for either kind of kernel.
        false if entry_points.is_empty() => None,
        false if entry_points.iter().all(|id| vector_functions.contains(id)) => Some(Esimd::Esimd),
        false => Some(Esimd::Mixed),
    };
    Ok(Summary { kernels: Some(kernels), esimd, ..Summary::default() })
}

/// Checks that the instructions tile the module, and that no function is missing or cut short.
pub fn verify(module: View) -> Result<()> {
    let mut undefined = foldhash::HashSet::default();
    let mut is_in_function = false;
    for instruction in instructions(module)? {
        let instruction = instruction?;
        if instruction.is(Op::EntryPoint) {
            undefined.insert(instruction.word(1));
        } else if instruction.is(Op::Function) {
            is_in_function = true;
            undefined.remove(&instruction.word(1));
        } else if instruction.is(Op::FunctionEnd) {
            is_in_function = false;
        }
    }
    if is_in_function || !undefined.is_empty() {
        return Err(module.error(module.len(), "the SPIR-V ends before all its functions do"));
    }
    Ok(())
}

/// The module at the start of `data`. `ld -r` puts several back to back.
pub fn extent(data: View) -> View {
    let mut end = HEADER;
    while !data.rest(end).starts_with(MAGIC) {
        match data.u16(end + 2) {
            Ok(length @ 1..) => end += 4 * u64::from(length),
            _ => return data,
        }
    }
    data.slice(0, end, "").unwrap_or(data)
}

/// Whether an extended instruction set has no effect on what the code does.
pub fn is_debug_set(name: &str) -> bool {
    name.contains("DebugInfo")
        || name == "SPIRV.debug"
        || name.starts_with("NonSemantic.") && name != "NonSemantic.DebugPrintf"
}

pub fn has_debug_information(module: View) -> Result<bool> {
    let mut header =
        instructions(module)?.map_while(Result::ok).take_while(|instruction| !instruction.is(Op::MemoryModel));
    Ok(header.any(|instruction| {
        instruction.is(Op::ExtInstImport)
            && instruction.string(1).to_lowercase().contains("debug")
            && is_debug_set(&instruction.string(1))
    }))
}
