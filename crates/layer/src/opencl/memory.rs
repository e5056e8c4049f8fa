//! The objects that a kernel is given by their handles: buffers, and those that cannot be recorded.

use super::api::{self, Opaque, Table};
use super::hooks::{Lookup, core_hooks, extension_hooks};
use crate::handles::{Handle, Handles, NULL};
use crate::{exchange, panics};
use opencl_sys::*;
use std::ptr::null_mut;

pub(super) static OBJECTS: Handles<Object> = Handles::new();

#[derive(Clone, Copy)]
pub(super) enum Object {
    Buffer,
    /// The text says what it is, such as "an image".
    Other(&'static str),
}

const IMAGE: Object = Object::Other("an image");
const PIPE: Object = Object::Other("a pipe");
const SAMPLER: Object = Object::Other("a sampler");

/// The bytes that a buffer or a sub-buffer covers.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    /// The parent of a sub-buffer, or else the buffer itself.
    pub whole: Handle,
    pub start: usize,
    pub end: usize,
}

impl Extent {
    /// # Safety
    /// `buffer` must be live.
    pub(super) unsafe fn of(buffer: Handle) -> Extent {
        // SAFETY: the caller vouches for the buffer.
        let property = |key| unsafe { api::info::<usize>(api::clGetMemObjectInfo, buffer, key) };
        let (parent, start) = (property(CL_MEM_ASSOCIATED_MEMOBJECT), property(CL_MEM_OFFSET));
        Extent { whole: if parent == NULL { buffer } else { parent }, start, end: start + property(CL_MEM_SIZE) }
    }

    /// Sorts the extents, and joins those that overlap.
    pub(super) fn merged(mut all: Vec<Extent>) -> Vec<Extent> {
        all.sort_by_key(|extent| (extent.whole, extent.start));
        let mut merged: Vec<Extent> = Vec::new();
        for extent in all {
            match merged.last_mut() {
                Some(last) if last.whole == extent.whole && extent.start < last.end => {
                    last.end = last.end.max(extent.end);
                }
                _ => merged.push(extent),
            }
        }
        merged
    }

    pub(super) fn contains(self, other: Extent) -> bool {
        self.whole == other.whole && self.start <= other.start && other.end <= self.end
    }
}

/// Defines hooks for functions that create a memory object, and whose last parameter is for an error code.
macro_rules! creators {
    ($hooks:ident, $target:ident; $($name:ident($($parameter:ident: $ty:ty),*) => $add:ident($($kind:expr)?);)*) => {
        $hooks! { $target;
            $($name($($parameter: $ty,)* code: *mut cl_int) -> Handle {
                after(object) {
                    if object != NULL {
                        // SAFETY: the driver has just created the object.
                        unsafe { $add(object $(, $kind)?) }
                    }
                }
            })*
        }
    };
}

pub(super) fn intercept(table: &mut Table) {
    creators! { core_hooks, table;
        clCreateBuffer(context: Handle, flags: cl_mem_flags, size: usize, host: Opaque) => add_buffer();
        clCreateBufferWithProperties(
            context: Handle, properties: Opaque, flags: cl_mem_flags, size: usize, host: Opaque
        ) => add_buffer();
        clCreateSubBuffer(parent: Handle, flags: cl_mem_flags, kind: cl_uint, region: Opaque) => add(Object::Buffer);
        clCreateImage(context: Handle, flags: cl_mem_flags, format: Opaque, shape: Opaque, host: Opaque) => add(IMAGE);
        clCreateImageWithProperties(
            context: Handle, properties: Opaque, flags: cl_mem_flags, format: Opaque, shape: Opaque, host: Opaque
        ) => add(IMAGE);
        clCreateImage2D(
            context: Handle, flags: cl_mem_flags, format: Opaque, x: usize, y: usize, row: usize, host: Opaque
        ) => add(IMAGE);
        clCreateImage3D(
            context: Handle, flags: cl_mem_flags, format: Opaque, x: usize, y: usize, z: usize,
            row: usize, slice: usize, host: Opaque
        ) => add(IMAGE);
        clCreatePipe(context: Handle, flags: cl_mem_flags, size: cl_uint, count: cl_uint, more: Opaque) => add(PIPE);
    }
    core_hooks! { table;
        clCreateSampler(context: Handle, normalised: cl_bool, mode: cl_uint, filter: cl_uint, code: Opaque) -> Handle {
            after(sampler) { OBJECTS.add(sampler, SAMPLER) }
        }
        clCreateSamplerWithProperties(context: Handle, properties: Opaque, code: Opaque) -> Handle {
            after(sampler) { OBJECTS.add(sampler, SAMPLER) }
        }
        clRetainSampler(sampler: Handle) -> cl_int { before { OBJECTS.retain(sampler) } }
        clReleaseSampler(sampler: Handle) -> cl_int { before { OBJECTS.release(sampler) } }
    }
}

pub(super) fn intercept_extension(lookup: &mut Lookup) {
    creators! { extension_hooks, lookup;
        clCreateBufferWithPropertiesINTEL(
            context: Handle, properties: Opaque, flags: cl_mem_flags, size: usize, host: Opaque
        ) => add_buffer();
    }
}

/// Keeps a memory object in [`OBJECTS`] until the driver destroys it.
///
/// # Safety
/// `handle` must be live.
unsafe fn add(handle: Handle, object: Object) {
    extern "C" fn remove(handle: Handle, _: Opaque) {
        panics::contain(|| OBJECTS.release(handle));
    }

    // SAFETY: the caller vouches for the object, and the layer is never unloaded.
    unsafe { api::clSetMemObjectDestructorCallback(handle, remove, null_mut()) };
    OBJECTS.add(handle, object);
}

/// Adds a buffer that has no parent. A CPU device takes it from the heap, so it is zeroed as an allocation is.
///
/// # Safety
/// `buffer` must be live, and the program must not have been given it yet.
unsafe fn add_buffer(buffer: Handle) {
    // SAFETY: the buffer keeps its context and that its device alive, and the pattern outlives the command.
    unsafe {
        add(buffer, Object::Buffer);
        let flags = || api::info::<cl_mem_flags>(api::clGetMemObjectInfo, buffer, CL_MEM_FLAGS);
        if !exchange::is_recording() || flags() & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR) != 0 {
            return;
        }
        let context = api::info(api::clGetMemObjectInfo, buffer, CL_MEM_CONTEXT);
        let Some(device) = api::cpu_device(context) else { return };
        let size = api::info(api::clGetMemObjectInfo, buffer, CL_MEM_SIZE);
        // A queue of the program's might be busy.
        let queue = api::clCreateCommandQueue(context, device, 0, null_mut());
        if queue != NULL {
            api::clEnqueueFillBuffer(queue, buffer, &0, 1, 0, size, 0, null_mut(), null_mut());
            api::clFinish(queue);
            api::clReleaseCommandQueue(queue);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_overlapping_parts_of_one_buffer_are_merged() {
        let parts =
            [(2, 0, 4), (1, 8, 12), (1, 2, 4), (1, 0, 8)].map(|(whole, start, end)| Extent { whole, start, end });
        let merged: Vec<_> =
            Extent::merged(parts.into()).iter().map(|part| (part.whole, part.start, part.end)).collect();
        assert_eq!(merged, [(1, 0, 8), (1, 8, 12), (2, 0, 4)]);
    }
}
