//! Constants, folded to bytes, and the addresses of variables.

use super::memory::Space;
use super::module::Id;
use super::types::{Shape, Type};
use super::{Lowered, Lowering, refuse};
use crate::base::limits::{MIB, TYPE_DEPTH};
use crate::base::view::little_endian;
use rspirv::spirv::{Decoration, Op, StorageClass};

const MAX_DATA: u64 = 256 * MIB;

impl Lowering<'_, '_> {
    /// A constant, or a module-level variable's address, in its C layout.
    pub(super) fn constant_bytes(&mut self, id: Id, depth: usize) -> Lowered<Vec<u8>> {
        let inst = self.module.definition(id)?;
        let ty = self.ty(inst.id(0))?;
        self.spend(ty.size / 64)?;
        if depth > TYPE_DEPTH || ty.size > MAX_DATA {
            return refuse("a constant that is too large or too deeply nested");
        }
        let spec_id = self
            .module
            .decoration(id, Decoration::SpecId)
            .filter(|_| id < 1 << 22)
            .map(|decoration| decoration.word(2));
        let set = self.launch.constants.iter().rfind(|(set, _)| Some(*set) == spec_id);
        let mut bytes = match (inst.op()?, set) {
            (_, Some((_, value))) => value.to_vec(),
            (Op::Constant | Op::SpecConstant, _) => inst.raw.operands.get(2..).unwrap_or_default().concat(),
            (Op::ConstantTrue | Op::SpecConstantTrue, _) => vec![1],
            (Op::ConstantFalse | Op::SpecConstantFalse | Op::ConstantNull, _) => Vec::new(),
            (Op::Undef, _) => self.launch.unset.to_le_bytes().repeat(ty.size.div_ceil(4) as usize),
            (Op::ConstantComposite | Op::SpecConstantComposite, _) => {
                let mut bytes = Vec::new();
                for (index, member) in (0..).zip(inst.ids(2)) {
                    bytes.resize(ty.member(index)?.0 as usize, 0);
                    bytes.extend(self.constant_bytes(member, depth + 1)?);
                }
                bytes
            }
            (Op::Variable, _) => self.variable(id, depth)?.to_le_bytes().into(),
            (Op::SpecConstantOp, _) => match Op::from_u32(inst.word(2)) {
                Some(
                    Op::Bitcast
                    | Op::PtrCastToGeneric
                    | Op::GenericCastToPtr
                    | Op::ConvertPtrToU
                    | Op::ConvertUToPtr
                    | Op::UConvert,
                ) => self.constant_bytes(inst.id(3), depth + 1)?,
                Some(Op::PtrAccessChain | Op::InBoundsPtrAccessChain) => {
                    let mut address = self.number(inst.id(3), depth + 1)?;
                    let mut current = self.pointee(inst.id(3))?;
                    address = address.wrapping_add(self.number(inst.id(4), depth + 1)?.wrapping_mul(current.size));
                    for index in inst.ids(5) {
                        let (offset, member) = step(&current, self.number(index, depth + 1)?)?;
                        (address, current) = (address.wrapping_add(offset), member);
                    }
                    address.to_le_bytes().into()
                }
                other => return refuse(format_args!("the constant expression {other:?}")),
            },
            (op, _) => return refuse(format_args!("the constant Op{op:?}")),
        };
        bytes.resize(ty.size as usize, 0);
        Ok(bytes)
    }

    /// A constant integer or address, sign-extended.
    pub(super) fn number(&mut self, id: Id, depth: usize) -> Lowered<u64> {
        let bytes = self.constant_bytes(id, depth)?;
        let unused = 64 - 8 * bytes.len().clamp(1, 8);
        Ok(((little_endian(&bytes) << unused) as i64 >> unused) as u64)
    }

    /// Gives a module-level variable its place on first use.
    pub(super) fn variable(&mut self, id: Id, depth: usize) -> Lowered<u64> {
        let builtin = self.module.decoration(id, Decoration::BuiltIn);
        let id = if builtin.is_some() { id } else { self.module.resolve(id)? };
        if let Some(&address) = self.addresses.get(&id) {
            return Ok(address);
        }
        let (inst, ty) = (self.module.definition(id)?, self.pointee(id)?);
        let space = match StorageClass::from_u32(inst.word(2)) {
            _ if builtin.is_some() => Space::Private,
            Some(StorageClass::Workgroup) => Space::Local,
            Some(StorageClass::CrossWorkgroup | StorageClass::UniformConstant) => Space::Global,
            other => return refuse(format_args!("a module-level variable in {other:?}")),
        };
        let address = self.reserve(space, ty.size, ty.align);
        self.addresses.insert(id, address);
        if let Some(builtin) = builtin {
            self.builtins.push((builtin.word(2), address, ty));
        } else if space == Space::Global {
            if self.sizes[Space::Global as usize] > MAX_DATA {
                return refuse(format_args!("more than {MAX_DATA} bytes of module data"));
            }
            let initial = if inst.len() > 3 { self.constant_bytes(inst.id(3), depth + 1)? } else { Vec::new() };
            self.data.resize(self.sizes[Space::Global as usize] as usize, 0);
            self.data[address as u32 as usize..].iter_mut().zip(initial).for_each(|(byte, value)| *byte = value);
        }
        Ok(address)
    }
}

/// The offset and type of a member. An array may be indexed past its declared length.
pub fn step(outer: &Type, index: u64) -> Lowered<(u64, std::rc::Rc<Type>)> {
    match &outer.shape {
        Shape::Sequence(element, _) => Ok((index.wrapping_mul(element.size), element.clone())),
        _ => outer.member(index).map(|(offset, _, member)| (offset, member)),
    }
}
