//! The objects that a kernel is given by their handles: buffers, and those that cannot be recorded.

use super::api::{self, ErrorCode, Opaque, Table};
use crate::exchange;
use crate::handles::{Handle, Handles, NULL};
use std::ptr::null_mut;

const MEM_FLAGS: u32 = 0x1101;
const MEM_SIZE: u32 = 0x1102;
const MEM_CONTEXT: u32 = 0x1106;
const MEM_ASSOCIATED_MEMOBJECT: u32 = 0x1107;
const MEM_OFFSET: u32 = 0x1108;
const MEM_USE_HOST_PTR: u64 = 1 << 3;
const MEM_COPY_HOST_PTR: u64 = 1 << 5;

pub(super) static OBJECTS: Handles<Object> = Handles::new();

#[derive(Clone, Copy)]
pub(super) enum Object {
    Buffer,
    /// What it is, such as "an image".
    Other(&'static str),
}

const IMAGE: Object = Object::Other("an image");
const PIPE: Object = Object::Other("a pipe");
const SAMPLER: Object = Object::Other("a sampler");

/// Where a buffer or a sub-buffer lies.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    /// The buffer that is part of no other.
    pub whole: Handle,
    pub start: usize,
    pub end: usize,
}

impl Extent {
    pub(super) fn of(buffer: Handle) -> Extent {
        let whole = match api::info(api::GetMemObjectInfo, buffer, MEM_ASSOCIATED_MEMOBJECT) {
            NULL => buffer,
            parent => parent,
        };
        let start: usize = api::info(api::GetMemObjectInfo, buffer, MEM_OFFSET);
        let size: usize = api::info(api::GetMemObjectInfo, buffer, MEM_SIZE);
        Extent { whole, start, end: start + size }
    }

    /// One for each set of those that overlap, in order.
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

/// Notes a new buffer that is part of no other.
pub(super) fn note_buffer(buffer: Handle) -> Handle {
    if buffer != NULL && exchange::is_recording() {
        clear(buffer);
    }
    note(buffer, Object::Buffer)
}

/// Zeroes a buffer that a CPU device has taken from the heap, where it holds what the process has freed.
fn clear(buffer: Handle) {
    if api::info::<u64>(api::GetMemObjectInfo, buffer, MEM_FLAGS) & (MEM_USE_HOST_PTR | MEM_COPY_HOST_PTR) != 0 {
        return;
    }
    let context = api::info(api::GetMemObjectInfo, buffer, MEM_CONTEXT);
    let Some(&device) = api::cpu_devices(context).first() else { return };
    let size = api::info(api::GetMemObjectInfo, buffer, MEM_SIZE);
    let mut zero = 0u8;
    // SAFETY: the handles are live, and the pattern outlives the command. A queue of the program's might be busy.
    unsafe {
        let queue = api::CreateCommandQueue.next()(context, device, 0, null_mut());
        if queue != NULL {
            let pattern = (&raw mut zero).cast();
            api::EnqueueFillBuffer.next()(queue, buffer, pattern, 1, 0, size, 0, null_mut(), null_mut());
            api::Finish.next()(queue);
            api::ReleaseCommandQueue.next()(queue);
        }
    }
}

/// Notes a new memory object until the driver destroys it.
fn note(handle: Handle, object: Object) -> Handle {
    extern "C" fn forget(handle: Handle, _: Opaque) {
        OBJECTS.release(handle);
    }

    if handle != NULL {
        unsafe { api::SetMemObjectDestructorCallback.next()(handle, forget, null_mut()) };
    }
    OBJECTS.add(handle, object)
}

/// Replaces a function by one that passes its arguments on, and hands what it makes to `$note`.
macro_rules! note_result {
    ($table:ident, $entry:ident($($name:ident: $ty:ty),*), $note:expr) => {{
        unsafe extern "C" fn create($($name: $ty,)* code: *mut ErrorCode) -> Handle {
            $note(unsafe { api::$entry.next()($($name,)* code) })
        }
        $table.set(api::$entry, create);
    }};
}

pub(super) fn intercept(table: &mut Table) {
    fn sub_buffer(handle: Handle) -> Handle {
        note(handle, Object::Buffer)
    }
    fn image(handle: Handle) -> Handle {
        note(handle, IMAGE)
    }
    fn pipe(handle: Handle) -> Handle {
        note(handle, PIPE)
    }
    fn sampler(handle: Handle) -> Handle {
        OBJECTS.add(handle, SAMPLER)
    }

    note_result!(table, CreateBuffer(context: Handle, flags: u64, size: usize, host: Opaque), note_buffer);
    note_result!(table, CreateSubBuffer(whole: Handle, flags: u64, kind: u32, region: Opaque), sub_buffer);
    note_result!(
        table,
        CreateBufferWithProperties(context: Handle, properties: Opaque, flags: u64, size: usize, host: Opaque),
        note_buffer
    );
    note_result!(table, CreateImage(context: Handle, flags: u64, format: Opaque, shape: Opaque, host: Opaque), image);
    note_result!(
        table,
        CreateImageWithProperties(context: Handle, more: Opaque, flags: u64, format: Opaque, shape: Opaque, host: Opaque),
        image
    );
    note_result!(
        table,
        CreateImage2D(context: Handle, flags: u64, format: Opaque, x: usize, y: usize, row: usize, host: Opaque),
        image
    );
    note_result!(
        table,
        CreateImage3D(
            context: Handle, flags: u64, format: Opaque, x: usize, y: usize, z: usize, row: usize, slice: usize, host: Opaque
        ),
        image
    );
    note_result!(table, CreatePipe(context: Handle, flags: u64, size: u32, count: u32, properties: Opaque), pipe);
    note_result!(table, CreateSampler(context: Handle, is_normalised: u32, addressing: u32, filter: u32), sampler);
    note_result!(table, CreateSamplerWithProperties(context: Handle, properties: Opaque), sampler);
    table.set(api::RetainSampler, retain_sampler);
    table.set(api::ReleaseSampler, release_sampler);
    super::usm::intercept_svm(table);
}

unsafe extern "C" fn retain_sampler(sampler: Handle) -> ErrorCode {
    OBJECTS.retain(sampler);
    unsafe { api::RetainSampler.next()(sampler) }
}

unsafe extern "C" fn release_sampler(sampler: Handle) -> ErrorCode {
    OBJECTS.release(sampler);
    unsafe { api::ReleaseSampler.next()(sampler) }
}
