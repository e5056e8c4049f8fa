//! A batch with `--repeat`. All that is compared has to stay built at once, so each has a worker of its own.

use super::{Batch, between};
use crate::job::{Job, Launcher};
use crate::machine::Machine;
use crate::repeat::{self, Entrant};
use crate::report::Run;
use crate::verdict::Evidence;
use imgtool_analysis::runtime::device::{Device, Selector};
use imgtool_base::error::Result;
use imgtool_images::input::scan::Progress;

const ORIGINAL: &str = "the original";
const RECORDED: &str = "the recorded code";

/// One build on one device, and its runs so far.
struct Lane<'b, 'a> {
    name: String,
    batch: Batch<'b, 'a>,
    machine: Machine,
    launcher: Launcher<'b, 'a>,
    runs: Vec<Run<'a>>,
}

impl<'a> Batch<'_, 'a> {
    /// Edited code takes turns with the original, and another build with the recorded one, on each device. Otherwise the devices take turns.
    pub(super) fn run_in_turns(
        &self,
        selectors: &[Selector],
        count: u32,
        progress: &dyn Progress,
    ) -> Result<Vec<Run<'a>>> {
        let mut devices = Vec::new();
        let mut machines = Vec::new();
        let mut missing = Vec::new();
        for selector in selectors {
            let mut machine = Machine::for_repeats(self.job.build_timeout);
            match self.pick(&mut machine, selector) {
                Ok(device) => {
                    devices.push(device);
                    machines.push(machine);
                }
                Err(cause) => missing.push(self.without_device(cause)),
            }
        }
        let mut lanes = Vec::new();
        for (device, machine) in devices.iter().zip(machines) {
            lanes.push(self.lane(&device.id, device, machine));
        }

        let mut runs = Vec::new();
        if self.job.edit.is_some() {
            for lane in lanes {
                runs.extend(self.race_original(lane, count, progress)?);
            }
        } else if let Some(recorded) = self.rival {
            for lane in lanes {
                runs.extend(self.race_recorded(recorded, lane, count, progress)?);
            }
        } else {
            self.race(&mut lanes, count, progress)?;
            runs.extend(lanes.into_iter().flat_map(|lane| lane.runs));
        }
        runs.extend(missing);
        Ok(runs)
    }

    fn lane<'l>(&'l self, name: &str, device: &'l Device, machine: Machine) -> Lane<'l, 'a> {
        let launcher = Launcher::new(self.job, self.registry, device, &());
        Lane { name: name.to_owned(), batch: *self, machine, launcher, runs: Vec::new() }
    }

    fn race_recorded(
        &self,
        recorded: &Batch<'_, 'a>,
        given: Lane<'_, 'a>,
        count: u32,
        progress: &dyn Progress,
    ) -> Result<Vec<Run<'a>>> {
        // Recorded code that the device cannot run leaves no ratio, and is no error.
        let recorded = Batch { goes_on: true, ..*recorded };
        let machine = Machine::for_repeats(self.job.build_timeout);
        let mut lanes = [recorded.lane(RECORDED, given.launcher.device, machine), given];
        self.race(&mut lanes, count, progress)?;
        let [_, given] = lanes;
        Ok(given.runs)
    }

    /// An edit may be meant to change the results, so that is no failure.
    fn race_original(&self, edited: Lane<'_, 'a>, count: u32, progress: &dyn Progress) -> Result<Vec<Run<'a>>> {
        let job = Job { edit: None, expectations: Vec::new(), ..self.job.clone() };
        let machine = Machine::for_repeats(job.build_timeout);
        let original = Batch { job: &job, ..*self };
        let mut lanes = [original.lane(ORIGINAL, edited.launcher.device, machine), edited];
        self.race(&mut lanes, count, progress)?;
        let [originals, mut runs] = lanes.map(|lane| lane.runs);
        for (run, original) in runs.iter_mut().zip(&originals) {
            let comparisons = between::comparisons(run, original, &format!("with {ORIGINAL}"), job.tolerance);
            let mismatch = Evidence { comparisons, ..Evidence::default() }.symptom();
            run.warnings.extend(mismatch.and_then(|mismatch| mismatch.message.lines().next().map(str::to_owned)));
        }
        Ok(runs)
    }

    fn race(&self, lanes: &mut [Lane<'_, 'a>], count: u32, progress: &dyn Progress) -> Result<()> {
        let Some(first) = lanes.first() else { return Ok(()) };
        for (kernel, _) in self.choices(first.launcher.device) {
            let mut entrants = Vec::new();
            for Lane { name, batch, machine, launcher, runs } in &mut *lanes {
                // A recorded kernel may have another name than the one that it is compared with.
                let kernel = if batch.job.own_replay().is_some() { batch.kernels[0] } else { kernel };
                let choice = batch.choice(kernel, launcher.device);
                let mut run = batch.launch(launcher, machine, kernel, &choice)?;
                if let Some(previous) = runs.last() {
                    run.share_hashes_with(previous);
                }
                let position = runs.len();
                runs.push(run);
                entrants.push(Entrant {
                    name: name.clone(),
                    machine,
                    run: &mut runs[position],
                    replay: batch.job.replay.as_ref(),
                });
            }
            repeat::alternate(&mut entrants, count, self.job.timeout);
            progress.advance(if self.job.edit.is_some() || self.rival.is_some() { 1 } else { lanes.len() as u64 });
        }
        Ok(())
    }
}
