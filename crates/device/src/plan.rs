//! A launch as plain data, the same for every backend. It is what the worker process is sent.

use super::recording::format::InvalidMemory;
use super::relocate::Target;
use bytes::Bytes;
use imgtool_images::model::resources::Resources;
use serde::{Deserialize, Serialize};
use std::fmt::Display;
use std::time::Duration;

/// How a run has ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Status {
    Ok,
    /// A buffer or a global is not as expected, or not as on the first device.
    Mismatch,
    /// The kernel crashed, failed an assert, or wrote outside a buffer.
    Fault,
    Timeout,
    BuildFailed,
    /// The device, its driver or imgtool lacks something that the kernel needs.
    Unsupported,
    /// No image of the kernel is for the device.
    NoImage,
    /// Nothing shows that the kernel is wrong, and too little that it is right.
    Inconclusive,
}

impl Status {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// A failure of this status.
    pub fn because(self, message: impl Display) -> Failure {
        Failure { status: self, message: message.to_string() }
    }
}

/// Why a run is not `ok`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Failure {
    pub status: Status,
    /// The cause on one line. Any lines after it are a log.
    pub message: String,
}

impl Failure {
    /// The first line of the message.
    pub fn cause(&self) -> &str {
        self.message.lines().next().unwrap_or_default()
    }

    /// Adds a clause to the cause.
    pub fn add_remark(&mut self, remark: impl Display) {
        let end = self.message.find('\n').unwrap_or(self.message.len());
        let sentence_end = self.message[..end].trim_end_matches('.').len();
        self.message.replace_range(sentence_end..end, &format!("; {remark}"));
    }
}

/// What a driver is given to build.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Program {
    /// The kernel's image, then its dependencies.
    pub modules: Vec<Bytes>,
    pub compile_options: String,
    pub link_options: String,
    /// The native specialization constants of each module, as pairs of an id and a value.
    pub constants: Vec<Vec<(u32, Bytes)>>,
}

impl Program {
    /// Each module, with its constants.
    pub fn parts(&self) -> impl Iterator<Item = (&Bytes, &[(u32, Bytes)])> {
        self.modules.iter().zip(self.constants.iter().map(Vec::as_slice))
    }

    /// Whether any of the code has this name in it.
    pub fn mentions(&self, symbol: &str) -> bool {
        self.modules.iter().any(|code| memchr::memmem::find(code, symbol.as_bytes()).is_some())
    }
}

/// The value of one parameter.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Slot {
    /// Bytes by value, with gaps for the addresses of buffers.
    Value { bytes: Vec<u8>, pointers: Vec<InnerPointer> },
    /// An address in one of [`Plan::buffers`], or null.
    Pointer(Option<Target>),
    /// The address of one of [`Plan::traps`].
    Trap(u64),
    /// This many bytes of local memory.
    Local(u64),
}

/// An address that faults. A replay passes it in place of a pointer to memory that the recording lacks.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Trap {
    pub address: u64,
    /// Such as "the pointer at byte 8 of argument 1".
    pub name: String,
    pub memory: InvalidMemory,
}

/// A place in a struct for the address of a buffer.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct InnerPointer {
    pub offset: usize,
    /// Where it points, in one of [`Plan::buffers`].
    pub target: Target,
}

/// Where a buffer lay in the recorded program.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct RecordedPlacement {
    pub address: Option<u64>,
    /// Whether it holds pointers, which have to be relocated to the addresses of the replay.
    pub has_pointers: bool,
}

/// Sizes with x first, which is SYCL's last dimension.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Grid {
    pub global: Vec<u64>,
    /// `None` leaves the work-group size to the backend.
    pub local: Option<Vec<u64>>,
    /// `None` for zeros.
    pub offset: Option<Vec<u64>>,
}

/// A device global.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Global {
    /// The name that the driver knows it by.
    pub symbol: String,
    pub size: usize,
    /// Whether the variable holds a pointer to the value, which has to be allocated.
    pub is_pointer: bool,
    /// What the user has set it to.
    pub value: Option<Bytes>,
    /// Whether the value comes from a recording. It may then hold pointers to relocate, and this kernel may not use it.
    pub is_recorded: bool,
}

