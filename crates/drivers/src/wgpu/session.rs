//! Lowers a kernel and runs the shader. The work-group size is a constant there, so each launch is lowered again.

use super::arena::Arena;
use super::gpu::{StorageBuffer, WgpuDevice};
use imgtool_analysis::runtime::device::Backend;
use imgtool_base::View;
use imgtool_device::{
    ArgumentValue, DeviceError, DeviceResult, Grid, Plan, Program, ProgramId, ProgramTable, Sample, Session, Status,
    largest_divisor, padded, refuse_cooperative,
};
use imgtool_wgsl::{KernelFailure, Launch, ModuleData, Refusal, Shader, Source};
use std::rc::Rc;
use wgpu::ComputePipeline;

/// The work-group size if the user gives none.
const DEFAULT_GROUP_SIZE: u64 = 64;
/// The set and binding of a lowered kernel's one buffer.
const ARENA_BINDING: [u32; 2] = [0, 0];

/// An open device, with its programs and allocations.
pub(super) struct WgpuSession {
    gpu: WgpuDevice,
    programs: ProgramTable<LinkedProgram>,
    arena: Arena,
    /// The kernel that was specialised last, and its program.
    specialised: Option<(ProgramId, Rc<Compiled>)>,
}

struct LinkedProgram {
    source: Source,
    /// The device globals, as the host has set them or a kernel has left them.
    globals: ModuleData,
}

/// A shader that the driver has compiled.
struct Compiled {
    pipeline: ComputePipeline,
    interface: Interface,
}

/// How a compiled shader receives its arguments.
enum Interface {
    Lowered(Shader),
    /// A Vulkan compute shader needs no lowering. Its parameters are its storage buffers, at these bindings.
    Vulkan(Vec<[u32; 2]>),
}

fn refused(refusal: Refusal) -> DeviceError {
    refusal.status().because(imgtool_wgsl::explain(&refusal))
}

/// The size of a work-group, x first.
fn group_size(grid: &Grid) -> [u64; 3] {
    match &grid.local {
        Some(local) => padded(local, 1),
        None => [largest_divisor(padded(&grid.global, 1)[0], DEFAULT_GROUP_SIZE, |_| true), 1, 1],
    }
}

fn group_counts(grid: &Grid) -> [u64; 3] {
    let (global, group) = (padded(&grid.global, 1), group_size(grid));
    [0, 1, 2].map(|axis| global[axis] / group[axis])
}

impl WgpuSession {
    pub(super) fn new(gpu: WgpuDevice) -> WgpuSession {
        WgpuSession { gpu, programs: ProgramTable::default(), arena: Arena::default(), specialised: None }
    }

    fn compile(&self, program: ProgramId, kernel: &str, launch: &Launch) -> DeviceResult<Compiled> {
        let source = &self.programs.get(program)?.source;
        if let Some(shader_module) = source.program.modules().first()
            && let Some(bindings) = shader_module.bindings()
        {
            if launch.offset != [0; 3] {
                return Err(Status::Unsupported.because("a Vulkan shader takes no global offset"));
            }
            let module = self.gpu.validate(wgpu::util::make_spirv(shader_module.view().bytes))?;
            let pipeline = self.gpu.compile(&module, kernel, &bindings)?;
            return Ok(Compiled { pipeline, interface: Interface::Vulkan(bindings) });
        }
        let shader = imgtool_wgsl::lower(source, kernel, launch).map_err(refused)?;
        let pipeline = self.gpu.compile(&self.gpu.validate_lowered(&shader)?, "main", &[ARENA_BINDING])?;
        Ok(Compiled { pipeline, interface: Interface::Lowered(shader) })
    }

    fn launch_vulkan(
        &mut self,
        pipeline: &ComputePipeline,
        bindings: &[[u32; 2]],
        values: &[ArgumentValue],
        groups: [u64; 3],
    ) -> DeviceResult<Sample> {
        let mut addresses = Vec::new();
        let mut buffers = Vec::new();
        for (&[set, binding], value) in bindings.iter().zip(values) {
            let &ArgumentValue::Address(address @ 1..) = value else {
                return Err(Status::Unsupported.because("a Vulkan shader takes only buffers"));
            };
            addresses.push(address);
            buffers.push(StorageBuffer { set, binding, bytes: self.arena.allocation_at(address)?.clone() });
        }
        let time = self.gpu.dispatch(pipeline, &mut buffers, groups)?;
        for (address, buffer) in addresses.into_iter().zip(buffers) {
            *self.arena.allocation_at(address)? = buffer.bytes;
        }
        Ok(time)
    }

