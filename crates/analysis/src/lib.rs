//! Answers about images, without a device: the SYCL runtime's choice, and the reports of the commands that read.

pub mod report;
pub mod runtime;
