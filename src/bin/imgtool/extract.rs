//! `imgtool extract`

use crate::args::{Filters, Paths};
use crate::choosing::{Selection, Target};
use crate::ui::{Exit, Outcome, Ui, with_progress};
use crate::values::one_of;
use clap::ValueHint;
use imgtool::Scan;
use imgtool::internal::base::prose::{bytes, counted};
use imgtool::internal::report::extract;
use imgtool::internal::report::extract::{MANIFEST, Names, Naming, Options};
use imgtool::internal::report::listing::Listing;
use imgtool::internal::runtime::select;
use imgtool::internal::runtime::select::Registry;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

/// Write the images to a folder, decompressed, with a manifest.json
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  imgtool extract app -o out
  imgtool extract lib.so -o out -t nvptx64 --unpack    PTX and cubins beside each fatbin
  imgtool extract app -o out --names runtime           What SYCL_DUMP_IMAGES=1 would write
  imgtool extract app -o out -k Gemm --for pvc         The runtime's choice, and what it links

Exit status:
  0  Images were written
  1  There are none, or none that passes the filters
  2  Bad usage, unreadable or damaged input, or a failed write")]
pub struct Opts {
    #[command(flatten)]
    paths: Paths,
    /// The folder to write to; it is made if it is missing
    #[arg(short, long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    output: PathBuf,
    /// How to name the files
    #[arg(long, value_parser = one_of::<Naming>(), default_value = "descriptive", value_name = "STYLE")]
    names: Naming,
    /// Keep compressed images compressed
    #[arg(long)]
    stored: bool,
    /// Also write the parts of each fatbin, bundle and multi-device archive
    #[arg(long)]
    unpack: bool,
    /// Replace files that exist, unless they are inputs
    #[arg(short, long)]
    force: bool,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    filters: Filters,
}

pub fn run(opts: Opts, ui: &mut Ui) -> Outcome<Exit> {
    let mut scan = opts.paths.scan(ui);
    let names = Names::new(&scan, opts.names);
    if opts.target.is_given() {
        let chosen = chosen(&opts, &scan, ui)?;
        scan.retain(|file, image| chosen.contains(&(file, image.index)));
    } else {
        opts.filters.apply(&mut scan, ui);
    }
    let options = Options { stored: opts.stored, unpack: opts.unpack, force: opts.force };
    let manifest = write(&scan, &names, &opts.output, options, ui)?;
    let images = || manifest.files.iter().flat_map(|file| &file.images);
    let written: Vec<_> = images().filter(|image| image.file.is_some()).collect();
    if let (skipped @ 1.., Naming::Runtime) =
        (images().filter(|image| image.file.is_none() && image.damage.is_none()).count(), opts.names)
    {
        ui.note(format_args!("left out {} that the runtime does not dump", counted(skipped, "image")));
    }
    if ui.json {
        ui.print_json(&manifest)?;
    } else if images().next().is_some() {
        let size = bytes(written.iter().map(|image| if opts.stored { image.stored_size } else { image.size }).sum());
        let parts = written.iter().flat_map(|image| &image.parts).filter(|part| part.file.is_some()).count();
        let parts = if parts > 0 { format!(", {}", counted(parts, "part")) } else { String::new() };
        ui.line(format_args!(
            "wrote {} ({size}){parts} and {MANIFEST} to {}",
            counted(written.len(), "image"),
            opts.output.display()
        ))?;
    }
    let exit = (!written.is_empty()).into();
    std::mem::forget(manifest);
    Ok(exit)
}

/// The images that the runtime would use for the wanted kernels, or for all of them.
fn chosen(opts: &Opts, scan: &Scan, ui: &mut Ui) -> Outcome<HashSet<(usize, usize)>> {
    let filter = opts.filters.filter();
    let registry = Registry::filtered(scan, &filter);
    let kernels = match filter.kernels.is_empty() {
        true => registry.all_kernels(scan, &filter),
        false => registry.one_kernel(scan, &filter)?.map(|kernel| vec![kernel]),
    };
    let mut chosen = HashSet::new();
    match (kernels, opts.target.resolve(&registry)?) {
        (Err(cause), _) | (_, Err(cause)) => ui.note(cause),
        (Ok(kernels), Ok(device)) => {
            let choices: Vec<_> = kernels
                .iter()
                .map(|kernel| select::select(&registry, kernel, &device, opts.selection.options(false)))
                .collect();
            chosen.extend(choices.iter().flat_map(|choice| choice.images()).map(|at| at.key()));
            if let Some(choice) = choices.iter().find(|choice| !choice.is_workable()) {
                ui.note(if choice.selected().is_some() { choice.warnings().join("; ") } else { choice.reason.clone() });
            }
        }
    }
    Ok(chosen)
}

/// Extracts all of `scan`. With no images in it, nothing is written.
pub fn write(scan: &Scan, names: &Names, folder: &Path, options: Options, ui: &mut Ui) -> Outcome<Listing> {
    if scan.images().next().is_none() {
        return Ok(Listing::new(scan, Default::default(), &()));
    }
    let manifest = with_progress("writing", |progress| extract::extract(scan, names, folder, options, progress))?;
    ui.report(&manifest.errors[scan.errors.len()..]);
    Ok(manifest)
}
