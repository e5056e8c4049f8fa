//! Slims one file. Anything but a linked ELF file stays as it is.

use super::encode::{Encoded, Encoder};
use super::keep::{Keeper, Kept, is_named};
use super::report::{FileReport, LeftImage};
use super::{SlimOptions, same_code};
use crate::Destination;
use crate::elf::{self, ElfFile, Obstacle, Replacement, Rewrite, Site, record_format};
use crate::output::wrong_output;
use crate::payload::Payload;
use bytes::Bytes;
use foldhash::HashSet;
use imgtool_analysis::report::diff::OldAndNew;
use imgtool_analysis::report::size::{can_share_bytes, zipped_size_of};
use imgtool_analysis::runtime::select::needs::NeededParts;
use imgtool_base::parallel::SmallTasks;
use imgtool_base::sys::files::map;
use imgtool_base::{ErrorKind, Result, View};
use imgtool_images::format::container::{self, FileKind, ScanDepth};
use imgtool_images::format::host::{HostKind, is_linked_elf};
use imgtool_images::format::payload;
use imgtool_images::input::scan::{Progress, Scan};
use imgtool_images::model::{File, Image};
use rayon::prelude::*;
use std::borrow::Cow;
use std::fs;
use std::io::{self, Write};

/// A file without images is reported if it has this much data, which may be device code in a form of its own.
const LARGE_DATA: u64 = 16 << 20;
/// The windows that are sampled for a zipped size: of the host's bytes, and of the old and the new device code.
const ZIP_SAMPLE: u64 = 32;

/// What is to become of one file.
pub(super) struct Plan {
    data: Bytes,
    /// What is known before it is written.
    pub report: FileReport,
    /// Whether it is worth a line in the report of a wheel or a folder.
    pub is_notable: bool,
    change: Option<Change>,
}

struct Change {
    file: File,
    sites: Vec<Result<Site, Obstacle>>,
    rewrite: Rewrite,
}

/// What becomes of one image.
#[derive(Clone)]
struct Outcome {
    kept: Kept,
    encoded: Option<Encoded>,
}

impl Plan {
    /// For a file that the user named. It is an error if that is damaged, and it is always reported.
    pub(super) fn of_input(path: &str, data: Bytes, options: &SlimOptions, progress: &dyn Progress) -> Result<Plan> {
        let mut plan = Plan::of_member(path, data, options, progress)?;
        if is_linked_elf(&plan.data) && plan.change.is_none() {
            elf::read_images(path, &plan.data).map_err(|error| error.within(path))?;
        } else if plan.change.is_none() {
            plan.report.copied.get_or_insert_with(|| "it is not a linked ELF file, a wheel or a folder".to_owned());
        }
        Ok(plan)
    }

    /// For a file in a wheel or a folder. Only damage beside device code is an error, since packages ship broken test data.
    pub(super) fn of_member(path: &str, data: Bytes, options: &SlimOptions, progress: &dyn Progress) -> Result<Plan> {
        let size = data.len() as u64;
        let mut plan = Plan { report: FileReport::unchanged(path, size), is_notable: false, data, change: None };
        if is_linked_elf(&plan.data) {
            plan.add_change(options, progress).map_err(|error| error.within(path))?;
        } else {
            let scan = Scan::of_bytes(path.as_ref(), plan.data.clone(), &());
            if scan.images().any(|(file, _)| file.path != path && is_linked_elf(&file.data)) {
                plan.copy_because("its libraries are packed; unpack it, and slim the folder");
            } else if scan.images().next().is_some() {
                plan.copy_because("it has device code, but is not a linked ELF file");
            } else if let Some(skipped) = scan.skipped.first().filter(|_| scan.errors.is_empty()) {
                plan.copy_because(&skipped.reason);
            }
            plan.note_uses(scan.images().map(|(_, image)| image), options);
        }
        progress.advance(size);
        Ok(plan)
    }

    fn copy_because(&mut self, reason: impl ToString) {
        (self.report.copied, self.is_notable) = (Some(reason.to_string()), true);
    }

