//! The driver's error codes, as failures.

use cudarc::driver::result::DriverError;
use cudarc::driver::sys::CUresult;
use imgtool_device::driver::Attempt;
use imgtool_device::plan::Status;

/// The driver's words for an error, and its name.
pub(super) fn explain(error: DriverError) -> String {
    let words = error.error_string().map(|words| words.to_string_lossy()).unwrap_or_default();
    format!("{words} ({:?})", error.0)
}

/// Fails with `status` unless the call has succeeded.
pub(super) fn check(status: Status, code: CUresult) -> Attempt {
    code.result().map_err(|error| status.because(explain(error)))
}
