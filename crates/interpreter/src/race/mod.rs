//! Data races: two accesses to one byte, of which one writes, and neither of which happens before the other.
//!
//! `order` keeps what happens before each work item, and `page` the last few accesses to each byte. Both are of a
//! fixed size. What they have no room for can hide a race, but never makes one up.

mod order;
mod page;

pub use order::{Clock, Fact, Knowledge, Ordering, Released, Space, View};
pub use page::{Mode, PAGE_SIZE, Page, Record, Touch};
