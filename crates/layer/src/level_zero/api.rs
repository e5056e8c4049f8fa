//! The Level Zero functions that the layer calls itself, through the loader that the program has loaded.

use crate::handles::{Handle, NULL};
use imgtool_level_zero_sys as sys;
use imgtool_level_zero_sys::{ZE_RESULT_SUCCESS, ze_result_t};
use std::ffi::{CStr, CString, c_void};
use std::sync::{Once, OnceLock};

/// This is set when the program starts Level Zero.
pub(super) static LOADER: OnceLock<Library> = OnceLock::new();

/// A shared library that is never unloaded.
pub(super) struct Library(Handle);

impl Library {
    /// # Safety
    /// The library's initialisers must have no preconditions, unless `flags` has `RTLD_NOLOAD`.
    pub(super) unsafe fn open(name: &CStr, flags: libc::c_int) -> Option<Library> {
        // SAFETY: the name is a C string, and the caller vouches for the library.
        let handle = unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | flags) };
        (!handle.is_null()).then_some(Library(handle as Handle))
    }

    /// # Safety
    /// `F` must be the type of the function with that name.
    pub(super) unsafe fn function<F: Copy>(&self, name: &str) -> Option<F> {
        let name = CString::new(name).ok()?;
        // SAFETY: the library is loaded, and the caller vouches for the type.
        unsafe {
            let address = libc::dlsym(self.0 as *mut c_void, name.as_ptr());
            (!address.is_null()).then(|| std::mem::transmute_copy(&address))
        }
    }
}

/// Declares functions that call the loader's of the same name. Each has the preconditions that Level Zero gives it.
macro_rules! functions {
    ($($name:ident($($argument:ident: $ty:ty),*);)*) => {$(
        #[allow(non_snake_case)]
        pub(super) unsafe fn $name($($argument: $ty),*) -> ze_result_t {
            type Function = unsafe extern "C" fn($($ty),*) -> ze_result_t;
            // SAFETY: the list below has Level Zero's signatures, and the caller vouches for the arguments.
            unsafe {
                let function = initialised_loader().and_then(|loader| loader.function::<Function>(stringify!($name)));
                function.map_or(sys::ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, |function| function($($argument),*))
            }
        }
    )*};
}

functions! {
    zeDeviceGetProperties(device: Handle, to: *mut sys::ze_device_properties_t);
    zeKernelGetProperties(kernel: Handle, to: *mut sys::ze_kernel_properties_t);
    zeMemGetAddressRange(context: Handle, address: Handle, start: *mut Handle, size: *mut usize);
    zeMemGetAllocProperties(
        context: Handle, address: Handle, to: *mut sys::ze_memory_allocation_properties_t, device: *mut Handle
    );
    zeModuleGetGlobalPointer(module: Handle, name: *const std::ffi::c_char, size: *mut usize, address: *mut Handle);
    zeCommandListCreate(context: Handle, device: Handle, desc: *const sys::ze_command_list_desc_t, to: *mut Handle);
    zeCommandListCreateImmediate(
        context: Handle, device: Handle, desc: *const sys::ze_command_queue_desc_t, to: *mut Handle
    );
    zeCommandListClose(list: Handle);
    zeCommandListDestroy(list: Handle);
    zeCommandListHostSynchronize(list: Handle, nanoseconds: u64);
    zeCommandListAppendBarrier(list: Handle, signal: Handle, count: u32, waits: *const Handle);
    zeCommandListAppendWaitOnEvents(list: Handle, count: u32, waits: *const Handle);
    zeCommandListAppendMemoryCopy(
        list: Handle, to: *mut u8, from: Handle, size: usize, signal: Handle, count: u32, waits: *const Handle
    );
    zeCommandListImmediateAppendCommandListsExp(
        list: Handle, length: u32, lists: *const Handle, signal: Handle, count: u32, waits: *const Handle
    );
    zeCommandQueueCreate(context: Handle, device: Handle, desc: *const sys::ze_command_queue_desc_t, to: *mut Handle);
    zeCommandQueueDestroy(queue: Handle);
    zeCommandQueueExecuteCommandLists(queue: Handle, length: u32, lists: *const Handle, fence: Handle);
    zeCommandQueueSynchronize(queue: Handle, nanoseconds: u64);
    zeEventPoolCreate(
        context: Handle, desc: *const sys::ze_event_pool_desc_t, count: u32, devices: *const Handle, to: *mut Handle
    );
    zeEventPoolDestroy(pool: Handle);
    zeEventCreate(pool: Handle, desc: *const sys::ze_event_desc_t, to: *mut Handle);
    zeEventHostSynchronize(event: Handle, nanoseconds: u64);
    zeEventDestroy(event: Handle);
}

/// The SYCL runtime has a copy of the loader's front end built in, and so leaves the loader's own uninitialised.
fn initialised_loader() -> Option<&'static Library> {
    static INIT: Once = Once::new();

    let loader = LOADER.get()?;
    // SAFETY: `zeInit` has this type, and may be called at any time.
    INIT.call_once(|| unsafe {
        if let Some(init) = loader.function::<unsafe extern "C" fn(u32) -> ze_result_t>("zeInit") {
            init(sys::ZE_INIT_FLAG_GPU_ONLY);
        }
    });
    Some(loader)
}

pub(super) fn checked(code: ze_result_t) -> Result<(), String> {
    if code == ZE_RESULT_SUCCESS { Ok(()) } else { Err(format!("Level Zero error {code:#x}")) }
}

/// Returns the handle that `create` writes to its output parameter.
pub(super) fn created(create: impl FnOnce(*mut Handle) -> ze_result_t) -> Result<Handle, String> {
    let mut handle = NULL;
    checked(create(&mut handle))?;
    Ok(handle)
}

/// Finds the first struct in a `pNext` chain whose type is accepted.
///
/// # Safety
/// `next` must be null or the start of a valid chain.
pub(super) unsafe fn find_in_chain(
    mut next: *const c_void,
    accepts: impl Fn(sys::ze_structure_type_t) -> bool,
) -> Option<*const c_void> {
    // SAFETY: each struct of a valid chain starts with its type and the next pointer.
    while let Some(base) = unsafe { next.cast::<sys::ze_base_desc_t>().as_ref() } {
        if accepts(base.stype) {
            return Some(next);
        }
        next = base.pNext;
    }
    None
}
