//! The steps of a launch inside the worker, which are the same on every backend.

use super::guard::{self, Guard};
use super::patch::Patch;
use crate::asserts;
use crate::diagnostic::{Diagnostic, Failure};
use bytes::Bytes;
use imgtool_base::sys::pages::LARGE;
use imgtool_device::{
    ArgumentValue, Global, KernelArgument, MemoryObject, Plan, PlannedArgument, PlannedPointer, ProgramId, Sample,
    Session, Status, timed, zeros,
};
use imgtool_images::model::assert_record;
use imgtool_spirv::layout::Layout;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hasher};
use std::ops::Range;
use std::time::Duration;

/// In a device global that holds a pointer to its value, the initial value follows that pointer.
const INITIAL_VALUE_OFFSET: usize = Layout::POINTER.size as usize;

/// What was read from the device after a launch, in the order of the plan.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct LaunchOutput {
    pub buffers: Vec<Bytes>,
    /// The changes to each large buffer, by its number. The worker leaves such a one empty in `buffers`.
    pub patches: BTreeMap<usize, Patch>,
    /// If the plan chooses work-groups, the bytes that they wrote in each buffer.
    pub exact_writes: Vec<Vec<Range<usize>>>,
    /// The numbers of the buffers that the kernel is known not to have read.
    pub unread: Vec<usize>,
    /// The device address of each buffer.
    pub addresses: Vec<u64>,
    /// `None` for a variable that the compiler dropped.
    pub globals: Vec<Option<Bytes>>,
    pub time: Duration,
    /// The first write outside a buffer, if there was one.
    pub guard_violation: Option<Diagnostic>,
    /// Whether the variable that records a failed assert could not be read.
    pub is_assert_unread: bool,
    /// Whether the globals are `None` because the driver gives no access to any.
    pub are_globals_hidden: bool,
    /// Whether the driver accepted the launch without running it. There are no buffers or globals then.
    pub has_run_nothing: bool,
    pub undefined: UndefinedMasks,
}

/// The bits of each buffer and global that the kernel wrote from uninitialised values. `None` where there are none.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct UndefinedMasks {
    pub buffers: Vec<Option<Bytes>>,
    pub globals: Vec<Option<Bytes>>,
}

/// A launch whose inputs are on the device, and whose kernel is compiled.
pub(crate) struct PreparedLaunch {
    program: ProgramId,
    pub plan: Plan,
    /// The size of each guard, or 0 if there are none.
    guard_size: usize,
    buffer_addresses: Vec<u64>,
    /// For each device global that is a pointer, the allocation that holds its value.
    global_addresses: Vec<Option<u64>>,
    values: Vec<ArgumentValue>,
    /// If the launch will be repeated, the value that each global had before it. `None` if the driver dropped it.
    initial_globals: Vec<Option<Bytes>>,
    pub build_time: Duration,
}

impl PreparedLaunch {
    /// Puts the plan's buffers and globals on the device. Each allocation is added to `allocations`, for the caller
    /// to free, even if a later step fails.
    pub(crate) fn new(
        session: &mut dyn Session,
        program: ProgramId,
        mut plan: Plan,
        allocations: &mut Vec<u64>,
    ) -> Result<PreparedLaunch, Failure> {
        let guard_size = if session.checks_bounds() { 0 } else { guard::size_for(plan.buffers.len()) };
        let mut buffer_addresses = Vec::new();
        for (name, data) in &plan.buffers {
            let start = session.allocate(data.len() + 2 * guard_size).map_err(|failure| {
                Failure::new(
                    failure.status,
                    Diagnostic::AllocationFailed { buffer: name.clone(), cause: failure.message },
                )
            })?;
            allocations.push(start);
            buffer_addresses.push(start + guard_size as u64);
        }
        relocate_pointers(&mut plan, &buffer_addresses);
        for (number, (_, data)) in plan.buffers.iter().enumerate() {
            upload(session, buffer_addresses[number], data, &Guard::of_buffer(number, guard_size))?;
        }
        let mut global_addresses = Vec::new();
        for global in &plan.globals {
            global_addresses.push(set_up_global(session, program, global, allocations)?);
        }
        let values: Vec<ArgumentValue> =
            plan.arguments.iter().map(|argument| resolve(argument, &buffer_addresses)).collect();
        let build_time = timed(|| session.specialise(program, &plan, &values))?;
        let mut launch = PreparedLaunch {
            program,
            plan,
            guard_size,
            buffer_addresses,
            global_addresses,
            values,
            initial_globals: Vec::new(),
            build_time,
        };
        if launch.plan.will_repeat {
            launch.initial_globals = launch.read_globals(session)?;
        }
        Ok(launch)
    }

    /// Runs the kernel, and reads nothing.
    pub(crate) fn run_kernel(&self, session: &mut dyn Session) -> Result<Sample, Failure> {
        Ok(session.launch(self.program, &self.plan, &self.values)?)
    }

