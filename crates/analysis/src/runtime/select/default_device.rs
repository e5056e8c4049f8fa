//! The runtime's default selector, which scores devices.

use super::Registry;
use crate::runtime::device::{Backend, Device, DeviceKind};
use std::cmp::Reverse;

const GPU_SCORE: u32 = 500;
const CPU_SCORE: u32 = 300;
const ACCELERATOR_SCORE: u32 = 75;
const SUITABLE_IMAGE_BONUS: u32 = 1000;
const LEVEL_ZERO_BONUS: u32 = 50;

/// The device that `sycl::queue{}` takes: GPUs before CPUs, and above all one that any image suits.
pub fn default_device<'d>(devices: impl IntoIterator<Item = &'d Device>, registry: &Registry) -> Option<&'d Device> {
    // The first of equals must win, and `max_by_key` would take the last.
    devices.into_iter().min_by_key(|device| Reverse(score(device, registry)))
}

/// Whether no device that is listed later could outscore this one.
pub fn is_unbeatable(device: &Device, registry: &Registry) -> bool {
    device.kind == DeviceKind::Gpu && registry.has_image_for(device)
}

fn score(device: &Device, registry: &Registry) -> u32 {
    let mut score = match device.kind {
        DeviceKind::Gpu => GPU_SCORE,
        DeviceKind::Cpu => CPU_SCORE,
        DeviceKind::Accelerator => ACCELERATOR_SCORE,
    };
    if registry.has_image_for(device) {
        score += SUITABLE_IMAGE_BONUS;
    }
    if device.backend == Backend::LevelZero {
        score += LEVEL_ZERO_BONUS;
    }
    score
}
