//! Lowering a kernel and running the shader. The lowering folds in the work-group size, so it
//! happens at each launch.

use super::arena::Arena;
use crate::launch::driver::{Attempt, Session, Value, timed};
use crate::launch::plan::{Failure, Grid, Program, Status};
use crate::launch::range::{largest_divisor, padded};
use crate::lower::{self, ARGUMENTS, Launch, MODULE_DATA, Module, ModuleData, Refusal, Shader};
use std::time::Duration;
use wgpu::util::DeviceExt;
use wgpu::{BufferUsages, Features};

/// The work-group size when the user leaves it open.
const GROUP: u64 = 64;

pub struct Gpu {
    device: wgpu::Device,
    queue: wgpu::Queue,
    program: Program,
    /// The device globals, as the host has set them or a kernel has left them.
    globals: ModuleData,
    arena: Arena,
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Failure {
        Status::Unsupported.because(refusal)
    }
}

fn link(program: &Program) -> Attempt<Module<'_>> {
    Ok(Module::link(&program.modules.iter().map(|module| &module[..]).collect::<Vec<_>>())?)
}

impl Gpu {
    pub fn open(adapter: &wgpu::Adapter) -> Attempt<Gpu> {
        let required_features = adapter.features() & (Features::SHADER_INT64 | Features::SHADER_F64);
        let descriptor =
            wgpu::DeviceDescriptor { required_features, required_limits: adapter.limits(), ..Default::default() };
        let (device, queue) = pollster::block_on(adapter.request_device(&descriptor))
            .map_err(|cause| Status::Unsupported.because(cause))?;
        Ok(Gpu { device, queue, program: Program::default(), globals: ModuleData::default(), arena: Arena::default() })
    }

    /// Validation errors panic outside an error scope.
    fn guarded<T>(&self, status: Status, work: impl FnOnce() -> T) -> Attempt<T> {
        let scopes = [wgpu::ErrorFilter::OutOfMemory, wgpu::ErrorFilter::Internal, wgpu::ErrorFilter::Validation]
            .map(|filter| self.device.push_error_scope(filter));
        let result = work();
        let errors: Vec<_> = scopes.into_iter().rev().filter_map(|scope| pollster::block_on(scope.pop())).collect();
        errors.first().map_or(Ok(result), |error| Err(status.because(error)))
    }

    fn shader(&self, module: &Module, kernel: &str, launch: &Launch) -> Attempt<(Shader, wgpu::ShaderModule)> {
        let shader = lower::lower(module, kernel, launch)?;
        let needs = [
            (Features::SHADER_INT64, true, "64-bit integers, which pointers need"),
            (Features::SHADER_F64, shader.uses_f64, "f64, in which math functions are computed too"),
        ];
        if let Some((.., what)) =
            needs.into_iter().find(|(feature, is_needed, _)| *is_needed && !self.device.features().contains(*feature))
        {
            return Err(Status::Unsupported.because(format_args!("the device has no {what}")));
        }
        let limit = self.device.limits().max_compute_workgroup_storage_size;
        if shader.local_size > limit.into() {
            return Err(Status::Unsupported.because(format_args!(
                "the kernel needs {} bytes of local memory, and the device has {limit}",
                shader.local_size
            )));
        }
        let descriptor =
            wgpu::ShaderModuleDescriptor { label: None, source: wgpu::ShaderSource::Wgsl(shader.wgsl.as_str().into()) };
        let compiled = self.guarded(Status::BuildFailed, || self.device.create_shader_module(descriptor))?;
        Ok((shader, compiled))
    }

