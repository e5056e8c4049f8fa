//! `--repeat`: launching again from equal inputs, and timing that.

mod snapshot;
mod timing;

pub(super) use snapshot::Snapshot;
pub use timing::{Baseline, Clock, Timing};

use super::machine::Machine;
use super::replay::Replay;
use super::report::Run;
use super::verdict::Subject;
use bytes::Bytes;
use imgtool_device::driver::{Attempt, Sample};
use std::collections::HashMap;
use std::time::Duration;

const NO_TIMER: &str = "the device has no timer of its own, so the times are the host's, with the cost of launching";

/// A run, and the machine whose last launch it was. That is one from `Machine::for_repeats`.
pub struct Entrant<'e, 'a> {
    /// What the others call it, if it is the first: a device's id, or "the original".
    pub name: String,
    pub machine: &'e mut Machine,
    pub run: &'e mut Run<'a>,
    pub replay: Option<&'e Replay>,
}

/// Launches each run `count` more times, and gives it its [`Run::timing`]. The first is the baseline of the rest.
///
/// They take turns, so that a change of clock speed or of load falls on all alike. One that did not run to its end
/// is left out.
pub(crate) fn alternate(entrants: &mut [Entrant], count: u32, timeout: Duration) {
    let mut series: Vec<Series> = entrants.iter_mut().map(Series::begin).collect();
    let mut order: Vec<usize> = (0..entrants.len()).collect();
    for _ in 0..count {
        for &number in &order {
            series[number].add_launch(&mut entrants[number], timeout);
        }
        // Whichever goes first finds the device in another state.
        order.reverse();
    }
    let samples: Vec<Vec<Sample>> = series.into_iter().zip(&mut *entrants).map(|(one, of)| one.finish(of)).collect();

    let Some((first, rest)) = entrants.split_first_mut() else { return };
    first.run.timing = Timing::of(&samples[0]);
    for (entrant, own) in rest.iter_mut().zip(&samples[1..]) {
        entrant.run.timing = Timing::of(own);
        let Some(timing) = &mut entrant.run.timing else { continue };
        timing.baseline = Baseline::of(&first.name, &samples[0], own);
        if let (None, Err(failure)) = (&timing.baseline, first.run.verdict()) {
            let cause = failure.message.lines().next().unwrap_or_default();
            entrant.run.warnings.push(format!("there is no time of {} to compare with: {cause}", first.name));
        }
    }
}

/// The launches of one entrant so far.
struct Series {
    samples: Vec<Sample>,
    /// A hash of each buffer as the first launch left it. `None` once a launch has failed.
    first_results: Option<Vec<u64>>,
}

impl Series {
    fn begin(entrant: &mut Entrant) -> Series {
        let has_ended = entrant.run.kernel_time.is_some();
        let first_results = if has_ended { entrant.machine.hash_buffers().ok() } else { None };
        Series { samples: Vec::new(), first_results }
    }

    fn add_launch(&mut self, entrant: &mut Entrant, timeout: Duration) {
        if self.first_results.is_none() {
            return;
        }
        match launch_again(entrant.machine, timeout) {
            Ok(sample) => self.samples.push(sample),
            Err(mut failure) => {
                failure.add_remark(&format!("that was in repeat {}", self.samples.len() + 1));
                entrant.run.evidence.failure = Some(failure);
                self.first_results = None;
            }
        }
    }

    /// Adds what there is to warn of to the run. Without all its launches, it has no samples.
    fn finish(self, entrant: &mut Entrant) -> Vec<Sample> {
        // What the kernel prints has been shown once.
        entrant.machine.take_output();
        let Some(first_results) = self.first_results else { return Vec::new() };
        let last_results = entrant.machine.hash_buffers().unwrap_or_default();
        if first_results != last_results
            && let Err(failure) = check_last_launch(entrant)
        {
            entrant.run.evidence.failure.get_or_insert(failure);
        }
        let run = &mut *entrant.run;
        for ((name, _), (first, last)) in run.buffers.iter().zip(first_results.iter().zip(&last_results)) {
            if first != last {
                run.warnings
                    .push(format!("from equal inputs, the last launch left buffer {name} unlike the first did"));
            }
        }
        if self.samples.iter().any(|sample| sample.device.is_none()) {
            run.warnings.push(NO_TIMER.to_owned());
        }
        self.samples
    }
}

/// What the last launch has left must pass the comparisons that the first has passed.
fn check_last_launch(entrant: &mut Entrant) -> Attempt {
    let run = &mut *entrant.run;
    if run.evidence.comparisons.is_empty() || run.evidence.symptom().is_some() {
        return Ok(());
    }
    let mut results = entrant.machine.read_buffers()?;
    if let Some(replay) = entrant.replay {
        replay.move_pointers_back(&mut results);
    }
    let names = run.buffers.iter().map(|(name, _)| Subject::Buffer(name.clone()));
    let contents: HashMap<Subject, Bytes> = names.zip(results.buffers).collect();
    for comparison in &mut run.evidence.comparisons {
        if let Some(data) = contents.get(&comparison.subject) {
            comparison.check_also(data.clone());
        }
    }
    if run.evidence.symptom().is_some() {
        run.evidence.hint = Some("that was in the last repeat");
    }
    Ok(())
}

fn launch_again(machine: &mut Machine, timeout: Duration) -> Attempt<Sample> {
    machine.reset()?;
    machine.repeat(timeout)
}
