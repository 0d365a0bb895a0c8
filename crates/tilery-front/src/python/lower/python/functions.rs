//! The functions of `math`, which are libm's but for the errors that they raise.

use tilery_program::{BinaryOp, DType, ExprId, Function, UnaryOp};

use super::bounds::Bounds;
use crate::python::lower::Ufunc;
use crate::python::stop::{OVERFLOW_ERROR, VALUE_ERROR};
use crate::python::value::Number;
use crate::python::{Result, Tracer};

const DOMAIN_ERROR: &str = "math domain error";
/// Below here, no function overflows.
const MODERATE: f64 = 700.0;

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
