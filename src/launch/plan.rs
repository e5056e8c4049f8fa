//! A launch as plain data, the same for every backend. It is what the worker process is sent.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use std::time::Duration;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Ok,
    Mismatch,
    Fault,
    Timeout,
    BuildFailed,
    Unsupported,
    NoImage,
}

impl Status {
    pub fn name(self) -> &'static str {
        ["ok", "mismatch", "fault", "timeout", "build-failed", "unsupported", "no-image"][self as usize]
    }

    pub fn because(self, message: impl std::fmt::Display) -> Failure {
        Failure { status: self, message: message.to_string() }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Failure {
    pub status: Status,
    pub message: String,
}

impl Failure {
    /// Adds to the first line. Those after it are a log.
    pub fn add_remark(&mut self, remark: &str) {
        let end = self.message.find('\n').unwrap_or(self.message.len());
        let sentence_end = self.message[..end].trim_end_matches('.').len();
        self.message.replace_range(sentence_end..end, &format!("; {remark}"));
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Program {
    /// The kernel's image, then its dependencies.
    pub modules: Vec<Bytes>,
    pub compile_options: String,
    pub link_options: String,
    /// Native specialization constants, by id.
    pub constants: Vec<(u32, Bytes)>,
}

impl Program {
    /// Whether any of the code has this name in it.
    pub fn mentions(&self, symbol: &str) -> bool {
        self.modules.iter().any(|code| memchr::memmem::find(code, symbol.as_bytes()).is_some())
    }
}

/// The value of one parameter.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Slot {
    /// Bytes by value. Each `(offset, buffer)` is a place for the address of that buffer.
    Value {
        bytes: Vec<u8>,
        pointers: Vec<(usize, usize)>,
    },
    /// The address of a buffer, or null.
    Pointer(Option<usize>),
    Local(u64),
}

/// Sizes with x first, which is SYCL's last dimension.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Grid {
    pub global: Vec<u64>,
    pub local: Option<Vec<u64>>,
    pub offset: Option<Vec<u64>>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Global {
    /// The name that the driver knows it by.
    pub symbol: String,
    pub size: usize,
    /// Whether the variable holds a pointer to the value, which has to be allocated.
    pub is_pointer: bool,
    pub value: Option<Bytes>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Plan {
    pub kernel: String,
    /// Each buffer's contents, with its name for messages.
    pub buffers: Vec<(String, Bytes)>,
    pub slots: Vec<Slot>,
    pub grid: Grid,
    /// Work-group scratch memory that is no parameter, as on CUDA.
    pub scratch: u64,
    pub globals: Vec<Global>,
    /// Whether a failed assert may show only in a variable.
    pub may_record_assert: bool,
    /// What local and private memory start as, where a backend can choose.
    pub unset: u32,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Results {
    pub buffers: Vec<Bytes>,
    /// `None` for a variable that the compiler dropped.
    pub globals: Vec<Option<Bytes>>,
    pub time: Duration,
    /// A write outside a buffer.
    pub trespass: Option<String>,
    /// Whether the variable that records a failed assert could not be read.
    pub is_assert_unread: bool,
}
