//! The arguments of a held launch, with their pointers as places in allocations.

use super::reach::{Holder, Reach};
use crate::bail;
use crate::base::error::Result;
use crate::base::view::little_endian;
use crate::launch::recording::format::{Argument, Embedded, Hex};
use crate::launch::relocate::{POINTER, Target};
use crate::model::signature::{Param, ParamKind};
use crate::watch::wire;

/// `params` may be empty. What a replay will lack is added to `gaps`.
pub fn describe(
    given: &[wire::Argument],
    params: &[Param],
    reach: &mut Reach,
    gaps: &mut Vec<String>,
) -> Result<Vec<Argument>> {
    if given.len() < params.len() {
        bail!(Unsupported, "its parameter {} is not set", given.len());
    }
    let mut arguments = Vec::new();
    for (position, argument) in given.iter().enumerate() {
        let kind = params.get(position).map(|param| param.kind);
        arguments.push(as_given(position, argument, kind, reach, gaps)?);
    }
    // These come second, so that an allocation is named after an argument that is a pointer to it, if one is.
    for (position, argument) in arguments.iter_mut().enumerate() {
        if let Argument::Value { hex, pointers } = argument {
            *pointers = take_pointers(position, &mut hex.0, params.get(position), reach)?;
            gaps.extend(stray_pointer(position, &hex.0, params.get(position), reach));
        }
    }
    Ok(arguments)
}

fn as_given(
    position: usize,
    argument: &wire::Argument,
    kind: Option<ParamKind>,
    reach: &mut Reach,
    gaps: &mut Vec<String>,
) -> Result<Argument> {
    let target = match (argument, kind) {
        (wire::Argument::Other { what }, _) => bail!(Unsupported, "its parameter {position} is {what}"),
        (_, Some(ParamKind::Opaque)) => bail!(Unsupported, "its parameter {position} is an image or another handle"),
        (wire::Argument::Untyped { .. }, None) => {
            bail!(Unsupported, "its code does not tell what parameter {position} is")
        }
        (wire::Argument::Untyped { size, bytes }, Some(own)) => {
            return as_given(position, &typed(*size, bytes.as_deref(), own), kind, reach, gaps);
        }
        // OpenCL has two ways to pass no buffer.
        (wire::Argument::Local { .. }, Some(ParamKind::Pointer)) => return Ok(Argument::Null),
        (wire::Argument::Bytes { bytes }, Some(ParamKind::Pointer)) => {
            if bytes.iter().any(|&byte| byte != 0) {
                bail!(Unsupported, "its parameter {position} is a buffer of a kind that imgtool does not know");
            }
            return Ok(Argument::Null);
        }
        (wire::Argument::Local { size }, _) => return Ok(Argument::Local { size: *size }),
        (wire::Argument::Bytes { bytes }, _) => {
            return Ok(Argument::Value { hex: Hex(bytes.clone()), pointers: Vec::new() });
        }
        (wire::Argument::Address { address: 0 }, _) => return Ok(Argument::Null),
        (wire::Argument::Address { address }, _) => reach.addresses.find(*address),
        (wire::Argument::Buffer { allocation, offset }, _) => {
            Some(Target { allocation: *allocation as usize, offset: *offset as i64 })
        }
    };
    let Some(target) = target else {
        gaps.push(format!("parameter {position} points to memory that is freed or not the driver's, and is null here"));
        return Ok(Argument::Null);
    };
    let place = reach.pointees.and_then(|pointees| pointees.param(position));
    Ok(Argument::Pointer(reach.follow(Holder::Argument(position), target, place)?))
}

/// What Level Zero makes of an argument, for a parameter of this kind.
fn typed(size: u64, bytes: Option<&[u8]>, kind: ParamKind) -> wire::Argument {
    match kind {
        ParamKind::Local => wire::Argument::Local { size },
        ParamKind::Pointer => wire::Argument::Address { address: bytes.map_or(0, little_endian) },
        _ => wire::Argument::Bytes { bytes: bytes.map_or_else(|| vec![0; size as usize], <[u8]>::to_vec) },
    }
}

/// Finds the pointers in an argument by value, and leaves zeros in their places.
fn take_pointers(position: usize, bytes: &mut [u8], param: Option<&Param>, reach: &mut Reach) -> Result<Vec<Embedded>> {
    let mut offsets: Vec<usize> = (0..bytes.len()).step_by(POINTER).collect();
    // In a packed struct they need not be aligned.
    let declared = param.map_or(&[][..], |param| &param.pointer_offsets);
    offsets.extend(declared.iter().map(|&offset| offset as usize).filter(|offset| !offset.is_multiple_of(POINTER)));

    let kind = param.map(|param| param.kind);
    let own_place = reach.pointees.and_then(|pointees| pointees.param(position));
    let mut pointers = Vec::new();
    for at in offsets {
        let Some(word) = bytes.get_mut(at..).and_then(<[u8]>::first_chunk_mut::<POINTER>) else { continue };
        let Some(target) = reach.addresses.find(u64::from_le_bytes(*word)) else { continue };
        let place = match (reach.pointees, own_place) {
            (Some(pointees), Some(own)) if kind == Some(ParamKind::Struct) => pointees.behind(own, at as i64),
            _ => own_place,
        };
        pointers.push(Embedded { at, place: reach.follow(Holder::Within(&position.to_string()), target, place)? });
        word.fill(0);
    }
    Ok(pointers)
}

/// The gap of a struct that is left with a pointer which the kernel follows, after [`take_pointers`] has had the rest.
fn stray_pointer(position: usize, bytes: &[u8], param: Option<&Param>, reach: &Reach) -> Option<String> {
    let pointees = reach.pointees?;
    let own = pointees.param(position)?;
    let is_stray = |&at: &u64| {
        let word = bytes.get(at as usize..).and_then(<[u8]>::first_chunk::<POINTER>);
        word.is_some_and(|word| *word != [0; POINTER]) && pointees.behind(own, at as i64).is_some()
    };
    let at = param?.pointer_offsets.iter().copied().find(is_stray)?;
    Some(format!("at byte {at}, parameter {position} points to memory that is freed or not the driver's"))
}
