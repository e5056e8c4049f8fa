//! Code as functions and variables that refer to one another, with their names and numbering gone.

use super::error::Result;
use super::hash::Hash;
use crate::bail;
use std::ops::Range;

/// A function or a variable.
#[derive(Clone, Default)]
pub struct Node {
    /// Of its own contents, in which another node stands only as "the nth one that I mention".
    pub hash: Hash,
    pub size: u64,
    /// Where in the graph's `edges` the nodes that it mentions are.
    pub edges: Range<usize>,
}

/// One module.
#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub edges: Vec<usize>,
    /// Kernels and exported functions, each with its node.
    pub roots: Vec<(String, usize)>,
}

/// A root, with all that it reaches.
pub struct Reached<'g> {
    pub name: &'g str,
    pub hash: Hash,
    /// Breadth first, from the root itself.
    pub nodes: &'g [usize],
    /// Of those nodes together.
    pub size: u64,
}

/// When a node was last reached.
#[derive(Clone, Copy)]
struct Mark {
    root: usize,
    /// In the order of that root.
    place: usize,
}

/// A helper counts once for each kernel that reaches it, so the work can grow with the square of a
/// module's size. This allows thousands of kernels that share thousands of helpers, and takes seconds.
fn most_steps(module_size: u64) -> u64 {
    let shared = module_size.saturating_mul(1024).min(1 << 30);
    shared + module_size.saturating_mul(16) + (1 << 20)
}

impl Graph {
    /// Calls `visit` with each root.
    pub fn walk(&self, module_size: u64, mut visit: impl FnMut(Reached)) -> Result<()> {
        let limit = most_steps(module_size);
        let mut steps = 0;
        let mut marks = vec![Mark { root: usize::MAX, place: 0 }; self.nodes.len()];
        let mut order = Vec::new();
        for (root, (name, first)) in self.roots.iter().enumerate() {
            order.clear();
            order.push(*first);
            marks[*first] = Mark { root, place: 0 };
            let mut hash = Hash::default();
            let mut size = 0;
            let mut next = 0;
            while next < order.len() {
                let node = &self.nodes[order[next]];
                hash.add(node.hash.0);
                for &target in &self.edges[node.edges.clone()] {
                    if marks[target].root != root {
                        marks[target] = Mark { root, place: order.len() };
                        order.push(target);
                    }
                    hash.add(marks[target].place as u64);
                }
                size += node.size;
                steps += 1 + node.edges.len() as u64;
                next += 1;
            }
            if steps > limit {
                bail!(Limit, "its kernels reach more than {limit} functions and references in all, which is the limit");
            }
            visit(Reached { name, hash, nodes: &order, size });
        }
        Ok(())
    }
}
