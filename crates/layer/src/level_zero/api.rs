//! The calls that the layer makes itself.

use super::attach::loader_function;
use crate::handles::Handle;
use imgtool_level_zero_sys as sys;
use imgtool_level_zero_sys::{ZE_RESULT_SUCCESS, ze_result_t};
use std::ffi::c_void;
use std::sync::Once;

/// Declares functions that call the loader's of the same name, and fail as it does where it lacks one.
macro_rules! functions {
    ($($name:ident($($argument:ident: $ty:ty),*);)*) => {
        $(
            #[allow(non_snake_case)]
            pub(crate) unsafe fn $name($($argument: $ty),*) -> ze_result_t {
                let function: Option<unsafe extern "C" fn($($ty),*) -> ze_result_t> =
                    unsafe { std::mem::transmute(find(stringify!($name))) };
                function.map_or(sys::ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, |function| unsafe { function($($argument),*) })
            }
        )*
    };
}

functions! {
    zeDeviceGetProperties(device: Handle, to: *mut sys::ze_device_properties_t);
    zeKernelGetProperties(kernel: Handle, to: *mut sys::ze_kernel_properties_t);
    zeMemGetAddressRange(context: Handle, address: Handle, start: *mut Handle, size: *mut usize);
    zeMemGetAllocProperties(
        context: Handle, address: Handle, to: *mut sys::ze_memory_allocation_properties_t, device: *mut Handle
    );
    zeModuleGetGlobalPointer(module: Handle, name: *const std::ffi::c_char, size: *mut usize, address: *mut Handle);
    zeCommandListCreate(context: Handle, device: Handle, wanted: *const sys::ze_command_list_desc_t, to: *mut Handle);
    zeCommandListCreateImmediate(
        context: Handle, device: Handle, wanted: *const sys::ze_command_queue_desc_t, to: *mut Handle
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
    zeCommandQueueCreate(context: Handle, device: Handle, wanted: *const sys::ze_command_queue_desc_t, to: *mut Handle);
    zeCommandQueueDestroy(queue: Handle);
    zeCommandQueueExecuteCommandLists(queue: Handle, length: u32, lists: *const Handle, fence: Handle);
    zeCommandQueueSynchronize(queue: Handle, nanoseconds: u64);
    zeEventPoolCreate(
        context: Handle, wanted: *const sys::ze_event_pool_desc_t, count: u32, devices: *const Handle, to: *mut Handle
    );
    zeEventPoolDestroy(pool: Handle);
    zeEventCreate(pool: Handle, wanted: *const sys::ze_event_desc_t, to: *mut Handle);
    zeEventHostSynchronize(event: Handle, nanoseconds: u64);
    zeEventDestroy(event: Handle);
}

fn find(name: &str) -> *mut c_void {
    // The SYCL runtime has a copy of the loader's front built in, and so leaves the loader's own unstarted.
    static START: Once = Once::new();
    START.call_once(|| {
        let init: sys::ze_pfnInit_t = unsafe { std::mem::transmute(loader_function("zeInit")) };
        if let Some(init) = init {
            unsafe { init(sys::ZE_INIT_FLAG_GPU_ONLY) };
        }
    });
    loader_function(name)
}

pub(super) fn checked(code: ze_result_t) -> Result<(), String> {
    if code == ZE_RESULT_SUCCESS { Ok(()) } else { Err(format!("Level Zero error {code:#x}")) }
}

/// The handle that `create` puts in the place that it is given.
pub(super) fn made(create: impl FnOnce(*mut Handle) -> ze_result_t) -> Result<Handle, String> {
    let mut handle = 0;
    checked(create(&mut handle))?;
    Ok(handle)
}

/// The arguments of any function that starts with the object that it is about.
#[repr(C)]
pub(super) struct About {
    pub object: *mut Handle,
}

/// The last two arguments of a command: the events that it waits for.
#[repr(C)]
pub(super) struct Waits {
    count: *const u32,
    events: *const *const Handle,
}

impl Waits {
    pub(super) unsafe fn events(&self) -> &[Handle] {
        // SAFETY: the tracing layer points to the call's arguments, and there are that many events.
        unsafe { crate::foreign::list(*self.events, *self.count as usize) }
    }

    /// Makes whatever comes next in a list wait for them, whether the host could see them or not.
    pub(super) unsafe fn append_to(&self, list: Handle) {
        unsafe {
            if *self.count > 0 {
                zeCommandListAppendWaitOnEvents(list, *self.count, *self.events);
            }
        }
    }
}

/// The structs that extend a description, from the first on.
pub(super) unsafe fn extensions<'a>(first: *const c_void) -> impl Iterator<Item = &'a sys::ze_base_desc_t> {
    let at = |address: *const c_void| unsafe { address.cast::<sys::ze_base_desc_t>().as_ref() };
    std::iter::successors(at(first), move |extension| at(extension.pNext))
}
