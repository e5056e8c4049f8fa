//! SPIR-V modules, linked: every definition by id, and functions as blocks.

use super::{Lowered, refuse};
use crate::base::view::View;
use crate::model::assert_record;
use crate::spirv;
use crate::spirv::{DRAFT_HOST_ACCESS, Instruction, grammar};
use foldhash::{HashMap, HashSet};
use rspirv::spirv::{Decoration, LinkageType, Op};

pub type Id = u32;

/// An instruction of one of several modules, whose ids are kept apart by `base`.
#[derive(Clone, Copy)]
pub struct Inst<'a> {
    pub raw: Instruction<'a>,
    base: u32,
}

impl Inst<'_> {
    pub fn op(self) -> Lowered<Op> {
        self.raw.op().map_or_else(|| refuse(format_args!("opcode {}", self.raw.opcode)), Ok)
    }

    pub fn is(self, op: Op) -> bool {
        self.raw.is(op)
    }

    pub fn len(self) -> usize {
        self.raw.operands.len()
    }

    pub fn word(self, index: usize) -> u32 {
        self.raw.word(index)
    }

    pub fn id(self, index: usize) -> Id {
        self.word(index).wrapping_add(self.base)
    }

    pub fn last_id(self) -> Id {
        self.id(self.len().saturating_sub(1))
    }

    pub fn ids(self, from: usize) -> impl DoubleEndedIterator<Item = Id> {
        (from..self.len()).map(move |index| self.id(index))
    }
}

pub struct Block<'a> {
    pub label: Id,
    /// The last one is the terminator.
    pub body: Vec<Inst<'a>>,
}

#[derive(Default)]
pub struct Function<'a> {
    pub params: Vec<Inst<'a>>,
    pub blocks: Vec<Block<'a>>,
}

#[derive(Default)]
pub struct Module<'a> {
    definitions: HashMap<Id, Inst<'a>>,
    /// Decorations and execution modes.
    annotations: HashMap<Id, Vec<Inst<'a>>>,
    functions: HashMap<Id, Function<'a>>,
    exports: HashMap<String, Id>,
    pub kernels: HashMap<String, Id>,
    /// Whether a function that reports a failed assert is left to the driver.
    pub imports_assert: bool,
    /// Device globals, by the name that the host knows them by.
    pub host_variables: Vec<(String, Id)>,
}

