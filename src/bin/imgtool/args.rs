//! Arguments that several commands share.

use crate::ui::{Ui, with_progress};
use clap::{Args, ValueHint};
use imgtool::Scan;
use imgtool::internal::base::prose::printable;
use imgtool::internal::input::filter::Filter;
use std::collections::HashSet;
use std::mem::ManuallyDrop;
use std::ops::RangeInclusive;
use std::path::PathBuf;

#[derive(Args)]
pub struct Paths {
    /// Executables, libraries, objects, archives, SYCLBINs, bare images, wheels, zips or folders
    ///
    /// A member is named `archive!member`, and `-` is standard input.
    #[arg(required = true, value_name = "PATH", value_hint = ValueHint::AnyPath)]
    pub paths: Vec<PathBuf>,
}

impl Paths {
    /// Reads the paths, and says on standard error what is damaged or has no images.
    ///
    /// The scan is never freed: for a large library that takes a tenth as long as reading it.
    pub fn scan(&self, ui: &mut Ui) -> ManuallyDrop<Scan> {
        self.scan_quietly(ui, false)
    }

    /// With `expects_host_files`, a file without images is nothing to remark on.
    pub fn scan_quietly(&self, ui: &mut Ui, expects_host_files: bool) -> ManuallyDrop<Scan> {
        let scan = with_progress("reading", |progress| Scan::with_progress(&self.paths, progress));
        ui.report(&scan.errors);
        for file in scan.files.iter().filter(|file| file.images.is_empty() && !expects_host_files) {
            let reason = file.note.as_ref().map_or(String::new(), |note| format!(": {note}"));
            ui.note(printable(&format!("{}: no device images{reason}", file.path)));
        }
        if scan.files.is_empty() && scan.errors.is_empty() {
            let paths: Vec<_> = self.paths.iter().map(|path| path.to_string_lossy()).collect();
            ui.note(printable(&format!("no device images in {}", paths.join(", "))));
        }
        ManuallyDrop::new(scan)
    }
}

/// Gives extracted images their properties back, from the manifest beside them.
pub fn restore_extracted(scan: &mut Scan, ui: &mut Ui) {
    for note in imgtool::internal::report::extract::restore(scan) {
        ui.note(printable(&note));
    }
}

#[derive(Args)]
#[command(next_help_heading = "Filters")]
pub struct Filters {
    /// Only images for this target: spir64, spir64_gen, spir64_x86_64, nvptx64, amdgcn
    #[arg(short, long, value_delimiter = ',')]
    target: Vec<String>,
    /// Only images with code for this architecture, such as sm_80, pvc or gfx90a
    #[arg(long, value_delimiter = ',')]
    arch: Vec<String>,
    /// Only this kernel: its mangled name, else its source name, else a part of either
    #[arg(short, long)]
    kernel: Vec<String>,
    /// Only the images with these indexes, such as 3 or 0,10-19
    #[arg(short, long, value_parser = index_ranges)]
    index: Vec<Indexes>,
    /// Only ESIMD images
    #[arg(long)]
    esimd: bool,
}

/// An alias keeps clap from taking one list for a repeated flag.
type Indexes = Vec<RangeInclusive<usize>>;

fn index_ranges(list: &str) -> Result<Indexes, imgtool::Error> {
    // Indexes that are pasted from the names of extracted files have leading zeros too, but all of one length.
    let first_length = list.find([',', '-']).unwrap_or(list.len());
    if list.split(',').any(|item| item.len() == 3 && item.len() > first_length) {
        imgtool::internal::base::prose::refuse_thousands(list)?;
    }
    list.split(',')
        .map(|item| index_range(item).map_err(|cause| imgtool::Error::new(imgtool::ErrorKind::Usage, cause)))
        .collect()
}

fn index_range(typed: &str) -> Result<RangeInclusive<usize>, &'static str> {
    let (first, last) = typed.split_once('-').unwrap_or((typed, typed));
    match [first, last].map(|number| number.trim().trim_start_matches('#').parse()) {
        [Ok(first), Ok(last)] if first <= last => Ok(first..=last),
        _ => Err("expected an index such as 3, or a range such as 10-19"),
    }
}

/// The kernels that `--kernel` names.
pub struct Wanted(Option<HashSet<String>>);

impl Wanted {
    pub fn contains(&self, kernel: &str) -> bool {
        self.0.as_ref().is_none_or(|wanted| wanted.contains(kernel))
    }
}

impl Filters {
    pub fn filter(&self) -> Filter {
        let Filters { target, arch, kernel, index, esimd } = self;
        Filter {
            targets: target.clone(),
            archs: arch.clone(),
            kernels: kernel.clone(),
            indexes: index.concat(),
            esimd: *esimd,
        }
    }

    /// Drops the images that do not pass, and says why if none is left.
    pub fn apply(&self, scan: &mut Scan, ui: &mut Ui) -> Wanted {
        Wanted(self.filter().apply(scan).map_err(|advice| ui.note(advice)).unwrap_or_default())
    }
}
