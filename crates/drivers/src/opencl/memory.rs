//! Device memory.
//!
//! It is Intel's USM, or else SVM: a pointer inside a struct needs a real address, which a `cl_mem` does not have.

use super::api::Usm;
use super::context::Context;
use super::error::{check, error_name};
use imgtool_device::driver::{Allocations, Attempt};
use imgtool_device::plan::{Failure, Status};
use opencl_sys::{CL_BLOCKING, CL_MEM_READ_WRITE, CL_SUCCESS, cl_int, cl_uint};
use std::ffi::c_void;
use std::ptr::{null, null_mut};

/// Asks for the alignment of the widest type.
const DEFAULT_ALIGNMENT: cl_uint = 0;

/// The live allocations of one context.
pub(super) struct Memory {
    context: Context,
    /// `None` where memory is SVM.
    pub usm: Option<Usm>,
    allocations: Allocations,
}

impl Memory {
    pub(super) fn new(context: Context) -> Memory {
        // SAFETY: the functions are those of the device's own platform, which stays loaded.
        let usm = unsafe { Usm::load(|name| context.device.extension_function(name)) };
        Memory { context, usm: usm.ok(), allocations: Allocations::default() }
    }

    pub(super) fn allocations(&self) -> Vec<*mut c_void> {
        self.allocations.addresses().map(|address| address as *mut c_void).collect()
    }

    pub(super) fn allocate(&mut self, size: usize) -> Attempt<u64> {
        let Context { api, device, handle, .. } = self.context;
        let mut code = CL_SUCCESS;
        let pointer = match self.usm {
            // SAFETY: the device is the context's, and the properties are optional.
            Some(usm) => unsafe {
                (usm.clDeviceMemAllocINTEL)(handle, device.id, null(), size, DEFAULT_ALIGNMENT, &mut code)
            },
            // SAFETY: the call is passed only the context and numbers.
            None => unsafe { (api.clSVMAlloc)(handle, CL_MEM_READ_WRITE, size, DEFAULT_ALIGNMENT) },
        };
        if pointer.is_null() {
            return Err(self.allocation_failure(size, code));
        }
        self.allocations.insert(pointer as u64, size);
        Ok(pointer as u64)
    }

    fn allocation_failure(&self, size: usize, code: cl_int) -> Failure {
        let limit = self.context.device.max_allocation();
        let cause = if size as u64 > limit {
            format!("the device takes at most {limit} in one allocation")
        } else if code == CL_SUCCESS {
            // SVM gives no cause.
            "the device is out of memory".to_owned()
        } else {
            error_name(code)
        };
        Status::Unsupported.because(format_args!("cannot allocate {size} bytes: {cause}"))
    }

    pub(super) fn free(&mut self, address: u64) {
        let Context { api, handle, .. } = self.context;
        let pointer = address as *mut c_void;
        if self.allocations.remove(address) {
            match self.usm {
                Some(usm) => {
                    // SAFETY: the pointer is of this context's USM, and is freed once.
                    unsafe { (usm.clMemBlockingFreeINTEL)(handle, pointer) };
                }
                // SAFETY: the pointer is of this context's SVM and is freed once, and nothing is left in the queue.
                None => unsafe { (api.clSVMFree)(handle, pointer) },
            }
        }
    }

    pub(super) fn write(&self, address: u64, data: &[u8]) -> Attempt {
        self.allocations.check(address, data.len())?;
        // SAFETY: the source is `data`, and a live allocation has as many bytes at the address.
        unsafe { self.copy(address as *mut c_void, data.as_ptr().cast(), data.len()) }
    }

    pub(super) fn read(&self, address: u64, data: &mut [u8]) -> Attempt {
        self.allocations.check(address, data.len())?;
        // SAFETY: the target is `data`, and a live allocation has as many bytes at the address.
        unsafe { self.copy(data.as_mut_ptr().cast(), address as *const c_void, data.len()) }
    }

    /// # Safety
    /// Each pointer must have `size` bytes behind it, on the host or on the device.
    pub(super) unsafe fn copy(&self, to: *mut c_void, from: *const c_void, size: usize) -> Attempt {
        let copy = match self.usm {
            Some(usm) => usm.clEnqueueMemcpyINTEL,
            None => self.context.api.clEnqueueSVMMemcpy,
        };
        // SAFETY: the caller vouches for the pointers, and the call blocks until it is done with them.
        let code = unsafe { copy(self.context.queue, CL_BLOCKING, to, from, size, 0, null(), null_mut()) };
        check(Status::Fault, "copy a buffer", code)
    }
}
