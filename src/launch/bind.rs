//! Matching typed arguments to a kernel's parameters.

use super::argument::{Argument, Buffer};
use super::conform;
use super::conform::{Member, Objection};
use super::element::{Element, Number};
use super::interface::{Interface, Reading};
use super::plan::Slot;
use crate::bail;
use crate::base::error::{Error, ErrorKind, LINE_BREAK, Result};
use crate::base::names::demangle;
use crate::base::prose::counted;
use crate::model::signature::{Param, ParamKind, Signature};

/// The outcome of binding.
#[derive(Default)]
pub struct Bound {
    pub slots: Vec<Slot>,
    /// Each buffer with its name: the position of its `-a`, and of its member within a struct.
    pub buffers: Vec<(String, Buffer)>,
    /// Whether the buffer of specialization constants has to follow.
    pub wants_constants: bool,
    /// Types that may be misread.
    pub warnings: Vec<String>,
}

/// One parameter's worth of an argument.
struct Piece<'a> {
    slot: Slot,
    /// The position of its `-a`.
    origin: usize,
    argument: &'a Argument,
    /// Of a scalar or struct.
    members: Vec<Member>,
}

/// A value in C layout.
#[derive(Default)]
struct Value {
    bytes: Vec<u8>,
    /// Where in `bytes` the address of each buffer goes.
    pointers: Vec<(usize, usize)>,
    members: Vec<Member>,
}

pub fn bind(interface: &Interface, arguments: &[Argument]) -> Result<Bound> {
    try_bind(interface, arguments).map_err(|error| {
        let signature = Signature::from(interface.likeliest().params.to_vec());
        Error::new(
            ErrorKind::Usage,
            format_args!("{error}{LINE_BREAK}the signature is {}{signature}", demangle(&interface.kernel)),
        )
    })
}

fn try_bind(interface: &Interface, arguments: &[Argument]) -> Result<Bound> {
    let mut bound = Bound::default();
    let mut pieces = Vec::new();
    for (origin, argument) in arguments.iter().enumerate() {
        pieces.extend(bound.expand(origin, argument));
    }
    let reading = reading_for(interface, pieces.len())?;
    if pieces.len() == reading.removed.len() {
        let kept = pieces.into_iter().zip(reading.removed).filter(|(_, is_removed)| !**is_removed);
        pieces = kept.map(|(piece, _)| piece).collect();
    }
    for (piece, param) in pieces.into_iter().zip(reading.params) {
        if !accepts(param, &piece, interface.is_typed) {
            bail!(
                Usage,
                "argument {} is {}, but its parameter is {} ({})",
                piece.origin,
                piece.describe(),
                param.type_name,
                counted(param.size as usize, "byte")
            );
        }
        for objection in piece.objections(param) {
            match objection {
                Objection::Certain(words) => bail!(Usage, "{words}"),
                Objection::Doubtful(words) => bound.warnings.push(words),
            }
        }
        bound.slots.push(piece.slot);
    }
    bound.wants_constants = reading.params.len() < interface.signature.params.len();
    Ok(bound)
}

/// The reading that has `count` parameters, in the source or in the image.
fn reading_for(interface: &Interface, count: usize) -> Result<Reading<'_>> {
    let fits = |reading: &Reading| count == reading.removed.len() || count == reading.params.len();
    if let Some(reading) = interface.readings().into_iter().find(fits) {
        return Ok(reading);
    }
    let Reading { params, removed } = interface.likeliest();
    let mut message = format!("the kernel takes {}", counted(params.len(), "parameter"));
    if removed.len() > params.len() {
        message += &format!(", or {} with the unused ones", removed.len());
    }
    message += &format!(", and the arguments make {count}");
    if interface.lacks_mask && count > params.len() {
        message += "; without the manifest.json of `extract` beside it, a bare image does not say which were removed";
    }
    Err(Error::new(ErrorKind::Usage, message))
}

/// Whether a piece is of the right kind and size.
fn accepts(param: &Param, piece: &Piece, is_typed: bool) -> bool {
    let is_raw = |size| !is_typed && matches!(param.kind, ParamKind::Int | ParamKind::Struct) && param.size == size;
    let scalar = match piece.argument {
        Argument::Scalar(element, _) => Some(element),
        _ => None,
    };
    match (&piece.slot, param.kind) {
        (Slot::Pointer(_), kind) => kind == ParamKind::Pointer || is_raw(8),
        (Slot::Local(_), kind) => kind == ParamKind::Local || is_raw(4),
        (Slot::Value { bytes, .. }, _) if bytes.len() as u64 != param.size => false,
        // In PTX, local memory is an offset that a user may also work out.
        (_, ParamKind::Local) => !is_typed && scalar.is_some_and(|element| !element.is_float()),
        (_, ParamKind::Int) => scalar.is_some_and(|element| !element.is_float()),
        (_, ParamKind::Float) => scalar.is_some_and(|element| element.is_float()),
        (_, kind) => kind == ParamKind::Struct,
    }
}

