//! Whether the numbers of an argument have the types that the kernel will read them as.
//!
//! The members of a struct that is passed by value are declared. What a pointer points to is only
//! inferred from optimised code, which moves data of any type as integers or bytes.

use crate::diagnostic::TypeMismatch;
use imgtool_device::element::{Class, Element};
use imgtool_images::model::signature::{Field, Param, ParamKind};
use imgtool_spirv::layout::Layout;

pub(super) enum Objection {
    /// The kernel would surely misread the argument. This is the message of the error.
    Certain(String),
    /// It may be meant, so the launch goes ahead.
    Doubtful(TypeMismatch),
}

/// One scalar or buffer of a struct, as the user typed it.
pub(super) struct Member {
    pub name: String,
    pub offset: u64,
    /// `None` for a buffer.
    pub element: Option<Element>,
    pub is_zero: bool,
}

impl Member {
    fn size(&self) -> u64 {
        self.element.map_or(Layout::POINTER.size, |element| element.size as u64)
    }

    fn overlaps(&self, field: &Field) -> bool {
        field.offset < self.offset + self.size() && self.offset < field.offset + field.size
    }

    /// Whether it has the field's place and type.
    fn matches(&self, field: &Field) -> bool {
        if field.offset != self.offset || field.size != self.size() {
            return false;
        }
        match (self.element, Element::of_field(field)) {
            (Some(given), Some(declared)) => is_alike(given, declared),
            (None, None) => true,
            _ => false,
        }
    }
}

/// Signatures do not tell signed from unsigned, and SYCL keeps a bfloat16 in an integer.
fn is_alike(given: Element, declared: Element) -> bool {
    given.size == declared.size && (given.class == Class::Float) == declared.is_float()
}

/// Bytes stand for data of any type.
fn is_bytes(element: Element) -> bool {
    element.size == 1
}

/// The objection to the argument at `position`, a buffer of `given`, for a parameter that is a pointer.
pub(crate) fn of_buffer(position: usize, given: Element, param: &Param) -> Option<Objection> {
    let declared: Vec<Element> = param.fields.iter().filter_map(Element::of_field).collect();
    let is_untyped = is_bytes(given) || declared.iter().copied().all(is_bytes);
    if is_untyped || declared.iter().any(|&declared| is_alike(given, declared)) {
        return None;
    }
    let wanted = declared[0];
    let mismatch = TypeMismatch::Buffer { position, given, param_type: param.type_name.clone() };
    // A compiler joins narrow values to move them, so an integer may stand for several. It never splits them.
    let may_be_a_move = !wanted.is_float() && given.size < wanted.size;
    if param.fields.len() > 1 || given.size == wanted.size || may_be_a_move {
        return Some(Objection::Doubtful(mismatch));
    }
    Some(Objection::Certain(format!(
        "{mismatch}; write {wanted} for {given}, or save the array with .astype('{}'). To pass the bits as they are, \
         give them as u8, as .view('uint8') does",
        wanted.numpy_name()
    )))
}

/// The objection to a member, for a parameter that is a struct passed by value.
pub(crate) fn of_member(member: &Member, param: &Param) -> Option<Objection> {
    // Zero is the same in every type.
    if member.is_zero || member.element.is_some_and(is_bytes) {
        return None;
    }
    let covered: Vec<&Field> = param.fields.iter().filter(|field| member.overlaps(field)).collect();
    let first = *covered.first()?;
    if member.matches(first) {
        return None;
    }
    let declared = Element::of_field(first);
    let mismatch = TypeMismatch::Member {
        name: member.name.clone(),
        given: member.element,
        offset: first.offset,
        param_type: param.type_name.clone(),
        declared,
    };
    if !is_surely_misread(member, &covered) {
        return Some(Objection::Doubtful(mismatch));
    }
    Some(Objection::Certain(match declared {
        Some(declared) => format!("{mismatch}; write it as {declared}=VALUE"),
        None => format!("{mismatch}; give a buffer such as f32:16, or null"),
    }))
}

/// For a member that does not match the fields which it covers.
fn is_surely_misread(member: &Member, covered: &[&Field]) -> bool {
    match member.element.map(|element| element.class) {
        // Raw bits are written as unsigned integers.
        Some(Class::Unsigned) => false,
        Some(Class::Float | Class::BrainFloat) => true,
        _ => covered.iter().any(|field| field.kind == ParamKind::Float),
    }
}
