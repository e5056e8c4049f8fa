//! Launching a kernel from the image that the runtime would choose.
//!
//! A [`Job`] and a device become a [`plan::Plan`] here, where every argument is checked. Only then
//! does a worker process build the image and run it.

#![cfg_attr(not(any(feature = "cuda", feature = "opencl", feature = "wgpu")), allow(dead_code))]

pub mod argument;
mod asserts;
mod batch;
mod bind;
pub mod compare;
mod conform;
pub mod driver;
pub mod element;
mod execute;
mod interface;
mod invent;
mod machine;
pub mod npy;
mod options;
pub mod plan;
pub mod range;
mod report;
mod scratch;
mod variables;
pub mod worker;

pub use batch::Batch;
pub use machine::Machine;
pub use report::{Counters, Run};
pub use variables::Assignment;

use crate::bail;
use crate::base::error::Result;
use crate::model::assert_record;
use crate::model::image::{Image, Origin};
use crate::runtime::device::{Backend, Device, Kind};
use crate::runtime::select;
use crate::runtime::select::{Choice, Ref, Registry, Verdict};
use argument::{Argument, Buffer};
use compare::Tolerance;
use interface::Interface;
use plan::{Failure, Plan, Program, Results, Slot, Status};
use std::time::Duration;

/// What the user asks of each launch.
#[derive(Debug, Clone, Default)]
pub struct Job {
    /// Without any, they are invented.
    pub arguments: Vec<Argument>,
    pub range: range::Range,
    pub scratch: Option<u64>,
    pub constants: Vec<Assignment>,
    pub globals: Vec<Assignment>,
    /// Buffers by name, and what they should hold afterwards.
    pub expectations: Vec<Assignment>,
    /// The names of buffers that the caller will want.
    pub wanted_buffers: Vec<String>,
    pub tolerance: Tolerance,
    pub seed: u64,
    pub timeout: Duration,
    pub build_timeout: Duration,
    pub load_only: bool,
    pub selection: select::Options,
}

/// A launch that has been checked, and what its results are to be held against.
struct Prepared {
    plan: Plan,
    expected: Vec<(usize, Buffer)>,
    /// The source name of each global in the plan.
    global_names: Vec<String>,
}

