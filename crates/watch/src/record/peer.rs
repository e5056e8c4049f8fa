//! imgtool's side of the conversation about a held launch.

use imgtool_base::bail;
use imgtool_base::error::{Context, ErrorKind, Result};
use imgtool_images::model::signature::{Param, ParamKind};
use imgtool_wire as wire;
use imgtool_wire::{Command, LaunchStatus, Parameter, Source};
use std::io::{BufReader, Read};
use std::os::unix::net::UnixStream;
use std::time::Duration;

const GONE: &str = "the program has ended";

/// A thread of the program, which waits for commands until this is dropped.
pub(super) struct Peer(pub BufReader<UnixStream>);

impl Peer {
    /// Hands the contents of `source` to `take`, chunk by chunk.
    ///
    /// The driver's refusal is an error of the kind `Unsupported`. After any other, no more can be asked.
    pub(super) fn read(&mut self, source: Source, size: u64, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        wire::send(self.0.get_ref(), &Command::Read { source, size }).context(ErrorKind::Io, GONE)?;
        let mut buffer = vec![0; size.min(wire::CHUNK_SIZE) as usize];
        for offset in (0..size).step_by(wire::CHUNK_SIZE as usize) {
            if let Some(cause) = wire::receive::<Option<String>>(&mut self.0).context(ErrorKind::Io, GONE)? {
                bail!(Unsupported, "{cause}");
            }
            let chunk = &mut buffer[..(size - offset).min(wire::CHUNK_SIZE) as usize];
            self.0.read_exact(chunk).context(ErrorKind::Io, GONE)?;
            take(chunk)?;
        }
        Ok(())
    }

    /// Answers a question about a kernel's parameters.
    pub(crate) fn tell_parameters(&mut self, params: &[Param]) {
        let on_the_wire = |param: &Param| match param.kind {
            ParamKind::Local => Parameter::Local,
            _ => Parameter::Value { size: param.size },
        };
        let _ =
            wire::send(self.0.get_ref(), &Command::Parameters { parameters: params.iter().map(on_the_wire).collect() });
    }

    /// Lets the kernel run. `None` if the program has ended.
    pub(super) fn launch(&mut self) -> Option<()> {
        wire::send(self.0.get_ref(), &Command::Launch).ok()
    }

    /// Waits for the kernel. `None` if the program ends before it reports the outcome.
    pub(super) fn wait(&mut self, timeout: Duration) -> Option<LaunchStatus> {
        let milliseconds = u64::try_from(timeout.as_millis()).unwrap_or(u64::MAX);
        wire::send(self.0.get_ref(), &Command::Wait { milliseconds }).ok()?;
        wire::receive(&mut self.0).ok()
    }
}
