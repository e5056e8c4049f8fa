//! SPIR-V's scalars, and how each is held in WGSL.
//!
//! An integer of up to 32 bits is a zero-extended `u32`, a half is the `u32` of its bits, and a pointer
//! is a 64-bit integer.

use super::wgsl::{Expr, Ty, call};
use imgtool_scalar::scalar::Scalar;
use imgtool_spirv::operation::Sign;

/// A scalar type's forms in WGSL, and how to make values of it.
pub(crate) trait WgslScalar {
    fn ty(self) -> Ty;
    /// The unsigned type that holds its bits.
    fn bits_ty(self) -> Ty;
    fn signed_ty(self) -> Ty;
    /// The float type that it is computed in.
    fn real_ty(self) -> Ty;
    /// The value that `expr` already is.
    fn of(self, expr: Expr) -> Value;
    /// The value with these bits.
    fn constant(self, bits: u64) -> Value;
    /// These bits as the unsigned integer of its size, hidden from the compiler's folding.
    fn opaque_bits(self, bits: u64) -> Expr;
    /// Reinterprets the unsigned integer of this type's size.
    fn of_bits(self, bits: Expr) -> Value;
    /// Reinterprets the low bits of an unsigned integer that is at least as wide.
    fn of_low_bits(self, wide: Expr) -> Value;
    /// The inverse of [`Value::signed`].
    fn of_signed(self, signed: Expr) -> Value;
    /// The inverse of [`Value::real`]. A half is rounded.
    fn of_real(self, real: Expr) -> Value;
}

impl WgslScalar for Scalar {
    fn ty(self) -> Ty {
        match self {
            Scalar::Bool => Ty::Bool,
            Scalar::Float(64) => Ty::F64,
            Scalar::Float(32) => Ty::F32,
            Scalar::Int(_) | Scalar::Float(_) => self.bits_ty(),
        }
    }

    fn bits_ty(self) -> Ty {
        if self.bits() == 64 { Ty::U64 } else { Ty::U32 }
    }

    fn signed_ty(self) -> Ty {
        if self.bits() == 64 { Ty::I64 } else { Ty::I32 }
    }

    fn real_ty(self) -> Ty {
        if self.bits() == 64 { Ty::F64 } else { Ty::F32 }
    }

    fn of(self, expr: Expr) -> Value {
        Value { scalar: self, expr }
    }

    fn constant(self, bits: u64) -> Value {
        match self {
            Scalar::Bool => self.of(Expr::boolean(bits != 0)),
            _ => self.of_bits(self.opaque_bits(bits)),
        }
    }

    fn opaque_bits(self, bits: u64) -> Expr {
        Expr::opaque(self.bits_ty(), bits & self.all_ones())
    }

    fn of_bits(self, bits: Expr) -> Value {
        match self {
            Scalar::Bool => self.of(bits.differs(0)),
            _ => self.of(bits.bitcast(self.ty())),
        }
    }

    fn of_low_bits(self, wide: Expr) -> Value {
        self.of_bits(match self.bits() {
            64 => wide.to(Ty::U64),
            32 => wide.low(),
            _ => wide.low() & self.all_ones(),
        })
    }

    fn of_signed(self, signed: Expr) -> Value {
        self.of_low_bits(signed.bitcast(self.bits_ty()))
    }

    fn of_real(self, real: Expr) -> Value {
        self.of(if self == Scalar::HALF { call(Ty::U32, "to_half", [real]) } else { real })
    }
}

/// One scalar of a SPIR-V value.
#[derive(Debug, Clone)]
pub(crate) struct Value {
    pub scalar: Scalar,
    pub expr: Expr,
}

impl Value {
    /// The value's bits, as the unsigned integer of its size.
    pub(crate) fn bits(&self) -> Expr {
        match self.scalar {
            Scalar::Bool => self.expr.to(Ty::U32),
            scalar => self.expr.bitcast(scalar.bits_ty()),
        }
    }

    /// An integer as an `i32` or an `i64`.
    pub(crate) fn signed(&self) -> Expr {
        let unused = 32u64.saturating_sub(self.scalar.bits());
        (&self.expr << unused).bitcast(self.scalar.signed_ty()) >> unused
    }

    /// An integer as something to compare or to convert.
    pub(crate) fn read_as(&self, sign: Sign) -> Expr {
        match sign {
            Sign::Unsigned => self.expr.clone(),
            Sign::Signed => self.signed(),
        }
    }

    /// An integer as a `u64`.
    pub(crate) fn widened(&self, sign: Sign) -> Expr {
        match sign {
            Sign::Signed if self.scalar.bits() < 64 => self.signed().to(Ty::I64).bitcast(Ty::U64),
            _ => self.expr.to(Ty::U64),
        }
    }

    /// A float as something to compute with: a half becomes an `f32`.
    pub(crate) fn real(&self) -> Expr {
        match self.scalar {
            Scalar::HALF => call(Ty::F32, "from_half", [self.expr.clone()]),
            _ => self.expr.clone(),
        }
    }

    /// A float in another width.
    pub(crate) fn to_float(&self, to: Scalar) -> Value {
        match (self.scalar, to) {
            _ if self.scalar == to => self.clone(),
            // Rounding twice to the nearest could give the wrong neighbour.
            (Scalar::DOUBLE, Scalar::HALF) => to.of_real(call(Ty::F32, "round_to_odd", [self.expr.clone()])),
            _ => to.of_real(self.real().to(to.real_ty())),
        }
    }

    /// A float as an `f64`.
    pub(crate) fn double(&self) -> Expr {
        self.to_float(Scalar::DOUBLE).expr
    }

    /// The bits of a float without its sign.
    pub(crate) fn magnitude(&self) -> Expr {
        self.bits() & (self.scalar.sign_bit() - 1)
    }

    /// Tests the bits, since drivers assume that no value is NaN.
    pub(crate) fn is_nan(&self) -> Expr {
        self.magnitude().above(self.scalar.infinity())
    }

    /// `if_true` if the condition holds, and otherwise this.
    pub(crate) fn unless(&self, condition: Expr, if_true: &Value) -> Value {
        self.scalar.of(super::wgsl::select(condition, if_true.expr.clone(), self.expr.clone()))
    }
}
