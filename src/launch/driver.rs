//! What a backend provides, and the one launch procedure on top of it.

use super::plan::{Failure, Global, Grid, Plan, Program, Results, Slot, Status};
use crate::device::Device;
use bytes::Bytes;
use std::time::{Duration, Instant};

pub type Attempt<T = ()> = Result<T, Failure>;

/// The bytes on each side of a buffer that no kernel may touch.
const GUARD: usize = 64 << 10;

/// A driver, as far as it has been started.
pub trait Driver {
    /// The devices that can be used, and what keeps others from it.
    fn devices(&self) -> (Vec<Device>, Vec<String>);
    fn open(&self, index: usize) -> Attempt<Box<dyn Session>>;
}

pub enum Value {
    Bytes(Vec<u8>),
    Address(u64),
    Local(u64),
}

/// One device, with the program that was built last.
pub trait Session {
    /// Whether every access is checked, so that buffers need no guards.
    fn checks_bounds(&self) -> bool {
        false
    }
    fn build(&mut self, program: &Program) -> Attempt;
    /// Looks a kernel up, which some drivers make the occasion to finish compiling it.
    fn load(&mut self, kernel: &str) -> Attempt;
    fn allocate(&mut self, size: usize) -> Attempt<u64>;
    fn free_all(&mut self);
    fn write(&mut self, address: u64, data: &[u8]) -> Attempt;
    fn read(&mut self, address: u64, data: &mut [u8]) -> Attempt;
    fn write_global(&mut self, symbol: &str, data: &[u8]) -> Attempt;
    fn read_global(&mut self, symbol: &str, offset: usize, data: &mut [u8]) -> Attempt;
    /// Compiles whatever depends on the arguments and the range.
    fn specialise(&mut self, _plan: &Plan, _values: &[Value]) -> Attempt {
        Ok(())
    }
    /// Runs the kernel to its end, and says how long that took.
    fn launch(&mut self, kernel: &str, values: &[Value], grid: &Grid, scratch: u64) -> Attempt<Duration>;
}

/// Text with a NUL in it names nothing.
#[cfg(any(feature = "cuda", feature = "opencl"))]
pub fn c_string(text: &str) -> std::ffi::CString {
    std::ffi::CString::new(text).unwrap_or_default()
}

pub fn timed(work: impl FnOnce() -> Attempt) -> Attempt<Duration> {
    let start = Instant::now();
    work().map(|()| start.elapsed())
}

/// Calls `on_start` once only the kernel itself is left to wait for.
pub fn execute(session: &mut dyn Session, plan: &Plan, on_start: impl FnOnce()) -> Attempt<Results> {
    session.free_all();
    let margin = if session.checks_bounds() { 0 } else { GUARD };
    // A different pattern for each buffer shows up a kernel that copies one guard to another.
    let guard =
        |number: usize| -> Vec<u8> { (0..margin).map(|at| 0x81 + ((number * 7 + at % 4) % 60) as u8).collect() };
    let mut addresses = Vec::new();
    for (number, (_, data)) in plan.buffers.iter().enumerate() {
        let address = session.allocate(data.len() + 2 * margin)? + margin as u64;
        session.write(address - margin as u64, &[&guard(number), &data[..], &guard(number)].concat())?;
        addresses.push(address);
    }
    let homes = plan.globals.iter().map(|global| set_up(session, global)).collect::<Attempt<Vec<_>>>()?;
    let values: Vec<Value> = plan.slots.iter().map(|slot| value(slot, &addresses)).collect();
    session.specialise(plan, &values)?;
    on_start();

    let mut results =
        Results { time: session.launch(&plan.kernel, &values, &plan.grid, plan.scratch)?, ..Results::default() };
    for (number, ((name, data), address)) in plan.buffers.iter().zip(addresses).enumerate() {
        let mut whole = vec![0; data.len() + 2 * margin];
        session.read(address - margin as u64, &mut whole)?;
        let (pattern, end) = (guard(number), margin + data.len());
        let after = whole[end..].iter().zip(&pattern).position(|(is, was)| is != was);
        let before = whole[..margin].iter().zip(&pattern).rposition(|(is, was)| is != was);
        let trespass = after
            .map(|at| {
                format!(
                    "the kernel wrote past the end of buffer {name}: at byte {}, and it has {}",
                    data.len() + at,
                    data.len()
                )
            })
            .or(before.map(|at| format!("the kernel wrote {} bytes before the start of buffer {name}", margin - at)));
        results.trespass = results.trespass.or(trespass);
        results.buffers.push(Bytes::from(whole).slice(margin..end));
    }
    for (global, home) in plan.globals.iter().zip(homes) {
        let mut value = vec![0; global.size];
        let outcome = match home {
            Some(address) => session.read(address, &mut value).is_ok(),
            None => !global.is_pointer && session.read_global(&global.symbol, 0, &mut value).is_ok(),
        };
        results.globals.push(outcome.then(|| value.into()));
    }
    Ok(results)
}

fn value(slot: &Slot, addresses: &[u64]) -> Value {
    match slot {
        Slot::Pointer(buffer) => Value::Address(buffer.map_or(0, |buffer| addresses[buffer])),
        Slot::Local(size) => Value::Local(*size),
        Slot::Value { bytes, pointers } => {
            let mut bytes = bytes.clone();
            pointers
                .iter()
                .for_each(|&(at, buffer)| bytes[at..at + 8].copy_from_slice(&addresses[buffer].to_le_bytes()));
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
    let mut initial = vec![0; global.size];
    // The initial value follows the pointer. Coverage counters have none, and start at zero.
    if session.read_global(&global.symbol, 8, &mut initial).is_err() {
        initial.fill(0);
    }
    session.write(address, global.value.as_deref().unwrap_or(&initial))?;
    session.write_global(&global.symbol, &address.to_le_bytes())?;
    Ok(Some(address))
}
