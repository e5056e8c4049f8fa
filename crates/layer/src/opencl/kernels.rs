//! Each kernel object, with the arguments that it was last given.

use super::api::{self, ErrorCode, SUCCESS, Table};
use super::programs::{ClProgram, PROGRAMS};
use crate::handles::{Handle, Handles, NULL};
use crate::interest::Interest;
use imgtool_wire::Argument;
use std::ffi::c_char;

const KERNEL_FUNCTION_NAME: u32 = 0x1190;

pub(super) static KERNELS: Handles<ClKernel> = Handles::new();

#[derive(Clone)]
pub(super) struct ClKernel {
    pub interest: &'static Interest,
    pub program: ClProgram,
    /// The handle of a buffer is still among the bytes here, since most launches are not kept.
    pub arguments: Vec<Option<Argument>>,
}

pub(super) fn intercept(table: &mut Table) {
    table.set(api::CreateKernel, create);
    table.set(api::CreateKernelsInProgram, create_all);
    table.set(api::CloneKernel, clone);
    table.set(api::SetKernelArg, set_value);
    table.set(api::SetKernelArgSVMPointer, set_svm_pointer);
    table.set(api::RetainKernel, retain);
    table.set(api::ReleaseKernel, release);
}

fn note(kernel: Handle, name: &str, program: Handle) -> Handle {
    let program = PROGRAMS.with(program, |program| program.clone()).unwrap_or_default();
    KERNELS.add(kernel, ClKernel { interest: Interest::of(name), program, arguments: Vec::new() })
}

pub(super) fn name(kernel: Handle) -> String {
    api::info_text(api::GetKernelInfo, kernel, KERNEL_FUNCTION_NAME)
}

unsafe extern "C" fn create(program: Handle, name: *const c_char, code: *mut ErrorCode) -> Handle {
    let kernel = unsafe { api::CreateKernel.next()(program, name, code) };
    note(kernel, &unsafe { api::text(name) }, program)
}

unsafe extern "C" fn create_all(program: Handle, room: u32, kernels: *mut Handle, made: *mut u32) -> ErrorCode {
    let mut count = 0;
    let code = unsafe { api::CreateKernelsInProgram.next()(program, room, kernels, &mut count) };
    if code == SUCCESS {
        unsafe { api::answer(made, count) };
        for &kernel in unsafe { api::list(kernels, count as usize) } {
            note(kernel, &name(kernel), program);
        }
    }
    code
}

unsafe extern "C" fn clone(original: Handle, code: *mut ErrorCode) -> Handle {
    let copy = unsafe { api::CloneKernel.next()(original, code) };
    match KERNELS.with(original, |kernel| kernel.clone()) {
        Some(kernel) => KERNELS.add(copy, kernel),
        None => copy,
    }
}

unsafe extern "C" fn set_value(kernel: Handle, index: u32, size: usize, value: *const u8) -> ErrorCode {
    let code = unsafe { api::SetKernelArg.next()(kernel, index, size, value) };
    if code != SUCCESS {
        return code;
    }
    let argument = match value.addr() {
        NULL => Argument::Local { size: size as u64 },
        _ => Argument::Bytes { bytes: unsafe { api::list(value, size) }.to_vec() },
    };
    note_argument(kernel, index, argument);
    code
}

unsafe extern "C" fn set_svm_pointer(kernel: Handle, index: u32, address: Handle) -> ErrorCode {
    let code = unsafe { api::SetKernelArgSVMPointer.next()(kernel, index, address) };
    if code == SUCCESS {
        note_argument(kernel, index, Argument::Address { address: address as u64 });
    }
    code
}

/// Only for an index that the driver has accepted.
pub(super) fn note_argument(kernel: Handle, index: u32, argument: Argument) {
    let index = index as usize;
    KERNELS.with(kernel, |kernel| {
        if kernel.arguments.len() <= index {
            kernel.arguments.resize(index + 1, None);
        }
        kernel.arguments[index] = Some(argument);
    });
}

unsafe extern "C" fn retain(kernel: Handle) -> ErrorCode {
    KERNELS.retain(kernel);
    unsafe { api::RetainKernel.next()(kernel) }
}

unsafe extern "C" fn release(kernel: Handle) -> ErrorCode {
    KERNELS.release(kernel);
    unsafe { api::ReleaseKernel.next()(kernel) }
}
