//! The child's side: answering requests with the help of drivers.

use super::execute::Ready;
use super::snapshot::Snapshot;
use super::{Message, Request, send};
use imgtool_analysis::runtime::device::{Backend, Device};
use imgtool_base::sys::ipc::Channel;
use imgtool_base::sys::process;
use imgtool_device::driver::{Attempt, Driver, ProgramId, Sample, Session, not_built, timed};
use imgtool_device::finding::Finding;
use imgtool_device::plan::{Built, Failure, Plan, Program, Results, Status};
use serde::Serialize;
use std::cell::RefCell;
use std::io::{self, BufReader};
use std::rc::Rc;
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};

/// Starts a backend's driver, or says why it cannot be used.
pub(crate) type StartDriver = fn(Backend) -> Result<Box<dyn Driver>, String>;

/// Answers requests until the parent goes away.
pub fn serve(start: StartDriver) -> io::Result<()> {
    let mut channel = Channel::to_parent()?;
    let incoming = channel.try_clone()?;
    let (sender, requests) = mpsc::channel();
    std::thread::spawn(move || listen(incoming, &sender));
    process::forgo_core_dumps();

    let progress = Rc::new(RefCell::new(channel.try_clone()?));
    let mut server = Server { start, progress, drivers: Vec::new(), open: None, ready: None, snapshot: None };
    for request in requests {
        match request {
            Request::Devices(backend) => reply(&mut channel, server.devices(backend))?,
            Request::Build(device, program) => reply(&mut channel, server.build(&device, &program))?,
            Request::Load(kernel) => reply(&mut channel, server.load(&kernel))?,
            Request::Prepare(plan) => reply(&mut channel, server.prepare(plan))?,
            Request::Launch => reply(&mut channel, server.launch())?,
            Request::Findings => reply(&mut channel, server.findings())?,
            Request::Snapshot => reply(&mut channel, server.snapshot())?,
            Request::Reset => reply(&mut channel, server.with_snapshot(Snapshot::restore))?,
            Request::Repeat => reply(&mut channel, server.repeat())?,
            Request::HashBuffers => reply(&mut channel, server.with_snapshot(Snapshot::hash_buffers))?,
            Request::ReadBuffers => reply(&mut channel, server.read_buffers())?,
        }
    }
    Ok(())
}

/// Reads requests on a thread of its own, so that the parent's death is noticed even while a kernel is running.
fn listen(channel: Channel, requests: &Sender<Request>) -> ! {
    let mut channel = BufReader::new(channel);
    while let Ok(request) = rmp_serde::from_read(&mut channel) {
        if requests.send(request).is_err() {
            break;
        }
    }
    process::exit_at_once()
}

fn reply(channel: &mut Channel, answer: Attempt<impl Serialize>) -> io::Result<()> {
    // The parent takes the output as soon as it has the reply.
    process::flush_c_streams();
    send(channel, &Message::Reply(answer))
}

/// What the child keeps from one request to the next.
struct Server {
    start: StartDriver,
    /// The channel to the parent, on which a launch reports its progress before its reply.
    progress: Rc<RefCell<Channel>>,
    /// The drivers that have been started.
    drivers: Vec<(Backend, Box<dyn Driver>)>,
    /// The device of the last build.
    open: Option<OpenDevice>,
    ready: Option<Ready>,
    /// A copy of the inputs of the launch that is ready.
    snapshot: Option<Snapshot>,
}

struct OpenDevice {
    id: String,
    session: Box<dyn Session>,
    /// The program that later requests are about. `None` if its build has failed.
    program: Option<ProgramId>,
    /// The allocations of the last launch.
    allocations: Vec<u64>,
}

impl Server {
    fn devices(&mut self, backend: Backend) -> Attempt<(Vec<Device>, Vec<String>)> {
        Ok(self.driver(backend)?.devices())
    }

