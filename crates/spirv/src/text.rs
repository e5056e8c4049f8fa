//! The disassembler. A word that is not in the grammar is written as `!number`, which is the
//! assembler's own escape for a raw word.

use super::branches::is_wide_type;
use super::grammar::{self, Operand};
use super::source::InstructionSet;
use super::words::{EXTENDED_OPERANDS, Header, RawInstruction};
use super::{Id, Module, Origin, Shape, enumerants};
use compact_str::{CompactString, ToCompactString, format_compact};
use foldhash::HashSet;
use imgtool_base::prose::{is_terminal_control, printable};
use imgtool_base::{little_endian, text};
use rspirv::grammar::{
    ExtendedInstruction, NONSEMANTIC_SHADER_DEBUGINFO_100_INSTRUCTION_TABLE, OPENCL_DEBUGINFO_100_INSTRUCTION_TABLE,
    OperandKind, ext_inst_table,
};
use rspirv::spirv::Op;
use std::fmt::Write;

/// Whether the disassembly is for reading or for reassembling.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TextStyle {
    Readable,
    /// For `spirv-as`. Vendor enumerants are often renamed, so each is written as a number with a comment.
    Assembler,
}

/// The text is passed on in pieces of about this size.
const BLOCK_SIZE: usize = 16 << 10;
/// Most lines are shorter, and so are allocated once.
const USUAL_LINE: usize = 64;

/// Calls `write` with whole lines.
pub fn disassemble(module: &Module, style: TextStyle, write: &mut dyn FnMut(&str)) {
    let Header { major, minor, generator, bound } = module.header;
    write(&format!("; SPIR-V\n; Version: {major}.{minor}\n; Generator: {generator:#x}\n; Bound: {bound}\n"));
    if style == TextStyle::Assembler {
        write(&format!("; Assemble with: spirv-as --target-env spv{major}.{minor} --preserve-numeric-ids\n"));
    }
    let mut printer = Printer { style, ..Printer::new(module) };
    let mut block = String::new();
    for raw in module.instructions() {
        let Line { result, text } = printer.line(raw, &mut plain_id);
        let _ = match result {
            Some(result) => writeln!(block, "{result:>7} = {text}"),
            None => writeln!(block, "          {text}"),
        };
        if block.len() >= BLOCK_SIZE {
            write(&block);
            block.clear();
        }
    }
    write(&block);
}

fn plain_id(id: Id) -> CompactString {
    let mut text = CompactString::const_new("%");
    text += &id.0.to_compact_string();
    text
}

impl Module<'_> {
    /// Disassembles one instruction.
    pub fn instruction_text(&self, origin: Origin) -> String {
        let Line { result, text } = Printer::new(self).line(self.at(origin.position), &mut plain_id);
        match result {
            Some(result) => format!("{result} = {text}"),
            None => text,
        }
    }
}

/// One instruction as text.
pub(super) struct Line {
    /// The text of the result id.
    pub result: Option<CompactString>,
    pub text: String,
}

/// Formats the instructions of a module, which must be passed in order.
pub(super) struct Printer<'m, 'a> {
    module: &'m Module<'a>,
    style: TextStyle,
    /// The 64-bit integers seen so far. The cases of a switch are as wide as its selector.
    wide_values: HashSet<Id>,
}

impl<'m, 'a> Printer<'m, 'a> {
    pub(crate) fn new(module: &'m Module<'a>) -> Self {
        Printer { module, style: TextStyle::Readable, wide_values: HashSet::default() }
    }

    /// Formats an instruction. `format_id` gives the text of each id.
    pub(crate) fn line(&mut self, raw: RawInstruction, format_id: &mut dyn FnMut(Id) -> CompactString) -> Line {
        if grammar::has_type(raw) && is_wide_type(self.module, self.module.type_by_id(raw.id(0))) {
            self.wide_values.insert(raw.id(1));
        }
        let mut writer =
            LineWriter::new(raw, &self.module[self.module.type_by_id(raw.id(0))].shape, self.style, format_id);
        if raw.is(Op::ExtInst) && raw.operands.len() >= EXTENDED_OPERANDS {
            self.extended(raw, &mut writer);
        } else {
            grammar::operands(raw, self.wide_values.contains(&raw.id(0)), |operand| writer.add(operand));
        }
        Line { result: writer.result, text: writer.text + &writer.comment }
    }

    fn extended(&self, raw: RawInstruction, writer: &mut LineWriter) {
        writer.add(Operand::ResultType(raw.word(0)));
        writer.add(Operand::Result(raw.word(1)));
        writer.add(Operand::Id(raw.word(2)));
        let number = raw.word(3);
        let table = ext_inst_table(&self.module.set_name(raw.id(2)));
        if let Some(known) = table.and_then(|table| table.lookup_opcode(number)) {
            writer.push(known.opname);
            grammar::operands_from(raw, EXTENDED_OPERANDS, known.operands, |operand| writer.add(operand));
            return;
        }
        // An assembler that does not know the set accepts only the number.
        writer.add(Operand::Literal(number));
        if let Some(related) = self.related_instruction(raw.id(2), number) {
            writer.comment += &format!(" ; {}", related.opname);
        }
        for word in raw.words(EXTENDED_OPERANDS) {
            writer.add(Operand::Id(word));
        }
    }

