//! Runs each check on the files, images and launches, and merges equal diagnostics into one finding.

use super::finding::DiagnosticText;
use super::options::apply_allowances;
use super::per_gpu_libraries::ArchIndex;
use super::rules::CheckRule;
use super::{Check, Context, Diagnostic, Finding, Launch, Question, Severity, launches};
use crate::runtime::device::Device;
use crate::runtime::select::{ImageRef, Judge, KernelVerdict};
use imgtool_base::parallel::SmallTasks;
use imgtool_images::model::File;
use rayon::prelude::*;
use std::borrow::Cow;
use std::collections::BTreeMap;

/// A diagnostic, with the index of the rule that raised it.
type RuleHit<'a> = (usize, Diagnostic<'a>);

/// Returns the findings of `rules` in a deterministic order, and how many kernels could be judged on each device.
pub(super) fn run(rules: &[CheckRule], context: Context) -> (Vec<Finding>, Vec<Question>) {
    let files: Vec<&File> = context.scan.files.iter().chain(&context.scan.mislinked).collect();
    let mut hits: Vec<RuleHit> = files.par_iter().flat_map_iter(|file| in_file(rules, context, file)).collect();
    hits.extend(apply(rules, |check| match check {
        Check::Scan(check) => check(context),
        _ => Vec::new(),
    }));
    let hits = hits.into_par_iter().flat_map_iter(|hit| split_by_age(rules, context, hit, None));
    let mut findings: Vec<Finding> = hits.flat_map_iter(|hit| to_findings(rules, context, hit, &[])).collect();
    let (on_devices, questions) = on_devices(rules, context);
    findings.extend(on_devices);
    (findings, questions)
}

/// Separates the kernels that had the finding in the baseline too.
fn split_by_age<'a>(
    rules: &[CheckRule],
    context: Context,
    (rule, diagnostic): RuleHit<'a>,
    device: Option<&Device>,
) -> Vec<RuleHit<'a>> {
    let Some(baseline) = &context.options.baseline else { return vec![(rule, diagnostic)] };
    baseline.split(rules[rule].id, diagnostic, device, context.registry).into_iter().map(|part| (rule, part)).collect()
}

/// `devices` are those on which the diagnostic was raised.
fn to_findings(
    rules: &[CheckRule],
    context: Context,
    (rule, diagnostic): RuleHit,
    devices: &[&Device],
) -> Vec<Finding> {
    let CheckRule { id, severity, .. } = rules[rule];
    let severity = if diagnostic.text.is_old { Severity::Old } else { severity };
    let parts = apply_allowances(&context.options.allowed, id, severity, diagnostic);
    parts.into_iter().map(|(severity, part)| Finding::new(id, severity, part, devices)).collect()
}

/// Calls `call` with the check of each rule, and collects the diagnostics.
fn apply<'a, T: IntoIterator<Item = Diagnostic<'a>>>(
    rules: &[CheckRule],
    call: impl Fn(Check) -> T,
) -> Vec<RuleHit<'a>> {
    let mut hits = Vec::new();
    for (number, rule) in rules.iter().enumerate() {
        for diagnostic in call(rule.check) {
            hits.push((number, diagnostic));
        }
    }
    hits
}

/// Joins the kernels of diagnostics that have the same rule and text.
fn merge(hits: Vec<RuleHit>) -> Vec<RuleHit> {
    let mut by_text: BTreeMap<(usize, DiagnosticText), Vec<Cow<str>>> = BTreeMap::new();
    for (rule, diagnostic) in hits {
        if !diagnostic.kernels.is_empty() {
            by_text.entry((rule, diagnostic.text)).or_default().extend(diagnostic.kernels);
        }
    }
    by_text.into_iter().map(|((rule, text), kernels)| (rule, Diagnostic { text, kernels })).collect()
}

fn in_file<'a>(rules: &[CheckRule], context: Context<'a>, file: &'a File) -> Vec<RuleHit<'a>> {
    let in_images = file.images.par_iter().in_small_tasks().flat_map_iter(|image| {
        apply(rules, |check| match check {
            Check::Image(check) => check(context, ImageRef { file, image }),
            _ => None,
        })
    });
    let mut hits = merge(in_images.collect());
    hits.extend(apply(rules, |check| match check {
        Check::File(check) => check(context, file),
        _ => Vec::new(),
    }));
    hits
}

