//! The interface between the shared lowering and a backend.

use crate::refusal::{Lowered, refuse};
use crate::scalar::Scalar;
use crate::types::{Types, refuse_unknown_id};
use imgtool_spirv::operation::Binary;
use imgtool_spirv::{Function, Id, TypeId, TypedId};

/// A backend, while it lowers one function.
pub trait Emitter {
    /// One scalar: a register in the interpreter, and an expression in WGSL.
    type Value: Clone;

    fn function(&self) -> &Function;

    /// The types of the function's module.
    fn types(&self) -> Types<'_>;

    /// The scalars of a value, in the order of [`Types::slots`].
    fn values(&mut self, id: Id) -> Lowered<Vec<Self::Value>>;

    /// An integer constant, sign-extended; `None` for a value that is computed at run time.
    fn signed_constant(&mut self, id: Id) -> Lowered<Option<u64>>;

    fn emit_constant(&mut self, scalar: Scalar, bits: u64) -> Self::Value;

    /// A component of a vector shuffle that selects from neither vector.
    fn emit_undefined_lane(&mut self, scalar: Scalar) -> Self::Value;

    /// `scalar` is the type of `a`.
    fn emit_binary(&mut self, operation: Binary, scalar: Scalar, a: &Self::Value, b: &Self::Value) -> Self::Value;

    fn emit_select(&mut self, condition: &Self::Value, if_true: &Self::Value, if_false: &Self::Value) -> Self::Value;

    /// Whether an unsigned integer of any width equals `position`.
    fn emit_index_equals(&mut self, index: &Self::Value, position: u64) -> Self::Value;

    /// OpenCL's `hypot` of two doubles.
    fn emit_hypot(&mut self, a: &Self::Value, b: &Self::Value) -> Self::Value;

    /// `OpVectorExtractDynamic`. An index out of range gives an uninitialised value in the interpreter only.
    fn extract_lane(&mut self, vector: Id, index: Id) -> Lowered<Vec<Self::Value>>;

    /// `OpDot`. The interpreter rounds after each step, whereas WGSL sums halves as `f32`.
    fn dot(&mut self, left: Id, right: Id, result: TypedId) -> Lowered<Vec<Self::Value>>;

    fn type_of(&self, value: Id) -> Lowered<TypeId> {
        let global = || Some(self.types().module.global(value)?.ty);
        self.function().type_of(value).or_else(global).map_or_else(refuse_unknown_id, Ok)
    }

    fn pointee(&self, pointer: Id) -> Lowered<TypeId> {
        self.types().pointee(self.type_of(pointer)?)
    }

    fn scalars(&self, ty: TypeId) -> Lowered<Vec<Scalar>> {
        Ok(self.types().slots(ty)?.into_iter().map(|slot| slot.scalar).collect())
    }

    /// The type of a scalar, or the component type of a vector.
    fn lane_type(&self, ty: TypeId) -> Lowered<Scalar> {
        self.scalars(ty)?.first().copied().map_or_else(|| refuse("an empty value"), Ok)
    }

    /// A value that must consist of one scalar.
    fn single(&mut self, id: Id) -> Lowered<Self::Value> {
        match <[Self::Value; 1]>::try_from(self.values(id)?) {
            Ok([only]) => Ok(only),
            Err(_) => refuse("a vector where a scalar is usual"),
        }
    }

    /// The scalars of several values, one value after another.
    fn concatenated(&mut self, ids: &[Id]) -> Lowered<Vec<Self::Value>> {
        let mut scalars = Vec::new();
        for &id in ids {
            scalars.extend(self.values(id)?);
        }
        Ok(scalars)
    }

    /// Folds a vector's components from left to right. The result is one scalar, or none if there are no components.
    fn fold_lanes(&mut self, operation: Binary, scalar: Scalar, lanes: Vec<Self::Value>) -> Vec<Self::Value> {
        Vec::from_iter(lanes.into_iter().reduce(|total, lane| self.emit_binary(operation, scalar, &total, &lane)))
    }
}
