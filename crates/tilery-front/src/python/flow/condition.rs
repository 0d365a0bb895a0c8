//! Whether a condition is decided now or during the run.

use ruff_python_ast::{self as ast, Expr as Code};
use tilery_program::{Comparison, Condition, DType, Expr, ExprId, Index, Term, UnaryOp, Var};

use crate::python::facts::mentions;
use crate::python::loops::{MAX_PEELED, MAX_PERIOD, SHORT};
use crate::python::value::Number;
use crate::python::{Result, Tracer, Value};

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Known(bool),
    /// A `Bool`.
    Later(ExprId),
}

impl Tracer<'_> {
    /// Evaluates code of which only the truth matters.
    pub(in crate::python) fn test_code(&mut self, code: &Code) -> Result<Verdict> {
        match code {
            Code::BoolOp(logic) => self.nested(|t| t.test_all(&logic.values, logic.op.is_or())),
            Code::UnaryOp(ast::ExprUnaryOp { op: ast::UnaryOp::Not, operand, .. }) => {
                let verdict = self.nested(|tracer| tracer.test_code(operand))?;
                Ok(self.opposite(verdict))
            }
            _ => {
                let value = self.eval(code)?;
                self.at(code);
                self.verdict(&value)
            }
        }
    }

    /// Tests operands until one is `decisive`: true for `or`, and false for `and`.
    fn test_all(&mut self, operands: &[Code], decisive: bool) -> Result<Verdict> {
        self.search(operands, decisive, &Self::test_code)
    }

    /// Whether some item is `decisive`, or else none is. The later ones are then not tested.
    pub(in crate::python) fn search<T>(
        &mut self,
        items: &[T],
        decisive: bool,
        test: &dyn Fn(&mut Self, &T) -> Result<Verdict>,
    ) -> Result<Verdict> {
        for (at, item) in items.iter().enumerate() {
            let (verdict, rest) = (test(self, item)?, &items[at + 1..]);
            match verdict {
                Verdict::Known(known) if known != decisive => continue,
                Verdict::Later(_) if !rest.is_empty() => {}
                _ => return Ok(verdict),
            }
            let goes_on = if decisive { self.opposite(verdict) } else { verdict };
            let value = self.either(goes_on, &mut |tracer, goes_on| {
                let verdict = match goes_on {
                    true => tracer.nested(|tracer| tracer.search(rest, decisive, test))?,
                    false => Verdict::Known(decisive),
                };
                Ok(tracer.boolean(verdict))
            })?;
            return self.verdict(&value);
        }
        Ok(Verdict::Known(!decisive))
    }

    pub(in crate::python) fn verdict(&mut self, value: &Value) -> Result<Verdict> {
        let number = match value {
            Value::Number(number) => *number,
            Value::Array(view) if view.shape().iter().all(|x| self.facts.holds(x.equals(1))) => {
                let mut cell = (**view).clone();
                cell.window.axes.clear();
                let expr = self.load(&cell);
                Number { expr: self.snapshot(expr)?, weak: false }
            }
            _ => return self.truth(value).map(Verdict::Known),
        };
        match (self.is_true(number), self.as_condition(number.expr)) {
            (Ok(known), _) => Ok(Verdict::Known(known)),
            (Err(stop), Some((condition, _))) if self.prefers_split(&condition) => Err(stop),
            _ => Ok(Verdict::Later(self.cast(number.expr, DType::Bool))),
        }
    }

    pub(in crate::python) fn opposite(&mut self, verdict: Verdict) -> Verdict {
        match verdict {
            Verdict::Known(known) => Verdict::Known(!known),
            Verdict::Later(condition) => Verdict::Later(self.not(condition)),
        }
    }

    pub(in crate::python) fn not(&mut self, condition: ExprId) -> ExprId {
        match *self.node(condition) {
            Expr::Unary(UnaryOp::Not, inner) => inner,
            _ => self.add(Expr::Unary(UnaryOp::Not, condition), DType::Bool),
        }
    }

    /// Python's `True` or `False`.
    pub(in crate::python) fn boolean(&mut self, verdict: Verdict) -> Value {
        match verdict {
            Verdict::Known(known) => self.literal(known).into(),
            Verdict::Later(expr) => Number { expr, weak: true }.into(),
        }
    }

    /// The affine condition that a number's truth is (true), or is the opposite of (false).
    pub(in crate::python) fn as_condition(&self, expr: ExprId) -> Option<(Condition<Var>, bool)> {
        let (op, [a, b]) = match *self.node(expr) {
            Expr::Compare(op, [a, b]) => (op, [self.as_index(a)?, self.as_index(b)?]),
            Expr::Unary(UnaryOp::Not, inner)
                if self.draft.program.exprs.dtype(expr) == DType::Bool =>
            {
                return self.as_condition(inner).map(|(condition, holds)| (condition, !holds));
            }
            _ => (Comparison::NotEqual, [self.as_index(expr)?, 0.into()]),
        };
        Some(match op {
            Comparison::Equal | Comparison::NotEqual => (a.equals(b), op == Comparison::Equal),
            Comparison::Less => (a.below(b), true),
            Comparison::LessEqual => (a.at_most(b), true),
            Comparison::Greater => (b.below(a), true),
            Comparison::GreaterEqual => (a.at_least(b), true),
        })
    }

    /// Whether to fail on a condition that differs between iterations, because splitting or
    /// unfolding the loop is likely to settle it.
    pub(in crate::python) fn prefers_split(&mut self, condition: &Condition<Var>) -> bool {
        let index = condition.affine();
        let id = self.facts.innermost(index).filter(|id| self.control.strict.contains(id));
        let Some(at) = self.facts.loops.iter().position(|span| Some(span.id) == id) else {
            return false;
        };
        let (saved, span) = (self.facts.save(), &mut self.facts.loops[at]);
        let is_short = span.last.as_constant().is_some_and(|last| last < SHORT);
        let alternates = index.terms().iter().any(|(term, _): &(Term<Var>, i64)| {
            matches!(term, Term::Floor(dividend, ..=MAX_PERIOD) if mentions(dividend, span.id))
        });
        span.first = span.first.clone() + MAX_PEELED;
        span.last = span.last.clone() - MAX_PEELED;
        let helps = is_short || alternates || self.decide(condition.clone(), "").is_ok();
        self.facts.restore(&saved);
        self.control.declined += usize::from(helps);
        helps
    }

    /// Narrows the enclosing loops to the iterations in which `condition` has the value `holds`.
    pub(super) fn assume(&mut self, condition: ExprId, holds: bool) {
        if let Some((Condition::NonNegative(index), sense)) = self.as_condition(condition) {
            let positive: Index = if sense == holds { index + 1 } else { -index };
            self.facts.assume_positive(&positive);
        }
    }
}
