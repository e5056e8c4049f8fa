//! The program's queues, and waiting for what is in them.

use super::CAPTURE_LOCK;
use super::api::{self, ErrorCode, Opaque, SUCCESS, Table, checked};
use crate::capture_lock::ExclusiveGuard;
use crate::exchange;
use crate::handles::{Handle, Handles, NULL};
use std::ptr::null;
use std::sync::mpsc::{self, Receiver};
use std::thread::JoinHandle;
use std::time::Duration;

const QUEUE_PROPERTIES: u32 = 0x1093;
const QUEUE_ON_DEVICE: u64 = 1 << 2;
const EVENT_STATUS: u32 = 0x11d3;
const COMPLETE: ErrorCode = 0;
/// How long earlier work is waited for while it may be waiting for the program in turn.
const SHORT_TIMEOUT: Duration = Duration::from_secs(2);

static QUEUES: Handles<()> = Handles::new();
/// The events that the program has yet to complete itself.
static USER_EVENTS: Handles<()> = Handles::new();
/// The events of the launches that imgtool has stopped waiting for.
static OVERDUE: Retained = Retained(Handles::new());
/// A last marker of each queue that the program has released, since its work goes on.
static OF_RELEASED_QUEUES: Retained = Retained(Handles::new());

pub(super) fn intercept(table: &mut Table) {
    table.set(api::CreateCommandQueue, create);
    table.set(api::CreateCommandQueueWithProperties, create_with_properties);
    table.set(api::RetainCommandQueue, retain);
    table.set(api::ReleaseCommandQueue, release);
    table.set(api::CreateUserEvent, create_user_event);
    table.set(api::SetUserEventStatus, complete_user_event);
}

/// Events to which the layer holds a reference until they have ended.
struct Retained(Handles<()>);

impl Retained {
    /// Takes over the caller's reference.
    fn add(&self, event: Handle) {
        self.0.add(event, ());
        self.release_ended();
    }

    fn release_ended(&self) {
        let mut ended = Vec::new();
        self.0.visit(|event, ()| {
            if api::info::<ErrorCode>(api::GetEventInfo, event, EVENT_STATUS) <= COMPLETE {
                ended.push(event);
            }
        });
        for event in ended {
            if self.0.release_and_take(event).is_some() {
                // SAFETY: this is the reference that `add` has taken over.
                unsafe { api::ReleaseEvent.next()(event) };
            }
        }
    }

    /// Those that have not ended, each with a new reference.
    fn running(&self) -> Vec<Handle> {
        self.release_ended();
        let mut events = Vec::new();
        self.0.visit(|event, ()| events.push(retained(event)));
        events
    }
}

/// Takes another reference to a live event.
pub(super) fn retained(event: Handle) -> Handle {
    // SAFETY: the driver checks the handle.
    unsafe { api::RetainEvent.next()(event) };
    event
}

/// Takes over a reference to the event of a recorded launch, which may still be running when the program goes on.
pub(super) fn note_launch(event: Handle) {
    OVERDUE.add(event);
}

/// Holds back new work, and waits until every queue is idle and the events of `waits` are complete.
pub(super) fn settle(queue: Handle, waits: &[Handle], timeout: Duration) -> Result<ExclusiveGuard, String> {
    let (timeout, cause) = match why_work_may_wait_for_program() {
        Some(cause) => (timeout.min(SHORT_TIMEOUT), cause),
        None => (timeout, "earlier work had not ended in time; --timeout sets that bound"),
    };
    let closed = CAPTURE_LOCK.lock_exclusive(timeout).map_err(|_| cause)?;
    let mut markers = Vec::new();
    QUEUES.visit(|queue, ()| markers.push(marker(queue, &[])));
    if !waits.is_empty() {
        markers.push(marker(queue, waits));
    }
    // These come second, since a queue that is being released joins them before it leaves the others.
    let mut events = OF_RELEASED_QUEUES.running();
    events.extend(markers.iter().flatten());
    let code = Waiter::start(events)?.wait(timeout).ok_or(cause)?;
    if let Some(refusal) = markers.into_iter().find_map(Result::err) {
        return Err(format!("earlier work cannot be waited for: {refusal}"));
    }
    checked(code).map_err(|cause| format!("earlier work ended with {cause}"))?;
    Ok(closed)
}

