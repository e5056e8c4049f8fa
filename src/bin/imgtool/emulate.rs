//! `imgtool emulate`

use crate::args::ChildCommand;
use crate::findings::{INDENT, MAX_FINDINGS, NO_LINES_HINT, gist, other_prefix, print_count, print_event};
use crate::ui::{CommandResult, DIM, Exit, GREEN, PLAIN, RED, Ui, YELLOW};
use clap::ValueHint;
use imgtool_analysis::report::extract::Existing;
use imgtool_analysis::runtime::device::{Backend, Device, describe};
use imgtool_base::names::brief;
use imgtool_base::prose::{counted, grouped, parse_size};
use imgtool_base::sys::process::ending_signal;
use imgtool_base::{Result, bail};
use imgtool_device::emulator::{Place, ProgramFinding, Role, Settings};
use imgtool_device::{Frame, Suppressions};
use imgtool_watch::emulate::{self, EmulatedRun};
use imgtool_watch::record;
use imgtool_watch::report::EmulationReport;
use indexmap::IndexMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The most refusals or recordings that are listed.
const SHOWN: usize = 10;

/// Run a program on an emulated Intel GPU, and name the lines that are wrong
#[derive(clap::Args)]
#[command(after_help = "\
It needs no GPU, no driver and no rebuild, but source lines need -g. It has not been compared with an Intel GPU.
With --json, the command's standard output goes to standard error.

Examples:
  imgtool emulate -- ./app
  imgtool emulate --for pvc -- python -m pytest
  imgtool emulate -o failed -- ctest             Keep each launch that has a finding, for `run`

Exit status:
  1  There is a finding
  2  The command never used the device, or failed after something was refused as not emulated
  2  Bad usage, a command that cannot be started, or a folder that cannot be written
  Otherwise that of the command, or 128 plus the signal that ended it")]
pub(crate) struct Opts {
    /// The Intel GPU to pose as, by its architecture, product or PCI id
    #[arg(long = "for", value_name = "GPU", default_value = "B580")]
    gpu: String,
    /// Also report the allocations that are never freed
    #[arg(long)]
    leaks: bool,
    /// Count two writes of the same value in one launch as a race too
    #[arg(long)]
    strict_races: bool,
    /// Hide known findings; each line of FILE is a kind and a place, as in `race scan.hpp:120`
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    suppress: Option<PathBuf>,
    /// Keep each launch that has a new finding in this folder, as a recording
    #[arg(short, long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    output: Option<PathBuf>,
    /// Write no more than this to that folder, as in 500MB
    #[arg(long, value_name = "SIZE", default_value = "10GB", value_parser = parse_size, requires = "output")]
    max_size: u64,
    /// Replace the recordings that the folder holds, once there are new ones
    #[arg(short, long, requires = "output")]
    force: bool,
    #[command(flatten)]
    watched: ChildCommand,
}

pub(crate) fn run(opts: Opts, ui: &mut Ui) -> CommandResult<Exit> {
    let settings = Settings {
        gpu: emulated_gpu(&opts.gpu)?,
        reports_leaks: opts.leaks,
        counts_same_values: opts.strict_races,
        suppressions: opts.suppress.as_deref().map(Suppressions::read).transpose()?.unwrap_or_default(),
        records: opts.output.is_some(),
    };
    // The emulator chooses the launches, and has already run each of them.
    let recording = record::Options {
        folder: opts.output.unwrap_or_default(),
        existing: Existing::from_force(opts.force),
        kernels: Vec::new(),
        skip: 0,
        count: u64::MAX,
        max_size: opts.max_size,
        timeout: Duration::from_secs(60),
        poll_timeout: Duration::from_secs(60),
    };
    let stdout = ChildCommand::stdout(ui);
    let emulation = emulate::run(&opts.watched.command, stdout, &settings, &recording, &mut |users| {
        ChildCommand::note_wait(users, ui)
    })?;
    ChildCommand::note_survivors(emulation.survivors.as_ref(), ui);

    let report = &emulation.report;
    if ui.json {
        ui.print_json(report)?;
    } else {
        print_findings(&report.findings, &opts.watched.command, ui)?;
        print_summary(&emulation, &settings, ui)?;
    }
    if !report.findings.is_empty() {
        return Ok(Exit::No);
    }
    Ok(match why_no_answer(&emulation) {
        Some(reason) => ui.fail(reason),
        None => Exit::Child(report.exit as u8),
    })
}

