//! One buffer or global, checked against one source of expected values.

use crate::compare::{Difference, Extent, Tolerance};
use crate::diagnostic::Diagnostic;
use bytes::Bytes;
use imgtool_device::argument::Buffer;
use imgtool_device::recording::Region;
use serde::Serialize;
use std::collections::HashMap;
use std::fmt;

/// What is compared, by its name.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Subject {
    Buffer(String),
    Global(String),
    /// A global that the program has changed, and the launched code does not have.
    AbsentGlobal(String),
}

/// Where the expected values come from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Source {
    Recording,
    Expect,
    /// Another run, with where it ran, as in "on cuda:0".
    OtherRun(String),
}

/// The kind of a [`Source`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reference {
    Expect,
    Recording,
    FirstDevice,
}

/// For the buffers and globals that have any, a mask of the bits that a kernel fills from uninitialised values.
pub type Undefined = HashMap<Subject, Bytes>;

/// The memory that is compared. All three contents have one size.
#[derive(Clone)]
pub struct Operands {
    pub actual: Buffer,
    pub expected: Bytes,
    /// What it held before the launch, if that is known.
    pub before: Option<Bytes>,
    pub layout: Vec<Region>,
}

#[derive(Clone)]
pub(super) enum Closeness {
    Exact,
    Tolerated,
    /// So few values differ that `--outliers` allows it.
    Outliers(Difference),
    /// It passes only by a tolerance that would also accept the plainly wrong result that is named here.
    TooLoose(&'static str),
    Different(Difference),
}

#[derive(Clone)]
pub struct Comparison {
    pub subject: Subject,
    pub source: Source,
    operands: Operands,
    tolerance: Tolerance,
    pub(super) closeness: Closeness,
    /// How many bytes were compared.
    pub(super) bytes: u64,
    pub(super) undefined_bytes: u64,
}

impl Comparison {
    pub fn new(subject: Subject, source: Source, operands: Operands, tolerance: Tolerance) -> Comparison {
        let bytes = operands.extents().iter().map(Extent::size_without_padding).sum();
        let closeness = operands.closeness(tolerance);
        Comparison { subject, source, operands, tolerance, closeness, bytes, undefined_bytes: 0 }
    }

    /// Compares other results of the same launch, and keeps them in place of the first if they are worse.
    pub(crate) fn check_also(&mut self, data: Bytes) {
        let operands = Operands { actual: Buffer { data, ..self.operands.actual.clone() }, ..self.operands.clone() };
        let closeness = operands.closeness(self.tolerance);
        if closeness.severity() > self.closeness.severity() {
            (self.operands, self.closeness) = (operands, closeness);
        }
    }

    pub(super) fn is_mismatch(&self) -> bool {
        matches!(self.closeness, Closeness::Different(_))
    }

    /// How the values differ, if that is a mismatch.
    pub fn difference(&self) -> Option<String> {
        let Closeness::Different(difference) = &self.closeness else { return None };
        Some(match &self.subject {
            Subject::AbsentGlobal(_) => format!("{difference}; this code does not have it"),
            Subject::Buffer(name) if !self.operands.is_typed() => {
                format!("{difference}; its type is unknown, and if it holds floats --type {name}=f32 says so")
            }
            _ => difference.to_string(),
        })
    }

    /// The warning, if `--outliers` has let some values pass.
    pub fn outliers(&self) -> Option<Diagnostic> {
        let Closeness::Outliers(difference) = &self.closeness else { return None };
        Some(Diagnostic::Outliers { subject: self.subject.to_string(), difference: difference.clone() })
    }

    /// Why it proves nothing, although it has found no mismatch.
    pub(super) fn why_inconclusive(&self) -> Option<Diagnostic> {
        match self.closeness {
            Closeness::TooLoose(wrong_result) => Some(Diagnostic::ToleranceTooLoose {
                subject: self.subject.to_string(),
                wrong_result,
                has_outliers: self.tolerance.outliers > 0.0,
            }),
            _ if self.source == Source::Expect && self.bytes == 0 => {
                Some(Diagnostic::NoValues { subject: self.subject.to_string() })
            }
            _ => None,
        }
    }

    /// Values from `--expect` are never padding, since the user has given each of them.
    pub(super) fn may_differ_only_in_padding(&self) -> bool {
        self.source != Source::Expect && matches!(&self.closeness, Closeness::Different(how) if how.may_be_padding)
    }

    /// Whether it is a mismatch of the kind that an array of three-element vectors gives.
    pub(super) fn differs_only_in_fourth_lanes(&self) -> bool {
        self.operands.is_typed() && matches!(&self.closeness, Closeness::Different(how) if how.is_in_fourth_lanes())
    }

    /// Compares again, without the bits that have no defined value.
    pub(super) fn leave_out(&mut self, undefined: &Undefined) {
        let Some(mask) = undefined.get(&self.subject) else { return };
        if self.source == Source::Expect || mask.len() != self.operands.expected.len() {
            return;
        }
        let cleared = |data: &Bytes| Bytes::from_iter(data.iter().zip(mask).map(|(byte, bits)| byte & !bits));
        let operands = &mut self.operands;
        operands.actual.data = cleared(&operands.actual.data);
        operands.expected = cleared(&operands.expected);
        operands.before = operands.before.as_ref().map(cleared);
        self.closeness = operands.closeness(self.tolerance);

        let mut left_out = 0;
        for extent in operands.extents() {
            extent.visit(|span, _| left_out += mask[span].iter().filter(|&&bits| bits == u8::MAX).count() as u64);
        }
        self.bytes = self.bytes.saturating_sub(left_out);
        self.undefined_bytes += left_out;
    }
}

impl Closeness {
    fn severity(&self) -> u8 {
        match self {
            Closeness::Exact => 0,
            Closeness::Tolerated => 1,
            Closeness::Outliers(_) => 2,
            Closeness::TooLoose(_) => 3,
            Closeness::Different(_) => 4,
        }
    }
}

impl Operands {
    fn is_typed(&self) -> bool {
        self.layout.iter().any(Region::is_typed)
    }