    /// Notes which of the user's GPUs and architectures have code here, so that a mistyped one is noticed.
    fn note_uses<'i>(&mut self, images: impl Iterator<Item = &'i Image>, options: &SlimOptions) {
        for image in images.filter(|image| image.contents.removed.is_none()) {
            for device in &options.devices {
                if !self.report.served.contains(&device.id) && !NeededParts::of(image, device).loaded.is_empty() {
                    self.report.served.insert(device.id.clone());
                }
            }
            let is_here = |name: &&String| image.contents.parts.all.iter().any(|part| is_named(part, name));
            self.report.served.extend(options.dropped_archs.iter().filter(is_here).cloned());
        }
    }

    fn add_change(&mut self, options: &SlimOptions, progress: &dyn Progress) -> Result<()> {
        let (file, errors) = container::read(
            FileKind::Host(HostKind::Elf),
            self.report.path.clone(),
            self.data.clone(),
            ScanDepth::Headers,
        );
        match elf::first_damage(&file, errors) {
            Some(damage) if !file.images.is_empty() => return Err(damage),
            Some(damage) => {
                self.copy_because(damage);
                return Ok(());
            }
            None => {}
        }
        self.note_uses(file.images.iter(), options);
        let parsed = ElfFile::parse(self.data.clone());
        if let Ok(elf) = &parsed {
            self.report.count_unseen(elf, &file);
        }
        self.is_notable = !file.images.is_empty() || self.report.unseen >= LARGE_DATA;
        if file.images.is_empty() {
            return Ok(());
        }
        let (sites, elf) = match parsed.and_then(|elf| Ok((elf::sites(&elf, &file)?, elf))) {
            Ok(both) => both,
            Err(error) if error.kind() == ErrorKind::Damaged => return Err(error),
            Err(reason) => {
                self.copy_because(reason);
                return Ok(());
            }
        };
        if options.compresses {
            let old_runtime = file.images.iter().find_map(|image| file.runtime_without_compression(image.offload));
            self.report.old_runtime = old_runtime.map(str::to_owned);
        }
        let outcomes = decide_all(&file, &sites, options, progress)?;
        self.report_outcomes(&file, &sites, &outcomes);
        let replacements = replacements(&file, &sites, outcomes);
        let rewrite = Rewrite::new(elf, &replacements)?;
        drop(replacements);
        if self.report.changed_images > 0 || rewrite.joins_duplicates {
            self.change = Some(Change { file, sites, rewrite });
        }
        Ok(())
    }

    fn report_outcomes(&mut self, file: &File, sites: &[Result<Site, Obstacle>], outcomes: &[Outcome]) {
        for ((image, site), Outcome { kept, encoded }) in file.images.iter().zip(sites).zip(outcomes) {
            let Some(encoded) = encoded else { continue };
            match site {
                Ok(_) => {
                    self.report.changed_images += 1;
                    self.report.removed_images += usize::from(*kept == Kept::Nothing);
                    self.report.requirements.extend(encoded.requirement);
                }
                Err(obstacle) => {
                    let (index, bytes) = (image.index, image.stored().len() as u64);
                    self.report.left.push(LeftImage { index, bytes, reason: obstacle.to_string() });
                }
            }
        }
    }

    pub(super) fn has_changes(&self) -> bool {
        self.change.is_some()
    }

    pub(super) fn write(&self, mut out: impl Write) -> io::Result<()> {
        match &self.change {
            Some(change) => change.rewrite.write(out),
            None => out.write_all(&self.data),
        }
    }

    /// Returns the images of the new file, if it has changed.
    pub(super) fn verify(&self, written: &Bytes, options: &SlimOptions) -> Result<Option<File>> {
        let Some(Change { file, sites, rewrite }) = &self.change else { return Ok(None) };
        let verified = rewrite.verify(file, written.clone()).and_then(|(new, successors)| {
            same_code::verify(file, &new, &successors, &Keeper::new(file, sites, options), options)?;
            Ok(Some(new))
        });
        verified.map_err(|error| wrong_output(error).within(&self.report.path))
    }

    /// Writes the file, reads it back and verifies it. Returns its bytes, and its images if they have changed.
    pub(super) fn write_and_verify(
        &self,
        file: &fs::File,
        output: &Destination,
        options: &SlimOptions,
    ) -> Result<(Bytes, Option<File>)> {
        self.write(file).map_err(|cause| output.cannot_write(cause))?;
        let written = if self.data.is_empty() { Bytes::new() } else { map(file)? };
        let new = self.verify(&written, options)?;
        Ok((written, new))
    }

    /// Like [`Plan::write_and_verify`], with an estimate of the zipped sizes.
    pub(super) fn write_and_measure(
        self,
        file: &fs::File,
        output: &Destination,
        options: &SlimOptions,
    ) -> Result<FileReport> {
        let old_images = self.change.as_ref().map_or(&[][..], |change| &change.file.images);
        // The host's bytes are sampled once for both sizes, so that the sample's error does not look like a saving.
        let measure_old =
            || (zipped_size_of(&outside(&self.data, old_images), ZIP_SAMPLE), zipped_size_of_code(old_images));
        let (written, (host, old_code)) = rayon::join(|| self.write_and_verify(file, output, options), measure_old);
        let (written, new) = written?;
        let new_code = new.map_or(0, |new| zipped_size_of_code(&new.images));
        Ok(FileReport {
            new: written.len() as u64,
            zipped: OldAndNew { old: host + old_code, new: host + new_code },
            ..self.report
        })
    }
}

