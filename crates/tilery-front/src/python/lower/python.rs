//! Python's own arithmetic: its integers never wrap, and its floats raise where NumPy's do not.

use tilery_program::{BinaryOp, Comparison, DType, Expr, ExprId, Index, Scalar, UnaryOp};

use super::Ufunc;
use crate::python::stop::{OVERFLOW_ERROR, Stop, TYPE_ERROR, VALUE_ERROR, ZERO_DIVISION_ERROR};
use crate::python::value::Number;
use crate::python::{Result, Tracer};

/// Just under 2^63, which leaves room for the rounding in an estimate made with floats.
const INTEGER_RANGE: f64 = 9.2e18;
/// Up to here every integer is a float.
const EXACT_RANGE: f64 = (1_u64 << 53) as f64;

const USE_NUMPY: &str = "make one operand a NumPy number, as in `np.float64(x)`";

impl Tracer<'_> {
    /// An operator on Python numbers.
    pub(in crate::python) fn python(&mut self, op: Ufunc, operands: &[Number]) -> Result<Number> {
        let widest = operands.iter().map(|&operand| self.dtype(operand)).max();
        let dtype = match (op, widest) {
            (_, Some(DType::F64)) => DType::F64,
            (Ufunc::Binary(BinaryOp::And | BinaryOp::Or | BinaryOp::Xor), Some(dtype)) => dtype,
            _ => DType::I64,
        };
        let cast = |operand: &Number| self.cast(operand.expr, dtype);
        let exprs: Vec<ExprId> = operands.iter().map(cast).collect();
        let expr = match (op, &exprs[..]) {
            (Ufunc::Compare(op), &[a, b]) => {
                if dtype == DType::F64 {
                    operands.iter().try_for_each(|operand| self.check_exact(operand.expr))?;
                }
                self.add(Expr::Compare(op, [a, b]), DType::Bool)
            }
            (Ufunc::Binary(op), &[a, b]) if dtype == DType::F64 => self.python_float(op, [a, b])?,
            (Ufunc::Binary(op), &[a, b]) if dtype == DType::I64 => self.python_int(op, [a, b])?,
            (Ufunc::Binary(op), &[a, b]) => self.add(Expr::Binary(op, [a, b]), dtype),
            (Ufunc::Unary(op), &[x]) => self.python_unary(op, x, dtype)?,
            (Ufunc::Positive, &[x]) => x,
            _ => unreachable!("{op:?} is no Python operator on {} numbers", operands.len()),
        };
        Ok(Number { expr, weak: true })
    }

    fn python_unary(&mut self, op: UnaryOp, x: ExprId, dtype: DType) -> Result<ExprId> {
        match (op, dtype) {
            (UnaryOp::Not, DType::F64) => {
                Err(self.raise(TYPE_ERROR, "bad operand type for unary ~: 'float'"))
            }
            (_, DType::F64) => Ok(self.add(Expr::Unary(op, x), dtype)),
            (UnaryOp::Abs, _) => {
                let negated = self.python_unary(UnaryOp::Negate, x, dtype)?;
                Ok(self.add(Expr::Binary(BinaryOp::Maximum, [x, negated]), dtype))
            }
            _ => {
                let from = self.constant(if op == UnaryOp::Not { -1_i64 } else { 0 });
                self.python_int(BinaryOp::Subtract, [from, x])
            }
        }
    }

    fn python_int(&mut self, op: BinaryOp, [a, b]: [ExprId; 2]) -> Result<ExprId> {
        if matches!(op, BinaryOp::Divide | BinaryOp::FloorDivide | BinaryOp::Remainder) {
            self.check_divisor(b)?;
        }
        match op {
            BinaryOp::Power => return self.python_int_power(a, b),
            BinaryOp::Divide => {
                [a, b].into_iter().try_for_each(|operand| self.check_exact(operand))?;
                let floats = [a, b].map(|operand| self.cast(operand, DType::F64));
                return Ok(self.add(Expr::Binary(op, floats), DType::F64));
            }
            _ => {}
        }
        if let Some(affine) = self.affine(op, [a, b]) {
            return Ok(affine);
        }
        if matches!(op, BinaryOp::Add | BinaryOp::Subtract | BinaryOp::Multiply) {
            self.check_fits(op, [a, b])?;
        }
        Ok(self.add(Expr::Binary(op, [a, b]), DType::I64))
    }

    fn python_int_power(&mut self, base: ExprId, exponent: ExprId) -> Result<ExprId> {
        let index = self.index(&Number { expr: exponent, weak: true }.into())?;
        if self.decide(index.below(0), "the sign of this exponent")? {
            let floats = [base, exponent].map(|operand| self.cast(operand, DType::F64));
            return self.python_float(BinaryOp::Power, floats);
        }
        let (one, times) = (self.constant(1_i64), self.pin(&index, "this exponent")?);
        self.repeated_product(one, base, times, |tracer, factors| {
            tracer.python_int(BinaryOp::Multiply, factors)
        })
    }

    /// `one` times `base` to a power that is not negative, by squaring.
    pub(super) fn repeated_product(
        &mut self,
        one: ExprId,
        base: ExprId,
        times: i64,
        multiply: impl Fn(&mut Self, [ExprId; 2]) -> Result<ExprId>,
    ) -> Result<ExprId> {
        let mut product = one;
        for bit in (0..i64::BITS - times.leading_zeros()).rev() {
            product = multiply(self, [product, product])?;
            if times >> bit & 1 == 1 {
                product = multiply(self, [product, base])?;
            }
        }
        Ok(product)
    }

    /// Refuses integer arithmetic whose result may not fit in 64 bits.
    fn check_fits(&mut self, op: BinaryOp, operands: [ExprId; 2]) -> Result<()> {
        let floats = operands.map(|operand| self.cast(operand, DType::F64));
        let estimate = self.add(Expr::Binary(op, floats), DType::F64);
        let exact = operands.map(|operand| self.as_constant(operand).map(Scalar::to_i64));
        let known = match (op, exact) {
            (BinaryOp::Add, [Some(a), Some(b)]) => Some(a.checked_add(b).is_some()),
            (BinaryOp::Subtract, [Some(a), Some(b)]) => Some(a.checked_sub(b).is_some()),
            _ => self.test_magnitude(estimate, INTEGER_RANGE),
        };
        let fits = known.unwrap_or_else(|| {
            // A running total of such terms takes over 2^32 additions to overflow.
            let [a, b] = operands.map(|operand| self.is_within(operand, 1 << 31));
            if op == BinaryOp::Multiply { a && b } else { a || b }
        });
        let advice = "use floats, or `np.int64`, which wraps around";
        if fits { Ok(()) } else { Err(self.refuse("this integer may not fit in 64 bits", advice)) }
    }

    fn is_within(&mut self, expr: ExprId, bound: i64) -> bool {
        match self.as_index(expr) {
            Some(x) => self.facts.holds(x.below(bound)) && self.facts.holds((-x).below(bound)),
            None => self.test_magnitude(expr, bound as f64) == Some(true),
        }
    }

    /// Python compares and divides large integers exactly, where a conversion would round them.
    fn check_exact(&mut self, expr: ExprId) -> Result<()> {
        let is_integer = self.draft.program.exprs.dtype(expr) == DType::I64;
        if is_integer && self.test_magnitude(expr, EXACT_RANGE) == Some(false) {
            return Err(self.refuse("this integer is too large for a float", "use `float(n)`"));
        }
        Ok(())
    }

    fn python_float(&mut self, op: BinaryOp, [a, b]: [ExprId; 2]) -> Result<ExprId> {
        match op {
            BinaryOp::Divide => self.check_divisor(b)?,
            BinaryOp::FloorDivide | BinaryOp::Remainder => return Err(self.refuse_float_floor()),
            BinaryOp::And | BinaryOp::Or | BinaryOp::Xor => {
                return Err(self.raise(TYPE_ERROR, "unsupported operand type: 'float'"));
            }
            _ => {}
        }
        let result = self.add(Expr::Binary(op, [a, b]), DType::F64);
        if op == BinaryOp::Power {
            self.check_power(result, [a, b])?;
        }
        Ok(result)
    }

    pub(super) fn refuse_float_floor(&self) -> Stop {
        self.refuse("`//` and `%` are only supported on integers", "use `/`, or integers")
    }

    fn may_raise_later(&self, what: &str) -> Stop {
        self.refuse(format!("cannot tell before the run whether Python's {what} fails"), USE_NUMPY)
    }

    fn check_divisor(&mut self, divisor: ExprId) -> Result<()> {
        let integer = if let Expr::Cast(inner) = self.node(divisor) { *inner } else { divisor };
        let is_zero = match self.as_index(integer) {
            Some(index) if self.facts.innermost(&index).is_some() => {
                self.decide(index.equals(0), "whether this divisor is zero")?
            }
            _ => {
                let is_zero = self.compare(divisor, Comparison::Equal, 0.0);
                self.test(is_zero).ok_or_else(|| self.may_raise_later("division"))?
            }
        };
        if is_zero { Err(self.raise(ZERO_DIVISION_ERROR, "division by zero")) } else { Ok(()) }
    }

    /// Python's `**` is libm's, except that finite operands never give an infinity or a NaN.
    fn check_power(&mut self, result: ExprId, [base, exponent]: [ExprId; 2]) -> Result<()> {
        let mut is_finite = |expr| self.test_magnitude(expr, f64::INFINITY);
        match is_finite(result) {
            None => return Err(self.may_raise_later("`**`")),
            Some(true) => return Ok(()),
            Some(false) if [base, exponent].map(is_finite) != [Some(true); 2] => return Ok(()),
            Some(false) => {}
        }
        Err(match [base, result].map(|expr| self.known(expr).map(|value| value.to_f64())) {
            [Some(0.0), _] => {
                self.raise(ZERO_DIVISION_ERROR, "0.0 cannot be raised to a negative power")
            }
            [_, Some(result)] if result.is_nan() => {
                self.refuse("this power is a complex number", USE_NUMPY)
            }
            _ => self.raise(OVERFLOW_ERROR, "numerical result out of range"),
        })
    }

    /// `math.sqrt`.
    pub(in crate::python) fn python_sqrt(&mut self, x: Number) -> Result<Number> {
        let x = self.cast(x.expr, DType::F64);
        let is_negative = self.compare(x, Comparison::Less, 0.0);
        match self.test(is_negative) {
            None => Err(self.refuse("cannot tell whether `math.sqrt` fails", "use `np.sqrt`")),
            Some(true) => Err(self.raise(VALUE_ERROR, "math domain error")),
            Some(false) => {
                Ok(Number { expr: self.add(Expr::Unary(UnaryOp::Sqrt, x), DType::F64), weak: true })
            }
        }
    }

    /// `int(x)`.
    pub(in crate::python) fn truncate(&mut self, x: Number) -> Result<Number> {
        if self.dtype(x).is_float() && self.test_magnitude(x.expr, INTEGER_RANGE) != Some(true) {
            return Err(match self.known(x.expr).map(|value| value.to_f64()) {
                Some(x) if x.is_nan() => self.raise(VALUE_ERROR, "cannot convert NaN to integer"),
                Some(x) if x.is_infinite() => {
                    self.raise(OVERFLOW_ERROR, "cannot convert infinity to integer")
                }
                _ => self.refuse("this integer may not fit in 64 bits", "use `np.int64(x)`"),
            });
        }
        Ok(Number { expr: self.cast(x.expr, DType::I64), weak: true })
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
