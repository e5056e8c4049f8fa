//! Giving a GPU one command at a time.

use super::api::{Api, create_handle};
use super::device::ZeDevice;
use super::error::check;
use super::kernel::ZeKernel;
use imgtool_device::driver::Sample;
use imgtool_device::driver::{Attempt, timed};
use imgtool_device::plan::Status;
use imgtool_level_zero_sys::*;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::time::Duration;

/// The parent process bounds every wait.
const FOR_EVER: u64 = u64::MAX;
const NO_EVENT: ze_event_handle_t = 0;
const NO_FENCE: ze_fence_handle_t = 0;

/// A context of one GPU, with a queue, the queue's command list, and an event that times kernels.
pub(super) struct ZeQueue {
    pub gpu: ZeDevice,
    pub context: ze_context_handle_t,
    handle: ze_command_queue_handle_t,
    list: ze_command_list_handle_t,
    stopwatch: ze_event_handle_t,
}

impl ZeQueue {
    pub(super) fn open(gpu: ZeDevice) -> Attempt<ZeQueue> {
        let api = gpu.api;
        let ordinal = gpu.compute_engines().ok_or_else(|| Status::Unsupported.because("the GPU cannot run kernels"))?;

        let wanted = ze_context_desc_t { stype: ZE_STRUCTURE_TYPE_CONTEXT_DESC, ..Default::default() };
        // SAFETY: the description and the place for the handle are live.
        let context = create_handle(Status::Unsupported, "make a context", |to| unsafe {
            (api.zeContextCreate)(gpu.driver, &wanted, to)
        })?;

        let stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC;
        let mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS;
        let wanted = ze_command_queue_desc_t { stype, ordinal, mode, ..Default::default() };
        // SAFETY: as above.
        let handle = create_handle(Status::Unsupported, "make a queue", |to| unsafe {
            (api.zeCommandQueueCreate)(context, gpu.handle, &wanted, to)
        })?;

        let stype = ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC;
        let wanted = ze_command_list_desc_t { stype, commandQueueGroupOrdinal: ordinal, ..Default::default() };
        // SAFETY: as above.
        let list = create_handle(Status::Unsupported, "make a command list", |to| unsafe {
            (api.zeCommandListCreate)(context, gpu.handle, &wanted, to)
        })?;
        Ok(ZeQueue { gpu, context, handle, list, stopwatch: timing_event(api, context, gpu.handle)? })
    }

    /// # Safety
    /// Each pointer must have `size` bytes behind it, on the host or on the device.
    pub(super) unsafe fn copy(&self, to: *mut c_void, from: *const c_void, size: usize) -> Attempt {
        const DOING: &str = "copy a buffer";

        if size == 0 {
            return Ok(());
        }
        let append = self.gpu.api.zeCommandListAppendMemoryCopy;
        // SAFETY: the caller vouches for the pointers, and the copy has ended before this returns.
        self.prepare(Status::Fault, DOING, |list| unsafe { append(list, to, from, size, NO_EVENT, 0, null_mut()) })?;
        self.execute(DOING)
    }

    /// Runs a kernel that has its arguments and its group size, and says how long that took.
    pub(super) fn launch(&self, kernel: &ZeKernel, groups: &ze_group_count_t, is_cooperative: bool) -> Attempt<Sample> {
        const DOING: &str = "launch the kernel";

        let api = self.gpu.api;
        if is_cooperative {
            kernel.check_cooperative(groups)?;
        }
        // SAFETY: nothing that is running uses the event.
        check(Status::Unsupported, DOING, unsafe { (api.zeEventHostReset)(self.stopwatch) })?;
        let append = if is_cooperative {
            api.zeCommandListAppendLaunchCooperativeKernel
        } else {
            api.zeCommandListAppendLaunchKernel
        };
        let mut answer = ZE_RESULT_SUCCESS;
        let prepared = self.prepare(Status::Unsupported, DOING, |list| {
            // SAFETY: the kernel and the counts are live, and there are no events to wait for.
            answer = unsafe { append(list, kernel.handle, groups, self.stopwatch, 0, null_mut()) };
            answer
        });
        // This is how the driver refuses a plain launch of a kernel with a root-group barrier. Nothing else reveals
        // one.
        if answer == ZE_RESULT_ERROR_INVALID_ARGUMENT && !is_cooperative {
            return self.launch(kernel, groups, true).map_err(|failure| {
                failure.status.because(format_args!("the driver refuses a plain launch; {}", failure.message))
            });
        }
        prepared?;
        let host = timed(|| self.execute("finish the kernel"))?;
        Ok(Sample { host, device: self.device_time() })
    }

    /// Leaves the list with the one command that `append` adds.
    fn prepare(
        &self,
        status: Status,
        doing: &str,
        append: impl FnOnce(ze_command_list_handle_t) -> ze_result_t,
    ) -> Attempt {
        let api = self.gpu.api;
        // SAFETY: the list's last run has been waited for.
        check(status, doing, unsafe { (api.zeCommandListReset)(self.list) })?;
        check(status, doing, append(self.list))?;
        // SAFETY: the call is passed only the list.
        check(status, doing, unsafe { (api.zeCommandListClose)(self.list) })
    }

    /// Runs the list to its end.
    fn execute(&self, doing: &str) -> Attempt {
        let api = self.gpu.api;
        let mut list = self.list;
        // SAFETY: there is one list, as is stated, and it is closed.
        let code = unsafe { (api.zeCommandQueueExecuteCommandLists)(self.handle, 1, &mut list, NO_FENCE) };
        check(if code == ZE_RESULT_ERROR_DEVICE_LOST { Status::Fault } else { Status::Unsupported }, doing, code)?;
        // SAFETY: the call is passed only the queue and a number.
        check(Status::Fault, doing, unsafe { (api.zeCommandQueueSynchronize)(self.handle, FOR_EVER) })
    }

    fn device_time(&self) -> Option<Duration> {
        let mut stamps = ze_kernel_timestamp_result_t::default();
        // SAFETY: the place for the answer is live.
        let code = unsafe { (self.gpu.api.zeEventQueryKernelTimestamp)(self.stopwatch, &mut stamps) };
        if code == ZE_RESULT_SUCCESS { self.gpu.elapsed(stamps.global) } else { None }
    }
}

/// An event that notes when a kernel starts and ends.
fn timing_event(api: &Api, context: ze_context_handle_t, mut device: ze_device_handle_t) -> Attempt<ze_event_handle_t> {
    const DOING: &str = "make an event";

    let flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE | ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP;
    let stype = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC;
    let wanted = ze_event_pool_desc_t { stype, flags, count: 1, ..Default::default() };
    // SAFETY: the description and the place for the handle are live, and there is one device, as is stated.
    let pool = create_handle(Status::Unsupported, DOING, |to| unsafe {
        (api.zeEventPoolCreate)(context, &wanted, 1, &mut device, to)
    })?;

    let stype = ZE_STRUCTURE_TYPE_EVENT_DESC;
    let wanted = ze_event_desc_t { stype, signal: ZE_EVENT_SCOPE_FLAG_HOST, ..Default::default() };
    // SAFETY: the description and the place for the handle are live.
    create_handle(Status::Unsupported, DOING, |to| unsafe { (api.zeEventCreate)(pool, &wanted, to) })
}
