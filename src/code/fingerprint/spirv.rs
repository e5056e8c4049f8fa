//! SPIR-V as a graph of its functions and variables, in one pass.
//!
//! Types and constants are no nodes: each use of one stands for the hash of its definition.

use super::graph::{Graph, Hash, Node};
use crate::code::spirv::grammar::{self, Operand, Shape};
use crate::code::spirv::{DRAFT_HOST_ACCESS, Instruction, instructions};
use crate::error::Result;
use crate::properties::without_unique_id;
use crate::view::View;
use rspirv::spirv::{Decoration, LinkageType, Op};

#[derive(Clone, Copy, Default)]
struct Id {
    /// For a type or constant, the hash of its definition.
    value: Option<Hash>,
    /// The sum of its decorations' hashes, whose order means nothing.
    decorations: u64,
    /// The definition that mentioned it last, counted from 1, and its ordinal there.
    mention: (u32, u32),
    node: Option<u32>,
    is_local: bool,
    is_wide: bool,
    is_debug_set: bool,
    is_exported: bool,
}

#[derive(Default)]
pub struct Reader {
    ids: Vec<Id>,
    graph: Graph,
    /// The id of each node.
    pub node_ids: Vec<u32>,
    /// The definition that is being read.
    number: u32,
    hash: Hash,
    mentioned: Vec<u32>,
    /// Module-level instructions that the grammar does not know, which any kernel may depend on.
    unknown: Hash,
    exports: Vec<(String, u32)>,
}

impl Reader {
    pub fn read(module: View) -> Result<Reader> {
        // A real module has fewer ids than words, and the header's bound may say anything.
        let bound = module.size32(12)?.min(module.len() / 4 + 256) as usize;
        let mut reader = Reader { ids: vec![Id::default(); bound + 1], ..Reader::default() };
        let (mut function, mut size) = (None, 0);
        for instruction in instructions(module)? {
            let instruction = instruction?;
            if reader.is_debug(instruction) || function.is_none() && reader.annotate(instruction) {
                continue;
            }
            if function.is_none() {
                (reader.number, reader.hash, size) = (reader.number + 1, Hash::default(), 0);
                reader.mentioned.clear();
            }
            size += 4 + 4 * instruction.operands.len() as u64;
            let result = reader.absorb(instruction, function.is_some());
            match (function, result) {
                (None, Some(id)) if instruction.is(Op::Function) => function = Some(id),
                (Some(id), _) if instruction.is(Op::FunctionEnd) => {
                    (function, _) = (None, reader.define_node(id, size))
                }
                (Some(_), _) => {}
                (None, Some(id)) if reader.has_identity(instruction, id) => reader.define_node(id, size),
                (None, Some(id)) => reader.id(id).value = Some(reader.hash),
                (None, None) if grammar::of(instruction.opcode.into()).is_none() => reader.unknown.add(reader.hash.0),
                (None, None) => {}
            }
        }
        Ok(reader)
    }

    pub fn into_graph(mut self) -> (Graph, Vec<u32>) {
        for (name, id) in std::mem::take(&mut self.exports) {
            let root = self.node(id);
            self.graph.nodes[root].hash.add(self.unknown.0);
            self.graph.roots.push((name, root));
        }
        (self.graph, self.node_ids)
    }

    /// An id past the bound shares the last slot, which can only make kernels look different.
    #[inline]
    fn id(&mut self, id: u32) -> &mut Id {
        let last = self.ids.len() - 1;
        &mut self.ids[last.min(id as usize)]
    }

    fn node(&mut self, id: u32) -> usize {
        let next = self.graph.nodes.len() as u32;
        let node = *self.id(id).node.get_or_insert(next);
        if node == next {
            self.graph.nodes.push(Node::default());
            self.node_ids.push(id);
        }
        node as usize
    }

    pub fn is_debug(&mut self, instruction: Instruction) -> bool {
        const DEBUG: [Op; 8] = [
            Op::Name,
            Op::MemberName,
            Op::String,
            Op::Line,
            Op::NoLine,
            Op::Source,
            Op::SourceExtension,
            Op::ModuleProcessed,
        ];
        DEBUG.into_iter().any(|op| instruction.is(op))
            || (instruction.is(Op::ExtInst) || instruction.is(Op::ExtInstWithForwardRefsKHR))
                && self.id(instruction.word(2)).is_debug_set
    }

