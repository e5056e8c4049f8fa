//! Several kernels on several devices, each compared with its run on the first.

use super::plan::Status;
use super::{Job, Machine, Run};
use crate::base::error::Result;
use crate::input::scan::Progress;
use crate::runtime::device::{Device, Selector};
use crate::runtime::select;
use crate::runtime::select::{Choice, Registry};
use std::collections::HashMap;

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
    /// A selector that no device matches gives one run without a device.
    pub fn run(&self, selectors: &[Selector], progress: &dyn Progress) -> Result<Vec<Run<'a>>> {
        let Some(first_kernel) = self.kernels.first() else { return Ok(Vec::new()) };
        progress.expect((selectors.len() * self.kernels.len()) as u64);
        let can_launch = |device: &Device| {
            let has_image =
                |kernel| select::select(self.registry, kernel, device, self.job.selection).selected().is_some();
            self.kernels.iter().copied().any(has_image)
        };
        let (mut machine, mut runs, mut references) =
            (Machine::with_patience(self.job.build_timeout), Vec::new(), HashMap::new());
        for selector in selectors {
            let device = match machine.pick(selector, self.registry, Some(&can_launch)) {
                Ok(device) => device,
                Err(cause) => {
                    runs.push(
                        Run::new(first_kernel, None, &Choice::default()).failed(Status::Unsupported.because(cause)),
                    );
                    continue;
                }
            };
            for (kernel, choice) in self.choices(&device) {
                let mut run = match self.job.run(&mut machine, self.registry, kernel, &choice, &device) {
                    Err(error) if self.goes_on => {
                        Run::new(kernel, Some(&device), &choice).failed(Status::Unsupported.because(error))
                    }
                    outcome => outcome?,
                };
                if let Some(reference) = runs.get(*references.entry(kernel).or_insert(runs.len())) {
                    run.compare(reference, self.job.tolerance);
                }
                runs.push(run);
                progress.advance(1);
            }
        }
        Ok(runs)
    }

    /// Kernels of one image go together, so that it is built once.
    fn choices(&self, device: &Device) -> Vec<(&'a str, Choice<'a>)> {
        let choose = |kernel| match self.registry.holders(kernel) {
            [only] if self.is_forced => select::force(self.registry, kernel, *only, device),
            _ => select::select(self.registry, kernel, device, self.job.selection),
        };
        let mut choices: Vec<_> = self.kernels.iter().map(|&kernel| (kernel, choose(kernel))).collect();
        for (kernel, choice) in &mut choices {
            choice.clash = select::rivals::warning(self.registry, kernel, choice);
        }
        choices.sort_by_key(|(_, choice)| choice.selected().map(|at| at.key()));
        choices
    }
}
