//! Waiting for a recorded kernel, but not for one that is itself waiting for the program.

use super::Options;
use super::peer::Peer;
use imgtool_base::sys::procfs;
use imgtool_wire as wire;
use imgtool_wire::LaunchStatus;
use std::hash::BuildHasher;
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

/// Most kernels end within this time, and so are never checked for polling.
const FIRST_WAIT: Duration = Duration::from_millis(100);

/// The outcome of waiting for a launch.
pub(super) enum End {
    Finished,
    Failed(String),
    /// The program goes on without it, for this reason.
    LetGo(String),
    ProgramEnded,
}

/// The memory of a launch that the host can write while the kernel runs.
pub(super) struct HostVisible<'l> {
    pub process: u64,
    pub allocations: Vec<&'l wire::Allocation>,
}

/// `may_wait_for_host` is asked only of a slow kernel.
pub(super) fn launch(
    peer: &mut Peer,
    options: &Options,
    memory: &HostVisible,
    may_wait_for_host: impl Fn() -> bool,
) -> End {
    if peer.launch().is_none() {
        return End::ProgramEnded;
    }
    let start = Instant::now();
    let mut next_wait = FIRST_WAIT;
    let mut last_hash = None;
    loop {
        let left = options.timeout.saturating_sub(start.elapsed());
        match peer.wait(next_wait.min(left)) {
            None => return End::ProgramEnded,
            Some(LaunchStatus::Finished) => return End::Finished,
            Some(LaunchStatus::Failed { cause }) => return End::Failed(cause),
            Some(LaunchStatus::Unknown { cause }) => return End::LetGo(cause),
            Some(LaunchStatus::Running) => {}
        }
        if left <= next_wait {
            let seconds = options.timeout.as_secs_f64();
            return End::LetGo(format!("it was still running after {seconds} s, the --timeout of `record`"));
        }
        if last_hash.is_none() && !may_wait_for_host() {
            next_wait = Duration::MAX;
            continue;
        }
        let hash = Some(memory.hash());
        if hash == last_hash {
            let seconds = options.poll_timeout.as_secs_f64();
            return End::LetGo(format!(
                "it seems to wait for the host: it polls the host's memory, and had changed none for {seconds} s, \
                 the --poll-timeout of `record`"
            ));
        }
        (last_hash, next_wait) = (hash, options.poll_timeout);
    }
}

impl HostVisible<'_> {
    /// The queue is busy, so this reads past the driver. What cannot be read counts as unchanged.
    fn hash(&self) -> u64 {
        let mut hash = 0;
        let Some(memory) = procfs::memory(self.process) else { return hash };
        let mut buffer = vec![0; wire::CHUNK_SIZE as usize];
        for allocation in &self.allocations {
            for offset in (0..allocation.size).step_by(buffer.len()) {
                let chunk = &mut buffer[..(allocation.size - offset).min(wire::CHUNK_SIZE) as usize];
                if memory.read_exact_at(chunk, allocation.address.wrapping_add(offset)).is_ok() {
                    hash = foldhash::quality::FixedState::with_seed(hash).hash_one(chunk);
                }
            }
        }
        hash
    }
}
