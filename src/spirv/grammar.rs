//! What each operand of an instruction is, by the Khronos grammar that rspirv carries.

use super::Instruction;
use rspirv::dr;
use rspirv::grammar::{self, INSTRUCTION_TABLE, OperandKind, OperandQuantifier};
use rspirv::spirv::{self, MemoryAccess, Op};
use std::sync::LazyLock;

pub type Grammar = &'static grammar::Instruction<'static>;

/// What is known about one opcode.
#[derive(Clone, Copy)]
struct Entry {
    op: Op,
    grammar: Grammar,
    shape: Option<Shape>,
}

#[inline]
fn entry(opcode: u32) -> Option<&'static Entry> {
    // rspirv's own look-ups are linear searches.
    static BY_OPCODE: LazyLock<Vec<Option<Entry>>> = LazyLock::new(|| {
        let opcodes = INSTRUCTION_TABLE.iter().map(|grammar| grammar.opcode as usize);
        let mut table = vec![None; opcodes.max().unwrap_or(0) + 1];
        for grammar in INSTRUCTION_TABLE.iter() {
            table[grammar.opcode as usize].get_or_insert(Entry {
                op: grammar.opcode,
                grammar,
                shape: Shape::derive(grammar),
            });
        }
        table
    });
    BY_OPCODE.get(opcode as usize)?.as_ref()
}

#[inline]
pub fn op(opcode: u32) -> Option<Op> {
    entry(opcode).map(|entry| entry.op)
}

pub fn of(opcode: u32) -> Option<Grammar> {
    entry(opcode).map(|entry| entry.grammar)
}

pub enum Operand<'a> {
    ResultType(u32),
    Result(u32),
    Id(u32),
    Literal(u32),
    /// A constant, whose width and meaning follow from its type.
    Number(u64),
    String(&'a [u8]),
    Named(OperandKind, u32),
    /// A word that the grammar does not explain.
    Unknown(u32),
}

/// Calls `visit` with each operand. `is_wide` says whether a value has 64 bits, which decides the
/// width of the cases in a switch.
pub fn operands<'a>(instruction: Instruction<'a>, is_wide: impl Fn(u32) -> bool, visit: impl FnMut(Operand<'a>)) {
    let case_words = if instruction.is(Op::Switch) && is_wide(instruction.word(0)) { 2 } else { 1 };
    let mut walk = Walk { instruction, at: 0, case_words, visit };
    if let Some(grammar) = of(instruction.opcode.into()) {
        walk.sequence(grammar.operands);
    }
    instruction.words(walk.at).for_each(|word| (walk.visit)(Operand::Unknown(word)));
}

/// The layout of an instruction whose every operand is one word, and is an id or not by its position.
#[derive(Clone, Copy)]
pub struct Shape {
    pub has_type: bool,
    pub has_result: bool,
    /// Bit n is set if operand word n is a literal. The last bit goes for all later words.
    pub literals: u64,
    /// Where the memory access masks start, whose bits decide what follows them.
    access_at: Option<u8>,
}

impl Shape {
    /// Nearly all instructions have a shape, and reading them by it is several times as fast as [`operands`].
    #[inline]
    pub fn of(instruction: Instruction) -> Option<Shape> {
        // An aligned access is followed by a literal, and these by an id each.
        const WITH_ID: MemoryAccess = MemoryAccess::MAKE_POINTER_AVAILABLE
            .union(MemoryAccess::MAKE_POINTER_VISIBLE)
            .union(MemoryAccess::ALIAS_SCOPE_INTEL_MASK)
            .union(MemoryAccess::NO_ALIAS_INTEL_MASK);
        let mut shape = entry(instruction.opcode.into())?.shape?;
        let mut at = shape.access_at.map_or(usize::MAX, usize::from);
        while at < instruction.operands.len().min(32) {
            let mask = MemoryAccess::from_bits(instruction.word(at))?;
            let is_aligned = mask.contains(MemoryAccess::ALIGNED);
            shape.literals |= if is_aligned { 3 } else { 1 } << at;
            at += 1 + usize::from(is_aligned) + (mask & WITH_ID).bits().count_ones() as usize;
        }
        Some(shape)
    }

    fn derive(grammar: Grammar) -> Option<Shape> {
        use OperandKind as Kind;
        let mut shape = Shape { has_type: false, has_result: false, literals: 0, access_at: None };
        for (at, operand) in grammar.operands.iter().enumerate() {
            let rest = if operand.quantifier == OperandQuantifier::One { 1 << at } else { !0 << at };
            match operand.kind {
                Kind::IdResultType => shape.has_type = true,
                Kind::IdResult => shape.has_result = true,
                Kind::IdRef | Kind::IdScope | Kind::IdMemorySemantics | Kind::PairIdRefIdRef => {}
                Kind::LiteralInteger | Kind::LiteralExtInstInteger | Kind::StorageClass | Kind::FunctionControl => {
                    shape.literals |= rest
                }
                Kind::LiteralContextDependentNumber => shape.literals |= !0 << at,
                Kind::MemoryAccess if grammar.operands[at..].iter().all(|later| later.kind == Kind::MemoryAccess) => {
                    shape.access_at.get_or_insert(at as u8);
                }
                _ => return None,
            }
        }
        Some(shape)
    }
}

