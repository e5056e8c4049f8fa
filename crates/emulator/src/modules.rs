//! Modules and kernels. Machine code runs from the SPIR-V inside it.

use crate::driver::{Driver, Error, Result};
use crate::handles::Handle;
use bytes::Bytes;
use foldhash::HashMap;
use imgtool_base::View;
use imgtool_base::names::brief;
use imgtool_device::{ArgumentValue, DeviceError, Status};
use imgtool_images::format::payload;
use imgtool_images::model::{Param, ParamKind};
use imgtool_interpreter as interpreter;
use imgtool_level_zero_sys as ze;
use imgtool_spirv::Specialization;
use std::ffi::CString;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// The sub-group size for a kernel that requires none. Every Intel GPU has it, and code that assumes 32 fails with it.
const SUB_GROUP_SIZE: u32 = 16;

/// One of the inputs that a module is linked from.
#[derive(Clone)]
pub(crate) struct Input {
    /// As the program gave it.
    pub code: Bytes,
    pub spirv: Bytes,
    pub options: String,
    pub constants: Vec<Specialization>,
}

impl Input {
    pub(crate) fn new(code: &[u8], options: String) -> Result<Input> {
        let code = Bytes::copy_from_slice(code);
        let spirv = if code.starts_with(imgtool_spirv::MAGIC) {
            code.clone()
        } else {
            let inside = payload::first_spirv(View::new(&code)).ok().flatten();
            let missing = "machine code that has no SPIR-V inside, such as oneDNN and oneMKL generate";
            inside.ok_or_else(|| Error::NotEmulated(missing.to_owned()))?
        };
        Ok(Input { code, spirv, options, constants: Vec::new() })
    }
}

/// A program, which the modules that are dynamically linked with each other share.
pub(crate) struct Linked {
    pub identity: Handle,
    pub inputs: Vec<Input>,
    state: Mutex<LinkedState>,
}

struct LinkedState {
    program: interpreter::Program,
    kernels: HashMap<String, Arc<CompiledKernel>>,
}

impl Linked {
    fn state(&self) -> MutexGuard<'_, LinkedState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn with_program<T>(&self, visit: impl FnOnce(&interpreter::Program) -> T) -> T {
        visit(&self.state().program)
    }
}

pub(crate) struct Module {
    inputs: Vec<Input>,
    pub linked: Arc<Linked>,
    pub kernel_names: Vec<CString>,
}

impl Module {
    /// Code from which the same module can be created again.
    pub(crate) fn binary(&self) -> Result<&[u8]> {
        match &self.inputs[..] {
            [only] if only.constants.is_empty() => Ok(&only.code),
            _ => Err(Error::NotEmulated("the native binary of a module that is linked or specialized".to_owned())),
        }
    }
}

/// What all kernel objects of one name in a module share.
pub(crate) struct CompiledKernel {
    pub name: Arc<str>,
    pub compiled: interpreter::Kernel,
    pub params: Vec<Param>,
}

/// A kernel, with what the program has set for its next launch.
#[derive(Clone)]
pub(crate) struct Kernel {
    pub linked: Arc<Linked>,
    pub code: Arc<CompiledKernel>,
    pub arguments: Vec<Option<ArgumentValue>>,
    pub group_size: [u32; 3],
    pub offset: [u32; 3],
}

impl Kernel {
    /// `value` is `None` for local memory or a null pointer.
    pub(crate) fn set_argument(&mut self, index: usize, size: usize, value: Option<&[u8]>) -> Result {
        let param =
            self.code.params.get(index).ok_or(Error::Code(ze::ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX))?;
        let mut bytes = value.unwrap_or_default().to_vec();
        self.arguments[index] = Some(match param.kind {
            ParamKind::Local => ArgumentValue::Local(size as u64),
            ParamKind::Pointer => ArgumentValue::Address(imgtool_base::little_endian(&bytes)),
            // As in Intel's driver, a value may have padding after it, and what is missing is 0.
            _ => {
                bytes.resize(param.size as usize, 0);
                ArgumentValue::Bytes(bytes)
            }
        });
        Ok(())
    }
}

/// What the interpreter lacks is not emulated. Any other error is the code's own.
pub(crate) fn from_interpreter(error: &DeviceError, subject: &str, code: ze::ze_result_t) -> Error {
    if error.status == Status::Unsupported {
        Error::NotEmulated(format!("{subject}: {}", error.message))
    } else {
        Error::Code(code)
    }
}

