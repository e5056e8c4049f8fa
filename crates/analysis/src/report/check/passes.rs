//! Calling each check for what it looks at, and making one finding of diagnostics that are alike.

use super::context::{DEVICES, TARGETS};
use super::finding::DiagnosticText;
use super::rules::CheckRule;
use super::siblings::Siblings;
use super::{
    Check, CheckedImage, Chosen, Context, Diagnostic, Finding, Launch, Question, Severity, allowance, launches,
};
use crate::runtime::device::Device;
use crate::runtime::select::{self, Compatibility, Outcome, Ref};
use imgtool_images::model::arch::{Arch, Vendor};
use imgtool_images::model::file::File;
use imgtool_images::model::target::Target;
use indexmap::IndexMap;
use rayon::prelude::*;
use std::borrow::Cow;
use std::collections::BTreeMap;

/// A diagnostic, with the place of its rule among those that are run.
type Hit<'a> = (usize, Diagnostic<'a>);

/// The findings of `rules`. Those of one rule are in a fixed order, and those of files in the order of the scan.
/// Also a question for each device.
pub(super) fn run(rules: &[CheckRule], context: Context) -> (Vec<Finding>, Vec<Question>) {
    let files: Vec<&File> = context.scan.files.iter().chain(&context.scan.mislinked).collect();
    let mut hits: Vec<Hit> = files.par_iter().flat_map_iter(|file| in_file(rules, context, file)).collect();
    hits.extend(apply(rules, |check| match check {
        Check::Scan(check) => check(context),
        _ => Vec::new(),
    }));
    let (of_devices, questions) = on_devices(rules, context);
    hits.extend(of_devices);
    let findings = hits.into_par_iter().flat_map_iter(|(rule, diagnostic)| findings(&rules[rule], context, diagnostic));
    (findings.collect(), questions)
}

/// Makes one finding for the allowed part of a diagnostic, and one for the rest.
fn findings(rule: &CheckRule, context: Context, diagnostic: Diagnostic) -> Vec<Finding> {
    let partition = allowance::part(&context.options.allowed, rule.id, diagnostic);
    let allowed = partition.allowed.map(|diagnostic| Finding::new(rule.id, Severity::Allowed, diagnostic));
    partition
        .rest
        .map(|diagnostic| Finding::new(rule.id, rule.severity, diagnostic))
        .into_iter()
        .chain(allowed)
        .collect()
}

/// Calls `call` with the check of each rule.
fn apply<'a, T: IntoIterator<Item = Diagnostic<'a>>>(rules: &[CheckRule], call: impl Fn(Check) -> T) -> Vec<Hit<'a>> {
    let mut hits = Vec::new();
    for (number, rule) in rules.iter().enumerate() {
        for diagnostic in call(rule.check) {
            hits.push((number, diagnostic));
        }
    }
    hits
}

/// Joins the kernels of diagnostics that have the same rule and text.
fn merge(hits: Vec<Hit>) -> Vec<Hit> {
    let mut by_text: BTreeMap<(usize, DiagnosticText), Vec<Cow<str>>> = BTreeMap::new();
    for (rule, diagnostic) in hits {
        if !diagnostic.kernels.is_empty() {
            by_text.entry((rule, diagnostic.text)).or_default().extend(diagnostic.kernels);
        }
    }
    by_text.into_iter().map(|((rule, text), kernels)| (rule, Diagnostic { text, kernels })).collect()
}

fn in_file<'a>(rules: &[CheckRule], context: Context<'a>, file: &'a File) -> Vec<Hit<'a>> {
    let of_images = file.images.par_iter().flat_map_iter(|image| in_image(rules, context, Ref { file, image }));
    let mut hits = merge(of_images.collect());
    hits.extend(apply(rules, |check| match check {
        Check::File(check) => check(context, file),
        _ => Vec::new(),
    }));
    hits
}

fn in_image<'a>(rules: &[CheckRule], context: Context<'a>, at: Ref<'a>) -> Vec<Hit<'a>> {
    let checked = CheckedImage::new(at);
    apply(rules, |check| match check {
        Check::Image(check) => check(context, &checked),
        _ => Vec::new(),
    })
}

/// Devices on which the same kernels have the same diagnostic share a finding.
fn on_devices<'a>(rules: &[CheckRule], context: Context<'a>) -> (Vec<Hit<'a>>, Vec<Question>) {
    let mut questions = Vec::new();
    if context.options.devices.is_empty() {
        return (Vec::new(), questions);
    }
    let kernels = context.registry.kernels();
    let mut alike: BTreeMap<Hit, Vec<&Device>> = BTreeMap::new();
    for device in &context.options.devices {
        let (hits, question) = on_device(rules, context, kernels.all(), device);
        questions.push(question);
        for hit in hits {
            alike.entry(hit).or_default().push(device);
        }
    }
    let siblings = Siblings::new(context);
    let mut hits = Vec::new();
    for ((rule, mut diagnostic), devices) in alike {
        launches::locate_doubles(context, &mut diagnostic);
        name_devices(&mut diagnostic.text, &devices);
        siblings.suggest_allowing(rules[rule].id, &mut diagnostic.text, &devices);
        hits.push((rule, diagnostic));
    }
    (hits, questions)
}

