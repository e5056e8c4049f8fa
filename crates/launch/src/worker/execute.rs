//! The procedure of a launch, which is the same on every backend.

use super::guard::{self, Guard};
use crate::asserts;
use crate::diagnostic::Diagnostic;
use bytes::Bytes;
use imgtool_device::driver::{Attempt, MemoryObject, ProgramId, Session, Value, timed, zeros};
use imgtool_device::plan::{Global, Masks, Plan, Results, Slot, Status};
use imgtool_device::relocate::AddressMap;
use imgtool_images::model::assert_record;
use imgtool_spirv::layout::Layout;
use std::time::Duration;

/// In a device global that holds a pointer to its value, the initial value follows that pointer.
const INITIAL_VALUE_OFFSET: usize = Layout::POINTER.size as usize;

/// A launch whose inputs are on the device, and whose kernel is compiled.
pub(crate) struct Ready {
    pub program: ProgramId,
    pub plan: Plan,
    /// The size of each guard, or 0 if there are none.
    guard_size: usize,
    pub buffer_addresses: Vec<u64>,
    /// For each device global that is a pointer, the allocation that holds its value.
    pub global_addresses: Vec<Option<u64>>,
    pub values: Vec<Value>,
    pub build_time: Duration,
}

impl Ready {
    /// Puts the plan's buffers and globals on the device. Each allocation is added to `allocations`, for the caller
    /// to free, even if a later step fails.
    pub(crate) fn new(
        session: &mut dyn Session,
        program: ProgramId,
        mut plan: Plan,
        allocations: &mut Vec<u64>,
    ) -> Attempt<Ready> {
        let guard_size = if session.checks_bounds() { 0 } else { guard::size_for(plan.buffers.len()) };
        let mut addresses = Vec::new();
        for (name, data) in &plan.buffers {
            let start = session.allocate(data.len() + 2 * guard_size).map_err(|failure| {
                failure.status.because(Diagnostic::AllocationFailed { buffer: name.clone(), cause: failure.message })
            })?;
            allocations.push(start);
            addresses.push(start + guard_size as u64);
        }
        move_pointers(&mut plan, &addresses);
        for (number, (_, data)) in plan.buffers.iter().enumerate() {
            upload(session, addresses[number], data, &Guard::of_buffer(number, guard_size))?;
        }
        let mut global_addresses = Vec::new();
        for global in &plan.globals {
            global_addresses.push(set_up_global(session, program, global, allocations)?);
        }
        let values: Vec<Value> = plan.slots.iter().map(|slot| resolve(slot, &addresses)).collect();
        let build_time = timed(|| session.specialise(program, &plan, &values))?;
        Ok(Ready { program, plan, guard_size, buffer_addresses: addresses, global_addresses, values, build_time })
    }

    /// Runs the kernel, and fetches what it has left.
    pub(crate) fn launch(&self, session: &mut dyn Session) -> Attempt<Results> {
        let mut results = Results { addresses: self.buffer_addresses.clone(), ..Results::default() };
        let outcome = session.launch(self.program, &self.plan, &self.values);
        // The kernel goes on after such an assert, so whatever else went wrong may follow from it.
        if self.plan.may_record_assert {
            let mut record = [0; assert_record::SIZE];
            results.is_assert_unread =
                session.read_global(self.program, assert_record::SYMBOL, 0, &mut record).is_err();
            if let Some(assert) = asserts::recorded(&record) {
                return Err(Status::Fault.because(assert));
            }
        }
        results.time = outcome?.host;

        self.download_buffers(session, &mut results)?;
        let has_intact_guards = results.guard_violation.is_none() && !self.plan.buffers.is_empty();
        if self.guard_size > 0 && !has_intact_guards && !keeps_data(session)? {
            return Ok(Results { has_run_nothing: true, ..Results::default() });
        }
        for (global, &allocation) in self.plan.globals.iter().zip(&self.global_addresses) {
            results.globals.push(download_global(session, self.program, global, allocation)?);
        }
        results.are_globals_hidden = !session.reaches_globals();
        results.undefined = self.undefined_bits(session);
        Ok(results)
    }

    /// Reads the buffers as they are now, and nothing else.
    pub(crate) fn read_buffers(&self, session: &mut dyn Session) -> Attempt<Results> {
        let mut results = Results { addresses: self.buffer_addresses.clone(), ..Results::default() };
        self.download_buffers(session, &mut results)?;
        Ok(results)
    }

