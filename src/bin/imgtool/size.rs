//! `imgtool size`

use crate::args::{Filters, Paths, one_of};
use crate::ui::table::Column::{Left, Right};
use crate::ui::table::Table;
use crate::ui::{BOLD, Exit, Outcome, Ui, with_progress};
use imgtool::internal::base::prose::{bytes, counted};
use imgtool::internal::report::size;
use imgtool::internal::report::size::{By, Report, Size};

const DEFAULT_ROWS: usize = 20;
/// The columns that the three figures of a row take, with their gaps.
const FIGURES_WIDTH: usize = 28;

/// Show where the bytes of device code go
#[derive(clap::Args)]
#[command(after_help = "\
Kernels that share an image divide it in proportion to the code that each reaches.

Examples:
  imgtool size lib.so                  The largest kernel families
  imgtool size dpnp.whl --by file
  imgtool size lib.so --by kernel --top 5

Exit status:
  0  Images were found
  1  There are none, or none that passes the filters
  2  Bad usage, or unreadable or damaged input")]
pub struct Opts {
    #[command(flatten)]
    paths: Paths,
    /// What to add the bytes up by
    #[arg(long, value_parser = one_of::<By>(), default_value = "family")]
    by: By,
    /// Show this many rows and a remainder; 0 for all [default: 20, and all in JSON]
    #[arg(short = 'n', long, value_name = "N")]
    top: Option<usize>,
    #[command(flatten)]
    filters: Filters,
}

pub fn run(opts: Opts, ui: &mut Ui) -> Outcome<Exit> {
    let mut scan = opts.paths.scan(ui);
    opts.filters.apply(&mut scan, ui);
    let top = match opts.top {
        Some(0) => None,
        Some(rows) => Some(rows),
        None if ui.json => None,
        None => Some(DEFAULT_ROWS),
    };
    let report = with_progress("measuring", |_| size::report(&scan, opts.by, top));
    if ui.json {
        ui.print_json(&report)?;
    } else if !report.rows.is_empty() {
        print_rows(&report, ui)?;
        print_remarks(&report, ui)?;
    }
    Ok(Exit::from(!report.rows.is_empty()))
}

fn print_rows(report: &Report, ui: &mut Ui) -> Outcome {
    let heading = match report.by {
        By::File => "FILE",
        By::Target => "TARGET",
        By::Arch => "ARCH",
        By::Family => "FAMILY",
        By::Kernel => "KERNEL",
    };
    // A pipe gets no bars.
    let bar_width = ui.width.map_or(0, |width| width / 8);
    let mut table = Table::new(&[Right("STORED"), Right("SIZE"), Right("SHARE"), Left("")], heading);
    for row in &report.rows {
        let mut cells = figures(row.size, report.total);
        cells.push(bar(share(row.size.stored_size, report.total.stored_size) * bar_width as f64));
        let name = match report.by {
            By::File => ui.fit_path(&row.name, FIGURES_WIDTH + bar_width),
            _ => row.name.clone(),
        };
        table.row(cells, name);
    }
    table.styled_row(BOLD, figures(report.total, report.total), "total");
    table.print(ui)
}

/// The stored size, the plain size if anything is compressed, and the share of the total.
fn figures(size: Size, total: Size) -> Vec<String> {
    let plain = if total.size == total.stored_size { String::new() } else { bytes(size.size) };
    vec![bytes(size.stored_size), plain, percent(size.stored_size, total.stored_size)]
}

fn print_remarks(report: &Report, ui: &mut Ui) -> Outcome {
    let of_files = percent(report.total.stored_size, report.file_size);
    ui.line(format_args!("device code is {of_files} of the {} of its files", bytes(report.file_size)))?;
    let duplicates = &report.duplicates;
    if duplicates.images == 0 {
        return ui.line("no image is a duplicate");
    }
    let size = bytes(duplicates.size.stored_size);
    ui.line(format_args!("duplicates take {size} in {}", counted(duplicates.images, "image")))
}

fn share(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}

fn percent(part: u64, whole: u64) -> String {
    format!("{:.1}%", 100.0 * share(part, whole))
}

/// A bar of this length, to the nearest eighth of a column.
fn bar(columns: f64) -> String {
    const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];

    let eighths = (8.0 * columns).round() as usize;
    "█".repeat(eighths / 8) + EIGHTHS[eighths % 8]
}
