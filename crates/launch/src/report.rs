//! What came of one launch.

use super::repeat::Timing;
use super::verdict::{Evidence, Pass, Undefined};
use super::{Edit, Written};
use bytes::Bytes;
use imgtool_analysis::runtime::device::{Backend, Device};
use imgtool_analysis::runtime::select::{Choice, Ref};
use imgtool_base::bail;
use imgtool_base::error::{LINE_BREAK, Result};
use imgtool_base::prose::some_of;
use imgtool_base::sys::names::text_of;
use imgtool_device::argument::Buffer;
use imgtool_device::finding::Finding;
use imgtool_device::plan::{Built, Failure, Grid, Status};
use imgtool_device::recording::{Recording, Region};
use imgtool_images::model::resources::Resources;
use serde::{Serialize, Serializer};
use serde_json::{Value as Json, json};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

/// JSON holds this many values of a buffer, and bytes of a global; `--save` keeps them all.
const JSON_VALUES: usize = 4096;
/// How many buffers an error lists.
const NAMES_SHOWN: usize = 32;

/// The coverage counters of one function.
#[derive(Debug, Clone, Serialize)]
pub struct Counters {
    /// The hash of the function's name, as text since it does not fit a JSON number.
    #[serde(serialize_with = "as_text")]
    pub hash: u64,
    pub function: Option<String>,
    pub counters: Vec<u64>,
}

fn as_text<S: Serializer>(hash: &u64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(hash)
}

/// A device global after a launch.
pub struct GlobalValue {
    /// In the source.
    pub name: String,
    pub data: Bytes,
    /// Only a recording has this at hand.
    pub layout: Option<Vec<Region>>,
}

/// What a buffer was given as.
pub(crate) struct Input {
    pub data: Bytes,
    pub layout: Vec<Region>,
}

/// One kernel on one device, as far as it got.
pub struct Run<'a> {
    pub kernel: String,
    /// `None` if no device matched.
    pub device: Option<Device>,
    pub image: Option<Ref<'a>>,
    pub dependencies: Vec<Ref<'a>>,
    /// The code that ran in place of the image's.
    pub edit: Option<Arc<Edit>>,
    /// The recording that it replays.
    pub recording: Option<&'a Recording>,
    /// Why that image was taken, or why none was.
    pub reason: String,
    pub warnings: Vec<String>,
    /// What its [`Run::verdict`] follows from.
    pub(super) evidence: Evidence,
    /// Those of the reference device. The first is the failure.
    pub findings: Vec<Finding>,
    /// The arguments that were made up, as a user would type them.
    pub invented: Vec<String>,
    pub grid: Option<Grid>,
    pub build_time: Option<Duration>,
    /// What the driver says that the kernel takes.
    pub resources: Option<Resources>,
    /// The one that the driver has chosen, where a replay has asked.
    pub(super) sub_group_size: Option<u32>,
    /// `None` if the kernel did not run to its end, and then `buffers` are as they were given.
    pub kernel_time: Option<Duration>,
    /// Each with its name: the position of its `-a`, and of its member within a struct.
    pub buffers: Vec<(String, Buffer)>,
    /// One for each of those.
    pub(super) inputs: Vec<Input>,
    /// Other names of some of those, with their positions: in a replay, several arguments can point into one.
    pub aliases: Vec<(String, usize)>,
    /// For each of `buffers`, where the kernel has changed it.
    pub written: Vec<Option<Written>>,
    pub timing: Option<Timing>,
    pub globals: Vec<GlobalValue>,
    /// The names of those that the driver gives no access to.
    pub(super) hidden_globals: Vec<String>,
    /// Empty unless the job has it tracked.
    pub(super) undefined: Undefined,
    pub coverage: Vec<Counters>,
    /// What the kernel and the driver printed.
    pub output: String,
    hashed: Arc<OnceLock<HashedImages>>,
}

/// The images of a run as JSON, which has the SHA-256 of each and so takes a pass over all their bytes.
struct HashedImages {
    image: Json,
    dependencies: Json,
}

impl<'a> Run<'a> {
    /// A run of which only the choice of image is known yet.
    pub fn new(kernel: &str, device: Option<&Device>, choice: &Choice<'a>) -> Self {
        Run {
            kernel: kernel.to_owned(),
            device: device.cloned(),
            image: choice.selected(),
            dependencies: choice.dependencies.clone(),
            edit: None,
            recording: None,
            reason: choice.reason.clone(),
            warnings: choice.warnings(),
            evidence: Evidence::default(),
            findings: Vec::new(),
            invented: Vec::new(),
            grid: None,
            build_time: None,
            resources: None,
            sub_group_size: None,
            kernel_time: None,
            buffers: Vec::new(),
            inputs: Vec::new(),
            aliases: Vec::new(),
            written: Vec::new(),
            timing: None,
            globals: Vec::new(),
            hidden_globals: Vec::new(),
            undefined: Undefined::new(),
            coverage: Vec::new(),
            output: String::new(),
            hashed: Arc::default(),
        }
    }

    pub fn failed(mut self, failure: Failure) -> Self {
        self.evidence.failure = Some(failure);
        self
    }

