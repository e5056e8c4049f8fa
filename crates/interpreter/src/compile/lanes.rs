//! Dynamic indexing and bitcasts of vectors. Here a lane is a vector's component, not a work item of a sub-group.

use super::body::{Body, Lanes, width};
use crate::code::Register;
use crate::word::{Width, Word};
use imgtool_scalar::emitter::Emitter;
use imgtool_scalar::refusal::Lowered;
use imgtool_spirv::operation::{Binary, Sign};
use imgtool_spirv::{Id, TypedId};

impl Body<'_, '_> {
    /// Extracts the lane at a dynamic index, with a chain of selects.
    pub(super) fn pick(&mut self, lanes: &[Register], index: Register, width: Width) -> Register {
        let mut picked = self.compiler.registers.constant(Word::undefined(width));
        for (position, &lane) in lanes.iter().enumerate() {
            let is_picked = self.emit_index_equals(&index, position as u64);
            picked = self.emit_select(&is_picked, &lane, &picked);
        }
        picked
    }

    pub(super) fn bitcast(&mut self, value: Id, result: TypedId) -> Lowered<Lanes> {
        self.note_cast(result.id, value);
        self.recast.insert(result.id);
        let (from, to) = (self.width_of(value)?, width(self.lane_type(result.ty)?));
        let lanes = self.values(value)?;
        Ok(if from.0 < to.0 { self.joined(&lanes, from, to) } else { self.split(&lanes, from, to) })
    }

    /// Packs narrow lanes into wide ones, the first in the lowest bits.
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

    /// Unpacks wide lanes into narrow ones, the lowest bits first.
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
