//! The memory that the driver has handed out.

use super::api::{self, About};
use super::attach::Tracer;
use super::pending::CAPTURE_LOCK;
use super::virtual_memory::{self, Mapping};
use crate::handles::{Handle, Handles};
use crate::{clear, freed};
use imgtool_level_zero_sys::*;
use imgtool_wire as wire;
use imgtool_wire::Memory;
use std::ffi::c_void;

/// By address, each with its context.
static ALLOCATIONS: Handles<(Handle, ZeAllocation)> = Handles::new();

#[derive(Clone)]
pub(super) struct ZeAllocation {
    pub described: wire::Allocation,
    pub backing: Backing,
}

/// Where the bytes of an allocation come from.
#[derive(Clone)]
pub(super) enum Backing {
    /// One call has allocated them all.
    Allocated,
    /// These mappings, which follow each other.
    Mapped(Vec<Mapping>),
    /// Another process has allocated them.
    Imported,
}

impl ZeAllocation {
    fn new(memory: Memory, address: Handle, size: usize, backing: Backing) -> ZeAllocation {
        ZeAllocation {
            described: wire::Allocation { memory, address: address as u64, size: size as u64, margin: 0 },
            backing,
        }
    }
}

pub(super) fn of_context(context: Handle) -> Vec<ZeAllocation> {
    let mut found = Vec::new();
    ALLOCATIONS.visit(|_, (owner, allocation)| {
        if *owner == context {
            found.push(allocation.clone());
        }
    });
    for run in virtual_memory::runs(context) {
        let (start, end) = (run[0].addresses.start, run[run.len() - 1].addresses.end);
        found.push(ZeAllocation::new(run[0].memory.clone(), start, end - start, Backing::Mapped(run)));
    }
    found
}

pub(super) fn intercept(tracer: &Tracer) {
    tracer.after("MemAllocDevice", on_device);
    tracer.after("MemAllocShared", shared);
    tracer.after("MemAllocHost", on_host);
    tracer.after("MemOpenIpcHandle", imported);
    tracer.before("ContextDestroy", destroy_context);
    tracer.before("MemCloseIpcHandle", free);
    tracer.before("MemFree", free);
    tracer.before("MemFreeExt", free_with_policy);
}

unsafe extern "C" fn on_device(
    call: &ze_mem_alloc_device_params_t,
    result: ze_result_t,
    _: *mut c_void,
    _: &mut *mut c_void,
) {
    if result == ZE_RESULT_SUCCESS {
        // SAFETY: the tracing layer points to the call's arguments, and the driver has filled the last.
        unsafe { add(*call.phContext, Memory::Device, (**call.ppptr).addr(), *call.psize) };
    }
}

unsafe extern "C" fn shared(
    call: &ze_mem_alloc_shared_params_t,
    result: ze_result_t,
    _: *mut c_void,
    _: &mut *mut c_void,
) {
    if result == ZE_RESULT_SUCCESS {
        // SAFETY: as above. The host can write shared memory, and the program has yet to get it.
        unsafe {
            let (address, size) = ((**call.ppptr).addr(), *call.psize);
            if is_new_memory((**call.pdevice_desc).pNext) && is_new_memory((**call.phost_desc).pNext) {
                clear::host_memory(address, size);
            }
            add(*call.phContext, Memory::Shared, address, size);
        }
    }
}

unsafe extern "C" fn on_host(
    call: &ze_mem_alloc_host_params_t,
    result: ze_result_t,
    _: *mut c_void,
    _: &mut *mut c_void,
) {
    if result == ZE_RESULT_SUCCESS {
        // SAFETY: as above.
        unsafe {
            let (address, size) = ((**call.ppptr).addr(), *call.psize);
            if is_new_memory((**call.phost_desc).pNext) {
                clear::host_memory(address, size);
            }
            add(*call.phContext, Memory::Host, address, size);
        }
    }
}

/// Some extensions of a description have the driver map memory that exists, and whose contents must stay.
unsafe fn is_new_memory(extensions: *const c_void) -> bool {
    const HARMLESS: [ze_structure_type_t; 2] =
        [ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC, ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_DESC];

    // SAFETY: these are the extensions that the driver has just been given.
    unsafe { api::extensions(extensions) }.all(|extension| HARMLESS.contains(&extension.stype))
}

fn add(context: Handle, memory: Memory, address: Handle, size: usize) {
    ALLOCATIONS.add(address, (context, ZeAllocation::new(memory, address, size, Backing::Allocated)));
}

unsafe extern "C" fn imported(
    call: &ze_mem_open_ipc_handle_params_t,
    result: ze_result_t,
    _: *mut c_void,
    _: &mut *mut c_void,
) {
    if result != ZE_RESULT_SUCCESS {
        return;
    }
    // SAFETY: the tracing layer points to the call's arguments, and the driver has filled the last.
    let (context, address) = unsafe { (*call.phContext, (**call.ppptr).addr()) };
    let (mut start, mut size) = (address, 0);
    // SAFETY: the places for the answer are live.
    unsafe { api::zeMemGetAddressRange(context, address, &mut start, &mut size) };
    ALLOCATIONS.add(address, (context, ZeAllocation::new(Memory::Device, start, size, Backing::Imported)));
}

/// Another context may get the same handle.
unsafe extern "C" fn destroy_context(call: &About, _: ze_result_t, _: *mut c_void, _: &mut *mut c_void) {
    let _shared = CAPTURE_LOCK.lock_shared();
    // SAFETY: the tracing layer points to the call's argument.
    let context = unsafe { *call.object };
    let mut addresses = Vec::new();
    ALLOCATIONS.visit(|address, (owner, _)| addresses.extend((*owner == context).then_some(address)));
    for address in addresses {
        ALLOCATIONS.release(address);
    }
    virtual_memory::forget_context(context);
}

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
    let _shared = CAPTURE_LOCK.lock_shared();
    if let Some((_, ZeAllocation { described, .. })) = ALLOCATIONS.release_and_take(address) {
        freed::note(described.address, described.size);
    }
}
