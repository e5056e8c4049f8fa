//! The OpenCL.std set. A component-wise function is one instruction for each component. The other functions are built
//! from the same instructions.

use super::body::{Body, Lanes, rounding_of};
use super::memory::power;
use crate::code::{Content, Opcode, Printed, Register, ZERO};
use crate::math::{self, Conversion, Number, Rounding};
use crate::word::Width;
use imgtool_scalar::emitter::Emitter;
use imgtool_scalar::geometric;
use imgtool_scalar::refusal::{Lowered, refuse};
use imgtool_scalar::scalar::Scalar;
use imgtool_scalar::types::Slot;
use imgtool_spirv::operation::{Binary, Relation, Sign, Unary};
use imgtool_spirv::{Id, TypedId};
use rspirv::spirv::OpenclStd100Op as Cl;

const DOUBLE: Width = Width::LONG;

impl Body<'_, '_> {
    pub(super) fn open_cl(&mut self, function: Cl, arguments: &[Id], result: TypedId) -> Lowered<Lanes> {
        match (function, arguments) {
            (Cl::prefetch, _) => Ok(Vec::new()),
            (Cl::printf, [format, values @ ..]) => self.printf(*format, values),
            (Cl::select, &[_, _, choice]) => self.select(arguments, choice),
            (Cl::bitselect, &[_, _, _]) => self.bit_select(arguments, self.lane_width(result.ty)?),
            (Cl::shuffle | Cl::shuffle2, [vectors @ .., mask]) => self.shuffle_lanes(vectors, *mask, result),
            (Cl::vloadn | Cl::vload_half | Cl::vload_halfn | Cl::vloada_halfn, &[index, pointer]) => {
                self.load_vector(function, index, pointer, result)
            }
            (
                Cl::vstoren
                | Cl::vstore_half
                | Cl::vstore_half_r
                | Cl::vstore_halfn
                | Cl::vstore_halfn_r
                | Cl::vstorea_halfn
                | Cl::vstorea_halfn_r,
                &[value, index, pointer],
            ) => self.store_vector(function, value, index, pointer).map(|()| Vec::new()),
            (Cl::length | Cl::fast_length | Cl::normalize | Cl::fast_normalize, &[_])
            | (Cl::distance | Cl::fast_distance | Cl::cross, &[_, _]) => self.geometric(function, arguments, result),
            (Cl::sincos | Cl::modf | Cl::fract | Cl::frexp | Cl::lgamma_r | Cl::remquo, [operands @ .., pointer]) => {
                let returned = self.lane_by_lane(function, operands, result)?;
                let ty = self.pointee(*pointer)?;
                let opcode = Opcode::SecondResult(function, self.lane_width(result.ty)?, self.lane_width(ty)?);
                let (stored, pointer) = (self.each_lane(opcode, operands)?, self.single(*pointer)?);
                self.store(pointer, 0, &self.types.slots(ty)?, &stored, Content::Value)?;
                Ok(returned)
            }
            _ => self.lane_by_lane(function, arguments, result),
        }
    }

    fn lane_by_lane(&mut self, function: Cl, operands: &[Id], result: TypedId) -> Lowered<Lanes> {
        if let [first, ..] = *operands
            && operands.len() <= 3
        {
            let (from, to) = (self.width_of(first)?, self.lane_width(result.ty)?);
            if math::function(function, from, to, [0; 3]).is_some() {
                return self.each_lane(Opcode::Math(function, from, to), operands);
            }
        }
        refuse(format_args!("the function {function:?}"))
    }

    fn printf(&mut self, format: Id, values: &[Id]) -> Lowered<Lanes> {
        let mut printed = Vec::new();
        for &value in values {
            let lanes = self.values(value)?.into_iter().map(|lane| self.compiler.registers.pin(lane)).collect();
            printed.push(Printed { scalar: self.lane_type(self.type_of(value)?)?, lanes });
        }
        let (format, number) = (self.single(format)?, self.compiler.kernel.prints.len() as u32);
        self.compiler.kernel.prints.push(printed);
        self.compiler.perform(Opcode::Print(number), &[format]);
        let success = ZERO;
        Ok(vec![success])
    }

    /// A scalar chooses by whether it is 0, and each component of a vector by its top bit.
    fn select(&mut self, operands: &[Id], choice: Id) -> Lowered<Lanes> {
        let width = self.width_of(choice)?;
        let all = self.transposed(operands)?;
        let relation = if all.len() == 1 { Relation::NotEqual } else { Relation::Less };
        let mut lanes = Vec::new();
        for lane in all {
            let takes_second = self.binary(Binary::Compare(relation, Sign::Signed), width, lane[2], ZERO);
            lanes.push(self.compiler.compute(Opcode::Select, &[takes_second, lane[1], lane[0]]));
        }
        Ok(lanes)
    }

    fn bit_select(&mut self, operands: &[Id], width: Width) -> Lowered<Lanes> {
        let mut lanes = Vec::new();
        for lane in self.transposed(operands)? {
            let inverse = self.compiler.compute(Opcode::Unary(Unary::Complement, width), &[lane[2]]);
            let of_first = self.binary(Binary::And, width, lane[0], inverse);
            let of_second = self.binary(Binary::And, width, lane[1], lane[2]);
            lanes.push(self.binary(Binary::Or, width, of_first, of_second));
        }
        Ok(lanes)
    }

