//! The reference device as a [`Session`].

use super::address::{ObjectId, Region, offset_of};
use super::machine::Observer;
use super::memory::{Buffer, GlobalMemory, Tracking, Writes};
use super::program::{Kernel, LaunchOptions, Program};
use imgtool_base::View;
use imgtool_base::sys::pages::Pages;
use imgtool_device::{
    self as device, ArgumentValue, DeviceError, DeviceResult, Finding, MemoryObject, Plan, ProgramId, ProgramTable,
    Sample, Session, Status, WrittenRanges, not_built,
};
use std::io::Write;
use std::ops::Range;

/// A launch prints no more than this, since the output goes to a file.
const MAX_OUTPUT: usize = 16 << 20;

pub struct Interpreter {
    /// Where kernels print to.
    output: Box<dyn Write>,
    programs: ProgramTable<Program>,
    memory: GlobalMemory,
    /// The kernel that was specialised last.
    kernel: Option<(ProgramId, Kernel)>,
    findings: Vec<Finding>,
    /// What the last launch has written.
    writes: Writes,
    progress: Option<Box<dyn FnMut(u8)>>,
}

impl Interpreter {
    pub fn new(output: impl Write + 'static) -> Interpreter {
        Interpreter {
            output: Box::new(output),
            programs: ProgramTable::default(),
            memory: GlobalMemory::default(),
            kernel: None,
            findings: Vec::new(),
            writes: Writes::default(),
            progress: None,
        }
    }

    fn device_global(&self, program: ProgramId, symbol: &str) -> DeviceResult<u64> {
        let address = self.programs.get(program)?.device_global(symbol);
        address.ok_or_else(|| Status::Unsupported.because("the image does not define it"))
    }
}

/// Receives a running kernel's output and progress.
struct Console<'c> {
    output: &'c mut dyn Write,
    printed: usize,
    percent: u8,
    progress: Option<&'c mut Box<dyn FnMut(u8)>>,
}

impl Observer for Console<'_> {
    fn progress(&mut self, percent: u8) {
        if let Some(report) = self.progress.as_mut().filter(|_| percent > self.percent) {
            report(percent);
        }
        self.percent = percent;
    }

    fn print(&mut self, text: &str) {
        if !text.is_empty() && self.printed < MAX_OUTPUT {
            self.printed += text.len();
            // The run's status matters more than its output.
            let _ = self.output.write_all(text.as_bytes()).and_then(|()| self.output.flush());
        }
    }
}

fn out_of_memory() -> DeviceError {
    Status::Unsupported.because("the host is out of memory")
}

impl Session for Interpreter {
    fn checks_bounds(&self) -> bool {
        true
    }

    fn build(&mut self, program: &device::Program) -> DeviceResult<ProgramId> {
        let modules: Vec<View> = program.modules.iter().map(|module| View::new(module)).collect();
        Ok(self.programs.insert(Program::link(&modules, &program.constants, &mut self.memory)?))
    }

    fn unload(&mut self, program: ProgramId) {
        self.kernel = None;
        if let Some(program) = self.programs.remove(program) {
            program.unload(&mut self.memory);
        }
    }

    fn load(&mut self, program: ProgramId, kernel: &str) -> DeviceResult {
        self.programs.get_mut(program)?.compile(&mut self.memory, kernel, None)?;
        Ok(())
    }

    fn allocate(&mut self, size: usize) -> DeviceResult<u64> {
        let address = Buffer::zeroed(size as u64).and_then(|buffer| self.memory.add_device(buffer));
        address.ok_or_else(|| Status::Unsupported.because(format_args!("cannot allocate {size} bytes")))
    }

    fn free(&mut self, address: u64) {
        if address == ObjectId::new(Region::Allocation, ObjectId::at(address).index()).address() {
            self.memory.release(address);
        }
    }

    fn write(&mut self, address: u64, data: &[u8]) -> DeviceResult {
        if let Some(buffer) = self.memory.get_mut(ObjectId::at(address))
            && (offset_of(address), data.len() as u64) == (0, buffer.size())
        {
            // For a large file, this copies only the pages that a launch then writes.
            buffer.bytes = Pages::copy_of(data).ok_or_else(out_of_memory)?;
            return Ok(());
        }
        self.memory.write(address, data).ok_or_else(|| Status::Unsupported.because("it is too small"))
    }

