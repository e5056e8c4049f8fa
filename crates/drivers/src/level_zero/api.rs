//! The Level Zero functions that are used, and the shapes that their calls share.

use super::error::check;
use crate::library::{self, functions};
use imgtool_base::sys::names::LEVEL_ZERO_LIBRARY;
use imgtool_device::driver::Attempt;
use imgtool_device::plan::Status;
use imgtool_level_zero_sys as sys;
use imgtool_level_zero_sys::{ZE_RESULT_SUCCESS, ze_result_t, ze_structure_type_t};
use std::ffi::c_void;
use std::ptr::null_mut;

functions! {
    /// What any loader for Level Zero 1.1 exports.
    Api {
        zeInit: sys::ze_pfnInit_t,
        zeDriverGet: sys::ze_pfnDriverGet_t,
        zeDriverGetProperties: sys::ze_pfnDriverGetProperties_t,
        zeDriverGetExtensionProperties: sys::ze_pfnDriverGetExtensionProperties_t,
        zeDriverGetExtensionFunctionAddress: sys::ze_pfnDriverGetExtensionFunctionAddress_t,
        zeDeviceGet: sys::ze_pfnDeviceGet_t,
        zeDeviceGetProperties: sys::ze_pfnDeviceGetProperties_t,
        zeDeviceGetComputeProperties: sys::ze_pfnDeviceGetComputeProperties_t,
        zeDeviceGetModuleProperties: sys::ze_pfnDeviceGetModuleProperties_t,
        zeDeviceGetCommandQueueGroupProperties: sys::ze_pfnDeviceGetCommandQueueGroupProperties_t,
        zeContextCreate: sys::ze_pfnContextCreate_t,
        zeCommandQueueCreate: sys::ze_pfnCommandQueueCreate_t,
        zeCommandQueueExecuteCommandLists: sys::ze_pfnCommandQueueExecuteCommandLists_t,
        zeCommandQueueSynchronize: sys::ze_pfnCommandQueueSynchronize_t,
        zeCommandListCreate: sys::ze_pfnCommandListCreate_t,
        zeCommandListClose: sys::ze_pfnCommandListClose_t,
        zeCommandListReset: sys::ze_pfnCommandListReset_t,
        zeCommandListAppendMemoryCopy: sys::ze_pfnCommandListAppendMemoryCopy_t,
        zeCommandListAppendLaunchKernel: sys::ze_pfnCommandListAppendLaunchKernel_t,
        zeCommandListAppendLaunchCooperativeKernel: sys::ze_pfnCommandListAppendLaunchCooperativeKernel_t,
        zeEventPoolCreate: sys::ze_pfnEventPoolCreate_t,
        zeEventCreate: sys::ze_pfnEventCreate_t,
        zeEventHostReset: sys::ze_pfnEventHostReset_t,
        zeEventQueryKernelTimestamp: sys::ze_pfnEventQueryKernelTimestamp_t,
        zeMemAllocDevice: sys::ze_pfnMemAllocDevice_t,
        zeMemFree: sys::ze_pfnMemFree_t,
        zeModuleCreate: sys::ze_pfnModuleCreate_t,
        zeModuleDestroy: sys::ze_pfnModuleDestroy_t,
        zeModuleDynamicLink: sys::ze_pfnModuleDynamicLink_t,
        zeModuleGetProperties: sys::ze_pfnModuleGetProperties_t,
        zeModuleGetGlobalPointer: sys::ze_pfnModuleGetGlobalPointer_t,
        zeModuleBuildLogGetString: sys::ze_pfnModuleBuildLogGetString_t,
        zeModuleBuildLogDestroy: sys::ze_pfnModuleBuildLogDestroy_t,
        zeKernelCreate: sys::ze_pfnKernelCreate_t,
        zeKernelDestroy: sys::ze_pfnKernelDestroy_t,
        zeKernelGetProperties: sys::ze_pfnKernelGetProperties_t,
        zeKernelSetArgumentValue: sys::ze_pfnKernelSetArgumentValue_t,
        zeKernelSetIndirectAccess: sys::ze_pfnKernelSetIndirectAccess_t,
        zeKernelSuggestGroupSize: sys::ze_pfnKernelSuggestGroupSize_t,
        zeKernelSuggestMaxCooperativeGroupCount: sys::ze_pfnKernelSuggestMaxCooperativeGroupCount_t,
        zeKernelSetGroupSize: sys::ze_pfnKernelSetGroupSize_t,
        zeKernelSetGlobalOffsetExp: sys::ze_pfnKernelSetGlobalOffsetExp_t,
    }
}

/// `ze_device_ip_version_ext_t`, which is later than the headers of [`sys`]. A driver that predates it leaves it at 0.
#[repr(C)]
pub(super) struct IpVersion {
    stype: ze_structure_type_t,
    next: *const c_void,
    pub packed: u32,
}

impl IpVersion {
    pub(super) const UNKNOWN: IpVersion = IpVersion { stype: 0x1000f, next: std::ptr::null(), packed: 0 };
}

/// The handle by which a driver knows itself, and which its extension functions take. With several drivers, the
/// loader hands out others.
pub(crate) fn drivers_own_handle(driver: sys::ze_driver_handle_t) -> sys::ze_driver_handle_t {
    type Translate = Option<unsafe extern "C" fn(u32, usize, *mut usize) -> ze_result_t>;
    const ZEL_HANDLE_DRIVER: u32 = 0;

    let Some(find) = library::open(&[LEVEL_ZERO_LIBRARY]) else { return driver };
    // SAFETY: this is null or the loader's function of that name, which has this type.
    let translate = unsafe { std::mem::transmute::<*mut c_void, Translate>(find(c"zelLoaderTranslateHandle")) };
    let mut own = driver;
    if let Some(translate) = translate {
        // SAFETY: the loader has returned the handle, and the place for the answer is live.
        unsafe { translate(ZEL_HANDLE_DRIVER, driver, &mut own) };
    }
    own
}

/// The answer to one of the two-step queries; empty if that fails.
///
/// `ask` is given a place for the number of items, and then also that many, which start as `blank`.
pub(super) fn list<T: Clone>(blank: T, ask: impl Fn(*mut u32, *mut T) -> ze_result_t) -> Vec<T> {
    let mut count = 0;
    ask(&mut count, null_mut());
    let mut items = vec![blank; count as usize];
    if count == 0 || ask(&mut count, items.as_mut_ptr()) != ZE_RESULT_SUCCESS {
        return Vec::new();
    }
    items.truncate(count as usize);
    items
}

/// Calls `create` with an out-pointer, and returns the handle. A failure's message starts with "cannot `doing`".
pub(super) fn create_handle(
    status: Status,
    doing: &str,
    create: impl FnOnce(*mut usize) -> ze_result_t,
) -> Attempt<usize> {
    let mut handle = 0;
    check(status, doing, create(&mut handle))?;
    Ok(handle)
}