    /// Runs a shader over `buffers`, each with its group and binding, and reads them back.
    fn dispatch(
        &self,
        module: &wgpu::ShaderModule,
        entry: &str,
        buffers: &mut [([u32; 2], Vec<u8>)],
        groups: [u64; 3],
    ) -> Attempt<Duration> {
        let (device, limits) = (&self.device, self.device.limits());
        let limit = limits.max_storage_buffer_binding_size.min(u32::MAX.into());
        if buffers.iter().any(|(_, bytes)| bytes.len() as u64 > limit) {
            return Err(
                Status::Unsupported.because(format_args!("the buffers take more than the device's {limit} bytes"))
            );
        }
        let limit = limits.max_compute_workgroups_per_dimension;
        if groups.iter().any(|&count| count > limit.into()) {
            return Err(Status::Unsupported
                .because(format_args!("the range has more than the device's {limit} work-groups in a dimension")));
        }
        let pipeline = self.guarded(Status::BuildFailed, || {
            let (label, layout, entry_point, compilation_options, cache) =
                (None, None, Some(entry), Default::default(), None);
            device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label,
                layout,
                module,
                entry_point,
                compilation_options,
                cache,
            })
        })?;
        let (commands, readbacks) = self.guarded(Status::Unsupported, || record(device, &pipeline, buffers, groups))?;
        let time = timed(|| {
            self.guarded(Status::Fault, || self.queue.submit([commands]))?;
            readbacks.iter().for_each(|readback| readback.map_async(wgpu::MapMode::Read, .., drop));
            device.poll(wgpu::PollType::wait_indefinitely()).map(drop).map_err(|cause| Status::Fault.because(cause))
        })?;
        for ((_, bytes), readback) in buffers.iter_mut().zip(readbacks) {
            *bytes = readback
                .get_mapped_range(..)
                .map_err(|cause| Status::Fault.because(format_args!("the device was lost: {cause}")))?
                .to_vec();
        }
        Ok(time)
    }

    /// A Vulkan compute shader needs no lowering. Its parameters are its storage buffers, and its range is in work items too.
    fn launch_vulkan(
        &mut self,
        kernel: &str,
        bindings: &[[u32; 2]],
        values: &[Value],
        groups: [u64; 3],
    ) -> Attempt<Duration> {
        let module = self.vulkan_shader()?;
        let addresses = values
            .iter()
            .map(|value| if let Value::Address(address @ 1..) = value { Some((address >> 32) as usize) } else { None });
        let numbers: Vec<usize> = addresses
            .collect::<Option<_>>()
            .ok_or_else(|| Status::Unsupported.because("a Vulkan shader takes only buffers"))?;
        let mut buffers: Vec<_> =
            bindings.iter().copied().zip(numbers.iter().map(|&number| self.arena.0[number].clone())).collect();
        let time = self.dispatch(&module, kernel, &mut buffers, groups)?;
        numbers.into_iter().zip(buffers).for_each(|(number, (_, bytes))| self.arena.0[number] = bytes);
        Ok(time)
    }

    fn vulkan_shader(&self) -> Attempt<wgpu::ShaderModule> {
        let source = wgpu::util::make_spirv(&self.program.modules[0]);
        self.guarded(Status::BuildFailed, || {
            self.device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source })
        })
    }

    /// The bindings of a Vulkan shader; `None` for a SYCL kernel.
    fn vulkan_bindings(&self) -> Option<Vec<[u32; 2]>> {
        crate::code::spirv::Declarations::parse(crate::view::View::new(&self.program.modules[0])).ok()?.bindings()
    }

    fn global(&mut self, symbol: &str, offset: usize, size: usize) -> Attempt<&mut [u8]> {
        let place = self.globals.globals.iter().find(|(name, _)| name == symbol).map(|(_, place)| place.clone());
        let bytes = place.and_then(|place| self.globals.bytes.get_mut(place)?.get_mut(offset..offset + size));
        bytes.ok_or_else(|| Status::Unsupported.because("the image does not define it"))
    }
}

