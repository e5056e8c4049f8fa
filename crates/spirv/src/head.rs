//! Reads facts from the first instructions of a module, without parsing its functions.

use super::Linkage;
use super::source::InstructionSet;
use super::words::{HEADER_SIZE, MAGIC, Parser};
use foldhash::HashSet;
use imgtool_base::{Result, View};
use rspirv::spirv::{Capability, Decoration, Op};

/// The kernels of a module, for a listing.
#[derive(Debug, Default)]
pub struct Head {
    pub kernels: Vec<String>,
    /// How many of the kernels are ESIMD.
    pub esimd_kernels: usize,
    /// Whether any function is ESIMD, including those that are not kernels.
    pub has_esimd: bool,
    /// Whether it was compiled with `-g`.
    pub has_debug_information: bool,
}

/// Reads up to the entry points. If the module may have ESIMD code, it reads the decorations too.
pub fn read(module: View) -> Result<Head> {
    let mut kernels = Vec::new();
    let mut entry_points = Vec::new();
    let mut esimd_functions = HashSet::default();
    let mut may_have_esimd = false;
    let mut has_memory_model = false;
    let mut has_debug_information = false;

    let mut parser = Parser::new(module)?;
    while let Some(raw) = parser.next_instruction()? {
        match raw.op() {
            Some(Op::Capability) => may_have_esimd |= raw.word(0) == Capability::VectorComputeINTEL as u32,
            Some(Op::ExtInstImport) if !has_memory_model => has_debug_information |= is_debug_set(&raw.string(1)),
            Some(Op::MemoryModel) => has_memory_model = true,
            Some(Op::EntryPoint) => {
                entry_points.push(raw.id(1));
                kernels.push(raw.string(2).into_owned());
            }
            Some(Op::Decorate) if raw.word(1) == Decoration::VectorComputeFunctionINTEL as u32 => {
                esimd_functions.insert(raw.id(0));
            }
            Some(Op::Function) => break,
            _ if has_memory_model && !may_have_esimd => break,
            _ => {}
        }
    }
    if !has_memory_model {
        return Err(module.error(HEADER_SIZE, "the SPIR-V has no memory model"));
    }
    let esimd_kernels = entry_points.iter().filter(|id| esimd_functions.contains(id)).count();
    Ok(Head { kernels, esimd_kernels, has_esimd: !esimd_functions.is_empty(), has_debug_information })
}

fn is_debug_set(name: &str) -> bool {
    InstructionSet::from_name(name).is_debug() && name.to_lowercase().contains("debug")
}

/// Whether a module has an import whose name satisfies `is_wanted`.
pub fn has_import(module: View, is_wanted: impl Fn(&str) -> bool) -> Result<bool> {
    let mut parser = Parser::new(module)?;
    while let Some(raw) = parser.next_instruction()?.filter(|raw| !raw.is(Op::Function)) {
        if Linkage::parse(raw).is_some_and(|linkage| linkage.is_import && is_wanted(&linkage.name)) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The first module in `data`. `ld -r` concatenates several.
pub fn extent(data: View) -> View {
    let mut end = HEADER_SIZE;
    while !data.rest(end).starts_with(MAGIC) {
        // The high half of an instruction's first word is its length in words.
        match data.u16(end + 2) {
            Ok(length @ 1..) => end += 4 * u64::from(length),
            _ => return data,
        }
    }
    data.slice(0, end, "the module").unwrap_or(data)
}
