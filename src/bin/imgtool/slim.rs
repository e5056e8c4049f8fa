//! `imgtool slim`

use crate::args::Output;
use crate::size::percent;
use crate::ui::table::Column::Right;
use crate::ui::table::Table;
use crate::ui::{BOLD, CommandResult, DIM, Exit, Ui, YELLOW, with_progress};
use clap::ValueHint;
use imgtool_analysis::report::diff::OldAndNew;
use imgtool_analysis::runtime::device;
use imgtool_base::prose::{bytes, counted, printable, some_of};
use imgtool_images::model::file_name;
use imgtool_rewrite::slim::{self, FileReport, SlimOptions, SlimReport};
use std::cmp::Reverse;
use std::path::PathBuf;

const NAMES_SHOWN: usize = 4;
const FILES_SHOWN: usize = 20;
/// The columns that the figures of a row take, with their gaps.
const FIGURES_WIDTH: usize = 50;
/// Data that is in no image is pointed out if it is this large, and at least a tenth of the new file.
const NOTABLE_UNSEEN: u64 = 50_000_000;

/// Write a smaller copy of a library, program, wheel or folder
#[derive(clap::Args)]
#[command(after_help = "\
Without flags, the copy runs wherever the input did: only duplicates and unused pre-link code go.
The copy is read back and checked before it gets its name.

Examples:
  imgtool slim lib.so -o small.so
  imgtool slim torch-*.whl --for H100 -o slim/    Only the code that an H100 would load
  imgtool slim .venv --for B580 --compress -o .venv-slim
  imgtool slim lib.so --drop-arch sm_70 -o small.so

Exit status:
  0  The copy was written and checked
  2  Bad usage, damaged input, no code for any GPU of --for, or the copy could not be written")]
pub(crate) struct Opts {
    /// A linked ELF library or program, a wheel, or a folder such as a virtual environment
    #[arg(value_hint = ValueHint::AnyPath)]
    path: PathBuf,
    #[command(flatten)]
    output: Output,
    /// Keep only what these GPUs would load or could fall back to; a file from `devices --json` names some too
    #[arg(long = "for", value_name = "NAME")]
    described: Vec<String>,
    /// Also drop PTX and SPIR-V where each of those GPUs has machine code
    #[arg(long, requires = "described")]
    drop_ir: bool,
    /// Drop the code for this architecture, such as sm_70, or only its PTX, as in compute_70
    #[arg(long, value_name = "ARCH", value_delimiter = ',', conflicts_with = "described")]
    drop_arch: Vec<String>,
    /// Compress, even if that needs a newer runtime or driver
    #[arg(long)]
    compress: bool,
}

pub(crate) fn run(opts: Opts, ui: &mut Ui) -> CommandResult<Exit> {
    let options = SlimOptions {
        devices: device::describe_all(&opts.described)?,
        dropped_archs: opts.drop_arch.iter().map(|name| name.trim().to_lowercase()).collect(),
        drops_ir: opts.drop_ir,
        compresses: opts.compress,
    };
    let output = opts.output.destination(&opts.path)?;
    let report = with_progress("slimming", |progress| slim::slim(&opts.path, &output, &options, progress))?;
    if ui.json {
        ui.print_json(&report)?;
    } else {
        print_files(&report, ui)?;
        print_remarks(&report, ui)?;
        print_totals(&report, ui)?;
        if report.installed.new == report.installed.old && report.files.iter().any(|file| file.copied.is_none()) {
            ui.styled(DIM, hint_for_no_saving(&options))?;
        }
    }
    if !report.without_code.is_empty() {
        let names = some_of(&report.without_code, NAMES_SHOWN);
        ui.note(printable(&format!(
            "warning: the input has no code for {names}; `imgtool support` shows where it runs"
        )));
    }
    Ok(Exit::Yes)
}

fn hint_for_no_saving(options: &SlimOptions) -> &'static str {
    if !options.devices.is_empty() {
        "code stays if one of those GPUs would load it, or could fall back to it"
    } else if options.compresses {
        "`imgtool size` shows what --for and --drop-arch would save"
    } else {
        "`imgtool size` shows what --for, --drop-arch and --compress would save"
    }
}

fn print_files(report: &SlimReport, ui: &mut Ui) -> CommandResult {
    let mut files: Vec<&FileReport> = report.files.iter().filter(|file| file.copied.is_none()).collect();
    if files.is_empty() {
        return Ok(());
    }
    files.sort_by_key(|file| Reverse((file.old.saturating_sub(file.new), file.old)));
    let columns = [Right("BEFORE"), Right("AFTER"), Right("ZIPPED"), Right("AFTER"), Right("UNSEEN")];
    let mut table = Table::new(&columns, "FILE");
    let about = if report.zipped_is_exact { "" } else { "~" };
    for file in files.iter().take(FILES_SHOWN) {
        let [zipped_old, zipped_new] = [file.zipped.old, file.zipped.new].map(|size| format!("{about}{}", bytes(size)));
        let cells = [bytes(file.old), bytes(file.new), zipped_old, zipped_new, bytes(file.unseen)];
        table.row(cells, ui.fit_path(file_name(&file.path), FIGURES_WIDTH));
    }
    table.print(ui)?;
    if files.len() > FILES_SHOWN {
        ui.styled(DIM, format_args!("--json has {}", counted(files.len() - FILES_SHOWN, "more file")))?;
    }
    ui.blank_line()
}

/// Names all that is as large as it was.
fn print_remarks(report: &SlimReport, ui: &mut Ui) -> CommandResult {
    for file in &report.files {
        let name = file_name(&file.path);
        if let Some(reason) = &file.copied {
            ui.field(YELLOW, "copied", format_args!("{name}: {reason}"))?;
        }
        if let Some(runtime) = &file.old_runtime {
            ui.field(YELLOW, "plain", format_args!("{name}: it needs {runtime}, which reads no compressed code"))?;
        }
        if let Some(largest) = file.left.iter().max_by_key(|image| image.bytes) {
            let (count, size) =
                (counted(file.left.len(), "image"), bytes(file.left.iter().map(|image| image.bytes).sum()));
            let such_as = if file.left.len() > 1 { "such as " } else { "" };
            ui.field(
                YELLOW,
                "left",
                format_args!("{name}: {count} of {size}, {such_as}#{}: {}", largest.index, largest.reason),
            )?;
        }
        if let Some(section) = file.unseen_section.as_ref().filter(|_| file.unseen >= NOTABLE_UNSEEN.max(file.new / 10))
        {
            let size = bytes(file.unseen);
            ui.field(
                DIM,
                "unseen",
                format_args!("{name}: {size} of data, chiefly in {section}, may hold device code too"),
            )?;
        }
    }
    Ok(())
}

fn print_totals(report: &SlimReport, ui: &mut Ui) -> CommandResult {
    let change = |OldAndNew { old, new }, about| {
        format!("{about}{} → {about}{} ({})", bytes(old), bytes(new), percent(new, old))
    };
    ui.field(BOLD, "installed", change(report.installed, ""))?;
    ui.field(BOLD, "zipped", change(report.zipped, if report.zipped_is_exact { "" } else { "~" }))?;
    for requirement in &report.needs {
        ui.field(YELLOW, "now needs", requirement)?;
    }
    ui.line(format_args!("wrote {}", report.output))
}
