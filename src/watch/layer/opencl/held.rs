//! A launch that imgtool records: describing it, reading its memory, and letting it run.

use super::api::{self, BLOCKING, Code, SUCCESS, checked};
use super::extensions::find;
use super::kernels::KERNELS;
use super::launch::Call;
use super::memory::{Extent, OBJECTS, Object};
use super::programs::Program;
use super::queues;
use super::usm::{ALLOCATIONS, Transfer};
use crate::code::{self, Module, UNKNOWN};
use crate::exchange::Contents;
use crate::handles::{Handle, NULL};
use crate::wire::{self, Argument, Ending, Memory, Source};
use std::ffi::{CString, c_char};
use std::ptr::{null, null_mut};
use std::time::Duration;

const DEVICE_NAME: u32 = 0x102b;
const DEVICE_PLATFORM: u32 = 0x1031;
const QUEUE_CONTEXT: u32 = 0x1090;
const QUEUE_DEVICE: u32 = 0x1091;
const KERNEL_PROGRAM: u32 = 0x1194;

type ReadGlobal = unsafe extern "C" fn(
    Handle,
    Handle,
    *const c_char,
    u32,
    usize,
    usize,
    *mut u8,
    u32,
    *const Handle,
    *mut Handle,
) -> Code;
type FindGlobal = unsafe extern "C" fn(Handle, Handle, *const c_char, *mut usize, *mut Handle) -> Code;

pub struct HeldLaunch {
    call: Call,
    patience: Duration,
    device: Handle,
    program_handle: Handle,
    program: Program,
    /// One for each allocation in the description.
    readers: Vec<Reader>,
}

/// How the contents of an allocation are got.
#[derive(Clone, Copy)]
enum Reader {
    Buffer(Handle),
    Address(Handle, Transfer),
}

impl HeldLaunch {
    pub fn describe(call: Call, patience: Duration) -> Result<(wire::Launch, HeldLaunch), String> {
        let kernel = KERNELS.with(call.kernel, |kernel| kernel.clone()).ok_or("its kernel object is gone")?;
        let device = api::info(api::GetCommandQueueInfo, call.queue, QUEUE_DEVICE);
        let program_handle = api::info(api::GetKernelInfo, call.kernel, KERNEL_PROGRAM);
        let mut program = kernel.program;
        if program.modules.is_empty() {
            program = Program::built_by_driver(program_handle, device).ok_or("the driver does not give its code")?;
        }
        let mut launch = wire::Launch {
            process: std::process::id().into(),
            kernel: kernel.interest.kernel.clone(),
            device: api::info_text(api::GetDeviceInfo, device, DEVICE_NAME),
            global: call.sizes(call.global).ok_or("it has no range")?,
            local: call.sizes(call.local),
            offset: call.sizes(call.offset),
            sub_group_size: None,
            cooperative: false,
            modules: program.modules.iter().map(Module::describe).collect(),
            link_options: program.link_options.clone(),
            arguments: Vec::new(),
            allocations: Vec::new(),
        };
        let mut held = HeldLaunch { call, patience, device, program_handle, program, readers: Vec::new() };
        for argument in kernel.arguments {
            let argument = argument.unwrap_or_else(|| Argument::Other { what: "not set".to_owned() });
            launch.arguments.push(held.resolve(argument, &mut launch.allocations));
        }
        held.add_addressed(&mut launch.allocations);
        Ok((launch, held))
    }

    /// Passes the launch on to the driver, and waits for its end. Also returns what the driver has said to it.
    pub fn launch(&self) -> (Code, Ending) {
        let mut event = NULL;
        let code = Call { event: &mut event, ..self.call }.pass_on();
        if let Err(cause) = checked(code) {
            return (code, Ending::Failed { cause: format!("the driver refused it with {cause}") });
        }
        if !self.call.event.is_null() {
            unsafe {
                api::RetainEvent.next()(event);
                api::answer(self.call.event, event);
            }
        }
        let ending = match queues::wait(vec![event], self.patience) {
            Some(SUCCESS) => Ending::Finished,
            Some(code) => Ending::Failed { cause: format!("it ended with OpenCL error {code}") },
            None => Ending::Overdue,
        };
        (code, ending)
    }

