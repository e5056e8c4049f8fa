//! The messages between the layer and imgtool, which are the same for every driver.
//!
//! Each [`Request`] has a connection of its own, so threads and processes never wait for each other's messages.

#![cfg(unix)]

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::path::PathBuf;

/// The environment variable that names the folder with the socket and the counters.
pub const FOLDER_VARIABLE: &str = "IMGTOOL_RECORDER";
/// A file of 64-bit launch counts. All processes map it, so a launch that is not recorded costs no message.
pub const COUNTERS_FILE: &str = "counters";
pub const COUNTERS: usize = 1 << 20;
/// The environment variable that names a file to which a [`JournalEntry`] is appended for every launch.
pub const JOURNAL_VARIABLE: &str = "IMGTOOL_JOURNAL";
/// The environment variable that turns on Level Zero's tracing layer.
pub const TRACING_VARIABLE: &str = "ZE_ENABLE_TRACING_LAYER";
/// Code and memory are sent in chunks of this size. The last one may be smaller.
pub const CHUNK_SIZE: u64 = 1 << 20;
/// The error of a [`Command::Read`] for a global that the driver does not have, as when no kernel uses it.
pub const NO_SUCH_GLOBAL: &str = "the driver has no variable of that name";

/// Returns a path to the socket in an open folder. The folder's own path may be too long for a socket address.
pub fn socket_path(folder: &File) -> PathBuf {
    PathBuf::from(format!("/proc/self/fd/{}/socket", folder.as_raw_fd()))
}

/// Sends a message with one write, so that the messages that several threads append to a file do not mix.
pub fn send(mut output: impl Write, message: &impl Serialize) -> io::Result<()> {
    output.write_all(&rmp_serde::to_vec(message).map_err(io::Error::other)?)
}

/// Reads one message and nothing beyond it, so raw bytes may follow.
pub fn receive<T: DeserializeOwned>(input: impl Read) -> io::Result<T> {
    use rmp_serde::decode::Error::{InvalidDataRead, InvalidMarkerRead};

    rmp_serde::from_read(input).map_err(|error| match error {
        InvalidMarkerRead(cause) | InvalidDataRead(cause) => cause,
        _ => io::ErrorKind::InvalidData.into(),
    })
}

/// The first message of a connection, which the layer sends.
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// The layer has begun to intercept a driver's calls in a process.
    Attached { process: u64, driver: Driver },
    /// Asks which launches of a kernel are to be recorded. The reply is an `Option<Wanted>`.
    IsWanted { process: u64, kernel: String },
    /// A wanted launch cannot be recorded.
    Missed { kernel: String, reason: String },
    /// A wanted launch is being held back. [`Command`]s follow, until imgtool closes the connection.
    Held { launch: Launch, freed: Vec<Freed> },
    /// Asks for a kernel's parameters. imgtool may read the code, and then sends [`Command::Parameters`].
    Parameters { launch: Launch },
}

/// An API whose calls the layer can intercept.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum Driver {
    OpenCl,
    LevelZero,
}

/// A parameter of a kernel.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum Parameter {
    Value { size: u64 },
    Local,
}

/// Which launches of a kernel are to be recorded.
#[derive(Debug, Serialize, Deserialize)]
pub struct Wanted {
    /// An index into the [`COUNTERS_FILE`].
    pub counter: u64,
    pub skip: u64,
    pub count: u64,
    /// How long the device is waited for, in milliseconds.
    pub timeout: u64,
}

/// A launch as the driver is about to get it. Sizes have x first.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Launch {
    pub process: u64,
    pub kernel: String,
    pub device: String,
    pub global: Vec<u64>,
    pub local: Option<Vec<u64>>,
    pub offset: Option<Vec<u64>>,
    /// The size that the driver has compiled the kernel for, if it reports one.
    pub sub_group_size: Option<u64>,
    /// Whether all work-groups must run at once, as a barrier across the whole range needs.
    pub cooperative: bool,
    pub modules: Vec<Module>,
    pub link_options: String,
    pub arguments: Vec<Argument>,
    /// All the memory that the kernel could reach, whether it does or not.
    pub allocations: Vec<Allocation>,
}

