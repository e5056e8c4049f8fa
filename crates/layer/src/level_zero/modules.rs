//! What each module was made of, and which others it is linked with.

use super::api::{self, About};
use super::attach::Tracer;
use super::constants;
use crate::code::Module;
use crate::foreign::{list, text};
use crate::handles::{Handle, Handles};
use imgtool_level_zero_sys::*;
use std::ffi::{c_char, c_void};

static MODULES: Handles<Built> = Handles::new();

struct Built {
    parts: Vec<Module>,
    /// The others that a dynamic link has joined it to.
    partners: Vec<Handle>,
}

/// A module and its partners.
#[derive(Clone)]
pub(super) struct ZeProgram {
    pub handles: Vec<Handle>,
    pub parts: Vec<Module>,
}

impl ZeProgram {
    pub(super) fn of(module: Handle) -> ZeProgram {
        let mut handles = vec![module];
        handles.extend(MODULES.with(module, |built| built.partners.clone()).unwrap_or_default());
        let parts = handles.iter().filter_map(|&handle| MODULES.with(handle, |built| built.parts.clone()));
        ZeProgram { parts: parts.flatten().collect(), handles }
    }
}

pub(super) fn intercept(tracer: &Tracer) {
    tracer.after("ModuleCreate", created);
    tracer.after("ModuleDynamicLink", linked);
    tracer.before("ModuleDestroy", destroy);
}

unsafe extern "C" fn created(
    call: &ze_module_create_params_t,
    result: ze_result_t,
    _: *mut c_void,
    _: &mut *mut c_void,
) {
    if result == ZE_RESULT_SUCCESS {
        unsafe { MODULES.add(**call.pphModule, Built { parts: parts(&**call.pdesc), partners: Vec::new() }) };
    }
}

unsafe fn parts(wanted: &ze_module_desc_t) -> Vec<Module> {
    unsafe {
        let Some(all) = api::extensions(wanted.pNext).find(|it| it.stype == ZE_STRUCTURE_TYPE_MODULE_PROGRAM_EXP_DESC)
        else {
            return vec![part(list(wanted.pInputModule, wanted.inputSize), wanted.pBuildFlags, wanted.pConstants)];
        };
        let all = &*std::ptr::from_ref(all).cast::<ze_module_program_exp_desc_t>();
        let count = all.count as usize;
        let mut parts = Vec::new();
        for number in 0..count {
            let code = list(*all.pInputModules.add(number), *all.inputSizes.add(number));
            let options = list(all.pBuildFlags, count).get(number).copied().unwrap_or_default();
            parts.push(part(code, options, list(all.pConstants, count).get(number).copied().unwrap_or_default()));
        }
        parts
    }
}

unsafe fn part(code: &[u8], options: *const c_char, given: *const ze_module_constants_t) -> Module {
    unsafe { Module { compile_options: text(options), constants: constants::copy(given, code), ..Module::new(code) } }
}

unsafe extern "C" fn linked(
    call: &ze_module_dynamic_link_params_t,
    result: ze_result_t,
    _: *mut c_void,
    _: &mut *mut c_void,
) {
    if result != ZE_RESULT_SUCCESS {
        return;
    }
    let all = unsafe { list(*call.pphModules, *call.pnumModules as usize) };
    for &module in all {
        MODULES.with(module, |built| {
            for &other in all {
                if other != module && !built.partners.contains(&other) {
                    built.partners.push(other);
                }
            }
        });
    }
}

unsafe extern "C" fn destroy(call: &About, _: ze_result_t, _: *mut c_void, _: &mut *mut c_void) {
    // A recording that is under way may still read its variables.
    let _shared = super::pending::CAPTURE_LOCK.lock_shared();
    let module = unsafe { *call.object };
    for partner in MODULES.with(module, |built| built.partners.clone()).unwrap_or_default() {
        MODULES.with(partner, |built| built.partners.retain(|&other| other != module));
    }
    MODULES.release(module);
}
