//! SPIR-V as a graph of its functions and variables, in one pass.
//!
//! Types and constants are no nodes: each use of one stands for the hash of its definition.

use super::graph::{Graph, Hash, Node};
use crate::base::error::Result;
use crate::base::names::without_unique_id;
use crate::base::view::View;
use crate::spirv::grammar::{Operand, Shape};
use crate::spirv::{DRAFT_HOST_ACCESS, Instruction, Instructions, grammar, instructions};
use rspirv::spirv::{Decoration, LinkageType, Op};
use std::hint::select_unpredictable;
use std::num::NonZeroU32;

/// As the last mention of an id: it is a type or constant, whose token is the same everywhere.
const VALUE: u32 = u32::MAX;

/// What every operand needs to know about an id.
#[derive(Clone, Copy, Default)]
struct Id {
    /// What stands for it in a hash: its definition's hash if it is a value, and otherwise its
    /// ordinal among the ids that the current definition mentions.
    token: u64,
    /// The sum of its decorations' hashes, whose order means nothing.
    decorations: u64,
    /// The definition that mentioned it last, counted from 1.
    mentioned_by: u32,
    /// The first operand of its definition, which for a number is its type.
    type_id: u32,
    /// Its node, counted from 1.
    node: Option<NonZeroU32>,
    is_local: bool,
    is_wide_type: bool,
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
    /// Its first `mentions` entries are the ids that the definition mentions, in order.
    mentioned: Vec<u32>,
    mentions: usize,
    /// Module-level instructions that the grammar does not know, which any kernel may depend on.
    unknown: Hash,
    exports: Vec<(String, u32)>,
}

impl Reader {
    pub fn read(module: View) -> Result<Reader> {
        // A real module has fewer ids than words, and the header's bound may say anything.
        let bound = module.size32(12)?.min(module.len() / 4 + 256) as usize;
        let mut reader =
            Reader { ids: vec![Id::default(); bound + 1], mentioned: vec![0; bound + 2], ..Reader::default() };
        let mut instructions = instructions(module)?;
        while let Some(instruction) = instructions.next().transpose()? {
            if reader.is_debug(instruction) || reader.annotate(instruction) {
                continue;
            }
            (reader.number, reader.mentions) = (reader.number + 1, 0);
            let mut hash = Hash::default();
            let Some(id) = reader.absorb(instruction, false, &mut hash) else {
                if instruction.op().is_none() {
                    reader.unknown.add(hash.0);
                }
                continue;
            };
            hash.add(reader.id(id).decorations);
            reader.id(id).is_wide_type = instruction.is(Op::TypeInt) && instruction.word(1) == 64;
            if instruction.is(Op::Function) {
                let size = reader.body(&mut instructions, &mut hash)?;
                reader.define_node(id, hash, instruction.size() + size);
            } else if reader.has_identity(instruction, id) {
                reader.define_node(id, hash, instruction.size());
            } else {
                (reader.id(id).token, reader.id(id).mentioned_by) = (hash.0, VALUE);
            }
        }
        Ok(reader)
    }

    /// Reads to the end of a function, and returns the size of what counts in it.
    fn body(&mut self, instructions: &mut Instructions, hash: &mut Hash) -> Result<u64> {
        let mut size = 0;
        for instruction in instructions {
            let instruction = instruction?;
            if !self.is_debug(instruction) {
                size += instruction.size();
                self.absorb(instruction, true, hash);
            }
            if instruction.is(Op::FunctionEnd) {
                break;
            }
        }
        Ok(size)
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
        let next = NonZeroU32::MIN.saturating_add(self.graph.nodes.len() as u32);
        let node = *self.id(id).node.get_or_insert(next);
        if node == next {
            self.graph.nodes.push(Node::default());
            self.node_ids.push(id);
        }
        node.get() as usize - 1
    }

    #[inline(always)]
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
                self.id(target).is_debug_set = crate::spirv::is_debug_set(&instruction.string(1));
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
                instruction.words(2).for_each(|id| hash.add(self.id(id).token));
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

    /// Adds an instruction to the hash of the current definition, and returns its result id.
    #[inline(always)]
    fn absorb(&mut self, instruction: Instruction, is_local: bool, hash: &mut Hash) -> Option<u32> {
        let Some(shape) = Shape::of(instruction) else {
            let (result, own) = self.absorb_by_grammar(instruction, is_local);
            hash.add(own.0);
            return result;
        };
        let result_at = usize::from(shape.has_type);
        // Only a function mentions what it defines.
        let skipped = if shape.has_result && !is_local { result_at } else { usize::MAX };
        let mut own = Hash(instruction.opcode.into());
        for (at, word) in instruction.words(0).enumerate().filter(|(at, _)| *at != skipped) {
            own.add(if shape.literals >> at.min(63) & 1 == 1 { word.into() } else { self.mention(word) });
        }
        hash.add(own.0);
        shape.has_result.then(|| self.define(instruction, instruction.word(result_at), is_local))
    }

    #[cold]
    fn absorb_by_grammar(&mut self, instruction: Instruction, is_local: bool) -> (Option<u32>, Hash) {
        let (mut result, mut hash) = (None, Hash(instruction.opcode.into()));
        let selector_type = self.id(instruction.word(0)).type_id;
        let has_wide_cases = self.id(selector_type).is_wide_type;
        let visit = |operand| match operand {
            Operand::Result(id) => {
                result = Some(self.define(instruction, id, is_local));
                hash.add(if is_local { self.mention(id) } else { 0 });
            }
            Operand::ResultType(id) | Operand::Id(id) => hash.add(self.mention(id)),
            Operand::Literal(word) | Operand::Named(_, word) | Operand::Unknown(word) => hash.add(word.into()),
            Operand::Number(bits) => hash.add(bits),
            Operand::String(bytes) => hash.add_bytes(bytes),
        };
        grammar::operands(instruction, |_| has_wide_cases, visit);
        (result, hash)
    }

    #[inline(always)]
    fn define(&mut self, instruction: Instruction, id: u32, is_local: bool) -> u32 {
        let entry = self.id(id);
        (entry.is_local, entry.type_id) = (is_local, instruction.word(0));
        id
    }

    /// The token of an id. Whether an id is new cannot be predicted, so this has no branch.
    #[inline(always)]
    fn mention(&mut self, id: u32) -> u64 {
        let (number, next) = (self.number, self.mentions);
        let entry = self.id(id);
        let is_new = entry.mentioned_by < number;
        let token = select_unpredictable(is_new, entry.decorations.wrapping_add(next as u64), entry.token);
        (entry.token, entry.mentioned_by) = (token, entry.mentioned_by.max(number));
        self.mentioned[next] = id;
        self.mentions += usize::from(is_new);
        token
    }

    /// Two of these with the same contents are still two things.
    fn has_identity(&mut self, instruction: Instruction, id: u32) -> bool {
        let kinds =
            [Op::Variable, Op::UntypedVariableKHR, Op::SpecConstant, Op::SpecConstantTrue, Op::SpecConstantFalse];
        kinds.into_iter().any(|op| instruction.is(op)) || self.mentions > 0 || self.id(id).node.is_some()
    }

    fn define_node(&mut self, id: u32, hash: Hash, size: u64) {
        let first = self.graph.edges.len();
        for index in 0..self.mentions {
            if !self.id(self.mentioned[index]).is_local {
                let target = self.node(self.mentioned[index]);
                self.graph.edges.push(target);
            }
        }
        let node = self.node(id);
        self.graph.nodes[node] = Node { hash, size, edges: first..self.graph.edges.len() };
    }
}
