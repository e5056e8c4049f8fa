//! The OpenCL functions that the layer calls itself, through the dispatch table of the next layer or of the loader.

use crate::handles::Handle;
use opencl_sys::*;
use std::ffi::{CStr, c_char, c_void};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicUsize, Ordering};

/// A pointer that the layer only passes on.
pub(super) type Opaque = *mut c_void;
pub(super) type EventCallback = unsafe extern "C" fn(Handle, cl_int, Opaque);
/// Any of the `clGet…Info` functions below.
type GetInfo = unsafe fn(Handle, cl_uint, usize, Opaque, *mut usize) -> cl_int;

/// The index of a function in a dispatch table.
macro_rules! slot {
    ($name:ident) => {
        std::mem::offset_of!(opencl_sys::cl_icd::cl_icd_dispatch, $name) / size_of::<usize>()
    };
}
pub(super) use slot;

/// The layer needs and provides the slots of OpenCL 3.0.
pub(super) const SLOTS: usize = slot!(clSetContextDestructorCallback) + 1;

/// A `cl_icd_dispatch` as addresses, since the layer's signatures have numbers where those of C have handles.
pub(super) type Table = [usize; SLOTS];

static NEXT: [AtomicUsize; SLOTS] = [const { AtomicUsize::new(0) }; SLOTS];

pub(super) fn pass_calls_to(next: &Table) {
    for (slot, &function) in NEXT.iter().zip(next) {
        slot.store(function, Ordering::Release);
    }
}

/// Returns the function that the program would have called without this layer.
///
/// # Safety
/// The loader must have initialised the layer, and `F` must be the type of the function in that slot.
pub(super) unsafe fn next<F: Copy>(slot: usize) -> F {
    // SAFETY: the loader fills every slot, and the caller vouches for the type.
    unsafe { std::mem::transmute_copy(&NEXT[slot].load(Ordering::Acquire)) }
}

/// Declares functions that call the next layer's of the same name. Each has the preconditions that OpenCL gives it.
macro_rules! functions {
    ($($name:ident($($parameter:ident: $ty:ty),*) -> $result:ty;)*) => {$(
        #[allow(non_snake_case, clippy::too_many_arguments)]
        pub(super) unsafe fn $name($($parameter: $ty),*) -> $result {
            // SAFETY: the list below has OpenCL's signatures, and the caller vouches for the arguments.
            unsafe { next::<unsafe extern "C" fn($($ty),*) -> $result>(slot!($name))($($parameter),*) }
        }
    )*};
}

functions! {
    clGetPlatformIDs(room: cl_uint, platforms: *mut Handle, count: *mut cl_uint) -> cl_int;
    clGetExtensionFunctionAddressForPlatform(platform: Handle, name: *const c_char) -> Opaque;
    clGetDeviceInfo(device: Handle, key: cl_uint, room: usize, value: Opaque, size: *mut usize) -> cl_int;
    clGetContextInfo(context: Handle, key: cl_uint, room: usize, value: Opaque, size: *mut usize) -> cl_int;
    clGetCommandQueueInfo(queue: Handle, key: cl_uint, room: usize, value: Opaque, size: *mut usize) -> cl_int;
    clGetMemObjectInfo(object: Handle, key: cl_uint, room: usize, value: Opaque, size: *mut usize) -> cl_int;
    clGetProgramInfo(program: Handle, key: cl_uint, room: usize, value: Opaque, size: *mut usize) -> cl_int;
    clGetKernelInfo(kernel: Handle, key: cl_uint, room: usize, value: Opaque, size: *mut usize) -> cl_int;
    clGetEventInfo(event: Handle, key: cl_uint, room: usize, value: Opaque, size: *mut usize) -> cl_int;
    clGetKernelSubGroupInfo(
        kernel: Handle, device: Handle, key: cl_uint, input_size: usize, input: *const usize,
        room: usize, value: *mut usize, size: *mut usize
    ) -> cl_int;
    clCreateCommandQueue(context: Handle, device: Handle, properties: cl_bitfield, code: *mut cl_int) -> Handle;
    clReleaseCommandQueue(queue: Handle) -> cl_int;
    clFlush(queue: Handle) -> cl_int;
    clFinish(queue: Handle) -> cl_int;
    clRetainEvent(event: Handle) -> cl_int;
    clReleaseEvent(event: Handle) -> cl_int;
    clWaitForEvents(count: cl_uint, events: *const Handle) -> cl_int;
    clSetMemObjectDestructorCallback(object: Handle, callback: extern "C" fn(Handle, Opaque), data: Opaque) -> cl_int;
    clEnqueueMarkerWithWaitList(queue: Handle, count: cl_uint, waits: *const Handle, event: *mut Handle) -> cl_int;
    clEnqueueNDRangeKernel(
        queue: Handle, kernel: Handle, dimensions: cl_uint, offset: *const usize, global: *const usize,
        local: *const usize, count: cl_uint, waits: *const Handle, event: *mut Handle
    ) -> cl_int;
    clEnqueueReadBuffer(
        queue: Handle, buffer: Handle, blocking: cl_bool, offset: usize, size: usize, to: *mut u8,
        count: cl_uint, waits: Opaque, event: Opaque
    ) -> cl_int;
    clEnqueueFillBuffer(
        queue: Handle, buffer: Handle, pattern: *const u8, pattern_size: usize, offset: usize, size: usize,
        count: cl_uint, waits: Opaque, event: Opaque
    ) -> cl_int;
    clEnqueueSVMMemcpy(
        queue: Handle, blocking: cl_bool, to: *mut u8, from: Handle, size: usize,
        count: cl_uint, waits: Opaque, event: Opaque
    ) -> cl_int;
}

