//! Memory that a kernel reaches by address: Intel's USM, and OpenCL's own SVM.
//!
//! USM's functions differ by platform, so each wrapper has the number of its [`Platform`] as `P`.

use super::api::{self, ErrorCode, INVALID_VALUE, Opaque, SUCCESS, Table};
use super::extensions::Platform;
use super::margins::{self, Block};
use super::{CAPTURE_LOCK, FREE_LOCK, kernels};
use crate::handles::{Handle, Handles, NULL};
use crate::{clear, exchange, freed};
use imgtool_wire::{Argument, Memory};

const MEM_ALLOC_BASE_PTR: u32 = 0x419b;
const MEM_ALLOC_SIZE: u32 = 0x419c;

/// By address.
pub(super) static ALLOCATIONS: Handles<ClAllocation> = Handles::new();

pub(super) type Allocate = unsafe extern "C" fn(Handle, Handle, Opaque, usize, u32, *mut ErrorCode) -> Handle;
pub(super) type AllocateOnHost = unsafe extern "C" fn(Handle, Opaque, usize, u32, *mut ErrorCode) -> Handle;
pub(super) type Free = unsafe extern "C" fn(Handle, Handle) -> ErrorCode;
pub(super) type Query = unsafe extern "C" fn(Handle, Handle, u32, usize, *mut usize, *mut usize) -> ErrorCode;
pub(super) type SetPointer = unsafe extern "C" fn(Handle, u32, Handle) -> ErrorCode;
pub(super) type Transfer =
    unsafe extern "C" fn(Handle, u32, *mut u8, Handle, usize, u32, *const Handle, *mut Handle) -> ErrorCode;
pub(super) type SetBytes = unsafe extern "C" fn(Handle, Handle, i32, usize, u32, Opaque, Opaque) -> ErrorCode;
pub(super) type Fill = unsafe extern "C" fn(Handle, Handle, Opaque, usize, usize, u32, Opaque, Opaque) -> ErrorCode;

#[derive(Clone)]
pub(super) struct ClAllocation {
    pub memory: Memory,
    pub size: u64,
    pub margin: u64,
    pub context: Handle,
    /// The function that reads it.
    pub copy: Transfer,
}

/// One platform's own functions.
pub(super) struct Functions {
    allocate_on_device: Allocate,
    allocate_shared: Allocate,
    allocate_on_host: AllocateOnHost,
    free: Free,
    free_when_idle: Free,
    query: Query,
    set_pointer: SetPointer,
    pub copy: Transfer,
    fill: Fill,
    /// The extension has deprecated it.
    set_bytes: Option<SetBytes>,
}

impl Functions {
    /// `None` for a platform without USM.
    pub(super) fn of(platform: Handle) -> Option<Functions> {
        use super::extensions::find;

        // SAFETY: the extension gives each name this type.
        unsafe {
            Some(Functions {
                allocate_on_device: find(platform, c"clDeviceMemAllocINTEL")?,
                allocate_shared: find(platform, c"clSharedMemAllocINTEL")?,
                allocate_on_host: find(platform, c"clHostMemAllocINTEL")?,
                free: find(platform, c"clMemFreeINTEL")?,
                free_when_idle: find(platform, c"clMemBlockingFreeINTEL")?,
                query: find(platform, c"clGetMemAllocInfoINTEL")?,
                set_pointer: find(platform, c"clSetKernelArgMemPointerINTEL")?,
                copy: find(platform, c"clEnqueueMemcpyINTEL")?,
                fill: find(platform, c"clEnqueueMemFillINTEL")?,
                set_bytes: find(platform, c"clEnqueueMemsetINTEL"),
            })
        }
    }
}

/// What stands in for the USM function of this name.
pub(super) fn wrapper<const P: usize>(name: &str) -> Option<Opaque> {
    Platform::numbered(P).usm.as_ref()?;
    Some(match name {
        "clDeviceMemAllocINTEL" => allocate_on_device::<P> as Allocate as Opaque,
        "clSharedMemAllocINTEL" => allocate_shared::<P> as Allocate as Opaque,
        "clHostMemAllocINTEL" => allocate_on_host::<P> as AllocateOnHost as Opaque,
        "clMemFreeINTEL" => free::<P> as Free as Opaque,
        "clMemBlockingFreeINTEL" => free_when_idle::<P> as Free as Opaque,
        "clGetMemAllocInfoINTEL" => query::<P> as Query as Opaque,
        "clSetKernelArgMemPointerINTEL" => set_pointer::<P> as SetPointer as Opaque,
        "clEnqueueMemcpyINTEL" => copy::<P> as Transfer as Opaque,
        "clEnqueueMemFillINTEL" => fill::<P> as Fill as Opaque,
        "clEnqueueMemsetINTEL" => set_bytes::<P> as SetBytes as Opaque,
        _ => return None,
    })
}

