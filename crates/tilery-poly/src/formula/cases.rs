//! Outputs as explicit expressions of the other variables.

use indexmap::IndexMap;

use super::{Conjunction, Constraint, Direction, Formula, without_holes};
use crate::linear::{Linear, Var};
use crate::{Error, Result};

/// The values of the outputs wherever `domain` holds. Neither mentions an output.
#[derive(Clone, Debug)]
pub(crate) struct Case {
    pub domain: Conjunction,
    pub values: Vec<Linear>,
}

impl Case {
    /// Its points, with the values as outputs.
    pub fn graph(&self) -> Option<Conjunction> {
        let values = self.values.iter().enumerate();
        self.domain.and(values.map(|(at, value)| Constraint::equate(Var::Out(at), value)))
    }

    /// Joins the domains of the cases that have the same values. They must not overlap.
    pub fn coalesce(cases: Vec<Self>) -> Result<Vec<Self>> {
        let mut domains: IndexMap<Vec<Linear>, Formula> = IndexMap::new();
        for Self { domain, values } in cases {
            domains.entry(values).or_default().pieces.push(domain);
        }
        let mut joined = Vec::new();
        for (values, domain) in domains {
            // Pieces fuse only into their exact union, so they stay apart.
            let pieces = domain.coalesce()?.pieces.into_iter();
            joined.extend(pieces.map(|domain| Self { domain, values: values.clone() }));
        }
        Ok(joined)
    }

    /// The better of two functions wherever either is defined.
    pub fn best_of(first: &[Self], second: &[Self], direction: Direction) -> Result<Vec<Self>> {
        if first.is_empty() {
            return Ok(second.to_vec());
        }
        let mut best = Vec::new();
        for (own, rivals, loses_ties) in [(first, second, false), (second, first, true)] {
            for case in own {
                let mut lost = Vec::new();
                for rival in rivals {
                    case.push_losses(rival, direction, loses_ties, &mut lost)?;
                }
                best.extend(case.without(&lost)?);
            }
        }
        Self::coalesce(best)
    }

    /// Appends the parts of its domain where `rival` is better.
    fn push_losses(
        &self,
        rival: &Self,
        direction: Direction,
        loses_ties: bool,
        lost: &mut Vec<Conjunction>,
    ) -> Result<()> {
        let mut tied = self.domain.intersect(&rival.domain)?;
        for (at, (own, other)) in self.values.iter().zip(&rival.values).enumerate() {
            let Some(region) = tied else { return Ok(()) };
            let lead = direction.cost(other.clone() - own);
            if loses_ties && at + 1 == self.values.len() {
                lost.extend(region.overlap(&[Constraint::negative(lead - 1)])?);
                return Ok(());
            }
            lost.extend(region.overlap(&[Constraint::negative(lead.clone())])?);
            tied = region.overlap(&[Constraint::zero(lead)])?;
        }
        lost.extend(tied.filter(|_| loses_ties));
        Ok(())
    }

    fn without(&self, holes: &[Conjunction]) -> Result<impl Iterator<Item = Self> + use<'_>> {
        let domains = without_holes(vec![self.domain.clone()], holes)?.into_iter();
        Ok(domains.map(|domain| Self { domain, values: self.values.clone() }))
    }
}

impl Formula {
    /// Cases that do not overlap and have the same points, if the outputs are determined.
    pub fn explicit_cases(&self, rank: usize) -> Result<Vec<Case>> {
        let (mut cases, mut domains) = (Vec::new(), Vec::new());
        let mut is_certain = self.pieces.len() <= 1;
        for piece in self.without_empty_pieces()?.pieces {
            let own = match piece.solved_outputs(rank) {
                Some(case) => vec![case],
                None => {
                    is_certain = false;
                    piece.optimal_cases(rank, Direction::Least).map_err(|error| match error {
                        Error::UnboundedOptimum => Error::NotAFunction,
                        _ => error,
                    })?
                }
            };
            for case in &own {
                cases.extend(case.without(&domains)?);
            }
            domains.extend(own.into_iter().map(|case| case.domain));
        }
        if is_certain || self.is_subset(&cases.iter().filter_map(Case::graph).collect())? {
            Ok(cases)
        } else {
            Err(Error::NotAFunction)
        }
    }
}

impl Conjunction {
    /// The values of the outputs, where equalities or tight pairs of bounds give each in turn.
    pub fn solved_outputs(&self, rank: usize) -> Option<Case> {
        let mut values: Vec<Option<Linear>> = vec![None; rank];
        let mut domain = self.clone();
        for _ in 0..rank {
            let (at, value) = solved_output(domain.constraints())?;
            domain = domain.substitute(&|var| (*var == Var::Out(at)).then(|| value.clone()))?;
            values[at] = Some(value);
        }
        Some(Case { domain, values: values.into_iter().collect::<Option<_>>()? })
    }
}

/// An output that the constraints leave one value, in terms of no other output.
fn solved_output(constraints: &[Constraint]) -> Option<(usize, Linear)> {
    constraints.iter().enumerate().find_map(|(index, Constraint { expr, is_equality })| {
        let mut outputs = expr.terms().iter().filter(|(var, _)| var.is_output());
        let (Some((var @ Var::Out(at), factor)), None) = (outputs.next(), outputs.next()) else {
            return None;
        };
        let is_tight = |next: &&Constraint| {
            next.expr.compare_direction(expr).is_eq()
                && &next.expr.constant + &expr.constant < factor.abs()
        };
        let opposite = match is_equality {
            true => -expr.clone(),
            false => constraints.get(index + 1).filter(is_tight)?.expr.clone(),
        };
        // Either bound is the value, but the upper one is spelt as a floor.
        let upper = if factor.is_negative() { expr } else { &opposite };
        (!expr.floors_mention(&Var::is_output)).then(|| (*at, upper.bound_on(var)))
    })
}
