//! The memory that the driver has handed out.

use super::attach::Tracer;
use super::sys::*;
use crate::handles::{Handle, Handles};
use crate::wire::{self, Memory};
use std::ffi::c_void;

/// By address, each with its context.
static ALLOCATIONS: Handles<(Handle, wire::Allocation)> = Handles::new();

pub fn of_context(context: Handle) -> Vec<wire::Allocation> {
    let mut found = Vec::new();
    ALLOCATIONS.visit(|_, (owner, allocation)| {
        if *owner == context {
            found.push(allocation.clone());
        }
    });
    found
}

pub fn intercept(tracer: &Tracer) {
    tracer.after("MemAllocDevice", on_device);
    tracer.after("MemAllocShared", shared);
    tracer.after("MemAllocHost", on_host);
    tracer.before("MemFree", free);
    tracer.before("MemFreeExt", free_with_policy);
}

/// Declares the callback for one of the functions that allocate. Their arguments differ, but not in these names.
macro_rules! allocator {
    ($name:ident, $arguments:ty, $memory:expr) => {
        unsafe extern "C" fn $name(call: &$arguments, result: ze_result_t, _: *mut c_void, _: &mut *mut c_void) {
            if result == ZE_RESULT_SUCCESS {
                let (context, address, size) = unsafe { (*call.phContext, (**call.ppptr).addr(), *call.psize) };
                let allocation =
                    wire::Allocation { memory: $memory, address: address as u64, size: size as u64, margin: 0 };
                ALLOCATIONS.add(address, (context, allocation));
            }
        }
    };
}

allocator!(on_device, ze_mem_alloc_device_params_t, Memory::Device);
allocator!(shared, ze_mem_alloc_shared_params_t, Memory::Shared);
allocator!(on_host, ze_mem_alloc_host_params_t, Memory::Host);

unsafe extern "C" fn free(call: &ze_mem_free_params_t, _: ze_result_t, _: *mut c_void, _: &mut *mut c_void) {
    forget(unsafe { *call.pptr }.addr());
}

/// The arguments of `zeMemFreeExt`.
#[repr(C)]
struct FreeWithPolicy {
    context_and_policy: [*const c_void; 2],
    address: *const Handle,
}

unsafe extern "C" fn free_with_policy(call: &FreeWithPolicy, _: ze_result_t, _: *mut c_void, _: &mut *mut c_void) {
    forget(unsafe { *call.address });
}

/// A recording that is under way may still read the allocation, so this waits for its end.
fn forget(address: Handle) {
    let _passing = super::pending::GATE.pass();
    ALLOCATIONS.release(address);
}
