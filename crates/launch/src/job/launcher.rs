//! The steps of one run, in order.

use super::explain::explain;
use super::features::KernelFeatures;
use super::linked::{LinkedCode, LinkedImages};
use super::planner::{PlannedLaunch, Planner};
use super::{Inputs, Job, Mode};
use crate::diagnostic::{Diagnostic, Failure, Limitation};
use crate::interface::InterfaceReader;
use crate::machine::Machine;
use crate::replay::CodeSource;
use crate::report::Run;
use crate::verdict::LastStep;
use imgtool_analysis::runtime::device::Device;
use imgtool_analysis::runtime::select::{Choice, ImageRef, ImageVerdict, Registry};
use imgtool_device::{Capabilities, Finding, Status, Suppressions};
use imgtool_images::input::scan::Progress;
use std::time::Duration;

/// A device that stops a kernel by itself gets this long after the timeout to report what it has found.
const TIME_TO_STOP: Duration = Duration::from_secs(10);

/// Runs one job on one device, kernel after kernel. Consecutive kernels of one image share the work of reading it.
pub(crate) struct Launcher<'b, 'a> {
    job: &'b Job,
    registry: &'b Registry<'a>,
    pub device: &'b Device,
    progress: &'b dyn Progress,
    interfaces: InterfaceReader<'a>,
    /// The images of the last kernel.
    linked: Option<LinkedImages<'b, 'a>>,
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

    /// Runs one kernel. An `Err` is a mistake of the user's. A failure of the kernel is the status of the run.
    pub(crate) fn run(
        &mut self,
        machine: &mut Machine,
        kernel: &str,
        choice: &Choice<'a>,
    ) -> Result<Run<'a>, Diagnostic> {
        let mut run = Run::new(kernel, Some(self.device), choice);
        let Some(at) = choice.selected() else {
            let has_unsupported_image = choice.with(ImageVerdict::Unsupported).next().is_some();
            let status = if has_unsupported_image { Status::Unsupported } else { Status::NoImage };
            let (reason, revocation) = (choice.reason.clone(), choice.revocation.clone());
            return Ok(run.failed(status, Diagnostic::NoUsableImage { reason, revocation }));
        };
        let capabilities = Capabilities::of(self.device);
        // A user can force any image on any device.
        if !capabilities.can_load(&at.image.target()) {
            let cause =
                Diagnostic::CannotLoad { backend: self.device.backend.title().to_owned(), image: at.to_string() };
            return Ok(run.failed(Status::NoImage, cause));
        }
        let sanitized =
            |sanitizer: &str| Diagnostic::NeedsShadowMemory { image: at.to_string(), sanitizer: sanitizer.to_owned() };
        if let Some(sanitizer) = at.image.metadata.properties.sanitizer() {
            return Ok(run.failed(Status::Unsupported, sanitized(&sanitizer)));
        }
        run.edit = self.job.edit.clone();
        if let Some(cause) = self.job.edit.as_ref().and_then(|edit| edit.why_unbuildable(self.device)) {
            return Ok(run.failed(Status::NoImage, cause));
        }
        if matches!(&self.job.mode, Mode::Launch(options) if options.groups.is_some()) {
            if !capabilities.reports_findings {
                return Ok(run.failed(Status::Unsupported, Diagnostic::RunsAllGroups));
            }
            run.warnings.push(Diagnostic::SomeGroups);
        }
        if capabilities.translates {
            run.warnings.push(Diagnostic::Translated);
        }
        if self.job.emulation.sub_group_size.is_some() && !capabilities.obeys_sub_group_size {
            run.warnings.push(Diagnostic::SubGroupSizeIgnored);
        }
        let images: Vec<ImageRef> = choice.images().collect();
        self.linked.take_if(|linked| linked.images != images);
        let linked = self.linked.get_or_insert_with(|| LinkedImages::new(self.job, self.device, images));

        // A mistake in the constants is reported before the user's other mistakes.
        linked.constants()?;
        if let Some(edit) = &self.job.edit {
            edit.check(kernel, linked.signatures()?.get(kernel))?;
        }
        let mut planned = None;
        if let Mode::Launch(options) = &self.job.mode {
            let planner = Planner { kernel, options, emulation: self.job.emulation, linked };
            let mut read_interface = || self.interfaces.read(self.registry, linked.main(), kernel);
            let launch = match &self.job.inputs {
                Inputs::User(inputs) => planner.plan_user_inputs(inputs, &read_interface()?, &mut run)?,
                Inputs::Replay(replay) => {
                    let interface = (replay.code == CodeSource::Replacement).then(read_interface).transpose()?;
                    planner.plan_replay(replay, interface.as_ref(), &mut run.warnings)?
                }
            };
            run.grid = Some(launch.plan.grid.clone());
            planned = Some(launch);
        }
        let code = linked.code()?;
        if let Some(sanitizer) = code.sanitizer {
            return Ok(run.failed(Status::Unsupported, sanitized(sanitizer)));
        }

        let outcome = match planned {
            Some(planned) => launch(self.job, machine, linked, code, planned, &mut run, self.progress),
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
fn load(machine: &mut Machine, device: &Device, code: &LinkedCode, run: &mut Run) -> Result<(), Failure> {
    let program_time = machine.build(device, &code.program)?;
    let built = machine.load(&run.kernel)?;
    run.set_build(program_time, built);
    run.evidence.last_step = LastStep::Built;
    Ok(())
}

/// Builds the kernel, runs it, and checks its results.
fn launch(
    job: &Job,
    machine: &mut Machine,
    linked: &LinkedImages,
    code: &LinkedCode,
    planned: PlannedLaunch,
    run: &mut Run,
    progress: &dyn Progress,
) -> Result<(), Failure> {
    let PlannedLaunch { mut plan, checks } = planned;
    plan.may_record_assert = code.may_record_assert;
    plan.suppressions = Suppressions::clone(&job.suppressions);
    let (device, capabilities) = (linked.device, linked.capabilities);
    let grace = if capabilities.stops_at_timeout { TIME_TO_STOP } else { Duration::ZERO };
    let timeout = plan.timeout.saturating_add(grace);
    let program_time = machine.build(device, &code.program)?;
    run.set_build(program_time, machine.prepare(plan)?);
    if let Some(replay) = job.replay() {
        run.evidence.limitations.extend(replay.gaps_on(device));
    }

    let outcome = machine.launch(timeout, progress);
    if capabilities.reports_findings {
        run.findings = machine.findings()?;
        let is_suppressed = |finding: &mut Finding| job.suppressions.cover_finding(finding, Some(&run.kernel));
        let suppressed = run.findings.extract_if(.., is_suppressed).count();
        run.warnings.extend((suppressed > 0).then_some(Diagnostic::Suppressed(suppressed)));
    }
    let results = outcome?;
    if results.has_run_nothing {
        run.evidence.limitations.insert(0, Limitation::NothingRan);
        return Ok(());
    }
    let can_assert =
        || KernelFeatures::of(&code.program.modules, &run.kernel).is_none_or(|kernel| kernel.records_asserts);
    if results.is_assert_unread && capabilities.may_hide_asserts && can_assert() {
        run.evidence.limitations.push(Limitation::AssertUnread);
    }
    run.results = Some(checks.apply(results, linked, &mut run.evidence));
    Ok(())
}
