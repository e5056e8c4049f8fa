//! Runs a command on the emulated GPU, which is the crate `imgtool-emulator`, and gathers what its processes have logged.

use crate::command::{OnWait, Supervisor, Survivors, Termination};
use crate::layer::{can_preload, cannot_write, inherited, install_library, preload, prepend};
use crate::record::{self, Destination, NO_POOL_VARIABLE, Server, ServerState};
use crate::report::{EmulationReport, RefusedFeature};
use imgtool_base::sys::process::shell_status;
use imgtool_base::sys::procfs::Process;
use imgtool_base::{Context, ErrorKind, Result, bail};
use imgtool_device::emulator::{self, COUNTER_COUNT, Counter, Entry, Place, ProgramFinding, Role, Settings};
use imgtool_device::{FindingKind, Frame};
use imgtool_images::model::SCHEMA;
use indexmap::IndexMap;
use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/emulator"));
/// The emulator takes the place of Level Zero's loader, so the machine needs none.
const LOADER: &str = "libze_loader.so.1";

/// With these settings the SYCL runtime uses the emulated GPU, and each command and allocation reaches that as the
/// program makes it. Another value would hide bugs.
const RUNTIME_SETTINGS: [(&str, &str); 3] =
    [emulator::DEVICE_SELECTOR, ("UR_L0_USE_IMMEDIATE_COMMANDLISTS", "1"), (NO_POOL_VARIABLE, "1")];

pub struct EmulatedRun {
    pub report: EmulationReport,
    pub status: ExitStatus,
    pub survivors: Option<Survivors>,
    /// Whether any process has started the driver, even if it has not used the device.
    pub was_started: bool,
}

/// Runs a command until it has ended, along with all of its descendants that use the device. `recording` says where
/// launches are kept if `settings` asks for that.
pub fn run(
    command_line: &[OsString],
    stdout: Stdio,
    settings: &Settings,
    recording: &record::Options,
    on_wait: OnWait,
) -> Result<EmulatedRun> {
    let destination = settings.records.then(|| Destination::open(&recording.folder, recording.existing)).transpose()?;
    let mut supervisor = Supervisor::new()?;
    let folder = supervisor.folder().to_owned();
    let library = install_library(&folder, LOADER, LIBRARY)?;
    let files = SharedFiles::create(&folder, settings).context(ErrorKind::Io, cannot_write(&folder))?;
    let server = Server::listen(
        &folder,
        destination.as_ref().map_or(folder.as_path(), Destination::output).to_owned(),
        recording,
    )?;

    let child = supervisor.start(command_line, stdout, |command| set_environment(command, &folder, &library))?;
    let device_users = |running: &[Process]| {
        let mut attached = HashSet::new();
        for entry in files.entries().unwrap_or_default() {
            if let Entry::Attached { process } = entry {
                attached.insert(process);
            }
        }
        running.iter().filter(|process| attached.contains(&process.id)).cloned().collect()
    };
    let Termination { status, survivors } = server.serve_until(|| supervisor.wait(child, device_users, on_wait))?;

    let ServerState { mut recorded, missed, .. } = server.take_state();
    destination.map(|destination| destination.commit(&mut recorded)).transpose()?;
    let log = files.read().context(ErrorKind::Io, "cannot read what the emulator has logged")?;
    if log.lost > 0 && log.findings.is_empty() {
        bail!(Io, "the emulator could not write to its log in {}, so findings may be lost", folder.display());
    }
    let mut findings = Vec::from_iter(log.findings.into_values());
    findings.sort_by_key(|finding| finding.kind);
    let report = EmulationReport {
        schema: SCHEMA,
        device: settings.gpu.id.clone(),
        exit: shell_status(status),
        launches: log.launches,
        used: log.uses > 0,
        findings,
        suppressed: log.suppressed,
        unused_rules: settings.suppressions.lines().filter(|line| !log.used_rules.contains(line)).collect(),
        refused: log.refused.into_iter().map(|(what, count)| RefusedFeature { what, count }).collect(),
        unfinished: log.running.into_values().collect(),
        recorded,
        missed,
    };
    Ok(EmulatedRun { report, status, survivors, was_started: log.was_started })
}

