//! The steps whose result follows from their operands alone, set or not.

use crate::address::Region;
use crate::code::Code;
use crate::math::{self, binary};
use crate::word::{Width, Word};
use imgtool_spirv::operation::{Binary, Relation, Sign};

/// `None` for any other step.
#[inline(always)]
pub(super) fn computed(code: Code, operands: [Word; 3]) -> Option<Word> {
    let [a, b, c] = operands;
    let (operation, width) = match code {
        Code::Binary(operation, width) => (operation, width),
        Code::Add(width) => (Binary::Add, width),
        Code::Multiply(width) => (Binary::Multiply, width),
        Code::And(width) => (Binary::And, width),
        Code::Equal(width) => (Binary::Compare(Relation::Equal, Sign::Unsigned), width),
        Code::Less(sign, width) => (Binary::Compare(Relation::Less, sign), width),
        Code::AddSingles => (Binary::FloatAdd, Width::WORD),
        Code::MultiplySingles => (Binary::FloatMultiply, Width::WORD),
        _ => return other_than_binary(code, a, b, c),
    };
    Some(binary(operation, width, a, b))
}

#[inline(always)]
fn other_than_binary(code: Code, a: Word, b: Word, c: Word) -> Option<Word> {
    Some(match code {
        Code::Move => a,
        Code::Resize(sign, from, to) => math::resize(sign, from, to, a),
        Code::Select => math::select(a, b, c),
        Code::Unary(operation, width) => math::unary(operation, width, a),
        Code::Convert(conversion) => conversion.apply(a),
        Code::Math(function, from, to) => {
            let bits = math::function(function, from, to, [a.bits, b.bits, c.bits]);
            Word::computed_from(bits.unwrap_or(0), to, &[a, b, c])
        }
        Code::SecondResult(function, from, to) => {
            let bits = math::second_result(function, from, to, [a.bits, b.bits]);
            Word::computed_from(bits.unwrap_or(0), to, &[a, b])
        }
        Code::Offset { scale, index } => {
            let moved = a.moved(distance(b.bits, index, scale, c.bits));
            if b.is_set() { moved } else { Word::computed_from(moved.bits, Width::LONG, &[b]) }
        }
        Code::KeepIfIn(region) if !a.is_set() || space_of(a) == region => a,
        Code::KeepIfIn(_) => Word::ZERO,
        _ => return None,
    })
}

/// The bytes by which a [`Code::Offset`] moves its pointer.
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
