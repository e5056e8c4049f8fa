//! What each program was made of, and how it was built.

use super::api::{self, ErrorCode, Opaque, SUCCESS, Table};
use crate::code::Module;
use crate::handles::{Handle, Handles};
use imgtool_wire::Constant;
use std::ffi::c_char;
use std::ptr::null_mut;

const PROGRAM_DEVICES: u32 = 0x1163;
const PROGRAM_BINARY_SIZES: u32 = 0x1165;
const PROGRAM_BINARIES: u32 = 0x1166;

pub(super) static PROGRAMS: Handles<ClProgram> = Handles::new();

/// The modules of a program. There are none if only the driver has code that can be loaded again, as for OpenCL C.
#[derive(Clone, Default)]
pub(super) struct ClProgram {
    pub modules: Vec<Module>,
    pub link_options: String,
}

impl ClProgram {
    fn of_code(code: &[u8]) -> ClProgram {
        ClProgram { modules: vec![Module::new(code)], link_options: String::new() }
    }

    /// The machine code that the driver has built for a device.
    pub(super) fn built_by_driver(program: Handle, device: Handle) -> Option<ClProgram> {
        let devices: Vec<Handle> = api::info_list(api::GetProgramInfo, program, PROGRAM_DEVICES);
        let sizes: Vec<usize> = api::info_list(api::GetProgramInfo, program, PROGRAM_BINARY_SIZES);
        let mut binaries: Vec<Vec<u8>> = sizes.iter().map(|&size| vec![0; size]).collect();
        let mut starts: Vec<*mut u8> = binaries.iter_mut().map(Vec::as_mut_ptr).collect();
        let size = size_of_val(&starts[..]);
        // SAFETY: each start has as many bytes behind it as the driver has asked for.
        let code = unsafe {
            api::GetProgramInfo.next()(program, PROGRAM_BINARIES, size, starts.as_mut_ptr().cast(), null_mut())
        };
        let binary = binaries.get(devices.iter().position(|&other| other == device)?)?;
        (code == SUCCESS && !binary.is_empty()).then(|| ClProgram::of_code(binary))
    }
}

pub(super) fn intercept(table: &mut Table) {
    table.set(api::CreateProgramWithIL, create_with_il);
    table.set(api::CreateProgramWithBinary, create_with_binary);
    table.set(api::CreateProgramWithSource, create_with_source);
    table.set(api::SetProgramSpecializationConstant, set_constant);
    table.set(api::BuildProgram, build);
    table.set(api::CompileProgram, compile);
    table.set(api::LinkProgram, link);
    table.set(api::RetainProgram, retain);
    table.set(api::ReleaseProgram, release);
}

pub(super) unsafe extern "C" fn create_with_il(
    context: Handle,
    il: *const u8,
    size: usize,
    code: *mut ErrorCode,
) -> Handle {
    let program = unsafe { api::CreateProgramWithIL.next()(context, il, size, code) };
    PROGRAMS.add(program, ClProgram::of_code(unsafe { api::list(il, size) }))
}

unsafe extern "C" fn create_with_binary(
    context: Handle,
    count: u32,
    devices: Opaque,
    sizes: *const usize,
    starts: *const *const u8,
    statuses: Opaque,
    code: *mut ErrorCode,
) -> Handle {
    let program =
        unsafe { api::CreateProgramWithBinary.next()(context, count, devices, sizes, starts, statuses, code) };
    let (sizes, starts) = unsafe { (api::list(sizes, count as usize), api::list(starts, count as usize)) };
    let mut binaries = Vec::new();
    for (&start, &size) in starts.iter().zip(sizes) {
        binaries.push(unsafe { api::list(start, size) });
    }
    binaries.dedup();
    match binaries[..] {
        [for_all_devices] => PROGRAMS.add(program, ClProgram::of_code(for_all_devices)),
        _ => PROGRAMS.add(program, ClProgram::default()),
    }
}

unsafe extern "C" fn create_with_source(
    context: Handle,
    count: u32,
    texts: Opaque,
    sizes: Opaque,
    code: *mut ErrorCode,
) -> Handle {
    let program = unsafe { api::CreateProgramWithSource.next()(context, count, texts, sizes, code) };
    PROGRAMS.add(program, ClProgram::default())
}

unsafe extern "C" fn set_constant(program: Handle, id: u32, size: usize, value: *const u8) -> ErrorCode {
    let code = unsafe { api::SetProgramSpecializationConstant.next()(program, id, size, value) };
    if code == SUCCESS {
        note_constant(program, id, unsafe { api::list(value, size) });
    }
    code
}

pub(super) fn note_constant(program: Handle, id: u32, value: &[u8]) {
    change_modules(program, |module| {
        module.constants.retain(|constant| constant.id != u64::from(id));
        module.constants.push(Constant { id: id.into(), value: value.to_vec() });
    });
}

fn change_modules(program: Handle, change: impl Fn(&mut Module)) {
    PROGRAMS.with(program, |program| {
        for module in &mut program.modules {
            change(module);
        }
    });
}

unsafe extern "C" fn build(
    program: Handle,
    count: u32,
    devices: Opaque,
    options: *const c_char,
    notify: Opaque,
    data: Opaque,
) -> ErrorCode {
    change_modules(program, |module| module.compile_options = unsafe { api::text(options) });
    unsafe { api::BuildProgram.next()(program, count, devices, options, notify, data) }
}

unsafe extern "C" fn compile(
    program: Handle,
    count: u32,
    devices: Opaque,
    options: *const c_char,
    header_count: u32,
    headers: Opaque,
    names: Opaque,
    notify: Opaque,
    data: Opaque,
) -> ErrorCode {
    change_modules(program, |module| module.compile_options = unsafe { api::text(options) });
    unsafe { api::CompileProgram.next()(program, count, devices, options, header_count, headers, names, notify, data) }
}

unsafe extern "C" fn link(
    context: Handle,
    count: u32,
    devices: Opaque,
    options: *const c_char,
    part_count: u32,
    parts: *const Handle,
    notify: Opaque,
    data: Opaque,
    code: *mut ErrorCode,
) -> Handle {
    let modules = modules_of_all(unsafe { api::list(parts, part_count as usize) }).unwrap_or_default();
    let link_options = unsafe { api::text(options) };
    let linked =
        unsafe { api::LinkProgram.next()(context, count, devices, options, part_count, parts, notify, data, code) };
    PROGRAMS.add(linked, ClProgram { modules, link_options })
}

/// `None` unless the code of every program is at hand.
fn modules_of_all(programs: &[Handle]) -> Option<Vec<Module>> {
    let mut all = Vec::new();
    for &program in programs {
        let modules = PROGRAMS.with(program, |program| program.modules.clone())?;
        if modules.is_empty() {
            return None;
        }
        all.extend(modules);
    }
    Some(all)
}

unsafe extern "C" fn retain(program: Handle) -> ErrorCode {
    PROGRAMS.retain(program);
    unsafe { api::RetainProgram.next()(program) }
}

unsafe extern "C" fn release(program: Handle) -> ErrorCode {
    PROGRAMS.release(program);
    unsafe { api::ReleaseProgram.next()(program) }
}