/// What is kept of a launch once it has been checked.
struct Checked<'a> {
    kernel: &'a str,
    selected: Option<Ref<'a>>,
    outcome: Outcome,
    hits: Vec<Hit<'a>>,
}

fn on_device<'a>(
    rules: &[CheckRule],
    context: Context<'a>,
    kernels: &[&'a str],
    device: &'a Device,
) -> (Vec<Hit<'a>>, Question) {
    let launches: Vec<Checked> =
        kernels.par_iter().filter_map(|kernel| in_launch(rules, context, kernel, device)).collect();
    let unknown = launches.iter().filter(|launch| launch.outcome == Outcome::Unknown).count();
    let question = Question { question: format!("--for {}", device.id), examined: launches.len() - unknown, unknown };
    let mut hits = Vec::new();
    let mut by_image = IndexMap::new();
    for launch in launches {
        hits.extend(launch.hits);
        if let Some(at) = launch.selected {
            let unseen = || Chosen { checked: CheckedImage::new(at), device, kernels: Vec::new() };
            by_image.entry(at.key()).or_insert_with(unseen).kernels.push(launch.kernel);
        }
    }
    let chosen: Vec<Chosen> = by_image.into_values().collect();
    hits.par_extend(chosen.into_par_iter().flat_map_iter(|chosen| in_chosen(rules, context, chosen)));
    (merge(hits), question)
}

/// `None` for a kernel that the runtime never sees.
fn in_launch<'a>(
    rules: &[CheckRule],
    context: Context<'a>,
    kernel: &'a str,
    device: &'a Device,
) -> Option<Checked<'a>> {
    let choice = select::select(context.registry, kernel, device, context.options.selection);
    let first_seen = choice.first_seen()?;
    let selected = choice.selected();
    let compatibility = Compatibility::of(context.registry, kernel, device, &choice);
    let launch = Launch { kernel, device, choice, compatibility, file: selected.unwrap_or(first_seen).file };
    let hits = apply(rules, |check| match check {
        Check::Launch(check) => check(context, &launch),
        _ => None,
    });
    Some(Checked { kernel, selected, outcome: launch.compatibility.outcome(), hits })
}

/// Takes `chosen` by value, so that its payload is freed as soon as the checks are done.
fn in_chosen<'a>(rules: &[CheckRule], context: Context<'a>, chosen: Chosen<'a>) -> Vec<Hit<'a>> {
    apply(rules, |check| match check {
        Check::Chosen(check) => check(context, &chosen),
        _ => Vec::new(),
    })
}

fn name_devices(text: &mut DiagnosticText, devices: &[&Device]) {
    let ids: Vec<&str> = devices.iter().map(|device| device.id.as_str()).collect();
    let targets: Vec<String> = devices.iter().map(|device| compiler_target(device)).collect();
    // Only the first placeholder is replaced, since text from a file could imitate one.
    text.message = text.message.replacen(DEVICES, &ids.join(", "), 1);
    text.fix = text.fix.replacen(TARGETS, &targets.join(","), 1);
}

/// What `-fsycl-targets` calls a device.
fn compiler_target(device: &Device) -> String {
    match &device.arch {
        Some(name) if Arch::verbatim(name).vendor() == Vendor::Cpu => Target::Spir64X86_64.to_string(),
        Some(name) => name.clone(),
        None => "its target".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::check::{CheckOptions, Id};
    use crate::runtime::device::describe;
    use crate::runtime::select::Registry;

    fn name_the_format<'a>(_: Context<'a>, chosen: &Chosen<'a>) -> Vec<Diagnostic<'a>> {
        let format =
            chosen.checked.open(|payload| Ok(imgtool_images::model::format::Format::sniff(payload.bytes))).unwrap();
        vec![chosen.diagnostic(format!("{DEVICES}: {format}"), TARGETS)]
    }

    #[test]
    fn a_check_of_the_chosen_image_reads_its_code_and_shares_findings_between_devices() {
        let scan = imgtool_images::input::scan::scan(&["../../fixtures/programs/vecadd"]);
        let registry = Registry::new(&scan);
        let devices = ["pvc", "x86_64"].map(|name| describe(name).unwrap()).concat();
        let options = CheckOptions { devices, ..CheckOptions::default() };
        let rules = [CheckRule::warning(Id::JitFallback, Check::Chosen(name_the_format))];

        let (findings, _) = run(&rules, Context { scan: &scan, registry: &registry, options: &options });
        let [finding] = &findings[..] else { panic!("{findings:?}") };
        assert_eq!(finding.message, "intel_gpu_pvc, x86_64: spirv");
        assert_eq!(finding.fix, "intel_gpu_pvc,spir64_x86_64");
        assert_eq!(finding.count, registry.kernels().all().len());
    }
}