    fn extents(&self) -> Vec<Extent> {
        Extent::all(self.expected.len(), &self.layout)
    }

    fn closeness(&self, tolerance: Tolerance) -> Closeness {
        if self.is_exact() {
            return Closeness::Exact;
        }
        let outliers = match tolerance.compare(&self.actual, &self.expected, &self.layout) {
            Some(difference) if !tolerance.excuses(&difference) => return Closeness::Different(difference),
            outliers => outliers,
        };
        let zeros = Bytes::from(vec![0; self.expected.len()]);
        for (name, wrong) in [("a kernel that leaves it alone", self.before.as_ref()), ("zeros", Some(&zeros))] {
            let Some(wrong) = wrong else { continue };
            if self.floats_pass_alike(wrong, tolerance) || (outliers.is_some() && self.is_let_pass(wrong, tolerance)) {
                return Closeness::TooLoose(name);
            }
        }
        outliers.map_or(Closeness::Tolerated, Closeness::Outliers)
    }

    fn is_exact(&self) -> bool {
        if self.actual.data == self.expected {
            return true;
        }
        let mut is_exact = true;
        for extent in self.extents() {
            extent.visit(|span, _| is_exact &= self.actual.data[span.clone()] == self.expected[span]);
        }
        is_exact
    }

    /// Whether the floats of some array need the tolerance, and those of `wrong` pass by it too. One allocation can
    /// hold several arrays, and large values in one must not vouch for tiny ones in the next.
    fn floats_pass_alike(&self, wrong: &[u8], tolerance: Tolerance) -> bool {
        let needs_tolerance = |data: &[u8], extent: &Extent| {
            tolerance.accepts_floats(data, &self.expected, extent)
                && !Tolerance::NONE.accepts_floats(data, &self.expected, extent)
        };
        self.extents().iter().any(|extent| needs_tolerance(wrong, extent) && needs_tolerance(&self.actual.data, extent))
    }

    /// Whether `wrong` is not what is expected, and would pass with its outliers.
    fn is_let_pass(&self, wrong: &Bytes, tolerance: Tolerance) -> bool {
        let wrong = Buffer { data: wrong.clone(), ..self.actual.clone() };
        let compare = |tolerance: Tolerance| tolerance.compare(&wrong, &self.expected, &self.layout);
        compare(tolerance).is_none_or(|difference| tolerance.excuses(&difference)) && compare(Tolerance::NONE).is_some()
    }
}

impl Source {
    pub(super) fn reference(&self) -> Reference {
        match self {
            Source::Recording => Reference::Recording,
            Source::Expect => Reference::Expect,
            Source::OtherRun(_) => Reference::FirstDevice,
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Subject::Buffer(name) => write!(f, "buffer {name}"),
            Subject::Global(name) | Subject::AbsentGlobal(name) => write!(f, "the global {name}"),
        }
    }
}

/// The words that follow "is not as" in the message of a mismatch.
impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Source::Recording => "recorded",
            Source::Expect => "expected",
            Source::OtherRun(place) => place,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use imgtool_device::element::Element;

    const DEFAULT: Tolerance = Tolerance { relative: 1e-5, absolute: 1e-8, outliers: 0.0 };

    fn bytes(values: &[f32]) -> Bytes {
        values.iter().flat_map(|value| value.to_le_bytes()).collect()
    }

    fn is_too_loose(actual: &[f32], expected: &[f32], layout: Vec<Region>, tolerance: Tolerance) -> bool {
        let actual = Buffer { element: Element::F32, shape: vec![actual.len() as u64], data: bytes(actual) };
        let operands = Operands { actual, expected: bytes(expected), before: None, layout };
        matches!(operands.closeness(tolerance), Closeness::TooLoose(_))
    }

    #[test]
    fn a_tolerance_is_too_loose_only_where_it_is_needed_and_zeros_are_wrong() {
        let floats = || vec![Region::array(Element::F32)];
        assert!(is_too_loose(&[2e-12], &[1e-12], floats(), DEFAULT));
        assert!(!is_too_loose(&[1e-12], &[1e-12], floats(), DEFAULT));
        assert!(!is_too_loose(&[1e-12], &[0.0], floats(), DEFAULT));
        assert!(!is_too_loose(&[-0.0, 1e-12], &[0.0, 1e-12], floats(), DEFAULT));
        assert!(!is_too_loose(&[5.0, 2e-12], &[5.0, 1e-12], floats(), DEFAULT));
    }

    #[test]
    fn each_array_of_a_pool_is_judged_alone() {
        let pool = vec![Region::array(Element::F32), Region { from: 4, ..Region::array(Element::F32) }];
        assert!(is_too_loose(&[5.0, 2e-12], &[5.0, 1e-12], pool, DEFAULT));
    }

    #[test]
    fn outliers_must_not_cover_all_that_is_not_zero() {
        let (floats, half) = (|| vec![Region::array(Element::F32)], Tolerance { outliers: 0.5, ..DEFAULT });
        assert!(is_too_loose(&[0.0, 7.0], &[0.0, 1.0], floats(), half));
        assert!(!is_too_loose(&[3.0, 7.0], &[3.0, 1.0], floats(), half));
    }
}
