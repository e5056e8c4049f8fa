//! Descriptions of devices that are not here.
//!
//! Aspects and sub-group sizes are those of the compiler's device table, `DeviceConfigFile.td`, as
//! `sycl-post-link` 2025.3 applies it. Group limits are from the CUDA programming guide. What neither
//! states stays unknown.

use super::{Backend, Device, Inventory, Kind};
use crate::bail;
use crate::base::error::{Context, ErrorKind, LINE_BREAK, Result};
use crate::base::prose;
use crate::model::arch;
use std::path::Path;

const EXAMPLES: &str = "nvidia_gpu_sm_90, intel_gpu_pvc, opencl:intel_gpu_acm_g10, amd_gpu_gfx90a or x86_64";

/// The devices that `--for` names: an architecture, a family, or a file from `devices --json`.
/// An Intel GPU is on Level Zero, unless its name follows `opencl:`.
pub fn describe(typed: &str) -> Result<Vec<Device>> {
    let (prefix, name) = typed.split_once(':').unwrap_or(("", typed));
    let backend = Backend::ALL.into_iter().find(|backend| prefix.eq_ignore_ascii_case(backend.name()));
    let Some(arch) = arch::typed(if backend.is_some() { name } else { typed.split(':').next().unwrap_or(typed) })
    else {
        if Path::new(typed).exists() || typed.ends_with(".json") {
            return saved(typed);
        }
        if typed.contains(',') {
            bail!(Usage, "`{typed}` names several devices; this command takes one, and `check` several");
        }
        let intel: Vec<_> = arch::GPUS.iter().map(|gpu| gpu.2).collect();
        let near = prose::nearest(arch::short(name), intel.iter().copied())
            .first()
            .map(|near| format!("did you mean intel_gpu_{near}? Else "));
        let hint = if backend.is_some() {
            "--device takes a device that is present; for --for, ".to_owned()
        } else {
            near.unwrap_or_default()
        };
        bail!(
            Usage,
            "`{typed}` is not an architecture or a file; {hint}name one such as {EXAMPLES}, or a file from `imgtool devices --json`{LINE_BREAK}\
             the Intel GPUs are {}",
            intel.join(" ")
        );
    };
    let members = arch::members(&arch);
    let devices: Vec<Device> =
        if members.is_empty() { vec![arch] } else { members }.iter().map(|arch| of_arch(arch, backend)).collect();
    if let Some(backend) = backend.filter(|backend| devices[0].backend != *backend) {
        bail!(Usage, "{name} is not a {} device", backend.title());
    }
    Ok(devices)
}

fn saved(path: &str) -> Result<Vec<Device>> {
    let data = crate::input::scan::load::file(Path::new(path), |head| {
        head.trim_ascii_start().starts_with(b"{") || !head.is_ascii()
    });
    let text = crate::base::view::decode_text(&data.context(ErrorKind::Usage, path)?).into_owned();
    let inventory: Inventory = serde_json::from_str(&text)
        .context(ErrorKind::Usage, format_args!("{path} is not the output of `imgtool devices --json`"))?;
    if inventory.devices.is_empty() {
        bail!(Usage, "{path} lists no devices");
    }
    Ok(inventory.devices)
}

fn of_arch(arch: &str, backend: Option<Backend>) -> Device {
    let (mut device, sycl_name) = match arch::sm_number(arch) {
        Some(sm) => (Device::nvidia(0, sm, String::new()), format!("nvidia_gpu_{arch}")),
        None if arch.starts_with("gfx") => (amd(arch), format!("amd_gpu_{arch}")),
        None if arch == "x86_64" => (cpu(), arch.to_owned()),
        None => (
            intel(arch, backend.filter(|backend| *backend == Backend::OpenCl).unwrap_or(Backend::LevelZero)),
            arch.to_owned(),
        ),
    };
    device.name = format!("{} {}", device.backend.title(), device.kind.name().to_uppercase());
    Device { id: sycl_name.clone(), arch: Some(sycl_name), ..device }
}

impl Device {
    /// Everything that the runtime checks on CUDA follows from the compute capability.
    pub fn nvidia(index: usize, sm: u32, name: String) -> Device {
        let mut device = Device::new(Backend::Cuda, index, Kind::Gpu, name);
        device.set_aspects([("fp64", true), ("fp16", sm >= 53), ("atomic64", sm >= 60), ("ext_intel_esimd", false)]);
        Device {
            arch: Some(format!("nvidia_gpu_sm_{sm}")),
            max_work_group_size: Some(1024),
            max_work_item_sizes: Some([1024, 1024, 64]),
            sub_group_sizes: Some(vec![32]),
            ..device
        }
    }
}

fn amd(arch: &str) -> Device {
    let mut device = Device::new(Backend::Hip, 0, Kind::Gpu, String::new());
    device.set_aspects([("fp64", true), ("fp16", true), ("ext_intel_esimd", false)]);
    if matches!(arch, "gfx90a" | "gfx1030") {
        device.set_aspects([("atomic64", true)]);
    }
    let is = |generation: &str| arch.starts_with(generation);
    device.sub_group_sizes = if is("gfx9") { Some(vec![64]) } else { (is("gfx10") || is("gfx11")).then(|| vec![32]) };
    device
}

fn cpu() -> Device {
    let mut device = Device::new(Backend::OpenCl, 0, Kind::Cpu, String::new());
    device.set_aspects([("fp64", true), ("fp16", true), ("atomic64", true), ("ext_intel_esimd", false)]);
    Device { sub_group_sizes: Some(vec![4, 8, 16, 32, 64]), ..device }
}

fn intel(arch: &str, backend: Backend) -> Device {
    let mut device = Device::new(backend, 0, Kind::Gpu, String::new());
    let (has_fp64, sizes): (bool, &[u32]) = match arch::short(arch) {
        "bdw" | "skl" | "kbl" | "cfl" | "apl" | "glk" | "whl" | "aml" | "cml" | "mtl_u" | "mtl_h" | "arl_h" => {
            (true, &[8, 16, 32])
        }
        "icllp" | "ehl" | "tgllp" | "rkl" | "adl_s" | "adl_p" | "adl_n" | "dg1" => (false, &[8, 16, 32]),
        "acm_g10" | "acm_g11" | "acm_g12" => (false, &[8, 16, 32]),
        "pvc" | "pvc_vg" | "bmg_g21" | "bmg_g31" | "lnl_m" | "ptl_h" | "ptl_u" | "wcl" => (true, &[16, 32]),
        _ => return device,
    };
    device.set_aspects([("fp64", has_fp64), ("fp16", true), ("atomic64", true), ("ext_intel_esimd", true)]);
    Device { sub_group_sizes: Some(sizes.to_vec()), ..device }
}
