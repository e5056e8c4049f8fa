//! Keeping a panic in the layer away from the program.
//!
//! Each entry from C runs the layer's own work through [`catch`] or [`contain`], and passes the program's call on
//! whatever came of that. After a panic the layer may have missed an argument or a free, and a recording could be
//! wrong. So this process records no further launch, and imgtool is told of each one that it wanted.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

static FIRST_PANIC: OnceLock<String> = OnceLock::new();

/// Runs `work`, and turns a panic into an error that says why a launch is not recorded.
pub(crate) fn catch<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|payload| {
        let formatted = payload.downcast_ref::<String>().map(String::as_str);
        let message = formatted.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
        let reason = format!("imgtool's layer panicked, which is a bug: {message}");
        FIRST_PANIC.get_or_init(|| reason.clone());
        reason
    })
}

/// Like [`catch`], for bookkeeping. The panic is reported with the next wanted launch.
pub(crate) fn contain<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch(work).ok()
}

/// Fails if the layer has ever panicked in this process.
pub(crate) fn check_none_so_far() -> Result<(), String> {
    FIRST_PANIC.get().cloned().map_or(Ok(()), Err)
}

/// Locks a mutex even if it is poisoned, since the program's calls go on after a panic.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_an_error_and_is_remembered() {
        let mutex = Mutex::new(7);
        let outcome = catch(|| panic!("it holds {}", lock(&mutex)));
        assert_eq!(outcome.unwrap_err(), "imgtool's layer panicked, which is a bug: it holds 7");
        assert!(check_none_so_far().is_err());
        assert_eq!(contain(|| *lock(&mutex)), Some(7));
    }
}
