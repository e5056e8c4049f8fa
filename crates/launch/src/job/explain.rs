//! The likely causes of a failed run, and whether the replay may be to blame and not the kernel.

use super::features::Features;
use super::linked::Linked;
use super::{Inputs, Job, Mode};
use crate::asserts;
use crate::diagnostic::{Diagnostic, Doubt};
use crate::interface::Provenance;
use crate::replay::Replay;
use crate::report::Run;
use imgtool_device::plan::Status;

/// Looks for a failed assert in a run's output and for findings, and adds what may lie behind a failure.
pub(super) fn explain(run: &mut Run, job: &Job, linked: &Linked) {
    let status = run.evidence.failure.as_ref().map_or(Status::Ok, |failure| failure.status);
    let mut has_crashed = status == Status::Fault && run.results.is_none();
    // An assert that the driver has printed names the file and line, so it replaces any other failure.
    if let Some(assert) = asserts::printed(&run.output, status) {
        run.evidence.failure = Some(Status::Fault.because(assert));
        has_crashed = false;
    }
    if let Some(first) = run.findings.first() {
        // A wrong result or a timeout may well follow from the finding.
        run.warnings
            .extend(run.evidence.symptom().map(|consequence| Diagnostic::SecondaryFailure(consequence.message)));
        run.evidence.failure = Some(Status::Fault.because(format_args!("{}\n{}", first.message, first.event)));
    }
    let Some(symptom) = run.evidence.symptom() else { return };
    if Provenance::of(linked.main().image) == Provenance::Bare && job.own_replay().is_none() {
        run.warnings.push(Diagnostic::BareImage);
    }
    if run.build.is_none() || matches!(job.mode, Mode::LoadOnly) {
        return;
    }
    match &job.inputs {
        Inputs::Replay(replay) => {
            // A device that reports findings has one for each access through such a pointer.
            if has_crashed && !linked.capabilities.reports_findings {
                run.evidence.doubts.extend(replay.first_invalid_pointer().map(Doubt::MissingMemory));
            }
            run.evidence.doubts.extend(other_sub_groups(run, job, replay, linked));
        }
        Inputs::Typed(_) => explain_typed(run, symptom.status, job, linked),
    }
}

fn explain_typed(run: &mut Run, status: Status, job: &Job, linked: &Linked) {
    if !run.invented().is_empty()
        && matches!(status, Status::Fault | Status::Timeout)
        && let Some(failure) = &mut run.evidence.failure
    {
        failure.add_remark(Diagnostic::InventedArguments);
    }
    let has_default_size = linked.capabilities.obeys_sub_group_size && job.emulation.sub_group_size.is_none();
    if status == Status::Mismatch
        && has_default_size
        && features_of(linked, &run.kernel).is_some_and(Features::sees_any_sub_group_size)
    {
        run.evidence.hint = Some(Diagnostic::SubGroupSizeVaries);
    }
}

/// A doubt if sub-groups may differ from the recorded ones. A program can query its kernel's sub-group size, and make
/// arguments that suit only that size.
fn other_sub_groups(run: &Run, job: &Job, replay: &Replay, linked: &Linked) -> Option<Doubt> {
    let (device, launch) = (linked.device, &replay.recording.launch);
    let features = features_of(linked, &run.kernel).or_else(|| Features::of(&replay.spirv()?, &launch.kernel));
    let recorded = launch.sub_group_size;
    let here = match linked.capabilities.obeys_sub_group_size {
        true => job.emulation.sub_group_size.or(replay.sub_group_size_on(device)),
        false => run.build.as_ref().and_then(|build| build.sub_group_size),
    };
    let Some(features) = features else {
        // Machine code does not show whether it uses sub-groups, so there is doubt only if the sizes are known to
        // differ.
        let (recorded, here) = recorded.zip(here).filter(|(recorded, here)| recorded != here)?;
        return Some(Doubt::SubGroupSize { recorded: Some(recorded), here: Some(here) });
    };
    let is_recorded_device = device.name == launch.device;
    let is_size_as_wanted = match (recorded, here) {
        (_, Some(_)) if linked.capabilities.obeys_sub_group_size => true,
        (Some(recorded), Some(here)) => recorded == here,
        _ => is_recorded_device,
    };
    if features.sees_any_sub_group_size() && !is_size_as_wanted {
        return Some(Doubt::SubGroupSize { recorded, here });
    }
    // Intel's CPU device starts a sub-group with each row, and GPUs count through the whole work-group.
    let size = features.required_sub_group_size.or(here).filter(|&size| size > 0)?;
    let (row, other_sizes) = run.setup.as_ref()?.grid.local.as_ref()?.split_first()?;
    let has_ragged_rows = !row.is_multiple_of(size.into()) && other_sizes.iter().any(|&rows| rows > 1);
    (features.uses_sub_groups && has_ragged_rows && !is_recorded_device).then_some(Doubt::SubGroupRows(size))
}

/// `None` for machine code.
fn features_of(linked: &Linked, kernel: &str) -> Option<Features> {
    Features::of(&linked.code().ok()?.program.modules, kernel)
}
