//! The order in which the dynamic loader initialises files, which is when they register their images.

use crate::model::file::{Needs, file_name};
use std::collections::{HashMap, HashSet};

/// A program or library, with or without images.
#[derive(Debug, Clone)]
pub struct Linked {
    pub path: String,
    pub needs: Needs,
}

/// When a file is initialised, and for which program or library that no other file needs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Turn {
    /// The position of that outermost file. Between two of those, the order is not known.
    pub root: usize,
    pub step: usize,
}

/// The turn of each of `files`.
pub fn turns(files: &[Linked]) -> Vec<Turn> {
    let dependencies = dependencies(files);
    let needed: HashSet<usize> = dependencies.iter().flatten().copied().collect();
    let (needed_files, roots): (Vec<usize>, Vec<usize>) = (0..files.len()).partition(|file| needed.contains(file));
    let mut turns: Vec<Option<Turn>> = vec![None; files.len()];
    // Files that need each other in a circle have no root, and so come last.
    for root in roots.into_iter().chain(needed_files) {
        let is_new = |file: usize| turns[file].is_none();
        for (step, file) in initialisation_order(root, &dependencies, is_new).into_iter().enumerate() {
            turns[file] = Some(Turn { root, step });
        }
    }
    turns.into_iter().flatten().collect()
}

/// For each file, those among `files` that it needs. Of several with one name, that in its own folder is taken.
fn dependencies(files: &[Linked]) -> Vec<Vec<usize>> {
    fn folder(path: &str) -> &str {
        &path[..path.len() - file_name(path).len()]
    }
    let mut by_name: HashMap<(Option<&str>, &str), usize> = HashMap::new();
    for (number, file) in files.iter().enumerate() {
        for name in file.needs.soname.as_deref().into_iter().chain([file_name(&file.path)]) {
            by_name.entry((Some(folder(&file.path)), name)).or_insert(number);
            by_name.entry((None, name)).or_insert(number);
        }
    }
    let find = |user: &Linked, name: &str| {
        by_name.get(&(Some(folder(&user.path)), name)).or_else(|| by_name.get(&(None, name))).copied()
    };
    let of_file = |user: &Linked| user.needs.libraries.iter().filter_map(|name| find(user, file_name(name))).collect();
    files.iter().map(of_file).collect()
}

/// glibc loads breadth first. It then initialises from the last file to the first, each after what it needs.
fn initialisation_order(root: usize, dependencies: &[Vec<usize>], is_new: impl Fn(usize) -> bool) -> Vec<usize> {
    if !is_new(root) {
        return Vec::new();
    }
    let mut loaded = vec![root];
    let mut waiting = HashSet::from([root]);
    let mut next = 0;
    while let Some(&file) = loaded.get(next) {
        for &library in &dependencies[file] {
            if is_new(library) && waiting.insert(library) {
                loaded.push(library);
            }
        }
        next += 1;
    }

    let mut order = Vec::new();
    for start in loaded.into_iter().rev() {
        if !waiting.remove(&start) {
            continue;
        }
        let mut stack = vec![(start, dependencies[start].iter())];
        while let Some((file, libraries)) = stack.last_mut() {
            match libraries.next() {
                Some(library) if waiting.remove(library) => stack.push((*library, dependencies[*library].iter())),
                Some(_) => {}
                None => {
                    order.push(*file);
                    stack.pop();
                }
            }
        }
    }
    order
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each file is a letter, followed by the letters that it needs.
    fn order(files: &[&str]) -> String {
        let linked = |file: &&str| Linked {
            path: file[..1].to_owned(),
            needs: Needs { soname: None, libraries: file[1..].chars().map(String::from).collect() },
        };
        let mut turns: Vec<_> = turns(&files.iter().map(linked).collect::<Vec<_>>()).into_iter().zip(files).collect();
        turns.sort();
        turns.iter().map(|(_, file)| &file[..1]).collect()
    }

    #[test]
    fn libraries_start_in_reverse_and_after_what_they_need() {
        assert_eq!(order(&["pab", "a", "b"]), "bap");
        assert_eq!(order(&["a", "ba", "pab"]), "abp");
        assert_eq!(order(&["pab", "ac", "b", "c"]), "cbap");
        assert_eq!(order(&["a", "b"]), "ab");
        assert_eq!(order(&["ab", "ba"]).len(), 2);
    }
}