fn why_work_may_wait_for_program() -> Option<&'static str> {
    let mut cause = None;
    OVERDUE.release_ended();
    OVERDUE.0.visit(|_, ()| cause = Some("an earlier launch is still running, and may be waiting for the program"));
    USER_EVENTS.visit(|_, ()| cause = Some("earlier work waits for an event that the program has yet to complete"));
    cause
}

/// An event that follows `waits`, or if there are none all that is in the queue.
fn marker(queue: Handle, waits: &[Handle]) -> Result<Handle, String> {
    let start = if waits.is_empty() { null() } else { waits.as_ptr() };
    let mut event = 0;
    let code = unsafe { api::EnqueueMarkerWithWaitList.next()(queue, waits.len() as u32, start, &mut event) };
    unsafe { api::Flush.next()(queue) };
    checked(code).map(|()| event)
}

/// OpenCL's own wait has no bound, so it gets a thread that can be left behind.
pub(super) struct Waiter {
    outcome: Receiver<ErrorCode>,
    thread: Option<JoinHandle<()>>,
}

impl Waiter {
    /// Takes over a reference to each event.
    pub(super) fn start(events: Vec<Handle>) -> Result<Waiter, String> {
        let (sender, outcome) = mpsc::channel();
        let thread = std::thread::Builder::new().spawn(move || {
            let mut first_error = SUCCESS;
            for event in events {
                let code = unsafe { api::WaitForEvents.next()(1, &event) };
                unsafe { api::ReleaseEvent.next()(event) };
                if first_error == SUCCESS {
                    first_error = code;
                }
            }
            let _ = sender.send(first_error);
        });
        let thread = thread.map_err(|cause| format!("no thread can be started to wait for the device: {cause}"))?;
        Ok(Waiter { outcome, thread: Some(thread) })
    }

    /// The first error of the events, or `None` if they have not all ended within the timeout.
    pub(super) fn wait(&mut self, timeout: Duration) -> Option<ErrorCode> {
        let code = self.outcome.recv_timeout(timeout).ok()?;
        // The driver may clean up after the thread, and must be done with that before the program can exit.
        let _ = self.thread.take()?.join();
        Some(code)
    }
}

/// Notes a new queue, unless it is one that only kernels can put work into.
pub(super) fn note(queue: Handle) -> Handle {
    if queue != NULL && api::info::<u64>(api::GetCommandQueueInfo, queue, QUEUE_PROPERTIES) & QUEUE_ON_DEVICE == 0 {
        QUEUES.add(queue, ());
    }
    queue
}

unsafe extern "C" fn create(context: Handle, device: Handle, properties: u64, code: *mut ErrorCode) -> Handle {
    note(unsafe { api::CreateCommandQueue.next()(context, device, properties, code) })
}

unsafe extern "C" fn create_with_properties(
    context: Handle,
    device: Handle,
    properties: Opaque,
    code: *mut ErrorCode,
) -> Handle {
    note(unsafe { api::CreateCommandQueueWithProperties.next()(context, device, properties, code) })
}

unsafe extern "C" fn retain(queue: Handle) -> ErrorCode {
    QUEUES.retain(queue);
    unsafe { api::RetainCommandQueue.next()(queue) }
}

unsafe extern "C" fn release(queue: Handle) -> ErrorCode {
    if exchange::is_recording()
        && QUEUES.is_last_reference(queue)
        && let Ok(event) = marker(queue, &[])
    {
        OF_RELEASED_QUEUES.add(event);
    }
    QUEUES.release(queue);
    unsafe { api::ReleaseCommandQueue.next()(queue) }
}

unsafe extern "C" fn create_user_event(context: Handle, code: *mut ErrorCode) -> Handle {
    USER_EVENTS.add(unsafe { api::CreateUserEvent.next()(context, code) }, ())
}

unsafe extern "C" fn complete_user_event(event: Handle, status: ErrorCode) -> ErrorCode {
    USER_EVENTS.release(event);
    unsafe { api::SetUserEventStatus.next()(event, status) }
}
