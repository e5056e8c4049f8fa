//! Command lists, queues, events and fences: when a command runs, and what happens before it.
//!
//! A command runs as soon as its events are signalled, so that the bytes it touches are known. The host learns that it is
//! complete only by waiting for it.

use crate::driver::{Driver, Error, Result};
use crate::handles::{Handle, Table};
use crate::host::heap;
use crate::host::stack::Stack;
use crate::launch::Launch;
use crate::order::CommandSet;
use crate::transfer::Transfer;
use imgtool_level_zero_sys as ze;
use std::collections::VecDeque;
use std::sync::Arc;

/// A query is answered with "not ready" this many times. So a program that polls gets on, but the runtime's own glances
/// at its events order nothing.
pub(crate) const IGNORED_QUERIES: u32 = 2;

#[derive(Clone)]
pub(crate) enum Action {
    Launch(Arc<Launch>),
    Transfer(Arc<Transfer>, Arc<Stack>),
    /// Follows all earlier commands of its stream, and precedes all later ones.
    Barrier,
    /// Makes all later commands of its stream wait for its events too.
    Wait,
    /// Only waits and signals.
    Nothing,
    /// Likewise, but no query of its event is ignored. See `device_globals`.
    SetUpDeviceGlobal,
    Reset(Handle),
    /// Writes the time to an address.
    WriteTime(u64),
    /// Writes the times of an event's command to an address.
    WriteEventTimes(Handle, u64),
}

#[derive(Clone)]
pub(crate) struct Command {
    pub action: Action,
    pub waits: Vec<Handle>,
    pub signal: Option<Handle>,
    /// Whether it follows all earlier commands of its stream.
    pub is_in_order: bool,
}

/// A queue, or that of an immediate list.
#[derive(Default)]
pub(crate) struct Stream {
    pub context: Handle,
    /// Whether each submission also waits for its commands.
    pub is_synchronous: bool,
    /// The first of these waits for an event, and holds up the others.
    blocked: VecDeque<Command>,
    /// What every later command follows.
    barrier: CommandSet,
    /// All commands that have run.
    all: CommandSet,
    queries: u32,
}

pub(crate) struct List {
    pub is_in_order: bool,
    /// Only an immediate list has one.
    pub stream: Option<Handle>,
    pub commands: Vec<Command>,
}

/// An event or a fence.
#[derive(Default)]
pub(crate) struct Event {
    /// What happens before it, once it is signalled.
    pub signalled: Option<CommandSet>,
    /// Whether it needs no reset: it stands for the last command that is to signal it.
    pub is_counter_based: bool,
    /// When its command started and ended, in nanoseconds.
    pub times: [u64; 2],
    pub queries: u32,
}

#[derive(Default)]
pub(crate) struct Streams {
    pub streams: Table<Stream>,
    pub lists: Table<List>,
    pub events: Table<Event>,
    /// Whether the events of each pool are counter-based.
    pub event_pools: Table<bool>,
    /// The streams that have blocked commands.
    blocked: Vec<Handle>,
}

/// What the host can wait for.
#[derive(Clone, Copy)]
pub(crate) enum WaitTarget {
    Event(Handle),
    Stream(Handle),
}

impl Stream {
    pub(crate) fn new(context: Handle, is_synchronous: bool) -> Stream {
        Stream { context, is_synchronous, ..Stream::default() }
    }
}

/// The time on the device's clock, in nanoseconds.
pub(crate) fn now() -> u64 {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::MonotonicRaw);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

impl Driver {
    /// Returns the stream that the host now has to wait for, if any.
    pub(crate) fn append(&mut self, list: Handle, mut command: Command) -> Result<Option<Handle>> {
        self.set_up_device_global(&mut command);
        let list = self.streams.lists.get_mut(list)?;
        command.is_in_order |= list.is_in_order;
        match list.stream {
            Some(stream) => self.submit(stream, [command]),
            None => {
                list.commands.push(command);
                Ok(None)
            }
        }
    }

    /// Runs the commands of ordinary lists, one list after another. `signal` is signalled after the last.
    pub(crate) fn execute(
        &mut self,
        stream: Handle,
        lists: &[Handle],
        waits: &[Handle],
        signal: Option<Handle>,
    ) -> Result<Option<Handle>> {
        let barrier = |waits: &[Handle], signal| Command {
            action: Action::Barrier,
            waits: waits.to_vec(),
            signal,
            is_in_order: true,
        };
        let mut commands = vec![barrier(waits, None)];
        for &list in lists {
            commands.extend_from_slice(&self.streams.lists.get(list)?.commands);
            commands.push(barrier(&[], None));
        }
        commands.push(barrier(&[], signal));
        self.submit(stream, commands)
    }

