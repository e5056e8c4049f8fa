//! Inventing arguments with which a kernel is likely to stay inside its buffers.

use super::declared::{self, DeclaredType};
use super::interface::{Interface, Typing};
use imgtool_base::Result;
use imgtool_device::argument::{Argument, Buffer, MAX_DIMENSIONS};
use imgtool_device::{Element, Number, NumberClass};
use imgtool_images::model::{Field, Param, ParamKind};
use imgtool_spirv::layout::{Layout, Packing, StructLayout};
use std::fmt;
use std::ops::Range;

/// A buffer gets this many values for each work item, but at least `MIN_LENGTH` and at most `MAX_LENGTH`.
const VALUES_PER_WORK_ITEM: u64 = 4;
const MIN_LENGTH: u64 = 256;
const MAX_LENGTH: u64 = 1 << 24;
/// The limit on the scalars in a buffer, since each value may be a large struct.
const MAX_SCALARS: u64 = 1 << 26;

/// The element type and the bytes per value that are assumed if the code does not show what a pointer points to.
const DEFAULT_ELEMENT: Element = Element::I32;
const DEFAULT_POINTEE_SIZE: u64 = 8;
const MAX_POINTEE_SIZE: u64 = 256;

const LOCAL_BYTES: u64 = 4096;
/// The length of a local accessor, at which values of up to 16 bytes fit.
const LOCAL_LENGTH: u64 = LOCAL_BYTES / 16;

/// Only this many bytes of a struct are invented.
const MAX_STRUCT_SIZE: u64 = 1 << 16;
/// The size of each number in a `sycl::range` or a `sycl::id`.
const INDEX_SIZE: u64 = 8;

/// A description of an argument, whose buffers have no memory yet. It is displayed in the syntax of `-a`.
#[derive(Clone)]
pub(crate) enum Invented {
    Null,
    Local(u64),
    Scalar(Element, u64),
    /// The number 1, of a scalar type that `-a` cannot express. This is the name of the type.
    Inexpressible(String),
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
            Invented::Inexpressible(ref type_name) => return Err(Element::unknown_type(type_name)),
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
            Invented::Inexpressible(type_name) => write!(f, "{type_name}=1"),
            Invented::Zeros(element, length) => write!(f, "{element}:{length}"),
            Invented::Iota(element, length) => write!(f, "{element}:{length}=iota"),
            Invented::Struct(members) => {
                f.write_str("{")?;
                for (position, member) in members.iter().enumerate() {
                    f.write_str(if position == 0 { "" } else { " " })?;
                    member.fmt(f)?;
                }
                f.write_str("}")
            }
        }
    }
}

/// One argument for each parameter of the signature.
pub(crate) fn arguments(interface: &Interface, work_items: u64) -> Vec<Invented> {
    let (user_params, length) = (interface.likeliest_params(), buffer_length(work_items));
    if interface.typing == Typing::SizesOnly
        && let Some(types) = declared::parameters(&interface.kernel)
        && types.len() == user_params.params.len()
    {
        return user_params.params.iter().zip(types).map(|(param, ty)| declared_argument(param, ty, length)).collect();
    }
    let mut invented: Vec<Invented> = user_params.params.iter().map(|param| argument(param, length)).collect();
    for &positions in user_params.positions().array_windows() {
        let Some(Accessor { dimensions: Some(dimensions), side }) =
            Accessor::at(user_params.params, positions, work_items)
        else {
            continue;
        };
        for (position, value) in positions[1..].iter().zip([side, side, 0]) {
            if let &Some(position) = position {
                invented[position] = Invented::Struct(vec![Invented::Scalar(Element::U64, value); dimensions]);
            }
        }
    }
    invented
}

fn buffer_length(work_items: u64) -> u64 {
    work_items.saturating_mul(VALUES_PER_WORK_ITEM).clamp(MIN_LENGTH, MAX_LENGTH)
}

/// An accessor, which is four parameters in the source: a pointer, an access range, a memory range and an offset.
pub(crate) struct Accessor {
    /// `None` if the compiler removed all but the pointer.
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
        Some(Accessor { dimensions, side: side_length(volume, dimensions.unwrap_or(1) as u32) })
    }
}

