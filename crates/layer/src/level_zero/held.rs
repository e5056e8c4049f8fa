//! A launch that imgtool records: describing it, and telling how it has ended.

use super::api::{self, checked};
use super::launch::Snapshot;
use super::pending::CAPTURE_LOCK;
use super::queues::{self, Queue, StandIn};
use super::reader::Reader;
use super::{extensions, graphs, memory};
use crate::capture_lock::ExclusiveGuard;
use crate::code::Module;
use crate::exchange::{self, Conversation};
use crate::foreign::text;
use crate::handles::Handle;
use imgtool_level_zero_sys::*;
use imgtool_wire as wire;
use imgtool_wire::{Ending, Parameter};
use std::time::Duration;

/// A launch of which imgtool has all that comes before. Other threads are held back until this is dropped.
pub(super) struct Recording {
    conversation: Conversation,
    reader: Reader,
    queue: Queue,
    _exclusive: ExclusiveGuard,
    /// It is dropped last, since that waits for the kernel.
    stand_in: Option<StandIn>,
}

impl Recording {
    /// `catch_up` gives the queue all that has to come before the launch. `None` if imgtool does not record it after
    /// all, and has said why.
    pub(super) fn begin(
        snapshot: &Snapshot,
        queue: Queue,
        timeout: Duration,
        catch_up: impl FnOnce() -> Result<(), String>,
    ) -> Result<Option<Recording>, String> {
        extensions::check_all_followed()?;
        {
            // On a synchronous queue this blocks, perhaps until another thread has given the device more work.
            let _shared = CAPTURE_LOCK.lock_shared();
            graphs::check_no_capture()?;
            catch_up()?;
        }
        let stand_in = StandIn::of(&queue)?;
        let _exclusive = queues::settle(timeout)?;
        let found = memory::of_context(queue.place.context);
        let allocations = found.iter().map(|allocation| allocation.described.clone()).collect();
        let mut reader = Reader::new(snapshot.program.clone(), found, queue.place)?;
        let launch = wire::Launch { device: name(queue.place.device), allocations, ..describe(snapshot) };
        let conversation = Conversation::until_launch(launch, &mut reader);
        Ok(conversation.map(|conversation| Recording { conversation, reader, queue, _exclusive, stand_in }))
    }

    /// The queue that is to get the launch.
    pub(super) fn queue(&self) -> Queue {
        self.stand_in.as_ref().map_or(self.queue, |stand_in| stand_in.queue)
    }

    /// `answer` is what the driver has said to the launch.
    pub(super) fn end(mut self, answer: ze_result_t) {
        let queue = self.queue();
        let wait = |timeout| match checked(answer).map(|()| queue.wait_for_launch(timeout)) {
            Err(cause) => Ending::Failed { cause: format!("the driver refused it with {cause}") },
            Ok(ZE_RESULT_SUCCESS) => Ending::Finished,
            Ok(ZE_RESULT_NOT_READY) => Ending::Overdue,
            Ok(code) => Ending::Failed { cause: format!("it ended with Level Zero error {code:#x}") },
        };
        self.conversation.finish(wait, &mut self.reader);
    }
}

/// Asks imgtool what a kernel takes.
pub(super) fn parameters(snapshot: &Snapshot) -> Result<Vec<Parameter>, String> {
    exchange::parameters(describe(snapshot), &mut Reader::of_code(snapshot.program.clone()))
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
        sub_group_size: snapshot.sub_group_size,
        cooperative: snapshot.is_cooperative,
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
