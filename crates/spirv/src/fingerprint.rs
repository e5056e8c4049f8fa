//! Hashes the functions and variables of a module in one pass.
//!
//! Types and constants are not nodes of the graph: each use of one is replaced by the hash of its definition.
//! Baselines store these hashes, so what goes into them, and in which order, must never change.

use super::annotations::is_host_access;
use super::call_graph::CallGraph;
use super::features::FOR_DEBUGGING;
use super::grammar::{self, FixedLayout, Operand};
use super::source::{InstructionSet, is_core_debug};
use super::words::{Instructions, RawInstruction};
use super::{Id, Linkage, Module};
use imgtool_base::graph::{Graph, Node};
use imgtool_base::hash::Hash;
use imgtool_base::names::without_unique_id;
use imgtool_base::{Context, ErrorKind, Result};
use rspirv::spirv::{Decoration, Op};
use std::hint::select_unpredictable;
use std::num::NonZeroU32;

/// The value of [`IdState::last_user`] for a type or constant, whose token is the same in every definition.
const TYPE_OR_CONSTANT: u32 = u32::MAX;

pub fn graph(module: &Module) -> Result<Graph> {
    Ok(hashed_call_graph(module)?.graph)
}

/// Hashes the module's version, capabilities, extensions, memory model and kinds of entry point.
pub fn hash_of_declarations(module: &Module) -> Hash {
    let features = module.features();
    let mut hash = Hash::of_bytes(features.version.as_bytes());
    for name in features.extensions.iter().chain(&features.capabilities) {
        if !FOR_DEBUGGING.contains(&name.as_str()) {
            hash.include(Hash::of_bytes(name.as_bytes()));
        }
    }
    let is_declaration = |raw: &RawInstruction| !raw.is(Op::Name) && !raw.is(Op::Decorate) && !raw.is(Op::Function);
    for raw in module.instructions().take_while(is_declaration) {
        if raw.is(Op::MemoryModel) {
            hash.add(raw.number(0));
        } else if raw.is(Op::EntryPoint) {
            hash.add(raw.word(0).into());
        }
    }
    hash
}

/// The call graph, with the hash and size of each node. The hashes depend on the order in which a definition first
/// uses other ids, so the edges are collected while hashing.
pub(super) fn hashed_call_graph(module: &Module) -> Result<CallGraph> {
    let mut hasher = Hasher::new(module.header.likely_bound(module.size()))?;
    let mut instructions = module.instructions();
    while let Some(raw) = instructions.next() {
        if !hasher.is_debug(raw) && !hasher.annotate(raw) {
            hasher.read_definition(raw, &mut instructions);
        }
    }
    Ok(hasher.finish())
}

/// The state of one id. It is looked up for every operand, so it is kept small.
#[derive(Clone, Copy, Default)]
struct IdState {
    /// The value that is hashed in place of the id. For a type or constant, this is the hash of its definition.
    /// For any other id, it is the order of its first use in the current definition.
    token: u64,
    /// The hashes of the id's decorations, summed so that their order does not matter.
    decorations: u64,
    /// The last definition that used the id, counted from 1.
    last_user: u32,
    /// The first operand of the id's definition. For a value, that is its type.
    type_id: u32,
    /// The id's node in the graph, counted from 1.
    node: Option<NonZeroU32>,
    is_local: bool,
    is_wide_type: bool,
    is_debug_set: bool,
    is_exported: bool,
}

/// Whether an instruction is inside a function.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Level {
    Module,
    Function,
}

#[derive(Default)]
struct Hasher {
    states: Vec<IdState>,
    calls: CallGraph,
    /// The number of the definition that is being read.
    definition: u32,
    /// The first `use_count` entries are the ids that the current definition uses, in order of first use.
    used_ids: Vec<u32>,
    use_count: usize,
    /// The hash of the module-level instructions that are not in the grammar. Any kernel may depend on them.
    unknown: Hash,
    exports: Vec<(String, u32)>,
}

impl Hasher {
    fn new(bound: usize) -> Result<Hasher> {
        let mut states = Vec::new();
        states.try_reserve_exact(bound + 1).context(ErrorKind::Limit, format_args!("cannot index {bound} ids"))?;
        states.resize(bound + 1, IdState::default());
        Ok(Hasher { states, used_ids: vec![0; bound + 2], ..Hasher::default() })
    }