    /// Looks up an instruction of one of DPC++'s own debug sets in the published set that it is derived from.
    fn related_instruction(&self, set: Id, number: u32) -> Option<&'static ExtendedInstruction<'static>> {
        match self.module.sets.get(&set)? {
            InstructionSet::ShaderDebug200 => NONSEMANTIC_SHADER_DEBUGINFO_100_INSTRUCTION_TABLE.lookup_opcode(number),
            InstructionSet::OpenClDebug => OPENCL_DEBUGINFO_100_INSTRUCTION_TABLE.lookup_opcode(number),
            _ => None,
        }
    }
}

/// Builds the text of one instruction, operand by operand.
struct LineWriter<'w> {
    /// The result type, which determines how a number is formatted.
    ty: &'w Shape,
    style: TextStyle,
    format_id: &'w mut dyn FnMut(Id) -> CompactString,
    result: Option<CompactString>,
    text: String,
    comment: String,
    /// The assembler accepts no names after a raw word.
    has_raw_word: bool,
}

impl<'w> LineWriter<'w> {
    fn new(
        raw: RawInstruction,
        ty: &'w Shape,
        style: TextStyle,
        format_id: &'w mut dyn FnMut(Id) -> CompactString,
    ) -> Self {
        let mut text = String::with_capacity(USUAL_LINE);
        match grammar::of(raw.opcode.into()) {
            // Assemblers that know the new `ALTERA` name still accept the old `INTEL` one.
            Some(grammar) if style == TextStyle::Assembler => {
                text.extend(["Op", &grammar.opname.replace("ALTERA", "INTEL")])
            }
            Some(grammar) => text.extend(["Op", grammar.opname]),
            None => text += &unknown_opcode(raw),
        }
        LineWriter { ty, style, format_id, result: None, text, comment: String::new(), has_raw_word: false }
    }

    fn push(&mut self, word: &str) {
        self.has_raw_word |= word.starts_with('!');
        self.text.push(' ');
        self.text.push_str(word);
    }

    fn add(&mut self, operand: Operand) {
        let formatted = match operand {
            Operand::Result(id) => {
                self.result = Some((self.format_id)(Id(id)));
                return;
            }
            Operand::ResultType(id) | Operand::Id(id) => (self.format_id)(Id(id)),
            Operand::Literal(value) => value.to_compact_string(),
            Operand::Number(bits) => number(bits, self.ty).into(),
            Operand::String(bytes) => self.string(bytes).into(),
            Operand::Enumerant(kind, word) => self.enumerant(kind, word).into(),
            Operand::Unknown(word) => format_compact!("!{word}"),
        };
        self.push(&formatted);
    }

    fn enumerant(&mut self, kind: OperandKind, word: u32) -> String {
        let is_portable = self.style == TextStyle::Readable || enumerants::is_core(kind, word);
        match enumerants::name(kind, word) {
            Some(name) if is_portable && !self.has_raw_word => return name,
            Some(name) if self.style == TextStyle::Assembler => self.comment += &format!(" ; {name}"),
            _ => {}
        }
        format!("!{word}")
    }

    fn string(&mut self, bytes: &[u8]) -> String {
        let string = text(bytes);
        if !string.contains(is_terminal_control) {
            return format!("\"{}\"", string.replace('\\', "\\\\").replace('"', "\\\""));
        }
        // The assembler has no escape for a control character.
        self.comment += &format!(" ; \"{}\"", printable(&string));
        let terminated = [bytes, &[0]].concat();
        let words: Vec<String> = terminated.chunks(4).map(|word| format!("!{:#x}", little_endian(word))).collect();
        words.join(" ")
    }
}

/// The first word of an instruction, which holds its length and opcode, as a raw word.
pub(super) fn unknown_opcode(raw: RawInstruction) -> String {
    format!("!{:#010x}", (raw.operands.len() as u32 + 1) << 16 | u32::from(raw.opcode))
}

/// Formats a constant. A float gets the fewest digits that round-trip, or is written as raw words if it is not finite.
fn number(bits: u64, ty: &Shape) -> String {
    let half = half::f16::from_bits(bits as u16);
    let single = f32::from_bits(bits as u32);
    let double = f64::from_bits(bits);
    match *ty {
        Shape::Float { bits: 16, is_ieee: true } if half.is_finite() => format!("{:?}", half.to_f64()),
        Shape::Float { bits: 32, .. } if single.is_finite() => format!("{single:?}"),
        Shape::Float { bits: 64, .. } if double.is_finite() => format!("{double:?}"),
        Shape::Float { bits: 64, .. } => format!("!{:#x} !{:#x}", bits as u32, bits >> 32),
        Shape::Float { .. } => format!("!{bits:#x}"),
        _ => bits.to_string(),
    }
}
