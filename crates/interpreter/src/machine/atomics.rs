//! Atomics and fences. Their values are sequentially consistent, but they order only what they ask to.

use super::access::{Home, Place};
use super::interpreter::{QUANTUM, Running, State};
use crate::code::{Atomic, Content, Instruction, SINK, Update};
use crate::math;
use crate::memory::Effect;
use crate::race::{Mode, Ordering};
use crate::word::{Width, Word};
use imgtool_device::finding::Access;

/// An atomic that changes nothing may be part of a spin loop, so a few of them use up a work item's quantum.
const POLL_COST: i64 = QUANTUM / 16;

impl Running<'_, '_> {
    /// Returns the old value.
    pub(super) fn atomic(
        &mut self,
        instruction: &Instruction,
        atomic: Atomic,
        ordering: Ordering,
        operands: [Word; 3],
    ) -> Result<Word, State> {
        let Atomic { update, size, .. } = atomic;
        let [pointer, value, expected] = operands;
        let Some(place) = self.locate(pointer, 0, size.into(), Access::Atomic) else { return Ok(Word::ZERO) };
        if !self.check_alignment(place.address, size.ilog2() as u8, Access::Atomic) {
            return Ok(Word::ZERO);
        }
        let (reading, writing) = if ordering.is_wide {
            (Mode::AtomicRead, Mode::AtomicWrite)
        } else {
            (Mode::NarrowRead, Mode::NarrowWrite)
        };
        let releases = ordering.releases() || self.item.clock.has_fenced();

        if let (Home::Global(buffer), None) = (place.home, &self.turn) {
            // If nothing depends on the old value, the update is deferred in the journal, and the group runs on.
            let Update::Combine(operation) = update else { return Err(State::NeedsTurn) };
            if instruction.to != SINK || releases || ordering.acquires() {
                return Err(State::NeedsTurn);
            }
            self.check_operand(place, size, value);
            self.note(buffer, place.address, size, writing, Effect::Combine(operation), value.bits);
            return Ok(Word::ZERO);
        }

        let old = self.peek(place, size);
        let new = match update {
            Update::Load => None,
            Update::Store | Update::Exchange => Some(value),
            Update::CompareExchange => (old.bits == expected.bits).then_some(value),
            Update::Combine(operation) => Some(math::binary(operation, Width::of_bytes(size), old, value)),
        };
        if !matches!(update, Update::Store) {
            self.acquire_from(place, ordering);
        }
        if let Some(new) = new {
            self.check_operand(place, size, value);
            self.write(place, size, writing, new);
            if releases {
                self.release_to(place, ordering);
            }
        } else {
            self.read(place, size, reading);
        }
        if instruction.to != SINK && new.is_none_or(|new| new.bits == old.bits) {
            self.item.poll = Some((self.site, place.address));
            self.fuel -= POLL_COST;
        }
        Ok(old)
    }

    fn check_operand(&mut self, place: Place, size: u8, value: Word) {
        if !value.is_initialised() {
            self.check_content(place, size, Content::Value, value, Access::Atomic);
        }
    }

    fn acquire_from(&mut self, place: Place, ordering: Ordering) {
        let releases = match (place.home, &self.turn) {
            (Home::Global(_), Some(global)) => global,
            _ => &self.shared.releases,
        };
        if let Some(released) = releases.get(&place.address) {
            self.item.clock.read_from(released, ordering);
            self.is_view_journaled = false;
        }
    }

    fn release_to(&mut self, place: Place, ordering: Ordering) {
        let releases = match (place.home, &mut self.turn) {
            (Home::Global(_), Some(global)) => global,
            (Home::Local(_), _) => &mut self.shared.releases,
            _ => return,
        };
        self.item.clock.write_to(releases.entry(place.address).or_default(), ordering, self.shared.time);
        self.shared.tick();
        self.is_view_journaled = false;
    }

    pub(super) fn fence(&mut self, ordering: Ordering) {
        self.item.clock.acquire_observed(ordering);
        self.item.clock.release_to_fence(ordering, self.shared.time);
        self.shared.tick();
        self.is_view_journaled = false;
    }
}