/// One of the modules that a program was linked from.
#[derive(Debug, Serialize, Deserialize)]
pub struct Module {
    /// Is the same for each launch of this code in a process, so that imgtool reads the code once.
    pub identity: u64,
    pub size: u64,
    pub compile_options: String,
    pub constants: Vec<Constant>,
}

/// A specialization constant that the program has set.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Constant {
    pub id: u64,
    pub value: Vec<u8>,
}

/// What a parameter was set to.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[rustfmt::skip]
pub enum Argument {
    Bytes { bytes: Vec<u8> },
    Local { size: u64 },
    Address { address: u64 },
    /// A value, an address or local memory, as the parameter's type decides. Without bytes, a value or address is 0.
    Untyped { size: u64, bytes: Option<Vec<u8>> },
    /// An offset into an OpenCL buffer, which is given by its index in [`Launch::allocations`].
    Buffer { allocation: u64, offset: u64 },
    /// Something that cannot be recorded, such as "an image".
    Other { what: String },
}

/// Memory that the driver has allocated.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Allocation {
    pub memory: Memory,
    /// An OpenCL buffer has no address, and gets a number that distinguishes it from the others.
    pub address: u64,
    pub size: u64,
    /// How many bytes on each side the layer has kept free of any other object.
    pub margin: u64,
}

/// An allocation that the program has freed.
#[derive(Debug, Serialize, Deserialize)]
pub struct Freed {
    pub address: u64,
    pub size: u64,
}

/// The kind of an allocation.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum Memory {
    Device,
    Shared,
    Host,
    Buffer,
}

/// What imgtool tells the layer to do with a held launch.
#[derive(Debug, Serialize, Deserialize)]
pub enum Command {
    /// For each chunk the reply is an `Option<String>`: either an error, which ends it, or `None` and the raw bytes.
    Read { source: Source, size: u64 },
    /// Passes the launch to the driver. There is no reply.
    Launch,
    /// Waits for the kernel. The reply is a [`LaunchStatus`].
    Wait { milliseconds: u64 },
    /// The answer to [`Request::Parameters`].
    Parameters { parameters: Vec<Parameter> },
}

/// The code or memory that a [`Command::Read`] asks for.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Source {
    /// An index into [`Launch::modules`].
    Module { number: u64 },
    /// An index into [`Launch::allocations`].
    Allocation { number: u64 },
    /// A device global, or a variable at program scope.
    Global { name: String },
}

/// The state of a launch after a wait.
#[derive(Debug, Serialize, Deserialize)]
#[rustfmt::skip]
pub enum LaunchStatus {
    Finished,
    Failed { cause: String },
    Running,
    /// The layer has panicked while it waited.
    Unknown { cause: String },
}

/// One message in the journal of `imgtool trace`.
#[derive(Debug, Serialize, Deserialize)]
#[rustfmt::skip]
pub enum JournalEntry {
    /// Comes before the first launch with this id.
    Kernel { id: u64, name: String },
    Launch { id: u64, global: Vec<u64>, local: Option<Vec<u64>> },
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bytes_behind_a_message_are_left_unread() {
        for error in [None, Some("no memory".to_owned())] {
            let mut bytes = Vec::new();
            send(&mut bytes, &error).unwrap();
            bytes.extend(b"chunk");
            let mut input = &bytes[..];
            assert_eq!(receive::<Option<String>>(&mut input).unwrap(), error);
            assert_eq!(input, b"chunk");
        }
    }

    #[test]
    fn a_message_that_is_cut_short_is_an_error() {
        let mut bytes = Vec::new();
        send(&mut bytes, &JournalEntry::Kernel { id: u64::MAX, name: "Relax".to_owned() }).unwrap();
        assert!(matches!(receive(&bytes[..]), Ok(JournalEntry::Kernel { id: u64::MAX, .. })));
        for length in 0..bytes.len() {
            assert_eq!(receive::<JournalEntry>(&bytes[..length]).unwrap_err().kind(), io::ErrorKind::UnexpectedEof);
        }
    }
}