impl<'a> Module<'a> {
    pub fn link(modules: &[&'a [u8]]) -> Lowered<Self> {
        let mut linked = Module::default();
        for (number, bytes) in (0..).zip(modules) {
            let view = View::new(bytes);
            if !view.starts_with(spirv::MAGIC) || view.u32(12)? >= 1 << 22 || number >= 1 << 10 {
                return refuse("a payload that is not valid SPIR-V");
            }
            linked.read(view, number << 22)?;
        }
        Ok(linked)
    }

    fn read(&mut self, view: View<'a>, base: u32) -> Lowered<()> {
        let mut current: Option<(Id, Function)> = None;
        for raw in spirv::instructions(view)? {
            let inst = Inst { raw: raw?, base };
            self.definitions.extend(grammar::result(inst.raw).map(|id| (id.wrapping_add(base), inst)));
            match (inst.raw.op(), &mut current) {
                (Some(Op::Function), _) => current = Some((inst.id(1), Function::default())),
                (Some(Op::FunctionEnd), _) => self.functions.extend(current.take()),
                (Some(Op::FunctionParameter), Some((_, function))) => function.params.push(inst),
                (Some(Op::Label), Some((_, function))) => {
                    function.blocks.push(Block { label: inst.id(0), body: Vec::new() })
                }
                (Some(Op::Line | Op::NoLine), _) => {}
                (_, Some((_, function))) => {
                    function.blocks.last_mut().into_iter().for_each(|block| block.body.push(inst))
                }
                (Some(Op::EntryPoint), _) => {
                    _ = self.kernels.entry(inst.raw.string(2).into_owned()).or_insert(inst.id(1))
                }
                (Some(Op::Decorate | Op::ExecutionMode), _) => self.annotate(inst),
                (Some(Op::Name), _) if inst.raw.string_bytes(1) == assert_record::SYMBOL.as_bytes() => {
                    self.host_variables.push((assert_record::SYMBOL.to_owned(), inst.id(0)));
                }
                (Some(Op::GroupDecorate), _) => {
                    let shared = self.annotations.get(&inst.id(0)).cloned().unwrap_or_default();
                    inst.ids(1).for_each(|id| self.annotations.entry(id).or_default().extend(shared.iter().take(16)));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn annotate(&mut self, inst: Inst<'a>) {
        let decoration = if inst.is(Op::Decorate) { inst.word(1) } else { u32::MAX };
        if decoration == Decoration::LinkageAttributes as u32 && inst.word(inst.len() - 1) != LinkageType::Import as u32
        {
            if inst.raw.string(2) == assert_record::SYMBOL {
                self.host_variables.push((assert_record::SYMBOL.to_owned(), inst.id(0)));
            }
            self.exports.entry(inst.raw.string(2).into_owned()).or_insert(inst.id(0));
        } else if decoration == Decoration::LinkageAttributes as u32 {
            self.imports_assert |= assert_record::REPORTERS.contains(&&*inst.raw.string(2));
        } else if decoration == DRAFT_HOST_ACCESS || decoration == Decoration::HostAccessINTEL as u32 {
            self.host_variables.push((inst.raw.string(3).into_owned(), inst.id(0)));
        }
        self.annotations.entry(inst.id(0)).or_default().push(inst);
    }

    pub fn definition(&self, id: Id) -> Lowered<Inst<'a>> {
        self.definitions.get(&id).copied().map_or_else(|| refuse("an id that is defined by an unknown instruction"), Ok)
    }

    /// The decorations (`Op::Decorate`) or execution modes of `id` with this number.
    pub fn annotations(&self, id: Id, op: Op, number: u32) -> impl Iterator<Item = Inst<'a>> {
        self.annotations
            .get(&id)
            .into_iter()
            .flatten()
            .copied()
            .filter(move |inst| inst.is(op) && inst.word(1) == number)
    }

    pub fn decoration(&self, id: Id, decoration: Decoration) -> Option<Inst<'a>> {
        self.annotations(id, Op::Decorate, decoration as u32).next()
    }

    /// The function or variable that a symbol stands for after linking.
    pub fn resolve(&self, id: Id) -> Lowered<Id> {
        let Some(linkage) = self.decoration(id, Decoration::LinkageAttributes) else { return Ok(id) };
        let name = linkage.raw.string(2);
        match (linkage.word(linkage.len() - 1) == LinkageType::Import as u32, self.exports.get(&*name)) {
            (false, _) => Ok(id),
            (true, Some(&exported)) => Ok(exported),
            (true, None) => refuse(format_args!(
                "the external symbol {}",
                crate::base::names::family(&crate::base::names::demangle(&name))
            )),
        }
    }

    pub fn is_assert_reporter(&self, function: Id) -> bool {
        let linkage = self.decoration(function, Decoration::LinkageAttributes);
        self.resolve(function).is_err()
            && linkage.is_some_and(|linkage| assert_record::REPORTERS.contains(&&*linkage.raw.string(2)))
    }

    /// The instructions of a function, and of all that it calls.
    pub fn reached(&self, function: Id) -> impl Iterator<Item = Inst<'a>> {
        let (mut pending, mut seen) = (vec![function], HashSet::default());
        let body = |id| {
            self.functions.get(&id).into_iter().flat_map(|function| &function.blocks).flat_map(|block| &block.body)
        };
        let functions = std::iter::from_fn(move || {
            let id = pending.pop()?;
            let callees = body(id).filter(|inst| inst.is(Op::FunctionCall)).flat_map(|call| self.resolve(call.id(2)));
            pending.extend(callees.filter(|callee| seen.insert(*callee)));
            Some(id)
        });
        functions.flat_map(body).copied()
    }

    pub fn function(&self, id: Id) -> Lowered<&Function<'a>> {
        self.functions
            .get(&id)
            .filter(|function| !function.blocks.is_empty())
            .map_or_else(|| refuse("a call of a function without a body"), Ok)
    }
}