/// Returns a platform's own extension function.
///
/// # Safety
/// `platform` must be a platform, and `F` the type of the function with that name.
pub(super) unsafe fn extension<F: Copy>(platform: Handle, name: &CStr) -> Option<F> {
    // SAFETY: the caller vouches for the platform and the type.
    unsafe {
        let address = clGetExtensionFunctionAddressForPlatform(platform, name.as_ptr());
        (!address.is_null()).then(|| std::mem::transmute_copy(&address))
    }
}

/// Writes an output parameter, unless the program has passed null for it.
///
/// # Safety
/// `output` must be null or valid for writes.
pub(super) unsafe fn write_output<T>(output: *mut T, value: T) {
    if !output.is_null() {
        // SAFETY: the caller vouches for a pointer that is not null.
        unsafe { output.write(value) };
    }
}

/// Returns a property that is a list of numbers or handles. It is empty if the driver does not report it.
///
/// # Safety
/// `object` must be live and of the kind that `get` accepts, and `T` must be an integer type.
pub(super) unsafe fn info_list<T: Copy + Default>(get: GetInfo, object: Handle, key: cl_uint) -> Vec<T> {
    let mut size = 0;
    // SAFETY: the caller vouches for the object, and the driver writes only the size.
    unsafe { get(object, key, 0, null_mut(), &mut size) };
    let mut items = vec![T::default(); size / size_of::<T>()];
    // SAFETY: the driver is told how much room there is, and any bytes are a valid integer.
    let code = unsafe { get(object, key, size_of_val(&items[..]), items.as_mut_ptr().cast(), null_mut()) };
    if code == CL_SUCCESS { items } else { Vec::new() }
}

/// Like [`info_list`], and with its preconditions, for one number or handle. It is 0 if the driver does not report it.
pub(super) unsafe fn info<T: Copy + Default>(get: GetInfo, object: Handle, key: cl_uint) -> T {
    // SAFETY: the preconditions are the same.
    unsafe { info_list(get, object, key) }.first().copied().unwrap_or_default()
}

/// Like [`info_list`], and with its preconditions, for a string.
pub(super) unsafe fn info_text(get: GetInfo, object: Handle, key: cl_uint) -> String {
    // SAFETY: the preconditions are the same.
    String::from_utf8_lossy(&unsafe { info_list(get, object, key) }).trim_end_matches(['\0', ' ']).to_owned()
}

/// Returns a context's first device if all its devices are CPUs, which allocate from the heap of the process.
///
/// # Safety
/// `context` must be live.
pub(super) unsafe fn cpu_device(context: Handle) -> Option<Handle> {
    // SAFETY: the caller vouches for the context, which keeps its devices alive.
    unsafe {
        let devices = info_list(clGetContextInfo, context, CL_CONTEXT_DEVICES);
        let is_cpu =
            |&device| info::<cl_device_type>(clGetDeviceInfo, device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU != 0;
        devices.first().copied().filter(|_| devices.iter().all(is_cpu))
    }
}

pub(super) fn checked(code: cl_int) -> Result<(), String> {
    if code == CL_SUCCESS { Ok(()) } else { Err(format!("OpenCL error {code}")) }
}
