//! Answering the layer in every process of the command, each connection on a thread of its own.

use super::capture;
use super::code::{LaunchModules, Library};
use super::kernels::Selection;
use super::loaded::LoadedFiles;
use super::peer::Peer;
use super::store::{Digest, Store};
use super::{Kept, Options, Summary};
use crate::command::Termination;
use crate::layers;
use imgtool_base::error::{Context, ErrorKind, Result};
use imgtool_wire as wire;
use imgtool_wire::{Driver, Request, Wanted};
use indexmap::IndexMap;
use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::BufReader;
use std::os::unix::fs::FileExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

/// All that the threads share.
pub(super) struct Recorder<'o> {
    pub options: &'o Options,
    /// The folder that gets a folder for each launch.
    pub output: PathBuf,
    pub files: Mutex<LoadedFiles>,
    pub library: Library,
    pub store: Store,
    /// What each allocation held after the last launch that was recorded, by its process and address.
    pub last_contents: Mutex<HashMap<(u64, u64), Digest>>,
    selection: Mutex<Selection>,
    listener: UnixListener,
    /// It stays open, since the command may clear the temporary folder.
    counters: File,
    state: Mutex<State>,
    /// Signals that a connection has ended.
    departure: Condvar,
}

#[derive(Default)]
struct State {
    connections: usize,
    is_over: bool,
    /// The ids of the processes that have started a driver, or launched a kernel.
    users: HashSet<u64>,
    follows_level_zero: bool,
    kept: Vec<Kept>,
    missed: IndexMap<(String, String), u64>,
}

pub(super) fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<'o> Recorder<'o> {
    pub(super) fn listen(folder: &Path, output: PathBuf, options: &'o Options) -> Result<Recorder<'o>> {
        const DOING: &str = "cannot make a socket for the layer";

        let counters = create_counters(folder).context(ErrorKind::Io, layers::cannot_write(folder))?;
        let folder = File::open(folder).context(ErrorKind::Io, DOING)?;
        let listener = UnixListener::bind(wire::socket_path(&folder)).context(ErrorKind::Io, DOING)?;
        Ok(Recorder {
            options,
            output,
            counters,
            files: Mutex::default(),
            library: Library::default(),
            store: Store::new(options.max_size),
            last_contents: Mutex::default(),
            selection: Mutex::default(),
            listener,
            state: Mutex::default(),
            departure: Condvar::new(),
        })
    }

    /// Serves until `wait` has returned, and the last request has been answered.
    pub(crate) fn serve_until<T>(&self, wait: impl FnOnce() -> T) -> T {
        std::thread::scope(|scope| {
            scope.spawn(move || {
                for connection in self.listener.incoming() {
                    let mut state = lock(&self.state);
                    if state.is_over {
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
        let idle = self.departure.wait_while(lock(&self.state), |state| state.connections > 0);
        idle.unwrap_or_else(PoisonError::into_inner).is_over = true;
        // This ends the wait of the thread that accepts, and turns away any process that comes later.
        let _ = imgtool_base::sys::ipc::stop_listening(&self.listener);
    }

    fn serve(&self, connection: UnixStream) {
        let _visit = Visit(self);
        let mut connection = BufReader::new(connection);
        match wire::receive(&mut connection) {
            Ok(Request::Attached { process, driver }) => self.note_presence(process, &driver),
            Ok(Request::IsWanted { process, kernel }) => {
                // A fork has not announced itself.
                lock(&self.state).users.insert(process);
                let _ = wire::send(connection.get_ref(), &self.wanted(process, &kernel));
            }
            Ok(Request::Missed { kernel, reason }) => self.miss(kernel, reason),
            Ok(Request::Held { launch, freed }) => {
                match capture::record(self, &launch, &freed, &mut Peer(connection)) {
                    Ok(kept) => lock(&self.state).kept.push(kept),
                    Err(error) => self.miss(launch.kernel, error.to_string()),
                }
            }
            Ok(Request::Parameters { launch }) => {
                let mut peer = Peer(connection);
                if let Ok(code) = LaunchModules::fetch(self, &launch, &mut peer)
                    && let Some(params) = code.params()
                {
                    peer.tell_parameters(params);
                }
            }
            Err(_) => {}
        }
    }

    fn note_presence(&self, process: u64, driver: &Driver) {
        let mut state = lock(&self.state);
        state.users.insert(process);
        state.follows_level_zero |= matches!(driver, Driver::LevelZero);
    }

    pub(crate) fn uses_driver(&self, process: u32) -> bool {
        lock(&self.state).users.contains(&process.into())
    }

    /// Whether the layer has become a tracer of Level Zero in any process.
    pub(crate) fn follows_level_zero(&self) -> bool {
        lock(&self.state).follows_level_zero
    }

    fn wanted(&self, process: u64, kernel: &str) -> Option<Wanted> {
        let Options { kernels, skip, count, timeout, .. } = self.options;
        let mut files = lock(&self.files);
        if !kernels.is_empty() {
            files.update(process);
        }
        let counter = lock(&self.selection).counter(kernel, kernels, &files)?;
        let timeout = u64::try_from(timeout.as_millis()).unwrap_or(u64::MAX);
        Some(Wanted { counter: counter as u64, skip: *skip, count: *count, timeout })
    }

    fn miss(&self, kernel: String, reason: String) {
        *lock(&self.state).missed.entry((kernel, reason)).or_default() += 1;
    }

    pub(super) fn summary(self, end: Termination, other_drivers: Vec<&'static str>) -> Summary {
        let count = |counter: usize| {
            let mut bytes = [0; size_of::<u64>()];
            let _ = self.counters.read_exact_at(&mut bytes, (counter * size_of::<u64>()) as u64);
            u64::from_ne_bytes(bytes)
        };
        let selection = lock(&self.selection);
        let State { users, mut kept, missed, .. } = std::mem::take(&mut *lock(&self.state));
        kept.sort_by_key(|kept| kept.number);
        Summary {
            status: end.status,
            survivors: end.survivors,
            unrecorded: selection.unrecorded(&kept),
            kept,
            missed,
            seen: selection.seen(count),
            unmatched: selection.unmatched(&self.options.kernels),
            not_replaced: 0,
            size: self.store.used(),
            was_loaded: !users.is_empty(),
            other_drivers,
        }
    }
}

fn create_counters(folder: &Path) -> std::io::Result<File> {
    let file = File::create_new(folder.join(wire::COUNTERS_FILE))?;
    file.set_len((wire::COUNTERS * size_of::<u64>()) as u64)?;
    Ok(file)
}

/// Counts a connection as ended, however its thread ends.
struct Visit<'r, 'o>(&'r Recorder<'o>);

impl Drop for Visit<'_, '_> {
    fn drop(&mut self) {
        lock(&self.0.state).connections -= 1;
        self.0.departure.notify_all();
    }
}