fn real<const P: usize>() -> &'static Functions {
    Platform::numbered(P).usm.as_ref().expect("a platform without USM gets no wrappers for it")
}

/// What the program has asked for.
struct Request {
    memory: Memory,
    context: Handle,
    size: usize,
    alignment: u32,
}

/// `from_driver` makes the program's call for some size.
fn allocate<const P: usize>(request: Request, from_driver: impl Fn(usize) -> Handle) -> Handle {
    let Request { memory, context, size, alignment } = request;
    let is_in_heap = exchange::is_recording() && !api::cpu_devices(context).is_empty();
    let block = if is_in_heap { with_margins(size, alignment, &from_driver) } else { None };
    let (address, margin) = block.map_or_else(|| (from_driver(size), 0), |block| (block.address, block.margin));
    if is_in_heap || matches!(memory, Memory::Host) {
        // SAFETY: the allocation is new, and in the host's memory.
        unsafe { clear::host_memory(address, size) };
    }
    let copy = real::<P>().copy;
    ALLOCATIONS.add(address, ClAllocation { memory, size: size as u64, margin: margin as u64, context, copy })
}

/// `None` if the driver refuses, as it may refuse the larger size alone.
fn with_margins(size: usize, alignment: u32, from_driver: impl Fn(usize) -> Handle) -> Option<Block> {
    let margin = margins::margin_for(size, alignment);
    let start = from_driver(size.checked_add(2 * margin).filter(|_| size > 0)?);
    if start == NULL {
        return None;
    }
    let block = Block { address: start + margin, size, margin };
    block.remember();
    Some(block)
}

/// A recording that is under way may still read the allocation, so this waits for its end.
fn forget(address: Handle) {
    let _shared = FREE_LOCK.lock_shared();
    if let Some(allocation) = ALLOCATIONS.release_and_take(address) {
        freed::note(address as u64, allocation.size);
    }
}

/// `by_driver` makes the program's call for some address.
fn release(address: Handle, by_driver: impl FnOnce(Handle) -> ErrorCode) -> ErrorCode {
    forget(address);
    let Some(block) = Block::containing(address).filter(|block| block.address == address) else {
        return by_driver(address);
    };
    // This comes first, since another thread may get the same addresses afterwards.
    block.forget();
    let code = by_driver(block.start());
    if code != SUCCESS {
        block.remember();
    }
    code
}

unsafe extern "C" fn allocate_on_device<const P: usize>(
    context: Handle,
    device: Handle,
    properties: Opaque,
    size: usize,
    alignment: u32,
    code: *mut ErrorCode,
) -> Handle {
    let from_driver =
        |size| unsafe { (real::<P>().allocate_on_device)(context, device, properties, size, alignment, code) };
    allocate::<P>(Request { memory: Memory::Device, context, size, alignment }, from_driver)
}

unsafe extern "C" fn allocate_shared<const P: usize>(
    context: Handle,
    device: Handle,
    properties: Opaque,
    size: usize,
    alignment: u32,
    code: *mut ErrorCode,
) -> Handle {
    let from_driver =
        |size| unsafe { (real::<P>().allocate_shared)(context, device, properties, size, alignment, code) };
    allocate::<P>(Request { memory: Memory::Shared, context, size, alignment }, from_driver)
}

unsafe extern "C" fn allocate_on_host<const P: usize>(
    context: Handle,
    properties: Opaque,
    size: usize,
    alignment: u32,
    code: *mut ErrorCode,
) -> Handle {
    let from_driver = |size| unsafe { (real::<P>().allocate_on_host)(context, properties, size, alignment, code) };
    allocate::<P>(Request { memory: Memory::Host, context, size, alignment }, from_driver)
}

unsafe extern "C" fn free<const P: usize>(context: Handle, address: Handle) -> ErrorCode {
    release(address, |address| unsafe { (real::<P>().free)(context, address) })
}

unsafe extern "C" fn free_when_idle<const P: usize>(context: Handle, address: Handle) -> ErrorCode {
    release(address, |address| unsafe { (real::<P>().free_when_idle)(context, address) })
}

