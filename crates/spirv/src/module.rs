//! The typed module. Parsing validates it and indexes its declarations. Functions are decoded on demand.

use super::annotations::Annotations;
use super::branches::check_targets;
use super::constants::Specialization;
use super::features::Features;
use super::grammar;
use super::ids::{Id, IdTable};
use super::layout::Layout;
use super::source::InstructionSet;
use super::types::{Type, TypeId};
use super::words::{HEADER_SIZE, Header, Instructions, Parser, Position, RawInstruction, Word};
use foldhash::HashMap;
use imgtool_base::{Error, Result, View};
use rspirv::spirv::{AddressingModel, MemoryModel, Op, SourceLanguage};
use std::borrow::Cow;
use std::fmt::Display;
use std::ops::Range;
use std::sync::OnceLock;

/// A module in which every instruction has a valid length, every function ends, and every branch has a target.
pub struct Module<'a> {
    bytes: Cow<'a, [u8]>,
    /// The module's offset in its file, for errors.
    offset: u64,
    pub(super) header: Header,
    pub(super) id_info: IdTable<IdInfo>,
    pub(super) annotations: HashMap<Id, Annotations>,
    pub(super) types: Vec<Type>,
    /// The values of the constants that were specialized or constant-folded.
    pub(super) folded: HashMap<Id, u64>,
    pub(super) sets: HashMap<Id, InstructionSet>,
    /// Where each function starts and ends.
    pub(super) functions: HashMap<Id, Range<Position>>,
    entry_points: Vec<Position>,
    names: Vec<Position>,
    is_vulkan: bool,
    is_opencl_c: bool,
    pub(super) pointer: Layout,
    /// Whether any id is marked for fast math.
    pub(super) has_fast_math: bool,
    pub(super) features: OnceLock<Features>,
}

/// What parsing records about one id.
#[derive(Clone, Copy, Default)]
pub(super) struct IdInfo {
    /// Where the id is defined, if it is a label or is defined outside the functions.
    pub definition: Position,
    name: Position,
    /// The type that the id declares, if any.
    pub ty: TypeId,
    /// The value of the id's `Alignment` decoration, or 0.
    pub align: u32,
    /// Most arithmetic has this decoration, so it is kept here and not in the slower map of annotations.
    pub is_fast_math: bool,
    /// Whether it has the `NoSignedWrap` decoration, which is just as common.
    pub has_no_signed_wrap: bool,
}

/// An entry point.
#[derive(Debug, Clone)]
pub struct Kernel<'m> {
    pub name: Cow<'m, str>,
    pub function: Id,
}

impl<'a> Module<'a> {
    /// Parses a module, leaving its specialization constants at their defaults.
    pub fn parse(module: View<'a>) -> Result<Module<'a>> {
        Module::specialize(module, &[])
    }

    pub fn specialize(view: View<'a>, values: &[Specialization]) -> Result<Module<'a>> {
        let header = Header::read(view)?;
        let mut module = Module {
            bytes: view.bytes.into(),
            offset: view.offset,
            id_info: IdTable::new(header.likely_bound(view.len())),
            header,
            annotations: HashMap::default(),
            types: vec![Type::UNKNOWN],
            folded: HashMap::default(),
            sets: HashMap::default(),
            functions: HashMap::default(),
            entry_points: Vec::new(),
            names: Vec::new(),
            is_vulkan: false,
            is_opencl_c: false,
            pointer: Layout::POINTER,
            has_fast_math: false,
            features: OnceLock::new(),
        };
        module.index(Parser::new(view)?, values)?;
        if module.entry_points.iter().any(|&position| !module.functions.contains_key(&module.at(position).id(1))) {
            return Err(module.truncation_error());
        }
        Ok(module)
    }

    /// Returns the same module with its own copy of the bytes.
    pub fn into_owned(self) -> Module<'static> {
        Module { bytes: self.bytes.into_owned().into(), ..self }
    }

    fn index(&mut self, mut parser: Parser, values: &[Specialization]) -> Result<()> {
        let mut branches = Vec::new();
        loop {
            let position = parser.position();
            let Some(raw) = parser.next_instruction()? else { return Ok(()) };
            match raw.op() {
                Some(Op::Name) => {
                    self.id_info.entry(raw.id(0)).name = position;
                    self.names.push(position);
                }
                Some(Op::Decorate) => self.decorate(raw, position),
                Some(Op::GroupDecorate) => self.apply_group(raw),
                Some(Op::ExecutionMode) => self.set_execution_mode(raw),
                Some(Op::EntryPoint) => self.entry_points.push(position),
                Some(Op::MemoryModel) => self.set_memory_model(raw),
                Some(Op::Source) => self.is_opencl_c = raw.word(0) == SourceLanguage::OpenCL_C as u32,
                Some(Op::Function) => self.index_function(raw.id(1), position, &mut parser, &mut branches)?,
                Some(op) => self.declare(op, raw, position, values),
                None => {}
            }
        }
    }

    fn set_memory_model(&mut self, raw: RawInstruction) {
        if raw.word(0) == AddressingModel::Physical32 as u32 {
            self.pointer = Layout::scalar(4);
        }
        self.is_vulkan = raw.word(1) != MemoryModel::OpenCL as u32;
    }

    fn declare(&mut self, op: Op, raw: RawInstruction, position: Position, values: &[Specialization]) {
        if let Some(id) = grammar::result(raw) {
            self.id_info.entry(id).definition = position;
        }
        match op {
            Op::ExtInstImport => {
                self.sets.insert(raw.id(0), InstructionSet::from_name(&raw.string(1)));
            }
            Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse => self.apply_specialization(raw, values),
            Op::SpecConstantOp => self.fold(raw),
            _ if op.is_type() || op == Op::TypeForwardPointer => self.declare_type(op, raw),
            _ => {}
        }
    }

    /// Skips to the end of the function at `start`, and looks only at its labels and branches.
    fn index_function(
        &mut self,
        id: Id,
        start: Position,
        parser: &mut Parser,
        branches: &mut Vec<Position>,
    ) -> Result<()> {
        const LABEL: u16 = Op::Label as u16;
        const BRANCH: u16 = Op::Branch as u16;
        const SWITCH: u16 = Op::Switch as u16;
        const FUNCTION: u16 = Op::Function as u16;
        const END: u16 = Op::FunctionEnd as u16;
        loop {
            let position = parser.position();
            let Some(raw) = parser.next_instruction()? else { return Err(self.truncation_error()) };
            match raw.opcode {
                LABEL => self.id_info.entry(raw.id(0)).definition = position,
                BRANCH..=SWITCH => branches.push(position),
                FUNCTION => return Err(self.error_at(position, "a SPIR-V function starts inside another")),
                END => break,
                _ => {}
            }
        }
        let span = start..parser.position();
        check_targets(self, &span, branches)?;
        branches.clear();
        self.functions.insert(id, span);
        Ok(())
    }

    fn truncation_error(&self) -> Error {
        self.view().error(self.size(), "the SPIR-V ends before all its functions do")
    }

    /// The size in bytes.
    pub fn size(&self) -> u64 {
        self.bytes.len() as u64
    }

    pub fn view(&self) -> View<'_> {
        View { bytes: &self.bytes, offset: self.offset }
    }

