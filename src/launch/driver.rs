//! What a backend provides.

use super::plan::{Failure, Grid, Plan, Program, Status};
use crate::runtime::device::Device;
use std::time::{Duration, Instant};

pub type Attempt<T = ()> = Result<T, Failure>;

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
    /// Looks a kernel up, and finishes compiling it.
    fn load(&mut self, kernel: &str) -> Attempt;
    fn allocate(&mut self, size: usize) -> Attempt<u64>;
    fn free_all(&mut self);
    fn write(&mut self, address: u64, data: &[u8]) -> Attempt;
    fn read(&mut self, address: u64, data: &mut [u8]) -> Attempt;
    fn write_global(&mut self, symbol: &str, data: &[u8]) -> Attempt;
    fn read_global(&mut self, symbol: &str, offset: usize, data: &mut [u8]) -> Attempt;
    /// Like [`Session::load`], for the arguments and the range that it is about to get.
    fn specialise(&mut self, plan: &Plan, _values: &[Value]) -> Attempt {
        self.load(&plan.kernel)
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

/// Memory on the host, whose lack is a status and no abort.
pub fn zeros(size: usize) -> Attempt<Vec<u8>> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(size).map_err(|_| {
        Status::Unsupported.because(format_args!("cannot allocate {size} bytes: the host is out of memory"))
    })?;
    bytes.resize(size, 0);
    Ok(bytes)
}
