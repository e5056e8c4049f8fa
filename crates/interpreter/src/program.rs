//! Linked programs, their compiled kernels, and one launch of a kernel on a [`GlobalMemory`].

use crate::address::{ObjectId, Region};
use crate::bytecode;
use crate::compile::{self, Statics};
use crate::machine::geometry::Geometry;
use crate::machine::{self, BuiltIns, Launch, Limits, Observer, Outcome, Stop};
use crate::math::Noise;
use crate::memory::{Buffer, Extent, Footprint, GlobalMemory, Tracking, Undo, Usage, Writes};
use crate::report::{Fault, Objects, Reporter, event_at};
use crate::word::Word;
use imgtool_base::limits::PARAMS;
use imgtool_base::prose::bytes;
use imgtool_base::{View, little_endian};
use imgtool_device::{
    ArgumentValue, DeviceError, DeviceResult, Emulation, Event, Grid, Groups, PoisonedPointer, Status, Suppressions,
};
use imgtool_scalar::{Lowered, Refusal, Source, Types, WorkBudget, refuse};
use imgtool_spirv::{Annotations, Id, Module, Specialization};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Linked SPIR-V modules, whose variables are in a [`GlobalMemory`].
pub struct Program {
    source: Arc<Source>,
    statics: Statics,
}

/// A kernel that is compiled for one sub-group size.
pub struct Kernel {
    source: Arc<Source>,
    code: bytecode::Kernel,
}

/// All that describes a launch, apart from its kernel.
pub struct LaunchOptions<'o> {
    pub grid: &'o Grid,
    pub arguments: &'o [ArgumentValue],
    pub is_cooperative: bool,
    pub groups: Option<&'o Groups>,
    pub timeout: Duration,
    pub emulation: Emulation,
    /// The names of the first allocations.
    pub buffer_names: &'o [String],
    /// Whether the SYCL runtime keeps the value of a `device_global` in the allocation at this address.
    pub is_device_global: &'o (dyn Fn(u64) -> bool + Sync),
    pub poisoned_pointers: &'o [PoisonedPointer],
    /// A finding that these cover is not merged with one that they do not.
    pub suppressions: &'o Suppressions,
    pub tracking: Tracking<'o>,
}

/// What a launch has done.
pub struct Execution {
    /// An error if it did not run to its end.
    pub result: DeviceResult,
    /// The most harmful come first.
    pub faults: Vec<Fault>,
    /// Empty unless [`Tracking::footprints`] asked for them.
    pub footprints: Vec<Footprint>,
    /// Only complete if [`Tracking::undo`] asked for it.
    pub undo: Undo,
    pub time: Duration,
    pub(crate) writes: Writes,
}

pub(crate) fn refused(refusal: Refusal) -> DeviceError {
    refusal.status().because(refusal.explain("the reference device"))
}

impl Program {
    /// `constants[n]`, if present, specializes module `n`.
    pub fn link(
        modules: &[View],
        constants: &[Vec<Specialization>],
        memory: &mut GlobalMemory,
    ) -> DeviceResult<Program> {
        let source = Source::link(modules, constants).map_err(|error| Status::BuildFailed.because(error))?;
        let mut program = Program { statics: Statics::new(&source), source: Arc::new(source) };
        match compile::allocate_device_globals(&program.source, &mut program.statics, memory) {
            Ok(()) => Ok(program),
            Err(refusal) => {
                program.unload(memory);
                Err(refused(refusal))
            }
        }
    }

    /// Frees the program's variables.
    pub fn unload(self, memory: &mut GlobalMemory) {
        self.statics.variables.keys().for_each(|object| memory.free(object.address()));
    }

