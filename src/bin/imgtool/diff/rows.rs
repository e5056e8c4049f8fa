//! The rows of each section of an outline.

use imgtool::internal::base::names::{demangle, is_wrapper, wrapped};
use imgtool::internal::base::prose::{bytes, counted, grouped};
use imgtool::internal::model::arch::Arch;
use imgtool::internal::model::file::file_name;
use imgtool::internal::model::resources::Figure;
use imgtool::internal::report::diff::{CostChange, Entry, Target, Transfer};
use indexmap::IndexMap;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

/// An old name that is longer than this is cut down to the word that changed.
const LONG_NAME: usize = 40;

/// The name of a kernel, target or file, and what there is to say about it.
pub struct Row {
    pub name: String,
    pub remark: String,
}

impl Row {
    pub fn new(name: impl Into<String>, remark: impl Into<String>) -> Row {
        Row { name: name.into(), remark: remark.into() }
    }
}

/// `+812 B`, `-14.4 kB`.
pub fn signed_bytes(change: i64) -> String {
    let sign = if change < 0 { '-' } else { '+' };
    format!("{sign}{}", bytes(change.unsigned_abs()))
}

/// What a target lost, if anything.
pub fn lost(target: &Target) -> Option<Row> {
    if target.new.images == 0 {
        return Some(Row::new(&target.target, "all of it"));
    }
    archs(target, &target.archs_lost)
}

/// What a target gained, if anything.
pub fn gained(target: &Target) -> Option<Row> {
    if target.old.images == 0 {
        return Some(Row::new(&target.target, "new"));
    }
    archs(target, &target.archs_gained)
}

fn archs(target: &Target, archs: &[String]) -> Option<Row> {
    if archs.is_empty() {
        return None;
    }
    Some(Row::new(&target.target, archs.join(", ")))
}

/// How many kernels of a target share their image with others than before, if any do.
pub fn regrouped(target: &Target) -> Option<Row> {
    if target.regrouped == 0 {
        return None;
    }
    Some(Row::new(&target.target, format!("{} regrouped", counted(target.regrouped, "kernel"))))
}

/// One row for each kernel, however many targets it is in, with the worst new spills and then the largest
/// change in size first, and range wrappers last.
pub fn kernels<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Vec<Row> {
    let mut by_name: BTreeMap<&str, Vec<&Entry>> = BTreeMap::new();
    for entry in entries {
        by_name.entry(&entry.name).or_default().push(entry);
    }
    let mut kernels: Vec<_> = by_name.into_values().collect();
    kernels.sort_by_key(|entries| (is_wrapper(&entries[0].name), Reverse((spills(entries), growth(entries).abs()))));
    kernels.iter().map(|entries| kernel(entries)).collect()
}

/// The row of one kernel, from its entry for each target.
fn kernel(entries: &[&Entry]) -> Row {
    let remarks: Vec<String> = entries.chunk_by(|a, b| a.changes == b.changes).map(shared_changes).collect();
    let remark = remarks.join("; ");
    let name = &entries[0].demangled;
    match wrapped(name) {
        Some(kernel) => Row::new(kernel, format!("range wrapper, {remark}")),
        None => Row::new(name, remark),
    }
}

/// The targets of entries that changed alike, and how they did.
fn shared_changes(alike: &[&Entry]) -> String {
    let targets: Vec<&str> = alike.iter().map(|entry| entry.target.as_str()).collect();
    let mut facts: Vec<String> = alike[0].changes.iter().map(ToString::to_string).collect();
    facts.extend(spills(alike).map(|bytes| format!("spills {} B", grouped(bytes))));
    let growth = growth(alike);
    if growth != 0 {
        facts.push(signed_bytes(growth));
    }
    let remark = format!("{}: {}", targets.join(", "), facts.join(", "));
    remark.trim_end_matches([':', ' ']).to_owned()
}

fn spills(entries: &[&Entry]) -> Option<u64> {
    entries.iter().filter_map(|entry| entry.spill_bytes).max()
}

fn growth(entries: &[&Entry]) -> i64 {
    entries.iter().map(|entry| entry.size_change).sum()
}

/// What the SPIR-V of a target has gained and lost.
pub fn features(target: &Target) -> Vec<Row> {
    target.features.changes().iter().map(|change| Row::new(&target.target, change.to_string())).collect()
}

/// The changes of each kernel, in the order of its first. The size of its code is in its row among the changed.
pub fn costs_by_kernel<'a>(changes: &[&'a CostChange]) -> Vec<Vec<&'a CostChange>> {
    let mut by_name: IndexMap<&str, Vec<&CostChange>> = IndexMap::new();
    for change in changes.iter().filter(|change| change.field != Figure::CodeBytes) {
        by_name.entry(&change.name).or_default().push(change);
    }
    by_name.into_values().collect()
}

/// The row of one kernel, with such as `spills 0 → 768 B on bmg_g21, lnl_m`.
pub fn costs(changes: &[&CostChange]) -> Row {
    let mut places: IndexMap<String, Vec<String>> = IndexMap::new();
    for CostChange { target, arch, field, old, new, .. } in changes {
        let words = format!("{} {} → {}{}", field.word(), grouped(*old), grouped(*new), field.unit());
        let place = arch.as_ref().map_or_else(|| target.clone(), |arch| Arch::verbatim(arch).short().to_owned());
        places.entry(words).or_default().push(place);
    }
    let remarks: Vec<String> =
        places.iter().map(|(words, places)| format!("{words} on {}", places.join(", "))).collect();
    let remark = remarks.join("; ");
    let name = demangle(&changes[0].name);
    match wrapped(&name) {
        Some(kernel) => Row::new(kernel, format!("range wrapper, {remark}")),
        None => Row::new(name, remark),
    }
}

/// The old name of each renamed kernel, by its new one.
pub fn distinct_renames(renamed: &[Transfer]) -> BTreeMap<&str, &str> {
    renamed.iter().map(|transfer| (transfer.to.as_str(), transfer.from.as_str())).collect()
}

/// The row of a kernel with these mangled names.
pub fn renamed(old: &str, new: &str) -> Row {
    let name = demangle(new);
    let remark = format!("was {}", what_differs(&demangle(old), &name));
    Row::new(name, remark)
}

/// The old name, or only its first differing word if it is long.
fn what_differs(old: &str, new: &str) -> String {
    if old.len() > LONG_NAME {
        for (old_word, new_word) in old.split(ends_word).zip(new.split(ends_word)) {
            if old_word != new_word {
                return format!("…{old_word}…");
            }
        }
    }
    old.to_owned()
}

/// `{lambda()#1}` counts as one word.
fn ends_word(c: char) -> bool {
    !c.is_alphanumeric() && !"_#{}()".contains(c)
}

/// One row for each pair of files that kernels moved between, the busiest first.
pub fn moves(moved: &[Transfer]) -> Vec<Row> {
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
