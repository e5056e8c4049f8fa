//! imgtool's side of the conversation about a held launch.

use imgtool_base::bail;
use imgtool_base::error::{Context, ErrorKind, Result};
use imgtool_images::model::signature::{Param, ParamKind};
use imgtool_wire as wire;
use imgtool_wire::{Ending, Order, Parameter, Source, Wire};
use std::io::{BufReader, Read};
use std::os::unix::net::UnixStream;
use std::time::Duration;

const GONE: &str = "the program has ended";

/// A thread of the program, which waits for orders until this is dropped.
pub(super) struct Peer(pub BufReader<UnixStream>);

impl Peer {
    /// Hands the contents of `source` to `take`, piece by piece.
    ///
    /// The driver's refusal is an error of the kind `Unsupported`. After any other, no more can be asked.
    pub(super) fn read(&mut self, source: Source, size: u64, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        wire::send(self.0.get_ref(), &Order::Read { source, size }).context(ErrorKind::Io, GONE)?;
        let mut buffer = vec![0; size.min(wire::PIECE) as usize];
        for offset in (0..size).step_by(wire::PIECE as usize) {
            if let Some(cause) = Option::<String>::get(&mut self.0).context(ErrorKind::Io, GONE)? {
                bail!(Unsupported, "{cause}");
            }
            let piece = &mut buffer[..(size - offset).min(wire::PIECE) as usize];
            self.0.read_exact(piece).context(ErrorKind::Io, GONE)?;
            take(piece)?;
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
            wire::send(self.0.get_ref(), &Order::Parameters { parameters: params.iter().map(on_the_wire).collect() });
    }

    /// Lets the kernel run. `None` if the program has ended.
    pub(super) fn launch(&mut self) -> Option<()> {
        wire::send(self.0.get_ref(), &Order::Launch).ok()
    }

    /// Waits for the kernel. `None` if the program does not live to tell what came of it.
    pub(super) fn wait(&mut self, timeout: Duration) -> Option<Ending> {
        let milliseconds = u64::try_from(timeout.as_millis()).unwrap_or(u64::MAX);
        wire::send(self.0.get_ref(), &Order::Wait { milliseconds }).ok()?;
        Ending::get(&mut self.0).ok()
    }
}
