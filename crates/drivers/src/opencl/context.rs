//! An open device.

use super::api::Core;
use super::device::DeviceHandle;
use super::error::check;
use imgtool_device::driver::Attempt;
use imgtool_device::plan::Status;
use opencl_sys::{CL_QUEUE_PROFILING_ENABLE, CL_QUEUE_PROPERTIES, CL_SUCCESS, cl_command_queue, cl_context};
use std::ptr::{null, null_mut};

/// A context of one device, with its one queue.
#[derive(Clone, Copy)]
pub(super) struct Context {
    pub api: &'static Core,
    pub device: DeviceHandle,
    pub handle: cl_context,
    pub queue: cl_command_queue,
}

impl Context {
    pub(super) fn open(device: DeviceHandle) -> Attempt<Context> {
        let api = device.api;
        let mut code = CL_SUCCESS;
        // SAFETY: the list has the one device that is stated, and the properties and the callback are optional.
        let handle = unsafe { (api.clCreateContext)(null(), 1, &device.id, None, null_mut(), &mut code) };
        check(Status::Unsupported, "make a context", code)?;
        // Every device must be able to profile.
        let properties = [CL_QUEUE_PROPERTIES.into(), CL_QUEUE_PROFILING_ENABLE, 0];
        // SAFETY: the context has just been made for this device, and the properties end in a zero.
        let queue =
            unsafe { (api.clCreateCommandQueueWithProperties)(handle, device.id, properties.as_ptr(), &mut code) };
        check(Status::Unsupported, "make a queue", code)?;
        Ok(Context { api, device, handle, queue })
    }
}
