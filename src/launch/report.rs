//! What came of one launch.

use super::argument::Buffer;
use super::compare::Tolerance;
use super::plan::{Failure, Grid, Status};
use crate::bail;
use crate::base::error::{LINE_BREAK, Result};
use crate::model::image::Image;
use crate::model::properties::counted_function;
use crate::runtime::device::Device;
use crate::runtime::select::{Choice, Ref};
use bytes::Bytes;
use serde_json::{Value as Json, json};
use std::time::Duration;

/// JSON holds this many values of a buffer; `--save` keeps them all.
const JSON_VALUES: usize = 4096;

/// The coverage counters of one function.
#[derive(Debug, Clone, serde::Serialize)]
pub struct Counters {
    /// The hash of the function's name, as text since it does not fit a JSON number.
    #[serde(serialize_with = "as_text")]
    pub hash: u64,
    pub function: Option<String>,
    pub counters: Vec<u64>,
}

fn as_text<S: serde::Serializer>(hash: &u64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(hash)
}

pub struct Run<'a> {
    pub kernel: String,
    pub device: Option<Device>,
    pub image: Option<Ref<'a>>,
    pub dependencies: Vec<Ref<'a>>,
    pub reason: String,
    pub warnings: Vec<String>,
    pub failure: Option<Failure>,
    /// The arguments that were made up, as a user would type them.
    pub invented: Vec<String>,
    pub grid: Option<Grid>,
    pub build_time: Option<Duration>,
    /// `None` if the kernel did not run to its end, and then `buffers` are as they were given.
    pub kernel_time: Option<Duration>,
    pub buffers: Vec<(String, Buffer)>,
    pub globals: Vec<(String, Bytes)>,
    pub coverage: Vec<Counters>,
    /// What the kernel and the driver printed.
    pub output: String,
}

impl<'a> Run<'a> {
    pub fn new(kernel: &str, device: Option<&Device>, choice: &Choice<'a>) -> Self {
        Run {
            kernel: kernel.to_owned(),
            device: device.cloned(),
            image: choice.selected(),
            dependencies: choice.dependencies.clone(),
            reason: choice.reason.clone(),
            warnings: choice.warnings(),
            failure: None,
            invented: Vec::new(),
            grid: None,
            build_time: None,
            kernel_time: None,
            buffers: Vec::new(),
            globals: Vec::new(),
            coverage: Vec::new(),
            output: String::new(),
        }
    }

    pub fn failed(self, failure: Failure) -> Self {
        Run { failure: Some(failure), ..self }
    }

    pub fn status(&self) -> Status {
        self.failure.as_ref().map_or(Status::Ok, |failure| failure.status)
    }

    /// The buffers as the kernel left them; none if it did not finish.
    pub fn results(&self) -> &[(String, Buffer)] {
        if self.kernel_time.is_some() { &self.buffers } else { &[] }
    }

    /// The buffer with this name, or the only one in the struct with this name.
    pub fn buffer_number(&self, name: &str) -> Result<usize> {
        let is_named =
            |known: &str| known.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
        if let [only] =
            (0..self.buffers.len()).filter(|&number| is_named(&self.buffers[number].0)).collect::<Vec<_>>()[..]
        {
            return Ok(only);
        }
        let names: Vec<&str> = self.buffers.iter().map(|(name, _)| name.as_str()).collect();
        bail!(
            Usage,
            "argument {name} is not a buffer; counting from 0, those are: {}",
            if names.is_empty() { "none".to_owned() } else { names.join(", ") }
        )
    }

    pub(super) fn record_globals(&mut self, values: impl Iterator<Item = (String, Option<Bytes>)>, images: &[&Image]) {
        let functions: std::collections::HashMap<_, _> = images
            .iter()
            .flat_map(|image| crate::report::coverage::function_names(image).unwrap_or_default())
            .collect();
        for (name, value) in values.filter_map(|(name, value)| Some((name, value?))) {
            match counted_function(&name) {
                Some(hash) => {
                    let counters = value.as_chunks().0.iter().map(|counter| u64::from_le_bytes(*counter)).collect();
                    self.coverage.push(Counters { hash, function: functions.get(&hash).cloned(), counters });
                }
                None => self.globals.push((name, value)),
            }
        }
    }

    /// Makes this run a mismatch if its buffers differ from those of `reference`.
    pub fn compare(&mut self, reference: &Run, tolerance: Tolerance) {
        let Some(device) = reference.device.as_ref().filter(|_| self.failure.is_none() && reference.failure.is_none())
        else {
            return;
        };
        let mut pairs = self.results().iter().zip(reference.results());
        let mismatch = pairs.find_map(|((name, ours), (_, theirs))| {
            tolerance
                .difference(ours, theirs)
                .map(|difference| format!("buffer {name} is not as on {}: {difference}", device.id))
        });
        self.failure = mismatch.map(|mismatch| Status::Mismatch.because(mismatch));
    }

    pub fn json(&self) -> Json {
        let buffers = self.results().iter().map(|(name, Buffer { element, data, .. })| {
            let values: Vec<_> = element.numbers(data).take(JSON_VALUES).map(|number| element.json(number)).collect();
            json!({"arg": name, "type": element.to_string(), "len": data.len() / element.size, "values": values})
        });
        let globals = self.globals.iter().map(|(name, value)| json!({"name": name, "size": value.len(), "hex": hex::encode(&value[..value.len().min(JSON_VALUES)])}));
        json!({
            "kernel": self.kernel,
            "device": self.device.as_ref().map(|device| &device.id),
            "image": self.image,
            "status": self.status(),
            "message": self.failure.as_ref().map(|failure| failure.message.replace(LINE_BREAK, "\n")),
            "buffers": buffers.collect::<Vec<_>>(),
            "reason": self.reason,
            "dependencies": self.dependencies,
            "warnings": self.warnings,
            "invented": self.invented,
            "globals": globals.collect::<Vec<_>>(),
            "coverage": self.coverage,
            "output": self.output,
            "build_seconds": self.build_time.map(|time| time.as_secs_f64()),
            "kernel_seconds": self.kernel_time.map(|time| time.as_secs_f64()),
        })
    }
}