/// The number of dimensions of the remaining parameters at these positions, if all look like ranges and agree.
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
fn side_length(volume: u64, dimensions: u32) -> u64 {
    let estimate = (volume as f64).powf(1.0 / f64::from(dimensions)).round() as u64;
    if estimate.pow(dimensions) > volume { estimate - 1 } else { estimate }
}

/// Invents an argument for one parameter, regardless of its neighbours. Each buffer gets `length` values.
fn argument(param: &Param, length: u64) -> Invented {
    match param.kind {
        _ if param.is_unused() => Invented::Null,
        ParamKind::Pointer => buffer(param, length),
        ParamKind::Local => Invented::Local(LOCAL_BYTES),
        ParamKind::Int | ParamKind::Float => match param.scalar.and_then(Element::of_scalar) {
            Some(element) => Invented::Scalar(element, 1),
            None => Invented::Inexpressible(param.type_name.clone()),
        },
        ParamKind::Struct | ParamKind::Opaque => structure(param, length),
    }
}

/// Like [`argument`], for a parameter whose type only the kernel's name gives.
fn declared_argument(param: &Param, declared: DeclaredType, length: u64) -> Invented {
    match declared {
        DeclaredType::Pointer(Some(element)) => Invented::Iota(element, length),
        // It may point to pointers or to structs, for which zeros are the safest.
        DeclaredType::Pointer(None) => Invented::Zeros(Element::I64, length),
        DeclaredType::Number(element) if element.size as u64 == param.size => Invented::Scalar(element, 1),
        _ => argument(param, length),
    }
}

fn buffer(pointer: &Param, length: u64) -> Invented {
    let element = pointer.fields.iter().find_map(Element::of_field).unwrap_or(DEFAULT_ELEMENT);
    let pointee_size = match pointer.fields.last() {
        // Optimised code addresses any type as bytes.
        Some(Field { offset: 0, size: 1, .. }) | None => DEFAULT_POINTEE_SIZE,
        Some(last) => (last.offset + last.size).min(MAX_POINTEE_SIZE),
    };
    let scalars = length * pointee_size.div_ceil(element.size as u64);
    Invented::Iota(element, scalars.min(MAX_SCALARS))
}

/// Invents a struct: each known number is 1, each known pointer gets a buffer, and all other bytes are zero.
fn structure(param: &Param, length: u64) -> Invented {
    let mut builder = StructBuilder::new(param.size.min(MAX_STRUCT_SIZE));
    for field in &param.fields {
        if let Some(element) = Element::of_field(field) {
            builder.add_member(field, Invented::Scalar(element, 1));
        } else if field.kind == ParamKind::Pointer {
            builder.add_member(field, Invented::Zeros(Element::I64, length));
        }
    }
    builder.finish()
}

fn unsigned(size: u64) -> Element {
    Element { class: NumberClass::Unsigned, size: size as usize }
}

/// Collects the members of a struct. Where the padding that `-a` adds is not enough, it inserts explicit zeros.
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

    /// Adds a member at a field's offset. `-a` uses C's natural layout, so a misaligned field of a packed struct is
    /// left out.
    fn add_member(&mut self, field: &Field, member: Invented) {
        let scalar = Layout::scalar(field.size);
        if !self.fits_at(field.offset, scalar, self.end..self.size) {
            return;
        }
        let mut trial = self.layout;
        if trial.push(scalar) != field.offset {
            self.fill_up_to(field.offset);
        }
        self.end = self.layout.push(scalar) + scalar.size;
        self.members.push(member);
    }

    /// Whether a scalar at `offset` is within `bounds`, is aligned, and would not pad the struct beyond its size.
    fn fits_at(&self, offset: u64, scalar: Layout, bounds: Range<u64>) -> bool {
        let is_aligned = offset.is_multiple_of(scalar.align) && self.size.is_multiple_of(scalar.align);
        is_aligned && bounds.start <= offset && offset + scalar.size <= bounds.end
    }

    /// Adds zeros, in the widest words that fit.
    fn fill_up_to(&mut self, offset: u64) {
        self.layout.push(Layout::array(Layout::scalar(1), offset - self.end));
        while self.end < offset {
            let fits = |size: &u64| self.fits_at(self.end, Layout::scalar(*size), self.end..offset);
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
        let one = |type_name: &str| Invented::Scalar(type_name.parse().unwrap(), 1);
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
