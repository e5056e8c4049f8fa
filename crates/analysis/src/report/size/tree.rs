//! Sizes as a hierarchy, for drawing: each file, and in it the families and their kernels, or the rows of another kind.

use super::attribution::{By, NO_KERNELS, OwnSizes, Size, attribute};
use super::measure::MeasuredImage;
use imgtool_base::names;
use imgtool_base::parallel::SmallTasks;
use imgtool_images::input::scan::Scan;
use rayon::prelude::*;
use std::collections::BTreeMap;
use std::ops::AddAssign;

/// A node's value is the sum of its children's.
#[derive(Debug, Default)]
pub struct SizeTree<T> {
    pub value: T,
    pub children: BTreeMap<String, SizeTree<T>>,
}

impl By {
    /// What the nodes of a tree are at each depth, from the root's children on.
    pub fn levels(self) -> &'static [By] {
        match self {
            By::File => &[By::File],
            By::Target => &[By::File, By::Target],
            By::Arch => &[By::File, By::Arch],
            By::Family | By::Kernel => &[By::File, By::Family, By::Kernel],
        }
    }
}

/// The names of the nodes that lead to a row of `by`, which is the deepest level of its tree.
pub(crate) fn path_of_row(file: &str, row: String, by: By) -> Vec<String> {
    match by {
        By::File => vec![row],
        By::Kernel if row != NO_KERNELS => vec![file.to_owned(), names::family(&row), row],
        _ => vec![file.to_owned(), row],
    }
}

impl<T: Default + Copy + AddAssign> SizeTree<T> {
    pub(crate) fn of_paths(leaves: Vec<(Vec<String>, T)>) -> Self {
        let mut root = SizeTree::default();
        for (path, value) in leaves {
            let mut node = &mut root;
            node.value += value;
            for name in path {
                node = node.children.entry(name).or_default();
                node.value += value;
            }
        }
        root
    }
}

/// The bytes of all images, in the [levels](By::levels) of `by`.
pub fn tree(scan: &Scan, by: By) -> SizeTree<Size> {
    let by = if by == By::Family { By::Kernel } else { by };
    let images: Vec<_> = scan.images().collect();
    let leaves = images.into_par_iter().in_small_tasks().flat_map_iter(|(file, image)| {
        let entry = MeasuredImage::new(file, image, by, false).entry;
        let rows = attribute(&file.path, &entry, by, OwnSizes::Used);
        rows.into_iter().map(move |row| (path_of_row(&file.path, row.name, by), row.size))
    });
    SizeTree::of_paths(leaves.collect())
}
