//! `imgtool size`

use crate::args::{Filters, Paths};
use crate::table::Table;
use crate::ui::{BOLD, Exit, Outcome, Ui, with_progress};
use crate::values::one_of;
use imgtool::internal::base::prose::{bytes, counted};
use imgtool::internal::report::size;
use imgtool::internal::report::size::{By, Report, Size};

const ROWS: usize = 20;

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
    let top = opts.top.or((!ui.json).then_some(ROWS)).filter(|&top| top > 0);
    let report = with_progress("measuring", |_| size::report(&scan, opts.by, top));
    if ui.json {
        ui.print_json(&report)?;
    } else if !report.rows.is_empty() {
        print(&report, ui)?;
    }
    Ok((!report.rows.is_empty()).into())
}

fn print(report: &Report, ui: &mut Ui) -> Outcome {
    let Report { total, duplicates, .. } = report;
    let share = |part: u64, whole: u64| part as f64 / whole.max(1) as f64;
    let cells = |size: Size, has_bar: bool| {
        let share = share(size.stored_size, total.stored_size);
        let plain = if total.size == total.stored_size { String::new() } else { bytes(size.size) };
        let width = ui.width.filter(|_| has_bar).map(|width| width / 8);
        [
            bytes(size.stored_size),
            plain,
            format!("{:.1}%", 100.0 * share),
            width.map_or(String::new(), |width| bar(share * width as f64)),
        ]
    };
    let heading = ["FILE", "TARGET", "ARCH", "FAMILY", "KERNEL"][report.by as usize];
    let mut table = Table::new(&[">STORED", ">SIZE", ">SHARE", "", heading]);
    let figures = 28 + ui.width.unwrap_or(0) / 8;
    for row in &report.rows {
        let name = if report.by == By::File { ui.fit_path(&row.name, figures) } else { row.name.clone() };
        table.row(cells(row.size, true), name);
    }
    table.styled_row(BOLD, cells(*total, false), "total");
    table.print(ui)?;
    let of_files = 100.0 * share(total.stored_size, report.file_size);
    ui.line(format_args!("device code is {of_files:.1}% of the {} of its files", bytes(report.file_size)))?;
    match duplicates.images {
        0 => ui.line("no image is a duplicate"),
        copies => ui.line(format_args!(
            "duplicates take {} in {}",
            bytes(duplicates.size.stored_size),
            counted(copies, "image")
        )),
    }
}

fn bar(columns: f64) -> String {
    let eighths = (8.0 * columns).round() as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}