/// The id that an instruction defines.
pub fn result(instruction: Instruction) -> Option<u32> {
    let position =
        of(instruction.opcode.into())?.operands.iter().position(|operand| operand.kind == OperandKind::IdResult)?;
    Some(instruction.word(position))
}

struct Walk<'a, F> {
    instruction: Instruction<'a>,
    at: usize,
    case_words: usize,
    visit: F,
}

impl<'a, F: FnMut(Operand<'a>)> Walk<'a, F> {
    fn left(&self) -> usize {
        self.instruction.operands.len().saturating_sub(self.at)
    }

    fn word(&mut self, operand: impl FnOnce(u32) -> Operand<'a>) -> u32 {
        let word = self.instruction.word(self.at);
        if self.left() > 0 {
            self.at += 1;
            (self.visit)(operand(word));
        }
        word
    }

    fn number(&mut self, words: usize) {
        let high = if words > 1 { self.instruction.word(self.at + 1) } else { 0 };
        self.word(|low| Operand::Number(u64::from(high) << 32 | u64::from(low)));
        self.at += words.clamp(1, 2) - 1;
    }

    fn sequence(&mut self, expected: &[grammar::LogicalOperand]) {
        for operand in expected {
            while self.left() > 0 {
                self.one(operand.kind);
                if operand.quantifier != OperandQuantifier::ZeroOrMore {
                    break;
                }
            }
        }
    }

    fn one(&mut self, kind: OperandKind) {
        use OperandKind as Kind;
        match kind {
            Kind::IdResultType => _ = self.word(Operand::ResultType),
            Kind::IdResult => _ = self.word(Operand::Result),
            Kind::IdRef | Kind::IdScope | Kind::IdMemorySemantics => _ = self.word(Operand::Id),
            Kind::LiteralInteger | Kind::LiteralFloat => _ = self.word(Operand::Literal),
            Kind::LiteralContextDependentNumber => self.number(self.left()),
            Kind::LiteralString => {
                let string = self.instruction.string_bytes(self.at);
                self.at += string.len() / 4 + 1;
                (self.visit)(Operand::String(string));
            }
            Kind::PairLiteralIntegerIdRef => {
                self.number(self.case_words);
                self.word(Operand::Id);
            }
            Kind::PairIdRefLiteralInteger => _ = (self.word(Operand::Id), self.word(Operand::Literal)),
            Kind::PairIdRefIdRef => _ = (self.word(Operand::Id), self.word(Operand::Id)),
            Kind::LiteralSpecConstantOpInteger => {
                let inner = of(self.word(|opcode| Operand::Named(kind, opcode)))
                    .filter(|inner| inner.opcode != Op::SpecConstantOp);
                self.sequence(inner.and_then(|inner| inner.operands.get(2..)).unwrap_or_default());
            }
            _ => {
                let value = self.word(|value| Operand::Named(kind, value));
                if self.left() > 0 {
                    self.parameters(kind, value);
                }
            }
        }
    }

    /// The operands that an enumerant or each bit of a mask brings with it.
    fn parameters(&mut self, kind: OperandKind, value: u32) {
        let mut follow =
            |value| self.sequence(&enumerant(kind, value).map(|known| known.additional_operands()).unwrap_or_default());
        match kind {
            OperandKind::Decoration | OperandKind::ExecutionMode => follow(value),
            _ if is_mask(kind) => bits(value).for_each(follow),
            _ => {}
        }
    }
}

fn bits(mask: u32) -> impl Iterator<Item = u32> {
    (0..32 - mask.leading_zeros()).map(|bit| 1 << bit).filter(move |bit| mask & bit != 0)
}

macro_rules! enumerants {
    (masks: $($mask:ident)*; values: $($value:ident)*) => {
        fn is_mask(kind: OperandKind) -> bool {
            matches!(kind, $(OperandKind::$mask)|*)
        }

        fn enumerant(kind: OperandKind, word: u32) -> Option<dr::Operand> {
            match kind {
                $(OperandKind::$mask => spirv::$mask::from_bits(word).map(dr::Operand::$mask),)*
                $(OperandKind::$value => spirv::$value::from_u32(word).map(dr::Operand::$value),)*
                _ => None,
            }
        }
    };
}

enumerants! {
    masks: ImageOperands FPFastMathMode SelectionControl LoopControl FunctionControl MemoryAccess
        CooperativeMatrixOperands MatrixMultiplyAccumulateOperands;
    values: SourceLanguage ExecutionModel AddressingModel MemoryModel ExecutionMode StorageClass Dim
        SamplerAddressingMode SamplerFilterMode ImageFormat FPRoundingMode FPDenormMode FPOperationMode LinkageType
        AccessQualifier HostAccessQualifier FunctionParameterAttribute Decoration BuiltIn GroupOperation Capability
        PackedVectorFormat InitializationModeQualifier LoadCacheControl StoreCacheControl
        NamedMaximumNumberOfRegisters FPEncoding
}

/// An enumerant or mask as SPIR-V assembly spells it; `None` if any of it is unknown.
pub fn spelling(kind: OperandKind, value: u32) -> Option<String> {
    use rspirv::binary::Disassemble;
    match kind {
        OperandKind::LiteralSpecConstantOpInteger => of(value).map(|inner| inner.opname.to_owned()),
        _ => enumerant(kind, value).map(|known| known.disassemble()),
    }
}
