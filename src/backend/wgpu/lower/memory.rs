//! Memory. A pointer is a `u64` whose high half says what it points into: local memory, private
//! memory, or one allocation of the arena. Every access is checked against that.

use super::constants::step;
use super::module::{Id, Inst};
use super::types::{Scalar, Shape};
use super::{Lowered, Lowering, MODULE_DATA, refuse};
use rspirv::spirv::{Decoration, FunctionParameterAttribute, Op, StorageClass};
use std::ops::Range;

/// Longer copies become loops.
const UNROLLED: u64 = 256;
/// The addresses of local arrays are this far apart, so that an overrun of one does not land in the next.
pub const LOCAL_SPACING: u64 = 1 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Space {
    Global,
    Local,
    Private,
    Generic,
}

impl Space {
    fn name(self) -> &'static str {
        ["global", "local", "private", "generic"][self as usize]
    }
}

/// Where an access goes, and the alignment that the code promises for it.
#[derive(Clone)]
pub struct Place {
    pub space: Space,
    pub address: String,
    pub align: u64,
}

impl Place {
    pub fn fixed(space: Space, address: u64) -> Place {
        Place { space, address: Scalar::Int(64).literal(address), align: 8 }
    }

    pub fn offset(&self, offset: u64) -> Place {
        let align = if offset == 0 { self.align } else { self.align.min(1 << offset.trailing_zeros()) };
        Place {
            address: if offset == 0 { self.address.clone() } else { format!("({} + {offset}lu)", self.address) },
            align,
            ..*self
        }
    }

    /// The accesses that a scalar takes: its words, or its bytes if it may not be aligned.
    fn pieces(&self, scalar: Scalar) -> impl Iterator<Item = (u64, String, u64)> {
        let size = if self.align >= scalar.size().min(4) { scalar.size().min(4) } else { 1 };
        (0..scalar.size()).step_by(size as usize).map(move |at| (8 * at, self.offset(at).address, size))
    }

    pub fn load(&self, scalar: Scalar) -> String {
        let wide = if scalar.bits() == 64 { "u64" } else { "u32" };
        let pieces = self.pieces(scalar).map(|(shift, address, size)| {
            format!("({wide}(load_{}({address}, {size}u)) << {shift}u)", self.space.name())
        });
        scalar.of_bits(&format!("({})", pieces.collect::<Vec<_>>().join(" | ")))
    }

    pub fn store(&self, scalar: Scalar, value: &str) -> String {
        let bits = scalar.to_bits(value);
        let narrow = if scalar.bits() == 64 { "low" } else { "" };
        let pieces = self.pieces(scalar).map(|(shift, address, size)| {
            format!("store_{}({address}, {size}u, {narrow}({bits} >> {shift}u));", self.space.name())
        });
        pieces.collect::<Vec<_>>().join(" ")
    }
}

