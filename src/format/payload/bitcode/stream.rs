//! LLVM's bitstream: blocks of records, with abbreviations. Blocks that are not wanted are skipped
//! by their length, so the cost of a module does not depend on its function bodies.

use crate::base::error::{Error, Result};
use crate::base::view::View;
use std::collections::HashMap;
use std::rc::Rc;

const END_BLOCK: u64 = 0;
const ENTER_BLOCK: u64 = 1;
const DEFINE_ABBREVIATION: u64 = 2;
const UNABBREVIATED: u64 = 3;
const BLOCK_INFO: u64 = 0;
const SET_BLOCK_ID: u64 = 1;
const MAX_ABBREVIATION_OPERANDS: u64 = 64;

#[derive(Clone, Copy)]
enum Operand {
    Literal(u64),
    Fixed(u32),
    Vbr(u32),
    Char6,
    Array,
    Blob,
}

type Abbreviation = Rc<[Operand]>;

/// The abbreviations that a module defines for all blocks of an id.
#[derive(Default)]
pub struct BlockInfo(HashMap<u64, Rc<Vec<Abbreviation>>>);

pub struct Record<'a> {
    pub code: u64,
    pub fields: Vec<u64>,
    pub blob: View<'a>,
}

pub enum Entry<'a> {
    Block(Block<'a>),
    Record(Record<'a>),
}

pub struct Block<'a> {
    pub id: u64,
    data: View<'a>,
    bit: u64,
    id_width: u32,
    inherited: Rc<Vec<Abbreviation>>,
    own: Vec<Abbreviation>,
}

impl<'a> Block<'a> {
    /// The block at the start of `data`, and the bytes after it.
    pub fn outermost(data: View<'a>) -> Result<(Block<'a>, View<'a>)> {
        let mut stream = Block { id: 0, data, bit: 0, id_width: 2, inherited: Rc::default(), own: Vec::new() };
        if stream.fixed(2)? != ENTER_BLOCK {
            return Err(stream.error("the bitcode has something other than a block at its top level"));
        }
        let block = stream.enter(&BlockInfo::default())?;
        Ok((block, data.rest(stream.bit / 8)))
    }

    fn error(&self, message: &str) -> Error {
        self.data.error(self.bit / 8, message)
    }

    fn fixed(&mut self, width: u32) -> Result<u64> {
        if self.bit + u64::from(width) > self.data.len() * 8 {
            return Err(self.error("a bitcode block ends in the middle of a record"));
        }
        let bytes = &self.data.bytes[(self.bit / 8) as usize..];
        let mut word = [0; 8];
        let available = bytes.len().min(8);
        word[..available].copy_from_slice(&bytes[..available]);
        let value = u64::from_le_bytes(word) >> (self.bit % 8) & ((1 << width) - 1);
        self.bit += u64::from(width);
        Ok(value)
    }

    fn vbr(&mut self, width: u32) -> Result<u64> {
        let more = 1 << (width - 1);
        let mut value = 0;
        for shift in (0..64).step_by(width as usize - 1) {
            let chunk = self.fixed(width)?;
            value |= (chunk & (more - 1)) << shift;
            if chunk & more == 0 {
                return Ok(value);
            }
        }
        Err(self.error("a bitcode number is longer than 64 bits"))
    }

    /// A count of things that take at least a bit each.
    fn count(&mut self) -> Result<u64> {
        let count = self.vbr(6)?;
        if count > self.data.len() * 8 - self.bit {
            return Err(self.error("a bitcode record declares more fields than its block can hold"));
        }
        Ok(count)
    }

