//! The devices of this machine, behind a worker process that is replaced whenever it is lost.

use super::driver::Attempt;
use super::plan::{Plan, Program, Results, Status};
use super::worker::Worker;
use crate::base::error::{Error, ErrorKind, LINE_BREAK, Result};
use crate::report::listing::SCHEMA;
use crate::runtime::device::{Backend, Device, Inventory, Selector};
use crate::runtime::select;
use crate::runtime::select::Registry;
use std::time::Duration;

const LAUNCHERS: [Backend; 3] = [Backend::Cuda, Backend::OpenCl, Backend::Wgpu];

/// Starting a driver or building an image takes minutes at worst.
const PATIENCE: Duration = Duration::from_secs(600);

pub struct Machine {
    /// The bound on everything but a kernel's own run.
    patience: Duration,
    worker: Option<Worker>,
    /// What the worker has built, and for which device, so that `--all` builds each image once.
    built: Option<(String, Program, Attempt)>,
    output: String,
}

impl Default for Machine {
    fn default() -> Machine {
        Machine::with_patience(PATIENCE)
    }
}

impl Machine {
    pub fn with_patience(patience: Duration) -> Machine {
        Machine { patience, worker: None, built: None, output: String::new() }
    }

    fn with_worker<T>(&mut self, request: impl FnOnce(&mut Worker) -> Attempt<T>) -> Attempt<T> {
        let spawned = self.worker.take().map_or_else(|| Worker::spawn(self.patience), Ok);
        let mut worker = spawned.map_err(|cause| {
            Status::Unsupported.because(format_args!("cannot start a process to launch in: {cause}"))
        })?;
        let answer = request(&mut worker);
        self.output += &worker.take_output();
        // After a fault, CUDA refuses everything in the same process.
        if worker.is_alive() && !answer.as_ref().is_err_and(|failure| failure.status == Status::Fault) {
            self.worker = Some(worker);
        } else {
            self.built.take_if(|(.., outcome)| outcome.is_ok());
        }
        answer
    }

    fn add_devices(&mut self, backend: Backend, selector: &Selector, inventory: &mut Inventory) {
        let (devices, complaints) = self
            .with_worker(|worker| worker.devices(backend))
            .unwrap_or_else(|failure| (Vec::new(), vec![failure.message]));
        // What a driver prints as it starts has nothing to do with any kernel.
        self.output.clear();
        let (matching, others): (Vec<_>, Vec<_>) = devices.into_iter().partition(|device| selector.matches(device));
        let passed_over =
            others.iter().filter(|_| matching.is_empty()).map(|device| format!("{device} does not match `{selector}`"));
        inventory.missing.extend(
            complaints.into_iter().chain(passed_over).map(|complaint| format!("{}: {complaint}", backend.title())),
        );
        inventory.devices.extend(matching);
    }

    fn backends(selector: &Selector) -> Vec<Backend> {
        let is_wanted = |backend: &Backend| {
            selector.may_match(*backend) && (LAUNCHERS.contains(backend) || selector.names(*backend))
        };
        Backend::ALL.into_iter().filter(is_wanted).collect()
    }

    pub fn inventory(&mut self, selector: &Selector) -> Inventory {
        let mut inventory = Inventory { schema: SCHEMA, ..Inventory::default() };
        Machine::backends(selector).into_iter().for_each(|backend| self.add_devices(backend, selector, &mut inventory));
        inventory
    }

    /// The matching device that the runtime would default to. A driver is started only if it could
    /// have a better one than is known already. wgpu has to be named, unless `can_launch` is given
    /// and none of the runtime's devices passes it.
    pub fn pick(
        &mut self,
        selector: &Selector,
        registry: &Registry,
        can_launch: Option<&dyn Fn(&Device) -> bool>,
    ) -> Result<Device> {
        let mut backends = Machine::backends(selector);
        let has_cuda_code = registry.has_image_for(&Device::nvidia(0, 0, String::new()));
        backends.sort_by_key(|backend| (*backend == Backend::Wgpu, *backend == Backend::Cuda && !has_cuda_code));
        let passes = |device: &Device| can_launch.is_none_or(|can_launch| can_launch(device));
        let mut inventory = Inventory::default();
        for backend in backends {
            let best = select::default_device(&inventory.devices, registry).filter(|best| passes(best));
            let is_needless = match backend {
                Backend::Wgpu => {
                    inventory.devices.iter().any(passes) || can_launch.is_none() && !selector.names(backend)
                }
                Backend::Cuda => best.is_some_and(|best| registry.has_image_for(best)),
                _ => best.is_some_and(|best| select::is_unbeatable(best, registry)),
            };
            if !is_needless {
                self.add_devices(backend, selector, &mut inventory);
            }
        }
        if inventory.devices.iter().any(|device| device.backend == Backend::Wgpu && passes(device)) {
            inventory.devices.retain(passes);
        }
        select::default_device(&inventory.devices, registry).cloned().ok_or_else(|| {
            let lines = [format!("no usable device matches `{selector}`")].into_iter().chain(inventory.missing);
            Error::new(ErrorKind::Usage, lines.collect::<Vec<_>>().join(LINE_BREAK))
        })
    }

    /// Builds the program, unless it is the last one built.
    pub fn build(&mut self, device: &Device, program: Program) -> Attempt<Duration> {
        if let Some((id, built, outcome)) = &self.built
            && *id == device.id
            && *built == program
        {
            return outcome.clone().map(|()| Duration::ZERO);
        }
        let time = self.with_worker(|worker| worker.build(device, program.clone()));
        self.built = Some((device.id.clone(), program, time.clone().map(drop)));
        time
    }

    /// Builds what is left to build of a kernel that is not going to run.
    pub fn load(&mut self, kernel: &str) -> Attempt<Duration> {
        self.with_worker(|worker| worker.load(kernel))
    }

    /// Does all but run the kernel, and says how much of that was building.
    pub fn prepare(&mut self, plan: Plan) -> Attempt<Duration> {
        // A launch changes the device globals, and the next one must find them as they were built.
        if !plan.globals.is_empty() {
            self.built = None;
        }
        self.with_worker(|worker| worker.prepare(plan))
    }

    /// Waits for the kernel that was prepared.
    pub fn launch(&mut self, timeout: Duration) -> Attempt<Results> {
        self.with_worker(|worker| worker.launch(timeout))
    }

    /// What kernels and drivers have printed since the last call.
    pub fn take_output(&mut self) -> String {
        std::mem::take(&mut self.output)
    }
}
