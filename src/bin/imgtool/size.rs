//! `imgtool size`

use crate::args::{Filters, Paths, one_of};
use crate::svg;
use crate::ui::table::Column::{Left, Right};
use crate::ui::table::{LastCell, Table};
use crate::ui::{BOLD, CommandResult, DIM, Exit, Ui, YELLOW, shell_quoted, with_progress};
use imgtool::Scan;
use imgtool_analysis::report::size;
use imgtool_analysis::report::size::{By, Duplicates, Saving, SavingKind, Size, SizeReport, SlimSaving};
use imgtool_base::prose::{bytes, counted, elide, grouped};
use imgtool_images::input::scan::UnregisteredSearch;
use imgtool_images::model::Offload;
use std::collections::HashMap;

const DEFAULT_ROWS: usize = 20;
/// How many causes of duplicates, and how many architectures to drop, are shown. JSON has them all.
const CAUSES_SHOWN: usize = 4;
const ARCHS_SHOWN: usize = 8;
/// A saving is shown only if it is at least this fraction of the largest.
const MINOR_SAVING: u64 = 1000;
/// A name comes from a file, and may have any length.
const NAME_WIDTH: usize = 48;
/// The columns that the three figures of a row take, with their gaps.
const FIGURES_WIDTH: usize = 28;

/// Show where the bytes of device code go, and what would save some
#[derive(clap::Args)]
#[command(after_help = "\
A kernel is attributed its own machine code, and a share of the rest of its image. Generic IR is attributed
to no architecture. Each saving is given for the installed files, and for a zip of them such as a wheel.
The savings overlap, and a figure with a ~ is an estimate.

Examples:
  imgtool size lib.so                  The largest kernel families
  imgtool size dpnp.whl --by file
  imgtool size lib.so --by kernel --top 5
  imgtool size dist/ --format svg > size.svg

Exit status:
  0  Images were found
  1  There are none, or none that passes the filters
  2  Bad usage, or unreadable or damaged input")]
pub(crate) struct Opts {
    #[command(flatten)]
    paths: Paths,
    /// What to add the bytes up by
    #[arg(long, value_parser = one_of::<By>(), default_value = "family")]
    by: By,
    /// Show this many rows and a remainder; 0 for all [default: 20, and all in JSON]
    #[arg(short = 'n', long, value_name = "N")]
    top: Option<usize>,
    /// `svg` draws the bytes as a picture to zoom into, in a browser
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Svg,
}

pub(crate) fn run(opts: Opts, ui: &mut Ui) -> CommandResult<Exit> {
    let mut scan = opts.paths.scan_searching(UnregisteredSearch::Count, ui);
    opts.filters.apply(&mut scan, ui);
    if opts.format == Format::Svg && !ui.json {
        let tree = with_progress("measuring", |_| size::tree(&scan, opts.by));
        ui.code(&svg::of_sizes(&tree, opts.by))?;
        return Ok(Exit::from(!tree.children.is_empty()));
    }
    let top = match opts.top {
        Some(0) => None,
        Some(rows) => Some(rows),
        None if ui.json => None,
        None => Some(DEFAULT_ROWS),
    };
    let report = with_progress("measuring", |_| size::report(&scan, opts.by, top));
    if ui.json {
        ui.print_json(&report)?;
    } else if report.rows.is_empty() {
        print_unregistered(&report, ui)?;
    } else {
        print_rows(&report, &scan, ui)?;
        print_remarks(&report, ui)?;
        print_savings(&report, &opts.paths, ui)?;
    }
    Ok(Exit::from(!report.rows.is_empty()))
}

pub(crate) fn heading(by: By) -> &'static str {
    match by {
        By::File => "FILE",
        By::Target => "TARGET",
        By::Arch => "ARCH",
        By::Family => "FAMILY",
        By::Kernel => "KERNEL",
    }
}

