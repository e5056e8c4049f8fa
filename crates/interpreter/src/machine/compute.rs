//! The instructions whose result follows from their operands alone, initialised or not.

use crate::address::Region;
use crate::code::Opcode;
use crate::math::{self, binary};
use crate::word::{Width, Word};
use imgtool_spirv::operation::{Binary, Relation, Sign};

/// The result of a pure instruction; `None` for any other.
#[inline(always)]
pub(super) fn computed(opcode: Opcode, operands: [Word; 3]) -> Option<Word> {
    let [a, b, c] = operands;
    let (operation, width) = match opcode {
        Opcode::Binary(operation, width) => (operation, width),
        Opcode::Add(width) => (Binary::Add, width),
        Opcode::Multiply(width) => (Binary::Multiply, width),
        Opcode::And(width) => (Binary::And, width),
        Opcode::Equal(width) => (Binary::Compare(Relation::Equal, Sign::Unsigned), width),
        Opcode::Less(sign, width) => (Binary::Compare(Relation::Less, sign), width),
        Opcode::AddSingles => (Binary::FloatAdd, Width::WORD),
        Opcode::MultiplySingles => (Binary::FloatMultiply, Width::WORD),
        _ => return other_than_binary(opcode, a, b, c),
    };
    Some(binary(operation, width, a, b))
}

#[inline(always)]
fn other_than_binary(opcode: Opcode, a: Word, b: Word, c: Word) -> Option<Word> {
    Some(match opcode {
        Opcode::Move => a,
        Opcode::Resize(sign, from, to) => math::resize(sign, from, to, a),
        Opcode::Select => math::select(a, b, c),
        Opcode::Unary(operation, width) => math::unary(operation, width, a),
        Opcode::Convert(conversion) => conversion.apply(a),
        Opcode::Math(function, from, to) => {
            let bits = math::function(function, from, to, [a.bits, b.bits, c.bits]);
            Word::computed_from(bits.unwrap_or(0), to, &[a, b, c])
        }
        Opcode::SecondResult(function, from, to) => {
            let bits = math::second_result(function, from, to, [a.bits, b.bits]);
            Word::computed_from(bits.unwrap_or(0), to, &[a, b])
        }
        Opcode::Offset { scale, index } => {
            let moved = a.moved(distance(b.bits, index, scale, c.bits));
            if b.is_initialised() { moved } else { Word::computed_from(moved.bits, Width::LONG, &[b]) }
        }
        Opcode::KeepIfIn(region) if !a.is_initialised() || space_of(a) == region => a,
        Opcode::KeepIfIn(_) => Word::ZERO,
        _ => return None,
    })
}

/// The bytes by which a [`Opcode::Offset`] moves its pointer.
#[inline(always)]
pub(super) fn distance(index: u64, width: Width, scale: u32, constant: u64) -> u64 {
    width.signed(index).cast_unsigned().wrapping_mul(scale.into()).wrapping_add(constant)
}

/// The region of a pointer, with all of global memory as one.
fn space_of(pointer: Word) -> Region {
    match pointer.object().region() {
        Region::Local => Region::Local,
        Region::Private => Region::Private,
        _ => Region::Allocation,
    }
}
