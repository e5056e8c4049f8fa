//! The one launch procedure, on top of any backend. It runs in the worker.

use super::asserts;
use super::guard::{self, Guard};
use bytes::Bytes;
use imgtool_device::driver::{Attempt, MemoryObject, Session, Value, timed, zeros};
use imgtool_device::plan::{Global, Masks, Plan, Results, Slot, Status};
use imgtool_device::relocate::AddressMap;
use imgtool_images::model::assert_record;
use imgtool_spirv::layout::Layout;
use std::time::Duration;

/// In a device global that holds a pointer to its value, the initial value follows that pointer.
const INITIAL_VALUE_OFFSET: usize = Layout::POINTER.size as usize;

/// A launch for which only the kernel itself is left to wait for.
pub(crate) struct Ready {
    pub plan: Plan,
    /// The size of the guards; 0 if there are none.
    margin: usize,
    /// Of each buffer.
    pub addresses: Vec<u64>,
    /// For each device global, the allocation that holds it, if one does.
    pub homes: Vec<Option<u64>>,
    pub values: Vec<Value>,
    pub build_time: Duration,
}

impl Ready {
    /// Puts the plan's buffers and globals on the device, in place of those of the last launch.
    pub(crate) fn new(session: &mut dyn Session, mut plan: Plan) -> Attempt<Ready> {
        session.free_all();
        let margin = if session.checks_bounds() { 0 } else { guard::size_for(plan.buffers.len()) };
        let mut addresses = Vec::new();
        for (name, data) in &plan.buffers {
            addresses.push(allocate(session, name, data.len(), margin)?);
        }
        move_pointers(&mut plan, &addresses);
        for (number, (_, data)) in plan.buffers.iter().enumerate() {
            upload(session, addresses[number], data, &Guard::of_buffer(number, margin))?;
        }
        let mut homes = Vec::new();
        for global in &plan.globals {
            homes.push(set_up_global(session, global)?);
        }
        let values: Vec<Value> = plan.slots.iter().map(|slot| resolve(slot, &addresses)).collect();
        let build_time = timed(|| session.specialise(&plan, &values))?;
        Ok(Ready { plan, margin, addresses, homes, values, build_time })
    }

    /// Runs the kernel, and fetches what it has left.
    pub(crate) fn launch(&self, session: &mut dyn Session) -> Attempt<Results> {
        let mut results = Results { addresses: self.addresses.clone(), ..Results::default() };
        let outcome = session.launch(&self.plan.kernel, &self.values, &self.plan.grid, self.plan.scratch);
        // The kernel goes on after such an assert, so whatever else went wrong may follow from it.
        if self.plan.may_record_assert {
            let mut record = [0; assert_record::SIZE];
            results.is_assert_unread = session.read_global(assert_record::SYMBOL, 0, &mut record).is_err();
            if let Some(assert) = asserts::recorded(&record) {
                return Err(Status::Fault.because(assert));
            }
        }
        results.time = outcome?;

        self.download_buffers(session, &mut results)?;
        let are_guards_seen_whole = results.guard_violation.is_none() && !self.plan.buffers.is_empty();
        if self.margin > 0 && !are_guards_seen_whole && !keeps_data(session)? {
            return Ok(Results { has_run_nothing: true, ..Results::default() });
        }
        for (global, &home) in self.plan.globals.iter().zip(&self.homes) {
            results.globals.push(download_global(session, global, home)?);
        }
        results.are_globals_hidden = !session.reaches_globals();
        results.undefined = self.undefined_bits(session);
        Ok(results)
    }

    /// Only the buffers, as they are now.
    pub(crate) fn read_buffers(&self, session: &mut dyn Session) -> Attempt<Results> {
        let mut results = Results { addresses: self.addresses.clone(), ..Results::default() };
        self.download_buffers(session, &mut results)?;
        Ok(results)
    }

    fn undefined_bits(&self, session: &dyn Session) -> Masks {
        let mask_of = |memory| session.undefined_bits(memory).map(Bytes::from);
        let mut masks = Masks::default();
        for &address in &self.addresses {
            masks.buffers.push(mask_of(MemoryObject::Allocation(address)));
        }
        for (global, home) in self.plan.globals.iter().zip(&self.homes) {
            masks.globals.push(mask_of(home.map_or(MemoryObject::Variable(&global.symbol), MemoryObject::Allocation)));
        }
        masks
    }

