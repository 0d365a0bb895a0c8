//! `if` statements, and the expressions that choose.

use ruff_python_ast::{self as ast, ElifElseClause, Expr as Code, Stmt};
use tilery_program::{ExprId, Node};

use super::merge::Path;
use super::{Region, Verdict};
use crate::ErrorKind;
use crate::python::walk::Flow;
use crate::python::{Result, Tracer, Value};

/// Traces the side of a branch for a true or a false condition.
type Sides<'a, 'e, T> = &'a mut dyn FnMut(&mut Tracer<'e>, bool) -> Result<T>;

struct Side {
    nodes: Vec<Node>,
    path: Path,
    end: Result<Flow>,
}

impl<'e> Tracer<'e> {
    pub(in crate::python) fn if_statement(&mut self, code: &ast::StmtIf) -> Result<Flow> {
        self.clauses(Some(&code.test), &code.body, &code.elif_else_clauses)
    }

    fn clauses(
        &mut self,
        test: Option<&Code>,
        body: &[Stmt],
        rest: &[ElifElseClause],
    ) -> Result<Flow> {
        let Some(test) = test else { return self.block(body) };
        let verdict = self.test_code(test)?;
        self.at(test);
        self.branch(verdict, &mut |tracer, holds| match rest.split_first() {
            _ if holds => tracer.block(body),
            Some((next, rest)) => {
                tracer.nested(|t| t.clauses(next.test.as_ref(), &next.body, rest))
            }
            None => Ok(Flow::Next),
        })
    }

    /// `a if test else b`.
    pub(in crate::python) fn conditional(&mut self, code: &ast::ExprIf) -> Result<Value> {
        let verdict = self.test_code(&code.test)?;
        self.at(code);
        self.either(verdict, &mut |t, holds| t.eval(if holds { &code.body } else { &code.orelse }))
    }

    /// The first operand that is `decisive`, or else the last: `or` for true, `and` for false.
    pub(in crate::python) fn first_decisive(
        &mut self,
        operands: &[Code],
        decisive: bool,
    ) -> Result<Value> {
        let (value, rest) = (self.eval(&operands[0])?, &operands[1..]);
        if rest.is_empty() {
            return Ok(value);
        }
        self.at(&operands[0]);
        let verdict = self.verdict(&value)?;
        self.either(verdict, &mut |tracer, holds| match holds == decisive {
            true => Ok(value.clone()),
            false => tracer.nested(|tracer| tracer.first_decisive(rest, decisive)),
        })
    }

    /// `left < a <= b ...`, from the comparison at position `at` on.
    pub(in crate::python) fn compare_chain(
        &mut self,
        code: &ast::ExprCompare,
        at: usize,
        left: &Value,
    ) -> Result<Value> {
        let right = self.eval(&code.comparators[at])?;
        self.at(code);
        let result = self.comparison(code.ops[at], left, &right)?;
        if at + 1 == code.ops.len() {
            return Ok(result);
        }
        let verdict = self.verdict(&result)?;
        self.either(verdict, &mut |tracer, holds| match holds {
            true => tracer.nested(|tracer| tracer.compare_chain(code, at + 1, &right)),
            false => Ok(result.clone()),
        })
    }

    pub(in crate::python) fn branch(
        &mut self,
        verdict: Verdict,
        trace: Sides<'_, 'e, Flow>,
    ) -> Result<Flow> {
        match verdict {
            Verdict::Known(holds) => trace(self, holds),
            Verdict::Later(condition) => {
                Ok(self.fork(condition, &mut |t, holds| Ok((trace(t, holds)?, Value::None)))?.0)
            }
        }
    }

    /// The value of whichever side the verdict picks.
    pub(in crate::python) fn either(
        &mut self,
        verdict: Verdict,
        trace: Sides<'_, 'e, Value>,
    ) -> Result<Value> {
        match verdict {
            Verdict::Known(holds) => trace(self, holds),
            Verdict::Later(condition) => {
                Ok(self.fork(condition, &mut |t, holds| Ok((Flow::Next, trace(t, holds)?)))?.1)
            }
        }
    }

    fn fork(
        &mut self,
        condition: ExprId,
        trace: Sides<'_, 'e, (Flow, Value)>,
    ) -> Result<(Flow, Value)> {
        let region = self.region();
        let yes = self.side(&region, condition, true, trace)?;
        let no = self.side(&region, condition, false, trace)?;
        self.site = region.site;
        match (&yes.end, &no.end) {
            (Ok(Flow::Next), Ok(Flow::Next)) => {
                Ok((Flow::Next, self.rejoin(&region, condition, [yes, no])?))
            }
            (Ok(Flow::Next), _) | (Ok(_), Err(_)) => {
                let opposite = self.not(condition);
                self.leave_if(opposite, no, yes)
            }
            _ => self.leave_if(condition, yes, no),
        }
    }

    fn side(
        &mut self,
        region: &Region,
        condition: ExprId,
        holds: bool,
        trace: Sides<'_, 'e, (Flow, Value)>,
    ) -> Result<Side> {
        let spans = self.facts.loops.clone();
        self.scopes.replace(region.bindings.clone());
        self.assume(condition, holds);
        self.facts.doubts += 1;
        let traced = trace(self, holds);
        self.facts.doubts -= 1;
        self.facts.loops = spans;
        let nodes = self.draft.nodes.split_off(region.nodes);
        let (end, value) = match traced.map_err(|stop| self.unless_guessed(stop)) {
            Ok((flow, value)) => (Ok(flow), value),
            Err(stop) if matches!(stop.kind, ErrorKind::Raises(_)) => (Err(stop), Value::None),
            Err(stop) => return Err(stop),
        };
        Ok(Side { nodes, path: Path::new(self.scopes.bindings().clone(), value), end })
    }

    /// Puts a side that does not come back under its condition, and goes on with the other.
    fn leave_if(&mut self, condition: ExprId, leaves: Side, stays: Side) -> Result<(Flow, Value)> {
        let start = self.draft.nodes.len();
        self.draft.nodes.extend(leaves.nodes);
        self.scopes.replace(leaves.path.bindings);
        self.depart(leaves.end)?;
        let then = self.draft.nodes.split_off(start);
        self.draft.nodes.push(Node::If { condition, then, otherwise: Vec::new() });
        self.draft.nodes.extend(stays.nodes);
        self.scopes.replace(stays.path.bindings);
        Ok((stays.end?, stays.path.value))
    }

    fn rejoin(&mut self, region: &Region, condition: ExprId, sides: [Side; 2]) -> Result<Value> {
        let [Side { nodes: mut then, path: yes, .. }, Side { nodes: mut otherwise, path: no, .. }] =
            sides;
        let mut paths = [yes, no];
        let value = self.merge(region, &mut paths, Some(&[condition]), &[])?;
        then.append(&mut paths[0].moves);
        otherwise.append(&mut paths[1].moves);
        let branch = match (then.is_empty(), otherwise.is_empty()) {
            (true, true) => return Ok(value),
            (true, false) => {
                Node::If { condition: self.not(condition), then: otherwise, otherwise: then }
            }
            _ => Node::If { condition, then, otherwise },
        };
        self.draft.nodes.insert(region.nodes, branch);
        Ok(value)
    }
}
