//! The files through which `emulate` and the emulated driver in the program's processes talk.
//!
//! The driver writes each finding as soon as it has it, so a crash of the program loses nothing.

use crate::{AccessedObject, Event, FindingKind, Suppressions};
use imgtool_analysis::runtime::device::{Device, SELECTOR_VARIABLE};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The environment variable that names the folder with the files below.
pub const FOLDER_VARIABLE: &str = "IMGTOOL_EMULATOR";
/// The variable, and its value, with which the SYCL runtime sees only the emulated GPU.
pub const DEVICE_SELECTOR: (&str, &str) = (SELECTOR_VARIABLE, "level_zero:gpu");
/// The runtime uses its first Level Zero adapter if this is 0, and its second if it is 1.
pub const ADAPTER_VARIABLE: &str = "SYCL_UR_USE_LEVEL_ZERO_V2";
/// Has the [`Settings`] as JSON.
pub const SETTINGS_FILE: &str = "settings.json";
/// Every process appends each [`Entry`] to it as one line of JSON.
pub const LOG_FILE: &str = "log.jsonl";
/// A file of 64-bit counters, which every process maps. So what happens again and again needs no entry.
pub const COUNTERS_FILE: &str = "emulator-counters";
pub const COUNTER_COUNT: usize = 1 << 16;

/// The first counters. Those that follow belong to entries.
#[derive(Clone, Copy)]
pub enum Counter {
    Launches,
    /// Launches, copies, fills and allocations.
    Uses,
    /// How many counters the entries have taken.
    Taken,
}

#[derive(Serialize, Deserialize)]
pub struct Settings {
    pub gpu: Device,
    pub reports_leaks: bool,
    /// Whether two writes of the same value in one launch are a race.
    pub counts_same_values: bool,
    pub suppressions: Suppressions,
    /// Whether a launch that has a new finding is to be recorded.
    pub records: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Entry {
    /// A process has started the driver.
    Attached {
        process: u32,
    },
    Finding {
        counter: usize,
        finding: Box<ProgramFinding>,
    },
    /// A launch takes long. It has its kernel, and the host's frames that submitted it.
    Running {
        process: u32,
        launch: Box<Place>,
    },
    /// That launch has ended.
    Finished {
        process: u32,
    },
    /// A finding that `--suppress` hides.
    Suppressed,
    /// The rule on this line of its file has hidden a finding.
    RuleUsed {
        line: usize,
    },
    /// The program has asked for something that is not emulated.
    Refused {
        counter: usize,
        what: String,
    },
}

/// A finding about a whole program: all occurrences of one kind of bug at one place. It describes the first.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ProgramFinding {
    pub kind: FindingKind,
    pub message: String,
    #[serde(flatten)]
    pub place: Place,
    pub object: Option<AccessedObject>,
    pub related: Vec<RelatedPlace>,
    /// The file name of the program in which it first occurred.
    pub program: String,
    /// The number of occurrences.
    pub count: u64,
}

/// A place in the code of the device or the host.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Place {
    /// Null on the host.
    pub kernel: Option<String>,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct RelatedPlace {
    pub what: Role,
    #[serde(flatten)]
    pub place: Place,
}

/// What happened at a place that is related to a finding.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    /// The other access of a race, a work item at another barrier, or the use of an undefined result.
    #[serde(rename = "the other access")]
    #[strum(to_string = "the other access")]
    Other,
    Submitted,
    /// The submission of the command that made the other access.
    #[serde(rename = "the other submitted")]
    #[strum(to_string = "the other submitted")]
    OtherSubmitted,
    Freed,
    Allocated,
}
