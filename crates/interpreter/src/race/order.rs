//! The happens-before relation between work items.
//!
//! Work items are numbered so that each work-group and sub-group is a range. Each group counts its own time, which
//! advances at every synchronisation. So one [`Fact`] describes a barrier, however many work items take part.

use crate::code::ExecutionScope;
use rspirv::spirv::{MemorySemantics, Scope};
use std::cmp::Reverse;
use std::sync::Arc;

/// Beyond this many, neighbouring facts are merged, which over-approximates the order.
const MAX_FACTS: usize = 24;

/// Everything that the work items `first..=last` did up to `time` happens before the holder of the fact.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Fact {
    pub first: u32,
    pub last: u32,
    /// Time starts at 1.
    pub time: u32,
}

impl Fact {
    #[inline]
    pub(crate) fn includes(self, item: u32) -> bool {
        self.first <= item && item <= self.last
    }

    #[inline]
    fn covers(self, item: u32, time: u32) -> bool {
        time <= self.time && self.includes(item)
    }

    fn implies(self, other: Fact) -> bool {
        self.covers(other.first, other.time) && other.last <= self.last
    }
}

/// Facts that were learnt through atomics.
#[derive(Debug, Clone, Default)]
pub(crate) struct Knowledge(Option<Arc<[Fact]>>);

impl Knowledge {
    fn facts(&self) -> &[Fact] {
        self.0.as_deref().unwrap_or_default()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub(crate) fn learn(&mut self, other: &Knowledge) {
        match (&self.0, &other.0) {
            (_, None) => {}
            (None, _) => self.clone_from(other),
            (Some(own), Some(others)) if Arc::ptr_eq(own, others) => {}
            (Some(_), Some(others)) => self.add(others),
        }
    }

    fn add(&mut self, new: &[Fact]) {
        let mut all = [self.facts(), new].concat();
        all.sort_unstable_by_key(|fact| (fact.first, Reverse(fact.last), Reverse(fact.time)));
        let mut kept: Vec<Fact> = Vec::with_capacity(all.len());
        for fact in all {
            if fact.time > 0 && !kept.last().is_some_and(|wider| wider.implies(fact)) {
                kept.push(fact);
            }
        }
        while kept.len() > MAX_FACTS {
            let gap_before = |&at: &usize| kept[at].first.saturating_sub(kept[at - 1].last);
            let closest = (1..kept.len()).min_by_key(gap_before).unwrap_or(1);
            let next = kept.remove(closest);
            let merged = &mut kept[closest - 1];
            merged.last = merged.last.max(next.last);
            merged.time = merged.time.max(next.time);
        }
        self.0 = Some(kept.into());
    }
}

/// A work item, and what happens before it in one kind of memory.
#[derive(Debug, Clone, Default)]
pub(crate) struct View {
    pub item: u32,
    pub group: Fact,
    pub sub_group: Fact,
    pub acquired: Knowledge,
}

impl View {
    /// Whether what `item` did at `time` happens before this work item's next access.
    #[inline]
    pub(crate) fn follows(&self, item: u32, time: u32) -> bool {
        item == self.item
            || self.group.covers(item, time)
            || self.sub_group.covers(item, time)
            || self.acquired.facts().iter().any(|fact| fact.covers(item, time))
    }
}

/// A barrier may order one of these and not the other.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Space {
    Local,
    Global,
}

/// The scope and the semantics of an atomic, a fence or a barrier.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Ordering {
    /// Whether it reaches beyond the work-group.
    pub is_wide: bool,
    semantics: MemorySemantics,
}

impl Ordering {
    const BOTH_WAYS: MemorySemantics = MemorySemantics::ACQUIRE_RELEASE.union(MemorySemantics::SEQUENTIALLY_CONSISTENT);

    pub(crate) fn new(scope: u64, semantics: u64) -> Ordering {
        // The scopes with lower numbers are wider.
        Ordering {
            is_wide: scope < Scope::Workgroup as u64,
            semantics: MemorySemantics::from_bits_truncate(semantics as u32),
        }
    }

    pub(crate) fn acquires(self) -> bool {
        self.semantics.intersects(Ordering::BOTH_WAYS | MemorySemantics::ACQUIRE)
    }

    pub(crate) fn releases(self) -> bool {
        self.semantics.intersects(Ordering::BOTH_WAYS | MemorySemantics::RELEASE)
    }

    pub(crate) fn orders(self, space: Space) -> bool {
        self.semantics.contains(match space {
            Space::Local => MemorySemantics::WORKGROUP_MEMORY,
            Space::Global => MemorySemantics::CROSS_WORKGROUP_MEMORY,
        })
    }
}

/// The facts that have been released to an atomic or by a fence.
#[derive(Debug, Clone, Default)]
pub(crate) struct Released {
    /// The facts that any work-group can acquire.
    wide: Knowledge,
    /// The facts that only the work-group whose first work item is `group` can acquire.
    narrow: Knowledge,
    group: u32,
}

