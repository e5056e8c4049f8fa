//! What goes wrong as a kernel runs, as raw addresses, sites and work item numbers.

use crate::address::ObjectId;
use crate::code::{ExecutionScope, Site};
use crate::race::{Mode, Record};
use imgtool_device::finding::{Access, Kind};
use std::collections::BTreeMap;

/// What an uninitialised value was used as.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Usage {
    Condition,
    Address(Access),
    /// It was written to this address in global memory.
    Content(Access, u64),
}

#[derive(Debug, Clone)]
pub(crate) enum Violation {
    /// `object` is what the pointer came from.
    Outside {
        access: Access,
        address: u64,
        size: u64,
        object: ObjectId,
    },
    NoFunction,
    Misaligned {
        access: Access,
        address: u64,
        align: u64,
    },
    Race {
        address: u64,
        size: u8,
        mode: Mode,
        other: Record,
    },
    Uninitialised {
        usage: Usage,
        source: ObjectId,
    },
    /// `absent` is one of the work items that did not come, and where it waits if it has not ended.
    Divergence {
        scope: ExecutionScope,
        present: usize,
        size: usize,
        absent: (u32, Option<Site>),
    },
    Assert(String),
    Unreachable,
    /// Holds the address that an atomic polls, if one does.
    Deadlock(Option<u64>),
}

impl Violation {
    pub(crate) fn kind(&self) -> Kind {
        match self {
            Violation::Outside { .. } | Violation::NoFunction => Kind::OutOfBounds,
            Violation::Misaligned { .. } => Kind::Misaligned,
            Violation::Race { .. } => Kind::Race,
            Violation::Uninitialised { .. } => Kind::Uninitialised,
            Violation::Divergence { .. } => Kind::DivergentBarrier,
            Violation::Assert(_) => Kind::Assert,
            Violation::Unreachable => Kind::Unreachable,
            Violation::Deadlock(_) => Kind::Deadlock,
        }
    }

    pub(crate) fn access(&self) -> Option<Access> {
        match *self {
            Violation::Outside { access, .. } | Violation::Misaligned { access, .. } => Some(access),
            Violation::Uninitialised { usage: Usage::Address(access) | Usage::Content(access, _), .. } => Some(access),
            Violation::Race { mode, .. } => Some(mode.access()),
            Violation::Deadlock(Some(_)) => Some(Access::Atomic),
            _ => None,
        }
    }
}

/// Stands for all violations of one kind at one site: it is the first of the lowest work item.
#[derive(Debug, Clone)]
pub(crate) struct FirstViolation {
    pub item: u32,
    pub site: Site,
    pub violation: Violation,
    /// How many there were, over all work items.
    pub count: u64,
}

#[derive(Default)]
pub(crate) struct Violations(BTreeMap<(Kind, Site), FirstViolation>);

impl Violations {
    #[cold]
    pub(crate) fn add(&mut self, item: u32, site: Site, violation: Violation) {
        self.merge_one(FirstViolation { item, site, violation, count: 1 });
    }

    pub(crate) fn merge(&mut self, others: Violations) {
        for first in others.0.into_values() {
            self.merge_one(first);
        }
    }

    fn merge_one(&mut self, new: FirstViolation) {
        let key = (new.violation.kind(), new.site);
        let Some(known) = self.0.get_mut(&key) else {
            self.0.insert(key, new);
            return;
        };
        let count = known.count + new.count;
        if new.item < known.item {
            *known = new;
        }
        known.count = count;
    }

    /// The kinds that tend to cause others come first, and within each the lower work items.
    pub(crate) fn into_sorted(self) -> Vec<FirstViolation> {
        let mut violations: Vec<FirstViolation> = self.0.into_values().collect();
        violations.sort_by_key(|first| (first.violation.kind(), first.item));
        violations
    }
}
