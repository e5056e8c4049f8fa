//! What was recorded, and what was not. Standard output is the command's, so people are told on standard error.

use crate::args::shell_status;
use crate::ui::Ui;
use imgtool_analysis::report::listing::SCHEMA;
use imgtool_base::error::LINE_BREAK;
use imgtool_base::names::brief;
use imgtool_base::prose::{bytes, counted, grouped, some_of};
use imgtool_base::sys::process::ending_signal;
use imgtool_device::recording::format::Outcome;
use imgtool_watch::record::{Kept, Options, Summary};
use serde_json::{Value as Json, json};

/// How many recordings, and how many kernels, are named.
const SHOWN: usize = 10;
/// How many gaps of one recording are named.
const GAPS_SHOWN: usize = 4;

pub(super) fn notes(summary: &Summary, options: &Options, ui: &mut Ui) {
    for ((kernel, reason), &count) in &summary.missed {
        ui.note(format_args!("not recorded: {} of {}: {reason}", launches(count), brief(kernel)));
    }
    for driver in &summary.other_drivers {
        ui.note(format_args!(
            "the command loaded {driver}, where launches are not recorded; ONEAPI_DEVICE_SELECTOR=opencl:* avoids it"
        ));
    }
    for kept in &summary.kept {
        note_diagnostics(kept, summary, ui);
    }
    if summary.kept.is_empty() {
        ui.note(format_args!("nothing was recorded{}", why_nothing(summary, options)));
        if !summary.status.success() {
            ui.note(format_args!("the command ended with status {}", shell_status(summary.status)));
        }
        if summary.not_replaced > 0 {
            ui.note(format_args!(
                "{} keeps its {}",
                options.folder.display(),
                counted(summary.not_replaced, "recording")
            ));
        }
        return;
    }
    if !summary.unmatched.is_empty() {
        ui.note(no_match(summary));
    }
    if !summary.unrecorded.is_empty() {
        ui.note(format_args!("no launch of `{}` was recorded", summary.unrecorded.join("` or `")));
    }
    let (count, size) = (launches(summary.kept.len() as u64), bytes(summary.size));
    let mut lines = vec![format!("recorded {count}, in {size}:")];
    lines.extend(summary.kept.iter().take(SHOWN).map(|kept| kept.folder.display().to_string()));
    if summary.kept.len() > SHOWN {
        lines.push(format!("and {} more", grouped((summary.kept.len() - SHOWN) as u64)));
    }
    ui.note(lines.join(LINE_BREAK));
}

fn launches(count: u64) -> String {
    if count == 1 { "1 launch".to_owned() } else { format!("{} launches", grouped(count)) }
}

fn note_diagnostics(kept: &Kept, summary: &Summary, ui: &mut Ui) {
    let folder = kept.folder.display();
    for gap in kept.gaps.iter().take(GAPS_SHOWN) {
        ui.note(format_args!("{folder} is not whole: {gap}"));
    }
    if kept.gaps.len() > GAPS_SHOWN {
        ui.note(format_args!("{folder} has {}, which its launch.json lists", counted(kept.gaps.len(), "gap")));
    }
    if kept.is_too_large {
        ui.note(format_args!("{folder} has an allocation of over 4 GiB, so `run` cannot replay it"));
    }
    if kept.outcome == Outcome::Finished {
        return;
    }
    let cause = match (&kept.cause, ending_signal(summary.status)) {
        (Some(cause), _) => cause.clone(),
        (None, Some(signal)) => format!("the command was ended by signal {signal} during it"),
        (None, None) => "its process ended during it".to_owned(),
    };
    let state = if kept.lacks_only_results { "has only the state before the launch" } else { "did not finish" };
    ui.note(format_args!("{folder} {state}: {cause}"));
}

/// A clause to follow "nothing was recorded"; none if the launches that were missed have said it.
fn why_nothing(summary: &Summary, options: &Options) -> String {
    if !summary.missed.is_empty() {
        return String::new();
    }
    if !summary.was_loaded {
        return ": the command did not start OpenCL or Level Zero, their loaders take no layers, or it changed \
            OPENCL_LAYERS or LD_PRELOAD"
            .to_owned();
    }
    let most_launched = summary.seen.iter().filter_map(|seen| Some((seen.launches?, &seen.kernel))).max();
    if let Some((count, kernel)) = most_launched {
        return format!(": --skip is {}, and {} had {}", options.skip, brief(kernel), launches(count));
    }
    if summary.seen.is_empty() {
        return ": the command launched no kernel on OpenCL or Level Zero".to_owned();
    }
    format!(": {}", no_match(summary))
}

fn no_match(summary: &Summary) -> String {
    let names: Vec<String> = summary.seen.iter().map(|seen| brief(&seen.kernel)).collect();
    let typed = summary.unmatched.join("` or `");
    format!("no kernel that was launched matches `{typed}`; those are {}", some_of(&names, SHOWN))
}

pub(super) fn json(summary: &Summary, status: i32) -> Json {
    let mut recorded = Vec::new();
    for kept in &summary.kept {
        recorded.push(json!({
            "path": kept.folder.to_string_lossy(),
            "kernel": kept.kernel,
            "global": kept.global,
            "local": kept.local,
            "outcome": kept.outcome,
            "gaps": kept.gaps,
        }));
    }
    let mut missed = Vec::new();
    for ((kernel, reason), count) in &summary.missed {
        missed.push(json!({"kernel": kernel, "launches": count, "reason": reason}));
    }
    json!({
        "schema": SCHEMA,
        "exit_status": status,
        "recorded": recorded,
        "missed": missed,
        "other_drivers": summary.other_drivers,
        "size": summary.size,
    })
}
