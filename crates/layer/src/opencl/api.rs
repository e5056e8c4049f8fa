//! The OpenCL functions that are called or replaced, each with its place in the loader's table.

#![allow(non_upper_case_globals)]

pub(super) use crate::foreign::{list, text};

use crate::handles::Handle;
use std::ffi::{c_char, c_void};
use std::marker::PhantomData;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicUsize, Ordering};

pub(super) type ErrorCode = i32;
pub(super) const SUCCESS: ErrorCode = 0;
pub(super) const INVALID_VALUE: ErrorCode = -30;
pub(super) const BLOCKING: u32 = 1;

/// Something that is only passed on.
pub(super) type Opaque = *mut c_void;
/// Any of the `clGet…Info` functions.
pub(super) type GetInfo = unsafe extern "C" fn(Handle, u32, usize, *mut c_void, *mut usize) -> ErrorCode;
pub(super) type EventCallback = unsafe extern "C" fn(Handle, ErrorCode, Opaque);

/// A `cl_icd_dispatch` of OpenCL 3.0.
#[repr(C)]
pub(super) struct Table([usize; Table::LENGTH]);

impl Table {
    pub(super) const LENGTH: usize = 149;
    pub(super) const EMPTY: Table = Table([0; Table::LENGTH]);

    pub(super) fn set<F: Copy>(&mut self, entry: Entry<F>, function: F) {
        // SAFETY: each entry's type is that of a function, which is an address.
        self.0[entry.0] = unsafe { std::mem::transmute_copy(&function) };
    }
}

/// The table of the next layer, or of the loader.
static NEXT: [AtomicUsize; Table::LENGTH] = [const { AtomicUsize::new(0) }; Table::LENGTH];

pub(super) fn pass_calls_to(next: &Table) {
    for (slot, &function) in NEXT.iter().zip(&next.0) {
        slot.store(function, Ordering::Release);
    }
}

/// A place in a [`Table`], for a function of type `F`.
pub(super) struct Entry<F>(usize, PhantomData<F>);

impl<F: Copy> Entry<F> {
    /// # Safety
    /// `F` must be the type of the function at that place.
    pub(super) const unsafe fn at(place: usize) -> Entry<F> {
        Entry(place, PhantomData)
    }

    /// The function that the program would have called without this layer.
    pub(super) fn next(self) -> F {
        // SAFETY: the loader has given a whole table before it calls anything, and this place in it has that type.
        unsafe { std::mem::transmute_copy(&NEXT[self.0].load(Ordering::Acquire)) }
    }
}

