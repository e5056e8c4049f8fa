//! The many ways in which tools write an architecture.

use super::tables::{ALIASES, CPU_NAMES, FAMILIES, INTEL_GPUS};
use super::{AMD, Arch, CPU, INTEL, NVIDIA};
use compact_str::format_compact;

/// What `-fsycl-targets` puts before an architecture.
const TARGET_PREFIXES: [&str; 4] = ["nvidia_gpu_", "amd_gpu_", INTEL, "spir64_"];

impl Arch {
    /// From any spelling that a tool uses: `SM80`, `nvidia_gpu_sm_80`, `PVC`, `dg2-g10`.
    pub fn canonical(spelling: &str) -> Option<Arch> {
        let spelling = spelling.trim().to_lowercase().replace(['-', '.'], "_");
        let name = TARGET_PREFIXES.iter().find_map(|prefix| spelling.strip_prefix(prefix)).unwrap_or(&spelling);

        if let Some(number) = name.strip_prefix("sm").or_else(|| name.strip_prefix("compute")) {
            nvidia_gpu(number)
        } else if is_amd_gpu(name) {
            Some(Arch::verbatim(name))
        } else if CPU_NAMES.contains(&name) {
            Some(Arch::verbatim(CPU))
        } else {
            intel_gpu(name)
        }
    }
}

/// From what follows `sm` or `compute`: `80`, `_8_0`, `_90a`.
fn nvidia_gpu(number: &str) -> Option<Arch> {
    let arch = Arch(format_compact!("{NVIDIA}{}", number.replace('_', "")));
    arch.sm_number().is_some().then_some(arch)
}

fn is_amd_gpu(name: &str) -> bool {
    name.strip_prefix(AMD).is_some_and(|number| number.starts_with(|c: char| c.is_ascii_digit()))
}

/// From the name or alias of a GPU or family, or from an IP version such as `12_60_7`.
fn intel_gpu(name: &str) -> Option<Arch> {
    let name = ALIASES.iter().find(|alias| alias.name == name).map_or(name, |alias| alias.means);
    // Each verdict comes through here, so a version is spelled out only for a name that may be one.
    let is_version = name.starts_with(|c: char| c.is_ascii_digit());
    for gpu in INTEL_GPUS {
        if gpu.name == name
            || (is_version && name.starts_with(format_compact!("{}_{}_", gpu.major, gpu.minor).as_str()))
        {
            return Some(Arch::intel(gpu.name));
        }
    }
    let family = FAMILIES.iter().find(|family| family.name == name)?;
    Some(Arch::intel(family.name))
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
            assert_eq!(Arch::typed(typed), Some(Arch::verbatim(name)), "{typed}");
        }
        assert_eq!(["small", "1550", "580", "20.1"].map(Arch::typed), [None, None, None, None]);
    }
}
