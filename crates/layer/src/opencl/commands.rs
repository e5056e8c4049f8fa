//! The commands other than launches that can change memory. Each waits while a launch is being recorded.
//!
//! A read is one of them, since it may go to memory that a kernel reaches, and so is a write to an image, which may lie
//! in a buffer.

use super::CAPTURE_LOCK;
use super::api::{Opaque, Table};
use super::hooks::{Lookup, core_hooks, extension_hooks};
use crate::handles::Handle;
use opencl_sys::{cl_bitfield, cl_bool, cl_int, cl_uint};

/// Defines hooks that hold the capture lock, for functions whose last parameters are a wait list and an event.
macro_rules! locked {
    ($hooks:ident, $target:ident; $($name:ident($($parameter:ident: $ty:ty),*);)*) => {
        $hooks! { $target;
            $($name($($parameter: $ty,)* count: cl_uint, waits: Opaque, event: Opaque) -> cl_int {
                before { CAPTURE_LOCK.lock_shared() }
            })*
        }
    };
}

pub(super) fn intercept(table: &mut Table) {
    locked! { core_hooks, table;
        clEnqueueReadBuffer(queue: Handle, buffer: Handle, blocking: cl_bool, offset: usize, size: usize, to: Opaque);
        clEnqueueWriteBuffer(queue: Handle, buffer: Handle, blocking: cl_bool, offset: usize, size: usize, from: Opaque);
        clEnqueueCopyBuffer(queue: Handle, from: Handle, to: Handle, from_offset: usize, to_offset: usize, size: usize);
        clEnqueueReadImage(
            queue: Handle, image: Handle, blocking: cl_bool, origin: Opaque, region: Opaque,
            row: usize, slice: usize, to: Opaque
        );
        clEnqueueWriteImage(
            queue: Handle, image: Handle, blocking: cl_bool, origin: Opaque, region: Opaque,
            row: usize, slice: usize, from: Opaque
        );
        clEnqueueCopyImage(queue: Handle, from: Handle, to: Handle, origin: Opaque, to_origin: Opaque, region: Opaque);
        clEnqueueCopyImageToBuffer(queue: Handle, from: Handle, to: Handle, origin: Opaque, region: Opaque, at: usize);
        clEnqueueCopyBufferToImage(queue: Handle, from: Handle, to: Handle, at: usize, origin: Opaque, region: Opaque);
        clEnqueueUnmapMemObject(queue: Handle, object: Handle, mapped: Opaque);
        clEnqueueNativeKernel(
            queue: Handle, function: Opaque, data: Opaque, size: usize, length: cl_uint, objects: Opaque, places: Opaque
        );
        clEnqueueReadBufferRect(
            queue: Handle, buffer: Handle, blocking: cl_bool, origin: Opaque, host_origin: Opaque, region: Opaque,
            row: usize, slice: usize, host_row: usize, host_slice: usize, to: Opaque
        );
        clEnqueueWriteBufferRect(
            queue: Handle, buffer: Handle, blocking: cl_bool, origin: Opaque, host_origin: Opaque, region: Opaque,
            row: usize, slice: usize, host_row: usize, host_slice: usize, from: Opaque
        );
        clEnqueueCopyBufferRect(
            queue: Handle, from: Handle, to: Handle, from_origin: Opaque, to_origin: Opaque, region: Opaque,
            from_row: usize, from_slice: usize, to_row: usize, to_slice: usize
        );
        clEnqueueFillBuffer(queue: Handle, to: Handle, pattern: Opaque, pattern_size: usize, offset: usize, size: usize);
        clEnqueueFillImage(queue: Handle, image: Handle, color: Opaque, origin: Opaque, region: Opaque);
        clEnqueueMigrateMemObjects(queue: Handle, length: cl_uint, objects: Opaque, flags: cl_bitfield);
        clEnqueueSVMMemcpy(queue: Handle, blocking: cl_bool, to: Opaque, from: Opaque, size: usize);
        clEnqueueSVMMemFill(queue: Handle, to: Opaque, pattern: Opaque, pattern_size: usize, size: usize);
        clEnqueueSVMMap(queue: Handle, blocking: cl_bool, flags: cl_bitfield, address: Opaque, size: usize);
        clEnqueueSVMUnmap(queue: Handle, address: Opaque);
        clEnqueueSVMMigrateMem(queue: Handle, length: cl_uint, addresses: Opaque, sizes: Opaque, flags: cl_bitfield);
    }
    core_hooks! { table;
        clEnqueueMapBuffer(
            queue: Handle, buffer: Handle, blocking: cl_bool, flags: cl_bitfield, offset: usize, size: usize,
            count: cl_uint, waits: Opaque, event: Opaque, code: Opaque
        ) -> Opaque { before { CAPTURE_LOCK.lock_shared() } }
        clEnqueueMapImage(
            queue: Handle, image: Handle, blocking: cl_bool, flags: cl_bitfield, origin: Opaque, region: Opaque,
            row: Opaque, slice: Opaque, count: cl_uint, waits: Opaque, event: Opaque, code: Opaque
        ) -> Opaque { before { CAPTURE_LOCK.lock_shared() } }
    }
}

pub(super) fn intercept_extension(lookup: &mut Lookup) {
    locked! { extension_hooks, lookup;
        clEnqueueMigrateMemINTEL(queue: Handle, address: Opaque, size: usize, flags: cl_bitfield);
        clEnqueueReadGlobalVariableINTEL(
            queue: Handle, program: Handle, name: Opaque, blocking: cl_bool, size: usize, offset: usize, to: Opaque
        );
        clEnqueueWriteGlobalVariableINTEL(
            queue: Handle, program: Handle, name: Opaque, blocking: cl_bool, size: usize, offset: usize, from: Opaque
        );
        clEnqueueCommandBufferKHR(length: cl_uint, queues: Opaque, graph: Handle);
    }
}
