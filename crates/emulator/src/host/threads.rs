//! Makes a wait last while the program's other threads are busy.
//!
//! The driver cannot see whether two threads have synchronized, so a race between them shows only while the first one's
//! command is in flight. On a GPU that lasts a while, but here the command has already run when its wait begins.

use imgtool_base::sys::procfs;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

const INTERPRETER_THREAD: &str = "imgtool-kernels";

const POLL_INTERVAL: Duration = Duration::from_micros(200);
const MAX_DELAY: Duration = Duration::from_millis(50);
/// A thread may be busy forever. So all delays together may take this long, and a share of the time that has passed.
const INITIAL_ALLOWANCE: Duration = Duration::from_millis(200);
const SHARE: u32 = 20;

/// Starts the interpreter's threads under a name that tells them from the program's.
pub(crate) fn start_interpreter_threads() {
    let _ = rayon::ThreadPoolBuilder::new().thread_name(|_| INTERPRETER_THREAD.to_owned()).build_global();
}

/// Returns once every other thread of the program sleeps or waits, and after `timeout` at the latest.
pub(crate) fn let_others_catch_up(timeout: Duration) {
    static FIRST_WAIT: LazyLock<Instant> = LazyLock::new(Instant::now);
    static SPENT_NANOSECONDS: AtomicU64 = AtomicU64::new(0);

    let allowance = INITIAL_ALLOWANCE + FIRST_WAIT.elapsed() / SHARE;
    let left = allowance.saturating_sub(Duration::from_nanos(SPENT_NANOSECONDS.load(Relaxed)));
    let (start, limit) = (Instant::now(), left.min(timeout).min(MAX_DELAY));
    while start.elapsed() + POLL_INTERVAL < limit && is_another_busy() {
        std::thread::sleep(POLL_INTERVAL);
    }
    SPENT_NANOSECONDS.fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
}

fn is_another_busy() -> bool {
    let own_id = rustix::thread::gettid().as_raw_pid().cast_unsigned();
    procfs::own_threads().any(|thread| thread.is_busy && thread.id != own_id && thread.name != INTERPRETER_THREAD)
}
