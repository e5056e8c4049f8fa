//! The commands that have run, but that the host has not waited for. Whatever else touches their bytes may race with them.

use crate::driver::Driver;
use crate::host::heap::HeapEffect;
use crate::host::stack::Stack;
use crate::launch::Launch;
use crate::log::{Finding, Location};
use crate::order::{CommandSet, WINDOW};
use imgtool_base::names::brief;
use imgtool_base::prose::counted;
use imgtool_device::emulator::Role;
use imgtool_device::{Access, FindingKind};
use imgtool_interpreter::{Footprint, GlobalMemory};
use std::cell::LazyCell;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

/// The accesses of one instruction of a kernel to one buffer, or one side of a copy or a fill.
pub(crate) struct MemoryAccess {
    pub access: Access,
    pub writes: bool,
    /// The addresses, sorted and disjoint. There is at least one.
    pub ranges: Vec<Range<u64>>,
    /// Set for a kernel. Its ranges have been moved out.
    pub footprint: Option<Footprint>,
}

impl MemoryAccess {
    pub(crate) fn start(&self) -> u64 {
        self.ranges[0].start
    }

    /// The first addresses that are also among these, which are sorted and disjoint too.
    fn overlap(&self, others: &[Range<u64>]) -> Option<Range<u64>> {
        let (mut ours, mut theirs) = (&self.ranges[..], others);
        loop {
            let start = theirs.first()?.start;
            ours = &ours[ours.partition_point(|range| range.end <= start)..];
            let common = start.max(ours.first()?.start)..ours[0].end.min(theirs[0].end);
            if !common.is_empty() {
                return Some(common);
            }
            std::mem::swap(&mut ours, &mut theirs);
        }
    }
}

pub(crate) enum Operation {
    Launch(Arc<Launch>),
    /// Has "copy" or "fill".
    Transfer(&'static str),
}

/// A command that touches memory, and has run.
pub(crate) struct ExecutedCommand {
    pub operation: Operation,
    pub submitted: Arc<Stack>,
    pub accesses: Vec<MemoryAccess>,
    pub heap: Vec<HeapEffect>,
}

impl ExecutedCommand {
    /// The code that made an access to these addresses.
    fn location(&self, accessed: &MemoryAccess, addresses: &Range<u64>) -> Location {
        let (Operation::Launch(launch), Some(footprint)) = (&self.operation, &accessed.footprint) else {
            return Location::Host(Arc::clone(&self.submitted));
        };
        let mut event = launch.code.compiled.event(footprint, &launch.grid);
        if footprint.sample.end <= addresses.start || addresses.end <= footprint.sample.start {
            event.work_item.clear();
        }
        Location::Device { kernel: Arc::clone(&launch.code.name), event }
    }

    /// A finding about an access of this command to these addresses.
    pub(crate) fn finding(
        &self,
        kind: FindingKind,
        message: String,
        accessed: &MemoryAccess,
        addresses: &Range<u64>,
    ) -> Finding {
        Finding::new(kind, message, self.location(accessed, addresses)).with(Role::Submitted, &self.submitted)
    }

    /// Adds an access of this command to a finding, as the other one of a race.
    fn add_as_other(&self, mut finding: Finding, accessed: &MemoryAccess, addresses: &Range<u64>) -> Finding {
        finding.related.push((Role::Other, self.location(accessed, addresses)));
        match self.operation {
            Operation::Launch(_) => finding.with(Role::OtherSubmitted, &self.submitted),
            Operation::Transfer(_) => finding,
        }
    }

    /// Such as "read of 4 bytes", or "a copy's write of 64 bytes".
    pub(crate) fn describe(&self, accessed: &MemoryAccess) -> String {
        let size = |range: &Range<u64>| counted((range.end - range.start) as usize, "byte");
        match (&self.operation, &accessed.footprint) {
            (Operation::Transfer(name), _) => {
                format!("a {name}'s {} of {}", accessed.access, size(&accessed.ranges[0]))
            }
            (_, footprint) => {
                format!("{} of {}", accessed.access, size(footprint.as_ref().map_or(&(0..0), |it| &it.sample)))
            }
        }
    }

