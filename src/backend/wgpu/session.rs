//! Lowering a kernel and running the shader. The lowering folds in the work-group size, so it
//! happens at each launch.

use super::arena::Arena;
use super::gpu::Gpu;
use crate::backend::wgpu::lower;
use crate::backend::wgpu::lower::{ARGUMENTS, Launch, MODULE_DATA, Module, ModuleData, Refusal, Shader};
use crate::base::view::View;
use crate::launch::driver::{Attempt, Session, Value};
use crate::launch::plan::{Failure, Grid, Plan, Program, Status};
use crate::launch::range::{largest_divisor, padded};
use crate::spirv::Declarations;
use std::time::Duration;

/// The work-group size when the user leaves it open.
const GROUP: u64 = 64;

pub struct Translator {
    gpu: Gpu,
    program: Program,
    /// The device globals, as the host has set them or a kernel has left them.
    globals: ModuleData,
    arena: Arena,
    ready: Option<(wgpu::ComputePipeline, Interface)>,
}

/// How a compiled shader takes its arguments.
enum Interface {
    Lowered(Shader),
    /// A Vulkan compute shader needs no lowering. Its parameters are its storage buffers, at these bindings.
    Vulkan(Vec<[u32; 2]>),
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Failure {
        Status::Unsupported.because(refusal)
    }
}

fn link(program: &Program) -> Attempt<Module<'_>> {
    Ok(Module::link(&program.modules.iter().map(|module| &module[..]).collect::<Vec<_>>())?)
}

/// The work-group size, and the number of work-groups.
fn divide(grid: &Grid) -> ([u64; 3], [u64; 3]) {
    let global = padded(&grid.global, 1);
    let group =
        grid.local.as_ref().map_or([largest_divisor(global[0], GROUP, |_| true), 1, 1], |local| padded(local, 1));
    (group, [0, 1, 2].map(|axis| global[axis] / group[axis]))
}

impl Translator {
    pub fn new(gpu: Gpu) -> Translator {
        Translator {
            gpu,
            program: Program::default(),
            globals: ModuleData::default(),
            arena: Arena::default(),
            ready: None,
        }
    }

    fn shader(&self, kernel: &str, launch: impl FnOnce(&Module) -> Launch) -> Attempt<(wgpu::ShaderModule, Interface)> {
        let code = &self.program.modules[0];
        if let Some(bindings) = Declarations::parse(View::new(code)).ok().and_then(|all| all.bindings()) {
            return Ok((self.gpu.validate(wgpu::util::make_spirv(code))?, Interface::Vulkan(bindings)));
        }
        let module = link(&self.program)?;
        let launch = Launch { constants: self.program.constants.clone(), ..launch(&module) };
        let shader = lower::lower(&module, kernel, &launch)?;
        Ok((self.gpu.validate_lowered(&shader)?, Interface::Lowered(shader)))
    }

    fn compile(
        &self,
        kernel: &str,
        launch: impl FnOnce(&Module) -> Launch,
    ) -> Attempt<(wgpu::ComputePipeline, Interface)> {
        let (module, interface) = self.shader(kernel, launch)?;
        let pipeline = match &interface {
            Interface::Vulkan(bindings) => self.gpu.compile(&module, kernel, bindings)?,
            Interface::Lowered(_) => self.gpu.compile(&module, "main", &[[0, 0]])?,
        };
        Ok((pipeline, interface))
    }

    fn launch_vulkan(
        &mut self,
        pipeline: &wgpu::ComputePipeline,
        bindings: &[[u32; 2]],
        values: &[Value],
        groups: [u64; 3],
    ) -> Attempt<Duration> {
        let addresses = values
            .iter()
            .map(|value| if let Value::Address(address @ 1..) = value { Some((address >> 32) as usize) } else { None });
        let numbers: Vec<usize> = addresses
            .collect::<Option<_>>()
            .ok_or_else(|| Status::Unsupported.because("a Vulkan shader takes only buffers"))?;
        let mut buffers: Vec<_> =
            bindings.iter().copied().zip(numbers.iter().map(|&number| self.arena.0[number].clone())).collect();
        let time = self.gpu.dispatch(pipeline, &mut buffers, groups)?;
        numbers.into_iter().zip(buffers).for_each(|(number, (_, bytes))| self.arena.0[number] = bytes);
        Ok(time)
    }

