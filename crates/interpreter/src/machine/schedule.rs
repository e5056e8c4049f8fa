//! The order in which work-groups run, which does not depend on the number of threads.
//!
//! A fixed number of groups is resident. In each round they run side by side, their journals are committed, and then
//! those that are at an atomic on global memory go on one at a time.

use super::Launch;
use super::group::Group;
use super::interpreter::State;
use super::item::Releases;
use crate::memory::{Journal, Ledger};
use crate::report::Violations;
use imgtool_base::limits::MIB;
use rayon::prelude::*;
use std::time::Instant;

/// The target number of resident work items, within the bounds on the groups' number and memory.
const RESIDENT_ITEMS: u32 = 16_384;
const FEWEST_RESIDENT: u32 = 64;
const MOST_RESIDENT: u32 = 1024;
const RESIDENT_BYTES: u64 = 256 * MIB;
/// The entries of all journals together.
const JOURNAL_ENTRIES: usize = 1 << 20;
/// The approximate bytes used to track what has been released to one atomic.
const RELEASE_BYTES: u64 = 256;
/// After this many rounds that changed nothing, the groups are checked for a cycle of states.
const IDLE_ROUNDS: u32 = 4;

pub(crate) struct Limits {
    pub deadline: Option<Instant>,
    /// The limit on memory in bytes, not counting the buffers.
    pub memory: u64,
}

/// Is notified of a launch's progress while it runs.
pub(crate) trait Observer {
    fn progress(&mut self, groups_done: u32, groups: u32);
    fn print(&mut self, text: &str);
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ending {
    /// Every work item has ended, or never will.
    Done,
    Timeout,
    OutOfMemory,
    Recursion,
}

struct Schedule<'s> {
    launch: &'s Launch<'s>,
    limits: Limits,
    ledger: Ledger<'s>,
    releases: Releases,
    /// The resident groups, in the order of their numbers.
    resident: Vec<Group>,
    capacity: u64,
    /// Groups that have ended, whose allocations are reused.
    spare: Vec<Group>,
    started: u32,
    idle_rounds: u32,
    has_aborted_item: bool,
}

pub(crate) fn run(launch: &Launch, limits: Limits, observer: &mut dyn Observer) -> (Ending, Violations) {
    let wanted = (RESIDENT_ITEMS / launch.geometry.items).clamp(FEWEST_RESIDENT, MOST_RESIDENT);
    let room = RESIDENT_BYTES.min(limits.memory / 2) / Group::footprint(launch);
    let usual_capacity = room.clamp(1, wanted.min(launch.geometry.groups).max(1).into());
    let mut schedule = Schedule {
        launch,
        ledger: Ledger::new(launch.memory, launch.counts_same_values, limits.memory),
        limits,
        releases: Releases::default(),
        resident: Vec::new(),
        capacity: if launch.is_cooperative { launch.geometry.groups.into() } else { usual_capacity },
        spare: Vec::new(),
        started: 0,
        idle_rounds: 0,
        has_aborted_item: false,
    };
    let ending = schedule.run(observer);

    let mut violations = Violations::default();
    let of_groups = schedule.resident.into_iter().chain(schedule.spare).map(|group| group.shared.violations);
    for others in of_groups.chain(schedule.ledger.into_violations()) {
        violations.merge(others);
    }
    (ending, violations)
}

impl Limits {
    fn is_overdue(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() > deadline)
    }
}

impl Schedule<'_> {
    fn run(&mut self, observer: &mut dyn Observer) -> Ending {
        let groups = self.launch.geometry.groups;
        loop {
            if self.size(self.capacity) > self.limits.memory {
                return Ending::OutOfMemory;
            }
            self.admit();
            if self.resident.is_empty() {
                return Ending::Done;
            }
            if self.limits.is_overdue() {
                return Ending::Timeout;
            }
            let has_changed = self.run_side_by_side() | self.take_turns();
            for group in &mut self.resident {
                observer.print(&std::mem::take(&mut group.shared.output));
                self.has_aborted_item |= group.shared.has_aborted_item;
                if group.shared.has_recursed {
                    return Ending::Recursion;
                }
            }
            let before = self.resident.len();
            self.spare.extend(self.resident.extract_if(.., |group| group.has_ended()));
            observer.progress(self.started - self.resident.len() as u32, groups);

            if has_changed || self.resident.len() < before {
                self.idle_rounds = 0;
            } else if !self.limits.is_overdue() && self.is_deadlocked() {
                self.report_deadlock();
                return Ending::Done;
            }
        }
    }

    /// The memory use in bytes with this many resident groups.
    fn size(&self, groups: u64) -> u64 {
        let known = self.ledger.size() + RELEASE_BYTES * self.releases.len() as u64;
        Group::footprint(self.launch).saturating_mul(groups).saturating_add(known)
    }

    fn admit(&mut self) {
        while (self.resident.len() as u64) < self.capacity && self.started < self.launch.geometry.groups {
            let mut group = self.spare.pop().unwrap_or_else(|| Group::new(self.launch));
            group.restart(self.launch, self.started);
            self.resident.push(group);
            self.started += 1;
        }
    }

    /// Returns whether global memory has changed.
    fn run_side_by_side(&mut self) -> bool {
        let (launch, limits) = (self.launch, &self.limits);
        let journal_limit = (JOURNAL_ENTRIES / self.resident.len()).clamp(1, JOURNAL_ENTRIES / 16);
        self.resident.par_iter_mut().for_each(|group| {
            if !limits.is_overdue() {
                group.run(launch, journal_limit);
            }
        });
        let journals: Vec<&Journal> = self.resident.iter().map(|group| &group.shared.journal).collect();
        let has_changed = self.ledger.commit(&journals);
        for group in &mut self.resident {
            group.shared.journal.clear();
        }
        has_changed
    }

    /// Returns whether global memory has changed.
    fn take_turns(&mut self) -> bool {
        let mut has_changed = false;
        for group in &mut self.resident {
            let mut next = group.states.iter().position(|state| *state == State::NeedsTurn);
            while let Some(index) = next {
                group.take_turn(self.launch, index as u32, &mut self.releases);
                next = (index + 1..group.states.len()).find(|&later| group.states[later] == State::NeedsTurn);
                if next.is_none() || group.shared.journal.len() > JOURNAL_ENTRIES / 16 {
                    has_changed |= self.ledger.commit(&[&group.shared.journal]);
                    group.shared.journal.clear();
                }
                if self.limits.is_overdue() {
                    return true;
                }
            }
        }
        has_changed
    }

    /// Is called after a round that changed nothing. If the groups may be waiting for later ones, it admits those.
    fn is_deadlocked(&mut self) -> bool {
        self.idle_rounds = self.idle_rounds.saturating_add(1);
        if self.idle_rounds <= IDLE_ROUNDS {
            if self.idle_rounds == IDLE_ROUNDS {
                self.resident.iter_mut().for_each(Group::start_watching);
            }
            return false;
        }
        self.resident.par_iter_mut().for_each(Group::watch);
        let may_wait = self.resident.iter().all(|group| group.is_stuck() || group.polls());
        let groups = self.launch.geometry.groups;
        let larger = (2 * self.capacity).min(groups.into());
        if may_wait && self.started < groups && self.size(larger) <= self.limits.memory / 2 {
            self.capacity = larger;
            self.idle_rounds = 0;
            return false;
        }
        self.resident.iter().all(Group::is_stuck)
    }

    fn report_deadlock(&mut self) {
        if !self.has_aborted_item {
            self.resident.iter_mut().for_each(Group::report_deadlock);
        }
    }
}
