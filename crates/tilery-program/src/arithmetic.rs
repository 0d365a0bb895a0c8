//! What each operation gives on single values: the definition that generated code must match.

use std::cmp::Ordering;

use crate::{BinaryOp, Comparison, DType, Expr, ExprId, Scalar, UnaryOp};

impl Expr {
    /// The value of a constant or an operation, given its operands'. Other leaves give `None`.
    pub fn apply(&self, dtype: DType, value_of: impl Fn(ExprId) -> Scalar) -> Option<Scalar> {
        Some(match *self {
            Self::Input(_) | Self::Extent(..) | Self::Index(_) | Self::Load(_) => return None,
            Self::Constant(value) => value,
            Self::Unary(op, operand) => unary(op, value_of(operand)),
            Self::Binary(op, [a, b]) => binary(op, value_of(a), value_of(b)),
            Self::Compare(op, [a, b]) => compare(op, value_of(a), value_of(b)).into(),
            Self::Select([test, a, b]) => value_of(if value_of(test).to_bool() { a } else { b }),
            Self::Cast(operand) => value_of(operand).cast(dtype),
        })
    }
}

impl Scalar {
    pub fn to_bool(self) -> bool {
        if self.dtype().is_float() { self.to_f64() != 0.0 } else { self.bits() != 0 }
    }

    /// Floats are truncated.
    pub fn to_i64(self) -> i64 {
        match self.dtype() {
            DType::Bool => self.to_bool().into(),
            DType::I64 => self.bits().cast_signed(),
            DType::F32 | DType::F64 => self.to_f64() as i64,
        }
    }

    pub fn to_f32(self) -> f32 {
        match self.dtype() {
            DType::Bool | DType::I64 => self.to_i64() as f32,
            DType::F32 => f32::from_bits(self.bits() as u32),
            DType::F64 => self.to_f64() as f32,
        }
    }

    pub fn to_f64(self) -> f64 {
        match self.dtype() {
            DType::Bool | DType::I64 => self.to_i64() as f64,
            DType::F32 => self.to_f32().into(),
            DType::F64 => f64::from_bits(self.bits()),
        }
    }

    /// As NumPy's `astype`.
    pub fn cast(self, dtype: DType) -> Self {
        match dtype {
            DType::Bool => self.to_bool().into(),
            DType::I64 => self.to_i64().into(),
            DType::F32 => self.to_f32().into(),
            DType::F64 => self.to_f64().into(),
        }
    }
}

// A double has over twice a single's digits, so for `+ - * / sqrt` computing in doubles and then
// rounding gives the single-precision result exactly. Booleans likewise go through integers.

fn unary(op: UnaryOp, x: Scalar) -> Scalar {
    let result: Scalar = match (op, x.dtype()) {
        (UnaryOp::Not, DType::Bool) => (!x.to_bool()).into(),
        (UnaryOp::Not, _) => (!x.to_i64()).into(),
        (UnaryOp::Negate, DType::I64) => x.to_i64().wrapping_neg().into(),
        (UnaryOp::Negate, _) => (-x.to_f64()).into(),
        (UnaryOp::Abs, DType::I64) => x.to_i64().wrapping_abs().into(),
        (UnaryOp::Abs, _) => x.to_f64().abs().into(),
        (UnaryOp::Sqrt, _) => x.to_f64().sqrt().into(),
    };
    result.cast(x.dtype())
}

pub(crate) fn binary(op: BinaryOp, a: Scalar, b: Scalar) -> Scalar {
    let result: Scalar = match a.dtype() {
        DType::F32 if op == BinaryOp::Power => a.to_f32().powf(b.to_f32()).into(),
        DType::F32 | DType::F64 => on_floats(op, a.to_f64(), b.to_f64()).into(),
        DType::Bool | DType::I64 => on_integers(op, a.to_i64(), b.to_i64()).into(),
    };
    result.cast(a.dtype())
}

fn on_floats(op: BinaryOp, a: f64, b: f64) -> f64 {
    use BinaryOp::*;
    match op {
        Add => a + b,
        Subtract => a - b,
        Multiply => a * b,
        Divide => a / b,
        Power => a.powf(b),
        Minimum | Maximum if a.is_nan() || b.is_nan() => f64::NAN,
        Minimum => a.min(b),
        Maximum => a.max(b),
        FloorDivide | Remainder | And | Or | Xor => unreachable!("{op:?} takes no floats"),
    }
}

fn on_integers(op: BinaryOp, a: i64, b: i64) -> i64 {
    use BinaryOp::*;
    let floored = || a.wrapping_div(b) - i64::from(a.wrapping_rem(b) != 0 && (a < 0) != (b < 0));
    match op {
        Add => a.wrapping_add(b),
        Subtract => a.wrapping_sub(b),
        Multiply => a.wrapping_mul(b),
        FloorDivide | Remainder if b == 0 => 0,
        FloorDivide => floored(),
        Remainder => a.wrapping_sub(floored().wrapping_mul(b)),
        Minimum => a.min(b),
        Maximum => a.max(b),
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Divide | Power => unreachable!("{op:?} takes only floats"),
    }
}

fn compare(op: Comparison, a: Scalar, b: Scalar) -> bool {
    let ordering = if a.dtype().is_float() {
        a.to_f64().partial_cmp(&b.to_f64())
    } else {
        Some(a.to_i64().cmp(&b.to_i64()))
    };
    match op {
        Comparison::Equal => ordering.is_some_and(Ordering::is_eq),
        Comparison::NotEqual => ordering.is_none_or(Ordering::is_ne),
        Comparison::Less => ordering.is_some_and(Ordering::is_lt),
        Comparison::LessEqual => ordering.is_some_and(Ordering::is_le),
        Comparison::Greater => ordering.is_some_and(Ordering::is_gt),
        Comparison::GreaterEqual => ordering.is_some_and(Ordering::is_ge),
    }
}
