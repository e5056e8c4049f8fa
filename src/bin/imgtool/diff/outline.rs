//! A diff boiled down to what fits on a screen, with the dangerous changes first.

use imgtool::internal::base::names::{demangle, is_wrapper, wrapped};
use imgtool::internal::base::prose::{bytes, counted, grouped};
use imgtool::internal::model::file::file_name;
use imgtool::internal::report::diff::{Diff, Entry, Totals};
use std::collections::{BTreeMap, HashSet};

/// The lines that the sections may take together.
const SCREEN: usize = 20;

pub struct Outline {
    pub is_identical: bool,
    pub headline: String,
    /// Target, images, kernels, stored size and plain size.
    pub targets: Vec<[String; 5]>,
    pub sections: Vec<Section>,
    pub ignored: String,
}

pub struct Section {
    pub title: String,
    pub is_dangerous: bool,
    /// The name of a kernel or file, and what there is to say about it.
    pub rows: Vec<(String, String)>,
    pub hidden: usize,
}

fn signed(change: i64) -> String {
    format!("{}{}", if change < 0 { '-' } else { '+' }, bytes(change.unsigned_abs()))
}

/// With no `limit`, the sections share a screen.
pub fn of(diff: &Diff, limit: Option<usize>) -> Outline {
    let mut outline = with_rows(diff, limit.unwrap_or(SCREEN));
    let share = limit.unwrap_or((SCREEN / outline.sections.len().max(1)).saturating_sub(1).max(2));
    for section in &mut outline.sections {
        section.hidden += section.rows.split_off(share.min(section.rows.len())).len();
    }
    outline
}

fn with_rows(diff: &Diff, limit: usize) -> Outline {
    let kernels = &diff.kernels;
    let distinct = |entries: &[Entry]| entries.iter().map(|entry| &entry.name).collect::<HashSet<_>>().len();
    let transfers = |all: &[imgtool::internal::report::diff::Transfer]| {
        all.iter().map(|transfer| &transfer.name).collect::<HashSet<_>>().len()
    };
    let counts = [
        (distinct(&kernels.removed), "removed"),
        (distinct(&kernels.changed), "changed"),
        (distinct(&kernels.added), "added"),
        (transfers(&kernels.renamed), "renamed"),
        (transfers(&kernels.moved), "moved"),
    ];
    let counts: Vec<_> = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!("{} {what}", grouped(*count as u64)))
        .collect();
    let headline = match (diff.identical, counts.is_empty()) {
        (true, _) => "The device code is identical".to_owned(),
        (false, true) => "The kernels are the same, but not the images".to_owned(),
        (false, false) => format!("Kernels: {}", counts.join(", ")),
    };

    let mut sections = Vec::new();
    let mut add = |title: &str, is_dangerous, mut rows: Vec<(String, String)>| {
        let hidden = rows.split_off(limit.min(rows.len())).len();
        sections.extend((!rows.is_empty()).then(|| Section { title: title.to_owned(), is_dangerous, rows, hidden }));
    };
    let of_targets = |remark: &dyn Fn(&imgtool::internal::report::diff::Target) -> Option<String>| {
        diff.targets.iter().filter_map(|target| Some((target.target.clone(), remark(target)?))).collect()
    };
    let listed = |archs: &[String]| (!archs.is_empty()).then(|| archs.join(", "));
    let (risky, plain): (Vec<_>, Vec<_>) =
        kernels.changed.iter().partition(|entry| entry.changes.iter().any(|change| change.is_dangerous));
    add(
        "Targets and architectures lost",
        true,
        of_targets(&|target| {
            if target.new.images == 0 { Some("all of it".to_owned()) } else { listed(&target.archs_lost) }
        }),
    );
    add("Removed", true, rows(kernels.removed.iter().collect()));
    add("Changed in what they need or take", true, rows(risky));
    add("Changed", false, rows(plain));
    add(
        "Targets and architectures gained",
        false,
        of_targets(&|target| {
            if target.old.images == 0 { Some("new".to_owned()) } else { listed(&target.archs_gained) }
        }),
    );
    add("Added", false, rows(kernels.added.iter().collect()));
    let renamed: BTreeMap<_, _> = kernels.renamed.iter().map(|transfer| (&transfer.to, &transfer.from)).collect();
    // Demangling is slow, so only the rows that will be shown get it.
    let renamed = renamed.iter().enumerate().map(|(row, (to, from))| {
        if row < limit {
            (demangle(to), format!("was {}", what_differs(&demangle(from), &demangle(to))))
        } else {
            Default::default()
        }
    });
    add("Renamed", false, renamed.collect());
    let mut routes: BTreeMap<_, HashSet<_>> = BTreeMap::new();
    kernels
        .moved
        .iter()
        .for_each(|transfer| _ = routes.entry((&transfer.from, &transfer.to)).or_default().insert(&transfer.name));
    let mut routes: Vec<_> = routes.into_iter().collect();
    routes.sort_by_key(|(_, names)| std::cmp::Reverse(names.len()));
    let source = |from: &str, to: &str| {
        if file_name(from) == file_name(to) {
            file_name(from.split('!').next().unwrap_or(from))
        } else {
            file_name(from)
        }
        .to_owned()
    };
    add(
        "Moved to",
        false,
        routes
            .iter()
            .map(|((from, to), names)| {
                (file_name(to).to_owned(), format!("{} from {}", grouped(names.len() as u64), source(from, to)))
            })
            .collect(),
    );
    add(
        "Split differently",
        false,
        of_targets(&|target| {
            (target.regrouped > 0).then(|| format!("{} regrouped", counted(target.regrouped, "kernel")))
        }),
    );
    add("Other", false, diff.other.iter().map(|words| (words.clone(), String::new())).collect());

    let targets = diff.targets.iter().map(|target| {
        let count = |field: fn(&Totals) -> usize| match [&target.old, &target.new]
            .map(|totals| grouped(field(totals) as u64))
        {
            [old, new] if old == new => new,
            [old, new] => format!("{old} → {new}"),
        };
        let size = |field: fn(&Totals) -> u64| match field(&target.new).wrapping_sub(field(&target.old)) as i64 {
            0 => bytes(field(&target.new)),
            change => format!("{} ({})", bytes(field(&target.new)), signed(change)),
        };
        [
            target.target.clone(),
            count(|totals| totals.images),
            count(|totals| totals.kernels),
            size(|totals| totals.stored_size),
            size(|totals| totals.size),
        ]
    });
    Outline {
        is_identical: diff.identical,
        headline,
        targets: targets.collect(),
        sections,
        ignored: diff.ignored.join("; "),
    }
}

