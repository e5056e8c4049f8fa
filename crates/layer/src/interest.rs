//! Counting the launches of a kernel, in all processes together, to find those that are to be kept.

use crate::{exchange, journal};
use imgtool_wire as wire;
use imgtool_wire::{Entry, Wanted};
use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::fs::File;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;

const PROT_READ_WRITE: c_int = 3;
const MAP_SHARED: c_int = 1;
const MAP_FAILED: usize = usize::MAX;

unsafe extern "C" {
    fn mmap(
        address: *mut c_void,
        size: usize,
        protection: c_int,
        flags: c_int,
        file: c_int,
        offset: i64,
    ) -> *mut c_void;
}

/// A kernel's name, and what imgtool wants of it. It is asked at the first launch.
pub(crate) struct Interest {
    pub kernel: String,
    wanted: OnceLock<Option<Wanted>>,
    /// What the journal knows it by.
    id: OnceLock<u64>,
}

impl Interest {
    /// The one for this name. Some programs make a kernel object for each launch.
    pub(crate) fn of(kernel: &str) -> &'static Interest {
        static ALL: Mutex<BTreeMap<&str, &Interest>> = Mutex::new(BTreeMap::new());

        let mut all = ALL.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = all.get(kernel) {
            return known;
        }
        let new =
            Box::leak(Box::new(Interest { kernel: kernel.to_owned(), wanted: OnceLock::new(), id: OnceLock::new() }));
        all.insert(&new.kernel, new);
        new
    }

    /// Notes a launch in the journal.
    pub(crate) fn note_launch(&self, journal: &File, global: Vec<u64>, local: Option<Vec<u64>>) {
        let id = *self.id.get_or_init(|| {
            let id = BuildHasherDefault::<DefaultHasher>::default().hash_one(&self.kernel);
            journal::write(journal, &Entry::Kernel { id, name: self.kernel.clone() });
            id
        });
        journal::write(journal, &Entry::Launch { id, global, local });
    }

    fn wanted(&self) -> Option<&Wanted> {
        self.wanted.get_or_init(|| exchange::wanted(&self.kernel)).as_ref()
    }

    /// Whether any of its launches are to be kept.
    pub(crate) fn is_wanted(&self) -> bool {
        self.wanted().is_some()
    }

    /// Whether a launch that is still to come may be kept.
    pub(crate) fn may_keep_more(&self) -> bool {
        let Some(wanted) = self.wanted() else { return false };
        let so_far = counters().get(wanted.counter as usize).map(|counter| counter.load(Ordering::Relaxed));
        so_far.is_some_and(|so_far| so_far.saturating_sub(wanted.skip) < wanted.count)
    }

    /// Counts a launch. If it is to be kept, returns how long the device may be waited for.
    pub(crate) fn count_launch(&self) -> Option<Duration> {
        let wanted = self.wanted()?;
        let earlier = counters().get(wanted.counter as usize)?.fetch_add(1, Ordering::Relaxed);
        let is_kept = earlier.checked_sub(wanted.skip)? < wanted.count;
        is_kept.then_some(Duration::from_millis(wanted.timeout))
    }
}

fn counters() -> &'static [AtomicU64] {
    static COUNTERS: OnceLock<&[AtomicU64]> = OnceLock::new();
    COUNTERS.get_or_init(|| map_counters().unwrap_or_default())
}

fn map_counters() -> Option<&'static [AtomicU64]> {
    let file = File::options().read(true).write(true).open(exchange::folder()?.join(wire::COUNTERS_FILE)).ok()?;
    let size = wire::COUNTERS * size_of::<u64>();
    // SAFETY: a new mapping at a place of the system's choice disturbs no other.
    let start = unsafe { mmap(std::ptr::null_mut(), size, PROT_READ_WRITE, MAP_SHARED, file.as_raw_fd(), 0) };
    if start.addr() == MAP_FAILED {
        return None;
    }
    // SAFETY: the file has that size, the mapping is never removed, and every process changes it atomically.
    Some(unsafe { std::slice::from_raw_parts(start.cast(), wire::COUNTERS) })
}
