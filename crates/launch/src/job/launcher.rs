//! The steps of one run, in their order.

use super::explain::explain;
use super::features::Features;
use super::linked::{Linked, LinkedCode};
use super::prepare::Prepared;
use super::{Job, refusals};
use crate::interface::InterfaceReader;
use crate::machine::Machine;
use crate::report::Run;
use crate::verdict::{Doubt, Stage};
use imgtool_analysis::runtime::device::{Backend, Device, DeviceKind};
use imgtool_analysis::runtime::select::{Choice, Ref, Registry};
use imgtool_base::error::Result;
use imgtool_device::driver::Attempt;
use imgtool_images::input::scan::Progress;
use std::time::Duration;

const TRANSLATED: &str =
    "the kernel was translated for wgpu, so floats may differ slightly and its time is not that of native code";
const OWN_SUB_GROUPS: &str = "this driver chooses its own sub-groups; --sub-group-size is for ref and wgpu";

/// The reference device stops by itself at the timeout, and may then take this long to word what it has found so far.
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
        run.edit = self.job.edit.clone();
        if let Some(failure_reason) = self.job.edit.as_ref().and_then(|edit| edit.failure_reason(self.device)) {
            return Ok(run.failed(failure_reason));
        }
        if self.device.backend == Backend::Wgpu {
            run.warnings.push(TRANSLATED.to_owned());
        }
        if self.job.emulation.sub_group_size.is_some() && !self.device.backend.is_emulated() {
            run.warnings.push(OWN_SUB_GROUPS.to_owned());
        }
        let images: Vec<Ref> = choice.images().collect();
        self.linked.take_if(|linked| linked.images != images);
        let linked = self.linked.get_or_insert_with(|| Linked::new(self.job, self.device, images));

        // Of the user's mistakes, one in the constants is told first.
        linked.constants()?;
        if let Some(edit) = &self.job.edit {
            edit.check(kernel, linked.signatures()?.get(kernel))?;
        }
        let needs_interface = !self.job.load_only && self.job.own_replay().is_none();
        let interface =
            needs_interface.then(|| self.interfaces.read(self.registry, linked.main(), kernel)).transpose()?;
        let prepared = match (&self.job.replay, &interface) {
            (Some(replay), _) if !self.job.load_only => {
                Some(self.job.prepare_replay(replay, &mut run, interface.as_ref(), linked)?)
            }
            (None, Some(interface)) => Some(self.job.prepare(&mut run, interface, linked)?),
            _ => None,
        };
        let code = linked.code()?;
        if let Some(sanitizer) = code.sanitizer {
            return Ok(run.failed(refusals::needs_shadow_memory(linked.main(), sanitizer)));
        }

        let outcome = match prepared {
            Some(prepared) => self.job.launch(machine, linked, code, prepared, &mut run, self.progress),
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

/// Builds the kernel of a run that goes no further.
fn load(machine: &mut Machine, device: &Device, code: &LinkedCode, run: &mut Run) -> Attempt {
    let image_time = machine.build(device, &code.program)?;
    let built = machine.load(&run.kernel)?;
    run.note_build(image_time, built);
    run.evidence.stage = Stage::Built;
    Ok(())
}

impl Job {
    /// Builds the kernel, runs it, and judges what it has left.
    fn launch(
        &self,
        machine: &mut Machine,
        linked: &Linked,
        code: &LinkedCode,
        prepared: Prepared,
        run: &mut Run,
        progress: &dyn Progress,
    ) -> Attempt {
        let Prepared { mut plan, checks } = prepared;
        plan.may_record_assert = code.may_record_assert;
        let device = linked.device;
        let image_time = machine.build(device, &code.program)?;
        run.note_build(image_time, machine.prepare(plan)?);
        if let Some(replay) = &self.replay {
            run.evidence.doubts.extend(replay.gaps_on(device));
        }

        let is_checked = device.backend == Backend::Reference;
        let grace = if is_checked { TIME_TO_STOP } else { Duration::ZERO };
        let outcome = machine.launch(self.timeout.saturating_add(grace), progress);
        if is_checked {
            run.findings = machine.findings()?;
        }
        let results = outcome?;
        if results.has_run_nothing {
            run.evidence.doubts.insert(0, Doubt::NothingRan);
            return Ok(());
        }
        // Intel's CPU device aborts instead, and on wgpu a record is missing only where nothing asserts.
        let may_hide_it =
            matches!(device.backend, Backend::OpenCl | Backend::LevelZero) && device.kind != DeviceKind::Cpu;
        let can_assert =
            || Features::of(&code.program.modules, &run.kernel).is_none_or(|kernel| kernel.records_asserts);
        if results.is_assert_unread && may_hide_it && can_assert() {
            run.evidence.doubts.push(Doubt::AssertUnread);
        }
        checks.judge(results, linked, run);
        Ok(())
    }
}
