//! The messages between the layer and imgtool. They are the same for every driver.
//!
//! Each [`Request`] has a connection of its own, so threads and processes never wait for each other's messages.

#![cfg(unix)]

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The environment variable that names the folder containing the socket and the launch counters.
pub const FOLDER_VARIABLE: &str = "IMGTOOL_RECORDER";
/// A file of 64-bit launch counters. Every process maps it, so a launch that is not recorded needs no message.
pub const COUNTERS_FILE: &str = "counters";
pub const COUNTER_COUNT: usize = 1 << 20;
/// The environment variable that names a file to which a [`JournalEntry`] is appended for every launch.
pub const JOURNAL_VARIABLE: &str = "IMGTOOL_JOURNAL";
/// The named pipe, beside the journal, to which the SYCL runtime writes its call trace.
pub const CALL_TRACE_FILE: &str = "calls";
/// The environment variable that turns on Level Zero's tracing layer.
pub const TRACING_VARIABLE: &str = "ZE_ENABLE_TRACING_LAYER";
/// Code and memory are sent in chunks of this size. The last one may be smaller.
pub const CHUNK_SIZE: u64 = 1 << 20;
/// The error that [`Command::Read`] gets for a global that the driver does not know, as when no kernel uses it.
pub const NO_SUCH_GLOBAL: &str = "the driver has no variable of that name";

/// Whether `imgtool trace` reads this function's lines in the runtime's call trace.
pub fn is_traced_call(name: &str) -> bool {
    ["urDeviceSelectBinary", "urProgramCreateWith", "urProgramLink", "urKernelCreate"]
        .iter()
        .any(|start| name.starts_with(start))
        || name.contains("KernelLaunch")
}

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

/// Opens a connection to the socket in imgtool's folder, and sends its request.
pub fn connect(folder: &Path, request: &Request) -> io::Result<UnixStream> {
    let connection = UnixStream::connect(socket_path(&File::open(folder)?))?;
    send(&connection, request)?;
    Ok(connection)
}

/// Fills a chunk from an offset in some code or memory, or says why it cannot.
pub type ReadChunk<'r> = &'r mut dyn FnMut(&ReadSource, usize, &mut [u8]) -> Result<(), String>;

/// Answers each [`Command::Read`], and returns the first command of another kind. `None` if imgtool has hung up.
pub fn serve_reads(connection: &mut BufReader<UnixStream>, read: ReadChunk) -> Option<Command> {
    let mut answers = Vec::new();
    loop {
        let (source, size) = match receive(&mut *connection).ok()? {
            Command::Read { source, size } => (source, size),
            other => return Some(other),
        };
        // imgtool asks for many small allocations at once, and their answers go out together.
        let has_more = !connection.buffer().is_empty();
        if has_more || !answers.is_empty() {
            send_contents(&mut answers, read, &source, size).ok()?;
        } else {
            send_contents(connection.get_ref(), read, &source, size).ok()?;
        }
        if !has_more {
            connection.get_ref().write_all(&std::mem::take(&mut answers)).ok()?;
        }
    }
}

/// Answers one [`Command::Read`].
pub fn send_contents(mut output: impl Write, read: ReadChunk, source: &ReadSource, size: u64) -> io::Result<()> {
    let mut buffer = vec![0; size.min(CHUNK_SIZE) as usize];
    for offset in (0..size).step_by(CHUNK_SIZE as usize) {
        let chunk = &mut buffer[..(size - offset).min(CHUNK_SIZE) as usize];
        let error = read(source, offset as usize, chunk).err();
        send(&mut output, &error)?;
        if error.is_some() {
            break;
        }
        output.write_all(chunk)?;
    }
    Ok(())
}

/// The first message of a connection, which the layer sends.
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// The layer has begun to intercept a driver's calls in a process.
    Attached { process: u64, driver: Driver },
    /// Asks which launches of a kernel are to be recorded. The reply is an `Option<WantedLaunches>`.
    IsWanted { process: u64, kernel: String },
    /// A wanted launch cannot be recorded.
    Missed { kernel: String, reason: String },
    /// The layer is holding back a wanted launch. It executes [`Command`]s until imgtool closes the connection.
    Held { launch: Launch, freed: Vec<FreedRange> },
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
pub struct WantedLaunches {
    /// An index into the [`COUNTERS_FILE`].
    pub counter: usize,
    pub skip: u64,
    pub count: u64,
    /// How long the layer may wait for earlier work on the device.
    pub timeout: Duration,
}

