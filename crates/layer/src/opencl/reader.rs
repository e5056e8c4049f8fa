//! Lists and reads the memory of a held launch.

use super::api::{self, Opaque, call, checked, function};
use super::memory::{BufferRange, OBJECTS, Object};
use super::usm::{ALLOCATIONS, Allocator};
use crate::code::Module;
use crate::exchange::{LaunchReader, OUT_OF_RANGE, check_within};
use crate::handles::{Handle, NULL};
use crate::heap::{self, MappingKind};
use imgtool_wire as wire;
use imgtool_wire::{Argument, MemoryKind};
use opencl_sys::*;
use std::ffi::{CString, c_char};
use std::ptr::{null, null_mut};

/// The type of `clEnqueueReadGlobalVariableINTEL`. `opencl-sys` lacks both this and the next.
type ReadGlobal =
    unsafe extern "C" fn(Handle, Handle, *const c_char, cl_bool, usize, usize, *mut u8, u32, Opaque, Opaque) -> cl_int;
/// The type of `clGetDeviceGlobalVariablePointerINTEL`.
type FindGlobal = unsafe extern "C" fn(Handle, Handle, *const c_char, *mut usize, *mut Handle) -> cl_int;

const NO_GLOBALS: &str = "the driver gives no access to device globals";

/// The reader's handles and allocations stay live for as long as it exists.
pub(super) struct ClReader {
    queue: Handle,
    device: Handle,
    platform: Handle,
    program: Handle,
    modules: Vec<Module>,
    /// These are in the order of the launch's allocations.
    locations: Vec<Location>,
}

#[derive(Clone, Copy)]
enum Location {
    Buffer(BufferRange),
    Address {
        start: Handle,
        size: usize,
        allocator: Allocator,
    },
    /// USM of a CPU device, which is read directly. A command to the driver takes as long as copying 100 kB.
    Heap {
        start: Handle,
        size: usize,
        mapping: MappingKind,
    },
}

impl ClReader {
    /// Creates a reader, adds the allocations to `launch`, and resolves the handles among its arguments.
    ///
    /// # Safety
    /// The handles, the buffers among the arguments and the context's allocations must outlive the reader.
    pub(super) unsafe fn new(
        queue: Handle,
        device: Handle,
        program: Handle,
        modules: Vec<Module>,
        launch: &mut wire::Launch,
    ) -> ClReader {
        // SAFETY: the caller vouches for the handles and the buffers.
        let (platform, context, buffers) = unsafe {
            let platform = api::info(function!(clGetDeviceInfo), device, CL_DEVICE_PLATFORM);
            let context: Handle = api::info(function!(clGetCommandQueueInfo), queue, CL_QUEUE_CONTEXT);
            (platform, context, resolve_handles(&mut launch.arguments))
        };
        let mut locations = Vec::new();
        for range in buffers {
            let (address, size) = (range.root.wrapping_add(range.start) as u64, (range.end - range.start) as u64);
            launch.allocations.push(wire::Allocation { kind: MemoryKind::Buffer, address, size, margin: 0 });
            locations.push(Location::Buffer(range));
        }
        ALLOCATIONS.visit(|start, allocation| {
            if allocation.context == context {
                let (kind, size, margin) = (allocation.kind, allocation.size, allocation.margin as u64);
                launch.allocations.push(wire::Allocation { kind, address: start as u64, size: size as u64, margin });
                // Only the USM of a CPU device has margins.
                locations.push(match margin {
                    0 => Location::Address { start, size, allocator: allocation.allocator },
                    _ => Location::Heap { start, size, mapping: allocation.mapping },
                });
            }
        });
        ClReader { queue, device, platform, program, modules, locations }
    }

