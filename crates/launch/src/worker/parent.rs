//! The parent's side: making requests, and turning the child's death or silence into a status.

use super::{Message, Request, SUBCOMMAND, send};
use crate::diagnostic::{Diagnostic, WorkerExit};
use imgtool_analysis::runtime::device::{Backend, Device};
use imgtool_base::sys::Crash;
use imgtool_base::sys::ipc::{self, Channel};
use imgtool_device::driver::{Attempt, Sample};
use imgtool_device::finding::Finding;
use imgtool_device::plan::{Built, Failure, Plan, Program, Results, Status};
use imgtool_images::input::scan::Progress;
use serde::de::DeserializeOwned;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::process::{Child, Command};
use std::time::Duration;

/// A driver may take this long to start, however short the timeout of builds is.
const SHORTEST_START: Duration = Duration::from_secs(20);
/// The most that is kept of what the child prints during one request.
const OUTPUT_LIMIT: u64 = 1 << 20;

/// A child process, which is killed when this is dropped.
pub(crate) struct Worker {
    child: Child,
    /// The timeout of every request but a launch.
    build_timeout: Duration,
    channel: BufReader<Channel>,
    /// The child's standard output and error.
    output: File,
    /// How many bytes of the output have been returned.
    output_taken: u64,
}

impl Worker {
    pub(crate) fn spawn(build_timeout: Duration) -> io::Result<Worker> {
        let output = tempfile::tempfile()?;
        let mut command = Command::new(std::env::current_exe()?);
        command.arg(SUBCOMMAND).stdout(output.try_clone()?).stderr(output.try_clone()?);
        let (channel, child) = Channel::spawn(&mut command)?;
        Ok(Worker { child, build_timeout, channel: BufReader::new(channel), output, output_taken: 0 })
    }

    /// Starts a driver. Returns the usable devices, and why any others are unusable.
    pub(crate) fn devices(&mut self, backend: Backend) -> Attempt<(Vec<Device>, Vec<String>)> {
        self.ask(&Request::Devices(backend), self.build_timeout.max(SHORTEST_START), Phase::Starting)
    }

    /// Makes a device and a program the ones that later requests are about.
    pub(crate) fn build(&mut self, device: &Device, program: &Program) -> Attempt<Duration> {
        self.ask(&Request::Build(Box::new(device.clone()), program.clone()), self.build_timeout, Phase::Building)
    }

    pub(crate) fn load(&mut self, kernel: &str) -> Attempt<Built> {
        self.ask(&Request::Load(kernel.to_owned()), self.build_timeout, Phase::Building)
    }

    pub(crate) fn prepare(&mut self, plan: Plan) -> Attempt<Built> {
        self.ask(&Request::Prepare(plan), self.build_timeout, Phase::Building)
    }

    pub(crate) fn launch(&mut self, timeout: Duration, progress: &dyn Progress) -> Attempt<Results> {
        self.ask_and_follow(&Request::Launch, timeout, Phase::Running, progress)
    }

    pub(crate) fn findings(&mut self) -> Attempt<Vec<Finding>> {
        self.ask(&Request::Findings, self.build_timeout, Phase::Running)
    }

    /// Keeps the inputs of the launch that is prepared.
    pub(crate) fn snapshot(&mut self) -> Attempt {
        self.ask(&Request::Snapshot, self.build_timeout, Phase::Building)
    }

    /// Restores the inputs that the snapshot has kept.
    pub(crate) fn reset(&mut self) -> Attempt {
        self.ask(&Request::Reset, self.build_timeout, Phase::Running)
    }

    /// Runs the kernel again, and fetches nothing.
    pub(crate) fn repeat(&mut self, timeout: Duration) -> Attempt<Sample> {
        self.ask(&Request::Repeat, timeout, Phase::Running)
    }

