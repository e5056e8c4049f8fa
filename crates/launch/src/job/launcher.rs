//! The steps of one run, in their order.

use super::explain::explain;
use super::features::Features;
use super::linked::{Linked, LinkedCode};
use super::prepare::{Planner, Prepared};
use super::{Inputs, Job, Mode, refusals};
use crate::diagnostic::{Diagnostic, Doubt};
use crate::interface::InterfaceReader;
use crate::machine::Machine;
use crate::replay::CodeSource;
use crate::report::Run;
use crate::verdict::Stage;
use imgtool_analysis::runtime::device::Device;
use imgtool_analysis::runtime::select::{Choice, Ref, Registry};
use imgtool_base::error::Result;
use imgtool_device::capabilities::Capabilities;
use imgtool_device::driver::Attempt;
use imgtool_images::input::scan::Progress;
use std::time::Duration;

/// A device that stops a kernel by itself gets this long after the timeout to report what it has found.
const TIME_TO_STOP: Duration = Duration::from_secs(10);

/// Runs one job on one device, kernel after kernel. An image is read once for those of its kernels that come in a row.
pub(crate) struct Launcher<'b, 'a> {
    job: &'b Job,
    registry: &'b Registry<'a>,
    pub device: &'b Device,
    progress: &'b dyn Progress,
    interfaces: InterfaceReader<'a>,
    /// The images of the last kernel.
    linked: Option<Linked<'b, 'a>>,
}

impl<'b, 'a> Launcher<'b, 'a> {
    pub(crate) fn new(
        job: &'b Job,
        registry: &'b Registry<'a>,
        device: &'b Device,
        progress: &'b dyn Progress,
    ) -> Self {
        Launcher { job, registry, device, progress, interfaces: InterfaceReader::default(), linked: None }
    }

    /// Runs one kernel. An `Err` is the user's mistake; the kernel's own are a status.
    pub(crate) fn run(&mut self, machine: &mut Machine, kernel: &str, choice: &Choice<'a>) -> Result<Run<'a>> {
        let mut run = Run::new(kernel, Some(self.device), choice);
        if let Some(failure_reason) = refusals::of_choice(choice, self.device) {
            return Ok(run.failed(failure_reason));
        }
        run.code.edit = self.job.edit.clone();
        if let Some(failure_reason) = self.job.edit.as_ref().and_then(|edit| edit.failure_reason(self.device)) {
            return Ok(run.failed(failure_reason));
        }
        let capabilities = Capabilities::of(self.device);
        if capabilities.translates {
            run.warnings.push(Diagnostic::Translated);
        }
        if self.job.emulation.sub_group_size.is_some() && !capabilities.obeys_sub_group_size {
            run.warnings.push(Diagnostic::SubGroupSizeIgnored);
        }
        let images: Vec<Ref> = choice.images().collect();
        self.linked.take_if(|linked| linked.images != images);
        let linked = self.linked.get_or_insert_with(|| Linked::new(self.job, self.device, images));

        // A mistake in the constants is reported before any other of the user's.
        linked.constants()?;
        if let Some(edit) = &self.job.edit {
            edit.check(kernel, linked.signatures()?.get(kernel))?;
        }
        let mut prepared = None;
        if let Mode::Launch(options) = &self.job.mode {
            let planner = Planner { kernel, options, emulation: self.job.emulation, linked };
            let mut read_interface = || self.interfaces.read(self.registry, linked.main(), kernel);
            let (setup, launch) = match &self.job.inputs {
                Inputs::Typed(typed) => planner.typed(typed, &read_interface()?, &mut run.warnings)?,
                Inputs::Replay(replay) => {
                    let interface = (replay.code == CodeSource::Given).then(read_interface).transpose()?;
                    planner.replay(replay, interface.as_ref(), &mut run.warnings)?
                }
            };
            run.setup = Some(setup);
            prepared = Some(launch);
        }
        let code = linked.code()?;
        if let Some(sanitizer) = code.sanitizer {
            return Ok(run.failed(refusals::needs_shadow_memory(linked.main(), sanitizer)));
        }

        let outcome = match prepared {
            Some(prepared) => launch(self.job, machine, linked, code, prepared, &mut run, self.progress),
            None => load(machine, self.device, code, &mut run),
        };
        if let Err(failure) = outcome {
            run.evidence.failure = Some(failure);
        }
        run.output = machine.take_output();
        explain(&mut run, self.job, linked);
        Ok(run)
    }
}

/// Builds the kernel without launching it.
fn load(machine: &mut Machine, device: &Device, code: &LinkedCode, run: &mut Run) -> Attempt {
    let program_time = machine.build(device, &code.program)?;
    let built = machine.load(&run.kernel)?;
    run.note_build(program_time, built);
    run.evidence.stage = Stage::Built;
    Ok(())
}

/// Builds the kernel, runs it, and judges what it has left.
fn launch(
    job: &Job,
    machine: &mut Machine,
    linked: &Linked,
    code: &LinkedCode,
    prepared: Prepared,
    run: &mut Run,
    progress: &dyn Progress,
) -> Attempt {
    let Prepared { mut plan, checks } = prepared;
    plan.may_record_assert = code.may_record_assert;
    let (device, capabilities) = (linked.device, linked.capabilities);
    let grace = if capabilities.stops_at_timeout { TIME_TO_STOP } else { Duration::ZERO };
    let timeout = plan.timeout.saturating_add(grace);
    let program_time = machine.build(device, &code.program)?;
    run.note_build(program_time, machine.prepare(plan)?);
    if let Some(replay) = job.replay() {
        run.evidence.doubts.extend(replay.gaps_on(device));
    }

    let outcome = machine.launch(timeout, progress);
    if capabilities.reports_findings {
        run.findings = machine.findings()?;
    }
    let results = outcome?;
    if results.has_run_nothing {
        run.evidence.doubts.insert(0, Doubt::NothingRan);
        return Ok(());
    }
    let can_assert = || Features::of(&code.program.modules, &run.kernel).is_none_or(|kernel| kernel.records_asserts);
    if results.is_assert_unread && capabilities.may_hide_asserts && can_assert() {
        run.evidence.doubts.push(Doubt::AssertUnread);
    }
    run.results = Some(checks.judge(results, linked, &mut run.evidence));
    Ok(())
}
