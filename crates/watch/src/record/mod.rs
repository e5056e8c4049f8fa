//! Runs a command with the layer loaded, and writes its wanted launches as recordings.
//!
//! The layer only reports what a driver knows, in the messages of `imgtool-wire`. This module decides what to record:
//! `server` answers each request, and `capture` records one launch.

mod addresses;
mod arguments;
mod capture;
mod code;
mod connection;
mod destination;
mod options;
mod pack;
mod reachability;
mod selection;
mod server;
mod snapshot;
mod store;
mod variables;

pub use options::Options;
pub use selection::LaunchedKernel;

use crate::command::{OnWait, Supervisor, Survivors, Termination};
use crate::layer::Layer;
use crate::loader;
use crate::report::{MissedLaunches, RecordedLaunch};
pub(crate) use destination::Destination;
use imgtool_base::Result;
use imgtool_base::sys::procfs::Process;
use imgtool_wire as wire;
pub(crate) use server::{Server, ServerState};
use std::ffi::OsString;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use store::lock;

/// The drivers whose launches the layer does not see, each as a library name prefix and a display name.
const OTHER_DRIVERS: [(&str, &str); 2] = [("libcuda.so", "CUDA"), ("libamdhip64.so", "HIP")];
/// Level Zero cannot be recorded either if its loader has no tracing layer.
const LEVEL_ZERO: (&str, &str) = ("libze_intel_gpu.so", "Level Zero");
/// Without this, the SYCL runtime serves small allocations from a pool, and Level Zero sees only the pool.
pub(crate) const NO_POOL_VARIABLE: &str = "UR_L0_DISABLE_USM_ALLOCATOR";

/// The result of recording a command.
pub struct Summary {
    pub status: ExitStatus,
    pub survivors: Option<Survivors>,
    /// The recordings, in launch order.
    pub recorded: Vec<RecordedLaunch>,
    pub missed: Vec<MissedLaunches>,
    pub launched: Vec<LaunchedKernel>,
    /// The names in [`Options::kernels`] that match no launched kernel.
    pub unmatched: Vec<String>,
    /// The names in [`Options::kernels`] that match a launched kernel, but no recorded one.
    pub unrecorded: Vec<String>,
    /// How many earlier recordings remain in the folder, because there are no new ones.
    pub not_replaced: usize,
    /// The number of bytes written.
    pub size: u64,
    pub was_layer_loaded: bool,
    /// The drivers that were loaded, but cannot be recorded.
    pub other_drivers: Vec<&'static str>,
}

/// Runs a command until it has ended, along with all of its descendants that use a driver.
pub fn record(command_line: &[OsString], stdout: Stdio, options: &Options, on_wait: OnWait) -> Result<Summary> {
    let destination = Destination::open(&options.folder, options.existing)?;
    let mut supervisor = Supervisor::new()?;
    let layer = Layer::install(supervisor.folder())?;
    let server = Server::listen(supervisor.folder(), destination.output().to_owned(), options)?;
    let child = supervisor.start(command_line, stdout, |command| {
        loader::enable_logs(command, supervisor.folder());
        layer.load_into(command);
        command.env(wire::FOLDER_VARIABLE, supervisor.folder()).env(NO_POOL_VARIABLE, "1");
    })?;
    let driver_users = |running: &[Process]| {
        let state = lock(&server.state);
        running.iter().filter(|process| state.driver_users.contains(&process.id.into())).cloned().collect()
    };
    let Termination { status, survivors } = server.serve_until(|| supervisor.wait(child, driver_users, on_wait))?;

    let ServerState { driver_users, has_level_zero, mut recorded, missed, .. } = server.take_state();
    let unsupported = OTHER_DRIVERS.into_iter().chain((!has_level_zero).then_some(LEVEL_ZERO));
    let launched = server.launched_kernels();
    let selection = lock(&server.selection);
    Ok(Summary {
        status,
        survivors,
        missed,
        launched,
        unmatched: selection.unmatched(&options.kernels),
        unrecorded: selection.unrecorded(&recorded),
        not_replaced: destination.commit(&mut recorded)?,
        recorded,
        size: server.recorder.store.used(),
        was_layer_loaded: !driver_users.is_empty(),
        other_drivers: loaded_drivers(supervisor.folder(), unsupported),
    })
}

/// Returns the names of those `drivers` that appear in the dynamic loader's logs in `folder`.
fn loaded_drivers(folder: &Path, drivers: impl Iterator<Item = (&'static str, &'static str)>) -> Vec<&'static str> {
    let files = loader::initialised(folder, &[]);
    let is_loaded = |library| files.iter().any(|file| loader::is_library(&file.path, library));
    drivers.filter(|&(library, _)| is_loaded(library)).map(|(_, name)| name).collect()
}