impl Piece<'_> {
    fn describe(&self) -> String {
        match (&self.slot, self.argument) {
            (Slot::Pointer(_), _) => "a buffer".to_owned(),
            (Slot::Local(_), _) => "local memory".to_owned(),
            (_, Argument::Scalar(element, _)) => format!("a scalar {element}"),
            (Slot::Value { bytes, .. }, Argument::Struct(_)) => format!("a struct of {}", counted(bytes.len(), "byte")),
            (Slot::Value { bytes, .. }, _) => format!("an accessor with a {}-D range", bytes.len() / 8),
        }
    }

    fn objections(&self, param: &Param) -> Vec<Objection> {
        match (param.kind, self.argument) {
            (ParamKind::Pointer, Argument::Buffer(buffer) | Argument::Accessor(buffer)) => {
                conform::of_buffer(&self.origin.to_string(), buffer, param).into_iter().collect()
            }
            (ParamKind::Struct, _) => {
                self.members.iter().filter_map(|member| conform::of_member(member, param)).collect()
            }
            _ => Vec::new(),
        }
    }
}

impl Bound {
    /// Returns the buffer's number.
    fn keep(&mut self, name: String, buffer: &Buffer) -> usize {
        self.buffers.push((name, buffer.clone()));
        self.buffers.len() - 1
    }

    fn expand<'a>(&mut self, origin: usize, argument: &'a Argument) -> Vec<Piece<'a>> {
        let name = origin.to_string();
        let slots = match argument {
            Argument::Null => vec![Slot::Pointer(None)],
            Argument::Local(bytes) => vec![Slot::Local(*bytes)],
            Argument::Buffer(buffer) => vec![Slot::Pointer(Some(self.keep(name, buffer)))],
            Argument::Accessor(buffer) => accessor(Slot::Pointer(Some(self.keep(name, buffer))), &buffer.shape),
            Argument::LocalAccessor { bytes, shape } => accessor(Slot::Local(*bytes), shape),
            Argument::Scalar(..) | Argument::Struct(_) => {
                let mut value = Value::default();
                self.lay_out(name, argument, &mut value);
                let Value { bytes, pointers, members } = value;
                return vec![Piece { slot: Slot::Value { bytes, pointers }, origin, argument, members }];
            }
        };
        slots.into_iter().map(|slot| Piece { slot, origin, argument, members: Vec::new() }).collect()
    }

    /// Appends an argument to `value`, in C layout.
    fn lay_out(&mut self, name: String, argument: &Argument, value: &mut Value) {
        let align = |bytes: &mut Vec<u8>| bytes.resize(bytes.len().next_multiple_of(alignment(argument)), 0);
        align(&mut value.bytes);
        let start = value.bytes.len();
        match argument {
            Argument::Struct(members) if members.is_empty() => value.bytes.push(0),
            Argument::Struct(members) => {
                for (number, member) in members.iter().enumerate() {
                    self.lay_out(format!("{name}.{number}"), member, value);
                }
                align(&mut value.bytes);
            }
            Argument::Scalar(element, number) => {
                element.push(*number, &mut value.bytes);
                let is_zero = value.bytes[start..].iter().all(|&byte| byte == 0);
                value.members.push(Member { name, offset: start as u64, element: Some(*element), is_zero });
            }
            Argument::Buffer(buffer) => {
                value.pointers.push((start, self.keep(name.clone(), buffer)));
                value.bytes.extend([0; 8]);
                value.members.push(Member { name, offset: start as u64, element: None, is_zero: false });
            }
            _ => value.bytes.extend([0; 8]),
        }
    }
}

/// After an accessor's pointer come its access range, its memory range and its offset.
fn accessor(pointer: Slot, shape: &[u64]) -> Vec<Slot> {
    let by_value = |sizes: &[u64]| {
        let mut bytes = Vec::new();
        for &size in sizes {
            Element::U64.push(Number::Int(size.into()), &mut bytes);
        }
        Slot::Value { bytes, pointers: Vec::new() }
    };
    vec![pointer, by_value(shape), by_value(shape), by_value(&vec![0; shape.len()])]
}

fn alignment(value: &Argument) -> usize {
    match value {
        Argument::Scalar(element, _) => element.size,
        Argument::Struct(members) => members.iter().map(alignment).max().unwrap_or(1),
        _ => 8,
    }
}

/// The bytes of a value that is no parameter: a specialization constant or a device global.
pub fn plain_bytes(argument: &Argument) -> Result<Vec<u8>> {
    let mut value = Value::default();
    match argument {
        Argument::Buffer(array) => value.bytes.extend_from_slice(&array.data),
        Argument::Scalar(..) | Argument::Struct(_) => Bound::default().lay_out(String::new(), argument, &mut value),
        _ => bail!(Usage, "expected a scalar, an array or a struct"),
    }
    if !value.pointers.is_empty() {
        bail!(Usage, "the value cannot hold a buffer; list an array's elements as members");
    }
    Ok(value.bytes)
}
