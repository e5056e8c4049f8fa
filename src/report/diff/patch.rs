//! The code of changed kernels, line by line.

use super::{Diff, Side};
use crate::base::error::Result;
use crate::base::names::demangle;
use std::time::Duration;

/// A unified diff of one kernel's code.
#[derive(serde::Serialize)]
pub struct Patch {
    pub name: String,
    pub target: String,
    /// `None` if a side has neither SPIR-V nor PTX.
    pub diff: Option<String>,
}

pub fn patches(diff: &Diff, old: &Side, new: &Side) -> Result<Vec<Patch>> {
    let patches = diff.kernels.changed.iter().map(|entry| {
        let before = old.code(entry.old_name.as_ref().unwrap_or(&entry.name), &entry.target)?;
        let diff = before.zip(new.code(&entry.name, &entry.target)?).map(|(before, after)| {
            let label = format!("{} ({})", demangle(&entry.name), entry.target);
            let lines = similar::TextDiff::configure().timeout(Duration::from_secs(10)).diff_lines(&before, &after);
            lines.unified_diff().header(&format!("old {label}"), &format!("new {label}")).to_string()
        });
        Ok(Patch { name: entry.name.clone(), target: entry.target.clone(), diff })
    });
    patches.collect()
}
