//! Data races: two accesses to one byte, of which one writes, and neither of which happens before the other.
//!
//! `order` keeps what happens before each work item, and `page` the last few accesses to each byte. Both are of a
//! fixed size. What they have no room for can hide a race, but never makes one up.

mod order;
mod page;

pub(crate) use order::Knowledge;
pub(crate) use order::{Clock, Fact, Ordering, Released, Space, View};
pub(crate) use page::{Mode, Record};
pub(crate) use page::{PAGE_SIZE, Page, Touch};
