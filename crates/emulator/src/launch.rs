//! Runs a kernel on the interpreter, and adds to its findings what only the driver knows.

use crate::allocations::{Allocations, Kind};
use crate::driver::{Driver, Error, Result};
use crate::handles::Handle;
use crate::host::stack::Stack;
use crate::host::{self, faults};
use crate::in_flight::{ExecutedCommand, MemoryAccess, Operation};
use crate::log::{Finding, Location, Log};
use crate::modules::{CompiledKernel, Kernel, Linked, from_interpreter};
use crate::order::CommandSet;
use imgtool_analysis::runtime::device::Device;
use imgtool_base::names::brief;
use imgtool_base::prose::counted;
use imgtool_device::emulator::{Counter, Role};
use imgtool_device::{Access, ArgumentValue, Emulation, FindingKind, Grid};
use imgtool_interpreter::{Execution, Fault, Footprint, GlobalMemory, LaunchOptions, Observer, Tracking, WildAccess};
use imgtool_level_zero_sys as ze;
use std::sync::Arc;
use std::time::Duration;

/// How many work-groups of a cooperative launch the GPU claims to run at once.
pub(crate) const MAX_COOPERATIVE_GROUPS: u32 = 64;
/// The limit for a GPU whose own is not known.
const DEFAULT_MAX_GROUP_SIZE: u64 = 256;
/// An address this near to 0 at which the host has no memory is assumed to be an offset from a null pointer.
const NEAR_NULL: u64 = 1 << 32;

pub(crate) struct Launch {
    pub linked: Arc<Linked>,
    pub code: Arc<CompiledKernel>,
    pub arguments: Vec<ArgumentValue>,
    pub grid: Grid,
    pub is_cooperative: bool,
    pub submitted: Arc<Stack>,
}

pub(crate) fn max_group_size(gpu: &Device) -> u64 {
    gpu.max_work_group_size.unwrap_or(DEFAULT_MAX_GROUP_SIZE)
}

impl Launch {
    /// Fails as the GPU's own driver would.
    pub(crate) fn new(
        gpu: &Device,
        kernel: &Kernel,
        groups: [u32; 3],
        is_cooperative: bool,
        submitted: Arc<Stack>,
    ) -> Result<Launch> {
        let arguments: Option<Vec<ArgumentValue>> = kernel.arguments.iter().cloned().collect();
        let arguments = arguments.ok_or(crate::driver::INVALID_ARGUMENT)?;
        let local_size = |argument: &ArgumentValue| if let ArgumentValue::Local(size) = argument { *size } else { 0 };
        let local_memory =
            arguments.iter().map(local_size).fold(kernel.code.compiled.local_memory(), u64::saturating_add);
        if gpu.max_local_bytes.is_some_and(|limit| local_memory > limit) {
            return Err(Error::Code(ze::ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY));
        }
        let group_count = groups.iter().fold(1, |count: u32, &groups| count.saturating_mul(groups));
        if (is_cooperative && group_count > MAX_COOPERATIVE_GROUPS)
            || (kernel.code.compiled.must_cooperate() && !is_cooperative)
        {
            return Err(crate::driver::INVALID_ARGUMENT);
        }

        let global = [0, 1, 2].map(|axis| u64::from(groups[axis]) * u64::from(kernel.group_size[axis]));
        // Level Zero does not distinguish a dimension of one work item from an absent one.
        let dimensions = 1 + (0..3).rposition(|axis| global[axis] != 1 || kernel.offset[axis] != 0).unwrap_or(0);
        let sizes = |sizes: [u32; 3]| Some(sizes.map(u64::from)[..dimensions].to_vec());
        let offset = sizes(kernel.offset).filter(|_| kernel.offset != [0; 3]);
        let grid = Grid { global: global[..dimensions].to_vec(), local: sizes(kernel.group_size), offset };
        let (linked, code) = (Arc::clone(&kernel.linked), Arc::clone(&kernel.code));
        Ok(Launch { linked, code, arguments, grid, is_cooperative, submitted })
    }
}

