//! The inputs that a user names, and reading them.

use crate::ui::{Ui, with_progress};
use clap::{Args, ValueHint};
use imgtool::{Image, Scan};
use imgtool_analysis::report::extract;
use imgtool_base::prose::{printable, some_of};
use imgtool_images::input::scan::{ScanDepth, UnregisteredSearch};
use std::mem::ManuallyDrop;
use std::path::PathBuf;

/// The files to read.
#[derive(Args)]
pub(crate) struct Paths {
    /// Executables, libraries, objects, archives, SYCLBINs, bare images, packages or folders
    ///
    /// A package is a wheel, zip, tar, `.conda`, `.deb` or `.rpm`. A member is named `archive!member`, and `-` is standard input.
    #[arg(required = true, value_name = "PATH", value_hint = ValueHint::AnyPath)]
    pub paths: Vec<PathBuf>,
}

/// The flag that adds unregistered SPIR-V to the images.
#[derive(Args)]
pub(crate) struct Unregistered {
    /// Also find SPIR-V that lies in a file without being registered, which takes a read of every byte
    #[arg(long)]
    unregistered: bool,
}

impl Unregistered {
    pub(crate) fn search(&self) -> UnregisteredSearch {
        if self.unregistered { UnregisteredSearch::List } else { UnregisteredSearch::Skip }
    }
}

impl Paths {
    /// Reads the paths, and says on standard error what is damaged or has no images.
    pub(crate) fn scan(&self, ui: &mut Ui) -> ManuallyDrop<Scan> {
        self.scan_searching(UnregisteredSearch::Skip, ui)
    }

    /// Like [`Paths::scan`], with a search for unregistered SPIR-V.
    pub(crate) fn scan_searching(&self, search: UnregisteredSearch, ui: &mut Ui) -> ManuallyDrop<Scan> {
        self.scan_to_depth(search, ScanDepth::Kernels, ui)
    }

    /// Like [`Paths::scan_searching`], and reads more of each payload.
    pub(crate) fn scan_to_depth(
        &self,
        search: UnregisteredSearch,
        depth: ScanDepth,
        ui: &mut Ui,
    ) -> ManuallyDrop<Scan> {
        let scan = self.scan_quietly(search, depth, ui);
        note_files_without_images(&scan, ui);
        scan
    }

    /// Like [`Paths::scan`], with the libraries that their run paths lead to.
    pub(crate) fn scan_as_loaded(&self, ui: &mut Ui) -> ManuallyDrop<Scan> {
        let mut scan = self.scan_quietly(UnregisteredSearch::Skip, ScanDepth::Kernels, ui);
        if !add_libraries(&mut scan, ui) {
            note_files_without_images(&scan, ui);
        }
        scan
    }

    /// Like [`Paths::scan_as_loaded`], but prints no note for a file without images.
    pub(crate) fn scan_as_loaded_quietly(&self, ui: &mut Ui) -> ManuallyDrop<Scan> {
        let mut scan = self.scan_quietly(UnregisteredSearch::Skip, ScanDepth::Kernels, ui);
        add_libraries(&mut scan, ui);
        scan
    }

    /// Like [`Paths::scan`], but prints no note for a file without images.
    ///
    /// The scan is leaked, because for a large library, dropping it would add a tenth to the time.
    fn scan_quietly(&self, search: UnregisteredSearch, depth: ScanDepth, ui: &mut Ui) -> ManuallyDrop<Scan> {
        let scan = with_progress("reading", |progress| Scan::to_depth(&self.paths, search, depth, progress));
        ui.report(&scan.errors);
        ui.note_skipped(&scan.skipped);
        if scan.files.is_empty() && scan.errors.is_empty() {
            let paths: Vec<_> = self.paths.iter().map(|path| path.to_string_lossy()).collect();
            let part = if scan.skipped.is_empty() { "" } else { "the rest of " };
            ui.note(printable(&format!("no device images in {part}{}", paths.join(", "))));
        }
        ManuallyDrop::new(scan)
    }
}

fn note_files_without_images(scan: &Scan, ui: &mut Ui) {
    for file in scan.files.iter().filter(|file| file.images.is_empty()) {
        let message = match &file.note {
            Some(reason) => format!("{}: no device images: {reason}", file.path),
            None => format!("{}: no device images", file.path),
        };
        ui.note(printable(&message));
    }
}

/// Also reads the libraries on the files' run paths, and says so. Returns whether any of them has images.
fn add_libraries(scan: &mut Scan, ui: &mut Ui) -> bool {
    const SHOWN: usize = 4;

    let (files, errors) = (scan.files.len(), scan.errors.len());
    scan.follow_libraries();
    ui.report(&scan.errors[errors..]);
    let added: Vec<&str> = scan.files[files..].iter().map(|file| file.path.as_str()).collect();
    if !added.is_empty() {
        ui.note(printable(&format!("also read, by the run path: {}", some_of(&added, SHOWN))));
    }
    !added.is_empty()
}

/// Gives extracted images their properties back, from the manifest beside them.
pub(crate) fn restore_extracted(scan: &mut Scan, ui: &mut Ui) {
    for note in extract::restore(scan) {
        ui.note(printable(&note));
    }
}

/// Reads the whole code of some images, and reports their damage. A verdict on an image needs this first.
pub(crate) fn verify(scan: &mut Scan, is_wanted: impl Fn(&Image) -> bool + Sync, ui: &mut Ui) {
    let known = scan.errors.len();
    with_progress("verifying", |progress| scan.verify(is_wanted, progress));
    ui.report(&scan.errors[known..]);
}
