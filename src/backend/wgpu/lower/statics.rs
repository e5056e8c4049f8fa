//! What is fixed before the shader runs: constants, folded to bytes, and the addresses of variables.

use super::refusal::{Lowered, Work, refuse};
use super::source::Source;
use super::space::{MODULE_DATA, Reserved, address};
use super::types::{Slot, Types, refuse_unknown_id};
use crate::base::limits::{MIB, TYPE_DEPTH};
use crate::base::names::{demangle, family};
use crate::base::view::little_endian;
use crate::model::assert_record;
use crate::spirv::layout::Layout;
use crate::spirv::{Constant, Global, Id, Symbol, TypeId};
use foldhash::HashMap;
use rspirv::spirv::StorageClass;
use std::ops::Range;

const MAX_DATA: u64 = 256 * MIB;

/// The initial contents of the allocation [`MODULE_DATA`].
#[derive(Default)]
pub struct ModuleData {
    pub bytes: Vec<u8>,
    /// Where each device global is. They come first, and so are in the same place for every kernel.
    pub globals: HashMap<String, Range<usize>>,
}

/// A built-in variable that the kernel reads. It is kept in private memory, and set by the entry point.
pub struct BuiltInVariable {
    pub number: u32,
    pub address: u64,
    pub slots: Vec<Slot>,
}

/// The variables that one kernel has needed so far.
pub struct Statics<'s> {
    source: &'s Source,
    work: &'s Work,
    /// What a word of an undefined constant reads as.
    unset: u32,
    addresses: HashMap<Symbol, u64>,
    pub reserved: Reserved,
    pub data: ModuleData,
    pub built_ins: Vec<BuiltInVariable>,
}