    /// Runs the kernel, and reads its results.
    pub(crate) fn launch(&self, session: &mut dyn Session) -> Result<LaunchOutput, Failure> {
        let mut is_assert_unread = false;
        let outcome = self.run_kernel(session);
        // The kernel continues after such an assert, so any other error may be a consequence of it.
        if self.plan.may_record_assert {
            let mut record = [0; assert_record::SIZE];
            is_assert_unread = session.read_global(self.program, assert_record::SYMBOL, 0, &mut record).is_err();
            if let Some(assert) = asserts::from_record(&record) {
                return Err(Failure::new(Status::Fault, Diagnostic::AssertFailed(assert)));
            }
        }
        let time = outcome?.host;

        let mut output = LaunchOutput { time, is_assert_unread, ..self.read_buffers(session)? };
        let has_intact_guards = output.guard_violation.is_none() && !self.plan.buffers.is_empty();
        if self.guard_size > 0 && !has_intact_guards && !executes_copies(session)? {
            return Ok(LaunchOutput { has_run_nothing: true, ..LaunchOutput::default() });
        }
        output.globals = self.read_globals(session)?;
        output.are_globals_hidden = !session.reaches_globals();
        output.undefined = self.undefined_bits(session);
        Ok(output)
    }

    /// The value of each device global, or `None` if it cannot be read.
    fn read_globals(&self, session: &mut dyn Session) -> Result<Vec<Option<Bytes>>, Failure> {
        let mut values = Vec::new();
        for (global, allocation) in self.plan.globals.iter().zip(&self.global_addresses) {
            let mut value = zeros(global.size)?;
            let is_read = match *allocation {
                Some(address) => session.read(address, &mut value).is_ok(),
                None => !global.is_pointer && session.read_global(self.program, &global.symbol, 0, &mut value).is_ok(),
            };
            values.push(is_read.then(|| value.into()));
        }
        Ok(values)
    }

    /// Puts the buffers and globals back as they were before the first launch.
    pub(crate) fn restore_inputs(&self, session: &mut dyn Session) -> Result<(), Failure> {
        for (&address, (_, data)) in self.buffer_addresses.iter().zip(&self.plan.buffers) {
            session.write(address, data)?;
        }
        for (index, value) in self.initial_globals.iter().enumerate() {
            let Some(value) = value else { continue };
            match self.global_addresses[index] {
                Some(address) => session.write(address, value)?,
                None => session.write_global(self.program, &self.plan.globals[index].symbol, value)?,
            }
        }
        Ok(())
    }

    /// A hash of the current contents of each buffer.
    pub(crate) fn hash_buffers(&self, session: &mut dyn Session) -> Result<Vec<u64>, Failure> {
        let mut hashes = Vec::new();
        for (&address, (_, data)) in self.buffer_addresses.iter().zip(&self.plan.buffers) {
            let mut hasher = DefaultHasher::new();
            hasher.write(&download(session, address, data.len())?);
            hashes.push(hasher.finish());
        }
        Ok(hashes)
    }

    fn undefined_bits(&self, session: &mut dyn Session) -> UndefinedMasks {
        let mut mask_of = |memory| session.undefined_bits(memory).map(Bytes::from);
        let mut masks = UndefinedMasks::default();
        for &address in &self.buffer_addresses {
            masks.buffers.push(mask_of(MemoryObject::Allocation(address)));
        }
        for (global, allocation) in self.plan.globals.iter().zip(&self.global_addresses) {
            masks.globals.push(mask_of(
                allocation.map_or(MemoryObject::Variable(self.program, &global.symbol), MemoryObject::Allocation),
            ));
        }
        masks
    }

    /// Reads the buffers and checks their guards. The other fields of the output stay empty.
    pub(crate) fn read_buffers(&self, session: &mut dyn Session) -> Result<LaunchOutput, Failure> {
        let mut output = LaunchOutput { addresses: self.buffer_addresses.clone(), ..LaunchOutput::default() };
        for (number, (_, input)) in self.plan.buffers.iter().enumerate() {
            let (address, is_large) = (self.buffer_addresses[number], input.len() >= LARGE);
            // The parent's copy of a relocated buffer still has the recorded addresses.
            let known = Some(&input[..]).filter(|_| self.plan.buffers_to_relocate.binary_search(&number).is_err());
            let written = session.written_ranges(address);
            output.unread.extend(written.as_ref().filter(|written| !written.is_read).map(|_| number));
            let (covering, exact) = written.map(|ranges| (ranges.covering, ranges.exact)).unzip();
            output.exact_writes.push(exact.unwrap_or_default());
            let patch = if let Some(ranges) = covering.filter(|_| is_large && known.is_some()) {
                Patch::read(&ranges, known, |range| {
                    Ok(download(session, address + range.start as u64, range.len())?.into())
                })?
            } else {
                let whole = self.read_within_guards(session, number, &mut output.guard_violation)?;
                if !is_large {
                    output.buffers.push(whole);
                    continue;
                }
                Patch::read(std::slice::from_ref(&(0..whole.len())), known, |range| Ok(whole.slice(range)))?
            };
            output.buffers.push(Bytes::new());
            output.patches.insert(number, patch);
        }
        Ok(output)
    }

