//! Launches: most are counted and passed on, and those that are wanted are held for imgtool.

use super::api::{self, ErrorCode, Table};
use super::held::HeldLaunch;
use super::kernels::KERNELS;
use super::queues;
use super::{CAPTURE_LOCK, FREE_LOCK};
use crate::exchange::Conversation;
use crate::handles::Handle;
use crate::interest::Interest;
use crate::{exchange, journal};
use std::ptr::null;
use std::time::Duration;

/// The arguments of `clEnqueueNDRangeKernel`.
#[derive(Clone, Copy)]
pub(super) struct Call {
    pub queue: Handle,
    pub kernel: Handle,
    pub dimensions: u32,
    pub offset: *const usize,
    pub global: *const usize,
    pub local: *const usize,
    pub wait_count: u32,
    pub waits: *const Handle,
    pub event: *mut Handle,
}

impl Call {
    /// One of its lists; `None` if that is not given.
    pub(super) fn sizes(self, start: *const usize) -> Option<Vec<u64>> {
        const MAX_DIMENSIONS: u32 = 3;

        let sizes = unsafe { api::list(start, self.dimensions.min(MAX_DIMENSIONS) as usize) };
        (!sizes.is_empty()).then(|| sizes.iter().map(|&size| size as u64).collect())
    }

    pub(super) fn pass_on(self) -> ErrorCode {
        let Call { queue, kernel, dimensions, offset, global, local, wait_count, waits, event } = self;
        let enqueue = api::EnqueueNDRangeKernel.next();
        unsafe { enqueue(queue, kernel, dimensions, offset, global, local, wait_count, waits, event) }
    }
}

pub(super) fn intercept(table: &mut Table) {
    table.set(api::EnqueueNDRangeKernel, enqueue_range);
    table.set(api::EnqueueTask, enqueue_task);
}

unsafe extern "C" fn enqueue_task(
    queue: Handle,
    kernel: Handle,
    wait_count: u32,
    waits: *const Handle,
    event: *mut Handle,
) -> ErrorCode {
    unsafe { enqueue_range(queue, kernel, 1, null(), &1, &1, wait_count, waits, event) }
}

unsafe extern "C" fn enqueue_range(
    queue: Handle,
    kernel: Handle,
    dimensions: u32,
    offset: *const usize,
    global: *const usize,
    local: *const usize,
    wait_count: u32,
    waits: *const Handle,
    event: *mut Handle,
) -> ErrorCode {
    let call = Call { queue, kernel, dimensions, offset, global, local, wait_count, waits, event };
    if let Some(interest) = KERNELS.with(kernel, |kernel| kernel.interest) {
        if let Some(journal) = journal::file() {
            interest.note_launch(journal, call.sizes(global).unwrap_or_default(), call.sizes(local));
        }
        if let Some(timeout) = interest.count_launch() {
            return record(call, interest, timeout);
        }
    }
    let _shared = CAPTURE_LOCK.lock_shared();
    call.pass_on()
}

/// Whatever goes wrong with the recording, the driver gets the launch once.
fn record(call: Call, interest: &Interest, timeout: Duration) -> ErrorCode {
    let code = hold(call, timeout).unwrap_or_else(|reason| {
        exchange::report_missed(&interest.kernel, &reason);
        None
    });
    code.unwrap_or_else(|| {
        let _shared = CAPTURE_LOCK.lock_shared();
        call.pass_on()
    })
}

/// Returns the driver's answer to the launch, if imgtool has got as far as that.
fn hold(call: Call, timeout: Duration) -> Result<Option<ErrorCode>, String> {
    let waits = unsafe { api::list(call.waits, call.wait_count as usize) };
    let _commands_wait = queues::settle(call.queue, waits, timeout)?;
    let _frees_wait = FREE_LOCK.lock_exclusive(timeout)?;
    let (description, mut held) = HeldLaunch::describe(call)?;
    let Some(conversation) = Conversation::until_launch(description, &mut held) else { return Ok(None) };
    let (code, mut running) = held.launch();
    conversation.finish(|timeout| running.wait(timeout), &mut held);
    Ok(Some(code))
}
