//! The functions of `math`, which are libm's but for the errors that they raise.

use tilery_program::{BinaryOp, DType, ExprId, Function, UnaryOp};

use super::bounds::Bounds;
use crate::python::lower::ufunc::{Ufunc, X};
use crate::python::stop::{OVERFLOW_ERROR, VALUE_ERROR};
use crate::python::value::Number;
use crate::python::{Result, Tracer};

const DOMAIN_ERROR: &str = "math domain error";
/// Below here, no function overflows.
const MODERATE: f64 = 700.0;

/// Up to here, a power of ten is exact as a float.
const MOST_DIGITS: i64 = 22;

/// What rounding takes from `a * b`. This is Dekker's product, with each factor split in two.
fn product_error<'t>(a: X<'t>, b: X<'t>) -> X<'t> {
    let [(a_high, a_low), (b_high, b_low)] = [a, b].map(|x| {
        let stretched = x * f64::from((1 << 27) + 1);
        let high = stretched - (stretched - x);
        (high, x - high)
    });
    a_high * b_high - a * b + a_high * b_low + a_low * b_high + a_low * b_low
}

/// The least and greatest operand that a function takes.
fn domain(op: UnaryOp) -> [f64; 2] {
    use Function::*;
    match op {
        UnaryOp::Sqrt => [0.0, f64::INFINITY],
        UnaryOp::Libm(Log | Log2 | Log10) => [0_f64.next_up(), f64::INFINITY],
        UnaryOp::Libm(Log1p) => [(-1_f64).next_up(), f64::INFINITY],
        UnaryOp::Libm(Sin | Cos | Tan) => [f64::MIN, f64::MAX],
        UnaryOp::Libm(Asin | Acos) => [-1.0, 1.0],
        UnaryOp::Libm(Acosh) => [1.0, f64::INFINITY],
        UnaryOp::Libm(Atanh) => [(-1_f64).next_up(), 1_f64.next_down()],
        _ => [f64::NEG_INFINITY, f64::INFINITY],
    }
}

impl Tracer<'_> {
    /// The `math` function that is like `ufunc`. One that takes one operand ignores the other.
    pub(in crate::python) fn math(
        &mut self,
        ufunc: Ufunc,
        operands: [Number; 2],
    ) -> Result<Number> {
        let [a, b] = [self.real_number(operands[0])?, self.real_number(operands[1])?];
        let operands = [a, b].map(|x| self.cast(x, DType::F64));
        let expr = self.on_numbers(ufunc, operands);
        match ufunc {
            Ufunc::Unary(op) => {
                self.check_domain(op, operands[0])?;
                self.check_overflow(op, operands[0], expr)?;
            }
            Ufunc::Binary(BinaryOp::Power) => self.check_power(expr, operands, true)?,
            Ufunc::Binary(BinaryOp::Fmod) => {
                let fails = self.formula(operands, |[a, b]| {
                    (a.is_infinite() | b.eq(0.0)) & !a.is_nan() & !b.is_nan()
                });
                self.raise_if(fails, VALUE_ERROR, DOMAIN_ERROR, &[])?;
            }
            _ => {}
        }
        Ok(Number { expr, weak: true })
    }

    /// A function of `cmath`. It fails where a finite number gives one that is not.
    pub(in crate::python) fn complex_math(&mut self, op: UnaryOp, z: Number) -> Result<Number> {
        let z = self.cast(z.expr, DType::C128);
        let expr = self.on_numbers(Ufunc::Unary(op), [z; 2]);
        let fails = self.formula([z, expr], |[z, result]| z.is_finite() & !result.is_finite());
        match op {
            UnaryOp::Sqrt => {}
            UnaryOp::Vector(Function::Log) => {
                self.raise_if(fails, VALUE_ERROR, DOMAIN_ERROR, &[])?
            }
            _ => self.raise_if(fails, OVERFLOW_ERROR, "math range error", &[])?,
        }
        Ok(Number { expr, weak: true })
    }

    /// `round(x, digits)`, which goes by the exact value of `x` times the power of ten.
    pub(in crate::python) fn round_decimal(&mut self, x: Number, digits: i64) -> Result<Number> {
        if !(0..=MOST_DIGITS).contains(&digits) {
            let message = format!("`round` takes 0 to {MOST_DIGITS} digits here");
            return Err(self.refuse(message, "use `np.round(x, digits)`"));
        }
        if !self.dtype(x).is_inexact() {
            return self.truncate(x);
        }
        let (x, scale) = (self.real_number(x)?, (0..digits).fold(1.0, |power, _| power * 10.0));
        let expr = self.formula([x], |[x]| {
            let (scaled, lost) = (x * scale, product_error(x, x.constant(scale)));
            let is_false_tie = (scaled - scaled.floor()).eq(0.5) & lost.ne(0.0);
            let nudged = scaled.unless(is_false_tie, scaled + x.constant(0.5).copysign(lost));
            let rounded = (nudged.unary(UnaryOp::Rint) / scale).copysign(x);
            x.unless(scaled.abs().lt(2_f64.powi(53)), rounded)
        });
        Ok(Number { expr, weak: true })
    }

    fn check_domain(&mut self, op: UnaryOp, x: ExprId) -> Result<()> {
        let [least, most] = domain(op);
        let is_inside = |it: Bounds| least <= it.low && it.high <= most;
        if least == f64::NEG_INFINITY || self.is_certainly(x, is_inside) {
            return Ok(());
        }
        let is_outside = self.formula([x], |[x]| x.lt(least) | x.gt(most));
        self.raise_if(is_outside, VALUE_ERROR, DOMAIN_ERROR, &[])
    }

    fn check_overflow(&mut self, op: UnaryOp, x: ExprId, result: ExprId) -> Result<()> {
        use Function::*;
        let is_safe = match op {
            UnaryOp::Libm(Exp | Exp2 | Expm1) => self.is_certainly(x, |it| it.high < MODERATE),
            UnaryOp::Libm(Sinh | Cosh) => self.is_certainly(x, |it| it.abs().high < MODERATE),
            _ => true,
        };
        if is_safe {
            return Ok(());
        }
        let overflows =
            self.formula([x, result], |[x, result]| x.is_finite() & result.is_infinite());
        self.raise_if(overflows, OVERFLOW_ERROR, "math range error", &[])
    }
}