/// Answers as the driver would without the margins.
unsafe extern "C" fn query<const P: usize>(
    context: Handle,
    address: Handle,
    key: u32,
    room: usize,
    answer: *mut usize,
    needed: *mut usize,
) -> ErrorCode {
    let block = Block::containing(address);
    let is_in_margin = block.is_some_and(|block| !block.is_inside(address));
    // A variable of the layer's lies in no allocation either.
    let asked = if is_in_margin { (&raw const ALLOCATIONS).addr() } else { address };
    // SAFETY: these are the program's own arguments, and the driver does not follow the address.
    let code = unsafe { (real::<P>().query)(context, asked, key, room, answer, needed) };
    let Some(block) = block.filter(|_| code == SUCCESS && !is_in_margin && !answer.is_null()) else { return code };
    let (of_block, own) = match key {
        MEM_ALLOC_BASE_PTR => (block.start(), block.address),
        MEM_ALLOC_SIZE => (block.size + 2 * block.margin, block.size),
        _ => return code,
    };
    // SAFETY: the driver has just written an answer of this size there. In another context that is 0, and stays.
    unsafe {
        if answer.read_unaligned() == of_block {
            answer.write_unaligned(own);
        }
    }
    code
}

unsafe extern "C" fn set_pointer<const P: usize>(kernel: Handle, index: u32, address: Handle) -> ErrorCode {
    let code = unsafe { (real::<P>().set_pointer)(kernel, index, address) };
    if code == SUCCESS {
        kernels::note_argument(kernel, index, Argument::Address { address: address as u64 });
    }
    code
}

unsafe extern "C" fn copy<const P: usize>(
    queue: Handle,
    blocking: u32,
    to: *mut u8,
    from: Handle,
    size: usize,
    count: u32,
    waits: *const Handle,
    event: *mut Handle,
) -> ErrorCode {
    if margins::overruns(to.addr(), size) || margins::overruns(from, size) {
        return INVALID_VALUE;
    }
    let _shared = CAPTURE_LOCK.lock_shared();
    unsafe { (real::<P>().copy)(queue, blocking, to, from, size, count, waits, event) }
}

unsafe extern "C" fn fill<const P: usize>(
    queue: Handle,
    to: Handle,
    pattern: Opaque,
    pattern_size: usize,
    size: usize,
    count: u32,
    waits: Opaque,
    event: Opaque,
) -> ErrorCode {
    if margins::overruns(to, size) {
        return INVALID_VALUE;
    }
    let _shared = CAPTURE_LOCK.lock_shared();
    unsafe { (real::<P>().fill)(queue, to, pattern, pattern_size, size, count, waits, event) }
}

unsafe extern "C" fn set_bytes<const P: usize>(
    queue: Handle,
    to: Handle,
    value: i32,
    size: usize,
    count: u32,
    waits: Opaque,
    event: Opaque,
) -> ErrorCode {
    let Some(real) = real::<P>().set_bytes.filter(|_| !margins::overruns(to, size)) else { return INVALID_VALUE };
    let _shared = CAPTURE_LOCK.lock_shared();
    // SAFETY: these are the program's own arguments.
    unsafe { real(queue, to, value, size, count, waits, event) }
}

pub(super) fn intercept_svm(table: &mut Table) {
    table.set(api::SVMAlloc, allocate_svm);
    table.set(api::SVMFree, free_svm);
    table.set(api::EnqueueSVMFree, enqueue_free_svm);
}

unsafe extern "C" fn allocate_svm(context: Handle, flags: u64, size: usize, alignment: u32) -> Handle {
    let address = unsafe { api::SVMAlloc.next()(context, flags, size, alignment) };
    if !api::cpu_devices(context).is_empty() {
        // SAFETY: the allocation is new, and that of a CPU device is in the host's memory.
        unsafe { clear::host_memory(address, size) };
    }
    let copy = api::EnqueueSVMMemcpy.next();
    ALLOCATIONS.add(address, ClAllocation { memory: Memory::Shared, size: size as u64, margin: 0, context, copy })
}

unsafe extern "C" fn free_svm(context: Handle, address: Handle) {
    forget(address);
    unsafe { api::SVMFree.next()(context, address) }
}

unsafe extern "C" fn enqueue_free_svm(
    queue: Handle,
    length: u32,
    addresses: *const Handle,
    callback: Opaque,
    data: Opaque,
    count: u32,
    waits: Opaque,
    event: Opaque,
) -> ErrorCode {
    let _shared = CAPTURE_LOCK.lock_shared();
    // A callback frees them by itself, with a call that the layer sees.
    if callback.is_null() {
        // SAFETY: the program passes a list of this length.
        for &address in unsafe { api::list(addresses, length as usize) } {
            forget(address);
        }
    }
    // SAFETY: these are the program's own arguments.
    unsafe { api::EnqueueSVMFree.next()(queue, length, addresses, callback, data, count, waits, event) }
}