    /// Such as "a write by the kernel Scale".
    fn describe_as_other(&self, accessed: &MemoryAccess) -> String {
        let access =
            if accessed.access == Access::Atomic { "an atomic".to_owned() } else { format!("a {}", accessed.access) };
        match &self.operation {
            Operation::Launch(launch) => format!("{access} by the kernel {}", brief(&launch.code.name)),
            Operation::Transfer(name) => format!("{access} by a {name}"),
        }
    }

    /// The accesses of this command that conflict with one to these addresses, and where.
    fn conflicts<'c>(
        &'c self,
        ranges: &'c [Range<u64>],
        access: Access,
        writes: bool,
    ) -> impl Iterator<Item = (&'c MemoryAccess, Range<u64>)> {
        let may_conflict = move |accessed: &&MemoryAccess| {
            (accessed.writes || writes) && !(accessed.access == Access::Atomic && access == Access::Atomic)
        };
        self.accesses.iter().filter(may_conflict).filter_map(|accessed| Some((accessed, accessed.overlap(ranges)?)))
    }
}

#[derive(Default)]
pub(crate) struct InFlight {
    /// The oldest comes first, and each has its number.
    commands: VecDeque<(u64, ExecutedCommand)>,
    last_number: u64,
}

impl InFlight {
    pub(crate) fn has_any_of(&self, past: CommandSet) -> bool {
        self.commands.iter().any(|&(number, _)| past.contains(number))
    }

    /// The commands that do not happen before some point, the newest first.
    fn unordered(&self, before: CommandSet) -> impl Iterator<Item = &ExecutedCommand> {
        self.commands.iter().rev().filter(move |&&(number, _)| !before.contains(number)).map(|(_, command)| command)
    }

    /// The accesses of those commands that conflict with one to these addresses, and where.
    fn races<'c>(
        &'c self,
        before: CommandSet,
        ranges: &'c [Range<u64>],
        access: Access,
        writes: bool,
    ) -> impl Iterator<Item = (&'c ExecutedCommand, &'c MemoryAccess, Range<u64>)> {
        self.unordered(before).flat_map(move |command| {
            command.conflicts(ranges, access, writes).map(move |(other, common)| (command, other, common))
        })
    }

    /// The buffers in which any read would have to be checked against an unordered command.
    pub(crate) fn written_buffers(&self, before: CommandSet) -> Vec<u64> {
        let accesses = self.unordered(before).flat_map(|command| &command.accesses);
        accesses.filter(|accessed| accessed.writes).map(|accessed| GlobalMemory::start_of(accessed.start())).collect()
    }
}

impl Driver {
    /// Checks a command that has just run against those that nothing orders before it. Returns whether it found a new race.
    pub(crate) fn report_races(&mut self, command: &ExecutedCommand, before: CommandSet) -> bool {
        let mut has_found = false;
        for accessed in &command.accesses {
            let races = self.in_flight.races(before, &accessed.ranges, accessed.access, accessed.writes);
            has_found |= self.log.report_first(races.map(|(earlier, other, common)| {
                let message = format!(
                    "data race: {} at {}, and {}, with no dependency to order them",
                    command.describe(accessed),
                    self.allocations.byte(common.start),
                    earlier.describe_as_other(other)
                );
                let finding = command.finding(FindingKind::Race, message, accessed, &common);
                self.allocations.explain(earlier.add_as_other(finding, other, &common), common.start)
            }));
        }
        has_found
    }

    /// Keeps a command until the host has waited for it. Returns what happens before its end.
    pub(crate) fn keep_in_flight(&mut self, command: ExecutedCommand, before: CommandSet) -> CommandSet {
        self.in_flight.last_number += 1;
        let number = self.in_flight.last_number;
        // The guards of the new command come first, so that pages that both need are not unprotected in between.
        self.guards.add(number, &command.accesses, &self.allocations);
        if self.in_flight.commands.front().is_some_and(|(oldest, _)| oldest + WINDOW <= number)
            && let Some((oldest, command)) = self.in_flight.commands.pop_front()
        {
            self.retire(oldest, command);
        }
        self.in_flight.commands.push_back((number, command));
        before.union(CommandSet::of(number))
    }

