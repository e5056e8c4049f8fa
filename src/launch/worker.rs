//! The child process that talks to drivers, so that a crash or an endless kernel costs only itself.
//!
//! Requests and replies cross a socket that is the child's standard input. Its standard output and
//! error go to a temporary file, where a kernel's `printf` cannot get into ours.

use super::driver::{Attempt, Driver, Session, timed};
use super::execute::Ready;
use super::plan::{Failure, Plan, Program, Results, Status};
use crate::runtime::device::{Backend, Device};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io;
use std::io::{BufReader, BufWriter, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};
use std::sync::mpsc;
use std::time::Duration;

/// The hidden subcommand that makes the binary call [`serve`].
pub const SUBCOMMAND: &str = "worker";
/// A driver may take this long to start, however short the bound on builds.
const SHORTEST_START: Duration = Duration::from_secs(20);
const OUTPUT_LIMIT: u64 = 1 << 20;

/// Starts a backend's driver, or says why it cannot be used.
pub type StartDriver = fn(Backend) -> Result<Box<dyn Driver>, String>;

#[derive(Serialize, Deserialize)]
enum Request {
    Devices(Backend),
    Build(Box<Device>, Program),
    Load(String),
    Prepare(Plan),
    Launch,
}

/// What the child is busy with, which decides what its death or its silence means.
#[derive(Clone, Copy)]
enum Phase {
    Starting,
    Building,
    Running,
}

impl Phase {
    fn overdue(self, bound: Duration) -> Failure {
        let seconds = bound.as_secs_f64();
        Status::Timeout.because(match self {
            Phase::Starting => format!("the driver had not started after {seconds} s; --build-timeout sets that bound"),
            Phase::Building => {
                format!("the build had not ended after {seconds} s, and was stopped; --build-timeout sets that bound")
            }
            Phase::Running => format!("it was still running after {seconds} s, and was stopped"),
        })
    }

    fn died(self, how: &str) -> Failure {
        match self {
            Phase::Starting => Status::Unsupported.because(format_args!("the driver {how} as it started")),
            Phase::Building => Status::BuildFailed.because(format_args!("the driver {how} during the build")),
            Phase::Running => Status::Fault.because(format_args!("it {how}")),
        }
    }
}

pub struct Worker {
    child: Child,
    /// The bound on each request but a launch.
    patience: Duration,
    socket: BufReader<UnixStream>,
    output: File,
    output_read: u64,
}

impl Worker {
    pub fn spawn(patience: Duration) -> io::Result<Worker> {
        let (ours, theirs) = UnixStream::pair()?;
        let output = tempfile::tempfile()?;
        let mut command = Command::new(std::env::current_exe()?);
        let child = command
            .arg(SUBCOMMAND)
            .stdin(OwnedFd::from(theirs))
            .stdout(output.try_clone()?)
            .stderr(output.try_clone()?)
            .spawn()?;
        Ok(Worker { child, patience, socket: BufReader::new(ours), output, output_read: 0 })
    }

    pub fn devices(&mut self, backend: Backend) -> Attempt<(Vec<Device>, Vec<String>)> {
        self.ask(&Request::Devices(backend), self.patience.max(SHORTEST_START), Phase::Starting)
    }

    pub fn build(&mut self, device: &Device, program: Program) -> Attempt<Duration> {
        self.ask(&Request::Build(Box::new(device.clone()), program), self.patience, Phase::Building)
    }

    pub fn load(&mut self, kernel: &str) -> Attempt<Duration> {
        self.ask(&Request::Load(kernel.to_owned()), self.patience, Phase::Building)
    }

    pub fn prepare(&mut self, plan: Plan) -> Attempt<Duration> {
        self.ask(&Request::Prepare(plan), self.patience, Phase::Building)
    }

