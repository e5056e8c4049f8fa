//! Reading the code and the memory of a launch for imgtool.

use super::api::{self, checked, made};
use super::memory::{Backing, ZeAllocation};
use super::modules::ZeProgram;
use super::queues::Place;
use super::virtual_memory::Mapping;
use crate::code::{self, UNKNOWN};
use crate::exchange::Contents;
use crate::handles::{Handle, NULL};
use imgtool_level_zero_sys::*;
use imgtool_wire as wire;
use imgtool_wire::Source;
use std::ffi::CString;
use std::ptr::null;

pub(super) struct Reader {
    program: ZeProgram,
    /// Those of the launch's description.
    allocations: Vec<ZeAllocation>,
    /// The mappings of the allocations that have been read.
    seen: Vec<Mapping>,
    /// An immediate list that returns when a copy is done. Null if only code is read.
    list: Handle,
}

impl Reader {
    pub(super) fn of_code(program: ZeProgram) -> Reader {
        Reader { program, allocations: Vec::new(), seen: Vec::new(), list: NULL }
    }

    pub(super) fn new(program: ZeProgram, allocations: Vec<ZeAllocation>, place: Place) -> Result<Reader, String> {
        let (stype, mode) = (ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC, ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS);
        let wanted = ze_command_queue_desc_t { stype, ordinal: place.ordinal, mode, ..Default::default() };
        // SAFETY: the context and the device are those of a live queue.
        let list = made(|to| unsafe { api::zeCommandListCreateImmediate(place.context, place.device, &wanted, to) })
            .map_err(|cause| format!("its memory cannot be read: {cause}"))?;
        Ok(Reader { program, allocations, seen: Vec::new(), list })
    }

    fn copy(&self, from: Handle, piece: &mut [u8]) -> Result<(), String> {
        // SAFETY: the call returns when it has filled `piece`, and imgtool asks for no more than an allocation has.
        checked(unsafe {
            api::zeCommandListAppendMemoryCopy(self.list, piece.as_mut_ptr(), from, piece.len(), NULL, 0, null())
        })
    }

    fn read_allocation(&mut self, number: usize, offset: usize, piece: &mut [u8]) -> Result<(), String> {
        let allocation = self.allocations.get(number).ok_or(UNKNOWN)?;
        let start = allocation.described.address as Handle + offset;
        let mappings = match &allocation.backing {
            Backing::Allocated => return self.copy(start, piece),
            Backing::Imported => return Err("it is another process's, whose work cannot be held back".to_owned()),
            Backing::Mapped(mappings) => mappings,
        };
        if offset == 0 {
            self.seen.extend_from_slice(mappings);
            // In a replay, a write to one would not show in the other.
            if mappings.iter().any(|mapping| self.seen.iter().any(|other| mapping.aliases(other))) {
                return Err("the kernel reaches its physical memory at two addresses".to_owned());
            }
        }
        // To the driver each mapping is an allocation, and a copy has to stay within one.
        for mapping in mappings {
            let (from, end) = (mapping.addresses.start.max(start), mapping.addresses.end.min(start + piece.len()));
            if from < end {
                self.copy(from, &mut piece[from - start..end - start])?;
            }
        }
        Ok(())
    }

    /// The address of a variable, which must have at least `needed` bytes.
    fn global(&self, name: &str, needed: usize) -> Result<Handle, String> {
        let name = CString::new(name).unwrap_or_default();
        for &module in &self.program.handles {
            let (mut size, mut address) = (0, NULL);
            if unsafe { api::zeModuleGetGlobalPointer(module, name.as_ptr(), &mut size, &mut address) }
                == ZE_RESULT_SUCCESS
            {
                return if needed <= size { Ok(address) } else { Err(format!("it has only {size} bytes")) };
            }
        }
        Err(wire::NO_SUCH_GLOBAL.to_owned())
    }
}

impl Contents for Reader {
    fn read(&mut self, source: &Source, offset: u64, piece: &mut [u8]) -> Result<(), String> {
        let offset = offset as usize;
        match source {
            Source::Module { number } => code::read(&self.program.parts, *number, offset, piece),
            Source::Allocation { number } => self.read_allocation(*number as usize, offset, piece),
            Source::Global { name } => self.copy(self.global(name, offset + piece.len())? + offset, piece),
        }
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        if self.list != NULL {
            unsafe { api::zeCommandListDestroy(self.list) };
        }
    }
}
