//! Arguments that are likely to keep a kernel inside its buffers.

use super::bind::is_unused;
use super::interface::Reading;
use imgtool_base::error::Result;
use imgtool_device::argument::{Argument, Buffer, MAX_DIMENSIONS};
use imgtool_device::element::{Class, Element, Number};
use imgtool_images::model::signature::{Field, Param, ParamKind};
use imgtool_spirv::layout::{Layout, Packing, StructLayout};
use std::fmt;
use std::ops::Range;

/// A buffer has room for this many values for each work item, within the next two bounds.
const VALUES_PER_WORK_ITEM: u64 = 4;
const MIN_LENGTH: u64 = 256;
const MAX_LENGTH: u64 = 1 << 24;
/// The bound on the scalars in a buffer, whose values may be structs of many.
const MAX_SCALARS: u64 = 1 << 26;

/// The type that a pointer is assumed to point to where the code does not say, and the room that each value gets then.
const USUAL_ELEMENT: Element = Element::I32;
const USUAL_POINTEE_SIZE: u64 = 8;
const MAX_POINTEE_SIZE: u64 = 256;

const LOCAL_BYTES: u64 = 4096;
/// The length of a local accessor, at which values of up to 16 bytes fit.
const LOCAL_LENGTH: u64 = LOCAL_BYTES / 16;

/// No struct is spelled out beyond this.
const MAX_STRUCT_SIZE: u64 = 1 << 16;
/// The size of each number in a `sycl::range` or a `sycl::id`.
const INDEX_SIZE: u64 = 8;

/// The recipe for an argument. It has no memory behind it yet, and is displayed in the syntax of `-a`.
#[derive(Clone)]
pub(crate) enum Invented {
    Null,
    Local(u64),
    Scalar(Element, u64),
    /// The number 1, of a type that only the signature's name for it describes in full.
    One {
        type_name: String,
    },
    Zeros(Element, u64),
    /// A buffer of this length, in which each element is its index.
    Iota(Element, u64),
    Struct(Vec<Invented>),
}

impl Invented {
    /// Fails for a type that `-a` cannot express.
    pub(crate) fn to_argument(&self) -> Result<Argument> {
        self.build().map_err(|error| error.within(format_args!("`{self}`")))
    }

    fn build(&self) -> Result<Argument> {
        Ok(match *self {
            Invented::Null => Argument::Null,
            Invented::Local(size) => Argument::Local(size),
            Invented::Scalar(element, value) => Argument::Scalar(element, Number::Int(value.into())),
            Invented::One { ref type_name } => Argument::Scalar(type_name.parse()?, Number::Int(1)),
            Invented::Zeros(element, length) => {
                Argument::Buffer(Buffer::from_fn(element, vec![length], |_| Number::Int(0))?)
            }
            Invented::Iota(element, length) => {
                Argument::Buffer(Buffer::from_fn(element, vec![length], |index| Number::Int(index as i128))?)
            }
            Invented::Struct(ref members) => {
                Argument::Struct(members.iter().map(Invented::build).collect::<Result<_>>()?)
            }
        })
    }
}

impl fmt::Display for Invented {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Invented::Null => f.write_str("null"),
            Invented::Local(size) => write!(f, "local:{size}"),
            Invented::Scalar(element, value) => write!(f, "{element}={value}"),
            Invented::One { type_name } => write!(f, "{type_name}=1"),
            Invented::Zeros(element, length) => write!(f, "{element}:{length}"),
            Invented::Iota(element, length) => write!(f, "{element}:{length}=iota"),
            Invented::Struct(members) => {
                let members: Vec<String> = members.iter().map(Invented::to_string).collect();
                write!(f, "{{{}}}", members.join(" "))
            }
        }
    }
}

