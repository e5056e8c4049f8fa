//! The few Unix calls that the standard library does not offer.

#![allow(unsafe_code)]

/// Makes a write past `ulimit -f` fail like any other, so that its partial file can be removed.
pub fn survive_file_size_limit() {
    // SAFETY: ignoring a signal installs no handler and touches no memory.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
}

/// Ends the process without the exit handlers of drivers, which would wait for a running kernel.
pub fn exit_at_once() -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(1) }
}

/// Writes out what a driver has printed through C's buffered streams.
pub fn flush_c_streams() {
    // SAFETY: a null stream means all of them.
    unsafe { libc::fflush(std::ptr::null_mut()) };
}

/// A kernel that crashes on the CPU is a result, and should leave no core file behind.
pub fn forgo_core_dumps() {
    // SAFETY: the pointer is to a live `rlimit`.
    unsafe { libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 }) };
}

/// Ignores Ctrl-C for as long as it lives.
pub struct IgnoredInterrupts(libc::sighandler_t);

impl IgnoredInterrupts {
    pub(crate) fn new() -> Self {
        // SAFETY: ignoring a signal installs no handler and touches no memory.
        IgnoredInterrupts(unsafe { libc::signal(libc::SIGINT, libc::SIG_IGN) })
    }
}

impl Drop for IgnoredInterrupts {
    fn drop(&mut self) {
        // SAFETY: this puts back what was there before.
        unsafe { libc::signal(libc::SIGINT, self.0) };
    }
}
