//! Checking a job against one kernel, and making the plan of its launch.

use super::checks::{Checks, Expectation};
use super::linked::LinkedImages;
use super::{LaunchOptions, UserInputs};
use crate::diagnostic::Diagnostic;
use crate::interface::{Interface, PropertySource};
use crate::invent::{self, Invented};
use crate::replay::{OtherBuild, RecordedResults, Replay};
use crate::report::{Buffers, Run};
use crate::{bind, scratch};
use imgtool_base::{Result, bail};
use imgtool_device::{Emulation, Grid, Plan, product};
use imgtool_images::model::Image;
use memchr::memmem;

/// Spreads a small seed over all the bits of a word, and leaves 0 as it is.
const GOLDEN_RATIO: u32 = 0x9e37_79b9;

/// The values of the property that recent compilers write if ids have a type other than `int`.
const UNSIGNED_IDS: u32 = 1;
const SIZE_T_IDS: u32 = 2;

/// The plan of a launch, and what its results will be compared with.
pub(super) struct PlannedLaunch<'l> {
    pub plan: Plan,
    pub checks: Checks<'l>,
}

/// Plans the launch of one kernel.
pub(super) struct Planner<'l, 'b, 'a> {
    pub kernel: &'l str,
    pub options: &'l LaunchOptions,
    pub emulation: Emulation,
    pub linked: &'l LinkedImages<'b, 'a>,
}

impl<'l> Planner<'l, '_, '_> {
    /// Plans a launch with the user's arguments, or else with invented ones.
    pub(super) fn plan_user_inputs(
        &self,
        inputs: &UserInputs,
        interface: &Interface,
        run: &mut Run,
    ) -> Result<PlannedLaunch<'l>, Diagnostic> {
        let (linked, warnings) = (self.linked, &mut run.warnings);
        let required = interface.required_group_size(linked.main().image, self.options.range.dimensions());
        let grid = self.options.range.grid(&required, linked.device)?;
        warnings.extend(check_id_range(&grid, linked.main().image)?);

        let bound = if inputs.arguments.is_empty() {
            let invented = invent::arguments(interface, product(&grid.global));
            run.invented = invented.iter().map(Invented::to_string).collect();
            bind::bind(interface, &invented.iter().map(Invented::to_argument).collect::<Result<Vec<_>>>()?)?
        } else {
            bind::bind(interface, &inputs.arguments)?
        };
        warnings.extend(bound.warnings);

        let globals = linked.globals()?;
        let mut plan = self.new_plan(grid, &bound.buffers);
        plan.arguments = bound.values;
        plan.globals = globals.variables.clone();
        if bound.wants_constants {
            plan.add_constants(&linked.constants()?.emulated);
        }
        let scratch_size = match inputs.scratch {
            Some(bytes) => scratch::Size::Given(bytes),
            None if inputs.arguments.is_empty() => scratch::Size::Invented,
            None => scratch::Size::Missing,
        };
        warnings.extend(scratch::add_to_plan(&mut plan, interface.scratch, scratch_size)?);

        let checks = self.checks(bound.buffers, None, &globals.names)?;
        Ok(PlannedLaunch { plan, checks })
    }

    /// Plans the launch of a recording. `interface` is `None` if the kernel is the recording's own.
    pub(super) fn plan_replay(
        &self,
        replay: &Replay,
        interface: Option<&Interface>,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<PlannedLaunch<'l>, Diagnostic> {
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
            warnings.extend(check_id_range(&grid, image)?);
        }
        let buffers = replay.buffers()?;
        let mut plan = self.new_plan(grid, &buffers);
        let recorded = replay.fill_plan(&mut plan, other, linked.device, warnings)?;
        let checks = self.checks(buffers, Some(recorded), &[])?;
        Ok(PlannedLaunch { plan, checks })
    }

    /// A plan that has no arguments and no globals yet.
    fn new_plan(&self, grid: Grid, buffers: &Buffers) -> Plan {
        Plan {
            kernel: self.kernel.to_owned(),
            buffers: buffers.list.iter().map(|buffer| (buffer.name.clone(), buffer.input.clone())).collect(),
            grid,
            groups: self.options.groups.clone(),
            will_repeat: self.options.repeats.is_some(),
            uninit_pattern: (self.options.seed as u32).wrapping_mul(GOLDEN_RATIO),
            emulation: self.emulation,
            timeout: self.options.timeout,
            ..Plan::default()
        }
    }

    /// Parses each `--expect`. Every buffer that the user names must be one of `buffers`.
    fn checks(
        &self,
        buffers: Buffers,
        recorded: Option<RecordedResults>,
        global_names: &'l [String],
    ) -> Result<Checks<'l>, Diagnostic> {
        for name in &self.options.wanted_buffers {
            buffers.position(name)?;
        }
        let mut expectations = Vec::new();
        for typed in &self.options.expectations {
            expectations.push(Expectation::parse(typed, &buffers, self.options.seed)?);
        }
        Ok(Checks {
            buffers,
            expectations,
            recorded,
            tolerance: self.options.tolerance,
            global_names,
            is_partial: self.options.groups.is_some(),
        })
    }
}

/// Fails if the range is known to overflow the integer type of the kernel's ids. Returns a warning if it might.
///
/// The compiler assumes `int` by default, and the runtime then refuses a larger range.
fn check_id_range(grid: &Grid, image: &Image) -> Result<Option<Diagnostic>> {
    let offset = grid.offset.as_deref().unwrap_or_default();
    let ends = grid.global.iter().zip(offset).map(|(size, start)| size.saturating_add(*start));
    let largest = ends.fold(product(&grid.global), u64::max);
    match image.metadata.properties.id_range() {
        _ if largest <= i32::MAX as u64 => Ok(None),
        Some(SIZE_T_IDS) => Ok(None),
        Some(UNSIGNED_IDS) if largest <= u32::MAX.into() => Ok(None),
        Some(UNSIGNED_IDS) => bail!(
            Usage,
            "the range reaches {largest}, and the kernel assumes that ids fit an unsigned int; compile it with \
             -fsycl-id-queries-range=size_t"
        ),
        _ if assumes_int(&image.data()?) => bail!(
            Usage,
            "the range reaches {largest}, and the kernel assumes that ids fit an int; compile it with \
             -fno-sycl-id-queries-fit-in-int"
        ),
        // The rule is SYCL's, and a bare image need not come from a SYCL program.
        _ if PropertySource::of(image) == PropertySource::None => Ok(None),
        _ => Ok(Some(Diagnostic::RangeMayOverflowInt)),
    }
}

/// Whether the SPIR-V assumes that a value is below 2^31. Older compilers write no property for this.
fn assumes_int(code: &[u8]) -> bool {
    let bound = (1u64 << 31).to_le_bytes();
    memmem::find(code, b"SPV_KHR_expect_assume").is_some() && memmem::find(code, &bound).is_some()
}