impl Released {
    pub(crate) fn is_empty(&self) -> bool {
        self.wide.is_empty() && self.narrow.is_empty()
    }

    /// Adds what passes from `from` through an atomic of a work item in `group`.
    fn pass_on(&mut self, from: &Released, group: u32, is_wide: bool) {
        if self.group != group {
            self.narrow = Knowledge::default();
            self.group = group;
        }
        if from.group == group {
            self.narrow.learn(&from.narrow);
        }
        let target = if is_wide { &mut self.wide } else { &mut self.narrow };
        target.learn(&from.wide);
    }
}

/// One work item's happens-before state: a compressed vector clock.
#[derive(Default)]
pub(crate) struct Clock {
    /// Indexed by [`Space`].
    views: [View; 2],
    /// What its fences have released, and its atomic writes pass on.
    fenced: Released,
    /// What its relaxed atomic reads have observed from its own work-group. Its next acquire fence acquires that.
    observed_in_group: Knowledge,
    /// What they have observed from other work-groups. Only a fence of device scope acquires that.
    observed_across_groups: Knowledge,
}

impl Clock {
    pub(crate) fn new(view: View) -> Clock {
        Clock { views: [view.clone(), view], ..Clock::default() }
    }

    #[inline]
    pub(crate) fn view(&self, space: Space) -> &View {
        &self.views[space as usize]
    }

    /// Records a barrier or collective at `time`: what its scope did until then happens before what follows.
    pub(crate) fn synchronise(
        &mut self,
        scope: ExecutionScope,
        time: u32,
        shared: &Knowledge,
        orders: impl Fn(Space) -> bool,
    ) {
        for space in [Space::Local, Space::Global] {
            let view = &mut self.views[space as usize];
            view.acquired.clone_from(shared);
            if orders(space) {
                let fact = if scope == ExecutionScope::Group { &mut view.group } else { &mut view.sub_group };
                fact.time = time;
            }
        }
    }

    fn group(&self) -> u32 {
        self.views[0].group.first
    }

    pub(crate) fn has_fenced(&self) -> bool {
        !self.fenced.is_empty()
    }

    /// Everything that happens before the work item at this time, in either kind of memory.
    fn release(&self, time: u32, is_wide: bool) -> Released {
        let [local, global] = &self.views;
        let mut all = global.acquired.clone();
        let own = Fact { first: local.item, last: local.item, time };
        all.add(&[own, local.group, global.group, local.sub_group, global.sub_group]);
        let mut released = Released { group: self.group(), ..Released::default() };
        *(if is_wide { &mut released.wide } else { &mut released.narrow }) = all;
        released
    }

    fn acquire(&mut self, from: &Released, is_wide: bool) {
        let is_own_group = from.group == self.group();
        let [local, global] = &mut self.views;
        if is_wide || is_own_group {
            global.acquired.learn(&from.wide);
        }
        if is_own_group {
            global.acquired.learn(&from.narrow);
        }
        local.acquired.clone_from(&global.acquired);
    }

    /// The acquire half of a fence.
    pub(crate) fn acquire_observed(&mut self, ordering: Ordering) {
        if !ordering.acquires() || self.observed_in_group.is_empty() && self.observed_across_groups.is_empty() {
            return;
        }
        let [local, global] = &mut self.views;
        global.acquired.learn(&self.observed_in_group);
        if ordering.is_wide {
            global.acquired.learn(&self.observed_across_groups);
        }
        local.acquired.clone_from(&global.acquired);
    }

    /// The release half of a fence. The caller must then advance the group's time.
    pub(crate) fn release_to_fence(&mut self, ordering: Ordering, time: u32) {
        if ordering.releases() {
            let released = self.release(time, ordering.is_wide);
            self.fenced.pass_on(&released, self.group(), true);
        }
    }

    /// Handles an atomic read. `place` is what has been released to its address.
    pub(crate) fn read_from(&mut self, place: &Released, ordering: Ordering) {
        if ordering.acquires() {
            self.acquire(place, ordering.is_wide);
        } else if place.group == self.group() {
            self.observed_in_group.learn(&place.wide);
            self.observed_in_group.learn(&place.narrow);
        } else {
            self.observed_across_groups.learn(&place.wide);
        }
    }

    /// Handles an atomic write. The caller must then advance the group's time.
    pub(crate) fn write_to(&mut self, place: &mut Released, ordering: Ordering, time: u32) {
        place.pass_on(&self.fenced, self.group(), ordering.is_wide);
        if ordering.releases() {
            let released = self.release(time, ordering.is_wide);
            place.pass_on(&released, self.group(), ordering.is_wide);
            // Any barrier now hands this on, also one for local memory only. DPC++'s reductions count on that.
            self.acquire(&released, ordering.is_wide);
        }
    }
}
