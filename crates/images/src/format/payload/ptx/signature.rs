//! A kernel's signature, from the head of its definition.

use crate::model::signature::{Param, ParamKind, Signature};
use imgtool_spirv::layout::Layout;

/// A type such as `.u32`.
#[derive(Default)]
struct Scalar<'a> {
    /// The letter before the width.
    class: &'a str,
    size: u64,
}

/// Reads `.entry name(parameters) directives`, where the list may be left out.
pub(super) fn parse(head: &str) -> Signature {
    let (_, directives) = list_and_directives(head);
    Signature {
        params: declarations(head).map(param).collect(),
        group_size: required_group_size(directives),
        ..Signature::default()
    }
}

fn list_and_directives(head: &str) -> (&str, &str) {
    let after_name = head.split_once('(').map(|(_, rest)| rest);
    after_name.and_then(|rest| rest.split_once(')')).unwrap_or(("", head))
}

/// The text of each parameter.
pub(super) fn declarations(head: &str) -> impl Iterator<Item = &str> {
    list_and_directives(head).0.split(',').filter(|declaration| declaration.contains(".param"))
}

/// The layout of a parameter, or of a variable such as `.shared .align 16 .v2 .f32 name[8][4]`.
pub(super) fn layout(declaration: &str) -> Layout {
    let words = || declaration.split_whitespace();
    let lanes = words().find_map(|word| word.strip_prefix(".v")?.parse().ok()).unwrap_or(1);
    let lane = words().filter_map(scalar).find(|scalar| scalar.class != "v");
    let mut layout = Layout::vector(lane.map_or(Layout::POINTER, |lane| Layout::scalar(lane.size)), lanes);
    for dimension in declaration.split('[').skip(1) {
        let length = dimension.split(']').next().and_then(|length| length.parse().ok());
        layout = Layout::array(layout, length.unwrap_or(0));
    }
    // An alignment after `.ptr` is that of the pointee.
    let mut from_align = words().take_while(|&word| word != ".ptr").skip_while(|&word| word != ".align");
    if let Some(align @ 1..) = from_align.nth(1).and_then(|align| align.parse::<u16>().ok()) {
        layout.align = align.into();
    }
    layout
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

/// Parses a declaration such as `.param .u64 .ptr .global name`, or `.param .align 8 .b8 name[24]`.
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