    fn finish(mut self) -> CallGraph {
        for (name, id) in std::mem::take(&mut self.exports) {
            let root = self.node(id);
            self.calls.graph.nodes[root].hash.add(self.unknown.0);
            self.calls.graph.roots.push((name, root));
        }
        self.calls
    }

    /// Hashes a type, a constant, a variable, or a function with its body.
    #[inline(always)]
    fn read_definition(&mut self, raw: RawInstruction, rest: &mut Instructions) {
        self.definition += 1;
        self.use_count = 0;
        let mut hash = Hash::default();
        let Some(id) = self.hash_instruction(raw, Level::Module, &mut hash) else {
            if raw.op().is_none() {
                self.unknown.add(hash.0);
            }
            return;
        };
        hash.add(self.state(id).decorations);
        self.state(id).is_wide_type = raw.is(Op::TypeInt) && raw.word(1) == 64;
        if raw.is(Op::Function) {
            let body_size = self.read_body(rest, &mut hash);
            self.define_node(id, hash, raw.size() + body_size);
        } else if self.has_identity(raw, id) {
            self.define_node(id, hash, raw.size());
        } else {
            let state = self.state(id);
            state.token = hash.0;
            state.last_user = TYPE_OR_CONSTANT;
        }
    }

    /// Hashes the rest of a function, and returns its size without debug information.
    fn read_body(&mut self, instructions: &mut Instructions, hash: &mut Hash) -> u64 {
        let mut size = 0;
        for raw in instructions {
            if !self.is_debug(raw) {
                size += raw.size();
                self.hash_instruction(raw, Level::Function, hash);
            }
            if raw.is(Op::FunctionEnd) {
                break;
            }
        }
        size
    }

    /// All ids past the bound share the last state. That can only make equal kernels look different.
    #[inline]
    fn state(&mut self, id: u32) -> &mut IdState {
        let last = self.states.len() - 1;
        &mut self.states[last.min(id as usize)]
    }

    /// Returns the node of an id, and adds one if there is none yet.
    fn node(&mut self, id: u32) -> usize {
        if let Some(node) = self.state(id).node {
            return node.get() as usize - 1;
        }
        let node = self.calls.add_node(Id(id));
        self.state(id).node = NonZeroU32::new(node as u32 + 1);
        node
    }

    /// Like [`Module::is_debug`], but without a hash table lookup.
    #[inline(always)]
    fn is_debug(&mut self, raw: RawInstruction) -> bool {
        is_core_debug(raw) || raw.is_extended() && self.state(raw.word(2)).is_debug_set
    }

    /// Handles an instruction that only annotates the module or an id. Returns false for any other.
    fn annotate(&mut self, raw: RawInstruction) -> bool {
        let target = raw.word(0);
        match raw.op() {
            Some(Op::Capability | Op::Extension | Op::MemoryModel | Op::DecorationGroup) => {}
            Some(Op::EntryPoint) => self.export(&raw.string(2), raw.word(1)),
            Some(Op::GroupDecorate) => {
                let shared = Hash(self.state(target).decorations);
                for id in raw.words(1) {
                    self.decorate(id, shared);
                }
            }
            Some(Op::Decorate) => self.read_decoration(raw),
            Some(Op::DecorateId | Op::ExecutionModeId) => {
                let mut hash = Hash(raw.opcode.into());
                hash.add(raw.word(1).into());
                for id in raw.words(2) {
                    hash.add(self.state(id).token);
                }
                self.decorate(target, hash);
            }
            Some(Op::DecorateString | Op::MemberDecorate | Op::MemberDecorateString | Op::ExecutionMode) => {
                self.decorate(target, hash_of_literals(raw));
            }
            Some(Op::ExtInstImport) => {
                self.state(target).is_debug_set = InstructionSet::from_name(&raw.string(1)).is_debug();
                return false;
            }
            _ => return false,
        }
        true
    }

    fn read_decoration(&mut self, raw: RawInstruction) {
        let (target, decoration) = (raw.word(0), raw.word(1));
        let mut hash = Hash(raw.opcode.into());
        if let Some(linkage) = Linkage::parse(raw) {
            if !linkage.is_import {
                return self.export(&linkage.name, target);
            }
            hash.add_bytes(raw.string_bytes(2));
        } else if is_host_access(decoration) {
            hash.add_bytes(without_unique_id(&raw.string(3)).as_bytes());
        } else if decoration != Decoration::SpecId as u32 {
            // A `SpecId`'s number is not hashed, since each image numbers its constants separately.
            hash = hash_of_literals(raw);
        }
        self.decorate(target, hash);
    }

