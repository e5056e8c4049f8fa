//! The code that a program has handed to a driver.

use imgtool_wire as wire;
use imgtool_wire::Constant;
use std::sync::Arc;
use std::time::SystemTime;

pub(crate) const UNKNOWN: &str = "there is no such thing";

/// One of the pieces that a program is linked from.
#[derive(Clone)]
pub(crate) struct Module {
    /// The time at which it was made, which tells it from any other of a process with this id.
    pub identity: u64,
    /// A copy, since the program may free its own.
    pub code: Arc<[u8]>,
    pub compile_options: String,
    pub constants: Vec<Constant>,
}

impl Module {
    pub(crate) fn new(code: &[u8]) -> Module {
        let identity = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
        Module { identity, code: code.into(), compile_options: String::new(), constants: Vec::new() }
    }

    pub(crate) fn describe(&self) -> wire::Module {
        wire::Module {
            identity: self.identity,
            size: self.code.len() as u64,
            compile_options: self.compile_options.clone(),
            constants: self.constants.clone(),
        }
    }
}

/// Fills `piece` from this offset of the module with this position.
pub(crate) fn read(modules: &[Module], number: u64, offset: usize, piece: &mut [u8]) -> Result<(), String> {
    let module = modules.get(number as usize).ok_or(UNKNOWN)?;
    piece.copy_from_slice(module.code.get(offset..offset + piece.len()).ok_or(UNKNOWN)?);
    Ok(())
}