fn record(
    device: &wgpu::Device,
    pipeline: &wgpu::ComputePipeline,
    buffers: &[([u32; 2], Vec<u8>)],
    groups: [u64; 3],
) -> (wgpu::CommandBuffer, Vec<wgpu::Buffer>) {
    let create = |contents: &[u8], usage| {
        device.create_buffer_init(&wgpu::util::BufferInitDescriptor { label: None, contents, usage })
    };
    let storage: Vec<_> =
        buffers.iter().map(|(_, bytes)| create(bytes, BufferUsages::STORAGE | BufferUsages::COPY_SRC)).collect();
    let mut encoder = device.create_command_encoder(&Default::default());
    let mut pass = encoder.begin_compute_pass(&Default::default());
    pass.set_pipeline(pipeline);
    let bound: Vec<_> = buffers.iter().map(|(place, _)| *place).zip(&storage).collect();
    for members in bound.chunk_by(|a, b| a.0[0] == b.0[0]) {
        let entries: Vec<_> = members
            .iter()
            .map(|([_, binding], buffer)| wgpu::BindGroupEntry {
                binding: *binding,
                resource: buffer.as_entire_binding(),
            })
            .collect();
        let (group, layout) = (members[0].0[0], &pipeline.get_bind_group_layout(members[0].0[0]));
        pass.set_bind_group(
            group,
            &device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries: &entries }),
            &[],
        );
    }
    pass.dispatch_workgroups(groups[0] as u32, groups[1] as u32, groups[2] as u32);
    drop(pass);
    let readbacks: Vec<_> =
        buffers.iter().map(|(_, bytes)| create(bytes, BufferUsages::MAP_READ | BufferUsages::COPY_DST)).collect();
    storage.iter().zip(&readbacks).for_each(|(from, to)| encoder.copy_buffer_to_buffer(from, 0, to, 0, from.size()));
    (encoder.finish(), readbacks)
}

impl Session for Gpu {
    fn checks_bounds(&self) -> bool {
        true
    }

    fn build(&mut self, program: &Program) -> Attempt {
        self.globals = lower::module_data(&link(program)?, &program.constants)?;
        self.program = program.clone();
        Ok(())
    }

    fn load(&mut self, kernel: &str) -> Attempt {
        if self.vulkan_bindings().is_some() {
            return self.vulkan_shader().map(drop);
        }
        let module = link(&self.program)?;
        self.shader(
            &module,
            kernel,
            &Launch { constants: self.program.constants.clone(), ..Launch::typical(&module, kernel) },
        )
        .map(drop)
    }

    fn allocate(&mut self, size: usize) -> Attempt<u64> {
        Ok(self.arena.allocate(size))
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

    fn launch(&mut self, kernel: &str, values: &[Value], grid: &Grid, _scratch: u64) -> Attempt<Duration> {
        let global = padded(&grid.global, 1);
        let group =
            grid.local.as_ref().map_or([largest_divisor(global[0], GROUP, |_| true), 1, 1], |local| padded(local, 1));
        let groups = [0, 1, 2].map(|axis| global[axis] / group[axis]);
        if let Some(bindings) = self.vulkan_bindings() {
            return self.launch_vulkan(kernel, &bindings, values, groups);
        }
        let launch = Launch {
            group,
            offset: padded(grid.offset.as_deref().unwrap_or_default(), 0),
            dimensions: grid.global.len() as u64,
            local_sizes: values
                .iter()
                .filter_map(|value| if let Value::Local(size) = value { Some(*size) } else { None })
                .collect(),
            constants: self.program.constants.clone(),
            buffer_sizes: self.arena.buffer_sizes(),
        };
        let (shader, module) = self.shader(&link(&self.program)?, kernel, &launch)?;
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
        let mut buffers = [([0, 0], self.arena.pack(&shader.allocations))];
        let time = self.dispatch(&module, "main", &mut buffers, groups)?;
        let [(_, packed)] = buffers;
        match usize::from(packed[0]).checked_sub(1).and_then(|error| lower::ERRORS.get(error)) {
            Some((_, true, what)) => return Err(Status::Fault.because(what)),
            Some((_, false, what)) => return Err(Refusal((*what).to_owned()).into()),
            None => self.arena.unpack(&packed, &shader.allocations),
        }
        self.globals.bytes.copy_from_slice(&self.arena.0[MODULE_DATA as usize][..shared]);
        Ok(time)
    }
}
