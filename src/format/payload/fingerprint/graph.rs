//! A module as functions and variables that refer to one another, with their names and numbering gone.

use crate::base::error::Result;
use crate::base::limits::Budget;
use std::ops::Range;

/// A 64-bit hash that is the same in every release, because baselines store it. It tells builds
/// apart, and is no defence against someone who wants two kernels to look alike.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Hash(pub u64);

impl Hash {
    #[inline]
    pub fn add(&mut self, value: u64) {
        let product = u128::from(self.0 ^ value ^ 0x243f_6a88_85a3_08d3) * 0x9e37_79b9_7f4a_7c15;
        self.0 = (product >> 64) as u64 ^ product as u64;
    }

    pub fn add_bytes(&mut self, bytes: &[u8]) {
        let (words, rest) = bytes.as_chunks();
        words.iter().for_each(|word| self.add(u64::from_le_bytes(*word)));
        self.add(rest.iter().fold(rest.len() as u64, |word, &byte| word << 8 | u64::from(byte)));
    }

    pub fn of_bytes(bytes: &[u8]) -> Hash {
        let mut hash = Hash::default();
        hash.add_bytes(bytes);
        hash
    }
}

#[derive(Clone, Default)]
pub struct Node {
    /// Of its own contents, in which another node stands only as "the nth one that I mention".
    pub hash: Hash,
    pub size: u64,
    /// Where in the graph's `edges` the nodes that it mentions are.
    pub edges: Range<usize>,
}

#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub edges: Vec<usize>,
    /// Kernels and exported functions.
    pub roots: Vec<(String, usize)>,
}

impl Graph {
    /// Calls `visit` with each root's name, its hash, and the nodes that it reaches, itself first.
    pub fn walk(&self, module_size: u64, mut visit: impl FnMut(&str, Hash, &[usize])) -> Result<()> {
        let budget = Budget::references(module_size);
        // For each node: the last root that reached it, and its place in that root's order.
        let mut places = vec![(usize::MAX, 0); self.nodes.len()];
        let mut order = Vec::new();
        for (number, (name, root)) in self.roots.iter().enumerate() {
            let (mut hash, mut next, mut work) = (Hash::default(), 0, 0);
            order.clear();
            order.push(*root);
            places[*root] = (number, 0);
            while let Some(node) = order.get(next).map(|&node| &self.nodes[node]) {
                hash.add(node.hash.0);
                for &target in &self.edges[node.edges.clone()] {
                    if places[target].0 != number {
                        places[target] = (number, order.len());
                        order.push(target);
                    }
                    hash.add(places[target].1 as u64);
                }
                (next, work) = (next + 1, work + 1 + node.edges.len());
            }
            budget.spend(work as u64)?;
            visit(name, hash, &order);
        }
        Ok(())
    }
}
