//! The rows of each section of an outline.

use imgtool_analysis::report::diff::{CostChange, Diff, KernelDiff, KernelMove, Target};
use imgtool_base::names::{ShortNames, is_wrapper};
use imgtool_base::prose::{bytes, counted, grouped};
use imgtool_images::model::{Arch, ArchOrder, Figure, file_name};
use indexmap::IndexMap;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

enum Subject {
    /// A target, a file, or a sentence.
    Text(String),
    /// A kernel, by its mangled name.
    Kernel(String),
    Renamed {
        old: String,
        new: String,
    },
}

/// One line of a section: a subject and a remark about it.
pub(super) struct Row {
    subject: Subject,
    remark: String,
}

impl Row {
    pub(super) fn new(name: impl Into<String>, remark: impl Into<String>) -> Row {
        Row { subject: Subject::Text(name.into()), remark: remark.into() }
    }

    fn of_kernel(mangled: &str, remark: String) -> Row {
        Row { subject: Subject::Kernel(mangled.to_owned()), remark }
    }

    /// The mangled names that it shows.
    pub(super) fn kernels(&self) -> Vec<&str> {
        match &self.subject {
            Subject::Text(_) => Vec::new(),
            Subject::Kernel(name) => vec![name],
            Subject::Renamed { old, new } => vec![old, new],
        }
    }

    pub(super) fn name_and_remark<'a>(&'a self, short: &'a ShortNames) -> (&'a str, String) {
        match &self.subject {
            Subject::Text(text) => (text, self.remark.clone()),
            Subject::Kernel(name) => (short.get(name), self.remark.clone()),
            Subject::Renamed { old, new } => (short.get(new), format!("was {}", short.get(old))),
        }
    }
}

/// `+812 B`, `-14.4 kB`.
pub(crate) fn change_in_bytes(old: u64, new: u64) -> String {
    let sign = if new < old { '-' } else { '+' };
    format!("{sign}{}", bytes(new.abs_diff(old)))
}

fn signed_bytes(change: i64) -> String {
    let size = change.unsigned_abs();
    if change < 0 { change_in_bytes(size, 0) } else { change_in_bytes(0, size) }
}

/// The losses of the whole build, and then the losses of single kernels.
pub(super) fn losses(diff: &Diff) -> Vec<Row> {
    let mut rows: Vec<Row> = diff.targets.iter().filter_map(lost).collect();
    for loss in diff.losses.iter().filter(|loss| !loss.everywhere) {
        let kernels = loss.extent();
        let remark = loss.arch.as_ref().map_or(format!("for {kernels}"), |arch| format!("{arch} for {kernels}"));
        rows.push(Row::new(&loss.target, remark));
    }
    rows
}

fn lost(target: &Target) -> Option<Row> {
    if target.new.images == 0 {
        return Some(Row::new(&target.target, "all of it"));
    }
    archs(target, &target.archs_lost)
}

/// What a target gained, if anything.
pub(super) fn gained(target: &Target) -> Option<Row> {
    if target.old.images == 0 {
        return Some(Row::new(&target.target, "new"));
    }
    archs(target, &target.archs_gained)
}

fn archs(target: &Target, archs: &[String]) -> Option<Row> {
    (!archs.is_empty()).then(|| Row::new(&target.target, archs.join(", ")))
}

/// How many kernels of a target share their image with different kernels than before, if any do.
pub(super) fn regrouped(target: &Target) -> Option<Row> {
    if target.regrouped == 0 {
        return None;
    }
    Some(Row::new(&target.target, format!("{} regrouped", counted(target.regrouped, "kernel"))))
}

/// One row for each kernel, however many targets it is in, with the worst new spills and then the largest
/// change in size first, and range wrappers last.
pub(super) fn kernels<'a>(entries: impl IntoIterator<Item = &'a KernelDiff>) -> Vec<Row> {
    let mut by_name: BTreeMap<&str, Vec<&KernelDiff>> = BTreeMap::new();
    for entry in entries {
        by_name.entry(&entry.name).or_default().push(entry);
    }
    let mut kernels: Vec<_> = by_name.into_values().collect();
    kernels.sort_by_key(|entries| (is_wrapper(&entries[0].name), Reverse((spills(entries), growth(entries).abs()))));
    kernels.iter().map(|entries| kernel(entries)).collect()
}

/// The row of one kernel, from its entry for each target.
fn kernel(entries: &[&KernelDiff]) -> Row {
    let remarks: Vec<String> = entries.chunk_by(|a, b| a.changes == b.changes).map(shared_changes).collect();
    Row::of_kernel(&entries[0].name, remarks.join("; "))
}

