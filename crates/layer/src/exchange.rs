//! The layer's side of each connection to imgtool. If imgtool is gone, the program runs as it would alone.

use crate::code::Module;
use crate::{freed, panics};
use imgtool_wire as wire;
use imgtool_wire::{CHUNK_SIZE, Command, Driver, Launch, LaunchStatus, Parameter, Request, Source, Wanted};
use std::fs::File;
use std::io::{self, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

/// The error for a read of a module or an allocation that the launch does not have, or past the end of one.
pub(crate) const OUT_OF_RANGE: &str = "there is no such thing";

/// Reads the code and the memory of a held launch through its driver. Each read fills `chunk`, or says why it cannot.
pub(crate) trait LaunchReader {
    fn modules(&self) -> &[Module];
    fn read_allocation(&mut self, number: usize, offset: usize, chunk: &mut [u8]) -> Result<(), String>;
    fn read_global(&mut self, name: &str, offset: usize, chunk: &mut [u8]) -> Result<(), String>;

    fn read(&mut self, source: &Source, offset: usize, chunk: &mut [u8]) -> Result<(), String> {
        match source {
            Source::Allocation { number } => self.read_allocation(*number as usize, offset, chunk),
            Source::Global { name } => self.read_global(name, offset, chunk),
            Source::Module { number } => {
                let module = self.modules().get(*number as usize).ok_or(OUT_OF_RANGE)?;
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

/// Returns the folder that imgtool has made for this run. It is looked up once, as the program may clear its environment.
pub(crate) fn folder() -> Option<&'static Path> {
    static FOLDER: OnceLock<Option<PathBuf>> = OnceLock::new();
    FOLDER.get_or_init(|| std::env::var_os(wire::FOLDER_VARIABLE).map(PathBuf::from)).as_deref()
}

/// Whether the program runs under `record`, and not only under `trace`.
pub(crate) fn is_recording() -> bool {
    folder().is_some()
}

fn connect(request: &Request) -> io::Result<UnixStream> {
    let folder = File::open(folder().ok_or(io::ErrorKind::NotFound)?)?;
    let connection = UnixStream::connect(wire::socket_path(&folder))?;
    wire::send(&connection, request)?;
    Ok(connection)
}

/// Returns when imgtool has handled the request, so that the process cannot end before that.
fn notify(request: &Request) {
    if let Ok(mut connection) = connect(request) {
        let _ = io::copy(&mut connection, &mut io::sink());
    }
}

/// Says which driver is being intercepted, and has imgtool wait for the end of this process.
pub(crate) fn announce(driver: Driver) {
    notify(&Request::Attached { process: std::process::id().into(), driver });
}

pub(crate) fn wanted(kernel: &str) -> Option<Wanted> {
    let request = Request::IsWanted { process: std::process::id().into(), kernel: kernel.to_owned() };
    wire::receive(connect(&request).ok()?).ok()?
}

pub(crate) fn report_missed(kernel: &str, reason: &str) {
    notify(&Request::Missed { kernel: kernel.to_owned(), reason: reason.to_owned() });
}

/// Has imgtool find the kernel's parameters in its code.
pub(crate) fn parameters(launch: Launch, reader: &mut dyn LaunchReader) -> Result<Vec<Parameter>, String> {
    match Connection::open(&Request::Parameters { launch }).and_then(|mut connection| connection.serve_reads(reader)) {
        Some(Command::Parameters { parameters }) => Ok(parameters),
        _ => Err("it is given its arguments without their sizes, and its code does not tell them".to_owned()),
    }
}

/// A connection on which imgtool sends commands about one launch.
pub(crate) struct Connection(BufReader<UnixStream>);

impl Connection {
    fn open(request: &Request) -> Option<Connection> {
        Some(Connection(BufReader::new(connect(request).ok()?)))
    }

    /// Lets imgtool read the state before a launch. Returns `None` if imgtool then does not ask for the launch.
    pub(crate) fn before_launch(launch: Launch, reader: &mut dyn LaunchReader) -> Option<Connection> {
        let mut connection = Connection::open(&Request::Held { launch, freed: freed::all() })?;
        matches!(connection.serve_reads(reader)?, Command::Launch).then_some(connection)
    }

    /// Reports the launch's status for as long as imgtool asks, and lets it read the results.
    ///
    /// `wait` waits for the kernel, for no longer than the time that it is given.
    pub(crate) fn after_launch(
        mut self,
        mut wait: impl FnMut(Duration) -> LaunchStatus,
        reader: &mut dyn LaunchReader,
    ) {
        while let Some(Command::Wait { milliseconds }) = self.serve_reads(reader) {
            let status = panics::catch(|| wait(Duration::from_millis(milliseconds)));
            if wire::send(self.0.get_ref(), &status.unwrap_or_else(|cause| LaunchStatus::Unknown { cause })).is_err() {
                return;
            }
        }
    }

    /// Returns the first command that is not a read.
    fn serve_reads(&mut self, reader: &mut dyn LaunchReader) -> Option<Command> {
        loop {
            match wire::receive(&mut self.0).ok()? {
                Command::Read { source, size } => send_contents(self.0.get_ref(), reader, &source, size).ok()?,
                other => return Some(other),
            }
        }
    }
}

fn send_contents(mut output: impl Write, reader: &mut dyn LaunchReader, source: &Source, size: u64) -> io::Result<()> {
    let mut buffer = vec![0; size.min(CHUNK_SIZE) as usize];
    for offset in (0..size).step_by(CHUNK_SIZE as usize) {
        let chunk = &mut buffer[..(size - offset).min(CHUNK_SIZE) as usize];
        let error = panics::catch(|| reader.read(source, offset as usize, chunk)).flatten().err();
        wire::send(&mut output, &error)?;
        if error.is_some() {
            break;
        }
        output.write_all(chunk)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Has one module, and panics at any read of memory.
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
    fn reply(source: Source, size: u64) -> String {
        let mut sent = Vec::new();
        send_contents(&mut sent, &mut FaultyReader([Module::new(b"code")]), &source, size).unwrap();
        let mut rest = &sent[..];
        let error: Option<String> = wire::receive(&mut rest).unwrap();
        error.unwrap_or_default() + str::from_utf8(rest).unwrap()
    }

    #[test]
    fn a_read_is_answered_with_its_bytes_or_with_one_error() {
        assert_eq!(reply(Source::Module { number: 0 }, 4), "code");
        assert_eq!(reply(Source::Module { number: 0 }, 5), OUT_OF_RANGE);
        assert_eq!(reply(Source::Module { number: 1 }, 4), OUT_OF_RANGE);
        assert!(reply(Source::Allocation { number: 0 }, 2 * CHUNK_SIZE).ends_with("a bug: in an allocation"));
    }

    #[test]
    fn a_panic_during_the_wait_is_not_reported_as_a_failure_of_the_kernel() {
        let (layer, imgtool) = UnixStream::pair().unwrap();
        wire::send(&imgtool, &Command::Wait { milliseconds: 0 }).unwrap();
        imgtool.shutdown(std::net::Shutdown::Write).unwrap();
        Connection(BufReader::new(layer)).after_launch(|_| panic!(), &mut FaultyReader([Module::new(b"")]));
        assert!(matches!(wire::receive(&imgtool), Ok(LaunchStatus::Unknown { .. })));
    }

    #[test]
    fn no_read_reaches_past_the_end() {
        assert!(check_within(8, 4, &[0; 4]).is_ok());
        assert!(check_within(8, 5, &[0; 4]).is_err());
        assert!(check_within(8, usize::MAX, &[0; 4]).is_err());
    }
}