    fn build(&mut self, device: &Device, program: &Program) -> Attempt<Duration> {
        self.discard_launch();
        if let Some(open) = &mut self.open
            && let Some(previous) = open.program.take()
        {
            open.session.unload(previous);
        }
        if self.open.as_ref().is_none_or(|open| open.id != device.id) {
            let mut session = self.driver(device.backend)?.open(device.index)?;
            let channel = Rc::clone(&self.progress);
            session.report_progress_to(Box::new(move |percent| {
                // If the parent is gone, the listening thread ends the process.
                let _ = send(&mut channel.borrow_mut(), &Message::<()>::Progress(percent));
            }));
            self.open = Some(OpenDevice { id: device.id.clone(), session, program: None, allocations: Vec::new() });
        }
        let open = self.open_device()?;
        let start = Instant::now();
        open.program = Some(open.session.build(program)?);
        Ok(start.elapsed())
    }

    /// Forgets the launch that was prepared last, and frees its memory.
    fn discard_launch(&mut self) {
        self.ready = None;
        self.snapshot = None;
        if let Some(open) = &mut self.open {
            for address in open.allocations.drain(..) {
                open.session.free(address);
            }
        }
    }

    fn load(&mut self, kernel: &str) -> Attempt<Built> {
        let OpenDevice { session, program, .. } = self.open_device()?;
        let program = program.ok_or_else(not_built)?;
        let time = timed(|| session.load(program, kernel))?;
        Ok(Built { time, resources: session.resources(program, kernel), sub_group_size: None })
    }

    fn prepare(&mut self, plan: Plan) -> Attempt<Built> {
        self.discard_launch();
        let OpenDevice { session, program, allocations, .. } = self.open_device()?;
        let program = program.ok_or_else(not_built)?;
        let ready = Ready::new(session.as_mut(), program, plan, allocations)?;
        let plan = &ready.plan;
        let sub_group_size = plan.emulation.sub_group_size.and_then(|_| session.sub_group_size(program, plan));
        let resources = session.resources(program, &plan.kernel);
        let built = Built { time: ready.build_time, resources, sub_group_size };
        self.ready = Some(ready);
        Ok(built)
    }

    fn launch(&mut self) -> Attempt<Results> {
        let (ready, session) = self.prepared()?;
        ready.launch(session)
    }

    fn read_buffers(&mut self) -> Attempt<Results> {
        let (ready, session) = self.prepared()?;
        ready.read_buffers(session)
    }

    fn findings(&mut self) -> Attempt<Vec<Finding>> {
        Ok(self.open_device()?.session.take_findings())
    }

    fn snapshot(&mut self) -> Attempt {
        let (ready, session) = self.prepared()?;
        self.snapshot = Some(Snapshot::take(session, ready)?);
        Ok(())
    }

    fn repeat(&mut self) -> Attempt<Sample> {
        let (Ready { program, plan, values, .. }, session) = self.prepared()?;
        session.launch(*program, plan, values)
    }

    fn with_snapshot<T>(&mut self, work: fn(&Snapshot, &mut dyn Session) -> Attempt<T>) -> Attempt<T> {
        let (Some(snapshot), Some(open)) = (&self.snapshot, &mut self.open) else { return Err(unprepared()) };
        work(snapshot, open.session.as_mut())
    }

    fn prepared(&mut self) -> Attempt<(&Ready, &mut dyn Session)> {
        let (Some(ready), Some(open)) = (&self.ready, &mut self.open) else { return Err(unprepared()) };
        Ok((ready, open.session.as_mut()))
    }

    /// A backend's driver, which is started on first use.
    fn driver(&mut self, backend: Backend) -> Attempt<&dyn Driver> {
        let position = match self.drivers.iter().position(|(started, _)| *started == backend) {
            Some(position) => position,
            None => {
                let driver = (self.start)(backend).map_err(|cause| Status::Unsupported.because(cause))?;
                self.drivers.push((backend, driver));
                self.drivers.len() - 1
            }
        };
        let (_, driver) = &self.drivers[position];
        Ok(driver.as_ref())
    }

    fn open_device(&mut self) -> Attempt<&mut OpenDevice> {
        self.open.as_mut().ok_or_else(|| Status::Unsupported.because("no device is open"))
    }
}

fn unprepared() -> Failure {
    Status::Unsupported.because("no launch is prepared")
}