    fn download_buffers(&self, session: &mut dyn Session, results: &mut Results) -> Attempt {
        let margin = self.margin;
        for (number, (name, data)) in self.plan.buffers.iter().enumerate() {
            let mut whole = zeros(data.len() + 2 * margin)?;
            session.read(self.addresses[number] - margin as u64, &mut whole)?;
            if results.guard_violation.is_none() {
                results.guard_violation = Guard::of_buffer(number, margin).guard_violation(name, &whole);
            }
            results.buffers.push(Bytes::from(whole).slice(margin..margin + data.len()));
        }
        Ok(())
    }
}

/// Whether what is copied to the device comes back. Intel's driver can write its commands to a file, and run none.
fn keeps_data(session: &mut dyn Session) -> Attempt<bool> {
    const SENT: [u8; 4] = *b"echo";

    let address = session.allocate(SENT.len())?;
    let mut received = [0; SENT.len()];
    session.write(address, &SENT)?;
    session.read(address, &mut received)?;
    Ok(received == SENT)
}

/// The address of a new buffer, with room for a guard on each side.
fn allocate(session: &mut dyn Session, name: &str, size: usize, margin: usize) -> Attempt<u64> {
    let start = session
        .allocate(size + 2 * margin)
        .map_err(|failure| failure.status.because(format_args!("buffer {name}: {}", failure.message)))?;
    Ok(start + margin as u64)
}

/// Puts a buffer between two guards on the device.
fn upload(session: &mut dyn Session, address: u64, data: &[u8], guard: &Guard) -> Attempt {
    let margin = guard.pattern.len() as u64;
    session.write(address, data)?;
    if margin > 0 {
        session.write(address - margin, &guard.pattern)?;
        session.write(address + data.len() as u64, &guard.pattern)?;
    }
    Ok(())
}

/// Makes the pointers in recorded memory point into the buffers at `addresses`.
fn move_pointers(plan: &mut Plan, addresses: &[u64]) {
    let sizes = plan.buffers.iter().map(|(_, data)| data.len() as u64);
    let former =
        AddressMap::new(plan.former.iter().map(|former| former.address).zip(sizes)).with_outside(&plan.outside_targets);
    for ((_, data), buffer) in plan.buffers.iter_mut().zip(&plan.former) {
        if buffer.has_pointers {
            *data = former.moved(data, addresses).into();
        }
    }
    for global in plan.globals.iter_mut().filter(|global| global.is_recorded) {
        if let Some(value) = &mut global.value {
            *value = former.moved(value, addresses).into();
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
fn set_up_global(session: &mut dyn Session, global: &Global) -> Attempt<Option<u64>> {
    let symbol = &global.symbol;
    if let Err(failure) = session.read_global(symbol, 0, &mut [0]) {
        // An image lists all of a program's globals, and the driver may have dropped the unused.
        let may_be_dropped = session.reaches_globals() && (global.value.is_none() || global.is_recorded);
        let needs_nothing = global.value.is_none() && !global.is_pointer;
        if may_be_dropped || needs_nothing {
            return Ok(None);
        }
        let cause = failure.message;
        return Err(Status::Unsupported.because(format_args!("cannot reach the device global {symbol}: {cause}")));
    }
    if global.is_pointer {
        return allocate_global(session, global).map(Some);
    }
    if let Some(value) = &global.value {
        session.write_global(symbol, value)?;
    }
    Ok(None)
}

/// Makes room for the value of a global that is a pointer, and points it there.
fn allocate_global(session: &mut dyn Session, global: &Global) -> Attempt<u64> {
    let address = session.allocate(global.size.max(1))?;
    let mut initial = zeros(global.size)?;
    // Coverage counters have no initial value, and start at zero.
    if session.read_global(&global.symbol, INITIAL_VALUE_OFFSET, &mut initial).is_err() {
        initial.fill(0);
    }
    session.write(address, global.value.as_deref().unwrap_or(&initial))?;
    session.write_global(&global.symbol, &address.to_le_bytes())?;
    Ok(address)
}

/// The value of a device global; `None` if it cannot be read.
fn download_global(session: &mut dyn Session, global: &Global, home: Option<u64>) -> Attempt<Option<Bytes>> {
    let mut value = zeros(global.size)?;
    let outcome = match home {
        Some(address) => session.read(address, &mut value),
        None if global.is_pointer => return Ok(None),
        None => session.read_global(&global.symbol, 0, &mut value),
    };
    Ok(outcome.is_ok().then(|| value.into()))
}