/// Logs what a launch finds while it runs, since the program may be killed before it ends.
struct FindingLogger<'w> {
    launch: &'w Launch,
    allocations: &'w Allocations,
    log: &'w mut Log,
    is_logged_as_running: bool,
    has_new_finding: bool,
}

impl Observer for FindingLogger<'_> {
    fn progress(&mut self, _percent: u8) {}

    fn print(&mut self, text: &str) {
        if !text.is_empty() {
            host::print(text);
        }
    }

    fn found_so_far(&mut self, faults: Vec<Fault>) {
        if !std::mem::replace(&mut self.is_logged_as_running, true) {
            self.log.running(&self.launch.code.name, &self.launch.submitted);
        }
        for fault in faults {
            self.has_new_finding |=
                self.log.report(Finding { count: 0, ..self.allocations.explain_fault(fault, self.launch) });
        }
    }
}

fn memory_access(mut footprint: Footprint) -> MemoryAccess {
    let ranges = std::mem::take(&mut footprint.ranges);
    MemoryAccess { access: footprint.access, writes: footprint.writes, ranges, footprint: Some(footprint) }
}

impl Driver {
    /// Returns what happens before the end of the launch.
    pub(crate) fn launch(&mut self, launch: &Arc<Launch>, context: Handle, before: CommandSet) -> Result<CommandSet> {
        if launch.grid.global.contains(&0) {
            return Ok(before);
        }
        let process = std::process::id();
        if self.launching_process.is_none() {
            host::with_ieee_arithmetic(host::threads::start_interpreter_threads);
        }
        if *self.launching_process.get_or_insert(process) != process {
            return Err(Error::NotEmulated(
                "a launch in a process that was forked after its parent's first launch".to_owned(),
            ));
        }
        self.log.count(Counter::Uses);
        self.log.count(Counter::Launches);
        faults::catch();
        let (Execution { mut result, faults, footprints, mut undo, .. }, mut has_new_finding) =
            self.interpret(launch, before)?;

        let accesses = footprints.into_iter().map(memory_access).collect();
        let submitted = Arc::clone(&launch.submitted);
        let command =
            ExecutedCommand { operation: Operation::Launch(Arc::clone(launch)), submitted, accesses, heap: Vec::new() };
        for fault in faults {
            let allocation = fault.object.and_then(|object| self.allocations.at(object));
            if fault.finding.kind == FindingKind::Deadlock && allocation.is_some_and(|it| it.is_host_visible()) {
                result =
                    Err(imgtool_device::Status::Unsupported.because("it waits for the host to write to its memory"));
            } else {
                has_new_finding |= self.log.report(self.allocations.explain_fault(fault, launch));
            }
        }
        has_new_finding |= self.check_owners(&command, context);
        has_new_finding |= self.report_races(&command, before);
        if has_new_finding && self.settings.records {
            self.record(launch, &mut undo);
        }
        let after = self.keep_in_flight(command, before);
        result.map(|()| after).map_err(|error| failure(launch, &error))
    }

    /// Also returns whether it has logged a new finding.
    fn interpret(&mut self, launch: &Launch, before: CommandSet) -> Result<(Execution, bool)> {
        let watched = self.in_flight.written_buffers(before);
        let options = LaunchOptions {
            grid: &launch.grid,
            arguments: &launch.arguments,
            is_cooperative: launch.is_cooperative,
            groups: None,
            timeout: Duration::MAX,
            emulation: Emulation { counts_same_values: self.settings.counts_same_values, ..Emulation::default() },
            buffer_names: &[],
            is_device_global: &|address| self.allocations.near(address).is_some_and(|it| it.is_device_global),
            poisoned_pointers: &[],
            suppressions: &self.settings.suppressions,
            tracking: Tracking { footprints: true, watched: &watched, undo: self.settings.records },
        };
        let (allocations, log) = (&self.allocations, &mut self.log);
        let mut logger =
            FindingLogger { launch, allocations, log, is_logged_as_running: false, has_new_finding: false };
        let execution = host::with_ieee_arithmetic(|| {
            launch
                .linked
                .with_program(|program| program.launch(&launch.code.compiled, &mut self.memory, &options, &mut logger))
        });
        if logger.is_logged_as_running {
            logger.log.finished();
        }
        Ok((execution.map_err(|error| failure(launch, &error))?, logger.has_new_finding))
    }

