//! One work-group, whose work items take turns in a fixed order.

use super::Launch;
use super::interpreter::{QUANTUM, Running, State};
use super::item::{Item, Releases, Shared};
use crate::memory::Extent;
use crate::report::Violation;
use std::hash::{DefaultHasher, Hash, Hasher};

/// A group runs for about so many instructions before its writes are committed.
const SLICE: i64 = 1 << 22;
/// The instructions charged for resuming a work item, since otherwise only loops and calls are charged.
const RESUME_COST: i64 = 64;
/// A sub-group runs this many collectives in a row. Then the next one runs, since this one may be waiting for it.
const MAX_REPEATS: u32 = 64;
/// The host bytes used for each byte of local memory, shadow state included.
const LOCAL_OVERHEAD: u64 = 12;

pub(super) struct Group {
    pub states: Vec<State>,
    /// The state of each work item that has started and not yet ended.
    pub items: Vec<Option<Box<Item>>>,
    /// The states of ended work items, for reuse. A kernel without barriers therefore needs only one.
    #[expect(clippy::vec_box, reason = "they go back into `items`")]
    spare: Vec<Box<Item>>,
    pub shared: Shared,
    /// The work item that runs next.
    cursor: u32,
    repeats: u32,
    unfinished: u32,
    cycle: Cycle,
}

/// Detects a repeating state with Brent's cycle-finding algorithm.
#[derive(Default)]
struct Cycle {
    states_seen: u64,
    saved: Option<u64>,
    is_found: bool,
}

impl Group {
    pub(super) fn new(launch: &Launch) -> Group {
        let size = launch.geometry.items as usize;
        Group {
            states: vec![State::Ended; size],
            items: std::iter::repeat_with(|| None).take(size).collect(),
            spare: Vec::new(),
            shared: Shared::new(launch),
            cursor: 0,
            repeats: 0,
            unfinished: 0,
            cycle: Cycle::default(),
        }
    }

    /// The approximate memory use of a group in bytes, if all its work items wait at once.
    pub(crate) fn footprint(launch: &Launch) -> u64 {
        let items = Item::footprint(launch).saturating_mul(launch.geometry.items.into());
        items.saturating_add(Extent::total(&launch.locals).saturating_mul(LOCAL_OVERHEAD))
    }

    /// Reuses this state for the start of another group.
    pub(crate) fn restart(&mut self, launch: &Launch, number: u32) {
        self.shared.restart(launch, number);
        self.states.fill(State::Ready);
        self.cursor = 0;
        self.repeats = 0;
        self.unfinished = launch.geometry.items;
    }

    pub(super) fn has_ended(&self) -> bool {
        self.unfinished == 0
    }

    /// Runs for a while, beside other groups. It stops early once its journal has `journal_limit` entries.
    pub(super) fn run(&mut self, launch: &Launch, journal_limit: usize) {
        let mut fuel = SLICE;
        while !self.has_ended() {
            while self.cursor < launch.geometry.items {
                if fuel <= 0 || self.shared.journal.len() >= journal_limit {
                    return;
                }
                fuel -= self.advance(launch);
            }
            self.cursor = 0;
            if self.states.contains(&State::NeedsTurn) {
                return;
            }
            if !self.states.contains(&State::Ready) {
                self.run_group_collective(launch);
            }
        }
    }

    /// Runs the work item at the cursor, and advances the cursor. Returns the number of instructions charged.
    fn advance(&mut self, launch: &Launch) -> i64 {
        let index = self.cursor;
        let instructions =
            if self.states[index as usize] == State::Ready { self.resume(launch, index, None) } else { 1 };
        self.cursor += 1;
        let sub_group = launch.geometry.sub_group(index);
        if self.cursor == sub_group.end {
            if self.run_sub_group_collective(launch, sub_group.clone()) && self.repeats < MAX_REPEATS {
                self.repeats += 1;
                self.cursor = sub_group.start;
            } else {
                self.repeats = 0;
            }
        }
        instructions
    }

    /// Runs a work item that is at an atomic on global memory. No other group may run, or have writes to commit.
    pub(crate) fn take_turn(&mut self, launch: &Launch, index: u32, releases: &mut Releases) {
        self.resume(launch, index, Some(releases));
    }

    fn resume(&mut self, launch: &Launch, index: u32, turn: Option<&mut Releases>) -> i64 {
        let item = self.items[index as usize].get_or_insert_with(|| {
            let mut item = self.spare.pop().unwrap_or_else(|| Box::new(Item::new(launch)));
            item.restart(launch, self.shared.first, index);
            item
        });
        let shared = &mut self.shared;
        let mut running = Running { launch, item, shared, turn, site: 0, fuel: QUANTUM, is_view_journaled: false };
        let state = running.run();
        let instructions = QUANTUM - running.fuel + RESUME_COST;
        self.states[index as usize] = state;
        if state == State::Ended {
            self.spare.extend(self.items[index as usize].take());
            self.unfinished -= 1;
        }
        instructions
    }

    /// Forgets the states that it has been in, since something else has changed.
    pub(crate) fn start_watching(&mut self) {
        self.cycle = Cycle::default();
        for item in self.items.iter_mut().flatten() {
            item.poll = None;
        }
    }

    /// Notes its state. Global memory must be as it was at [`Group::start_watching`].
    pub(super) fn watch(&mut self) {
        if self.cycle.is_found {
            return;
        }
        let mut hasher = DefaultHasher::new();
        (&self.states, self.cursor, self.repeats, &self.shared.local).hash(&mut hasher);
        for item in self.items.iter().flatten() {
            item.hash_state(&mut hasher);
        }
        let state = Some(hasher.finish());
        self.cycle.is_found = self.cycle.saved == state;
        self.cycle.states_seen += 1;
        if self.cycle.states_seen.is_power_of_two() {
            self.cycle.saved = state;
        }
    }

    /// Whether its states form a cycle, which only a change of global memory can break.
    pub(crate) fn is_stuck(&self) -> bool {
        self.cycle.is_found
    }

    pub(super) fn polls(&self) -> bool {
        self.items.iter().flatten().any(|item| item.poll.is_some())
    }

    /// Blames the first work item that polls an atomic, or else the first that is not merely waiting for it.
    pub(crate) fn report_deadlock(&mut self) {
        let rank = |item: &&Item| (item.poll.is_none(), self.states[item.index as usize] != State::Ready);
        let Some(item) = self.items.iter().flatten().map(Box::as_ref).min_by_key(rank) else { return };
        let next_site = item.position.base.wrapping_add(item.position.next);
        let site = item.poll.map_or(next_site, |(site, _)| site);
        let violation = Violation::Deadlock(item.poll.map(|(_, address)| address));
        self.shared.violations.add(self.shared.first + item.index, site, violation);
    }
}
