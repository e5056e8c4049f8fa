//! Architecture names, and the many ways in which people type them.
//!
//! Images use `sm_80`, `gfx90a`, `intel_gpu_pvc` and `x86_64`.

use compact_str::CompactString;
use serde::{Deserialize, Serialize};
use std::fmt;

/// One architecture or family, by the name that images use. Architectures sort by that name.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Arch(CompactString);

/// Whose hardware an architecture is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Vendor {
    Nvidia,
    Amd,
    IntelGpu,
    Cpu,
    Unknown,
}

impl Arch {
    /// A name as a file has it, whether it is known here or not.
    pub fn verbatim(name: &str) -> Arch {
        Arch(name.into())
    }

    /// From any spelling that a tool uses: `SM80`, `nvidia_gpu_sm_80`, `PVC`, `dg2-g10`.
    pub fn canonical(spelling: &str) -> Option<Arch> {
        canonical(spelling).map(|name| Arch(name.into()))
    }

    /// Like [`Arch::canonical`], but also from what only people write: `A100`, `Intel Arc A770`, `8.0`.
    pub fn typed(text: &str) -> Option<Arch> {
        typed(text).map(|name| Arch(name.into()))
    }

    /// The Intel GPU of a hardware IP version.
    pub fn of_ip_version(major: u32, minor: u32) -> Arch {
        Arch(of_ip_version(major, minor).into())
    }

    pub fn name(&self) -> &str {
        &self.0
    }

    /// The name without its vendor prefix, for tables and file names.
    pub fn short(&self) -> &str {
        short(&self.0)
    }

    pub fn vendor(&self) -> Vendor {
        match self.name() {
            "x86_64" => Vendor::Cpu,
            name if name.starts_with("sm_") => Vendor::Nvidia,
            name if name.starts_with("gfx") => Vendor::Amd,
            name if name.starts_with(INTEL) => Vendor::IntelGpu,
            _ => Vendor::Unknown,
        }
    }

    /// 90 for `sm_90` and `sm_90a`.
    pub fn sm_number(&self) -> Option<u32> {
        sm_number(&self.0)
    }

    /// The architectures that a family such as `intel_gpu_dg2` stands for; none for any other.
    pub fn members(&self) -> Vec<Arch> {
        members(&self.0).into_iter().map(|name| Arch(name.into())).collect()
    }

    /// Whether this is `other` itself, or a family that holds it. AMD's feature suffixes do not count.
    pub fn covers(&self, other: &Arch) -> bool {
        covers(&self.0, &other.0)
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

const INTEL: &str = "intel_gpu_";

/// SYCL's architecture names, without `intel_gpu_`, by the major and minor hardware IP version.
/// The third number is only a stepping.
#[rustfmt::skip]
pub const GPUS: &[(u32, u32, &str)] = &[
    (8, 0, "bdw"), (9, 0, "skl"), (9, 1, "kbl"), (9, 2, "cfl"), (9, 3, "apl"), (9, 4, "glk"), (9, 5, "whl"),
    (9, 6, "aml"), (9, 7, "cml"), (11, 0, "icllp"), (11, 2, "ehl"), (12, 0, "tgllp"), (12, 1, "rkl"),
    (12, 2, "adl_s"), (12, 3, "adl_p"), (12, 4, "adl_n"), (12, 10, "dg1"), (12, 55, "acm_g10"),
    (12, 56, "acm_g11"), (12, 57, "acm_g12"), (12, 60, "pvc"), (12, 61, "pvc_vg"), (12, 70, "mtl_u"),
    (12, 71, "mtl_h"), (12, 74, "arl_h"), (20, 1, "bmg_g21"), (20, 2, "bmg_g31"), (20, 4, "lnl_m"),
    (30, 0, "ptl_h"), (30, 1, "ptl_u"), (30, 3, "wcl"), (30, 4, "nvl_s"), (30, 5, "nvl_u"), (35, 10, "nvl_p"),
    (35, 11, "cri"),
];

/// Other names of Intel GPUs, from the runtime's `device_architecture.def`.
#[rustfmt::skip]
const ALIASES: &[(&str, &str)] = &[
    ("bxt", "apl"), ("icl", "icllp"), ("jsl", "ehl"), ("tgl", "tgllp"), ("rpl_s", "adl_s"), ("dg2_g10", "acm_g10"),
    ("dg2_g11", "acm_g11"), ("dg2_g12", "acm_g12"), ("mtl_s", "mtl_u"), ("arl_u", "mtl_u"), ("arl_s", "mtl_u"),
    ("acm", "dg2"), ("lnl", "lnl_m"),
];

/// Compile targets that stand for several Intel GPUs.
const FAMILIES: &[(&str, &[&str])] = &[
    ("dg2", &["acm_g10", "acm_g11", "acm_g12"]),
    ("mtl", &["mtl_u", "mtl_h"]),
    ("bmg", &["bmg_g21", "bmg_g31", "lnl_m"]),
    ("ptl", &["ptl_h", "ptl_u", "wcl", "nvl_u", "nvl_s"]),
];

/// Well-known products of each architecture, without spaces.
#[rustfmt::skip]
const PRODUCTS: &[(&str, &[&str])] = &[
    ("sm_70", &["v100"]), ("sm_75", &["t4"]), ("sm_80", &["a100", "a30"]),
    ("sm_86", &["a10", "a40", "rtx3080", "rtx3090"]), ("sm_89", &["l4", "l40", "l40s", "rtx4080", "rtx4090"]),
    ("sm_90", &["h100", "h200", "gh200"]), ("sm_100", &["b200", "gb200"]), ("sm_120", &["rtx5080", "rtx5090"]),
    ("gfx908", &["mi100"]), ("gfx90a", &["mi210", "mi250", "mi250x"]), ("gfx942", &["mi300", "mi300a", "mi300x"]),
    ("acm_g10", &["a580", "a750", "a770", "flex170"]), ("acm_g11", &["a310", "a380", "flex140"]),
    ("bmg_g21", &["b570", "b580"]), ("pvc", &["max1100", "max1550"]),
];

/// Like [`canonical`], but also for what only people write: `A100`, `Intel Arc A770`, `8.0`.
pub fn typed(text: &str) -> Option<String> {
    let lower = text.to_lowercase();
    let brands = ["nvidia", "tesla", "geforce", "amd", "instinct", "intel", "arc", "data", "center", "gpu"];
    let product: String = lower.split([' ', '-', '_']).filter(|word| !brands.contains(word)).collect();
    let of_product = || canonical(PRODUCTS.iter().find(|(_, names)| names.contains(&product.as_str()))?.0);
    let of_capability = || canonical(&format!("sm{product}")).filter(|_| product.replace('.', "").len() <= 3);
    canonical(text).or_else(of_product).or_else(of_capability)
}

/// The name that images use for another spelling of it: `SM80`, `nvidia_gpu_sm_80`, `PVC`, `dg2-g10`.
pub fn canonical(typed: &str) -> Option<String> {
    let typed = typed.trim().to_lowercase().replace(['-', '.'], "_");
    let prefixes = ["nvidia_gpu_", "amd_gpu_", INTEL, "spir64_"];
    let name = prefixes.iter().find_map(|prefix| typed.strip_prefix(prefix)).unwrap_or(&typed);
    if let Some(number) = name.strip_prefix("sm").or_else(|| name.strip_prefix("compute")) {
        let sm = format!("sm_{}", number.replace('_', ""));
        return sm_number(&sm).map(|_| sm);
    }
    if name.strip_prefix("gfx").is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit())) {
        return Some(name.to_owned());
    }
    if matches!(name, "x86_64" | "x64" | "cpu" | "intel_cpu_spr" | "intel_cpu_gnr" | "intel_cpu_dmr") {
        return Some("x86_64".to_owned());
    }
    let name = ALIASES.iter().find(|(alias, _)| *alias == name).map_or(name, |(_, name)| name);
    let by_version = |(major, minor, _): &&(u32, u32, &str)| name.starts_with(&format!("{major}_{minor}_"));
    let gpu = GPUS.iter().find(|gpu| gpu.2 == name || by_version(gpu)).map(|gpu| gpu.2);
    let family = || FAMILIES.iter().map(|family| family.0).find(|family| *family == name);
    gpu.or_else(family).map(|name| format!("{INTEL}{name}"))
}

