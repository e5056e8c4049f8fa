//! How processes end on Windows: this one, and its children.

#![allow(unsafe_code)]

use crate::sys::Crash;
use std::process::ExitStatus;
use windows_sys::Win32::Foundation::{STATUS_ACCESS_VIOLATION, STATUS_STACK_BUFFER_OVERRUN};
use windows_sys::Win32::System::Diagnostics::Debug::{SEM_NOGPFAULTERRORBOX, SetErrorMode};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, TerminateProcess};

/// The exit code of `abort` in the older C runtime. The newer one reports a stack buffer overrun.
const ABORTED: i32 = 3;

impl Crash {
    /// `None` if the process exited, or was ended in another way.
    pub fn of(status: ExitStatus) -> Option<Crash> {
        match status.code()? {
            STATUS_ACCESS_VIOLATION => Some(Crash::InvalidAccess),
            STATUS_STACK_BUFFER_OVERRUN | ABORTED => Some(Crash::Abort),
            _ => None,
        }
    }
}

/// Windows has no limit that ends a process.
pub fn handle_file_size_limit() {}

/// Ends the process without the exit handlers of drivers, which would wait for a running kernel.
pub fn exit_immediately() -> ! {
    // SAFETY: neither call has preconditions.
    unsafe { TerminateProcess(GetCurrentProcess(), 1) };
    std::process::abort()
}

/// Writes out what a driver has printed, if it shares this program's C runtime.
pub fn flush_c_streams() {
    unsafe extern "C" {
        fn fflush(stream: *mut std::ffi::c_void) -> i32;
    }
    // SAFETY: a null stream means all of them.
    unsafe { fflush(std::ptr::null_mut()) };
}

/// Disables the crash dialog, since a kernel that crashes on the CPU is an ordinary result.
pub fn disable_core_dumps() {
    // SAFETY: the call has no preconditions.
    unsafe { SetErrorMode(SEM_NOGPFAULTERRORBOX) };
}

/// Whether standard output goes to another process, or to anything else that is not a file.
pub fn is_stdout_a_pipe() -> bool {
    use std::os::windows::io::AsHandle;
    let handle = std::io::stdout().as_handle().try_clone_to_owned();
    !handle.and_then(|handle| std::fs::File::from(handle).metadata()).is_ok_and(|metadata| metadata.is_file())
}
