//! Building and launching on one NVIDIA GPU.

use super::error::{check, explain};
use super::function::Function;
use super::geometry::{Geometry, WARP, guess_block};
use super::module::CudaModule;
use super::params::Params;
use cudarc::driver::result::{self, DriverError};
use cudarc::driver::sys;
use imgtool_device::driver::{Attempt, Session, Value};
use imgtool_device::plan::{Grid, Plan, Program, Status};
use imgtool_device::range::padded;
use imgtool_images::format::payload::OFFSET_TWIN;
use imgtool_images::model::resources::Resources;
use std::time::Duration;

/// The device whose context is current on this thread.
pub(super) struct CudaDevice {
    module: CudaModule,
    allocations: Vec<u64>,
    /// Whether the launch that was prepared last needs all its blocks to run at once.
    is_cooperative: bool,
    /// Of the last launch.
    device_time: Option<Duration>,
}

impl CudaDevice {
    pub(super) fn open(index: usize) -> Attempt<CudaDevice> {
        let context = primary_context(index).map_err(|error| Status::Unsupported.because(explain(error)))?;
        // SAFETY: the context is retained, and never released.
        check(Status::Unsupported, unsafe { sys::cuCtxSetCurrent(context) })?;
        Ok(CudaDevice { module: CudaModule::none(), allocations: Vec::new(), is_cooperative: false, device_time: None })
    }

    /// The function to launch. CUDA has no global offset, so a twin of the kernel takes one as a parameter.
    fn entry(&self, kernel: &str, grid: &Grid, params: &mut Params) -> Attempt<Function> {
        let Some(offset) = &grid.offset else { return self.module.function(kernel) };
        // Without a twin, nothing tells a kernel that never reads its global id from one that would read a wrong one.
        let twin = self.module.function(&format!("{kernel}{OFFSET_TWIN}")).map_err(|_| {
            Status::Unsupported.because(
                "CUDA has no global offset, and this kernel was not compiled to take one; if it never reads its \
                 global id, an --offset of 0 does the same",
            )
        })?;
        params.push_offset(offset)?;
        Ok(twin)
    }
}

fn primary_context(index: usize) -> Result<sys::CUcontext, DriverError> {
    let device = result::device::get(index as i32)?;
    // SAFETY: the driver has just returned `device`.
    unsafe { result::primary_ctx::retain(device) }
}

impl Session for CudaDevice {
    fn build(&mut self, program: &Program) -> Attempt {
        // The runtime links nothing on CUDA, so there is one module.
        self.module.replace(&program.modules[0], &program.compile_options)
    }

    fn load(&mut self, kernel: &str) -> Attempt {
        self.module.function(kernel)?;
        Ok(())
    }

    fn resources(&self, kernel: &str) -> Option<Resources> {
        Some(self.module.function(kernel).ok()?.resources())
    }

    fn sub_group_size(&self, _kernel: &str, _grid: &Grid) -> Option<u32> {
        Some(WARP as u32)
    }

    fn allocate(&mut self, size: usize) -> Attempt<u64> {
        let mut address = 0;
        // SAFETY: the pointer is to a live integer.
        let code = unsafe { sys::cuMemAlloc_v2(&mut address, size) };
        if let Err(error) = code.result() {
            return Err(Status::Unsupported.because(format_args!("cannot allocate {size} bytes: {}", explain(error))));
        }
        self.allocations.push(address);
        Ok(address)
    }

    fn free_all(&mut self) {
        for address in self.allocations.drain(..) {
            // SAFETY: the driver returned the address, and it is freed once.
            unsafe { sys::cuMemFree_v2(address) };
        }
    }

    fn write(&mut self, address: u64, data: &[u8]) -> Attempt {
        // SAFETY: the copy reads only `data`, and is done with it when the call returns.
        let code = unsafe { sys::cuMemcpyHtoD_v2(address, data.as_ptr().cast(), data.len()) };
        check(Status::Fault, code)
    }

    fn read(&mut self, address: u64, data: &mut [u8]) -> Attempt {
        // SAFETY: the copy writes only `data`, and is done with it when the call returns.
        let code = unsafe { sys::cuMemcpyDtoH_v2(data.as_mut_ptr().cast(), address, data.len()) };
        check(Status::Fault, code)
    }

    fn write_global(&mut self, symbol: &str, data: &[u8]) -> Attempt {
        let address = self.module.global(symbol, data.len())?;
        self.write(address, data)
    }

    fn read_global(&mut self, symbol: &str, offset: usize, data: &mut [u8]) -> Attempt {
        let address = self.module.global(symbol, offset + data.len())?;
        self.read(address + offset as u64, data)
    }

    fn specialise(&mut self, plan: &Plan, _values: &[Value]) -> Attempt {
        self.is_cooperative = plan.cooperative;
        self.load(&plan.kernel)
    }

    fn launch(&mut self, kernel: &str, values: &[Value], grid: &Grid, scratch: u64) -> Attempt<Duration> {
        let mut params = Params::new(values, scratch);
        let function = self.entry(kernel, grid, &mut params)?;
        function.allow_shared_memory(params.shared_size())?;
        let global = padded(&grid.global, 1);
        let local = match &grid.local {
            Some(local) => padded(local, 1),
            None => guess_block(global, function.best_block_size(params.shared_size())?),
        };
        let sample = function.run(Geometry::new(global, local, self.is_cooperative)?, &mut params)?;
        self.device_time = sample.device;
        Ok(sample.host)
    }

    fn device_time(&self) -> Option<Duration> {
        self.device_time
    }
}
