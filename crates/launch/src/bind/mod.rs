//! Matching typed arguments to a kernel's parameters.

mod conform;
mod piece;
mod value;

pub(crate) use piece::is_unused;
pub(crate) use value::plain_bytes;

use super::interface::{Interface, Provenance, Reading};
use crate::diagnostic::Diagnostic;
use conform::Objection;
use imgtool_base::bail;
use imgtool_base::error::{Error, ErrorKind, LINE_BREAK, Result};
use imgtool_base::names;
use imgtool_base::prose::counted;
use imgtool_device::argument::{Argument, Buffer};
use imgtool_device::plan::Slot;
use imgtool_images::model::signature::Signature;
use piece::Piece;

/// The outcome of binding.
#[derive(Default)]
pub(crate) struct BoundArguments {
    pub slots: Vec<Slot>,
    /// Each buffer with its name: the position of its `-a`, and of its member within a struct.
    pub buffers: Vec<(String, Buffer)>,
    /// Whether the buffer of specialization constants has to follow.
    pub wants_constants: bool,
    pub warnings: Vec<Diagnostic>,
}

/// Gives each parameter its value. If the arguments do not suit the kernel, the error ends in its signature.
pub(crate) fn bind(interface: &Interface, arguments: &[Argument]) -> Result<BoundArguments> {
    try_bind(interface, arguments).map_err(|error| {
        let name = names::brief(&interface.kernel);
        let signature = Signature::from(interface.likeliest().params.to_vec());
        Error::new(ErrorKind::Usage, format_args!("{error}{LINE_BREAK}the signature is {name}{signature}"))
    })
}

fn try_bind(interface: &Interface, arguments: &[Argument]) -> Result<BoundArguments> {
    let mut bound = BoundArguments::default();
    let mut pieces = Vec::new();
    for (position, argument) in arguments.iter().enumerate() {
        pieces.extend(Piece::split(position, argument, &mut bound.buffers));
    }
    let reading = reading_for(interface, pieces.len())?;
    for (piece, param) in without_removed(pieces, reading).into_iter().zip(reading.params) {
        if !piece.suits(param, interface.typing) {
            let size = counted(param.size as usize, "byte");
            bail!(Usage, "argument {} is {piece}, but its parameter is {} ({size})", piece.position, param.type_name);
        }
        for objection in piece.objections(param) {
            match objection {
                Objection::Certain(words) => bail!(Usage, "{words}"),
                Objection::Doubtful(mismatch) => bound.warnings.push(Diagnostic::Reinterpreted(mismatch)),
            }
        }
        bound.slots.push(piece.slot);
    }
    bound.wants_constants = reading.params.len() < interface.signature.params.len();
    Ok(bound)
}

/// The reading that has `count` parameters, in the source or in the image.
fn reading_for(interface: &Interface, count: usize) -> Result<Reading<'_>> {
    for reading in interface.readings() {
        if count == reading.removed.len() || count == reading.params.len() {
            return Ok(reading);
        }
    }
    let Reading { params, removed } = interface.likeliest();
    let mut message = format!("the kernel takes {}", counted(params.len(), "parameter"));
    if removed.len() > params.len() {
        message += &format!(", or {} with the unused ones", removed.len());
    }
    message += &format!(", and the arguments make {count}");
    if interface.provenance == Provenance::Bare && count > params.len() {
        message += "; without the manifest.json of `extract` beside it, a bare image does not say which were removed";
    }
    Err(Error::new(ErrorKind::Usage, message))
}

/// If there is a piece for each parameter in the source, drops those whose parameter the compiler removed.
fn without_removed<'a>(pieces: Vec<Piece<'a>>, reading: Reading) -> Vec<Piece<'a>> {
    if pieces.len() != reading.removed.len() {
        return pieces;
    }
    let mut kept = Vec::new();
    for (piece, &is_removed) in pieces.into_iter().zip(reading.removed) {
        if !is_removed {
            kept.push(piece);
        }
    }
    kept
}

/// Adds a buffer to those of a launch, and returns its number.
fn keep(buffers: &mut Vec<(String, Buffer)>, name: String, buffer: &Buffer) -> usize {
    buffers.push((name, buffer.clone()));
    buffers.len() - 1
}
