//! A summary of a diff that fits on a screen, with the dangerous changes first.

use super::growth::GrowthTable;
use super::rows::{self, Row, change_in_bytes};
use imgtool_analysis::report::diff::{Diff, KernelDiff, Patch, RuleVerdict, Target};
use imgtool_analysis::report::listing::Listing;
use imgtool_analysis::report::status::Status;
use imgtool_base::names;
use imgtool_base::names::brief;
use imgtool_base::prose::{bytes, counted, grouped};
use rayon::prelude::*;
use std::collections::HashSet;

/// The lines that the sections may take together.
const SCREEN: usize = 20;
/// The fewest rows that a section gets, however many sections there are.
const MIN_ROWS: usize = 2;
/// The rows of each table of growth.
const GROWTH_ROWS: usize = 5;

/// The text of a report, without any markup.
pub(super) struct Outline<'a> {
    pub is_identical: bool,
    pub headline: String,
    pub targets: Vec<TargetRow>,
    /// Tables and sections with nothing to show are left out.
    pub growth: Vec<GrowthTable>,
    pub sections: Vec<Section>,
    /// The kinds of difference that were ignored.
    pub ignored: String,
    pub not_compared: Vec<String>,
    pub gate: &'a [RuleVerdict],
    /// The other kernels of the added kernels' families. A short name has to differ from theirs too.
    relatives: Vec<&'a str>,
}

impl<'a> Outline<'a> {
    /// `top` is the value of `--top`, where 0 means all rows.
    pub(super) fn new(diff: &Diff, new: &'a Listing, gate: &'a [RuleVerdict], top: Option<usize>) -> Outline<'a> {
        let max_rows = top.map(|rows| if rows == 0 { usize::MAX } else { rows });
        let mut sections = sections(diff);
        sections.retain(|section| !section.rows.is_empty());
        // By default the sections share a screen equally. A title takes a line too.
        let share_of_screen = (SCREEN / sections.len().max(1)).saturating_sub(1).max(MIN_ROWS);
        for section in &mut sections {
            section.rows.truncate(max_rows.unwrap_or(share_of_screen));
        }
        Outline {
            is_identical: diff.identical,
            headline: headline(diff),
            targets: diff.targets.iter().map(TargetRow::new).collect(),
            growth: GrowthTable::all(&diff.growth, max_rows.unwrap_or(GROWTH_ROWS)),
            sections,
            ignored: diff.ignored.join("; "),
            not_compared: diff.not_compared.clone(),
            gate,
            relatives: relatives_of_added(diff, new),
        }
    }

    /// The mangled names of all kernels that are shown, so that they can be shortened together.
    pub(super) fn kernels(&self) -> impl Iterator<Item = &str> {
        self.sections
            .iter()
            .flat_map(|section| &section.rows)
            .flat_map(Row::kernels)
            .chain(self.relatives.iter().copied())
    }
}

fn relatives_of_added<'a>(diff: &Diff, new: &'a Listing) -> Vec<&'a str> {
    let families: HashSet<String> =
        diff.kernels.added.iter().map(|added| names::family(&names::demangle(&added.name))).collect();
    if families.is_empty() {
        return Vec::new();
    }
    let kernels = new.files.par_iter().flat_map(|file| &file.images).flat_map(|image| &image.kernels);
    kernels
        .filter(|kernel| families.contains(&names::family(&kernel.demangled)))
        .map(|kernel| kernel.name.as_str())
        .collect()
}

pub(super) fn status_word(status: Status) -> &'static str {
    match status {
        Status::Passed(_) => "passed",
        Status::Unknown => "CANNOT TELL",
        Status::Failed => "FAILED",
    }
}

/// The figures of one target, each with its change.
pub(super) struct TargetRow {
    pub target: String,
    pub images: String,
    pub kernels: String,
    pub stored_size: String,
    pub size: String,
}

impl TargetRow {
    fn new(target: &Target) -> TargetRow {
        let Target { old, new, .. } = target;
        TargetRow {
            target: target.target.clone(),
            images: count_change(old.images, new.images),
            kernels: count_change(old.kernels, new.kernels),
            stored_size: size_change(old.stored_size, new.stored_size),
            size: size_change(old.size, new.size),
        }
    }
}

/// `3`, or `3 → 4`.
fn count_change(old: usize, new: usize) -> String {
    if old == new { grouped(new as u64) } else { format!("{} → {}", grouped(old as u64), grouped(new as u64)) }
}

/// `14.4 kB`, or `14.4 kB (+812 B)`.
fn size_change(old: u64, new: u64) -> String {
    if old == new { bytes(new) } else { format!("{} ({})", bytes(new), change_in_bytes(old, new)) }
}

