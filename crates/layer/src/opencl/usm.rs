//! Tracks memory that a kernel accesses by address: Intel's USM, and OpenCL's own SVM.

use super::api::{self, Opaque, Table};
use super::hooks::{CAPTURE_LOCK, FREE_LOCK, Lookup, core_hooks, extension_hooks};
use super::kernels;
use super::margins::{self, Block};
use crate::handles::{Handle, Handles, NULL};
use crate::heap::MappingKind;
use crate::{exchange, foreign, freed, heap, panics};
use imgtool_wire::{Argument, MemoryKind};
use opencl_sys::*;
use std::ffi::CStr;

/// The key is the address that the program has been given.
pub(super) static ALLOCATIONS: Handles<ClAllocation> = Handles::new();

pub(super) struct ClAllocation {
    pub kind: MemoryKind,
    pub size: usize,
    pub margin: usize,
    pub mapping: MappingKind,
    pub context: Handle,
    pub allocator: Allocator,
}

#[derive(Clone, Copy)]
pub(super) enum Allocator {
    Usm,
    Svm,
}

/// Whether a platform has all the functions of USM that are not deprecated. Margins work only if all have hooks.
///
/// # Safety
/// `platform` must be a platform.
pub(super) unsafe fn is_supported(platform: Handle) -> bool {
    const FUNCTIONS: [&CStr; 9] = [
        c"clDeviceMemAllocINTEL",
        c"clSharedMemAllocINTEL",
        c"clHostMemAllocINTEL",
        c"clMemFreeINTEL",
        c"clMemBlockingFreeINTEL",
        c"clGetMemAllocInfoINTEL",
        c"clSetKernelArgMemPointerINTEL",
        c"clEnqueueMemcpyINTEL",
        c"clEnqueueMemFillINTEL",
    ];
    // SAFETY: the caller vouches for the platform.
    FUNCTIONS.iter().all(|name| unsafe { api::extension::<Opaque>(platform, name) }.is_some())
}

pub(super) fn intercept_extension(lookup: &mut Lookup) {
    extension_hooks! { lookup;
        clDeviceMemAllocINTEL(
            context: Handle, device: Handle, properties: Opaque, size: usize, align: cl_uint, code: *mut cl_int
        ) -> Handle {
            instead(real) {
                // SAFETY: the arguments are the program's own except for the size.
                let real = |size| unsafe { real(context, device, properties, size, align, code) };
                // SAFETY: the program is allocating in this context.
                unsafe { allocate(MemoryKind::Device, context, size, align, real) }
            }
        }
        clSharedMemAllocINTEL(
            context: Handle, device: Handle, properties: Opaque, size: usize, align: cl_uint, code: *mut cl_int
        ) -> Handle {
            instead(real) {
                // SAFETY: the arguments are the program's own except for the size.
                let real = |size| unsafe { real(context, device, properties, size, align, code) };
                // SAFETY: the program is allocating in this context.
                unsafe { allocate(MemoryKind::Shared, context, size, align, real) }
            }
        }
        clHostMemAllocINTEL(
            context: Handle, properties: Opaque, size: usize, align: cl_uint, code: *mut cl_int
        ) -> Handle {
            instead(real) {
                // SAFETY: the arguments are the program's own except for the size.
                let real = |size| unsafe { real(context, properties, size, align, code) };
                // SAFETY: the program is allocating in this context.
                unsafe { allocate(MemoryKind::Host, context, size, align, real) }
            }
        }
        clMemFreeINTEL(context: Handle, address: Handle) -> cl_int {
            instead(real) {
                // SAFETY: `start` is what the driver had returned for the program's allocation.
                free(address, |start| unsafe { real(context, start) })
            }
        }
        clMemBlockingFreeINTEL(context: Handle, address: Handle) -> cl_int {
            instead(real) {
                // SAFETY: `start` is what the driver had returned for the program's allocation.
                free(address, |start| unsafe { real(context, start) })
            }
        }
        clGetMemAllocInfoINTEL(
            context: Handle, address: Handle, key: cl_uint, capacity: usize, value: *mut usize, size: *mut usize
        ) -> cl_int {
            instead(real) {
                // SAFETY: the arguments are the program's own except for the address, which the driver does not follow.
                unsafe { query(address, key, value, |address| real(context, address, key, capacity, value, size)) }
            }
        }
        clSetKernelArgMemPointerINTEL(kernel: Handle, index: cl_uint, address: Handle) -> cl_int {
            after(code) { kernels::set_argument(code, kernel, index, Argument::Address { address: address as u64 }) }
        }
        clEnqueueMemcpyINTEL(
            queue: Handle, blocking: cl_bool, to: Handle, from: Handle, size: usize,
            count: cl_uint, waits: Opaque, event: Opaque
        ) -> cl_int {
            instead(real) {
                // SAFETY: these are the program's own arguments.
                enqueue(&[to, from], size, || unsafe { real(queue, blocking, to, from, size, count, waits, event) })
            }
        }
        clEnqueueMemFillINTEL(
            queue: Handle, to: Handle, pattern: Opaque, pattern_size: usize, size: usize,
            count: cl_uint, waits: Opaque, event: Opaque
        ) -> cl_int {
            instead(real) {
                // SAFETY: these are the program's own arguments.
                enqueue(&[to], size, || unsafe { real(queue, to, pattern, pattern_size, size, count, waits, event) })
            }
        }
        clEnqueueMemsetINTEL(
            queue: Handle, to: Handle, value: cl_int, size: usize, count: cl_uint, waits: Opaque, event: Opaque
        ) -> cl_int {
            instead(real) {
                // SAFETY: these are the program's own arguments.
                enqueue(&[to], size, || unsafe { real(queue, to, value, size, count, waits, event) })
            }
        }
    }
}

