//! Schedule trees: the order in which the instances of statements run.
//!
//! Two instances are ordered by the first node, from the root, that tells them apart: a band by
//! the lexicographic order of its members' values, a sequence by the position of their filters.
//!
//! Source: Verdoolaege, Guelton, Grosser and Cohen, "Schedule trees" (2014).

use crate::set::fits_dims;
use crate::{Affine, Dim, Error, Id, Map, Result, Set, Tuple};

/// Statement instances, and an order on them.
#[derive(Clone, Debug)]
pub struct Schedule {
    /// The instances. Each tuple is named after its statement; sets of one tuple are united.
    pub domain: Vec<Set>,
    /// What the parameters are known to satisfy.
    pub context: Set,
    pub root: Tree,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Tree {
    Band(Band, Box<Tree>),
    /// Children that run one after the other, each with the names of its statements.
    Sequence(Vec<(Vec<Id>, Tree)>),
    /// A label that comes back around the code of the subtree.
    Mark(Id, Box<Tree>),
    /// Generated code runs the statements that reach a leaf in the order of the domain, and the
    /// instances of each in lexicographic order.
    Leaf,
}

/// Nested loops, outermost first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Band {
    pub members: Vec<Member>,
}

/// One loop.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    /// For each statement, the iteration in which an instance runs, over `Out` and parameters.
    pub values: Vec<(Id, Affine<Dim>)>,
    pub kind: LoopKind,
}

/// How a loop trades code size for guards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoopKind {
    /// One loop that holds each statement once, under a guard if it skips some iterations.
    Atomic,
    /// A loop for each range of iterations in which the same statements run.
    Separate,
    /// No loop, but a copy of the body for each iteration.
    Unroll,
}

impl Schedule {
    /// For each set of the domain, the map from its instances to their dates: tuples of one
    /// length whose lexicographic order is the order in which generated code runs them.
    pub fn dates(&self) -> Result<Vec<Map>> {
        let dates = self.domain.iter().map(|set| self.date_of(set)).collect::<Result<Vec<_>>>()?;
        let length = dates.iter().map(|(_, date)| date.len()).max().unwrap_or(0);
        let maps = self.domain.iter().zip(dates).map(|(set, (tuple, mut date))| {
            date.resize(length, Affine::constant(0));
            let map = Map::from_affines(tuple.clone(), Tuple::anonymous(length), &date);
            map.intersect_domain(set)?.intersect_params(&self.context)
        });
        maps.collect()
    }

    fn date_of<'a>(&self, set: &'a Set) -> Result<(&'a Tuple, Vec<Affine<Dim>>)> {
        let tuple = set.tuple().ok_or(Error::UnnamedStatement)?;
        let mut date = self.root.path_of(tuple)?;
        let turn = self.domain.iter().take_while(|other| other.tuple() != Some(tuple)).count();
        date.push(Affine::constant(turn as i64));
        date.extend((0..tuple.rank()).map(|position| Affine::var(Dim::Out(position))));
        let as_input = |dim: &Dim| {
            Affine::var(if let Dim::Out(at) = *dim { Dim::In(at) } else { dim.clone() })
        };
        Ok((tuple, date.iter().map(|value| value.substitute(&as_input)).collect()))
    }
}

impl Tree {
    /// The values of the members and the positions of the filters above the leaf of a statement.
    fn path_of(&self, tuple: &Tuple) -> Result<Vec<Affine<Dim>>> {
        let statement = tuple.name().ok_or(Error::UnnamedStatement)?;
        let (mut path, mut node) = (Vec::new(), self);
        loop {
            node = match node {
                Self::Band(band, child) => {
                    for member in &band.members {
                        path.push(member.value_of(statement, tuple.rank())?.clone());
                    }
                    child
                }
                Self::Sequence(children) => {
                    let position = child_holding(children, statement)?;
                    path.push(Affine::constant(position as i64));
                    &children[position].1
                }
                Self::Mark(_, child) => child,
                Self::Leaf => return Ok(path),
            };
        }
    }
}

impl Member {
    pub(crate) fn value_of(&self, statement: &Id, rank: usize) -> Result<&Affine<Dim>> {
        match self.values.iter().find(|(own, _)| own == statement) {
            Some((_, value)) if fits_dims(value, 0, rank) => Ok(value),
            Some(_) => Err(Error::StrayDimension(statement.clone())),
            None => Err(Error::Unscheduled(statement.clone())),
        }
    }
}

/// The position of the one child of a sequence that holds a statement.
pub(crate) fn child_holding(children: &[(Vec<Id>, Tree)], statement: &Id) -> Result<usize> {
    let mut holders = (0..children.len()).filter(|&at| children[at].0.contains(statement));
    match (holders.next(), holders.next()) {
        (Some(position), None) => Ok(position),
        (Some(_), Some(_)) => Err(Error::ScheduledTwice(statement.clone())),
        (None, _) => Err(Error::Unscheduled(statement.clone())),
    }
}
