//! PTX as a graph of its top-level declarations.

use crate::format::payload::ptx::{Item, is_word_char, words};
use foldhash::HashMap;
use imgtool_base::graph::{Graph, Node};
use imgtool_base::hash::Hash;
use imgtool_base::names::without_unique_id;

/// A statement that only debug information refers to.
pub(crate) fn is_debug_label(line: &str) -> bool {
    line.ends_with(':') && ["$L__tmp", "$L__func_"].iter().any(|start| line.starts_with(start))
}

/// Labels, parameters and local arrays are named after their function, or its place in the module.
fn is_generated(word: &str) -> bool {
    word.starts_with(['$', '_']) || word.contains("_param_") || word.starts_with("prototype_") || word.contains("_$_")
}

/// An item's lines, with `rename` applied to each name that is `known` or generated.
fn normalised(item: &Item, known: impl Fn(&str) -> bool, mut rename: impl FnMut(&str) -> String) -> String {
    let mut text = String::new();
    for line in item.text.lines().filter(|line| !is_debug_label(line)) {
        for piece in line.split_inclusive(|c| !is_word_char(c)) {
            let word = piece.trim_end_matches(|c| !is_word_char(c));
            match word {
                // Linkage follows from how the module was split.
                ".weak" | ".visible" => continue,
                _ if known(word) || is_generated(word) => text += &rename(word),
                _ => text += word,
            }
            text += &piece[word.len()..];
        }
        text.push('\n');
    }
    text
}

/// Of the statements that hold for the whole module, such as `.version` and `.target`.
pub(crate) fn hash_of_directives(items: &[Item]) -> Hash {
    let mut hash = Hash::default();
    for item in items.iter().filter(|item| item.name.is_none() && !item.text.starts_with(".section")) {
        for word in words(item.text).filter(|word| *word != "debug") {
            hash.add_bytes(word.as_bytes());
        }
    }
    hash
}

/// The nodes have the indexes of `items`.
pub(super) fn graph(items: &[Item]) -> Graph {
    // A definition comes after its forward declaration, and so replaces it here.
    let named: HashMap<&str, usize> =
        items.iter().enumerate().filter_map(|(index, item)| Some((item.name?, index))).collect();
    let mut graph = Graph::default();
    for (index, item) in items.iter().enumerate() {
        let first_edge = graph.edges.len();
        let mut ordinals: HashMap<String, usize> = HashMap::default();
        let ordinal = |word: &str| {
            if !ordinals.contains_key(word) {
                ordinals.insert(word.to_owned(), ordinals.len());
                graph.edges.extend(named.get(word).filter(|&&target| target != index));
            }
            format!("@{}", ordinals[word])
        };
        let text = normalised(item, |word| named.contains_key(word), ordinal);
        let mut hash = Hash::of_bytes(text.as_bytes());
        let name = item.name.unwrap_or_default();
        // What the driver or the host finds by name is more than its contents.
        if item.text.starts_with(".extern .func") || item.text.starts_with(".visible .global") {
            hash.add_bytes(without_unique_id(name).as_bytes());
        }
        graph.nodes.push(Node { hash, size: item.text.len() as u64, edges: first_edge..graph.edges.len() });
        if item.is_kernel || item.text.starts_with(".visible .func") && named.get(name) == Some(&index) {
            graph.roots.push((name.to_owned(), index));
        }
    }
    graph
}
