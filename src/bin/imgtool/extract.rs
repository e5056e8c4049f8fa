//! `imgtool extract`

use crate::args::{DeviceFlags, Filters, Paths, Selection, Unregistered, one_of};
use crate::ui::{CommandResult, Exit, Ui, with_progress};
use clap::ValueHint;
use imgtool::Scan;
use imgtool_analysis::report::extract::{
    self, Existing, ExtractOptions, ExtractTotals, MANIFEST, Names, Naming, Receipt,
};
use imgtool_analysis::report::listing::{Detail, ImageJson, Listing};
use imgtool_analysis::runtime::select::{self, Choice, Registry};
use imgtool_base::prose::counted;
use imgtool_images::input::filter::Filter;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

/// Write the images to a folder, decompressed, with a manifest.json
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  imgtool extract app -o out
  imgtool extract lib.so -o out --no-manifest          The files alone, which is faster
  imgtool extract lib.so -o out --arch sm_90 --unpack  Its PTX and cubins, beside each fatbin
  imgtool extract app -o out --names runtime           What SYCL_DUMP_IMAGES=1 would write
  imgtool extract app -o out -k Gemm --for pvc         The runtime's choice, and what it links

Exit status:
  0  Images were written
  1  There are none, or none that passes the filters
  2  Bad usage, unreadable or damaged input, or a failed write")]
pub(crate) struct Opts {
    #[command(flatten)]
    paths: Paths,
    #[command(flatten)]
    unregistered: Unregistered,
    /// The folder to write to; it is made if it is missing
    #[arg(short, long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    output: PathBuf,
    /// How to name the files
    #[arg(long, value_parser = one_of::<Naming>(), default_value = "descriptive", value_name = "STYLE")]
    names: Naming,
    /// Keep compressed images compressed
    #[arg(long)]
    stored: bool,
    /// Also write the parts of each fatbin, bundle and multi-device archive, and the SPIR-V inside Intel GPU code; with --arch, only those for it
    #[arg(long)]
    unpack: bool,
    /// Write the files alone, which is faster; `run` and `select` need the manifest for their properties
    ///
    /// No code is hashed or checked in depth, and --json prints only what was written. A folder that has a
    /// manifest.json is refused, since that would not describe the new files; --force removes it.
    #[arg(long)]
    no_manifest: bool,
    /// Replace files that exist, unless they are inputs
    #[arg(short, long)]
    force: bool,
    #[command(flatten)]
    device: DeviceFlags,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    filters: Filters,
}

impl Opts {
    fn options<'a>(&self, filter: &'a Filter) -> ExtractOptions<'a> {
        ExtractOptions {
            stored: self.stored,
            unpack: self.unpack.then_some(filter),
            existing: Existing::from_force(self.force),
        }
    }
}

pub(crate) fn run(opts: Opts, ui: &mut Ui) -> CommandResult<Exit> {
    let mut scan = opts.paths.scan_searching(opts.unregistered.search(), ui);
    let names = Names::new(&scan, opts.names);
    if opts.device.is_given() {
        let chosen = chosen_images(&opts, &scan, ui)?;
        scan.retain(|file, image| chosen.contains(&(file, image.index)));
    } else {
        opts.filters.apply(&mut scan, ui);
    }
    let totals = if opts.no_manifest {
        extract_without_manifest(&opts, &scan, &names, ui)?
    } else {
        extract_with_manifest(&opts, &scan, &names, ui)?
    };
    Ok(Exit::from(totals.images > 0))
}

fn extract_without_manifest(opts: &Opts, scan: &Scan, names: &Names, ui: &mut Ui) -> CommandResult<ExtractTotals> {
    let folder = &opts.output;
    let has_images = scan.images().next().is_some();
    let filter = opts.filters.filter();
    let options = opts.options(&filter);
    let receipt = if has_images {
        with_progress("writing", |progress| extract::without_manifest(scan, names, folder, options, progress))?
    } else {
        Receipt::empty(scan)
    };
    ui.report(&receipt.errors[scan.errors.len()..]);
    if receipt.removed_manifest {
        ui.note(format_args!("removed {}, which would not describe the new files", folder.join(MANIFEST).display()));
    }
    let totals = ExtractTotals::of_receipt(&receipt);
    note_left_out(&totals, opts.names, ui);
    if ui.json {
        ui.print_json(&receipt)?;
    } else if has_images {
        ui.line(format_args!("wrote {totals} to {}", folder.display()))?;
    }
    Ok(totals)
}

fn extract_with_manifest(opts: &Opts, scan: &Scan, names: &Names, ui: &mut Ui) -> CommandResult<ExtractTotals> {
    let filter = opts.filters.filter();
    let options = opts.options(&filter);
    let (manifest, totals) = write_with_manifest(scan, names, &opts.output, options, ui)?;
    note_left_out(&totals, opts.names, ui);
    if ui.json {
        ui.print_json(&manifest)?;
    } else if scan.images().next().is_some() {
        ui.line(format_args!("wrote {totals} and {MANIFEST} to {}", opts.output.display()))?;
    }
    Ok(totals)
}

/// Extracts all of `scan`. With no images in it, nothing is written.
pub(crate) fn write_with_manifest(
    scan: &Scan,
    names: &Names,
    folder: &Path,
    options: ExtractOptions,
    ui: &mut Ui,
) -> CommandResult<(Listing<ImageJson>, ExtractTotals)> {
    if scan.images().next().is_none() {
        return Ok((Listing::for_writing(scan, Detail::default(), &Filter::default(), &()), ExtractTotals::default()));
    }
    let (manifest, totals) =
        with_progress("writing", |progress| extract::with_manifest(scan, names, folder, options, progress))?;
    ui.report(&manifest.errors[scan.errors.len()..]);
    Ok((manifest, totals))
}

fn note_left_out(totals: &ExtractTotals, naming: Naming, ui: &mut Ui) {
    if naming == Naming::Runtime && totals.left_out > 0 {
        ui.note(format_args!("left out {} that the runtime does not dump", counted(totals.left_out, "image")));
    }
}

/// The file's number and the index of each image that the runtime would use for the wanted kernel, or for all.
fn chosen_images(opts: &Opts, scan: &Scan, ui: &mut Ui) -> CommandResult<HashSet<(usize, usize)>> {
    let filter = opts.filters.filter();
    let registry = Registry::filtered(scan, &filter);
    let kernels = if filter.kernels.is_empty() {
        registry.all_kernels(scan, &filter)
    } else {
        registry.one_kernel(scan, &filter)?.map(|kernel| vec![kernel])
    };
    let device = opts.device.resolve(&registry)?;
    let (kernels, device) = match (kernels, device) {
        (Ok(kernels), Ok(device)) => (kernels, device),
        (Err(cause), _) | (_, Err(cause)) => {
            ui.note(cause);
            return Ok(HashSet::new());
        }
    };

    let mut chosen = HashSet::new();
    let mut first_diagnostic = None;
    for kernel in kernels {
        let choice = select::select(&registry, kernel, &device, opts.selection.options());
        chosen.extend(choice.images().map(|image| image.key()));
        if first_diagnostic.is_none() && !choice.is_workable() {
            first_diagnostic = Some(why_unworkable(&choice));
        }
    }
    if let Some(diagnostic) = first_diagnostic {
        ui.note(diagnostic);
    }
    Ok(chosen)
}

fn why_unworkable(choice: &Choice) -> String {
    if choice.selected().is_some() { choice.warnings().join("; ") } else { choice.reason.clone() }
}
