//! Each kernel object, with the arguments and the sizes that it was last given.

use super::api::About;
use super::attach::Tracer;
use crate::foreign::{list, text};
use crate::handles::{Handle, Handles};
use crate::interest::Interest;
use imgtool_level_zero_sys::*;
use imgtool_wire::{Argument, Parameter};
use std::ffi::c_void;

pub(super) static KERNELS: Handles<ZeKernel> = Handles::new();

#[derive(Clone)]
pub(super) struct ZeKernel {
    pub interest: &'static Interest,
    pub module: Handle,
    pub arguments: Vec<Argument>,
    /// Once imgtool has been asked for them.
    pub parameters: Option<Vec<Parameter>>,
    pub group: Option<[u32; 3]>,
    pub offset: [u32; 3],
}

pub(super) fn intercept(tracer: &Tracer) {
    tracer.after("KernelCreate", created);
    tracer.after("KernelSetArgumentValue", argument_set);
    tracer.after("KernelSetGroupSize", group_set);
    tracer.after("KernelSetGlobalOffsetExp", offset_set);
    tracer.before("KernelDestroy", destroy);
}

unsafe extern "C" fn created(
    call: &ze_kernel_create_params_t,
    result: ze_result_t,
    _: *mut c_void,
    _: &mut *mut c_void,
) {
    if result != ZE_RESULT_SUCCESS {
        return;
    }
    let (handle, module, name) = unsafe { (**call.pphKernel, *call.phModule, text((**call.pdesc).pKernelName)) };
    let interest = Interest::of(&name);
    KERNELS.add(
        handle,
        ZeKernel { interest, module, arguments: Vec::new(), parameters: None, group: None, offset: [0; 3] },
    );
}

unsafe extern "C" fn argument_set(
    call: &ze_kernel_set_argument_value_params_t,
    result: ze_result_t,
    _: *mut c_void,
    _: &mut *mut c_void,
) {
    if result != ZE_RESULT_SUCCESS {
        return;
    }
    let (handle, index, size, value) =
        unsafe { (*call.phKernel, *call.pargIndex as usize, *call.pargSize, *call.ppArgValue) };
    let bytes = (!value.is_null()).then(|| unsafe { list(value.cast(), size) }.to_vec());
    KERNELS.with(handle, |kernel| {
        if kernel.arguments.len() <= index {
            kernel.arguments.resize(index + 1, Argument::Other { what: "not set".to_owned() });
        }
        kernel.arguments[index] = Argument::Untyped { size: size as u64, bytes };
    });
}

/// The arguments of both functions that set three numbers.
#[repr(C)]
struct SetSizes {
    kernel: *const Handle,
    sizes: [*const u32; 3],
}

impl SetSizes {
    unsafe fn note(&self, result: ze_result_t, set: fn(&mut ZeKernel, [u32; 3])) {
        if result == ZE_RESULT_SUCCESS {
            unsafe { KERNELS.with(*self.kernel, |kernel| set(kernel, self.sizes.map(|size| *size))) };
        }
    }
}

unsafe extern "C" fn group_set(call: &SetSizes, result: ze_result_t, _: *mut c_void, _: &mut *mut c_void) {
    unsafe { call.note(result, |kernel, sizes| kernel.group = Some(sizes)) };
}

unsafe extern "C" fn offset_set(call: &SetSizes, result: ze_result_t, _: *mut c_void, _: &mut *mut c_void) {
    unsafe { call.note(result, |kernel, sizes| kernel.offset = sizes) };
}

unsafe extern "C" fn destroy(call: &About, _: ze_result_t, _: *mut c_void, _: &mut *mut c_void) {
    KERNELS.release(unsafe { *call.object });
}
