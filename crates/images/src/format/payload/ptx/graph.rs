//! The call graph of a PTX module: which top-level statements refer to which functions and variables.

use super::statements::{Statement, words};
use foldhash::HashMap;
use imgtool_base::graph::{Graph, Node};
use imgtool_base::hash::Hash;

/// The index of the statement that each name refers to. A definition follows its forward declaration, and replaces it.
pub(super) fn definitions<'a>(statements: &[Statement<'a>]) -> HashMap<&'a str, usize> {
    statements.iter().enumerate().filter_map(|(index, statement)| Some((statement.name?, index))).collect()
}

/// Collects the edges of one statement after another.
pub(crate) struct References<'a> {
    definitions: HashMap<&'a str, usize>,
    /// Whether any name starts with each byte. That rules out most words, such as registers, without a lookup.
    is_first_byte: [bool; 256],
    edges: Vec<usize>,
    current: usize,
    /// For each statement, the last one that referred to it, so that no edge is added twice.
    last_user: Vec<usize>,
}

impl References<'_> {
    /// Records a word of the current statement, and returns whether it names a statement.
    #[inline]
    pub(crate) fn add(&mut self, word: &str) -> bool {
        if !word.bytes().next().is_some_and(|first| self.is_first_byte[usize::from(first)]) {
            return false;
        }
        let Some(&target) = self.definitions.get(word) else { return false };
        if target != self.current && self.last_user[target] != self.current {
            self.last_user[target] = self.current;
            self.edges.push(target);
        }
        true
    }
}

/// Nodes have the indexes of `statements`. The roots are the kernels and the exported functions.
pub(super) fn call_graph(statements: &[Statement]) -> Graph {
    hashed_call_graph(statements, |statement, references| {
        for word in words(statement.without_numbers()) {
            references.add(word);
        }
        Hash::default()
    })
}

/// Like [`call_graph`], and hashes in the same pass. `hash` must pass each word of its statement to
/// [`References::add`].
pub(crate) fn hashed_call_graph(statements: &[Statement], hash: impl Fn(&Statement, &mut References) -> Hash) -> Graph {
    let last_user = vec![usize::MAX; statements.len()];
    let (definitions, mut is_first_byte) = (definitions(statements), [false; 256]);
    for first in definitions.keys().filter_map(|name| name.bytes().next()) {
        is_first_byte[usize::from(first)] = true;
    }
    let mut references = References { definitions, is_first_byte, edges: Vec::new(), current: 0, last_user };
    let mut graph = Graph::default();
    for (index, statement) in statements.iter().enumerate() {
        references.current = index;
        let first_edge = references.edges.len();
        let hash = hash(statement, &mut references);
        graph.nodes.push(Node { hash, size: statement.text.len() as u64, edges: first_edge..references.edges.len() });

        let name = statement.name.unwrap_or_default();
        let is_exported =
            statement.text.starts_with(".visible .func") && references.definitions.get(name) == Some(&index);
        if statement.is_kernel || is_exported {
            graph.roots.push((name.to_owned(), index));
        }
    }
    Graph { edges: references.edges, ..graph }
}
