//! Launches: most are counted and passed on, and those that imgtool wants are held back and recorded.

use super::api::{self, Opaque, Table, checked};
use super::hooks::{Lookup, core_hooks, extension_hooks};
use super::kernels::{self, KERNELS};
use super::programs::ClProgram;
use super::queues::{self, Waiter};
use super::reader::ClReader;
use super::{CAPTURE_LOCK, FREE_LOCK};
use crate::code::Module;
use crate::exchange::Connection;
use crate::foreign::list;
use crate::handles::{Handle, NULL};
use crate::panics;
use crate::watched::WatchedKernel;
use imgtool_wire as wire;
use imgtool_wire::LaunchStatus;
use opencl_sys::*;
use std::ptr::{null, null_mut};
use std::time::Duration;

const MAX_DIMENSIONS: cl_uint = 3;

pub(super) fn intercept(table: &mut Table) {
    core_hooks! { table;
        clEnqueueNDRangeKernel(
            queue: Handle, kernel: Handle, dimensions: cl_uint, offset: *const usize, global: *const usize,
            local: *const usize, count: cl_uint, waits: *const Handle, event: *mut Handle
        ) -> cl_int {
            instead(_) {
                // SAFETY: these are the program's own arguments.
                unsafe { Call { queue, kernel, dimensions, offset, global, local, count, waits, event }.launch() }
            }
        }
        clEnqueueTask(queue: Handle, kernel: Handle, count: cl_uint, waits: *const Handle, event: *mut Handle) -> cl_int {
            instead(_) {
                let call = Call { queue, kernel, dimensions: 1, offset: null(), global: &1, local: &1, count, waits, event };
                // SAFETY: OpenCL defines a task as this launch.
                unsafe { call.launch() }
            }
        }
    }
}

pub(super) fn intercept_extension(lookup: &mut Lookup) {
    extension_hooks! { lookup;
        clEnqueueNDCountKernelINTEL(
            queue: Handle, kernel: Handle, dimensions: cl_uint, offset: Opaque, groups: Opaque, local: Opaque,
            count: cl_uint, waits: Opaque, event: Opaque
        ) -> cl_int {
            before {
                // SAFETY: the program is launching this kernel.
                unsafe { miss(kernel, "it is launched by clEnqueueNDCountKernelINTEL, which imgtool does not follow") };
                CAPTURE_LOCK.lock_shared()
            }
        }
        clCommandNDRangeKernelKHR(
            graph: Handle, queue: Handle, properties: Opaque, kernel: Handle, dimensions: cl_uint, offset: Opaque,
            global: Opaque, local: Opaque, count: cl_uint, waits: Opaque, point: Opaque, command: Opaque
        ) -> cl_int {
            before {
                // SAFETY: the program is adding this kernel to a graph.
                unsafe { miss(kernel, "it is part of a graph, whose launches the driver makes by itself") }
            }
        }
    }
}

/// # Safety
/// `kernel` must be live.
unsafe fn miss(kernel: Handle, reason: &str) {
    // SAFETY: the caller vouches for the kernel.
    let watched = WatchedKernel::named(&unsafe { kernels::name(kernel) });
    if watched.is_wanted() {
        watched.report_missed(reason);
    }
}

/// The arguments of `clEnqueueNDRangeKernel`. Each method requires that they are valid for that function.
#[derive(Clone, Copy)]
struct Call {
    queue: Handle,
    kernel: Handle,
    dimensions: cl_uint,
    offset: *const usize,
    global: *const usize,
    local: *const usize,
    count: cl_uint,
    waits: *const Handle,
    event: *mut Handle,
}

/// The sizes of a launch. Each is `None` if the program has passed null for it.
struct NdRange {
    offset: Option<Vec<u64>>,
    global: Option<Vec<u64>>,
    local: Option<Vec<u64>>,
}

impl Call {
    /// Whatever goes wrong with the recording, the driver gets the launch exactly once.
    unsafe fn launch(self) -> cl_int {
        let mut result = None;
        panics::contain(|| {
            let watched = KERNELS.with(self.kernel, |kernel| kernel.watched)?;
            watched.trace_launch(|| {
                // SAFETY: the call is valid.
                let range = unsafe { self.range() };
                (range.global.unwrap_or_default(), range.local)
            });
            let timeout = watched.count_launch()?;
            // SAFETY: the call is valid.
            watched.try_recording(|| unsafe { self.record(timeout, &mut result) })
        });
        result.unwrap_or_else(|| {
            let _shared = CAPTURE_LOCK.lock_shared();
            // SAFETY: the call is valid.
            unsafe { self.pass_on() }
        })
    }

