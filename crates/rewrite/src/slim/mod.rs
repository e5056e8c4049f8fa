//! `slim`: a smaller copy of a library, a program, a wheel or a folder.
//!
//! `keep` decides which code stays, `encode` makes the new payloads, and `same_code` checks the result. `library` puts
//! those together for one file, and `wheel` and `folder` call that for each of theirs.

mod encode;
mod folder;
mod keep;
mod library;
mod record;
mod report;
mod same_code;
mod wheel;

pub use report::{FileReport, LeftImage, Requirement, SlimReport};

use crate::Destination;
use bytes::Bytes;
use imgtool_analysis::runtime::device::Device;
use imgtool_base::sys::names::text_of;
use imgtool_base::{Context, ErrorKind, Result};
use imgtool_images::format::container::FileKind;
use imgtool_images::input::scan::{Progress, load};
use library::Plan;
use std::path::Path;

/// What may go, besides what no GPU can miss.
#[derive(Default)]
pub struct SlimOptions {
    /// The GPUs to keep code for. If there are none, that is all.
    pub devices: Vec<Device>,
    /// Architectures as a user names them, whose code goes.
    pub dropped_archs: Vec<String>,
    /// Whether PTX and SPIR-V go where each of `devices` has machine code.
    pub drops_ir: bool,
    /// Whether to compress even if the result needs a newer runtime or driver.
    pub compresses: bool,
}

pub fn slim(input: &Path, output: &Destination, options: &SlimOptions, progress: &dyn Progress) -> Result<SlimReport> {
    if input.is_dir() {
        return folder::slim(input, output, options, progress);
    }
    let path = text_of(input);
    let data = load::file(input, |_| true).map_err(|error| error.within(&path))?;
    let unfinished = output.start_file()?;
    let report = if FileKind::sniff(&data) == Some(FileKind::Zip) {
        wheel::slim(&path, &data, unfinished.file(), output, options, progress)?
    } else {
        progress.expect(data.len() as u64);
        let plan = Plan::of_input(&path, data, options, progress)?;
        SlimReport::of_file(plan.write_and_measure(unfinished.file(), output, options)?)
    };
    let report = report.concluded(output, options)?;
    output.finish_file(unfinished, input)?;
    Ok(report)
}

/// Slims a library in memory, and checks the result. Returns `None` if it stays as it is.
pub fn slim_bytes(data: Bytes, options: &SlimOptions) -> Result<Option<Bytes>> {
    let plan = Plan::of_input("input", data, options, &())?;
    if !plan.has_changes() {
        return Ok(None);
    }
    let mut written = Vec::new();
    plan.write(&mut written).context(ErrorKind::Damaged, "cannot write")?;
    let written = Bytes::from(written);
    plan.verify(&written, options)?;
    Ok(Some(written))
}