    fn export(&mut self, name: &str, id: u32) {
        if !self.state(id).is_exported {
            self.state(id).is_exported = true;
            self.exports.push((name.to_owned(), id));
        }
    }

    fn decorate(&mut self, id: u32, hash: Hash) {
        let state = self.state(id);
        state.decorations = state.decorations.wrapping_add(hash.0);
    }

    /// Adds an instruction to the hash of the current definition, and returns its result id.
    #[inline(always)]
    fn hash_instruction(&mut self, raw: RawInstruction, level: Level, hash: &mut Hash) -> Option<u32> {
        let Some(layout) = FixedLayout::of(raw) else {
            let (result, own_hash) = self.hash_by_grammar(raw, level);
            hash.add(own_hash.0);
            return result;
        };
        let result_at = usize::from(layout.has_type);
        // A module-level definition does not hash its own result id.
        let skipped = if layout.has_result && level == Level::Module { result_at } else { usize::MAX };
        let mut own_hash = Hash(raw.opcode.into());
        for (at, word) in raw.words(0).enumerate().filter(|(at, _)| *at != skipped) {
            let token = if layout.is_literal(at) { word.into() } else { self.use_id(word) };
            own_hash.add(token);
        }
        hash.add(own_hash.0);
        if !layout.has_result {
            return None;
        }
        self.define(raw, raw.word(result_at), level);
        Some(raw.word(result_at))
    }

    #[cold]
    fn hash_by_grammar(&mut self, raw: RawInstruction, level: Level) -> (Option<u32>, Hash) {
        let mut result = None;
        let mut hash = Hash(raw.opcode.into());
        let selector_type = self.state(raw.word(0)).type_id;
        let has_wide_cases = self.state(selector_type).is_wide_type;
        grammar::operands(raw, has_wide_cases, |operand| match operand {
            Operand::Result(id) => {
                self.define(raw, id, level);
                result = Some(id);
                let token = if level == Level::Function { self.use_id(id) } else { 0 };
                hash.add(token);
            }
            Operand::ResultType(id) | Operand::Id(id) => hash.add(self.use_id(id)),
            Operand::Literal(word) | Operand::Enumerant(_, word) | Operand::Unknown(word) => hash.add(word.into()),
            Operand::Number(bits) => hash.add(bits),
            Operand::String(bytes) => hash.add_bytes(bytes),
        });
        (result, hash)
    }

    #[inline(always)]
    fn define(&mut self, raw: RawInstruction, id: u32, level: Level) {
        let state = self.state(id);
        state.is_local = level == Level::Function;
        state.type_id = raw.word(0);
    }

    /// Records a use of an id, and returns its token. This is branchless, since first uses are unpredictable.
    #[inline(always)]
    fn use_id(&mut self, id: u32) -> u64 {
        let (definition, ordinal) = (self.definition, self.use_count);
        let state = self.state(id);
        let is_new = state.last_user < definition;
        let token = select_unpredictable(is_new, state.decorations.wrapping_add(ordinal as u64), state.token);
        state.token = token;
        state.last_user = state.last_user.max(definition);
        self.used_ids[ordinal] = id;
        self.use_count += usize::from(is_new);
        token
    }

    /// Whether a definition is distinct from another with the same contents, as a variable is. If so, it needs a node.
    fn has_identity(&mut self, raw: RawInstruction, id: u32) -> bool {
        let kinds =
            [Op::Variable, Op::UntypedVariableKHR, Op::SpecConstant, Op::SpecConstantTrue, Op::SpecConstantFalse];
        kinds.into_iter().any(|op| raw.is(op)) || self.use_count > 0 || self.state(id).node.is_some()
    }

    fn define_node(&mut self, id: u32, hash: Hash, size: u64) {
        let first = self.calls.graph.edges.len();
        for ordinal in 0..self.use_count {
            let used = self.used_ids[ordinal];
            if !self.state(used).is_local {
                let target = self.node(used);
                self.calls.graph.edges.push(target);
            }
        }
        let node = self.node(id);
        self.calls.graph.nodes[node] = Node { hash, size, edges: first..self.calls.graph.edges.len() };
    }
}

/// Hashes a decoration or an execution mode, without its target.
fn hash_of_literals(raw: RawInstruction) -> Hash {
    let mut hash = Hash(raw.opcode.into());
    for word in raw.words(1) {
        hash.add(word.into());
    }
    hash
}
