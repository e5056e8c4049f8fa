//! A launch that imgtool records: describing it, reading its memory, and letting it run.

use super::api::{self, BLOCKING, ErrorCode, SUCCESS, checked};
use super::extensions::find;
use super::kernels::KERNELS;
use super::launch::Call;
use super::memory::{Extent, OBJECTS, Object};
use super::programs::ClProgram;
use super::queues::{self, Waiter};
use super::usm::{ALLOCATIONS, Transfer};
use crate::code::{self, Module, UNKNOWN};
use crate::exchange::Contents;
use crate::handles::{Handle, NULL};
use imgtool_wire as wire;
use imgtool_wire::{Argument, Ending, Memory, Source};
use std::ffi::{CString, c_char};
use std::ptr::{null, null_mut};
use std::time::Duration;

const DEVICE_NAME: u32 = 0x102b;
const DEVICE_PLATFORM: u32 = 0x1031;
const DEVICE_MAX_NUM_SUB_GROUPS: u32 = 0x105c;
const QUEUE_CONTEXT: u32 = 0x1090;
const QUEUE_DEVICE: u32 = 0x1091;
const KERNEL_PROGRAM: u32 = 0x1194;
const KERNEL_MAX_SUB_GROUP_SIZE: u32 = 0x2033;
const INVALID_ARG_VALUE: ErrorCode = -50;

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
) -> ErrorCode;
type FindGlobal = unsafe extern "C" fn(Handle, Handle, *const c_char, *mut usize, *mut Handle) -> ErrorCode;

pub(super) struct HeldLaunch {
    call: Call,
    device: Handle,
    program_handle: Handle,
    program: ClProgram,
    /// One for each allocation in the description.
    readers: Vec<Reader>,
}

/// How the contents of an allocation are got.
#[derive(Clone, Copy)]
enum Reader {
    Buffer(Extent),
    Address(Handle, Transfer),
}

impl HeldLaunch {
    pub(super) fn describe(call: Call) -> Result<(wire::Launch, HeldLaunch), String> {
        let kernel = KERNELS.with(call.kernel, |kernel| kernel.clone()).ok_or("its kernel object is gone")?;
        let device = api::info(api::GetCommandQueueInfo, call.queue, QUEUE_DEVICE);
        let program_handle = api::info(api::GetKernelInfo, call.kernel, KERNEL_PROGRAM);
        let mut program = kernel.program;
        if program.modules.is_empty() {
            program = ClProgram::built_by_driver(program_handle, device).ok_or("the driver does not give its code")?;
        }
        let mut launch = wire::Launch {
            process: std::process::id().into(),
            kernel: kernel.interest.kernel.clone(),
            device: api::info_text(api::GetDeviceInfo, device, DEVICE_NAME),
            global: call.sizes(call.global).ok_or("it has no range")?,
            local: call.sizes(call.local),
            offset: call.sizes(call.offset),
            sub_group_size: sub_group_size(call, device),
            cooperative: false,
            modules: program.modules.iter().map(Module::describe).collect(),
            link_options: program.link_options.clone(),
            arguments: Vec::new(),
            allocations: Vec::new(),
        };
        let mut held = HeldLaunch { call, device, program_handle, program, readers: Vec::new() };
        let not_set = || Argument::Other { what: "not set".to_owned() };
        held.add_arguments(kernel.arguments.into_iter().map(|it| it.unwrap_or_else(not_set)).collect(), &mut launch);
        held.add_addressed(&mut launch.allocations);
        Ok((launch, held))
    }

    /// Passes the launch on to the driver. Also returns what that has said to it.
    pub(super) fn launch(&self) -> (ErrorCode, Running) {
        let mut event = NULL;
        let code = Call { event: &mut event, ..self.call }.pass_on();
        if let Err(cause) = checked(code) {
            return (code, Running { event: NULL, waiter: Err(format!("the driver refused it with {cause}")) });
        }
        if !self.call.event.is_null() {
            unsafe { api::answer(self.call.event, queues::retained(event)) };
        }
        (code, Running { event, waiter: Waiter::start(vec![queues::retained(event)]) })
    }

    /// Adds the arguments, and the buffers among them.
    ///
    /// Of a buffer only the parts that the kernel is given count, since the program may write the others meanwhile.
    fn add_arguments(&mut self, arguments: Vec<Argument>, launch: &mut wire::Launch) {
        let objects: Vec<Option<(Handle, Object)>> = arguments.iter().map(object_in).collect();
        let buffers = objects.iter().flatten().filter(|(_, object)| matches!(object, Object::Buffer));
        let parts = Extent::merged(buffers.map(|&(handle, _)| Extent::of(handle)).collect());
        for &part in &parts {
            let (address, size) = (part.whole.wrapping_add(part.start) as u64, (part.end - part.start) as u64);
            launch.allocations.push(wire::Allocation { memory: Memory::Buffer, address, size, margin: 0 });
            self.readers.push(Reader::Buffer(part));
        }
        for (argument, object) in arguments.into_iter().zip(objects) {
            launch.arguments.push(match object {
                None => argument,
                Some((_, Object::Other(what))) => Argument::Other { what: what.to_owned() },
                Some((handle, Object::Buffer)) => place_among(&parts, Extent::of(handle)),
            });
        }
    }

