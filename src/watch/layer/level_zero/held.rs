//! A launch that imgtool records: describing it, reading its memory, and telling how it has ended.

use super::api::{self, checked, made};
use super::launch::Snapshot;
use super::memory;
use super::modules::Program;
use super::pending::GATE;
use super::queues::{self, Place, Queue};
use super::sys::*;
use crate::code::{self, Module, UNKNOWN};
use crate::exchange::{self, Contents, Conversation};
use crate::foreign::text;
use crate::gate::Closed;
use crate::handles::{Handle, NULL};
use crate::wire::{self, Ending, Parameter, Source};
use std::ffi::CString;
use std::ptr::null;
use std::time::Duration;

/// A launch of which imgtool has all that comes before. Other threads are held back until this is dropped.
pub struct Recording {
    conversation: Conversation,
    reader: Reader,
    queue: Queue,
    _closed: Closed,
}

impl Recording {
    /// `catch_up` gives the queue all that has to come before the launch. `None` if imgtool does not record it after
    /// all, and has said why.
    pub fn begin(
        snapshot: &Snapshot,
        queue: Queue,
        patience: Duration,
        catch_up: impl FnOnce() -> Result<(), String>,
    ) -> Result<Option<Recording>, String> {
        let _closed = GATE.close(patience)?;
        catch_up()?;
        queues::settle(patience)?;
        let allocations = memory::of_context(queue.place.context);
        let addresses = allocations.iter().map(|allocation| allocation.address as Handle).collect();
        let mut reader = Reader { program: snapshot.program.clone(), addresses, list: copying_list(queue.place)? };
        let launch = wire::Launch { device: name(queue.place.device), allocations, ..describe(snapshot) };
        let conversation = Conversation::until_launch(launch, &mut reader);
        Ok(conversation.map(|conversation| Recording { conversation, reader, queue, _closed }))
    }

    /// `answer` is what the driver has said to the launch.
    pub fn end(mut self, answer: ze_result_t) {
        let wait = |timeout| match checked(answer).map(|()| self.queue.wait(timeout)) {
            Err(cause) => Ending::Failed { cause: format!("the driver refused it with {cause}") },
            Ok(ZE_RESULT_SUCCESS) => Ending::Finished,
            Ok(ZE_RESULT_NOT_READY) => Ending::Overdue,
            Ok(code) => Ending::Failed { cause: format!("it ended with Level Zero error {code:#x}") },
        };
        self.conversation.finish(wait, &mut self.reader);
    }
}

/// Asks imgtool what a kernel takes.
pub fn parameters(snapshot: &Snapshot) -> Result<Vec<Parameter>, String> {
    let mut reader = Reader { program: snapshot.program.clone(), addresses: Vec::new(), list: NULL };
    exchange::parameters(describe(snapshot), &mut reader)
}

/// Without its device and its memory.
fn describe(snapshot: &Snapshot) -> wire::Launch {
    wire::Launch {
        process: std::process::id().into(),
        kernel: snapshot.kernel.to_owned(),
        device: String::new(),
        global: snapshot.range.global.clone(),
        local: Some(snapshot.range.local.clone()),
        offset: Some(snapshot.range.offset.clone()),
        sub_group_size: None,
        cooperative: false,
        modules: snapshot.program.parts.iter().map(Module::describe).collect(),
        link_options: String::new(),
        arguments: snapshot.arguments.clone(),
        allocations: Vec::new(),
    }
}

fn name(device: Handle) -> String {
    let mut properties = ze_device_properties_t { stype: ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES, ..Default::default() };
    unsafe { api::zeDeviceGetProperties(device, &mut properties) };
    unsafe { text(properties.name.as_ptr()) }
}

/// An immediate list that returns when a copy is done.
fn copying_list(place: Place) -> Result<Handle, String> {
    let (stype, mode) = (ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC, ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS);
    let wanted = ze_command_queue_desc_t { stype, ordinal: place.ordinal, mode, ..Default::default() };
    made(|to| unsafe { api::zeCommandListCreateImmediate(place.context, place.device, &wanted, to) })
        .map_err(|cause| format!("its memory cannot be read: {cause}"))
}

struct Reader {
    program: Program,
    /// Of each allocation in the description.
    addresses: Vec<Handle>,
    /// Null if only code is read.
    list: Handle,
}

impl Reader {
    fn copy(&self, from: Handle, piece: &mut [u8]) -> Result<(), String> {
        // SAFETY: the call returns when it has filled `piece`, and imgtool asks for no more than an allocation has.
        checked(unsafe {
            api::zeCommandListAppendMemoryCopy(self.list, piece.as_mut_ptr(), from, piece.len(), NULL, 0, null())
        })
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
            Source::Allocation { number } => {
                self.copy(self.addresses.get(*number as usize).ok_or(UNKNOWN)? + offset, piece)
            }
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
