//! The layer's side of each connection to imgtool. If imgtool is gone, the program runs as it would alone.

use crate::code::Module;
use crate::{freed, panics};
use imgtool_wire as wire;
use imgtool_wire::{Command, Driver, Launch, LaunchEnd, Parameter, ReadSource, Request, WantedLaunches};
use std::io::{self, BufReader};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

/// The error for a read of a module or an allocation that does not exist, or past the end of a module.
pub(crate) const OUT_OF_RANGE: &str = "there is no such thing";

/// Reads the code and the memory of a held launch through its driver. Each read fills `chunk`, or says why it cannot.
pub(crate) trait LaunchReader {
    fn modules(&self) -> &[Module];
    fn read_allocation(&mut self, index: usize, offset: usize, chunk: &mut [u8]) -> Result<(), String>;
    fn read_global(&mut self, name: &str, offset: usize, chunk: &mut [u8]) -> Result<(), String>;

    fn read(&mut self, source: &ReadSource, offset: usize, chunk: &mut [u8]) -> Result<(), String> {
        match source {
            ReadSource::Allocation { index } => self.read_allocation(*index, offset, chunk),
            ReadSource::Global { name } => self.read_global(name, offset, chunk),
            ReadSource::Module { index } => {
                let module = self.modules().get(*index).ok_or(OUT_OF_RANGE)?;
                chunk.copy_from_slice(module.code.get(offset..offset + chunk.len()).ok_or(OUT_OF_RANGE)?);
                Ok(())
            }
        }
    }
}

/// Fails if `chunk`, read at `offset`, would reach past the end of memory that has `size` bytes.
pub(crate) fn check_within(size: usize, offset: usize, chunk: &[u8]) -> Result<(), String> {
    let fits = offset.checked_add(chunk.len()).is_some_and(|end| end <= size);
    if fits { Ok(()) } else { Err(format!("it has only {size} bytes")) }
}

/// Returns imgtool's temporary folder. It is looked up only once, since the program may clear its environment.
pub(crate) fn folder() -> Option<&'static Path> {
    static FOLDER: OnceLock<Option<PathBuf>> = OnceLock::new();
    FOLDER.get_or_init(|| std::env::var_os(wire::FOLDER_VARIABLE).map(PathBuf::from)).as_deref()
}

/// Whether the program is running under `record` rather than `trace`.
pub(crate) fn is_recording() -> bool {
    folder().is_some()
}

fn connect(request: &Request) -> io::Result<UnixStream> {
    wire::connect(folder().ok_or(io::ErrorKind::NotFound)?, request)
}

/// Sends a request and waits until imgtool has handled it, so that the process cannot exit before that.
pub(crate) fn notify(request: &Request) {
    if let Ok(mut connection) = connect(request) {
        let _ = io::copy(&mut connection, &mut io::sink());
    }
}

/// Tells imgtool which API is being intercepted. imgtool then waits for this process to end.
pub(crate) fn announce(driver: Driver) {
    notify(&Request::Attached { process: std::process::id().into(), driver });
}

pub(crate) fn wanted(kernel: &str) -> Option<WantedLaunches> {
    let request = Request::IsWanted { process: std::process::id().into(), kernel: kernel.to_owned() };
    wire::receive(connect(&request).ok()?).ok()?
}

/// Asks imgtool to find the kernel's parameters in its code.
pub(crate) fn parameters(launch: Launch, reader: &mut dyn LaunchReader) -> Result<Vec<Parameter>, String> {
    let request = Request::Parameters { launch: with_code(launch, reader) };
    match Connection::open(&request).and_then(|mut connection| connection.serve_reads(reader)) {
        Some(Command::Parameters { parameters }) => Ok(parameters),
        _ => Err("it is given its arguments without their sizes, and its code does not tell them".to_owned()),
    }
}

/// Fills in the fields of a launch that do not depend on the API.
fn with_code(launch: Launch, reader: &dyn LaunchReader) -> Launch {
    Launch {
        process: std::process::id().into(),
        modules: reader.modules().iter().map(Module::describe).collect(),
        ..launch
    }
}

/// A connection on which imgtool sends commands about one launch.
pub(crate) struct Connection(BufReader<UnixStream>);