impl<'s> Statics<'s> {
    /// Places the device globals.
    pub fn new(source: &'s Source, work: &'s Work, unset: u32) -> Lowered<Statics<'s>> {
        let mut statics = Statics {
            source,
            work,
            unset,
            addresses: HashMap::default(),
            reserved: Reserved::default(),
            data: ModuleData::default(),
            built_ins: Vec::new(),
        };
        for (name, variable) in &source.host_variables {
            statics.place_global(name, *variable)?;
        }
        if source.imports_assert && statics.global_address(assert_record::SYMBOL).is_none() {
            let start = statics.reserve_data(Layout { size: assert_record::SIZE as u64, align: 8 })?;
            statics.data.globals.insert(assert_record::SYMBOL.to_owned(), start..start + assert_record::SIZE);
        }
        Ok(statics)
    }

    fn place_global(&mut self, name: &str, variable: Symbol) -> Lowered<()> {
        // Linked images each define the globals of their program, and must share them.
        if let Some(shared) = self.global_address(name) {
            self.addresses.insert(variable, shared);
            return Ok(());
        }
        let address = self.variable(variable, 0)?;
        if address >> 32 == u64::from(MODULE_DATA) {
            let start = address as u32 as usize;
            let size = self.types(variable).layout(self.pointee(variable)?)?.size;
            self.data.globals.insert(name.to_owned(), start..start + size as usize);
        }
        Ok(())
    }

    pub fn global_address(&self, name: &str) -> Option<u64> {
        Some(address(MODULE_DATA.into(), self.data.globals.get(name)?.start as u64))
    }

    /// The definition that a function or variable stands for after linking.
    pub fn resolve(&self, symbol: Symbol) -> Lowered<Symbol> {
        if let Some(defined) = self.source.program.resolve(symbol) {
            return Ok(defined);
        }
        let name = self.source.program.module_of(symbol).linkage(symbol.id).map(|linkage| linkage.name);
        refuse(format_args!("the external symbol {}", family(&demangle(&name.unwrap_or_default()))))
    }

    pub fn types(&self, of: Symbol) -> Types<'s> {
        Types { module: self.source.program.module_of(of), work: self.work }
    }

    fn global(&self, symbol: Symbol) -> Lowered<Global> {
        self.source.program.module_of(symbol).global(symbol.id).map_or_else(refuse_unknown_id, Ok)
    }

    fn pointee(&self, pointer: Symbol) -> Lowered<TypeId> {
        self.types(pointer).pointee(self.global(pointer)?.ty)
    }

    /// A constant, or the address of a variable, in its C layout.
    pub fn bytes(&mut self, constant: Symbol) -> Lowered<Vec<u8>> {
        self.nested_bytes(constant, 0)
    }

    /// A constant integer or address, sign-extended.
    pub fn number(&mut self, constant: Symbol) -> Lowered<u64> {
        self.nested_number(constant, 0)
    }

    fn nested_number(&mut self, constant: Symbol, depth: usize) -> Lowered<u64> {
        let bytes = self.nested_bytes(constant, depth)?;
        let unused = 64 - 8 * bytes.len().clamp(1, 8);
        Ok(((little_endian(&bytes) << unused).cast_signed() >> unused).cast_unsigned())
    }

    fn nested_bytes(&mut self, constant: Symbol, depth: usize) -> Lowered<Vec<u8>> {
        let Global { ty, value } = self.global(constant)?;
        let size = self.types(constant).layout(ty)?.size;
        self.work.spend(1 + size / 128)?;
        if depth > TYPE_DEPTH || size > MAX_DATA {
            return refuse("a constant that is too large or too deeply nested");
        }
        let beside = |id| Symbol { id, ..constant };
        let mut bytes = match value {
            Constant::Scalar(bits) => bits.to_le_bytes().into(),
            Constant::Null => Vec::new(),
            Constant::Undefined => self.unset.to_le_bytes().repeat(size.div_ceil(4) as usize),
            Constant::Composite(members) => {
                let mut bytes = Vec::new();
                for (index, member) in (0..).zip(members) {
                    let offset = self.types(constant).member(ty, index)?.offset;
                    bytes.resize(offset.min(size) as usize, 0);
                    bytes.extend(self.nested_bytes(beside(member), depth + 1)?);
                }
                bytes
            }
            Constant::Address(_) => self.variable(constant, depth)?.to_le_bytes().into(),
            Constant::Cast(operand) => self.nested_bytes(beside(operand), depth + 1)?,
            Constant::Offset { base, element, indexes } => {
                self.offset(beside(base), element, &indexes, depth + 1)?.to_le_bytes().into()
            }
            Constant::Other(op) => return refuse(format_args!("the constant Op{op:?}")),
        };
        bytes.resize(size as usize, 0);
        Ok(bytes)
    }

    /// The address of `base[element].indexes…`.
    fn offset(&mut self, base: Symbol, element: Id, indexes: &[Id], depth: usize) -> Lowered<u64> {
        let types = self.types(base);
        let mut ty = self.pointee(base)?;
        let element = self.nested_number(Symbol { id: element, ..base }, depth)?;
        let mut address = self.nested_number(base, depth)?.wrapping_add(element.wrapping_mul(types.layout(ty)?.size));
        for &id in indexes {
            let member = types.member(ty, self.nested_number(Symbol { id, ..base }, depth)?)?;
            address = address.wrapping_add(member.offset);
            ty = member.ty;
        }
        Ok(address)
    }

    /// Gives a module-level variable its address on first use.
    fn variable(&mut self, symbol: Symbol, depth: usize) -> Lowered<u64> {
        // A built-in variable is an import that the driver would resolve.
        let built_in = self.source.annotations(symbol).built_in;
        let symbol = if built_in.is_some() { symbol } else { self.resolve(symbol)? };
        if let Some(&address) = self.addresses.get(&symbol) {
            return Ok(address);
        }
        let Constant::Address(variable) = self.global(symbol)?.value else { return refuse_unknown_id() };
        let ty = self.pointee(symbol)?;
        let layout = self.types(symbol).variable_layout(symbol.id, ty)?;
        let address = match (built_in, variable.class) {
            (Some(number), _) => {
                let address = self.reserved.private(layout);
                self.built_ins.push(BuiltInVariable { number, address, slots: self.types(symbol).slots(ty)? });
                address
            }
            (None, Some(StorageClass::Workgroup)) => self.reserved.local(layout),
            (None, Some(StorageClass::CrossWorkgroup | StorageClass::UniformConstant)) => {
                return self.global_variable(symbol, layout, variable.initializer, depth);
            }
            (None, other) => return refuse(format_args!("a module-level variable in {other:?}")),
        };
        self.addresses.insert(symbol, address);
        Ok(address)
    }

    fn global_variable(
        &mut self,
        symbol: Symbol,
        layout: Layout,
        initializer: Option<Id>,
        depth: usize,
    ) -> Lowered<u64> {
        let start = self.reserve_data(layout)?;
        let address = address(MODULE_DATA.into(), start as u64);
        // The initial value may hold this very address.
        self.addresses.insert(symbol, address);
        if let Some(id) = initializer {
            let mut initial = self.nested_bytes(Symbol { id, ..symbol }, depth + 1)?;
            initial.truncate(layout.size as usize);
            self.data.bytes[start..][..initial.len()].copy_from_slice(&initial);
        }
        Ok(address)
    }

    fn reserve_data(&mut self, layout: Layout) -> Lowered<usize> {
        let start = self.reserved.data(layout);
        if self.reserved.data_size > MAX_DATA {
            return refuse(format_args!("more than {MAX_DATA} bytes of module data"));
        }
        self.data.bytes.resize(self.reserved.data_size as usize, 0);
        Ok(start as usize)
    }

    /// Whether a constant address lies in a built-in variable.
    pub fn is_in_built_in(&self, mut pointer: Symbol) -> bool {
        for _ in 0..TYPE_DEPTH {
            match self.global(pointer).map(|global| global.value) {
                Ok(Constant::Cast(base) | Constant::Offset { base, .. }) => pointer.id = base,
                _ => return self.source.annotations(pointer).built_in.is_some(),
            }
        }
        false
    }
}
