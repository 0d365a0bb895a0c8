//! Gives a count to a loop like `while t < end: ...; t += dt`, so that it can be tiled in time.
//!
//! No formula gives that count, because each addition rounds. But if the arrays have no say in the
//! test, a loop that only updates its numbers can run first, and count.

use std::collections::BTreeSet;

use tilery_program::{ArrayId, Expr, ExprId, Index, Loop, LoopId, Node, Storage, Var};

use super::preflight::stops;
use super::twins::Twins;
use crate::python::facts::setting;
use crate::python::flow::is_local;
use crate::python::lower::{MAX_PARAM, for_each_node, written};
use crate::python::{Result, Tracer};

impl Tracer<'_> {
    /// Appends `nodes` to the draft's, with a count for each loop that can have one.
    pub(super) fn count_loops(&mut self, nodes: Vec<Node>) -> Result<()> {
        for mut node in nodes {
            for list in node.lists_mut() {
                let start = self.draft.nodes.len();
                self.count_loops(std::mem::take(list))?;
                *list = self.draft.nodes.split_off(start);
            }
            match (self.rehearsal(&node), node) {
                (Some(steps), Node::Loop(endless)) => self.count_ahead(endless, steps)?,
                (_, node) => self.draft.nodes.push(node),
            }
        }
        Ok(())
    }

    /// The statements that decide when a loop ends, if that is at its top and they are all scalar.
    fn rehearsal(&self, node: &Node) -> Option<Vec<Node>> {
        let Node::Loop(Loop { id, count: None, body, .. }) = node else { return None };
        let (Node::If { condition, then, otherwise }, rest) = body.split_first()? else {
            return None;
        };
        let (Node::Break, moves) = then.split_last()? else { return None };
        let is_scalar = |node: &Node| matches!(node, Node::Statement(to) if to.target.indices.is_empty() && to.extents.is_empty());
        if !otherwise.is_empty()
            || !moves.iter().all(is_scalar)
            || breaks(rest)
            || !stops(node).is_empty()
        {
            return None;
        }
        let cells = self.cells_behind(*condition, rest)?;
        let is_step =
            |node: &&Node| written(std::slice::from_ref(node)).iter().any(|to| cells.contains(to));
        let steps: Vec<_> = rest.iter().filter(is_step).cloned().collect();
        let exprs = &self.draft.program.exprs;
        let inner = LoopId::from_u32(id.as_u32() + 1);
        let is_bound = |id| matches!(&exprs[id], Expr::Index(index) if is_local(index, inner));
        let mut used =
            steps.iter().flat_map(Node::values).flat_map(|&value| exprs.reachable(value));
        (steps.iter().all(is_scalar) && !used.any(is_bound)).then_some(steps)
    }

    /// The cells that `root` depends on through the statements in `nodes`, unless an array does.
    fn cells_behind(&self, root: ExprId, nodes: &[Node]) -> Option<BTreeSet<ArrayId>> {
        let (mut cells, mut pending) = (BTreeSet::new(), vec![root]);
        while let Some(expr) = pending.pop() {
            for load in self.draft.program.exprs.loads(expr) {
                if !load.indices.is_empty() || self.array(load.array).storage != Storage::Temporary
                {
                    return None;
                }
                if cells.insert(load.array) {
                    for_each_node(nodes, &mut |node| match node {
                        Node::Statement(to) if to.target.array == load.array => {
                            pending.push(to.value)
                        }
                        _ => {}
                    });
                }
            }
        }
        Some(cells)
    }

    fn count_ahead(&mut self, mut repeat: Loop, steps: Vec<Node>) -> Result<()> {
        let Node::If { condition, then: mut moves, .. } = repeat.body.remove(0) else {
            unreachable!("the loop begins with its test")
        };
        let (start, iteration) =
            (self.draft.nodes.len(), self.index_expr(Index::var(Var::Loop(repeat.id))));
        let total = self.fresh_array(Vec::new(), Vec::new(), iteration)?.array;
        let then = self.draft.nodes.drain(start..).chain([Node::Break]).collect();
        let body = [vec![Node::If { condition, then, otherwise: Vec::new() }], steps].concat();
        let mut twins = Twins::default();
        let ahead =
            twins.copy(self, vec![Node::Loop(Loop { body, carried: Vec::new(), ..repeat })]);
        let total = self.whole(twins.cells.remove(&total).expect("the loop writes its count"));
        for (cell, twin) in twins.cells {
            let value = self.load(&self.whole(cell));
            self.store(&self.whole(twin), value)?;
        }
        self.draft.nodes.extend(ahead);
        let total = self.load(&total);
        let count = self.bind_index(total, 0.into(), MAX_PARAM.into());
        moves.pop();
        for value in moves.iter_mut().flat_map(Node::values_mut) {
            *value = self.draft.program.exprs.substitute(*value, &setting(repeat.id, &count));
        }
        self.draft.nodes.push(Node::Loop(Loop { count: Some(count), ..repeat }));
        self.draft.nodes.extend(moves);
        Ok(())
    }
}

/// Whether some of `nodes` may leave the loop that they are in.
fn breaks(nodes: &[Node]) -> bool {
    nodes.iter().any(|node| match node {
        Node::If { then, otherwise, .. } => breaks(then) || breaks(otherwise),
        other => *other == Node::Break,
    })
}
