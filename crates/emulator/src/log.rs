//! Tells imgtool of findings and refusals. Each is written once, and then only counted.

use crate::host::stack::Stack;
use foldhash::quality::FixedState;
use foldhash::{HashMap, HashSet};
use imgtool_device::emulator::{
    COUNTER_COUNT, COUNTERS_FILE, Counter, Entry, LOG_FILE, Place, ProgramFinding, RelatedPlace, Role,
};
use imgtool_device::{AccessedObject, Event, FindingKind, Suppressions};
use memmap2::MmapRaw;
use std::fs::File;
use std::hash::{BuildHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// A process logs no more findings than this, and no more refusals, since no one reads more.
const MAX_ENTRIES: usize = 1000;

/// A place in the code of the device or the host.
#[derive(Clone)]
pub(crate) enum Location {
    Device { kernel: Arc<str>, event: Event },
    Host(Arc<Stack>),
}

pub(crate) struct Finding {
    pub kind: FindingKind,
    pub message: String,
    pub object: Option<AccessedObject>,
    pub location: Location,
    pub related: Vec<(Role, Location)>,
    pub count: u64,
}

impl Finding {
    pub(crate) fn new(kind: FindingKind, message: String, location: Location) -> Finding {
        Finding { kind, message, object: None, location, related: Vec::new(), count: 1 }
    }

    pub(crate) fn with(mut self, role: Role, stack: &Arc<Stack>) -> Finding {
        self.related.push((role, Location::Host(Arc::clone(stack))));
        self
    }

    /// The lines of the rules that hide it.
    fn covering_rules(&self, suppressions: &Suppressions) -> Vec<usize> {
        let mut lines = Vec::new();
        if !suppressions.have_rule_for(self.kind) {
            return lines;
        }
        // Where memory was allocated says nothing about whose bug it is.
        let involved = self.related.iter().filter(|(role, _)| *role != Role::Allocated).map(|(_, location)| location);
        for location in [&self.location].into_iter().chain(involved) {
            let Place { kernel, event } = location.clone().into_place();
            lines.extend(suppressions.covering(self.kind, kernel.as_deref(), &event));
        }
        lines
    }

    /// Is the same for the findings of one kind at one place, and with one other access.
    fn key(&self) -> u64 {
        let mut hasher = FixedState::default().build_hasher();
        self.kind.hash(&mut hasher);
        let others = self.related.iter().filter(|(role, _)| *role == Role::Other).map(|(_, location)| location);
        for location in others.chain([&self.location]) {
            match location {
                Location::Device { kernel, event } => (kernel, &event.instruction, &event.stack).hash(&mut hasher),
                Location::Host(stack) => stack.hash(&mut hasher),
            }
        }
        hasher.finish()
    }
}

impl Location {
    fn into_place(self) -> Place {
        match self {
            Location::Device { kernel, event } => Place { kernel: Some(kernel.to_string()), event },
            Location::Host(stack) => {
                Place { kernel: None, event: Event::new(None, Vec::new(), stack.frames(), String::new()) }
            }
        }
    }
}

pub(crate) struct Log {
    /// The file is opened for each entry, since a program may close the descriptors that it does not know.
    path: PathBuf,
    counters: MmapRaw,
    suppressions: Suppressions,
    /// The keys of the findings that a rule has hidden at least once.
    suppressed: HashSet<u64>,
    /// The lines of those rules.
    used_rules: HashSet<usize>,
    /// The counter of each finding, by its key.
    findings: HashMap<u64, usize>,
    refusals: HashMap<String, usize>,
}

impl Log {
    pub(crate) fn open(folder: &Path, suppressions: Suppressions) -> io::Result<Log> {
        let counters = MmapRaw::map_raw(&File::options().read(true).write(true).open(folder.join(COUNTERS_FILE))?)?;
        if counters.len() != COUNTER_COUNT * size_of::<u64>() {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let log = Log {
            path: folder.join(LOG_FILE),
            counters,
            suppressions,
            suppressed: HashSet::default(),
            used_rules: HashSet::default(),
            findings: HashMap::default(),
            refusals: HashMap::default(),
        };
        log.write(&Entry::Attached { process: std::process::id() })?;
        Ok(log)
    }

    fn write(&self, entry: &Entry) -> io::Result<()> {
        let mut line = serde_json::to_vec(entry)?;
        line.push(b'\n');
        File::options().append(true).open(&self.path)?.write_all(&line)
    }

    #[allow(unsafe_code)]
    fn add(&self, counter: usize, amount: u64) -> u64 {
        // SAFETY: the map is aligned and has this many counters, which every process accesses atomically.
        let counters = unsafe { std::slice::from_raw_parts(self.counters.as_ptr().cast::<AtomicU64>(), COUNTER_COUNT) };
        counters[counter].fetch_add(amount, Ordering::Relaxed)
    }

    pub(crate) fn count(&self, counter: Counter) {
        self.add(counter as usize, 1);
    }

    /// Logs an entry, and returns its counter. If the entry is lost, imgtool finds a counter that no entry has.
    fn log(&self, entry: impl FnOnce(usize) -> Entry) -> usize {
        let taken = self.add(Counter::Taken as usize, 1) as usize;
        let counter = (Counter::Taken as usize + 1 + taken).min(COUNTER_COUNT - 1);
        let _ = self.write(&entry(counter));
        counter
    }

    /// Returns whether the finding is new, and is not suppressed.
    pub(crate) fn report(&mut self, finding: Finding) -> bool {
        self.report_first([finding])
    }

    /// Reports the first of these that is not suppressed, and returns whether it is new.
    pub(crate) fn report_first(&mut self, findings: impl IntoIterator<Item = Finding>) -> bool {
        for finding in findings {
            let (key, count) = (finding.key(), finding.count);
            // Each occurrence is tested, since another caller of the same kernel has the same key.
            let rules = finding.covering_rules(&self.suppressions);
            if !rules.is_empty() {
                self.log_suppressed(key, rules);
                continue;
            }
            let is_new = !self.findings.contains_key(&key) && self.findings.len() < MAX_ENTRIES;
            if is_new {
                let counter = self.log_finding(finding);
                self.findings.insert(key, counter);
            }
            if let Some(&counter) = self.findings.get(&key) {
                self.add(counter, count);
            }
            return is_new;
        }
        false
    }

    fn log_suppressed(&mut self, key: u64, rules: Vec<usize>) {
        if self.suppressed.insert(key) {
            let _ = self.write(&Entry::Suppressed);
        }
        for line in rules {
            if self.used_rules.insert(line) {
                let _ = self.write(&Entry::RuleUsed { line });
            }
        }
    }

    /// Returns its counter.
    fn log_finding(&self, Finding { kind, message, object, location, related, count }: Finding) -> usize {
        let place = location.into_place();
        let related = Vec::from_iter(
            related.into_iter().map(|(what, location)| RelatedPlace { what, place: location.into_place() }),
        );
        // The arguments are left out, since they may hold a secret.
        let program = PathBuf::from(std::env::args_os().next().unwrap_or_default());
        let program = program.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let finding = Box::new(ProgramFinding { kind, message, place, object, related, program, count });
        self.log(|counter| Entry::Finding { counter, finding })
    }

    /// Says that a launch takes long, until [`Log::finished`].
    pub(crate) fn running(&self, kernel: &str, submitted: &Arc<Stack>) {
        let launch =
            Box::new(Place { kernel: Some(kernel.to_owned()), ..Location::Host(Arc::clone(submitted)).into_place() });
        let _ = self.write(&Entry::Running { process: std::process::id(), launch });
    }

    pub(crate) fn finished(&self) {
        let _ = self.write(&Entry::Finished { process: std::process::id() });
    }

    pub(crate) fn refuse(&mut self, what: String) {
        if !self.refusals.contains_key(&what) && self.refusals.len() < MAX_ENTRIES {
            self.refusals.insert(what.clone(), self.log(|counter| Entry::Refused { counter, what: what.clone() }));
        }
        if let Some(&counter) = self.refusals.get(&what) {
            self.add(counter, 1);
        }
    }
}
