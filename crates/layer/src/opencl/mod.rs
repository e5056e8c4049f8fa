//! The OpenCL layer: the functions that the loader looks for, and the table of those that stand in for the driver's.
//!
//! Each of those is called as OpenCL specifies, so its pointers are as valid as the driver needs them to be. That is
//! what makes the `unsafe` blocks in this folder sound, unless they say more.

mod api;
mod callbacks;
mod commands;
mod extensions;
mod held;
mod kernels;
mod launch;
mod margins;
mod memory;
mod programs;
mod queues;
mod usm;

use crate::capture_lock::CaptureLock;
use api::{ErrorCode, INVALID_VALUE, SUCCESS, Table};
use std::ffi::c_void;
use std::sync::LazyLock;

const LAYER_API_VERSION: u32 = 0x4240;
const LAYER_API_VERSION_100: u32 = 100;

/// For commands. A recording closes it before it waits for earlier work.
static CAPTURE_LOCK: CaptureLock = CaptureLock::new();
/// For frees. It stays open until that work is done, since a driver's thread may free memory in a destructor callback.
static FREE_LOCK: CaptureLock = CaptureLock::new();

/// The loader passes a call on wherever this has no entry.
static OURS: LazyLock<Table> = LazyLock::new(|| {
    let mut table = Table::EMPTY;
    callbacks::intercept(&mut table);
    commands::intercept(&mut table);
    extensions::intercept(&mut table);
    kernels::intercept(&mut table);
    launch::intercept(&mut table);
    memory::intercept(&mut table);
    programs::intercept(&mut table);
    queues::intercept(&mut table);
    table
});

#[unsafe(no_mangle)]
unsafe extern "C" fn clGetLayerInfo(key: u32, size: usize, answer: *mut c_void, needed: *mut usize) -> ErrorCode {
    if key != LAYER_API_VERSION || (!answer.is_null() && size < size_of::<u32>()) {
        return INVALID_VALUE;
    }
    unsafe {
        api::answer(answer.cast(), LAYER_API_VERSION_100);
        api::answer(needed, size_of::<u32>());
    }
    SUCCESS
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clInitLayer(
    length: u32,
    next: *const Table,
    our_length: *mut u32,
    ours: *mut *const Table,
) -> ErrorCode {
    if next.is_null() || (length as usize) < Table::LENGTH {
        return INVALID_VALUE;
    }
    unsafe {
        api::pass_calls_to(&*next);
        api::answer(our_length, Table::LENGTH as u32);
        api::answer(ours, &*OURS);
    }
    crate::exchange::announce(imgtool_wire::Driver::OpenCl);
    SUCCESS
}

/// Newer loaders skip a layer that lacks this or [`clDeinitLayer`].
#[unsafe(no_mangle)]
unsafe extern "C" fn clInitLayerWithProperties(
    length: u32,
    next: *const Table,
    our_length: *mut u32,
    ours: *mut *const Table,
    _properties: *const c_void,
) -> ErrorCode {
    unsafe { clInitLayer(length, next, our_length, ours) }
}

#[unsafe(no_mangle)]
extern "C" fn clDeinitLayer() -> ErrorCode {
    SUCCESS
}
