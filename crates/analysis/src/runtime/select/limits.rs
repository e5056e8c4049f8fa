//! A kernel's arguments, local memory and registers, against what a device has room for.

use super::load_error::{Load, runs_on_sm};
use super::reason::{ExceededLimit, FailureReason};
use super::{Ref, Registry, registers};
use crate::runtime::device::{Backend, Device, DeviceKind};
use imgtool_base::names;
use imgtool_images::format::payload;
use imgtool_images::format::payload::InvalidKernels;
use imgtool_images::model::arch::Arch;
use imgtool_images::model::format::Format;
use imgtool_images::model::resources::{KernelResources, Resources};
use imgtool_images::model::signature::Signatures;
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

/// The resources of the kernels of one image.
#[derive(Default)]
pub(super) struct Needs {
    kernels: KernelResources,
    /// By architecture; `None` is the IR.
    largest: BTreeMap<Option<String>, Largest>,
    invalid: InvalidKernels,
    /// Read only for a kernel whose arguments may be too large.
    signatures: OnceLock<Signatures>,
}

/// The most that any kernel takes, and which that is.
#[derive(Default)]
struct Largest {
    arguments: (Option<u64>, String),
    local: (Option<u64>, String),
}

impl Needs {
    /// Damage is reported elsewhere, and leaves nothing to compare.
    fn of(registry: &Registry, at: Ref) -> Arc<Needs> {
        registry.memos.needs.get(at.key(), || {
            let only_arch = at.image.archs.first().filter(|_| at.image.archs.len() == 1).map(String::as_str);
            let kernels = at.image.open(|code| payload::resources(code, only_arch)).unwrap_or_default();
            let invalid =
                at.image.open(|code| payload::invalid_kernels(code, at.image.format, only_arch)).unwrap_or_default();
            let mut largest: BTreeMap<Option<String>, Largest> = BTreeMap::new();
            for name in &at.image.kernels {
                for resources in kernels.get(name).into_iter().flatten() {
                    let largest = largest.entry(resources.arch.clone()).or_default();
                    if resources.argument_bytes > largest.arguments.0 {
                        largest.arguments = (resources.argument_bytes, name.clone());
                    }
                    if resources.local_bytes > largest.local.0 {
                        largest.local = (resources.local_bytes, name.clone());
                    }
                }
            }
            Arc::new(Needs { kernels, largest, invalid, signatures: OnceLock::new() })
        })
    }

    /// What the CUDA and HIP adapters store of a kernel's arguments: no padding, and none that the driver adds.
    fn packed_argument_bytes(&self, at: Ref, kernel: &str) -> Option<u64> {
        let read = || at.image.open(|code| payload::signatures(code, &at.image.kernels)).unwrap_or_default();
        let signature = self.signatures.get_or_init(read).get(kernel)?;
        Some(signature.params.iter().map(|param| param.size).fold(0, u64::saturating_add))
    }

    /// Which of the image's architectures the device runs.
    fn code_for(&self, device: &Device, load: Load) -> Option<(&Option<String>, &Largest)> {
        // Where there is just one, it may be a family's first member, or machine code that is rebuilt.
        if load != Load::Native || self.largest.len() == 1 {
            return self.largest.first_key_value();
        }
        let arch = device.arch()?;
        let closeness = |label: &Option<String>| {
            let built = Arch::verbatim(label.as_ref()?);
            match arch.sm_number() {
                Some(sm) => built.sm_number().filter(|_| runs_on_sm(Format::Cubin, &built, sm)),
                None => built.covers(&arch).then_some(u32::from(built == arch)),
            }
        };
        self.largest.iter().filter(|(label, _)| closeness(label).is_some()).max_by_key(|(label, _)| closeness(label))
    }
}

/// What stops a kernel of the selected image, by its own description: a limit, or the mark of a stub.
pub(super) fn exceeded(
    registry: &Registry,
    at: Ref,
    kernel: &str,
    device: &Device,
    load: Load,
) -> Option<FailureReason> {
    // The lowering lays out arguments and memory in a way of its own.
    if device.backend.is_emulated() || load == Load::Unknown {
        return None;
    }
    let needs = Needs::of(registry, at);
    let (label, largest) = needs.code_for(device, load)?;
    if let Some(reason) = needs.invalid.get(kernel).and_then(|by_arch| by_arch.get(label.as_ref()?))
        && load == Load::Native
    {
        return Some(FailureReason::InvalidKernel(reason.clone()));
    }
    let own = needs.kernels.get(kernel)?.iter().find(|resources| resources.arch == *label)?;
    // The CPU device states a limit on arguments, and does not hold kernels to it.
    let max_argument_bytes = device.max_argument_bytes.filter(|_| device.kind != DeviceKind::Cpu);
    let is_packed = matches!(device.backend, Backend::Cuda | Backend::Hip);
    let argument_bytes = if is_packed && own.argument_bytes > max_argument_bytes {
        needs.packed_argument_bytes(at, kernel)
    } else {
        own.argument_bytes
    };

    // `ptxas` has held a cubin to the limit, which newer ones raise for such targets as `sm_90a`.
    let is_cubin = device.backend == Backend::Cuda && load == Load::Native;
    let max_local_bytes = device.max_local_bytes.filter(|_| !is_cubin);

    if let Some((bytes, limit)) = excess(argument_bytes, max_argument_bytes) {
        return Some(FailureReason::Limit(ExceededLimit::Arguments { bytes, limit }));
    }
    if let Some((bytes, limit)) = excess(own.local_bytes, max_local_bytes) {
        return Some(FailureReason::Limit(ExceededLimit::LocalMemory { bytes, limit }));
    }
    if let Some(limit) = too_many_registers(at, own, device).filter(|_| load == Load::Native) {
        return Some(FailureReason::Limit(limit));
    }
    // Intel's GPU compiler fails the whole module, and so does the driver's `processProgramInfo`.
    let worst = [(&largest.arguments, max_argument_bytes), (&largest.local, max_local_bytes)];
    let ((_, neighbour), _) = worst.into_iter().find(|((bytes, _), limit)| limit.is_some() && bytes > limit)?;
    device.is_intel_gpu().then(|| FailureReason::Neighbour(names::brief(neighbour)))
}

/// The bytes and the limit, if both are known and the limit is exceeded.
fn excess(bytes: Option<u64>, limit: Option<u64>) -> Option<(u64, u64)> {
    bytes.zip(limit).filter(|(bytes, limit)| bytes > limit)
}

/// The objection to a required work-group size whose registers do not fit on one core.
fn too_many_registers(at: Ref, resources: &Resources, device: &Device) -> Option<ExceededLimit> {
    let registers = resources.registers.filter(|&count| count > 0)?;
    let required =
        at.image.metadata.properties.requirements().work_group_size.into_iter().reduce(u64::saturating_mul)?;
    let limit = registers::largest_group(registers, resources.simd, device)?;
    (required > limit).then_some(ExceededLimit::Registers { registers, required, limit })
}