    pub fn spirv(&self) -> &imgtool_spirv::Program<'static> {
        &self.source.program
    }

    /// The address of a device global, by the name that the host knows it by.
    pub fn device_global(&self, name: &str) -> Option<u64> {
        self.statics.device_globals.get(name).copied()
    }

    /// `sub_group_size` is for a kernel that requires none.
    pub fn compile(
        &mut self,
        memory: &mut GlobalMemory,
        name: &str,
        sub_group_size: Option<u32>,
    ) -> DeviceResult<Kernel> {
        let code = compile::compile(&self.source, &mut self.statics, memory, name, sub_group_size).map_err(refused)?;
        Ok(Kernel { source: Arc::clone(&self.source), code })
    }

    /// Runs one of this program's kernels. An error means that it has not started.
    pub fn launch(
        &self,
        kernel: &Kernel,
        memory: &mut GlobalMemory,
        options: &LaunchOptions,
        observer: &mut dyn Observer,
    ) -> DeviceResult<Execution> {
        let mut structs = Vec::new();
        let arguments = kernel.bind(memory, options.arguments, &mut structs).map_err(refused);
        let execution = arguments.and_then(|arguments| self.run(&kernel.code, &arguments, memory, options, observer));
        structs.into_iter().for_each(|address| memory.release(address));
        execution
    }

    fn run(
        &self,
        kernel: &bytecode::Kernel,
        arguments: &Arguments,
        memory: &mut GlobalMemory,
        options: &LaunchOptions,
        observer: &mut dyn Observer,
    ) -> DeviceResult<Execution> {
        let start = Instant::now();
        let geometry = Geometry::new(options.grid, kernel.lanes);
        let geometry = geometry.map_or_else(|| refuse("a range of so many work items"), Ok).map_err(refused)?;
        let launch = Launch {
            kernel,
            built_ins: BuiltIns::new(&geometry, &kernel.built_ins),
            registers: &arguments.registers,
            privates: kernel.private_extents(),
            locals: Extent::lay_out(arguments.local_sizes.iter().copied()),
            counts_same_values: options.emulation.counts_same_values,
            is_cooperative: options.is_cooperative,
            chosen_groups: options.groups.map(|groups| groups.among(geometry.groups)).transpose()?,
            noise: options.emulation.noise_seed.map(Noise),
            tracking: options.tracking,
            geometry,
        };
        if kernel.has_range_barrier() && launch.chosen_groups.is_some() {
            return Err(failure(Stop::NeedsOtherGroups, options));
        }
        let limits = Limits { deadline: start.checked_add(options.timeout), memory: options.emulation.max_memory };
        let explain = |memory: &GlobalMemory, violations| {
            let objects = Objects {
                program: &self.source.program,
                kernel,
                memory,
                buffer_names: options.buffer_names,
                is_device_global: options.is_device_global,
                variables: &self.statics.variables,
                local_extents: &launch.locals,
                params: &arguments.addresses,
                poisoned_pointers: options.poisoned_pointers,
                cache: Default::default(),
            };
            Reporter { objects, geometry: &launch.geometry }.faults(violations, options.suppressions)
        };
        let Outcome { stop, violations, effects } = machine::run(&launch, memory, &limits, &explain, observer);
        let time = start.elapsed();
        Ok(Execution {
            result: stop.map_or(Ok(()), |stop| Err(failure(stop, options))),
            faults: explain(memory, violations),
            footprints: effects.footprints,
            undo: effects.undo,
            writes: effects.writes,
            time,
        })
    }
}

/// The failure to report for a launch that did not run to its end.
fn failure(stop: Stop, options: &LaunchOptions) -> DeviceError {
    let unsupported = |feature: &str| refused(Refusal::Unsupported(feature.to_owned()));
    match stop {
        Stop::Timeout { percent } => Status::Timeout.because(format_args!(
            "it was still running after {} s, with {percent}% of its work-groups done, and was stopped",
            options.timeout.as_secs_f64()
        )),
        Stop::OutOfMemory | Stop::Restart => Status::Unsupported.because(format_args!(
            "checking it takes more than {} of memory; --max-memory sets that bound",
            bytes(options.emulation.max_memory)
        )),
        Stop::Recursion => unsupported("this call through a pointer, which may recurse"),
        Stop::StalePayload => {
            unsupported("a 2D block message whose payload was not created by the same thread, or not recently")
        }
        Stop::NeedsOtherGroups => Status::Inconclusive.because("its work-groups wait for one that --groups leaves out"),
    }
}

