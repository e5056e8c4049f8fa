//! Compiling a compute shader and dispatching it, with wgpu's errors as statuses.

use crate::backend::wgpu::lower::Shader;
use crate::launch::driver::{Attempt, timed};
use crate::launch::plan::Status;
use std::time::Duration;
use wgpu::util::DeviceExt;
use wgpu::{BufferUsages, ComputePipeline, Features, ShaderModule, ShaderSource};

/// Enough for the fixed part of any usual shader's buffer.
const SPARE_BUFFER: usize = 1 << 16;

pub struct Gpu {
    device: wgpu::Device,
    queue: wgpu::Queue,
}

impl Gpu {
    pub fn open(adapter: &wgpu::Adapter) -> Attempt<Gpu> {
        let required_features = adapter.features() & (Features::SHADER_INT64 | Features::SHADER_F64);
        let descriptor =
            wgpu::DeviceDescriptor { required_features, required_limits: adapter.limits(), ..Default::default() };
        let (device, queue) = pollster::block_on(adapter.request_device(&descriptor))
            .map_err(|cause| Status::Unsupported.because(cause))?;
        Ok(Gpu { device, queue })
    }

    /// Validation errors panic outside an error scope.
    fn guarded<T>(&self, status: Status, work: impl FnOnce() -> T) -> Attempt<T> {
        let scopes = [wgpu::ErrorFilter::OutOfMemory, wgpu::ErrorFilter::Internal, wgpu::ErrorFilter::Validation]
            .map(|filter| self.device.push_error_scope(filter));
        let result = work();
        let errors: Vec<_> = scopes.into_iter().rev().filter_map(|scope| pollster::block_on(scope.pop())).collect();
        errors.first().map_or(Ok(result), |error| Err(status.because(explain(error))))
    }

    pub fn validate(&self, source: ShaderSource) -> Attempt<ShaderModule> {
        let descriptor = wgpu::ShaderModuleDescriptor { label: None, source };
        let mut log = Vec::new();
        let module = self.guarded(Status::BuildFailed, || {
            let module = self.device.create_shader_module(descriptor);
            log = pollster::block_on(module.get_compilation_info()).messages;
            module
        });
        // The error says only that there is one. Its cause is in the log.
        module.map_err(|failure| match log.first() {
            Some(entry) => Status::BuildFailed.because(entry.message.trim()),
            None => failure,
        })
    }

    /// Also checks that the device has what a lowered kernel needs.
    pub fn validate_lowered(&self, shader: &Shader) -> Attempt<ShaderModule> {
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
        self.validate(ShaderSource::Wgsl(shader.wgsl.as_str().into()))
    }

    /// `bindings` has the group and binding of each of the shader's buffers.
    pub fn compile(&self, module: &ShaderModule, entry: &str, bindings: &[[u32; 2]]) -> Attempt<ComputePipeline> {
        let descriptor = wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module,
            entry_point: Some(entry),
            compilation_options: Default::default(),
            cache: None,
        };
        let pipeline = self.guarded(Status::BuildFailed, || self.device.create_compute_pipeline(&descriptor))?;
        // lavapipe compiles only at the first dispatch, so it gets one without work-groups.
        let mut buffers: Vec<_> = bindings.iter().map(|binding| (*binding, vec![0; SPARE_BUFFER])).collect();
        self.dispatch(&pipeline, &mut buffers, [0; 3])
            .map_err(|failure| Status::BuildFailed.because(failure.message))?;
        Ok(pipeline)
    }

    /// Runs a shader over `buffers`, each with its group and binding, and reads them back.
    pub fn dispatch(
        &self,
        pipeline: &ComputePipeline,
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
        let (commands, readbacks) = self.guarded(Status::Unsupported, || record(device, pipeline, buffers, groups))?;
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
}

/// The first line of wgpu's own text is only the kind of error, and the cause is at the end of a chain.
fn explain(error: &wgpu::Error) -> String {
    let chain = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    let cause = chain.last().map(ToString::to_string).unwrap_or_default();
    let cause = cause.lines().map(str::trim).find(|line| !line.is_empty()).unwrap_or_default();
    format!("{cause}\n{}", error.to_string().trim_end())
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
