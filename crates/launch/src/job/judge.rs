//! Collecting what a kernel has left, and checking it against `--expect` and the recording.

use super::linked::Linked;
use crate::Written;
use crate::compare::Tolerance;
use crate::replay::Expected;
use crate::report::{Buffers, Counters, GlobalValue, RunBuffer, RunResults};
use crate::variables::Assignment;
use crate::verdict::{Comparison, Evidence, Operands, Source, Stage, Subject};
use bytes::Bytes;
use imgtool_base::bail;
use imgtool_base::error::Result;
use imgtool_device::argument::{self, Buffer};
use imgtool_device::plan::{Masks, Results, Status};
use imgtool_device::recording::Region;
use imgtool_images::model::properties::counted_function;

/// What one buffer should hold after the launch.
pub(super) struct Expectation {
    /// The buffer's position in [`Buffers::list`].
    number: usize,
    contents: Buffer,
}

impl Expectation {
    /// Reads an `--expect` for one of the run's buffers. `seed` is the job's.
    pub(super) fn parse(typed: &Assignment, buffers: &Buffers, seed: u64) -> Result<Expectation> {
        let name = &typed.name;
        let number = buffers.position(name)?;
        let RunBuffer { name: full_name, contents: actual, .. } = &buffers.list[number];
        let actual_type = type_and_length(actual);

        let value = typed.value.strip_prefix("acc:").unwrap_or(&typed.value);
        let seed = argument::seed_of(seed, full_name);
        let contents = if argument::is_written_as_buffer(value) {
            argument::parse_buffer(value, seed)
        } else {
            // Bare values get their type and length from the buffer.
            argument::parse_fill(actual.element, vec![actual.length() as u64], value, seed)
        };
        let contents = contents.map_err(|error| error.within(format_args!("--expect {name}={value}")))?;
        let expected_type = type_and_length(&contents);
        if expected_type != actual_type {
            bail!(Usage, "--expect {name} is {expected_type}, but the buffer is {actual_type}");
        }
        Ok(Expectation { number, contents })
    }

    fn compare(&self, buffers: &Buffers, tolerance: Tolerance) -> Comparison {
        let RunBuffer { name, contents: actual, input, .. } = &buffers.list[self.number];
        let operands = Operands {
            actual: actual.clone(),
            expected: self.contents.data.clone(),
            before: Some(input.clone()),
            layout: vec![Region::array(actual.element)],
        };
        Comparison::new(Subject::Buffer(name.clone()), Source::Expect, operands, tolerance)
    }
}

/// Such as `f32:16`.
fn type_and_length(buffer: &Buffer) -> String {
    format!("{}:{}", buffer.element, buffer.length())
}

/// What is needed to name and to check the results of a plan.
pub(super) struct Checks<'l> {
    pub buffers: Buffers,
    pub expectations: Vec<Expectation>,
    pub recorded: Option<Expected>,
    pub tolerance: Tolerance,
    /// The source name of each global in the plan.
    pub global_names: &'l [String],
}

impl Checks<'_> {
    /// Names the results, and adds their comparisons to the evidence.
    pub(super) fn judge(mut self, mut raw: Results, linked: &Linked, evidence: &mut Evidence) -> RunResults {
        if let Some(recorded) = &self.recorded {
            recorded.move_pointers_back(&mut raw);
        }
        let buffers = std::mem::take(&mut self.buffers);
        let mut results = RunResults { kernel_time: raw.time, buffers, ..RunResults::default() };
        for (buffer, data) in results.buffers.list.iter_mut().zip(raw.buffers) {
            buffer.written = Written::between(&buffer.input, &data, buffer.contents.element.size);
            buffer.contents.data = data;
        }
        for (name, value) in self.global_names.iter().zip(&raw.globals) {
            match value {
                Some(value) => record_global(&mut results, name, value.clone(), linked),
                None if raw.are_globals_hidden => results.hidden_globals.push(name.clone()),
                None => {}
            }
        }
        self.note_undefined(raw.undefined, &mut results);

        evidence.stage = Stage::Ran;
        evidence.failure = raw.guard_violation.map(|violation| Status::Fault.because(violation));
        for expectation in &self.expectations {
            evidence.comparisons.push(expectation.compare(&results.buffers, self.tolerance));
        }
        if let Some(recorded) = &self.recorded {
            let is_overruled = |number| self.expectations.iter().any(|expectation| expectation.number == number);
            recorded.judge(&raw.globals, is_overruled, self.tolerance, &mut results, evidence);
        }
        results
    }

    fn note_undefined(&self, masks: Masks, results: &mut RunResults) {
        for (RunBuffer { name, .. }, mask) in results.buffers.list.iter().zip(masks.buffers) {
            results.undefined.extend(mask.map(|mask| (Subject::Buffer(name.clone()), mask)));
        }
        for (number, mask) in masks.globals.into_iter().enumerate() {
            let name = match &self.recorded {
                Some(recorded) => recorded.global_name(number),
                None => self.global_names.get(number),
            };
            results.undefined.extend(name.cloned().map(Subject::Global).zip(mask));
        }
    }
}

/// A device global is either the program's own, or the coverage counters of one function.
fn record_global(results: &mut RunResults, name: &str, value: Bytes, linked: &Linked) {
    let Some(hash) = counted_function(name) else {
        results.globals.push(GlobalValue { name: name.to_owned(), data: value, layout: None });
        return;
    };
    let (words, _) = value.as_chunks();
    let counters = words.iter().map(|word| u64::from_le_bytes(*word)).collect();
    results.coverage.push(Counters { hash, function: linked.function_name(hash).cloned(), counters });
}
