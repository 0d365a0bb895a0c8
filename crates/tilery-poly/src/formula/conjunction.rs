//! Constraints that hold together, simplified as far as inspection allows.

use super::constraint::Contradiction;
use super::{Constraint, try_all};
use crate::Result;
use crate::budget::spend_on_rows;
use crate::int::Int;
use crate::linear::{Linear, Var};
use crate::solver::Solver;

/// The most terms that an equality may have and still be substituted. Without a limit, a chain of
/// remainders would double in size at each link.
const LARGEST_DEFINITION: usize = 48;

/// Normal constraints, sorted by direction, with one equality or at most two inequalities in each
/// direction. A variable that a short equality defines from earlier ones occurs nowhere else.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Conjunction(Vec<Constraint>);

impl Conjunction {
    /// `None` if the constraints plainly contradict each other. `Some` may still be empty.
    pub fn new(constraints: impl IntoIterator<Item = Constraint>) -> Option<Self> {
        let mut constraints = tidy(constraints).ok()?;
        while propagate_equalities(&mut constraints) {
            constraints = tidy(constraints).ok()?;
        }
        Some(Self(constraints))
    }

    pub fn constraints(&self) -> &[Constraint] {
        &self.0
    }

    pub fn into_constraints(self) -> Vec<Constraint> {
        self.0
    }

    pub fn and(&self, more: impl IntoIterator<Item = Constraint>) -> Option<Self> {
        Self::new(self.0.iter().cloned().chain(more))
    }

    pub fn substitute(&self, value_of: &impl Fn(&Var) -> Option<Linear>) -> Option<Self> {
        Self::new(self.0.iter().map(|constraint| constraint.substitute(value_of)))
    }

    /// Every expression that a constraint says is non-negative.
    pub fn sides(&self) -> impl Iterator<Item = Linear> {
        self.0.iter().flat_map(Constraint::sides)
    }

    pub fn solver(&self) -> Solver {
        Solver::new(&self.0)
    }

    pub fn is_empty(&self) -> Result<bool> {
        Ok(!self.solver().is_feasible()?)
    }

    /// The part that satisfies `more`, unless it is empty.
    pub fn overlap(&self, more: &[Constraint]) -> Result<Option<Self>> {
        spend_on_rows(self.0.len() + more.len() + 1)?;
        match self.and(more.iter().cloned()) {
            Some(overlap) if !overlap.is_empty()? => Ok(Some(overlap)),
            _ => Ok(None),
        }
    }

    pub fn holds(&self, value_of: &impl Fn(&Var) -> Result<Int>) -> Result<bool> {
        try_all(self.constraints(), |Constraint { expr, is_equality }| {
            let value = expr.evaluate(value_of)?;
            Ok(value.is_zero() || (!is_equality && value.is_positive()))
        })
    }

    pub fn is_subset(&self, other: &Self) -> Result<bool> {
        let mut solver = self.solver();
        try_all(other.constraints(), |constraint| solver.proves(constraint))
    }

    /// The constraints that are needed where the assumptions of `context` hold.
    pub fn gist(&self, context: &mut Solver) -> Result<Self> {
        context.irredundant(self.0.clone()).map(Self)
    }
}

/// Normalises and sorts constraints, and merges the parallel ones.
pub(crate) fn tidy(
    constraints: impl IntoIterator<Item = Constraint>,
) -> Result<Vec<Constraint>, Contradiction> {
    let constraints = constraints.into_iter();
    let mut normal = Vec::with_capacity(constraints.size_hint().0);
    for constraint in constraints {
        constraint.normalize_into(&mut normal)?;
    }
    normal.sort_by(|a, b| a.expr.compare_direction(&b.expr));
    let mut merged = Vec::with_capacity(normal.len());
    let mut rest = normal.into_iter().peekable();
    while let Some(first) = rest.next() {
        let mut parallel = Vec::new();
        while let Some(next) = rest.next_if(|c| c.expr.compare_direction(&first.expr).is_eq()) {
            parallel.push(next);
        }
        if parallel.is_empty() {
            merged.push(first);
        } else {
            parallel.push(first);
            merge_parallel(parallel, &mut merged)?;
        }
    }
    Ok(merged)
}

fn merge_parallel(
    parallel: Vec<Constraint>,
    merged: &mut Vec<Constraint>,
) -> Result<(), Contradiction> {
    let mut tightest: [Option<Linear>; 2] = [None, None];
    for Constraint { expr, is_equality } in parallel {
        let opposite = is_equality.then(|| -expr.clone());
        for side in opposite.into_iter().chain([expr]) {
            let best = &mut tightest[usize::from(side.descends())];
            if best.as_ref().is_none_or(|best| side.constant < best.constant) {
                *best = Some(side);
            }
        }
    }
    let width = match &tightest {
        [Some(lower), Some(upper)] => &lower.constant + &upper.constant,
        _ => Int::ONE,
    };
    let sides = tightest.into_iter().flatten();
    match width {
        _ if width.is_negative() => return Err(Contradiction),
        _ if width.is_zero() => merged.extend(sides.take(1).map(Constraint::zero)),
        _ => merged.extend(sides.map(Constraint::non_negative)),
    }
    Ok(())
}

/// Substitutes the variables that equalities define, and says whether anything changed.
fn propagate_equalities(constraints: &mut [Constraint]) -> bool {
    let mut changed = false;
    for at in 0..constraints.len() {
        let Some(var) = defined_variable(&constraints[at]).cloned() else { continue };
        let value = constraints[at].expr.bound_on(&var);
        let value_of = |other: &Var| (*other == var).then(|| value.clone());
        for (_, user) in constraints.iter_mut().enumerate().filter(|(other, _)| *other != at) {
            if let Some(expr) = user.expr.substituted(&value_of) {
                user.expr = expr;
                changed = true;
            }
        }
    }
    changed
}

/// The last variable of an equality, if it can be solved for. Only ever replacing a variable by
/// earlier ones is what makes propagation end.
fn defined_variable(constraint: &Constraint) -> Option<&Var> {
    let expr = constraint.is_equality.then_some(&constraint.expr)?;
    let (var, factor) = expr.terms().iter().rfind(|(var, _)| var.as_floor().is_none())?;
    let is_later = |other: &Var| other.as_floor().is_none() && other >= var;
    (factor.is_unit() && !expr.floors_mention(&is_later) && expr.size() <= LARGEST_DEFINITION)
        .then_some(var)
}
