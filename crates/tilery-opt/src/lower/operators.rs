//! NumPy's operations in the IR's, for scalars and vectors alike.

use tilery_ir::{Builder, FloatPredicate, IntPredicate, Scalar, Value};
use tilery_program::{BinaryOp, Comparison, DType, Expr, UnaryOp};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Operator {
    Unary(UnaryOp),
    Binary(BinaryOp),
    Compare(Comparison),
    Select,
    Cast(DType),
    /// `a * b + c`, rounded once.
    MultiplyAdd,
}

/// The type of a value in a register.
pub fn scalar(dtype: DType) -> Scalar {
    if dtype == DType::Bool { Scalar::I1 } else { stored(dtype) }
}

/// The type of a value in memory.
pub fn stored(dtype: DType) -> Scalar {
    match dtype {
        DType::Bool => Scalar::I8,
        DType::I64 => Scalar::I64,
        DType::F32 => Scalar::F32,
        DType::F64 => Scalar::F64,
    }
}

pub fn from_memory(b: &mut Builder, value: Value, dtype: DType) -> Value {
    if dtype == DType::Bool { is_nonzero(b, value) } else { value }
}

pub fn to_memory(b: &mut Builder, value: Value, dtype: DType) -> Value {
    if dtype == DType::Bool { b.extui(value, Scalar::I8) } else { value }
}

impl Operator {
    /// `None` for a leaf.
    pub fn of(expr: &Expr, dtype: DType) -> Option<Self> {
        match *expr {
            Expr::Unary(op, _) => Some(Self::Unary(op)),
            Expr::Binary(op, _) => Some(Self::Binary(op)),
            Expr::Compare(comparison, _) => Some(Self::Compare(comparison)),
            Expr::Select(_) => Some(Self::Select),
            Expr::Cast(_) => Some(Self::Cast(dtype)),
            Expr::Constant(_)
            | Expr::Input(_)
            | Expr::Extent(..)
            | Expr::Index(_)
            | Expr::Load(_) => None,
        }
    }

    /// `from` is the type of the first operand.
    pub fn apply(self, b: &mut Builder, from: DType, operands: &[Value]) -> Value {
        let x = operands[0];
        match self {
            Self::Unary(op) => unary(b, op, from, x),
            Self::Binary(op) => binary(b, op, from, x, operands[1]),
            Self::Compare(comparison) => compare(b, comparison, from, x, operands[1]),
            Self::Select => b.select(x, operands[1], operands[2]),
            Self::Cast(to) => cast(b, from, to, x),
            Self::MultiplyAdd => b.fma(x, operands[1], operands[2]),
        }
    }
}

fn unary(b: &mut Builder, op: UnaryOp, dtype: DType, x: Value) -> Value {
    match op {
        UnaryOp::Negate if dtype.is_float() => b.negf(x),
        UnaryOp::Negate => {
            let zero = b.zero(b.type_of(x));
            b.subi(zero, x)
        }
        UnaryOp::Abs if dtype.is_float() => b.absf(x),
        UnaryOp::Abs if dtype == DType::Bool => x,
        UnaryOp::Abs => b.absi(x),
        UnaryOp::Sqrt => b.sqrt(x),
        UnaryOp::Not => b.not(x),
    }
}

fn binary(b: &mut Builder, op: BinaryOp, dtype: DType, x: Value, y: Value) -> Value {
    let (is_float, is_bool) = (dtype.is_float(), dtype == DType::Bool);
    match op {
        BinaryOp::Add | BinaryOp::Maximum if is_bool => b.ori(x, y),
        BinaryOp::Multiply | BinaryOp::Minimum if is_bool => b.andi(x, y),
        BinaryOp::Add if is_float => b.addf(x, y),
        BinaryOp::Add => b.addi(x, y),
        BinaryOp::Subtract if is_float => b.subf(x, y),
        BinaryOp::Subtract => b.subi(x, y),
        BinaryOp::Multiply if is_float => b.mulf(x, y),
        BinaryOp::Multiply => b.muli(x, y),
        BinaryOp::Divide => b.divf(x, y),
        BinaryOp::FloorDivide => floor_divide(b, x, y),
        BinaryOp::Remainder => {
            let quotient = floor_divide(b, x, y);
            let whole = b.muli(quotient, y);
            let (remainder, is_defined) = (b.subi(x, whole), is_nonzero(b, y));
            b.select(is_defined, remainder, y)
        }
        BinaryOp::Power => b.powf(x, y),
        BinaryOp::Minimum if is_float => b.minimumf(x, y),
        BinaryOp::Minimum => b.minsi(x, y),
        BinaryOp::Maximum if is_float => b.maximumf(x, y),
        BinaryOp::Maximum => b.maxsi(x, y),
        BinaryOp::And => b.andi(x, y),
        BinaryOp::Or => b.ori(x, y),
        BinaryOp::Xor => b.xori(x, y),
    }
}

/// The divisors that can trap are 0 and -1, and for both the product is NumPy's quotient.
fn floor_divide(b: &mut Builder, x: Value, y: Value) -> Value {
    let (next, one) = (b.add_const(y, 1), b.int(b.type_of(y), 1));
    let can_trap = b.cmpi(IntPredicate::Ule, next, one);
    let divisor = b.select(can_trap, one, y);
    let (product, quotient) = (b.muli(x, y), b.floordivsi(x, divisor));
    b.select(can_trap, product, quotient)
}

fn compare(b: &mut Builder, comparison: Comparison, dtype: DType, x: Value, y: Value) -> Value {
    let (float, integer) = match comparison {
        Comparison::Equal => (FloatPredicate::Oeq, IntPredicate::Eq),
        Comparison::NotEqual => (FloatPredicate::Une, IntPredicate::Ne),
        Comparison::Less => (FloatPredicate::Olt, IntPredicate::Slt),
        Comparison::LessEqual => (FloatPredicate::Ole, IntPredicate::Sle),
        Comparison::Greater => (FloatPredicate::Ogt, IntPredicate::Sgt),
        Comparison::GreaterEqual => (FloatPredicate::Oge, IntPredicate::Sge),
    };
    let (x, y) = (to_memory(b, x, dtype), to_memory(b, y, dtype));
    if dtype.is_float() { b.cmpf(float, x, y) } else { b.cmpi(integer, x, y) }
}

fn is_nonzero(b: &mut Builder, x: Value) -> Value {
    let (ty, zero) = (b.type_of(x), b.zero(b.type_of(x)));
    if ty.element().is_some_and(Scalar::is_float) {
        b.cmpf(FloatPredicate::Une, x, zero)
    } else {
        b.cmpi(IntPredicate::Ne, x, zero)
    }
}

fn cast(b: &mut Builder, from: DType, to: DType, x: Value) -> Value {
    let target = scalar(to);
    match (from, to) {
        _ if from == to => x,
        (_, DType::Bool) => is_nonzero(b, x),
        (DType::Bool, DType::I64) => b.extui(x, target),
        (DType::Bool, _) => b.uitofp(x, target),
        (DType::I64, _) => b.sitofp(x, target),
        (_, DType::I64) => b.fptosi(x, target),
        (_, DType::F32) => b.truncf(x, target),
        (_, DType::F64) => b.extf(x, target),
    }
}
