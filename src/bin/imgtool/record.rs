//! `imgtool record`

use crate::args::{ChildCommand, seconds};
use crate::ui::{CommandResult, Exit, Ui};
use clap::ValueHint;
use imgtool_analysis::report::extract::Existing;
use imgtool_base::LINE_BREAK;
use imgtool_base::names::brief;
use imgtool_base::prose::{bytes, counted, grouped, launches, parse_size, some_of};
use imgtool_base::sys::process::{ending_signal, shell_status};
use imgtool_device::recording::format::Outcome;
use imgtool_images::model::SCHEMA;
use imgtool_watch::record::{self, Options, Summary};
use imgtool_watch::report::{MissedLaunches, RecordReport, RecordedLaunch};
use std::path::PathBuf;
use std::time::Duration;

/// The most recordings or kernels that are listed.
const SHOWN: usize = 10;
/// The most gaps that are listed for one recording.
const GAPS_SHOWN: usize = 4;

/// Run a program, and record launches for `run` to replay
#[derive(clap::Args)]
#[command(after_help = "\
Each launch on OpenCL or Level Zero gets a folder with its code, its arguments, and its memory before and after.
What imgtool says goes to standard error. With --json, the command's standard output goes there instead.

Examples:
  imgtool record -o rec -- ./app                     The first launch of each kernel
  imgtool record -o rec -k Relax --skip 4 -- ./app   The fifth launch of one kernel
  imgtool run rec                                    Replay, and compare with what the program got

Exit status:
  That of the command, or 128 plus the signal that ended it
  2  Nothing was recorded, or the command succeeded and nothing was recorded for some -k
  2  Bad usage, a command that cannot be started, or a folder that cannot be written")]
pub(crate) struct Opts {
    /// The folder that gets a folder for each launch
    #[arg(short, long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    output: PathBuf,
    /// Record only kernels with this name, id or part of a name; repeat it for several
    #[arg(short, long, value_name = "NAME")]
    kernel: Vec<String>,
    /// Pass over this many launches of each kernel
    #[arg(long, value_name = "N", default_value_t = 0)]
    skip: u64,
    /// Then record this many of each
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    count: u64,
    /// Write no more than this, as in 500MB; a launch that does not fit is named
    #[arg(long, value_name = "SIZE", default_value = "10GB", value_parser = parse_size)]
    max_size: u64,
    /// Let the program go on if a kernel takes longer than this; its recording then has no results
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    timeout: Duration,
    /// Likewise for a kernel that polls the host's memory, and changes none for this long
    #[arg(long, value_name = "SECONDS", default_value = "2", value_parser = seconds)]
    poll_timeout: Duration,
    /// Replace the recordings that the folder holds, once there are new ones
    #[arg(short, long)]
    force: bool,
    #[command(flatten)]
    watched: ChildCommand,
}

pub(crate) fn run(opts: Opts, ui: &mut Ui) -> CommandResult<Exit> {
    let options = Options {
        folder: opts.output,
        existing: Existing::from_force(opts.force),
        kernels: opts.kernel,
        skip: opts.skip,
        count: opts.count,
        max_size: opts.max_size,
        timeout: opts.timeout,
        poll_timeout: opts.poll_timeout,
    };
    if let Some(note) = imgtool_watch::cache_note() {
        ui.note(note);
    }
    let stdout = ChildCommand::stdout(ui);
    let summary =
        record::record(&opts.watched.command, stdout, &options, &mut |users| ChildCommand::note_wait(users, ui))?;
    ChildCommand::note_survivors(summary.survivors.as_ref(), ui);
    let status = shell_status(summary.status);
    print_summary(&summary, &options, ui);
    if ui.json {
        ui.print_json(&RecordReport {
            schema: SCHEMA,
            exit_status: status,
            recorded: &summary.recorded,
            missed: &summary.missed,
            other_drivers: &summary.other_drivers,
            size: summary.size,
        })?;
    }
    // A command that failed may have stopped before it reached the kernel, so its own status is more useful.
    let is_kernel_missing = status == 0 && !(summary.unmatched.is_empty() && summary.unrecorded.is_empty());
    if summary.recorded.is_empty() || is_kernel_missing {
        return Ok(Exit::Error);
    }
    Ok(Exit::Child(status as u8))
}