fn print_rows(report: &SizeReport, scan: &Scan, ui: &mut Ui) -> CommandResult {
    // A pipe gets no bars.
    let bar_width = ui.width.map_or(0, |width| width / 8);
    let mut table = Table::new(&[Right("STORED"), Right("SIZE"), Right("SHARE"), Left("")], heading(report.by));
    let mangled = if report.by == By::Kernel { by_demangled_name(scan) } else { HashMap::new() };
    for row in &report.rows {
        let mut cells = figures(row.size, report.total);
        cells.push(bar(share(row.size.stored_size, report.total.stored_size) * bar_width as f64));
        let name = match report.by {
            By::File => LastCell::from(ui.fit_path(&row.name, FIGURES_WIDTH + bar_width)),
            By::Family => LastCell::name(&row.name),
            By::Kernel => {
                mangled.get(&row.name).map_or_else(|| LastCell::name(&row.name), |kernel| LastCell::kernel(kernel))
            }
            _ => LastCell::from(&row.name),
        };
        table.row(cells, name);
    }
    table.styled_row(BOLD, figures(report.total, report.total), "total");
    table.print(ui)
}

/// A row has the demangled name, and a kernel's id comes from the mangled one.
fn by_demangled_name(scan: &Scan) -> HashMap<&String, &String> {
    let kernels = scan.images().flat_map(|(_, image)| image.named_kernels());
    kernels.map(|(mangled, demangled)| (demangled, mangled)).collect()
}

/// The stored size, the plain size if anything is compressed, and the share of the total.
fn figures(size: Size, total: Size) -> Vec<String> {
    let plain = if total.size == total.stored_size { String::new() } else { bytes(size.size) };
    vec![bytes(size.stored_size), plain, percent(size.stored_size, total.stored_size)]
}

fn print_remarks(report: &SizeReport, ui: &mut Ui) -> CommandResult {
    let of_files = percent(report.total.stored_size, report.file_size);
    ui.line(format_args!("device code is {of_files} of the {} of its files", bytes(report.file_size)))?;
    print_unregistered(report, ui)?;
    if report.debug_image_bytes > 0 {
        let size = bytes(report.debug_image_bytes);
        ui.line(format_args!("{size} is in images with debug information; build without -g, or nvcc's -G"))?;
    }
    print_duplicates(&report.duplicates, ui)
}

fn print_unregistered(report: &SizeReport, ui: &mut Ui) -> CommandResult {
    if report.unregistered.modules == 0 {
        return Ok(());
    }
    let (size, modules) = (bytes(report.unregistered.size), counted(report.unregistered.modules, "module"));
    ui.line(format_args!("not counted: {size} of unregistered SPIR-V in {modules}; `list --unregistered` shows it"))
}

fn print_duplicates(duplicates: &Duplicates, ui: &mut Ui) -> CommandResult {
    let (images, parts) = (counted(duplicates.images, "image"), counted(duplicates.parts, "part"));
    let places = match (duplicates.images, duplicates.parts) {
        (0, 0) => return ui.line("no image is a duplicate"),
        (_, 0) => images,
        (0, _) => format!("{parts} of images"),
        (_, _) => format!("{images} and {parts} of images"),
    };
    ui.line(format_args!("duplicates take {} in {places}", bytes(duplicates.size.stored_size)))?;
    for copies in duplicates.causes.iter().take(CAUSES_SHOWN) {
        let Size { stored_size, size } = copies.size;
        let unpacked = if size == stored_size { String::new() } else { format!(" ({} unpacked)", bytes(size)) };
        ui.line(format_args!("{:>9}  {}{unpacked}", bytes(stored_size), copies.cause))?;
    }
    print_left_out(duplicates.causes.len().saturating_sub(CAUSES_SHOWN), "more cause", ui)
}

