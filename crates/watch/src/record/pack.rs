//! Saves many small allocations in one `.npy` file.
//!
//! A linked structure can have a hundred thousand allocations. A file and a round trip to the layer for each would cost
//! hundreds of times as much as their bytes.

use super::connection::LayerConnection;
use super::store::{BLOCK, LaunchFolder};
use imgtool_base::{Context, ErrorKind, Result};
use imgtool_device::recording::format::{PACK_AFTER, PACK_BEFORE};
use imgtool_device::{Element, npy};
use imgtool_wire as wire;
use std::collections::HashMap;
use std::ops::Range;

/// This many allocations get files of their own, however small they are, since those are easier to inspect and edit.
const WITH_OWN_FILES: usize = 256;
/// The layer is asked for this many allocations at once. The requests must fit the socket's buffer.
const BATCH: usize = 256;

/// The small allocations of one launch, back to back.
pub(super) struct Pack<'l> {
    allocations: &'l [wire::Allocation],
    members: Vec<PackedAllocation>,
    before: Vec<u8>,
    /// The contents of allocations that were read with a neighbour, by index. Most are reached later.
    read_ahead: HashMap<usize, Result<Vec<u8>>>,
}

/// An allocation in the pack.
#[derive(Clone)]
pub(super) struct PackedAllocation {
    /// The index into the allocations of the held launch.
    index: usize,
    pub bytes: Range<usize>,
}

/// The contents of all members after the launch.
pub(super) struct PackResults {
    pub file: String,
    after: Vec<u8>,
    /// A second reading, which shows whether a host thread is still writing.
    later: Vec<u8>,
}

impl<'l> Pack<'l> {
    pub(super) fn new(allocations: &'l [wire::Allocation]) -> Self {
        Pack { allocations, members: Vec::new(), before: Vec::new(), read_ahead: HashMap::new() }
    }

    /// Whether the allocation `index` belongs in the pack, when `position` others were reached before it.
    pub(super) fn takes(&self, position: usize, index: usize) -> bool {
        position >= WITH_OWN_FILES && self.is_small(index)
    }

    fn is_small(&self, index: usize) -> bool {
        self.allocations[index].size <= BLOCK
    }

    /// Reads an allocation into the pack. The nodes of a list are found one at a time, so its neighbours are read too.
    pub(super) fn add(&mut self, index: usize, connection: &mut LayerConnection) -> Result<PackedAllocation> {
        if !self.read_ahead.contains_key(&index) {
            let first = index - index % BATCH;
            let neighbours = first..self.allocations.len().min(first + BATCH);
            let indexes: Vec<usize> = neighbours.filter(|&neighbour| self.is_small(neighbour)).collect();
            let contents = connection.read_allocations(&indexes, self.allocations)?;
            self.read_ahead.extend(indexes.into_iter().zip(contents));
        }
        let contents = self.read_ahead.remove(&index).expect("a member is small, and so has been read")?;
        let member = PackedAllocation { index, bytes: self.before.len()..self.before.len() + contents.len() };
        self.before.extend(contents);
        self.members.push(member.clone());
        Ok(member)
    }

    pub(super) fn before(&self, member: &PackedAllocation) -> &[u8] {
        &self.before[member.bytes.clone()]
    }

    pub(super) fn save_before(&mut self, folder: &mut LaunchFolder) -> Result<String> {
        self.read_ahead = HashMap::new();
        save(PACK_BEFORE, &self.before, folder)
    }

    pub(super) fn save_after(
        &self,
        connection: &mut LayerConnection,
        folder: &mut LaunchFolder,
    ) -> Result<PackResults> {
        let after = self.read_members(connection)?;
        let file = save(PACK_AFTER, &after, folder)?;
        let later = if after == self.before { after.clone() } else { self.read_members(connection)? };
        Ok(PackResults { file, after, later })
    }

    pub(super) fn has_changed(&self, member: &PackedAllocation, results: &PackResults) -> bool {
        results.after[member.bytes.clone()] != *self.before(member)
    }

    fn read_members(&self, connection: &mut LayerConnection) -> Result<Vec<u8>> {
        let mut all = Vec::with_capacity(self.before.len());
        for batch in self.members.chunks(BATCH) {
            let indexes: Vec<usize> = batch.iter().map(|member| member.index).collect();
            for contents in connection.read_allocations(&indexes, self.allocations)? {
                all.extend(contents?);
            }
        }
        Ok(all)
    }
}

impl PackResults {
    pub(super) fn is_still_changing(&self, member: &PackedAllocation) -> bool {
        self.after[member.bytes.clone()] != self.later[member.bytes.clone()]
    }
}

/// Returns the name of the file that has the bytes. An empty pack has no file.
fn save(name: &str, bytes: &[u8], folder: &mut LaunchFolder) -> Result<String> {
    if bytes.is_empty() {
        return Ok(String::new());
    }
    let header = npy::header(Element::U8, &[bytes.len() as u64]).context(ErrorKind::Io, "no .npy header")?;
    Ok(folder.write(name.to_owned(), &[&header, bytes].concat())?.name)
}
