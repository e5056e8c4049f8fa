//! The images in the files that the program has loaded.

use imgtool_base::sys::procfs;
use imgtool_images::input::scan::Scan;
use imgtool_images::model::image::Image;
use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::PathBuf;

/// The files of all processes so far. Each is read once.
#[derive(Default)]
pub(super) struct LoadedFiles {
    read: HashSet<PathBuf>,
    /// Only the scans that found images.
    scans: Vec<Scan>,
}

impl LoadedFiles {
    /// Reads what a process has loaded since it was last looked at.
    pub(super) fn update(&mut self, process: u64) {
        let mut paths = procfs::mapped_code(OsStr::new(&process.to_string()));
        paths.retain(|path| !self.read.contains(path));
        paths.dedup();
        let scan = Scan::with_progress(&paths, &());
        self.read.extend(paths);
        if scan.images().next().is_some() {
            self.scans.push(scan);
        }
    }

    /// A number that changes whenever images are added.
    pub(super) fn version(&self) -> usize {
        self.scans.len()
    }

    pub(super) fn kernels(&self) -> impl Iterator<Item = &String> {
        self.scans.iter().flat_map(Scan::images).flat_map(|(_, image)| &image.kernels)
    }

    /// The image that has this code, with the name of its file.
    pub(super) fn origin(&self, code: &[u8]) -> Option<(String, Image)> {
        let is_it = |image: &Image| image.size == code.len() as u64 && image.data().is_ok_and(|data| *data == *code);
        let (file, image) = self.scans.iter().flat_map(Scan::images).find(|(_, image)| is_it(image))?;
        Some((file.name().to_owned(), image.clone()))
    }
}
