//! Building an image, together with those that it imports from.

use super::api::Api;
use super::error::check;
use super::queue::ZeQueue;
use bytes::Bytes;
use imgtool_base::view::{text, until_nul};
use imgtool_device::driver::{Attempt, c_string, variable_with_room};
use imgtool_device::plan::{Program, Status};
use imgtool_level_zero_sys::*;
use imgtool_spirv as spirv;
use std::ffi::c_void;
use std::ptr::null_mut;

/// Without this option, the driver keeps the functions of a SPIR-V module from other modules.
const EXPORT_FUNCTIONS: &str = "-library-compilation";

/// A program that has been built, and is destroyed when this is dropped.
pub(super) struct ZeModule {
    pub api: &'static Api,
    /// The driver's modules, which are linked to each other. The first has the kernels.
    handles: Vec<ze_module_handle_t>,
}

impl ZeModule {
    pub(super) fn build(queue: &ZeQueue, program: &Program) -> Attempt<ZeModule> {
        let Program { compile_options, link_options, .. } = program;
        if program.modules.len() > 1 && !link_options.is_empty() {
            let cause = format!("Level Zero takes no options for a link, and there is `{link_options}`");
            return Err(Status::BuildFailed.because(cause));
        }
        let units = link_units(program);
        let mut module = ZeModule { api: queue.gpu.api, handles: Vec::new() };
        for sources in &units {
            let exports = if units.len() > 1 && sources[0].is_spirv() { EXPORT_FUNCTIONS } else { "" };
            module.add(queue, sources, format!("{compile_options} {link_options} {exports}").trim())?;
        }
        if units.len() > 1 || module.has_imports() {
            module.link()?;
        }
        Ok(module)
    }

    /// The driver's module that has the kernels.
    pub(super) fn handle(&self) -> ze_module_handle_t {
        self.handles[0]
    }

    /// Has the driver make one module of all the sources.
    fn add(&mut self, queue: &ZeQueue, sources: &[Source], options: &str) -> Attempt {
        let options = c_string(options);
        let sizes: Vec<usize> = sources.iter().map(|source| source.code.len()).collect();
        let mut starts: Vec<*const u8> = sources.iter().map(|source| source.code.as_ptr()).collect();
        let mut flags = vec![options.as_ptr(); sources.len()];
        let constants: Vec<ze_module_constants_t> = sources.iter().map(Source::constants).collect();
        let mut constant_starts: Vec<_> = constants.iter().map(std::ptr::from_ref).collect();
        let all = ze_module_program_exp_desc_t {
            stype: ZE_STRUCTURE_TYPE_MODULE_PROGRAM_EXP_DESC,
            pNext: std::ptr::null(),
            count: sources.len() as u32,
            inputSizes: sizes.as_ptr(),
            pInputModules: starts.as_mut_ptr(),
            pBuildFlags: flags.as_mut_ptr(),
            pConstants: constant_starts.as_mut_ptr(),
        };
        let wanted = ze_module_desc_t {
            stype: ZE_STRUCTURE_TYPE_MODULE_DESC,
            // With this, the driver ignores the fields below but for the format.
            pNext: if sources.len() > 1 { (&raw const all).cast() } else { std::ptr::null() },
            format: if sources[0].is_spirv() { ZE_MODULE_FORMAT_IL_SPIRV } else { ZE_MODULE_FORMAT_NATIVE },
            inputSize: sizes[0],
            pInputModule: starts[0],
            pBuildFlags: options.as_ptr(),
            pConstants: &constants[0],
        };
        let (mut handle, mut log) = (0, 0);
        // SAFETY: each list has an entry for each source, and all that they point to outlives the call.
        let code =
            unsafe { (self.api.zeModuleCreate)(queue.context, queue.gpu.handle, &wanted, &mut handle, &mut log) };
        if handle != 0 {
            self.handles.push(handle);
        }
        self.check_with_log(log, "build the image", code)
    }

    /// The driver builds a module whose imports are missing, since a later link might supply them.
    fn has_imports(&self) -> bool {
        let mut properties =
            ze_module_properties_t { stype: ZE_STRUCTURE_TYPE_MODULE_PROPERTIES, ..Default::default() };
        // SAFETY: the module and the struct are live.
        unsafe { (self.api.zeModuleGetProperties)(self.handle(), &mut properties) };
        properties.flags & ZE_MODULE_PROPERTY_FLAG_IMPORTS != 0
    }