fn set_environment(command: &mut Command, folder: &Path, library: &Path) {
    // Preloading wins over a loader that the program's own search path has. The search path is for a script that
    // replaces `LD_PRELOAD`.
    if can_preload(library) {
        preload(command, library);
    }
    prepend(command, "LD_LIBRARY_PATH", folder.as_os_str());
    command.env(emulator::FOLDER_VARIABLE, folder).envs(RUNTIME_SETTINGS);
    // Unless the user chooses, the runtime's first adapter is used, since the second adds dependencies of its own.
    command.env(emulator::ADAPTER_VARIABLE, inherited(emulator::ADAPTER_VARIABLE).unwrap_or_else(|| "0".into()));
}

/// The files that the emulator writes to. They stay open, since the command may clear the temporary folder.
struct SharedFiles {
    log: File,
    counters: File,
}

/// What all processes have logged, with each finding and refusal once.
#[derive(Default)]
struct Log {
    was_started: bool,
    launches: u64,
    uses: u64,
    findings: IndexMap<FindingKey, ProgramFinding>,
    suppressed: u64,
    /// The lines of the rules that have hidden a finding.
    used_rules: HashSet<usize>,
    refused: IndexMap<String, u64>,
    /// The launch in which each process is, or has ended.
    running: IndexMap<u32, Place>,
    /// The number of entries that a process could not write.
    lost: u64,
}

/// The kind, and the kernel, instruction and frames of each access.
type FindingKey = (FindingKind, Vec<(Option<String>, String, Vec<Frame>)>);

fn key(finding: &ProgramFinding) -> FindingKey {
    let others = finding.related.iter().filter(|related| related.what == Role::Other).map(|related| &related.place);
    let identify = |Place { kernel, event }: &Place| (kernel.clone(), event.instruction.clone(), event.stack.clone());
    (finding.kind, others.chain([&finding.place]).map(identify).collect())
}

fn contents(file: &File) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; file.metadata()?.len() as usize];
    file.read_exact_at(&mut bytes, 0)?;
    Ok(bytes)
}

impl SharedFiles {
    fn create(folder: &Path, settings: &Settings) -> io::Result<SharedFiles> {
        fs::write(folder.join(emulator::SETTINGS_FILE), serde_json::to_vec(settings)?)?;
        // The zeros are written, since a process that maps a hole on a full disk crashes.
        let counters = folder.join(emulator::COUNTERS_FILE);
        fs::write(&counters, vec![0; COUNTER_COUNT * size_of::<u64>()])?;
        Ok(SharedFiles { log: File::create_new(folder.join(emulator::LOG_FILE))?, counters: File::open(counters)? })
    }

    /// A line that was cut short is left out.
    fn entries(&self) -> io::Result<Vec<Entry>> {
        Ok(contents(&self.log)?
            .split(|&byte| byte == b'\n')
            .filter_map(|line| serde_json::from_slice(line).ok())
            .collect())
    }

    fn read(&self) -> io::Result<Log> {
        let counters = contents(&self.counters)?;
        let count = |counter: usize| counters.as_chunks().0.get(counter).copied().map_or(0, u64::from_ne_bytes);
        let [launches, uses, lost] =
            [Counter::Launches, Counter::Uses, Counter::Taken].map(|counter| count(counter as usize));
        let mut log = Log { launches, uses, lost, ..Log::default() };
        for entry in self.entries()? {
            match entry {
                Entry::Attached { .. } => log.was_started = true,
                Entry::Running { process, launch } => _ = log.running.insert(process, *launch),
                Entry::Finished { process } => _ = log.running.shift_remove(&process),
                Entry::Suppressed => log.suppressed += 1,
                Entry::RuleUsed { line } => _ = log.used_rules.insert(line),
                Entry::Finding { counter, finding } => {
                    log.lost = log.lost.saturating_sub(1);
                    // A process may have been killed between the entry and its first count.
                    log.findings.entry(key(&finding)).or_insert(ProgramFinding { count: 0, ..*finding }).count +=
                        count(counter).max(1);
                }
                Entry::Refused { counter, what } => {
                    log.lost = log.lost.saturating_sub(1);
                    *log.refused.entry(what).or_default() += count(counter).max(1);
                }
            }
        }
        Ok(log)
    }
}