impl Job {
    /// Runs one kernel on one device. An `Err` is the user's mistake; the kernel's own are a status.
    pub fn run<'a>(
        &self,
        machine: &mut Machine,
        registry: &Registry<'a>,
        kernel: &str,
        choice: &Choice<'a>,
        device: &Device,
    ) -> Result<Run<'a>> {
        let mut run = Run::new(kernel, Some(device), choice);
        let Some(at) = choice.selected() else {
            let status =
                if choice.with(Verdict::Unsupported).next().is_some() { Status::Unsupported } else { Status::NoImage };
            return Ok(run.failed(status.because(&choice.reason)));
        };
        let images: Vec<&Image> = choice.images().map(|at| at.image).collect();
        if let Some(obstacle) = obstacle(at, device) {
            return Ok(run.failed(obstacle));
        }
        if device.backend == Backend::Wgpu {
            run.warnings.push(
                "the kernel was translated for wgpu, so floats may differ slightly and its time says nothing"
                    .to_owned(),
            );
        }
        let constants = variables::constants(at.image, &self.constants)?;
        let prepared = (!self.load_only).then(|| {
            self.prepare(&mut run, &Interface::of(registry, at, kernel)?, &images, device, constants.emulated)
        });
        let prepared = prepared.transpose()?;
        let environment = |name: &str| std::env::var(name).ok();
        let program = Program {
            modules: images.iter().map(|image| image.verified_data()).collect::<Result<_>>()?,
            compile_options: options::compile(at.image, device, environment),
            link_options: options::link(at.image, environment),
            constants: constants.native,
        };
        if let Some(refusal) = sanitizer_in_code(at, &program) {
            return Ok(run.failed(refusal));
        }
        let outcome = self.build_and_launch(machine, device, program, prepared, &images, &mut run);
        run.output = machine.take_output();
        // The driver's own words have the file and line.
        let has_faulted = outcome.as_ref().is_err_and(|failure| failure.status == Status::Fault);
        let outcome = match asserts::printed(&run.output, has_faulted) {
            Some(assert) => Err(Status::Fault.because(assert)),
            None => outcome,
        };
        let Err(mut failure) = outcome else { return Ok(run) };
        if at.image.metadata.origin == Origin::Bare && !at.image.metadata.is_restored {
            run.warnings.push("a bare image lacks the properties for device globals, imports and constants; try the file that it came from".to_owned());
        }
        if !run.invented.is_empty()
            && run.build_time.is_some()
            && matches!(failure.status, Status::Fault | Status::Timeout)
        {
            failure.add_remark("the arguments were invented, and may not suit the kernel");
        }
        Ok(run.failed(failure))
    }

    fn build_and_launch(
        &self,
        machine: &mut Machine,
        device: &Device,
        program: Program,
        prepared: Option<Prepared>,
        images: &[&Image],
        run: &mut Run,
    ) -> Result<(), Failure> {
        let may_record_assert = program.mentions(assert_record::SYMBOL) || device.backend == Backend::Wgpu;
        let image_time = machine.build(device, program)?;
        let Some(mut prepared) = prepared else {
            run.build_time = Some(image_time + machine.load(&run.kernel)?);
            return Ok(());
        };
        prepared.plan.may_record_assert = may_record_assert;
        run.build_time = Some(image_time + machine.prepare(std::mem::take(&mut prepared.plan))?);
        let results = machine.launch(self.timeout)?;
        // Intel's CPU device aborts instead, and on wgpu a record is missing only where nothing asserts.
        if results.is_assert_unread && device.backend == Backend::OpenCl && device.kind != Kind::Cpu {
            run.warnings
                .push("the driver gives no access to the record of a failed assert, so one may go unseen".to_owned());
        }
        self.judge(results, prepared, images, run)
    }

    fn prepare(
        &self,
        run: &mut Run,
        interface: &Interface,
        images: &[&Image],
        device: &Device,
        mut constants: Vec<u8>,
    ) -> Result<Prepared> {
        let mut required = images[0].metadata.properties.requirements().work_group_size;
        if let (Some(sizes), true) = (interface.signature.group_size, required.is_empty()) {
            let needed = sizes.iter().rposition(|&size| size > 1).unwrap_or(0) + 1;
            let dimensions = self.range.global.as_ref().map_or(needed, |global| global.len().clamp(needed, 3));
            required = sizes[..dimensions].iter().rev().copied().collect();
        }
        let grid = self.range.grid(&required, device)?;
        let mut arguments = self.arguments.clone();
        if arguments.is_empty() {
            run.invented = invent::arguments(interface.likeliest(), range::product(&grid.global));
            arguments = run.invented.iter().map(|text| Argument::parse(text, 0)).collect::<Result<_>>()?;
        }
        let bound = bind::bind(interface, &arguments)?;
        run.warnings.extend(bound.warnings);
        let buffers = bound.buffers.iter().map(|(name, buffer)| (name.clone(), buffer.data.clone())).collect();
        let (global_names, globals) = variables::globals(images, &self.globals)?.into_iter().unzip();
        let mut plan = Plan {
            kernel: run.kernel.clone(),
            buffers,
            slots: bound.slots,
            grid: grid.clone(),
            scratch: 0,
            globals,
            may_record_assert: false,
            unset: (self.seed as u32).wrapping_mul(0x9e37_79b9),
        };
        if bound.wants_constants {
            constants.resize(constants.len().max(8), 0);
            plan.slots.push(Slot::Pointer(Some(plan.buffers.len())));
            plan.buffers.push(("of specialization constants".to_owned(), constants.into()));
        }
        let scratch_size = match self.scratch {
            Some(bytes) => scratch::Size::Given(bytes),
            None if self.arguments.is_empty() => scratch::Size::Invented,
            None => scratch::Size::Missing,
        };
        run.warnings.extend(scratch::provide(&mut plan, interface.scratch, scratch_size)?);
        (run.grid, run.buffers) = (Some(grid), bound.buffers);
        self.wanted_buffers.iter().try_for_each(|name| run.buffer_number(name).map(drop))?;
        let expected =
            self.expectations.iter().map(|expectation| self.expected(run, expectation)).collect::<Result<_>>()?;
        Ok(Prepared { plan, expected, global_names })
    }

    fn expected(&self, run: &Run, Assignment { name, value }: &Assignment) -> Result<(usize, Buffer)> {
        let number = run.buffer_number(name)?;
        let actual = &run.buffers[number].1;
        let spell = |buffer: &Buffer| format!("{}:{}", buffer.element, buffer.data.len() / buffer.element.size);
        // Bare values take their type and length from the buffer.
        let value = value.strip_prefix("acc:").unwrap_or(value);
        let text = if value.contains([':', '@']) { value.to_owned() } else { format!("{}={value}", spell(actual)) };
        let seed = argument::seed_of(self.seed, &run.buffers[number].0);
        let expected =
            argument::buffer(&text, seed).map_err(|error| error.within(format_args!("--expect {name}={value}")))?;
        if spell(&expected) != spell(actual) {
            bail!(Usage, "--expect {name} is {}, but the buffer is {}", spell(&expected), spell(actual));
        }
        Ok((number, expected))
    }

    fn judge(&self, results: Results, prepared: Prepared, images: &[&Image], run: &mut Run) -> Result<(), Failure> {
        run.kernel_time = Some(results.time);
        run.buffers.iter_mut().zip(results.buffers).for_each(|((_, buffer), data)| buffer.data = data);
        run.record_globals(prepared.global_names.into_iter().zip(results.globals), images);
        if let Some(trespass) = results.trespass {
            return Err(Status::Fault.because(trespass));
        }
        let mismatch = prepared.expected.iter().find_map(|(number, expected)| {
            let (name, actual) = &run.buffers[*number];
            self.tolerance
                .difference(actual, expected)
                .map(|difference| format!("buffer {name} is not as expected: {difference}"))
        });
        mismatch.map_or(Ok(()), |mismatch| Err(Status::Mismatch.because(mismatch)))
    }
}

/// What rules out handing this image to this driver at all.
fn obstacle(at: Ref, device: &Device) -> Option<Failure> {
    if (at.image.target == "nvptx64") != (device.backend == Backend::Cuda) || at.image.target == "amdgcn" {
        return Some(Status::NoImage.because(format_args!("{} cannot load {at}", device.backend.title())));
    }
    Some(needs_shadow_memory(at, &at.image.metadata.properties.sanitizer()?))
}

/// A sanitizer reports through variables that the runtime sets up and reads. They betray it in a bare image too.
fn sanitizer_in_code(at: Ref, program: &Program) -> Option<Failure> {
    const VARIABLES: [(&str, &str); 3] =
        [("asan", "__AsanKernelMetadata"), ("msan", "__MsanKernelMetadata"), ("tsan", "__TsanKernelMetadata")];
    let (sanitizer, _) = VARIABLES.into_iter().find(|(_, variable)| program.mentions(variable))?;
    Some(needs_shadow_memory(at, sanitizer))
}

fn needs_shadow_memory(at: Ref, sanitizer: &str) -> Failure {
    Status::Unsupported
        .because(format_args!("{at} is built with {sanitizer}, which needs the SYCL runtime's shadow memory"))
}
