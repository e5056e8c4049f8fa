//! A kernel as register code.
//!
//! Each scalar has a register, so vectors and structs are gone. Nothing recurses, so each function has registers
//! and variables of its own, and a work item needs no stack but for its return addresses.

use super::address::Region;
use super::math::Conversion;
use super::memory::Extent;
use super::word::{Width, Word};
use imgtool_scalar::scalar::Scalar;
use imgtool_spirv::operation::{Binary, Relation, Sign, Unary};
use imgtool_spirv::{Id, Origin, Symbol};
use rspirv::spirv::{BuiltIn, OpenclStd100Op};
use std::ops::Range;

pub(crate) type Register = u32;
/// Holds 0, and stands for an operand that an instruction lacks.
pub(crate) const ZERO: Register = 0;
/// Takes the result of an instruction that has none.
pub(crate) const SINK: Register = 1;

/// `to = opcode(a, b, c)`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Instruction {
    pub opcode: Opcode,
    pub to: Register,
    pub operands: [Register; 3],
}

/// What an instruction does. A number is that of an instruction, or a position in one of the [`Kernel`]'s tables.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Opcode {
    Move,
    Binary(Binary, Width),
    // The commonest binary operations, which so need no second dispatch.
    Add(Width),
    Multiply(Width),
    And(Width),
    Equal(Width),
    Less(Sign, Width),
    AddSingles,
    MultiplySingles,
    /// With the width of the operand.
    Unary(Unary, Width),
    Resize(Sign, Width, Width),
    Convert(Conversion),
    /// `a ? b : c`
    Select,
    /// A function of OpenCL, with the widths of its first operand and of its result.
    Math(OpenclStd100Op, Width, Width),
    /// What such a function stores through its pointer.
    SecondResult(OpenclStd100Op, Width, Width),
    /// `a + b * scale + c`, where `b` is a signed index.
    Offset {
        scale: u32,
        index: Width,
    },
    /// `a` if it points into this region, and otherwise null. Allocations and variables count as one.
    KeepIfIn(Region),
    /// One component of a built-in variable.
    BuiltIn(BuiltIn, u8),
    /// Makes a private variable uninitialised.
    Declare(u32),
    /// From `a + offset`.
    Load(Transfer),
    /// `b`, to `a + offset`.
    Store(Transfer, Content),
    /// `c` bytes from `b` to `a`, each of which is aligned to a power of two.
    Copy {
        to_align: u8,
        from_align: u8,
        content: Content,
    },
    /// On `a`, with the value `b`, and `c` to compare with.
    Atomic(u32),
    /// Of the scope `a` and the semantics `b`.
    Fence,
    Collective(u32),
    Jump(u32),
    /// A jump back.
    Repeat(u32),
    JumpIf(u32),
    JumpUnless(u32),
    Call(u32),
    Return,
    /// Through the pointer `a`, which is to none of the functions that could be called here.
    BadCall,
    /// With the format `a`.
    Print(u32),
    /// With the condition `a` and the file `b` as text, and the line `c`.
    FailAssert,
    Unreachable,
}

impl Opcode {
    pub(crate) fn binary(operation: Binary, width: Width) -> Opcode {
        match operation {
            Binary::Add => Opcode::Add(width),
            Binary::Multiply => Opcode::Multiply(width),
            Binary::And => Opcode::And(width),
            Binary::Compare(Relation::Equal, _) => Opcode::Equal(width),
            Binary::Compare(Relation::Less, sign) => Opcode::Less(sign, width),
            Binary::FloatAdd if width == Width::WORD => Opcode::AddSingles,
            Binary::FloatMultiply if width == Width::WORD => Opcode::MultiplySingles,
            _ => Opcode::Binary(operation, width),
        }
    }
}

/// One scalar of a load or a store.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Transfer {
    /// Within the whole value.
    pub offset: u16,
    pub size: u8,
    /// The power of two that the code promises the pointer to be aligned to.
    pub align: u8,
}