    /// Reports the accesses to memory that is not this command's to use in that way. Returns whether any is new.
    pub(crate) fn check_owners(&mut self, command: &ExecutedCommand, context: Handle) -> bool {
        let mut has_found = false;
        for accessed in &command.accesses {
            let Some(allocation) = self.allocations.near(accessed.start()) else { continue };
            let inaccessible =
                accessed.ranges.iter().find_map(|range| allocation.first_inaccessible(range.clone(), accessed.writes));
            let mut address = accessed.footprint.as_ref().map_or(accessed.start(), |footprint| footprint.sample.start);
            // To a copy, the host memory of another context is like any other memory of the host.
            let is_foreign =
                allocation.context != context && (accessed.footprint.is_some() || !allocation.is_host_visible());
            let (kind, what) = if is_foreign {
                (FindingKind::InvalidPointer, format!("in {allocation} of another context"))
            } else if let Some((first, reason)) = inaccessible {
                address = first;
                (FindingKind::InvalidPointer, format!("at {}, which {reason}", allocation.byte(address)))
            } else if accessed.access == Access::Atomic
                && matches!(allocation.kind, Kind::Host)
                && !self.settings.gpu.has_host_atomics()
            {
                (
                    FindingKind::UnsupportedAtomic,
                    format!("in {allocation}, where {} has no atomics", self.settings.gpu.short_name()),
                )
            } else {
                continue;
            };
            let message = format!("{} {what}", command.describe(accessed));
            has_found |= self.log.report(
                allocation.explain(command.finding(kind, message, accessed, &(address..address + 1)), Some(address)),
            );
        }
        has_found
    }
}

impl Allocations {
    fn explain_fault(&self, Fault { finding, object, wild }: Fault, launch: &Launch) -> Finding {
        let imgtool_device::Finding { kind, event, message, object: accessed, other, count } = finding;
        let allocation = object.and_then(|object| self.near(object));
        let (kind, message) = match (&wild, event.access) {
            (Some(wild), Some(access)) => self.explain_wild(wild, access, object).unwrap_or((kind, message)),
            _ => (kind, message),
        };
        let location = |event| Location::Device { kernel: Arc::clone(&launch.code.name), event };
        let related = Vec::from_iter(other.map(|other| (Role::Other, location(other))));
        let finding = Finding { kind, message, object: accessed, location: location(event), related, count };
        let finding = finding.with(Role::Submitted, &launch.submitted);
        match allocation {
            Some(allocation) => allocation.explain(finding, wild.map(|wild| wild.address)),
            None => finding,
        }
    }

    /// The kind and message of an access that belongs to no live buffer. `None` for one through a null pointer.
    fn explain_wild(&self, wild: &WildAccess, access: Access, object: Option<u64>) -> Option<(FindingKind, String)> {
        let through = wild.through.as_ref().map(|parameter| format!(" through {parameter}")).unwrap_or_default();
        let access = format!("{access} of {}{through}", counted(wild.size as usize, "byte"));
        if let Some(allocation) = object.and_then(|object| self.near(object)) {
            return Some((FindingKind::UseAfterFree, format!("{access} in {allocation} that was freed")));
        }
        let is_on_host = !GlobalMemory::is_reserved(wild.address) && host::heap::read(wild.address, &mut [0]).is_some();
        if is_on_host {
            return Some((FindingKind::InvalidPointer, format!("{access} in host memory that is not USM")));
        }
        let is_near_null = wild.through.is_none() && wild.address.cast_signed().unsigned_abs() < NEAR_NULL;
        let message = format!("{access} at {:#x}, which the driver did not hand out", wild.address);
        (!is_near_null).then_some((FindingKind::InvalidPointer, message))
    }
}

fn failure(launch: &Launch, error: &imgtool_device::DeviceError) -> Error {
    from_interpreter(error, &format!("the kernel {}", brief(&launch.code.name)), ze::ZE_RESULT_ERROR_DEVICE_LOST)
}