    /// Completes the commands that the host has waited for.
    pub(crate) fn complete(&mut self, is_complete: impl Fn(u64) -> bool) {
        for _ in 0..self.in_flight.commands.len() {
            match self.in_flight.commands.pop_front() {
                Some((number, command)) if is_complete(number) => self.retire(number, command),
                other => self.in_flight.commands.extend(other),
            }
        }
    }

    /// Lets the allocation at this address be freed although commands in flight use it.
    pub(crate) fn forget_accesses_to(&mut self, address: u64) {
        for (number, command) in &mut self.in_flight.commands {
            let gone = Vec::from_iter(
                command.accesses.extract_if(.., |accessed| GlobalMemory::start_of(accessed.start()) == address),
            );
            self.guards.remove(*number, &gone, &self.allocations);
        }
    }

    fn retire(&mut self, number: u64, mut command: ExecutedCommand) {
        self.guards.remove(number, &command.accesses, &self.allocations);
        for effect in command.heap.drain(..) {
            effect.settle(&command.submitted, &mut self.log);
        }
    }

    /// Lets the copies in flight take effect on the heap, if a new copy depends on what they do at these addresses.
    pub(crate) fn settle_heap(&mut self, ranges: &[Range<u64>], writes: bool) {
        let commands = &mut self.in_flight.commands;
        let is_needed = |command: &ExecutedCommand| {
            !command.heap.is_empty() && command.conflicts(ranges, Access::Read, writes).next().is_some()
        };
        let Some(last) = commands.iter().rposition(|(_, command)| is_needed(command)) else { return };
        for (_, command) in commands.range_mut(..=last) {
            for effect in command.heap.drain(..) {
                effect.settle(&command.submitted, &mut self.log);
            }
        }
    }

    /// Reports the commands in flight that use memory which is being freed or unmapped, and forgets those accesses.
    pub(crate) fn end_lifetime(&mut self, addresses: Range<u64>, freed: &Arc<Stack>) {
        let Some(allocation) = self.allocations.near(addresses.start) else { return };
        let addresses = std::slice::from_ref(&addresses);
        for (number, command) in &mut self.in_flight.commands {
            self.log.report_first(command.conflicts(addresses, Access::Write, true).map(|(accessed, common)| {
                let access = command.describe(accessed);
                let message = format!("{access} in {allocation} that was freed before anything waited for it");
                let finding = command.finding(FindingKind::UseAfterFree, message, accessed, &common);
                allocation.explain(finding.with(Role::Freed, freed), Some(common.start))
            }));

            let gone =
                Vec::from_iter(command.accesses.extract_if(.., |accessed| accessed.overlap(addresses).is_some()));
            self.guards.remove(*number, &gone, &self.allocations);
        }
    }

    /// Reports an access of the host that conflicts with a command in flight.
    pub(crate) fn check_host_access(
        &mut self,
        addresses: Range<u64>,
        access: Access,
        stack: impl FnOnce() -> Arc<Stack>,
    ) {
        let ranges = std::slice::from_ref(&addresses);
        let stack = LazyCell::new(stack);
        let races = self.in_flight.races(CommandSet::default(), ranges, access, access == Access::Write);
        self.log.report_first(races.map(|(command, other, common)| {
            let message = format!(
                "data race: the host's {access} at {}, and {} that it has not waited for",
                self.allocations.byte(common.start),
                command.describe_as_other(other)
            );
            let finding = Finding::new(FindingKind::Race, message, Location::Host(Arc::clone(&stack)));
            self.allocations.explain(command.add_as_other(finding, other, &common), common.start)
        }));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interleaved_ranges_overlap_only_where_they_share_a_byte() {
        let accessed =
            MemoryAccess { access: Access::Read, writes: false, ranges: vec![0..4, 8..12, 16..20], footprint: None };
        assert_eq!(accessed.overlap(&[4..8, 12..16, 20..24]), None);
        assert_eq!(accessed.overlap(&[4..8, 12..17]), Some(16..17));
        assert_eq!(accessed.overlap(&[]), None);
    }
}
