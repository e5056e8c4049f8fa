//! `imgtool support`

use crate::args::TextFormat;
use crate::args::{DriverFlag, Filters, Paths, Selection, restore_extracted, verify};
use crate::ui::markdown::escaped;
use crate::ui::table::Column::{Left, Right};
use crate::ui::table::Table;
use crate::ui::{CommandResult, DIM, Exit, GREEN, PLAIN, RED, Ui, YELLOW, with_progress};
use imgtool::{Problem, Scan, Skipped};
use imgtool_analysis::report::listing::SCHEMA;
use imgtool_analysis::report::support::{self, Counts, KernelTotals, SupportRow};
use imgtool_analysis::runtime::device::{self, Device};
use imgtool_analysis::runtime::select::{Judge, Registry};
use imgtool_base::prose::{counted, grouped, some_of};
use imgtool_images::model::{Vendor, file_name};
use indexmap::IndexSet;

/// The width at which the names of a group's GPUs go on to another line.
const NAMES_WIDTH: usize = 36;
const PRODUCTS_SHOWN: usize = 2;

/// Count the kernels that run on each GPU: natively, by JIT, or not at all
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  imgtool support dist/*.whl                     On every built-in GPU
  imgtool support lib.so --for B580,pvc,sm_90
  imgtool support dist/*.whl --driver 12.4       With this NVIDIA driver
  imgtool support dist/*.whl --format markdown   For a README

Exit status:
  0  The kernels were counted, whatever the counts
  1  There is no SYCL, CUDA or HIP kernel
  2  Bad usage, or damaged or unread input")]
pub(crate) struct Opts {
    #[command(flatten)]
    paths: Paths,
    /// Only these devices, or those in a file from `devices --json`
    #[arg(long = "for", value_name = "NAME")]
    described: Vec<String>,
    #[command(flatten)]
    driver: DriverFlag,
    /// `markdown` suits a README
    #[arg(long, value_enum, default_value = "text")]
    format: TextFormat,
    /// Exit 0 although files that might hold device code were not read
    #[arg(long)]
    allow_skipped: bool,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    filters: Filters,
}

/// The output of `support`.
#[derive(serde::Serialize, schemars::JsonSchema)]
pub(crate) struct SupportJson<'a> {
    schema: u32,
    kernels: usize,
    not_counted: usize,
    devices: &'a [SupportRow<'a>],
    errors: &'a [Problem],
    skipped: &'a [Skipped],
}

pub(crate) fn run(opts: Opts, ui: &mut Ui) -> CommandResult<Exit> {
    let mut devices =
        if opts.described.is_empty() { device::built_in_gpus() } else { device::describe_all(&opts.described)? };
    opts.driver.apply(&mut devices)?;
    let mut scan = opts.paths.scan_as_loaded(ui);
    restore_extracted(&mut scan, ui);
    let wanted = opts.filters.filter().apply_keeping_dependencies(&mut scan)?;
    verify(&mut scan, |_| true, ui);
    let registry = Registry::of_judged(&scan);
    let is_wanted = |name: &str| wanted.as_ref().is_none_or(|wanted| wanted.contains(name));
    let rows: Vec<SupportRow> = with_progress("counting", |progress| {
        let judge = Judge::new(&registry, opts.selection.options(), is_wanted);
        progress.expect(devices.len() as u64);
        judge.on_each(&devices, |device, verdicts| {
            progress.advance(1);
            SupportRow::new(device, &verdicts)
        })
    });
    let KernelTotals { counted: kernels, not_counted } = KernelTotals::new(&scan, &registry, is_wanted);

    if kernels == 0 && scan.images().next().is_some() {
        ui.note("there are no kernels that a SYCL, CUDA or HIP runtime would load");
    }
    if ui.json {
        let (errors, skipped) = (&scan.errors, &scan.skipped);
        ui.print_json(&SupportJson { schema: SCHEMA, kernels, not_counted, devices: &rows, errors, skipped })?;
    } else if kernels > 0 {
        match opts.format {
            TextFormat::Text => print_text(&rows, kernels, ui)?,
            TextFormat::Markdown => print_markdown(&rows, ui)?,
        }
        print_remarks(&rows, &registry, ui)?;
        print_omissions(&scan, not_counted, ui)?;
    }
    if !scan.skipped.is_empty() && !opts.allow_skipped {
        return Ok(ui.fail("files that might hold device code were not read; unpack them, or pass --allow-skipped"));
    }
    Ok(Exit::from(kernels > 0))
}

/// Notes the input's problems in the table, which is often read apart from the log that has the errors.
fn print_omissions(scan: &Scan, not_counted: usize, ui: &mut Ui) -> CommandResult {
    let mut omissions = Vec::new();
    if not_counted > 0 {
        omissions.push(format!("{} that no SYCL, CUDA or HIP runtime loads", counted(not_counted, "kernel")));
    }
    if !scan.errors.is_empty() {
        omissions.push("input that is damaged or could not be read".to_owned());
    } else if !scan.skipped.is_empty() {
        omissions.push(format!("{} that might hold device code", counted(scan.skipped.len(), "file")));
    }
    if omissions.is_empty() {
        return Ok(());
    }
    ui.blank_line()?;
    ui.paragraph(YELLOW, "Not judged: ", omissions.join("; "))
}

/// Explains what the counts alone would misrepresent.
fn print_remarks(rows: &[SupportRow], registry: &Registry, ui: &mut Ui) -> CommandResult {
    const SHOWN: usize = 3;

    let mut remarks = Vec::new();
    if rows.iter().any(|row| row.counts.specialized > 0) {
        remarks.push("Specialized kernels are built for fewer GPUs than the rest of their library, and the host is taken to choose others.".to_owned());
    }
    let libraries = rows.iter().flat_map(|row| &row.files);
    let alternatives: IndexSet<&str> =
        libraries.filter_map(|library| Some([library.path, library.replaced_by?])).flatten().collect();
    if !alternatives.is_empty() {
        let names: Vec<&str> = alternatives.into_iter().map(file_name).collect();
        remarks.push(format!("Each GPU counts the best of these alternatives: {}.", some_of(&names, SHOWN)));
    }
    for library in registry.libraries().with_few_kernels() {
        let kernels = counted(library.kernel_names().len(), "kernel");
        remarks.push(format!("{} has only {kernels}, and may generate others at run time.", file_name(library.path)));
    }
    for remark in remarks {
        ui.blank_line()?;
        ui.paragraph(PLAIN, "", remark)?;
    }
    Ok(())
}

/// The columns of figures. The last two are shown only if some row has a value.
struct FigureColumns {
    has_specialized: bool,
    has_driver: bool,
}

impl FigureColumns {
    fn of(rows: &[SupportRow]) -> FigureColumns {
        FigureColumns {
            has_specialized: rows.iter().any(|row| row.counts.specialized > 0),
            has_driver: rows.iter().any(|row| min_driver(&row.counts).is_some()),
        }
    }

    /// Each title as text output has it, and as Markdown does.
    fn titles(&self) -> Vec<(&'static str, &'static str)> {
        let mut titles = vec![("NATIVE", "Native"), ("JIT", "JIT"), ("FAILS", "Fails"), ("UNKNOWN", "Unknown")];
        titles.extend(self.has_specialized.then_some(("SPECIALIZED", "Specialized")));
        titles.extend(self.has_driver.then_some(("DRIVER", "Driver")));
        titles
    }

    /// Unlike in JSON, the specialized kernels are not among those that fail, so that a row adds up.
    fn cells(&self, counts: &Counts) -> Vec<String> {
        let mut figures = vec![counts.native, counts.jit, counts.errors(), counts.unknown];
        figures.extend(self.has_specialized.then_some(counts.specialized));
        let mut cells: Vec<String> = figures.into_iter().map(|count| grouped(count as u64)).collect();
        cells.extend(self.has_driver.then(|| min_driver(counts).unwrap_or_default()));
        cells
    }
}

/// A driver's version says nothing where no kernel runs.
fn min_driver(counts: &Counts) -> Option<String> {
    counts.min_driver.filter(|_| counts.native + counts.jit > 0).map(String::from)
}

fn print_text(rows: &[SupportRow], kernels: usize, ui: &mut Ui) -> CommandResult {
    let figures = FigureColumns::of(rows);
    let columns: Vec<_> = figures.titles().into_iter().map(|(title, _)| Right(title)).chain([Left("GPUS")]).collect();
    let mut table = Table::new(&columns, "COMMONEST CAUSE").wrapping();
    for group in support::groups(rows) {
        let counts = &group[0].counts;
        let style = match counts {
            _ if counts.errors() > 0 => RED,
            Counts { unknown: 1.., .. } => YELLOW,
            Counts { jit: 1.., .. } => PLAIN,
            _ => GREEN,
        };
        // The figures and the cause stand on the group's first line.
        let mut first = Some((figures.cells(counts), commonest_cause(counts)));
        for names in lines_of_names(&group) {
            let (cells, cause) =
                first.take().unwrap_or_else(|| (vec![String::new(); columns.len() - 1], String::new()));
            table.styled_row(style, cells.into_iter().chain([names]), &cause);
        }
    }
    table.print(ui)?;
    ui.blank_line()?;
    ui.styled(DIM, format_args!("{}; `imgtool check --for NAME` names those that fail", counted(kernels, "kernel")))
}

fn lines_of_names(group: &[&SupportRow]) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for name in names(group) {
        match lines.last_mut() {
            Some(line) if line.len() + name.len() < NAMES_WIDTH => *line += &format!(", {name}"),
            _ => lines.push(name),
        }
    }
    lines
}

fn print_markdown(rows: &[SupportRow], ui: &mut Ui) -> CommandResult {
    let figures = FigureColumns::of(rows);
    let titles: Vec<&str> = figures.titles().into_iter().map(|(_, title)| title).collect();
    ui.painted(format_args!("| GPUs | {} | Commonest cause |", titles.join(" | ")))?;
    ui.painted(format_args!("|---|{}---|", "--:|".repeat(titles.len())))?;
    for group in support::groups(rows) {
        let counts = &group[0].counts;
        let names: Vec<String> = names(&group).iter().map(|name| escaped(name)).collect();
        let cause = escaped(&commonest_cause(counts));
        ui.painted(format_args!("| {} | {} | {cause} |", names.join("<br>"), figures.cells(counts).join(" | ")))?;
    }
    Ok(())
}

/// The GPUs of a group. If no kernel runs on any GPU of a vendor, that vendor takes one name, and not dozens.
fn names(group: &[&SupportRow]) -> Vec<String> {
    const VENDORS: [(Vendor, &str); 3] =
        [(Vendor::Nvidia, "NVIDIA"), (Vendor::Amd, "AMD"), (Vendor::IntelGpu, "Intel")];

    let is_of = |vendor, device: &Device| device.arch().is_some_and(|arch| arch.vendor() == vendor);
    let runs_nothing = |gpu: &Device| {
        group
            .iter()
            .any(|row| row.described.id == gpu.id && row.counts.native + row.counts.jit + row.counts.unknown == 0)
    };
    let built_in = device::built_in_gpus();
    let (mut rows, mut vendors) = (group.to_vec(), Vec::new());
    for (vendor, title) in VENDORS {
        if built_in.iter().filter(|gpu| is_of(vendor, gpu)).all(runs_nothing) {
            rows.retain(|row| !is_of(vendor, row.described));
            vendors.push(format!("every {title} GPU"));
        }
    }
    rows.into_iter().map(name).chain(vendors).collect()
}

/// `sm_80 (A100, A30, Ampere)`.
fn name(row: &SupportRow) -> String {
    let short = row.described.short_name();
    if row.products.is_empty() {
        return short;
    }
    format!("{short} ({})", row.products[..row.products.len().min(PRODUCTS_SHOWN)].join(", "))
}

fn commonest_cause(counts: &Counts) -> String {
    match &counts.causes[..] {
        [] => String::new(),
        [only] => only.cause.clone(),
        [first, ..] => format!("{} ({})", first.cause, grouped(first.count as u64)),
    }
}
