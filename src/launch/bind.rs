//! Matching typed arguments to a kernel's parameters.

use super::argument::{Argument, Buffer};
use super::element::{Class, Element, Number};
use super::plan::Slot;
use crate::bail;
use crate::code::{Format, Param, ParamKind, Signature};
use crate::error::{LINE_BREAK, Result};
use crate::names::{counted, demangle};
use crate::properties::set;
use crate::select::{Ref, Registry};

/// A kernel's parameters, told apart into the user's and the runtime's.
pub struct Interface {
    kernel: String,
    /// Without the scratch pointer.
    signature: Signature,
    /// For each parameter in the source, whether the compiler removed it.
    removed: Vec<bool>,
    /// Where the scratch pointer goes among the parameters.
    pub scratch_at: Option<usize>,
    pub uses_scratch: bool,
    /// Whether the last parameter in the source is a `kernel_handler`; `None` if it may be.
    has_handler: Option<bool>,
    /// PTX and cubins show pointers and local memory as plain integers.
    is_typed: bool,
}

/// The outcome of binding.
#[derive(Default)]
pub struct Bound {
    pub slots: Vec<Slot>,
    /// Each buffer with its name: the position of its `-a`, and of its member within a struct.
    pub buffers: Vec<(String, Buffer)>,
    /// Whether the buffer of specialization constants has to follow.
    pub wants_constants: bool,
}

/// One parameter's worth of an argument.
struct Piece {
    slot: Slot,
    class: Option<Class>,
    origin: usize,
    is_accessor: bool,
}

impl Interface {
    pub fn of(registry: &Registry, at: Ref, kernel: &str) -> Result<Interface> {
        let Some(mut own) = Interface::of_image(at, kernel)? else {
            bail!("{at} does not describe the parameters of {}", demangle(kernel))
        };
        own.has_handler = registry.takes_kernel_handler(kernel);
        // SPIR-V of the same kernel knows the types, and which integers of PTX are local memory.
        let spirv = registry
            .holders(kernel)
            .iter()
            .find(|other| other.file.number == at.file.number && other.image.format == Format::Spirv);
        if let Some(Ok(Some(typed))) =
            spirv.filter(|other| **other != at).map(|other| Interface::of_image(*other, kernel))
        {
            own.uses_scratch |= typed.uses_scratch;
            let shared = own.removed.len().saturating_sub(usize::from(own.has_handler == Some(true)));
            let mut pairs = own.signature.params.iter().zip(&typed.signature.params);
            if typed.removed.get(..shared) == own.removed.get(..shared)
                && pairs.all(|(own, typed)| own.size == typed.size || typed.kind == ParamKind::Local)
            {
                own.signature.params.iter_mut().zip(typed.signature.params).for_each(|(own, typed)| *own = typed);
                own.is_typed = true;
            }
        }
        Ok(own)
    }

    fn of_image(at: Ref, kernel: &str) -> Result<Option<Interface>> {
        let Some(mut signature) = at.image.signatures()?.remove(kernel) else { return Ok(None) };
        let properties = &at.image.properties;
        let scratch_at = properties.of_symbol(set::IMPLICIT_LOCAL, kernel).and_then(|index| index.number());
        let count = signature.params.len();
        let mut removed = properties.argument_mask(kernel).unwrap_or_default();
        if removed.iter().filter(|is_removed| !**is_removed).count() != count {
            removed = vec![false; count];
        }
        // The compiler appends the scratch pointer, so it is last in the mask too.
        let scratch_at =
            scratch_at.and_then(|_| signature.params.pop_if(|last| last.kind == ParamKind::Local)).map(|_| count - 1);
        if scratch_at.is_some() {
            removed.truncate(removed.iter().rposition(|is_removed| !is_removed).unwrap_or(0));
        }
        let is_typed = at.image.target != "nvptx64";
        Ok(Some(Interface {
            kernel: kernel.to_owned(),
            signature,
            removed,
            scratch_at,
            uses_scratch: scratch_at.is_some(),
            has_handler: None,
            is_typed,
        }))
    }

    /// The work-group size that the code demands, x first.
    pub fn group_size(&self) -> Option<[u64; 3]> {
        self.signature.group_size
    }

