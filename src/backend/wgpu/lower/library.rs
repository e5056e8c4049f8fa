//! The WGSL functions that lowered code calls. A shader gets only those that it needs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

/// Each function's text, by its name. The files separate their functions by blank lines.
static FUNCTIONS: LazyLock<BTreeMap<&str, &str>> = LazyLock::new(|| {
    let paragraphs = [include_str!("runtime.wgsl"), include_str!("sync.wgsl"), include_str!("math.wgsl")]
        .into_iter()
        .flat_map(|file| file.split("\n\n"));
    paragraphs
        .filter_map(|text| Some((text.lines().find_map(|line| line.strip_prefix("fn "))?.split('(').next()?, text)))
        .collect()
});

pub fn has(name: &str) -> bool {
    FUNCTIONS.contains_key(name)
}

/// The functions that `code` calls, directly or not.
pub fn needed_by(code: &str) -> String {
    let (mut needed, mut pending) = (BTreeSet::new(), vec![code]);
    while let Some(text) = pending.pop() {
        let called = text.split('(').filter_map(|before| {
            FUNCTIONS.get_key_value(before.rsplit(|c: char| !c.is_ascii_alphanumeric() && c != '_').next()?)
        });
        pending.extend(called.filter(|(name, _)| needed.insert(**name)).map(|(_, text)| *text));
    }
    needed.into_iter().flat_map(|name| [FUNCTIONS[name].trim_end(), "\n\n"]).collect()
}
