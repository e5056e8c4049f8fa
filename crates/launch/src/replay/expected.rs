//! Comparing the results of a replay with the recorded results.

use super::poison;
use crate::compare::{Source, Subject, Tolerance};
use crate::report::{GlobalValue, RunResults};
use crate::verdict::{Comparison, Evidence, LastStep, Operands};
use crate::worker::LaunchOutput;
use bytes::Bytes;
use imgtool_device::argument::Buffer;
use imgtool_device::recording::format::Contents;
use imgtool_device::recording::{Recording, Region};
use imgtool_device::relocate::{AddressMap, POINTER};
use std::collections::HashMap;
use std::sync::Arc;

/// The recorded results that a replay should reproduce.
pub(crate) struct RecordedResults {
    pub recording: Arc<Recording>,
    /// For each global of the plan, its position in the recording.
    pub globals: Vec<Option<usize>>,
}

/// The addresses of the allocations in the recorded program and in the replay.
struct AddressMaps<'r> {
    recording: &'r Recording,
    in_program: AddressMap,
    in_replay: AddressMap,
    has_poison: bool,
}

/// Converts the pointers in a replay's output to the addresses that they would have had in the recorded program.
///
/// `globals` has the recording's index for each global in the output.
pub(crate) fn restore_pointers(recording: &Recording, globals: &[Option<usize>], output: &mut LaunchOutput) {
    let launch = &recording.launch;
    let addresses = AddressMaps {
        recording,
        in_program: recording.original_addresses(),
        in_replay: recording.address_map(output.addresses.iter().copied().map(Some)),
        has_poison: launch.invalid_pointer_gaps().next().is_some(),
    };
    for (data, allocation) in output.buffers.iter_mut().zip(&launch.allocations) {
        addresses.restore(data, &allocation.contents);
    }
    for (data, position) in output.globals.iter_mut().zip(globals) {
        if let (Some(data), Some(position)) = (data, position) {
            addresses.restore(data, &launch.globals[*position].contents);
        }
    }
}

impl RecordedResults {
    /// The recorded name of the global with this position in the plan.
    pub(crate) fn global_name(&self, number: usize) -> Option<&String> {
        Some(&self.recording.launch.globals[(*self.globals.get(number)?)?].name)
    }

    /// Compares every buffer and global. It skips the buffers for which `has_expectation` is true, since `--expect`
    /// overrides the recording.
    pub(crate) fn compare(
        &self,
        globals: &[Option<Bytes>],
        has_expectation: impl Fn(usize) -> bool,
        tolerance: Tolerance,
        results: &mut RunResults,
        evidence: &mut Evidence,
    ) {
        let (recording, launch) = (&*self.recording, &self.recording.launch);
        let cause = launch.cause.as_deref().unwrap_or("the program ended during it");
        evidence.last_step = LastStep::Replayed { unfinished: (!recording.has_results()).then(|| cause.to_owned()) };
        let mut compare = |subject, actual: Buffer, contents: &Contents, layout: &[Region]| {
            let Some(after) = recording.after(contents) else { return };
            // Another build may have only the pointer that a recorded global starts with.
            let size = actual.data.len();
            let before = Some(recording.before(contents).data.slice(..size));
            let operands = Operands { actual, expected: after.slice(..size), before, layout: layout.to_vec() };
            evidence.comparisons.push(Comparison::new(subject, Source::Recording, operands, tolerance));
        };
        for (number, (buffer, allocation)) in results.buffers.list.iter().zip(&launch.allocations).enumerate() {
            if !has_expectation(number) {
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
                let actual = Buffer { data: data.clone(), ..before };
                compare(Subject::Global(name.clone()), actual, contents, &contents.layout);
                results.globals.push(GlobalValue { name, data: data.clone(), layout: Some(contents.layout.clone()) });
            } else if recording.after(contents).as_ref() != Some(&before.data) {
                // A build or a driver drops a variable that no kernel uses, which is the same as leaving it unchanged.
                compare(Subject::AbsentGlobal(name), before, contents, &contents.layout);
            }
        }
    }
}

impl AddressMaps<'_> {
    /// A number can look like an address, so a word is relocated only if it is a pointer in the recording too.
    fn restore(&self, actual: &mut Bytes, contents: &Contents) {
        let reference = self.recording.after(contents).unwrap_or_else(|| self.recording.before(contents).data);
        if *actual == reference {
            return;
        }
        let (reference_words, _) = reference.as_chunks::<POINTER>();
        let mut restored: Option<Vec<u8>> = None;
        for (at, target) in self.in_replay.pointers_in(actual) {
            let Some(recorded) = reference_words.get(at / POINTER).map(|word| u64::from_le_bytes(*word)) else { break };
            let is_unmoved = actual[at..at + POINTER] == recorded.to_le_bytes();
            if let Some(start) = self.recording.launch.allocations[target.allocation].address
                && self.in_program.find(recorded).is_some()
                && !is_unmoved
            {
                let address = start.0.wrapping_add_signed(target.offset);
                restored.get_or_insert_with(|| actual.to_vec())[at..at + POINTER]
                    .copy_from_slice(&address.to_le_bytes());
            }
        }
        if self.has_poison {
            let (words, _) = actual.as_chunks::<POINTER>();
            for (index, (word, recorded)) in words.iter().zip(reference_words).enumerate() {
                // The kernel copied a poisoned pointer without following it.
                if u64::from_le_bytes(*word) == poison::address(u64::from_le_bytes(*recorded)) {
                    restored.get_or_insert_with(|| actual.to_vec())[index * POINTER..][..POINTER]
                        .copy_from_slice(recorded);
                }
            }
        }
        if let Some(restored) = restored {
            *actual = restored.into();
        }
    }
}
