//! The drivers that can launch a kernel, each behind [`Driver`], and all but `reference` behind a cargo feature.
//!
//! A backend is a folder with a `start` function, and a line in the table below.

#[cfg(feature = "cuda")]
mod cuda;
#[cfg(feature = "level_zero")]
mod level_zero;
#[cfg(any(feature = "level_zero", feature = "opencl"))]
mod library;
#[cfg(feature = "opencl")]
mod opencl;
#[cfg(feature = "wgpu")]
mod wgpu;

use imgtool_analysis::runtime::device::Backend;
use imgtool_device::driver::{Driver, why_only_modelled};

/// Starts one driver, or says why it cannot be used.
type Start = fn() -> Result<Box<dyn Driver>, String>;

const DRIVERS: &[(Backend, Start)] = &[
    #[cfg(feature = "cuda")]
    (Backend::Cuda, cuda::start),
    #[cfg(feature = "level_zero")]
    (Backend::LevelZero, level_zero::start),
    #[cfg(feature = "opencl")]
    (Backend::OpenCl, opencl::start),
    #[cfg(feature = "wgpu")]
    (Backend::Wgpu, wgpu::start),
    (Backend::Reference, imgtool_interpreter::start),
];

/// Starts a backend's driver, or says why it cannot be used.
pub fn start(backend: Backend) -> Result<Box<dyn Driver>, String> {
    if let Some((_, start)) = DRIVERS.iter().find(|(known, _)| *known == backend) {
        return start();
    }
    match why_only_modelled(backend) {
        Some(reason) => Err(reason.to_owned()),
        None => Err(format!("this build of imgtool lacks the `{}` feature", backend.name())),
    }
}
