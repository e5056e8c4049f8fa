//! Launching one kernel of a module.

use super::error::check;
use super::event::Event;
use super::geometry::Geometry;
use super::params::Params;
use cudarc::driver::sys::{self, CUfunction_attribute};
use imgtool_device::driver::Sample;
use imgtool_device::driver::{Attempt, timed};
use imgtool_device::plan::Status;
use imgtool_images::model::resources::Resources;
use std::ptr::null_mut;

/// Shared memory beyond this, static and dynamic together, has to be asked for.
const DEFAULT_SHARED_LIMIT: u64 = 48 << 10;

/// A kernel of the module that is loaded.
pub(super) struct Function(pub sys::CUfunction);

impl Function {
    /// Lets the kernel have `dynamic` bytes of shared memory beside its static ones.
    pub(crate) fn allow_shared_memory(&self, dynamic: u64) -> Attempt {
        let fixed = self.static_shared_memory()?;
        if fixed + dynamic <= DEFAULT_SHARED_LIMIT {
            return Ok(());
        }
        let attribute = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        let wanted = i32::try_from(dynamic).unwrap_or(i32::MAX);
        // SAFETY: the function's module is loaded.
        let code = unsafe { sys::cuFuncSetAttribute(self.0, attribute, wanted) };
        code.result().map_err(|_| {
            Status::Unsupported.because(format_args!(
                "the device does not have {dynamic} bytes of local memory beside the kernel's own {fixed}"
            ))
        })
    }

    /// The registers and memory that the kernel uses. What CUDA calls local memory is each thread's stack.
    pub(super) fn resources(&self) -> Resources {
        Resources {
            registers: self.attribute(CUfunction_attribute::CU_FUNC_ATTRIBUTE_NUM_REGS).ok(),
            private_bytes: self.attribute(CUfunction_attribute::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES).ok(),
            local_bytes: self.static_shared_memory().ok(),
            ..Resources::default()
        }
    }

    fn static_shared_memory(&self) -> Attempt<u64> {
        self.attribute(CUfunction_attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)
    }

    fn attribute(&self, attribute: CUfunction_attribute) -> Attempt<u64> {
        let mut value = 0;
        // SAFETY: the function's module is loaded, and the pointer is to a live integer.
        let code = unsafe { sys::cuFuncGetAttribute(&mut value, attribute, self.0) };
        check(Status::Unsupported, code)?;
        Ok(value as u64)
    }

    /// The threads in a block that fill the device best, if each block has `shared` bytes of dynamic shared memory.
    pub(crate) fn best_block_size(&self, shared: u64) -> Attempt<u64> {
        const NO_LIMIT: i32 = 0;
        let mut blocks = 0;
        let mut threads = 0;
        // SAFETY: the function's module is loaded, and the pointers are to live integers.
        let code = unsafe {
            sys::cuOccupancyMaxPotentialBlockSize(&mut blocks, &mut threads, self.0, None, shared as usize, NO_LIMIT)
        };
        check(Status::Fault, code)?;
        Ok(threads as u64)
    }

    /// Runs the kernel to its end, and says how long that took.
    pub(super) fn run(&self, geometry: Geometry, params: &mut Params) -> Attempt<Sample> {
        let [x, y, z] = geometry.blocks;
        let [width, height, depth] = geometry.threads;
        let shared = params.shared_size() as u32;
        let mut pointers = params.pointers();
        // Null is the default stream.
        let stream = null_mut();
        let (start, end) = (Event::new()?, Event::new()?);
        let host = timed(|| {
            start.record()?;
            let (function, values) = (self.0, pointers.as_mut_ptr());
            // SAFETY: the driver reads a pointer for each parameter, and that parameter's size behind it. The parent
            // has checked the values against the signature, and `params` outlives the call.
            let code = unsafe {
                if geometry.is_cooperative {
                    sys::cuLaunchCooperativeKernel(function, x, y, z, width, height, depth, shared, stream, values)
                } else {
                    sys::cuLaunchKernel(function, x, y, z, width, height, depth, shared, stream, values, null_mut())
                }
            };
            check(Status::Unsupported, code)?;
            end.record()?;
            // SAFETY: the call has no preconditions.
            check(Status::Fault, unsafe { sys::cuCtxSynchronize() })
        })?;
        Ok(Sample { host, device: end.since(&start) })
    }
}
