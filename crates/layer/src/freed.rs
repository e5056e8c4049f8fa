//! The allocations that the program has freed, so that a pointer to one can be called what it is.

use imgtool_wire::Freed;
use std::collections::{BTreeMap, VecDeque};
use std::sync::{Mutex, PoisonError};

/// Each held launch carries the list, so the oldest are forgotten.
const LIMIT: usize = 16_384;

struct History {
    sizes_by_address: BTreeMap<u64, u64>,
    /// The same addresses, oldest first.
    order: VecDeque<u64>,
}

static HISTORY: Mutex<History> = Mutex::new(History { sizes_by_address: BTreeMap::new(), order: VecDeque::new() });

pub(crate) fn note(address: u64, size: u64) {
    let mut history = HISTORY.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(known) = history.sizes_by_address.get_mut(&address) {
        *known = size.max(*known);
        return;
    }
    history.sizes_by_address.insert(address, size);
    history.order.push_back(address);
    if history.order.len() > LIMIT
        && let Some(oldest) = history.order.pop_front()
    {
        history.sizes_by_address.remove(&oldest);
    }
}

/// In the order of their addresses. They may overlap each other, and allocations that are live.
pub(crate) fn all() -> Vec<Freed> {
    let history = HISTORY.lock().unwrap_or_else(PoisonError::into_inner);
    history.sizes_by_address.iter().map(|(&address, &size)| Freed { address, size }).collect()
}
