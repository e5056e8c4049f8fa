//! Comparing buffers: integers exactly, and floats as `numpy.isclose` does.

use super::argument::Buffer;
use super::element::Number;
use crate::base::prose::grouped;

#[derive(Debug, Clone, Copy, Default)]
pub struct Tolerance {
    pub relative: f64,
    pub absolute: f64,
}

impl Tolerance {
    fn accepts(self, actual: Number, expected: Number) -> bool {
        match (actual, expected) {
            (Number::Float(actual), Number::Float(expected)) if actual.is_finite() && expected.is_finite() => {
                (actual - expected).abs() <= self.absolute + self.relative * expected.abs()
            }
            (Number::Float(actual), Number::Float(expected)) if actual.is_nan() => expected.is_nan(),
            _ => actual == expected,
        }
    }

    /// How `actual` differs from `expected`, which has its type and length; `None` if it does not.
    pub fn difference(self, actual: &Buffer, expected: &Buffer) -> Option<String> {
        let element = actual.element;
        let pairs = element.numbers(&actual.data).zip(element.numbers(&expected.data)).enumerate();
        let length = grouped(pairs.len() as u64);
        let mut wrong = pairs.filter(|(_, (actual, expected))| !self.accepts(*actual, *expected));
        let (index, (is, should_be)) = wrong.next()?;
        let count = grouped(1 + wrong.count() as u64);
        Some(format!(
            "{count} of {length} values differ; the first is [{index}] = {}, not {}",
            element.text(is),
            element.text(should_be)
        ))
    }
}
