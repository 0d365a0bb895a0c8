//! Python's own arithmetic: its integers never wrap, and its floats raise where NumPy's do not.

mod bounds;
mod checks;
mod functions;

use tilery_program::{BinaryOp, Comparison, DType, Expr, ExprId, Index, Scalar, UnaryOp};

use super::Ufunc;
use super::ufunc::X;
use crate::python::stop::{OVERFLOW_ERROR, TYPE_ERROR, VALUE_ERROR, ZERO_DIVISION_ERROR};
use crate::python::value::Number;
use crate::python::{Result, Tracer};

impl Tracer<'_> {
    /// An operator on Python numbers.
    pub(in crate::python) fn python(&mut self, op: Ufunc, operands: &[Number]) -> Result<Number> {
        let widest = operands.iter().map(|&operand| self.dtype(operand)).max();
        let dtype = match (op, widest) {
            (_, Some(dtype)) if dtype.is_inexact() => dtype,
            (Ufunc::Binary(BinaryOp::And | BinaryOp::Or | BinaryOp::Xor), Some(dtype)) => dtype,
            _ => DType::I64,
        };
        if !is_defined(op, dtype) {
            let name = if dtype.is_complex() { "complex" } else { "float" };
            return Err(self.raise(TYPE_ERROR, format!("unsupported operand type: '{name}'")));
        }
        if matches!(op, Ufunc::Compare(_)) && dtype.is_inexact() {
            operands.iter().try_for_each(|operand| self.check_exact(operand.expr))?;
        }
        let exprs = [operands[0], operands[operands.len() - 1]].map(|x| self.cast(x.expr, dtype));
        let expr = match (op, dtype) {
            (Ufunc::Binary(op), DType::I64) => self.python_int(op, exprs)?,
            (Ufunc::Unary(op), DType::I64) => self.python_unary(op, exprs[0])?,
            (Ufunc::Binary(op), DType::F64) => self.python_float(op, exprs)?,
            (Ufunc::Binary(op), DType::C128) => self.python_complex(op, exprs)?,
            _ => self.on_numbers(op, exprs),
        };
        Ok(Number { expr, weak: true })
    }

    fn python_unary(&mut self, op: UnaryOp, x: ExprId) -> Result<ExprId> {
        if op == UnaryOp::Abs {
            let negated = self.python_unary(UnaryOp::Negate, x)?;
            return Ok(self.add(Expr::Binary(BinaryOp::Maximum, [x, negated]), DType::I64));
        }
        let from = self.constant(if op == UnaryOp::Not { -1_i64 } else { 0 });
        self.python_int(BinaryOp::Subtract, [from, x])
    }

    fn python_int(&mut self, op: BinaryOp, [a, b]: [ExprId; 2]) -> Result<ExprId> {
        if matches!(op, BinaryOp::Divide | BinaryOp::FloorDivide | BinaryOp::Remainder) {
            self.check_divisor(b)?;
        }
        match op {
            BinaryOp::Power => return self.python_int_power(a, b),
            BinaryOp::ShiftLeft | BinaryOp::ShiftRight => return self.python_shift(op, [a, b]),
            BinaryOp::Divide => {
                [a, b].into_iter().try_for_each(|operand| self.check_exact(operand))?;
                return Ok(self.formula([a, b], |[a, b]| a.cast(DType::F64) / b.cast(DType::F64)));
            }
            _ => {}
        }
        if let Some(affine) = self.affine(op, [a, b]).or_else(|| self.low_bits(op, [a, b])) {
            return Ok(affine);
        }
        if op == BinaryOp::Remainder
            && let Some(wrapped) = self.wrapped_at_edges([a, b])?
        {
            return Ok(self.index_expr(wrapped));
        }
        if matches!(op, BinaryOp::Add | BinaryOp::Subtract | BinaryOp::Multiply) {
            self.check_fits(op, [a, b])?;
        }
        Ok(self.on_numbers(Ufunc::Binary(op), [a, b]))
    }

    /// `i & 1` and its kin as a remainder, which can be an index.
    fn low_bits(&mut self, op: BinaryOp, [a, mask]: [ExprId; 2]) -> Option<ExprId> {
        let count =
            self.as_constant(mask).filter(|_| op == BinaryOp::And)?.bits().checked_add(1)?;
        let count = self.constant(count.is_power_of_two().then_some(count.cast_signed())?);
        self.affine(BinaryOp::Remainder, [a, count])
    }

    fn python_shift(&mut self, op: BinaryOp, [x, count]: [ExprId; 2]) -> Result<ExprId> {
        let index = self.index(&Number { expr: count, weak: true }.into())?;
        let places = self.pin(&index, "the count of this shift")?;
        if places < 0 {
            return Err(self.raise(VALUE_ERROR, "negative shift count"));
        }
        let factor = self.constant(1_i64 << places.min(62));
        match op {
            BinaryOp::ShiftRight if places > 62 => {
                Ok(self.on_numbers(Ufunc::Binary(op), [x, count]))
            }
            BinaryOp::ShiftRight => self.python_int(BinaryOp::FloorDivide, [x, factor]),
            _ if places > 62 => {
                Err(self.refuse("this integer may not fit in 64 bits", "use floats"))
            }
            _ => self.python_int(BinaryOp::Multiply, [x, factor]),
        }
    }

    fn python_int_power(&mut self, base: ExprId, exponent: ExprId) -> Result<ExprId> {
        let index = self.index(&Number { expr: exponent, weak: true }.into())?;
        if self.decide(index.below(0), "the sign of this exponent")? {
            let floats = [base, exponent].map(|operand| self.cast(operand, DType::F64));
            return self.python_float(BinaryOp::Power, floats);
        }
        if self.as_constant(base) == Some(Scalar::from(-1_i64)) && index.as_constant().is_none() {
            return Ok(self.alternating_sign(exponent));
        }
        let times = self.pin(&index, "this exponent")?;
        self.repeated_product(base, times.unsigned_abs(), |tracer, factors| {
            tracer.python_int(BinaryOp::Multiply, factors)
        })
    }

    fn python_float(&mut self, op: BinaryOp, operands: [ExprId; 2]) -> Result<ExprId> {
        if matches!(op, BinaryOp::Divide | BinaryOp::FloorDivide | BinaryOp::Remainder) {
            self.check_divisor(operands[1])?;
        }
        let result = self.on_numbers(Ufunc::Binary(op), operands);
        if op == BinaryOp::Power {
            self.check_power(result, operands, false)?;
        }
        Ok(result)
    }

    fn python_complex(&mut self, op: BinaryOp, operands: [ExprId; 2]) -> Result<ExprId> {
        match op {
            BinaryOp::Divide => {
                self.check_divisor(operands[1])?;
                Ok(self.formula(operands, |[z, w]| complex_quotient(z, w)))
            }
            BinaryOp::Power => {
                let is_pole =
                    self.formula(operands, |[z, w]| z.eq(0.0) & (w.re().lt(0.0) | w.im().ne(0.0)));
                let message = "zero cannot be raised to a negative or complex power";
                self.raise_if(is_pole, ZERO_DIVISION_ERROR, message, &[])?;
                let power = self.power(operands, &[])?;
                let overflows = self.formula([power], |[z]| z.is_infinite());
                self.raise_if(overflows, OVERFLOW_ERROR, "complex exponentiation", &[])
                    .map(|()| power)
            }
            _ => Ok(self.on_numbers(Ufunc::Binary(op), operands)),
        }
    }

    /// `int(x)`.
    pub(in crate::python) fn truncate(&mut self, x: Number) -> Result<Number> {
        let (dtype, x) = (self.dtype(x), self.real_number(x)?);
        if dtype.is_inexact() || dtype == DType::U64 {
            let estimate = self.cast(x, DType::F64);
            self.check_finite(estimate)?;
            self.check_estimate(estimate)?;
        }
        Ok(Number { expr: self.cast(x, DType::I64), weak: true })
    }

    /// A number where Python wants a real one. NumPy's complex numbers give up their real part.
    pub(in crate::python) fn real_number(&mut self, x: Number) -> Result<ExprId> {
        let dtype = self.dtype(x);
        if x.weak && dtype.is_complex() {
            return Err(self.raise(TYPE_ERROR, "must be real number, not complex"));
        }
        Ok(self.cast(x.expr, dtype.part()))
    }

    /// Whether a number is true. The answer must be known before the run, and is guarded.
    pub(in crate::python) fn is_true(&mut self, x: Number) -> Result<bool> {
        if let Some((op, difference)) = self.as_comparison(x.expr) {
            let (condition, expected) = match op {
                Comparison::Equal => (difference.equals(0), true),
                Comparison::NotEqual => (difference.equals(0), false),
                Comparison::Less => (difference.below(0), true),
                Comparison::LessEqual => (difference.at_most(0), true),
                Comparison::Greater => (difference.at_most(0), false),
                Comparison::GreaterEqual => (difference.below(0), false),
            };
            return Ok(self.decide(condition, "this condition")? == expected);
        }
        let condition = self.cast(x.expr, DType::Bool);
        let message = "this condition depends on the data, or on a number that a loop changes";
        self.test(condition).ok_or_else(|| self.refuse(message, "choose with `np.where`"))
    }

    /// A condition as a comparison of an index with zero.
    fn as_comparison(&self, expr: ExprId) -> Option<(Comparison, Index)> {
        match *self.node(expr) {
            Expr::Compare(op, [a, b]) => Some((op, self.as_index(a)? - self.as_index(b)?)),
            _ => Some((Comparison::NotEqual, self.as_index(expr)?)),
        }
    }
}

fn is_defined(op: Ufunc, dtype: DType) -> bool {
    use BinaryOp::*;
    match op {
        Ufunc::Binary(And | Or | Xor | ShiftLeft | ShiftRight) | Ufunc::Unary(UnaryOp::Not) => {
            !dtype.is_inexact()
        }
        Ufunc::Compare(Comparison::Equal | Comparison::NotEqual) => true,
        Ufunc::Binary(FloorDivide | Remainder) | Ufunc::Compare(_) => !dtype.is_complex(),
        _ => true,
    }
}

/// Smith's quotient. Python divides at the end, where NumPy multiplies by a reciprocal.
fn complex_quotient<'t>(z: X<'t>, w: X<'t>) -> X<'t> {
    let (a, b, c, d) = (z.re(), z.im(), w.re(), w.im());
    let (slope, steep) = (d / c, c / d);
    let (flat_scale, steep_scale) = (c + d * slope, c * steep + d);
    let if_flat = ((a + b * slope) / flat_scale).with_imag((b - a * slope) / flat_scale);
    let if_steep = ((a * steep + b) / steep_scale).with_imag((b * steep - a) / steep_scale);
    if_steep.unless(c.abs().ge(d.abs()), if_flat)
}
