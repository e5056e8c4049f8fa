//! Events in the default stream, which the GPU stamps with its own time.

use super::error::check;
use cudarc::driver::sys::{self, CUevent_flags};
use imgtool_device::driver::Attempt;
use imgtool_device::plan::Status;
use std::ptr::null_mut;
use std::time::Duration;

/// An event, which is destroyed when this is dropped.
pub(super) struct Event(sys::CUevent);

impl Event {
    pub(super) fn new() -> Attempt<Event> {
        let mut handle = null_mut();
        // SAFETY: the pointer is to a live handle.
        let code = unsafe { sys::cuEventCreate(&mut handle, CUevent_flags::CU_EVENT_DEFAULT as u32) };
        check(Status::Unsupported, code)?;
        Ok(Event(handle))
    }

    pub(super) fn record(&self) -> Attempt {
        // SAFETY: the event is live, and null is the default stream.
        check(Status::Fault, unsafe { sys::cuEventRecord(self.0, null_mut()) })
    }

    /// The time between two events, both of which the stream must have passed.
    pub(super) fn since(&self, start: &Event) -> Option<Duration> {
        let mut milliseconds = 0.0;
        // SAFETY: both events are live, and the pointer is to a live float.
        unsafe { sys::cuEventElapsedTime(&mut milliseconds, start.0, self.0) }.result().ok()?;
        Duration::try_from_secs_f32(milliseconds / 1e3).ok()
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the driver returned the event, and it is destroyed once.
        unsafe { sys::cuEventDestroy_v2(self.0) };
    }
}
