//! Data races: two accesses to one byte, of which one writes, and neither of which happens before the other.
//!
//! `order` tracks the happens-before relation, and `page` the last few accesses to each byte. Both are bounded
//! in size. Reaching a bound can hide a race, but never causes a false report.

mod order;
mod page;
#[cfg(test)]
mod tests;

pub(crate) use order::{Clock, Fact, Knowledge, Ordering, Released, Space, View};
pub(crate) use page::{Mode, PAGE_SIZE, Page, Record, Touch};
