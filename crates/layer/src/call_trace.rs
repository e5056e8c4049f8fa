//! Thins out the SYCL runtime's call trace. The runtime writes ten lines for each launch, of which imgtool needs one,
//! and the system calls for the others would take longer than the launch.

use imgtool_wire as wire;
use std::ffi::{c_int, c_void};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, AtomicU64, Ordering::Relaxed};
use std::time::Instant;

/// A thread can be cancelled in it, which unwinds its stack.
type Write = unsafe extern "C-unwind" fn(c_int, *const u8, usize) -> isize;

/// The runtime starts a line with one of these before and after each call.
const BEFORE_CALL: &[u8] = b"   ---> ur";
const AFTER_CALL: &[u8] = b"   <--- ur";
/// A line of any kind still gets through this often, so that imgtool sees that the process is busy.
const MILLISECONDS_BETWEEN_LINES: u64 = 10;

static NEXT_WRITE: OnceLock<Write> = OnceLock::new();
/// This is set only under `imgtool trace`.
static PIPE: OnceLock<CallTracePipe> = OnceLock::new();

struct CallTracePipe {
    /// Its device and inode.
    identity: (u64, u64),
    start: Instant,
    /// The descriptor that was last found to be the pipe, and when.
    descriptor: AtomicI32,
    checked_at: AtomicU64,
}

/// Runs as the library is loaded, since a signal handler may call `write`, and could not do this safely.
#[used]
#[unsafe(link_section = ".init_array")]
static SET_UP: extern "C" fn() = set_up;

extern "C" fn set_up() {
    // SAFETY: the name is a C string, and the function of that name has this type.
    let next =
        unsafe { std::mem::transmute::<*mut c_void, Option<Write>>(libc::dlsym(libc::RTLD_NEXT, c"write".as_ptr())) };
    if let Some(next) = next {
        let _ = NEXT_WRITE.set(next);
    }
    let Some(journal) = std::env::var_os(wire::JOURNAL_VARIABLE) else { return };
    if let Ok(pipe) = Path::new(&journal).with_file_name(wire::CALL_TRACE_FILE).metadata() {
        let (descriptor, checked_at) = (AtomicI32::new(-1), AtomicU64::new(0));
        let _ = PIPE.set(CallTracePipe {
            identity: (pipe.dev(), pipe.ino()),
            start: Instant::now(),
            descriptor,
            checked_at,
        });
    }
}

/// Replaces the C library's `write`.
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn write(descriptor: c_int, bytes: *const u8, length: usize) -> isize {
    // SAFETY: the caller of `write` passes that many bytes, and its arguments are passed on unchanged.
    unsafe {
        if let Some(pipe) = PIPE.get()
            && is_needless(crate::foreign::slice(bytes, length))
            && pipe.has_just_had_a_line(descriptor)
        {
            return length as isize;
        }
        match NEXT_WRITE.get() {
            Some(next) => next(descriptor, bytes, length),
            None => libc::syscall(libc::SYS_write, descriptor, bytes, length) as isize,
        }
    }
}

/// Whether these bytes are one line of the call trace that imgtool would ignore.
fn is_needless(bytes: &[u8]) -> bool {
    let Some((mark, rest)) = bytes.split_at_checked(AFTER_CALL.len()) else { return false };
    let is_one_line = || rest.iter().position(|&byte| byte == b'\n') == rest.len().checked_sub(1);
    let name = || bytes[AFTER_CALL.len() - "ur".len()..].split(|&byte| byte == b'(').next().unwrap_or_default();
    let is_ignored = || str::from_utf8(name()).is_ok_and(|name| !wire::is_traced_call(name));
    (mark == BEFORE_CALL || mark == AFTER_CALL && is_ignored()) && is_one_line()
}

impl CallTracePipe {
    /// Whether `descriptor` is this pipe, and a needless line has gone through it a moment ago.
    fn has_just_had_a_line(&self, descriptor: c_int) -> bool {
        let now = self.start.elapsed().as_millis() as u64;
        let is_recent = now < self.checked_at.load(Relaxed) + MILLISECONDS_BETWEEN_LINES;
        if is_recent && descriptor == self.descriptor.load(Relaxed) {
            return true;
        }
        // SAFETY: `stat` is plain numbers, which the call fills in or leaves as zeros.
        let status = unsafe {
            let mut status: libc::stat = std::mem::zeroed();
            libc::fstat(descriptor, &mut status);
            status
        };
        if (status.st_dev, status.st_ino) == self.identity {
            self.descriptor.store(descriptor, Relaxed);
            self.checked_at.store(now, Relaxed);
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_lines_that_imgtool_ignores_are_needless() {
        assert!(is_needless(b"   ---> urKernelCreate\n"));
        assert!(is_needless(b"   <--- urEventRelease(.hEvent = 0x10) -> UR_RESULT_SUCCESS;\n"));
        assert!(!is_needless(b"   <--- urKernelCreate(.hProgram = 0x10) -> UR_RESULT_SUCCESS;\n"));
        assert!(!is_needless(b"   ---> urEventRelease\n   <--- urKernelCreate(.hProgram = 0x10);\n"));
        assert!(!is_needless(b"   ---> urEventRele"));
        assert!(!is_needless(b"the program's own output\n"));
    }
}