pub fn of_ip_version(major: u32, minor: u32) -> String {
    match GPUS.iter().find(|gpu| (gpu.0, gpu.1) == (major, minor)) {
        Some((.., name)) => format!("intel_gpu_{name}"),
        None => format!("intel_gpu_{major}_{minor}"),
    }
}

/// The architectures that a family such as `intel_gpu_dg2` stands for; none for any other name.
pub fn members(family: &str) -> Vec<String> {
    let members = FAMILIES.iter().find(|(name, _)| family.strip_prefix(INTEL) == Some(name));
    members.into_iter().flat_map(|(_, members)| *members).map(|member| format!("{INTEL}{member}")).collect()
}

/// Whether `wide` is `arch` itself, or a family that holds it. AMD's feature suffixes do not count.
pub fn covers(wide: &str, arch: &str) -> bool {
    wide.split(':').next() == arch.split(':').next() || members(wide).iter().any(|member| member == arch)
}

/// 90 for `sm_90` and `sm_90a`.
pub fn sm_number(arch: &str) -> Option<u32> {
    arch.strip_prefix("sm_")?.trim_end_matches(['a', 'f']).parse().ok().filter(|number| *number >= 10)
}

/// The name without its vendor prefix, for tables and file names.
pub fn short(arch: &str) -> &str {
    arch.strip_prefix(INTEL).unwrap_or(arch)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_understood_as_people_type_them() {
        for (typed, name) in [
            ("sm80", "sm_80"),
            ("SM_90a", "sm_90a"),
            ("nvidia_gpu_sm_86", "sm_86"),
            ("PVC", "intel_gpu_pvc"),
            ("dg2", "intel_gpu_dg2"),
            ("dg2-g10", "intel_gpu_acm_g10"),
            ("12.60.7", "intel_gpu_pvc"),
            ("amd_gpu_gfx90a", "gfx90a"),
            ("spir64_x86_64", "x86_64"),
            ("A100", "sm_80"),
            ("8.6", "sm_86"),
            ("Intel Arc A770", "intel_gpu_acm_g10"),
            ("Max 1550", "intel_gpu_pvc"),
            ("MI250X", "gfx90a"),
        ] {
            assert_eq!(super::typed(typed).as_deref(), Some(name), "{typed}");
        }
        assert_eq!([typed("small"), typed("1550")], [None, None]);
    }
}
