//! Checking a job against one kernel, and making a plan of it.

use super::judge::{Checks, Expectation};
use super::linked::Linked;
use super::{LaunchOptions, TypedInputs};
use crate::diagnostic::Diagnostic;
use crate::interface::Interface;
use crate::invent::{self, Invented};
use crate::replay::{Expected, OtherBuild, Replay};
use crate::report::{Buffers, Setup};
use crate::{bind, ids, scratch};
use imgtool_base::error::Result;
use imgtool_device::plan::{Emulation, Plan};
use imgtool_device::range;
use imgtool_device::recording::Region;

/// Spreads a small seed over all the bits of a word, and leaves 0 as it is.
const GOLDEN_RATIO: u32 = 0x9e37_79b9;

/// A launch that has been checked, and what its results will be compared with.
pub(super) struct Prepared<'l> {
    pub plan: Plan,
    pub checks: Checks<'l>,
}

/// Plans the launch of one kernel.
pub(super) struct Planner<'l, 'b, 'a> {
    pub kernel: &'l str,
    pub options: &'l LaunchOptions,
    pub emulation: Emulation,
    pub linked: &'l Linked<'b, 'a>,
}

impl<'l> Planner<'l, '_, '_> {
    /// Plans a launch with the user's arguments, or else with invented ones.
    pub(super) fn typed(
        &self,
        inputs: &TypedInputs,
        interface: &Interface,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<(Setup, Prepared<'l>)> {
        let linked = self.linked;
        let required = interface.required_group_size(linked.main().image, self.options.range.dimensions());
        let grid = self.options.range.grid(&required, linked.device)?;
        warnings.extend(ids::check(&grid, linked.main().image)?);

        let mut invented = Vec::new();
        let bound = if inputs.arguments.is_empty() {
            invented = invent::arguments(interface.likeliest(), range::product(&grid.global));
            bind::bind(interface, &invented.iter().map(Invented::to_argument).collect::<Result<Vec<_>>>()?)?
        } else {
            bind::bind(interface, &inputs.arguments)?
        };
        warnings.extend(bound.warnings);

        let globals = linked.globals()?;
        let mut plan = Plan {
            buffers: bound.buffers.iter().map(|(name, buffer)| (name.clone(), buffer.data.clone())).collect(),
            slots: bound.slots,
            grid: grid.clone(),
            globals: globals.variables.clone(),
            ..self.empty_plan()
        };
        if bound.wants_constants {
            plan.add_constants(&linked.constants()?.emulated);
        }
        let scratch_size = match inputs.scratch {
            Some(bytes) => scratch::Size::Given(bytes),
            None if inputs.arguments.is_empty() => scratch::Size::Invented,
            None => scratch::Size::Missing,
        };
        warnings.extend(scratch::provide(&mut plan, interface.scratch, scratch_size)?);

        let mut buffers = Buffers::default();
        for (name, buffer) in bound.buffers {
            let layout = vec![Region::array(buffer.element)];
            buffers.push(name, buffer, layout);
        }
        let checks = self.checks(buffers, None, &globals.names)?;
        let invented = invented.iter().map(Invented::to_string).collect();
        Ok((Setup { grid, invented }, Prepared { plan, checks }))
    }

    /// Plans the launch of a recording. `interface` is `None` if the kernel is the recording's own.
    pub(super) fn replay(
        &self,
        replay: &Replay,
        interface: Option<&Interface>,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<(Setup, Prepared<'l>)> {
        let (linked, typed_range) = (self.linked, &self.options.range);
        let image = linked.main().image;
        let range = replay.range(typed_range);
        let (mut required, mut other) = (Vec::new(), None);
        if let Some(interface) = interface {
            required = interface.required_group_size(image, range.dimensions());
            other = Some(OtherBuild { image, interface, constants: linked.constants()?, globals: linked.globals()? });
        } else if let Some(signature) = linked.signatures().ok().and_then(|all| all.get(self.kernel)) {
            replay.check_arguments(&signature.params, image.format)?;
        }
        let grid = range.grid(&required, linked.device)?;
        // The recorded code over the recorded range needs no check, since the program has launched it.
        if interface.is_some() || typed_range.global.is_some() || typed_range.offset.is_some() {
            warnings.extend(ids::check(&grid, image)?);
        }
        let buffers = replay.buffers()?;
        let mut plan = Plan { grid: grid.clone(), ..self.empty_plan() };
        let recorded = replay.prepare(&mut plan, other, linked.device, warnings)?;
        let checks = self.checks(buffers, Some(recorded), &[])?;
        Ok((Setup { grid, invented: Vec::new() }, Prepared { plan, checks }))
    }

    /// A plan that has no range and no inputs yet.
    fn empty_plan(&self) -> Plan {
        Plan {
            kernel: self.kernel.to_owned(),
            uninit_pattern: (self.options.seed as u32).wrapping_mul(GOLDEN_RATIO),
            emulation: self.emulation,
            timeout: self.options.timeout,
            ..Plan::default()
        }
    }

    /// Reads the expectations. Every buffer that the user names must be one of `buffers`.
    fn checks(&self, buffers: Buffers, recorded: Option<Expected>, global_names: &'l [String]) -> Result<Checks<'l>> {
        for name in &self.options.wanted_buffers {
            buffers.position(name)?;
        }
        let mut expectations = Vec::new();
        for typed in &self.options.expectations {
            expectations.push(Expectation::parse(typed, &buffers, self.options.seed)?);
        }
        Ok(Checks { buffers, expectations, recorded, tolerance: self.options.tolerance, global_names })
    }
}
