//! Telling whether a device waits for an event that only the program can signal.
//!
//! The program may do that after the very launch that is being held, so such work is not waited for long.

use super::api::{About, Waits};
use super::attach::Tracer;
use crate::handles::{Handle, NULL};
use imgtool_level_zero_sys::ze_result_t;
use std::collections::BTreeSet;
use std::ffi::c_void;
use std::sync::{Mutex, MutexGuard, PoisonError};

static EVENTS: Mutex<Events> = Mutex::new(Events { signalled: BTreeSet::new(), awaited: BTreeSet::new() });

struct Events {
    /// Those that are signalled, or will be by a command that a device has got.
    signalled: BTreeSet<Handle>,
    /// Any others that a device has been told to wait for.
    awaited: BTreeSet<Handle>,
}

/// What a command does with an event.
#[derive(Clone, Copy)]
pub(super) enum EventUse {
    Wait(Handle),
    Signal(Handle),
    Reset(Handle),
}

/// The last three arguments of most commands.
#[repr(C)]
pub(super) struct CommandEvents {
    signal: *const Handle,
    pub waits: Waits,
}

impl CommandEvents {
    pub(super) unsafe fn signal(&self) -> EventUse {
        // SAFETY: the tracing layer points to the call's argument.
        EventUse::Signal(unsafe { *self.signal })
    }

    pub(super) unsafe fn uses(&self) -> Vec<EventUse> {
        // SAFETY: these are a call's arguments.
        unsafe { [waits_for(&self.waits), vec![self.signal()]].concat() }
    }
}

pub(super) unsafe fn waits_for(waits: &Waits) -> Vec<EventUse> {
    // SAFETY: these are a call's arguments.
    unsafe { waits.events() }.iter().map(|&event| EventUse::Wait(event)).collect()
}

fn events() -> MutexGuard<'static, Events> {
    EVENTS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Takes in commands that a device is about to get.
pub(super) fn note(uses: &[EventUse]) {
    let mut events = events();
    for &each in uses {
        match each {
            EventUse::Wait(event) if !events.signalled.contains(&event) => {
                events.awaited.insert(event);
            }
            EventUse::Signal(event) if event != NULL => {
                events.signalled.insert(event);
                events.awaited.remove(&event);
            }
            EventUse::Reset(event) => {
                events.signalled.remove(&event);
            }
            EventUse::Wait(_) | EventUse::Signal(_) => {}
        }
    }
}

/// It may be wrong, since an extension function or another process may have signalled an event.
pub(super) fn device_may_wait_for_program() -> bool {
    !events().awaited.is_empty()
}

/// For when every queue is idle.
pub(super) fn forget_waits() {
    events().awaited.clear();
}

pub(super) fn intercept(tracer: &Tracer) {
    tracer.before("EventHostSignal", signal);
    tracer.before("EventHostReset", reset);
    tracer.before("EventDestroy", destroy);
    tracer.before("EventCounterBasedCloseIpcHandle", destroy);
}

unsafe extern "C" fn signal(call: &About, _: ze_result_t, _: *mut c_void, _: &mut *mut c_void) {
    // SAFETY: the tracing layer points to the call's argument.
    note(&[EventUse::Signal(unsafe { *call.object })]);
}

unsafe extern "C" fn reset(call: &About, _: ze_result_t, _: *mut c_void, _: &mut *mut c_void) {
    // SAFETY: the tracing layer points to the call's argument.
    note(&[EventUse::Reset(unsafe { *call.object })]);
}

unsafe extern "C" fn destroy(call: &About, _: ze_result_t, _: *mut c_void, _: &mut *mut c_void) {
    // SAFETY: the tracing layer points to the call's argument.
    let event = unsafe { *call.object };
    let mut events = events();
    events.signalled.remove(&event);
    events.awaited.remove(&event);
}