    fn shuffle_lanes(&mut self, vectors: &[Id], mask: Id, result: TypedId) -> Lowered<Lanes> {
        let all = self.concatenated(&vectors[..vectors.len().min(2)])?;
        let width = self.lane_width(result.ty)?;
        let mut lanes = Vec::new();
        for index in self.values(mask)? {
            self.types.work.spend(all.len() as u64)?;
            let index = self.with_constant(Binary::And, Width::LONG, index, (all.len() as u64).wrapping_sub(1));
            lanes.push(self.pick(&all, index, width));
        }
        Ok(lanes)
    }

    /// The address of the vector at an index, with the slot of each component and the alignment of the whole.
    fn vector_at(&mut self, function: Cl, index: Id, pointer: Id, count: u64) -> Lowered<(Register, Vec<Slot>, u8)> {
        let scalar = match function {
            Cl::vloadn | Cl::vstoren => self.lane_type(self.pointee(pointer)?)?,
            _ => Scalar::HALF,
        };
        let is_aligned = matches!(function, Cl::vloada_halfn | Cl::vstorea_halfn | Cl::vstorea_halfn_r);
        let size = scalar.size() * if is_aligned { count.next_power_of_two() } else { count };
        let (pointer, index) = (self.single(pointer)?, self.single(index)?);
        let slots = (0..count).map(|lane| Slot { offset: lane * scalar.size(), scalar }).collect();
        Ok((self.indexed(pointer, index, size), slots, power(if is_aligned { size } else { scalar.size() })))
    }

    fn load_vector(&mut self, function: Cl, index: Id, pointer: Id, result: TypedId) -> Lowered<Lanes> {
        let count = self.scalars(result.ty)?.len() as u64;
        let (pointer, slots, align) = self.vector_at(function, index, pointer, count)?;
        let lanes = self.load(pointer, align, &slots)?;
        let to = self.lane_width(result.ty)?;
        Ok(if function == Cl::vloadn { lanes } else { self.converted(lanes, Width::HALF, to, Rounding::Nearest) })
    }

    fn store_vector(&mut self, function: Cl, value: Id, index: Id, pointer: Id) -> Lowered<()> {
        let mut lanes = self.values(value)?;
        if function != Cl::vstoren {
            let mode = self.types.module.vstore_rounding(self.compiler.origin);
            let rounding = mode.map_or(Rounding::Nearest, rounding_of);
            lanes = self.converted(lanes, self.width_of(value)?, Width::HALF, rounding);
        }
        let (pointer, slots, align) = self.vector_at(function, index, pointer, lanes.len() as u64)?;
        self.store(pointer, align, &slots, &lanes, Content::Value)
    }

    /// Converts floats to another width.
    fn converted(&mut self, lanes: Lanes, from: Width, to: Width, rounding: Rounding) -> Lanes {
        let opcode = Opcode::Convert(Conversion { from: (Number::Float, from), to: (Number::Float, to), rounding });
        lanes.into_iter().map(|lane| self.compiler.compute(opcode, &[lane])).collect()
    }

    /// The geometric functions are computed in doubles.
    fn geometric(&mut self, function: Cl, arguments: &[Id], result: TypedId) -> Lowered<Lanes> {
        let width = self.lane_width(result.ty)?;
        let mut vectors = Vec::new();
        for &argument in arguments {
            let lanes = self.values(argument)?;
            vectors.push(self.converted(lanes, width, DOUBLE, Rounding::Nearest));
        }
        let doubles = match (function, &vectors[..]) {
            (Cl::cross, [a, b]) => geometric::cross(self, a, b),
            (Cl::distance | Cl::fast_distance, [a, b]) => Some(vec![geometric::distance(self, a, b)]),
            (Cl::normalize | Cl::fast_normalize, [lanes]) => Some(self.normalize(lanes)),
            _ => Some(vec![geometric::length(self, &vectors[0])]),
        };
        let Some(doubles) = doubles else { return refuse("a cross product of short vectors") };
        Ok(self.converted(doubles, DOUBLE, width, Rounding::Nearest))
    }

    /// A vector of zeros stays as it is. In one with infinite components, only those count.
    fn normalize(&mut self, lanes: &[Register]) -> Lanes {
        let is_infinite = Opcode::Unary(Unary::IsInfinite, DOUBLE);
        let length = geometric::length(self, lanes);
        let has_infinity = self.compiler.compute(is_infinite, &[length]);
        let one = self.compiler.constant(1f64.to_bits());
        let mut finite = Vec::new();
        for &lane in lanes {
            let counts = self.compiler.compute(is_infinite, &[lane]);
            let size = self.compiler.compute(Opcode::Select, &[counts, one, ZERO]);
            let signed = self.compiler.compute(Opcode::Math(Cl::copysign, DOUBLE, DOUBLE), &[size, lane]);
            finite.push(self.compiler.compute(Opcode::Select, &[has_infinity, signed, lane]));
        }
        let length = geometric::length(self, &finite);
        let is_zero = self.compiler.compute(Opcode::Equal(DOUBLE), &[length, ZERO]);
        let divisor = self.compiler.compute(Opcode::Select, &[is_zero, one, length]);
        finite.into_iter().map(|lane| self.binary(Binary::FloatDivide, DOUBLE, lane, divisor)).collect()
    }
}