    /// Adds a buffer, with its contents from before the launch.
    pub(super) fn add_buffer(&mut self, name: String, buffer: Buffer, layout: Vec<Region>) {
        self.inputs.push(Input { data: buffer.data.clone(), layout });
        self.buffers.push((name, buffer));
    }

    /// Takes in a build that has succeeded. `image_time` is how long the kernel's program took.
    pub(super) fn note_build(&mut self, image_time: Duration, built: Built) {
        let arch = self.device.as_ref().and_then(Device::arch).map(String::from);
        self.build_time = Some(image_time + built.time);
        self.sub_group_size = built.sub_group_size;
        self.resources = built.resources.map(|resources| Resources { arch, ..resources });
    }

    pub fn verdict(&self) -> Result<Pass, Failure> {
        self.evidence.verdict()
    }

    pub fn status(&self) -> Status {
        self.verdict().map_or_else(|failure| failure.status, |_| Status::Ok)
    }

    /// The buffers as the kernel left them; none if it did not finish.
    pub fn results(&self) -> &[(String, Buffer)] {
        if self.kernel_time.is_some() { &self.buffers } else { &[] }
    }

    /// Where the kernel has changed the buffer with this position.
    pub fn written(&self, number: usize) -> Option<&Written> {
        self.written.get(number)?.as_ref()
    }

    /// The position of the buffer with this name, or of the only one in the struct with this name.
    pub fn buffer_number(&self, name: &str) -> Result<usize> {
        let names: Vec<&str> = self.buffers.iter().map(|(name, _)| name.as_str()).collect();
        let exact = names.iter().position(|&known| known == name);
        if let Some(number) = exact.or_else(|| Some(self.aliases.iter().find(|(alias, _)| alias == name)?.1)) {
            return Ok(number);
        }
        let member_prefix = format!("{name}.");
        let is_meant = |&number: &usize| names[number].starts_with(&member_prefix);
        let meant: Vec<usize> = (0..names.len()).filter(is_meant).collect();
        if let [only] = meant[..] {
            return Ok(only);
        }
        let known = if names.is_empty() { "none".to_owned() } else { some_of(&names, NAMES_SHOWN) };
        bail!(Usage, "argument {name} is not a buffer; counting from 0, those are: {known}")
    }

    /// If another run has the same images, lets [`Run::json`] hash them once for both.
    pub(super) fn share_hashes_with(&mut self, other: &Run<'a>) {
        if self.image == other.image && self.dependencies == other.dependencies {
            self.hashed = Arc::clone(&other.hashed);
        }
    }

    /// One of the `runs` of `run --json`.
    pub fn json(&self) -> Json {
        let hashed = self
            .hashed
            .get_or_init(|| HashedImages { image: json!(self.image), dependencies: json!(self.dependencies) });
        let buffers = self.results().iter().enumerate();
        let buffers: Json =
            buffers.map(|(number, (name, buffer))| buffer_json(name, buffer, self.written(number))).collect();
        let globals: Json = self.globals.iter().map(global_json).collect();
        let (message, compared) = match self.verdict() {
            Ok(Pass::Matched(compared)) => (None, Some(compared)),
            Ok(Pass::Built | Pass::Ran) => (None, None),
            Err(failure) => (Some(failure.message.replace(LINE_BREAK, "\n")), None),
        };
        let mut run = json!({
            "kernel": self.kernel,
            "device": self.device.as_ref().map(|device| &device.id),
            "image": hashed.image,
            "status": self.status(),
            "message": message,
            "compared": compared,
            "buffers": buffers,
            "reason": self.reason,
            "dependencies": hashed.dependencies,
            "warnings": self.warnings,
            "invented": self.invented,
            "globals": globals,
            "coverage": self.coverage,
            "output": self.output,
            "build_seconds": self.build_time.map(|time| time.as_secs_f64()),
            "kernel_seconds": self.kernel_time.map(|time| time.as_secs_f64()),
        });
        if self.device.as_ref().is_some_and(|device| device.backend == Backend::Reference) {
            run["findings"] = json!(self.findings);
        }
        if let Some(recording) = self.recording {
            run["recording"] = json!(text_of(&recording.folder));
        }
        if let Some(edit) = &self.edit {
            run["edit"] = json!(**edit);
        }
        if let Some(resources) = &self.resources {
            run["resources"] = json!(resources);
        }
        if let Some(timing) = &self.timing {
            run["timing"] = json!(timing);
        }
        run
    }
}

fn buffer_json(name: &str, buffer: &Buffer, written: Option<&Written>) -> Json {
    let element = buffer.element;
    let values: Json = buffer.numbers().take(JSON_VALUES).map(|number| element.json(number)).collect();
    json!({"arg": name, "type": element.to_string(), "len": buffer.length(), "values": values, "written": written})
}

fn global_json(GlobalValue { name, data, .. }: &GlobalValue) -> Json {
    let shown = &data[..data.len().min(JSON_VALUES)];
    json!({"name": name, "size": data.len(), "hex": hex::encode(shown)})
}