fn zipped_size_of_code(images: &[Image]) -> u64 {
    let stored: Vec<&[u8]> = images.iter().filter(|image| !image.metadata.shares_bytes).map(Image::stored).collect();
    zipped_size_of(&stored, ZIP_SAMPLE)
}

/// The bytes of a file that are in none of its images.
fn outside<'d>(data: &'d [u8], images: &[Image]) -> Vec<&'d [u8]> {
    let mut ranges: Vec<(usize, usize)> =
        images.iter().map(|image| (image.offset as usize, image.stored().len())).collect();
    ranges.sort_unstable();
    let mut pieces = Vec::new();
    let mut at = 0;
    for (start, len) in ranges.into_iter().chain([(data.len(), 0)]) {
        pieces.extend(data.get(at..start));
        at = at.max(start + len);
    }
    pieces
}

/// An image that cannot change still gets its outcome, which shows whether leaving it has cost anything.
fn decide_all(
    file: &File,
    sites: &[Result<Site, Obstacle>],
    options: &SlimOptions,
    progress: &dyn Progress,
) -> Result<Vec<Outcome>> {
    let (keeper, encoder) = (Keeper::new(file, sites, options), Encoder::new(file, options));
    let decide = |image: &Image| {
        let plain = match image.data()? {
            Cow::Borrowed(stored) if file.data.as_ptr_range().contains(&stored.as_ptr()) => file.data.slice_ref(stored),
            plain => Bytes::from(plain.into_owned()),
        };
        let parts = payload::parts(View::new(&plain))?;
        let kept = keeper.decide(image, &parts);
        let encoded = encoder.encode(image, &plain, &parts, &kept)?;
        progress.advance(image.stored().len() as u64);
        Ok(Outcome { kept, encoded })
    };
    progress.expect(file.images.iter().map(|image| image.stored().len() as u64).sum());
    let of_image = |image: &Image| {
        decide(image).map_err(|error: imgtool_base::Error| error.within(format_args!("image {}", image.index)))
    };
    file.images.par_iter().in_small_tasks().map(of_image).collect()
}

fn replacements<'s>(file: &File, sites: &'s [Result<Site, Obstacle>], outcomes: Vec<Outcome>) -> Vec<Replacement<'s>> {
    let is_removed = |image: &Image| {
        let outcome = &outcomes[image.index];
        image.contents.removed.is_some()
            || (outcome.kept == Kept::Nothing && outcome.encoded.is_some() && sites[image.index].is_ok())
    };
    let with_code = file.images.iter().filter(|image| image.metadata.record.is_some() && !is_removed(image));
    let kernels_with_code: HashSet<&String> = with_code.flat_map(|image| &image.kernels).collect();

    let mut replacements = Vec::new();
    for (image, site) in file.images.iter().zip(sites) {
        let Ok(site) = site else { continue };
        let (payload, plain_size, format) = match outcomes[image.index].encoded.clone() {
            Some(Encoded { payload, plain_size, is_compressed: true, .. }) => {
                (payload, plain_size, Some(record_format::COMPRESSED))
            }
            Some(Encoded { payload, plain_size, .. }) => {
                (payload, plain_size, is_removed(image).then_some(record_format::UNSPECIFIED))
            }
            None => (Payload::of(file.data.slice_ref(image.stored())), image.size, None),
        };
        // A kernel that no other image has must stay listed, or the program could not even ask for it.
        let hides_kernels = is_removed(image) && image.kernels.iter().all(|kernel| kernels_with_code.contains(kernel));
        replacements.push(Replacement {
            site,
            payload,
            plain_size,
            format,
            hides_kernels,
            may_share_bytes: can_share_bytes(image),
        });
    }
    replacements
}
