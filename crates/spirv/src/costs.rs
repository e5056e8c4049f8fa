//! What a module states of each kernel's cost, and of how freely its arithmetic may be rewritten.

use super::grammar::{self, Operand};
use super::words::Raw;
use super::{Id, Module, Shape, TypeId};
use foldhash::HashMap;
use imgtool_base::error::Result;
use imgtool_base::graph::{Graph, Node};
use imgtool_base::limits;
use rspirv::spirv::{ExecutionMode, FPFastMathMode, Op, StorageClass};

/// The cost of a kernel and all that it calls. A size is `None` if it depends on a layout that the driver chooses.
#[derive(Debug, Clone, Copy)]
pub struct Cost {
    pub sub_group_size: Option<u32>,
    /// The sizes of its parameters, without padding between them.
    pub argument_bytes: Option<u64>,
    pub local_bytes: Option<u64>,
    /// The variables of its functions, some of which the driver will keep in registers.
    pub private_bytes: Option<u64>,
    pub has_fast_math: bool,
}

/// Whether a mask of `FPFastMathMode` allows more than to fuse a multiplication with an addition, as precise builds do.
pub(super) fn is_fast(mode: u32) -> bool {
    mode & !FPFastMathMode::ALLOW_CONTRACT.bits() != 0
}

/// The cost of each kernel, by its name.
pub fn of_kernels(module: &Module) -> Result<Vec<(String, Cost)>> {
    let mut reader = Reader { module, graph: Graph::default(), shares: Vec::new(), locals: HashMap::default() };
    let fast_by_default = reader.read_declarations();
    let first_function = reader.shares.len();
    let nodes: HashMap<Id, usize> = module.functions.keys().copied().zip(first_function..).collect();
    for &function in module.functions.keys() {
        reader.read_function(function, &nodes);
    }
    for function in fast_by_default.iter().filter_map(|id| nodes.get(id)) {
        reader.shares[*function].has_fast_math = true;
    }

    let mut functions = Vec::new();
    for kernel in module.kernels() {
        functions.push(kernel.function);
        reader.graph.roots.push((kernel.name.into_owned(), nodes[&kernel.function]));
    }
    let mut costs = Vec::new();
    reader.graph.walk(module.size(), |root| {
        let function = functions[costs.len()];
        let mut cost = Cost {
            sub_group_size: module.annotations(function).sub_group_size,
            argument_bytes: argument_bytes(module, function),
            local_bytes: Some(0),
            private_bytes: Some(0),
            has_fast_math: false,
        };
        for share in root.nodes.iter().map(|&node| &reader.shares[node]) {
            cost.local_bytes = sum(cost.local_bytes, share.local_bytes);
            cost.private_bytes = sum(cost.private_bytes, share.private_bytes);
            cost.has_fast_math |= share.has_fast_math;
        }
        costs.push((root.name.to_owned(), cost));
    })?;
    Ok(costs)
}

fn sum(a: Option<u64>, b: Option<u64>) -> Option<u64> {
    a?.checked_add(b?)
}

fn exact_size(module: &Module, ty: TypeId) -> Option<u64> {
    module[ty].is_exact.then_some(module[ty].layout.size)
}

fn argument_bytes(module: &Module, function: Id) -> Option<u64> {
    let mut total = 0;
    for param in module.params(function).take(limits::PARAMS) {
        total += match module[param.ty].shape {
            Shape::Pointer { class: Some(StorageClass::Function), pointee } => exact_size(module, pointee?)?,
            // An image or a sampler is passed as a handle.
            _ => module[param.ty].layout.size,
        };
    }
    Some(total)
}

/// What one function or variable adds to each kernel that reaches it.
struct Share {
    local_bytes: Option<u64>,
    private_bytes: Option<u64>,
    has_fast_math: bool,
}

impl Share {
    const NOTHING: Share = Share { local_bytes: Some(0), private_bytes: Some(0), has_fast_math: false };
}

/// Builds the graph of the functions and the local variables.
struct Reader<'m, 'a> {
    module: &'m Module<'a>,
    graph: Graph,
    /// The share of each node of the graph.
    shares: Vec<Share>,
    /// The node of each local variable, and of each constant that is an address in one.
    locals: HashMap<Id, usize>,
}

impl Reader<'_, '_> {
    /// Adds the local variables, and returns the kernels in which fast math is the default.
    fn read_declarations(&mut self) -> Vec<Id> {
        let module = self.module;
        let mut fast_by_default = Vec::new();
        for raw in module.instructions().take_while(|raw| !raw.is(Op::Function)) {
            let first_edge = self.graph.edges.len();
            if is_variable(raw) && raw.word(2) == StorageClass::Workgroup as u32 {
                self.locals.insert(raw.id(1), self.shares.len());
                self.add_node(Share { local_bytes: self.variable_size(raw), ..Share::NOTHING }, first_edge);
            } else if raw.is(Op::SpecConstantOp) {
                self.add_edges_to_locals(raw);
                if self.graph.edges.len() > first_edge {
                    self.locals.insert(raw.id(1), self.shares.len());
                    self.add_node(Share::NOTHING, first_edge);
                }
            } else if raw.is(Op::ExecutionModeId)
                && raw.word(1) == ExecutionMode::FPFastMathDefault as u32
                && module.integer(raw.id(3)).is_some_and(|mode| is_fast(mode as u32))
            {
                fast_by_default.push(raw.id(0));
            }
        }
        fast_by_default
    }

    fn read_function(&mut self, function: Id, nodes: &HashMap<Id, usize>) {
        let module = self.module;
        let first_edge = self.graph.edges.len();
        let mut share = Share::NOTHING;
        for raw in module.between(&module.functions[&function]) {
            if raw.is(Op::FunctionCall) {
                self.graph.edges.extend(nodes.get(&raw.id(2)));
            } else if is_variable(raw) {
                share.private_bytes = sum(share.private_bytes, self.variable_size(raw));
            }
            if module.has_fast_math && !share.has_fast_math {
                share.has_fast_math = module.entries.get(raw.id(1)).is_fast_math && grammar::has_type(raw);
            }
            if !self.locals.is_empty() {
                self.add_edges_to_locals(raw);
            }
        }
        self.add_node(share, first_edge);
    }

    fn add_edges_to_locals(&mut self, raw: Raw) {
        // Any word may look like an id, but the grammar is slow, so it is asked only when one does.
        if !raw.ids(0).any(|id| self.locals.contains_key(&id)) || self.module.is_debug(raw) {
            return;
        }
        grammar::operands(raw, false, |operand| {
            if let Operand::Id(word) | Operand::Unknown(word) = operand {
                self.graph.edges.extend(self.locals.get(&Id(word)));
            }
        });
    }

    fn add_node(&mut self, share: Share, first_edge: usize) {
        self.graph.nodes.push(Node { edges: first_edge..self.graph.edges.len(), ..Node::default() });
        self.shares.push(share);
    }

    fn variable_size(&self, variable: Raw) -> Option<u64> {
        let module = self.module;
        let ty = match variable.is(Op::UntypedVariableKHR) {
            true => module.type_named(variable.id(3)),
            false => module[module.type_named(variable.id(0))].pointee()?,
        };
        exact_size(module, ty)
    }
}

fn is_variable(raw: Raw) -> bool {
    raw.is(Op::Variable) || raw.is(Op::UntypedVariableKHR)
}
