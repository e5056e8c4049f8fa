//! The SYCL runtime as a model: a device is data, and the choice of an image is a pure function.

pub mod device;
pub mod select;
