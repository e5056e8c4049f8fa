//! Running a command with the layer loaded, and writing the launches that are wanted as recordings.
//!
//! The layer only passes on what a driver knows, in the terms of `wire`. What is recorded is decided here.

mod addresses;
mod arguments;
mod capture;
mod code;
mod destination;
mod gaps;
mod kernels;
mod loaded;
mod memory;
mod peer;
mod reach;
mod server;
mod store;
mod variables;
mod wait;

pub use super::command::cache_note;
pub use kernels::Seen;

use super::command::{OnWait, Stage, Survivors};
use super::layers::Layer;
use super::loader;
use destination::Destination;
use imgtool_analysis::report::extract::Existing;
use imgtool_base::error::Result;
use imgtool_device::recording::format::Outcome;
use imgtool_wire as wire;
use indexmap::IndexMap;
use server::Recorder;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

/// The drivers whose launches the layer does not see: how their libraries' names start, and what they are called.
const OTHER_DRIVERS: [(&str, &str); 2] = [("libcuda.so", "CUDA"), ("libamdhip64.so", "HIP")];
/// Level Zero cannot be recorded either if its loader has no tracing layer.
const LEVEL_ZERO: (&str, &str) = ("libze_intel_gpu.so", "Level Zero");
/// Without this, the SYCL runtime cuts small allocations from large ones, and Level Zero knows only the large.
const NO_POOL_VARIABLE: &str = "UR_L0_DISABLE_USM_ALLOCATOR";

/// Which launches are recorded, and where to.
pub struct Options {
    pub folder: PathBuf,
    pub existing: Existing,
    /// The kernel names as the user typed them. If there are none, every kernel is recorded.
    pub kernels: Vec<String>,
    pub skip: u64,
    pub count: u64,
    /// The most bytes that are written.
    pub max_size: u64,
    /// How long the program is held for one wait on the device.
    pub timeout: Duration,
    /// How long the program is held for a kernel that polls host memory without changing any.
    pub poll_timeout: Duration,
}

/// What was seen of a command.
pub struct Summary {
    pub status: ExitStatus,
    pub survivors: Option<Survivors>,
    /// In launch order.
    pub kept: Vec<Kept>,
    /// How many wanted launches were not recorded, by kernel and reason.
    pub missed: IndexMap<(String, String), u64>,
    /// Every kernel that was launched.
    pub seen: Vec<Seen>,
    /// The names that were typed, and that no launched kernel matches.
    pub unmatched: Vec<String>,
    /// The typed names that match a kernel, but got no recording.
    pub unrecorded: Vec<String>,
    /// How many earlier recordings are still in the folder, since there are no new ones.
    pub not_replaced: usize,
    /// The bytes written.
    pub size: u64,
    /// Whether any process loaded the layer.
    pub was_loaded: bool,
    /// The drivers that were loaded, and cannot be recorded.
    pub other_drivers: Vec<&'static str>,
}

/// A launch that has been recorded.
pub struct Kept {
    pub number: usize,
    pub folder: PathBuf,
    pub kernel: String,
    pub global: Vec<u64>,
    pub local: Option<Vec<u64>>,
    pub outcome: Outcome,
    pub cause: Option<String>,
    /// Whether the kernel has ended, but the recording lacks its results.
    pub lacks_only_results: bool,
    /// Whether it has an allocation that `run` refuses for its size.
    pub is_too_large: bool,
    pub gaps: Vec<String>,
}

/// Runs a program, which is the first of `words`, until it and all of its children that use a driver have ended.
pub fn record(words: &[OsString], stdout: Stdio, options: &Options, on_wait: OnWait) -> Result<Summary> {
    let destination = Destination::open(&options.folder, options.existing)?;
    let mut stage = Stage::new()?;
    let layer = Layer::install(stage.folder())?;
    let recorder = Recorder::listen(stage.folder(), destination.output().to_owned(), options)?;
    let child = stage.start(words, stdout, |command| {
        layer.load_into(command);
        command.env(wire::FOLDER_VARIABLE, stage.folder()).env(NO_POOL_VARIABLE, "1");
    })?;
    let end = recorder.serve_until(|| stage.wait(child, |process| recorder.uses_driver(process.id), on_wait))?;
    let others = other_drivers(stage.folder(), &recorder);
    let mut summary = recorder.summary(end, others);
    summary.not_replaced = destination.commit(&mut summary.kept)?;
    Ok(summary)
}

fn other_drivers(folder: &Path, recorder: &Recorder) -> Vec<&'static str> {
    let loaded = loader::initialised(folder, &[]);
    let mut drivers = Vec::new();
    let unfollowed = (!recorder.follows_level_zero()).then_some(LEVEL_ZERO);
    for (library, driver) in OTHER_DRIVERS.into_iter().chain(unfollowed) {
        let is_it = |name: &std::ffi::OsStr| name.as_encoded_bytes().starts_with(library.as_bytes());
        if loaded.iter().any(|file| file.path.file_name().is_some_and(is_it)) {
            drivers.push(driver);
        }
    }
    drivers
}
