//! SPIR-V assembly. What the grammar does not know is written as `!number`, which is the
//! assembler's own escape for a raw word.

use super::grammar::Operand;
use super::{Instruction, grammar, instructions};
use crate::base::error::Result;
use crate::base::prose::{printable, steers_terminal};
use crate::base::view::{View, little_endian, text};
use foldhash::HashMap;
use rspirv::grammar::OperandKind;
use rspirv::spirv::{Op, OpenclStd100Op};

#[derive(Clone, Copy)]
enum Number {
    Int(u32),
    Float(u32),
}

/// Remembers what earlier instructions declared, which the spelling of later ones depends on.
#[derive(Default)]
pub struct Printer {
    /// Of numeric types, and of values that have one.
    numbers: HashMap<u32, Number>,
    opencl_set: u32,
}

impl Printer {
    pub fn observe(&mut self, instruction: Instruction) {
        let (first, second) = (instruction.word(0), instruction.word(1));
        match instruction.op() {
            Some(Op::TypeInt) => drop(self.numbers.insert(first, Number::Int(second))),
            Some(Op::TypeFloat) => drop(self.numbers.insert(first, Number::Float(second))),
            Some(Op::ExtInstImport) if instruction.string(1) == "OpenCL.std" => self.opencl_set = first,
            _ => {
                let has_type = grammar::of(instruction.opcode.into()).is_some_and(|grammar| {
                    grammar.operands.first().is_some_and(|first| first.kind == OperandKind::IdResultType)
                });
                if let Some(&number) = self.numbers.get(&first).filter(|_| has_type) {
                    self.numbers.insert(second, number);
                }
            }
        }
    }

    /// The result id, if there is one, and the rest of the line. `id` spells an id.
    pub fn line(&self, instruction: Instruction, id: &mut dyn FnMut(u32) -> String) -> (Option<String>, String) {
        let mut result = None;
        let mut line = match grammar::of(instruction.opcode.into()) {
            Some(grammar) => format!("Op{}", grammar.opname),
            None => format!("!{:#010x}", (instruction.operands.len() as u32 + 1) << 16 | u32::from(instruction.opcode)),
        };
        let is_wide = |value| matches!(self.numbers.get(&value), Some(Number::Int(64)));
        let mut comment = String::new();
        grammar::operands(instruction, is_wide, |operand| {
            let spelled = match operand {
                // The assembler has no escape for a control character, and takes no names after a raw word.
                Operand::String(bytes) if text(bytes).contains(steers_terminal) => {
                    comment += &format!(" ; \"{}\"", printable(&text(bytes)));
                    raw_words(bytes)
                }
                Operand::Named(_, word) if !comment.is_empty() => format!("!{word}"),
                Operand::Result(value) => return result = Some(id(value)),
                Operand::ResultType(value) | Operand::Id(value) => id(value),
                Operand::Literal(value) => value.to_string(),
                Operand::Number(bits) => number(bits, self.numbers.get(&instruction.word(0)).copied()),
                Operand::String(bytes) => format!("\"{}\"", text(bytes).replace('\\', "\\\\").replace('"', "\\\"")),
                Operand::Named(OperandKind::LiteralExtInstInteger, value) => {
                    let known = OpenclStd100Op::from_u32(value).filter(|_| instruction.word(2) == self.opencl_set);
                    known.map_or(value.to_string(), |known| format!("{known:?}"))
                }
                Operand::Named(kind, value) => grammar::spelling(kind, value).unwrap_or_else(|| format!("!{value}")),
                Operand::Unknown(word) => format!("!{word}"),
            };
            line.push(' ');
            line += &spelled;
        });
        (result, line + &comment)
    }
}

/// A string as the words that hold it and its NUL.
fn raw_words(string: &[u8]) -> String {
    let terminated = [string, &[0]].concat();
    let words: Vec<String> = terminated.chunks(4).map(|word| format!("!{:#x}", little_endian(word))).collect();
    words.join(" ")
}

fn number(bits: u64, declared: Option<Number>) -> String {
    let (value, shortest) = match declared {
        Some(Number::Float(16)) => (half::f16::from_bits(bits as u16).to_f64(), None),
        Some(Number::Float(32)) => (f32::from_bits(bits as u32).into(), Some(f32::from_bits(bits as u32))),
        Some(Number::Float(64)) => (f64::from_bits(bits), None),
        _ => return bits.to_string(),
    };
    match (value.is_finite(), shortest, declared) {
        (true, Some(single), _) => format!("{single:?}"),
        (true, None, _) => format!("{value:?}"),
        (false, _, Some(Number::Float(64))) => format!("!{:#x} !{:#x}", bits as u32, bits >> 32),
        (false, ..) => format!("!{bits:#x}"),
    }
}

/// Calls `write` with each line.
pub fn disassemble(module: View, write: &mut dyn FnMut(&str)) -> Result<()> {
    let instructions = instructions(module)?;
    let (major, minor, generator, bound) = (module.u8(6)?, module.u8(5)?, module.u32(8)?, module.u32(12)?);
    write(&format!("; SPIR-V\n; Version: {major}.{minor}\n; Generator: {generator:#x}\n; Bound: {bound}\n"));
    let mut printer = Printer::default();
    for instruction in instructions {
        let instruction = instruction?;
        printer.observe(instruction);
        let (result, line) = printer.line(instruction, &mut |id| format!("%{id}"));
        write(&format!("{:>9} {line}\n", result.map_or(String::new(), |result| result + " =")));
    }
    Ok(())
}
