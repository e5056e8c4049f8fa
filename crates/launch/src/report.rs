//! The report of one kernel on one device, and its JSON.

use super::diagnostic::Diagnostic;
use super::timing::Timing;
use super::verdict::{Evidence, Pass, Undefined};
use super::{Edit, Written};
use bytes::Bytes;
use imgtool_analysis::runtime::device::Device;
use imgtool_analysis::runtime::select::{Choice, Ref};
use imgtool_base::bail;
use imgtool_base::error::{LINE_BREAK, Result};
use imgtool_base::prose::some_of;
use imgtool_base::sys::names::text_of;
use imgtool_device::argument::Buffer;
use imgtool_device::capabilities::Capabilities;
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
    /// Its name in the source.
    pub name: String,
    pub data: Bytes,
    /// Its types, which only a recording states.
    pub layout: Option<Vec<Region>>,
}

/// One buffer of a launch.
pub struct RunBuffer {
    /// The position of its `-a`, and of its member within a struct, as in `0.2`.
    pub name: String,
    /// What the kernel has left. Until the launch has finished, it is the input.
    pub contents: Buffer,
    /// Where the kernel has changed it.
    pub written: Option<Written>,
    pub(crate) input: Bytes,
    pub(crate) layout: Vec<Region>,
}

/// The buffers of a launch, in the order of its plan.
#[derive(Default)]
pub struct Buffers {
    pub list: Vec<RunBuffer>,
    /// Further names, each with a position in `list`. In a replay, several arguments can point into one buffer.
    pub(crate) aliases: Vec<(String, usize)>,
}

impl Buffers {
    pub(crate) fn push(&mut self, name: String, contents: Buffer, layout: Vec<Region>) {
        self.list.push(RunBuffer { name, input: contents.data.clone(), contents, written: None, layout });
    }

    /// The position of the buffer with this name, or of the only one in the struct with this name.
    pub fn position(&self, name: &str) -> Result<usize> {
        let names: Vec<&str> = self.list.iter().map(|buffer| buffer.name.as_str()).collect();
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
}

/// The code that a run builds.
pub struct ChosenCode<'a> {
    pub image: Option<Ref<'a>>,
    pub dependencies: Vec<Ref<'a>>,
    /// Why that image was chosen, or why none was.
    pub reason: String,
    /// The code that replaces the image's own.
    pub edit: Option<Arc<Edit>>,
    hashed: Arc<OnceLock<HashedImages>>,
}

/// The images of a run as JSON. It is cached, since the SHA-256 of each needs a pass over all its bytes.
struct HashedImages {
    image: Json,
    dependencies: Json,
}

/// What a successful build has shown.
pub struct BuildReport {
    pub time: Duration,
    /// The registers and memory that the kernel uses, as the driver reports them.
    pub resources: Option<Resources>,
    /// The sub-group size that the driver has chosen, if a replay has asked.
    pub(crate) sub_group_size: Option<u32>,
}

/// The range and the arguments that were settled for a launch.
pub struct Setup {
    pub grid: Grid,
    /// The arguments that were invented, as a user would type them.
    pub invented: Vec<String>,
}

/// What a kernel that ran to its end has left.
#[derive(Default)]
pub struct RunResults {
    pub kernel_time: Duration,
    pub buffers: Buffers,
    pub globals: Vec<GlobalValue>,
    pub coverage: Vec<Counters>,
    /// The names of the globals that the driver gives no access to.
    pub(crate) hidden_globals: Vec<String>,
    /// Empty unless the job tracks uninitialised bits.
    pub(crate) undefined: Undefined,
}

/// One kernel on one device. Each stage that it has reached has its own part.
pub struct Run<'a> {
    pub kernel: String,
    /// `None` if no device matched.
    pub device: Option<Device>,
    pub code: ChosenCode<'a>,
    /// The recording that it replays.
    pub recording: Option<&'a Recording>,
    /// `None` with `--load-only`, or if the kernel was refused before its arguments were looked at.
    pub setup: Option<Setup>,
    /// `None` unless the kernel was built.
    pub build: Option<BuildReport>,
    /// `None` unless the kernel ran to its end.
    pub results: Option<RunResults>,
    /// `None` without `--repeat`.
    pub timing: Option<Timing>,
    pub warnings: Vec<Diagnostic>,
    /// The bugs that the device has found. The first is the run's failure.
    pub findings: Vec<Finding>,
    /// What the kernel and the driver printed.
    pub output: String,
    /// What [`Run::verdict`] is worked out from.
    pub(crate) evidence: Evidence,
}

