//! The dependences among the nodes of a loop's body.

use std::collections::BTreeSet;

use tilery_program::{Access, Condition, Index, Node, Program, Var};

use super::{Sweep, range};
use crate::alias::Aliases;
use crate::obstacle::Attempt;
use crate::region::{Bounds, Space, axis};

/// For each node, those that must come before it, directly or not.
pub struct Graph(Vec<BTreeSet<usize>>);

/// An access at all its points. Axis 0 is the loop's counter, and the loops inside it and the
/// statement's own axes follow.
struct Reference {
    node: usize,
    access: Access,
    is_write: bool,
    rank: usize,
    domain: Vec<Condition<Var>>,
}

pub fn graph(
    program: &Program,
    aliases: &Aliases,
    space: &Space,
    sweep: &Sweep,
    body: &[Node],
) -> Attempt<Graph> {
    let (counter, mut references) = (Index::var(sweep.counter), Vec::new());
    let domain = [counter.at_least(0), counter.below(&sweep.count)];
    for (position, node) in body.iter().enumerate() {
        collect(program, (position, node), &[sweep.counter], &domain, &mut references);
    }
    let mut sources = vec![BTreeSet::new(); body.len()];
    for (first, second) in references.iter().flat_map(|a| references.iter().map(move |b| (a, b))) {
        let (from, to) = (first.access.array, second.access.array);
        // A statement reads all its cells before it writes any, as if it had run ahead.
        let reads_ahead = first.node == second.node
            && !first.is_write
            && matches!(body[first.node], Node::Statement(_));
        if (first.is_write || second.is_write)
            && !reads_ahead
            && !sources[second.node].contains(&first.node)
            && (aliases.may_overlap(from, to) || from == to && precedes(space, first, second)?)
        {
            sources[second.node].insert(first.node);
        }
    }
    Ok(Graph((0..body.len()).map(|node| ancestors(&sources, node)).collect()))
}

fn collect(
    program: &Program,
    (position, node): (usize, &Node),
    counters: &[Var],
    domain: &[Condition<Var>],
    references: &mut Vec<Reference>,
) {
    let (mut counters, mut domain, mut axes) = (counters.to_vec(), domain.to_vec(), 0);
    let loads = node.values().iter().flat_map(|&value| program.exprs.loads(value));
    let mut touched: Vec<_> = loads.map(|load| (load, false)).collect();
    match node {
        Node::Statement(statement) => {
            axes = statement.extents.len();
            domain.extend(Bounds::from_extents(&statement.extents).conditions());
            touched.push((&statement.target, true));
        }
        Node::Loop(inner) => {
            counters.push(Var::Loop(inner.id));
            domain.extend(range(inner));
        }
        _ => {}
    }
    let local = |var: &Var| match *var {
        Var::Axis(k) => axis(counters.len() + k),
        _ => counters.iter().position(|it| it == var).map_or_else(|| Index::var(*var), axis),
    };
    references.extend(touched.into_iter().map(|(access, is_write)| Reference {
        node: position,
        access: access.substitute(&local),
        is_write,
        rank: counters.len() + axes,
        domain: domain.iter().map(|condition| condition.substitute(&local)).collect(),
    }));
    for inner in node.lists().into_iter().flatten() {
        collect(program, (position, inner), &counters, &domain, references);
    }
}

/// Whether `first` touches a cell that `second` touches in a later node or iteration.
fn precedes(space: &Space, first: &Reference, second: &Reference) -> Attempt<bool> {
    let later = |var: &Var| match *var {
        Var::Axis(k) => axis(first.rank + k),
        other => Index::var(other),
    };
    let gap = i64::from(first.node >= second.node);
    let mut pairs = vec![(axis(0) + gap).at_most(axis(first.rank))];
    let cells = first.access.indices.iter().zip(&second.access.indices);
    pairs.extend(cells.map(|(a, b)| a.equals(b.substitute(&later))));
    pairs.extend(first.domain.iter().cloned());
    pairs.extend(second.domain.iter().map(|condition| condition.substitute(&later)));
    Ok(!space.region(first.rank + second.rank, &pairs)?.is_empty()?)
}

fn ancestors(sources: &[BTreeSet<usize>], node: usize) -> BTreeSet<usize> {
    let (mut found, mut pending) = (BTreeSet::new(), vec![node]);
    while let Some(next) = pending.pop() {
        pending.extend(sources[next].iter().filter(|&&source| found.insert(source)));
    }
    found
}

impl Graph {
    pub fn is_on_cycle(&self, node: usize) -> bool {
        self.0[node].contains(&node)
    }

    /// The nodes, one component after another, in an order that the dependences allow and as near
    /// to their own as may be.
    pub fn order(&self) -> Vec<usize> {
        let together =
            |a: usize, b: usize| a == b || self.0[a].contains(&b) && self.0[b].contains(&a);
        let (mut left, mut order): (BTreeSet<_>, _) = ((0..self.0.len()).collect(), Vec::new());
        while let Some(&next) = left
            .iter()
            .find(|&&node| self.0[node].intersection(&left).all(|&it| together(node, it)))
        {
            order.extend(left.extract_if(.., |&node| together(node, next)));
        }
        order
    }
}