    /// Tells the handle of a live object from other bytes. A buffer is added to `allocations`.
    fn resolve(&mut self, argument: Argument, allocations: &mut Vec<wire::Allocation>) -> Argument {
        let Argument::Bytes { bytes } = &argument else { return argument };
        let Ok(handle) = bytes[..].try_into().map(Handle::from_ne_bytes) else { return argument };
        let extent = match OBJECTS.with(handle, |object| *object) {
            None => return argument,
            Some(Object::Other(what)) => return Argument::Other { what: what.to_owned() },
            Some(Object::Buffer) => Extent::of(handle),
        };
        let address = extent.whole as u64;
        let number = allocations.iter().position(|known| known.address == address).unwrap_or(allocations.len());
        if number == allocations.len() {
            allocations.push(wire::Allocation { memory: Memory::Buffer, address, size: extent.whole_size });
            self.readers.push(Reader::Buffer(extent.whole));
        }
        Argument::Buffer { allocation: number as u64, offset: extent.offset }
    }

    /// Adds all of the context's memory that has an address.
    fn add_addressed(&mut self, allocations: &mut Vec<wire::Allocation>) {
        let context: Handle = api::info(api::GetCommandQueueInfo, self.call.queue, QUEUE_CONTEXT);
        ALLOCATIONS.visit(|address, allocation| {
            if allocation.context == context {
                let memory = allocation.memory.clone();
                allocations.push(wire::Allocation { memory, address: address as u64, size: allocation.size });
                self.readers.push(Reader::Address(address, allocation.copy));
            }
        });
    }

    fn read_with(&self, reader: Reader, offset: usize, piece: &mut [u8]) -> Result<(), String> {
        let (queue, to, size) = (self.call.queue, piece.as_mut_ptr(), piece.len());
        // SAFETY: each call blocks until it has filled `piece`, and imgtool asks for no more than an allocation has.
        checked(unsafe {
            match reader {
                Reader::Buffer(buffer) => {
                    api::EnqueueReadBuffer.next()(queue, buffer, BLOCKING, offset, size, to, 0, null(), null_mut())
                }
                Reader::Address(start, copy) => copy(queue, BLOCKING, to, start + offset, size, 0, null(), null_mut()),
            }
        })
    }

    /// Intel's CPU driver copies a variable, and its GPU driver gives the address.
    fn read_global(&self, name: &str, offset: usize, piece: &mut [u8]) -> Result<(), String> {
        let name = CString::new(name).unwrap_or_default();
        let platform = api::info(api::GetDeviceInfo, self.device, DEVICE_PLATFORM);
        let (queue, program) = (self.call.queue, self.program_handle);
        // SAFETY: the extensions give each name its type, and the copy blocks until it has filled `piece`.
        unsafe {
            if let Some(read) = find::<ReadGlobal>(platform, c"clEnqueueReadGlobalVariableINTEL") {
                let (to, size) = (piece.as_mut_ptr(), piece.len());
                return checked(read(queue, program, name.as_ptr(), BLOCKING, size, offset, to, 0, null(), null_mut()));
            }
            let no_access = "the driver gives no access to device globals";
            let locate = find::<FindGlobal>(platform, c"clGetDeviceGlobalVariablePointerINTEL").ok_or(no_access)?;
            let copy = find::<Transfer>(platform, c"clEnqueueMemcpyINTEL").ok_or(no_access)?;
            let (mut size, mut address) = (0, NULL);
            checked(locate(self.device, program, name.as_ptr(), &mut size, &mut address))?;
            if offset + piece.len() > size {
                return Err(format!("it has only {size} bytes"));
            }
            self.read_with(Reader::Address(address, copy), offset, piece)
        }
    }
}

impl Contents for HeldLaunch {
    fn read(&mut self, source: &Source, offset: u64, piece: &mut [u8]) -> Result<(), String> {
        let offset = offset as usize;
        match source {
            Source::Module { number } => code::read(&self.program.modules, *number, offset, piece),
            Source::Allocation { number } => {
                self.read_with(*self.readers.get(*number as usize).ok_or(UNKNOWN)?, offset, piece)
            }
            Source::Global { name } => self.read_global(name, offset, piece),
        }
    }
}