impl Connection {
    fn open(request: &Request) -> Option<Connection> {
        let socket = connect(request).ok()?;
        // With room for a few chunks, the next is read while imgtool writes the last. The system may allow less.
        let size = 4 * wire::CHUNK_SIZE as libc::c_int;
        let (value, length) = ((&raw const size).cast(), size_of_val(&size) as libc::socklen_t);
        // SAFETY: the socket is open, and the option takes an integer.
        unsafe { libc::setsockopt(socket.as_raw_fd(), libc::SOL_SOCKET, libc::SO_SNDBUF, value, length) };
        Some(Connection(BufReader::new(socket)))
    }

    /// Lets imgtool read the state before a launch. Returns `None` if imgtool then does not ask for the launch.
    pub(crate) fn before_launch(launch: Launch, reader: &mut dyn LaunchReader) -> Option<Connection> {
        let mut connection =
            Connection::open(&Request::Held { launch: with_code(launch, reader), freed: freed::all() })?;
        matches!(connection.serve_reads(reader)?, Command::Launch).then_some(connection)
    }

    /// Reports the launch's status for as long as imgtool asks, and lets it read the results.
    ///
    /// `wait` waits for the kernel, and returns `None` if that is still running after the given time.
    pub(crate) fn after_launch(
        mut self,
        mut wait: impl FnMut(Duration) -> Option<LaunchEnd>,
        reader: &mut dyn LaunchReader,
    ) {
        while let Some(Command::Wait { timeout }) = self.serve_reads(reader) {
            let end = panics::catch(|| wait(timeout)).unwrap_or_else(|cause| Some(LaunchEnd::Unknown { cause }));
            if wire::send(self.0.get_ref(), &end).is_err() {
                return;
            }
        }
    }

    /// Answers read commands, and returns the first command of another kind.
    fn serve_reads(&mut self, reader: &mut dyn LaunchReader) -> Option<Command> {
        wire::serve_reads(&mut self.0, &mut without_panics(reader))
    }
}

fn without_panics(reader: &mut dyn LaunchReader) -> impl FnMut(&ReadSource, usize, &mut [u8]) -> Result<(), String> {
    |source, offset, chunk| panics::catch(|| reader.read(source, offset, chunk)).flatten()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A reader that has one module, and panics on any read of memory.
    struct FaultyReader([Module; 1]);

    impl LaunchReader for FaultyReader {
        fn modules(&self) -> &[Module] {
            &self.0
        }

        fn read_allocation(&mut self, _: usize, _: usize, _: &mut [u8]) -> Result<(), String> {
            panic!("in an allocation")
        }

        fn read_global(&mut self, _: &str, _: usize, _: &mut [u8]) -> Result<(), String> {
            panic!("in a global")
        }
    }

    /// Returns the error, or else the bytes.
    fn reply(source: ReadSource, size: u64) -> String {
        let mut sent = Vec::new();
        wire::send_contents(&mut sent, &mut without_panics(&mut FaultyReader([Module::new(b"code")])), &source, size)
            .unwrap();
        let mut rest = &sent[..];
        let error: Option<String> = wire::receive(&mut rest).unwrap();
        error.unwrap_or_default() + str::from_utf8(rest).unwrap()
    }

    #[test]
    fn a_read_is_answered_with_its_bytes_or_with_one_error() {
        assert_eq!(reply(ReadSource::Module { index: 0 }, 4), "code");
        assert_eq!(reply(ReadSource::Module { index: 0 }, 5), OUT_OF_RANGE);
        assert_eq!(reply(ReadSource::Module { index: 1 }, 4), OUT_OF_RANGE);
        assert!(reply(ReadSource::Allocation { index: 0 }, 2 * wire::CHUNK_SIZE).ends_with("a bug: in an allocation"));
    }

    #[test]
    fn a_panic_during_the_wait_is_not_reported_as_a_failure_of_the_kernel() {
        let (layer, imgtool) = UnixStream::pair().unwrap();
        wire::send(&imgtool, &Command::Wait { timeout: Duration::ZERO }).unwrap();
        imgtool.shutdown(std::net::Shutdown::Write).unwrap();
        Connection(BufReader::new(layer)).after_launch(|_| panic!(), &mut FaultyReader([Module::new(b"")]));
        assert!(matches!(wire::receive(&imgtool), Ok(Some(LaunchEnd::Unknown { .. }))));
    }

    #[test]
    fn no_read_reaches_past_the_end() {
        assert!(check_within(8, 4, &[0; 4]).is_ok());
        assert!(check_within(8, 5, &[0; 4]).is_err());
        assert!(check_within(8, usize::MAX, &[0; 4]).is_err());
    }
}