    /// Whether the module is a Vulkan shader rather than OpenCL kernels.
    pub fn is_vulkan(&self) -> bool {
        self.is_vulkan
    }

    /// Whether the source language was OpenCL C. DPC++ labels SYCL as "OpenCL C++".
    pub fn is_opencl_c(&self) -> bool {
        self.is_opencl_c
    }

    pub fn pointer_layout(&self) -> Layout {
        self.pointer
    }

    pub fn kernels(&self) -> impl Iterator<Item = Kernel<'_>> {
        self.entry_points.iter().map(|&position| {
            let raw = self.at(position);
            Kernel { name: raw.string(2), function: raw.id(1) }
        })
    }

    /// The `OpName` of an id, which has no effect on the code.
    pub fn name(&self, id: Id) -> Option<Cow<'_, str>> {
        let position = self.id_info.get(id).name;
        (position != 0).then(|| self.at(position).string(1))
    }

    /// Every id that has an `OpName`, with that name.
    pub fn names(&self) -> impl Iterator<Item = (Id, Cow<'_, str>)> {
        self.names.iter().map(|&position| {
            let raw = self.at(position);
            (raw.id(0), raw.string(1))
        })
    }

    /// The name of a set of extended instructions.
    pub fn set_name(&self, set: Id) -> Cow<'_, str> {
        self.definition(set).map(|import| import.string(1)).unwrap_or_default()
    }

    fn words(&self) -> &[Word] {
        self.bytes.as_chunks().0
    }

    /// The instruction at a position that was recorded during parsing.
    #[inline]
    pub(super) fn at(&self, position: Position) -> RawInstruction<'_> {
        let nothing = RawInstruction { opcode: Op::Nop as u16, operands: &[] };
        RawInstruction::first_of(&self.words()[position as usize..]).unwrap_or(nothing)
    }

    /// The instruction that defines a label, or an id outside the functions.
    pub(super) fn definition(&self, id: Id) -> Option<RawInstruction<'_>> {
        let position = self.id_info.get(id).definition;
        (position != 0).then(|| self.at(position))
    }

    pub(super) fn instructions(&self) -> Instructions<'_> {
        Instructions(&self.words()[HEADER_SIZE as usize / 4..])
    }

    /// The instructions before the first function.
    pub(super) fn declarations(&self) -> impl Iterator<Item = RawInstruction<'_>> {
        self.instructions().take_while(|raw| !raw.is(Op::Function))
    }

    /// The instructions from `OpFunction` to `OpFunctionEnd`. There are none if the id is not a function.
    pub(super) fn function_instructions(&self, function: Id) -> Instructions<'_> {
        self.functions.get(&function).map_or(Instructions(&[]), |span| self.instructions_in(span))
    }

    pub(super) fn instructions_in(&self, span: &Range<Position>) -> Instructions<'_> {
        Instructions(&self.words()[span.start as usize..span.end as usize])
    }

    pub(super) fn error_at(&self, position: Position, message: impl Display) -> Error {
        self.view().error(4 * u64::from(position), message)
    }
}
