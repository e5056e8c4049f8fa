//! What goes wrong as a kernel runs, in the machine's own numbers.

use crate::address::ObjectId;
use crate::code::{Site, Team};
use crate::race::{Mode, Record};
use imgtool_device::finding::{Access, Kind};
use std::collections::BTreeMap;

/// What an unset value was used as.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Usage {
    Condition,
    Address(Access),
    /// It was written to this address in global memory.
    Content(Access, u64),
}

#[derive(Debug, Clone)]
pub(crate) enum Trouble {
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
    Unset {
        usage: Usage,
        source: ObjectId,
    },
    /// `absent` is one of the work items that did not come, and where it waits if it has not ended.
    Divergence {
        team: Team,
        present: usize,
        size: usize,
        absent: (u32, Option<Site>),
    },
    Assert(String),
    Unreachable,
    /// With the address that an atomic polls.
    Deadlock(Option<u64>),
}

impl Trouble {
    pub(crate) fn kind(&self) -> Kind {
        match self {
            Trouble::Outside { .. } | Trouble::NoFunction => Kind::OutOfBounds,
            Trouble::Misaligned { .. } => Kind::Misaligned,
            Trouble::Race { .. } => Kind::Race,
            Trouble::Unset { .. } => Kind::Uninitialised,
            Trouble::Divergence { .. } => Kind::DivergentBarrier,
            Trouble::Assert(_) => Kind::Assert,
            Trouble::Unreachable => Kind::Unreachable,
            Trouble::Deadlock(_) => Kind::Deadlock,
        }
    }

    pub(crate) fn access(&self) -> Option<Access> {
        match *self {
            Trouble::Outside { access, .. } | Trouble::Misaligned { access, .. } => Some(access),
            Trouble::Unset { usage: Usage::Address(access) | Usage::Content(access, _), .. } => Some(access),
            Trouble::Race { mode, .. } => Some(mode.access()),
            Trouble::Deadlock(Some(_)) => Some(Access::Atomic),
            _ => None,
        }
    }
}

/// The first trouble of the lowest work item that had one of its kind at its site.
#[derive(Debug, Clone)]
pub(crate) struct Incident {
    pub item: u32,
    pub site: Site,
    pub trouble: Trouble,
    /// Of all work items.
    pub count: u64,
}

#[derive(Default)]
pub(crate) struct Incidents(BTreeMap<(Kind, Site), Incident>);

impl Incidents {
    #[cold]
    pub(crate) fn add(&mut self, item: u32, site: Site, trouble: Trouble) {
        self.merge_one(Incident { item, site, trouble, count: 1 });
    }

    pub(crate) fn merge(&mut self, others: Incidents) {
        for incident in others.0.into_values() {
            self.merge_one(incident);
        }
    }

    fn merge_one(&mut self, new: Incident) {
        let key = (new.trouble.kind(), new.site);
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
    pub(crate) fn into_sorted(self) -> Vec<Incident> {
        let mut incidents: Vec<Incident> = self.0.into_values().collect();
        incidents.sort_by_key(|incident| (incident.trouble.kind(), incident.item));
        incidents
    }
}