    pub fn launch(&mut self, timeout: Duration) -> Attempt<Results> {
        self.ask(&Request::Launch, timeout, Phase::Running)
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// What the child has printed since the last call.
    pub fn take_output(&mut self) -> String {
        let end = self.output.metadata().map_or(0, |metadata| metadata.len());
        let size = end.saturating_sub(self.output_read);
        let mut printed = vec![0; size.min(OUTPUT_LIMIT) as usize];
        let _ = self.output.read_exact_at(&mut printed, std::mem::replace(&mut self.output_read, end));
        let cut = if size > OUTPUT_LIMIT { format!("\n[{} more bytes]\n", size - OUTPUT_LIMIT) } else { String::new() };
        format!("{}{cut}", String::from_utf8_lossy(&printed))
    }

    fn ask<T: DeserializeOwned>(&mut self, request: &Request, bound: Duration, phase: Phase) -> Attempt<T> {
        let socket = self.socket.get_ref();
        let sent = send(socket, request).and_then(|()| socket.set_read_timeout(Some(bound)));
        let answered = sent.and_then(|()| io::BufRead::fill_buf(&mut self.socket).map(drop));
        if answered.is_err_and(|cause| matches!(cause.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut)) {
            self.stop();
            return Err(phase.overdue(bound));
        }
        // Once the answer has begun, the time that its bytes take is not the kernel's.
        let _ = self.socket.get_ref().set_read_timeout(Some(self.patience.max(bound)));
        rmp_serde::from_read(&mut self.socket).unwrap_or_else(|_| Err(phase.died(&self.stop())))
    }

    /// Kills the child, since releasing a device would wait for its kernel, and says how it ended.
    fn stop(&mut self) -> String {
        let _ = self.child.kill();
        match self.child.wait().map(|status| (status.signal(), status)) {
            Ok((Some(libc::SIGSEGV | libc::SIGBUS), _)) => "crashed with an invalid memory access".to_owned(),
            Ok((Some(libc::SIGABRT), _)) => "aborted".to_owned(),
            Ok((_, status)) => format!("ended with {status}"),
            Err(cause) => format!("was lost: {cause}"),
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.stop();
    }
}

fn send(socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let mut socket = BufWriter::new(socket);
    rmp_serde::encode::write_named(&mut socket, message).map_err(io::Error::other)?;
    socket.flush()
}

/// The child's side: answers requests until the parent goes away.
pub fn serve(start: StartDriver) -> io::Result<()> {
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut requests = BufReader::new(socket.try_clone()?);
    let (sender, receiver) = mpsc::channel::<Request>();
    // This thread notices the parent's death even while a kernel is running.
    std::thread::spawn(move || {
        while rmp_serde::from_read(&mut requests).is_ok_and(|request| sender.send(request).is_ok()) {}
        crate::sys::process::exit_at_once();
    });
    crate::sys::process::forgo_core_dumps();
    let mut server = Server { start, drivers: Vec::new(), session: None, ready: None };
    for request in receiver {
        match request {
            Request::Devices(backend) => reply(&socket, server.driver(backend).map(|driver| driver.devices())),
            Request::Build(device, program) => {
                reply(&socket, server.open(&device).and_then(|session| timed(|| session.build(&program))))
            }
            Request::Load(kernel) => {
                reply(&socket, server.current().and_then(|session| timed(|| session.load(&kernel))))
            }
            Request::Prepare(plan) => reply(&socket, server.prepare(plan)),
            Request::Launch => reply(&socket, server.launch()),
        }?;
    }
    Ok(())
}

fn reply(socket: &UnixStream, answer: Attempt<impl Serialize>) -> io::Result<()> {
    crate::sys::process::flush_c_streams();
    send(socket, &answer)
}

struct Server {
    start: StartDriver,
    drivers: Vec<(Backend, Box<dyn Driver>)>,
    session: Option<(String, Box<dyn Session>)>,
    ready: Option<Ready>,
}

impl Server {
    fn driver(&mut self, backend: Backend) -> Attempt<&dyn Driver> {
        let started = self.drivers.iter().position(|(known, _)| *known == backend).unwrap_or(self.drivers.len());
        if started == self.drivers.len() {
            self.drivers.push((backend, (self.start)(backend).map_err(|cause| Status::Unsupported.because(cause))?));
        }
        Ok(&*self.drivers[started].1)
    }

    fn open(&mut self, device: &Device) -> Attempt<&mut dyn Session> {
        if self.session.as_ref().is_none_or(|(id, _)| *id != device.id) {
            self.session = Some((device.id.clone(), self.driver(device.backend)?.open(device.index)?));
        }
        self.current()
    }

    fn prepare(&mut self, plan: Plan) -> Attempt<Duration> {
        let ready = Ready::new(self.current()?, plan)?;
        Ok(self.ready.insert(ready).build_time)
    }

    fn launch(&mut self) -> Attempt<Results> {
        let ready = self.ready.take().ok_or_else(|| Status::Unsupported.because("no launch is prepared"))?;
        ready.launch(self.current()?)
    }

    fn current(&mut self) -> Result<&mut dyn Session, Failure> {
        match &mut self.session {
            Some((_, session)) => Ok(&mut **session),
            None => Err(Status::Unsupported.because("no device is open")),
        }
    }
}