/// Of the GPUs that a name such as `Battlemage` stands for, this takes the first.
fn emulated_gpu(name: &str) -> Result<Device> {
    let gpus = describe(name)?;
    if gpus.is_empty() || !gpus.iter().all(|gpu| gpu.is_intel_gpu() && gpu.backend == Backend::LevelZero) {
        bail!(Usage, "only one Intel GPU on Level Zero can be emulated, such as B580 or pvc, and `{name}` is not that");
    }
    let gpu = gpus[0].clone();
    let product = gpu.arch().and_then(|arch| arch.first_product(gpu.product_family));
    Ok(Device {
        name: format!("Intel(R) {} (emulated)", product.map_or_else(|| gpu.short_name(), str::to_owned)),
        ..gpu
    })
}

fn why_no_answer(EmulatedRun { report, was_started, .. }: &EmulatedRun) -> Option<&'static str> {
    if report.exit != 0 && !report.refused.is_empty() {
        Some("the command failed after something was refused as not emulated, which may be the cause")
    } else if report.used {
        None
    } else if *was_started {
        Some("the command saw the emulated GPU but never used it, so nothing was checked")
    } else {
        Some(
            "the command never started Level Zero, so nothing was checked; it may have failed before that, chosen another \
             device, lacked the SYCL runtime's libur_adapter_level_zero.so, cleared its environment, or run an `emulate` of its own",
        )
    }
}

/// Groups the findings that say the same of the same object, in one kernel or on one line of the host.
fn fold(findings: &[ProgramFinding]) -> Vec<Vec<&ProgramFinding>> {
    let mut groups: IndexMap<_, Vec<&ProgramFinding>> = IndexMap::new();
    for finding in findings {
        let Place { kernel, event } = &finding.place;
        let code = kernel.clone().or_else(|| event.place());
        let object = finding.object.as_ref().map(|object| (&object.name, object.size));
        groups.entry((finding.kind, code, object, gist(finding.kind, &finding.message))).or_default().push(finding);
    }
    groups.into_values().collect()
}

fn print_findings(findings: &[ProgramFinding], command: &[OsString], ui: &mut Ui) -> CommandResult {
    let folded = fold(findings);
    for alike in folded.iter().take(MAX_FINDINGS) {
        let ProgramFinding { kind, message, place, related, .. } = alike[0];
        ui.paragraph(RED, &format!("{}: ", <&str>::from(kind)), message)?;
        print_place("", place, ui)?;
        let mut calls = Vec::new();
        for related in related {
            let event = &related.place.event;
            match (related.what, event.place()) {
                (Role::Other, _) => print_place(&other_prefix(*kind, event.access), &related.place, ui)?,
                (what, Some(line)) if event.stack != place.event.stack => calls.push(format!("{what} at {line}")),
                _ => {}
            }
        }
        calls.extend(caller(alike[0], command));
        if !calls.is_empty() {
            ui.paragraph(PLAIN, INDENT, calls.join(", "))?;
        }
        let others = alike[1..].iter().map(|finding| &finding.place.event);
        let elsewhere =
            Vec::from_iter(others.filter(|event| event.line.is_none() || event.place() != place.event.place()));
        print_count(alike.iter().map(|finding| finding.count).sum(), &elsewhere, ui)?;
    }
    ui.omitted(folded.len(), MAX_FINDINGS, "more finding")?;
    if !findings.is_empty() && findings.iter().all(|finding| finding.place.event.line.is_none()) {
        ui.styled(DIM, NO_LINES_HINT)?;
    }
    Ok(())
}

