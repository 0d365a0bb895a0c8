//! NumPy's operations in the IR's, for scalars and vectors alike.

use tilery_ir::{Builder, FloatPredicate, IntPredicate, MathFunction, Scalar, Value};
use tilery_program::{BinaryOp, Comparison, DType, Expr, Function, UnaryOp};

const SPLIT: &str = "complex numbers were split into their parts";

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
        DType::Bool | DType::I8 | DType::U8 => Scalar::I8,
        DType::I16 | DType::U16 => Scalar::I16,
        DType::I32 | DType::U32 => Scalar::I32,
        DType::I64 | DType::U64 => Scalar::I64,
        DType::F32 => Scalar::F32,
        DType::F64 => Scalar::F64,
        DType::C64 | DType::C128 => unreachable!("{SPLIT}"),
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
        UnaryOp::Abs if !dtype.is_signed() => x,
        UnaryOp::Abs => b.absi(x),
        UnaryOp::Sqrt => b.sqrt(x),
        UnaryOp::Not => b.not(x),
        UnaryOp::Floor => b.math(MathFunction::Floor, &[x], false),
        UnaryOp::Ceil => b.math(MathFunction::Ceil, &[x], false),
        UnaryOp::Trunc => b.math(MathFunction::Trunc, &[x], false),
        UnaryOp::Rint => b.math(MathFunction::RoundEven, &[x], false),
        UnaryOp::Libm(function) => b.math(math_function(function), &[x], false),
        UnaryOp::Vector(function) => b.math(math_function(function), &[x], true),
        UnaryOp::Real | UnaryOp::Imag => unreachable!("{SPLIT}"),
    }
}

fn math_function(function: Function) -> MathFunction {
    macro_rules! of_the_same_name {
        ($($name:ident)*) => { match function { $(Function::$name => MathFunction::$name),* } };
    }
    of_the_same_name! {
        Exp Exp2 Expm1 Log Log2 Log10 Log1p Sin Cos Tan Asin Acos Atan
        Sinh Cosh Tanh Asinh Acosh Atanh Cbrt Erf Erfc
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
        BinaryOp::Fmod if is_float => b.remf(x, y),
        BinaryOp::FloorDivide => quotient(b, dtype, [x, y], Builder::floordivsi),
        BinaryOp::Remainder => remainder(b, dtype, [x, y], Builder::floordivsi),
        BinaryOp::Fmod => remainder(b, dtype, [x, y], Builder::divsi),
        BinaryOp::Power => b.math(MathFunction::Pow, &[x, y], false),
        BinaryOp::VectorPower => b.math(MathFunction::Pow, &[x, y], true),
        BinaryOp::Atan2 => b.math(MathFunction::Atan2, &[x, y], false),
        BinaryOp::VectorAtan2 => b.math(MathFunction::Atan2, &[x, y], true),
        BinaryOp::CopySign => b.math(MathFunction::CopySign, &[x, y], false),
        BinaryOp::Minimum if is_float => b.minimumf(x, y),
        BinaryOp::Minimum if dtype.is_unsigned() => b.minui(x, y),
        BinaryOp::Minimum => b.minsi(x, y),
        BinaryOp::Maximum if is_float => b.maximumf(x, y),
        BinaryOp::Maximum if dtype.is_unsigned() => b.maxui(x, y),
        BinaryOp::Maximum => b.maxsi(x, y),
        BinaryOp::And => b.andi(x, y),
        BinaryOp::Or => b.ori(x, y),
        BinaryOp::Xor => b.xori(x, y),
        BinaryOp::ShiftLeft | BinaryOp::ShiftRight => shift(b, op, dtype, [x, y]),
        BinaryOp::Complex => unreachable!("{SPLIT}"),
    }
}

type Division = fn(&mut Builder, Value, Value) -> Value;

/// The divisors that can trap are 0 and -1, and for both the product is NumPy's quotient.
fn quotient(b: &mut Builder, dtype: DType, [x, y]: [Value; 2], signed: Division) -> Value {
    let (next, one) = (b.add_const(y, dtype.is_signed().into()), b.int(b.type_of(y), 1));
    let can_trap = b.cmpi(IntPredicate::Ule, next, one);
    let divisor = b.select(can_trap, one, y);
    let divide = if dtype.is_signed() { signed } else { Builder::divui };
    let (product, quotient) = (b.muli(x, y), divide(b, x, divisor));
    b.select(can_trap, product, quotient)
}

fn remainder(b: &mut Builder, dtype: DType, [x, y]: [Value; 2], signed: Division) -> Value {
    let quotient = quotient(b, dtype, [x, y], signed);
    let whole = b.muli(quotient, y);
    let (remainder, is_defined) = (b.subi(x, whole), is_nonzero(b, y));
    b.select(is_defined, remainder, y)
}

fn shift(b: &mut Builder, op: BinaryOp, dtype: DType, [x, count]: [Value; 2]) -> Value {
    let (most, zero) = (b.int(b.type_of(x), 8 * dtype.bytes() as i64 - 1), b.zero(b.type_of(x)));
    let places = b.minui(count, most);
    let shifted = match op {
        BinaryOp::ShiftRight if dtype.is_signed() => return b.shrsi(x, places),
        BinaryOp::ShiftRight => b.shrui(x, places),
        _ => b.shli(x, places),
    };
    let keeps_bits = b.cmpi(IntPredicate::Ule, count, most);
    b.select(keeps_bits, shifted, zero)
}

fn compare(b: &mut Builder, comparison: Comparison, dtype: DType, x: Value, y: Value) -> Value {
    use {FloatPredicate as F, IntPredicate as I};
    let (float, signed, unsigned) = match comparison {
        Comparison::Equal => (F::Oeq, I::Eq, I::Eq),
        Comparison::NotEqual => (F::Une, I::Ne, I::Ne),
        Comparison::Less => (F::Olt, I::Slt, I::Ult),
        Comparison::LessEqual => (F::Ole, I::Sle, I::Ule),
        Comparison::Greater => (F::Ogt, I::Sgt, I::Ugt),
        Comparison::GreaterEqual => (F::Oge, I::Sge, I::Uge),
    };
    let integer = if dtype.is_signed() { signed } else { unsigned };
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
    match (from.kind(), to.kind()) {
        _ if scalar(from) == target => x,
        (_, 'b') => is_nonzero(b, x),
        ('f', 'f') if to == DType::F32 => b.truncf(x, target),
        ('f', 'f') => b.extf(x, target),
        ('f', 'u') if to.bytes() >= 4 => to_unsigned(b, x, target),
        ('f', _) => b.fptosi(x, target),
        ('i', 'f') => b.sitofp(x, target),
        (_, 'f') => b.uitofp(x, target),
        _ if from.bytes() > to.bytes() => b.trunci(x, target),
        ('i', _) => b.extsi(x, target),
        _ => b.extui(x, target),
    }
}

/// The upper half of an unsigned type's range has the bits of the negative numbers.
fn to_unsigned(b: &mut Builder, x: Value, target: Scalar) -> Value {
    let count = 2_f64.powi(target.bits() as i32);
    let [half, count] = [count / 2.0, count].map(|value| b.float(b.type_of(x), value));
    let (is_high, whole) =
        (b.cmpf(FloatPredicate::Oge, x, half), b.math(MathFunction::Trunc, &[x], false));
    let lowered = b.subf(whole, count);
    let signed = b.select(is_high, lowered, x);
    b.fptosi(signed, target)
}
