//! Hashes the top-level statements of PTX.

use crate::format::payload::ptx::{References, Statement, word_ranges, words};
use foldhash::HashMap;
use imgtool_base::hash::Hash;
use imgtool_base::names::without_unique_id;
use std::fmt::Write;

/// Whether a line is a label that only debug information refers to.
pub(crate) fn is_debug_label(line: &str) -> bool {
    line.ends_with(':') && ["$L__tmp", "$L__func_"].iter().any(|start| line.starts_with(start))
}

/// Labels, parameters and local arrays are named after their function, or its index in the module.
fn is_generated(word: &str) -> bool {
    // Few words have an underscore, and that test is much faster than the others.
    word.starts_with(['$', '_'])
        || word.bytes().any(|byte| byte == b'_')
            && (word.contains("_param_") || word.starts_with("prototype_") || word.contains("_$_"))
}

/// Hashes a statement. Names of other statements, and generated names, are replaced by numbers in the order of their
/// first use.
pub(super) fn hash_of_statement(statement: &Statement, references: &mut References) -> Hash {
    let mut ordinals: HashMap<&str, usize> = HashMap::default();
    let mut text = String::with_capacity(statement.text.len());
    for line in statement.text.lines().filter(|line| !is_debug_label(line)) {
        let mut copied = 0;
        for range in word_ranges(line) {
            let word = &line[range.clone()];
            // Linkage depends only on how the module was split, so it is left out with the space after it.
            if matches!(word, ".weak" | ".visible") {
                text += &line[copied..range.start];
                copied = line.ceil_char_boundary(range.end + 1);
            } else if references.add(word) || is_generated(word) {
                let next = ordinals.len();
                let _ = write!(text, "{}@{}", &line[copied..range.start], ordinals.entry(word).or_insert(next));
                copied = range.end;
            }
        }
        text += &line[copied..];
        text.push('\n');
    }
    let mut hash = Hash::of_bytes(text.as_bytes());
    // The driver or the host looks these up by name, so their names count too.
    if statement.text.starts_with(".extern .func") || statement.text.starts_with(".visible .global") {
        hash.add_bytes(without_unique_id(statement.name.unwrap_or_default()).as_bytes());
    }
    hash
}

/// Hashes the directives that apply to the whole module, such as `.version` and `.target`.
pub(crate) fn hash_of_directives(statements: &[Statement]) -> Hash {
    let mut hash = Hash::default();
    let is_directive = |statement: &&Statement| statement.name.is_none() && !statement.text.starts_with(".section");
    for statement in statements.iter().filter(is_directive) {
        for word in words(statement.text).filter(|word| *word != "debug") {
            hash.add_bytes(word.as_bytes());
        }
    }
    hash
}
