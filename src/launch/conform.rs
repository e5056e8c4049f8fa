//! Whether the numbers of an argument have the types that the kernel will read them as.
//!
//! The members of a struct that is passed by value are declared. What a pointer points to is only
//! inferred from optimised code, which moves data of any type as integers or bytes.

use super::argument::Buffer;
use super::element::{Class, Element};
use crate::model::signature::{Field, Param, ParamKind};

/// Each holds what is wrong, in words.
#[derive(Debug, PartialEq)]
pub enum Objection {
    /// It can only be a misreading.
    Certain(String),
    Doubtful(String),
}

/// One scalar or pointer of a struct, as the user typed it.
pub struct Member {
    pub name: String,
    pub offset: u64,
    /// `None` for a buffer or `null`.
    pub element: Option<Element>,
    pub is_zero: bool,
}

/// The type that a user would write for a field; `None` for a pointer.
pub fn element_of(field: &Field) -> Option<Element> {
    let class = match (field.kind, field.size) {
        (ParamKind::Int, 1 | 2 | 4 | 8) => Class::Signed,
        (ParamKind::Float, 2 | 4 | 8) => Class::Float,
        _ => return None,
    };
    Some(Element { class, size: field.size as usize })
}

fn is_alike(given: Element, declared: Element) -> bool {
    given.size == declared.size && given.is_float() == declared.is_float()
}

/// `name` is that of the buffer, and `param` a pointer.
pub fn of_buffer(name: &str, buffer: &Buffer, param: &Param) -> Option<Objection> {
    let given = buffer.element;
    let declared: Vec<Element> = param.fields.iter().filter_map(element_of).collect();
    let is_bytes = |element: &Element| element.size == 1;
    if is_bytes(&given) || declared.iter().all(is_bytes) || declared.iter().any(|declared| is_alike(given, *declared)) {
        return None;
    }
    let wanted = declared[0];
    let mismatch = format!("argument {name} holds {given}, but its parameter is {}", param.type_name);
    // A compiler joins narrow values to move them, so an integer may stand for several. It never splits them.
    let may_be_a_move = !wanted.is_float() && given.size < wanted.size;
    if param.fields.len() > 1 || given.size == wanted.size || may_be_a_move {
        return Some(Objection::Doubtful(format!("{mismatch}; the bits are passed as they are")));
    }
    Some(Objection::Certain(format!(
        "{mismatch}; write {wanted} for {given}, or save the array with .astype('{}'). To pass the bits as they are, \
         give them as u8, as .view('uint8') does",
        wanted.numpy_name()
    )))
}

/// `param` is a struct that is passed by value.
pub fn of_member(member: &Member, param: &Param) -> Option<Objection> {
    // Zero is the same in every type, and bytes have none.
    if member.is_zero || member.element.is_some_and(|element| element.size == 1) {
        return None;
    }
    let end = member.offset + member.element.map_or(8, |element| element.size as u64);
    let overlaps = |field: &&Field| field.offset < end && member.offset < field.offset + field.size;
    let covered: Vec<&Field> = param.fields.iter().filter(overlaps).collect();
    let first = *covered.first()?;
    let is_in_place = first.offset == member.offset && first.offset + first.size == end;
    let declared = element_of(first);
    let fits = match (member.element, declared) {
        (Some(given), Some(declared)) => is_alike(given, declared),
        (None, None) => true,
        _ => false,
    };
    if is_in_place && fits {
        return None;
    }

    let spell = |element: Option<Element>| element.map_or("a pointer".to_owned(), |element| element.to_string());
    let mismatch = format!(
        "member {} is {}, but at byte {} its parameter {} has {}",
        member.name,
        spell(member.element),
        first.offset,
        param.type_name,
        spell(declared)
    );
    let meets_float = covered.iter().any(|field| field.kind == ParamKind::Float);
    let is_certain = match member.element.map(|element| element.class) {
        // Raw bits are written as unsigned integers.
        Some(Class::Unsigned) => false,
        Some(Class::Float) => true,
        _ => meets_float,
    };
    Some(match (is_certain, declared) {
        (true, Some(declared)) => Objection::Certain(format!("{mismatch}; write it as {declared}=VALUE")),
        (true, None) => Objection::Certain(format!("{mismatch}; give a buffer such as f32:16, or null")),
        (false, _) => Objection::Doubtful(format!("{mismatch}; the bits are passed as they are")),
    })
}
