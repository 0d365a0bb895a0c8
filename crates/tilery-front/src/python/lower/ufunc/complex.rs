//! What each ufunc computes from complex operands, in terms of their parts.

use tilery_program::{BinaryOp, Comparison, Function, UnaryOp};

use super::Ufunc;
use super::formula::X;
use super::real::hypot;

/// Whether [`apply`] has a formula for a ufunc that NumPy allows on complex numbers.
pub fn supports(ufunc: Ufunc) -> bool {
    use Function::*;
    match ufunc {
        Ufunc::Unary(UnaryOp::Vector(f)) => {
            matches!(f, Exp | Log | Sin | Cos | Tan | Sinh | Cosh | Tanh)
        }
        Ufunc::Compare(op) => matches!(op, Comparison::Equal | Comparison::NotEqual),
        Ufunc::Binary(BinaryOp::Minimum | BinaryOp::Maximum) | Ufunc::Fmin | Ufunc::Fmax => false,
        _ => true,
    }
}

/// A ufunc of one operand ignores `w`.
pub fn apply<'t>(ufunc: Ufunc, z: X<'t>, w: X<'t>) -> X<'t> {
    use {Ufunc::*, UnaryOp as U};
    let (a, b) = (z.re(), z.im());
    match ufunc {
        Unary(U::Real) => a,
        Unary(U::Imag) => b,
        Unary(U::Abs) => hypot(a, b),
        Unary(U::Sqrt) => sqrt(a, b),
        Unary(U::Rint) => a.unary(U::Rint).with_imag(b.unary(U::Rint)),
        Unary(U::Vector(function)) => elementary(function, a, b),
        Conjugate => a.with_imag(-b),
        Reciprocal => z.constant(1.0) / z,
        Sign => (a / hypot(a, b)).with_imag(b / hypot(a, b)).unless(z.eq(0.0), 0.0),
        Binary(BinaryOp::Power) | FloatPower => power(z, w),
        IsNan => z.is_nan(),
        IsInf => z.is_infinite(),
        IsFinite => z.is_finite(),
        _ => super::real::apply(ufunc, z, w),
    }
}

/// A product in which zero times an infinity or a NaN is zero, as it is along an axis.
fn scaled<'t>(factor: X<'t>, by: X<'t>) -> X<'t> {
    let product = factor * by;
    product.unless(factor.eq(0.0) & product.is_nan(), factor)
}

fn elementary<'t>(function: Function, a: X<'t>, b: X<'t>) -> X<'t> {
    use Function::*;
    let turned = |hyperbolic| elementary(hyperbolic, -b, a);
    match function {
        Exp => (b.call(Cos) * a.call(Exp)).with_imag(scaled(b.call(Sin), a.call(Exp))),
        Log => log_of_modulus(a, b).with_imag(b.binary(BinaryOp::Atan2, a)),
        Sinh => scaled(a.call(Sinh), b.call(Cos)).with_imag(scaled(b.call(Sin), a.call(Cosh))),
        Cosh => (a.call(Cosh) * b.call(Cos)).with_imag(scaled(b.call(Sin), a.call(Sinh))),
        Tanh => tanh(a, b),
        Cos => turned(Cosh),
        Sin => turned(Sinh).im().with_imag(-turned(Sinh).re()),
        Tan => turned(Tanh).im().with_imag(-turned(Tanh).re()),
        _ => unreachable!("{function:?} of a complex number is refused"),
    }
}

/// Past the cap the real part rounds to one, and the squares would overflow.
fn tanh<'t>(a: X<'t>, b: X<'t>) -> X<'t> {
    let capped = a.max(-40.0).min(40.0);
    let (sinh, cos) = (capped.call(Function::Sinh), b.call(Function::Cos));
    let scale = sinh * sinh + cos * cos;
    (sinh * capped.call(Function::Cosh) / scale).with_imag(b.call(Function::Sin) * cos / scale)
}

/// Near the unit circle, the modulus itself would have lost the digits that matter.
fn log_of_modulus<'t>(a: X<'t>, b: X<'t>) -> X<'t> {
    let (large, small) = (a.abs().max(b.abs()), a.abs().min(b.abs()));
    let near_one = ((large - 1.0) * (large + 1.0) + small * small).call(Function::Log1p) * 0.5;
    hypot(a, b).call(Function::Log).unless(large.gt(0.5) & large.lt(2.0), near_one)
}

/// The root in the right half-plane. Its larger part is found first, without cancellation.
fn sqrt<'t>(a: X<'t>, b: X<'t>) -> X<'t> {
    let is_tiny = a.abs().max(b.abs()).lt(1.0);
    let [before, after] =
        [[0.25, 16.0], [2.0, 0.25]].map(|[usual, tiny]| a.constant(usual).unless(is_tiny, tiny));
    let larger = ((a.abs() * before + hypot(a * before, b * before)) * 0.5).sqrt() * after;
    let smaller = (b.abs() / (larger * 2.0)).unless(larger.eq(0.0), 0.0);
    let (real, imaginary) = (larger.unless(a.lt(0.0), smaller), smaller.unless(a.lt(0.0), larger));
    real.unless(b.is_infinite(), f64::INFINITY)
        .with_imag(imaginary.copysign(b).unless(b.is_infinite(), b))
}

fn power<'t>(z: X<'t>, w: X<'t>) -> X<'t> {
    let exponent = w * elementary(Function::Log, z.re(), z.im());
    let nan = z.re().constant(f64::NAN);
    let of_zero = nan.with_imag(nan).unless(w.re().gt(0.0), 0.0);
    elementary(Function::Exp, exponent.re(), exponent.im())
        .unless(z.eq(0.0), of_zero)
        .unless(w.eq(0.0), 1.0)
}