    fn read(&mut self, address: u64, data: &mut [u8]) -> DeviceResult {
        let bytes = self.memory.bytes(address, data.len());
        data.copy_from_slice(bytes.ok_or_else(|| Status::Unsupported.because("it is too small"))?);
        Ok(())
    }

    fn write_global(&mut self, program: ProgramId, symbol: &str, data: &[u8]) -> DeviceResult {
        let address = self.device_global(program, symbol)?;
        self.write(address, data)
    }

    fn read_global(&mut self, program: ProgramId, symbol: &str, offset: usize, data: &mut [u8]) -> DeviceResult {
        let address = self.device_global(program, symbol)?;
        self.read(address + offset as u64, data)
    }

    fn specialise(&mut self, program: ProgramId, plan: &Plan, _values: &[ArgumentValue]) -> DeviceResult {
        self.kernel = None;
        let sub_group_size = plan.emulation.sub_group_size;
        let kernel = self.programs.get_mut(program)?.compile(&mut self.memory, &plan.kernel, sub_group_size)?;
        if plan.emulation.tracks_undefined && self.memory.track_undefined().is_none() {
            return Err(out_of_memory());
        }
        self.kernel = Some((program, kernel));
        Ok(())
    }

    fn launch(&mut self, program: ProgramId, plan: &Plan, values: &[ArgumentValue]) -> DeviceResult<Sample> {
        let (_, kernel) = self.kernel.as_ref().filter(|(owner, _)| *owner == program).ok_or_else(not_built)?;
        let buffer_names: Vec<String> = plan.buffers.iter().map(|(name, _)| name.clone()).collect();
        let options = LaunchOptions {
            grid: &plan.grid,
            arguments: values,
            is_cooperative: plan.cooperative,
            groups: plan.groups.as_ref(),
            timeout: plan.timeout,
            emulation: plan.emulation,
            buffer_names: &buffer_names,
            is_device_global: &|_| false,
            poisoned_pointers: &plan.poisoned_pointers,
            suppressions: &plan.suppressions,
            tracking: Tracking::default(),
        };
        let mut console =
            Console { output: &mut self.output, printed: 0, percent: 0, progress: self.progress.as_mut() };
        let execution = self.programs.get(program)?.launch(kernel, &mut self.memory, &options, &mut console)?;
        self.writes = execution.writes;
        self.findings = execution.faults.into_iter().map(|fault| fault.finding).collect();
        execution.result.map(|()| Sample { host: execution.time, device: None })
    }

    fn take_findings(&mut self) -> Vec<Finding> {
        std::mem::take(&mut self.findings)
    }

    fn undefined_bits(&mut self, memory: MemoryObject) -> Option<Vec<u8>> {
        let address = match memory {
            MemoryObject::Allocation(address) => address,
            MemoryObject::Variable(program, symbol) => self.device_global(program, symbol).ok()?,
        };
        self.memory.get(ObjectId::at(address))?.undefined_bits()
    }

    fn written_ranges(&self, allocation: u64) -> Option<WrittenRanges> {
        let size = self.memory.get(ObjectId::at(allocation))?.size();
        let within = |ranges: &[Range<u64>]| {
            let ranges = ranges[ranges.partition_point(|range| range.start < allocation)..].iter();
            let offsets = ranges.map(|range| range.start - allocation..size.min(range.end - allocation));
            offsets
                .take_while(|range| range.start < size)
                .map(|range| range.start as usize..range.end as usize)
                .collect()
        };
        Some(WrittenRanges {
            covering: within(&self.writes.blocks),
            exact: within(&self.writes.plain),
            is_read: self.writes.read.contains(&ObjectId::at(allocation)),
        })
    }

    fn report_progress_to(&mut self, listener: Box<dyn FnMut(u8)>) {
        self.progress = Some(listener);
    }
}
