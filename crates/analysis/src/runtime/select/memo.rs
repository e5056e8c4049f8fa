//! Answers that are worked out once, and shared between threads.

use foldhash::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

/// A value for each key that has been asked about.
pub(super) struct Memo<K, V>(Mutex<HashMap<K, Arc<OnceLock<V>>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Memo(Mutex::default())
    }
}

impl<K: Hash + Eq, V: Clone> Memo<K, V> {
    /// The value of `key`, which `compute` gives the first time. Only callers with the same key wait for that.
    ///
    /// `compute` must not use rayon: while it waited, its thread could take up a task that asks for the same key.
    pub(super) fn get(&self, key: K, compute: impl FnOnce() -> V) -> V {
        self.cell(key).get_or_init(compute).clone()
    }

    fn cell(&self, key: K) -> Arc<OnceLock<V>> {
        let mut cells = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        Arc::clone(cells.entry(key).or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_value_is_computed_once() {
        let memo = Memo::default();
        assert_eq!(memo.get("a", || 1), 1);
        assert_eq!(memo.get("b", || 2), 2);
        assert_eq!(memo.get("a", || unreachable!()), 1);
    }
}
