//! The errors that the interpreter detects, in terms of raw addresses, sites and work item numbers.

use crate::address::ObjectId;
use crate::bytecode::{ExecutionScope, Site};
use crate::race::{AccessMode, AccessRecord};
use crate::word::Provenance;
use imgtool_device::{Access, FindingKind};
use std::collections::BTreeMap;

/// How an uninitialised value was used.
#[derive(Debug, Clone, Copy)]
pub(crate) enum UninitUse {
    Condition,
    /// The value was passed to a function.
    Argument,
    Address(Access),
    /// The value was written to this address in global memory.
    Stored(Access, u64),
    /// An atomic combined the value at this address with its operand.
    Updated(u64),
}

#[derive(Debug, Clone)]
pub(crate) enum Violation {
    /// `object` is the object that the pointer was derived from.
    OutOfBounds {
        access: Access,
        address: u64,
        size: u64,
        object: ObjectId,
    },
    InvalidCall,
    Misaligned {
        access: Access,
        address: u64,
        align: u64,
    },
    Race {
        address: u64,
        size: u8,
        mode: AccessMode,
        other: AccessRecord,
    },
    Uninitialised {
        usage: UninitUse,
        source: Provenance,
    },
    /// `absent` is a work item that did not arrive, with the site at which it waits unless it has ended.
    Divergence {
        scope: ExecutionScope,
        present: usize,
        size: usize,
        absent: (u32, Option<Site>),
    },
    Assert(String),
    Unreachable,
    /// Contains the address that an atomic is polling, if there is one.
    Deadlock(Option<u64>),
}

impl Violation {
    pub(crate) fn kind(&self) -> FindingKind {
        match self {
            Violation::OutOfBounds { .. } | Violation::InvalidCall => FindingKind::OutOfBounds,
            Violation::Misaligned { .. } => FindingKind::Misaligned,
            Violation::Race { .. } => FindingKind::Race,
            Violation::Uninitialised { source, .. } if source.undefined_at().is_some() => FindingKind::Undefined,
            Violation::Uninitialised { .. } => FindingKind::Uninitialised,
            Violation::Divergence { .. } => FindingKind::DivergentBarrier,
            Violation::Assert(_) => FindingKind::Assert,
            Violation::Unreachable => FindingKind::Unreachable,
            Violation::Deadlock(_) => FindingKind::Deadlock,
        }
    }

    /// The second place that its finding names, which a rule of `--suppress` may match too.
    fn other_site(&self) -> Option<Site> {
        match *self {
            Violation::Race { other, .. } => Some(other.site()),
            Violation::Uninitialised { source, .. } => source.undefined_at(),
            Violation::Divergence { absent: (_, site), .. } => site,
            _ => None,
        }
    }

    /// The kinds are declared with the most harmful first. An address that is not defined comes first too, since it
    /// crashes the kernel, and causes accesses out of bounds.
    fn rank(&self) -> FindingKind {
        match self {
            Violation::Uninitialised { usage: UninitUse::Address(_), .. } => FindingKind::Assert,
            _ => self.kind(),
        }
    }

    pub(crate) fn access(&self) -> Option<Access> {
        match *self {
            Violation::OutOfBounds { access, .. } | Violation::Misaligned { access, .. } => Some(access),
            Violation::Uninitialised { usage: UninitUse::Address(access) | UninitUse::Stored(access, _), .. } => {
                Some(access)
            }
            Violation::Race { mode, .. } => Some(mode.access()),
            Violation::Deadlock(Some(_)) | Violation::Uninitialised { usage: UninitUse::Updated(_), .. } => {
                Some(Access::Atomic)
            }
            _ => None,
        }
    }
}

/// Represents all violations of one kind at one site, or pair of sites, by the first one of the lowest work item.
#[derive(Debug, Clone)]
pub(crate) struct FirstViolation {
    pub item: u32,
    pub site: Site,
    pub violation: Violation,
    /// The number of such violations, over all work items.
    pub count: u64,
}

impl FirstViolation {
    /// Races in global memory are found in an order that depends on the number of threads, so the address breaks ties.
    fn order(&self) -> (u32, u64) {
        (self.item, if let Violation::Race { address, .. } = self.violation { address } else { 0 })
    }
}

#[derive(Default, Clone)]
pub(crate) struct Violations(BTreeMap<(FindingKind, Site, Option<Site>), FirstViolation>);

impl Violations {
    #[cold]
    pub(crate) fn add(&mut self, item: u32, site: Site, violation: Violation) {
        self.merge_one(violation.other_site(), FirstViolation { item, site, violation, count: 1 });
    }

    pub(crate) fn merge(&mut self, others: Violations) {
        for ((.., other_site), first) in others.0 {
            self.merge_one(other_site, first);
        }
    }

    /// Removes the violations that satisfy `is_wanted`, and returns them.
    pub(crate) fn split_off(&mut self, is_wanted: impl Fn(&FirstViolation) -> bool) -> Violations {
        Violations(self.0.extract_if(.., |_, first| is_wanted(first)).collect())
    }

    fn merge_one(&mut self, other_site: Option<Site>, new: FirstViolation) {
        let key = (new.violation.kind(), new.site, other_site);
        let Some(known) = self.0.get_mut(&key) else {
            self.0.insert(key, new);
            return;
        };
        let count = known.count + new.count;
        if new.order() < known.order() {
            *known = new;
        }
        known.count = count;
    }

    /// Gives one for each kind and site. They are sorted by kind, the most harmful first, and then by work item.
    pub(crate) fn into_sorted(self) -> Vec<FirstViolation> {
        let mut by_site = Violations::default();
        for first in self.0.into_values() {
            by_site.merge_one(None, first);
        }
        let mut violations: Vec<FirstViolation> = by_site.0.into_values().collect();
        violations.sort_by_key(|first| (first.violation.rank(), first.item));
        violations
    }
}
