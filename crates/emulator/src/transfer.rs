//! Copies and fills.

use crate::driver::Driver;
use crate::handles::Handle;
use crate::host::heap::{self, HeapEffect};
use crate::host::stack::Stack;
use crate::in_flight::{ExecutedCommand, MemoryAccess, Operation};
use crate::log::Finding;
use crate::order::CommandSet;
use imgtool_device::emulator::Counter;
use imgtool_device::{Access, FindingKind};
use imgtool_interpreter::GlobalMemory;
use std::ops::Range;
use std::sync::Arc;

pub(crate) enum Transfer {
    /// Copies `size` bytes for each pair of a destination and a source. There are several for a rectangle.
    Copy {
        rows: Vec<[u64; 2]>,
        size: u64,
    },
    Fill {
        address: u64,
        size: u64,
        pattern: Vec<u8>,
    },
}

/// The accesses of `size` bytes at each of these addresses, of which there is at least one.
fn memory_access(access: Access, starts: impl Iterator<Item = u64>, size: u64) -> MemoryAccess {
    let mut ranges = Vec::from_iter(starts.map(|start| start..start.saturating_add(size)));
    imgtool_interpreter::merge_ranges(&mut ranges);
    MemoryAccess { access, writes: access == Access::Write, ranges, footprint: None }
}

fn is_on_heap(address: u64) -> bool {
    !GlobalMemory::is_reserved(address)
}

impl Transfer {
    fn name_and_accesses(&self) -> (&'static str, Vec<MemoryAccess>) {
        match *self {
            Transfer::Copy { ref rows, size } if size > 0 && !rows.is_empty() => {
                let side = |access, side: usize| memory_access(access, rows.iter().map(|row| row[side]), size);
                ("copy", vec![side(Access::Read, 1), side(Access::Write, 0)])
            }
            Transfer::Fill { address, size, .. } if size > 0 => {
                ("fill", vec![memory_access(Access::Write, [address].into_iter(), size)])
            }
            _ => ("", Vec::new()),
        }
    }
}

impl Driver {
    /// One that is out of bounds is reported and skipped. Returns what happens before its end.
    pub(crate) fn transfer(
        &mut self,
        transfer: &Transfer,
        submitted: &Arc<Stack>,
        context: Handle,
        before: CommandSet,
    ) -> CommandSet {
        self.log.count(Counter::Uses);
        let (name, accesses) = transfer.name_and_accesses();
        let operation = Operation::Transfer(name);
        let mut command = ExecutedCommand { operation, submitted: Arc::clone(submitted), accesses, heap: Vec::new() };

        let findings =
            Vec::from_iter(command.accesses.iter().filter_map(|accessed| self.check_bounds(&command, accessed)));
        if command.accesses.is_empty() || !findings.is_empty() {
            findings.into_iter().for_each(|finding| _ = self.log.report(finding));
            return before;
        }
        self.check_owners(&command, context);
        self.report_races(&command, before);
        for accessed in command.accesses.iter().filter(|accessed| is_on_heap(accessed.start())) {
            self.settle_heap(&accessed.ranges, accessed.writes);
        }
        if let Err(addresses) = self.move_bytes(transfer, &mut command.heap) {
            let accessed = command
                .accesses
                .iter()
                .rfind(|accessed| accessed.start() <= addresses.start)
                .unwrap_or(&command.accesses[0]);
            let message =
                format!("{} at {:#x}, where the process has no memory", command.describe(accessed), addresses.start);
            self.log.report(command.finding(FindingKind::InvalidPointer, message, accessed, &addresses));
            return before;
        }
        self.keep_in_flight(command, before)
    }

    fn check_bounds(&self, command: &ExecutedCommand, accessed: &MemoryAccess) -> Option<Finding> {
        let start = accessed.start();
        let is_outside =
            |range: &&Range<u64>| self.memory.bytes(range.start, (range.end - range.start) as usize).is_none();
        let range = accessed.ranges.iter().find(is_outside).filter(|_| !is_on_heap(start))?;
        let access = command.describe(accessed);
        let (kind, message) = match self.allocations.near(start) {
            Some(allocation) if allocation.freed.is_some() => {
                (FindingKind::UseAfterFree, format!("{access} in {allocation} that was freed"))
            }
            None if self.memory.buffer(start).is_none() => {
                (FindingKind::InvalidPointer, format!("{access} at {start:#x}, which is in no allocation"))
            }
            _ => (
                FindingKind::OutOfBounds,
                format!("{access} at {} does not fit there", self.allocations.byte(range.start)),
            ),
        };
        Some(self.allocations.explain(command.finding(kind, message, accessed, range), range.start))
    }

    /// Fails with the addresses on the heap that the process does not have.
    fn move_bytes(&mut self, transfer: &Transfer, effects: &mut Vec<HeapEffect>) -> Result<(), Range<u64>> {
        match *transfer {
            Transfer::Copy { ref rows, size } => {
                rows.iter().try_for_each(|&[to, from]| self.copy_row(to, from, size, effects))
            }
            Transfer::Fill { address, size, ref pattern } => self.write_row(address, size, effects, |bytes| {
                match pattern[..] {
                    [byte] => bytes.fill(byte),
                    _ => {
                        bytes.chunks_mut(pattern.len()).for_each(|chunk| chunk.copy_from_slice(&pattern[..chunk.len()]))
                    }
                }
                Ok(())
            }),
        }
    }

    fn copy_row(&mut self, to: u64, from: u64, size: u64, effects: &mut Vec<HeapEffect>) -> Result<(), Range<u64>> {
        if is_on_heap(from) {
            let mut source = None;
            self.write_row(to, size, effects, |bytes| {
                heap::read(from, bytes).ok_or(from..from + size)?;
                source = Some(HeapEffect::source(from, bytes));
                Ok(())
            })?;
            // The source is checked before the destination is written, since they may overlap.
            effects.splice(..0, source);
        } else if is_on_heap(to) {
            let bytes = self.memory.bytes(from, size as usize).unwrap_or_default().to_vec();
            effects.push(HeapEffect::destination(to, bytes).ok_or(to..to + size)?);
        } else {
            self.memory.copy(to, from, size as usize);
        }
        Ok(())
    }

    fn write_row(
        &mut self,
        to: u64,
        size: u64,
        effects: &mut Vec<HeapEffect>,
        produce: impl FnOnce(&mut [u8]) -> Result<(), Range<u64>>,
    ) -> Result<(), Range<u64>> {
        if let Some(bytes) = self.memory.overwrite(to, size as usize) {
            return produce(bytes);
        }
        let addresses = to..to.saturating_add(size);
        // This comes before the bytes are allocated, since a wrong size may be huge.
        heap::read(addresses.end - 1, &mut [0]).ok_or(addresses.clone())?;
        let mut bytes = vec![0; size as usize];
        produce(&mut bytes)?;
        effects.push(HeapEffect::destination(to, bytes).ok_or(addresses)?);
        Ok(())
    }
}
