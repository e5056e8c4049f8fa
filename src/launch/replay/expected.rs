//! Holding what a replay has left against what the program got.

use crate::launch::argument::Buffer;
use crate::launch::compare::Tolerance;
use crate::launch::driver::Attempt;
use crate::launch::plan::{Results, Status};
use crate::launch::recording::format::Contents;
use crate::launch::recording::{Recording, Region};
use crate::launch::relocate::{AddressMap, POINTER};
use crate::launch::report::{Agreement, Run};
use bytes::Bytes;
use std::collections::HashMap;
use std::sync::Arc;

/// How many more buffers a mismatch names, after the one that it describes.
const OTHERS_NAMED: usize = 4;

pub struct Expected {
    pub(super) recording: Arc<Recording>,
    /// Of each allocation.
    pub(super) layouts: Vec<Vec<Region>>,
    /// For each global of the plan, its position in the recording.
    pub(super) globals: Vec<Option<usize>>,
}

/// The allocations in the program, and in the replay.
struct Addresses<'r> {
    recording: &'r Recording,
    former: AddressMap,
    present: AddressMap,
}

impl Expected {
    /// Turns the pointers in the results into what they would be in the program.
    pub fn move_pointers_back(&self, results: &mut Results) {
        let recording = &*self.recording;
        let allocations = &recording.launch.allocations;
        let sizes = || allocations.iter().map(|allocation| allocation.contents.size);
        let former = allocations.iter().map(|allocation| allocation.address.map(|address| address.0));
        let addresses = Addresses {
            recording,
            former: AddressMap::new(former.zip(sizes())),
            present: AddressMap::new(results.addresses.iter().copied().map(Some).zip(sizes())),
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

    /// Fails if any buffer or global differs. `is_overruled` tells the buffers for which the user expects otherwise.
    pub fn judge(
        &self,
        globals: &[Option<Bytes>],
        is_overruled: impl Fn(usize) -> bool,
        tolerance: Tolerance,
        run: &mut Run,
    ) -> Attempt {
        let launch = &self.recording.launch;
        let mut verdict = Verdict {
            recording: &self.recording,
            tolerance,
            agreement: Agreement::Exact,
            mismatches: Vec::new(),
            warnings: Vec::new(),
        };
        for (number, ((name, actual), allocation)) in run.buffers.iter().zip(&launch.allocations).enumerate() {
            if is_overruled(number) {
                verdict.agreement = Agreement::Overruled;
            } else {
                verdict.compare(Subject::Buffer(name), actual, &allocation.contents, &self.layouts[number]);
            }
        }

        let values: HashMap<usize, &Bytes> =
            self.globals.iter().zip(globals).filter_map(|(position, data)| position.zip(data.as_ref())).collect();
        for (position, global) in launch.globals.iter().enumerate() {
            let (name, contents) = (&global.name, &global.contents);
            let before = self.recording.before(contents);
            let Some(&data) = values.get(&position) else {
                // A build or a driver drops a variable that no kernel uses, and so leaves it as it was.
                verdict.compare(Subject::AbsentGlobal(name), before, contents, &contents.layout);
                continue;
            };
            run.globals.push((name.clone(), data.clone()));
            let actual = Buffer { data: data.clone(), ..before.clone() };
            verdict.compare(Subject::Global(name), &actual, contents, &contents.layout);
        }
        let Verdict { agreement, mismatches, warnings, .. } = verdict;
        run.agreement = self.recording.has_results().then_some(agreement);
        run.warnings.extend(warnings);
        summarise(&mismatches)
    }
}

impl Addresses<'_> {
    /// A number can look like an address, so only a word that is a pointer in the recording too is taken for one.
    fn move_back(&self, actual: &mut Bytes, contents: &Contents) {
        let guide = self.recording.after(contents).unwrap_or(&self.recording.before(contents).data);
        if actual == guide {
            return;
        }
        let (guide_words, _) = guide.as_chunks::<POINTER>();
        let mut moved: Option<Vec<u8>> = None;
        for (at, target) in self.present.pointers_in(actual) {
            let Some(recorded) = guide_words.get(at / POINTER).map(|word| u64::from_le_bytes(*word)) else { break };
            let is_unmoved = actual[at..at + POINTER] == recorded.to_le_bytes();
            if let Some(start) = self.recording.launch.allocations[target.allocation].address
                && self.former.find(recorded).is_some()
                && !is_unmoved
            {
                let address = start.0.wrapping_add_signed(target.offset);
                moved.get_or_insert_with(|| actual.to_vec())[at..at + POINTER].copy_from_slice(&address.to_le_bytes());
            }
        }
        if let Some(moved) = moved {
            *actual = moved.into();
        }
    }
}

/// What is compared.
#[derive(Clone, Copy)]
enum Subject<'a> {
    Buffer(&'a str),
    Global(&'a str),
    /// A recorded global that the launched code does not have.
    AbsentGlobal(&'a str),
}

/// The comparisons so far.
struct Verdict<'r> {
    recording: &'r Recording,
    tolerance: Tolerance,
    agreement: Agreement,
    /// What differs, and how.
    mismatches: Vec<(String, String)>,
    warnings: Vec<String>,
}

impl Verdict<'_> {
    fn compare(&mut self, subject: Subject, actual: &Buffer, contents: &Contents, layout: &[Region]) {
        let Some(expected) = self.recording.after(contents) else { return };
        // Another build may have only the pointer that a recorded global starts with.
        if expected.starts_with(&actual.data) {
            return;
        }
        self.agreement = self.agreement.max(Agreement::Tolerated);
        let what = match subject {
            Subject::Buffer(name) => format!("buffer {name}"),
            Subject::Global(name) | Subject::AbsentGlobal(name) => format!("the global {name}"),
        };
        let Some(difference) = self.tolerance.compare(actual, expected, layout) else {
            if let Some(stand_in) = self.passing_stand_in(contents, expected, layout) {
                self.warnings.push(format!("{what} passes, but so would {stand_in}; lower --rtol and --atol"));
            }
            return;
        };
        let mut how = difference.to_string();
        match subject {
            Subject::AbsentGlobal(_) => how += "; this code does not have it",
            Subject::Buffer(name) if !layout.iter().any(Region::is_typed) => {
                how += &format!("; its type is unknown, and if it holds floats --type {name}=f32 says so");
            }
            _ => {}
        }
        if self.tolerance.excuses(&difference) {
            self.warnings.push(format!("{what} has outliers: {how}"));
        } else {
            self.mismatches.push((what, how));
        }
    }

    /// A plainly wrong result that only the tolerance lets pass, as it does for tiny values or tiny steps.
    fn passing_stand_in(&self, contents: &Contents, expected: &[u8], layout: &[Region]) -> Option<&'static str> {
        let is_let_pass = |wrong: &Buffer| {
            self.tolerance.compare(wrong, expected, layout).is_none()
                && Tolerance::default().compare(wrong, expected, layout).is_some()
        };
        let before = self.recording.before(contents);
        if is_let_pass(before) {
            return Some("a kernel that leaves it alone");
        }
        is_let_pass(&Buffer { data: vec![0; expected.len()].into(), ..before.clone() }).then_some("zeros")
    }
}

fn summarise(mismatches: &[(String, String)]) -> Attempt {
    let Some(((what, how), others)) = mismatches.split_first() else { return Ok(()) };
    let mut message = format!("{what} is not as recorded: {how}");
    for (what, how) in others.iter().take(OTHERS_NAMED) {
        message += &format!("\nnor is {what}: {how}");
    }
    if others.len() > OTHERS_NAMED {
        message += &format!("\nnor are {} more", others.len() - OTHERS_NAMED);
    }
    Err(Status::Mismatch.because(message))
}
