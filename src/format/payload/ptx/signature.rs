//! A kernel's signature, from the head of its definition.

use crate::model::signature::{Param, ParamKind, Signature};
use crate::spirv::layout::Layout;

/// A type such as `.u32`.
#[derive(Default)]
struct Scalar<'a> {
    /// The letter before the width.
    class: &'a str,
    size: u64,
}

/// Reads `.entry name(parameters) directives`, where the list may be left out.
pub fn parse(head: &str) -> Signature {
    let after_name = head.split_once('(').map(|(_, rest)| rest);
    let (list, directives) = after_name.and_then(|rest| rest.split_once(')')).unwrap_or(("", head));
    let params = list.split(',').filter(|declaration| declaration.contains(".param")).map(param).collect();
    Signature { params, group_size: required_group_size(directives) }
}

/// The sizes after `.reqntid`. Those that are left out are 1.
fn required_group_size(directives: &str) -> Option<[u64; 3]> {
    let (_, rest) = directives.split_once(".reqntid")?;
    let stated = rest.lines().next().unwrap_or_default().split(',');
    let mut sizes = [1; 3];
    for (size, text) in sizes.iter_mut().zip(stated) {
        *size = text.trim().parse().unwrap_or(1);
    }
    Some(sizes)
}

/// Reads such as `.param .u64 .ptr .global name`, or `.param .align 8 .b8 name[24]`.
fn param(declaration: &str) -> Param {
    let Scalar { class, size } = declaration.split_whitespace().find_map(scalar).unwrap_or_default();
    if let Some(length) = array_length(declaration) {
        return Param::untyped(ParamKind::Struct, size * u64::from(length));
    }
    if declaration.contains(".shared") {
        return Param::untyped(ParamKind::Local, size);
    }
    if declaration.contains(".ptr") {
        return Param::untyped(ParamKind::Pointer, size);
    }
    match class {
        "f" => Param::untyped(ParamKind::Float, size),
        "u" | "s" => Param::untyped(ParamKind::Int, size),
        "b" => Param::untyped(ParamKind::Struct, size),
        // A handle, such as `.texref`.
        _ => Param::untyped(ParamKind::Opaque, Layout::POINTER.size),
    }
}

fn scalar(word: &str) -> Option<Scalar<'_>> {
    let (class, bits) = word.strip_prefix('.')?.split_at_checked(1)?;
    let bits: u8 = bits.parse().ok()?;
    Some(Scalar { class, size: u64::from(bits / 8) })
}

fn array_length(declaration: &str) -> Option<u32> {
    let (_, rest) = declaration.split_once('[')?;
    rest.split(']').next()?.parse().ok()
}