    /// Handles an instruction that only says something about an id; false for any other.
    fn annotate(&mut self, instruction: Instruction) -> bool {
        let (target, decoration) = (instruction.word(0), instruction.word(1));
        let mut hash = Hash(instruction.opcode.into());
        match instruction.op() {
            Some(Op::Capability | Op::Extension | Op::MemoryModel | Op::DecorationGroup) => return true,
            Some(Op::EntryPoint) => {
                self.export(instruction.string(2).into_owned(), decoration);
                return true;
            }
            Some(Op::GroupDecorate) => {
                let shared = self.id(target).decorations;
                instruction.words(1).for_each(|id| self.decorate(id, shared));
                return true;
            }
            Some(Op::ExtInstImport) => {
                self.id(target).is_debug_set = crate::code::spirv::is_debug_set(&instruction.string(1));
                return false;
            }
            Some(Op::Decorate) if decoration == Decoration::LinkageAttributes as u32 => {
                if instruction.words(0).last() == Some(LinkageType::Import as u32) {
                    hash.add_bytes(instruction.string_bytes(2));
                } else {
                    self.export(instruction.string(2).into_owned(), target);
                    return true;
                }
            }
            Some(Op::Decorate)
                if decoration == DRAFT_HOST_ACCESS || decoration == Decoration::HostAccessINTEL as u32 =>
            {
                hash.add_bytes(without_unique_id(&instruction.string(3)).as_bytes());
            }
            // Specialization constants are numbered afresh in each image.
            Some(Op::Decorate) if decoration == Decoration::SpecId as u32 => {}
            Some(Op::DecorateId | Op::ExecutionModeId) => {
                hash.add(decoration.into());
                instruction.words(2).for_each(|id| hash.add(self.id(id).value.unwrap_or_default().0));
            }
            Some(
                Op::Decorate | Op::DecorateString | Op::MemberDecorate | Op::MemberDecorateString | Op::ExecutionMode,
            ) => {
                instruction.words(1).for_each(|word| hash.add(word.into()));
            }
            _ => return false,
        }
        self.decorate(target, hash.0);
        true
    }

    fn export(&mut self, name: String, id: u32) {
        if !std::mem::replace(&mut self.id(id).is_exported, true) {
            self.exports.push((name, id));
        }
    }

    fn decorate(&mut self, id: u32, hash: u64) {
        self.id(id).decorations = self.id(id).decorations.wrapping_add(hash);
    }

    /// Adds an instruction to the current definition, and returns its result id.
    fn absorb(&mut self, instruction: Instruction, is_in_function: bool) -> Option<u32> {
        self.hash.add(instruction.opcode.into());
        let mut result = None;
        if let Some(shape) = Shape::of(instruction) {
            let result_at = if shape.has_result { usize::from(shape.has_type) } else { usize::MAX };
            for (at, word) in instruction.words(0).enumerate() {
                match at {
                    _ if at == result_at => result = Some(self.define(instruction, word, is_in_function)),
                    _ if shape.literals >> at.min(63) & 1 == 1 => self.hash.add(word.into()),
                    _ => self.mention(word),
                }
            }
            return result;
        }
        let has_wide_cases = instruction.is(Op::Switch) && self.id(instruction.word(0)).is_wide;
        let visit = |operand| match operand {
            Operand::Result(id) => result = Some(self.define(instruction, id, is_in_function)),
            Operand::ResultType(id) | Operand::Id(id) => self.mention(id),
            Operand::Literal(word) | Operand::Named(_, word) | Operand::Unknown(word) => self.hash.add(word.into()),
            Operand::Number(bits) => self.hash.add(bits),
            Operand::String(bytes) => self.hash.add_bytes(bytes),
        };
        grammar::operands(instruction, |_| has_wide_cases, visit);
        result
    }

    #[inline]
    fn define(&mut self, instruction: Instruction, id: u32, is_local: bool) -> u32 {
        if is_local {
            self.mention(id);
        }
        // The first operand is the result's type, or the result itself.
        let is_wide = self.id(instruction.word(0)).is_wide || instruction.is(Op::TypeInt) && instruction.word(1) == 64;
        let entry = self.id(id);
        (entry.is_local, entry.is_wide) = (is_local, is_wide);
        let decorations = entry.decorations;
        self.hash.add(decorations);
        id
    }

    #[inline]
    fn mention(&mut self, id: u32) {
        let (number, next) = (self.number, self.mentioned.len() as u32);
        let entry = self.id(id);
        let value = match *entry {
            Id { value: Some(value), .. } => value.0,
            Id { mention: (by, ordinal), .. } if by == number => ordinal.into(),
            _ => {
                entry.mention = (number, next);
                self.mentioned.push(id);
                next.into()
            }
        };
        self.hash.add(value);
    }

    /// Two of these with the same contents are still two things.
    fn has_identity(&mut self, instruction: Instruction, id: u32) -> bool {
        let kinds =
            [Op::Variable, Op::UntypedVariableKHR, Op::SpecConstant, Op::SpecConstantTrue, Op::SpecConstantFalse];
        kinds.into_iter().any(|op| instruction.is(op)) || !self.mentioned.is_empty() || self.id(id).node.is_some()
    }

    fn define_node(&mut self, id: u32, size: u64) {
        let first = self.graph.edges.len();
        for index in 0..self.mentioned.len() {
            if !self.id(self.mentioned[index]).is_local {
                let target = self.node(self.mentioned[index]);
                self.graph.edges.push(target);
            }
        }
        let node = self.node(id);
        self.graph.nodes[node] = Node { hash: self.hash, size, edges: first..self.graph.edges.len() };
    }
}