/// One row for each kernel, however many targets it is in, with the largest change in size first and
/// range wrappers last.
fn rows(entries: Vec<&Entry>) -> Vec<(String, String)> {
    let mut by_name: BTreeMap<&str, Vec<&Entry>> = BTreeMap::new();
    entries.into_iter().for_each(|entry| by_name.entry(&entry.name).or_default().push(entry));
    let growth = |entries: &[&Entry]| entries.iter().map(|entry| entry.size_change).sum::<i64>();
    let mut kernels: Vec<_> = by_name.into_values().collect();
    kernels.sort_by_key(|entries| (is_wrapper(&entries[0].name), std::cmp::Reverse(growth(entries).abs())));
    let row = |entries: Vec<&Entry>| {
        let remarks = entries.chunk_by(|a, b| a.changes == b.changes).map(|alike| {
            let targets: Vec<_> = alike.iter().map(|entry| entry.target.as_str()).collect();
            let changes = alike[0].changes.iter().map(ToString::to_string);
            let facts: Vec<_> = changes.chain(Some(growth(alike)).filter(|growth| *growth != 0).map(signed)).collect();
            format!("{}: {}", targets.join(", "), facts.join(", ")).trim_end_matches([':', ' ']).to_owned()
        });
        let (name, remarks) = (&entries[0].demangled, remarks.collect::<Vec<_>>().join("; "));
        match wrapped(name) {
            Some(kernel) => (kernel.to_owned(), format!("range wrapper, {remarks}")),
            None => (name.clone(), remarks),
        }
    };
    kernels.into_iter().map(row).collect()
}

/// The old name, or only its differing part if it is long.
fn what_differs(old: &str, new: &str) -> String {
    let is_word = |c: char| c.is_alphanumeric() || "_#{}()".contains(c);
    let differing = old.split(|c| !is_word(c)).zip(new.split(|c| !is_word(c))).find(|(old, new)| old != new);
    differing.filter(|_| old.len() > 40).map_or(old.to_owned(), |(word, _)| format!("…{word}…"))
}
