//! Finding the likely cause of a failed run, and whether the replay may be at fault instead of the kernel.

use super::features::KernelFeatures;
use super::linked::LinkedImages;
use super::{Inputs, Job, Mode};
use crate::asserts;
use crate::diagnostic::{Diagnostic, Failure, Limitation, Remark};
use crate::interface::PropertySource;
use crate::replay::Replay;
use crate::report::Run;
use imgtool_device::Status;

/// Turns a printed assert or a finding into the run's failure, and adds the possible causes of any failure.
pub(super) fn explain(run: &mut Run, job: &Job, linked: &LinkedImages) {
    let status = run.evidence.failure.as_ref().map_or(Status::Ok, |failure| failure.status);
    let mut has_crashed = status == Status::Fault && run.results.is_none();
    // An assert that the driver has printed names the file and line, so it replaces any other failure.
    if let Some(assert) = asserts::find_in_output(&run.output, status) {
        run.evidence.failure = Some(Failure::new(Status::Fault, Diagnostic::AssertFailed(assert.to_owned())));
        has_crashed = false;
    }
    if let Some(first) = run.findings.first() {
        // A wrong result or a timeout may well follow from the finding.
        run.warnings.extend(
            run.evidence.observed_failure().map(|consequence| Diagnostic::SecondaryFailure(consequence.to_string())),
        );
        let cause = Diagnostic::Finding { message: first.message.clone(), location: first.event.to_string() };
        run.evidence.failure = Some(Failure::new(Status::Fault, cause));
    }
    let Some(observed_failure) = run.evidence.observed_failure() else { return };
    let image = linked.main().image;
    // CUDA's own code has no properties anywhere.
    if PropertySource::of(image) == PropertySource::None && !image.is_cuda_or_hip() && job.own_replay().is_none() {
        run.warnings.push(Diagnostic::BareImage);
    }
    if run.build.is_none() || matches!(job.mode, Mode::LoadOnly) {
        return;
    }
    match &job.inputs {
        Inputs::Replay(replay) => {
            // A device that reports findings would have reported an access through an invalid pointer.
            if has_crashed && !linked.capabilities.reports_findings {
                run.evidence
                    .limitations
                    .extend(replay.recording.launch.invalid_pointer_gaps().next().map(Limitation::MissingMemory));
            }
            run.evidence.limitations.extend(sub_group_difference(run, job, replay, linked));
        }
        Inputs::User(_) => explain_user_inputs(run, observed_failure.status, job, linked),
    }
}

fn explain_user_inputs(run: &mut Run, status: Status, job: &Job, linked: &LinkedImages) {
    if !run.invented.is_empty()
        && matches!(status, Status::Fault | Status::Timeout)
        && let Some(failure) = &mut run.evidence.failure
    {
        failure.remarks.push(Remark::InventedArguments);
    }
    let has_default_size = linked.capabilities.obeys_sub_group_size && job.emulation.sub_group_size.is_none();
    if status == Status::Mismatch
        && has_default_size
        && features_of(linked, &run.kernel).is_some_and(KernelFeatures::depends_on_sub_group_size)
    {
        run.evidence.hint = Some(Remark::SubGroupSizeVaries);
    }
}

/// How the sub-groups may differ from the recorded ones. That matters because a program can query its kernel's
/// sub-group size, and pass arguments that suit only that size.
fn sub_group_difference(run: &Run, job: &Job, replay: &Replay, linked: &LinkedImages) -> Option<Limitation> {
    let (device, launch) = (linked.device, &replay.recording.launch);
    let features = features_of(linked, &run.kernel).or_else(|| KernelFeatures::of(&replay.spirv()?, &launch.kernel));
    let recorded = launch.sub_group_size;
    let here = match linked.capabilities.obeys_sub_group_size {
        true => job.emulation.sub_group_size.or(replay.sub_group_size_on(device)),
        false => run.build.as_ref().and_then(|build| build.sub_group_size),
    };
    let Some(features) = features else {
        // Machine code does not show whether it uses sub-groups, so only sizes that are known to differ count.
        let (recorded, here) = recorded.zip(here).filter(|(recorded, here)| recorded != here)?;
        return Some(Limitation::SubGroupSizeDiffers { recorded, here });
    };
    let is_recorded_device = device.name == launch.device;
    let is_size_as_wanted = match (recorded, here) {
        (_, Some(_)) if linked.capabilities.obeys_sub_group_size => true,
        (Some(recorded), Some(here)) => recorded == here,
        _ => is_recorded_device,
    };
    if features.depends_on_sub_group_size() && !is_size_as_wanted {
        return Some(match (recorded, here) {
            (None, _) => Limitation::SubGroupSizeNotRecorded,
            (Some(recorded), None) => Limitation::SubGroupSizeUnknown { recorded },
            (Some(recorded), Some(here)) => Limitation::SubGroupSizeDiffers { recorded, here },
        });
    }
    // Intel's CPU device starts a new sub-group at each row of a work-group, whereas on GPUs a sub-group continues into
    // the next row.
    let size = features.required_sub_group_size.or(here).filter(|&size| size > 0)?;
    let (row, other_sizes) = run.grid.as_ref()?.local.as_ref()?.split_first()?;
    let has_ragged_rows = !row.is_multiple_of(size.into()) && other_sizes.iter().any(|&rows| rows > 1);
    (features.uses_sub_groups && has_ragged_rows && !is_recorded_device).then_some(Limitation::SubGroupRows(size))
}

/// `None` for machine code.
fn features_of(linked: &LinkedImages, kernel: &str) -> Option<KernelFeatures> {
    KernelFeatures::of(&linked.code().ok()?.program.modules, kernel)
}
