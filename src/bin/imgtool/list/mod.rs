//! `imgtool list`

pub(crate) mod describe;
mod overview;
mod resources;
mod rows;

use crate::args::{Filters, KernelSet, Paths, Unregistered, one_of};
use crate::ui::{BOLD, CommandResult, Exit, Ui, with_progress};
use imgtool::{File, Scan};
use imgtool_analysis::report::baseline;
use imgtool_analysis::report::listing::Listing;
use imgtool_base::prose::elide;
use imgtool_images::input::scan::{ScanDepth, UnregisteredSearch};
use imgtool_images::model::Figure;
use rows::{Kernels, PathColumn, Rows, Spelling};

/// Show what device code is in each file
#[derive(clap::Args)]
#[command(
    visible_alias = "ls",
    after_help = "\
Examples:
  imgtool list app                     A summary by target; a small file shows its images too
  imgtool list dpnp.whl                Every library in a wheel, without unpacking it
  imgtool list lib.so --images --esimd One row for each ESIMD image
  imgtool list lib.so --kernels -k gemm
  imgtool list lib.so --resources      What each kernel costs, the worst spills first
  imgtool list dist/ --baseline > device-code.json

Exit status:
  0  Images were found
  1  There are none, or none that passes the filters
  2  Bad usage, or unreadable or damaged input"
)]
pub(crate) struct Opts {
    #[command(flatten)]
    paths: Paths,
    #[command(flatten)]
    unregistered: Unregistered,
    /// Show a row for each image
    #[arg(long)]
    images: bool,
    /// Show a row for each kernel of each image; in a pipe, with full names
    #[arg(long)]
    kernels: bool,
    /// Show the registers, spills and memory of each kernel on each architecture
    #[arg(long, conflicts_with_all = ["images", "kernels"])]
    resources: bool,
    /// Put the largest of this first [default: spill_bytes]
    #[arg(long, value_name = "FIELD", value_parser = one_of::<Figure>(), requires = "resources")]
    sort: Option<Figure>,
    /// Write what `diff` needs, sorted and with a line for each kernel, to keep in version control
    #[arg(long, conflicts_with_all = ["images", "kernels", "resources"])]
    baseline: bool,
    /// Show names as they are in the file
    #[arg(long)]
    mangled: bool,
    #[command(flatten)]
    filters: Filters,
}

pub(crate) fn run(opts: Opts, ui: &mut Ui) -> CommandResult<Exit> {
    // `diff` compares all the code that a file has.
    let search = if opts.baseline { UnregisteredSearch::List } else { opts.unregistered.search() };
    let depth = if opts.resources && !ui.json { ScanDepth::Resources } else { ScanDepth::Kernels };
    let mut scan = opts.paths.scan_to_depth(search, depth, ui);
    let wanted = opts.filters.apply(&mut scan, ui);
    let has_images = scan.images().next().is_some();
    if opts.baseline {
        let mut listing = with_progress("hashing", |progress| Listing::new(&scan, progress));
        ui.report(&listing.errors[scan.errors.len()..]);
        baseline::remove_local_folders(&mut listing, &opts.paths.paths);
        ui.print_json(&with_progress("sorting", |_| baseline::write(&listing)))?;
        // The process is about to end, which frees a large listing sooner than dropping it does.
        std::mem::forget(listing);
    } else if ui.json {
        let (detail, all_parts) = Default::default();
        let listing = with_progress("hashing", |progress| Listing::for_writing(&scan, detail, &all_parts, progress));
        ui.report(&listing.errors[scan.errors.len()..]);
        ui.print_json(&listing)?;
    } else if has_images {
        print(&opts, &scan, &wanted, ui)?;
    }
    Ok(Exit::from(has_images))
}

fn print(opts: &Opts, scan: &Scan, wanted: &KernelSet, ui: &mut Ui) -> CommandResult {
    let files: Vec<&File> = scan.files.iter().filter(|file| !file.images.is_empty()).collect();
    // Piped output is often searched with grep, so it has whole names.
    ui.full_names |= opts.kernels && !ui.is_terminal();
    let paths = PathColumn::new(&files, ui);

    // Rows that go to a pipe are for a script, which has no use for a title.
    let is_for_script = !ui.is_terminal() && (opts.images || opts.kernels || opts.resources);
    match files[..] {
        [file] if !is_for_script => describe::heading(file, ui)?,
        _ if !paths.prefix.is_empty() => {
            ui.styled(BOLD, elide(paths.prefix, ui.name_width(ui.available_width(0, 0))))?
        }
        _ => {}
    }

    let spelling = if opts.mangled { Spelling::Mangled } else { Spelling::Demangled };
    let rows = Rows { scan, wanted, spelling, paths };
    if opts.resources {
        resources::print(&rows, &opts.filters.filter(), opts.sort.unwrap_or(Figure::SpillBytes), ui)
    } else if opts.kernels {
        rows.print_kernels(ui)
    } else if opts.images {
        rows.print_images(Kernels::First, ui)
    } else {
        overview::print(&files, &rows, &opts.filters, ui)
    }
}