impl Global {
    /// A global whose recorded bytes are written to the variable itself, whether they are a value or a pointer.
    pub fn recorded(symbol: &str, value: Bytes) -> Global {
        Global {
            symbol: symbol.to_owned(),
            size: value.len(),
            is_pointer: false,
            value: Some(value),
            is_recorded: true,
        }
    }
}

/// One launch of a kernel of a built program.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Plan {
    pub kernel: String,
    /// Each buffer's contents, with its name for messages.
    pub buffers: Vec<(String, Bytes)>,
    /// In a replay, where each recorded buffer lay. Those buffers come first.
    pub recorded_placements: Vec<RecordedPlacement>,
    /// The places outside those buffers that pointers lead to, as for an array that is counted from 1.
    pub outside_targets: Vec<Target>,
    pub slots: Vec<Slot>,
    /// The faulting addresses that occur in the slots, buffers and globals.
    pub traps: Vec<Trap>,
    pub grid: Grid,
    /// Whether all work-groups must run at once, as a barrier of the whole range needs.
    pub cooperative: bool,
    /// Work-group scratch memory that is no parameter, as on CUDA.
    pub scratch: u64,
    pub globals: Vec<Global>,
    /// Whether a failed assert may show only in a variable.
    pub may_record_assert: bool,
    /// What local and private memory start as, where a backend can choose.
    pub uninit_pattern: u32,
    pub emulation: Emulation,
    /// The limit on the kernel's own run. The parent process enforces it on any backend, but a device that stops by
    /// itself can report how far it got.
    pub timeout: Duration,
}

/// What a user can choose where imgtool runs the SPIR-V itself.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Emulation {
    /// The sub-group size for a kernel that requires none.
    pub sub_group_size: Option<u32>,
    /// Whether two writes of one value race, on the reference device.
    pub counts_same_values: bool,
    /// How many bytes the reference device may use, including the buffers.
    pub max_memory: u64,
    /// Whether the reference device fills in [`Results::undefined`].
    pub tracks_undefined: bool,
}

impl Default for Emulation {
    fn default() -> Emulation {
        Emulation { sub_group_size: None, counts_same_values: false, max_memory: u64::MAX, tracks_undefined: false }
    }
}

impl Plan {
    /// Passes the buffer of specialization constants as the next parameter.
    pub fn add_constants(&mut self, constants: &[u8]) {
        /// An image without constants still gets a buffer for them, and a buffer cannot be empty.
        const MIN_SIZE: usize = 8;

        let mut data = constants.to_vec();
        data.resize(data.len().max(MIN_SIZE), 0);
        self.slots.push(Slot::Pointer(Some(Target::start_of(self.buffers.len()))));
        self.buffers.push(("of specialization constants".to_owned(), data.into()));
    }
}

/// What is known of a kernel once it is built.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Built {
    /// How long the kernel took to compile, after its program was built.
    pub time: Duration,
    /// The driver's own figures.
    pub resources: Option<Resources>,
    /// The sub-group size that the driver has chosen, if the plan asks for a size and the driver reports one.
    pub sub_group_size: Option<u32>,
}

/// What a kernel has left, in the order of its plan.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Results {
    pub buffers: Vec<Bytes>,
    /// Where each buffer lay on the device.
    pub addresses: Vec<u64>,
    /// `None` for a variable that the compiler dropped.
    pub globals: Vec<Option<Bytes>>,
    pub time: Duration,
    /// The message about a write outside a buffer, if there was one.
    pub guard_violation: Option<String>,
    /// Whether the variable that records a failed assert could not be read.
    pub is_assert_unread: bool,
    /// Whether a global is `None` because the driver gives access to none.
    pub are_globals_hidden: bool,
    /// Whether the driver has only accepted the launch. There are no buffers or globals then.
    pub has_run_nothing: bool,
    pub undefined: Masks,
}

/// The bits that a kernel has filled from uninitialised values, in the order of its plan. `None` where there are none.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Masks {
    pub buffers: Vec<Option<Bytes>>,
    pub globals: Vec<Option<Bytes>>,
}
