//! `for i, j in itertools.product(range(n), range(m))` and `np.ndindex`, as nested loops.

use ruff_python_ast::statement_visitor::{StatementVisitor, walk_stmt};
use ruff_python_ast::{self as ast, Expr, ExprContext, Stmt, StmtFor};
use ruff_text_size::Ranged;

use crate::python::value::{Lazy, Record, RecordKind};
use crate::python::{Tracer, Value};

impl Tracer<'_> {
    /// The nest that does what `code` does over a product of ranges, unless a `break` must leave it.
    pub(super) fn as_nest(&mut self, code: &StmtFor, iterable: &Value) -> Option<StmtFor> {
        let Value::Record(Record { kind: RecordKind::Lazy(Lazy::Product), items, .. }) = iterable
        else {
            return None;
        };
        let mut breaks = Breaks(false);
        breaks.visit_body(&code.body);
        if breaks.0 || !code.orelse.is_empty() {
            return None;
        }
        let (range, depth) = (code.iter.range(), self.held.len());
        let hidden = |role: &str, axis: usize| format!("<{role}{}>", depth + axis);
        let name = |role, axis, ctx| {
            Expr::Name(ast::ExprName {
                node_index: <_>::default(),
                range,
                id: hidden(role, axis).into(),
                ctx,
            })
        };
        let elts = (0..items.len()).map(|axis| name("index", axis, ExprContext::Load)).collect();
        let (ctx, parenthesized) = (ExprContext::Load, true);
        let value = Box::new(Expr::Tuple(ast::ExprTuple {
            node_index: <_>::default(),
            range,
            elts,
            ctx,
            parenthesized,
        }));
        let targets = vec![(*code.target).clone()];
        let mut nest = code.clone();
        nest.body.insert(
            0,
            Stmt::Assign(ast::StmtAssign { node_index: <_>::default(), range, targets, value }),
        );
        for (axis, pool) in items.iter().enumerate().rev() {
            self.scopes.set(&hidden("range", axis), pool.clone());
            *nest.target = name("index", axis, ExprContext::Store);
            *nest.iter = name("range", axis, ExprContext::Load);
            if axis > 0 {
                nest.body = [Stmt::For(nest.clone())].into();
            }
        }
        Some(nest)
    }
}

/// Whether a loop's body has a `break` of that loop.
struct Breaks(bool);

impl StatementVisitor<'_> for Breaks {
    fn visit_stmt(&mut self, statement: &Stmt) {
        match statement {
            Stmt::Break(_) => self.0 = true,
            Stmt::For(StmtFor { orelse, .. }) | Stmt::While(ast::StmtWhile { orelse, .. }) => {
                self.visit_body(orelse)
            }
            _ => walk_stmt(self, statement),
        }
    }
}
