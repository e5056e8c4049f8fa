//! Barriers and collectives: who takes part, and what each gets.

use super::Launch;
use super::group::Group;
use super::interpreter::State;
use super::item::Item;
use crate::code::{Action, Collective, ExecutionScope, Instruction, ScanKind};
use crate::math;
use crate::race::{Knowledge, Ordering, Space};
use crate::report::Violation;
use crate::word::Word;
use rspirv::spirv::Scope;
use std::ops::Range;

impl Group {
    /// Carries out a collective, if every lane is blocked. Returns whether it did.
    pub(crate) fn run_sub_group_collective(&mut self, launch: &Launch, lanes: Range<u32>) -> bool {
        let states = &self.states[lanes.start as usize..lanes.end as usize];
        if states.iter().any(|state| matches!(state, State::Ready | State::NeedsTurn)) {
            return false;
        }
        // Lanes that need no others go first, since they may be on their way to join those that do.
        self.run_collective(launch, lanes.clone(), ExecutionScope::ActiveLanes)
            || self.run_collective(launch, lanes, ExecutionScope::SubGroup)
    }

    /// Runs a work-group collective. Every work item must have ended, or be waiting for its group.
    pub(crate) fn run_group_collective(&mut self, launch: &Launch) {
        self.run_collective(launch, 0..launch.geometry.items, ExecutionScope::Group);
    }

    /// Of the work items blocked at a collective of this scope, releases those that are furthest behind.
    fn run_collective(&mut self, launch: &Launch, all: Range<u32>, scope: ExecutionScope) -> bool {
        let Some((leader, collective)) = self.least_advanced(launch, all.clone(), scope) else { return false };
        let (site, instruction) = (leader.last_site(), launch.kernel.instructions[leader.position.next as usize - 1]);
        let is_present = |item: &Item| item.last_site() == site;
        let slots = all.start as usize..all.end as usize;

        let absent = all.clone().find(|&index| !self.items[index as usize].as_deref().is_some_and(is_present));
        if let Some(absent) = absent.filter(|_| scope != ExecutionScope::ActiveLanes && !self.shared.has_aborted_item) {
            let first = self.shared.first;
            let violation = Violation::Divergence {
                scope,
                present: self.items[slots.clone()].iter().flatten().filter(|item| is_present(item)).count(),
                size: all.len(),
                absent: (first + absent, self.items[absent as usize].as_deref().map(Item::last_site)),
            };
            let leader = first + leader.index;
            self.shared.violations.add(leader, site, violation);
        }

        let mut members: Vec<&mut Item> = self.items[slots].iter_mut().flatten().map(Box::as_mut).collect();
        members.retain(|item| is_present(item));
        exchange(&mut members, all.start, collective.action, instruction);
        synchronise(&mut members, collective, instruction, self.shared.time);
        self.shared.tick();
        for member in members {
            self.states[member.index as usize] = State::Ready;
            for position in member.callers.iter_mut().chain([&mut member.position]) {
                position.furthest = 0;
            }
        }
        true
    }

    /// The first of the blocked work items that have made the least progress.
    fn least_advanced(&self, launch: &Launch, all: Range<u32>, scope: ExecutionScope) -> Option<(&Item, Collective)> {
        let mut found: Option<(&Item, Collective)> = None;
        for index in all {
            let State::Blocked(number) = self.states[index as usize] else { continue };
            let collective = launch.kernel.collectives[number as usize];
            let item = self.items[index as usize].as_deref()?;
            let is_behind =
                |other: &Item| item.last_site() != other.last_site() && item.progress().lt(other.progress());
            if collective.scope == scope && found.is_none_or(|(other, _)| is_behind(other)) {
                found = Some((item, collective));
            }
        }
        found
    }
}

fn operand(item: &Item, instruction: Instruction, number: usize) -> Word {
    item.registers[instruction.operands[number] as usize]
}

/// Gives each member its result. `first` is the work item in lane 0.
fn exchange(members: &mut [&mut Item], first: u32, action: Action, instruction: Instruction) {
    let results: Vec<Word> = match action {
        Action::Barrier | Action::Wait => return,
        Action::Shuffle => members.iter().map(|member| shuffled(members, member, first, instruction)).collect(),
        Action::Reduce { operation, width, identity, scan } => {
            let cluster_size = operand(members[0], instruction, 1).bits;
            let cluster = |item: &Item| u64::from(item.index - first).checked_div(cluster_size);
            let mut results = Vec::with_capacity(members.len());
            for cluster in members.chunk_by(|a, b| cluster(a) == cluster(b)) {
                let start = results.len();
                // The identity takes no part, since 0 would turn a sum of -0 into +0.
                let mut total = None;
                for value in cluster.iter().map(|member| operand(member, instruction, 0)) {
                    let with_own = total.map_or(value, |total| math::binary(operation, width, total, value));
                    let below_own = total.replace(with_own).unwrap_or(Word::new(identity));
                    results.push(if matches!(scan, ScanKind::Exclusive) { below_own } else { with_own });
                }
                if let (ScanKind::Reduce, Some(total)) = (scan, total) {
                    results[start..].fill(total);
                }
            }
            results
        }
    };
    for (member, result) in members.iter_mut().zip(results) {
        member.registers[instruction.to as usize] = result;
    }
}

/// The value of an absent lane is unspecified, and not uninitialised. As on CUDA, it is one's own.
fn shuffled(members: &[&mut Item], member: &Item, first: u32, instruction: Instruction) -> Word {
    let lane = operand(member, instruction, 1);
    let position = members.binary_search_by_key(&lane.bits, |other| u64::from(other.index - first));
    operand(position.map_or(member, |position| members[position]), instruction, 0)
}

/// All that any member has done now happens before what each does next.
fn synchronise(
    members: &mut [&mut Item],
    Collective { scope: execution_scope, action }: Collective,
    instruction: Instruction,
    time: u32,
) {
    let own_scope = if execution_scope == ExecutionScope::Group { Scope::Workgroup } else { Scope::Subgroup };
    let [scope, semantics] = [0, 1].map(|number| operand(members[0], instruction, number).bits);
    let ordering = matches!(action, Action::Barrier).then(|| Ordering::new(scope, semantics));
    // Within its scope, a barrier orders more than any fence.
    let fence = ordering.filter(|_| scope < own_scope as u64);

    let mut shared = Knowledge::default();
    for member in members.iter_mut() {
        if let Some(ordering) = ordering {
            member.clock.acquire_observed(ordering);
        }
        shared.learn(&member.clock.view(Space::Global).acquired);
    }
    for member in members {
        member.clock.synchronise(execution_scope, time, &shared, |space| {
            ordering.is_none_or(|ordering| ordering.orders(space))
        });
        if let Some(fence) = fence {
            member.clock.release_to_fence(fence, time);
        }
    }
}
