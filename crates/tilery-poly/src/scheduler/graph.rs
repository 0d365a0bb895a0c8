//! Statements and the dependences between them.

use std::collections::BTreeSet;

use crate::{Affine, Condition, Dim, Result, Set, Tuple};

/// A statement.
#[derive(Clone, Debug)]
pub struct Vertex {
    pub rank: usize,
    /// The coefficients of the functions that are already fixed, by outer loops or by its domain.
    pub fixed: Vec<Vec<i64>>,
}

/// What a pair of instances asks of a schedule. See [`Constraints`](super::Constraints).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Roles {
    pub validity: bool,
    pub proximity: bool,
    pub coincidence: bool,
}

/// Pairs of instances of two statements.
#[derive(Clone, Debug)]
pub struct Edge {
    pub source: usize,
    pub sink: usize,
    pub source_rank: usize,
    /// An anonymous tuple of the source's dimensions and then the sink's.
    pub pairs: Set,
    pub roles: Roles,
}

/// One loop.
#[derive(Clone, Debug)]
pub struct Row {
    /// The iteration of each statement's instances, over `Out` and parameters.
    pub values: Vec<Affine<Dim>>,
    /// Whether it keeps every coincidence pair in one iteration.
    pub coincident: bool,
}

impl Edge {
    /// By how many iterations the sink follows the source.
    pub fn distance(&self, values: &[Affine<Dim>]) -> Affine<Dim> {
        let of_sink = |dim: &Dim| match *dim {
            Dim::Out(k) => Affine::var(Dim::Out(self.source_rank + k)),
            _ => Affine::var(dim.clone()),
        };
        values[self.sink].substitute(&of_sink) - &values[self.source]
    }

    /// The pairs that meet a condition, if any do.
    pub fn restricted(&self, condition: Condition<Dim>) -> Result<Option<Self>> {
        if condition.affine().as_constant().is_some() {
            return Ok((condition.holds(&|_| 0) == Some(true)).then(|| self.clone()));
        }
        let meeting = Set::new(Tuple::anonymous(self.pairs.rank()), &[condition]);
        let pairs = self.pairs.intersect(&meeting)?;
        Ok((!pairs.is_empty()?).then_some(Self { pairs, ..*self }))
    }

    /// Whether some sink would run in an earlier iteration than its source.
    pub fn is_reversed_by(&self, values: &[Affine<Dim>]) -> Result<bool> {
        Ok(self.restricted(self.distance(values).below(0))?.is_some())
    }

    /// Whether some pair is not in one iteration.
    pub fn crosses(&self, values: &[Affine<Dim>]) -> Result<bool> {
        let ahead = self.distance(values).at_least(1);
        Ok(self.restricted(ahead)?.is_some() || self.is_reversed_by(values)?)
    }

    /// The same edge between positions in `members`, if both its ends are there.
    pub fn among(&self, members: &[usize]) -> Option<Self> {
        let position = |end| members.iter().position(|&it| it == end);
        Some(Self { source: position(self.source)?, sink: position(self.sink)?, ..self.clone() })
    }
}

/// The strongly connected components of the validity edges, in an order that those allow and as
/// near to that of the statements as may be.
pub fn components(count: usize, edges: &[Edge]) -> Vec<Vec<usize>> {
    let mut sources = vec![BTreeSet::new(); count];
    for edge in edges.iter().filter(|edge| edge.roles.validity) {
        sources[edge.sink].insert(edge.source);
    }
    let ancestors = |vertex: usize| {
        let (mut found, mut pending) = (BTreeSet::from([vertex]), vec![vertex]);
        while let Some(next) = pending.pop() {
            pending.extend(sources[next].iter().filter(|&&source| found.insert(source)));
        }
        found
    };
    let ancestors: Vec<_> = (0..count).map(ancestors).collect();
    let (mut left, mut order): (BTreeSet<_>, _) = ((0..count).collect(), Vec::new());
    while let Some(&next) = left.iter().find(|&&vertex| {
        ancestors[vertex].intersection(&left).all(|&it| ancestors[it].contains(&vertex))
    }) {
        order.push(left.extract_if(.., |it| ancestors[next].contains(it)).collect());
    }
    order
}
