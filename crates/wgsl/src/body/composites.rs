//! Operations across the lanes or members of a value.

use super::Body;
use crate::value::{Value, WgslScalar};
use crate::wgsl::{Expr, Ty};
use imgtool_scalar::refusal::{Lowered, refuse};
use imgtool_scalar::scalar::Scalar;
use imgtool_spirv::operation::Composite;
use imgtool_spirv::{Id, Typed};
use std::ops::Range;

impl Body<'_, '_> {
    pub(super) fn composite(&mut self, operation: &Composite, result: Typed) -> Lowered<Vec<Value>> {
        match *operation {
            Composite::Construct(ref parts) => {
                let mut whole = Vec::new();
                for &part in parts {
                    whole.extend(self.values(part)?);
                }
                Ok(whole)
            }
            Composite::Extract { whole, ref path } => {
                let mut scalars = self.values(whole)?;
                Ok(scalars.drain(self.scalars_at(whole, path)?).collect())
            }
            Composite::Insert { whole, ref path, part } => {
                let mut scalars = self.values(whole)?;
                scalars.splice(self.scalars_at(whole, path)?, self.values(part)?);
                Ok(scalars)
            }
            Composite::ExtractLane { vector, index } => {
                let index = self.single(index)?.expr.to(Ty::U64);
                let lanes = (0..).zip(self.values(vector)?);
                let picked =
                    lanes.reduce(|(_, earlier), (lane, value)| (lane, earlier.unless(index.equals(lane), &value)));
                Ok(picked.into_iter().map(|(_, value)| value).collect())
            }
            Composite::InsertLane { vector, index, lane: new } => {
                let index = self.single(index)?.expr.to(Ty::U64);
                let new = self.single(new)?;
                let lanes = (0..).zip(self.values(vector)?);
                Ok(lanes.map(|(lane, old)| old.unless(index.equals(lane), &new)).collect())
            }
            Composite::Shuffle { first, second, ref lanes } => {
                let sources = [self.values(first)?, self.values(second)?].concat();
                let undefined = self.lane_type(result.ty)?.constant(0);
                Ok(lanes.iter().map(|&lane| sources.get(lane as usize).unwrap_or(&undefined).clone()).collect())
            }
            Composite::Any(vector) => self.joined(vector, |a, b| a.or(b)),
            Composite::All(vector) => self.joined(vector, |a, b| a.and(b)),
            Composite::Dot(left, right) => {
                let scalar = self.lane_type(result.ty)?;
                let pairs = self.values(left)?.into_iter().zip(self.values(right)?);
                let sum = pairs.map(|(a, b)| a.real() * b.real()).reduce(|sum, product| sum + product);
                Ok(sum.into_iter().map(|sum| scalar.of_real(sum)).collect())
            }
        }
    }

    fn joined(&mut self, conditions: Id, join: fn(Expr, Expr) -> Expr) -> Lowered<Vec<Value>> {
        let joined = self.values(conditions)?.into_iter().map(|lane| lane.expr).reduce(join);
        Ok(joined.into_iter().map(|joined| Scalar::Bool.of(joined)).collect())
    }

    /// Which of a value's scalars are those of the part that `path` leads to.
    fn scalars_at(&self, whole: Id, path: &[u32]) -> Lowered<Range<usize>> {
        let module = self.types.module;
        let mut ty = self.type_of(whole)?;
        let mut first = 0;
        for &index in path {
            let (part, start) = self.types.part(ty, index.into())?;
            if start.saturating_add(module[part].scalars) > module[ty].scalars {
                return refuse("an index outside its type");
            }
            first += start as usize;
            ty = part;
        }
        Ok(first..first + module[ty].scalars as usize)
    }

    /// Regroups the bits of one list of scalars as another.
    pub(super) fn bitcast(&mut self, operand: Id, result: Typed) -> Lowered<Vec<Value>> {
        self.note_derived(result.id, operand);
        let sources = self.values(operand)?;
        let from = self.lane_type(self.type_of(operand)?)?;
        let to = self.lane_type(result.ty)?;
        let size = sources.len() as u64 * from.bits();
        if size != self.types.module[result.ty].scalars * to.bits() || [from, to].contains(&Scalar::Bool) {
            return refuse("a bitcast between types of different sizes");
        }
        let mut lanes = Vec::new();
        for start in (0..size).step_by(to.bits() as usize) {
            let source_at = |bit: u64| sources[(bit / from.bits()) as usize].bits();
            if to.bits() <= from.bits() {
                lanes.push(to.of_low_bits(source_at(start) >> (start % from.bits())));
                continue;
            }
            let mut bits = source_at(start).to(to.bits_ty());
            for shift in (from.bits()..to.bits()).step_by(from.bits() as usize) {
                bits = bits | (source_at(start + shift).to(to.bits_ty()) << shift);
            }
            lanes.push(to.of_bits(bits));
        }
        Ok(lanes)
    }
}