    fn launch_lowered(
        &mut self,
        pipeline: &wgpu::ComputePipeline,
        shader: Shader,
        values: &[Value],
        groups: [u64; 3],
    ) -> Attempt<Duration> {
        let (mut data, shared) = (shader.data.bytes, self.globals.bytes.len());
        data[..shared].copy_from_slice(&self.globals.bytes);
        self.arena.0[MODULE_DATA as usize] = data;
        let arguments = &mut self.arena.0[ARGUMENTS as usize];
        for (offset, value) in shader.offsets.into_iter().zip(values) {
            arguments.resize(offset as usize, 0);
            match value {
                Value::Bytes(bytes) => arguments.extend(bytes),
                Value::Address(address) => arguments.extend(address.to_le_bytes()),
                Value::Local(_) => {}
            }
        }
        let mut buffers = [([0, 0], self.arena.pack(&shader.allocations)?)];
        let time = self.gpu.dispatch(pipeline, &mut buffers, groups)?;
        let [(_, packed)] = buffers;
        self.arena.unpack(&packed, &shader.allocations);
        self.globals.bytes.copy_from_slice(&self.arena.0[MODULE_DATA as usize][..shared]);
        match usize::from(packed[0]).checked_sub(1).and_then(|error| lower::ERRORS.get(error)) {
            Some((_, true, what)) => Err(Status::Fault.because(what)),
            Some((_, false, what)) => Err(Refusal((*what).to_owned()).into()),
            None => Ok(time),
        }
    }

    fn global(&mut self, symbol: &str, offset: usize, size: usize) -> Attempt<&mut [u8]> {
        let place = self.globals.globals.iter().find(|(name, _)| name == symbol).map(|(_, place)| place.clone());
        let bytes = place.and_then(|place| self.globals.bytes.get_mut(place)?.get_mut(offset..offset + size));
        bytes.ok_or_else(|| Status::Unsupported.because("the image does not define it"))
    }
}

impl Session for Translator {
    fn checks_bounds(&self) -> bool {
        true
    }

    fn build(&mut self, program: &Program) -> Attempt {
        self.globals = lower::module_data(&link(program)?, &program.constants)?;
        self.program = program.clone();
        Ok(())
    }

    fn load(&mut self, kernel: &str) -> Attempt {
        self.compile(kernel, |module| Launch::typical(module, kernel)).map(drop)
    }

    fn allocate(&mut self, size: usize) -> Attempt<u64> {
        self.arena.allocate(size)
    }

    fn free_all(&mut self) {
        self.arena = Arena::default();
    }

    fn write(&mut self, address: u64, data: &[u8]) -> Attempt {
        self.arena.at(address, data.len()).map(|bytes| bytes.copy_from_slice(data))
    }

    fn read(&mut self, address: u64, data: &mut [u8]) -> Attempt {
        self.arena.at(address, data.len()).map(|bytes| data.copy_from_slice(bytes))
    }

    fn write_global(&mut self, symbol: &str, data: &[u8]) -> Attempt {
        self.global(symbol, 0, data.len()).map(|bytes| bytes.copy_from_slice(data))
    }

    fn read_global(&mut self, symbol: &str, offset: usize, data: &mut [u8]) -> Attempt {
        self.global(symbol, offset, data.len()).map(|bytes| data.copy_from_slice(bytes))
    }

    fn specialise(&mut self, Plan { kernel, grid, unset, .. }: &Plan, values: &[Value]) -> Attempt {
        let local_size = |value: &Value| if let Value::Local(size) = value { Some(*size) } else { None };
        let ready = self.compile(kernel, |_| Launch {
            group: divide(grid).0,
            offset: padded(grid.offset.as_deref().unwrap_or_default(), 0),
            dimensions: grid.global.len() as u64,
            local_sizes: values.iter().filter_map(local_size).collect(),
            buffer_sizes: self.arena.buffer_sizes(),
            unset: *unset,
            ..Launch::default()
        })?;
        self.ready = Some(ready);
        Ok(())
    }

    fn launch(&mut self, _kernel: &str, values: &[Value], grid: &Grid, _scratch: u64) -> Attempt<Duration> {
        let (_, groups) = divide(grid);
        match self.ready.take().ok_or_else(|| Status::BuildFailed.because("no shader is compiled"))? {
            (pipeline, Interface::Lowered(shader)) => self.launch_lowered(&pipeline, shader, values, groups),
            (pipeline, Interface::Vulkan(bindings)) => self.launch_vulkan(&pipeline, &bindings, values, groups),
        }
    }
}
