//! The one launch procedure, on top of any backend.

use super::asserts;
use super::driver::{Attempt, Session, Value, timed, zeros};
use super::plan::{Global, Plan, Results, Slot, Status};
use crate::model::assert_record;
use std::time::Duration;

/// The bytes on each side of a buffer that no kernel may touch.
const GUARD: usize = 64 << 10;

/// A launch for which only the kernel itself is left to wait for.
pub struct Ready {
    plan: Plan,
    /// The size of the guards.
    margin: usize,
    /// Of each buffer.
    addresses: Vec<u64>,
    /// For each device global, the allocation that holds it, if one does.
    homes: Vec<Option<u64>>,
    values: Vec<Value>,
    pub build_time: Duration,
}

/// A different pattern for each buffer shows up a kernel that copies one guard to another.
fn guard(buffer: usize, size: usize) -> Vec<u8> {
    (0..size).map(|at| 0x81 + ((buffer * 7 + at % 4) % 60) as u8).collect()
}

impl Ready {
    pub fn new(session: &mut dyn Session, plan: Plan) -> Attempt<Ready> {
        session.free_all();
        let margin = if session.checks_bounds() { 0 } else { GUARD };
        let mut addresses = Vec::new();
        for (number, (name, data)) in plan.buffers.iter().enumerate() {
            let start = session
                .allocate(data.len() + 2 * margin)
                .map_err(|failure| failure.status.because(format_args!("buffer {name}: {}", failure.message)))?;
            let address = start + margin as u64;
            session.write(address, data)?;
            if margin > 0 {
                session.write(start, &guard(number, margin))?;
                session.write(address + data.len() as u64, &guard(number, margin))?;
            }
            addresses.push(address);
        }
        let homes = plan.globals.iter().map(|global| set_up(session, global)).collect::<Attempt<Vec<_>>>()?;
        let values: Vec<Value> = plan.slots.iter().map(|slot| value(slot, &addresses)).collect();
        let build_time = timed(|| session.specialise(&plan, &values))?;
        Ok(Ready { plan, margin, addresses, homes, values, build_time })
    }

    pub fn launch(self, session: &mut dyn Session) -> Attempt<Results> {
        let mut results = Results::default();
        let time = session.launch(&self.plan.kernel, &self.values, &self.plan.grid, self.plan.scratch);
        // The kernel goes on after such an assert, so whatever else went wrong may follow from it.
        if self.plan.may_record_assert {
            let mut record = [0; assert_record::SIZE];
            results.is_assert_unread = session.read_global(assert_record::SYMBOL, 0, &mut record).is_err();
            if let Some(assert) = asserts::recorded(&record) {
                return Err(Status::Fault.because(assert));
            }
        }
        results.time = time?;

        for (number, ((name, data), address)) in self.plan.buffers.iter().zip(&self.addresses).enumerate() {
            let mut whole = zeros(data.len() + 2 * self.margin)?;
            session.read(address - self.margin as u64, &mut whole)?;
            results.trespass = results.trespass.or_else(|| trespass(name, &whole, &guard(number, self.margin)));
            results.buffers.push(bytes::Bytes::from(whole).slice(self.margin..self.margin + data.len()));
        }
        for (global, home) in self.plan.globals.iter().zip(self.homes) {
            let mut value = zeros(global.size)?;
            let is_read = match home {
                Some(address) => session.read(address, &mut value).is_ok(),
                None => !global.is_pointer && session.read_global(&global.symbol, 0, &mut value).is_ok(),
            };
            results.globals.push(is_read.then(|| value.into()));
        }
        Ok(results)
    }
}

/// What the kernel wrote into the guards, which are at both ends of `whole`.
fn trespass(name: &str, whole: &[u8], pattern: &[u8]) -> Option<String> {
    let size = whole.len() - 2 * pattern.len();
    let (before, after) = (&whole[..pattern.len()], &whole[pattern.len() + size..]);
    if let Some(at) = after.iter().zip(pattern).position(|(is, was)| is != was) {
        return Some(format!(
            "the kernel wrote past the end of buffer {name}: at byte {}, and it has {size}",
            size + at
        ));
    }
    let at = before.iter().zip(pattern).rposition(|(is, was)| is != was)?;
    Some(format!("the kernel wrote {} bytes before the start of buffer {name}", pattern.len() - at))
}

fn value(slot: &Slot, addresses: &[u64]) -> Value {
    match slot {
        Slot::Pointer(buffer) => Value::Address(buffer.map_or(0, |buffer| addresses[buffer])),
        Slot::Local(size) => Value::Local(*size),
        Slot::Value { bytes, pointers } => {
            let mut bytes = bytes.clone();
            for &(at, buffer) in pointers {
                bytes[at..at + 8].copy_from_slice(&addresses[buffer].to_le_bytes());
            }
            Value::Bytes(bytes)
        }
    }
}

/// Gives a device global its value, and returns the allocation that holds it, if one does.
fn set_up(session: &mut dyn Session, global: &Global) -> Attempt<Option<u64>> {
    if let Err(failure) = session.read_global(&global.symbol, 0, &mut [0]) {
        // An image lists all of a program's globals, and the driver may have dropped the unused.
        let message = format!("cannot reach the device global {}: {}", global.symbol, failure.message);
        return if global.value.is_some() { Err(Status::Unsupported.because(message)) } else { Ok(None) };
    }
    if !global.is_pointer {
        return global
            .value
            .as_ref()
            .map_or(Ok(()), |value| session.write_global(&global.symbol, value))
            .map(|()| None);
    }
    let address = session.allocate(global.size.max(1))?;
    let mut initial = zeros(global.size)?;
    // The initial value follows the pointer. Coverage counters have none, and start at zero.
    if session.read_global(&global.symbol, 8, &mut initial).is_err() {
        initial.fill(0);
    }
    session.write(address, global.value.as_deref().unwrap_or(&initial))?;
    session.write_global(&global.symbol, &address.to_le_bytes())?;
    Ok(Some(address))
}
