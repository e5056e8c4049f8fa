//! Communication between imgtool and the processes that it starts.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::process::{Child, Command};
use std::time::Duration;

/// One end of a two-way connection between a process and its child.
pub struct Channel(UnixStream);

impl Channel {
    /// Starts a child, which finds its end with [`Channel::to_parent`].
    pub fn spawn(command: &mut Command) -> io::Result<(Channel, Child)> {
        let (ours, theirs) = UnixStream::pair()?;
        Ok((Channel(ours), command.stdin(OwnedFd::from(theirs)).spawn()?))
    }

    /// The child's end of [`Channel::spawn`], which is its standard input.
    pub fn to_parent() -> io::Result<Channel> {
        let stdin = io::stdin().as_fd().try_clone_to_owned()?;
        Ok(Channel(stdin.into()))
    }

    pub fn try_clone(&self) -> io::Result<Channel> {
        self.0.try_clone().map(Channel)
    }

    /// Makes a read that waits longer than this fail, with an error that [`is_timeout`].
    pub fn set_read_timeout(&self, timeout: Duration) -> io::Result<()> {
        self.0.set_read_timeout(Some(timeout))
    }
}

impl Read for Channel {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl Write for Channel {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        self.0.write(data)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Whether a read of a [`Channel`] failed because its time was up.
pub fn is_timeout(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut)
}

/// Makes a listener refuse connections, and its `accept` fail.
pub fn stop_listening(listener: &UnixListener) -> io::Result<()> {
    UnixStream::from(listener.as_fd().try_clone_to_owned()?).shutdown(std::net::Shutdown::Both)
}

/// Reads from a file that a child writes, without moving the position that the two share.
pub fn read_shared(file: &File, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
    file.read_exact_at(buffer, offset)
}

/// A named pipe, open for reading what any number of processes write to it.
pub struct Fifo {
    pub reader: File,
    /// A write end. Until it is dropped, the reader does not see the end of the file, even while no other process has
    /// the pipe open.
    pub keeper: File,
}

impl Fifo {
    /// The size in bytes that the pipe is given where the system allows.
    pub const CAPACITY: usize = 1 << 20;

    /// Makes a named pipe that only this user can open.
    pub fn create(path: &Path) -> io::Result<()> {
        Ok(rustix::fs::mkfifoat(rustix::fs::CWD, path, rustix::fs::Mode::RWXU)?)
    }

    pub fn open(path: &Path) -> io::Result<Fifo> {
        // Opening just one end would wait for the other.
        let keeper = File::options().read(true).write(true).open(path)?;
        #[cfg(target_os = "linux")]
        let _ = rustix::pipe::fcntl_setpipe_size(&keeper, Fifo::CAPACITY);
        Ok(Fifo { reader: File::open(path)?, keeper })
    }
}
