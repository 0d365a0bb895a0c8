//! Moves to the program's start the run-time checks that no data take part in.
//!
//! Whether `out[t // k]` is in bounds follows from sizes and scalars, though not by a linear
//! argument. So a copy of the loops runs first, with only their indices and checks, and the error
//! is raised before anything is written. The loops themselves are then free of those checks.

use std::collections::BTreeMap;

use tilery_program::{Event, Expr, ExprId, Index, Loop, LoopId, Node, Var};

use crate::python::Tracer;
use crate::python::lower::for_each_node;

/// For each loop or bound index that no data decide, its twin in the copy.
type Twins = BTreeMap<LoopId, LoopId>;

impl Tracer<'_> {
    pub(super) fn hoist_checks(&mut self) {
        let (mut body, mut twins) = (std::mem::take(&mut self.draft.nodes), Twins::new());
        let mut checks = Vec::new();
        for node in &mut body {
            let mut rest = node.clone();
            let Some(copy) = self.extract(&mut rest, &mut twins) else { break };
            checks.extend(copy);
            *node = rest;
        }
        if may_stop(&checks) {
            body.splice(..0, checks);
        }
        self.draft.nodes = body;
    }

    /// Takes the checks out of `node`. `None` if the data decide whether the run gets past it.
    fn extract(&mut self, node: &mut Node, twins: &mut Twins) -> Option<Option<Node>> {
        let values = node.values().iter().map(|&value| self.twin_expr(value, twins));
        let values: Option<Vec<_>> = values.collect();
        let stops = may_stop(std::slice::from_ref(node));
        Some(match (node, values) {
            (Node::Bind { id, .. }, Some(values)) => {
                let twin = self.new_loop_id();
                twins.insert(*id, twin);
                Some(Node::Bind { id: twin, value: values[0] })
            }
            _ if !stops => None,
            (Node::If { then, otherwise, .. }, Some(values)) => {
                let (then, otherwise) = (self.extract_all(then, twins)?, self.extract_all(otherwise, twins)?);
                Some(Node::If { condition: values[0], then, otherwise })
            }
            (Node::Loop(Loop { id, count: Some(count), body, .. }), _) => {
                let (twin, count) = (self.new_loop_id(), Some(twin_index(count, twins)?));
                twins.insert(*id, twin);
                let body = self.extract_all(body, twins)?;
                Some(Node::Loop(Loop { id: twin, count, carried: Vec::new(), body }))
            }
            (Node::Event(event), Some(values)) => Some(Node::Event(Event { values, ..*event })),
            _ => return None,
        })
    }

    fn extract_all(&mut self, nodes: &mut Vec<Node>, twins: &mut Twins) -> Option<Vec<Node>> {
        let copies = nodes.iter_mut().map(|node| self.extract(node, twins));
        let copies: Vec<_> = copies.collect::<Option<_>>()?;
        nodes.retain(|node| !matches!(node, Node::Event(Event { stops: true, .. })));
        Some(copies.into_iter().flatten().collect())
    }

    fn twin_expr(&mut self, root: ExprId, twins: &Twins) -> Option<ExprId> {
        let exprs = &mut self.draft.program.exprs;
        let needs_data = |id| match &exprs[id] {
            Expr::Index(index) => twin_index(index, twins).is_none(),
            other => matches!(other, Expr::Load(_)),
        };
        let is_free = !exprs.reachable(root).into_iter().any(needs_data);
        is_free.then(|| exprs.substitute(root, &|var| twin_var(var, twins)))
    }
}

fn twin_index(index: &Index, twins: &Twins) -> Option<Index> {
    let needs_data = index.mentions(&|var| matches!(var, Var::Loop(id) if !twins.contains_key(id)));
    (!needs_data).then(|| index.substitute(&|var| twin_var(var, twins)))
}

fn twin_var(var: &Var, twins: &Twins) -> Index {
    Index::var(if let Var::Loop(id) = var { Var::Loop(twins[id]) } else { *var })
}

fn may_stop(nodes: &[Node]) -> bool {
    let mut found = false;
    for_each_node(nodes, &mut |node| {
        found |= matches!(node, Node::Break | Node::Event(Event { stops: true, .. }));
    });
    found
}