pub(super) fn intercept(table: &mut Table) {
    core_hooks! { table;
        clSVMAlloc(context: Handle, flags: cl_bitfield, size: usize, alignment: cl_uint) -> Handle {
            after(address) {
                // SAFETY: the driver has accepted the context. A CPU device's allocation is in the host's memory.
                unsafe {
                    if address != NULL && is_recording_on_cpu(context) {
                        heap::zero(address, size, MappingKind::of(address, size));
                    }
                }
                let (kind, mapping, allocator) = (MemoryKind::Shared, MappingKind::Unknown, Allocator::Svm);
                ALLOCATIONS.add(address, ClAllocation { kind, size, margin: 0, mapping, context, allocator })
            }
        }
        clSVMFree(context: Handle, address: Handle) { before { forget(address) } }
        clEnqueueSVMFree(
            queue: Handle, length: cl_uint, addresses: *const Handle, callback: Opaque, data: Opaque,
            count: cl_uint, waits: Opaque, event: Opaque
        ) -> cl_int {
            before {
                let shared = CAPTURE_LOCK.lock_shared();
                // A callback frees the allocations by itself, with calls that the layer sees.
                if callback.is_null() {
                    // SAFETY: the program passes a list of this length.
                    for &address in unsafe { foreign::slice(addresses, length as usize) } {
                        forget(address);
                    }
                }
                shared
            }
        }
    }
}

/// # Safety
/// `context` must be live.
unsafe fn is_recording_on_cpu(context: Handle) -> bool {
    // SAFETY: the caller vouches for the context.
    exchange::is_recording() && unsafe { api::cpu_device(context) }.is_some()
}

/// # Safety
/// `context` must be live, and `real` must return null or a new allocation of the size that it is given.
unsafe fn allocate(
    kind: MemoryKind,
    context: Handle,
    size: usize,
    align: u32,
    real: impl Fn(usize) -> Handle,
) -> Handle {
    // SAFETY: the caller vouches for the context.
    let is_in_heap = panics::contain(|| unsafe { is_recording_on_cpu(context) }).unwrap_or(false);
    let block = if is_in_heap { allocate_with_margins(size, align, &real) } else { None };
    let (address, margin) = block.map_or_else(|| (real(size), 0), |block| (block.address, block.margin));
    panics::contain(|| {
        let mapping = if is_in_heap { MappingKind::of(address, size) } else { MappingKind::Unknown };
        if is_in_heap {
            // SAFETY: the allocation is new.
            unsafe { heap::zero(address, size, mapping) };
        } else if exchange::is_recording() && matches!(kind, MemoryKind::Host) {
            // SAFETY: the allocation is new, and in the host's memory.
            unsafe { foreign::zero(address, size) };
        }
        ALLOCATIONS.add(address, ClAllocation { kind, size, margin, mapping, context, allocator: Allocator::Usm });
    });
    address
}

/// Returns `None` if the driver refuses. It may still accept the smaller size that the program has asked for.
fn allocate_with_margins(size: usize, alignment: u32, real: impl Fn(usize) -> Handle) -> Option<Block> {
    let margin = margins::margin_for(size, alignment);
    let start = real(size.checked_add(2 * margin).filter(|_| size > 0)?);
    if start == NULL {
        return None;
    }
    let block = Block { address: start + margin, size, margin };
    block.remember();
    Some(block)
}

/// Waits for the end of any recording first, since that may still read the allocation.
fn forget(address: Handle) {
    let _shared = FREE_LOCK.lock_shared();
    if let Some(allocation) = ALLOCATIONS.release(address) {
        freed::add(address as u64, allocation.size as u64);
    }
}

/// Frees an allocation together with its margins.
fn free(address: Handle, real: impl FnOnce(Handle) -> cl_int) -> cl_int {
    panics::contain(|| forget(address));
    let Some(block) = Block::containing(address).filter(|block| block.address == address) else { return real(address) };
    // This comes first, since another thread may get the same addresses afterwards.
    block.forget();
    let code = real(block.start());
    if code != CL_SUCCESS {
        block.remember();
    }
    code
}

/// Answers `clGetMemAllocInfoINTEL` as the driver would without the margins.
///
/// # Safety
/// `value` must be null, or where `real` writes its answer.
unsafe fn query(address: Handle, key: cl_uint, value: *mut usize, real: impl FnOnce(Handle) -> cl_int) -> cl_int {
    let Some(block) = Block::containing(address) else { return real(address) };
    if !block.is_inside(address) {
        // Ask about one of the layer's own variables instead, which is also outside every allocation.
        return real((&raw const ALLOCATIONS).addr());
    }
    let code = real(address);
    let (with_margins, without) = match key {
        CL_MEM_ALLOC_BASE_PTR_INTEL => (block.start(), block.address),
        CL_MEM_ALLOC_SIZE_INTEL => (block.size + 2 * block.margin, block.size),
        _ => return code,
    };
    // SAFETY: on success the driver has just written an answer of this size there.
    unsafe {
        // The answer is 0 if the allocation belongs to another context, and is then left unchanged.
        if code == CL_SUCCESS && !value.is_null() && value.read_unaligned() == with_margins {
            value.write_unaligned(without);
        }
    }
    code
}

/// Forwards a command that accesses `size` bytes at each address. Refuses it if it would fit only thanks to a margin.
fn enqueue(addresses: &[Handle], size: usize, real: impl FnOnce() -> cl_int) -> cl_int {
    if addresses.iter().any(|&address| margins::overruns(address, size)) {
        return CL_INVALID_VALUE;
    }
    let _shared = CAPTURE_LOCK.lock_shared();
    real()
}
