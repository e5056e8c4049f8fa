//! The location of a file within nested archives, and the members that a path such as `a.whl!lib/b.a!c.o` selects.

use imgtool_base::limits::Budget;
use imgtool_base::sys::names::text_of;
use imgtool_base::{Error, ErrorKind, Result, prose};
use std::path::Path;

/// The charge to the budget for each byte of a member's name or a link's target. These are kept in memory, and any
/// number of members can share a long one.
pub(crate) const NAME_COST: u64 = 64;

/// How a scan found a file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Discovery {
    /// The user named it, so a lack of images is explained.
    Explicit,
    /// It is in a folder or archive that the user named.
    Recursive,
}

/// A file or member that is about to be read.
pub(super) struct Location<'a> {
    /// The path to display. For a member it is `archive!member`.
    pub path: String,
    /// Its path on disk, unless it is a member.
    pub on_disk: Option<&'a Path>,
    /// The rest of the user's path, if that continues into this file.
    pub member: Option<&'a str>,
    /// If set, the sorted paths of the only files that are needed.
    pub needed: Option<&'a [&'a str]>,
    pub discovery: Discovery,
    /// How many archives are around it.
    pub depth: usize,
    /// Limits the total size that the outermost file unpacks to.
    pub budget: &'a Budget,
}

pub(super) struct Member<'a> {
    /// Its position among all the members.
    pub index: usize,
    pub location: Location<'a>,
}

impl<'a> Location<'a> {
    /// The location of a file that is in no archive.
    pub(crate) fn outermost(path: &'a Path, member: Option<&'a str>, discovery: Discovery, budget: &'a Budget) -> Self {
        Location { path: text_of(path), on_disk: Some(path), member, needed: None, discovery, depth: 0, budget }
    }

    /// The members of an archive that the path selects. If the path ends at the archive, that is all of them.
    pub(super) fn members(&self, names: &[String]) -> Result<Vec<Member<'a>>> {
        let mut members = Vec::new();
        for (index, name) in names.iter().enumerate() {
            if let Some(location) = self.enter(name) {
                members.push(Member { index, location });
            }
        }
        if let Some(wanted) = self.member.filter(|_| members.is_empty()) {
            let index = files_of_package(names).ok_or_else(|| no_such_member(wanted, names))?;
            members.push(Member { index, location: self.inner(&names[index], Some(wanted), Discovery::Explicit) });
        }
        members.retain(|member| member.location.is_needed());
        Ok(members)
    }

    fn is_needed(&self) -> bool {
        // The paths are sorted, so those in this file follow its own.
        self.needed.is_none_or(|paths| {
            let first = paths.partition_point(|&path| path < self.path.as_str());
            paths.get(first).is_some_and(|path| path.starts_with(&self.path))
        })
    }

    /// Fails if the user's path names a member that is not among `names`.
    pub(crate) fn expect_member(&self, names: &[String]) -> Result<()> {
        match self.member {
            Some(wanted) if names.iter().all(|name| self.enter(name).is_none()) => Err(no_such_member(wanted, names)),
            _ => Ok(()),
        }
    }

    /// The location of this file's decompressed contents.
    pub(super) fn decompressed(&self) -> Location<'a> {
        Location { path: self.path.clone(), depth: self.depth + 1, ..*self }
    }

    pub(super) fn path_of(&self, name: &str) -> String {
        format!("{}!{name}", self.path)
    }

    /// The location of a member, unless the user's path selects a different one.
    pub(super) fn enter(&self, name: &str) -> Option<Location<'a>> {
        let Some(wanted) = self.member.map(member_name) else {
            return Some(self.inner(name, None, Discovery::Recursive));
        };
        if wanted == name {
            // A zip has entries for its folders, and nobody expects images in such an entry.
            let discovery = if name.ends_with('/') { Discovery::Recursive } else { Discovery::Explicit };
            return Some(self.inner(name, None, discovery));
        }
        if let Some(deeper) = wanted.strip_prefix(name).and_then(|rest| rest.strip_prefix('!')) {
            return Some(self.inner(name, Some(deeper), Discovery::Explicit));
        }
        is_in_folder(name, wanted).then(|| self.inner(name, None, Discovery::Recursive))
    }

    fn inner(&self, name: &str, member: Option<&'a str>, discovery: Discovery) -> Location<'a> {
        let path = self.path_of(name);
        Location { path, on_disk: None, member, discovery, depth: self.depth + 1, ..*self }
    }
}

/// A member's name without the `./` or `/` that some tools put first.
pub(crate) fn member_name(stored: &str) -> &str {
    stored.trim_start_matches("./").trim_start_matches('/')
}

/// The member that holds the files of a `.deb` or `.conda`. A path may leave it out.
fn files_of_package(names: &[String]) -> Option<usize> {
    let has = |marker: &str| names.iter().any(|name| name == marker);
    let prefix = if has("debian-binary") { "data.tar" } else { has("metadata.json").then_some("pkg-")? };
    names.iter().position(|name| name.starts_with(prefix))
}

fn is_in_folder(name: &str, folder: &str) -> bool {
    name.strip_prefix(folder.trim_end_matches('/')).is_some_and(|rest| rest.starts_with('/'))
}

fn no_such_member(wanted: &str, names: &[String]) -> Error {
    let mut message = format!("it has no member {wanted}");
    if let Some(name) = likely_member(wanted, names) {
        message += &format!("; did you mean {name}?");
    }
    Error::new(ErrorKind::Usage, message)
}

/// The member that the user probably meant: one whose folder was left out, or else the one with the most similar name.
fn likely_member<'a>(wanted: &str, names: &'a [String]) -> Option<&'a str> {
    if let Some(name) = names.iter().find(|name| name.ends_with(wanted)) {
        return Some(name);
    }
    prose::nearest(wanted, names.iter().map(String::as_str)).first().copied()
}