impl Driver {
    fn link(&mut self, inputs: Vec<Input>, log: &mut String) -> Result<Arc<Linked>> {
        let views = Vec::from_iter(inputs.iter().map(|input| View::new(&input.spirv)));
        let constants = Vec::from_iter(inputs.iter().map(|input| input.constants.clone()));
        let program = interpreter::Program::link(&views, &constants, &mut self.memory).map_err(|error| {
            log.push_str(&error.message);
            from_interpreter(&error, "a module", ze::ZE_RESULT_ERROR_MODULE_BUILD_FAILURE)
        })?;
        let state = Mutex::new(LinkedState { program, kernels: HashMap::default() });
        Ok(Arc::new(Linked { identity: crate::handles::new_handle(), inputs, state }))
    }

    pub(crate) fn create_module(&mut self, inputs: Vec<Input>, log: &mut String) -> Result<Handle> {
        let linked = self.link(inputs.clone(), log)?;
        let kernel_names = linked.with_program(|program| {
            let kernels = program.spirv().modules().iter().flat_map(|module| module.kernels());
            kernels.filter_map(|kernel| CString::new(kernel.name.as_bytes()).ok()).collect()
        });
        Ok(self.modules.insert(Module { inputs, linked, kernel_names }))
    }

    pub(crate) fn link_modules(&mut self, handles: &[Handle], log: &mut String) -> Result {
        // The runtime calls this for every module that is not linked with any other.
        if handles.len() < 2 {
            return Ok(());
        }
        let mut inputs = Vec::new();
        for &handle in handles {
            inputs.extend_from_slice(&self.modules.get(handle)?.inputs);
        }
        let linked = self.link(inputs, log)?;
        for &handle in handles {
            let replaced = std::mem::replace(&mut self.modules.get_mut(handle)?.linked, Arc::clone(&linked));
            self.release(replaced);
        }
        Ok(())
    }

    /// Frees a program's variables, unless a module or a kernel still uses it.
    pub(crate) fn release(&mut self, linked: Arc<Linked>) {
        if let Some(linked) = Arc::into_inner(linked) {
            linked.state.into_inner().unwrap_or_else(PoisonError::into_inner).program.unload(&mut self.memory);
        }
    }

    pub(crate) fn create_kernel(&mut self, module: Handle, name: &str) -> Result<Handle> {
        let linked = Arc::clone(&self.modules.get(module)?.linked);
        let known = linked.state().kernels.get(name).cloned();
        let code = match known {
            Some(code) => code,
            None => self.compile(&mut linked.state(), name)?,
        };
        let group_size = code.compiled.annotations().group_size.unwrap_or([1; 3]);
        let arguments = vec![None; code.params.len()];
        Ok(self.kernels.insert(Kernel { linked, code, arguments, group_size, offset: [0; 3] }))
    }

    fn compile(&mut self, state: &mut LinkedState, name: &str) -> Result<Arc<CompiledKernel>> {
        state.program.spirv().kernel(name).ok_or(Error::Code(ze::ZE_RESULT_ERROR_INVALID_KERNEL_NAME))?;
        let compiled = state
            .program
            .compile(&mut self.memory, name, Some(SUB_GROUP_SIZE))
            .map_err(|error| Error::NotEmulated(format!("the kernel {}: {}", brief(name), error.message)))?;
        let (module, function) = compiled.definition();
        let params = payload::spirv::params(module, function);

        let gpu = &self.settings.gpu;
        let lacks_size = |size| gpu.sub_group_sizes.as_ref().is_some_and(|sizes| !sizes.contains(&size));
        let annotations = compiled.annotations();
        let argument_bytes: u64 = params.iter().map(|param| param.size).sum();
        if (!annotations.is_esimd && annotations.sub_group_size.is_some_and(lacks_size))
            || gpu.max_argument_bytes.is_some_and(|limit| argument_bytes > limit)
        {
            return Err(Error::Code(ze::ZE_RESULT_ERROR_MODULE_BUILD_FAILURE));
        }
        let code = Arc::new(CompiledKernel { name: name.into(), compiled, params });
        state.kernels.insert(name.to_owned(), Arc::clone(&code));
        Ok(code)
    }
}
