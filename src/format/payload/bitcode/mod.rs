//! LLVM bitcode: the triple, and the functions that have a kernel's calling convention.

mod outline;
mod stream;
mod types;

pub use outline::outlines;

use super::Summary;
use crate::base::error::Result;
use crate::base::limits::Budget;
use crate::base::view::{View, text};
use crate::model::signature::Signatures;
use stream::{Block, BlockInfo, Entry};
use types::Types;

pub const MAGIC: &[u8] = b"BC\xc0\xde";
pub const WRAPPER_MAGIC: &[u8] = b"\xde\xc0\x17\x0b";

const MODULE_BLOCK: u64 = 8;
const ATTRIBUTE_LIST_BLOCK: u64 = 9;
const ATTRIBUTE_GROUP_BLOCK: u64 = 10;
const CONSTANTS_BLOCK: u64 = 11;
const FUNCTION_BLOCK: u64 = 12;
const TYPE_BLOCK: u64 = 17;
const STRING_TABLE_BLOCK: u64 = 23;
const TRIPLE_RECORD: u64 = 2;
const FUNCTION_RECORD: u64 = 8;
/// Variables, functions and aliases.
const GLOBAL_RECORDS: [u64; 3] = [7, FUNCTION_RECORD, 14];
/// PTX, SPIR and AMDGPU.
const KERNEL_CONVENTIONS: [u64; 3] = [71, 76, 91];

#[derive(Default)]
struct Module<'a> {
    triple: String,
    kernels: Vec<Kernel>,
    types: Types,
    strings: View<'a>,
    /// How many functions are defined, and the bodies that have been met, which come in the same order.
    definitions: usize,
    bodies: Vec<Block<'a>>,
    info: BlockInfo,
    /// A hash for each module-level value, in the order that instructions number them.
    values: Vec<u64>,
}

struct Kernel {
    name_at: u64,
    name_len: u64,
    function_type: u64,
    attributes: u64,
    definition: usize,
}

/// The top-level blocks of the first bitcode file in `data`, and what follows that file.
fn top_level(mut data: View) -> Result<(Vec<Block>, View)> {
    if data.starts_with(WRAPPER_MAGIC) {
        data = data.slice(data.size32(8)?, data.size32(12)?, "the wrapped bitcode")?;
    }
    let mut rest = data.rest(4);
    let mut blocks = Vec::new();
    // Linkers pad with zeros, and `ar` with a newline.
    while rest.len() >= 4 && !rest.starts_with(MAGIC) && !rest.starts_with(&[0]) {
        let block;
        (block, rest) = Block::outermost(rest)?;
        blocks.push(block);
    }
    Ok((blocks, rest))
}

/// The bitcode file at the start of `data`. `ld -r` puts several back to back.
pub fn extent(data: View) -> Result<View> {
    let (_, rest) = top_level(data)?;
    data.slice(0, rest.offset - data.offset, "the bitcode")
}

impl<'a> Module<'a> {
    fn parse(payload: View<'a>, with_types: bool) -> Result<Self> {
        let mut module = Module::default();
        let mut block_info = BlockInfo::default();
        let info = &mut block_info;
        let (blocks, _) = top_level(payload)?;
        if !blocks.iter().any(|block| block.id == MODULE_BLOCK) {
            return Err(payload.error(0, "the bitcode has no module"));
        }
        for block in blocks {
            match block.id {
                MODULE_BLOCK => module.read(block, info, with_types)?,
                STRING_TABLE_BLOCK => block.for_each_record(info, |record| module.strings = record.blob)?,
                _ => {}
            }
        }
        Ok(Module { info: block_info, ..module })
    }

    fn read(&mut self, mut block: Block<'a>, info: &mut BlockInfo, with_types: bool) -> Result<()> {
        while let Some(entry) = block.next(info)? {
            if let Entry::Record(record) = &entry {
                // The length of a name stands for the name, whose table has not been read yet.
                self.values.extend(record.fields.get(1).filter(|_| GLOBAL_RECORDS.contains(&record.code)));
            }
            match entry {
                Entry::Record(record) => match (record.code, &record.fields[..]) {
                    (TRIPLE_RECORD, triple) => self.triple = triple.iter().map(|&c| char::from(c as u8)).collect(),
                    // The zero says that the function is defined here.
                    (FUNCTION_RECORD, &[name_at, name_len, function_type, convention, 0, _, attributes, ..]) => {
                        let kernel =
                            Kernel { name_at, name_len, function_type, attributes, definition: self.definitions };
                        self.kernels.extend(KERNEL_CONVENTIONS.contains(&convention).then_some(kernel));
                        self.definitions += 1;
                    }
                    _ => {}
                },
                Entry::Block(inner) if inner.id == FUNCTION_BLOCK => self.bodies.push(inner),
                Entry::Block(inner) if with_types => match inner.id {
                    CONSTANTS_BLOCK => outline::read_constants(inner, info, &mut self.values)?,
                    TYPE_BLOCK => inner.for_each_record(info, |record| self.types.add_type(record))?,
                    ATTRIBUTE_LIST_BLOCK => {
                        inner.for_each_record(info, |record| self.types.add_attribute_list(record))?
                    }
                    ATTRIBUTE_GROUP_BLOCK => {
                        inner.for_each_record(info, |record| self.types.add_attribute_group(record))?
                    }
                    _ => {}
                },
                Entry::Block(_) => {}
            }
        }
        Ok(())
    }

    fn names(&self) -> Result<Vec<String>> {
        let budget = Budget::references(self.strings.len());
        let name = |kernel: &Kernel| {
            let name = self.strings.slice(kernel.name_at, kernel.name_len, "a kernel's name in the string table")?;
            budget.spend(name.len())?;
            Ok(text(name.bytes).into_owned())
        };
        self.kernels.iter().map(name).collect()
    }
}

pub fn summary(payload: View) -> Result<Summary> {
    let module = Module::parse(payload, false)?;
    // Older NVPTX modules mark kernels in metadata instead, so finding none proves nothing there.
    let is_unknown = module.kernels.is_empty() && module.triple.starts_with("nvptx");
    let kernels = if is_unknown { None } else { Some(module.names()?) };
    Ok(Summary { kernels, triple: Some(module.triple), ..Summary::default() })
}

pub fn signatures(payload: View) -> Result<Signatures> {
    let module = Module::parse(payload, true)?;
    let budget = Budget::references(payload.len());
    let signature = |(name, kernel): (String, &Kernel)| {
        let params = module.types.params(kernel.function_type, kernel.attributes);
        budget.spend(params.len() as u64)?;
        Ok((name, params.into()))
    };
    module.names()?.into_iter().zip(&module.kernels).map(signature).collect()
}