    fn submit(&mut self, handle: Handle, commands: impl IntoIterator<Item = Command>) -> Result<Option<Handle>> {
        let mut result = Ok(());
        for command in commands {
            if let Some(signal) = command.signal.filter(|signal| !command.waits.contains(signal))
                && let event @ Event { is_counter_based: true, .. } = self.streams.events.get_mut(signal)?
            {
                event.signalled = None;
            }
            self.streams.streams.get_mut(handle)?.blocked.push_back(command);
            if !self.streams.blocked.contains(&handle) {
                self.streams.blocked.push(handle);
            }
            result = result.and(self.run_ready_commands());
        }
        let stream = self.streams.streams.get_mut(handle)?;
        stream.queries = 0;
        result.map(|()| stream.is_synchronous.then_some(handle))
    }

    /// Returns the first error of any of them.
    pub(crate) fn run_ready_commands(&mut self) -> Result {
        let mut result = Ok(());
        while let Some((stream, command, waited)) = self.streams.take_ready() {
            result = result.and(self.run_command(stream, command, waited));
        }
        result
    }

    /// `waited` is what happens before the command's events.
    fn run_command(&mut self, handle: Handle, command: Command, waited: CommandSet) -> Result {
        let stream = self.streams.streams.get(handle)?;
        let follows_all = command.is_in_order || matches!(command.action, Action::Barrier);
        let before = waited.union(if follows_all { stream.all } else { stream.barrier });
        let (context, start) = (stream.context, now());

        let result = match &command.action {
            Action::Launch(launch) => self.launch(launch, context, before),
            Action::Transfer(transfer, stack) => Ok(self.transfer(transfer, stack, context, before)),
            Action::Barrier | Action::Wait | Action::Nothing | Action::SetUpDeviceGlobal => Ok(before),
            Action::Reset(event) => {
                self.streams.events.get_mut(*event).map(|event| event.signalled = None).map(|()| before)
            }
            Action::WriteTime(address) => self.write_words(*address, &[start]).map(|()| before),
            Action::WriteEventTimes(event, address) => {
                let [start, end] = self.streams.events.get(*event).map_or([0; 2], |event| event.times);
                self.write_words(*address, &[start, end, start, end]).map(|()| before)
            }
        };

        // A command that has failed still signals, so that nothing waits for it forever.
        let after = *result.as_ref().unwrap_or(&before);
        let stream = self.streams.streams.get_mut(handle)?;
        stream.all = stream.all.union(after);
        if matches!(command.action, Action::Barrier | Action::Wait) {
            stream.barrier = after;
        }
        if let Some(event) = command.signal.and_then(|signal| self.streams.events.get_mut(signal).ok()) {
            let queries = if matches!(command.action, Action::SetUpDeviceGlobal) { IGNORED_QUERIES } else { 0 };
            *event = Event { signalled: Some(after), times: [start, now()], queries, ..*event };
        }
        result.map(drop)
    }

    /// Writes at once and unchecked, since the runtime polls the memory into which it has timestamps written.
    fn write_words(&mut self, address: u64, words: &[u64]) -> Result {
        let bytes = Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
        match self.memory.overwrite(address, bytes.len()) {
            Some(to) => to.copy_from_slice(&bytes),
            None => heap::write(address, &bytes).ok_or(crate::driver::INVALID_ARGUMENT)?,
        }
        Ok(())
    }

    /// Lets the host see that something is complete, or fails with "not ready". A query does not wait.
    pub(crate) fn synchronize(&mut self, awaited: WaitTarget, is_query: bool) -> Result {
        let (past, queries) = match awaited {
            WaitTarget::Event(event) => {
                let event = self.streams.events.get_mut(event)?;
                (event.signalled, &mut event.queries)
            }
            WaitTarget::Stream(stream) => {
                let stream = self.streams.streams.get_mut(stream)?;
                (stream.blocked.is_empty().then_some(stream.all), &mut stream.queries)
            }
        };
        let past = past.ok_or(Error::Code(ze::ZE_RESULT_NOT_READY))?;
        if is_query && *queries < IGNORED_QUERIES && self.in_flight.has_any_of(past) {
            *queries += 1;
            return Err(Error::Code(ze::ZE_RESULT_NOT_READY));
        }
        self.complete(|command| past.contains(command));
        Ok(())
    }

    /// A real driver waits for a stream's commands before it destroys it.
    pub(crate) fn destroy_stream(&mut self, handle: Handle) -> Result {
        let all = self.streams.streams.remove(handle)?.all;
        self.complete(|command| all.contains(command));
        Ok(())
    }
}

impl Streams {
    /// Removes a command that can run. Returns it with its stream, and with what happens before its events.
    fn take_ready(&mut self) -> Option<(Handle, Command, CommandSet)> {
        self.blocked.retain(|&handle| self.streams.get(handle).is_ok_and(|stream| !stream.blocked.is_empty()));
        self.blocked.iter().find_map(|&handle| {
            let stream = self.streams.get_mut(handle).ok()?;
            let mut waited = CommandSet::default();
            // An event that has been destroyed holds nothing up.
            for event in stream.blocked.front()?.waits.iter().filter_map(|&event| self.events.get(event).ok()) {
                waited = waited.union(event.signalled?);
            }
            Some((handle, stream.blocked.pop_front()?, waited))
        })
    }
}
