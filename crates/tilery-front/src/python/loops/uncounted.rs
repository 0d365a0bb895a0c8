//! `while` statements, and other loops that test for their end in each iteration.

use ruff_python_ast::{Expr as Code, StmtWhile};
use tilery_program::{Comparison, Condition, DType, Expr, Index};

use super::{Kind, MAX_UNFOLDED, Walk};
use crate::ErrorKind;
use crate::python::flow::Verdict;
use crate::python::value::Number;
use crate::python::walk::Flow;
use crate::python::{Result, Tracer, Value};

/// Doubling or halving an integer takes no more iterations than this.
const MAX_LEVELS: i64 = 64;

impl Tracer<'_> {
    pub(in crate::python) fn while_loop(&mut self, code: &StmtWhile) -> Result<Flow> {
        self.at(&*code.test);
        let (header, body, region) = (&*code.test, &code.body[..], &self.region());
        let walk = Walk { header, body, kind: Kind::While, region, strict: true };
        self.with_else(walk, &code.orelse, |tracer| tracer.repeat_while(walk))
    }

    fn repeat_while(&mut self, walk: Walk) -> Result<Flow> {
        if let Some(count) = self.guess_count(walk)
            && let Some(flow) = self.tentatively(|tracer| tracer.exactly(walk, &count))?
        {
            return Ok(flow);
        }
        if self.counts_levels(walk.header)
            && let Some(flow) = self.tentatively(|t| t.unfold_while(walk, MAX_LEVELS))?
        {
            return Ok(flow);
        }
        self.uncounted(walk)
    }

    pub(super) fn uncounted(&mut self, walk: Walk) -> Result<Flow> {
        match self.try_splits(Walk { strict: false, ..walk }, None)? {
            Ok(flow) => Ok(flow),
            Err(reason) => {
                let unfolded = self.tentatively(|t| t.unfold_while(walk, MAX_UNFOLDED))?;
                unfolded.ok_or_else(|| reason.expect("a loop with no count is never too short"))
            }
        }
    }

    /// Undoes `trace` if it comes to nothing or is refused.
    fn tentatively(
        &mut self,
        trace: impl FnOnce(&mut Self) -> Result<Option<Flow>>,
    ) -> Result<Option<Flow>> {
        let saved = self.save();
        match trace(self) {
            Ok(None) => {}
            Err(stop) if stop.kind == ErrorKind::Unsupported => {}
            outcome => return outcome,
        }
        self.restore(&saved);
        Ok(None)
    }

    /// Traces `count` iterations, after which the test must be sure to fail. Each still makes the
    /// test, so a wrong count cannot give a wrong result.
    fn exactly(&mut self, walk: Walk, count: &Index) -> Result<Option<Flow>> {
        Ok(match self.counted(walk, count)? {
            Flow::Next => {
                (self.test_code(walk.header)? == Verdict::Known(false)).then_some(Flow::Finished)
            }
            flow => Some(flow),
        })
    }

    /// Follows the iterations one by one, as long as none leaves its end to the run.
    fn unfold_while(&mut self, walk: Walk, limit: i64) -> Result<Option<Flow>> {
        let exits = self.control.exits.len();
        for at in 0..=limit {
            match self.iterations(walk, &0.into(), at..at + 1)? {
                _ if self.control.exits.len() > exits => break,
                Flow::Next => {}
                flow => return Ok(Some(flow)),
            }
        }
        Ok(None)
    }

    /// The count of `while n < steps: ...; n += 1`, from how one iteration changes the test.
    fn guess_count(&mut self, walk: Walk) -> Option<Index> {
        let saved = self.save();
        let before = self.margins(walk.header);
        let ran = before.iter().any(Option::is_some)
            && matches!(self.iterations(walk, &0.into(), 0..1), Ok(Flow::Next));
        let after = if ran { self.margins(walk.header) } else { Vec::new() };
        self.restore(&saved);
        before.into_iter().zip(after).find_map(|(before, after)| {
            let (before, after) = (before?, after?);
            let step = (before.clone() - after).as_constant().filter(|&step| step > 0)?;
            Some(before.floor_div(step) + 1)
        })
    }

    /// For each part of a test, an index that is not negative while that part holds.
    fn margins(&mut self, test: &Code) -> Vec<Option<Index>> {
        let margin = |part| {
            let Ok(Value::Number(x)) = self.eval(part) else { return None };
            match self.as_condition(x.expr)? {
                (Condition::NonNegative(margin), true) => Some(margin),
                (Condition::Zero(gap), false) => {
                    Some(gap.clone() * self.facts.example(&gap).signum() - 1)
                }
                _ => None,
            }
        };
        conjuncts(test).iter().map(margin).collect()
    }

    /// Whether a test only compares integers that are known now, as in `while n > 2: n //= 2`.
    fn counts_levels(&mut self, test: &Code) -> bool {
        let saved = self.save();
        let value = self.eval(test);
        self.restore(&saved);
        let Ok(Value::Number(x)) = value else { return false };
        let Expr::Compare(_, [operand, _]) = *self.node(x.expr) else { return false };
        self.draft.program.exprs.dtype(operand) == DType::I64 && self.known(x.expr).is_some()
    }

    pub(super) fn finish_unless(&mut self, goes_on: Verdict) -> Result<Flow> {
        self.branch(goes_on, &mut |_, goes_on| {
            Ok(if goes_on { Flow::Next } else { Flow::Finished })
        })
    }

    pub(super) fn finish_at(&mut self, position: &Index, count: &Index) -> Result<Flow> {
        let operands = [position, count].map(|index| self.index_expr(index.clone()));
        let expr = self.add(Expr::Compare(Comparison::Less, operands), DType::Bool);
        let goes_on = self.verdict(&Number { expr, weak: true }.into())?;
        self.finish_unless(goes_on)
    }
}

fn conjuncts(test: &Code) -> &[Code] {
    match test {
        Code::BoolOp(all) if all.op.is_and() => &all.values,
        single => std::slice::from_ref(single),
    }
}