/// Devices on which the same kernels have the same diagnostic share a finding.
fn on_devices(rules: &[CheckRule], context: Context) -> (Vec<Finding>, Vec<Question>) {
    let mut questions = Vec::new();
    if context.options.devices.is_empty() {
        return (Vec::new(), questions);
    }
    let judge = Judge::new(context.registry, context.options.selection, |_| true);
    let of_devices = judge.on_each(&context.options.devices, |device, mut libraries| {
        libraries.retain(|library| library.replaced_by.is_none());
        let question = Question::of_device(device, &libraries);
        let verdicts: Vec<KernelVerdict> = libraries.into_iter().flat_map(|library| library.kernels).collect();
        let hits: Vec<_> =
            verdicts.into_par_iter().filter_map(|verdict| in_launch(rules, context, verdict, device)).collect();
        let merged = merge(hits.into_iter().flatten().collect()).into_iter();
        (question, Vec::from_iter(merged.flat_map(|hit| split_by_age(rules, context, hit, Some(device)))))
    });
    let mut devices_by_hit: BTreeMap<RuleHit, Vec<&Device>> = BTreeMap::new();
    for (device, (question, hits)) in context.options.devices.iter().zip(of_devices) {
        questions.push(question);
        for hit in hits {
            devices_by_hit.entry(hit).or_default().push(device);
        }
    }
    let libraries = ArchIndex::new(context);
    let mut hits = Vec::new();
    for ((rule, mut diagnostic), devices) in devices_by_hit {
        if !diagnostic.text.is_old {
            launches::append_fp64_sites(context, &mut diagnostic);
        }
        libraries.suggest_allowing(rules[rule].id, &mut diagnostic.text, &devices);
        hits.push(((rule, diagnostic), devices));
    }
    let findings = hits.into_par_iter().flat_map_iter(|(hit, devices)| to_findings(rules, context, hit, &devices));
    (findings.collect(), questions)
}

fn in_launch<'a>(
    rules: &[CheckRule],
    context: Context<'a>,
    verdict: KernelVerdict<'_, 'a>,
    device: &'a Device,
) -> Option<Vec<RuleHit<'a>>> {
    let KernelVerdict { kernels, choice, compatibility, is_specialized } = verdict;
    let at = choice.selected().or_else(|| choice.first_seen())?;
    let launch = Launch { kernels: kernels.to_vec(), device, choice, compatibility, is_specialized, at };
    Some(apply(rules, |check| match check {
        Check::Launch(check) => check(context, &launch),
        _ => None,
    }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::check::{BudgetRows, CheckOptions, Id, Message};
    use crate::runtime::device::describe;
    use crate::runtime::select::Registry;
    use imgtool_images::model::Offload;

    fn name_the_devices<'a>(_: Context<'a>, launch: &Launch<'a>) -> Option<Diagnostic<'a>> {
        Some(launch.diagnostic(Message::with_devices("{devices} ", "."), Message::with_targets(Offload::Sycl, "", "")))
    }

    #[test]
    fn devices_with_the_same_diagnostic_share_a_finding_that_names_them() {
        let scan = imgtool_images::input::scan::scan(&["../../fixtures/programs/vecadd"]);
        let registry = Registry::new(&scan);
        let devices = ["pvc", "x86_64"].map(|name| describe(name).unwrap()).concat();
        let options = CheckOptions { devices, ..CheckOptions::default() };
        let rules = [CheckRule::warning(Id::JitFallback, Check::Launch(name_the_devices))];

        let budget_rows = &BudgetRows::read(&[], &options.budgets);
        let (findings, _) = run(&rules, Context { scan: &scan, registry: &registry, options: &options, budget_rows });
        let [finding] = &findings[..] else { panic!("{findings:?}") };
        assert_eq!(finding.message, "{devices} intel_gpu_pvc, x86_64.");
        assert_eq!(finding.fix, "intel_gpu_pvc,spir64_x86_64");
        assert_eq!(finding.count, registry.kernels().all().len());
    }
}