    fn launch_lowered(
        &mut self,
        program: ProgramId,
        pipeline: &ComputePipeline,
        shader: &Shader,
        values: &[ArgumentValue],
        groups: [u64; 3],
    ) -> DeviceResult<Sample> {
        let globals = &mut self.programs.get_mut(program)?.globals;
        // The device globals are at the start of the module's data.
        let globals_size = globals.bytes.len();
        self.arena.module_data().clone_from(&shader.data.bytes);
        self.arena.module_data()[..globals_size].copy_from_slice(&globals.bytes);
        *self.arena.arguments() = argument_block(&shader.offsets, values);

        let [set, binding] = ARENA_BINDING;
        let mut buffers =
            [StorageBuffer { set, binding, bytes: self.arena.pack(&shader.allocations, &shader.allocation_table)? }];
        let time = self.gpu.dispatch(pipeline, &mut buffers, groups)?;
        let [StorageBuffer { bytes: packed, .. }] = buffers;
        self.arena.unpack(&packed, &shader.allocations);
        globals.bytes.copy_from_slice(&self.arena.module_data()[..globals_size]);

        match KernelFailure::from_repr(packed[0]) {
            // The driver limits loop iterations, and a correct kernel can reach that limit.
            Some(failure @ KernelFailure::LoopCutShort) => Err(Status::Timeout.because(failure.meaning())),
            Some(failure) if failure.is_fault() => Err(Status::Fault.because(failure.meaning())),
            Some(failure) => Err(refused(Refusal::Unsupported(failure.meaning().to_owned()))),
            None => Ok(time),
        }
    }

    fn global(&mut self, program: ProgramId, symbol: &str, offset: usize, size: usize) -> DeviceResult<&mut [u8]> {
        let globals = &mut self.programs.get_mut(program)?.globals;
        let variable = globals.globals.get(symbol).and_then(|range| globals.bytes.get_mut(range.clone()));
        let bytes = variable.and_then(|variable| variable.get_mut(offset..offset + size));
        bytes.ok_or_else(|| Status::Unsupported.because("the image does not define it"))
    }
}

fn argument_block(offsets: &[u64], values: &[ArgumentValue]) -> Vec<u8> {
    let mut block = Vec::new();
    for (&offset, value) in offsets.iter().zip(values) {
        block.resize(offset as usize, 0);
        match value {
            ArgumentValue::Bytes(bytes) => block.extend(bytes),
            ArgumentValue::Address(address) => block.extend(address.to_le_bytes()),
            // The address of local memory is a constant in the shader.
            ArgumentValue::Local(_) => {}
        }
    }
    block
}

impl Session for WgpuSession {
    fn checks_bounds(&self) -> bool {
        true
    }

    fn build(&mut self, program: &Program) -> DeviceResult<ProgramId> {
        let modules: Vec<View> = program.modules.iter().map(|module| View::new(module)).collect();
        let source = Source::link(&modules, &program.constants).map_err(|error| Status::BuildFailed.because(error))?;
        let globals = imgtool_wgsl::module_data(&source).map_err(refused)?;
        Ok(self.programs.insert(LinkedProgram { source, globals }))
    }

    fn unload(&mut self, program: ProgramId) {
        self.specialised = None;
        self.programs.remove(program);
    }

    fn load(&mut self, program: ProgramId, kernel: &str) -> DeviceResult {
        self.compile(program, kernel, &Launch::typical(&self.programs.get(program)?.source, kernel))?;
        Ok(())
    }

    fn allocate(&mut self, size: usize) -> DeviceResult<u64> {
        self.specialised = None;
        self.arena.allocate(size)
    }

    fn free(&mut self, address: u64) {
        self.specialised = None;
        self.arena.free(address);
    }

    fn write(&mut self, address: u64, data: &[u8]) -> DeviceResult {
        self.arena.bytes_at(address, data.len())?.copy_from_slice(data);
        Ok(())
    }

    fn read(&mut self, address: u64, data: &mut [u8]) -> DeviceResult {
        data.copy_from_slice(self.arena.bytes_at(address, data.len())?);
        Ok(())
    }

    fn write_global(&mut self, program: ProgramId, symbol: &str, data: &[u8]) -> DeviceResult {
        self.global(program, symbol, 0, data.len())?.copy_from_slice(data);
        Ok(())
    }

    fn read_global(&mut self, program: ProgramId, symbol: &str, offset: usize, data: &mut [u8]) -> DeviceResult {
        data.copy_from_slice(self.global(program, symbol, offset, data.len())?);
        Ok(())
    }

    fn specialise(&mut self, program: ProgramId, plan: &Plan, values: &[ArgumentValue]) -> DeviceResult {
        refuse_cooperative(plan, Backend::Wgpu)?;
        let Plan { kernel, grid, uninit_pattern, emulation, .. } = plan;
        let local_size =
            |value: &ArgumentValue| if let ArgumentValue::Local(size) = value { Some(*size) } else { None };
        let launch = Launch {
            group: group_size(grid),
            offset: padded(grid.offset.as_deref().unwrap_or_default(), 0),
            dimensions: grid.global.len() as u64,
            local_sizes: values.iter().filter_map(local_size).collect(),
            buffer_sizes: self.arena.buffer_sizes(),
            uninit_pattern: *uninit_pattern,
            sub_group_size: emulation.sub_group_size,
        };
        self.specialised = Some((program, Rc::new(self.compile(program, kernel, &launch)?)));
        Ok(())
    }

    fn launch(&mut self, program: ProgramId, plan: &Plan, values: &[ArgumentValue]) -> DeviceResult<Sample> {
        let Some((_, compiled)) = self.specialised.clone().filter(|(specialised, _)| *specialised == program) else {
            return Err(Status::BuildFailed.because("no shader is compiled"));
        };
        let Compiled { pipeline, interface } = &*compiled;
        let groups = group_counts(&plan.grid);
        match interface {
            Interface::Lowered(shader) => self.launch_lowered(program, pipeline, shader, values, groups),
            Interface::Vulkan(bindings) => self.launch_vulkan(pipeline, bindings, values, groups),
        }
    }
}
