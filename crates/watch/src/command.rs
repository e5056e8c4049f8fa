//! Starting the command that is watched.

use super::loader;
use imgtool_base::error::{Context, ErrorKind, Result};
use imgtool_base::sys::procfs::{self, Process};
use imgtool_base::sys::signals::Relay;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use tempfile::TempDir;

/// How long the processes that outlive the command are waited for while none of them uses a driver.
const IDLE_TIMEOUT: Duration = Duration::from_secs(3);
/// A shorter wait for them is not mentioned.
const QUIET_WAIT: Duration = Duration::from_secs(1);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// A callback that is given the processes that still use a driver, when imgtool starts to wait for them.
pub(crate) type OnWait<'a> = &'a mut dyn FnMut(&[Process]);

/// How a command has ended.
pub(crate) struct Termination {
    pub status: ExitStatus,
    pub survivors: Option<Survivors>,
}

/// The processes that the command has left running, and that are no longer watched.
pub struct Survivors {
    pub processes: Vec<Process>,
    /// The temporary folder is kept, because the environment of these processes names files in it.
    pub folder: PathBuf,
}

/// The temporary folder and the signal handling that last as long as a watched command runs.
pub(crate) struct Stage {
    /// Only this user can enter it.
    folder: TempDir,
    /// The children that imgtool was started with, such as a shell's process substitutions.
    unrelated: Vec<u32>,
    /// It is dropped last, so that no signal leaves the folder behind.
    relay: Relay,
}

impl Stage {
    pub(crate) fn new() -> Result<Stage> {
        let relay = Relay::start().context(ErrorKind::Io, "cannot handle signals")?;
        let folder =
            imgtool_base::sys::files::private_folder().context(ErrorKind::Io, "cannot make a temporary folder")?;
        let unrelated = procfs::descendants(&[]).iter().map(|process| process.id).collect();
        Ok(Stage { folder, unrelated, relay })
    }

    pub(crate) fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Starts the program that is the first of `words`, with the environment that `prepare` gives it.
    pub(crate) fn start(&self, words: &[OsString], stdout: Stdio, prepare: impl FnOnce(&mut Command)) -> Result<Child> {
        let (program, arguments) = (&words[0], &words[1..]);
        let mut command = Command::new(program);
        command.args(arguments).stdout(stdout);
        // This is set even where the user has not, since it also outranks the runtime's configuration file.
        command.env("SYCL_CACHE_PERSISTENT", "0");
        loader::enable_logs(&mut command, self.folder());
        prepare(&mut command);
        let child = command.spawn().context(ErrorKind::Io, format_args!("cannot run {}", program.display()))?;
        self.relay.command_started(&child);
        Ok(child)
    }

    /// Waits for the command, and then for the processes that it leaves behind, as long as any of them uses a driver.
    pub(crate) fn wait(
        &mut self,
        mut child: Child,
        uses_driver: impl Fn(&Process) -> bool,
        on_wait: OnWait,
    ) -> Result<Termination> {
        let status = child.wait();
        self.relay.command_ended();
        let status = status.context(ErrorKind::Io, "cannot wait for the command")?;
        let processes = self.wait_for_descendants(uses_driver, on_wait);
        if processes.is_empty() {
            return Ok(Termination { status, survivors: None });
        }
        // Without the folder, the loader would write its log and its errors into the output of their next program.
        self.folder.disable_cleanup(true);
        Ok(Termination { status, survivors: Some(Survivors { processes, folder: self.folder().to_owned() }) })
    }

    /// Returns the processes that are still running.
    fn wait_for_descendants(&self, uses_driver: impl Fn(&Process) -> bool, on_wait: OnWait) -> Vec<Process> {
        let start = Instant::now();
        let mut last_use = start;
        let mut has_told = false;
        loop {
            let running = self.descendants();
            let users: Vec<Process> = running.iter().filter(|process| uses_driver(process)).cloned().collect();
            if running.is_empty() || (users.is_empty() && last_use.elapsed() > IDLE_TIMEOUT) {
                return running;
            }
            if !users.is_empty() {
                last_use = Instant::now();
                if !has_told && start.elapsed() > QUIET_WAIT {
                    has_told = true;
                    on_wait(&users);
                }
            }
            std::thread::sleep(POLL_INTERVAL);
        }
    }

    fn descendants(&self) -> Vec<Process> {
        let found = procfs::descendants(&self.unrelated);
        // One pass over `/proc` misses a child whose parent forks it and ends during the pass.
        if found.is_empty() { procfs::descendants(&self.unrelated) } else { found }
    }
}

/// The warning for an environment variable of the user's that is not passed to the command.
pub fn cache_note() -> Option<&'static str> {
    let is_on = number_in("SYCL_CACHE_PERSISTENT") != 0;
    is_on.then_some("SYCL_CACHE_PERSISTENT is off for the command, since cached code does not show its image")
}

/// The number in an environment variable, or 0.
pub(crate) fn number_in(variable: &str) -> i64 {
    let text = std::env::var(variable).unwrap_or_default();
    text.trim().parse().unwrap_or(0)
}