struct Arguments {
    registers: Vec<Word>,
    /// The sizes of the kernel's own local variables, then those of its local parameters.
    local_sizes: Vec<u64>,
    /// The address in each pointer parameter, and 0 for any other parameter.
    addresses: Vec<u64>,
}

impl Kernel {
    pub fn sub_group_size(&self) -> u32 {
        self.code.lanes
    }

    /// The kernel's execution modes, such as the sizes that it requires.
    pub fn annotations(&self) -> Annotations {
        self.source.annotations(self.code.entry().symbol)
    }

    /// The bytes of its own local variables, without those of its parameters.
    pub fn local_memory(&self) -> u64 {
        self.code.locals.iter().map(|variable| variable.size).sum()
    }

    /// Whether it has a barrier of the whole range, which needs a cooperative launch.
    pub fn must_cooperate(&self) -> bool {
        self.code.has_range_barrier()
    }

    /// The module that defines the kernel, and its function there.
    pub fn definition(&self) -> (&Module<'static>, Id) {
        let entry = self.code.entry().symbol;
        (self.source.program.module_of(entry), entry.id)
    }

    /// The source location of a footprint's instruction, with the work item of its sample.
    pub fn event(&self, footprint: &Footprint, grid: &Grid) -> Event {
        let work_item = Geometry::new(grid, self.code.lanes).map(|geometry| geometry.sycl_id(footprint.item));
        event_at(
            &self.source.program,
            &self.code,
            footprint.site,
            Some(footprint.access),
            work_item.unwrap_or_default(),
        )
    }

    /// Each by-value struct is stored in `memory`, and its address is added to `structs`.
    fn bind(&self, memory: &mut GlobalMemory, values: &[ArgumentValue], structs: &mut Vec<u64>) -> Lowered<Arguments> {
        let entry = self.code.entry();
        if values.len() != entry.params.len() || values.len() > PARAMS {
            return refuse(format_args!("{} arguments for {} parameters", values.len(), entry.params.len()));
        }
        let work = WorkBudget::default();
        let types = Types { module: self.source.program.module_of(entry.symbol), work: &work };
        let local_sizes = self.code.locals.iter().map(|variable| variable.size).collect();
        let mut arguments = Arguments { registers: self.code.registers.clone(), local_sizes, addresses: Vec::new() };
        for ((param, registers), value) in types.module.params(entry.symbol.id).zip(&entry.params).zip(values) {
            let scalars = match value {
                ArgumentValue::Address(address) => vec![*address],
                ArgumentValue::Local(size) => {
                    arguments.local_sizes.push(*size);
                    vec![ObjectId::new(Region::Local, arguments.local_sizes.len() - 1).address()]
                }
                ArgumentValue::Bytes(bytes) if types.module.annotations(param.id).is_by_value => {
                    let address = by_value(memory, bytes)?;
                    structs.push(address);
                    vec![address]
                }
                ArgumentValue::Bytes(bytes) => {
                    let from = |offset: u64| bytes.get(offset as usize..).unwrap_or_default();
                    let slots = types.slots(param.ty)?;
                    slots.iter().map(|slot| little_endian(from(slot.offset)) & slot.scalar.all_ones()).collect()
                }
            };
            let is_pointer = !matches!(value, ArgumentValue::Bytes(_));
            arguments.addresses.push(if is_pointer { scalars[0] } else { 0 });
            for (&register, bits) in registers.iter().zip(scalars) {
                arguments.registers[register as usize] = Word::new(bits);
            }
        }
        Ok(arguments)
    }
}

/// Stores a by-value struct and returns its address. Each work item copies it from there.
fn by_value(memory: &mut GlobalMemory, bytes: &[u8]) -> Lowered<u64> {
    let address = Buffer::zeroed(bytes.len() as u64).and_then(|mut buffer| {
        buffer.usage = Usage::Constant;
        memory.add(Region::Argument, buffer)
    });
    let Some(address) = address else { return refuse("so many allocations") };
    memory.write(address, bytes);
    Ok(address)
}