/// The sizes of a launch, with x first.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct NdRange {
    pub global: Vec<u64>,
    pub local: Option<Vec<u64>>,
    pub offset: Option<Vec<u64>>,
}

/// A launch that is about to be passed to the driver.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Launch {
    pub process: u64,
    pub kernel: String,
    pub device: String,
    pub range: NdRange,
    /// The sub-group size that the driver compiled the kernel for, if it reports one.
    pub sub_group_size: Option<u64>,
    /// Whether all work-groups must run at once, as a barrier across the whole range needs.
    pub cooperative: bool,
    pub modules: Vec<Module>,
    pub link_options: String,
    pub arguments: Vec<Argument>,
    /// Every allocation that the kernel could access, whether or not it does.
    pub allocations: Vec<Allocation>,
}

/// One of the modules that a program was linked from.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Module {
    /// This is the same for every launch of this code in a process, so imgtool has to read the code only once.
    pub identity: u64,
    pub size: u64,
    pub compile_options: String,
    pub constants: Vec<SpecConstant>,
}

/// A specialization constant that the program has set.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SpecConstant {
    pub id: u32,
    pub value: Vec<u8>,
}

/// The value that the program has set for a parameter.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[rustfmt::skip]
pub enum Argument {
    Bytes { bytes: Vec<u8> },
    Local { size: u64 },
    Address { address: u64 },
    /// A value, an address or local memory, depending on the parameter's type. A value or address without bytes is 0.
    Untyped { size: u64, bytes: Option<Vec<u8>> },
    /// An offset into an OpenCL buffer. `allocation` is an index into [`Launch::allocations`].
    Buffer { allocation: usize, offset: u64 },
    /// Something that cannot be recorded, such as "an image".
    Other { what: String },
}

/// Memory that the driver has allocated.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Allocation {
    pub kind: MemoryKind,
    /// For an OpenCL buffer, which has no address, this is only a unique number.
    pub address: u64,
    pub size: u64,
    /// The number of padding bytes that the layer has added on each side. No other object can lie there.
    pub margin: u64,
}

/// An allocation that the program has freed.
#[derive(Debug, Serialize, Deserialize)]
pub struct FreedRange {
    pub address: u64,
    pub size: u64,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum MemoryKind {
    Device,
    Shared,
    Host,
    Buffer,
}

/// What imgtool tells the layer to do with a held launch.
#[derive(Debug, Serialize, Deserialize)]
pub enum Command {
    /// For each chunk, the layer sends an `Option<String>`. `Some` is an error, which ends the read. `None` is
    /// followed by the chunk's raw bytes.
    Read { source: ReadSource, size: u64 },
    /// Passes the launch to the driver. There is no reply.
    Launch,
    /// Waits for the kernel. The reply is an `Option<LaunchEnd>`, which is `None` while the kernel is still running.
    Wait { timeout: Duration },
    /// The answer to [`Request::Parameters`].
    Parameters { parameters: Vec<Parameter> },
}

/// The code or memory that a [`Command::Read`] asks for.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum ReadSource {
    /// An index into [`Launch::modules`].
    Module { index: usize },
    /// An index into [`Launch::allocations`].
    Allocation { index: usize },
    /// A device global, or a variable at program scope.
    Global { name: String },
}

/// How the wait for a launch has ended.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[rustfmt::skip]
pub enum LaunchEnd {
    Finished,
    Failed { cause: String },
    /// The wait was abandoned, so the kernel may still be running.
    Unknown { cause: String },
}

/// One message in the journal of `imgtool trace`.
#[derive(Debug, Serialize, Deserialize)]
#[rustfmt::skip]
pub enum JournalEntry {
    /// Names a kernel, before the first launch that has this id.
    Kernel { id: u64, name: String },
    Launch { id: u64, range: NdRange },
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bytes_after_a_message_are_left_unread() {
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
