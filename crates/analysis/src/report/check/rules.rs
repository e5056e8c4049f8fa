//! The table of findings.

use super::{Check, Severity, clashes, code, launches, linking, package, sizes, spills, syclbin, undefined};
use serde::Serialize;

/// The name of a finding. Findings of one severity are shown in this order.
// A doc comment on a variant would become part of `--help`.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    strum::VariantArray,
    strum::IntoStaticStr,
    strum::EnumMessage,
)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum Id {
    DeviceCodeNotLinked,
    UndefinedSymbol,
    EsimdFlagMissing,
    CannotRun,
    WrongArchSelected,
    LimitExceeded,
    NotAot,
    SyclbinNoUsableImage,
    SyclbinMislabelled,
    SizeBudget,
    SpillBudget,
    KernelNameClash,
    CannotTell,
    JitFallback,
    UnresolvedImport,
    KernelMissingForTarget,
    TargetDropped,
    MixedRuntimes,
    Skipped,
    NoDeviceCode,
    NotJudged,
    Instrumented,
    DuplicateImages,
}

pub(super) const RULES: &[Rule] = &[
    Rule::error(Id::DeviceCodeNotLinked, Check::File(linking::not_linked)).needing_all_images(),
    Rule::error(Id::UndefinedSymbol, Check::Image(undefined::undefined_symbols)),
    Rule::error(Id::EsimdFlagMissing, Check::Image(code::esimd_flag_missing)),
    Rule::error(Id::CannotRun, Check::Launch(launches::cannot_run)),
    Rule::error(Id::WrongArchSelected, Check::Launch(launches::wrong_arch_selected)),
    Rule::error(Id::LimitExceeded, Check::Launch(launches::limit_exceeded)),
    Rule::error(Id::NotAot, Check::Launch(launches::not_aot)),
    Rule::error(Id::NotAot, Check::File(code::no_machine_code)),
    Rule::error(Id::SyclbinNoUsableImage, Check::File(syclbin::no_usable_image)),
    Rule::error(Id::SyclbinMislabelled, Check::Image(syclbin::mislabelled)),
    Rule::error(Id::SizeBudget, Check::Scan(sizes::over_budget)),
    Rule::error(Id::SpillBudget, Check::File(spills::over_budget)),
    Rule::warning(Id::KernelNameClash, Check::Scan(clashes::name_clashes)),
    Rule::warning(Id::CannotTell, Check::Launch(launches::cannot_tell)),
    Rule::warning(Id::CannotTell, Check::File(spills::unknown)),
    Rule::warning(Id::JitFallback, Check::Launch(launches::jit_fallback)),
    Rule::warning(Id::UnresolvedImport, Check::File(linking::unresolved_imports)).needing_all_images(),
    Rule::warning(Id::KernelMissingForTarget, Check::File(linking::missing_for_target)).needing_all_images(),
    Rule::warning(Id::TargetDropped, Check::File(linking::target_dropped)).needing_all_images(),
    Rule::warning(Id::MixedRuntimes, Check::Scan(package::mixed_runtimes)),
    Rule::warning(Id::Skipped, Check::Scan(package::skipped)),
    Rule::warning(Id::NoDeviceCode, Check::Scan(package::no_device_code)),
    Rule::warning(Id::NotJudged, Check::File(package::not_judged)),
    Rule::warning(Id::Instrumented, Check::Image(code::instrumented)),
    Rule::warning(Id::DuplicateImages, Check::File(sizes::duplicate_images)),
];

/// A finding, and the function that looks for it.
#[derive(Clone, Copy)]
pub(super) struct Rule {
    pub id: Id,
    pub severity: Severity,
    pub check: Check,
    /// Whether it looks for what is absent. A filter makes things so, and therefore turns it off.
    pub needs_all_images: bool,
}

impl Rule {
    pub(super) const fn error(id: Id, check: Check) -> Rule {
        Rule { id, severity: Severity::Error, check, needs_all_images: false }
    }

    pub(super) const fn warning(id: Id, check: Check) -> Rule {
        Rule { id, severity: Severity::Warning, check, needs_all_images: false }
    }

    const fn needing_all_images(self) -> Rule {
        Rule { needs_all_images: true, ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use strum::VariantArray;

    #[test]
    fn every_id_has_a_rule() {
        let mut ids: Vec<Id> = RULES.iter().map(|rule| rule.id).collect();
        ids.sort();
        ids.dedup();
        assert_eq!(ids, Id::VARIANTS);
    }
}
