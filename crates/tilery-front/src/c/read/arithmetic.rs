//! C's operators and conversions.

use tilery_program::{BinaryOp, Comparison, DType, Expr, Scalar, UnaryOp};

use super::integer::Exact;
use super::{Number, Parsed, Reader, Refusal};
use crate::c::syntax::Operator;

pub fn promoted(dtype: DType) -> DType {
    if dtype.bytes() < 4 { DType::I32 } else { dtype }
}

/// The usual arithmetic conversions, which for these types follow the order of [`DType`].
pub fn common(a: DType, b: DType) -> DType {
    promoted(a).max(promoted(b))
}

impl Reader<'_> {
    /// An operation on constants is done at once.
    pub(super) fn compute(&mut self, expr: Expr, dtype: DType, operands: &[&Number]) -> Number {
        let exprs = &self.program.exprs;
        let value = |id| if let Expr::Constant(value) = exprs[id] { Some(value) } else { None };
        let is_constant = expr.operands().iter().all(|&id| value(id).is_some());
        match is_constant.then(|| expr.apply(dtype, |id| value(id).expect("it is one"))).flatten() {
            Some(value) => self.constant(value),
            None => self.operation(expr, dtype, operands),
        }
    }

    pub(super) fn unary(&mut self, op: UnaryOp, a: &Number) -> Number {
        self.compute(Expr::Unary(op, a.expr), a.dtype, &[a])
    }

    pub(super) fn binary(&mut self, op: BinaryOp, a: &Number, b: &Number) -> Number {
        self.compute(Expr::Binary(op, [a.expr, b.expr]), a.dtype, &[a, b])
    }

    pub(super) fn literal(&mut self, value: f64, dtype: DType) -> Number {
        self.constant(Scalar::from(value).cast(dtype))
    }

    pub(super) fn convert(&mut self, number: Number, dtype: DType) -> Parsed<Number> {
        if number.dtype == dtype {
            return Ok(number);
        } else if dtype == DType::Bool {
            let zero = self.literal(0.0, number.dtype);
            return self.compare(Comparison::NotEqual, number, zero);
        }
        let converted = self.compute(Expr::Cast(number.expr), dtype, &[&number]);
        if dtype.is_float() || converted.exact.is_some() {
            return Ok(converted);
        }
        let keeps_all = number.dtype == DType::Bool || number.dtype.casts_safely_to(dtype);
        let exact = self.exact(&number)?;
        self.with_exact(
            converted,
            if keeps_all { exact } else { exact.and_then(|it| it.within(dtype)) },
        )
    }

    pub(super) fn balance(&mut self, a: Number, b: Number) -> Parsed<[Number; 2]> {
        let dtype = common(a.dtype, b.dtype);
        Ok([self.convert(a, dtype)?, self.convert(b, dtype)?])
    }

    pub(super) fn negate(&mut self, number: Number, at: usize) -> Parsed<Number> {
        if number.dtype.is_float() {
            return Ok(self.unary(UnaryOp::Negate, &number));
        }
        let zero = self.literal(0.0, DType::I32);
        self.arithmetic(Operator::Subtract, [zero, number], at)
    }

    pub(super) fn arithmetic(
        &mut self,
        operator: Operator,
        [a, b]: [Number; 2],
        at: usize,
    ) -> Parsed<Number> {
        use Operator::*;
        let (is_float, is_shift) =
            (common(a.dtype, b.dtype).is_float(), matches!(operator, ShiftLeft | ShiftRight));
        if is_float && !matches!(operator, Add | Subtract | Multiply | Divide) {
            return Err(Refusal::new(at, "this operator only takes integers"));
        }
        let b = if is_shift { self.convert(b, promoted(a.dtype))? } else { b };
        let [a, b] = self.balance(a, b)?;
        let op = match operator {
            Add => BinaryOp::Add,
            Subtract => BinaryOp::Subtract,
            Multiply => BinaryOp::Multiply,
            Divide if is_float => BinaryOp::Divide,
            Divide => BinaryOp::FloorDivide,
            Remainder => BinaryOp::Fmod,
            ShiftLeft => BinaryOp::ShiftLeft,
            ShiftRight => BinaryOp::ShiftRight,
            And => BinaryOp::And,
            Or => BinaryOp::Or,
            Xor => BinaryOp::Xor,
        };
        let result = match op {
            BinaryOp::FloorDivide if a.dtype.is_signed() => self.truncated_quotient(&a, &b),
            _ => self.binary(op, &a, &b),
        };
        let pair = if is_float || result.exact.is_some() { None } else { self.exact_pair(&a, &b)? };
        let Some(pair) = pair else { return Ok(result) };
        let is_modular = a.dtype.is_unsigned() && matches!(operator, Add | Subtract | Multiply);
        let pair = pair.map(|it| if is_modular { it.modular(a.dtype) } else { it });
        let may_wrap = is_modular || operator == ShiftLeft;
        let exact = self.exact_arithmetic(operator, pair)?;
        self.with_exact(
            result,
            if may_wrap { exact.and_then(|it| it.within(a.dtype)) } else { exact },
        )
    }

    fn truncated_quotient(&mut self, a: &Number, b: &Number) -> Number {
        let remainder = self.binary(BinaryOp::Fmod, a, b);
        let multiple = self.binary(BinaryOp::Subtract, a, &remainder);
        self.binary(BinaryOp::FloorDivide, &multiple, b)
    }

    pub(super) fn compare(
        &mut self,
        comparison: Comparison,
        a: Number,
        b: Number,
    ) -> Parsed<Number> {
        let [a, b] = self.balance(a, b)?;
        let (mut operands, mut holds) = ([a.expr, b.expr], None);
        if let Some(pair) = self.exact_pair(&a, &b)? {
            holds = self.exact_comparison(comparison, &pair)?;
            if let (Some(_), Some(x), Some(y)) = (&holds, pair[0].affine(), pair[1].affine()) {
                operands = [x, y].map(|it| self.index_expr(it));
            }
        }
        let test = self.compute(Expr::Compare(comparison, operands), DType::Bool, &[&a, &b]);
        self.with_truth(test, holds)
    }

    pub(super) fn not(&mut self, test: &Number) -> Parsed<Number> {
        let fails = self.where_true(test)?.map(|holds| holds.complement()).transpose()?;
        let opposite = self.unary(UnaryOp::Not, test);
        self.with_truth(opposite, fails)
    }

    /// Both values have one type, and may be evaluated whatever the test gives.
    pub(super) fn select(&mut self, test: &Number, [yes, no]: [Number; 2]) -> Parsed<Number> {
        let truth = |it: &Number| match self.program.exprs[it.expr] {
            Expr::Constant(value) if it.dtype == DType::Bool => Some(value.to_bool()),
            _ => None,
        };
        let expr = match [test, &yes, &no].map(truth) {
            [Some(holds), ..] => return Ok(if holds { yes } else { no }),
            [_, Some(true), Some(false)] => return Ok(test.clone()),
            [_, _, Some(false)] => Expr::Binary(BinaryOp::And, [test.expr, yes.expr]),
            [_, Some(true), _] => Expr::Binary(BinaryOp::Or, [test.expr, no.expr]),
            _ => Expr::Select([test.expr, yes.expr, no.expr]),
        };
        let selected = self.operation(expr, yes.dtype, &[test, &yes, &no]);
        let (Some(holds), Some(pair)) = (self.where_true(test)?, self.exact_pair(&yes, &no)?)
        else {
            return Ok(selected);
        };
        let mut exact = Exact { cases: Vec::new(), needs: Vec::new() };
        for (side, part) in pair.into_iter().zip([holds.clone(), holds.complement()?]) {
            exact.needs.extend(side.needs);
            for (points, sum) in side.cases {
                exact.cases.push((points.intersect(&part)?, sum));
            }
        }
        if selected.dtype != DType::Bool {
            return self.with_exact(selected, Some(exact));
        }
        let holds = self.where_true(&Number { exact: Some(exact), ..selected.clone() })?;
        self.with_truth(selected, holds.map(|it| it.coalesce()).transpose()?)
    }
}
