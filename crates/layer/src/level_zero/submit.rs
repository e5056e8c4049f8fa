//! Handing ordinary lists to a queue. Up to the last launch that is kept, the layer hands the pieces over itself.

use super::api::{Waits, checked};
use super::attach::Tracer;
use super::events::{self, CommandEvents};
use super::held::Recording;
use super::lists::{self, Cut, Listed};
use super::pending::Pending;
use super::queues::{QUEUES, Queue};
use crate::foreign::list;
use crate::handles::Handle;
use imgtool_level_zero_sys::{ZE_RESULT_SUCCESS, ze_result_t};
use std::ffi::c_void;
use std::time::Duration;

/// The first arguments of each function that does this.
#[repr(C)]
struct Call {
    queue: *const Handle,
    length: *mut u32,
    lists: *mut *const Handle,
}

/// All of them, where the queue is an immediate list. `BETWEEN` are of no interest.
#[repr(C)]
struct ToList<const BETWEEN: usize> {
    call: Call,
    between: [*const c_void; BETWEEN],
    events: CommandEvents,
}

pub(super) fn intercept(tracer: &Tracer) {
    tracer.around("CommandQueueExecuteCommandLists", to_queue);
    tracer.around("CommandListImmediateAppendCommandListsExp", to_list::<0>);
    tracer.around("CommandListImmediateAppendCommandListsWithParameters", to_list::<1>);
}

unsafe extern "C" fn to_queue(call: &Call, _: ze_result_t, _: *mut c_void, pending: &mut *mut c_void) {
    unsafe { submit(call, None, pending) };
}

unsafe extern "C" fn to_list<const BETWEEN: usize>(
    all: &ToList<BETWEEN>,
    _: ze_result_t,
    _: *mut c_void,
    pending: &mut *mut c_void,
) {
    unsafe { submit(&all.call, Some(&all.events), pending) };
}

unsafe fn submit(call: &Call, its_events: Option<&CommandEvents>, pending: &mut *mut c_void) {
    let Some(queue) = QUEUES.with(unsafe { *call.queue }, |queue| *queue) else { return };
    let waits = its_events.map(|its_events| &its_events.waits);
    // SAFETY: these are the call's arguments.
    events::note(&waits.map(|waits| unsafe { events::waits_for(waits) }).unwrap_or_default());
    let mut submission = Submission { queue, waits, left: Vec::new() };
    for &own in unsafe { list(*call.lists, *call.length as usize) } {
        submission.left.push(own);
        let (launches, last_uses) = lists::contents(own);
        for launch in launches {
            submission.add(launch);
        }
        events::note(&last_uses);
    }
    // SAFETY: these are the call's arguments.
    events::note(its_events.map(|its_events| unsafe { its_events.signal() }).as_slice());
    if !submission.left.is_empty() {
        unsafe { *call.length = submission.left.len() as u32 };
        unsafe { *call.lists = submission.left.as_ptr() };
    }
    Pending::passing(submission.left).keep_in(pending);
}

/// The pieces of an ordinary list that is about to run, and whose launches cannot be recorded for this reason.
pub(super) fn unrecordable_pieces(own: Handle, reason: &str) -> Vec<Handle> {
    let mut pieces = vec![own];
    for Listed { noted, cut, .. } in lists::contents(own).0 {
        noted.count_as_missed(reason);
        pieces.extend(cut.iter().flat_map(|cut| [cut.alone, cut.rest]));
    }
    pieces
}

struct Submission<'c> {
    queue: Queue,
    /// Until the queue has been told to wait for them.
    waits: Option<&'c Waits>,
    /// The pieces that the queue has yet to get. The program's own call gets what is left, and so any error.
    left: Vec<Handle>,
}

impl Submission<'_> {
    fn add(&mut self, launch: Listed) {
        let Listed { noted, event_uses, cut } = launch;
        events::note(&event_uses);
        let recording = noted.count().and_then(|timeout| {
            let begun = cut.as_ref().map_err(String::clone).and_then(|cut| self.begin(cut, timeout));
            noted.or_missed(begun)
        });
        let Ok(Cut { alone, rest, .. }) = cut else { return };
        self.left.push(alone);
        if let Some(recording) = recording {
            let answer = self.hand_over(recording.queue());
            recording.end(answer);
        }
        self.left.push(rest);
    }

    fn begin(&mut self, cut: &Cut, timeout: Duration) -> Result<Option<Recording>, String> {
        let queue = self.queue;
        Recording::begin(&cut.snapshot, queue, timeout, || {
            checked(self.hand_over(queue)).map_err(|cause| format!("the driver refused earlier work with {cause}"))
        })
    }

    fn hand_over(&mut self, queue: Queue) -> ze_result_t {
        if let Some(waits) = self.waits.take() {
            unsafe { waits.append_to(queue.handle) };
        }
        let code = queue.execute(&self.left);
        if code == ZE_RESULT_SUCCESS {
            self.left.clear();
        }
        code
    }
}
