//! The results of `imgtool run`, for a person.

use crate::table::Table;
use crate::ui::{DIM, GREEN, Outcome, RED, Ui, YELLOW};
use imgtool::internal::base::names;
use imgtool::internal::base::names::demangle;
use imgtool::internal::base::prose::{counted, grouped};
use imgtool::internal::launch::Run;
use imgtool::internal::launch::argument::Buffer;
use imgtool::internal::launch::plan::Status;
use imgtool::internal::launch::range::spell;
use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

const VALUES: usize = 16;
const FAILURES: usize = 20;

pub fn each(runs: &[Run], ui: &mut Ui) -> Outcome {
    for (number, run) in runs.iter().enumerate() {
        let Some(device) = &run.device else { continue };
        match number {
            0 => ui.paragraph(DIM, "kernel    ", ui.fit(&demangle(&run.kernel), 10))?,
            _ => ui.line("")?,
        }
        ui.paragraph(DIM, "device    ", device)?;
        run.image.map_or(Ok(()), |image| ui.paragraph(DIM, "image     ", format_args!("{image}: {}", run.reason)))?;
        run.dependencies.iter().try_for_each(|dependency| ui.paragraph(DIM, "links     ", dependency))?;
        run.warnings.iter().try_for_each(|warning| ui.paragraph(YELLOW, "warning   ", warning))?;
        if let Some(grid) = &run.grid {
            let sizes =
                [("global", Some(&grid.global)), ("local", grid.local.as_ref()), ("offset", grid.offset.as_ref())];
            let sizes = sizes.into_iter().filter_map(|(name, sizes)| {
                Some(format!("{name} {}", spell(&sizes?.iter().rev().copied().collect::<Vec<_>>())))
            });
            ui.paragraph(DIM, "range     ", sizes.collect::<Vec<_>>().join(", "))?;
        }
        if !run.invented.is_empty() && number == 0 {
            ui.paragraph(YELLOW, "arguments ", "none were given, so these were invented; edit them and run again:")?;
            ui.line(format_args!("  {}", command_line(&run.invented)))?;
        }
        let times = [("build", run.build_time), ("kernel", run.kernel_time)];
        let times: Vec<_> =
            times.into_iter().filter_map(|(what, time)| Some(format!("{what} {}", duration(time?)))).collect();
        if !times.is_empty() {
            ui.paragraph(DIM, "time      ", times.join(", "))?;
        }
        results(run, ui)?;
        match &run.failure {
            None if number > 0 && runs[0].failure.is_none() && run.kernel_time.is_some() => {
                ui.paragraph(GREEN, "ok        ", "the buffers equal those of the first device")?
            }
            None => ui.paragraph(GREEN, "ok", "")?,
            Some(failure) => {
                let (cause, log) = failure.message.split_once('\n').unwrap_or((&failure.message, ""));
                ui.paragraph(RED, &format!("{:9} ", failure.status.name()), cause)?;
                ui.block("  ", log)?;
            }
        }
    }
    Ok(())
}

fn results(run: &Run, ui: &mut Ui) -> Outcome {
    for (name, Buffer { element, data, .. }) in run.results() {
        let values: Vec<_> = element.numbers(data).take(VALUES).map(|number| element.text(number)).collect();
        let length = data.len() / element.size;
        let more = if length > VALUES { " …" } else { "" };
        ui.paragraph(
            DIM,
            &format!("buffer {name:2} "),
            format_args!("{element}[{length}] {}{more}", values.join(" ")),
        )?;
    }
    for (name, value) in &run.globals {
        // The file does not record a global's type.
        let words: Vec<_> = value
            .as_chunks()
            .0
            .iter()
            .take(VALUES)
            .map(|word| imgtool::internal::model::properties::describe::untyped(&<[u8; 4]>::clone(word)))
            .collect();
        let value = if words.is_empty() {
            imgtool::internal::model::properties::describe::untyped(value)
        } else {
            words.join(" ")
        };
        ui.paragraph(DIM, "global    ", format_args!("{name} = {value}"))?;
    }
    for function in &run.coverage {
        let name = function.function.as_deref().map_or(format!("function {}", function.hash), names::function);
        ui.paragraph(DIM, "coverage  ", format_args!("{name}: {:?}", function.counters))?;
    }
    if !run.output.is_empty() {
        ui.styled(DIM, "output")?;
    }
    ui.block("  ", &run.output)
}

