//! One parameter's worth of an argument. Most arguments are one piece, and an accessor is four.

use super::conform::{self, Member, Objection};
use super::keep;
use super::value::Value;
use crate::interface::{LOCAL_OFFSET_SIZE, Typing};
use imgtool_base::prose::counted;
use imgtool_device::argument::{Argument, Buffer};
use imgtool_device::element::Class;
use imgtool_device::plan::Slot;
use imgtool_device::relocate::Target;
use imgtool_images::model::signature::{Param, ParamKind};
use imgtool_spirv::layout::Layout;
use std::fmt;

/// The value of one parameter, and where it comes from.
pub(super) struct Piece<'a> {
    pub slot: Slot,
    /// The position of its `-a`.
    pub position: usize,
    argument: &'a Argument,
    /// The members, if it is a scalar or a struct.
    members: Vec<Member>,
}

impl<'a> Piece<'a> {
    /// The pieces of the argument at `position`. Its buffers are added to `buffers`.
    pub(super) fn split(
        position: usize,
        argument: &'a Argument,
        buffers: &mut Vec<(String, Buffer)>,
    ) -> Vec<Piece<'a>> {
        let name = position.to_string();
        let slots = match argument {
            Argument::Null => vec![Slot::Pointer(None)],
            Argument::Local(bytes) => vec![Slot::Local(*bytes)],
            Argument::Buffer(buffer) => {
                let number = keep(buffers, name, buffer);
                vec![Slot::Pointer(Some(Target::start_of(number)))]
            }
            Argument::Accessor(buffer) => {
                let number = keep(buffers, name, buffer);
                accessor_slots(Slot::Pointer(Some(Target::start_of(number))), &buffer.shape)
            }
            Argument::LocalAccessor { bytes, shape } => accessor_slots(Slot::Local(*bytes), shape),
            Argument::Scalar(..) | Argument::Array(_) | Argument::Struct(_) => {
                let Value { bytes, pointers, members } = Value::of(name, argument, buffers);
                return vec![Piece { slot: Slot::Value { bytes, pointers }, position, argument, members }];
            }
        };
        slots.into_iter().map(|slot| Piece { slot, position, argument, members: Vec::new() }).collect()
    }

    /// Whether it is of the parameter's kind and size.
    pub(super) fn suits(&self, param: &Param, typing: Typing) -> bool {
        if is_unused(param) {
            return true;
        }
        let may_be_anything = typing == Typing::SizesOnly && matches!(param.kind, ParamKind::Int | ParamKind::Struct);
        match &self.slot {
            Slot::Pointer(_) | Slot::Trap(_) => {
                param.kind == ParamKind::Pointer || (may_be_anything && param.size == Layout::POINTER.size)
            }
            Slot::Local(_) => param.kind == ParamKind::Local || (may_be_anything && param.size == LOCAL_OFFSET_SIZE),
            Slot::Value { bytes, .. } => bytes.len() as u64 == param.size && self.suits_by_value(param.kind, typing),
        }
    }

    fn suits_by_value(&self, kind: ParamKind, typing: Typing) -> bool {
        // Device code represents a bfloat16 as an integer.
        let is_float = matches!(self.argument, Argument::Scalar(element, _) if element.class == Class::Float);
        let is_integer = matches!(self.argument, Argument::Scalar(element, _) if element.class != Class::Float);
        match kind {
            ParamKind::Int => is_integer,
            ParamKind::Float => is_float,
            ParamKind::Struct => true,
            // In PTX, local memory is an offset that a user may also work out.
            ParamKind::Local => is_integer && typing == Typing::SizesOnly,
            ParamKind::Pointer | ParamKind::Opaque => false,
        }
    }

    /// How the kernel would misread the numbers of a piece that suits its parameter.
    pub(crate) fn objections(&self, param: &Param) -> Vec<Objection> {
        match (param.kind, self.argument) {
            (ParamKind::Pointer, Argument::Buffer(buffer) | Argument::Accessor(buffer)) => {
                Vec::from_iter(conform::of_buffer(self.position, buffer.element, param))
            }
            (ParamKind::Struct, _) => {
                self.members.iter().filter_map(|member| conform::of_member(member, param)).collect()
            }
            _ => Vec::new(),
        }
    }
}

/// A zebin has a parameter that its kernel never reads as a handle of no size. The driver ignores any value for it.
pub(crate) fn is_unused(param: &Param) -> bool {
    param.kind == ParamKind::Opaque && param.size == 0
}

/// Describes the piece for an error message.
impl fmt::Display for Piece<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = match &self.slot {
            Slot::Pointer(_) | Slot::Trap(_) => return f.write_str("a buffer"),
            Slot::Local(_) => return f.write_str("local memory"),
            Slot::Value { bytes, .. } => bytes.len(),
        };
        match self.argument {
            Argument::Scalar(element, _) => write!(f, "a scalar {element}"),
            Argument::Array(_) => write!(f, "an array of {}", counted(size, "byte")),
            Argument::Struct(_) => write!(f, "a struct of {}", counted(size, "byte")),
            _ => write!(f, "an accessor with a {}-D range", size / size_of::<u64>()),
        }
    }
}

/// After an accessor's pointer come its access range, its memory range and its offset.
fn accessor_slots(pointer: Slot, shape: &[u64]) -> Vec<Slot> {
    let offset = vec![0; shape.len()];
    vec![pointer, range_slot(shape), range_slot(shape), range_slot(&offset)]
}

fn range_slot(sizes: &[u64]) -> Slot {
    let bytes = sizes.iter().flat_map(|size| size.to_le_bytes()).collect();
    Slot::Value { bytes, pointers: Vec::new() }
}
