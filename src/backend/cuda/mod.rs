//! NVIDIA GPUs, through the CUDA driver API.

#![allow(unsafe_code)]
// SAFETY, for every block here: each call gets pointers to live values of the types that `cuda.h`
// declares, and handles that the driver returned. It all runs in the worker process, so a kernel
// or a driver that misbehaves takes only that down.

use crate::base::view::{text, until_nul};
use crate::format::payload::OFFSET_TWIN;
use crate::launch::driver::{Attempt, Driver, Session, Value, c_string, timed};
use crate::launch::plan::{Grid, Program, Status};
use crate::launch::range::{largest_divisor, padded};
use crate::runtime::device::Device;
use cudarc::driver::result::{self, DriverError};
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUjit_option, CUresult};
use std::ffi::c_void;
use std::ptr::null_mut;
use std::time::Duration;

const INSTALL: &str = "install the NVIDIA driver";
/// Shared memory beyond this, static and dynamic together, has to be asked for.
const DEFAULT_SHARED_LIMIT: u64 = 48 << 10;

pub struct Cuda(Vec<Device>);

pub fn start() -> Result<Box<dyn Driver>, String> {
    // cudarc panics without the library, so it is asked first.
    if !unsafe { sys::is_culib_present() } {
        return Err(format!("libcuda.so.1 was not found; {INSTALL}"));
    }
    let devices = result::init().and_then(|()| (0..result::device::get_count()?).map(describe).collect());
    devices
        .map(|devices| Box::new(Cuda(devices)) as _)
        .map_err(|error| format!("{}; check `nvidia-smi`, or {INSTALL}", explain(error)))
}

fn describe(ordinal: i32) -> Result<Device, DriverError> {
    let device = result::device::get(ordinal)?;
    let attribute = |attribute| unsafe { result::device::get_attribute(device, attribute) };
    let sm = 10 * attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
        + attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    let mut version = 0;
    unsafe { sys::cuDriverGetVersion(&mut version) }.result()?;
    let driver = Some(format!("CUDA {}.{}", version / 1000, version % 1000 / 10));
    Ok(Device { driver, ..Device::nvidia(ordinal as usize, sm as u32, result::device::get_name(device)?) })
}

fn explain(error: DriverError) -> String {
    let words = error.error_string().map(|words| words.to_string_lossy()).unwrap_or_default();
    format!("{words} ({:?})", error.0)
}

fn check(status: Status, code: CUresult) -> Attempt {
    code.result().map_err(|error| status.because(explain(error)))
}

impl Driver for Cuda {
    fn devices(&self) -> (Vec<Device>, Vec<String>) {
        (self.0.clone(), Vec::new())
    }

    fn open(&self, index: usize) -> Attempt<Box<dyn Session>> {
        let context =
            result::device::get(index as i32).and_then(|device| unsafe { result::primary_ctx::retain(device) });
        let context = context.map_err(|error| Status::Unsupported.because(explain(error)))?;
        check(Status::Unsupported, unsafe { sys::cuCtxSetCurrent(context) })?;
        Ok(Box::new(Gpu { module: null_mut(), allocations: Vec::new() }))
    }
}

struct Gpu {
    module: sys::CUmodule,
    allocations: Vec<u64>,
}

impl Gpu {
    fn function(&self, name: &str) -> Attempt<sys::CUfunction> {
        let mut function = null_mut();
        check(Status::BuildFailed, unsafe {
            sys::cuModuleGetFunction(&mut function, self.module, c_string(name).as_ptr())
        })?;
        Ok(function)
    }

    fn global(&self, symbol: &str, end: usize) -> Attempt<u64> {
        let (mut address, mut size) = (0, 0);
        check(Status::Unsupported, unsafe {
            sys::cuModuleGetGlobal_v2(&mut address, &mut size, self.module, c_string(symbol).as_ptr())
        })?;
        if end <= size {
            Ok(address)
        } else {
            Err(Status::Unsupported.because(format_args!("{symbol} has only {size} bytes")))
        }
    }
}

