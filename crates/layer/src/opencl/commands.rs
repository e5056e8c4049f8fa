//! The commands other than launches that can change memory. Each waits while a launch is being recorded.
//!
//! A read is one of them, since it may go to memory that a kernel reaches, and so is a write to an image, which may lie
//! in a buffer.

use super::CAPTURE_LOCK;
use super::api::{Entry, ErrorCode, INVALID_VALUE, Opaque, Table};
use super::extensions::Platform;
use crate::handles::Handle;

/// Replaces the function at each place of the table by one that takes the capture lock first.
macro_rules! locked_entries {
    ($table:ident; $($place:literal $name:ident($($parameter:ident: $ty:ty),*) -> $result:ty;)*) => {$({
        // SAFETY: OpenCL gives the function at this place this type.
        const ENTRY: Entry<unsafe extern "C" fn($($ty),*) -> $result> = unsafe { Entry::at($place) };
        unsafe extern "C" fn $name($($parameter: $ty),*) -> $result {
            let _shared = CAPTURE_LOCK.lock_shared();
            // SAFETY: these are the program's own arguments.
            unsafe { ENTRY.next()($($parameter),*) }
        }
        $table.set(ENTRY, $name);
    })*};
}

/// Likewise for functions that take a queue first, and a wait list and an event last.
macro_rules! locked_commands {
    ($table:ident; $($place:literal $name:ident($($parameter:ident: $ty:ty),*);)*) => {
        locked_entries! { $table;
            $($place $name(queue: Handle, $($parameter: $ty,)* count: u32, waits: Opaque, event: Opaque) -> ErrorCode;)*
        }
    };
}

pub(super) fn intercept(table: &mut Table) {
    locked_commands! { table;
        48 read_buffer(buffer: Handle, blocking: u32, offset: usize, size: usize, to: Opaque);
        49 write_buffer(buffer: Handle, blocking: u32, offset: usize, size: usize, from: Opaque);
        50 copy_buffer(from: Handle, to: Handle, from_offset: usize, to_offset: usize, size: usize);
        51 read_image(image: Handle, blocking: u32, origin: Opaque, region: Opaque, row: usize, slice: usize, to: Opaque);
        52 write_image(image: Handle, blocking: u32, origin: Opaque, region: Opaque, row: usize, slice: usize, from: Opaque);
        53 copy_image(from: Handle, to: Handle, from_origin: Opaque, to_origin: Opaque, region: Opaque);
        54 copy_image_to_buffer(from: Handle, to: Handle, origin: Opaque, region: Opaque, offset: usize);
        55 copy_buffer_to_image(from: Handle, to: Handle, offset: usize, origin: Opaque, region: Opaque);
        58 unmap(object: Handle, mapped: Opaque);
        61 native_kernel(function: Opaque, data: Opaque, size: usize, length: u32, objects: Opaque, places: Opaque);
        86 read_rectangle(
            buffer: Handle, blocking: u32, origin: Opaque, host_origin: Opaque, region: Opaque,
            row: usize, slice: usize, host_row: usize, host_slice: usize, to: Opaque
        );
        87 write_rectangle(
            buffer: Handle, blocking: u32, origin: Opaque, host_origin: Opaque, region: Opaque,
            row: usize, slice: usize, host_row: usize, host_slice: usize, from: Opaque
        );
        88 copy_rectangle(
            from: Handle, to: Handle, from_origin: Opaque, to_origin: Opaque, region: Opaque,
            from_row: usize, from_slice: usize, to_row: usize, to_slice: usize
        );
        102 fill_buffer(buffer: Handle, pattern: Opaque, pattern_size: usize, offset: usize, size: usize);
        103 fill_image(image: Handle, color: Opaque, origin: Opaque, region: Opaque);
        104 migrate(length: u32, objects: Opaque, flags: u64);
        129 copy_svm(blocking: u32, to: Opaque, from: Opaque, size: usize);
        130 fill_svm(to: Opaque, pattern: Opaque, pattern_size: usize, size: usize);
        131 map_svm(blocking: u32, flags: u64, address: Opaque, size: usize);
        132 unmap_svm(address: Opaque);
        139 migrate_svm(length: u32, addresses: Opaque, sizes: Opaque, flags: u64);
    }
    locked_entries! { table;
        56 map_buffer(
            queue: Handle, buffer: Handle, blocking: u32, flags: u64, offset: usize, size: usize,
            count: u32, waits: Opaque, event: Opaque, code: Opaque
        ) -> Opaque;
        57 map_image(
            queue: Handle, image: Handle, blocking: u32, flags: u64, origin: Opaque, region: Opaque,
            row: Opaque, slice: Opaque, count: u32, waits: Opaque, event: Opaque, code: Opaque
        ) -> Opaque;
    }
}

/// Defines [`wrapper`] for extension functions that take a wait list and an event last.
macro_rules! locked_extensions {
    ($($name:literal($($parameter:ident: $ty:ty),*);)*) => {
        /// What stands in for the extension function of this name, on the platform with the number `P`.
        pub(crate) fn wrapper<const P: usize>(name: &str) -> Option<Opaque> {
            $(if name.as_bytes() == $name.to_bytes() {
                type Function = unsafe extern "C" fn($($ty,)* u32, Opaque, Opaque) -> ErrorCode;
                unsafe extern "C" fn locked<const P: usize>(
                    $($parameter: $ty,)* count: u32, waits: Opaque, event: Opaque
                ) -> ErrorCode {
                    // SAFETY: the extension gives this name this type.
                    let Some(real) = (unsafe { Platform::numbered(P).find::<Function>($name) }) else {
                        return INVALID_VALUE;
                    };
                    let _shared = CAPTURE_LOCK.lock_shared();
                    // SAFETY: these are the program's own arguments.
                    unsafe { real($($parameter,)* count, waits, event) }
                }
                return Some(locked::<P> as Function as Opaque);
            })*
            None
        }
    };
}

locked_extensions! {
    c"clEnqueueMigrateMemINTEL"(queue: Handle, address: Opaque, size: usize, flags: u64);
    c"clEnqueueReadGlobalVariableINTEL"(
        queue: Handle, program: Handle, name: Opaque, blocking: u32, size: usize, offset: usize, to: Opaque
    );
    c"clEnqueueWriteGlobalVariableINTEL"(
        queue: Handle, program: Handle, name: Opaque, blocking: u32, size: usize, offset: usize, from: Opaque
    );
    c"clEnqueueCommandBufferKHR"(length: u32, queues: Opaque, graph: Handle);
}
