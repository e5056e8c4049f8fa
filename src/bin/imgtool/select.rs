//! `imgtool select`

use crate::args::{Filters, Paths};
use crate::choosing::{Selection, Target};
use crate::table::Table;
use crate::ui::{DIM, Exit, GREEN, Outcome, RED, Ui, YELLOW};
use anstyle::Style;
use imgtool::internal::base::names::demangle;
use imgtool::internal::base::prose::counted;
use imgtool::internal::report::listing::SCHEMA;
use imgtool::internal::runtime::device::Device;
use imgtool::internal::runtime::select;
use imgtool::internal::runtime::select::{Choice, Registry, Verdict};
use serde_json::json;

/// One kernel of oneMKL is in 468 images.
const ROWS: usize = 24;

/// Explain which image the SYCL runtime would pick for a kernel, and why not the others
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  imgtool select app -k VecAdd                     On this machine's default device
  imgtool select app -k VecAdd --for sm_80         On a device that is not here
  imgtool select libdep.so app -k Gemm --for pvc   A program with its libraries

Exit status:
  0  The runtime picks an image
  1  It has none for the device, or there is no such kernel or device
  2  Bad usage, or unreadable or damaged input")]
pub struct Opts {
    #[command(flatten)]
    paths: Paths,
    #[command(flatten)]
    target: Target,
    /// Suppose that the program sets a specialization constant
    #[arg(long, value_name = "NAME=VALUE")]
    spec: Vec<String>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    filters: Filters,
}

pub fn run(opts: Opts, ui: &mut Ui) -> Outcome<Exit> {
    let mut scan = opts.paths.scan(ui);
    crate::args::restore_extracted(&mut scan, ui);
    let filter = opts.filters.filter();
    let registry = Registry::filtered(&scan, &filter);
    let kernel = registry.one_kernel(&scan, &filter)?;
    let (kernel, device) = match (kernel, opts.target.resolve(&registry)?) {
        (Ok(kernel), Ok(device)) => (kernel, device),
        (Err(cause), _) | (_, Err(cause)) => {
            ui.note(&cause);
            if ui.json {
                print_json(None, None, &Choice { reason: cause.to_string(), ..Choice::default() }, ui)?;
            }
            return Ok(Exit::No);
        }
    };
    let mut choice = select::select(&registry, kernel, &device, opts.selection.options(!opts.spec.is_empty()));
    choice.clash = select::rivals::warning(&registry, kernel, &choice);
    if ui.json {
        print_json(Some(kernel), Some(&device), &choice, ui)?;
    } else {
        ui.paragraph(DIM, "kernel    ", ui.fit(&demangle(kernel), 10))?;
        ui.paragraph(DIM, "device    ", &device)?;
        match choice.selected() {
            Some(selected) => ui.paragraph(GREEN, "selected  ", format_args!("{selected}: {}", choice.reason))?,
            None => ui.paragraph(RED, "no image  ", &choice.reason)?,
        }
        choice.dependencies.iter().try_for_each(|dependency| ui.paragraph(DIM, "links     ", dependency))?;
        choice.warnings().iter().try_for_each(|warning| ui.paragraph(YELLOW, "warning   ", warning))?;
        ui.line("")?;
        candidates(&choice, scan.files.len() > 1, ui)?;
    }
    Ok(choice.selected().is_some().into())
}

fn candidates(choice: &Choice, with_files: bool, ui: &mut Ui) -> Outcome {
    let mut table = Table::new(&["FILE", ">#", "TARGET", "VERDICT", "REASON"]).wrapping();
    let shown = choice
        .candidates
        .iter()
        .enumerate()
        .filter(|(row, candidate)| *row < ROWS || candidate.verdict == Verdict::Selected);
    let mut hidden = choice.candidates.len();
    for (_, candidate) in shown {
        let file = if with_files { candidate.at.file.name() } else { "" };
        let cells = [
            file.to_owned(),
            candidate.at.image.index.to_string(),
            candidate.at.image.label(),
            candidate.verdict.name().to_owned(),
        ];
        table.styled_row(
            if candidate.verdict == Verdict::Selected { GREEN } else { Style::new() },
            cells,
            &candidate.reason,
        );
        hidden -= 1;
    }
    table.print(ui)?;
    if hidden == 0 {
        Ok(())
    } else {
        ui.styled(DIM, format_args!("and {}, which --json lists", counted(hidden, "more image")))
    }
}

fn print_json(kernel: Option<&str>, device: Option<&Device>, choice: &Choice, ui: &mut Ui) -> Outcome {
    let candidates = choice.candidates.iter().map(|candidate| {
        let (file, image) = (candidate.at.file, candidate.at.image);
        json!({
            "path": file.path, "index": image.index, "target": image.target, "archs": image.archs,
            "verdict": candidate.verdict, "reason": candidate.reason,
        })
    });
    ui.print_json(&json!({
        "schema": SCHEMA,
        "kernel": kernel,
        "device": device,
        "selected": choice.selected(),
        "dependencies": choice.dependencies,
        "candidates": candidates.collect::<Vec<_>>(),
        "reason": choice.reason,
        "will_load": choice.is_workable(),
        "better": choice.better,
        "unknown": choice.unknown,
        "warnings": choice.warnings(),
    }))
}
