//! Types and their C layout. Every value is lowered as the list of its scalars.

use super::module::{Id, Module};
use super::{Lowered, refuse};
use crate::base::limits::TYPE_DEPTH;
use foldhash::HashMap;
use rspirv::spirv::{Decoration, Op, StorageClass};
use std::rc::Rc;

/// A value with more scalars than this would make a shader too large to compile.
const MAX_SCALARS: u64 = 1024;

/// In WGSL, integers of up to 32 bits are zero-extended `u32`s, a half is the `u32` of its bits,
/// and a pointer is a 64-bit integer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scalar {
    Bool,
    Int(u32),
    Float(u32),
}

impl Scalar {
    pub fn bits(self) -> u32 {
        match self {
            Scalar::Bool => 8,
            Scalar::Int(bits) | Scalar::Float(bits) => bits,
        }
    }

    pub fn size(self) -> u64 {
        u64::from(self.bits() / 8)
    }

    pub fn wgsl(self) -> &'static str {
        match self {
            Scalar::Bool => "bool",
            Scalar::Int(64) => "u64",
            Scalar::Float(64) => "f64",
            Scalar::Float(32) => "f32",
            Scalar::Int(_) | Scalar::Float(_) => "u32",
        }
    }

    /// A constant. It goes through a function, since WGSL rejects constant expressions that
    /// overflow or divide by zero even where they are never run.
    pub fn literal(self, bits: u64) -> String {
        match self.bits() {
            _ if self == Scalar::Bool => (bits != 0).to_string(),
            64 => self.of_bits(&format!("k64({bits}lu)")),
            width => self.of_bits(&format!("k32({}u)", bits & ((1 << width) - 1))),
        }
    }

    /// From the unsigned integer of its size.
    pub fn of_bits(self, bits: &str) -> String {
        match self {
            Scalar::Bool => format!("({bits} != 0u)"),
            Scalar::Float(32 | 64) => format!("bitcast<{}>({bits})", self.wgsl()),
            _ => bits.to_owned(),
        }
    }

    pub fn to_bits(self, value: &str) -> String {
        match self {
            Scalar::Bool => format!("u32({value})"),
            Scalar::Float(bits @ (32 | 64)) => format!("bitcast<u{bits}>({value})"),
            _ => value.to_owned(),
        }
    }
}

pub enum Shape {
    Void,
    Scalar(Scalar),
    Pointer(Option<StorageClass>, Id),
    /// An array or a vector.
    Sequence(Rc<Type>, u64),
    /// Members with their offsets.
    Struct(Vec<(u64, Rc<Type>)>),
}

pub struct Type {
    pub shape: Shape,
    pub size: u64,
    pub align: u64,
    /// How many scalars it has.
    pub count: u64,
}

impl Type {
    /// The offset of a member, the number of its first scalar, and its type.
    pub fn member(&self, index: u64) -> Lowered<(u64, u64, Rc<Type>)> {
        match &self.shape {
            Shape::Sequence(element, length) if index < *length => {
                Ok((index * element.size, index * element.count, element.clone()))
            }
            Shape::Struct(members) if index < members.len() as u64 => {
                let (offset, member) = &members[index as usize];
                Ok((*offset, members[..index as usize].iter().map(|(_, before)| before.count).sum(), member.clone()))
            }
            _ => refuse("an index outside its type"),
        }
    }

    /// Each scalar with its offset.
    pub fn scalars(&self) -> Lowered<Vec<(u64, Scalar)>> {
        if self.count > MAX_SCALARS {
            return refuse(format_args!("a value of more than {MAX_SCALARS} scalars"));
        }
        let shifted = |start: u64, member: &Type| {
            Ok(member.scalars()?.into_iter().map(move |(offset, scalar)| (start + offset, scalar)).collect())
        };
        let parts: Lowered<Vec<Vec<_>>> = match &self.shape {
            _ if self.count == 0 => return Ok(Vec::new()),
            Shape::Scalar(scalar) => return Ok(vec![(0, *scalar)]),
            Shape::Void | Shape::Pointer(..) => return Ok(vec![(0, Scalar::Int(64))]),
            Shape::Sequence(element, length) => {
                (0..*length).map(|index| shifted(index * element.size, element)).collect()
            }
            Shape::Struct(members) => members.iter().map(|(offset, member)| shifted(*offset, member)).collect(),
        };
        Ok(parts?.concat())
    }
}

#[derive(Default)]
pub struct Types(HashMap<Id, Rc<Type>>);

impl Types {
    pub fn get(&mut self, module: &Module, id: Id) -> Lowered<Rc<Type>> {
        self.nested(module, id, 0)
    }

    fn nested(&mut self, module: &Module, id: Id, depth: usize) -> Lowered<Rc<Type>> {
        if let Some(known) = self.0.get(&id) {
            return Ok(known.clone());
        }
        let inst = module.definition(id)?;
        let simple = |shape, size: u64| Type { shape, size, align: size.max(1), count: size.min(1) };
        let scalar = |scalar: Scalar| simple(Shape::Scalar(scalar), scalar.size());
        let built = match (inst.op()?, inst.word(1)) {
            _ if depth > TYPE_DEPTH => return refuse("types nested too deeply"),
            (Op::TypeVoid, _) => simple(Shape::Void, 0),
            (Op::TypeBool, _) => scalar(Scalar::Bool),
            (Op::TypeInt, bits @ (8 | 16 | 32 | 64)) => scalar(Scalar::Int(bits)),
            (Op::TypeFloat, bits @ (16 | 32 | 64)) if inst.len() == 2 => scalar(Scalar::Float(bits)),
            (Op::TypePointer, class) => simple(Shape::Pointer(StorageClass::from_u32(class), inst.id(2)), 8),
            (op @ (Op::TypeVector | Op::TypeArray), _) => {
                let element = self.nested(module, inst.id(1), depth + 1)?;
                let length = match module.definition(inst.id(2)) {
                    _ if op == Op::TypeVector => u64::from(inst.word(2)),
                    Ok(constant) if constant.is(Op::Constant) => u64::from(constant.word(2)),
                    _ => return refuse("an array whose length is no plain constant"),
                };
                // A vector of three takes the room of four, and is aligned to its size.
                let size =
                    element.size.saturating_mul(if op == Op::TypeVector { length.next_power_of_two() } else { length });
                let (align, count) = (
                    if op == Op::TypeVector { size.max(1) } else { element.align },
                    element.count.saturating_mul(length),
                );
                Type { shape: Shape::Sequence(element, length), size, align, count }
            }
            (Op::TypeStruct, _) => {
                let is_packed = module.decoration(id, Decoration::CPacked).is_some();
                let (mut members, mut end, mut align, mut count) = (Vec::new(), 0u64, 1, 0);
                for member in inst.ids(1) {
                    let member = self.nested(module, member, depth + 1)?;
                    let start = if is_packed { end } else { end.next_multiple_of(member.align) };
                    (end, count) = (start + member.size, count + member.count);
                    align = if is_packed { 1 } else { align.max(member.align) };
                    members.push((start, member));
                }
                Type { shape: Shape::Struct(members), size: end.next_multiple_of(align), align, count }
            }
            (Op::TypeEvent, _) => scalar(Scalar::Int(64)),
            (op, _) => return refuse(format_args!("the type Op{op:?}")),
        };
        if built.size > u64::from(u32::MAX) {
            return refuse("a type of more than 4 GiB");
        }
        Ok(self.0.entry(id).or_insert(Rc::new(built)).clone())
    }
}