/// Describes entries that changed in the same way: their targets, and the change.
fn shared_changes(alike: &[&KernelDiff]) -> String {
    const LONG_FACT: usize = 200;

    let targets: Vec<&str> = alike.iter().map(|entry| entry.target.as_str()).collect();
    let mut facts: Vec<String> = alike[0].changes.iter().map(ToString::to_string).collect();
    facts.extend(spills(alike).map(|bytes| format!("spills {} B", grouped(bytes))));
    // A long remark is cut in its middle. The signature goes there, so that the other facts survive the cut.
    facts.sort_by_key(|fact| fact.len() > LONG_FACT);
    let growth = growth(alike);
    if growth != 0 {
        // Where no change is named, as for an added kernel, nothing else says what the bytes are.
        let unit = if alike[0].changes.is_empty() { " of code" } else { "" };
        facts.push(format!("{}{unit}", signed_bytes(growth)));
    }
    let remark = format!("{}: {}", targets.join(", "), facts.join(", "));
    remark.trim_end_matches([':', ' ']).to_owned()
}

fn spills(entries: &[&KernelDiff]) -> Option<u64> {
    entries.iter().filter_map(|entry| entry.spill_bytes).max()
}

fn growth(entries: &[&KernelDiff]) -> i64 {
    entries.iter().map(|entry| entry.size_change).sum()
}

/// What the SPIR-V of a target has gained and lost.
pub(super) fn features(target: &Target) -> Vec<Row> {
    target.features.changes().iter().map(|change| Row::new(&target.target, change.to_string())).collect()
}

/// One row for each kernel, in the order of its first change. Its code size is left to the section of changed kernels.
pub(super) fn costs(changes: &[&CostChange]) -> Vec<Row> {
    let mut by_name: IndexMap<&str, Vec<&CostChange>> = IndexMap::new();
    for change in changes.iter().filter(|change| change.field != Figure::CodeBytes) {
        by_name.entry(&change.name).or_default().push(change);
    }
    by_name.values().map(|changes| costs_of_kernel(changes)).collect()
}

/// The row of one kernel, with a remark such as `spills 0 → 768 B on bmg_g21, lnl_m`.
fn costs_of_kernel(changes: &[&CostChange]) -> Row {
    let mut archs_by_change: IndexMap<String, Vec<String>> = IndexMap::new();
    for CostChange { target, arch, field, old, new, .. } in changes {
        let change = format!("{} {} → {}{}", field.word(), grouped(*old), grouped(*new), field.unit());
        let arch = arch.as_ref().map_or_else(|| target.clone(), |arch| Arch::verbatim(arch).short().to_owned());
        archs_by_change.entry(change).or_default().push(arch);
    }
    archs_by_change.values_mut().for_each(|archs| ArchOrder::sort(archs));
    let remarks: Vec<String> =
        archs_by_change.iter().map(|(change, archs)| format!("{change} on {}", archs.join(", "))).collect();
    Row::of_kernel(&changes[0].name, remarks.join("; "))
}

/// One row for each kernel, however many targets it is in.
pub(super) fn renames(renamed: &[KernelMove]) -> Vec<Row> {
    let old_names: BTreeMap<&String, &String> = renamed.iter().map(|transfer| (&transfer.to, &transfer.from)).collect();
    let mut rows = Vec::new();
    for (new, old) in old_names {
        rows.push(Row { subject: Subject::Renamed { old: old.clone(), new: new.clone() }, remark: String::new() });
    }
    rows
}

/// One row for each pair of files that kernels moved between, the busiest first.
pub(super) fn moves(moved: &[KernelMove]) -> Vec<Row> {
    let mut routes: BTreeMap<(&str, &str), HashSet<&str>> = BTreeMap::new();
    for transfer in moved {
        routes.entry((&transfer.from, &transfer.to)).or_default().insert(&transfer.name);
    }
    let mut routes: Vec<_> = routes.into_iter().collect();
    routes.sort_by_key(|(_, kernels)| Reverse(kernels.len()));

    let mut rows = Vec::new();
    for ((from, to), kernels) in routes {
        let remark = format!("{} from {}", grouped(kernels.len() as u64), source_name(from, to));
        rows.push(Row::new(file_name(to), remark));
    }
    rows
}

/// The name of the file that kernels came from, or of its archive if the two files have one name.
fn source_name<'a>(from: &'a str, to: &str) -> &'a str {
    match from.split_once('!') {
        Some((archive, _)) if file_name(from) == file_name(to) => file_name(archive),
        _ => file_name(from),
    }
}
