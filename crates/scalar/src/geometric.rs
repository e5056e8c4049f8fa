//! OpenCL's geometric functions, on vectors of doubles. A backend widens the operands and rounds the result.

use crate::emitter::Emitter;
use crate::scalar::Scalar;
use imgtool_spirv::operation::Binary;

/// A chain of `hypot`, since a sum of squares could overflow.
pub fn length<E: Emitter>(emitter: &mut E, lanes: &[E::Value]) -> E::Value {
    let mut length = emitter.emit_constant(Scalar::DOUBLE, 0);
    for lane in lanes {
        length = emitter.emit_hypot(&length, lane);
    }
    length
}

pub fn distance<E: Emitter>(emitter: &mut E, a: &[E::Value], b: &[E::Value]) -> E::Value {
    let mut differences = Vec::new();
    for (a, b) in a.iter().zip(b) {
        differences.push(emitter.emit_binary(Binary::FloatSubtract, Scalar::DOUBLE, a, b));
    }
    length(emitter, &differences)
}

/// A fourth component of the result is 0. `None` if a vector has fewer than three components.
pub fn cross<E: Emitter>(emitter: &mut E, a: &[E::Value], b: &[E::Value]) -> Option<Vec<E::Value>> {
    if a.len() < 3 || b.len() < 3 {
        return None;
    }
    let mut lanes = Vec::new();
    for (i, j) in [(1, 2), (2, 0), (0, 1)] {
        let forward = emitter.emit_binary(Binary::FloatMultiply, Scalar::DOUBLE, &a[i], &b[j]);
        let backward = emitter.emit_binary(Binary::FloatMultiply, Scalar::DOUBLE, &a[j], &b[i]);
        lanes.push(emitter.emit_binary(Binary::FloatSubtract, Scalar::DOUBLE, &forward, &backward));
    }
    lanes.resize(a.len(), emitter.emit_constant(Scalar::DOUBLE, 0));
    Some(lanes)
}
