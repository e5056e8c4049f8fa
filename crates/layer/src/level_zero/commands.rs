//! Every command but the launches.

use super::api::{About, Waits};
use super::attach::Tracer;
use super::events::{self, CommandEvents, EventUse};
use super::lists;
use crate::handles::Handle;
use imgtool_level_zero_sys::ze_result_t;
use std::ffi::c_void;

/// The arguments of a command, of which `BETWEEN` are of no interest.
#[repr(C)]
struct Call<const BETWEEN: usize, Last> {
    list: *mut Handle,
    between: [*const c_void; BETWEEN],
    last: Last,
}

pub(super) fn intercept(tracer: &Tracer) {
    let name = |command: &str| format!("CommandListAppend{command}");
    macro_rules! with_events {
        ($($between:literal: $($command:literal)*;)*) => {
            $($(tracer.around(&name($command), with_events::<$between>);)*)*
        };
    }
    // By the number of arguments between the list and the event that is signalled.
    with_events! {
        0: "Barrier";
        1: "WriteGlobalTimestamp";
        2: "GraphExt" "ImageCopy";
        3: "HostFunction" "ImageCopyFromMemory" "ImageCopyToMemory" "MemoryCopy" "MemoryRangesBarrier"
           "SignalExternalSemaphoreExt" "WaitExternalSemaphoreExt";
        4: "ImageCopyRegion" "MemoryCopyFromContext" "MemoryCopyWithParameters" "MemoryFill" "QueryKernelTimestamps";
        5: "ImageCopyFromMemoryExt" "ImageCopyToMemoryExt" "MemoryFillWithParameters";
        8: "MemoryCopyRegion";
    }
    tracer.around("RTASBuilderCommandListAppendCopyExt", with_events::<3>);
    tracer.around(&name("WaitOnEvents"), wait);
    tracer.around(&name("SignalEvent"), signal);
    tracer.around(&name("EventReset"), reset);
    for command in ["MemAdvise", "MemoryPrefetch", "SignalEventWithParameters", "WaitOnEventsWithParameters"] {
        tracer.around(&name(command), other);
    }
}

/// Has a call that is about to append a command use the right list.
pub(super) unsafe fn append(list: *mut Handle, uses: &[EventUse], pending: &mut *mut c_void) {
    // SAFETY: the tracing layer points to the call's first argument, which may be changed.
    if let Some(state) = lists::route(unsafe { &mut *list }, uses) {
        state.keep_in(pending);
    }
}

unsafe extern "C" fn with_events<const BETWEEN: usize>(
    call: &Call<BETWEEN, CommandEvents>,
    _: ze_result_t,
    _: *mut c_void,
    pending: &mut *mut c_void,
) {
    // SAFETY: these are the call's arguments.
    unsafe { append(call.list, &call.last.uses(), pending) };
}

unsafe extern "C" fn wait(call: &Call<0, Waits>, _: ze_result_t, _: *mut c_void, pending: &mut *mut c_void) {
    // SAFETY: these are the call's arguments.
    unsafe { append(call.list, &events::waits_for(&call.last), pending) };
}

unsafe extern "C" fn signal(call: &Call<0, About>, _: ze_result_t, _: *mut c_void, pending: &mut *mut c_void) {
    // SAFETY: these are the call's arguments.
    unsafe { append(call.list, &[EventUse::Signal(*call.last.object)], pending) };
}

unsafe extern "C" fn reset(call: &Call<0, About>, _: ze_result_t, _: *mut c_void, pending: &mut *mut c_void) {
    // SAFETY: these are the call's arguments.
    unsafe { append(call.list, &[EventUse::Reset(*call.last.object)], pending) };
}

unsafe extern "C" fn other(call: &About, _: ze_result_t, _: *mut c_void, pending: &mut *mut c_void) {
    // SAFETY: this is the call's first argument.
    unsafe { append(call.object, &[], pending) };
}
