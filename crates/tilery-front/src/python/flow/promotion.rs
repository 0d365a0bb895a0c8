//! A number whose type depends on the path, as in `min(0.1, dx / u.max())`.
//!
//! It takes the type that NumPy gives to the sum of its cases. The value stays the same, but a
//! Python number would have adapted to a narrower operand where the promoted one does not. The
//! finished program is searched for that, and refused.

use std::collections::BTreeSet;

use tilery_program::{ArrayId, BinaryOp, DType, Expr, ExprId, Node, Program};

use crate::python::lower::for_each_node;
use crate::python::source::Site;
use crate::python::value::Number;
use crate::python::{Result, Tracer};

pub(super) struct Promoted {
    expr: ExprId,
    /// Whether it is a float that an integer may have become.
    was_integer: bool,
    site: Option<Site>,
}

impl Tracer<'_> {
    /// A type that holds each of `numbers` as it is, and whether that is Python's own.
    pub(super) fn type_of_cases(&self, numbers: &[Number]) -> Option<(DType, bool)> {
        let strong = numbers.iter().find(|x| !x.weak).map(|x| self.dtype(*x));
        let float = numbers.iter().map(|x| self.dtype(*x)).find(|dtype| dtype.is_float());
        let dtype = strong.or(float).unwrap_or(self.dtype(numbers[0]));
        let fits = |x: &Number| match (self.dtype(*x), self.node(x.expr)) {
            (own, _) if own == dtype => true,
            (DType::I64, _) if dtype == DType::F64 => x.weak,
            (DType::I64 | DType::F64, Expr::Constant(value)) if dtype == DType::F32 => {
                let value = value.cast(DType::F64).to_f64();
                x.weak && (value == 0.0 || value.is_infinite())
            }
            _ => false,
        };
        numbers.iter().all(fits).then_some((dtype, strong.is_none()))
    }

    pub(super) fn note_promotion(&mut self, cases: &[Number], merged: Number) {
        if cases.iter().any(|&case| !self.same_type(case, merged)) {
            let was_integer = self.dtype(merged).is_float()
                && cases.iter().any(|&case| self.dtype(case).is_integer());
            self.control.promoted.push(Promoted {
                expr: merged.expr,
                was_integer,
                site: self.site,
            });
        }
    }

    pub(super) fn check_promotions(&mut self) -> Result<()> {
        let (program, nodes) = (&self.draft.program, &self.draft.nodes);
        let Some(found) = self.control.promoted.iter().find(|x| x.matters(program, nodes)) else {
            return Ok(());
        };
        self.site = found.site;
        let message =
            "the run decides whether this is a Python or a NumPy number, which matters later";
        Err(self.refuse(message, "give every case the same type, as with `np.float64(x)`"))
    }
}

impl Promoted {
    fn matters(&self, program: &Program, nodes: &[Node]) -> bool {
        let (cells, exprs) = (self.cells(program, nodes), &program.exprs);
        let is_affected = |id| !loads_array(program, id) && self.flows_into(program, &cells, id);
        let clashes = |user: &Expr, own: ExprId, other: ExprId| match exprs[other] {
            Expr::Cast(from) if self.yields_to(program, from) => is_affected(own),
            // Python adds its own floats in double precision.
            _ if exprs.dtype(own) == DType::F32 && own == self.expr => {
                matches!(user, Expr::Binary(BinaryOp::Add | BinaryOp::Subtract, _))
                    && exprs.loads(other).next().is_none()
            }
            _ => false,
        };
        let mut found = false;
        for_each_node(nodes, &mut |node| {
            for id in node.values().iter().flat_map(|&value| exprs.reachable(value)) {
                if let user @ (Expr::Binary(_, [a, b])
                | Expr::Compare(_, [a, b])
                | Expr::Select([_, a, b])) = &exprs[id]
                {
                    found = found || clashes(user, *a, *b) || clashes(user, *b, *a);
                }
            }
        });
        found
    }

    /// Whether the Python number would have taken the type of `operand`, which was widened.
    fn yields_to(&self, program: &Program, operand: ExprId) -> bool {
        let (own, other) = (program.exprs.dtype(self.expr), program.exprs.dtype(operand));
        match other {
            _ if own == DType::Bool => false,
            DType::F64 => false,
            DType::Bool | DType::I64 => self.was_integer && loads_array(program, operand),
            _ => self.was_integer || other.is_integer() == own.is_integer(),
        }
    }

    /// The scalar variables that are computed from it.
    fn cells(&self, program: &Program, nodes: &[Node]) -> BTreeSet<ArrayId> {
        let mut cells = BTreeSet::new();
        loop {
            let known = cells.len();
            for_each_node(nodes, &mut |node| {
                if let Node::Statement(to) = node
                    && to.target.indices.is_empty()
                    && self.flows_into(program, &cells, to.value)
                {
                    cells.insert(to.target.array);
                }
            });
            if cells.len() == known {
                return cells;
            }
        }
    }

    fn flows_into(&self, program: &Program, cells: &BTreeSet<ArrayId>, root: ExprId) -> bool {
        program.exprs.reachable(root).contains(&self.expr)
            || program.exprs.loads(root).any(|cell| cells.contains(&cell.array))
    }
}

fn loads_array(program: &Program, expr: ExprId) -> bool {
    program.exprs.loads(expr).any(|access| !access.indices.is_empty())
}
