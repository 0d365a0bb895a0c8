//! NumPy 2's rules for the type that an operation works in, and for getting numbers into it.

use tilery_program::{BinaryOp, DType, Expr, ExprId, Scalar, UnaryOp};

use super::Ufunc;
use crate::Exception;
use crate::python::stop::{OVERFLOW_ERROR, Stop, TYPE_ERROR};
use crate::python::value::Number;
use crate::python::{Result, Tracer};

/// NumPy's rule "same_kind", for what an output may be given.
pub fn casts_within_kind(from: DType, to: DType) -> bool {
    let order = |dtype: DType| "buifc".find(dtype.kind());
    order(from) <= order(to)
}

/// Which of Python's four types of number is like it.
fn category(dtype: DType) -> Option<usize> {
    "bifc".find(if dtype.is_integer() { 'i' } else { dtype.kind() })
}

impl Tracer<'_> {
    /// A weak type only counts if it is of a later category than all the others.
    pub(in crate::python) fn common_type(&self, operands: &[Number]) -> DType {
        let of = |weak| {
            let types = operands.iter().filter(|x| x.weak == weak).map(|&x| self.dtype(x));
            // From the widest down, so that `int8`, `uint16` and `float32` give `float32`.
            let mut types: Vec<_> = types.collect();
            types.sort();
            types.into_iter().rfold(DType::Bool, DType::promote)
        };
        match (of(false), of(true)) {
            (DType::F32, DType::C128) => DType::C64,
            (strong, weak) if category(weak) > category(strong) => weak,
            (strong, _) => strong,
        }
    }

    /// The type that the operands are converted to.
    pub(super) fn working_type(&self, ufunc: Ufunc, operands: &[Number]) -> Result<DType> {
        use {BinaryOp as B, Ufunc::*, UnaryOp as U};
        let (common, kinds) = (self.common_type(operands), ufunc.kinds());
        let wrong = || Err(self.wrong_types(ufunc, common, common));
        match ufunc {
            Logical(_) | LogicalNot => Ok(DType::Bool),
            FloatPower => Ok(common.promote(DType::F64)),
            _ if kinds.contains(common.kind()) => Ok(common),
            _ if common.is_inexact() => wrong(),
            Binary(B::Subtract) | Unary(U::Negate) | Positive | Sign => wrong(),
            _ if kinds.contains('i') => Ok(DType::I8),
            Binary(B::Divide) | SignBit => Ok(DType::F64),
            _ => self.least_float(operands, common),
        }
    }

    /// The narrowest float that holds every operand, all of them integers or booleans.
    fn least_float(&self, operands: &[Number], common: DType) -> Result<DType> {
        let strong = operands.iter().filter(|x| !x.weak).map(|&x| self.dtype(x));
        let widest = strong.filter(|dtype| dtype.is_integer()).map(DType::bytes).max();
        match widest.unwrap_or(common.bytes()) {
            1 => Err(self.refuse(
                "NumPy gives float16 here, which is not supported",
                "convert the operand first, as in `a.astype(np.float32)`",
            )),
            2 => Ok(DType::F32),
            _ => Ok(DType::F64),
        }
    }

    /// The working type that a `dtype` argument asks for.
    pub(super) fn asked_type(
        &self,
        ufunc: Ufunc,
        operands: &[Number],
        asked: DType,
        is_unsafe: bool,
    ) -> Result<DType> {
        if ufunc.is_test()
            || ufunc == Ufunc::Unary(UnaryOp::Abs) && self.dtype(operands[0]).is_complex()
        {
            let usual = self.working_type(ufunc, operands)?;
            let result = if ufunc.is_test() { DType::Bool } else { usual.part() };
            let refuse =
                || self.refuse("this `dtype` is not supported here", "use `astype` on the result");
            return if asked == result { Ok(usual) } else { Err(refuse()) };
        }
        if !ufunc.kinds().contains(asked.kind()) {
            let message = format!("ufunc '{}' has no loop for {}", ufunc.name(), asked.name());
            return Err(self.raise(TYPE_ERROR, message));
        }
        match operands.iter().find(|&&x| !is_unsafe && !self.can_be_given(x, asked)) {
            Some(&x) => Err(self.wrong_types(ufunc, self.dtype(x), asked)),
            None => Ok(asked),
        }
    }

    /// "same_kind" for a number, which if it is a Python `int` has no sign of its own.
    pub(in crate::python) fn can_be_given(&self, x: Number, to: DType) -> bool {
        let from = self.dtype(x);
        if x.weak { category(from) <= category(to) } else { casts_within_kind(from, to) }
    }

    pub(super) fn wrong_types(&self, ufunc: Ufunc, from: DType, to: DType) -> Stop {
        let name = ufunc.name();
        let message = format!("ufunc '{name}' cannot go from {} to {}", from.name(), to.name());
        self.raise(Exception::Ufunc { name, from, to }, message)
    }

    /// As `astype`: nothing is checked.
    pub(in crate::python) fn convert(&mut self, x: Number, dtype: DType) -> ExprId {
        // NumPy takes a Python integer to a double first, and so may round it twice.
        let by_double = x.weak && self.dtype(x).is_integer() && dtype.is_inexact();
        let x = if by_double { self.cast(x.expr, DType::F64) } else { x.expr };
        self.cast(x, dtype)
    }

    /// As a ufunc takes an operand: a Python `int` must fit.
    pub(in crate::python) fn convert_operand(&mut self, x: Number, dtype: DType) -> Result<ExprId> {
        if x.weak && self.dtype(x).is_integer() {
            self.check_range(x.expr, dtype)?;
        }
        Ok(self.convert(x, dtype))
    }

    /// As `array[i] = x`, which goes through Python's `int` unless a NumPy number meets an unsigned
    /// type. A float that is not known before the run is cast, whatever its range.
    pub(in crate::python) fn convert_assigned(
        &mut self,
        x: Number,
        dtype: DType,
    ) -> Result<ExprId> {
        let from = self.dtype(x);
        if x.weak && from.is_complex() && !dtype.is_complex() && dtype != DType::Bool {
            return Err(
                self.raise(TYPE_ERROR, format!("cannot convert complex to {}", dtype.name()))
            );
        }
        if dtype.is_signed() || dtype.is_unsigned() && x.weak {
            if from.is_integer() {
                self.check_range(x.expr, dtype)?;
            } else if from.is_float() && self.known(x.expr).is_some() {
                self.check_finite(x.expr)?;
                let whole = self.formula([x.expr], |[x]| x.cast(DType::F64).unary(UnaryOp::Trunc));
                self.check_range(whole, dtype)?;
            }
        }
        Ok(self.convert(x, dtype))
    }

    /// Whether a whole number lies outside an integer type, where that is not ruled out.
    fn outside(&mut self, x: ExprId, dtype: DType) -> Option<ExprId> {
        let (from, range) = (self.draft.program.exprs.dtype(x), dtype.range()?);
        // Parameters are far smaller than this, so wider bounds would only risk overflow.
        let [least, most] =
            [range.start(), range.end()].map(|&end| end.clamp(-1 << 59, 1 << 59) as i64);
        let exprs = &self.draft.program.exprs;
        let is_inside = from.casts_safely_to(dtype)
            || matches!(exprs[x], Expr::Cast(inner) if exprs.dtype(inner).casts_safely_to(dtype))
            || self.as_index(x).is_some_and(|x| {
                self.facts.holds(x.at_least(least)) && self.facts.holds(x.at_most(most))
            });
        (!is_inside).then(|| {
            self.formula([x], |[x]| match from.range() {
                Some(held) => {
                    let [least, most] =
                        [range.start().max(held.start()), range.end().min(held.end())]
                            .map(|&end| x.constant(Scalar::wrapped(from, end)));
                    x.lt(least) | x.gt(most)
                }
                None => x.lt(*range.start() as f64) | x.ge((range.end() + 1) as f64),
            })
        })
    }

    /// Whether an integer is certain to lie inside an integer type. If so, that is guarded.
    pub(in crate::python) fn fits(&mut self, x: ExprId, dtype: DType) -> bool {
        self.outside(x, dtype).is_none_or(|outside| self.test(outside) == Some(false))
    }

    fn check_range(&mut self, x: ExprId, dtype: DType) -> Result<()> {
        let Some(outside) = self.outside(x, dtype) else { return Ok(()) };
        let message = format!("Python integer {{}} out of bounds for {}", dtype.name());
        self.raise_if(outside, OVERFLOW_ERROR, &message, &[x])
    }
}
