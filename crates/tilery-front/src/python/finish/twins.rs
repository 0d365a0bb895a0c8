//! Copies of nodes that only handle numbers, with cells and indices of their own.

use std::collections::BTreeMap;

use tilery_program::{Access, ArrayId, Expr, ExprId, Index, LoopId, Node, Var};

use crate::python::Tracer;
use crate::python::lower::written;

#[derive(Default)]
pub(super) struct Twins {
    pub cells: BTreeMap<ArrayId, ArrayId>,
    indices: BTreeMap<LoopId, LoopId>,
}

impl Twins {
    /// `nodes` with a twin for each cell that they write, and each index that they define.
    pub fn copy(&mut self, tracer: &mut Tracer, mut nodes: Vec<Node>) -> Vec<Node> {
        for cell in written(&nodes) {
            let twin = tracer.array(cell).clone();
            self.cells.insert(cell, tracer.draft.program.arrays.push(twin));
        }
        nodes.iter_mut().for_each(|node| self.rename(tracer, node));
        nodes
    }

    fn rename(&mut self, tracer: &mut Tracer, node: &mut Node) {
        node.values_mut().iter_mut().for_each(|value| *value = self.expr(tracer, *value));
        match node {
            Node::Statement(to) => to.target.array = self.cells[&to.target.array],
            Node::Bind { id, .. } => *id = self.define(tracer, *id),
            Node::Loop(inner) => {
                inner.id = self.define(tracer, inner.id);
                inner.count = inner.count.as_ref().map(|x| x.substitute(&|var| self.var(var)));
                inner.carried.clear();
            }
            _ => {}
        }
        node.lists_mut().into_iter().flatten().for_each(|node| self.rename(tracer, node));
    }

    fn define(&mut self, tracer: &mut Tracer, id: LoopId) -> LoopId {
        *self.indices.entry(id).or_insert(tracer.new_loop_id())
    }

    fn var(&self, var: &Var) -> Index {
        let twin = if let Var::Loop(id) = var { self.indices.get(id) } else { None };
        Index::var(twin.map_or(*var, |&id| Var::Loop(id)))
    }

    fn expr(&self, tracer: &mut Tracer, root: ExprId) -> ExprId {
        let exprs = &mut tracer.draft.program.exprs;
        let root = exprs.substitute(root, &|var| self.var(var));
        exprs.rewrite(root, |exprs, expr, dtype| {
            let Expr::Load(cell) = expr else { return None };
            let twin = Access::identity(*self.cells.get(&cell.array)?, 0);
            Some(exprs.add(Expr::Load(twin), dtype))
        })
    }
}
