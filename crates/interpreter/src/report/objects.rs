//! Finds the names of a launch's buffers and variables.

use crate::address::{MIN_WINDOW_BITS, ObjectId, Region};
use crate::bytecode::{Kernel, Variable};
use crate::memory::{Extent, GlobalMemory};
use foldhash::HashMap;
use imgtool_device::recording::format::InvalidMemory;
use imgtool_device::{AccessedObject, PoisonedPointer};
use imgtool_spirv::operation::{Memory, Operation};
use imgtool_spirv::{Id, Module, Program, Symbol};
use std::cell::RefCell;

/// DPC++ names a kernel's parameter with this prefix, followed by the name of the captured variable.
const CAPTURE_PREFIX: &str = "_arg_";
/// An address that is further than this from an invalid pointer is assumed not to derive from it.
const MAX_DISTANCE: u64 = 1 << 40;

/// Names the objects of a launch.
pub(crate) struct Objects<'o> {
    pub program: &'o Program<'static>,
    pub kernel: &'o Kernel,
    pub memory: &'o GlobalMemory,
    /// The names of the first allocations.
    pub buffer_names: &'o [String],
    /// Whether the SYCL runtime keeps the value of a `device_global` in the allocation at this address.
    pub is_device_global: &'o (dyn Fn(u64) -> bool + Sync),
    /// The symbol of each object in [`Region::Variable`].
    pub variables: &'o HashMap<ObjectId, Symbol>,
    pub local_extents: &'o [Extent],
    /// The address in each pointer parameter, and 0 for any other parameter.
    pub params: &'o [u64],
    pub poisoned_pointers: &'o [PoisonedPointer],
    /// A cache, since naming an object needs a pass over its function.
    pub cache: RefCell<HashMap<ObjectId, Option<ObjectInfo>>>,
}

/// Describes an object to the user.
#[derive(Clone)]
pub(crate) struct ObjectInfo {
    /// The object's name in the source.
    name: Option<String>,
    /// Such as "parameter 1".
    role: String,
    pub size: u64,
}

impl ObjectInfo {
    /// Such as "`in` (parameter 1, 128 bytes)".
    pub(crate) fn phrase(&self) -> String {
        let size = imgtool_base::prose::counted(self.size as usize, "byte");
        match &self.name {
            Some(name) => format!("`{name}` ({}, {size})", self.role),
            None => format!("{} ({size})", self.role),
        }
    }

    pub(crate) fn into_object(self, offset: Option<i64>) -> AccessedObject {
        AccessedObject { name: self.name.unwrap_or(self.role), size: self.size, offset }
    }
}