impl<'a> Lowering<'_, 'a> {
    /// Sets memory aside. Nothing is recursive, so each variable has one fixed address.
    pub(super) fn reserve(&mut self, space: Space, size: u64, align: u64) -> u64 {
        let start = self.sizes[space as usize].next_multiple_of(align.max(8));
        self.sizes[space as usize] = start + size;
        let low = if space == Space::Local { self.locals.len() as u64 * LOCAL_SPACING } else { start };
        self.locals.extend((space == Space::Local).then_some(start..start + size));
        [u64::from(MODULE_DATA), 1, 2][space as usize] << 32 | low & u64::from(u32::MAX)
    }

    /// `access` is where the instruction's memory operands start.
    pub(super) fn place(&mut self, pointer: Id, inst: Inst, access: usize) -> Lowered<Place> {
        let Shape::Pointer(class, pointee) = self.type_of(pointer)?.shape else {
            return refuse("an access through something other than a pointer");
        };
        let space = match class {
            _ if self.points_into_builtin(pointer) => Space::Private,
            Some(StorageClass::CrossWorkgroup | StorageClass::UniformConstant) => Space::Global,
            Some(StorageClass::Workgroup) => Space::Local,
            Some(StorageClass::Function | StorageClass::Input) => Space::Private,
            _ => Space::Generic,
        };
        let align = if inst.word(access) & 2 != 0 { inst.word(access + 1).into() } else { self.ty(pointee)?.align };
        Ok(Place { space, address: self.single(pointer)?, align })
    }

    /// Built-in variables are kept in private memory, although the compiler declares them global.
    fn points_into_builtin(&self, pointer: Id) -> bool {
        let derivations = [
            Op::Bitcast,
            Op::AccessChain,
            Op::InBoundsAccessChain,
            Op::PtrAccessChain,
            Op::InBoundsPtrAccessChain,
            Op::SpecConstantOp,
        ];
        let base = |id: &Id| {
            let inst = self.module.definition(*id).ok().filter(|inst| derivations.into_iter().any(|op| inst.is(op)))?;
            Some(inst.id(2 + usize::from(inst.is(Op::SpecConstantOp))))
        };
        std::iter::successors(Some(pointer), base)
            .take(16)
            .any(|id| self.module.decoration(id, Decoration::BuiltIn).is_some())
    }

    pub(super) fn store_all(&mut self, place: &Place, value: Id) -> Lowered<()> {
        for ((offset, scalar), value) in self.type_of(value)?.scalars()?.into_iter().zip(self.values(value)?) {
            self.emit(place.offset(offset).store(scalar, &value));
        }
        Ok(())
    }

    fn copy(&mut self, to: &Place, from: &Place, size: u64) {
        let word = Scalar::Int(if to.align.min(from.align) >= 4 && size.is_multiple_of(4) { 32 } else { 8 });
        if size > UNROLLED {
            return self.emit(format_args!("copy({}, {}, {size}lu, {}u);", to.address, from.address, word.size()));
        }
        for offset in (0..size).step_by(word.size() as usize) {
            self.emit(to.offset(offset).store(word, &from.offset(offset).load(word)));
        }
    }

    /// A by-value parameter arrives as a pointer to the caller's struct, which must not be changed.
    pub(super) fn own_copy(&mut self, param: Inst, names: Vec<String>) -> Lowered<Vec<String>> {
        if !self.is_by_value(param) {
            return Ok(names);
        }
        let ty = self.pointee(param.id(1))?;
        let own = Place::fixed(Space::Private, self.reserve(Space::Private, ty.size, ty.align));
        self.copy(&own, &Place { space: Space::Generic, address: names.concat(), align: ty.align }, ty.size);
        Ok(vec![own.address])
    }

    pub(super) fn is_by_value(&self, param: Inst) -> bool {
        let mut attributes = self.module.annotations(param.id(1), Op::Decorate, Decoration::FuncParamAttr as u32);
        attributes.any(|attribute| attribute.word(2) == FunctionParameterAttribute::ByVal as u32)
    }

    /// `None` if the instruction is not about memory.
    pub(super) fn memory(&mut self, op: Op, inst: Inst<'a>) -> Lowered<Option<Vec<String>>> {
        Ok(Some(match op {
            Op::Variable => {
                let ty = self.pointee(inst.id(1))?;
                let place = Place::fixed(Space::Private, self.reserve(Space::Private, ty.size, ty.align));
                inst.ids(3).try_for_each(|initial| self.store_all(&place, initial))?;
                vec![place.address]
            }
            Op::Load => {
                let place = self.place(inst.id(2), inst, 3)?;
                self.ty(inst.id(0))?
                    .scalars()?
                    .into_iter()
                    .map(|(offset, scalar)| place.offset(offset).load(scalar))
                    .collect()
            }
            Op::Store => {
                let place = self.place(inst.id(0), inst, 2)?;
                self.store_all(&place, inst.id(1)).map(|()| Vec::new())?
            }
            Op::CopyMemory | Op::CopyMemorySized => {
                let access = if op == Op::CopyMemory { 2 } else { 3 };
                // The source has memory operands of its own only if a second mask follows.
                let source_access = if inst.word(access) == 2 && inst.len() > access + 2 { access + 2 } else { access };
                let (to, from) = (self.place(inst.id(0), inst, access)?, self.place(inst.id(1), inst, source_access)?);
                match if op == Op::CopyMemory { Some(self.pointee(inst.id(0))?.size) } else { self.known(inst.id(2))? }
                {
                    Some(size) => self.copy(&to, &from, size),
                    None => self.single(inst.id(2)).map(|size| {
                        self.emit(format_args!("copy({}, {}, u64({size}), 1u);", to.address, from.address))
                    })?,
                }
                Vec::new()
            }
            Op::AccessChain | Op::InBoundsAccessChain => vec![self.chain(inst, false)?],
            Op::PtrAccessChain | Op::InBoundsPtrAccessChain => vec![self.chain(inst, true)?],
            Op::PtrCastToGeneric
            | Op::GenericCastToPtr
            | Op::CrossWorkgroupCastToPtrALTERA
            | Op::PtrCastToCrossWorkgroupALTERA => self.values(inst.id(2))?,
            Op::GenericCastToPtrExplicit => {
                let pointer = self.single(inst.id(2))?;
                let test = match StorageClass::from_u32(inst.word(3)) {
                    Some(StorageClass::Workgroup) => "== 1u",
                    Some(StorageClass::Function) => "== 2u",
                    _ => "> 2u",
                };
                vec![format!("select(k64(0lu), {pointer}, high({pointer}) {test})")]
            }
            Op::LifetimeStart | Op::LifetimeStop => Vec::new(),
            _ if inst.raw.name().starts_with("Atomic") => self.atomic(op, inst)?,
            _ => return Ok(None),
        }))
    }

    fn chain(&mut self, inst: Inst, has_element: bool) -> Lowered<String> {
        let (mut terms, mut fixed) = (vec![self.single(inst.id(2))?], 0u64);
        let mut current = self.pointee(inst.id(2))?;
        for (position, index) in inst.ids(3).enumerate() {
            let known = self.known(index)?;
            let (offset, next) = match &current.shape {
                _ if position == 0 && has_element => (known.unwrap_or(0).wrapping_mul(current.size), current.clone()),
                Shape::Struct(_) if known.is_none() => return refuse("a struct member that is not constant"),
                _ => step(&current, known.unwrap_or(0))?,
            };
            if known.is_none() {
                terms.push(format!(
                    "{} * {}lu",
                    super::arithmetic::widened(self.scalar_of(index)?, &self.single(index)?, true),
                    next.size
                ));
            }
            (fixed, current) = (fixed.wrapping_add(offset), next);
        }
        terms.extend((fixed != 0).then(|| format!("{fixed}lu")));
        Ok(terms.join(" + "))
    }
}

/// Places allocations in the arena.
pub fn lay_out_arena<'s>(sizes: impl Iterator<Item = &'s u64>) -> Lowered<Vec<Range<u64>>> {
    let (mut places, mut end) = (Vec::new(), 8u64);
    for size in sizes {
        let start = end.next_multiple_of(256);
        end = start.saturating_add(*size);
        if end > u32::MAX.into() {
            return refuse("buffers of more than 4 GiB in all");
        }
        places.push(start..end);
    }
    Ok(places)
}

/// A function that gives the start and size of each of `places`, which are numbered from `first`.
pub fn table(name: &str, first: u32, places: &[Range<u64>]) -> String {
    let rows = (first..).zip(places).map(|(number, Range { start, end })| {
        format!("    place = select(place, vec2u({start}u, {}u), number == {number}u);\n", end - start)
    });
    let rows: String = rows.collect();
    format!("\nfn {name}(number: u32) -> vec2u {{\n    var place = vec2u();\n{rows}    return place;\n}}\n\n")
}
