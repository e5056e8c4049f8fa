//! Answers the layer's requests from every process of the command. Each connection is served on its own thread.

use super::capture::{self, Recorder};
use super::connection::LayerConnection;
use super::options::Options;
use super::selection::{KernelSelection, LaunchedKernel};
use super::store::{Store, lock};
use crate::layer;
use crate::report::{MissedLaunches, RecordedLaunch};
use imgtool_base::{Context, ErrorKind, Result};
use imgtool_images::model::{Param, ParamKind};
use imgtool_wire as wire;
use imgtool_wire::{Command, Driver, Parameter, Request, WantedLaunches};
use indexmap::IndexMap;
use std::collections::HashSet;
use std::fs::File;
use std::io::BufReader;
use std::os::unix::fs::FileExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::{Condvar, Mutex, PoisonError};

pub(crate) struct Server<'o> {
    pub(super) recorder: Recorder<'o>,
    pub(super) selection: Mutex<KernelSelection>,
    pub state: Mutex<ServerState>,
    /// How many wanted launches were not recorded, by kernel and reason.
    missed: Mutex<IndexMap<(String, String), u64>>,
    listener: UnixListener,
    /// The file stays open, since the command may clear the temporary folder.
    counters: File,
    connection_closed: Condvar,
}

#[derive(Default)]
pub(crate) struct ServerState {
    connections: usize,
    is_stopped: bool,
    /// The ids of the processes that have started a driver or launched a kernel.
    pub driver_users: HashSet<u64>,
    /// Whether the layer has attached to Level Zero in any process.
    pub has_level_zero: bool,
    pub recorded: Vec<RecordedLaunch>,
    /// The wanted launches that were not recorded.
    pub missed: Vec<MissedLaunches>,
}

impl<'o> Server<'o> {
    /// Creates the socket and the launch counters in `folder`. Recordings are written to `output`.
    pub(crate) fn listen(folder: &Path, output: PathBuf, options: &'o Options) -> Result<Server<'o>> {
        const MESSAGE: &str = "cannot make a socket for the layer";

        let counters = create_counters(folder).context(ErrorKind::Io, layer::cannot_write(folder))?;
        let folder = File::open(folder).context(ErrorKind::Io, MESSAGE)?;
        let listener = UnixListener::bind(wire::socket_path(&folder)).context(ErrorKind::Io, MESSAGE)?;
        let store = Store::new(output, options.max_size);
        let recorder = Recorder { options, store, modules: Default::default(), last_contents: Mutex::default() };
        let (selection, state, missed, connection_closed) = Default::default();
        Ok(Server { recorder, selection, state, missed, listener, counters, connection_closed })
    }

    /// Serves until `wait` has returned, and the last request has been answered.
    pub(crate) fn serve_until<T>(&self, wait: impl FnOnce() -> T) -> T {
        std::thread::scope(|scope| {
            scope.spawn(move || {
                for connection in self.listener.incoming() {
                    let mut state = lock(&self.state);
                    if state.is_stopped {
                        break;
                    }
                    let Ok(connection) = connection else { continue };
                    state.connections += 1;
                    scope.spawn(move || self.serve(connection));
                }
            });
            let outcome = wait();
            self.stop_when_idle();
            outcome
        })
    }

    fn stop_when_idle(&self) {
        let idle = self.connection_closed.wait_while(lock(&self.state), |state| state.connections > 0);
        idle.unwrap_or_else(PoisonError::into_inner).is_stopped = true;
        // This wakes the thread that is blocked in `accept`, and refuses any later connection.
        let _ = imgtool_base::sys::ipc::stop_listening(&self.listener);
    }

    fn serve(&self, connection: UnixStream) {
        let _guard = ConnectionGuard(self);
        let mut connection = LayerConnection(BufReader::new(connection));
        let Ok(request) = wire::receive(&mut connection.0) else { return };
        match request {
            Request::Attached { process, driver } => {
                let mut state = lock(&self.state);
                state.driver_users.insert(process);
                state.has_level_zero |= matches!(driver, Driver::LevelZero);
            }
            Request::IsWanted { process, kernel } => {
                // A forked process has sent no `Attached`.
                lock(&self.state).driver_users.insert(process);
                let _ = wire::send(connection.0.get_ref(), &self.wanted(process, &kernel));
            }
            Request::Missed { kernel, reason } => self.count_missed(kernel, reason),
            Request::Held { launch, freed } => {
                match capture::record(&self.recorder, &launch, &freed, &mut connection) {
                    Ok(recorded) => lock(&self.state).recorded.push(recorded),
                    Err(error) => self.count_missed(launch.kernel, error.to_string()),
                }
            }
            Request::Parameters { launch } => {
                if let Ok(code) = self.recorder.modules.fetch(&launch, &mut connection)
                    && let Some(params) = code.params()
                {
                    let parameters = params.iter().map(wire_parameter).collect();
                    let _ = wire::send(connection.0.get_ref(), &Command::Parameters { parameters });
                }
            }
        }
    }

    fn wanted(&self, process: u64, kernel: &str) -> Option<WantedLaunches> {
        let &Options { ref kernels, skip, count, timeout, .. } = self.recorder.options;
        let mut files = lock(&self.recorder.modules.files);
        if !kernels.is_empty() {
            files.update(process);
        }
        let counter = lock(&self.selection).counter(kernel, kernels, &files)?;
        Some(WantedLaunches { counter, skip, count, timeout })
    }

    fn count_missed(&self, kernel: String, reason: String) {
        *lock(&self.missed).entry((kernel, reason)).or_default() += 1;
    }

    /// What has happened, once the server has stopped. The recordings are in launch order.
    pub(crate) fn take_state(&self) -> ServerState {
        let mut state = std::mem::take(&mut *lock(&self.state));
        state.recorded.sort_by_key(|launch| launch.number);
        for ((kernel, reason), launches) in lock(&self.missed).drain(..) {
            state.missed.push(MissedLaunches { kernel, launches, reason });
        }
        state
    }

    pub(super) fn launched_kernels(&self) -> Vec<LaunchedKernel> {
        lock(&self.selection).launched(|counter| {
            let mut bytes = [0; size_of::<u64>()];
            let _ = self.counters.read_exact_at(&mut bytes, (counter * size_of::<u64>()) as u64);
            u64::from_ne_bytes(bytes)
        })
    }
}

fn wire_parameter(param: &Param) -> Parameter {
    if param.kind == ParamKind::Local { Parameter::Local } else { Parameter::Value { size: param.size } }
}

fn create_counters(folder: &Path) -> std::io::Result<File> {
    let file = File::create_new(folder.join(wire::COUNTERS_FILE))?;
    file.set_len((wire::COUNTER_COUNT * size_of::<u64>()) as u64)?;
    Ok(file)
}

/// Marks a connection as closed when its thread ends, even by a panic.
struct ConnectionGuard<'r, 'o>(&'r Server<'o>);

impl Drop for ConnectionGuard<'_, '_> {
    fn drop(&mut self) {
        lock(&self.0.state).connections -= 1;
        self.0.connection_closed.notify_all();
    }
}
