//! Records one launch while the layer holds it back. All that a replay needs is on disk before the kernel starts.

use super::arguments;
use super::code::{LaunchModules, ModuleCache, without_paths};
use super::connection::{HostMemory, LayerConnection};
use super::destination::folder_name;
use super::options::Options;
use super::pack::{Pack, PackedAllocation};
use super::reachability::{Gaps, PointerSearch, ReachedAllocation, TypedRanges};
use super::snapshot::{NpyArray, Snapshot};
use super::store::{BLOCK, Digest, LaunchFolder, Store, lock};
use super::variables::Variable;
use crate::report::RecordedLaunch;
use imgtool_base::{Context, ErrorKind, Result, bail, names};
use imgtool_device::argument::{MAX_BUFFER, MAX_DIMENSIONS};
use imgtool_device::pointees::Pointees;
use imgtool_device::recording::Region;
use imgtool_device::recording::format::{
    self, Address, Allocation, Contents, Launch, MemoryKind, MemoryName, Outcome, RecordedGlobal,
};
use imgtool_device::{padded, reversed};
use imgtool_wire as wire;
use imgtool_wire::{FreedRange, LaunchEnd, NdRange, ReadSource};
use std::collections::{HashMap, HashSet};
use std::sync::Mutex;

/// The state that the recordings of all launches share.
pub(super) struct Recorder<'o> {
    pub options: &'o Options,
    pub store: Store,
    pub modules: ModuleCache,
    /// The contents of each allocation after the last recorded launch, by process and address.
    pub last_contents: Mutex<HashMap<(u64, u64), Digest>>,
}

