//! The callbacks of events. A driver calls them on a thread that a recording may be waiting for.

use super::CAPTURE_LOCK;
use super::api::{self, ErrorCode, EventCallback, Opaque, SUCCESS, Table};
use crate::exchange;
use crate::handles::Handle;
use std::cell::Cell;

/// What the program has asked to have called.
#[derive(Clone, Copy)]
struct Registration {
    callback: EventCallback,
    data: usize,
}

thread_local! {
    /// The callback of an event that is already complete is called at once, under any locks that the program holds.
    static IS_REGISTERING: Cell<bool> = const { Cell::new(false) };
}

pub(super) fn intercept(table: &mut Table) {
    if exchange::is_recording() {
        table.set(api::SetEventCallback, register);
    }
}

unsafe extern "C" fn register(
    event: Handle,
    status: ErrorCode,
    callback: Option<EventCallback>,
    data: Opaque,
) -> ErrorCode {
    let Some(callback) = callback else { return api::INVALID_VALUE };
    let registration = Box::into_raw(Box::new(Registration { callback, data: data as usize }));
    let was_registering = IS_REGISTERING.replace(true);
    // SAFETY: `relay` takes a `Registration` for its data.
    let code = unsafe { api::SetEventCallback.next()(event, status, Some(relay), registration.cast()) };
    IS_REGISTERING.set(was_registering);
    if code != SUCCESS {
        // SAFETY: the driver has not taken it.
        drop(unsafe { Box::from_raw(registration) });
    }
    code
}

unsafe extern "C" fn relay(event: Handle, status: ErrorCode, registration: Opaque) {
    // SAFETY: `register` has made it, and a driver calls each callback once.
    let Registration { callback, data } = *unsafe { Box::from_raw(registration.cast()) };
    if IS_REGISTERING.get() {
        // SAFETY: this is the call that the program has asked for.
        return unsafe { callback(event, status, data as Opaque) };
    }
    // SAFETY: the event is live during a callback, and this keeps it so for one that ends later.
    unsafe { api::RetainEvent.next()(event) };
    // SAFETY: this is the call that the program has asked for, and the release of the reference from above.
    CAPTURE_LOCK.run_callback(move || unsafe {
        callback(event, status, data as Opaque);
        api::ReleaseEvent.next()(event);
    });
}
