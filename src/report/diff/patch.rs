//! The code of changed kernels, line by line.

use super::{Diff, Side};
use crate::bail;
use crate::base::error::Result;
use crate::base::names::demangle;
use crate::format::payload::fingerprint::text;
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use std::time::Duration;

/// A unified diff of one kernel's code.
#[derive(serde::Serialize)]
pub struct Patch {
    pub name: String,
    pub target: String,
    /// `None` if a side has neither SPIR-V nor PTX.
    pub diff: Option<String>,
}

/// A kernel's name, and its target.
type Key<'a> = (&'a str, &'a str);

pub fn patches(diff: &Diff, old: &Side, new: &Side) -> Result<Vec<Patch>> {
    let changed = &diff.kernels.changed;
    if changed.is_empty() {
        return Ok(Vec::new());
    }
    let old_keys: Vec<Key> =
        changed.iter().map(|entry| (entry.old_name.as_deref().unwrap_or(&entry.name), entry.target.as_str())).collect();
    let new_keys: Vec<Key> = changed.iter().map(|entry| (entry.name.as_str(), entry.target.as_str())).collect();
    let (before, after) = rayon::join(|| code_of(&old_keys, old), || code_of(&new_keys, new));
    let (before, after) = (before?, after?);

    let patch = |(old_key, new_key): (&Key, &Key)| {
        let (name, target) = *new_key;
        let texts = before.get(old_key).zip(after.get(new_key));
        let diff = texts.map(|(before, after)| unified(before, after, &format!("{} ({target})", demangle(name))));
        Patch { name: name.to_owned(), target: target.to_owned(), diff }
    };
    Ok(old_keys.par_iter().zip(&new_keys).map(patch).collect())
}

fn unified(before: &str, after: &str, label: &str) -> String {
    let lines = similar::TextDiff::configure().timeout(Duration::from_secs(10)).diff_lines(before, after);
    lines.unified_diff().header(&format!("old {label}"), &format!("new {label}")).to_string()
}

/// The text of each kernel that has any, from the first image that holds it. Each image is read once.
fn code_of<'k>(keys: &[Key<'k>], side: &'k Side) -> Result<HashMap<Key<'k>, String>> {
    let Some(scan) = &side.scan else {
        bail!(Usage, "a saved listing holds no code; give --code the binaries themselves")
    };
    let mut missing: HashSet<Key> = keys.iter().copied().collect();
    let mut code = HashMap::default();
    for (_, image) in scan.images() {
        let mut names = HashSet::default();
        for name in image.kernels.iter().chain(&image.contents.other_entries) {
            if missing.remove(&(name.as_str(), image.target.as_str())) {
                names.insert(name.as_str());
            }
        }
        if names.is_empty() {
            continue;
        }
        let mut texts = image.open(|payload| text::kernels(payload, &names))?;
        for name in names {
            code.extend(texts.remove(name).map(|text| ((name, image.target.as_str()), text)));
        }
    }
    Ok(code)
}