    /// Adds all of the context's memory that has an address.
    fn add_addressed(&mut self, allocations: &mut Vec<wire::Allocation>) {
        let context: Handle = api::info(api::GetCommandQueueInfo, self.call.queue, QUEUE_CONTEXT);
        ALLOCATIONS.visit(|address, allocation| {
            if allocation.context == context {
                let (memory, size, margin) = (allocation.memory.clone(), allocation.size, allocation.margin);
                allocations.push(wire::Allocation { memory, address: address as u64, size, margin });
                self.readers.push(Reader::Address(address, allocation.copy));
            }
        });
    }

    fn read_with(&self, reader: Reader, offset: usize, piece: &mut [u8]) -> Result<(), String> {
        let (queue, to, size) = (self.call.queue, piece.as_mut_ptr(), piece.len());
        // SAFETY: each call blocks until it has filled `piece`, and imgtool asks for no more than an allocation has.
        checked(unsafe {
            match reader {
                Reader::Buffer(Extent { whole, start, .. }) => api::EnqueueReadBuffer.next()(
                    queue,
                    whole,
                    BLOCKING,
                    start + offset,
                    size,
                    to,
                    0,
                    null(),
                    null_mut(),
                ),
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
                return found(read(queue, program, name.as_ptr(), BLOCKING, size, offset, to, 0, null(), null_mut()));
            }
            let no_access = "the driver gives no access to device globals";
            let locate = find::<FindGlobal>(platform, c"clGetDeviceGlobalVariablePointerINTEL").ok_or(no_access)?;
            let copy = find::<Transfer>(platform, c"clEnqueueMemcpyINTEL").ok_or(no_access)?;
            let (mut size, mut address) = (0, NULL);
            found(locate(self.device, program, name.as_ptr(), &mut size, &mut address))?;
            if offset + piece.len() > size {
                return Err(format!("it has only {size} bytes"));
            }
            self.read_with(Reader::Address(address, copy), offset, piece)
        }
    }
}

/// Like [`checked`], for a call that is given the name of a global.
fn found(code: ErrorCode) -> Result<(), String> {
    if code == INVALID_ARG_VALUE { Err(wire::NO_SUCH_GLOBAL.to_owned()) } else { checked(code) }
}

/// Tells the handle of a live object from other bytes.
fn object_in(argument: &Argument) -> Option<(Handle, Object)> {
    let Argument::Bytes { bytes } = argument else { return None };
    let handle = Handle::from_ne_bytes(bytes[..].try_into().ok()?);
    OBJECTS.with(handle, |object| (handle, *object))
}

fn place_among(parts: &[Extent], buffer: Extent) -> Argument {
    match parts.iter().position(|part| part.contains(buffer)) {
        Some(number) => {
            Argument::Buffer { allocation: number as u64, offset: (buffer.start - parts[number].start) as u64 }
        }
        None => Argument::Other { what: "a buffer that has been released".to_owned() },
    }
}

/// The size that the driver has compiled the kernel for. `None` if it has no sub-groups, or does not say.
fn sub_group_size(call: Call, device: Handle) -> Option<u64> {
    // A driver without them may lack the function too.
    if api::info::<u32>(api::GetDeviceInfo, device, DEVICE_MAX_NUM_SUB_GROUPS) == 0 {
        return None;
    }
    // Where the driver chooses the work-group, that may be as large as the range.
    let group: Vec<usize> =
        call.sizes(call.local).or_else(|| call.sizes(call.global))?.into_iter().map(|size| size as usize).collect();
    let (query, key) = (api::GetKernelSubGroupInfo.next(), KERNEL_MAX_SUB_GROUP_SIZE);
    let (group_bytes, mut size) = (size_of_val(&group[..]), 0);
    // SAFETY: the question and the answer have the sizes that the driver is told.
    let code = unsafe {
        query(call.kernel, device, key, group_bytes, group.as_ptr(), size_of_val(&size), &mut size, null_mut())
    };
    (code == SUCCESS && size > 0).then_some(size as u64)
}

/// A launch that the driver has been given.
pub(super) struct Running {
    /// Null if it was refused.
    event: Handle,
    /// Or why there is nothing to wait for.
    waiter: Result<Waiter, String>,
}

impl Running {
    pub(super) fn wait(&mut self, timeout: Duration) -> Ending {
        match self.waiter.as_mut().map(|waiter| waiter.wait(timeout)) {
            Err(cause) => Ending::Failed { cause: cause.clone() },
            Ok(Some(SUCCESS)) => Ending::Finished,
            Ok(Some(code)) => Ending::Failed { cause: format!("it ended with OpenCL error {code}") },
            Ok(None) => Ending::Overdue,
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if self.event != NULL {
            queues::note_launch(self.event);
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
