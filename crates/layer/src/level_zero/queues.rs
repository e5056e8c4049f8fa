//! What runs commands, which is a queue or an immediate list, and waiting for it.

use super::api::{self, About, checked, made};
use super::attach::Tracer;
use super::pending::CAPTURE_LOCK;
use super::{events, graphs};
use crate::capture_lock::ExclusiveGuard;
use crate::handles::{Handle, Handles, NULL};
use imgtool_level_zero_sys::*;
use std::ffi::c_void;
use std::ptr::null;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

pub(super) static QUEUES: Handles<Queue> = Handles::new();
/// The queue of a launch that imgtool has stopped waiting for, or null.
static OVERDUE: AtomicUsize = AtomicUsize::new(NULL);

/// How long earlier work is waited for while it may be waiting for the program in turn.
const SHORT_TIMEOUT: Duration = Duration::from_secs(2);

/// Where a queue or a list has its commands run.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub context: Handle,
    pub device: Handle,
    /// The number of a group of engines.
    pub ordinal: u32,
}

#[derive(Clone, Copy)]
pub(super) struct Queue {
    pub handle: Handle,
    pub place: Place,
    is_list: bool,
    /// Of the engine in its group.
    index: u32,
    flags: ze_command_queue_flags_t,
    /// Whether a call that gives it work returns only when that is done.
    is_synchronous: bool,
}

pub(super) fn intercept(tracer: &Tracer) {
    tracer.after("CommandQueueCreate", created::<false>);
    tracer.after("CommandListCreateImmediate", created::<true>);
    tracer.before("CommandQueueDestroy", destroy);
}

/// An immediate list is made from the same arguments as a queue.
unsafe extern "C" fn created<const IS_LIST: bool>(
    call: &ze_command_queue_create_params_t,
    result: ze_result_t,
    _: *mut c_void,
    _: &mut *mut c_void,
) {
    if result != ZE_RESULT_SUCCESS {
        return;
    }
    let (handle, context, device, wanted) =
        unsafe { (**call.pphCommandQueue, *call.phContext, *call.phDevice, **call.pdesc) };
    let place = Place { context, device, ordinal: wanted.ordinal };
    let is_synchronous = wanted.mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS;
    QUEUES.add(
        handle,
        Queue { handle, place, is_list: IS_LIST, index: wanted.index, flags: wanted.flags, is_synchronous },
    );
}

unsafe extern "C" fn destroy(call: &About, _: ze_result_t, _: *mut c_void, _: &mut *mut c_void) {
    QUEUES.release(unsafe { *call.object });
}

/// Holds back new work, and waits until every queue is idle, so that memory stands still.
pub(super) fn settle(timeout: Duration) -> Result<ExclusiveGuard, String> {
    let start = Instant::now();
    let (mut timeout, mut cause) = (timeout, "earlier work had not ended in time; --timeout sets that bound");
    if events::device_may_wait_for_program() {
        (timeout, cause) =
            (timeout.min(SHORT_TIMEOUT), "earlier work waits for an event that the program has yet to signal");
    }
    let closed = CAPTURE_LOCK.lock_exclusive(timeout).map_err(|_| cause)?;
    graphs::check_no_capture()?;
    if QUEUES.with(OVERDUE.load(Ordering::Relaxed), |queue| queue.wait(Duration::ZERO)) == Some(ZE_RESULT_NOT_READY) {
        (timeout, cause) =
            (timeout.min(SHORT_TIMEOUT), "an earlier launch is still running, and may be waiting for the program");
    }
    let mut outcome = ZE_RESULT_SUCCESS;
    QUEUES.visit(|_, queue| {
        if outcome == ZE_RESULT_SUCCESS {
            outcome = queue.wait(timeout.saturating_sub(start.elapsed()));
        }
    });
    if outcome == ZE_RESULT_NOT_READY {
        return Err(cause.to_owned());
    }
    checked(outcome).map_err(|cause| format!("earlier work ended with {cause}"))?;
    events::forget_waits();
    OVERDUE.store(NULL, Ordering::Relaxed);
    Ok(closed)
}

/// An asynchronous queue that runs a launch in place of a synchronous one. The program's call would otherwise block
/// with every other thread held back, and with no timeout. Dropping it waits for the launch, as that call would have.
pub(super) struct StandIn {
    pub queue: Queue,
}

