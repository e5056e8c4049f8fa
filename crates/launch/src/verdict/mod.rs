//! A run's status, which is worked out from the evidence and stored nowhere.
//!
//! The steps of a run only add to its [`Evidence`]: how far it got, each [`Comparison`], and each `Doubt`.
//! Evidence to which nothing was added is `inconclusive`.

mod comparison;

pub use comparison::{Comparison, Operands, Reference, Source, Subject, Undefined};

use crate::diagnostic::{Diagnostic, Doubt};
use comparison::Closeness;
use imgtool_device::plan::{Failure, Status};
use serde::Serialize;
use std::collections::{BTreeSet, HashSet};
use std::num::NonZeroU64;

/// How many more buffers a mismatch names, after the one that it describes.
const OTHERS_NAMED: usize = 4;

/// All that is known of whether one run was right.
#[derive(Clone, Default)]
pub struct Evidence {
    pub stage: Stage,
    /// What stopped the run, or what the device found wrong with it.
    pub failure: Option<Failure>,
    pub comparisons: Vec<Comparison>,
    pub doubts: Vec<Doubt>,
    /// What to add to the message of a mismatch.
    pub hint: Option<Diagnostic>,
}

/// What a run has completed.
#[derive(Clone, Default)]
pub enum Stage {
    #[default]
    Nothing,
    /// The build, which was all that was asked for.
    Built,
    /// A launch with typed or invented arguments. That is a smoke test, unless something is compared.
    Ran,
    /// The launch of a recording, which passes only by a comparison.
    Replayed {
        /// Why the program's own launch has left no results.
        unfinished: Option<String>,
    },
}

/// Why a run is `ok`.
#[derive(Debug, Clone)]
pub enum Pass {
    Built,
    Ran,
    Matched(Compared),
}

/// How much of a run's results was compared and found right.
#[derive(Debug, Clone, Serialize)]
pub struct Compared {
    pub against: BTreeSet<Reference>,
    pub buffers: usize,
    pub globals: usize,
    /// The bytes that were compared, without padding and undefined bytes.
    pub bytes: NonZeroU64,
    /// The bytes that were left out, because the kernel gives them no value.
    pub undefined_bytes: u64,
    /// Whether all compared bytes are identical.
    pub exact: bool,
}

impl Evidence {
    pub fn verdict(&self) -> Result<Pass, Failure> {
        if let Some(failure) = self.symptom() {
            return Err(self.unless_in_doubt(failure));
        }
        if let Some(doubt) = self.doubts.iter().find(|doubt| doubt.prevents_a_pass()) {
            return Err(Status::Inconclusive.because(doubt));
        }
        if let Some(reason) = self.comparisons.iter().find_map(Comparison::why_inconclusive) {
            return Err(Status::Inconclusive.because(reason));
        }
        let reason = match (&self.stage, Compared::of(&self.comparisons)) {
            (Stage::Nothing, _) => Diagnostic::NotLaunched,
            (Stage::Built, _) => return Ok(Pass::Built),
            (Stage::Ran | Stage::Replayed { .. }, Some(compared)) => return Ok(Pass::Matched(compared)),
            (Stage::Ran, None) => return Ok(Pass::Ran),
            (Stage::Replayed { unfinished: Some(cause) }, None) => Diagnostic::RecordingUnfinished(cause.clone()),
            (Stage::Replayed { unfinished: None }, None) => Diagnostic::NoRecordedMemory,
        };
        Err(Status::Inconclusive.because(reason))
    }

    /// The failure or mismatch, before any doubt is allowed to excuse it.
    pub(crate) fn symptom(&self) -> Option<Failure> {
        self.failure.clone().or_else(|| self.mismatch())
    }

