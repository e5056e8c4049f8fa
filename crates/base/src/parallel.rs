//! Shares out work whose items differ in cost by orders of magnitude, as the images of a library do.

use rayon::iter::{IndexedParallelIterator, MaxLen};

const TASKS_PER_THREAD: usize = 128;

pub trait SmallTasks: IndexedParallelIterator {
    /// By default rayon gives each thread a few long runs of items, and cannot split one that has begun. The run with
    /// the largest images then keeps one thread busy while the others idle.
    fn in_small_tasks(self) -> MaxLen<Self> {
        let items_per_task = self.len().div_ceil(TASKS_PER_THREAD * rayon::current_num_threads());
        self.with_max_len(items_per_task)
    }
}

impl<I: IndexedParallelIterator> SmallTasks for I {}