impl Session for Gpu {
    fn build(&mut self, program: &Program) -> Attempt {
        if !self.module.is_null() {
            unsafe { sys::cuModuleUnload(std::mem::replace(&mut self.module, null_mut())) };
        }
        // A fatbin must be aligned, and PTX must end in a NUL.
        let image = &program.modules[0];
        let mut aligned = vec![0u64; image.len() / 8 + 1];
        unsafe { aligned.as_mut_ptr().cast::<u8>().copy_from(image.as_ptr(), image.len()) };

        let mut log = vec![0u8; 16 << 10];
        let mut names = vec![CUjit_option::CU_JIT_ERROR_LOG_BUFFER, CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values = vec![log.as_mut_ptr().cast::<c_void>(), log.len() as *mut c_void];
        let registers = program
            .compile_options
            .split_once("maxrregcount=")
            .and_then(|(_, rest)| rest.split(' ').next()?.parse::<usize>().ok());
        names.extend(registers.map(|_| CUjit_option::CU_JIT_MAX_REGISTERS));
        values.extend(registers.map(|count| count as *mut c_void));
        let code = unsafe {
            sys::cuModuleLoadDataEx(
                &mut self.module,
                aligned.as_ptr().cast(),
                names.len() as u32,
                names.as_mut_ptr(),
                values.as_mut_ptr(),
            )
        };
        code.result().map_err(|error| {
            Status::BuildFailed.because(format!("{}\n{}", explain(error), text(until_nul(&log))).trim_end())
        })
    }

    fn load(&mut self, kernel: &str) -> Attempt {
        self.function(kernel).map(drop)
    }

    fn allocate(&mut self, size: usize) -> Attempt<u64> {
        let mut address = 0;
        unsafe { sys::cuMemAlloc_v2(&mut address, size) }.result().map_err(|error| {
            Status::Unsupported.because(format_args!("cannot allocate {size} bytes: {}", explain(error)))
        })?;
        self.allocations.push(address);
        Ok(address)
    }

    fn free_all(&mut self) {
        self.allocations.drain(..).for_each(|address| _ = unsafe { sys::cuMemFree_v2(address) });
    }

    fn write(&mut self, address: u64, data: &[u8]) -> Attempt {
        check(Status::Fault, unsafe { sys::cuMemcpyHtoD_v2(address, data.as_ptr().cast(), data.len()) })
    }

    fn read(&mut self, address: u64, data: &mut [u8]) -> Attempt {
        check(Status::Fault, unsafe { sys::cuMemcpyDtoH_v2(data.as_mut_ptr().cast(), address, data.len()) })
    }

    fn write_global(&mut self, symbol: &str, data: &[u8]) -> Attempt {
        self.write(self.global(symbol, data.len())?, data)
    }

    fn read_global(&mut self, symbol: &str, offset: usize, data: &mut [u8]) -> Attempt {
        self.read(self.global(symbol, offset + data.len())? + offset as u64, data)
    }

    fn launch(&mut self, kernel: &str, values: &[Value], grid: &Grid, scratch: u64) -> Attempt<Duration> {
        // All local memory is one block, and a local parameter is an offset into it.
        let mut shared = scratch;
        let params = values.iter().map(|value| match value {
            Value::Bytes(bytes) => bytes.clone(),
            Value::Address(address) => address.to_le_bytes().into(),
            Value::Local(size) => {
                let start = shared.next_multiple_of(size.next_power_of_two().min(128));
                shared = start + size;
                start.to_le_bytes().into()
            }
        });
        let mut params: Vec<Vec<u8>> = params.collect();
        let narrow = |size: u64| {
            u32::try_from(size).map_err(|_| Status::Unsupported.because(format_args!("{size} is beyond CUDA's limits")))
        };
        // A kernel has no twin with an offset if it never reads its global id.
        let function = match grid
            .offset
            .as_deref()
            .and_then(|offset| Some((offset, self.function(&format!("{kernel}{OFFSET_TWIN}")).ok()?)))
        {
            Some((offset, twin)) => {
                params.push(
                    padded(offset, 0)
                        .into_iter()
                        .map(|start| narrow(start).map(u32::to_le_bytes))
                        .collect::<Attempt<Vec<_>>>()?
                        .concat(),
                );
                twin
            }
            None => self.function(kernel)?,
        };
        allow_shared_memory(function, shared)?;
        let global = padded(&grid.global, 1);
        let local = match &grid.local {
            Some(local) => padded(local, 1),
            None => {
                let (mut blocks, mut budget) = (0, 0);
                check(Status::Fault, unsafe {
                    sys::cuOccupancyMaxPotentialBlockSize(&mut blocks, &mut budget, function, None, shared as usize, 0)
                })?;
                guess_block(global, budget as u64)
            }
        };
        let [x, y, z] = [0, 1, 2].map(|axis| narrow(global[axis] / local[axis]));
        let (x, y, z, [width, height, depth]) = (x?, y?, z?, local.map(|size| size as u32));
        let mut pointers: Vec<*mut c_void> = params.iter_mut().map(|param| param.as_mut_ptr().cast()).collect();
        timed(|| {
            check(Status::Unsupported, unsafe {
                sys::cuLaunchKernel(
                    function,
                    x,
                    y,
                    z,
                    width,
                    height,
                    depth,
                    shared as u32,
                    null_mut(),
                    pointers.as_mut_ptr(),
                    null_mut(),
                )
            })?;
            check(Status::Fault, unsafe { sys::cuCtxSynchronize() })
        })
    }
}

/// Lets a function have `dynamic` bytes of shared memory beside its static ones.
fn allow_shared_memory(function: sys::CUfunction, dynamic: u64) -> Attempt {
    use sys::CUfunction_attribute::{
        CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
    };
    let mut fixed = 0;
    check(Status::Unsupported, unsafe {
        sys::cuFuncGetAttribute(&mut fixed, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function)
    })?;
    if fixed as u64 + dynamic <= DEFAULT_SHARED_LIMIT {
        return Ok(());
    }
    let wanted = i32::try_from(dynamic).unwrap_or(i32::MAX);
    let code = unsafe { sys::cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, wanted) };
    code.result().map_err(|_| {
        Status::Unsupported.because(format_args!(
            "the device does not have {dynamic} bytes of local memory beside the kernel's own {fixed}"
        ))
    })
}

/// The block that the runtime's CUDA adapter picks: the largest divisors within `budget` threads.
fn guess_block(global: [u64; 3], budget: u64) -> [u64; 3] {
    let x = largest_divisor(global[0], budget, |block| block <= 32 || block.is_power_of_two());
    let y = largest_divisor(global[1], budget / x, |_| true);
    [x, y, largest_divisor(global[2], (budget / x / y).min(64), |_| true)]
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_guessed_block_divides_the_range() {
        assert_eq!(super::guess_block([1000, 6, 1], 1024), [25, 6, 1]);
        assert_eq!(super::guess_block([4096, 3, 7], 1024), [1024, 1, 1]);
        assert_eq!(super::guess_block([1031, 1, 128], 1024), [1, 1, 64]);
    }
}