/// Tells the user what was recorded and what was not. It uses standard error, since standard output is the command's.
fn print_summary(summary: &Summary, options: &Options, ui: &mut Ui) {
    for MissedLaunches { kernel, launches: count, reason } in &summary.missed {
        ui.note(format_args!("not recorded: {} of {}: {reason}", launches(*count), brief(kernel)));
    }
    for driver in &summary.other_drivers {
        ui.note(format_args!(
            "the command loaded {driver}, where launches are not recorded; ONEAPI_DEVICE_SELECTOR=opencl:* avoids it"
        ));
    }
    for recorded in &summary.recorded {
        note_problems(recorded, summary, ui);
    }
    if summary.recorded.is_empty() {
        ui.note(format_args!("nothing was recorded{}", why_nothing_recorded(summary, options)));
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
    let (count, size) = (launches(summary.recorded.len() as u64), bytes(summary.size));
    let mut lines = vec![format!("recorded {count}, in {size}:")];
    lines.extend(summary.recorded.iter().take(SHOWN).map(|recorded| recorded.path.display().to_string()));
    if summary.recorded.len() > SHOWN {
        lines.push(format!("and {} more", grouped((summary.recorded.len() - SHOWN) as u64)));
    }
    ui.note(lines.join(LINE_BREAK));
}

fn note_problems(recorded: &RecordedLaunch, summary: &Summary, ui: &mut Ui) {
    let folder = recorded.path.display();
    for gap in recorded.gaps.iter().take(GAPS_SHOWN) {
        ui.note(format_args!("{folder} is not whole: {gap}"));
    }
    if recorded.gaps.len() > GAPS_SHOWN {
        ui.note(format_args!("{folder} has {}, which its launch.json lists", counted(recorded.gaps.len(), "gap")));
    }
    if recorded.is_too_large {
        ui.note(format_args!("{folder} has an allocation of over 256 GiB, so `run` cannot replay it"));
    }
    if recorded.outcome == Outcome::Finished {
        return;
    }
    let cause = match (&recorded.cause, ending_signal(summary.status)) {
        (Some(cause), _) => cause.clone(),
        (None, Some(signal)) => format!("the command was ended by signal {signal} during it"),
        (None, None) => "its process ended during it".to_owned(),
    };
    let state = if recorded.has_lost_results { "has only the state before the launch" } else { "did not finish" };
    ui.note(format_args!("{folder} {state}: {cause}"));
}

/// Returns a clause to follow "nothing was recorded". It is empty if the notes on missed launches explain that.
fn why_nothing_recorded(summary: &Summary, options: &Options) -> String {
    if !summary.missed.is_empty() {
        return String::new();
    }
    if !summary.was_layer_loaded {
        return ": the command did not start OpenCL or Level Zero, their loaders take no layers, or it changed \
            OPENCL_LAYERS or LD_PRELOAD"
            .to_owned();
    }
    let most_launched =
        summary.launched.iter().filter_map(|launched| Some((launched.launches?, &launched.kernel))).max();
    if let Some((count, kernel)) = most_launched {
        return format!(": --skip is {}, and {} had {}", options.skip, brief(kernel), launches(count));
    }
    if summary.launched.is_empty() {
        return ": the command launched no kernel on OpenCL or Level Zero".to_owned();
    }
    format!(": {}", no_match(summary))
}

fn no_match(summary: &Summary) -> String {
    let names: Vec<String> = summary.launched.iter().map(|launched| brief(&launched.kernel)).collect();
    let patterns = summary.unmatched.join("` or `");
    format!("no kernel that was launched matches `{patterns}`; those are {}", some_of(&names, SHOWN))
}
