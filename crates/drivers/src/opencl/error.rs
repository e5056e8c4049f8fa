//! Converts OpenCL error codes into failures.

use crate::library::named;
use imgtool_device::driver::Attempt;
use imgtool_device::plan::Status;
use opencl_sys::{CL_SUCCESS, cl_int};

/// Fails with `status` unless the call has succeeded. The message starts with "cannot `doing`".
pub(super) fn check(status: Status, doing: &str, code: cl_int) -> Attempt {
    if code == CL_SUCCESS {
        return Ok(());
    }
    Err(status.because(format_args!("cannot {doing}: {}", error_name(code))))
}

/// The errors that a build or a launch is likely to return.
const NAMES: &[(cl_int, &str)] = named![
    opencl_sys:
    CL_MEM_OBJECT_ALLOCATION_FAILURE,
    CL_OUT_OF_RESOURCES,
    CL_OUT_OF_HOST_MEMORY,
    CL_BUILD_PROGRAM_FAILURE,
    CL_COMPILE_PROGRAM_FAILURE,
    CL_LINK_PROGRAM_FAILURE,
    CL_INVALID_VALUE,
    CL_INVALID_BINARY,
    CL_INVALID_BUILD_OPTIONS,
    CL_INVALID_KERNEL_NAME,
    CL_INVALID_ARG_VALUE,
    CL_INVALID_ARG_SIZE,
    CL_INVALID_KERNEL_ARGS,
    CL_INVALID_WORK_GROUP_SIZE,
    CL_INVALID_WORK_ITEM_SIZE,
    CL_INVALID_OPERATION,
    CL_INVALID_BUFFER_SIZE,
];

pub(crate) fn error_name(code: cl_int) -> String {
    match NAMES.iter().find(|(known, _)| *known == code) {
        Some((_, name)) => (*name).to_owned(),
        None => format!("OpenCL error {code}"),
    }
}