impl<'a> Run<'a> {
    /// A run of which only the choice of image is known yet.
    pub(crate) fn new(kernel: &str, device: Option<&Device>, choice: &Choice<'a>) -> Self {
        let code = ChosenCode {
            image: choice.selected(),
            dependencies: choice.dependencies.clone(),
            reason: choice.reason.clone(),
            edit: None,
            hashed: Arc::default(),
        };
        Run {
            kernel: kernel.to_owned(),
            device: device.cloned(),
            code,
            recording: None,
            setup: None,
            build: None,
            results: None,
            timing: None,
            warnings: choice.warnings().into_iter().map(Diagnostic::ImageChoice).collect(),
            findings: Vec::new(),
            output: String::new(),
            evidence: Evidence::default(),
        }
    }

    pub(crate) fn failed(mut self, failure: Failure) -> Self {
        self.evidence.failure = Some(failure);
        self
    }

    /// Records a successful build. `program_time` is how long the kernel's program took to build.
    pub(crate) fn note_build(&mut self, program_time: Duration, built: Built) {
        let arch = self.device.as_ref().and_then(Device::arch).map(String::from);
        self.build = Some(BuildReport {
            time: program_time + built.time,
            resources: built.resources.map(|resources| Resources { arch, ..resources }),
            sub_group_size: built.sub_group_size,
        });
    }

    pub fn verdict(&self) -> Result<Pass, Failure> {
        self.evidence.verdict()
    }

    pub fn status(&self) -> Status {
        self.verdict().map_or_else(|failure| failure.status, |_| Status::Ok)
    }

    /// The buffers as the kernel left them. There are none if it did not finish.
    pub fn buffers(&self) -> &[RunBuffer] {
        self.results.as_ref().map_or(&[], |results| &results.buffers.list)
    }

    pub fn globals(&self) -> &[GlobalValue] {
        self.results.as_ref().map_or(&[], |results| &results.globals)
    }

    pub fn coverage(&self) -> &[Counters] {
        self.results.as_ref().map_or(&[], |results| &results.coverage)
    }

    pub fn invented(&self) -> &[String] {
        self.setup.as_ref().map_or(&[], |setup| &setup.invented)
    }

    pub fn build_time(&self) -> Option<Duration> {
        Some(self.build.as_ref()?.time)
    }

    pub fn kernel_time(&self) -> Option<Duration> {
        Some(self.results.as_ref()?.kernel_time)
    }

    pub fn resources(&self) -> Option<&Resources> {
        self.build.as_ref()?.resources.as_ref()
    }

    /// If another run has the same images, lets [`Run::json`] hash them once for both.
    pub(super) fn share_hashes_with(&mut self, other: &Run<'a>) {
        let (ours, theirs) = (&mut self.code, &other.code);
        if ours.image == theirs.image && ours.dependencies == theirs.dependencies {
            ours.hashed = Arc::clone(&theirs.hashed);
        }
    }

    /// One of the `runs` of `run --json`.
    pub fn json(&self) -> Json {
        let ChosenCode { image, dependencies, reason, edit, hashed } = &self.code;
        let hashed = hashed.get_or_init(|| HashedImages { image: json!(image), dependencies: json!(dependencies) });
        let buffers: Json = self.buffers().iter().map(buffer_json).collect();
        let globals: Json = self.globals().iter().map(global_json).collect();
        let warnings: Json = self.warnings.iter().map(Diagnostic::to_string).collect();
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
            "reason": reason,
            "dependencies": hashed.dependencies,
            "warnings": warnings,
            "invented": self.invented(),
            "globals": globals,
            "coverage": self.coverage(),
            "output": self.output,
            "build_seconds": self.build_time().map(|time| time.as_secs_f64()),
            "kernel_seconds": self.kernel_time().map(|time| time.as_secs_f64()),
        });
        if self.device.as_ref().is_some_and(|device| Capabilities::of(device).reports_findings) {
            run["findings"] = json!(self.findings);
        }
        if let Some(recording) = self.recording {
            run["recording"] = json!(text_of(&recording.folder));
        }
        if let Some(edit) = edit {
            run["edit"] = json!(**edit);
        }
        if let Some(resources) = self.resources() {
            run["resources"] = json!(resources);
        }
        if let Some(timing) = &self.timing {
            run["timing"] = json!(timing);
        }
        run
    }
}

fn buffer_json(RunBuffer { name, contents: buffer, written, .. }: &RunBuffer) -> Json {
    let element = buffer.element;
    let values: Json = buffer.numbers().take(JSON_VALUES).map(|number| element.json(number)).collect();
    json!({"arg": name, "type": element.to_string(), "len": buffer.length(), "values": values, "written": written})
}

fn global_json(GlobalValue { name, data, .. }: &GlobalValue) -> Json {
    let shown = &data[..data.len().min(JSON_VALUES)];
    json!({"name": name, "size": data.len(), "hex": hex::encode(shown)})
}
