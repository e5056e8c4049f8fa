//! Showing several paths together.

use super::text_width;
use imgtool_base::prose::{common_prefix_len, elide};
use imgtool_images::model::file_name;
use std::collections::HashMap;

/// The folder or archive that all `paths` are in, with its separator; empty if there is only one.
pub(crate) fn common_prefix<'a>(paths: &[&'a str]) -> &'a str {
    let [first, others @ ..] = paths else { return "" };
    let shared = others.iter().map(|other| common_prefix_len(first, other)).min().unwrap_or(0);
    // The paths may diverge in the middle of a character, so this looks at bytes.
    match first.as_bytes()[..shared].iter().rposition(|byte| matches!(byte, b'/' | b'!')) {
        Some(separator) => &first[..=separator],
        None => "",
    }
}

/// Each path, or its file name if it exceeds `room`. Paths that would then look alike stay whole.
pub(crate) fn shortened(paths: &[&str], room: usize) -> Vec<String> {
    let shorten =
        |path: &&str| if text_width(path) <= room { (*path).into() } else { elide(file_name(path), room).into() };
    let short: Vec<String> = paths.iter().map(shorten).collect();
    let mut uses: HashMap<&str, usize> = HashMap::new();
    for text in &short {
        *uses.entry(text).or_default() += 1;
    }
    paths
        .iter()
        .zip(&short)
        .map(|(&path, text)| if uses[text.as_str()] == 1 { text } else { path }.to_owned())
        .collect()
}
