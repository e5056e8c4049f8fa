//! Handing ordinary lists to a queue. Up to the last launch that is kept, the layer hands the pieces over itself.

use super::api::{Waits, checked};
use super::attach::Tracer;
use super::held::Recording;
use super::lists::{self, Cut, Listed};
use super::pending::Pending;
use super::queues::{QUEUES, Queue};
use super::sys::{ZE_RESULT_SUCCESS, ze_result_t};
use crate::foreign::list;
use crate::handles::Handle;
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
    waits: Waits,
}

pub fn intercept(tracer: &Tracer) {
    tracer.around("CommandQueueExecuteCommandLists", to_queue);
    tracer.around("CommandListImmediateAppendCommandListsExp", to_list::<1>);
    tracer.around("CommandListImmediateAppendCommandListsWithParameters", to_list::<2>);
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
    unsafe { submit(&all.call, Some(&all.waits), pending) };
}

unsafe fn submit(call: &Call, waits: Option<&Waits>, pending: &mut *mut c_void) {
    let Some(queue) = QUEUES.with(unsafe { *call.queue }, |queue| *queue) else { return };
    let mut submission = Submission { queue, waits, left: Vec::new() };
    for &own in unsafe { list(*call.lists, *call.length as usize) } {
        submission.left.push(own);
        for launch in lists::launches(own) {
            submission.add(launch);
        }
    }
    if !submission.left.is_empty() {
        unsafe { *call.length = submission.left.len() as u32 };
        unsafe { *call.lists = submission.left.as_ptr() };
    }
    Pending::passing(submission.left).keep_in(pending);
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
        let Listed { noted, cut } = launch;
        let recording = noted.count().and_then(|patience| {
            let begun = cut.as_ref().map_err(String::clone).and_then(|cut| self.begin(cut, patience));
            noted.or_missed(begun)
        });
        let Ok(Cut { alone, rest, .. }) = cut else { return };
        self.left.push(alone);
        if let Some(recording) = recording {
            recording.end(self.hand_over());
        }
        self.left.push(rest);
    }

    fn begin(&mut self, cut: &Cut, patience: Duration) -> Result<Option<Recording>, String> {
        let queue = self.queue;
        Recording::begin(&cut.snapshot, queue, patience, || {
            checked(self.hand_over()).map_err(|cause| format!("the driver refused earlier work with {cause}"))
        })
    }

    fn hand_over(&mut self) -> ze_result_t {
        if let Some(waits) = self.waits.take() {
            unsafe { waits.append_to(self.queue.handle) };
        }
        let code = self.queue.execute(&self.left);
        if code == ZE_RESULT_SUCCESS {
            self.left.clear();
        }
        code
    }
}
