//! Building and launching on one Intel GPU.

use super::device::ZeDevice;
use super::error;
use super::kernel::ZeKernel;
use super::module::ZeModule;
use super::queue::ZeQueue;
use imgtool_device::driver::{Attempt, Session, Value};
use imgtool_device::plan::{Grid, Plan, Program, Status};
use imgtool_images::model::resources::Resources;
use imgtool_level_zero_sys::*;
use std::ffi::c_void;
use std::time::Duration;

/// Leaves it to the driver, which aligns for any type.
const DEFAULT_ALIGNMENT: usize = 0;

/// A GPU, with all that has been built and allocated on it.
pub(super) struct OpenGpu {
    queue: ZeQueue,
    module: Option<ZeModule>,
    allocations: Vec<*mut c_void>,
    /// Of the plan that is being carried out.
    is_cooperative: bool,
    /// Of the last launch.
    device_time: Option<Duration>,
}

impl OpenGpu {
    pub(super) fn open(gpu: ZeDevice) -> Attempt<OpenGpu> {
        let queue = ZeQueue::open(gpu)?;
        Ok(OpenGpu { queue, module: None, allocations: Vec::new(), is_cooperative: false, device_time: None })
    }

    fn module(&self) -> Attempt<&ZeModule> {
        self.module.as_ref().ok_or_else(|| Status::BuildFailed.because("no image is built"))
    }
}

impl Session for OpenGpu {
    fn build(&mut self, program: &Program) -> Attempt {
        self.module = None;
        self.module = Some(ZeModule::build(&self.queue, program)?);
        Ok(())
    }

    fn load(&mut self, kernel: &str) -> Attempt {
        ZeKernel::find(self.module()?, kernel)?;
        Ok(())
    }

    fn specialise(&mut self, plan: &Plan, _values: &[Value]) -> Attempt {
        self.is_cooperative = plan.cooperative;
        self.load(&plan.kernel)
    }

    fn resources(&self, kernel: &str) -> Option<Resources> {
        ZeKernel::find(self.module.as_ref()?, kernel).ok()?.resources()
    }

    fn allocate(&mut self, size: usize) -> Attempt<u64> {
        let ZeQueue { gpu, context, .. } = &self.queue;
        let wanted =
            ze_device_mem_alloc_desc_t { stype: ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC, ..Default::default() };
        let mut pointer = std::ptr::null_mut();
        // SAFETY: the description and the place for the answer are live.
        let code =
            unsafe { (gpu.api.zeMemAllocDevice)(*context, &wanted, size, DEFAULT_ALIGNMENT, gpu.handle, &mut pointer) };
        if code != ZE_RESULT_SUCCESS {
            let limit = gpu.properties.maxMemAllocSize;
            let cause = if size as u64 > limit {
                format!("the device takes at most {limit} in one allocation")
            } else {
                error::name(code)
            };
            return Err(Status::Unsupported.because(format_args!("cannot allocate {size} bytes: {cause}")));
        }
        self.allocations.push(pointer);
        Ok(pointer as u64)
    }

    fn free_all(&mut self) {
        for pointer in self.allocations.drain(..) {
            // SAFETY: the pointer is of this context and is freed once, and nothing is left in the queue.
            unsafe { (self.queue.gpu.api.zeMemFree)(self.queue.context, pointer) };
        }
    }

    fn write(&mut self, address: u64, data: &[u8]) -> Attempt {
        // SAFETY: the source is `data`, and a launch passes only addresses with that much of an allocation behind them.
        unsafe { self.queue.copy(address as *mut c_void, data.as_ptr().cast(), data.len()) }
    }

    fn read(&mut self, address: u64, data: &mut [u8]) -> Attempt {
        // SAFETY: the target is `data`, and a launch passes only addresses with that much of an allocation behind them.
        unsafe { self.queue.copy(data.as_mut_ptr().cast(), address as *const c_void, data.len()) }
    }

    fn write_global(&mut self, symbol: &str, data: &[u8]) -> Attempt {
        let address = self.module()?.global(symbol, data.len())?;
        self.write(address, data)
    }

    fn read_global(&mut self, symbol: &str, offset: usize, data: &mut [u8]) -> Attempt {
        let address = self.module()?.global(symbol, offset + data.len())?;
        self.read(address + offset as u64, data)
    }

    fn launch(&mut self, kernel: &str, values: &[Value], grid: &Grid, _scratch: u64) -> Attempt<Duration> {
        let sample = {
            let kernel = ZeKernel::find(self.module()?, kernel)?;
            kernel.allow_access()?;
            for (index, value) in values.iter().enumerate() {
                kernel.set_argument(index as u32, value)?;
            }
            let groups = kernel.set_range(grid, &self.queue.gpu)?;
            self.queue.launch(&kernel, &groups, self.is_cooperative)?
        };
        self.device_time = sample.device;
        Ok(sample.host)
    }

    fn device_time(&self) -> Option<Duration> {
        self.device_time
    }
}
