//! How processes end: this one, and its children.

#![allow(unsafe_code)]

use crate::sys::Crash;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

impl Crash {
    /// `None` if the process exited, or was ended in another way.
    pub fn of(status: ExitStatus) -> Option<Crash> {
        match ending_signal(status)? {
            libc::SIGSEGV | libc::SIGBUS => Some(Crash::InvalidAccess),
            libc::SIGABRT => Some(Crash::Abort),
            _ => None,
        }
    }
}

/// The number of the signal that ended a process, if one did.
pub fn ending_signal(status: ExitStatus) -> Option<i32> {
    status.signal()
}

/// The status as a shell would report it: 128 plus the signal, if one ended the process.
pub fn shell_status(status: ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0))
}

/// Makes a write past `ulimit -f` fail like any other, so that its partial file can be removed.
pub fn handle_file_size_limit() {
    // A watched command would inherit an ignored signal, but it does not inherit a handler.
    extern "C" fn do_nothing(_: libc::c_int) {}
    if !is_ignored(libc::SIGXFSZ) {
        // SAFETY: the handler touches no memory.
        unsafe { libc::signal(libc::SIGXFSZ, do_nothing as *const () as libc::sighandler_t) };
    }
}

/// Ends the process without the exit handlers of drivers, which would wait for a running kernel.
pub fn exit_immediately() -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(1) }
}

/// Writes out what a driver has printed through C's buffered streams.
pub fn flush_c_streams() {
    // SAFETY: a null stream means all of them.
    unsafe { libc::fflush(std::ptr::null_mut()) };
}

/// Disables core dumps, since a kernel that crashes on the CPU is an ordinary result.
pub fn disable_core_dumps() {
    let none = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointer is to a live `rlimit`.
    unsafe { libc::setrlimit(libc::RLIMIT_CORE, &none) };
}

/// Whether this process was started with a signal ignored, as `nohup` does.
pub fn is_ignored(signal: i32) -> bool {
    // SAFETY: zeros are a valid `sigaction`.
    let mut current: libc::sigaction = unsafe { std::mem::zeroed() };
    // SAFETY: without a new action, the call only writes the current one to `current`.
    let code = unsafe { libc::sigaction(signal, std::ptr::null(), &mut current) };
    code == 0 && current.sa_sigaction == libc::SIG_IGN
}

/// Whether standard output goes to another process.
pub fn is_stdout_a_pipe() -> bool {
    use rustix::fs::FileType;
    let kind = rustix::fs::fstat(std::io::stdout()).map(|status| FileType::from_raw_mode(status.st_mode));
    matches!(kind, Ok(FileType::Fifo | FileType::Socket))
}