    /// # Safety
    /// `location` must be live.
    unsafe fn copy(&self, location: Location, offset: usize, chunk: &mut [u8]) -> Result<(), String> {
        let size = match location {
            Location::Buffer(BufferRange { start, end, .. }) => end - start,
            Location::Address { size, .. } | Location::Heap { size, .. } => size,
        };
        check_within(size, offset, chunk)?;
        let (queue, to, length) = (self.queue, chunk.as_mut_ptr(), chunk.len());
        // SAFETY: the range lies within a live location, and each call blocks until it has filled `chunk`.
        checked(unsafe {
            match location {
                Location::Buffer(BufferRange { root, start, .. }) => {
                    call!(clEnqueueReadBuffer(queue, root, CL_BLOCKING, start + offset, length, to, 0, NULL, NULL))
                }
                Location::Heap { start, mapping, .. } => {
                    heap::read(start + offset, chunk, mapping);
                    CL_SUCCESS
                }
                Location::Address { start, allocator: Allocator::Svm, .. } => {
                    call!(clEnqueueSVMMemcpy(queue, CL_BLOCKING, to, start + offset, length, 0, NULL, NULL))
                }
                Location::Address { start, allocator: Allocator::Usm, .. } => {
                    // USM hooks require this function, so it can be missing only when a global is read.
                    let copy = api::extension::<clEnqueueMemcpyINTEL_t>(self.platform, c"clEnqueueMemcpyINTEL");
                    let copy = copy.flatten().ok_or(NO_GLOBALS)?;
                    let (queue, from) = (queue as cl_command_queue, (start + offset) as Opaque);
                    copy(queue, CL_BLOCKING, to.cast(), from, length, 0, null(), null_mut())
                }
            }
        })
    }
}

impl LaunchReader for ClReader {
    fn modules(&self) -> &[Module] {
        &self.modules
    }

    fn read_allocation(&mut self, index: usize, offset: usize, chunk: &mut [u8]) -> Result<(), String> {
        // SAFETY: the reader's own locations are live.
        unsafe { self.copy(*self.locations.get(index).ok_or(OUT_OF_RANGE)?, offset, chunk) }
    }

    /// Intel's CPU driver copies a variable, and its GPU driver gives the address.
    fn read_global(&mut self, name: &str, offset: usize, chunk: &mut [u8]) -> Result<(), String> {
        let name = CString::new(name).unwrap_or_default();
        let found =
            |code| if code == CL_INVALID_ARG_VALUE { Err(wire::NO_SUCH_GLOBAL.to_owned()) } else { checked(code) };
        let ClReader { queue, device, platform, program, .. } = *self;
        // SAFETY: the handles are live, the extensions define these types, and the read blocks until `chunk` is filled.
        unsafe {
            if let Some(read) = api::extension::<ReadGlobal>(platform, c"clEnqueueReadGlobalVariableINTEL") {
                let (to, length, none) = (chunk.as_mut_ptr(), chunk.len(), null_mut());
                return found(read(queue, program, name.as_ptr(), CL_BLOCKING, length, offset, to, 0, none, none));
            }
            let find = api::extension::<FindGlobal>(platform, c"clGetDeviceGlobalVariablePointerINTEL");
            let (mut size, mut start) = (0, NULL);
            found(find.ok_or(NO_GLOBALS)?(device, program, name.as_ptr(), &mut size, &mut start))?;
            self.copy(Location::Address { start, size, allocator: Allocator::Usm }, offset, chunk)
        }
    }
}

/// Replaces each argument that is an object's handle, and returns the ranges that the buffer arguments cover.
///
/// Only the sub-buffers that are passed to the kernel are recorded, since the program may write to the rest of their
/// parent meanwhile.
///
/// # Safety
/// No object among the arguments may be destroyed meanwhile.
unsafe fn resolve_handles(arguments: &mut [Argument]) -> Vec<BufferRange> {
    let mut buffers = Vec::new();
    for argument in arguments {
        let Argument::Bytes { bytes } = &*argument else { continue };
        let Ok(handle) = bytes[..].try_into().map(Handle::from_ne_bytes) else { continue };
        match OBJECTS.get(handle) {
            // SAFETY: a buffer leaves `OBJECTS` when it is destroyed, and the caller vouches that it is not now.
            Some(Object::Buffer) => buffers.push((argument, unsafe { BufferRange::of(handle) })),
            Some(Object::Other(what)) => *argument = Argument::Other { what: what.to_owned() },
            None => {}
        }
    }
    let merged = BufferRange::merged(buffers.iter().map(|&(_, range)| range).collect());
    for (argument, range) in buffers {
        *argument = match merged.iter().position(|part| part.contains(range)) {
            Some(at) => Argument::Buffer { allocation: at, offset: (range.start - merged[at].start) as u64 },
            None => Argument::Other { what: "a buffer that has been released".to_owned() },
        };
    }
    merged
}
