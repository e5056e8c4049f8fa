//! A launch as plain data, which is the same for every backend and is sent to the worker process.

use super::groups::Groups;
use super::kernel_argument::KernelArgument;
use super::recording::format::InvalidMemory;
use super::relocate::{AddressMap, AllocationOffset};
use crate::Suppressions;
use bytes::Bytes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// How a run ended.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr,
)]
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
    /// The kernel has no image for the device.
    NoImage,
    /// There is no evidence that the kernel is wrong, and too little that it is right.
    Inconclusive,
}

impl Status {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// The code and options that a driver builds a program from.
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

    /// Whether the bytes of any module contain this name.
    pub fn mentions(&self, symbol: &str) -> bool {
        self.modules.iter().any(|code| memchr::memmem::find(code, symbol.as_bytes()).is_some())
    }
}

pub type PlannedArgument = KernelArgument<PlannedPointer>;

/// A pointer that is not null, before the buffers have addresses.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum PlannedPointer {
    /// A pointer into one of [`Plan::buffers`].
    Buffer(AllocationOffset),
    /// The address of one of [`Plan::poisoned_pointers`].
    Poison(u64),
}

impl PlannedPointer {
    pub fn to_start_of(buffer: usize) -> PlannedPointer {
        PlannedPointer::Buffer(AllocationOffset { allocation: buffer, offset: 0 })
    }
}

/// An address that faults. A replay passes it in place of a pointer to memory that the recording lacks.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PoisonedPointer {
    pub address: u64,
    /// Such as "the pointer at byte 8 of argument 1".
    pub name: String,
    pub memory: InvalidMemory,
}

/// The sizes of a launch in the drivers' order: x, which is SYCL's last dimension, comes first.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Grid {
    pub global: Vec<u64>,
    /// `None` leaves the work-group size to the backend.
    pub local: Option<Vec<u64>>,
    /// `None` if the offset is zero in every dimension.
    pub offset: Option<Vec<u64>>,
}

/// A device global.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Global {
    /// The name by which the driver looks the variable up.
    pub symbol: String,
    pub size: usize,
    /// Whether the variable holds a pointer to the value, which has to be allocated.
    pub is_pointer: bool,
    /// The value to write before the launch, if any.
    pub value: Option<Bytes>,
    /// Whether the value comes from a recording. It may then hold pointers to relocate, and this kernel may not use it.
    pub is_recorded: bool,
}

/// One launch of a kernel of a built program.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Plan {
    pub kernel: String,
    /// Each buffer's contents, with its name for messages.
    #[serde(with = "shared_buffers")]
    pub buffers: Vec<(String, Bytes)>,
    /// In a replay, the addresses that the buffers had in the recorded program.
    pub recorded_addresses: AddressMap,
    /// The indexes of the buffers that contain such addresses, which have to be relocated, in ascending order.
    pub buffers_to_relocate: Vec<usize>,
    pub arguments: Vec<PlannedArgument>,
    /// The faulting addresses that occur in the arguments, buffers and globals.
    pub poisoned_pointers: Vec<PoisonedPointer>,
    pub grid: Grid,
    /// The work-groups to run, if not all. Only the reference device can leave any out.
    pub groups: Option<Groups>,
    /// Whether all work-groups must run at once, which a device-wide barrier needs.
    pub cooperative: bool,
    /// The size of work-group scratch memory that is not passed as a parameter, as on CUDA.
    pub scratch: u64,
    pub globals: Vec<Global>,
    /// Whether the kernel may report a failed assert only by writing a variable.
    pub may_record_assert: bool,
    /// The initial bit pattern of local and private memory, on backends that can set it.
    pub uninit_pattern: u32,
    pub emulation: Emulation,
    /// The reference device keeps the findings that these cover apart from the others, but reports both.
    pub suppressions: Suppressions,
    /// Whether the launch will be repeated, so that the initial values of the globals have to be kept.
    pub will_repeat: bool,
    /// The time limit of the kernel itself. The parent process enforces it on every backend, but a device that stops by
    /// itself can report how far it got.
    pub timeout: Duration,
}

/// The options of the devices that imgtool implements itself: the reference device and wgpu.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Emulation {
    /// The sub-group size for a kernel that requires none.
    pub sub_group_size: Option<u32>,
    /// Whether the reference device reports two writes of the same value as a race.
    pub counts_same_values: bool,
    /// How many bytes the reference device may use, including the buffers.
    pub max_memory: u64,
    /// Whether the reference device tracks which bits of the results come from uninitialised values.
    pub tracks_undefined: bool,
    /// With a seed, the reference device moves each rounded result by a random amount, as large as a device's error.
    pub noise_seed: Option<u64>,
}

impl Default for Emulation {
    fn default() -> Emulation {
        Emulation {
            sub_group_size: None,
            counts_same_values: false,
            max_memory: u64::MAX,
            tracks_undefined: false,
            noise_seed: None,
        }
    }
}

impl Plan {
    /// Passes the buffer of specialization constants as the next parameter.
    pub fn add_constants(&mut self, constants: &[u8]) {
        /// An image without constants still gets a buffer for them, and a buffer cannot be empty.
        const MIN_SIZE: usize = 8;

        let mut data = constants.to_vec();
        data.resize(data.len().max(MIN_SIZE), 0);
        self.arguments.push(KernelArgument::Pointer(PlannedPointer::to_start_of(self.buffers.len())));
        self.buffers.push(("of specialization constants".to_owned(), data.into()));
    }
}

/// Sends a large buffer as a reference to the file that it is mapped from.
mod shared_buffers {
    use bytes::Bytes;
    use imgtool_base::sys::pages::SharedBytes;
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub(super) fn serialize<S: Serializer>(buffers: &[(String, Bytes)], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(buffers.iter().map(|(name, data)| (name, SharedBytes::new(data))))
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<(String, Bytes)>, D::Error> {
        let buffers = Vec::<(String, SharedBytes)>::deserialize(deserializer)?;
        buffers.into_iter().map(|(name, data)| Ok((name, data.open().map_err(de::Error::custom)?))).collect()
    }
}
