//! Sends commands to the layer about a launch that it is holding back.

use super::options::Options;
use imgtool_base::sys::procfs;
use imgtool_base::{Context, ErrorKind, Result, bail};
use imgtool_wire as wire;
use imgtool_wire::{Command, LaunchEnd, ReadSource};
use std::hash::BuildHasher;
use std::io::{BufReader, BufWriter, Read, Write};
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

const PROGRAM_ENDED: &str = "the program has ended";
/// A chunk is received in pieces, each of which stays in the cache until it has been hashed and written.
const PIECE_SIZE: u64 = wire::CHUNK_SIZE / 4;
/// Most kernels end within this time, and so are never checked for polling.
const FIRST_WAIT: Duration = Duration::from_millis(100);

/// The connection to one thread of the program. That thread waits for commands until this is dropped.
pub(super) struct LayerConnection(pub BufReader<UnixStream>);

impl LayerConnection {
    /// Passes the contents of `source` to `consume`, one piece at a time.
    ///
    /// If the driver refuses, the error's kind is `Unsupported`. After any other error, the connection is unusable.
    pub(super) fn read(
        &mut self,
        source: ReadSource,
        size: u64,
        consume: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        wire::send(self.0.get_ref(), &Command::Read { source, size }).context(ErrorKind::Io, PROGRAM_ENDED)?;
        self.receive_contents(size, consume)
    }

    pub(super) fn read_whole(&mut self, source: ReadSource, size: u64) -> Result<Vec<u8>> {
        wire::send(self.0.get_ref(), &Command::Read { source, size }).context(ErrorKind::Io, PROGRAM_ENDED)?;
        self.receive_whole(size)
    }

    /// Reads some of the held launch's `allocations` in one round trip. The driver may refuse each of them separately.
    pub(super) fn read_allocations(
        &mut self,
        indexes: &[usize],
        allocations: &[wire::Allocation],
    ) -> Result<Vec<Result<Vec<u8>>>> {
        let mut commands = BufWriter::new(self.0.get_ref());
        for &index in indexes {
            let command = Command::Read { source: ReadSource::Allocation { index }, size: allocations[index].size };
            wire::send(&mut commands, &command).context(ErrorKind::Io, PROGRAM_ENDED)?;
        }
        commands.flush().context(ErrorKind::Io, PROGRAM_ENDED)?;
        drop(commands);

        let mut all = Vec::new();
        for &index in indexes {
            match self.receive_whole(allocations[index].size) {
                Err(error) if error.kind() != ErrorKind::Unsupported => return Err(error),
                contents => all.push(contents),
            }
        }
        Ok(all)
    }

    fn receive_whole(&mut self, size: u64) -> Result<Vec<u8>> {
        let mut contents = Vec::new();
        self.receive_contents(size, |chunk| {
            contents.extend_from_slice(chunk);
            Ok(())
        })?;
        Ok(contents)
    }

    fn receive_contents(&mut self, size: u64, mut consume: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut buffer = vec![0; size.min(PIECE_SIZE) as usize];
        for offset in (0..size).step_by(PIECE_SIZE as usize) {
            if offset.is_multiple_of(wire::CHUNK_SIZE)
                && let Some(cause) =
                    wire::receive::<Option<String>>(&mut self.0).context(ErrorKind::Io, PROGRAM_ENDED)?
            {
                bail!(Unsupported, "{cause}");
            }
            let piece = &mut buffer[..(size - offset).min(PIECE_SIZE) as usize];
            self.0.read_exact(piece).context(ErrorKind::Io, PROGRAM_ENDED)?;
            consume(piece)?;
        }
        Ok(())
    }

    /// Lets the kernel run and waits for it, unless it seems to be waiting for the program in turn. Returns `None` if
    /// the program ends first. `may_poll` is called only for a slow kernel, since it can be expensive.
    pub(super) fn launch_and_wait(
        &mut self,
        options: &Options,
        memory: &HostMemory,
        may_poll: impl Fn() -> bool,
    ) -> Option<LaunchEnd> {
        wire::send(self.0.get_ref(), &Command::Launch).ok()?;
        let start = Instant::now();
        let mut next_wait = FIRST_WAIT;
        let mut last_hash = None;
        loop {
            let left = options.timeout.saturating_sub(start.elapsed());
            wire::send(self.0.get_ref(), &Command::Wait { timeout: next_wait.min(left) }).ok()?;
            if let Some(end) = wire::receive(&mut self.0).ok()? {
                return Some(end);
            }
            if left <= next_wait {
                let seconds = options.timeout.as_secs_f64();
                let cause = format!("it was still running after {seconds} s, the --timeout of `record`");
                return Some(LaunchEnd::Unknown { cause });
            }
            if last_hash.is_none() && !may_poll() {
                next_wait = Duration::MAX;
                continue;
            }
            let hash = Some(memory.hash());
            if hash == last_hash {
                let seconds = options.poll_timeout.as_secs_f64();
                let cause = format!(
                    "it seems to wait for the host: it polls the host's memory, and had changed none for {seconds} s, \
                     the --poll-timeout of `record`"
                );
                return Some(LaunchEnd::Unknown { cause });
            }
            (last_hash, next_wait) = (hash, options.poll_timeout);
        }
    }
}

/// The allocations of a launch that the host can write while the kernel runs.
pub(super) struct HostMemory<'l> {
    pub process: u64,
    pub allocations: Vec<&'l wire::Allocation>,
}

impl HostMemory<'_> {
    /// The queue is busy, so this reads the process's memory directly. Unreadable memory counts as unchanged.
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