    fn aligned_bytes(&mut self, len: u64, what: &str) -> Result<View<'a>> {
        let bytes = self.data.slice(self.bit.next_multiple_of(32) / 8, len, what)?;
        self.bit = (self.bit.next_multiple_of(32) + len * 8).next_multiple_of(32).min(self.data.len() * 8);
        Ok(bytes)
    }

    fn enter(&mut self, info: &BlockInfo) -> Result<Block<'a>> {
        let (id, id_width) = (self.vbr(8)?, self.vbr(4)?);
        if !(2..=32).contains(&id_width) {
            return Err(self.error("a bitcode block has an impossible abbreviation width"));
        }
        let words = self.aligned_bytes(4, "a bitcode block's length")?.size32(0)?;
        let data = self.aligned_bytes(words * 4, "a bitcode block")?;
        let inherited = info.0.get(&id).cloned().unwrap_or_default();
        Ok(Block { id, data, bit: 0, id_width: id_width as u32, inherited, own: Vec::new() })
    }

    fn abbreviation(&mut self) -> Result<Abbreviation> {
        let count = self.vbr(5)?;
        if !(1..=MAX_ABBREVIATION_OPERANDS).contains(&count) {
            return Err(self.error("a bitcode abbreviation has an impossible length"));
        }
        let operands = (0..count).map(|_| {
            if self.fixed(1)? == 1 {
                return Ok(Operand::Literal(self.vbr(8)?));
            }
            let encoding = self.fixed(3)?;
            let width = if matches!(encoding, 1 | 2) { self.vbr(5)? } else { 0 };
            Ok(match (encoding, width) {
                (1 | 2, 0) => Operand::Literal(0),
                (1, 1..=32) => Operand::Fixed(width as u32),
                (2, 2..=32) => Operand::Vbr(width as u32),
                (3, _) => Operand::Array,
                (4, _) => Operand::Char6,
                (5, _) => Operand::Blob,
                _ => return Err(self.error("a bitcode abbreviation has an unknown encoding")),
            })
        });
        operands.collect()
    }

    fn scalar(&mut self, operand: Operand) -> Result<u64> {
        const CHAR6: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
        match operand {
            Operand::Literal(value) => Ok(value),
            Operand::Fixed(width) => self.fixed(width),
            Operand::Vbr(width) => self.vbr(width),
            Operand::Char6 => Ok(CHAR6[self.fixed(6)? as usize].into()),
            Operand::Array | Operand::Blob => Err(self.error("a bitcode abbreviation is malformed")),
        }
    }

    fn record(&mut self, id: u64) -> Result<Record<'a>> {
        if id == UNABBREVIATED {
            let code = self.vbr(6)?;
            let fields = (0..self.count()?).map(|_| self.vbr(6)).collect::<Result<_>>()?;
            return Ok(Record { code, fields, blob: View::default() });
        }
        let index = id as usize - 4;
        let abbreviation = self.inherited.get(index).or_else(|| self.own.get(index - self.inherited.len()));
        let abbreviation =
            abbreviation.cloned().ok_or_else(|| self.error("a bitcode record uses an undefined abbreviation"))?;
        let mut record = Record { code: self.scalar(abbreviation[0])?, fields: Vec::new(), blob: View::default() };
        let mut operands = abbreviation[1..].iter().copied();
        while let Some(operand) = operands.next() {
            match operand {
                Operand::Array => {
                    let element = operands.next().filter(|element| !matches!(element, Operand::Literal(_)));
                    for _ in 0..self.count()? {
                        record.fields.push(self.scalar(element.unwrap_or(Operand::Array))?);
                    }
                }
                Operand::Blob => {
                    let len = self.count()?;
                    record.blob = self.aligned_bytes(len, "a bitcode blob")?;
                }
                scalar => record.fields.push(self.scalar(scalar)?),
            }
        }
        Ok(record)
    }

    /// The next record or nested block; `None` at the end of this block.
    pub fn next(&mut self, info: &mut BlockInfo) -> Result<Option<Entry<'a>>> {
        loop {
            match self.fixed(self.id_width)? {
                END_BLOCK => return Ok(None),
                ENTER_BLOCK => match self.enter(info)? {
                    block if block.id == BLOCK_INFO => block.read_info(info)?,
                    block => return Ok(Some(Entry::Block(block))),
                },
                DEFINE_ABBREVIATION => {
                    let abbreviation = self.abbreviation()?;
                    self.own.push(abbreviation);
                }
                id => return self.record(id).map(|record| Some(Entry::Record(record))),
            }
        }
    }

    /// Calls `visit` with each record of this block, skipping nested blocks.
    pub fn for_each_record(mut self, info: &mut BlockInfo, mut visit: impl FnMut(Record<'a>)) -> Result<()> {
        while let Some(entry) = self.next(info)? {
            if let Entry::Record(record) = entry {
                visit(record);
            }
        }
        Ok(())
    }

    fn read_info(mut self, info: &mut BlockInfo) -> Result<()> {
        let mut described = 0;
        loop {
            match self.fixed(self.id_width)? {
                END_BLOCK => return Ok(()),
                ENTER_BLOCK => return Err(self.error("a block is nested in the bitcode's block information")),
                DEFINE_ABBREVIATION => Rc::make_mut(info.0.entry(described).or_default()).push(self.abbreviation()?),
                id => {
                    if let Record { code: SET_BLOCK_ID, fields, .. } = self.record(id)? {
                        described = fields.first().copied().unwrap_or(0);
                    }
                }
            }
        }
    }
}
