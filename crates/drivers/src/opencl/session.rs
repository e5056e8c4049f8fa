//! Building and launching on one OpenCL device.

use super::context::Context;
use super::device::DeviceHandle;
use super::kernel::ClKernel;
use super::memory::Memory;
use super::program::Programs;
use super::variables::{Variable, Variables};
use imgtool_analysis::runtime::device::Backend;
use imgtool_device::driver::{Attempt, Session, Value, refuse_cooperative};
use imgtool_device::plan::{Grid, Plan, Program};
use imgtool_images::model::resources::Resources;
use opencl_sys::cl_uint;
use std::time::Duration;

/// An open device, with all that has been built and allocated on it.
pub(super) struct ClQueue {
    context: Context,
    programs: Programs,
    memory: Memory,
    variables: Variables,
    /// Of the last launch.
    device_time: Option<Duration>,
}

impl ClQueue {
    pub(super) fn open(device: DeviceHandle) -> Attempt<ClQueue> {
        let context = Context::open(device)?;
        let memory = Memory::new(context);
        let variables = Variables::of(context);
        Ok(ClQueue { context, programs: Programs::new(context), memory, variables, device_time: None })
    }

    fn variable<'v>(&self, id: &'v str) -> Variable<'v> {
        Variable { context: self.context, program: self.programs.executable(), id }
    }
}

impl Session for ClQueue {
    fn reaches_globals(&self) -> bool {
        !matches!(self.variables, Variables::Unreachable)
    }

    fn build(&mut self, program: &Program) -> Attempt {
        self.variables.note_build(program);
        self.programs.replace(program)
    }

    fn load(&mut self, kernel: &str) -> Attempt {
        ClKernel::find(self.context, &self.programs, kernel)?;
        Ok(())
    }

    fn resources(&self, kernel: &str) -> Option<Resources> {
        Some(ClKernel::find(self.context, &self.programs, kernel).ok()?.resources())
    }

    fn sub_group_size(&self, kernel: &str, grid: &Grid) -> Option<u32> {
        ClKernel::find(self.context, &self.programs, kernel).ok()?.sub_group_size(grid)
    }

    fn allocate(&mut self, size: usize) -> Attempt<u64> {
        self.memory.allocate(size)
    }

    fn free_all(&mut self) {
        self.memory.free_all();
    }

    fn write(&mut self, address: u64, data: &[u8]) -> Attempt {
        self.memory.write(address, data)
    }

    fn read(&mut self, address: u64, data: &mut [u8]) -> Attempt {
        self.memory.read(address, data)
    }

    fn write_global(&mut self, symbol: &str, data: &[u8]) -> Attempt {
        self.variables.write(self.variable(symbol), &self.memory, data)
    }

    fn read_global(&mut self, symbol: &str, offset: usize, data: &mut [u8]) -> Attempt {
        self.variables.read(self.variable(symbol), &self.memory, offset, data)
    }

    fn specialise(&mut self, plan: &Plan, _values: &[Value]) -> Attempt {
        refuse_cooperative(plan, Backend::OpenCl)?;
        self.load(&plan.kernel)
    }

    fn launch(&mut self, kernel: &str, values: &[Value], grid: &Grid, _scratch: u64) -> Attempt<Duration> {
        let kernel = ClKernel::find(self.context, &self.programs, kernel)?;
        for (index, value) in values.iter().enumerate() {
            kernel.set_argument(index as cl_uint, value, &self.memory)?;
        }
        kernel.allow_access(&self.memory);
        let sample = kernel.run(grid)?;
        self.device_time = sample.device;
        Ok(sample.host)
    }

    fn device_time(&self) -> Option<Duration> {
        self.device_time
    }
}