impl StandIn {
    /// `None` for a queue that is asynchronous itself.
    pub(super) fn of(own: &Queue) -> Result<Option<StandIn>, String> {
        if !own.is_synchronous {
            return Ok(None);
        }
        let Queue { place: Place { context, device, ordinal }, index, flags, .. } = *own;
        let (stype, mode) = (ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC, ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS);
        let wanted = ze_command_queue_desc_t { stype, ordinal, index, flags, mode, ..Default::default() };
        let create = if own.is_list { api::zeCommandListCreateImmediate } else { api::zeCommandQueueCreate };
        // SAFETY: the context and the device are those of a live queue.
        let handle = made(|to| unsafe { create(context, device, &wanted, to) })
            .map_err(|cause| format!("no asynchronous queue can be made for it: {cause}"))?;
        let queue = Queue { handle, is_synchronous: false, ..*own };
        QUEUES.add(handle, queue);
        Ok(Some(StandIn { queue }))
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        self.queue.wait(Duration::MAX);
        QUEUES.release(self.queue.handle);
        let destroy = if self.queue.is_list { api::zeCommandListDestroy } else { api::zeCommandQueueDestroy };
        // SAFETY: the layer has made the queue, and it is idle.
        unsafe { destroy(self.queue.handle) };
    }
}

impl Queue {
    /// Hands it ordinary lists that are closed.
    pub(super) fn execute(&self, lists: &[Handle]) -> ze_result_t {
        let (length, lists) = (lists.len() as u32, lists.as_ptr());
        if self.is_list {
            unsafe { api::zeCommandListImmediateAppendCommandListsExp(self.handle, length, lists, NULL, 0, null()) }
        } else {
            unsafe { api::zeCommandQueueExecuteCommandLists(self.handle, length, lists, NULL) }
        }
    }

    /// Like [`Queue::wait`], for a launch that is being recorded.
    pub(super) fn wait_for_launch(&self, timeout: Duration) -> ze_result_t {
        let code = self.wait(timeout);
        OVERDUE.store(if code == ZE_RESULT_NOT_READY { self.handle } else { NULL }, Ordering::Relaxed);
        code
    }

    /// Waits for all that it has been given.
    fn wait(&self, timeout: Duration) -> ze_result_t {
        let nanoseconds = u64::try_from(timeout.as_nanos()).unwrap_or(u64::MAX);
        if self.is_synchronous {
            return ZE_RESULT_SUCCESS;
        }
        if !self.is_list {
            return unsafe { api::zeCommandQueueSynchronize(self.handle, nanoseconds) };
        }
        match unsafe { api::zeCommandListHostSynchronize(self.handle, nanoseconds) } {
            ZE_RESULT_ERROR_UNSUPPORTED_FEATURE
            | ZE_RESULT_ERROR_UNSUPPORTED_VERSION
            | ZE_RESULT_ERROR_UNINITIALIZED => {
                self.wait_by_event(nanoseconds).unwrap_or(ZE_RESULT_ERROR_UNSUPPORTED_FEATURE)
            }
            code => code,
        }
    }

    /// Before Level Zero 1.6, only an event tells how far an immediate list has come.
    fn wait_by_event(&self, nanoseconds: u64) -> Result<ze_result_t, String> {
        let (stype, flags) = (ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, ZE_EVENT_POOL_FLAG_HOST_VISIBLE);
        let wanted = ze_event_pool_desc_t { stype, flags, count: 1, ..Default::default() };
        let pool = made(|to| unsafe { api::zeEventPoolCreate(self.place.context, &wanted, 0, null(), to) })?;
        let (stype, signal) = (ZE_STRUCTURE_TYPE_EVENT_DESC, ZE_EVENT_SCOPE_FLAG_HOST);
        let wanted = ze_event_desc_t { stype, signal, ..Default::default() };
        let event = made(|to| unsafe { api::zeEventCreate(pool, &wanted, to) })?;
        checked(unsafe { api::zeCommandListAppendBarrier(self.handle, event, 0, null()) })?;
        let code = unsafe { api::zeEventHostSynchronize(event, nanoseconds) };
        // Otherwise the list may still signal it.
        if code == ZE_RESULT_SUCCESS {
            unsafe { api::zeEventDestroy(event) };
            unsafe { api::zeEventPoolDestroy(pool) };
        }
        Ok(code)
    }
}
