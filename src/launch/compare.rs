//! Comparing buffers: integers exactly, and floats as `numpy.isclose` does.

use super::argument::Buffer;
use super::element::Number;
use crate::base::prose::grouped;

/// How far a float may be from the expected one: `absolute`, plus `relative` times the expected size.
#[derive(Debug, Clone, Copy, Default)]
pub struct Tolerance {
    pub relative: f64,
    pub absolute: f64,
}

impl Tolerance {
    fn accepts(self, actual: Number, expected: Number) -> bool {
        let (Number::Float(actual), Number::Float(expected)) = (actual, expected) else { return actual == expected };
        if actual.is_finite() && expected.is_finite() {
            return (actual - expected).abs() <= self.absolute + self.relative * expected.abs();
        }
        actual == expected || (actual.is_nan() && expected.is_nan())
    }

    /// How `actual` differs from `expected`, which has its type and length; `None` if it does not.
    pub fn difference(self, actual: &Buffer, expected: &Buffer) -> Option<String> {
        let element = actual.element;
        let pairs = actual.numbers().zip(element.numbers(&expected.data));
        let length = grouped(pairs.len() as u64);
        let mut count = 0;
        let mut first = None;
        for (index, (is, should_be)) in pairs.enumerate() {
            if self.accepts(is, should_be) {
                continue;
            }
            count += 1;
            if first.is_none() {
                first = Some(format!("[{index}] = {}, not {}", element.text(is), element.text(should_be)));
            }
        }
        Some(format!("{} of {length} values differ; the first is {}", grouped(count), first?))
    }
}
