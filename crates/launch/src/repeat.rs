//! `--repeat`: launching again from equal inputs, and timing that.

use super::diagnostic::Diagnostic;
use super::machine::Machine;
use super::replay::Replay;
use super::report::Run;
use super::timing::{Baseline, Timing};
use super::verdict::Subject;
use bytes::Bytes;
use imgtool_device::driver::{Attempt, Sample};
use std::collections::HashMap;
use std::time::Duration;

/// A run to be timed, and the machine from [`Machine::for_repeats`] whose last launch it was.
pub(crate) struct Candidate<'e, 'a> {
    /// Its name as the baseline of the others: a device's id, or "the original".
    pub name: String,
    pub machine: &'e mut Machine,
    pub run: &'e mut Run<'a>,
    pub replay: Option<&'e Replay>,
}

/// Launches each run `count` more times, and gives it its [`Run::timing`]. The first is the baseline of the rest.
///
/// They take turns, so that a change of clock speed or of load falls on all alike. One that did not run to its end
/// is left out.
pub(crate) fn alternate(candidates: &mut [Candidate], count: u32, timeout: Duration) {
    let mut series: Vec<Series> = candidates.iter_mut().map(Series::begin).collect();
    let mut order: Vec<usize> = (0..candidates.len()).collect();
    for _ in 0..count {
        for &number in &order {
            series[number].add_launch(&mut candidates[number], timeout);
        }
        // Whichever goes first finds the device in another state.
        order.reverse();
    }
    let samples: Vec<Vec<Sample>> = series.into_iter().zip(&mut *candidates).map(|(one, of)| one.finish(of)).collect();

    let Some((first, rest)) = candidates.split_first_mut() else { return };
    first.run.timing = Timing::of(&samples[0]);
    for (candidate, own) in rest.iter_mut().zip(&samples[1..]) {
        candidate.run.timing = Timing::of(own);
        let Some(timing) = &mut candidate.run.timing else { continue };
        timing.baseline = Baseline::of(&first.name, &samples[0], own);
        if let (None, Err(failure)) = (&timing.baseline, first.run.verdict()) {
            let (name, cause) = (first.name.clone(), failure.cause().to_owned());
            candidate.run.warnings.push(Diagnostic::NoBaseline { name, cause });
        }
    }
}

/// The launches of one candidate so far.
struct Series {
    samples: Vec<Sample>,
    /// A hash of each buffer as the first launch left it. `None` once a launch has failed.
    first_results: Option<Vec<u64>>,
}

impl Series {
    fn begin(candidate: &mut Candidate) -> Series {
        let has_ended = candidate.run.results.is_some();
        let first_results = if has_ended { candidate.machine.hash_buffers().ok() } else { None };
        Series { samples: Vec::new(), first_results }
    }

    fn add_launch(&mut self, candidate: &mut Candidate, timeout: Duration) {
        if self.first_results.is_none() {
            return;
        }
        match launch_again(candidate.machine, timeout) {
            Ok(sample) => self.samples.push(sample),
            Err(mut failure) => {
                failure.add_remark(Diagnostic::InRepeat(self.samples.len() + 1));
                candidate.run.evidence.failure = Some(failure);
                self.first_results = None;
            }
        }
    }

    /// Adds any warnings to the run, and returns the samples. There are none if a launch has failed.
    fn finish(self, candidate: &mut Candidate) -> Vec<Sample> {
        // What the kernel prints has been shown once.
        candidate.machine.take_output();
        let Some(first_results) = self.first_results else { return Vec::new() };
        let last_results = candidate.machine.hash_buffers().unwrap_or_default();
        if first_results != last_results
            && let Err(failure) = check_last_launch(candidate)
        {
            candidate.run.evidence.failure.get_or_insert(failure);
        }
        let run = &mut *candidate.run;
        let hashes = first_results.iter().zip(&last_results);
        for (buffer, (first, last)) in run.results.iter().flat_map(|results| &results.buffers.list).zip(hashes) {
            if first != last {
                run.warnings.push(Diagnostic::NotRepeatable { buffer: buffer.name.clone() });
            }
        }
        if self.samples.iter().any(|sample| sample.device.is_none()) {
            run.warnings.push(Diagnostic::NoDeviceTimer);
        }
        self.samples
    }
}

/// What the last launch has left must pass the comparisons that the first has passed.
fn check_last_launch(candidate: &mut Candidate) -> Attempt {
    let run = &mut *candidate.run;
    if run.evidence.comparisons.is_empty() || run.evidence.symptom().is_some() {
        return Ok(());
    }
    let mut results = candidate.machine.read_buffers()?;
    if let Some(replay) = candidate.replay {
        replay.move_pointers_back(&mut results);
    }
    let names = run.buffers().iter().map(|buffer| Subject::Buffer(buffer.name.clone()));
    let contents: HashMap<Subject, Bytes> = names.zip(results.buffers).collect();
    for comparison in &mut run.evidence.comparisons {
        if let Some(data) = contents.get(&comparison.subject) {
            comparison.check_also(data.clone());
        }
    }
    if run.evidence.symptom().is_some() {
        run.evidence.hint = Some(Diagnostic::InLastRepeat);
    }
    Ok(())
}

fn launch_again(machine: &mut Machine, timeout: Duration) -> Attempt<Sample> {
    machine.reset()?;
    machine.repeat(timeout)
}
