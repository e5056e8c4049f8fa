//! Passing signals on to the command, so that it ends first and what it used is still reported.

use rustix::process::{Pid, Signal, getpid, kill_process, set_child_subreaper};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;
use signal_hook::low_level::siginfo::Cause;
use std::collections::HashMap;
use std::io;
use std::process::Child;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Whom a signal to imgtool is for.
#[derive(Default)]
enum Recipient {
    /// The command is about to start.
    #[default]
    Pending,
    Command(Pid),
    /// The processes that have outlived the command.
    Descendants,
    Imgtool,
}

#[derive(Default)]
struct State {
    recipient: Recipient,
    last_signal: Option<Signal>,
}

/// While it lives, signals that would end imgtool go to the command.
pub struct Relay(Arc<Mutex<State>>);

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Relay {
    pub fn start() -> io::Result<Relay> {
        // A handler would undo `nohup` for the command too.
        let heeded =
            [SIGHUP, SIGINT, SIGQUIT, SIGTERM].into_iter().filter(|signal| !crate::sys::process::is_ignored(*signal));
        let mut signals = SignalsInfo::<WithOrigin>::new(heeded)?;
        // Orphans then stay below this process, where they can be found.
        let _ = set_child_subreaper(Some(getpid()));
        let state = Arc::new(Mutex::new(State::default()));
        let shared = state.clone();
        std::thread::spawn(move || {
            for origin in &mut signals {
                // The terminal sends Ctrl-C to the command itself.
                let is_from_keyboard = origin.cause == Cause::Kernel && origin.signal != SIGHUP;
                lock(&shared).receive(origin.signal, is_from_keyboard);
            }
        });
        Ok(Relay(state))
    }

    pub fn command_started(&self, command: &Child) {
        lock(&self.0).address(Recipient::Command(Pid::from_child(command)));
    }

    /// A shell that is signalled leaves its children running, so they get the signal now.
    pub fn command_ended(&self) {
        lock(&self.0).address(Recipient::Descendants);
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        lock(&self.0).recipient = Recipient::Imgtool;
    }
}

impl State {
    fn receive(&mut self, number: i32, is_from_keyboard: bool) {
        if matches!(self.recipient, Recipient::Imgtool) {
            let _ = signal_hook::low_level::emulate_default_handler(number);
        } else if !is_from_keyboard || !matches!(self.recipient, Recipient::Command(_)) {
            self.last_signal = Signal::from_named_raw(number);
            self.pass_on();
        }
    }

    fn address(&mut self, recipient: Recipient) {
        self.recipient = recipient;
        self.pass_on();
    }

    fn pass_on(&self) {
        let Some(signal) = self.last_signal else { return };
        let processes = match self.recipient {
            Recipient::Command(pid) => vec![pid],
            Recipient::Descendants => descendants(),
            Recipient::Pending | Recipient::Imgtool => Vec::new(),
        };
        for process in processes {
            // It may have ended already.
            let _ = kill_process(process, signal);
        }
    }
}

/// The processes below this one.
fn descendants() -> Vec<Pid> {
    let mut children: HashMap<Pid, Vec<Pid>> = HashMap::new();
    for entry in std::fs::read_dir("/proc").into_iter().flatten().flatten() {
        if let Some((pid, parent)) = std::fs::read(entry.path().join("stat")).ok().and_then(|stat| with_parent(&stat)) {
            children.entry(parent).or_default().push(pid);
        }
    }
    let mut found = children.remove(&getpid()).unwrap_or_default();
    let mut next = 0;
    while let Some(pid) = found.get(next) {
        found.extend(children.remove(pid).unwrap_or_default());
        next += 1;
    }
    found
}

/// Reads `PID (NAME) STATE PARENT …`, in which the name may hold anything.
fn with_parent(stat: &[u8]) -> Option<(Pid, Pid)> {
    let stat = String::from_utf8_lossy(stat);
    let pid = |word: &str| Pid::from_raw(word.parse().ok()?);
    let (_, after_name) = stat.rsplit_once(") ")?;
    Some((pid(stat.split(' ').next()?)?, pid(after_name.split(' ').nth(1)?)?))
}