    /// The user's parameters and their mask, with the last one taken for a handler or not.
    fn reading(&self, as_handler: bool) -> Option<(&[Param], &[bool])> {
        let params = &self.signature.params[..];
        match (as_handler, self.removed.split_last(), params.split_last()) {
            (false, ..) => Some((params, &self.removed)),
            (true, Some((true, removed)), _) => Some((params, removed)),
            (true, Some((false, removed)), Some((last, params))) if last.size == 8 => Some((params, removed)),
            _ => None,
        }
    }

    fn readings(&self) -> impl Iterator<Item = (&[Param], &[bool])> {
        let order = if self.has_handler == Some(true) { [true, false] } else { [false, true] };
        order.into_iter().filter_map(|as_handler| self.reading(as_handler)).take(if self.has_handler.is_some() {
            1
        } else {
            2
        })
    }

    /// The parameters that a user types.
    pub fn params(&self) -> &[Param] {
        self.readings().next().map_or(&[], |(params, _)| params)
    }

    pub fn bind(&self, arguments: &[Argument]) -> Result<Bound> {
        self.try_bind(arguments).map_err(|error| {
            let signature = Signature::from(self.params().to_vec());
            crate::Error::new(format_args!("{error}{LINE_BREAK}the signature is {}{signature}", demangle(&self.kernel)))
        })
    }

    fn try_bind(&self, arguments: &[Argument]) -> Result<Bound> {
        let mut bound = Bound::default();
        let mut pieces: Vec<Piece> =
            arguments.iter().enumerate().flat_map(|(origin, argument)| bound.expand(origin, argument)).collect();
        let fits =
            |(params, removed): &(&[Param], &[bool])| pieces.len() == removed.len() || pieces.len() == params.len();
        let Some((params, removed)) = self.readings().find(fits) else {
            let (params, removed) = self.readings().next().unwrap_or_default();
            let unpruned = if removed.len() > params.len() {
                format!(", or {} with the unused ones", removed.len())
            } else {
                String::new()
            };
            bail!(
                "the kernel takes {}{unpruned}, and the arguments make {}",
                counted(params.len(), "parameter"),
                pieces.len()
            );
        };
        if pieces.len() == removed.len() {
            let mut flags = removed.iter();
            pieces.retain(|_| flags.next() == Some(&false));
        }
        for (piece, param) in pieces.into_iter().zip(params) {
            if !self.accepts(param, &piece) {
                bail!(
                    "argument {} is {}, but its parameter is {} ({})",
                    piece.origin,
                    piece.describe(),
                    param.type_name,
                    counted(param.size as usize, "byte")
                );
            }
            bound.slots.push(piece.slot);
        }
        bound.wants_constants = params.len() < self.signature.params.len();
        Ok(bound)
    }

    fn accepts(&self, param: &Param, piece: &Piece) -> bool {
        let is_raw =
            |size| !self.is_typed && matches!(param.kind, ParamKind::Int | ParamKind::Struct) && param.size == size;
        match (&piece.slot, param.kind) {
            (Slot::Pointer(_), kind) => kind == ParamKind::Pointer || is_raw(8),
            (Slot::Local(_), kind) => kind == ParamKind::Local || is_raw(4),
            (Slot::Value { bytes, .. }, _) if bytes.len() as u64 != param.size => false,
            (_, ParamKind::Int) => piece.class.is_some_and(|class| class != Class::Float),
            (_, ParamKind::Float) => piece.class == Some(Class::Float),
            (_, kind) => kind == ParamKind::Struct,
        }
    }
}

impl Piece {
    fn describe(&self) -> String {
        match (&self.slot, self.class) {
            (Slot::Pointer(_), _) => "a buffer".to_owned(),
            (Slot::Local(_), _) => "local memory".to_owned(),
            (Slot::Value { bytes, .. }, _) if self.is_accessor => {
                format!("an accessor with a {}-D range", bytes.len() / 8)
            }
            (Slot::Value { bytes, .. }, Some(class)) => format!("a scalar {}", Element { class, size: bytes.len() }),
            (Slot::Value { bytes, .. }, None) => format!("a struct of {}", counted(bytes.len(), "byte")),
        }
    }
}

impl Bound {
    fn keep(&mut self, name: String, buffer: &Buffer) -> usize {
        self.buffers.push((name, buffer.clone()));
        self.buffers.len() - 1
    }