/// The changes of one kind.
pub(super) struct Section {
    pub title: &'static str,
    /// Whether such a change can break a program that worked.
    pub is_dangerous: bool,
    /// The rows that are shown.
    pub rows: Vec<Row>,
    /// The number of rows, shown or not.
    pub total: usize,
}

impl Section {
    fn harmless(title: &'static str, rows: Vec<Row>) -> Section {
        Section { title, is_dangerous: false, total: rows.len(), rows }
    }

    fn dangerous(title: &'static str, rows: Vec<Row>) -> Section {
        Section { is_dangerous: true, ..Section::harmless(title, rows) }
    }

    /// How many rows are not shown.
    pub(super) fn hidden(&self) -> usize {
        self.total - self.rows.len()
    }
}

/// Every section in its order, also the empty ones.
fn sections(diff: &Diff) -> Vec<Section> {
    let kernels = &diff.kernels;
    let (risky, plain): (Vec<&KernelDiff>, Vec<&KernelDiff>) =
        kernels.changed.iter().partition(|entry| entry.changes.iter().any(|change| change.is_dangerous));
    let (spilling, added): (Vec<&KernelDiff>, Vec<&KernelDiff>) =
        kernels.added.iter().partition(|entry| entry.spill_bytes.is_some());
    let (worse, better): (Vec<_>, Vec<_>) = diff.resources.iter().partition(|change| change.is_worse());
    vec![
        Section::dangerous("Targets and architectures lost", rows::losses(diff)),
        Section::dangerous("Removed", rows::kernels(&kernels.removed)),
        Section::dangerous("Changed in what they need or take", rows::kernels(risky)),
        Section::harmless("Costs more", rows::costs(&worse)),
        Section::harmless("Added with spills", rows::kernels(spilling)),
        Section::harmless("SPIR-V", diff.targets.iter().flat_map(rows::features).collect()),
        Section::harmless("Changed", rows::kernels(plain)),
        Section::harmless("Costs less", rows::costs(&better)),
        Section::harmless("Targets and architectures gained", diff.targets.iter().filter_map(rows::gained).collect()),
        Section::harmless("Added", rows::kernels(added)),
        Section::harmless("Renamed", rows::renames(&kernels.renamed)),
        Section::harmless("Moved to", rows::moves(&kernels.moved)),
        Section::harmless("Split differently", diff.targets.iter().filter_map(rows::regrouped).collect()),
        Section::harmless("Other", diff.other.iter().map(|words| Row::new(words, "")).collect()),
    ]
}

fn headline(diff: &Diff) -> String {
    if diff.identical {
        let verdict = if diff.not_compared.is_empty() { "is identical" } else { "is identical where it was compared" };
        let compared = match diff.compared.kernels {
            0 => counted(diff.compared.other_images, "image"),
            kernels => counted(kernels, "kernel"),
        };
        return format!("The device code {verdict}: {compared}");
    }
    if let (Status::Unknown, Some(unknown)) = (diff.status, diff.unknown) {
        return format!("Cannot tell: {unknown}");
    }
    let kernels = &diff.kernels;
    let counts = [
        (count_distinct(kernels.removed.iter().map(|entry| &entry.name)), "removed"),
        (count_distinct(kernels.changed.iter().map(|entry| &entry.name)), "changed"),
        (count_distinct(kernels.added.iter().map(|entry| &entry.name)), "added"),
        (count_distinct(kernels.renamed.iter().map(|transfer| &transfer.name)), "renamed"),
        (count_distinct(kernels.moved.iter().map(|transfer| &transfer.name)), "moved"),
    ];
    let mut pieces = Vec::new();
    for (count, change) in counts {
        if count > 0 {
            pieces.push(format!("{} {change}", grouped(count as u64)));
        }
    }
    if pieces.is_empty() {
        return "The kernels are the same, but not the images".to_owned();
    }
    format!("Kernels: {}", pieces.join(", "))
}

/// A kernel counts once, however many targets it is in.
fn count_distinct<'a>(names: impl Iterator<Item = &'a String>) -> usize {
    names.collect::<HashSet<_>>().len()
}

/// The unified diff of a patch, or else a sentence on why it has none.
pub(super) fn patch_text(patch: &Patch) -> Result<&str, String> {
    let why = match patch.diff.as_deref() {
        Some("") => "has the same SPIR-V or PTX",
        Some(diff) => return Ok(diff),
        None => "has neither SPIR-V nor PTX to show",
    };
    Err(format!("{} for {} {why}", brief(&patch.name), patch.target))
}