    unsafe fn pass_on(self) -> cl_int {
        let Call { queue, kernel, dimensions, offset, global, local, count, waits, event } = self;
        // SAFETY: the call is valid.
        unsafe { api::clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local, count, waits, event) }
    }

    unsafe fn range(self) -> NdRange {
        let copy = |start: *const usize| {
            // SAFETY: in a valid call, each of the three is null or has a size for each dimension.
            let sizes = unsafe { list(start, self.dimensions.min(MAX_DIMENSIONS) as usize) };
            (!sizes.is_empty()).then(|| sizes.iter().map(|&size| size as u64).collect())
        };
        NdRange { offset: copy(self.offset), global: copy(self.global), local: copy(self.local) }
    }

    /// Sets `result` as soon as the driver has been given the launch, so that a later panic cannot repeat it.
    unsafe fn record(self, timeout: Duration, result: &mut Option<cl_int>) -> Result<(), String> {
        // SAFETY: in a valid call the queue is live, and so is each event of the wait list.
        let _commands = unsafe { queues::wait_until_idle(self.queue, list(self.waits, self.count as usize), timeout) }?;
        let _frees = FREE_LOCK.lock_exclusive(timeout)?;
        // SAFETY: the call is valid, and the reader is dropped before the locks are.
        let (description, mut reader) = unsafe { self.describe() }?;
        let Some(connection) = Connection::before_launch(description, &mut reader) else { return Ok(()) };

        let mut event = NULL;
        // SAFETY: the call is valid with this other place for its event.
        let code = *result.insert(unsafe { Call { event: &mut event, ..self }.pass_on() });
        let mut waiter = checked(code).map_err(|cause| format!("the driver refused it with {cause}")).and_then(|()| {
            // SAFETY: the driver has just created the event. The program and the waiter each get a reference to it.
            unsafe {
                if !self.event.is_null() {
                    self.event.write(queues::retained(event));
                }
                Waiter::start(vec![queues::retained(event)])
            }
        });
        connection.after_launch(|timeout| wait(&mut waiter, timeout), &mut reader);
        if code == CL_SUCCESS {
            // SAFETY: this is the reference that came with the event.
            unsafe { queues::RECORDED_LAUNCHES.add(event) };
        }
        Ok(())
    }

    /// Also requires that no memory is freed, and that the call does not return, while the reader lives.
    unsafe fn describe(self) -> Result<(wire::Launch, ClReader), String> {
        let kernel = KERNELS.with(self.kernel, |kernel| kernel.clone()).ok_or("its kernel object is gone")?;
        // SAFETY: the queue and the kernel of a valid call are live, and keep their device and their program alive.
        unsafe {
            let device = api::info(api::clGetCommandQueueInfo, self.queue, CL_QUEUE_DEVICE);
            let program_handle = api::info(api::clGetKernelInfo, self.kernel, CL_KERNEL_PROGRAM);
            let mut program = kernel.program;
            if program.modules.is_empty() {
                program =
                    ClProgram::built_by_driver(program_handle, device).ok_or("the driver does not give its code")?;
            }
            let NdRange { offset, global, local } = self.range();
            let global = global.ok_or("it has no range")?;
            let mut launch = wire::Launch {
                process: std::process::id().into(),
                kernel: kernel.watched.name.clone(),
                device: api::info_text(api::clGetDeviceInfo, device, CL_DEVICE_NAME),
                // Where the driver chooses the work-group, that may be as large as the range.
                sub_group_size: sub_group_size(self.kernel, device, local.as_ref().unwrap_or(&global)),
                global,
                local,
                offset,
                modules: program.modules.iter().map(Module::describe).collect(),
                link_options: program.link_options,
                arguments: kernel.arguments,
                ..wire::Launch::default()
            };
            let reader = ClReader::new(self.queue, device, program_handle, program.modules, &mut launch);
            Ok((launch, reader))
        }
    }
}

/// `waiter` is an error if there is nothing to wait for.
fn wait(waiter: &mut Result<Waiter, String>, timeout: Duration) -> LaunchStatus {
    match waiter.as_mut().map(|waiter| waiter.wait(timeout)) {
        Err(cause) => LaunchStatus::Failed { cause: cause.clone() },
        Ok(Some(CL_SUCCESS)) => LaunchStatus::Finished,
        Ok(Some(code)) => LaunchStatus::Failed { cause: format!("it ended with OpenCL error {code}") },
        Ok(None) => LaunchStatus::Running,
    }
}

/// Returns the size that the driver has compiled the kernel for, if it has sub-groups and reports one.
///
/// # Safety
/// `kernel` and `device` must be live.
unsafe fn sub_group_size(kernel: Handle, device: Handle, work_group: &[u64]) -> Option<u64> {
    let group: Vec<usize> = work_group.iter().map(|&size| size as usize).collect();
    let (key, mut size) = (CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, 0);
    let (group_bytes, room) = (size_of_val(&group[..]), size_of_val(&size));
    // SAFETY: the caller vouches for the handles, and the input and the output have the sizes that the driver is told.
    let code = unsafe {
        // A driver without sub-groups may lack the function too.
        if api::info::<cl_uint>(api::clGetDeviceInfo, device, CL_DEVICE_MAX_NUM_SUB_GROUPS) == 0 {
            return None;
        }
        api::clGetKernelSubGroupInfo(kernel, device, key, group_bytes, group.as_ptr(), room, &mut size, null_mut())
    };
    (code == CL_SUCCESS && size > 0).then_some(size as u64)
}