/// The command that was typed, with the invented arguments added.
fn command_line(invented: &[String]) -> String {
    let typed = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    let words: Vec<String> =
        typed.chain(invented.iter().flat_map(|argument| ["-a".to_owned(), argument.clone()])).collect();
    let quoted = |word: &String| match word.chars().all(|c| c.is_alphanumeric() || "-_=:,./@+".contains(c)) {
        true => word.clone(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    };
    format!("imgtool {}", words.iter().map(quoted).collect::<Vec<_>>().join(" "))
}

fn duration(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds @ 1.0.. => format!("{seconds:.2} s"),
        seconds @ 0.01.. => format!("{:.0} ms", seconds * 1e3),
        seconds => format!("{:.2} ms", seconds * 1e3),
    }
}

/// Each warning once, with the number of kernels that have it.
fn warnings(runs: &[Run], ui: &mut Ui) -> Outcome {
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    for warning in runs.iter().flat_map(|run| &run.warnings) {
        *counts.entry(warning).or_default() += 1;
    }
    for (warning, count) in counts.iter().take(FAILURES) {
        ui.paragraph(YELLOW, "warning: ", format_args!("{warning} ({})", counted(*count, "kernel")))?;
    }
    Ok(())
}

/// For `--all`: the failures, grouped by cause, and a line of totals for each device.
pub fn summary(runs: &[Run], ui: &mut Ui) -> Outcome {
    for runs in runs.chunk_by(|a, b| a.device == b.device) {
        let Some(device) = &runs[0].device else { continue };
        let mut causes: BTreeMap<(Status, &str), Vec<&str>> = BTreeMap::new();
        let mut statuses: BTreeMap<Status, u64> = BTreeMap::new();
        for run in runs {
            *statuses.entry(run.status()).or_default() += 1;
            if let Some(failure) = &run.failure {
                let cause = failure.message.lines().next().unwrap_or_default();
                causes
                    .entry((failure.status, cause.rsplit(", but ").next().unwrap_or(cause)))
                    .or_default()
                    .push(&run.kernel);
            }
        }
        let mut table = Table::new(&["STATUS", ">KERNELS", "SUCH AS", "CAUSE"]).wrapping();
        for ((status, cause), kernels) in causes.iter().take(FAILURES) {
            let example =
                names::shorten(&demangle(kernels[0]), ui.width.map_or(usize::MAX, |width| width / 4)).into_owned();
            table.row([status.name().to_owned(), grouped(kernels.len() as u64), example], *cause);
        }
        if !causes.is_empty() {
            table.print(ui)?;
        }
        if causes.len() > FAILURES {
            ui.styled(DIM, format_args!("and {}, which --json lists", counted(causes.len() - FAILURES, "more cause")))?;
        }
        warnings(runs, ui)?;
        let images: HashSet<_> = runs.iter().filter_map(|run| Some(run.image?.key())).collect();
        let tally: Vec<_> =
            statuses.iter().map(|(status, count)| format!("{} {}", grouped(*count), status.name())).collect();
        let built = duration(runs.iter().filter_map(|run| run.build_time).sum());
        let line = format!(
            "{} in {} on {device}: {}; building took {built}",
            counted(runs.len(), "kernel"),
            counted(images.len(), "image"),
            tally.join(", ")
        );
        ui.styled(if causes.is_empty() { GREEN } else { RED }, line)?;
    }
    Ok(())
}
