//! A batch with `--repeat`. All that is compared has to stay built at once, so each has a worker of its own.

use super::{Batch, between};
use crate::diagnostic::Diagnostic;
use crate::job::{Job, LaunchOptions, Launcher};
use crate::machine::Machine;
use crate::repeat::{self, Candidate};
use crate::report::Run;
use crate::verdict::Evidence;
use imgtool_analysis::runtime::device::{Device, Selector};
use imgtool_base::error::Result;
use imgtool_images::input::scan::Progress;

const ORIGINAL: &str = "the original";
const RECORDED: &str = "the recorded code";

/// One build on one device, and its runs so far.
struct Build<'b, 'a> {
    name: String,
    batch: Batch<'b, 'a>,
    machine: Machine,
    launcher: Launcher<'b, 'a>,
    runs: Vec<Run<'a>>,
}

impl<'a> Batch<'_, 'a> {
    /// On each device, edited code takes turns with the original, and another build with the recorded one. Otherwise
    /// the devices take turns with each other.
    pub(super) fn run_in_turns(
        &self,
        selectors: &[Selector],
        options: &LaunchOptions,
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
        let mut builds = Vec::new();
        for (device, machine) in devices.iter().zip(machines) {
            builds.push(self.build_on(&device.id, device, machine));
        }

        let mut runs = Vec::new();
        if self.job.edit.is_some() {
            for build in builds {
                runs.extend(self.time_against_original(build, options, count, progress)?);
            }
        } else if let Some(recorded) = self.recorded_code {
            for build in builds {
                runs.extend(self.time_against_recorded(recorded, build, options, count, progress)?);
            }
        } else {
            self.time_in_turns(&mut builds, options, count, progress)?;
            runs.extend(builds.into_iter().flat_map(|build| build.runs));
        }
        runs.extend(missing);
        Ok(runs)
    }

    fn build_on<'l>(&'l self, name: &str, device: &'l Device, machine: Machine) -> Build<'l, 'a> {
        let launcher = Launcher::new(self.job, self.registry, device, &());
        Build { name: name.to_owned(), batch: *self, machine, launcher, runs: Vec::new() }
    }

    fn time_against_recorded(
        &self,
        recorded: &Batch<'_, 'a>,
        given: Build<'_, 'a>,
        options: &LaunchOptions,
        count: u32,
        progress: &dyn Progress,
    ) -> Result<Vec<Run<'a>>> {
        // Recorded code that the device cannot run leaves no ratio, and is no error.
        let recorded = Batch { keeps_going: true, ..*recorded };
        let machine = Machine::for_repeats(self.job.build_timeout);
        let mut builds = [recorded.build_on(RECORDED, given.launcher.device, machine), given];
        self.time_in_turns(&mut builds, options, count, progress)?;
        let [_, given] = builds;
        Ok(given.runs)
    }

    /// An edit may be meant to change the results, so that is no failure.
    fn time_against_original(
        &self,
        edited: Build<'_, 'a>,
        options: &LaunchOptions,
        count: u32,
        progress: &dyn Progress,
    ) -> Result<Vec<Run<'a>>> {
        let job = Job { edit: None, ..self.job.without_expectations() };
        let machine = Machine::for_repeats(job.build_timeout);
        let original = Batch { job: &job, ..*self };
        let mut builds = [original.build_on(ORIGINAL, edited.launcher.device, machine), edited];
        self.time_in_turns(&mut builds, options, count, progress)?;
        let [originals, mut runs] = builds.map(|build| build.runs);
        for (run, original) in runs.iter_mut().zip(&originals) {
            let comparisons = between::comparisons(run, original, &format!("with {ORIGINAL}"), options.tolerance);
            let mismatch = Evidence { comparisons, ..Evidence::default() }.symptom();
            run.warnings.extend(mismatch.map(|mismatch| Diagnostic::SecondaryFailure(mismatch.cause().to_owned())));
        }
        Ok(runs)
    }

    fn time_in_turns(
        &self,
        builds: &mut [Build<'_, 'a>],
        options: &LaunchOptions,
        count: u32,
        progress: &dyn Progress,
    ) -> Result<()> {
        let Some(first) = builds.first() else { return Ok(()) };
        for (kernel, _) in self.choices(first.launcher.device) {
            let mut candidates = Vec::new();
            for Build { name, batch, machine, launcher, runs } in &mut *builds {
                // A recorded kernel may have another name than the one that it is compared with.
                let kernel = if batch.job.own_replay().is_some() { batch.kernels[0] } else { kernel };
                let choice = batch.choice(kernel, launcher.device);
                let mut run = batch.launch(launcher, machine, kernel, &choice)?;
                if let Some(previous) = runs.last() {
                    run.share_hashes_with(previous);
                }
                let position = runs.len();
                runs.push(run);
                candidates.push(Candidate {
                    name: name.clone(),
                    machine,
                    run: &mut runs[position],
                    replay: batch.job.replay(),
                });
            }
            repeat::alternate(&mut candidates, count, options.timeout);
            progress.advance(if self.job.edit.is_some() || self.recorded_code.is_some() {
                1
            } else {
                builds.len() as u64
            });
        }
        Ok(())
    }
}
