//! Launching a kernel from the image that the runtime would choose.
//!
//! A [`Job`] and a device become a [`Plan`](imgtool_device::plan::Plan) here, where every argument is checked. Only then does a
//! [`worker`] process build the image and run it, through a backend's [driver](imgtool_device::driver).

mod asserts;
mod batch;
mod bind;
pub mod compare;
mod edit;
mod execute;
mod global_types;
mod guard;
mod ids;
mod interface;
mod invent;
mod job;
mod machine;
mod options;
mod pick;
pub mod repeat;
mod replay;
mod report;
mod scratch;
pub mod usage;
mod variables;
pub mod verdict;
pub mod worker;
mod written;

pub use batch::Batch;
pub use edit::Edit;
pub use job::Job;
pub use machine::Machine;
pub use replay::{Given, Replays};
pub use report::{GlobalValue, Run};
pub use variables::Assignment;
pub use written::Written;
