//! The FILE column.

use crate::ui::{Ui, columns};
use imgtool::File;
use imgtool::internal::base::prose::elide;

/// The columns that the target and the figures take beside a path.
const BESIDE_PATH: usize = 28;
const MIN_ROOM: usize = 16;

/// Names the file of a row: not at all if there is one, and on a terminal without what all paths share.
pub struct Places<'a> {
    /// What is left out of every path.
    pub prefix: &'a str,
    is_needed: bool,
    room: usize,
}

impl<'a> Places<'a> {
    pub fn new(files: &[&'a File], ui: &Ui) -> Self {
        let is_needed = files.len() > 1;
        let Some(width) = ui.width else { return Places { prefix: "", is_needed, room: usize::MAX } };
        // The last third of the line is for the last column.
        let room = (width * 2 / 3).saturating_sub(BESIDE_PATH).max(MIN_ROOM);
        Places { prefix: common_prefix(files), is_needed, room }
    }

    pub fn of(&self, file: &File) -> String {
        if !self.is_needed {
            return String::new();
        }
        let path = &file.path[self.prefix.len()..];
        if columns(path) <= self.room { path.to_owned() } else { elide(file.name(), self.room).into_owned() }
    }
}

/// The folder or archive that all `files` are in, with its separator; empty if there is only one.
fn common_prefix<'a>(files: &[&'a File]) -> &'a str {
    let [first, others @ ..] = files else { return "" };
    let shared_with = |other: &File| first.path.bytes().zip(other.path.bytes()).take_while(|(a, b)| a == b).count();
    let shared = others.iter().map(|other| shared_with(other)).min().unwrap_or(0);
    // The paths may part in the middle of a character, so this looks at bytes.
    match first.path.as_bytes()[..shared].iter().rposition(|byte| matches!(byte, b'/' | b'!')) {
        Some(separator) => &first.path[..=separator],
        None => "",
    }
}
