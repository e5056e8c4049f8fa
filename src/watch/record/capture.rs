//! Recording one held launch. All that a replay needs is on disk before the kernel starts.

use super::code::{Code, Variable, without_paths};
use super::destination::folder_name;
use super::memory::{Snapshot, Subject};
use super::peer::Peer;
use super::reach::{Reach, Views};
use super::server::{Recorder, lock};
use super::store::Folder;
use super::{Kept, arguments};
use crate::bail;
use crate::base::error::{Context, ErrorKind, Result};
use crate::launch::argument::MAX_DIMENSIONS;
use crate::launch::pointees::Pointees;
use crate::launch::range::{padded, reversed};
use crate::launch::recording::format::{self, Address, Allocation, Global, Launch, Memory, Outcome};
use crate::watch::wire::{self, Ending, Source};

/// Writes a recording, or leaves nothing behind.
pub fn record(recorder: &Recorder, held: &wire::Launch, peer: &mut Peer) -> Result<Kept> {
    if held.global.contains(&0) {
        bail!(Unsupported, "its range is empty");
    }
    let code = Code::fetch(recorder, held, peer)?;
    let folder = recorder.store.new_folder(|number| recorder.options.folder.join(folder_name(number, &held.kernel)))?;
    let mut capture = Capture { recorder, held, peer, folder, allocations: Vec::new(), globals: Vec::new() };
    match capture.record(&code) {
        Ok(Launch { kernel, global, local, outcome, cause, gaps, .. }) => {
            let Folder { number, path: folder, .. } = capture.folder;
            Ok(Kept { number, folder, kernel, global, local, outcome, cause, gaps })
        }
        Err(error) => {
            capture.folder.discard();
            Err(error)
        }
    }
}

struct Capture<'a> {
    recorder: &'a Recorder<'a>,
    held: &'a wire::Launch,
    peer: &'a mut Peer,
    folder: Folder<'a>,
    /// In the order of the recording, each with its position in the held launch.
    allocations: Vec<(usize, Snapshot)>,
    globals: Vec<Snapshot>,
}