/// One argument for each parameter of the signature.
pub(crate) fn arguments(reading: Reading, work_items: u64) -> Vec<Invented> {
    let length = buffer_length(work_items);
    let mut invented: Vec<Invented> = reading.params.iter().map(|param| argument(param, length)).collect();
    for &positions in reading.positions().array_windows() {
        let Some(Accessor { dimensions: Some(dimensions), side }) = Accessor::at(reading.params, positions, work_items)
        else {
            continue;
        };
        for (position, value) in positions[1..].iter().zip([side, side, 0]) {
            if let &Some(position) = position {
                invented[position] = Invented::Struct(vec![Invented::Scalar(unsigned(INDEX_SIZE), value); dimensions]);
            }
        }
    }
    invented
}

fn buffer_length(work_items: u64) -> u64 {
    work_items.saturating_mul(VALUES_PER_WORK_ITEM).clamp(MIN_LENGTH, MAX_LENGTH)
}

/// Four parameters in the source: a pointer, an access range, a memory range and an offset.
pub(crate) struct Accessor {
    /// `None` if only the pointer is left.
    pub dimensions: Option<usize>,
    /// The length that is invented for each dimension.
    pub side: u64,
}

impl Accessor {
    /// The accessor that the parameters at these positions look like, if any. The compiler may have removed some.
    pub(crate) fn at(params: &[Param], positions: [Option<usize>; 4], work_items: u64) -> Option<Accessor> {
        let [pointer, ranges @ ..] = positions;
        let kind = params[pointer?].kind;
        let volume = match kind {
            ParamKind::Pointer => buffer_length(work_items),
            ParamKind::Local => LOCAL_LENGTH,
            _ => return None,
        };
        // A plain pointer to global memory may well be followed by three unused parameters.
        let is_bare_local = kind == ParamKind::Local && ranges == [None; 3];
        let dimensions = if is_bare_local { None } else { Some(common_dimensions(params, ranges)?) };
        Some(Accessor { dimensions, side: root(volume, dimensions.unwrap_or(1) as u32) })
    }
}

/// The dimensions of the parameters that are left at these positions, if all look like ranges and agree.
fn common_dimensions(params: &[Param], positions: [Option<usize>; 3]) -> Option<usize> {
    let mut each = positions.into_iter().flatten().map(|position| range_dimensions(&params[position]));
    let first = each.next()??;
    each.all(|other| other == Some(first)).then_some(first)
}

/// If a parameter looks like a `sycl::range` or a `sycl::id`, its dimensions.
fn range_dimensions(param: &Param) -> Option<usize> {
    let is_index = |field: &Field| field.kind == ParamKind::Int && field.size == INDEX_SIZE;
    if param.kind != ParamKind::Struct || !param.fields.iter().all(is_index) {
        return None;
    }
    (1..=MAX_DIMENSIONS).find(|&dimensions| param.size == dimensions as u64 * INDEX_SIZE)
}

/// The longest side of a line, square or cube of at most `volume`.
fn root(volume: u64, dimensions: u32) -> u64 {
    let estimate = (volume as f64).powf(1.0 / f64::from(dimensions)).round() as u64;
    if estimate.pow(dimensions) > volume { estimate - 1 } else { estimate }
}

/// An argument for a parameter on its own. Each buffer has room for `length` values.
fn argument(param: &Param, length: u64) -> Invented {
    match param.kind {
        _ if is_unused(param) => Invented::Null,
        ParamKind::Pointer => buffer(param, length),
        ParamKind::Local => Invented::Local(LOCAL_BYTES),
        ParamKind::Int | ParamKind::Float => Invented::One { type_name: param.type_name.clone() },
        ParamKind::Struct | ParamKind::Opaque => structure(param, length),
    }
}

fn buffer(pointer: &Param, length: u64) -> Invented {
    let element = pointer.fields.iter().find_map(Element::of_field).unwrap_or(USUAL_ELEMENT);
    let pointee_size = match pointer.fields.last() {
        // Optimised code addresses any type as bytes.
        Some(Field { offset: 0, size: 1, .. }) | None => USUAL_POINTEE_SIZE,
        Some(last) => (last.offset + last.size).min(MAX_POINTEE_SIZE),
    };
    let scalars = length * pointee_size.div_ceil(element.size as u64);
    Invented::Iota(element, scalars.min(MAX_SCALARS))
}

