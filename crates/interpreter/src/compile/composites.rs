//! Vectors and structs. Most operations on them only pick other registers, and take no instruction.

use super::body::{Body, Lanes, width};
use crate::code::{Opcode, Register};
use crate::word::{Width, Word};
use imgtool_scalar::refusal::{Lowered, refuse};
use imgtool_spirv::operation::{Binary, Composite, Sign};
use imgtool_spirv::{Id, Typed};
use std::ops::Range;

impl Body<'_, '_> {
    pub(super) fn composite(&mut self, operation: &Composite, result: Typed) -> Lowered<Lanes> {
        match *operation {
            Composite::Construct(ref parts) => {
                Ok(parts.iter().map(|&part| self.lanes(part)).collect::<Lowered<Vec<_>>>()?.concat())
            }
            Composite::Extract { whole, ref path } => {
                let lanes = self.lanes(whole)?;
                Ok(lanes[self.part(whole, path, lanes.len())?].to_vec())
            }
            Composite::Insert { whole, ref path, part } => {
                let (mut lanes, new) = (self.lanes(whole)?, self.lanes(part)?);
                lanes.splice(self.part(whole, path, lanes.len())?, new);
                Ok(lanes)
            }
            Composite::ExtractLane { vector, index } => {
                let (lanes, index) = (self.lanes(vector)?, self.single(index)?);
                Ok(vec![self.pick(&lanes, index, self.width_of(vector)?)])
            }
            Composite::InsertLane { vector, index, lane } => {
                let (mut lanes, index, new) = (self.lanes(vector)?, self.single(index)?, self.single(lane)?);
                for (position, lane) in lanes.iter_mut().enumerate() {
                    *lane = self.if_index_is(position, index, new, *lane);
                }
                Ok(lanes)
            }
            Composite::Shuffle { first, second, ref lanes } => {
                let both = [self.lanes(first)?, self.lanes(second)?].concat();
                let undefined = self.code.registers.constant(Word::undefined(self.lane_width(result.ty)?));
                Ok(lanes.iter().map(|&lane| both.get(lane as usize).copied().unwrap_or(undefined)).collect())
            }
            Composite::Any(vector) | Composite::All(vector) => {
                let join = if matches!(operation, Composite::Any(_)) { Binary::LogicalOr } else { Binary::LogicalAnd };
                let lanes = self.lanes(vector)?;
                Ok(self.folded(join, Width::BOOL, lanes))
            }
            Composite::Dot(left, right) => {
                let width = self.width_of(left)?;
                let products = self.each_lane(Opcode::binary(Binary::FloatMultiply, width), &[left, right])?;
                Ok(self.folded(Binary::FloatAdd, width, products))
            }
        }
    }

    /// Which of the `count` scalars of a value a path leads to.
    fn part(&self, whole: Id, path: &[u32], count: usize) -> Lowered<Range<usize>> {
        let mut ty = self.type_of(whole)?;
        let mut start = 0u64;
        for &index in path {
            let (part, first) = self.types.part(ty, index.into())?;
            ty = part;
            start = start.saturating_add(first);
        }
        let end = start.saturating_add(self.types.module[ty].scalars);
        if end > count as u64 { refuse("an index outside its type") } else { Ok(start as usize..end as usize) }
    }

    fn if_index_is(&mut self, position: usize, index: Register, then: Register, otherwise: Register) -> Register {
        let position = self.code.constant(position as u64);
        let is_meant = self.code.compute(Opcode::Equal(Width::LONG), &[index, position]);
        self.code.compute(Opcode::Select, &[is_meant, then, otherwise])
    }

    /// The lane at an index that is only known as the kernel runs.
    pub(super) fn pick(&mut self, lanes: &[Register], index: Register, width: Width) -> Register {
        let mut picked = self.code.registers.constant(Word::undefined(width));
        for (position, &lane) in lanes.iter().enumerate() {
            picked = self.if_index_is(position, index, lane, picked);
        }
        picked
    }

    /// All lanes as one, or none if there are none.
    pub(super) fn folded(&mut self, operation: Binary, width: Width, lanes: Lanes) -> Lanes {
        Vec::from_iter(lanes.into_iter().reduce(|total, lane| self.binary(operation, width, total, lane)))
    }

    pub(super) fn bitcast(&mut self, value: Id, result: Typed) -> Lowered<Lanes> {
        self.note_cast(result.id, value);
        self.recast.insert(result.id);
        let (from, to) = (self.width_of(value)?, width(self.lane_type(result.ty)?));
        let lanes = self.lanes(value)?;
        Ok(if from.0 < to.0 { self.joined(&lanes, from, to) } else { self.split(&lanes, from, to) })
    }

    /// Narrow lanes as wide ones.
    pub(super) fn joined(&mut self, lanes: &[Register], from: Width, to: Width) -> Lanes {
        let mut wide = Vec::new();
        for parts in lanes.chunks((to.0 / from.0).into()) {
            let mut whole = parts[0];
            for (&part, position) in parts[1..].iter().zip(1..) {
                let shifted = self.with_constant(Binary::ShiftLeft, to, part, position * u64::from(from.0));
                whole = self.binary(Binary::Or, to, whole, shifted);
            }
            wide.push(whole);
        }
        wide
    }

    /// Wide lanes as narrow ones.
    pub(super) fn split(&mut self, lanes: &[Register], from: Width, to: Width) -> Lanes {
        if from == to {
            return lanes.to_vec();
        }
        let mut narrow = Vec::new();
        for &lane in lanes {
            for start in (0..from.0).step_by(to.0.into()) {
                let shifted = self.with_constant(Binary::ShiftRight(Sign::Unsigned), from, lane, start.into());
                narrow.push(self.resize(Sign::Unsigned, from, to, shifted));
            }
        }
        narrow
    }
}
