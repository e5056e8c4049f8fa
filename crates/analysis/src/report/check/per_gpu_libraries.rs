//! Packages with a library for each GPU generation, where the program loads the one that matches its GPU.

use super::finding::DiagnosticText;
use super::{Context, Id};
use crate::runtime::device::Device;
use imgtool_base::prose::common_prefix_len;
use imgtool_images::model::{Arch, file_name};
use std::collections::{BTreeMap, BTreeSet};

/// Which files have machine code for which architectures.
pub(super) struct ArchIndex<'a> {
    paths: BTreeMap<Arch, BTreeSet<&'a str>>,
}

impl<'a> ArchIndex<'a> {
    pub(super) fn new(context: Context<'a>) -> Self {
        let mut paths: BTreeMap<Arch, BTreeSet<&str>> = BTreeMap::new();
        for at in context.registry.images().iter().filter(|at| !at.image.kernels.is_empty()) {
            for arch in at.image.archs() {
                paths.entry(arch).or_default().insert(&at.file.path);
            }
        }
        ArchIndex { paths }
    }

    /// Adds an `--allow` hint to the fix, if the file has no machine code for one of `devices` but another file does.
    pub(super) fn suggest_allowing(&self, id: Id, text: &mut DiagnosticText<'a>, devices: &[&Device]) {
        let is_about_targets = matches!(id, Id::CannotRun | Id::WrongArchSelected | Id::JitFallback | Id::NotAot);
        if !is_about_targets || !self.paths.values().any(|paths| paths.contains(text.path)) {
            return;
        }
        let found = devices.iter().find_map(|device| Some((device, self.alternative_for(device, text.path)?)));
        if let Some((device, alternative)) = found {
            let id: &str = id.into();
            let (ours, theirs) = match (file_name(text.path), file_name(alternative)) {
                // Two files of one name are told apart by their folders.
                (ours, theirs) if ours == theirs => (text.path, alternative),
                (ours, theirs) if are_alike(ours, theirs) => (ours, theirs),
                (ours, _) => (ours, "another library"),
            };
            let hint = format!("; or, if {theirs} serves {} in its place, pass --allow '{id}:{ours}'", device.id);
            text.fix.push_str(&hint);
        }
    }

    /// Finds the file with code for the device whose path shares the longest prefix with `path`. Returns `None` if
    /// `path` has such code itself.
    fn alternative_for(&self, device: &Device, path: &'a str) -> Option<&'a str> {
        let wanted = device.arch()?;
        let mut closest = Vec::new();
        for (_, paths) in self.paths.iter().filter(|(arch, _)| arch.covers(&wanted) || arch.is_variant_of(&wanted)) {
            if paths.contains(path) {
                return None;
            }
            closest.extend(paths.range(..path).next_back().copied());
            closest.extend(paths.range(path..).next().copied());
        }
        closest.into_iter().max_by_key(|other| common_prefix_len(other, path))
    }
}

/// Whether two files could be builds of one library: their names start alike for over half of the shorter one.
fn are_alike(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(|name| name.trim_start_matches("lib").split('.').next().unwrap_or_default());
    2 * common_prefix_len(one, other) > one.len().min(other.len())
}

#[cfg(test)]
mod tests {
    use super::are_alike;

    #[test]
    fn only_a_library_of_a_like_name_is_offered() {
        assert!(are_alike("libattn_kernels_xe_2.so", "libattn_kernels_xe_3.so"));
        assert!(are_alike("ops_sm80.abi3.so", "ops_sm90.abi3.so"));
        assert!(!are_alike("librocrand.so.1", "librccl.so.1"));
    }
}