/// Writes a recording. If that fails, no file is left behind.
pub(super) fn record(
    recorder: &Recorder,
    held: &wire::Launch,
    freed: &[FreedRange],
    connection: &mut LayerConnection,
) -> Result<RecordedLaunch> {
    if held.range.global.contains(&0) {
        bail!(Unsupported, "its range is empty");
    }
    let code = recorder.modules.fetch(held, connection)?;
    let folder = recorder.store.new_folder(|number| folder_name(number, &held.kernel))?;
    let pack = Pack::new(&held.allocations);
    let mut capture =
        Capture { recorder, held, connection, folder, pack, allocations: Vec::new(), globals: Vec::new() };
    match capture.save_inputs(&code, freed).and_then(|launch| capture.write(&launch).map(|()| launch)) {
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
    connection: &'a mut LayerConnection,
    folder: LaunchFolder<'a>,
    pack: Pack<'a>,
    /// These are in the same order as in the recording.
    allocations: Vec<CapturedAllocation>,
    globals: Vec<Snapshot>,
}

struct CapturedAllocation {
    /// The index into the allocations of the held launch.
    index: usize,
    storage: SavedContents,
    may_be_written: bool,
    may_be_polled: bool,
}

/// Where the contents of an allocation are saved.
enum SavedContents {
    File(Snapshot),
    Pack(PackedAllocation),
}

fn is_host_visible(allocation: &wire::Allocation) -> bool {
    matches!(allocation.kind, wire::MemoryKind::Shared | wire::MemoryKind::Host)
}

impl Capture<'_> {
    /// Lets the kernel run. The files on disk can already be replayed, so they are kept even if a later step fails.
    fn finish(mut self, mut launch: Launch, code: &LaunchModules) -> RecordedLaunch {
        let mut has_lost_results = false;
        match self.run(code) {
            None => {}
            Some(LaunchEnd::Unknown { cause }) => launch.cause = Some(cause),
            Some(LaunchEnd::Failed { cause }) => (launch.outcome, launch.cause) = (Outcome::Failed, Some(cause)),
            Some(LaunchEnd::Finished) => {
                let checkpoint = self.folder.checkpoint();
                match self.save_results(launch.clone()) {
                    Ok(finished) => launch = finished,
                    Err(error) => {
                        self.folder.roll_back(checkpoint);
                        launch.cause = Some(format!("its results were not recorded: {error}"));
                        has_lost_results = true;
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
        let LaunchFolder { number, path, .. } = self.folder;
        RecordedLaunch { number, path, kernel, global, local, outcome, cause, has_lost_results, is_too_large, gaps }
    }

    /// Returns `None` if the program ends during the launch.
    fn run(&mut self, code: &LaunchModules) -> Option<LaunchEnd> {
        let mut memory = HostMemory { process: self.held.process, allocations: Vec::new() };
        let mut may_be_polled = false;
        for captured in &self.allocations {
            let allocation = &self.held.allocations[captured.index];
            if is_host_visible(allocation) {
                memory.allocations.push(allocation);
                may_be_polled |= captured.may_be_polled;
            }
        }
        let may_poll = || if code.spirv().is_some() { may_be_polled } else { code.may_poll(&memory.allocations) };
        self.connection.launch_and_wait(self.recorder.options, &memory, may_poll)
    }

    fn write(&mut self, launch: &Launch) -> Result<()> {
        let mut text = serde_json::to_vec_pretty(launch).context(ErrorKind::Io, "cannot describe it")?;
        text.push(b'\n');
        self.folder.replace(format::FILE, &text)
    }

    fn save_inputs(&mut self, code: &LaunchModules, freed: &[FreedRange]) -> Result<Launch> {
        let held = self.held;
        let pointees = code.spirv().and_then(|modules| Pointees::of(&modules, &held.kernel).ok());
        let mut search = PointerSearch::new(held, freed, pointees.as_ref());
        let arguments = arguments::describe(&held.arguments, code.params(), &mut search)?;
        let mut globals = Vec::new();
        for variable in code.variables() {
            globals.extend(self.read_global(variable, &mut search)?);
        }
        let allocations = self.read_allocations(&mut search)?;
        let Gaps { lines: gaps, invalid_pointers, invalid_pointers_in_memory } = search.gaps;
        let NdRange { global, local, offset } = &held.range;
        let offset = offset.as_deref().filter(|offset| offset.iter().any(|&start| start != 0));
        // Level Zero does not distinguish a dimension of one work item from an absent dimension.
        let dimensions = global.len().max(code.required_dimensions()).min(MAX_DIMENSIONS);
        let in_sycl_order = |sizes: &[u64], filler| reversed(&padded(sizes, filler)[..dimensions]);
        Ok(Launch {
            schema: format::SCHEMA,
            kernel: held.kernel.clone(),
            device: held.device.clone(),
            global: in_sycl_order(global, 1),
            local: local.as_deref().map(|local| in_sycl_order(local, 1)),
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

    /// Returns `None` for a variable that cannot be recorded. That is a gap, unless the kernel is known not to use it.
    fn read_global(&mut self, variable: &Variable, search: &mut PointerSearch) -> Result<Option<RecordedGlobal>> {
        let name = names::demangle(names::without_unique_id(&variable.key));
        let mut ranges = TypedRanges::default();
        let mut is_used = None;
        if let Some(pointees) = search.pointees
            && let Some(pointee) = pointees.global(&variable.key)
        {
            ranges.add(0, pointee, pointees);
            is_used = Some(pointees.may_access(pointee));
        }
        let layout = ranges.layout();
        let snapshot = match self.read_variable(variable, &layout) {
            Err(error) if error.kind() == ErrorKind::Unsupported => {
                // The compiler drops a variable that no kernel uses, but the image's properties still list it.
                let is_dropped = variable.symbol.is_none() && error.to_string() == wire::NO_SUCH_GLOBAL;
                if is_used.unwrap_or(!is_dropped) {
                    search.gaps.add(format_args!("the global {name} cannot be read: {error}"));
                }
                return Ok(None);
            }
            snapshot => snapshot?,
        };
        search.follow_pointers_in(&MemoryName::Global(name.clone()), &name, &ranges, &snapshot.bytes(&self.folder)?)?;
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
            let (source, stem) = (ReadSource::Global { name: name.clone() }, format!("global-{}", self.globals.len()));
            NpyArray::new(source, variable.size, stem, layout)?.snapshot(None, self.connection, &mut self.folder)
        };
        match (read_as(&variable.key), &variable.symbol) {
            (Err(error), Some(symbol)) if error.to_string() == wire::NO_SUCH_GLOBAL => read_as(symbol),
            (snapshot, _) => snapshot,
        }
    }

    /// Reads the allocations that have been reached, and then those that their pointers lead to.
    fn read_allocations(&mut self, search: &mut PointerSearch) -> Result<Vec<Allocation>> {
        loop {
            self.check_room(search)?;
            while self.allocations.len() < search.reached.len() {
                self.read_next_allocation(search)?;
            }
            let Some(position) = search.unsearched.pop_front() else { break };
            match &self.allocations[position].storage {
                SavedContents::File(snapshot) => search.search(position, &snapshot.bytes(&self.folder)?)?,
                SavedContents::Pack(member) => search.search(position, self.pack.before(member))?,
            }
        }
        let pack_file = self.pack.save_before(&mut self.folder)?;
        let mut allocations = Vec::new();
        for (reached, captured) in search.reached.values().zip(&mut self.allocations) {
            // These are final only now that every pointer to the allocation has been seen.
            (captured.may_be_written, captured.may_be_polled) = (reached.may_be_written, reached.may_be_polled);
            let held = &self.held.allocations[captured.index];
            let kind = match held.kind {
                wire::MemoryKind::Device => MemoryKind::Device,
                wire::MemoryKind::Shared => MemoryKind::Shared,
                wire::MemoryKind::Host => MemoryKind::Host,
                wire::MemoryKind::Buffer => MemoryKind::Buffer,
            };
            let layout = reached.ranges.layout();
            let contents = match &captured.storage {
                SavedContents::File(snapshot) => snapshot.contents(layout),
                SavedContents::Pack(member) => {
                    let at = Some(member.bytes.start as u64);
                    Contents { size: held.size, before: pack_file.clone(), after: None, at, layout }
                }
            };
            allocations.push(Allocation {
                name: reached.name.clone(),
                kind,
                address: (kind != MemoryKind::Buffer).then_some(Address(held.address)),
                has_pointers: reached.has_pointers,
                outside_offsets: reached.outside_offsets.iter().copied().collect(),
                contents,
            });
        }
        Ok(allocations)
    }

    /// Refuses the allocations that are about to be read, if they cannot fit. Writing them would take seconds.
    fn check_room(&mut self, search: &PointerSearch) -> Result<()> {
        let Recorder { store, last_contents, .. } = self.recorder;
        let mut unread: Vec<usize> = search.reached.keys().skip(self.allocations.len()).copied().collect();
        if store.may_reflink() {
            unread.retain(|&index| !lock(last_contents).contains_key(&self.key(index)));
        }
        let size_of = |index: usize| self.held.allocations[index].size;
        if store.check_room(unread.iter().map(|&index| size_of(index)).fold(0, u64::saturating_add)).is_ok() {
            return Ok(());
        }
        // Equal contents are stored once, so only those count whose size or first bytes differ from all before.
        let (mut distinct, mut needed) = (HashSet::new(), 0u64);
        for index in unread {
            let size = size_of(index);
            let start = self.connection.read_whole(ReadSource::Allocation { index }, size.min(BLOCK))?;
            if distinct.insert((size, start)) {
                needed = needed.saturating_add(size);
                store.check_room(needed)?;
            }
        }
        Ok(())
    }

    fn read_next_allocation(&mut self, search: &PointerSearch) -> Result<()> {
        let position = self.allocations.len();
        let Some((&index, reached)) = search.reached.get_index(position) else { return Ok(()) };
        let storage = if self.pack.takes(position, index) {
            self.pack.add(index, self.connection).map(SavedContents::Pack)
        } else {
            self.save_in_file(position, index, reached).map(SavedContents::File)
        };
        let storage = storage.map_err(|error| match error.kind() {
            ErrorKind::Unsupported => error.within(format_args!("its buffer {} cannot be read", reached.name)),
            _ => error,
        })?;
        self.allocations.push(CapturedAllocation { index, storage, may_be_written: true, may_be_polled: false });
        Ok(())
    }

    fn save_in_file(&mut self, position: usize, index: usize, reached: &ReachedAllocation) -> Result<Snapshot> {
        // A global's name can contain any character, so it is not used in a file name.
        let is_from_argument = reached.name.chars().all(|c| c.is_ascii_digit() || c == '.');
        let stem = if is_from_argument { format!("buffer-{}", reached.name) } else { format!("allocation-{position}") };
        let size = self.held.allocations[index].size;
        let array = NpyArray::new(ReadSource::Allocation { index }, size, stem, &reached.ranges.layout())?;
        let last = lock(&self.recorder.last_contents).get(&self.key(index)).copied();
        array.snapshot(last, self.connection, &mut self.folder)
    }

    /// The key that identifies an allocation across launches.
    fn key(&self, index: usize) -> (u64, u64) {
        (self.held.process, self.held.allocations[index].address)
    }

    /// Adds the results, and writes the launch as finished.
    fn save_results(&mut self, mut launch: Launch) -> Result<Launch> {
        let packed = self.pack.save_after(self.connection, &mut self.folder)?;
        for (allocation, captured) in launch.allocations.iter_mut().zip(&self.allocations) {
            // The layer cannot hold back a thread that writes to memory without calling the driver.
            let is_visible_to_host = is_host_visible(&self.held.allocations[captured.index]);
            let (file, has_host_written) = match &captured.storage {
                SavedContents::File(snapshot) => {
                    let after = snapshot.take_after(self.connection, &mut self.folder)?;
                    lock(&self.recorder.last_contents).insert(self.key(captured.index), after.digest);
                    let has_host_written = after.digest != snapshot.before.digest
                        && (!captured.may_be_written
                            || is_visible_to_host
                                && !snapshot.is_unchanged_since(&after, self.connection, &self.folder)?);
                    (after.name, has_host_written)
                }
                SavedContents::Pack(member) => {
                    let has_host_written = self.pack.has_changed(member, &packed)
                        && (!captured.may_be_written || is_visible_to_host && packed.is_still_changing(member));
                    (packed.file.clone(), has_host_written)
                }
            };
            if has_host_written {
                launch.gaps.push(format!("the host wrote to buffer {} during the launch", allocation.name));
            }
            allocation.contents.after = Some(file);
        }
        for (global, snapshot) in launch.globals.iter_mut().zip(&self.globals) {
            global.contents.after = Some(snapshot.take_after(self.connection, &mut self.folder)?.name);
        }
        launch.outcome = Outcome::Finished;
        self.write(&launch)?;
        Ok(launch)
    }
}