/// What uninitialised bits mean, if they are written to a buffer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Content {
    /// They are wrong, unless they were only copied along with others that are initialised.
    Value,
    /// They are wrong only if they come from arithmetic.
    MaybePadding,
    /// Nothing. Compilers compute with the fourth lane of a vector of three.
    Filler,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Update {
    Load,
    Store,
    Exchange,
    CompareExchange,
    Combine(Binary),
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Atomic {
    pub update: Update,
    pub size: u8,
    pub scope: Register,
    pub semantics: Register,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ExecutionScope {
    Group,
    SubGroup,
    /// Whichever lanes of a sub-group come.
    ActiveLanes,
}

/// An instruction at which work items wait for each other.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Collective {
    pub scope: ExecutionScope,
    pub action: Action,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Action {
    /// Of the scope `a` and the semantics `b`.
    Barrier,
    /// Orders all memory among those who take part, as each of the next two does.
    Wait,
    /// The `a` of lane `b`.
    Shuffle,
    /// Combines the `a` of several lanes, within clusters of `b` if that is not 0.
    Reduce { operation: Binary, width: Width, identity: u64, scan: ScanKind },
}

/// The lanes that count for each lane of a reduction or scan.
#[derive(Debug, Clone, Copy)]
pub(crate) enum ScanKind {
    Reduce,
    Inclusive,
    Exclusive,
}

/// An argument of `printf`.
#[derive(Debug, Clone)]
pub(crate) struct Printed {
    pub scalar: Scalar,
    pub lanes: Vec<Register>,
}

/// An instruction together with the calls that led to it: its position in the kernel, were every call inlined.
pub(crate) type Site = u32;

/// A function, as instructions.
#[derive(Debug, Clone)]
pub(crate) struct Function {
    pub symbol: Symbol,
    pub instructions: Range<u32>,
    /// Those that it makes, in [`Kernel::calls`].
    pub calls: Range<usize>,
    /// How many sites it has: its own instructions, and then those of each call.
    pub sites: u32,
    /// For each parameter, the register of each scalar.
    pub params: Vec<Vec<Register>>,
    pub results: Vec<Register>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Call {
    pub instruction: u32,
    pub function: usize,
    /// Where the callee's sites start among those of the caller.
    pub first_site: u32,
    /// What a call adds to the difference between a site and the number of its instruction.
    pub shift: u32,
}

/// A variable in private or local memory.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Variable {
    pub symbol: Symbol,
    /// `None` for one of the module.
    pub function: Option<Id>,
    pub size: u64,
}

/// A kernel, with all that it calls.
#[derive(Default)]
pub(crate) struct Kernel {
    pub instructions: Vec<Instruction>,
    /// Of each instruction.
    pub origins: Vec<Origin>,
    /// Each comes after those that it calls, and the last is the entry point.
    pub functions: Vec<Function>,
    pub calls: Vec<Call>,
    pub atomics: Vec<Atomic>,
    pub collectives: Vec<Collective>,
    pub prints: Vec<Vec<Printed>>,
    /// As they are at the start, with the constants.
    pub registers: Vec<Word>,
    pub privates: Vec<Variable>,
    pub locals: Vec<Variable>,
    /// The first instruction of a work item.
    pub start: u32,
}

impl Kernel {
    pub(crate) fn entry(&self) -> &Function {
        &self.functions[self.functions.len() - 1]
    }

    pub(crate) fn private_extents(&self) -> Vec<Extent> {
        Extent::lay_out(self.privates.iter().map(|variable| variable.size))
    }

    /// The instruction at a site, then each call that led to it.
    pub(crate) fn stack(&self, site: Site) -> Vec<(Symbol, Origin)> {
        let mut stack = Vec::new();
        let mut function = self.entry();
        let mut position = site;
        while let Some(call) = self.calls[function.calls.clone()].iter().rfind(|call| call.first_site <= position) {
            stack.push((function.symbol, self.origins[call.instruction as usize]));
            position -= call.first_site;
            function = &self.functions[call.function];
        }
        stack.push((function.symbol, self.origins[(function.instructions.start + position) as usize]));
        stack.reverse();
        stack
    }
}