    fn undefined_bits(&self, session: &mut dyn Session) -> Masks {
        let mut mask_of = |memory| session.undefined_bits(memory).map(Bytes::from);
        let mut masks = Masks::default();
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

    fn download_buffers(&self, session: &mut dyn Session, results: &mut Results) -> Attempt {
        let guard_size = self.guard_size;
        for (number, (name, data)) in self.plan.buffers.iter().enumerate() {
            let mut whole = zeros(data.len() + 2 * guard_size)?;
            session.read(self.buffer_addresses[number] - guard_size as u64, &mut whole)?;
            if results.guard_violation.is_none() {
                let violation = Guard::of_buffer(number, guard_size).violation(name, &whole);
                results.guard_violation = violation.map(|violation| violation.to_string());
            }
            results.buffers.push(Bytes::from(whole).slice(guard_size..guard_size + data.len()));
        }
        Ok(())
    }
}

/// Whether what is copied to the device comes back. Intel's driver can write its commands to a file, and run none.
fn keeps_data(session: &mut dyn Session) -> Attempt<bool> {
    const SENT: [u8; 4] = *b"echo";

    let address = session.allocate(SENT.len())?;
    let mut received = [0; SENT.len()];
    let copied = session.write(address, &SENT).and_then(|()| session.read(address, &mut received));
    session.free(address);
    copied?;
    Ok(received == SENT)
}

/// Puts a buffer between two guards on the device.
fn upload(session: &mut dyn Session, address: u64, data: &[u8], guard: &Guard) -> Attempt {
    let guard_size = guard.pattern.len() as u64;
    session.write(address, data)?;
    if guard_size > 0 {
        session.write(address - guard_size, &guard.pattern)?;
        session.write(address + data.len() as u64, &guard.pattern)?;
    }
    Ok(())
}

/// Makes the pointers in recorded memory point into the buffers at `addresses`.
fn move_pointers(plan: &mut Plan, addresses: &[u64]) {
    let sizes = plan.buffers.iter().map(|(_, data)| data.len() as u64);
    let recorded = AddressMap::new(plan.recorded_placements.iter().map(|placement| placement.address).zip(sizes))
        .with_outside(&plan.outside_targets);
    for ((_, data), buffer) in plan.buffers.iter_mut().zip(&plan.recorded_placements) {
        if buffer.has_pointers {
            *data = recorded.moved(data, addresses).into();
        }
    }
    for global in plan.globals.iter_mut().filter(|global| global.is_recorded) {
        if let Some(value) = &mut global.value {
            *value = recorded.moved(value, addresses).into();
        }
    }
}

/// A slot with the address of each buffer in place of its number.
fn resolve(slot: &Slot, addresses: &[u64]) -> Value {
    match slot {
        Slot::Pointer(None) => Value::Address(0),
        Slot::Pointer(Some(target)) => Value::Address(target.among(addresses)),
        Slot::Trap(address) => Value::Address(*address),
        Slot::Local(size) => Value::Local(*size),
        Slot::Value { bytes, pointers } => {
            let mut bytes = bytes.clone();
            for pointer in pointers {
                let address = pointer.target.among(addresses).to_le_bytes();
                bytes[pointer.offset..][..address.len()].copy_from_slice(&address);
            }
            Value::Bytes(bytes)
        }
    }
}

/// Gives a device global its value, and returns the allocation that holds it, if one does.
fn set_up_global(
    session: &mut dyn Session,
    program: ProgramId,
    global: &Global,
    allocations: &mut Vec<u64>,
) -> Attempt<Option<u64>> {
    let symbol = &global.symbol;
    if let Err(failure) = session.read_global(program, symbol, 0, &mut [0]) {
        // An image lists all of a program's globals, and the driver may have dropped the unused.
        let may_be_dropped = session.reaches_globals() && (global.value.is_none() || global.is_recorded);
        let needs_nothing = global.value.is_none() && !global.is_pointer;
        if may_be_dropped || needs_nothing {
            return Ok(None);
        }
        let cause = Diagnostic::GlobalUnreachable { symbol: symbol.clone(), cause: failure.message };
        return Err(Status::Unsupported.because(cause));
    }
    if global.is_pointer {
        let address = session.allocate(global.size.max(1))?;
        allocations.push(address);
        point_global_at(session, program, global, address)?;
        return Ok(Some(address));
    }
    if let Some(value) = &global.value {
        session.write_global(program, symbol, value)?;
    }
    Ok(None)
}

/// Writes the value of a global that is a pointer to `address`, and points the global there.
fn point_global_at(session: &mut dyn Session, program: ProgramId, global: &Global, address: u64) -> Attempt {
    let mut initial = zeros(global.size)?;
    // Coverage counters have no initial value, and start at zero.
    if session.read_global(program, &global.symbol, INITIAL_VALUE_OFFSET, &mut initial).is_err() {
        initial.fill(0);
    }
    session.write(address, global.value.as_deref().unwrap_or(&initial))?;
    session.write_global(program, &global.symbol, &address.to_le_bytes())
}

/// The value of a device global; `None` if it cannot be read.
fn download_global(
    session: &mut dyn Session,
    program: ProgramId,
    global: &Global,
    allocation: Option<u64>,
) -> Attempt<Option<Bytes>> {
    let mut value = zeros(global.size)?;
    let outcome = match allocation {
        Some(address) => session.read(address, &mut value),
        None if global.is_pointer => return Ok(None),
        None => session.read_global(program, &global.symbol, 0, &mut value),
    };
    Ok(outcome.is_ok().then(|| value.into()))
}
