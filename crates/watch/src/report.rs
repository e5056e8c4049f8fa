//! The results of `record`, `trace` and `emulate`, which `--json` prints. They are portable, so every build has the same schema.

use imgtool_analysis::runtime::select::ImageRef;
use imgtool_base::names::demangle;
use imgtool_device::emulator::{Place, ProgramFinding};
use imgtool_device::recording::format::Outcome;
use schemars::JsonSchema;
use serde::{Serialize, Serializer};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// What `emulate --json` prints.
#[derive(Serialize, JsonSchema)]
pub struct EmulationReport {
    pub schema: u32,
    /// The GPU that was emulated.
    pub device: String,
    /// The command's exit status, or 128 plus the signal that ended it.
    pub exit: i32,
    pub launches: u64,
    /// Whether the command launched, copied, filled or allocated anything.
    pub used: bool,
    /// The most harmful come first.
    pub findings: Vec<ProgramFinding>,
    /// How many findings `--suppress` hides.
    pub suppressed: u64,
    /// The lines of its file whose rules hid nothing.
    pub unused_rules: Vec<usize>,
    /// What the command asked for, and is not emulated.
    pub refused: Vec<RefusedFeature>,
    /// The long launches during which a process has ended: the kernel of each, and where the host submitted it.
    pub unfinished: Vec<Place>,
    /// The launches that `--output` has kept.
    pub recorded: Vec<RecordedLaunch>,
    /// Those that it could not keep.
    pub missed: Vec<MissedLaunches>,
}

#[derive(Serialize, JsonSchema)]
pub struct RefusedFeature {
    pub what: String,
    /// How often it was asked for.
    pub count: u64,
}

/// What `record --json` prints.
#[derive(Serialize, JsonSchema)]
pub struct RecordReport<'a> {
    pub schema: u32,
    /// The command's exit status, or 128 plus the signal that ended it.
    pub exit_status: i32,
    /// The recordings, in launch order.
    pub recorded: &'a [RecordedLaunch],
    pub missed: &'a [MissedLaunches],
    /// The drivers that the command loaded, but whose launches cannot be recorded.
    pub other_drivers: &'a [&'static str],
    /// The number of bytes written.
    pub size: u64,
}

/// A launch that has been recorded.
#[derive(Serialize, JsonSchema)]
pub struct RecordedLaunch {
    /// The folder of the recording.
    #[serde(serialize_with = "lossy_path")]
    #[schemars(with = "String")]
    pub path: PathBuf,
    pub kernel: String,
    pub global: Vec<u64>,
    pub local: Option<Vec<u64>>,
    pub outcome: Outcome,
    /// What the kernel may need and the recording lacks.
    pub gaps: Vec<String>,
    #[serde(skip)]
    pub number: usize,
    /// Why the outcome is not `Finished`, if that is known.
    #[serde(skip)]
    pub cause: Option<String>,
    /// Whether the kernel finished, but its results could not be saved.
    #[serde(skip)]
    pub has_lost_results: bool,
    /// Whether one of its allocations is too large for `run`.
    #[serde(skip)]
    pub is_too_large: bool,
}

/// The wanted launches of one kernel that could not be recorded for the same reason.
#[derive(Serialize, JsonSchema)]
pub struct MissedLaunches {
    pub kernel: String,
    pub launches: u64,
    pub reason: String,
}

/// What `trace --json` prints.
#[derive(Serialize, JsonSchema)]
pub struct TraceReport<'a> {
    pub schema: u32,
    /// The command's exit status, or 128 plus the signal that ended it.
    pub exit_status: i32,
    /// The number of images in all the files that the command loaded.
    pub total: usize,
    /// Whether the runtime's calls were seen. If not, any image may have been used.
    pub traced: bool,
    /// The images that the runtime built, in file order.
    pub used: Vec<UsedImage<'a>>,
    pub unmatched: Vec<UnmatchedProgram<'a>>,
    /// The loaded files that contain images.
    pub files: Vec<FileWithImages<'a>>,
    /// Every launch, in order.
    pub launches: &'a [RepeatedLaunch],
}

/// An image that the runtime built.
#[derive(Serialize, JsonSchema)]
pub struct UsedImage<'a> {
    #[serde(flatten)]
    pub image: ImageRef<'a>,
    pub size: u64,
    #[serde(serialize_with = "kernel_list")]
    #[schemars(with = "Vec<KernelLaunches>")]
    pub kernels: LaunchCounts<'a>,
    /// Other images that the trace cannot distinguish from this one.
    pub ambiguous_with: Vec<ImageRef<'a>>,
}

/// Code that is in no loaded file: a SYCLBIN, code compiled at run time, or the runtime's own.
#[derive(Serialize, JsonSchema)]
pub struct UnmatchedProgram<'a> {
    pub size: u64,
    #[serde(serialize_with = "kernel_list")]
    #[schemars(with = "Vec<KernelLaunches>")]
    pub kernels: LaunchCounts<'a>,
}

/// The number of launches of each kernel, by mangled name.
pub type LaunchCounts<'a> = BTreeMap<&'a str, u64>;

#[derive(Serialize, JsonSchema)]
struct KernelLaunches<'a> {
    name: &'a str,
    demangled: String,
    /// This is 0 for a kernel that was created but never launched.
    launches: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct FileWithImages<'a> {
    pub path: &'a str,
    pub images: usize,
}

/// One launch, or several identical ones in a row. Sizes are in SYCL order, and null where they are unknown.
#[derive(Serialize, JsonSchema)]
pub struct RepeatedLaunch {
    #[serde(serialize_with = "plain_string")]
    #[schemars(with = "String")]
    pub kernel: Arc<str>,
    pub global: Vec<Option<u64>>,
    pub local: Option<Vec<Option<u64>>>,
    pub count: u64,
    /// Whether a signal killed the command, and this was its last launch.
    pub last_before_signal: bool,
}

fn lossy_path<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}

fn plain_string<S: Serializer>(text: &str, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(text)
}

fn kernel_list<S: Serializer>(counts: &LaunchCounts, serializer: S) -> Result<S::Ok, S::Error> {
    let kernels = counts.iter().map(|(name, &launches)| KernelLaunches { name, demangled: demangle(name), launches });
    serializer.collect_seq(kernels)
}
