//! The call graph of a PTX module: which top-level items refer to which functions and variables.

use super::items::{Item, words};
use foldhash::HashMap;
use imgtool_base::graph::{Graph, Node};
use imgtool_base::hash::Hash;

/// The index of the item that each name refers to. A definition follows its forward declaration, and replaces it.
pub(super) fn definitions<'a>(items: &[Item<'a>]) -> HashMap<&'a str, usize> {
    items.iter().enumerate().filter_map(|(index, item)| Some((item.name?, index))).collect()
}

/// Collects the edges of one item after another.
pub(crate) struct References<'a> {
    definitions: HashMap<&'a str, usize>,
    edges: Vec<usize>,
    current: usize,
    /// For each item, the last one that referred to it, so that no edge is added twice.
    last_user: Vec<usize>,
}

impl References<'_> {
    /// Records a word of the current item, and returns whether it names an item.
    pub(crate) fn add(&mut self, word: &str) -> bool {
        let Some(&target) = self.definitions.get(word) else { return false };
        if target != self.current && self.last_user[target] != self.current {
            self.last_user[target] = self.current;
            self.edges.push(target);
        }
        true
    }
}

/// Nodes have the indexes of `items`. The roots are the kernels and the exported functions.
pub(super) fn call_graph(items: &[Item]) -> Graph {
    hashed_call_graph(items, |item, references| {
        for word in words(item.text) {
            references.add(word);
        }
        Hash::default()
    })
}

/// Like [`call_graph`], in one pass with hashing. `hash` passes each word of its item to [`References::add`].
pub(crate) fn hashed_call_graph(items: &[Item], hash: impl Fn(&Item, &mut References) -> Hash) -> Graph {
    let last_user = vec![usize::MAX; items.len()];
    let mut references = References { definitions: definitions(items), edges: Vec::new(), current: 0, last_user };
    let mut graph = Graph::default();
    for (index, item) in items.iter().enumerate() {
        references.current = index;
        let first_edge = references.edges.len();
        let hash = hash(item, &mut references);
        graph.nodes.push(Node { hash, size: item.text.len() as u64, edges: first_edge..references.edges.len() });

        let name = item.name.unwrap_or_default();
        let is_exported = item.text.starts_with(".visible .func") && references.definitions.get(name) == Some(&index);
        if item.is_kernel || is_exported {
            graph.roots.push((name.to_owned(), index));
        }
    }
    Graph { edges: references.edges, ..graph }
}