fn print_savings(report: &SizeReport, paths: &Paths, ui: &mut Ui) -> CommandResult {
    let Some(largest) = report.savings.first() else { return Ok(()) };
    let mut table = Table::new(&[Right("SAVES"), Right("OF FILES"), Right("ZIPPED")], "CHANGE").wrapping();
    let (mut archs, mut left_out) = (0, 0);
    for saving in &report.savings {
        archs += usize::from(saving.kind == SavingKind::Arch);
        if saving.bytes < largest.bytes / MINOR_SAVING || (saving.kind == SavingKind::Arch && archs > ARCHS_SHOWN) {
            left_out += 1;
            continue;
        }
        let installed = format!("{}{}", if saving.exact { "" } else { "~" }, bytes(saving.bytes));
        let zipped = saving.zipped_bytes.map(zipped).unwrap_or_default();
        table.row([installed, percent(saving.bytes, report.file_size), zipped], change(saving));
        if let Some(warning) = &saving.warning {
            table.styled_row(YELLOW, vec![String::new(); 3], format!("warning: {warning}"));
        }
        if let Some(slim) = &saving.slim {
            table.styled_row(DIM, vec![String::new(); 3], slim_command(slim, saving.bytes, paths));
        }
    }
    ui.blank_line()?;
    table.print(ui)?;
    print_left_out(left_out, "more saving", ui)
}

/// A long path would break the command over several lines.
fn slim_command(slim: &SlimSaving, whole_saving: u64, paths: &Paths) -> String {
    const PATH_WIDTH: usize = 24;

    let path = match &paths.paths[..] {
        [only] if only.as_os_str().len() <= PATH_WIDTH && only.exists() => shell_quoted(&only.to_string_lossy()),
        _ => "PATH".to_owned(),
    };
    let flags: String = slim.flags.iter().map(|flag| format!(" {}", shell_quoted(flag))).collect();
    let part =
        if bytes(slim.bytes) == bytes(whole_saving) { String::new() } else { format!(" for {}", bytes(slim.bytes)) };
    format!("or{part}: imgtool slim {path}{flags} -o OUT")
}

/// Compressing each image alone can do worse than a zip does on them all.
fn zipped(saved: i64) -> String {
    format!("{}~{}", if saved < 0 { "adds " } else { "" }, bytes(saved.unsigned_abs()))
}

fn change(saving: &Saving) -> String {
    let (name, count) = (elide(&saving.name, NAME_WIDTH), saving.count.unwrap_or_default());
    let what = match (saving.kind, saving.offload) {
        (SavingKind::CopiedFiles, _) => format!("remove {}, chiefly of {name}", counted(count, "copied file")),
        (SavingKind::PreLink, _) => format!("remove {} from {name}", counted(count, "pre-link image")),
        (SavingKind::Duplicates, _) => "remove the duplicates".to_owned(),
        (SavingKind::EqualKernels, _) => format!("remove {}, chiefly of {name}", counted(count, "repeated kernel")),
        (SavingKind::Compression, Some(Offload::Cuda)) => "compress the CUDA code".to_owned(),
        (SavingKind::Compression, Some(Offload::Hip)) => "compress the HIP code".to_owned(),
        (SavingKind::Compression, _) => "compress".to_owned(),
        (SavingKind::Arch, _) => format!("drop {name}"),
    };
    let source = match saving.sample {
        Some(sample) if sample.bytes < sample.of_bytes => {
            let unit = if saving.offload == Some(Offload::Cuda) { "part" } else { "image" };
            let (some, all) = (grouped(sample.images as u64), counted(sample.of_images, unit));
            format!(" (from a sample of {}, {some} of {all})", bytes(sample.bytes))
        }
        _ => String::new(),
    };
    format!("{what}: {}{source}", saving.how)
}

fn print_left_out(count: usize, noun: &str, ui: &mut Ui) -> CommandResult {
    if count == 0 {
        return Ok(());
    }
    ui.styled(DIM, format_args!("--json has {}", counted(count, noun)))
}

fn share(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}

pub(crate) fn percent(part: u64, whole: u64) -> String {
    format!("{:.1}%", 100.0 * share(part, whole))
}

/// A bar of this length, to the nearest eighth of a column.
fn bar(columns: f64) -> String {
    const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];

    let eighths = (8.0 * columns).round() as usize;
    "█".repeat(eighths / 8) + EIGHTHS[eighths % 8]
}