    fn mismatch(&self) -> Option<Failure> {
        let mut differences = Vec::new();
        for comparison in &self.comparisons {
            differences.extend(comparison.difference().map(|how| (comparison, how)));
        }
        let ((first, how), others) = differences.split_first()?;
        let mut message = format!("{} is not as {}: {how}", first.subject, first.source);
        for (other, how) in others.iter().take(OTHERS_NAMED) {
            message += &format!("\nnor is {}: {how}", other.subject);
        }
        if others.len() > OTHERS_NAMED {
            message += &format!("\nnor are {} more", others.len() - OTHERS_NAMED);
        }
        let mut mismatch = Status::Mismatch.because(message);
        if let Some(hint) = &self.hint {
            mismatch.add_remark(hint);
        }
        Some(mismatch)
    }

    /// A kernel is not blamed for what may be the fault of its replay.
    fn unless_in_doubt(&self, mut failure: Failure) -> Failure {
        let shows_as_it_runs = matches!(failure.status, Status::Mismatch | Status::Fault | Status::Timeout);
        if let Some(doubt) = self.doubts.iter().find(|doubt| shows_as_it_runs && doubt.may_cause_a_failure()) {
            failure.status = Status::Inconclusive;
            failure.add_remark(Diagnostic::PossibleCause(doubt.clone()));
        }
        failure
    }

    /// Whether the kernel has run cleanly, and all that differs could be bytes to which it gives no value.
    pub(super) fn may_differ_only_in_padding(&self) -> bool {
        self.is_only_mismatch_where(Comparison::may_differ_only_in_padding)
    }

    pub(super) fn differs_only_in_fourth_lanes(&self) -> bool {
        self.is_only_mismatch_where(Comparison::differs_only_in_fourth_lanes)
    }

    fn is_only_mismatch_where(&self, holds: fn(&Comparison) -> bool) -> bool {
        let mut differing = self.comparisons.iter().filter(|comparison| comparison.is_mismatch()).peekable();
        self.failure.is_none() && differing.peek().is_some() && differing.all(holds)
    }

    pub(super) fn leave_out(&mut self, undefined: &Undefined) {
        for comparison in &mut self.comparisons {
            comparison.leave_out(undefined);
        }
    }
}

impl Compared {
    /// `None` if they cover no byte.
    fn of(comparisons: &[Comparison]) -> Option<Compared> {
        let bytes = NonZeroU64::new(comparisons.iter().map(|comparison| comparison.bytes).sum())?;
        let subjects: HashSet<&Subject> = comparisons.iter().map(|comparison| &comparison.subject).collect();
        let buffers = subjects.iter().filter(|subject| matches!(subject, Subject::Buffer(_))).count();
        Some(Compared {
            against: comparisons.iter().map(|comparison| comparison.source.reference()).collect(),
            buffers,
            globals: subjects.len() - buffers,
            bytes,
            undefined_bytes: comparisons.iter().map(|comparison| comparison.undefined_bytes).sum(),
            exact: comparisons.iter().all(|comparison| matches!(comparison.closeness, Closeness::Exact)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn status(evidence: &Evidence) -> Status {
        evidence.verdict().map_or_else(|failure| failure.status, |_| Status::Ok)
    }

    #[test]
    fn only_a_smoke_test_passes_without_a_comparison() {
        for (stage, expected) in [
            (Stage::Nothing, Status::Inconclusive),
            (Stage::Replayed { unfinished: None }, Status::Inconclusive),
            (Stage::Ran, Status::Ok),
        ] {
            assert_eq!(status(&Evidence { stage, ..Evidence::default() }), expected);
        }
    }

    #[test]
    fn an_unread_assert_prevents_a_pass_and_excuses_no_fault() {
        let mut evidence = Evidence { stage: Stage::Ran, doubts: vec![Doubt::AssertUnread], ..Evidence::default() };
        assert_eq!(status(&evidence), Status::Inconclusive);
        evidence.failure = Some(Status::Fault.because("it wrote past the end"));
        assert_eq!(status(&evidence), Status::Fault);
    }
}
