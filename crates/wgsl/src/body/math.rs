//! The OpenCL.std instructions. WGSL's own functions are too imprecise for checking results, and have
//! no `f64` forms, so the transcendental ones are computed in `f64` by math.wgsl.

use super::Body;
use crate::value::{Value, WgslScalar};
use crate::wgsl::{Expr, Statement, Ty, call, fail, library, select};
use crate::{KernelFailure, exact};
use imgtool_scalar::emitter::Emitter;
use imgtool_scalar::geometric;
use imgtool_scalar::refusal::{Lowered, refuse};
use imgtool_scalar::scalar::Scalar;
use imgtool_spirv::operation::Access;
use imgtool_spirv::{Id, TypedId};
use rspirv::spirv::OpenclStd100Op as Cl;

/// A function's name without the prefix of a fast variant, since the precise function is a valid implementation of that
/// variant.
fn plain_name(function: Cl) -> String {
    let name = format!("{function:?}");
    name.trim_start_matches("fast_").trim_start_matches("native_").trim_start_matches("half_").to_owned()
}

fn refuse_function<T>(function: Cl) -> Lowered<T> {
    refuse(format_args!("the function {}", plain_name(function)))
}

/// The result of a computation in `f64`, as a float or as a 32-bit integer.
fn rounded(double: Expr, to: Scalar) -> Value {
    match to {
        Scalar::Float(_) => Scalar::DOUBLE.of(double).to_float(to),
        _ => to.of_signed(double.to(Ty::I32)),
    }
}

impl Body<'_, '_> {
    pub(super) fn open_cl(&mut self, function: Cl, arguments: &[Id], result: TypedId) -> Lowered<Vec<Value>> {
        match (function, arguments) {
            (Cl::prefetch, _) => Ok(Vec::new()),
            (Cl::printf, _) => refuse("printf"),
            (Cl::length | Cl::fast_length, &[x]) => {
                let lanes = self.doubles(x)?;
                let length = geometric::length(self, &lanes);
                self.all_rounded([length.expr], result)
            }
            (Cl::distance | Cl::fast_distance, &[a, b]) => {
                let (a, b) = (self.doubles(a)?, self.doubles(b)?);
                let distance = geometric::distance(self, &a, &b);
                self.all_rounded([distance.expr], result)
            }
            (Cl::normalize | Cl::fast_normalize, &[x]) => self.normalize(x, result),
            (Cl::cross, &[a, b]) => {
                let (a, b) = (self.doubles(a)?, self.doubles(b)?);
                let Some(lanes) = geometric::cross(self, &a, &b) else { return refuse_function(function) };
                self.all_rounded(lanes.into_iter().map(|lane| lane.expr), result)
            }
            (Cl::sincos, &[x, pointer]) => self.two_results(x, "m_sin", pointer, "m_cos"),
            (Cl::modf, &[x, pointer]) => self.two_results(x, "m_fraction", pointer, "m_trunc"),
            (Cl::frexp, &[x, pointer]) => self.two_results(x, "m_mantissa", pointer, "m_exponent"),
            _ => self.lane_by_lane(function, arguments, result),
        }
    }

    fn doubles(&mut self, vector: Id) -> Lowered<Vec<Value>> {
        Ok(self.values(vector)?.iter().map(|lane| lane.to_float(Scalar::DOUBLE)).collect())
    }

    fn all_rounded(&self, doubles: impl IntoIterator<Item = Expr>, result: TypedId) -> Lowered<Vec<Value>> {
        let scalar = self.lane_type(result.ty)?;
        Ok(doubles.into_iter().map(|double| rounded(double, scalar)).collect())
    }

    fn normalize(&mut self, vector: Id, result: TypedId) -> Lowered<Vec<Value>> {
        let lanes = self.doubles(vector)?;
        let length = geometric::length(self, &lanes);
        let length = self.builder.keep(length).expr;
        let is_infinite = call(Ty::Bool, "is_infinite", [length.clone()]);
        self.builder.emit(Statement::when(is_infinite, [fail(KernelFailure::HugeVector)]));
        let is_zero = call(Ty::U64, "size_bits", [length.clone()]).equals(0);
        let scale = |lane: Expr| select(is_zero.clone(), lane.clone(), call(Ty::F64, "divide", [lane, length.clone()]));
        self.all_rounded(lanes.into_iter().map(|lane| scale(lane.expr)), result)
    }

    /// Returns one function of `x`, and stores another through `pointer`.
    fn two_results(&mut self, x: Id, returned: &'static str, pointer: Id, stored: &'static str) -> Lowered<Vec<Value>> {
        let lanes = self.values(x)?;
        let place = self.place(Access::natural(pointer))?;
        for (slot, lane) in self.types.slots(self.pointee(pointer)?)?.into_iter().zip(&lanes) {
            let value = self.builder.keep(rounded(call(Ty::F64, stored, [lane.double()]), slot.scalar));
            self.builder.emit_all(place.offset(slot.offset).store(&value));
        }
        Ok(lanes.iter().map(|lane| rounded(call(Ty::F64, returned, [lane.double()]), lane.scalar)).collect())
    }

    /// Applies a function component-wise. A scalar argument is broadcast to all components.
    fn lane_by_lane(&mut self, function: Cl, arguments: &[Id], result: TypedId) -> Lowered<Vec<Value>> {
        let scalars = self.scalars(result.ty)?;
        let operands = arguments.iter().map(|&id| self.values(id)).collect::<Lowered<Vec<_>>>()?;
        let fits = |operand: &Vec<Value>| operand.len() == scalars.len() || operand.len() == 1;
        if scalars.is_empty() || !operands.iter().all(fits) {
            return refuse_function(function);
        }
        let mut lanes = Vec::new();
        for (lane, scalar) in scalars.into_iter().enumerate() {
            self.types.work.spend(operands.len() as u64)?;
            let values: Vec<Value> = operands.iter().map(|operand| operand[lane % operand.len()].clone()).collect();
            match exact::apply(function, scalar, &values).or_else(|| in_doubles(function, scalar, &values)) {
                Some(value) => lanes.push(value),
                None => return refuse_function(function),
            }
        }
        Ok(lanes)
    }
}

/// Computes a float function in `f64`, and rounds the result. `None` if math.wgsl lacks the function.
fn in_doubles(function: Cl, scalar: Scalar, arguments: &[Value]) -> Option<Value> {
    let Scalar::Float(_) = scalar else { return None };
    let widen = |value: &Value| match value.scalar {
        Scalar::Float(_) => value.double(),
        _ => value.signed().to(Ty::F64),
    };
    let doubles: Vec<Expr> = arguments.iter().map(widen).collect();
    Some(rounded(call(Ty::F64, library::math_function(&plain_name(function))?, doubles), scalar))
}
