//! A program's launches in their order.
//!
//! The runtime's trace has those of every backend, but only the last size of a range, and a launch only once its call
//! has returned. The layer's journal has neither gap, so it is used whenever it has every launch.

use imgtool_device::range::reversed;
use imgtool_wire::{JournalEntry, receive};
use std::collections::HashMap;
use std::io::Read;
use std::sync::Arc;

/// A list of launches, in which consecutive equal launches share an entry.
#[derive(Default)]
pub struct Sequence {
    pub runs: Vec<Launches>,
    /// How many there are in all.
    pub total: u64,
}

/// One launch, or several equal ones in a row.
pub struct Launches {
    pub launch: Launch,
    pub count: u64,
}

/// Sizes are in SYCL order, and `None` where they are not known.
#[derive(PartialEq, Eq)]
pub struct Launch {
    pub kernel: Arc<str>,
    pub global: Vec<Option<u64>>,
    pub local: Option<Vec<Option<u64>>>,
}

impl Sequence {
    pub(super) fn push(&mut self, launch: Launch) {
        self.total += 1;
        match self.runs.last_mut() {
            Some(last) if last.launch == launch => last.count += 1,
            _ => self.runs.push(Launches { launch, count: 1 }),
        }
    }

    pub(super) fn of_journal(mut journal: impl Read) -> Sequence {
        let known = |sizes: Vec<u64>| reversed(&sizes).into_iter().map(Some).collect();
        let mut names: HashMap<u64, Arc<str>> = HashMap::new();
        let mut sequence = Sequence::default();
        while let Ok(entry) = receive(&mut journal) {
            match entry {
                JournalEntry::Kernel { id, name } => {
                    names.insert(id, name.into());
                }
                JournalEntry::Launch { id, global, local } => {
                    let Some(kernel) = names.get(&id).cloned() else { continue };
                    sequence.push(Launch { kernel, global: known(global), local: local.map(known) });
                }
            }
        }
        sequence
    }
}