macro_rules! entries {
    ($($place:literal $name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        $(pub(crate) const $name: Entry<unsafe extern "C" fn($($parameter),*) $(-> $result)?> = Entry($place, PhantomData);)*
    };
}

entries! {
    0 GetPlatformIDs(u32, *mut Handle, *mut u32) -> ErrorCode;
    3 GetDeviceInfo(Handle, u32, usize, *mut c_void, *mut usize) -> ErrorCode;
    8 GetContextInfo(Handle, u32, usize, *mut c_void, *mut usize) -> ErrorCode;
    9 CreateCommandQueue(Handle, Handle, u64, *mut ErrorCode) -> Handle;
    10 RetainCommandQueue(Handle) -> ErrorCode;
    11 ReleaseCommandQueue(Handle) -> ErrorCode;
    12 GetCommandQueueInfo(Handle, u32, usize, *mut c_void, *mut usize) -> ErrorCode;
    14 CreateBuffer(Handle, u64, usize, Opaque, *mut ErrorCode) -> Handle;
    15 CreateImage2D(Handle, u64, Opaque, usize, usize, usize, Opaque, *mut ErrorCode) -> Handle;
    16 CreateImage3D(Handle, u64, Opaque, usize, usize, usize, usize, usize, Opaque, *mut ErrorCode) -> Handle;
    20 GetMemObjectInfo(Handle, u32, usize, *mut c_void, *mut usize) -> ErrorCode;
    22 CreateSampler(Handle, u32, u32, u32, *mut ErrorCode) -> Handle;
    23 RetainSampler(Handle) -> ErrorCode;
    24 ReleaseSampler(Handle) -> ErrorCode;
    26 CreateProgramWithSource(Handle, u32, Opaque, Opaque, *mut ErrorCode) -> Handle;
    27 CreateProgramWithBinary(Handle, u32, Opaque, *const usize, *const *const u8, Opaque, *mut ErrorCode) -> Handle;
    28 RetainProgram(Handle) -> ErrorCode;
    29 ReleaseProgram(Handle) -> ErrorCode;
    30 BuildProgram(Handle, u32, Opaque, *const c_char, Opaque, Opaque) -> ErrorCode;
    32 GetProgramInfo(Handle, u32, usize, *mut c_void, *mut usize) -> ErrorCode;
    34 CreateKernel(Handle, *const c_char, *mut ErrorCode) -> Handle;
    35 CreateKernelsInProgram(Handle, u32, *mut Handle, *mut u32) -> ErrorCode;
    36 RetainKernel(Handle) -> ErrorCode;
    37 ReleaseKernel(Handle) -> ErrorCode;
    38 SetKernelArg(Handle, u32, usize, *const u8) -> ErrorCode;
    39 GetKernelInfo(Handle, u32, usize, *mut c_void, *mut usize) -> ErrorCode;
    41 WaitForEvents(u32, *const Handle) -> ErrorCode;
    42 GetEventInfo(Handle, u32, usize, *mut c_void, *mut usize) -> ErrorCode;
    43 RetainEvent(Handle) -> ErrorCode;
    44 ReleaseEvent(Handle) -> ErrorCode;
    46 Flush(Handle) -> ErrorCode;
    47 Finish(Handle) -> ErrorCode;
    48 EnqueueReadBuffer(Handle, Handle, u32, usize, usize, *mut u8, u32, *const Handle, *mut Handle) -> ErrorCode;
    59 EnqueueNDRangeKernel(Handle, Handle, u32, *const usize, *const usize, *const usize, u32, *const Handle, *mut Handle) -> ErrorCode;
    60 EnqueueTask(Handle, Handle, u32, *const Handle, *mut Handle) -> ErrorCode;
    65 GetExtensionFunctionAddress(*const c_char) -> Opaque;
    81 SetEventCallback(Handle, ErrorCode, Option<EventCallback>, Opaque) -> ErrorCode;
    82 CreateSubBuffer(Handle, u64, u32, Opaque, *mut ErrorCode) -> Handle;
    83 SetMemObjectDestructorCallback(Handle, extern "C" fn(Handle, Opaque), Opaque) -> ErrorCode;
    84 CreateUserEvent(Handle, *mut ErrorCode) -> Handle;
    85 SetUserEventStatus(Handle, ErrorCode) -> ErrorCode;
    96 CreateImage(Handle, u64, Opaque, Opaque, Opaque, *mut ErrorCode) -> Handle;
    98 CompileProgram(Handle, u32, Opaque, *const c_char, u32, Opaque, Opaque, Opaque, Opaque) -> ErrorCode;
    99 LinkProgram(Handle, u32, Opaque, *const c_char, u32, *const Handle, Opaque, Opaque, *mut ErrorCode) -> Handle;
    102 EnqueueFillBuffer(Handle, Handle, Opaque, usize, usize, usize, u32, Opaque, Opaque) -> ErrorCode;
    105 EnqueueMarkerWithWaitList(Handle, u32, *const Handle, *mut Handle) -> ErrorCode;
    107 GetExtensionFunctionAddressForPlatform(Handle, *const c_char) -> Opaque;
    123 CreateCommandQueueWithProperties(Handle, Handle, Opaque, *mut ErrorCode) -> Handle;
    124 CreatePipe(Handle, u64, u32, u32, Opaque, *mut ErrorCode) -> Handle;
    126 SVMAlloc(Handle, u64, usize, u32) -> Handle;
    127 SVMFree(Handle, Handle);
    128 EnqueueSVMFree(Handle, u32, *const Handle, Opaque, Opaque, u32, Opaque, Opaque) -> ErrorCode;
    129 EnqueueSVMMemcpy(Handle, u32, *mut u8, Handle, usize, u32, *const Handle, *mut Handle) -> ErrorCode;
    133 CreateSamplerWithProperties(Handle, Opaque, *mut ErrorCode) -> Handle;
    134 SetKernelArgSVMPointer(Handle, u32, Handle) -> ErrorCode;
    137 CloneKernel(Handle, *mut ErrorCode) -> Handle;
    138 CreateProgramWithIL(Handle, *const u8, usize, *mut ErrorCode) -> Handle;
    142 GetKernelSubGroupInfo(Handle, Handle, u32, usize, *const usize, usize, *mut usize, *mut usize) -> ErrorCode;
    145 SetProgramSpecializationConstant(Handle, u32, usize, *const u8) -> ErrorCode;
    146 CreateBufferWithProperties(Handle, Opaque, u64, usize, Opaque, *mut ErrorCode) -> Handle;
    147 CreateImageWithProperties(Handle, Opaque, u64, Opaque, Opaque, Opaque, *mut ErrorCode) -> Handle;
}

/// Puts a result where the caller wants it, if it does.
pub(super) unsafe fn answer<T>(place: *mut T, value: T) {
    if !place.is_null() {
        unsafe { place.write(value) };
    }
}

/// A property of a live object that is a list of numbers or handles; empty if the driver does not say.
pub(super) fn info_list<T: Copy + Default>(get: Entry<GetInfo>, object: Handle, key: u32) -> Vec<T> {
    let get = get.next();
    let mut size = 0;
    unsafe { get(object, key, 0, null_mut(), &mut size) };
    let mut items = vec![T::default(); size / size_of::<T>()];
    let code = unsafe { get(object, key, size_of_val(&items[..]), items.as_mut_ptr().cast(), null_mut()) };
    if code == SUCCESS { items } else { Vec::new() }
}

/// A property that is one number or handle; 0 if the driver does not say.
pub(super) fn info<T: Copy + Default>(get: Entry<GetInfo>, object: Handle, key: u32) -> T {
    info_list(get, object, key).first().copied().unwrap_or_default()
}

pub(super) fn info_text(get: Entry<GetInfo>, object: Handle, key: u32) -> String {
    String::from_utf8_lossy(&info_list(get, object, key)).trim_end_matches(['\0', ' ']).to_owned()
}

/// The devices of a context if all are CPUs, whose memory is the heap of the process. Otherwise none.
pub(super) fn cpu_devices(context: Handle) -> Vec<Handle> {
    const CONTEXT_DEVICES: u32 = 0x1081;
    const DEVICE_TYPE: u32 = 0x1000;
    const DEVICE_TYPE_CPU: u64 = 2;

    let devices = info_list(GetContextInfo, context, CONTEXT_DEVICES);
    let is_cpu = |&device: &Handle| info::<u64>(GetDeviceInfo, device, DEVICE_TYPE) & DEVICE_TYPE_CPU != 0;
    if devices.iter().all(is_cpu) { devices } else { Vec::new() }
}

pub(super) fn checked(code: ErrorCode) -> Result<(), String> {
    if code == SUCCESS { Ok(()) } else { Err(format!("OpenCL error {code}")) }
}
