//! The devices of this machine, behind a worker process that is replaced whenever it is lost.

use super::worker::Worker;
use crate::diagnostic::Diagnostic;
use imgtool_analysis::runtime::device::{Backend, Device};
use imgtool_device::driver::{Attempt, Sample};
use imgtool_device::finding::Finding;
use imgtool_device::plan::{Built, Plan, Program, Results, Status};
use imgtool_images::input::scan::Progress;
use std::sync::Arc;
use std::time::Duration;

/// Starting a driver or building an image takes minutes at worst.
const BUILD_TIMEOUT: Duration = Duration::from_secs(600);

/// The access to every driver. It starts no process until one is needed.
pub struct Machine {
    /// The timeout of every request but a launch.
    build_timeout: Duration,
    worker: Option<Worker>,
    last_build: Option<Build>,
    /// What has been printed, and not taken yet.
    output: String,
    /// Whether the inputs of each launch are kept, so that it can be repeated.
    keeps_inputs: bool,
}

/// A build that need not be repeated for the next kernel: the worker holds it, or it has failed.
struct Build {
    device_id: String,
    program: Arc<Program>,
    outcome: Attempt,
}

impl Build {
    fn is_of(&self, device: &Device, program: &Arc<Program>) -> bool {
        self.device_id == device.id && (Arc::ptr_eq(&self.program, program) || self.program == *program)
    }
}

impl Default for Machine {
    fn default() -> Machine {
        Machine::with_build_timeout(BUILD_TIMEOUT)
    }
}

impl Machine {
    pub(crate) fn with_build_timeout(build_timeout: Duration) -> Machine {
        Machine { build_timeout, worker: None, last_build: None, output: String::new(), keeps_inputs: false }
    }

    /// A machine whose last launch can be repeated by [`alternate`](super::repeat::alternate).
    pub(crate) fn for_repeats(build_timeout: Duration) -> Machine {
        Machine { keeps_inputs: true, ..Machine::with_build_timeout(build_timeout) }
    }

    /// Starts a backend's driver. Returns the usable devices, and why any others are unusable.
    pub(super) fn devices(&mut self, backend: Backend) -> (Vec<Device>, Vec<String>) {
        let answer = self.with_worker(|worker| worker.devices(backend));
        // What a driver prints as it starts has nothing to do with any kernel.
        self.output.clear();
        answer.unwrap_or_else(|failure| (Vec::new(), vec![failure.message]))
    }

    /// Builds the program, unless it is the last one built.
    pub(super) fn build(&mut self, device: &Device, program: &Arc<Program>) -> Attempt<Duration> {
        if let Some(last) = &mut self.last_build
            && last.is_of(device, program)
        {
            // If this is an equal program of another image, the check for its next kernel need only compare pointers.
            last.program = Arc::clone(program);
            return last.outcome.clone().map(|()| Duration::ZERO);
        }
        let time = self.with_worker(|worker| worker.build(device, program));
        let outcome = time.clone().map(drop);
        self.last_build = Some(Build { device_id: device.id.clone(), program: Arc::clone(program), outcome });
        time
    }

    /// Builds what is left to build of a kernel that is not going to run.
    pub(super) fn load(&mut self, kernel: &str) -> Attempt<Built> {
        self.with_worker(|worker| worker.load(kernel))
    }

    /// Uploads the inputs and compiles the kernel, without running it.
    pub(super) fn prepare(&mut self, plan: Plan) -> Attempt<Built> {
        // A launch changes the device globals, and the next one must find them as they were built.
        if !plan.globals.is_empty() {
            self.last_build = None;
        }
        let built = self.with_worker(|worker| worker.prepare(plan))?;
        if self.keeps_inputs {
            self.with_worker(Worker::snapshot)?;
        }
        Ok(built)
    }

    /// Waits for the kernel that was prepared.
    pub(super) fn launch(&mut self, timeout: Duration, progress: &dyn Progress) -> Attempt<Results> {
        self.with_worker(|worker| worker.launch(timeout, progress))
    }

    /// The bugs that the device found in the last launch. There are none if the worker was lost during it.
    pub(super) fn findings(&mut self) -> Attempt<Vec<Finding>> {
        if self.worker.is_some() { self.with_worker(Worker::findings) } else { Ok(Vec::new()) }
    }

    /// Puts back the inputs of the last launch.
    pub(super) fn reset(&mut self) -> Attempt {
        self.with_worker(Worker::reset)
    }

    pub(super) fn repeat(&mut self, timeout: Duration) -> Attempt<Sample> {
        self.with_worker(|worker| worker.repeat(timeout))
    }

    /// A hash of each buffer of the last launch, as it is now.
    pub(super) fn hash_buffers(&mut self) -> Attempt<Vec<u64>> {
        self.with_worker(Worker::hash_buffers)
    }

    /// The buffers of the last launch, as they are now.
    pub(super) fn read_buffers(&mut self) -> Attempt<Results> {
        self.with_worker(Worker::read_buffers)
    }

    /// What kernels and drivers have printed since the last call.
    pub(super) fn take_output(&mut self) -> String {
        std::mem::take(&mut self.output)
    }

    /// Makes a request of the worker, and keeps the worker for the next request if it is still usable.
    fn with_worker<T>(&mut self, request: impl FnOnce(&mut Worker) -> Attempt<T>) -> Attempt<T> {
        let mut worker = match self.worker.take() {
            Some(worker) => worker,
            None => Worker::spawn(self.build_timeout)
                .map_err(|cause| Status::Unsupported.because(Diagnostic::WorkerNotStarted(cause.to_string())))?,
        };
        let answer = request(&mut worker);
        self.output += &worker.take_output();
        // After a fault, CUDA refuses everything in the same process.
        let has_faulted = answer.as_ref().is_err_and(|failure| failure.status == Status::Fault);
        if worker.is_alive() && !has_faulted {
            self.worker = Some(worker);
        } else {
            // What was built goes with the worker, but what failed to build would only fail again.
            self.last_build.take_if(|last| last.outcome.is_ok());
        }
        answer
    }
}
