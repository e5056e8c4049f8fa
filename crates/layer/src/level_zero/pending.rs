//! What lasts from before a call to after it.

use super::attach::{Callback, Tracer};
use super::held::Recording;
use crate::capture_lock::{CaptureLock, SharedGuard};
use crate::handles::Handle;
use imgtool_level_zero_sys::{ZE_RESULT_SUCCESS, ze_result_t};
use std::ffi::c_void;

pub(super) static CAPTURE_LOCK: CaptureLock = CaptureLock::new();

pub(super) enum Pending {
    /// Work for a device, during which no recording starts. `lists` are kept alive for the call that is given them.
    Passing { _lock: SharedGuard, _lists: Vec<Handle> },
    /// A launch on an immediate list, which is being recorded.
    Recorded(Box<Recording>),
    /// A launch that has been added to the notes of this ordinary list.
    Noted(Handle),
    /// This list counts as capturing a graph, unless the driver refuses.
    Capture(Handle),
}

impl Pending {
    pub(super) fn passing(lists: Vec<Handle>) -> Pending {
        Pending::Passing { _lock: CAPTURE_LOCK.lock_shared(), _lists: lists }
    }

    /// Takes in what the driver has said to the call.
    pub(super) fn finish(self, result: ze_result_t) {
        match self {
            Pending::Recorded(recording) => recording.end(result),
            Pending::Noted(list) => super::lists::confirm_launch(list, result),
            Pending::Capture(list) if result != ZE_RESULT_SUCCESS => super::graphs::end(list),
            Pending::Passing { .. } | Pending::Capture(_) => {}
        }
    }

    pub(super) fn keep_in(self, place: &mut *mut c_void) {
        *place = Box::into_raw(Box::new(self)).cast();
    }
}

impl Tracer {
    /// Like [`Tracer::before`], for a callback that may leave a [`Pending`].
    pub(super) fn around<Arguments>(&self, function: &str, callback: Callback<Arguments>) {
        self.before(function, callback);
        self.after(function, finish);
    }
}

unsafe extern "C" fn finish(_: &c_void, result: ze_result_t, _: *mut c_void, place: &mut *mut c_void) {
    if place.is_null() {
        return;
    }
    // SAFETY: the place starts as null, and only `keep_in` writes to it.
    unsafe { Box::from_raw(place.cast::<Pending>()) }.finish(result);
}