    /// Reads a buffer, and sets `violation` if that is empty and the buffer's guards have changed.
    fn read_within_guards(
        &self,
        session: &mut dyn Session,
        number: usize,
        violation: &mut Option<Diagnostic>,
    ) -> Result<Bytes, Failure> {
        let ((name, input), guard_size) = (&self.plan.buffers[number], self.guard_size);
        let whole = download(session, self.buffer_addresses[number] - guard_size as u64, input.len() + 2 * guard_size)?;
        if violation.is_none() {
            *violation = Guard::of_buffer(number, guard_size).violation(name, &whole);
        }
        Ok(Bytes::from(whole).slice(guard_size..guard_size + input.len()))
    }
}

fn download(session: &mut dyn Session, address: u64, size: usize) -> Result<Vec<u8>, Failure> {
    let mut data = zeros(size)?;
    session.read(address, &mut data)?;
    Ok(data)
}

/// Whether data that is copied to the device can be read back. Intel's driver has a mode in which it writes its
/// commands to a file, and executes none.
fn executes_copies(session: &mut dyn Session) -> Result<bool, Failure> {
    const SENT: [u8; 4] = *b"echo";

    let address = session.allocate(SENT.len())?;
    let mut received = [0; SENT.len()];
    let copied = session.write(address, &SENT).and_then(|()| session.read(address, &mut received));
    session.free(address);
    copied?;
    Ok(received == SENT)
}

/// Puts a buffer between two guards on the device.
fn upload(session: &mut dyn Session, address: u64, data: &[u8], guard: &Guard) -> Result<(), Failure> {
    let guard_size = guard.pattern.len() as u64;
    session.write(address, data)?;
    if guard_size > 0 {
        session.write(address - guard_size, &guard.pattern)?;
        session.write(address + data.len() as u64, &guard.pattern)?;
    }
    Ok(())
}

/// Makes the pointers in recorded memory point into the buffers at `addresses`.
fn relocate_pointers(plan: &mut Plan, addresses: &[u64]) {
    let recorded = &plan.recorded_addresses;
    for &index in &plan.buffers_to_relocate {
        let (_, data) = &mut plan.buffers[index];
        *data = recorded.relocated(data, addresses).into();
    }
    for global in plan.globals.iter_mut().filter(|global| global.is_recorded) {
        if let Some(value) = &mut global.value {
            *value = recorded.relocated(value, addresses).into();
        }
    }
}

/// Converts an argument to the form that a driver gets, now that the buffers have addresses.
fn resolve(argument: &PlannedArgument, addresses: &[u64]) -> ArgumentValue {
    let address_of = |pointer: PlannedPointer| match pointer {
        PlannedPointer::Buffer(target) => target.address(addresses),
        PlannedPointer::Poison(address) => address,
    };
    match argument {
        KernelArgument::Null => ArgumentValue::Address(0),
        KernelArgument::Pointer(pointer) => ArgumentValue::Address(address_of(*pointer)),
        KernelArgument::Local { size } => ArgumentValue::Local(*size),
        KernelArgument::Value { bytes, pointers } => {
            let mut bytes = bytes.clone();
            for pointer in pointers {
                let address = address_of(pointer.target).to_le_bytes();
                bytes[pointer.at..][..address.len()].copy_from_slice(&address);
            }
            ArgumentValue::Bytes(bytes)
        }
    }
}

/// Gives a device global its value, and returns the allocation that holds it, if one does.
fn set_up_global(
    session: &mut dyn Session,
    program: ProgramId,
    global: &Global,
    allocations: &mut Vec<u64>,
) -> Result<Option<u64>, Failure> {
    let symbol = &global.symbol;
    if let Err(failure) = session.read_global(program, symbol, 0, &mut [0]) {
        // An image lists all of a program's globals, and the driver may have dropped the unused ones.
        let may_be_dropped = session.reaches_globals() && (global.value.is_none() || global.is_recorded);
        let needs_nothing = global.value.is_none() && !global.is_pointer;
        if may_be_dropped || needs_nothing {
            return Ok(None);
        }
        let cause = Diagnostic::GlobalUnreachable { symbol: symbol.clone(), cause: failure.message };
        return Err(Failure::new(Status::Unsupported, cause));
    }
    if global.is_pointer {
        let address = session.allocate(global.size.max(1))?;
        allocations.push(address);
        let mut initial = zeros(global.size)?;
        // Coverage counters have no initial value, and start at zero.
        if session.read_global(program, symbol, INITIAL_VALUE_OFFSET, &mut initial).is_err() {
            initial.fill(0);
        }
        session.write(address, global.value.as_deref().unwrap_or(&initial))?;
        session.write_global(program, symbol, &address.to_le_bytes())?;
        return Ok(Some(address));
    }
    if let Some(value) = &global.value {
        session.write_global(program, symbol, value)?;
    }
    Ok(None)
}