    /// Resolves the imports of each module among all, or names those that are missing.
    fn link(&mut self) -> Attempt {
        let mut log = 0;
        let count = self.handles.len() as u32;
        // SAFETY: there are as many live modules as is stated.
        let code = unsafe { (self.api.zeModuleDynamicLink)(count, self.handles.as_mut_ptr(), &mut log) };
        self.check_with_log(log, "link the image", code)
    }

    /// Like [`check`], with the compiler's log on the lines after the failure. The log is destroyed.
    fn check_with_log(&self, log: ze_module_build_log_handle_t, doing: &str, code: ze_result_t) -> Attempt {
        let mut words = Vec::new();
        if log != 0 {
            let mut size = 0;
            // SAFETY: the driver returned the log, the buffer has the size that it asked for, and it is destroyed once.
            unsafe {
                (self.api.zeModuleBuildLogGetString)(log, &mut size, null_mut());
                words.resize(size, 0u8);
                (self.api.zeModuleBuildLogGetString)(log, &mut size, words.as_mut_ptr().cast());
                (self.api.zeModuleBuildLogDestroy)(log);
            }
        }
        let Err(failure) = check(Status::BuildFailed, doing, code) else { return Ok(()) };
        let message = format!("{}\n{}", failure.message, text(until_nul(&words)));
        Err(failure.status.because(message.trim_end()))
    }

    /// The address of a variable, which must have at least `needed` bytes.
    pub(super) fn global(&self, symbol: &str, needed: usize) -> Attempt<u64> {
        let name = c_string(symbol);
        let mut size = 0;
        let mut address = null_mut();
        let mut code = ZE_RESULT_ERROR_INVALID_GLOBAL_NAME;
        for &handle in &self.handles {
            // SAFETY: the module is live, and the name ends in a NUL.
            code = unsafe { (self.api.zeModuleGetGlobalPointer)(handle, name.as_ptr(), &mut size, &mut address) };
            if code == ZE_RESULT_SUCCESS {
                break;
            }
        }
        check(Status::Unsupported, "find it", code)?;
        variable_with_room(symbol, address as u64, size, needed)
    }
}

impl Drop for ZeModule {
    fn drop(&mut self) {
        for &handle in &self.handles {
            // SAFETY: the driver returned the module, it is destroyed once, and no `Kernel` outlives it.
            unsafe { (self.api.zeModuleDestroy)(handle) };
        }
    }
}

/// The sources of each module that the driver is to make, with the kernel's own code first.
///
/// The driver links SPIR-V as it compiles it. It takes several pieces of machine code at once only from 2026 on, and
/// never beside SPIR-V, so each of those is a module of its own.
fn link_units(program: &Program) -> Vec<Vec<Source<'_>>> {
    let mut units: Vec<Vec<Source>> = Vec::new();
    for (code, constants) in program.parts() {
        let source = Source::new(code, constants);
        match units.iter_mut().find(|unit| unit[0].is_spirv() && source.is_spirv()) {
            Some(unit) => unit.push(source),
            None => units.push(vec![source]),
        }
    }
    units
}

/// One piece of code, with its specialization constants as the driver takes them.
struct Source<'p> {
    code: &'p [u8],
    ids: Vec<u32>,
    /// These point into the next field.
    values: Vec<*const c_void>,
    /// The driver is told no sizes, so each value has room for the largest scalar.
    _words: Vec<[u8; 8]>,
}

impl<'p> Source<'p> {
    fn new(code: &'p [u8], constants: &'p [(u32, Bytes)]) -> Self {
        let ids = constants.iter().map(|(id, _)| *id).collect();
        let word = |value: &Bytes| std::array::from_fn(|at| value.get(at).copied().unwrap_or(0));
        let words: Vec<[u8; 8]> = constants.iter().map(|(_, value)| word(value)).collect();
        Source { code, ids, values: words.iter().map(|word| word.as_ptr().cast()).collect(), _words: words }
    }

    fn is_spirv(&self) -> bool {
        self.code.starts_with(spirv::MAGIC)
    }

    fn constants(&self) -> ze_module_constants_t {
        // To log a failure, the validation layer follows any pointer that is not null.
        if self.ids.is_empty() {
            return ze_module_constants_t::default();
        }
        ze_module_constants_t {
            numConstants: self.ids.len() as u32,
            pConstantIds: self.ids.as_ptr(),
            pConstantValues: self.values.as_ptr().cast_mut(),
        }
    }
}
