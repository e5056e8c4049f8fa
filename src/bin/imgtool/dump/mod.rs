//! `imgtool dump`

mod code;
mod render;
pub(crate) mod wgsl;

use crate::args::{Filters, KernelSet, Paths};
use crate::list::describe;
use crate::ui::{CommandResult, DIM, Exit, Ui, with_progress};
use imgtool::{File, Format, Image, Problem, Scan};
use imgtool_analysis::report::listing::{Detail, ImageEntry, Listing};
use imgtool_analysis::report::split;
use imgtool_analysis::runtime::select::{ImageRef, Registry};
use imgtool_base::parallel::SmallTasks;
use imgtool_images::input::scan::Progress;
use imgtool_launch::usage::Usages;
use rayon::prelude::*;
use std::sync::Mutex;

const IMAGES_PER_THREAD: usize = 128;
/// Code is many times as large as its image, so that of a larger image is printed as it is made.
const MAX_RENDERED_AT_ONCE: u64 = 128 << 10;

/// Show everything about each image: properties decoded, and kernel signatures
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  imgtool dump app -k VecAdd           The images that hold one kernel
  imgtool dump lib.so -i 12 --code     One image, with its SPIR-V assembly or PTX
  imgtool dump lib.so --arch sm_90     Of each image, only the parts for sm_90
  imgtool dump app -i 1 --code-only    Text to edit and assemble, for `run --image`
  imgtool dump kernels.syclbin --json

Exit status:
  0  Images were found
  1  There are none, or none that passes the filters, or --wgsl refused a kernel
  2  Bad usage, or unreadable or damaged input")]
pub(crate) struct Opts {
    #[command(flatten)]
    paths: Paths,
    /// Add each image's SPIR-V assembly or PTX
    #[arg(long)]
    code: bool,
    /// Print only the code of one image, as spirv-as or ptxas takes it
    #[arg(long, conflicts_with_all = ["code", "wgsl"])]
    code_only: bool,
    /// Print only each spir64 kernel as the WGSL that `run --device wgpu:*` would make of it
    #[arg(long, conflicts_with = "code")]
    wgsl: bool,
    #[command(flatten)]
    filters: Filters,
}

impl Opts {
    fn detail(&self, ui: &Ui) -> Detail {
        Detail { properties: true, code: self.code, is_for_text: !ui.json }
    }
}

pub(crate) fn run(opts: Opts, ui: &mut Ui) -> CommandResult<Exit> {
    let mut scan = opts.paths.scan(ui);
    let wanted = opts.filters.apply(&mut scan, ui);
    if opts.wgsl {
        return ui.with_progress_if_redirected("translating", |ui, _| wgsl::wgsl(&scan, &wanted, ui));
    }
    let filter = opts.filters.filter();
    if opts.code_only {
        return code::print(&scan, &filter, ui);
    }
    if ui.json {
        let detail = opts.detail(ui);
        let listing = with_progress("reading", |progress| Listing::for_writing(&scan, detail, &filter, progress));
        ui.report(&listing.errors[scan.errors.len()..]);
        ui.with_progress_if_redirected("writing", |ui, _| ui.print_json(&listing))?;
    } else {
        ui.with_progress_if_redirected("writing", |ui, progress| print_files(&scan, &opts, &wanted, progress, ui))?;
    }
    Ok(Exit::from(scan.images().next().is_some()))
}

fn print_files(scan: &Scan, opts: &Opts, wanted: &KernelSet, progress: &dyn Progress, ui: &mut Ui) -> CommandResult {
    progress.expect(scan.images().map(|(_, image)| image.size).sum());
    let (registry, filter) = (Registry::new(scan), opts.filters.filter());
    let has_all_targets = filter.targets.is_empty() && filter.archs.is_empty() && filter.indexes.is_empty();
    let usages =
        Vec::from_iter((0..rayon::current_num_threads()).map(|_| Mutex::new(Usages::new(&registry, has_all_targets))));
    for (number, file) in scan.files.iter().filter(|file| !file.images.is_empty()).enumerate() {
        if number > 0 {
            ui.blank_line()?;
        }
        print_file(file, opts, wanted, &usages, progress, ui)?;
    }
    Ok(())
}

/// Prints a few images at a time, so that a pager has something to show at once. `usages` has one for each thread.
fn print_file<'a>(
    file: &'a File,
    opts: &Opts,
    wanted: &KernelSet,
    usages: &[Mutex<Usages<'_, 'a>>],
    progress: &dyn Progress,
    ui: &mut Ui,
) -> CommandResult {
    describe::heading(file, ui)?;
    if let Some(runtime) = file.runtime() {
        ui.paragraph(DIM, "runtime: ", runtime)?;
    }
    // The code split can be inferred only from all of the images.
    if opts.filters.is_empty() {
        for words in split::describe(&split::of(file)) {
            ui.paragraph(DIM, "split: ", words)?;
        }
    }
    let filter = opts.filters.filter();
    for images in file.images.chunks(IMAGES_PER_THREAD * usages.len()) {
        let render = |image: &'a Image| {
            let (mut entry, new_damage) = ImageEntry::new(image, opts.detail(ui), |_, _| Ok(()));
            entry.narrow(image, &filter);
            let is_small = image.format == Format::Spirv && image.size <= MAX_RENDERED_AT_ONCE;
            let text = ui.render(|ui| {
                ui.blank_line()?;
                render::facts(image, &entry, ui)?;
                let usages = &usages[rayon::current_thread_index().unwrap_or(0)];
                render::kernels(ImageRef { file, image }, &entry, wanted, usages, ui)?;
                render::functions(&entry, ui)?;
                render::properties(image, wanted, ui)?;
                if opts.code && is_small { render::code(image, &entry, ui) } else { Ok(()) }
            });
            ((opts.code && !is_small).then_some(entry), new_damage, text)
        };
        let rendered: Vec<_> = images.par_iter().in_small_tasks().map(render).collect();
        for (image, (entry, new_damage, text)) in images.iter().zip(rendered) {
            if let Some(error) = new_damage {
                ui.report(&[Problem::new(&file.path, Some(image.index), &error)]);
            }
            ui.verbatim(&text?)?;
            if let Some(entry) = entry {
                render::code(image, &entry, ui)?;
            }
            progress.advance(image.size);
        }
    }
    Ok(())
}
