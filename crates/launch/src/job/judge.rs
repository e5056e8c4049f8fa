//! Taking in what a kernel has left, and checking it against `--expect` and the recording.

use super::linked::Linked;
use crate::Written;
use crate::compare::Tolerance;
use crate::replay::Expected;
use crate::report::{Counters, GlobalValue, Run};
use crate::variables::Assignment;
use crate::verdict::{Comparison, Operands, Source, Stage, Subject};
use bytes::Bytes;
use imgtool_base::bail;
use imgtool_base::error::Result;
use imgtool_device::argument::{self, Buffer};
use imgtool_device::plan::{Masks, Results, Status};
use imgtool_device::recording::Region;
use imgtool_images::model::properties::counted_function;

/// What one buffer should hold after the launch.
pub(super) struct Expectation {
    /// The buffer's position in [`Run::buffers`].
    number: usize,
    contents: Buffer,
}

impl Expectation {
    /// Reads an `--expect` for one of the run's buffers. `seed` is the job's.
    pub(super) fn parse(typed: &Assignment, run: &Run, seed: u64) -> Result<Expectation> {
        let name = &typed.name;
        let number = run.buffer_number(name)?;
        let (full_name, actual) = &run.buffers[number];
        let actual_type = type_and_length(actual);

        let value = typed.value.strip_prefix("acc:").unwrap_or(&typed.value);
        // Bare values take their type and length from the buffer.
        let text =
            if argument::is_written_as_buffer(value) { value.to_owned() } else { format!("{actual_type}={value}") };
        let contents = Buffer::parse(&text, argument::seed_of(seed, full_name))
            .map_err(|error| error.within(format_args!("--expect {name}={value}")))?;
        let expected_type = type_and_length(&contents);
        if expected_type != actual_type {
            bail!(Usage, "--expect {name} is {expected_type}, but the buffer is {actual_type}");
        }
        Ok(Expectation { number, contents })
    }

    fn compare(&self, run: &Run, tolerance: Tolerance) -> Comparison {
        let (name, actual) = &run.buffers[self.number];
        let operands = Operands {
            actual: actual.clone(),
            expected: self.contents.data.clone(),
            before: Some(run.inputs[self.number].data.clone()),
            layout: vec![Region::array(actual.element)],
        };
        Comparison::new(Subject::Buffer(name.clone()), Source::Expect, operands, tolerance)
    }
}

/// Such as `f32:16`.
fn type_and_length(buffer: &Buffer) -> String {
    format!("{}:{}", buffer.element, buffer.length())
}

/// All that it takes to make sense of a plan's results.
pub(super) struct Checks<'l> {
    pub expectations: Vec<Expectation>,
    pub recorded: Option<Expected>,
    pub tolerance: Tolerance,
    /// The source name of each global in the plan.
    pub global_names: &'l [String],
}

impl Checks<'_> {
    /// Puts the results into `run`, and their comparisons into its evidence.
    pub(super) fn judge(&self, mut results: Results, linked: &Linked, run: &mut Run) {
        if let Some(recorded) = &self.recorded {
            recorded.move_pointers_back(&mut results);
        }
        run.kernel_time = Some(results.time);
        for ((_, buffer), data) in run.buffers.iter_mut().zip(results.buffers) {
            run.written.push(Written::between(&buffer.data, &data, buffer.element.size));
            buffer.data = data;
        }
        for (name, value) in self.global_names.iter().zip(&results.globals) {
            match value {
                Some(value) => record_global(run, name, value.clone(), linked),
                None if results.are_globals_hidden => run.hidden_globals.push(name.clone()),
                None => {}
            }
        }
        self.note_undefined(results.undefined, run);

        run.evidence.stage = Stage::Ran;
        run.evidence.failure = results.guard_violation.map(|guard_violation| Status::Fault.because(guard_violation));
        for expectation in &self.expectations {
            run.evidence.comparisons.push(expectation.compare(run, self.tolerance));
        }
        if let Some(recorded) = &self.recorded {
            let is_overruled = |number| self.expectations.iter().any(|expectation| expectation.number == number);
            recorded.judge(&results.globals, is_overruled, self.tolerance, run);
        }
    }

    fn note_undefined(&self, masks: Masks, run: &mut Run) {
        for ((name, _), mask) in run.buffers.iter().zip(masks.buffers) {
            run.undefined.extend(mask.map(|mask| (Subject::Buffer(name.clone()), mask)));
        }
        for (number, mask) in masks.globals.into_iter().enumerate() {
            let name = match &self.recorded {
                Some(recorded) => recorded.global_name(number),
                None => self.global_names.get(number),
            };
            run.undefined.extend(name.cloned().map(Subject::Global).zip(mask));
        }
    }
}

/// A device global is either the program's own, or the coverage counters of one function.
fn record_global(run: &mut Run, name: &str, value: Bytes, linked: &Linked) {
    let Some(hash) = counted_function(name) else {
        run.globals.push(GlobalValue { name: name.to_owned(), data: value, layout: None });
        return;
    };
    let (words, _) = value.as_chunks();
    let counters = words.iter().map(|word| u64::from_le_bytes(*word)).collect();
    run.coverage.push(Counters { hash, function: linked.function_name(hash).cloned(), counters });
}
