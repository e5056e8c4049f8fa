//! Which memory an instruction reads, writes or polls.

use super::flow::CallContext;
use super::graph::MemoryNode;
use imgtool_spirv::Id;
use imgtool_spirv::operation::{Atomic, GroupAction, Memory, Operation, Update};
use rspirv::spirv::OpenclStd100Op;

impl CallContext<'_, '_> {
    pub(crate) fn note_effects(&mut self, operation: &Operation) {
        match operation {
            Operation::Memory(Memory::Load(from)) => self.note_read(from.pointer, from.is_volatile),
            Operation::Memory(Memory::Store(to, _)) => self.note_write(to.pointer),
            Operation::Memory(Memory::Copy { to, from, .. }) => {
                self.note_read(from.pointer, from.is_volatile);
                self.note_write(to.pointer);
            }
            Operation::Atomic(atomic) => self.note_atomic(atomic),
            Operation::Group(group) => match group.action {
                GroupAction::Copy { to, from, .. } => {
                    self.note_read(from, false);
                    self.note_write(to);
                }
                GroupAction::BlockRead { pointer } => self.note_read(pointer, false),
                GroupAction::BlockWrite { pointer, .. } => self.note_write(pointer),
                _ => {}
            },
            Operation::OpenCl(function, arguments) => self.note_library(*function, arguments),
            _ => {}
        }
    }

    fn note_atomic(&mut self, atomic: &Atomic) {
        let polls = match atomic.update {
            Update::Load | Update::Exchange(_) | Update::CompareExchange { .. } => true,
            // OpenCL 1.x has no atomic load, so programs add 0.
            Update::Combine(_, operand) => self.module.integer(operand) == Some(0),
            Update::Store(_) | Update::Increment | Update::Decrement => false,
        };
        self.note_read(atomic.pointer, polls);
        if !matches!(atomic.update, Update::Load) {
            self.note_write(atomic.pointer);
        }
    }

    fn note_library(&mut self, function: OpenclStd100Op, arguments: &[Id]) {
        use OpenclStd100Op::{prefetch, printf, vload_half, vload_halfn, vloada_halfn, vloadn};

        let only_reads = matches!(function, prefetch | printf | vloadn | vload_half | vload_halfn | vloada_halfn);
        for &argument in arguments {
            if self.pointee(argument).is_none() {
                continue;
            }
            if only_reads { self.note_read(argument, false) } else { self.note_write(argument) }
        }
    }

    fn note_read(&mut self, pointer: Id, polls: bool) {
        self.walk.polls |= polls;
        if let Some(region) = self.region_behind(pointer) {
            region.is_read = true;
            region.is_polled |= polls;
        }
    }

    fn note_write(&mut self, pointer: Id) {
        if let Some(region) = self.region_behind(pointer) {
            region.is_written = true;
        }
    }

    fn region_behind(&mut self, pointer: Id) -> Option<&mut MemoryNode> {
        let place = self.value(pointer)?;
        Some(self.walk.graph.region_mut(place))
    }
}
