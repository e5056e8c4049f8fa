//! The child process that talks to drivers, so that a crash or an endless kernel costs only itself.
//!
//! Requests and replies cross a channel of their own. The child's standard output and
//! error go to a temporary file, where a kernel's `printf` cannot get into ours.

mod child;
mod execute;
mod guard;
mod parent;
mod snapshot;

pub use child::serve;
pub(super) use parent::Worker;

use imgtool_analysis::runtime::device::{Backend, Device};
use imgtool_base::sys::ipc::Channel;
use imgtool_device::driver::Attempt;
use imgtool_device::plan::{Plan, Program};
use serde::{Deserialize, Serialize};
use std::io::{self, BufWriter, Write};

/// The hidden subcommand that makes the binary call [`serve`].
pub const SUBCOMMAND: &str = "worker";

/// What the parent asks. Each has one reply, which is what the method of [`Worker`] with its name returns.
#[derive(Serialize, Deserialize)]
enum Request {
    Devices(Backend),
    Build(Box<Device>, Program),
    Load(String),
    Prepare(Plan),
    Launch,
    Findings,
    Snapshot,
    Reset,
    Repeat,
    HashBuffers,
    ReadBuffers,
}

/// What the child sends.
#[derive(Serialize, Deserialize)]
enum Message<T> {
    /// The percentage of a launch that is done. More messages follow.
    Progress(u8),
    Reply(Attempt<T>),
}

/// Writes a request or a reply, as MessagePack.
fn send(channel: &mut Channel, message: &impl Serialize) -> io::Result<()> {
    let mut writer = BufWriter::new(channel);
    rmp_serde::encode::write_named(&mut writer, message).map_err(io::Error::other)?;
    writer.flush()
}
