//! From what a user asks for to a finished [`Run`].

mod explain;
mod features;
mod judge;
mod launcher;
mod linked;
mod prepare;
mod refusals;

pub(crate) use launcher::Launcher;

use super::Edit;
use super::compare::Tolerance;
use super::machine::Machine;
use super::replay::{CodeSource, Replay};
use super::report::Run;
use super::variables::Assignment;
use imgtool_analysis::runtime::device::Device;
use imgtool_analysis::runtime::select::{self, Choice, Registry};
use imgtool_base::error::Result;
use imgtool_device::argument::Argument;
use imgtool_device::plan::Emulation;
use imgtool_device::range::Range;
use std::sync::Arc;
use std::time::Duration;

/// What the user asks of each launch.
#[derive(Debug, Clone, Default)]
pub struct Job {
    /// Without any, they are invented.
    pub arguments: Vec<Argument>,
    /// What gives the arguments, constants and globals instead, and is held against the results.
    pub replay: Option<Replay>,
    pub range: Range,
    /// The bytes of work-group scratch memory.
    pub scratch: Option<u64>,
    /// Specialization constants.
    pub constants: Vec<Assignment>,
    /// Device globals.
    pub globals: Vec<Assignment>,
    /// Buffers by name, and what they should hold afterwards.
    pub expectations: Vec<Assignment>,
    /// The names of buffers that the caller will want.
    pub wanted_buffers: Vec<String>,
    pub tolerance: Tolerance,
    pub seed: u64,
    pub emulation: Emulation,
    /// The bound on the kernel's own run.
    pub timeout: Duration,
    pub build_timeout: Duration,
    /// Whether the kernel is only built.
    pub load_only: bool,
    /// Code to build in place of the chosen image's.
    pub edit: Option<Arc<Edit>>,
    /// How many launches are timed, after the one whose results count.
    pub repeats: Option<u32>,
    pub selection: select::SelectOptions,
}

impl Job {
    /// The replay, if it is one of a recording's own code.
    pub(super) fn own_replay(&self) -> Option<&Replay> {
        self.replay.as_ref().filter(|replay| replay.code == CodeSource::Recorded)
    }

    /// Runs one kernel on one device. An `Err` is the user's mistake; the kernel's own are a status.
    ///
    /// Each call reads the image anew. A [`Batch`](super::Batch) reads it once for all of its kernels.
    pub fn run<'a>(
        &self,
        machine: &mut Machine,
        registry: &Registry<'a>,
        kernel: &str,
        choice: &Choice<'a>,
        device: &Device,
    ) -> Result<Run<'a>> {
        Launcher::new(self, registry, device, &()).run(machine, kernel, choice)
    }
}
