//! Checking a job against one kernel, and making a plan of it.

use super::Job;
use super::judge::{Checks, Expectation};
use super::linked::Linked;
use crate::bind::{self, Bound};
use crate::interface::Interface;
use crate::replay::{OtherBuild, Replay};
use crate::report::Run;
use crate::{ids, invent, scratch};
use imgtool_base::error::Result;
use imgtool_device::argument::Argument;
use imgtool_device::plan::{Grid, Plan};
use imgtool_device::range;
use imgtool_device::recording::Region;

/// Spreads a small seed over all the bits of a word, and leaves 0 as it is.
const GOLDEN_RATIO: u32 = 0x9e37_79b9;

/// A launch that has been checked, and what its results are to be held against.
pub(super) struct Prepared<'l> {
    pub plan: Plan,
    pub checks: Checks<'l>,
}

impl Job {
    /// Plans a launch, and notes in `run` what it is going to be given.
    pub(super) fn prepare<'l>(&self, run: &mut Run, interface: &Interface, linked: &'l Linked) -> Result<Prepared<'l>> {
        let required = interface.required_group_size(linked.main().image, self.range.dimensions());
        let grid = self.range.grid(&required, linked.device)?;
        run.warnings.extend(ids::check(&grid, linked.main().image)?);
        let bound = self.bind_arguments(run, interface, &grid)?;
        let globals = linked.globals()?;
        let mut plan = Plan {
            kernel: run.kernel.clone(),
            buffers: bound.buffers.iter().map(|(name, buffer)| (name.clone(), buffer.data.clone())).collect(),
            slots: bound.slots,
            grid: grid.clone(),
            globals: globals.variables.clone(),
            ..self.empty_plan()
        };
        if bound.wants_constants {
            plan.add_constants(&linked.constants()?.emulated);
        }
        let scratch_warning = scratch::provide(&mut plan, interface.scratch, self.scratch_size())?;

        run.warnings.extend(bound.warnings);
        run.warnings.extend(scratch_warning);
        run.grid = Some(grid);
        for (name, buffer) in bound.buffers {
            let layout = vec![Region::array(buffer.element)];
            run.add_buffer(name, buffer, layout);
        }
        let expectations = self.expectations_for(run)?;
        let checks = Checks { expectations, recorded: None, tolerance: self.tolerance, global_names: &globals.names };
        Ok(Prepared { plan, checks })
    }

    /// Like [`Job::prepare`], from a recording. `interface` is that of a kernel that is not the recording's own.
    pub(super) fn prepare_replay<'l>(
        &self,
        replay: &Replay,
        run: &mut Run,
        interface: Option<&Interface>,
        linked: &'l Linked,
    ) -> Result<Prepared<'l>> {
        let image = linked.main().image;
        let range = replay.range(&self.range);
        let (mut required, mut other) = (Vec::new(), None);
        if let Some(interface) = interface {
            required = interface.required_group_size(image, range.dimensions());
            other = Some(OtherBuild { image, interface, constants: linked.constants()?, globals: linked.globals()? });
        } else if let Some(signature) = linked.signatures().ok().and_then(|all| all.get(&run.kernel)) {
            replay.check_arguments(&signature.params, image.format)?;
        }
        let grid = range.grid(&required, linked.device)?;
        // The program has launched its own code over the recorded range.
        if interface.is_some() || self.range.global.is_some() || self.range.offset.is_some() {
            run.warnings.extend(ids::check(&grid, image)?);
        }
        let mut plan = Plan { kernel: run.kernel.clone(), grid: grid.clone(), ..self.empty_plan() };
        let recorded = Some(replay.prepare(&mut plan, other, linked.device, run)?);
        run.grid = Some(grid);
        let expectations = self.expectations_for(run)?;
        Ok(Prepared { plan, checks: Checks { expectations, recorded, tolerance: self.tolerance, global_names: &[] } })
    }

    /// A plan with only what is the same for every kernel of the job.
    fn empty_plan(&self) -> Plan {
        let uninit_pattern = (self.seed as u32).wrapping_mul(GOLDEN_RATIO);
        Plan { uninit_pattern, emulation: self.emulation, timeout: self.timeout, ..Plan::default() }
    }

    /// Binds the user's arguments, or else invented ones.
    fn bind_arguments(&self, run: &mut Run, interface: &Interface, grid: &Grid) -> Result<Bound> {
        if !self.arguments.is_empty() {
            return bind::bind(interface, &self.arguments);
        }
        run.invented = invent::arguments(interface.likeliest(), range::product(&grid.global));
        let arguments = run.invented.iter().map(|text| Argument::parse(text, 0)).collect::<Result<Vec<_>>>()?;
        bind::bind(interface, &arguments)
    }

    fn scratch_size(&self) -> scratch::Size {
        match self.scratch {
            Some(bytes) => scratch::Size::Given(bytes),
            None if self.arguments.is_empty() => scratch::Size::Invented,
            None => scratch::Size::Missing,
        }
    }

    /// Reads the expectations. Every buffer that the job names must be one of the run's.
    fn expectations_for(&self, run: &Run) -> Result<Vec<Expectation>> {
        for name in &self.wanted_buffers {
            run.buffer_number(name)?;
        }
        self.expectations.iter().map(|typed| Expectation::parse(typed, run, self.seed)).collect()
    }
}
