//! The overall status of `check`, which follows from the findings and from how much could be examined.

use super::inputs::has_no_code;
use super::{Context, Finding, Id, LoadSummary, Severity};
use crate::report::status::Status;
use crate::report::support::Counts;
use crate::runtime::device::{CudaVersion, Device};
use crate::runtime::select::LibraryVerdict;
use schemars::JsonSchema;
use serde::Serialize;

/// Findings that explain why something was not examined. A user who allows them all accepts an unknown answer.
const NOT_EXAMINED: [Id; 4] = [Id::CannotTell, Id::UnresolvedImport, Id::NoDeviceCode, Id::NotJudged];
/// Findings about input that was not checked at all, and so could contain any fault.
pub(super) const LEFT_OUT: [Id; 3] = [Id::Skipped, Id::NoDeviceCode, Id::NotJudged];

/// A check that the user asked for, with the number of kernels that it could and could not judge.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Question {
    /// The flag that asks it, such as `--for intel_gpu_pvc`.
    pub question: String,
    pub examined: usize,
    pub unknown: usize,
    /// The oldest CUDA driver on which the answer holds, for an NVIDIA GPU that runs any kernel.
    pub min_driver: Option<CudaVersion>,
    /// For each set of alternative libraries, the path of the one that was judged.
    pub chosen: Vec<String>,
}

impl Question {
    pub(super) fn of_device(device: &Device, libraries: &[LibraryVerdict]) -> Question {
        let counts = Counts::of(libraries, device);
        let chosen = libraries.iter().filter(|verdict| verdict.has_alternatives);
        Question {
            question: format!("--for {}", device.id_with_features()),
            examined: counts.total() - counts.unknown,
            unknown: counts.unknown,
            min_driver: counts.min_driver.filter(|_| counts.native + counts.jit > 0),
            chosen: chosen.map(|verdict| verdict.library.path.to_owned()).collect(),
        }
    }
}

/// The result of `check`.
#[derive(Debug, Serialize, JsonSchema)]
pub struct CheckReport {
    pub status: Status,
    /// Why the status is unknown.
    pub unknown: Option<String>,
    /// The number of undamaged images that contain code.
    pub images: usize,
    pub questions: Vec<Question>,
    /// Set with `--device`, on Linux.
    pub libraries: Option<LoadSummary>,
    /// Sorted by severity, errors first.
    #[serde(skip)]
    pub findings: Vec<Finding>,
}

impl CheckReport {
    pub(super) fn new(context: Context, findings: Vec<Finding>, questions: Vec<Question>) -> CheckReport {
        let images = context.scan.images().filter(|(_, image)| image.damage.is_none() && !has_no_code(image)).count();
        let unknown = why_unknown(context, &findings, &questions);
        let allowed = findings.iter().filter(|finding| finding.severity == Severity::Allowed).count();
        // Damage can cause findings that are not true, so it outranks them.
        let status =
            if context.scan.errors.is_empty() && findings.iter().any(|finding| finding.severity == Severity::Error) {
                Status::Failed
            } else if unknown.is_some() {
                Status::Unknown
            } else {
                // Allowed findings count as examined, so that input without images can pass if the user accepts that.
                Status::after_examining(images + allowed)
            };
        let unknown = (status == Status::Unknown).then(|| unknown.unwrap_or_else(|| "nothing was checked".to_owned()));
        let libraries = context.options.loadings.as_deref().map(LoadSummary::of);
        CheckReport { findings, images, questions, libraries, status, unknown }
    }
}

fn why_unknown(context: Context, findings: &[Finding], questions: &[Question]) -> Option<String> {
    if !context.scan.errors.is_empty() {
        return Some("some of the input is damaged or could not be read".to_owned());
    }
    let first_not_allowed =
        |ids: &[Id]| findings.iter().find(|finding| ids.contains(&finding.id) && finding.severity != Severity::Allowed);
    let allow_hint = |finding: &Finding| format!("`--allow {}` accepts that", <&str>::from(finding.id));
    if let Some(finding) = first_not_allowed(&LEFT_OUT) {
        let what = if finding.id == Id::NoDeviceCode { "nothing was checked" } else { "not all the input was checked" };
        return Some(format!("{what}; {}", allow_hint(finding)));
    }
    let unanswered = questions.iter().find(|question| question.examined == 0)?;
    let reason = format!("no kernel could be judged under {}", unanswered.question);
    match first_not_allowed(&NOT_EXAMINED) {
        Some(finding) => Some(format!("{reason}; {}", allow_hint(finding))),
        None if findings.iter().any(|finding| NOT_EXAMINED.contains(&finding.id)) => None,
        None => Some(reason),
    }
}