impl Capture<'_> {
    fn record(&mut self, code: &Code) -> Result<Launch> {
        let mut launch = self.before(code)?;
        self.write(&launch)?;
        match self.peer.launch().and_then(|()| self.peer.wait(self.recorder.options.patience)) {
            None => return Ok(launch),
            Some(Ending::Finished) => self.after(&mut launch)?,
            Some(Ending::Failed { cause }) => {
                launch.outcome = Outcome::Failed;
                launch.cause = Some(cause);
            }
            Some(Ending::Overdue) => {
                let seconds = self.recorder.options.patience.as_secs_f64();
                launch.cause = Some(format!("it was still running after {seconds} s, the --timeout of `record`"));
            }
        }
        self.write(&launch)?;
        Ok(launch)
    }

    fn write(&mut self, launch: &Launch) -> Result<()> {
        let mut text = serde_json::to_vec_pretty(launch).context(ErrorKind::Io, "cannot describe it")?;
        text.push(b'\n');
        self.folder.replace(format::FILE, &text)
    }

    fn before(&mut self, code: &Code) -> Result<Launch> {
        let held = self.held;
        let pointees = code.spirv().and_then(|modules| Pointees::of(&modules, &held.kernel).ok());
        let mut reach = Reach::new(&held.allocations, pointees.as_ref());
        let mut gaps = Vec::new();
        let arguments = arguments::describe(&held.arguments, code.params().unwrap_or_default(), &mut reach, &mut gaps)?;
        let mut globals = Vec::new();
        for variable in code.variables() {
            globals.extend(self.read_global(variable, &mut reach)?);
        }
        let allocations = self.read_allocations(&mut reach)?;
        let offset = held.offset.as_deref().filter(|offset| offset.iter().any(|&start| start != 0));
        // Level Zero does not tell a dimension of one work-item from none.
        let dimensions = held.global.len().max(code.required_dimensions()).min(MAX_DIMENSIONS);
        let in_sycl_order = |sizes: &[u64], filler| reversed(&padded(sizes, filler)[..dimensions]);
        Ok(Launch {
            schema: format::SCHEMA,
            kernel: held.kernel.clone(),
            device: held.device.clone(),
            global: in_sycl_order(&held.global, 1),
            local: held.local.as_deref().map(|local| in_sycl_order(local, 1)),
            offset: offset.map(|offset| in_sycl_order(offset, 0)),
            sub_group_size: held.sub_group_size.and_then(|size| size.try_into().ok()),
            cooperative: held.cooperative,
            outcome: Outcome::Unfinished,
            cause: None,
            gaps,
            arguments,
            invalid_pointers: Vec::new(),
            invalid_pointers_in_memory: Vec::new(),
            allocations,
            globals,
            modules: code.write(&mut self.folder)?,
            link_options: without_paths(&held.link_options),
        })
    }

    /// `None` for a variable that the driver has dropped, since no kernel uses it.
    fn read_global(&mut self, variable: Variable, reach: &mut Reach) -> Result<Option<Global>> {
        let Variable { symbol, name, size } = variable;
        let mut views = Views::default();
        if let Some(pointees) = reach.pointees
            && let Some(place) = pointees.global(&symbol)
        {
            views.add(0, place, pointees);
        }
        let layout = views.layout();
        let source = Source::Global { name: symbol.clone() };
        let stem = format!("global-{}", self.globals.len());
        let subject = Subject { source, size, stem, layout: &layout, last: None };
        let snapshot = match Snapshot::take(subject, self.peer, &mut self.folder) {
            Err(error) if error.kind() == ErrorKind::Unsupported => return Ok(None),
            snapshot => snapshot?,
        };
        reach.follow_all(&name, &views, &snapshot.bytes(&self.folder)?)?;
        let contents = snapshot.contents(layout);
        self.globals.push(snapshot);
        Ok(Some(Global { name, symbol, contents }))
    }

    /// Reads what has been reached, and what that leads to.
    fn read_allocations(&mut self, reach: &mut Reach) -> Result<Vec<Allocation>> {
        loop {
            while self.allocations.len() < reach.found.len() {
                self.read_next_allocation(reach)?;
            }
            let Some(position) = reach.next_unsearched() else { break };
            let (_, snapshot) = &self.allocations[position];
            reach.search(position, &snapshot.bytes(&self.folder)?)?;
        }
        let mut allocations = Vec::new();
        for (found, (number, snapshot)) in reach.found.values().zip(&self.allocations) {
            let held = &self.held.allocations[*number];
            let kind = match held.memory {
                wire::Memory::Device => Memory::Device,
                wire::Memory::Shared => Memory::Shared,
                wire::Memory::Host => Memory::Host,
                wire::Memory::Buffer => Memory::Buffer,
            };
            allocations.push(Allocation {
                name: found.name.clone(),
                kind,
                address: (kind != Memory::Buffer).then_some(Address(held.address)),
                has_pointers: found.has_pointers,
                outside_offsets: Vec::new(),
                contents: snapshot.contents(found.views.layout()),
            });
        }
        Ok(allocations)
    }

    fn read_next_allocation(&mut self, reach: &Reach) -> Result<()> {
        let position = self.allocations.len();
        let Some((&number, found)) = reach.found.get_index(position) else { return Ok(()) };
        // The name of a global may be anything, and so is no name for a file.
        let is_of_argument = found.name.chars().all(|c| c.is_ascii_digit() || c == '.');
        let subject = Subject {
            source: Source::Allocation { number: number as u64 },
            size: self.held.allocations[number].size,
            stem: if is_of_argument { format!("buffer-{}", found.name) } else { format!("allocation-{position}") },
            layout: &found.views.layout(),
            last: lock(&self.recorder.last_contents).get(&self.key(number)).copied(),
        };
        let snapshot = Snapshot::take(subject, self.peer, &mut self.folder).map_err(|error| match error.kind() {
            ErrorKind::Unsupported => error.within(format_args!("its buffer {} cannot be read", found.name)),
            _ => error,
        })?;
        self.allocations.push((number, snapshot));
        Ok(())
    }

    /// What tells an allocation from all others, in any launch.
    fn key(&self, number: usize) -> (u64, u64) {
        (self.held.process, self.held.allocations[number].address)
    }

    fn after(&mut self, launch: &mut Launch) -> Result<()> {
        for (allocation, (number, snapshot)) in launch.allocations.iter_mut().zip(&self.allocations) {
            let after = snapshot.take_after(self.peer, &mut self.folder)?;
            lock(&self.recorder.last_contents).insert(self.key(*number), after.digest);
            allocation.contents.after = Some(after.name);
        }
        for (global, snapshot) in launch.globals.iter_mut().zip(&self.globals) {
            global.contents.after = Some(snapshot.take_after(self.peer, &mut self.folder)?.name);
        }
        launch.outcome = Outcome::Finished;
        Ok(())
    }
}
