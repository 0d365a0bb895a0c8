//! Moves to the program's start the run-time checks that no data take part in.
//!
//! Whether `out[t // k]` is in bounds follows from sizes and scalars, though not by a linear
//! argument. So a copy of the loops runs first, with only their numbers and checks, and the error
//! is raised before anything is written. The loops themselves are then free of those checks.

use std::collections::BTreeSet;

use tilery_program::{ArrayId, Expr, ExprId, Index, LoopId, Node, Program, Storage, Var};

use super::twins::Twins;
use crate::python::Tracer;
use crate::python::lower::for_each_node;

/// What the contents of arrays have a say in.
#[derive(Default)]
struct Tainted {
    cells: BTreeSet<ArrayId>,
    /// Bound indices, and loops whose number of iterations it is.
    indices: BTreeSet<LoopId>,
    events: BTreeSet<u32>,
}

impl Tracer<'_> {
    pub(super) fn hoist_checks(&mut self) {
        let mut body = std::mem::take(&mut self.draft.nodes);
        let tainted = Tainted::of(&self.draft.program, &body);
        // A check that the data decide may end the run before the later ones.
        let is_clear = |node: &&Node| stops(node).is_disjoint(&tainted.events);
        let clear = body.iter().take_while(is_clear).count();
        if let Some(last) = body[..clear].iter().rposition(|node| !stops(node).is_empty()) {
            let checks = tainted.without(&self.draft.program, &body[..=last]);
            let checks = Twins::default().copy(self, checks);
            body[..=last].iter_mut().for_each(remove_stops);
            body.splice(..0, checks);
        }
        self.draft.nodes = body;
    }
}

impl Tainted {
    fn of(program: &Program, body: &[Node]) -> Self {
        let mut tainted = Self::default();
        loop {
            let known = tainted.cells.len() + tainted.indices.len();
            tainted.spread(program, body, false);
            if tainted.cells.len() + tainted.indices.len() == known {
                return tainted;
            }
        }
    }

    /// Goes over nodes that the data may decide to run, and says if they decide on a `Break`.
    fn spread(&mut self, program: &Program, nodes: &[Node], is_decided: bool) -> bool {
        let mut breaks = false;
        for node in nodes {
            let is_tainted = is_decided || node.values().iter().any(|&x| self.reaches(program, x));
            match node {
                Node::Statement(to) if is_tainted || !to.extents.is_empty() => {
                    self.cells.insert(to.target.array);
                }
                Node::Bind { id, .. } => self.indices.extend(is_tainted.then_some(*id)),
                Node::Event(event) => self.events.extend(is_tainted.then_some(event.id)),
                Node::Break => breaks |= is_tainted,
                Node::If { then, otherwise, .. } => {
                    breaks |= self.spread(program, then, is_tainted);
                    breaks |= self.spread(program, otherwise, is_tainted);
                }
                Node::Loop(inner) => {
                    let is_tainted = is_tainted
                        || self.indices.contains(&inner.id)
                        || inner.count.as_ref().is_some_and(|count| self.mentions(count));
                    if self.spread(program, &inner.body, is_tainted) || is_tainted {
                        self.indices.insert(inner.id);
                    }
                    self.cells.extend(inner.carried.iter().map(|carried| carried.initial));
                }
                Node::Statement(_) => {}
            }
        }
        breaks
    }

    fn holds(&self, program: &Program, array: ArrayId) -> bool {
        let declared = &program.arrays[array];
        !declared.shape.is_empty()
            || declared.storage != Storage::Temporary
            || self.cells.contains(&array)
    }

    fn mentions(&self, index: &Index) -> bool {
        index.mentions(&|var| matches!(var, Var::Loop(id) if self.indices.contains(id)))
    }

    fn reaches(&self, program: &Program, root: ExprId) -> bool {
        program.exprs.reachable(root).into_iter().any(|id| match &program.exprs[id] {
            Expr::Index(index) => self.mentions(index),
            Expr::Load(access) => self.holds(program, access.array),
            _ => false,
        })
    }

    /// The nodes that the data have no say in, but for prints.
    fn without(&self, program: &Program, nodes: &[Node]) -> Vec<Node> {
        let is_kept = |node: &&Node| match node {
            Node::Statement(statement) => !self.holds(program, statement.target.array),
            Node::Loop(inner) => !self.indices.contains(&inner.id),
            Node::Event(event) => event.stops,
            _ => !node.values().iter().any(|&value| self.reaches(program, value)),
        };
        let mut kept: Vec<_> = nodes.iter().filter(is_kept).cloned().collect();
        for list in kept.iter_mut().flat_map(Node::lists_mut) {
            *list = self.without(program, list);
        }
        kept
    }
}

/// The events in a node that end the run.
pub(super) fn stops(node: &Node) -> BTreeSet<u32> {
    let mut found = BTreeSet::new();
    for_each_node(std::slice::from_ref(node), &mut |node| {
        if let Node::Event(event) = node {
            found.extend(event.stops.then_some(event.id));
        }
    });
    found
}

fn remove_stops(node: &mut Node) {
    for list in node.lists_mut() {
        list.retain(|node| !matches!(node, Node::Event(event) if event.stops));
        list.iter_mut().for_each(remove_stops);
    }
}