impl Objects<'_> {
    /// `None` if there is no such object.
    pub(crate) fn info(&self, object: ObjectId) -> Option<ObjectInfo> {
        self.cache.borrow_mut().entry(object).or_insert_with(|| self.look_up(object)).clone()
    }

    /// If an address derives from one of a recording's invalid pointers, describes that pointer and its target.
    pub(crate) fn invalid_pointer(&self, address: u64) -> Option<(String, InvalidMemory)> {
        let near = self.poisoned_pointers.iter().filter(|pointer| pointer.address.abs_diff(address) < MAX_DISTANCE);
        // Prefer a pointer below the address, since an index is rarely negative.
        let pointer = near.min_by_key(|pointer| (address < pointer.address, pointer.address.abs_diff(address)))?;
        let words = match self.params.iter().position(|&param| param == pointer.address) {
            Some(position) => self.param_phrase(position),
            None => pointer.name.clone(),
        };
        Some((words, pointer.memory))
    }

    /// Describes the pointer parameter that is nearest below an address, if it is near enough to have led there.
    pub(crate) fn parameter_near(&self, address: u64) -> Option<String> {
        let below = self.params.iter().enumerate().filter(|&(_, &param)| param != 0 && param <= address);
        let (position, param) = below.max_by_key(|&(_, param)| param)?;
        ((address - param) >> MIN_WINDOW_BITS == 0).then(|| self.param_phrase(position))
    }

    fn param_phrase(&self, position: usize) -> String {
        match self.param_name(position) {
            Some(name) => format!("`{name}` (parameter {position})"),
            None => format!("parameter {position}"),
        }
    }

    fn look_up(&self, object: ObjectId) -> Option<ObjectInfo> {
        let index = object.index();
        let size = match object.region() {
            Region::Local => self.local_extents.get(index)?.size,
            Region::Private => self.kernel.privates.get(index)?.size,
            _ => self.memory.get(object)?.size(),
        };
        if let Some(position) = self.params.iter().position(|&param| ObjectId::at(param) == object) {
            let space = if object.region() == Region::Local { "local " } else { "" };
            return Some(ObjectInfo {
                name: self.param_name(position),
                role: format!("{space}parameter {position}"),
                size,
            });
        }
        let (name, role) = match object.region() {
            Region::Local if self.kernel.locals.get(index)?.symbol == self.kernel.entry().symbol => {
                (None, "the local memory of `slm_init`".to_owned())
            }
            Region::Local => (self.variable_name(self.kernel.locals.get(index)?), "a local variable".to_owned()),
            Region::Private => (self.variable_name(&self.kernel.privates[index]), "a private variable".to_owned()),
            Region::Variable => (
                self.variables.get(&object).and_then(|&symbol| self.symbol_name(symbol)),
                "a global variable".to_owned(),
            ),
            Region::Argument => (None, "a struct that is passed by value".to_owned()),
            _ if (self.is_device_global)(object.address()) => (None, "a device_global".to_owned()),
            _ => {
                (None, self.buffer_names.get(index).map_or("an allocation".to_owned(), |name| format!("buffer {name}")))
            }
        };
        Some(ObjectInfo { name, role, size })
    }

    fn symbol_name(&self, symbol: Symbol) -> Option<String> {
        self.program.module_of(symbol).name(symbol.id).map(|name| imgtool_device::Frame::function_name(&name))
    }

    fn variable_name(&self, variable: &Variable) -> Option<String> {
        let module = self.program.module_of(variable.symbol);
        let in_source = variable.function.and_then(|function| source_name(module, function, variable.symbol.id));
        in_source.or_else(|| self.symbol_name(variable.symbol))
    }

    fn param_name(&self, position: usize) -> Option<String> {
        let entry = self.kernel.entry();
        let mut functions = vec![entry.symbol];
        // An entry point may do nothing but pass its parameters on to the function that has the code.
        if let [only] = &self.kernel.calls[entry.calls.clone()] {
            let callee = &self.kernel.functions[only.function];
            functions.extend((callee.params.len() == entry.params.len()).then_some(callee.symbol));
        }
        functions
            .into_iter()
            .find_map(|function| {
                let module = self.program.module_of(function);
                let id = module.params(function.id).nth(position)?.id;
                source_name(module, function.id, id).or_else(|| self.symbol_name(Symbol { id, ..function }))
            })
            .map(|name| name.trim_start_matches(CAPTURE_PREFIX).to_owned())
    }
}

/// A value's name in the debug information. In unoptimised code, a parameter's name is on the variable that it is
/// stored in.
fn source_name(module: &Module, function: Id, value: Id) -> Option<String> {
    let names = module.variable_names(function);
    let mut aliases = vec![value];
    let mut originals = HashMap::default();
    for instruction in &module.function(function).ok()??.blocks[0].instructions {
        match (&instruction.operation, instruction.result) {
            (Operation::Copy(original) | Operation::Bitcast(original), Some(cast)) => {
                originals.insert(cast.id, *original);
                aliases.extend((*original == value).then_some(cast.id));
            }
            (Operation::Memory(Memory::Store(home, stored)), _) if *stored == value => {
                aliases.push(home.pointer);
                aliases.extend(originals.get(&home.pointer));
            }
            _ => {}
        }
    }
    aliases.iter().find_map(|id| names.get(id)).map(|name| imgtool_device::Frame::function_name(name))
}
