//! What each ufunc computes from operands of one type that is not complex.

use std::f64::consts::{LN_2, PI};

use tilery_program::{BinaryOp, DType, Function, UnaryOp};

use super::Ufunc;
use super::formula::{Routines, X};

/// A ufunc of one operand ignores `b`.
pub fn apply<'t>(ufunc: Ufunc, a: X<'t>, b: X<'t>) -> X<'t> {
    use {BinaryOp as B, Ufunc::*, UnaryOp as U};
    let (is_float, is_bool) = (a.dtype.is_float(), a.dtype == DType::Bool);
    let truth = |holds: bool| a.cast(DType::Bool).constant(holds);
    match ufunc {
        Positive | Conjugate | Unary(U::Real) => a,
        Unary(U::Imag) => a.constant(0.0),
        Unary(U::Floor | U::Ceil | U::Trunc) if !is_float => a,
        Unary(U::Abs) if is_bool => a,
        Unary(U::Vector(function)) => a.call(function),
        Unary(op) => a.unary(op),
        Binary(B::Add | B::Maximum) | Fmax if is_bool => a | b,
        Binary(B::Multiply | B::Minimum) | Fmin if is_bool => a & b,
        Binary(B::FloorDivide) if is_float => floor_divide(a, b),
        Binary(B::Remainder) if is_float => remainder(a, b),
        Binary(op) | Logical(op) => a.binary(op, b),
        FloatPower => a.binary(B::Power, b),
        Compare(op) => a.compare(op, b),
        LogicalNot => !a,
        Square => a * a,
        Reciprocal => (a.constant(1.0).cast(float_for(a)) / a.cast(float_for(a))).cast(a.dtype),
        Sign if is_float => {
            a.constant(1.0).copysign(a).unless(a.eq(0.0), 0.0).unless(a.is_nan(), a)
        }
        Sign => a.gt(0.0).cast(a.dtype) - a.lt(0.0).cast(a.dtype),
        SignBit => a.constant(1.0).copysign(a).lt(0.0),
        Fabs => a.abs(),
        IsNan | IsInf | IsFinite if !is_float => truth(ufunc == IsFinite),
        IsNan => a.is_nan(),
        IsInf => a.is_infinite(),
        IsFinite => a.is_finite(),
        Radians => a * (a.constant(PI) / 180.0),
        Degrees => a * (a.constant(180.0) / PI),
        Fmin => b.unless(a.le(b) | b.is_nan(), a),
        Fmax => b.unless(a.ge(b) | b.is_nan(), a),
        Hypot => hypot(a, b),
        Heaviside => a.gt(0.0).cast(a.dtype).unless(a.eq(0.0), b).unless(a.is_nan(), a),
        LogAddExp => {
            let excess = (-(a - b).abs()).call(Function::Exp).call(Function::Log1p);
            a.max(b) + excess.unless(a.eq(b), LN_2)
        }
    }
}

fn float_for(x: X) -> DType {
    if x.dtype.is_float() { x.dtype } else { DType::F64 }
}

/// Whether `fmod` leaves a remainder on the other side of zero from the divisor.
fn overshoots<'t>(rest: X<'t>, divisor: X<'t>) -> X<'t> {
    rest.ne(0.0) & (divisor.lt(0.0) ^ rest.lt(0.0))
}

/// Python's and NumPy's `%`: it has the divisor's sign.
fn remainder<'t>(a: X<'t>, b: X<'t>) -> X<'t> {
    let rest = a % b;
    rest.unless(overshoots(rest, b), rest + b).unless(rest.eq(0.0), a.constant(0.0).copysign(b))
}

/// Python's and NumPy's `//`: the whole number that goes with [`remainder`].
fn floor_divide<'t>(a: X<'t>, b: X<'t>) -> X<'t> {
    let rest = a % b;
    let towards_zero = (a - rest) / b;
    let near = towards_zero.unless(overshoots(rest, b), towards_zero - 1.0);
    let whole = near.floor().unless((near - near.floor()).gt(0.5), near.floor() + 1.0);
    whole.unless(near.eq(0.0), a.constant(0.0).copysign(a / b)).unless(b.eq(0.0), a / b)
}

/// Scales by a power of two, so that the squares stay in range and exact roots stay exact.
pub fn hypot<'t>(a: X<'t>, b: X<'t>) -> X<'t> {
    if a.dtype == DType::F32 && a.routines == Routines::Libm {
        return hypot(a.cast(DType::F64), b.cast(DType::F64)).cast(DType::F32);
    }
    let (limit, shift) = if a.dtype == DType::F32 { (40, 100) } else { (400, 700) };
    let (large, small) = (a.abs().max(b.abs()), a.abs().min(b.abs()));
    let scale = |shift: i32| {
        let for_huge = a.constant(1.0).unless(large.gt(2_f64.powi(limit)), 2_f64.powi(-shift));
        for_huge.unless(large.lt(2_f64.powi(-limit)), 2_f64.powi(shift))
    };
    let (x, y) = (large * scale(shift), small * scale(shift));
    let root = (x * x + y * y).sqrt();
    let root = if a.routines == Routines::Libm { corrected(root, x, y) } else { root };
    (root * scale(-shift)).unless(a.is_infinite() | b.is_infinite(), f64::INFINITY)
}

/// One Newton step, which nearly always gives the nearest float, for `x >= y`. It is from Carlos
/// Borges, "An improved algorithm for hypot(a, b)", 2019.
fn corrected<'t>(root: X<'t>, x: X<'t>, y: X<'t>) -> X<'t> {
    let (over_x, over_y) = (root - x, root - y);
    let if_close = x * (over_y * 2.0 - x) + (over_y - (x - y) * 2.0) * over_y;
    let if_apart = over_x * 2.0 * (x - y * 2.0) + ((over_x * 4.0 - y) * y + over_x * over_x);
    let residual = if_apart.unless(root.le(y * 2.0), if_close);
    (root - residual / (root * 2.0)).unless(root.eq(0.0), root)
}

/// An integer to a power that is not negative, by squaring once for each bit that it may have.
pub fn integer_power<'t>(base: X<'t>, exponent: X<'t>) -> X<'t> {
    let bits = 8 * base.dtype.bytes() - usize::from(base.dtype.is_signed());
    let (mut product, mut square) = (base.constant(1.0), base);
    for bit in 0..bits {
        product =
            product.unless((exponent & base.constant(1_u64 << bit)).ne(0.0), product * square);
        square = square * square;
    }
    product
}
