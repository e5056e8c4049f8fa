//! The layer's side of each conversation with imgtool. If imgtool is gone, the program runs as it would alone.

use crate::freed;
use imgtool_wire as wire;
use imgtool_wire::{Driver, Ending, Launch, Order, Parameter, Request, Source, Wanted, Wire};
use std::fs::File;
use std::io::{self, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

/// The code and the memory of a launch that waits for imgtool, on any driver.
pub(crate) trait Contents {
    /// Fills `piece` from this offset on, or says why it cannot.
    fn read(&mut self, source: &Source, offset: u64, piece: &mut [u8]) -> Result<(), String>;
}

/// The folder that imgtool has made for this run. The program may change its environment later.
pub(crate) fn folder() -> Option<&'static Path> {
    static FOLDER: OnceLock<Option<PathBuf>> = OnceLock::new();
    FOLDER.get_or_init(|| std::env::var_os(wire::FOLDER_VARIABLE).map(PathBuf::from)).as_deref()
}

/// Whether the program runs under `record`, and not only under `trace`.
pub(crate) fn is_recording() -> bool {
    folder().is_some()
}

fn ask(request: &Request) -> io::Result<UnixStream> {
    let folder = File::open(folder().ok_or(io::ErrorKind::NotFound)?)?;
    let connection = UnixStream::connect(wire::socket_path(&folder))?;
    wire::send(&connection, request)?;
    Ok(connection)
}

/// Returns when imgtool has taken note, so that the process cannot end before that.
fn tell(request: &Request) {
    if let Ok(mut connection) = ask(request) {
        let _ = io::copy(&mut connection, &mut io::sink());
    }
}

/// Says which driver is being followed, and has imgtool wait for the end of this process.
pub(crate) fn announce(driver: Driver) {
    tell(&Request::Present { process: std::process::id().into(), driver });
}

pub(crate) fn wanted(kernel: &str) -> Option<Wanted> {
    let request = Request::IsWanted { process: std::process::id().into(), kernel: kernel.to_owned() };
    Wire::get(&mut ask(&request).ok()?).ok()?
}

pub(crate) fn report_missed(kernel: &str, reason: &str) {
    tell(&Request::Missed { kernel: kernel.to_owned(), reason: reason.to_owned() });
}

/// Asks what the kernel of a launch takes.
pub(crate) fn parameters(launch: Launch, code: &mut dyn Contents) -> Result<Vec<Parameter>, String> {
    let last = Conversation::open(&Request::Parameters { launch }).and_then(|mut it| it.serve_reads(code));
    match last {
        Some(Order::Parameters { parameters }) => Ok(parameters),
        _ => Err("it is given its arguments without their sizes, and its code does not tell them".to_owned()),
    }
}

/// A connection on which imgtool gives orders.
pub(crate) struct Conversation(BufReader<UnixStream>);

impl Conversation {
    fn open(request: &Request) -> Option<Conversation> {
        Some(Conversation(BufReader::new(ask(request).ok()?)))
    }

    /// Lets imgtool read all that comes before a launch. `None` if it does not go on to order that.
    pub(crate) fn until_launch(launch: Launch, held: &mut dyn Contents) -> Option<Conversation> {
        let mut conversation = Conversation::open(&Request::Held { launch, freed: freed::all() })?;
        matches!(conversation.serve_reads(held)?, Order::Launch).then_some(conversation)
    }

    /// Tells what has come of the launch for as long as imgtool asks, and lets it read what the kernel has left.
    ///
    /// `wait` waits for the kernel, for no longer than it is told.
    pub(crate) fn finish(mut self, mut wait: impl FnMut(Duration) -> Ending, held: &mut dyn Contents) {
        while let Some(Order::Wait { milliseconds }) = self.serve_reads(held) {
            if wire::send(self.0.get_ref(), &wait(Duration::from_millis(milliseconds))).is_err() {
                return;
            }
        }
    }

    /// Returns the first order that is not one to read.
    fn serve_reads(&mut self, held: &mut dyn Contents) -> Option<Order> {
        loop {
            match Order::get(&mut self.0).ok()? {
                Order::Read { source, size } => send_contents(self.0.get_ref(), held, &source, size).ok()?,
                other => return Some(other),
            }
        }
    }
}

fn send_contents(mut connection: &UnixStream, held: &mut dyn Contents, source: &Source, size: u64) -> io::Result<()> {
    let mut buffer = vec![0; size.min(wire::PIECE) as usize];
    for offset in (0..size).step_by(wire::PIECE as usize) {
        let piece = &mut buffer[..(size - offset).min(wire::PIECE) as usize];
        let failure = held.read(source, offset, piece).err();
        wire::send(connection, &failure)?;
        if failure.is_some() {
            break;
        }
        connection.write_all(piece)?;
    }
    Ok(())
}