    fn expand(&mut self, origin: usize, argument: &Argument) -> Vec<Piece> {
        let is_accessor = matches!(argument, Argument::Accessor(_) | Argument::LocalAccessor { .. });
        let piece = |slot| Piece { slot, class: None, origin, is_accessor };
        // After an accessor's pointer come its access range, its memory range and its offset.
        let accessor = |pointer, shape: &[u64]| {
            let range = |scale: u64| {
                let mut bytes = Vec::new();
                shape.iter().for_each(|length| Element::U64.push(Number::Int((length * scale).into()), &mut bytes));
                Slot::Value { bytes, pointers: Vec::new() }
            };
            [pointer, range(1), range(1), range(0)].map(piece).into()
        };
        match argument {
            Argument::Null => vec![piece(Slot::Pointer(None))],
            Argument::Local(bytes) => vec![piece(Slot::Local(*bytes))],
            Argument::Buffer(buffer) => vec![piece(Slot::Pointer(Some(self.keep(origin.to_string(), buffer))))],
            Argument::Accessor(buffer) => {
                accessor(Slot::Pointer(Some(self.keep(origin.to_string(), buffer))), &buffer.shape)
            }
            Argument::LocalAccessor { bytes, shape } => accessor(Slot::Local(*bytes), shape),
            Argument::Scalar(..) | Argument::Struct(_) => {
                let (mut bytes, mut pointers) = (Vec::new(), Vec::new());
                self.lay_out(origin.to_string(), argument, &mut bytes, &mut pointers);
                let class = if let Argument::Scalar(element, _) = argument { Some(element.class) } else { None };
                vec![Piece { class, ..piece(Slot::Value { bytes, pointers }) }]
            }
        }
    }

    /// Appends a value in C layout.
    fn lay_out(&mut self, name: String, value: &Argument, bytes: &mut Vec<u8>, pointers: &mut Vec<(usize, usize)>) {
        let align = |bytes: &mut Vec<u8>| bytes.resize(bytes.len().next_multiple_of(alignment(value)), 0);
        align(bytes);
        match value {
            Argument::Scalar(element, number) => element.push(*number, bytes),
            Argument::Struct(members) if members.is_empty() => bytes.push(0),
            Argument::Struct(members) => {
                members
                    .iter()
                    .enumerate()
                    .for_each(|(number, member)| self.lay_out(format!("{name}.{number}"), member, bytes, pointers));
                align(bytes);
            }
            other => {
                if let Argument::Buffer(buffer) = other {
                    pointers.push((bytes.len(), self.keep(name, buffer)));
                }
                bytes.extend([0; 8]);
            }
        }
    }
}

fn alignment(value: &Argument) -> usize {
    match value {
        Argument::Scalar(element, _) => element.size,
        Argument::Struct(members) => members.iter().map(alignment).max().unwrap_or(1),
        _ => 8,
    }
}

/// The bytes of a value that is no parameter: a specialization constant or a device global.
pub fn plain_bytes(value: &Argument) -> Result<Vec<u8>> {
    let (mut bytes, mut pointers) = (Vec::new(), Vec::new());
    match value {
        Argument::Buffer(array) => bytes.extend_from_slice(&array.data),
        Argument::Scalar(..) | Argument::Struct(_) => {
            Bound::default().lay_out(String::new(), value, &mut bytes, &mut pointers)
        }
        _ => bail!("expected a scalar, an array or a struct"),
    }
    if !pointers.is_empty() {
        bail!("the value cannot hold a buffer; list an array's elements as members");
    }
    Ok(bytes)
}

/// Arguments that are likely to keep a kernel inside its buffers, as a user would type them.
pub fn invent(params: &[Param], work_items: u64) -> Vec<String> {
    let length = work_items.saturating_mul(4).clamp(256, 1 << 24);
    let invented = params.iter().map(|param| match param.kind {
        ParamKind::Pointer => {
            let pointee = param.type_name.trim_end_matches('*');
            format!("{}:{length}=iota", if pointee.parse::<Element>().is_ok() { pointee } else { "i32" })
        }
        ParamKind::Local => "local:4096".to_owned(),
        ParamKind::Int | ParamKind::Float => format!("{}=1", param.type_name),
        ParamKind::Struct | ParamKind::Opaque => {
            let word = [8, 4, 2, 1].into_iter().find(|word| param.size.is_multiple_of(*word)).unwrap_or(1);
            let members = (0..param.size.min(1 << 16)).step_by(word as usize).map(|offset| {
                match word == 8 && param.pointer_offsets.contains(&offset) {
                    true => format!("i64:{length}"),
                    false => format!("u{}=0", 8 * word),
                }
            });
            format!("{{{}}}", members.collect::<Vec<_>>().join(" "))
        }
    });
    invented.collect()
}
