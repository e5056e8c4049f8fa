//! How one kernel differs between two builds.

use super::side::{Copy, Kernel};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Change {
    /// `code`, `machine code`, `archs`, `aspects`, `esimd`, `requirements`, `signature`, `mask` or `options`.
    pub what: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
    /// Whether it can stop the kernel from running where it ran before.
    #[serde(rename = "dangerous")]
    pub is_dangerous: bool,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.from, &self.to) {
            (Some(from), Some(to)) => write!(f, "{} {from} → {to}", self.what),
            _ => f.write_str(self.what),
        }
    }
}

/// When a change to a list of facts is a danger.
enum Danger {
    Gain,
    Loss,
    Any,
    Never,
}

/// A copy's hash for an architecture, and the setting within which that hash can be compared.
type HashOf = for<'a> fn(&Copy<'a>, &str) -> Option<(u64, &'a str)>;

pub fn between(old: &Kernel, new: &Kernel, is_strict: bool) -> Vec<Change> {
    let mut changes = Vec::new();
    let mut compare = |what, danger, facts: &dyn Fn(&Copy) -> Vec<String>| {
        let [before, after] = [old, new].map(|kernel| kernel.copies.iter().flat_map(facts).collect::<BTreeSet<_>>());
        let is_dangerous = match danger {
            Danger::Gain => !after.is_subset(&before),
            Danger::Loss => !before.is_subset(&after),
            Danger::Any => true,
            Danger::Never => false,
        };
        let words = |facts: &BTreeSet<String>| {
            Some(if facts.is_empty() {
                "none".to_owned()
            } else {
                facts.iter().cloned().collect::<Vec<_>>().join(", ")
            })
        };
        changes.extend((before != after).then(|| Change {
            what,
            from: words(&before),
            to: words(&after),
            is_dangerous,
        }));
    };
    compare("archs", Danger::Loss, &|copy| copy.image.archs.clone());
    compare("signature", Danger::Any, &|copy| copy.entry.signature.iter().cloned().collect());
    if [old, new].iter().all(|kernel| kernel.copies.iter().all(|copy| !copy.image.bare)) {
        // By name, since the numbers changed between releases.
        compare("aspects", Danger::Gain, &|copy| copy.image.aspects.iter().map(ToString::to_string).collect());
        compare("esimd", Danger::Any, &|copy| {
            vec![
                match (copy.image.esimd, copy.image.esimd_property) {
                    (true, false) => "ESIMD without its flag",
                    (true, _) => "ESIMD",
                    (false, _) => "scalar",
                }
                .to_owned(),
            ]
        });
        compare("requirements", Danger::Gain, &|copy| copy.image.requirements.phrases());
        compare("mask", Danger::Never, &|copy| {
            copy.entry.removed_params.iter().map(|index| format!("parameter {index} unused")).collect()
        });
        compare("options", Danger::Never, &|copy| {
            let words = [&copy.image.compile_options, &copy.image.link_options]
                .into_iter()
                .flat_map(|options| options.split_whitespace());
            words
                .filter(|option| is_strict || *option != "-g")
                .map(str::to_owned)
                .chain(copy.image.opt_level.map(|level| format!("-O{level}")))
                .collect()
        });
    }

    let differs = |hash: HashOf| {
        let [before, after] = [old, new].map(|kernel| {
            let mut hashes: BTreeMap<_, BTreeSet<&str>> = BTreeMap::new();
            for (copy, arch) in
                kernel.copies.iter().flat_map(|copy| copy.archs().into_iter().map(move |arch| (copy, arch)))
            {
                hash(copy, arch)
                    .into_iter()
                    .for_each(|(setting, hash)| _ = hashes.entry((arch, setting)).or_default().insert(hash));
            }
            hashes
        });
        before.iter().any(|(key, hashes)| after.get(key).is_some_and(|now| now != hashes))
    };
    let what = if is_strict {
        differs(|copy, _| Some((0, copy.image.sha256.as_deref()?))).then_some("code")
    } else if differs(|copy, arch| Some((0, copy.code(arch)))) {
        Some("code")
    } else {
        // Machine code moves with its neighbours, so it counts only where they are all the same.
        differs(|copy, arch| Some((copy.company, copy.entry.fingerprint.binary.get(arch)?))).then_some("machine code")
    };
    changes.extend(what.map(|what| Change { what, from: None, to: None, is_dangerous: false }));
    changes
}
