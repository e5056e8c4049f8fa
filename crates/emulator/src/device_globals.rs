//! Recognises the two copies with which the SYCL runtime sets up a `device_global`.
//!
//! At a module's first launch, the runtime copies the variable's value into an allocation of its own, and the address of
//! that into the module. Later launches query the events of both copies, and the runtime mishandles any that is not
//! ready: it releases the wrong one, and passes the rest to other threads without retaining them. The program then hangs
//! or crashes now and then. So these events are ready at their first query.

use crate::driver::Driver;
use crate::handles::Handle;
use crate::host::heap;
use crate::order::CommandSet;
use crate::streams::{Action, Command, IGNORED_QUERIES};
use crate::transfer::Transfer;

const POINTER_SIZE: usize = size_of::<u64>();

impl Driver {
    /// Sees each command as it is appended. The copy of the address is made at once, since an ordinary list may be
    /// executed only after another thread's query.
    pub(crate) fn set_up_device_global(&mut self, command: &mut Command) {
        let Action::Transfer(transfer, _) = &command.action else { return };
        let Transfer::Copy { ref rows, size } = **transfer else { return };
        let [[to, from]] = rows[..] else { return };
        if let Some(allocation) = self.allocations.near_mut(to) {
            allocation.first_copy_event = allocation.first_copy_event.or(command.signal);
            return;
        }
        // Outside the allocations, the device has only the variables of modules.
        if size != POINTER_SIZE as u64 || self.memory.buffer(to).is_none() {
            return;
        }
        let mut pointer = [0; POINTER_SIZE];
        let storage = heap::read(from, &mut pointer).and_then(|()| self.allocations.at(u64::from_le_bytes(pointer)));
        let Some(storage) = storage.filter(|storage| storage.allocated.is_runtimes_own()) else { return };
        let (start, value_event) = (storage.start, storage.first_copy_event);
        if let Some(storage) = self.allocations.near_mut(start) {
            storage.is_device_global = true;
        }

        let Some(variable) = self.memory.overwrite(to, POINTER_SIZE) else { return };
        variable.copy_from_slice(&pointer);
        command.action = Action::SetUpDeviceGlobal;
        self.make_ready(value_event, command.signal);
    }

    fn make_ready(&mut self, value_event: Option<Handle>, address_event: Option<Handle>) {
        let events = &mut self.streams.events;
        if let Some(event) = value_event.and_then(|event| events.get_mut(event).ok()) {
            event.queries = IGNORED_QUERIES;
        }
        if let Some(event) = address_event.and_then(|event| events.get_mut(event).ok()) {
            event.signalled = Some(CommandSet::default());
        }
    }
}
