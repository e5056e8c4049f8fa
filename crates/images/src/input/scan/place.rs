//! Where a scan is, and which members a path such as `a.whl!lib/b.a!c.o` leads to.

use imgtool_base::error::{Error, ErrorKind, Result};
use imgtool_base::limits::Budget;
use imgtool_base::prose;
use imgtool_base::sys::names::text_of;
use std::path::Path;

/// What each byte of a member's name, or of a link's target, costs the budget. They are kept in memory, and any
/// number of members can share a long one.
pub(crate) const NAME_COST: u64 = 64;

/// How a scan came to a file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reached {
    /// The user named it, so a lack of images is explained.
    ByName,
    /// It lies in a folder or archive that the user named.
    ByWalk,
}

/// A file or member that is about to be read.
pub(super) struct Place<'a> {
    /// The path to display. For a member it is `archive!member`.
    pub path: String,
    /// Its path on disk, unless it is a member.
    pub on_disk: Option<&'a Path>,
    /// The member to descend to, if the path goes on after this file.
    pub member: Option<&'a str>,
    pub reached: Reached,
    /// How many archives are around it.
    pub depth: usize,
    /// Limits all that the outermost file unpacks to.
    pub budget: &'a Budget,
}

/// A member of an archive that is to be read.
pub(super) struct Member<'a> {
    /// Its position among all the members.
    pub index: usize,
    pub place: Place<'a>,
}

impl<'a> Place<'a> {
    /// The place of a file that is in no archive.
    pub(crate) fn outermost(path: &'a Path, member: Option<&'a str>, reached: Reached, budget: &'a Budget) -> Self {
        Place { path: text_of(path), on_disk: Some(path), member, reached, depth: 0, budget }
    }

    /// The members of an archive that the path selects. If the path ends at the archive, that is all of them.
    pub(super) fn members(&self, names: &[String]) -> Result<Vec<Member<'a>>> {
        let mut members = Vec::new();
        for (index, name) in names.iter().enumerate() {
            if let Some(place) = self.enter(name) {
                members.push(Member { index, place });
            }
        }
        if let Some(wanted) = self.member.filter(|_| members.is_empty()) {
            let index = files_of_package(names).ok_or_else(|| no_such_member(wanted, names))?;
            members.push(Member { index, place: self.inner(&names[index], Some(wanted), Reached::ByName) });
        }
        Ok(members)
    }

    /// Fails if the path names a member, and it is none of these.
    pub(crate) fn expect_member(&self, names: &[String]) -> Result<()> {
        match self.member {
            Some(wanted) if names.iter().all(|name| self.enter(name).is_none()) => Err(no_such_member(wanted, names)),
            _ => Ok(()),
        }
    }

    /// The place of what this file decompresses to.
    pub(super) fn decompressed(&self) -> Place<'a> {
        Place { path: self.path.clone(), depth: self.depth + 1, ..*self }
    }

    /// The path of a member.
    pub(super) fn path_of(&self, name: &str) -> String {
        format!("{}!{name}", self.path)
    }

    /// The place of a member, unless the path names another one.
    pub(super) fn enter(&self, name: &str) -> Option<Place<'a>> {
        let Some(wanted) = self.member.map(member_name) else {
            return Some(self.inner(name, None, Reached::ByWalk));
        };
        if wanted == name {
            // A zip has entries for its folders, and nobody expects images in such an entry.
            let reached = if name.ends_with('/') { Reached::ByWalk } else { Reached::ByName };
            return Some(self.inner(name, None, reached));
        }
        if let Some(deeper) = wanted.strip_prefix(name).and_then(|rest| rest.strip_prefix('!')) {
            return Some(self.inner(name, Some(deeper), Reached::ByName));
        }
        is_in_folder(name, wanted).then(|| self.inner(name, None, Reached::ByWalk))
    }

    fn inner(&self, name: &str, member: Option<&'a str>, reached: Reached) -> Place<'a> {
        let path = self.path_of(name);
        Place { path, on_disk: None, member, reached, depth: self.depth + 1, budget: self.budget }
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

/// The member whose folder was left out, or else the one that is spelled most alike.
fn likely_member<'a>(wanted: &str, names: &'a [String]) -> Option<&'a str> {
    if let Some(name) = names.iter().find(|name| name.ends_with(wanted)) {
        return Some(name);
    }
    prose::nearest(wanted, names.iter().map(String::as_str)).first().copied()
}