/// Names the test that has led to a finding: the line of a script, or a program that the command has started.
fn caller(ProgramFinding { place, related, program, .. }: &ProgramFinding, command: &[OsString]) -> Option<String> {
    let submitted = related.iter().find(|related| related.what == Role::Submitted);
    let on_host = &submitted.map_or(place, |submitted| &submitted.place).event;
    let is_in_script = |frame: &&Frame| frame.is_own && frame.file.as_ref().is_some_and(|file| file.ends_with(".py"));
    if let Some(frame) = on_host.stack.iter().find(is_in_script) {
        // Without debug information in the library, the script's line is the one that is shown already.
        return (frame.file != on_host.file).then(|| format!("called from {frame}"));
    }
    let is_command =
        command.iter().any(|word| Path::new(word).file_name().is_some_and(|name| name == program.as_str()));
    (!is_command && !program.is_empty()).then(|| format!("in the program {program}"))
}

fn print_place(prefix: &str, Place { kernel, event }: &Place, ui: &mut Ui) -> CommandResult {
    let side = kernel.as_ref().map_or_else(|| "the host".to_owned(), |kernel| format!("kernel {}", brief(kernel)));
    let comma = if event.to_string().is_empty() { "" } else { ", " };
    print_event(&format!("{prefix}{side}{comma}"), event, ui)
}

fn print_summary(emulation: &EmulatedRun, settings: &Settings, ui: &mut Ui) -> CommandResult {
    let EmulationReport {
        exit,
        launches,
        findings,
        suppressed,
        unused_rules,
        refused,
        unfinished,
        recorded,
        missed,
        ..
    } = &emulation.report;
    for Place { kernel, event } in unfinished.iter().take(SHOWN) {
        let submitted = event.place().map(|line| format!(", submitted at {line}")).unwrap_or_default();
        ui.paragraph(
            YELLOW,
            "still running: ",
            format_args!("kernel {}{submitted}", brief(kernel.as_deref().unwrap_or_default())),
        )?;
    }
    for refusal in refused.iter().take(SHOWN) {
        let times = if refusal.count > 1 { format!(" ({} times)", grouped(refusal.count)) } else { String::new() };
        ui.paragraph(YELLOW, "not emulated: ", format_args!("{}{times}", refusal.what))?;
    }
    ui.omitted(refused.len(), SHOWN, "more refusal")?;
    for launch in recorded.iter().take(SHOWN) {
        ui.paragraph(PLAIN, "recorded: ", launch.path.display())?;
    }
    ui.omitted(recorded.len(), SHOWN, "more recording")?;
    for launch in missed.iter().take(SHOWN) {
        ui.paragraph(YELLOW, "not recorded: ", format_args!("{}: {}", brief(&launch.kernel), launch.reason))?;
    }
    if settings.records && !findings.is_empty() && recorded.is_empty() && missed.is_empty() {
        ui.paragraph(YELLOW, "not recorded: ", "no finding arose while a kernel ran, so there is no launch to keep")?;
    }
    if !emulation.report.used && findings.is_empty() {
        return Ok(());
    }
    if !unused_rules.is_empty() {
        let lines = Vec::from_iter(unused_rules.iter().map(|line| format!("line {line}")));
        ui.paragraph(PLAIN, "unused rules: ", imgtool_base::prose::some_of(&lines, SHOWN))?;
    }

    let found = if findings.is_empty() { "no findings".to_owned() } else { counted(fold(findings).len(), "finding") };
    let gpu = &settings.gpu;
    let mut summary =
        format!("{found} in {} on an emulated {}", imgtool_base::prose::launches(*launches), gpu.short_name());
    if *suppressed > 0 {
        summary += &format!("; --suppress hides {}", grouped(*suppressed));
    }
    match ending_signal(emulation.status) {
        Some(signal) => summary += &format!("; the command was ended by signal {signal}"),
        None if *exit != 0 => summary += &format!("; the command ended with status {exit}"),
        None => {}
    }
    ui.styled(if findings.is_empty() && *exit == 0 { GREEN } else { RED }, summary)
}
