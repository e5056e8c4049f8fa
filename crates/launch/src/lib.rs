//! Launching a kernel from the image that the runtime would choose.
//!
//! A [`Job`] and a device become a [`Plan`](imgtool_device::Plan), in which every argument is checked. Only then
//! does a [`worker`] process build the image and run it, through a backend's [`Driver`](imgtool_device::Driver).

mod asserts;
mod batch;
mod bind;
mod build_options;
pub mod compare;
mod declared;
mod diagnostic;
mod edit;
mod interface;
mod invent;
mod job;
pub mod json;
mod machine;
mod repeat;
mod replay;
mod report;
mod scratch;
pub mod timing;
pub mod usage;
mod variables;
pub mod verdict;
pub mod worker;

pub use batch::{Batch, ReplacementCode, Replays};
pub use diagnostic::{Diagnostic, Failure};
pub use edit::Edit;
pub use job::{Inputs, Job, LaunchOptions, Mode, UserInputs};
pub use machine::Machine;
pub use report::{GlobalValue, Run, RunBuffer, Written};
pub use variables::Assignment;
