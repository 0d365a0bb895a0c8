//! A schedule tree as one map.

use super::{Member, Schedule, Tree, unscheduled};
use crate::budget::metered;
use crate::formula::{Constraint, Formula};
use crate::int::Int;
use crate::linear::{Linear, Var};
use crate::{Error, Map, Result, Tuple, UnionMap};

impl Schedule {
    /// Each instance to its date: the values of the members and the positions of the filters on
    /// the way to its leaf, padded with zeros to one length.
    pub fn dates(&self) -> Result<UnionMap> {
        self.root.nodes()?;
        metered(|| {
            let mut start = UnionMap::default();
            for set in self.domain.intersect_params(&self.context)?.iter() {
                let statement = set.tuple().ok_or(Error::UnnamedStatement)?.clone();
                start.insert(Map::new(statement, Tuple::anonymous(0), &[]).intersect_domain(set)?);
            }
            let mut finished = Vec::new();
            descend(&self.root, start, &mut finished)?;
            Ok(padded(&finished))
        })
    }
}

/// The same maps with anonymous outputs, all as long as the longest.
pub(crate) fn padded<'a>(dates: impl IntoIterator<Item = &'a Map, IntoIter: Clone>) -> UnionMap {
    let dates = dates.into_iter();
    let length = dates.clone().map(|map| map.output.rank()).max().unwrap_or(0);
    let pad = |map: &Map| {
        let zeros =
            (map.output.rank()..length).map(|at| Constraint::zero(Linear::var(Var::Out(at))));
        let formula = map.formula.pieces.iter().filter_map(|piece| piece.and(zeros.clone()));
        Map {
            input: map.input.clone(),
            output: Tuple::anonymous(length),
            formula: formula.collect(),
        }
    };
    dates.map(pad).collect()
}

fn descend(node: &Tree, mut dates: UnionMap, finished: &mut Vec<Map>) -> Result<()> {
    match node {
        Tree::Leaf => finished.extend(dates),
        Tree::Band(band, child) => {
            for member in &band.members {
                dates = dates.try_map(|map| with_member(map, member))?;
            }
            descend(child, dates, finished)?;
        }
        Tree::Sequence(children) | Tree::Set(children) => {
            for (position, (filter, child)) in (0_i64..).zip(children) {
                let position = Linear::constant(Int::from(position));
                let own = dates.intersect_domain(filter)?.try_map(|map| {
                    extended(map, &Formula::all([Constraint::equate(next(map), &position)]))
                })?;
                descend(child, own, finished)?;
            }
        }
        Tree::Filter(filter, child) => descend(child, dates.intersect_domain(filter)?, finished)?,
        Tree::Mark(_, child) | Tree::Context(_, child) | Tree::Guard(_, child) => {
            descend(child, dates, finished)?;
        }
        Tree::Expansion { expansion, child, .. } => {
            descend(child, dates.apply_domain(expansion)?, finished)?;
        }
        Tree::Extension(..) => {
            return Err(Error::InvalidSchedule(
                "the instances of an extension have no dates".into(),
            ));
        }
    }
    Ok(())
}

fn with_member(dates: &Map, member: &Member) -> Result<Map> {
    let cases = member.cases(&dates.input);
    if !dates.formula.is_subset(&cases.iter().map(|case| case.domain.clone()).collect())? {
        return Err(unscheduled(&dates.input));
    }
    let values = cases
        .iter()
        .filter_map(|case| case.domain.and([Constraint::equate(next(dates), &case.values[0])]));
    extended(dates, &values.collect())
}

fn next(dates: &Map) -> Var {
    Var::Out(dates.output.rank())
}

/// The dates with one more dimension, which `value` defines.
fn extended(dates: &Map, value: &Formula) -> Result<Map> {
    let output = Tuple::anonymous(dates.output.rank() + 1);
    Ok(Map { input: dates.input.clone(), output, formula: dates.formula.intersect(value)? })
}
