//! Capturing commands into a graph of the driver's, as PyTorch does.
//!
//! A captured launch does not run, and when the graph does, its memory cannot be read between two commands. A list
//! that captures cannot be waited for, and any other joins the capture as soon as it waits for one of its events. So
//! nothing is recorded while a capture is under way.

use super::api::About;
use super::attach::Tracer;
use super::pending::{CAPTURE_LOCK, Pending};
use crate::handles::{Handle, Handles};
use imgtool_level_zero_sys::{ZE_RESULT_SUCCESS, ze_result_t};
use std::ffi::c_void;

/// The immediate lists on which a capture has begun.
static CAPTURING: Handles<()> = Handles::new();

pub(super) fn intercept(tracer: &Tracer) {
    tracer.around("CommandListBeginGraphCaptureExt", begin_call);
    tracer.around("CommandListBeginCaptureIntoGraphExt", begin_call);
    tracer.after("CommandListEndGraphCaptureExt", ended_call);
}

pub(super) fn check_no_capture() -> Result<(), String> {
    let mut is_capturing = false;
    CAPTURING.visit(|_, ()| is_capturing = true);
    if is_capturing { Err("the driver was capturing a graph, whose launches run later".to_owned()) } else { Ok(()) }
}

unsafe extern "C" fn begin_call(call: &About, _: ze_result_t, _: *mut c_void, pending: &mut *mut c_void) {
    // SAFETY: the tracing layer points to the call's first argument.
    if let Some(state) = begin(unsafe { *call.object }) {
        state.keep_in(pending);
    }
}

unsafe extern "C" fn ended_call(call: &About, result: ze_result_t, _: *mut c_void, _: &mut *mut c_void) {
    if result == ZE_RESULT_SUCCESS {
        // SAFETY: the tracing layer points to the call's first argument.
        end(unsafe { *call.object });
    }
}

/// Notes a capture that is about to begin, once no recording is under way. `None` if the list is capturing already.
pub(super) fn begin(list: Handle) -> Option<Pending> {
    let _shared = CAPTURE_LOCK.lock_shared();
    if CAPTURING.with(list, |()| ()).is_some() {
        return None;
    }
    Some(Pending::Capture(CAPTURING.add(list, ())))
}

pub(super) fn end(list: Handle) {
    CAPTURING.release(list);
}
