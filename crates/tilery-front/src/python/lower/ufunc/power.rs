//! NumPy's `**`.

use tilery_program::{
    Access, BinaryOp, Comparison, DType, ExprId, Index, Order, Reduction, Scalar, UnaryOp,
};

use super::formula::Routines;
use super::{Ufunc, real};
use crate::python::stop::VALUE_ERROR;
use crate::python::{Result, Tracer};

/// Up to here, NumPy multiplies out a complex number's whole powers.
const MOST_FACTORS: f64 = 99.0;

impl Tracer<'_> {
    /// The power at each point of `shape`.
    pub(in crate::python) fn power(
        &mut self,
        operands: [ExprId; 2],
        shape: &[Index],
    ) -> Result<ExprId> {
        let dtype = self.draft.program.exprs.dtype(operands[0]);
        let shortcut = match dtype.kind() {
            'f' if shape.is_empty() => None,
            'f' => self.real_shortcut(operands),
            'c' => self.complex_shortcut(operands, Routines::over(shape))?,
            _ => Some(self.integer_power(operands, shape)?),
        };
        let general = Ufunc::Binary(BinaryOp::Power);
        Ok(shortcut.unwrap_or_else(|| self.compute(general, operands, Routines::over(shape))))
    }

    /// Whether the exponent is known to be this. Either answer is guarded.
    fn is_exponent(&mut self, exponent: ExprId, value: f64) -> bool {
        let is_equal = self.compare(exponent, Comparison::Equal, value);
        self.test(is_equal) == Some(true)
    }

    /// NumPy has the same shortcuts, but for cubes and fourth powers, which stay within 4 ULP.
    fn real_shortcut(&mut self, [base, exponent]: [ExprId; 2]) -> Option<ExprId> {
        let halves = [4, 1, -2, 2, 0, 6, 8];
        let halves =
            halves.into_iter().find(|&n| self.is_exponent(exponent, f64::from(n) / 2.0))?;
        Some(self.formula([base], |[x]| match halves {
            -2 => x.constant(1.0) / x,
            0 => x.constant(1.0),
            1 => x.sqrt(),
            2 => x,
            4 => x * x,
            6 => x * x * x,
            _ => (x * x) * (x * x),
        }))
    }

    fn complex_shortcut(
        &mut self,
        [base, exponent]: [ExprId; 2],
        routines: Routines,
    ) -> Result<Option<ExprId>> {
        if self.is_exponent(exponent, 0.5) {
            return Ok(Some(self.compute(Ufunc::Unary(UnaryOp::Sqrt), [base; 2], routines)));
        }
        let is_whole = self.formula([exponent], |[w]| {
            w.im().eq(0.0) & w.re().eq(w.re().floor()) & w.re().abs().le(MOST_FACTORS)
        });
        if self.test(is_whole) != Some(true) {
            return Ok(None);
        }
        let times = self.known(exponent).expect("it was just tested").to_i64();
        self.is_exponent(exponent, times as f64);
        let product = self.whole_power(base, times.unsigned_abs())?;
        Ok(Some(if times < 0 {
            self.formula([product], |[z]| z.constant(1.0) / z)
        } else {
            product
        }))
    }

    fn whole_power(&mut self, base: ExprId, times: u64) -> Result<ExprId> {
        self.repeated_product(base, times, |tracer, factors| {
            Ok(tracer.compute(Ufunc::Binary(BinaryOp::Multiply), factors, Routines::Libm))
        })
    }

    /// `base` multiplied by itself, by squaring.
    pub(in crate::python) fn repeated_product(
        &mut self,
        base: ExprId,
        times: u64,
        multiply: impl Fn(&mut Self, [ExprId; 2]) -> Result<ExprId>,
    ) -> Result<ExprId> {
        let Some(highest) = times.checked_ilog2() else {
            return Ok(self.formula([base], |[x]| x.constant(1.0)));
        };
        let mut product = base;
        for bit in (0..highest).rev() {
            product = multiply(self, [product, product])?;
            if times >> bit & 1 == 1 {
                product = multiply(self, [product, base])?;
            }
        }
        Ok(product)
    }

    fn integer_power(&mut self, [base, exponent]: [ExprId; 2], shape: &[Index]) -> Result<ExprId> {
        self.check_exponent(exponent, shape)?;
        if let Some(times) = self.known(exponent) {
            let value = self.constant(times);
            let is_same = self.formula([exponent, value], |[a, b]| a.eq(b));
            self.test(is_same);
            return self.whole_power(base, times.bits());
        }
        Ok(match self.as_constant(base).map(Scalar::to_i128) {
            Some(-1) => self.alternating_sign(exponent),
            Some(2) => {
                self.formula([exponent], |[n]| n.constant(1.0).binary(BinaryOp::ShiftLeft, n))
            }
            _ => self.formula([base, exponent], |[x, n]| real::integer_power(x, n)),
        })
    }

    /// `(-1) ** exponent`.
    pub(in crate::python) fn alternating_sign(&mut self, exponent: ExprId) -> ExprId {
        self.formula([exponent], |[n]| n.constant(1.0) - (n & 1.0) * 2.0)
    }

    fn check_exponent(&mut self, exponent: ExprId, shape: &[Index]) -> Result<()> {
        let is_natural = !self.draft.program.exprs.dtype(exponent).is_signed()
            || self.as_index(exponent).is_some_and(|index| self.facts.holds(index.at_least(0)));
        if is_natural {
            return Ok(());
        }
        let mut is_negative = self.compare(exponent, Comparison::Less, 0.0);
        match self.test(is_negative) {
            Some(false) => return Ok(()),
            Some(true) if shape.iter().any(|extent| self.facts.holds(extent.equals(0))) => {
                return Ok(());
            }
            Some(true) if shape.iter().all(|extent| self.facts.holds(extent.at_least(1))) => {}
            _ if shape.is_empty() => {}
            _ => is_negative = self.anywhere(is_negative, shape)?,
        }
        let message = "Integers to negative integer powers are not allowed.";
        self.raise_if(is_negative, VALUE_ERROR, message, &[])
    }

    /// Whether `condition` holds at some point of `shape`.
    fn anywhere(&mut self, condition: ExprId, shape: &[Index]) -> Result<ExprId> {
        let (never, found) =
            (self.constant(false), self.temporary(DType::Bool, Vec::new(), Vec::new())?);
        self.store(&found, never)?;
        let any = Reduction { op: BinaryOp::Or, order: Order::Free };
        self.write(shape.to_vec(), Access::identity(found.array, 0), condition, Some(any))?;
        Ok(self.load(&found))
    }
}
