//! The kernels that the program launches, and which of them are wanted.

use super::Kept;
use super::loaded::LoadedFiles;
use imgtool_base::names;
use imgtool_images::input::filter::Kernels;
use indexmap::{IndexMap, IndexSet};
use std::collections::HashSet;

/// A kernel that was launched.
pub struct Seen {
    pub kernel: String,
    /// Its launches, with those of its range wrapper. They are counted only if the kernel is wanted.
    pub launches: Option<u64>,
}

/// What has been decided so far.
#[derive(Default)]
pub(super) struct Selection {
    /// The position of each kernel's counter, if it is wanted.
    counters: IndexMap<String, Option<usize>>,
    /// The demangled name that each counter is for.
    counted: IndexSet<String>,
    /// For each name that was typed, the kernels of the loaded files that match it; and the version of those files.
    matching: Vec<HashSet<String>>,
    version: usize,
    /// The launched kernels that each typed name matches, if there are any.
    matched: IndexMap<String, HashSet<String>>,
}

impl Selection {
    /// The position of the kernel's counter, if it is wanted. `typed` are the names that the user has given.
    pub(super) fn counter(&mut self, kernel: &str, typed: &[String], files: &LoadedFiles) -> Option<usize> {
        if let Some(&counter) = self.counters.get(kernel) {
            return counter;
        }
        let is_wanted = typed.is_empty() || self.matches(kernel, typed, files);
        let counter = if is_wanted { Some(self.new_counter(kernel)) } else { None };
        self.counters.insert(kernel.to_owned(), counter);
        counter
    }

    /// Depending on the range, the runtime launches a kernel or its range wrapper. Both count as one kernel.
    fn new_counter(&mut self, kernel: &str) -> usize {
        let demangled = names::demangle(kernel);
        let (position, _) = self.counted.insert_full(names::wrapped(&demangled).unwrap_or(&demangled).to_owned());
        position
    }

    /// As for any other command, `Add` means `VecAdd` only if no kernel is just `Add`.
    fn matches(&mut self, kernel: &str, typed: &[String], files: &LoadedFiles) -> bool {
        if self.version != files.version() {
            self.version = files.version();
            let known = Kernels::new(files.kernels());
            self.matching = typed.iter().map(|name| matching(&known, name)).collect();
        }
        let demangled = names::demangle(kernel);
        let unwrapped = names::wrapped(&demangled).unwrap_or(&demangled);
        let is_in_a_file = files.kernels().any(|known| known == kernel);
        let mut is_wanted = false;
        for (position, name) in typed.iter().enumerate() {
            if self.matching.get(position).is_some_and(|kernels| kernels.contains(unwrapped))
                || (!is_in_a_file && !matching(&Kernels::new([&kernel.to_owned()]), name).is_empty())
            {
                self.matched.entry(name.clone()).or_default().insert(kernel.to_owned());
                is_wanted = true;
            }
        }
        is_wanted
    }

    /// The names in `typed` that match no launched kernel.
    pub(super) fn unmatched(&self, typed: &[String]) -> Vec<String> {
        typed.iter().filter(|&name| !self.matched.contains_key(name)).cloned().collect()
    }

    /// The typed names that match only kernels of which no launch was kept.
    pub(super) fn unrecorded(&self, kept: &[Kept]) -> Vec<String> {
        let is_recorded = |kernels: &HashSet<String>| kept.iter().any(|launch| kernels.contains(&launch.kernel));
        self.matched.iter().filter(|(_, kernels)| !is_recorded(kernels)).map(|(name, _)| name.clone()).collect()
    }

    /// Each kernel once, in the order of their first launches. `count` reads a counter.
    pub(super) fn seen(&self, count: impl Fn(usize) -> u64) -> Vec<Seen> {
        let mut reported = HashSet::new();
        let mut seen = Vec::new();
        for (kernel, &counter) in &self.counters {
            let is_new = counter.is_none_or(|counter| reported.insert(counter));
            if is_new {
                seen.push(Seen { kernel: kernel.clone(), launches: counter.map(&count) });
            }
        }
        seen
    }
}

/// The demangled names of the kernels that `typed` means. A range wrapper stands for its kernel.
fn matching(kernels: &Kernels, typed: &str) -> HashSet<String> {
    let mut found = HashSet::new();
    for kernel in kernels.matching(typed).unwrap_or_default() {
        let demangled = names::demangle(kernel);
        found.insert(names::wrapped(&demangled).unwrap_or(&demangled).to_owned());
    }
    found
}
