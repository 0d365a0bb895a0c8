//! Outputs as explicit expressions of the other variables.

use super::{Conjunction, Constraint, Formula, without_holes};
use crate::linear::{Linear, Var};
use crate::{Error, Result};

/// The values of the outputs wherever `domain` holds. Neither mentions an output.
#[derive(Clone, Debug)]
pub(crate) struct Case {
    pub domain: Conjunction,
    pub values: Vec<Linear>,
}

impl Formula {
    /// Cases that do not overlap and have the same points, if the outputs are determined.
    pub fn explicit_cases(&self, rank: usize) -> Result<Vec<Case>> {
        let mut cases: Vec<Case> = Vec::new();
        for piece in self.without_empty_pieces()?.pieces {
            let case = piece.solved_outputs(rank).ok_or(Error::NotAFunction)?;
            let earlier: Vec<_> = cases.iter().map(|case| case.domain.clone()).collect();
            let domains = without_holes(vec![case.domain], &earlier)?.into_iter();
            cases.extend(domains.map(|domain| Case { domain, values: case.values.clone() }));
        }
        Ok(cases)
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
        let is_tight = |next: &Constraint| {
            next.expr.compare_direction(expr).is_eq()
                && &next.expr.constant + &expr.constant < factor.abs()
        };
        let is_fixed = *is_equality || constraints.get(index + 1).is_some_and(is_tight);
        (is_fixed && !expr.floors_mention(&Var::is_output)).then(|| (*at, expr.bound_on(var)))
    })
}
