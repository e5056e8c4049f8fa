//! Recording one held launch. All that a replay needs is on disk before the kernel starts.

use super::code::{LaunchModules, without_paths};
use super::destination::folder_name;
use super::gaps::Gaps;
use super::memory::{Snapshot, Subject};
use super::peer::Peer;
use super::reach::{PointerSearch, Views};
use super::server::{Recorder, lock};
use super::store::Folder;
use super::variables::Variable;
use super::wait::{self, End, HostVisible};
use super::{Kept, arguments};
use imgtool_base::bail;
use imgtool_base::error::{Context, ErrorKind, Result};
use imgtool_device::argument::{MAX_BUFFER, MAX_DIMENSIONS};
use imgtool_device::pointees::Pointees;
use imgtool_device::range::{padded, reversed};
use imgtool_device::recording::Region;
use imgtool_device::recording::format::{
    self, Address, Allocation, Holder, Launch, MemoryKind, Outcome, RecordedGlobal,
};
use imgtool_wire as wire;
use imgtool_wire::{Freed, Source};

/// Writes a recording, or leaves nothing behind.
pub(super) fn record(recorder: &Recorder, held: &wire::Launch, freed: &[Freed], peer: &mut Peer) -> Result<Kept> {
    if held.global.contains(&0) {
        bail!(Unsupported, "its range is empty");
    }
    let code = LaunchModules::fetch(recorder, held, peer)?;
    let folder = recorder.store.new_folder(|number| recorder.output.join(folder_name(number, &held.kernel)))?;
    let mut capture = Capture { recorder, held, peer, folder, allocations: Vec::new(), globals: Vec::new() };
    match capture.before(&code, freed).and_then(|launch| capture.write(&launch).map(|()| launch)) {
        Ok(launch) => Ok(capture.finish(launch, &code)),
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
    /// In the order of the recording.
    allocations: Vec<Reached>,
    globals: Vec<Snapshot>,
}

/// An allocation that is being recorded.
struct Reached {
    /// Its position in the held launch.
    number: usize,
    snapshot: Snapshot,
    may_be_written: bool,
    may_be_polled: bool,
}

fn is_host_visible(allocation: &wire::Allocation) -> bool {
    matches!(allocation.memory, wire::Memory::Shared | wire::Memory::Host)
}

impl Capture<'_> {
    /// Lets the kernel run. What is on disk can be replayed already, so it stays whatever fails from here on.
    fn finish(mut self, mut launch: Launch, code: &LaunchModules) -> Kept {
        let mut lacks_only_results = false;
        match self.run(code) {
            End::ProgramEnded => {}
            End::LetGo(cause) => launch.cause = Some(cause),
            End::Failed(cause) => (launch.outcome, launch.cause) = (Outcome::Failed, Some(cause)),
            End::Finished => {
                let checkpoint = self.folder.checkpoint();
                match self.after(launch.clone()) {
                    Ok(finished) => launch = finished,
                    Err(error) => {
                        self.folder.roll_back(checkpoint);
                        launch.cause = Some(format!("its results were not recorded: {error}"));
                        lacks_only_results = true;
                    }
                }
            }
        }
        if launch.cause.is_some() {
            // If this fails, the file only lacks the cause.
            let _ = self.write(&launch);
        }
        let is_too_large = launch.contents().any(|contents| contents.size > MAX_BUFFER);
        let Launch { kernel, global, local, outcome, cause, gaps, .. } = launch;
        let Folder { number, path: folder, .. } = self.folder;
        Kept { number, folder, kernel, global, local, outcome, cause, lacks_only_results, is_too_large, gaps }
    }

    fn run(&mut self, code: &LaunchModules) -> End {
        let held = self.held;
        let reached = self.allocations.iter().map(|reached| (reached, &held.allocations[reached.number]));
        let visible: Vec<_> = reached.filter(|(_, allocation)| is_host_visible(allocation)).collect();
        let may_wait_for_host = || match code.spirv() {
            Some(_) => visible.iter().any(|(reached, _)| reached.may_be_polled),
            None => code.may_poll(visible.iter().map(|(_, allocation)| &allocation.memory)),
        };
        let memory = HostVisible { process: held.process, allocations: visible.iter().map(|&(_, it)| it).collect() };
        wait::launch(self.peer, self.recorder.options, &memory, may_wait_for_host)
    }

    fn write(&mut self, launch: &Launch) -> Result<()> {
        let mut text = serde_json::to_vec_pretty(launch).context(ErrorKind::Io, "cannot describe it")?;
        text.push(b'\n');
        self.folder.replace(format::FILE, &text)
    }

    fn before(&mut self, code: &LaunchModules, freed: &[Freed]) -> Result<Launch> {
        let held = self.held;
        let pointees = code.spirv().and_then(|modules| Pointees::of(&modules, &held.kernel).ok());
        let mut reach = PointerSearch::new(held, freed, pointees.as_ref());
        let arguments = arguments::describe(&held.arguments, code.params(), &mut reach)?;
        let mut globals = Vec::new();
        for variable in code.variables() {
            globals.extend(self.read_global(variable, &mut reach)?);
        }
        let allocations = self.read_allocations(&mut reach)?;
        let Gaps { lines: gaps, invalid_pointers, invalid_pointers_in_memory } = reach.gaps;
        let offset = held.offset.as_deref().filter(|offset| offset.iter().any(|&start| start != 0));
        // Level Zero does not distinguish a dimension of one work item from an absent dimension.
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
            invalid_pointers,
            invalid_pointers_in_memory,
            allocations,
            globals,
            modules: code.write(&mut self.folder)?,
            link_options: without_paths(&held.link_options),
        })
    }

    /// `None` for a variable that cannot be recorded. That is a gap, unless the kernel is known not to use it.
    fn read_global(&mut self, variable: &Variable, reach: &mut PointerSearch) -> Result<Option<RecordedGlobal>> {
        let name = variable.name();
        let mut views = Views::default();
        let mut is_used = None;
        if let Some(pointees) = reach.pointees
            && let Some(place) = pointees.global(&variable.key)
        {
            views.add(0, place, pointees);
            is_used = Some(pointees.may_access(place));
        }
        let layout = views.layout();
        let snapshot = match self.read_variable(variable, &layout) {
            Err(error) if error.kind() == ErrorKind::Unsupported => {
                // A compiler drops a variable that no kernel uses, and the image's properties still list it.
                let is_dropped = variable.symbol.is_none() && error.to_string() == wire::NO_SUCH_GLOBAL;
                if is_used.unwrap_or(!is_dropped) {
                    reach.gaps.add(format_args!("the global {name} cannot be read: {error}"));
                }
                return Ok(None);
            }
            snapshot => snapshot?,
        };
        reach.follow_all(&Holder::Global(name.clone()), &name, &views, &snapshot.bytes(&self.folder)?)?;
        let contents = snapshot.contents(layout);
        self.globals.push(snapshot);
        Ok(Some(RecordedGlobal { name, symbol: variable.key.clone(), contents }))
    }

    /// Most drivers know a device global by its unique id, and Intel's OpenCL driver for GPUs by its symbol.
    fn read_variable(&mut self, variable: &Variable, layout: &[Region]) -> Result<Snapshot> {
        if !variable.can_be_set {
            bail!(Unsupported, "it is no device global");
        }
        let mut read_as = |name: &String| {
            let (source, stem) = (Source::Global { name: name.clone() }, format!("global-{}", self.globals.len()));
            let subject = Subject { source, size: variable.size, stem, layout, last: None };
            Snapshot::take(subject, self.peer, &mut self.folder)
        };
        match (read_as(&variable.key), &variable.symbol) {
            (Err(error), Some(symbol)) if error.to_string() == wire::NO_SUCH_GLOBAL => read_as(symbol),
            (snapshot, _) => snapshot,
        }
    }

    /// Reads the allocations that have been reached, and then those that their pointers lead to.
    fn read_allocations(&mut self, reach: &mut PointerSearch) -> Result<Vec<Allocation>> {
        loop {
            while self.allocations.len() < reach.found.len() {
                self.read_next_allocation(reach)?;
            }
            let Some(position) = reach.next_unsearched() else { break };
            reach.search(position, &self.allocations[position].snapshot.bytes(&self.folder)?)?;
        }
        let mut allocations = Vec::new();
        for (found, reached) in reach.found.values().zip(&mut self.allocations) {
            // Only now have all the pointers to it been seen.
            (reached.may_be_written, reached.may_be_polled) = (found.may_be_written, found.may_be_polled);
            let held = &self.held.allocations[reached.number];
            let kind = match held.memory {
                wire::Memory::Device => MemoryKind::Device,
                wire::Memory::Shared => MemoryKind::Shared,
                wire::Memory::Host => MemoryKind::Host,
                wire::Memory::Buffer => MemoryKind::Buffer,
            };
            allocations.push(Allocation {
                name: found.name.clone(),
                kind,
                address: (kind != MemoryKind::Buffer).then_some(Address(held.address)),
                has_pointers: found.has_pointers,
                outside_offsets: found.outside_offsets.iter().copied().collect(),
                contents: reached.snapshot.contents(found.views.layout()),
            });
        }
        Ok(allocations)
    }

    fn read_next_allocation(&mut self, reach: &PointerSearch) -> Result<()> {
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
        self.allocations.push(Reached { number, snapshot, may_be_written: true, may_be_polled: false });
        Ok(())
    }

    /// The key that identifies an allocation across launches.
    fn key(&self, number: usize) -> (u64, u64) {
        (self.held.process, self.held.allocations[number].address)
    }

    /// Adds the results, and writes the launch as finished.
    fn after(&mut self, mut launch: Launch) -> Result<Launch> {
        for (allocation, reached) in launch.allocations.iter_mut().zip(&self.allocations) {
            let Reached { number, snapshot, may_be_written, .. } = reached;
            let after = snapshot.take_after(self.peer, &mut self.folder)?;
            lock(&self.recorder.last_contents).insert(self.key(*number), after.digest);
            // The layer cannot hold back a thread that writes to memory without calling the driver.
            let has_changed = after.digest != snapshot.before.digest;
            let is_exposed = is_host_visible(&self.held.allocations[*number]);
            if has_changed
                && (!may_be_written || (is_exposed && !snapshot.is_still(&after, self.peer, &self.folder)?))
            {
                launch.gaps.push(format!("the host wrote to buffer {} during the launch", allocation.name));
            }
            allocation.contents.after = Some(after.name);
        }
        for (global, snapshot) in launch.globals.iter_mut().zip(&self.globals) {
            global.contents.after = Some(snapshot.take_after(self.peer, &mut self.folder)?.name);
        }
        launch.outcome = Outcome::Finished;
        self.write(&launch)?;
        Ok(launch)
    }
}
