//! What a backend provides.

use super::finding::Finding;
use super::plan::{Failure, Grid, Plan, Program, Status};
use imgtool_analysis::runtime::device::{Backend, Device};
use imgtool_images::model::resources::Resources;
use serde::{Deserialize, Serialize};
use std::ffi::CString;
use std::time::{Duration, Instant};

/// A step of a launch. Its failure is the kernel's status, and no error of imgtool's.
pub type Attempt<T = ()> = Result<T, Failure>;

/// A driver, as far as it has been started.
pub trait Driver {
    /// The devices that can be used, and what keeps others from it.
    fn devices(&self) -> (Vec<Device>, Vec<String>);
    /// Opens the device that has this position in [`Driver::devices`].
    fn open(&self, index: usize) -> Attempt<Box<dyn Session>>;
}

/// The value of one parameter, once the buffers have their addresses.
pub enum Value {
    Bytes(Vec<u8>),
    /// In or near an allocation, or one that faults, such as 0.
    Address(u64),
    /// So many bytes of local memory.
    Local(u64),
}

/// One object in the memory of a device.
#[derive(Clone, Copy)]
pub enum MemoryObject<'a> {
    /// By its address.
    Allocation(u64),
    /// A variable of the program, by its symbol.
    Variable(&'a str),
}

/// One device, with the program that was built last.
pub trait Session {
    /// Whether every access is checked, so that buffers need no guards.
    fn checks_bounds(&self) -> bool {
        false
    }

    /// Whether a variable that cannot be read is one that the driver has dropped, and not one that it hides.
    fn reaches_globals(&self) -> bool {
        true
    }

    /// Builds a program in place of the last.
    fn build(&mut self, program: &Program) -> Attempt;

    /// Looks a kernel up, and finishes compiling it.
    fn load(&mut self, kernel: &str) -> Attempt;

    /// What a kernel of the program takes, if the driver says.
    fn resources(&self, _kernel: &str) -> Option<Resources> {
        None
    }

    /// The size of sub-group that the driver has chosen for a kernel, if it says.
    fn sub_group_size(&self, kernel: &str, _grid: &Grid) -> Option<u32> {
        self.resources(kernel)?.simd?.try_into().ok()
    }

    /// The address of `size` new bytes on the device.
    fn allocate(&mut self, size: usize) -> Attempt<u64>;

    fn free_all(&mut self);

    /// Copies to a part of an allocation.
    fn write(&mut self, address: u64, data: &[u8]) -> Attempt;

    /// Copies from a part of an allocation.
    fn read(&mut self, address: u64, data: &mut [u8]) -> Attempt;

    /// Copies to the start of a variable of the program. It fails if that is missing or too small.
    fn write_global(&mut self, symbol: &str, data: &[u8]) -> Attempt;

    /// Copies from a variable of the program. It fails if that is missing or too small.
    fn read_global(&mut self, symbol: &str, offset: usize, data: &mut [u8]) -> Attempt;

    /// Like [`Session::load`], for the arguments and the range that it is about to get.
    fn specialise(&mut self, plan: &Plan, _values: &[Value]) -> Attempt {
        self.load(&plan.kernel)
    }

    /// Runs the kernel to its end, and says how long that took. `scratch` is [`Plan::scratch`].
    ///
    /// It may be called again with the same arguments.
    fn launch(&mut self, kernel: &str, values: &[Value], grid: &Grid, scratch: u64) -> Attempt<Duration>;

    /// How long the last launch took by the device's own timer, if it has one.
    fn device_time(&self) -> Option<Duration> {
        None
    }

    /// What was wrong with the last launch, however that ended.
    fn take_findings(&mut self) -> Vec<Finding> {
        Vec::new()
    }

    /// A mask of the bits that the last launch has filled from uninitialised values, if the plan has them tracked
    /// and there are any.
    fn undefined_bits(&self, _memory: MemoryObject) -> Option<Vec<u8>> {
        None
    }

    /// From now on a launch tells `listener` how many percent of it are done, if it knows.
    fn report_progress_to(&mut self, _listener: Box<dyn FnMut(u8)>) {}
}

/// For a backend of the SYCL runtime that no build of imgtool has a driver for, what a user can do instead.
pub fn why_only_modelled(backend: Backend) -> Option<&'static str> {
    match backend {
        Backend::Hip | Backend::NativeCpu => Some("imgtool cannot launch on it, but `select --for` models it"),
        _ => None,
    }
}

/// For a backend that cannot promise to run all work-groups at once. Each might wait for one that has not started.
pub fn refuse_cooperative(plan: &Plan, backend: Backend) -> Attempt {
    let Grid { global, local, .. } = &plan.grid;
    let is_one_group = local.as_ref() == Some(global) || global.iter().all(|&size| size == 1);
    if plan.cooperative && !is_one_group {
        let title = backend.title();
        return Err(Status::Unsupported
            .because(format_args!("the launch is cooperative, and {title} cannot run all its work-groups at once")));
    }
    Ok(())
}

/// Text for a C function. With a NUL in it, it names nothing, and so becomes empty.
pub fn c_string(text: &str) -> CString {
    CString::new(text).unwrap_or_default()
}

/// The address of a variable of `size` bytes, unless those are fewer than `needed`.
pub fn variable_with_room(symbol: &str, address: u64, size: usize, needed: usize) -> Attempt<u64> {
    if size < needed {
        return Err(Status::Unsupported.because(format_args!("{symbol} has only {size} bytes")));
    }
    Ok(address)
}

/// How long some work takes, if it succeeds.
pub fn timed(work: impl FnOnce() -> Attempt) -> Attempt<Duration> {
    let start = Instant::now();
    work()?;
    Ok(start.elapsed())
}

/// Memory on the host, whose lack is a status and no abort.
pub fn zeros(size: usize) -> Attempt<Vec<u8>> {
    let mut bytes = Vec::new();
    if bytes.try_reserve_exact(size).is_err() {
        return Err(
            Status::Unsupported.because(format_args!("cannot allocate {size} bytes: the host is out of memory"))
        );
    }
    bytes.resize(size, 0);
    Ok(bytes)
}

/// How long one launch took.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Sample {
    pub host: Duration,
    /// `None` if the device has no timer.
    pub device: Option<Duration>,
}
