//! What a work item has to itself, and what it shares with its group.

use super::Launch;
use crate::address::{ObjectId, Region};
use crate::code::Site;
use crate::memory::{Extent, Journal, Scratch};
use crate::race::{Clock, Fact, Knowledge, PAGE_SIZE, Page, Released, View};
use crate::report::Violations;
use crate::word::Word;
use foldhash::HashMap;
use std::hash::{Hash, Hasher};

/// What has been released to each atomic, by its address.
pub(super) type Releases = HashMap<u64, Released>;

/// How far a work item has come in one function.
#[derive(Debug, Clone, Copy, Default, Hash)]
pub(super) struct Position {
    pub next: u32,
    /// What to add to an instruction's number to get its site.
    pub base: u32,
    /// The end of the last loop that it has repeated since its last barrier or collective.
    pub furthest: u32,
}

pub(super) struct Item {
    /// The work item's index within its group.
    pub index: u32,
    pub position: Position,
    pub callers: Vec<Position>,
    pub registers: Vec<Word>,
    pub private: Scratch,
    pub clock: Clock,
    /// How many bytes of a long copy are done.
    pub copied: u64,
    /// The last atomic that changed nothing, and its address.
    pub poll: Option<(Site, u64)>,
    pub has_failed_assert: bool,
}

impl Item {
    pub(super) fn new(launch: &Launch) -> Item {
        Item {
            index: 0,
            position: Position::default(),
            callers: Vec::new(),
            registers: launch.registers.clone(),
            private: Scratch::new(&launch.privates),
            clock: Clock::default(),
            copied: 0,
            poll: None,
            has_failed_assert: false,
        }
    }

    /// The approximate memory use of a work item in bytes.
    pub(crate) fn footprint(launch: &Launch) -> u64 {
        let tables = size_of::<Item>() + size_of_val(&launch.registers[..]) + 4 * launch.privates.len();
        Extent::total(&launch.privates).saturating_mul(2).saturating_add(tables as u64)
    }

    /// Reuses this state for the start of another work item. The constants are still in their registers.
    pub(crate) fn restart(&mut self, launch: &Launch, first_of_group: u32, index: u32) {
        let Launch { kernel, geometry, .. } = launch;
        let all_of = |start, end| Fact { first: first_of_group + start, last: first_of_group + end - 1, time: 0 };
        let sub_group = geometry.sub_group(index);
        self.index = index;
        self.position =
            Position { next: kernel.start, base: kernel.entry().instructions.start.wrapping_neg(), furthest: 0 };
        self.callers.clear();
        self.clock = Clock::new(View {
            item: first_of_group + index,
            group: all_of(0, geometry.items),
            sub_group: all_of(sub_group.start, sub_group.end),
            acquired: Knowledge::default(),
        });
        self.poll = None;
        self.has_failed_assert = false;
    }

    /// The site of the instruction that it executed last.
    pub(crate) fn last_site(&self) -> Site {
        self.position.base.wrapping_add(self.position.next - 1)
    }

    /// Orders work items by how far they have come. Those that are behind may still catch up with the others.
    pub(super) fn progress(&self) -> impl Iterator<Item = (u32, u32)> {
        self.callers.iter().chain([&self.position]).map(|at| (at.furthest.max(at.next), at.next))
    }

    /// Hashes all state that decides what the work item does next.
    pub(crate) fn hash_state(&self, hasher: &mut impl Hasher) {
        (&self.position, &self.callers, &self.registers, &self.private, self.copied).hash(hasher);
    }
}

/// What the work items of one group share.
#[derive(Default)]
pub(super) struct Shared {
    /// The number of its first work item.
    pub first: u32,
    pub id: [u64; 3],
    pub time: u32,
    pub local: Scratch,
    /// The race detector's records for local memory.
    pub pages: Vec<Page>,
    pub releases: Releases,
    pub journal: Journal,
    /// The stray pointers that lie in memory, by their address and, if that is private, their work item.
    pub strays: HashMap<(u64, u32), Word>,
    pub violations: Violations,
    pub output: String,
    /// Whether a work item was ended early, which others may then wait for.
    pub has_aborted_item: bool,
    pub has_recursed: bool,
}

impl Shared {
    pub(super) fn new(launch: &Launch) -> Shared {
        let pages = Extent::total(&launch.locals).div_ceil(PAGE_SIZE) as usize;
        let pages = std::iter::repeat_with(Page::default).take(pages).collect();
        Shared { local: Scratch::new(&launch.locals), pages, ..Shared::default() }
    }

    /// Reuses this state for another group.
    pub(crate) fn restart(&mut self, launch: &Launch, group: u32) {
        self.first = group * launch.geometry.items;
        self.id = launch.geometry.group_id(group);
        self.time = 1;
        for (index, &extent) in launch.locals.iter().enumerate() {
            self.local.forget(ObjectId::new(Region::Local, index), extent);
        }
        for page in &mut self.pages {
            page.clear();
        }
        self.releases.clear();
        self.strays.clear();
        self.has_aborted_item = false;
    }

    /// Advances the group's time. Once that saturates, all later accesses count as ordered.
    pub(crate) fn tick(&mut self) {
        self.time = self.time.saturating_add(1);
    }
}
