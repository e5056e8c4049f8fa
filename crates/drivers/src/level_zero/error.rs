//! The driver's error codes, as failures.

use crate::library::named;
use imgtool_device::driver::Attempt;
use imgtool_device::plan::Status;
use imgtool_level_zero_sys as sys;
use imgtool_level_zero_sys::ze_result_t;

/// Fails with `status` unless the call has succeeded. The message starts with "cannot `doing`".
pub(super) fn check(status: Status, doing: &str, code: ze_result_t) -> Attempt {
    if code == sys::ZE_RESULT_SUCCESS {
        return Ok(());
    }
    Err(status.because(format_args!("cannot {doing}: {}", name(code))))
}

/// The errors that a build or a launch is likely to meet.
const NAMES: &[(ze_result_t, &str)] = named![
    sys:
    ZE_RESULT_ERROR_DEVICE_LOST,
    ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY,
    ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY,
    ZE_RESULT_ERROR_MODULE_BUILD_FAILURE,
    ZE_RESULT_ERROR_MODULE_LINK_FAILURE,
    ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE,
    ZE_RESULT_ERROR_UNINITIALIZED,
    ZE_RESULT_ERROR_UNSUPPORTED_VERSION,
    ZE_RESULT_ERROR_UNSUPPORTED_FEATURE,
    ZE_RESULT_ERROR_UNSUPPORTED_SIZE,
    ZE_RESULT_ERROR_INVALID_ARGUMENT,
    ZE_RESULT_ERROR_INVALID_NULL_HANDLE,
    ZE_RESULT_ERROR_INVALID_SIZE,
    ZE_RESULT_ERROR_INVALID_NATIVE_BINARY,
    ZE_RESULT_ERROR_INVALID_GLOBAL_NAME,
    ZE_RESULT_ERROR_INVALID_KERNEL_NAME,
    ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION,
    ZE_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION,
    ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX,
    ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE,
    ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED,
    ZE_RESULT_ERROR_UNKNOWN,
];

pub(super) fn name(code: ze_result_t) -> String {
    match NAMES.iter().find(|(known, _)| *known == code) {
        Some((_, name)) => (*name).to_owned(),
        None => format!("Level Zero error {code:#x}"),
    }
}
