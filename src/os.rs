//! The few Unix calls that the standard library does not offer.

#![allow(unsafe_code)]

/// Makes a write past `ulimit -f` fail like any other, so that its partial file can be removed.
pub fn survive_file_size_limit() {
    // SAFETY: ignoring a signal installs no handler and touches no memory.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
}
