//! The errors of Python's own arithmetic. Each is decided before the run if the operands are known,
//! left out if their signs or sizes rule it out, and otherwise checked during the run.

use tilery_program::{BinaryOp, Comparison, DType, Expr, ExprId, Node, Scalar};

use super::bounds::Bounds;
use crate::python::lower::run_time::Text;
use crate::python::stop::{OVERFLOW_ERROR, VALUE_ERROR, ZERO_DIVISION_ERROR};
use crate::python::{Result, Tracer};

/// Just under 2^63, which leaves room for the rounding in an estimate made with floats.
const INTEGER_RANGE: f64 = 9.2e18;
/// Up to here every integer is a float.
const EXACT_RANGE: f64 = (1_u64 << 53) as f64;

impl Tracer<'_> {
    /// Refuses where `condition` holds: now if that is known, and otherwise during the run.
    pub(in crate::python) fn refuse_if(
        &mut self,
        condition: ExprId,
        message: &str,
        advice: &str,
    ) -> Result<()> {
        match self.test(condition) {
            Some(false) => Ok(()),
            Some(true) => Err(self.refuse(message, advice)),
            None => {
                let then =
                    vec![self.raise_event(self.refuse("", advice), &Text::filled(message, &[]))?];
                self.draft.nodes.push(Node::If { condition, then, otherwise: Vec::new() });
                Ok(())
            }
        }
    }

    /// Refuses an integer whose value, of which `estimate` is a float, is past 64 bits.
    pub(super) fn check_estimate(&mut self, estimate: ExprId) -> Result<()> {
        if self.is_certainly(estimate, |it| it.abs().high < INTEGER_RANGE) {
            return Ok(());
        }
        let is_huge = self.formula([estimate], |[x]| x.abs().ge(INTEGER_RANGE));
        let advice = "use floats, or `np.int64`, which wraps around";
        self.refuse_if(is_huge, "this integer does not fit in 64 bits", advice)
    }

    /// Refuses a sum, difference or product of integers that does not fit in 64 bits.
    pub(super) fn check_fits(&mut self, op: BinaryOp, operands: [ExprId; 2]) -> Result<()> {
        let estimate =
            self.formula(operands, |[a, b]| a.cast(DType::F64).binary(op, b.cast(DType::F64)));
        let exact = operands.map(|operand| self.as_constant(operand).map(Scalar::to_i64));
        let fits = match (op, exact) {
            (BinaryOp::Add, [Some(a), Some(b)]) => a.checked_add(b).is_some(),
            (BinaryOp::Subtract, [Some(a), Some(b)]) => a.checked_sub(b).is_some(),
            _ if self.known(estimate).is_some() => false,
            _ => {
                // A running total of such terms takes over 2^32 additions to overflow.
                let [a, b] = operands.map(|operand| self.is_within(operand, 1 << 31));
                if op == BinaryOp::Multiply { a && b } else { a || b }
            }
        };
        if fits { Ok(()) } else { self.check_estimate(estimate) }
    }

    fn is_within(&mut self, expr: ExprId, bound: i64) -> bool {
        match self.as_index(expr) {
            Some(x) => self.facts.holds(x.below(bound)) && self.facts.holds((-x).below(bound)),
            None => self.test_magnitude(expr, bound as f64) == Some(true),
        }
    }

    /// Python compares and divides large integers exactly, where a conversion would round them.
    pub(super) fn check_exact(&mut self, expr: ExprId) -> Result<()> {
        let is_integer = self.draft.program.exprs.dtype(expr) == DType::I64;
        if is_integer && self.test_magnitude(expr, EXACT_RANGE) == Some(false) {
            return Err(self.refuse("this integer is too large for a float", "use `float(n)`"));
        }
        Ok(())
    }

    /// The errors of turning a float into an `int`.
    pub(in crate::python) fn check_finite(&mut self, x: ExprId) -> Result<()> {
        let [is_nan, is_infinite] =
            [self.formula([x], |[x]| x.is_nan()), self.formula([x], |[x]| x.is_infinite())];
        if !self.is_from_integer(x) {
            self.raise_if(is_nan, VALUE_ERROR, "cannot convert float NaN to integer", &[])?;
        }
        if self.is_certainly(x, Bounds::is_finite) {
            return Ok(());
        }
        self.raise_if(is_infinite, OVERFLOW_ERROR, "cannot convert float infinity to integer", &[])
    }

    /// Whether a float was converted from an integer, and so is whole and no NaN.
    fn is_from_integer(&self, x: ExprId) -> bool {
        let exprs = &self.draft.program.exprs;
        matches!(exprs[x], Expr::Cast(inner) if !exprs.dtype(inner).is_inexact())
    }

    pub(super) fn check_divisor(&mut self, divisor: ExprId) -> Result<()> {
        let integer = if let Expr::Cast(inner) = self.node(divisor) { *inner } else { divisor };
        let index = self.as_index(integer).filter(|index| self.facts.value(index).is_none());
        match index.map(|index| self.decide(index.equals(0), "whether this divisor is zero")) {
            Some(Ok(false)) => return Ok(()),
            Some(Ok(true)) => {
                let always = self.constant(true);
                return self.raise_if(always, ZERO_DIVISION_ERROR, "division by zero", &[]);
            }
            _ => {}
        }
        let is_real = !self.draft.program.exprs.dtype(divisor).is_complex();
        if is_real && self.is_certainly(divisor, |it| it.abs().low > 0.0) {
            return Ok(());
        }
        let is_zero = self.compare(divisor, Comparison::Equal, 0.0);
        self.raise_if(is_zero, ZERO_DIVISION_ERROR, "division by zero", &[])
    }

    /// Python's `**` is libm's, except that finite operands never give an infinity or a NaN.
    /// `math.pow` has `ValueError` for the first two ways in which they could.
    pub(super) fn check_power(
        &mut self,
        result: ExprId,
        [base, exponent]: [ExprId; 2],
        is_math: bool,
    ) -> Result<()> {
        let is_pole =
            self.formula([base, exponent], |[x, y]| x.eq(0.0) & y.lt(0.0) & y.is_finite());
        let is_complex =
            self.formula([base, exponent], |[x, y]| x.lt(0.0) & x.is_finite() & y.floor().lt(y));
        let overflows = self.formula([result, base, exponent], |[r, x, y]| {
            r.is_infinite() & x.is_finite() & y.is_finite()
        });
        if self.test_magnitude(result, f64::INFINITY) == Some(true) {
            return Ok(());
        }
        let (x, y) = (self.bounds(base), self.bounds(exponent));
        if y.low < 0.0 && x.abs().low == 0.0 {
            let error = if is_math { VALUE_ERROR } else { ZERO_DIVISION_ERROR };
            self.raise_if(is_pole, error, "0.0 cannot be raised to a negative power", &[])?;
        }
        let is_whole = self.formula([exponent], |[y]| y.floor().eq(y));
        if x.low < 0.0 && !self.is_from_integer(exponent) && self.test(is_whole) != Some(true) {
            if is_math {
                self.raise_if(is_complex, VALUE_ERROR, "math domain error", &[])?;
            } else {
                let advice = "make the base complex, or use `np.power`, which gives NaN";
                self.refuse_if(is_complex, "this power is a complex number", advice)?;
            }
        }
        let largest = x.abs().combine(y, f64::powf).high;
        if largest < 1e300 || y.low >= 0.0 && y.high <= 1.0 {
            return Ok(());
        }
        self.raise_if(overflows, OVERFLOW_ERROR, "numerical result out of range", &[])
    }
}
