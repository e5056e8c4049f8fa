//! The drivers that can launch a kernel, each behind [`Driver`] and a cargo feature.

#[cfg(feature = "cuda")]
mod cuda;
#[cfg(feature = "opencl")]
mod opencl;
pub mod wgpu;

use crate::launch::driver::Driver;
use crate::runtime::device::Backend;

/// Starts a backend's driver, or says why it cannot be used.
pub fn start(backend: Backend) -> Result<Box<dyn Driver>, String> {
    match backend {
        #[cfg(feature = "cuda")]
        Backend::Cuda => cuda::start(),
        #[cfg(feature = "opencl")]
        Backend::OpenCl => opencl::start(),
        #[cfg(feature = "wgpu")]
        Backend::Wgpu => wgpu::start(),
        Backend::LevelZero => {
            Err("imgtool cannot launch on it; use the same GPU as opencl:gpu, or `select --for`".to_owned())
        }
        Backend::Hip | Backend::NativeCpu => {
            Err("imgtool cannot launch on it, but `select --for` models it".to_owned())
        }
        #[allow(unreachable_patterns)]
        _ => Err(format!("this build of imgtool lacks the `{}` feature", backend.name())),
    }
}
