//! `--repeat`: launching a kernel again from the same inputs, and timing it.

use super::compare::Subject;
use super::diagnostic::{Diagnostic, Failure, Remark};
use super::machine::Machine;
use super::replay::{self, Replay};
use super::report::Run;
use super::timing::{Baseline, Timing};
use bytes::Bytes;
use imgtool_analysis::runtime::device::DeviceKind;
use imgtool_device::Sample;
use std::collections::HashMap;
use std::time::Duration;

/// A run that is being timed.
pub(crate) struct TimedRun<'e, 'a> {
    /// What the run is called when it is the baseline of others: a device's id, or "the original".
    name: &'e str,
    machine: &'e mut Machine,
    run: &'e mut Run<'a>,
    replay: Option<&'e Replay>,
    samples: Vec<Sample>,
    /// A hash of each buffer after the first launch. `None` once a launch has failed.
    first_hashes: Option<Vec<u64>>,
}

/// Launches each run `count` more times, and sets its [`Run::timing`]. The first run is the baseline of the rest.
///
/// The launches are interleaved, so that a change in clock speed or load affects all runs alike. A run that did not
/// finish its first launch is left out.
pub(crate) fn time_interleaved(runs: &mut [TimedRun], count: u32, timeout: Duration) {
    let mut order: Vec<usize> = (0..runs.len()).collect();
    for _ in 0..count {
        for &index in &order {
            runs[index].launch_again(timeout);
        }
        // The first launch of a round finds the device in a different state, so the order alternates.
        order.reverse();
    }
    for timed in &mut *runs {
        timed.finish();
    }

    let Some((first, rest)) = runs.split_first_mut() else { return };
    for TimedRun { run, samples, .. } in rest {
        let Some(timing) = &mut run.timing else { continue };
        let kind = run.device.as_ref().map_or(DeviceKind::Gpu, |device| device.kind);
        timing.baseline = Baseline::of(first.name, &first.samples, samples, kind);
        if let (None, Err(failure)) = (&timing.baseline, first.run.evidence.verdict()) {
            run.warnings.push(Diagnostic::NoBaseline { name: first.name.to_owned(), cause: failure.summary() });
        }
    }
}

impl<'e, 'a> TimedRun<'e, 'a> {
    /// `run` must be the last launch of `machine`.
    pub(crate) fn new(
        name: &'e str,
        machine: &'e mut Machine,
        run: &'e mut Run<'a>,
        replay: Option<&'e Replay>,
    ) -> Self {
        let first_hashes = if run.results.is_some() { machine.hash_buffers().ok() } else { None };
        TimedRun { name, machine, run, replay, samples: Vec::new(), first_hashes }
    }

    fn launch_again(&mut self, timeout: Duration) {
        if self.first_hashes.is_none() {
            return;
        }
        match self.machine.repeat(timeout) {
            Ok(sample) => self.samples.push(sample),
            Err(mut failure) => {
                failure.remarks.push(Remark::InRepeat(self.samples.len() + 1));
                self.run.evidence.failure = Some(failure);
                self.first_hashes = None;
                self.samples.clear();
            }
        }
    }

    /// Gives the run its timing and any warnings, unless a launch has failed.
    fn finish(&mut self) {
        // The kernel's output was already taken from the first launch.
        self.machine.take_output();
        let Some(first_hashes) = self.first_hashes.take() else { return };
        let last_hashes = self.machine.hash_buffers().unwrap_or_default();
        if first_hashes != last_hashes
            && let Err(failure) = self.check_last_launch()
        {
            self.run.evidence.failure.get_or_insert(failure);
        }
        let run = &mut *self.run;
        let hashes = first_hashes.iter().zip(&last_hashes);
        for (buffer, (first, last)) in run.results.iter().flat_map(|results| &results.buffers.list).zip(hashes) {
            if first != last {
                run.warnings.push(Diagnostic::NotRepeatable { buffer: buffer.name.clone() });
            }
        }
        if self.samples.iter().any(|sample| sample.device.is_none()) {
            run.warnings.push(Diagnostic::NoDeviceTimer);
        }
        run.timing = Timing::of(&self.samples);
    }

    /// Checks the results of the last launch with the comparisons that the first launch has passed.
    fn check_last_launch(&mut self) -> Result<(), Failure> {
        let run = &mut *self.run;
        if run.evidence.comparisons.is_empty() || run.evidence.observed_failure().is_some() {
            return Ok(());
        }
        let mut output = self.machine.read_buffers()?;
        if let Some(replay) = self.replay {
            replay::restore_pointers(&replay.recording, &[], &mut output);
        }
        let names = run.buffers().iter().map(|buffer| Subject::Buffer(buffer.name.clone()));
        let contents: HashMap<Subject, Bytes> = names.zip(output.buffers).collect();
        for comparison in &mut run.evidence.comparisons {
            if let Some(data) = contents.get(&comparison.subject) {
                comparison.keep_worse(data.clone());
            }
        }
        if run.evidence.observed_failure().is_some() {
            run.evidence.hint = Some(Remark::InLastRepeat);
        }
        Ok(())
    }
}
