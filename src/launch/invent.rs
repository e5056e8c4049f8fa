//! Arguments that are likely to keep a kernel inside its buffers, as a user would type them.

use super::conform::element_of;
use super::element::{Class, Element};
use super::interface::Reading;
use crate::model::signature::{Field, Param, ParamKind};

const LOCAL_BYTES: u64 = 4096;
/// What a pointer is taken to point to where the code does not say.
const USUAL: Element = Element { class: Class::Signed, size: 4 };
/// No struct is spelled out beyond this.
const STRUCT_BYTES: u64 = 1 << 16;

/// One argument for each parameter of the signature.
pub fn arguments(reading: Reading, work_items: u64) -> Vec<String> {
    let length = work_items.saturating_mul(4).clamp(256, 1 << 24);
    let mut invented: Vec<String> = reading.params.iter().map(|param| plain(param, length)).collect();

    let in_source = reading.positions();
    for group in in_source.windows(4) {
        let Some(dimensions) = accessor_dimensions(reading.params, group) else { continue };
        let is_local = group[0].is_some_and(|pointer| reading.params[pointer].kind == ParamKind::Local);
        // Elements of up to 16 bytes fit.
        let side = root(if is_local { LOCAL_BYTES / 16 } else { length }, dimensions);
        // After its pointer, an accessor has an access range, a memory range and an offset.
        for (position, value) in group[1..].iter().zip([side, side, 0]) {
            if let Some(position) = position {
                invented[*position] = format!("{{{}}}", vec![format!("u64={value}"); dimensions as usize].join(" "));
            }
        }
    }
    invented
}

/// If these four parameters of the source look like an accessor, how many dimensions it has.
fn accessor_dimensions(params: &[Param], group: &[Option<usize>]) -> Option<u32> {
    let is_index = |field: &Field| field.kind == ParamKind::Int && field.size == 8;
    let kept: Vec<&Param> = group[1..].iter().flatten().map(|&position| &params[position]).collect();
    let size = kept.first()?.size;
    let is_range =
        |param: &&Param| param.kind == ParamKind::Struct && param.size == size && param.fields.iter().all(is_index);
    let has_pointer = matches!(params[group[0]?].kind, ParamKind::Pointer | ParamKind::Local);
    (has_pointer && matches!(size, 8 | 16 | 24) && kept.iter().all(is_range)).then_some(size as u32 / 8)
}

/// The longest side of a line, square or cube of at most `volume`.
fn root(volume: u64, dimensions: u32) -> u64 {
    let estimate = (volume as f64).powf(1.0 / f64::from(dimensions)).round() as u64;
    if estimate.pow(dimensions) > volume { estimate - 1 } else { estimate }
}

fn plain(param: &Param, length: u64) -> String {
    match param.kind {
        ParamKind::Pointer => buffer(param, length),
        ParamKind::Local => format!("local:{LOCAL_BYTES}"),
        ParamKind::Int | ParamKind::Float => format!("{}=1", param.type_name),
        ParamKind::Struct | ParamKind::Opaque => structure(param, length),
    }
}

/// Room for `length` of what a pointer points to.
fn buffer(pointer: &Param, length: u64) -> String {
    let element = pointer.fields.iter().find_map(element_of).unwrap_or(USUAL);
    let pointee_size = match pointer.fields.last() {
        // Optimised code addresses any type as bytes.
        Some(Field { offset: 0, size: 1, .. }) | None => 8,
        Some(last) => (last.offset + last.size).min(256),
    };
    let count = pointee_size.div_ceil(element.size as u64);
    format!("{element}:{}=iota", (length * count).min(1 << 26))
}

/// Ones and buffers where the members are known, and zeros between them.
fn structure(param: &Param, length: u64) -> String {
    let size = param.size.min(STRUCT_BYTES);
    let (mut members, mut end, mut alignment) = (Vec::new(), 0, 1);
    for field in &param.fields {
        let member = match element_of(field) {
            Some(element) => format!("{element}=1"),
            None if field.kind == ParamKind::Pointer => format!("i64:{length}"),
            None => continue,
        };
        // `-a` has C's natural layout, and so cannot place the members of a packed struct.
        let is_natural = field.offset.is_multiple_of(field.size) && size.is_multiple_of(field.size);
        if !is_natural || field.offset < end || field.offset + field.size > size {
            continue;
        }
        if end.next_multiple_of(field.size) != field.offset {
            members.extend(zeros(end..field.offset, size));
        }
        members.push(member);
        end = field.offset + field.size;
        alignment = alignment.max(field.size);
    }
    if end.next_multiple_of(alignment) != size {
        members.extend(zeros(end..size, size));
    }
    format!("{{{}}}", members.join(" "))
}

/// The widest words that fill a gap in a struct of `size` bytes.
fn zeros(gap: std::ops::Range<u64>, size: u64) -> Vec<String> {
    let mut words = Vec::new();
    let mut at = gap.start;
    while at < gap.end {
        let fits = |word: &u64| at.is_multiple_of(*word) && size.is_multiple_of(*word) && at + word <= gap.end;
        let word = [8, 4, 2].into_iter().find(fits).unwrap_or(1);
        words.push(format!("u{}=0", 8 * word));
        at += word;
    }
    words
}
