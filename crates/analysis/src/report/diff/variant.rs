//! The forms in which a build can hold a kernel. Each serves some GPUs, so losing one is a loss.

use imgtool_images::model::arch::Arch;
use imgtool_images::model::format::Format;
use std::collections::BTreeSet;
use std::fmt;

/// Compute capability 11 is that of Tegra alone, which builds for other hosts leave out.
const TEGRA_MAJOR: u32 = 11;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Variant<'a> {
    /// Code for no particular architecture, such as SPIR-V.
    Generic,
    MachineCode(&'a str),
    Ptx(&'a str),
    /// NVIDIA's IR for the link-time optimiser.
    LtoIr(&'a str),
    /// The SPIR-V beside Intel's machine code, from which a driver builds for any other GPU.
    EmbeddedSpirv,
}

impl fmt::Display for Variant<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Variant::Generic => f.write_str("generic"),
            Variant::MachineCode(arch) => f.write_str(arch),
            Variant::Ptx(arch) => f.write_str(&Format::Ptx.code_name(arch)),
            Variant::LtoIr(arch) => f.write_str(&Format::Unknown.code_name(arch)),
            Variant::EmbeddedSpirv => f.write_str("generic_ir"),
        }
    }
}

impl Variant<'_> {
    /// Its name, unless it is for no particular architecture.
    pub(super) fn name(self) -> Option<String> {
        (self != Variant::Generic).then(|| self.to_string())
    }

    /// Whether `others`, which are for the same target, serve every GPU that it does, and as well.
    pub(crate) fn is_served_by(self, others: &BTreeSet<Variant>) -> bool {
        match self {
            _ if others.contains(&self) => true,
            Variant::Generic => !others.is_empty(),
            Variant::MachineCode(arch) => is_among_families(&Arch::verbatim(arch), others),
            Variant::Ptx(arch) => is_ptx_replaced(&Arch::verbatim(arch), others),
            Variant::LtoIr(_) | Variant::EmbeddedSpirv => false,
        }
    }
}

/// Code for a family such as `dg2` is as good as code for each of its members, and the other way round.
fn is_among_families(arch: &Arch, others: &BTreeSet<Variant>) -> bool {
    let has = |arch: &Arch| others.iter().any(|other| *other == Variant::MachineCode(arch.name()));
    let members = arch.members();
    if members.is_empty() {
        return Arch::families().any(|family| has(&family) && family.covers(arch));
    }
    members.iter().all(has)
}

/// A build that adds a GPU moves its PTX up to that one. That loses nothing if cubins serve the GPUs in between.
fn is_ptx_replaced(arch: &Arch, others: &BTreeSet<Variant>) -> bool {
    let Some(old) = portable_sm(arch) else { return false };
    let (mut cubins, mut ptx) = (Vec::new(), Vec::new());
    for other in others {
        match other {
            Variant::MachineCode(arch) => cubins.extend(portable_sm(&Arch::verbatim(arch))),
            Variant::Ptx(arch) => ptx.extend(portable_sm(&Arch::verbatim(arch))),
            _ => {}
        }
    }
    let Some(new) = ptx.into_iter().min() else { return false };
    // A cubin serves the later GPUs of its major version, so the oldest of each version decides.
    let later_majors = (old / 10 + 1..).filter(|&major| major != TEGRA_MAJOR);
    let mut oldest =
        [old].into_iter().chain(later_majors.map(|major| major.saturating_mul(10))).take_while(|&sm| sm < new);
    oldest.all(|sm| cubins.iter().any(|&cubin| cubin / 10 == sm / 10 && cubin <= sm))
}

/// `None` for code that later GPUs need not run, such as that for `sm_90a`.
fn portable_sm(arch: &Arch) -> Option<u32> {
    arch.sm_number().filter(|_| !arch.is_arch_specific() && !arch.is_family_specific())
}

#[cfg(test)]
mod tests {
    use super::Variant::{MachineCode, Ptx};

    #[test]
    fn later_ptx_is_no_loss_only_if_cubins_fill_the_gap() {
        let is_served = |others: &[_]| Ptx("sm_86").is_served_by(&others.iter().copied().collect());
        assert!(is_served(&[Ptx("sm_75")]));
        assert!(is_served(&[MachineCode("sm_80"), Ptx("sm_90")]));
        assert!(is_served(&[MachineCode("sm_86"), MachineCode("sm_90"), MachineCode("sm_100"), Ptx("sm_120")]));
        assert!(!is_served(&[MachineCode("sm_86"), MachineCode("sm_90")]));
        assert!(!is_served(&[MachineCode("sm_89"), Ptx("sm_90")]));
        assert!(!is_served(&[MachineCode("sm_86"), Ptx("sm_90a")]));
        assert!(!is_served(&[MachineCode("sm_86"), MachineCode("sm_90"), Ptx("sm_120")]));
    }
}
