//! Checking what a replay has left against what the program got.

use super::traps;
use crate::compare::Tolerance;
use crate::report::{GlobalValue, RunResults};
use crate::verdict::{Comparison, Evidence, Operands, Source, Stage, Subject};
use bytes::Bytes;
use imgtool_device::argument::Buffer;
use imgtool_device::plan::Results;
use imgtool_device::recording::format::Contents;
use imgtool_device::recording::{Recording, Region};
use imgtool_device::relocate::{AddressMap, POINTER};
use std::collections::HashMap;
use std::sync::Arc;

pub(crate) struct Expected {
    pub(super) recording: Arc<Recording>,
    /// For each global of the plan, its position in the recording.
    pub(super) globals: Vec<Option<usize>>,
}

/// The allocations in the program, and in the replay.
struct Addresses<'r> {
    recording: &'r Recording,
    in_program: AddressMap,
    in_replay: AddressMap,
    has_traps: bool,
}

impl Expected {
    /// Turns the pointers in the results into what they would be in the program.
    pub(crate) fn move_pointers_back(&self, results: &mut Results) {
        let recording = &*self.recording;
        let allocations = &recording.launch.allocations;
        let sizes = || allocations.iter().map(|allocation| allocation.contents.size);
        let in_program = allocations.iter().map(|allocation| allocation.address.map(|address| address.0));
        let outside = recording.outside_targets();
        let addresses = Addresses {
            recording,
            in_program: AddressMap::new(in_program.zip(sizes())).with_outside(&outside),
            in_replay: AddressMap::new(results.addresses.iter().copied().map(Some).zip(sizes())).with_outside(&outside),
            has_traps: !traps::gaps(&recording.launch).is_empty(),
        };
        for (data, allocation) in results.buffers.iter_mut().zip(allocations) {
            addresses.move_back(data, &allocation.contents);
        }
        for (data, position) in results.globals.iter_mut().zip(&self.globals) {
            if let (Some(data), Some(position)) = (data, position) {
                addresses.move_back(data, &recording.launch.globals[*position].contents);
            }
        }
    }

    /// The recorded name of the global with this position in the plan.
    pub(crate) fn global_name(&self, number: usize) -> Option<&String> {
        Some(&self.recording.launch.globals[(*self.globals.get(number)?)?].name)
    }

    /// Compares every buffer and global. `is_overruled` tells the buffers for which the user expects otherwise.
    pub(crate) fn judge(
        &self,
        globals: &[Option<Bytes>],
        is_overruled: impl Fn(usize) -> bool,
        tolerance: Tolerance,
        results: &mut RunResults,
        evidence: &mut Evidence,
    ) {
        let (recording, launch) = (&*self.recording, &self.recording.launch);
        let cause = launch.cause.as_deref().unwrap_or("the program ended during it");
        evidence.stage = Stage::Replayed { unfinished: (!recording.has_results()).then(|| cause.to_owned()) };
        let mut compare = |subject, actual: Buffer, contents: &Contents, layout: &[Region]| {
            let Some(after) = recording.after(contents) else { return };
            // Another build may have only the pointer that a recorded global starts with.
            let size = actual.data.len();
            let before = Some(recording.before(contents).data.slice(..size));
            let operands = Operands { actual, expected: after.slice(..size), before, layout: layout.to_vec() };
            evidence.comparisons.push(Comparison::new(subject, Source::Recording, operands, tolerance));
        };
        for (number, (buffer, allocation)) in results.buffers.list.iter().zip(&launch.allocations).enumerate() {
            if !is_overruled(number) {
                let subject = Subject::Buffer(buffer.name.clone());
                compare(subject, buffer.contents.clone(), &allocation.contents, &buffer.layout);
            }
        }

        let values: HashMap<usize, &Bytes> =
            self.globals.iter().zip(globals).filter_map(|(position, data)| position.zip(data.as_ref())).collect();
        for (position, global) in launch.globals.iter().enumerate() {
            let (name, contents) = (global.name.clone(), &global.contents);
            let before = recording.before(contents);
            if let Some(&data) = values.get(&position) {
                let actual = Buffer { data: data.clone(), ..before.clone() };
                compare(Subject::Global(name.clone()), actual, contents, &contents.layout);
                results.globals.push(GlobalValue { name, data: data.clone(), layout: Some(contents.layout.clone()) });
            } else if recording.after(contents) != Some(&before.data) {
                // A build or a driver drops a variable that no kernel uses, and so leaves it as it was.
                compare(Subject::AbsentGlobal(name), before.clone(), contents, &contents.layout);
            }
        }
    }
}

impl Addresses<'_> {
    /// A number can look like an address, so a word is relocated only if it is a pointer in the recording too.
    fn move_back(&self, actual: &mut Bytes, contents: &Contents) {
        let guide = self.recording.after(contents).unwrap_or(&self.recording.before(contents).data);
        if actual == guide {
            return;
        }
        let (guide_words, _) = guide.as_chunks::<POINTER>();
        let mut moved: Option<Vec<u8>> = None;
        for (at, target) in self.in_replay.pointers_in(actual) {
            let Some(recorded) = guide_words.get(at / POINTER).map(|word| u64::from_le_bytes(*word)) else { break };
            let is_unmoved = actual[at..at + POINTER] == recorded.to_le_bytes();
            if let Some(start) = self.recording.launch.allocations[target.allocation].address
                && self.in_program.find(recorded).is_some()
                && !is_unmoved
            {
                let address = start.0.wrapping_add_signed(target.offset);
                moved.get_or_insert_with(|| actual.to_vec())[at..at + POINTER].copy_from_slice(&address.to_le_bytes());
            }
        }
        if self.has_traps {
            let (words, _) = actual.as_chunks::<POINTER>();
            for (index, (word, recorded)) in words.iter().zip(guide_words).enumerate() {
                // The kernel has stored an invalid pointer, without following it.
                if u64::from_le_bytes(*word) == traps::address(u64::from_le_bytes(*recorded)) {
                    moved.get_or_insert_with(|| actual.to_vec())[index * POINTER..][..POINTER]
                        .copy_from_slice(recorded);
                }
            }
        }
        if let Some(moved) = moved {
            *actual = moved.into();
        }
    }
}
