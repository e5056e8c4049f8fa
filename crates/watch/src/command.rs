//! Starts the watched command, and waits for it and for the processes that it leaves running.

use imgtool_base::sys::procfs::{self, Process};
use imgtool_base::sys::signals::Relay;
use imgtool_base::{Context, ErrorKind, Result};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use tempfile::TempDir;

/// After the command ends, imgtool stops waiting for its descendants once none has used a driver for this long.
const IDLE_TIMEOUT: Duration = Duration::from_secs(3);
/// A wait for descendants is reported to the user only when it lasts longer than this.
const QUIET_WAIT: Duration = Duration::from_secs(1);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Tells the user which processes still use a driver, when imgtool starts to wait for them.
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

/// Owns the temporary folder and forwards signals while a watched command runs.
pub(crate) struct Supervisor {
    /// Only the current user can enter this folder.
    folder: TempDir,
    /// The children that imgtool already had when it started, such as a shell's process substitutions.
    inherited_children: Vec<u32>,
    /// This is dropped last, so that a signal cannot kill imgtool before the folder is removed.
    relay: Relay,
}

impl Supervisor {
    pub(crate) fn new() -> Result<Supervisor> {
        let relay = Relay::start().context(ErrorKind::Io, "cannot handle signals")?;
        let folder =
            imgtool_base::sys::files::private_folder().context(ErrorKind::Io, "cannot make a temporary folder")?;
        let inherited_children = procfs::descendants(&[]).iter().map(|process| process.id).collect();
        Ok(Supervisor { folder, inherited_children, relay })
    }

    pub(crate) fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Starts the command. `prepare` can add to its environment.
    pub(crate) fn start(
        &self,
        command_line: &[OsString],
        stdout: Stdio,
        prepare: impl FnOnce(&mut Command),
    ) -> Result<Child> {
        let (program, arguments) = (&command_line[0], &command_line[1..]);
        let mut command = Command::new(program);
        command.args(arguments).stdout(stdout);
        // This is set even if the user has not set it, since it also overrides the runtime's configuration file.
        command.env("SYCL_CACHE_PERSISTENT", "0");
        prepare(&mut command);
        let child = command.spawn().context(ErrorKind::Io, format_args!("cannot run {}", program.display()))?;
        self.relay.command_started(&child);
        Ok(child)
    }

    /// Waits for the command, and then for the processes that it leaves behind, as long as any of them uses a driver.
    pub(crate) fn wait(
        &mut self,
        mut child: Child,
        driver_users: impl Fn(&[Process]) -> Vec<Process>,
        on_wait: OnWait,
    ) -> Result<Termination> {
        let status = child.wait();
        self.relay.command_ended();
        let status = status.context(ErrorKind::Io, "cannot wait for the command")?;
        let processes = self.wait_for_descendants(driver_users, on_wait);
        if processes.is_empty() {
            return Ok(Termination { status, survivors: None });
        }
        // Keep the folder, or any program that a survivor starts would print the dynamic loader's log and errors.
        self.folder.disable_cleanup(true);
        Ok(Termination { status, survivors: Some(Survivors { processes, folder: self.folder().to_owned() }) })
    }

    /// Returns the processes that are still running.
    fn wait_for_descendants(&self, driver_users: impl Fn(&[Process]) -> Vec<Process>, on_wait: OnWait) -> Vec<Process> {
        let start = Instant::now();
        let mut last_use = start;
        let mut has_reported = false;
        loop {
            let running = self.descendants();
            let users = if running.is_empty() { Vec::new() } else { driver_users(&running) };
            if running.is_empty() || (users.is_empty() && last_use.elapsed() > IDLE_TIMEOUT) {
                return running;
            }
            if !users.is_empty() {
                last_use = Instant::now();
                if !has_reported && start.elapsed() > QUIET_WAIT {
                    has_reported = true;
                    on_wait(&users);
                }
            }
            std::thread::sleep(POLL_INTERVAL);
        }
    }

    fn descendants(&self) -> Vec<Process> {
        let found = procfs::descendants(&self.inherited_children);
        // One pass over `/proc` misses a child whose parent forks it and ends during the pass.
        if found.is_empty() { procfs::descendants(&self.inherited_children) } else { found }
    }
}

/// Returns a warning if the user has turned on the persistent cache, which is turned off for the command.
pub fn cache_note() -> Option<&'static str> {
    let is_on = env_number("SYCL_CACHE_PERSISTENT") != 0;
    is_on.then_some("SYCL_CACHE_PERSISTENT is off for the command, since cached code does not show its image")
}

/// The number in an environment variable, or 0.
pub(crate) fn env_number(variable: &str) -> i64 {
    let text = std::env::var(variable).unwrap_or_default();
    text.trim().parse().unwrap_or(0)
}
