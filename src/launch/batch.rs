//! Several kernels on several devices, each compared with its run on the first.

use super::job::{Job, Launcher};
use super::machine::Machine;
use super::plan::Status;
use super::report::Run;
use crate::base::error::Result;
use crate::input::scan::Progress;
use crate::runtime::device::{Device, Selector};
use crate::runtime::select::{self, Choice, Registry};
use std::collections::HashMap;

/// One job for each of several kernels.
pub struct Batch<'b, 'a> {
    pub job: &'b Job,
    pub registry: &'b Registry<'a>,
    pub kernels: &'b [&'a str],
    /// Whether the user has named the images, so that a kernel's only image is taken whatever the runtime would do.
    pub is_forced: bool,
    /// Whether a kernel that the arguments do not suit gets a status, and is no reason to stop.
    pub goes_on: bool,
}

impl<'a> Batch<'_, 'a> {
    /// The runs of each device in turn. A selector that no device matches gives one run without a device.
    pub fn run(&self, selectors: &[Selector], progress: &dyn Progress) -> Result<Vec<Run<'a>>> {
        let Some(first_kernel) = self.kernels.first() else { return Ok(Vec::new()) };
        progress.expect((selectors.len() * self.kernels.len()) as u64);
        let mut machine = Machine::with_patience(self.job.build_timeout);
        let mut runs = Vec::new();
        for selector in selectors {
            match machine.pick(selector, self.registry, Some(&|device| self.can_launch_on(device))) {
                Ok(device) => runs.extend(self.run_on(&device, &mut machine, progress)?),
                Err(cause) => {
                    let run = Run::new(first_kernel, None, &Choice::default());
                    runs.push(run.failed(Status::Unsupported.because(cause)));
                }
            }
        }
        self.compare_with_first(&mut runs);
        Ok(runs)
    }

    /// Whether any of the kernels has an image for the device.
    fn can_launch_on(&self, device: &Device) -> bool {
        self.kernels.iter().any(|kernel| self.select(kernel, device).selected().is_some())
    }

    fn select(&self, kernel: &str, device: &Device) -> Choice<'a> {
        select::select(self.registry, kernel, device, self.job.selection)
    }

    fn run_on(&self, device: &Device, machine: &mut Machine, progress: &dyn Progress) -> Result<Vec<Run<'a>>> {
        let mut launcher = Launcher::new(self.job, self.registry, device);
        let mut runs: Vec<Run> = Vec::new();
        for (kernel, choice) in self.choices(device) {
            let mut run = match launcher.run(machine, kernel, &choice) {
                Ok(run) => run,
                Err(error) if self.goes_on => {
                    Run::new(kernel, Some(device), &choice).failed(Status::Unsupported.because(error))
                }
                Err(error) => return Err(error),
            };
            if let Some(previous) = runs.last() {
                run.share_hashes_with(previous);
            }
            runs.push(run);
            progress.advance(1);
        }
        Ok(runs)
    }

    /// Each kernel with its image. Those of one image go together, so that it is read and built once.
    fn choices(&self, device: &Device) -> Vec<(&'a str, Choice<'a>)> {
        let mut choices = Vec::new();
        for &kernel in self.kernels {
            let mut choice = match self.registry.holders(kernel) {
                [only] if self.is_forced => select::force(self.registry, kernel, *only, device),
                _ => self.select(kernel, device),
            };
            choice.clash = select::rivals::warning(self.registry, kernel, &choice);
            choices.push((kernel, choice));
        }
        choices.sort_by_key(|(_, choice)| choice.selected().map(|at| at.key()));
        choices
    }

    /// Holds each run against the first of its kernel that had a device.
    fn compare_with_first(&self, runs: &mut [Run]) {
        let mut first_runs: HashMap<String, &Run> = HashMap::new();
        for run in runs.iter_mut().filter(|run| run.device.is_some()) {
            match first_runs.get(&run.kernel) {
                Some(first) => run.compare(first, self.job.tolerance),
                None => {
                    first_runs.insert(run.kernel.clone(), run);
                }
            }
        }
    }
}
