//! What each operation makes of its scalars, and of their unset bits.

mod arithmetic;
mod convert;
mod float;
mod integer;
mod unset;

pub use arithmetic::{binary, binary_bits, unary};
pub use convert::{Conversion, Number, Rounding, resize, to_double};
pub use float::second_result;
pub use unset::select;

use super::word::Width;
use rspirv::spirv::OpenclStd100Op;

/// A function of OpenCL that goes lane by lane; `None` for any other. `from` is the width of its first operand.
pub fn function(function: OpenclStd100Op, from: Width, to: Width, operands: [u64; 3]) -> Option<u64> {
    let bits = float::function(function, from, to, operands).or_else(|| integer::function(function, from, operands))?;
    Some(bits & to.mask())
}
