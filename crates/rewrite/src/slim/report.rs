//! What `slim` has done, as `--json` prints it.

use super::SlimOptions;
use crate::Destination;
use crate::elf::ElfFile;
use imgtool_analysis::report::diff::OldAndNew;
use imgtool_analysis::runtime::device::CudaVersion;
use imgtool_base::prose::some_of;
use imgtool_base::sys::names::text_of;
use imgtool_base::{Result, bail};
use imgtool_images::model::{File, SCHEMA};
use schemars::JsonSchema;
use serde::{Serialize, Serializer};
use std::collections::BTreeSet;
use std::fmt;

/// The output of `slim`.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct SlimReport {
    pub schema: u32,
    /// The path that was written.
    pub output: String,
    /// The bytes on disk: of the file, of the wheel as a zip, or of all the files in the folder.
    pub old: u64,
    pub new: u64,
    /// The bytes of all the files, with those of a wheel unpacked.
    pub installed: OldAndNew,
    /// Their bytes in a zip. For anything but a wheel, this is estimated from a sample.
    pub zipped: OldAndNew,
    pub zipped_is_exact: bool,
    /// What the output needs that the input did not.
    pub needs: BTreeSet<Requirement>,
    /// The GPUs and architectures that were named, and that the input has no code for.
    pub without_code: Vec<String>,
    /// The files that have device code, or may have.
    pub files: Vec<FileReport>,
}

/// What became of one file.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct FileReport {
    pub path: String,
    /// Its installed size.
    pub old: u64,
    pub new: u64,
    pub zipped: OldAndNew,
    /// How many images have other bytes, including those that have lost all their code.
    pub changed_images: usize,
    pub removed_images: usize,
    /// The bytes of its data that are in no image. They may be device code in a form that imgtool does not read.
    pub unseen: u64,
    /// The section that has the most of those.
    pub unseen_section: Option<String>,
    /// The images that could have been smaller, but are not safe to change.
    pub left: Vec<LeftImage>,
    /// The runtime that it needs, if `--compress` has left its code plain because that reads no compressed code.
    pub old_runtime: Option<String>,
    /// Why it was copied as it is, if it cannot be rewritten at all.
    pub copied: Option<String>,
    #[serde(skip)]
    pub(super) requirements: BTreeSet<Requirement>,
    /// The user's GPUs, and architectures to drop, that it has code for.
    #[serde(skip)]
    pub(super) served: BTreeSet<String>,
}

/// An image that stays as it is.
#[derive(Debug, Serialize, JsonSchema)]
pub struct LeftImage {
    pub index: usize,
    pub bytes: u64,
    pub reason: String,
}

/// What reads code that `--compress` has compressed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, JsonSchema)]
#[schemars(with = "String")]
pub enum Requirement {
    SyclZstd,
    CudaZstd,
    HipCompression,
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Requirement::SyclZstd => {
                f.write_str("a SYCL runtime that is built with zstd, as oneAPI is from 2025.0.4 on")
            }
            Requirement::CudaZstd => {
                write!(f, "an NVIDIA driver for {} or later", CudaVersion::FIRST_WITH_ZSTD.title())
            }
            Requirement::HipCompression => f.write_str("ROCm 6.2 or later"),
        }
    }
}

impl Serialize for Requirement {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl FileReport {
    pub(super) fn unchanged(path: &str, size: u64) -> FileReport {
        FileReport { path: path.to_owned(), old: size, new: size, ..FileReport::default() }
    }

    pub(super) fn installed(&self) -> OldAndNew {
        OldAndNew { old: self.old, new: self.new }
    }

    pub(super) fn count_unseen(&mut self, elf: &ElfFile, file: &File) {
        let mut largest = 0;
        for (name, range) in elf.data_sections() {
            let images = file.images.iter().filter(|image| range.contains(&image.offset));
            let unseen = (range.end - range.start).saturating_sub(images.map(|image| image.stored_size()).sum());
            self.unseen += unseen;
            if unseen > largest {
                (largest, self.unseen_section) = (unseen, Some(name.into_owned()));
            }
        }
    }
}

impl SlimReport {
    pub(super) fn of_file(file: FileReport) -> SlimReport {
        let (old, new, installed, zipped) = (file.old, file.new, file.installed(), file.zipped);
        SlimReport { old, new, installed, zipped, files: vec![file], ..SlimReport::default() }
    }

    /// Fills in what follows from all the files. Fails if `--for` has kept no code, since that output would run nowhere.
    pub(super) fn concluded(mut self, output: &Destination, options: &SlimOptions) -> Result<SlimReport> {
        self.schema = SCHEMA;
        self.needs = self.files.iter().flat_map(|file| file.requirements.clone()).collect();
        self.output = text_of(output.path());
        let named = options.devices.iter().map(|device| &device.id).chain(&options.dropped_archs);
        let is_absent = |name: &&String| !self.files.iter().any(|file| file.served.contains(*name));
        self.without_code = named.filter(is_absent).cloned().collect();

        let gpus: Vec<&String> = options.devices.iter().map(|device| &device.id).collect();
        let has_lost_code = self.files.iter().any(|file| file.changed_images > 0);
        if !gpus.is_empty() && has_lost_code && gpus.iter().all(is_absent) {
            let gpus = some_of(&gpus, 4);
            bail!(
                Usage,
                "the input has no code for {gpus}, so its copy would run nowhere; `imgtool support` shows where it runs"
            );
        }
        Ok(self)
    }
}
