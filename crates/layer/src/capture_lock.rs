//! Keeping other threads from changing memory while a launch is being recorded.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// How long a recording waits for a callback of the program's, which may in turn be waiting for the recording.
const CALLBACK_TIMEOUT: Duration = Duration::from_millis(100);

/// A readers-writer lock whose writer can give up. Each driver has its own, since one may be built on another.
pub(crate) struct CaptureLock {
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    /// The number of [`SharedGuard`] guards.
    calls: usize,
    /// The number of callbacks that [`CaptureLock::run_callback`] has started, and that have not returned.
    callbacks: usize,
    is_closed: bool,
}

/// No recording starts while this lives.
pub(crate) struct SharedGuard(&'static CaptureLock);

/// All other threads wait for the lock while this lives.
pub(crate) struct ExclusiveGuard(&'static CaptureLock);

impl CaptureLock {
    pub(crate) const fn new() -> CaptureLock {
        CaptureLock { state: Mutex::new(State { calls: 0, callbacks: 0, is_closed: false }), changed: Condvar::new() }
    }

    /// For a call that gives a device work or frees memory, whether or not it blocks.
    pub(crate) fn lock_shared(&'static self) -> SharedGuard {
        self.wait_while(|state| state.is_closed).calls += 1;
        SharedGuard(self)
    }

    /// Fails if the calls that hold the shared lock take longer than `timeout` to return.
    pub(crate) fn lock_exclusive(&'static self, timeout: Duration) -> Result<ExclusiveGuard, String> {
        self.wait_while(|state| state.is_closed).is_closed = true;
        self.changed.notify_all();
        let closed = ExclusiveGuard(self);
        if self.wait_at_most(timeout, |state| state.calls > 0) {
            return Ok(closed);
        }
        Err("a blocking call of another thread had not returned in time".to_owned())
    }

    /// Runs a callback of the program's for a thread of the driver's.
    ///
    /// A recording waits for the driver, and the callback may wait for the recording, as by enqueueing work. So it gets
    /// a thread of its own. The driver's thread waits for that as it would for the call, unless a recording starts.
    pub(crate) fn run_callback(&'static self, callback: impl Fn() + Copy + Send + 'static) {
        let has_returned = Arc::new(AtomicBool::new(false));
        let flag = Arc::clone(&has_returned);
        self.lock().callbacks += 1;
        let thread = std::thread::Builder::new().spawn(move || {
            callback();
            flag.store(true, Ordering::Release);
            self.end_callback();
        });
        if thread.is_err() {
            callback();
            return self.end_callback();
        }
        let is_running = || !has_returned.load(Ordering::Acquire);
        drop(self.wait_while(|state| is_running() && !state.is_closed));
        self.wait_at_most(CALLBACK_TIMEOUT, |_| is_running());
    }

    fn end_callback(&self) {
        self.lock().callbacks -= 1;
        self.changed.notify_all();
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait_while(&self, condition: impl FnMut(&mut State) -> bool) -> MutexGuard<'_, State> {
        self.changed.wait_while(self.lock(), condition).unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns whether the condition has ceased to hold.
    fn wait_at_most(&self, timeout: Duration, condition: impl FnMut(&mut State) -> bool) -> bool {
        let outcome = self.changed.wait_timeout_while(self.lock(), timeout, condition);
        !outcome.unwrap_or_else(PoisonError::into_inner).1.timed_out()
    }
}

impl Drop for SharedGuard {
    fn drop(&mut self) {
        let mut state = self.0.lock();
        state.calls -= 1;
        if state.is_closed {
            self.0.changed.notify_all();
        }
    }
}

impl Drop for ExclusiveGuard {
    fn drop(&mut self) {
        self.0.lock().is_closed = false;
        self.0.changed.notify_all();
        // Without the recording, the callbacks that it has held back would have returned by now.
        self.0.wait_at_most(CALLBACK_TIMEOUT, |state| state.callbacks > 0);
    }
}