    pub(crate) fn hash_buffers(&mut self) -> Attempt<Vec<u64>> {
        self.ask(&Request::HashBuffers, self.build_timeout, Phase::Running)
    }

    pub(crate) fn read_buffers(&mut self) -> Attempt<Results> {
        self.ask(&Request::ReadBuffers, self.build_timeout, Phase::Running)
    }

    pub(crate) fn is_alive(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// What the child has printed since the last call.
    pub(crate) fn take_output(&mut self) -> String {
        let start = self.output_taken;
        self.output_taken = self.output.metadata().map_or(0, |metadata| metadata.len());
        let size = self.output_taken.saturating_sub(start);
        let mut bytes = vec![0; size.min(OUTPUT_LIMIT) as usize];
        // The run's status matters more than its output.
        let _ = ipc::read_shared(&self.output, start, &mut bytes);
        let mut printed = String::from_utf8_lossy(&bytes).into_owned();
        if size > OUTPUT_LIMIT {
            printed += &format!("\n[{} more bytes]\n", size - OUTPUT_LIMIT);
        }
        printed
    }

    fn ask<T: DeserializeOwned>(&mut self, request: &Request, timeout: Duration, phase: Phase) -> Attempt<T> {
        self.ask_and_follow(request, timeout, phase, &())
    }

    /// Makes a request, and stops the child if it is silent for as long as `timeout`.
    fn ask_and_follow<T: DeserializeOwned>(
        &mut self,
        request: &Request,
        timeout: Duration,
        phase: Phase,
        progress: &dyn Progress,
    ) -> Attempt<T> {
        // An error other than a timeout is the child's death, which shows as its message is read.
        let _ = send(self.channel.get_mut(), request);
        loop {
            if self.wait(timeout).is_err_and(|cause| ipc::is_timeout(&cause)) {
                self.stop();
                return Err(phase.timed_out(timeout));
            }
            // Once the reply has begun, the time that its bytes take is not the kernel's.
            let _ = self.channel.get_ref().set_read_timeout(self.build_timeout.max(timeout));
            match rmp_serde::from_read(&mut self.channel) {
                Ok(Message::Progress(percent)) => progress.reach(percent),
                Ok(Message::Reply(reply)) => return reply,
                Err(_) => return Err(phase.died(self.stop())),
            }
        }
    }

    fn wait(&mut self, timeout: Duration) -> io::Result<()> {
        self.channel.get_ref().set_read_timeout(timeout)?;
        self.channel.fill_buf()?;
        Ok(())
    }

    /// Kills the child, since releasing a device would wait for its kernel, and says how it ended.
    fn stop(&mut self) -> WorkerExit {
        let _ = self.child.kill();
        let status = match self.child.wait() {
            Ok(status) => status,
            Err(cause) => return WorkerExit::Lost(cause.to_string()),
        };
        match Crash::of(status) {
            Some(Crash::InvalidAccess) => WorkerExit::InvalidAccess,
            Some(Crash::Abort) => WorkerExit::Aborted,
            None => WorkerExit::Other(status),
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.stop();
    }
}

/// What the child is busy with, which decides what its death or its silence means.
#[derive(Clone, Copy)]
enum Phase {
    Starting,
    Building,
    Running,
}

impl Phase {
    fn timed_out(self, timeout: Duration) -> Failure {
        Status::Timeout.because(match self {
            Phase::Starting => Diagnostic::StartTimeout(timeout),
            Phase::Building => Diagnostic::BuildTimeout(timeout),
            Phase::Running => Diagnostic::KernelTimeout(timeout),
        })
    }

    fn died(self, exit: WorkerExit) -> Failure {
        match self {
            Phase::Starting => Status::Unsupported.because(Diagnostic::DiedStarting(exit)),
            Phase::Building => Status::BuildFailed.because(Diagnostic::DiedBuilding(exit)),
            Phase::Running => Status::Fault.because(Diagnostic::DiedRunning(exit)),
        }
    }
}