/// Ones and buffers where the members are known, and zeros between them.
fn structure(param: &Param, length: u64) -> Invented {
    let mut builder = StructBuilder::new(param.size.min(MAX_STRUCT_SIZE));
    for field in &param.fields {
        if let Some(element) = Element::of_field(field) {
            builder.place(field, Invented::Scalar(element, 1));
        } else if field.kind == ParamKind::Pointer {
            builder.place(field, Invented::Zeros(Element { class: Class::Signed, size: 8 }, length));
        }
    }
    builder.finish()
}

fn unsigned(size: u64) -> Element {
    Element { class: Class::Unsigned, size: size as usize }
}

/// The members of a struct, with zeros written out wherever the padding that `-a` adds would not be enough.
struct StructBuilder {
    size: u64,
    members: Vec<Invented>,
    layout: StructLayout,
    /// Where the last member ends.
    end: u64,
}

impl StructBuilder {
    fn new(size: u64) -> StructBuilder {
        StructBuilder { size, members: Vec::new(), layout: StructLayout::new(Packing::Natural), end: 0 }
    }

    /// Puts a member at the place of a field. `-a` has C's natural layout, so one of a packed struct is left out.
    fn place(&mut self, field: &Field, member: Invented) {
        let scalar = Layout::scalar(field.size);
        if !self.can_hold(field.offset, scalar, self.end..self.size) {
            return;
        }
        let mut trial = self.layout;
        if trial.push(scalar) != field.offset {
            self.fill_up_to(field.offset);
        }
        self.end = self.layout.push(scalar) + scalar.size;
        self.members.push(member);
    }

    /// Whether a scalar at `offset` is within `room`, is aligned, and would not pad the struct beyond its size.
    fn can_hold(&self, offset: u64, scalar: Layout, room: Range<u64>) -> bool {
        let is_aligned = offset.is_multiple_of(scalar.align) && self.size.is_multiple_of(scalar.align);
        is_aligned && room.start <= offset && offset + scalar.size <= room.end
    }

    /// Adds zeros, in the widest words that fit.
    fn fill_up_to(&mut self, offset: u64) {
        self.layout.push(Layout::array(Layout::scalar(1), offset - self.end));
        while self.end < offset {
            let fits = |size: &u64| self.can_hold(self.end, Layout::scalar(*size), self.end..offset);
            let size = [8, 4, 2].into_iter().find(fits).unwrap_or(1);
            self.members.push(Invented::Scalar(unsigned(size), 0));
            self.end += size;
        }
    }

    fn finish(mut self) -> Invented {
        if self.layout.finish().size != self.size {
            self.fill_up_to(self.size);
        }
        Invented::Struct(self.members)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bind::plain_bytes;

    /// Users copy the text into their next command, and must get the launch that they have just seen.
    #[test]
    fn the_text_of_an_invented_argument_means_the_same_bytes() {
        let one = |type_name: &str| Invented::One { type_name: type_name.to_owned() };
        let members = vec![Invented::Scalar(Element::F32, 1), Invented::Scalar(unsigned(8), 16), one("bool")];
        for invented in [
            one("f64"),
            one("bf16"),
            Invented::Zeros(Element::I32, 3),
            Invented::Iota(Element::F32, 300),
            Invented::Iota(Element::U8, 300),
            Invented::Struct(members),
        ] {
            let parsed = Argument::parse(&invented.to_string(), 0).unwrap();
            let built = invented.to_argument().unwrap();
            assert_eq!(plain_bytes(&built).unwrap(), plain_bytes(&parsed).unwrap(), "{invented}");
        }
    }
}
