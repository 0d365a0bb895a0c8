//! Moves out of a loop the numbers that it reads from arrays which it never writes.
//!
//! In `u[where[0]] += s` the index and the verdict of its bounds check are the same in every
//! iteration. Both are worked out before the loop. The check itself stays, so that its error leaves
//! the arrays as NumPy would, but it then reads no array and does not stand in the way of tiling.

use std::collections::{BTreeMap, BTreeSet};

use tilery_program::{
    Access, ArrayId, Comparison, DType, Expr, ExprId, Index, LoopId, Node, Statement, Storage, Var,
};

use crate::python::Tracer;
use crate::python::lower::{for_each_node, written};

/// How many statements of the program write each array.
type Stores = BTreeMap<ArrayId, usize>;

/// What may differ between the iterations of a loop.
struct Changing {
    arrays: Vec<ArrayId>,
    indices: BTreeSet<LoopId>,
}

impl Tracer<'_> {
    pub(super) fn hoist_invariants(&mut self) {
        let (nodes, mut stores) = (std::mem::take(&mut self.draft.nodes), Stores::new());
        for_each_node(&nodes, &mut |node| {
            if let Node::Statement(statement) = node {
                *stores.entry(statement.target.array).or_default() += 1;
            }
        });
        self.draft.nodes = self.hoisted(nodes, &stores);
    }

    fn hoisted(&mut self, nodes: Vec<Node>, stores: &Stores) -> Vec<Node> {
        let mut list = Vec::new();
        for mut node in nodes {
            for inner in node.lists_mut() {
                *inner = self.hoisted(std::mem::take(inner), stores);
            }
            let changing = matches!(node, Node::Loop(_)).then(|| Changing::of(&node));
            if let (Node::Loop(repeat), Some(changing)) = (&mut node, changing) {
                list.extend(self.take_invariants(&mut repeat.body, changing, stores));
            }
            list.push(node);
        }
        list
    }

    fn take_invariants(
        &mut self,
        body: &mut Vec<Node>,
        mut changing: Changing,
        stores: &Stores,
    ) -> Vec<Node> {
        let (mut taken, mut passed, mut at) = (Vec::new(), Vec::new(), 0);
        while at < body.len() {
            if let Some((cell, count)) = self.invariant_cell(&body[at..], &changing, stores) {
                changing.arrays.retain(|&array| array != cell);
                taken.extend(body.drain(at..at + count));
                continue;
            }
            match &mut body[at] {
                Node::Bind { id, value } if self.is_fixed_read(*value, &changing) => {
                    changing.indices.remove(id);
                    taken.push(body.remove(at));
                    continue;
                }
                // `u[k] += s` checks `k` twice.
                Node::If { condition, otherwise, .. }
                    if passed.contains(condition) && otherwise.is_empty() =>
                {
                    body.remove(at);
                    continue;
                }
                Node::If { condition, then, .. } if self.is_fixed_read(*condition, &changing) => {
                    let stops = matches!(&then[..], [Node::Event(event)] if event.stops);
                    passed.extend(stops.then_some(*condition));
                    let (id, value) = (self.new_loop_id(), self.cast(*condition, DType::I64));
                    let verdict = self.index_expr(Index::var(Var::Loop(id)));
                    *condition = self.compare(verdict, Comparison::NotEqual, 0.0);
                    taken.push(Node::Bind { id, value });
                }
                _ => {}
            }
            at += 1;
        }
        taken
    }

    /// The number that the first of `nodes` compute, and how many of them, if nothing else does.
    fn invariant_cell(
        &mut self,
        nodes: &[Node],
        changing: &Changing,
        stores: &Stores,
    ) -> Option<(ArrayId, usize)> {
        let Node::Statement(Statement { target, .. }) = &nodes[0] else { return None };
        let (cell, count) = (target.array, stores[&target.array]);
        if !target.indices.is_empty() || self.array(cell).storage != Storage::Temporary {
            return None;
        }
        let is_step = |node: &Node| {
            matches!(node, Node::Statement(step) if step.target.array == cell
                && !step.extents.iter().any(is_late)
                && self.is_invariant(step.value, &step.extents, changing))
        };
        nodes.get(..count)?.iter().all(is_step).then_some((cell, count))
    }

    fn is_fixed_read(&mut self, value: ExprId, changing: &Changing) -> bool {
        let reads = self.draft.program.exprs.loads(value).next().is_some();
        reads && self.is_invariant(value, &[], changing)
    }

    fn is_invariant(&mut self, value: ExprId, extents: &[Index], changing: &Changing) -> bool {
        let moves = |var: &Var| matches!(var, Var::Loop(id) if changing.indices.contains(id));
        self.draft.program.exprs.reachable(value).into_iter().all(|id| {
            match self.node(id).clone() {
                Expr::Index(index) => !index.mentions(&moves),
                Expr::Load(access) => {
                    self.array(access.array).storage != Storage::Carried
                        && !changing.arrays.iter().any(|&other| self.may_alias(other, access.array))
                        && self.is_always_inside(&access, extents)
                }
                _ => true,
            }
        })
    }

    /// Whether an access is in bounds without the checks that come before it in the loop.
    fn is_always_inside(&mut self, access: &Access, extents: &[Index]) -> bool {
        let shape = self.array(access.array).shape.clone();
        access.indices.iter().zip(&shape).all(|(index, length)| {
            let axis = (0..extents.len()).find(|&axis| *index == Index::var(Var::Axis(axis)));
            match axis {
                _ if is_late(length) => false,
                Some(axis) => self.facts.holds(extents[axis].at_most(length)),
                None => {
                    !index.mentions(&|var| !matches!(var, Var::Param(_)))
                        && self.facts.holds(index.at_least(0))
                        && self.facts.holds(index.below(length))
                }
            }
        })
    }
}

impl Changing {
    fn of(repeat: &Node) -> Self {
        let (nodes, mut indices) = (std::slice::from_ref(repeat), BTreeSet::new());
        for_each_node(nodes, &mut |node| match node {
            Node::Loop(inner) => indices.extend([inner.id]),
            Node::Bind { id, .. } => indices.extend([*id]),
            _ => {}
        });
        Self { arrays: written(nodes), indices }
    }
}

fn is_late(index: &Index) -> bool {
    index.mentions(&|var| matches!(var, Var::Loop(_)))
}
