//! Bounds on one iterator that do not depend on the unknowns, by Fourier-Motzkin elimination.
//!
//! From `0 <= c - j < n and 0 <= j < m`, pairing the bounds on `j` gives `0 <= c <= n + m - 2`.
//! The result is the rational shadow, or looser: it may include iterations with no instance.

use crate::budget::spend_on_rows;
use crate::formula::{Conjunction, Constraint, open_floors, tidy};
use crate::linear::{Linear, Var};
use crate::solver::Solver;
use crate::{Error, Result};

/// Past this many pairs for one unknown, tight bounds would be a long list that saves little.
const FEW_PAIRS: usize = 16;

/// Which bounds are paired. Where one way leaves a side unbounded, the next is tried.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd)]
pub(super) enum Pairing {
    /// Every pair, giving up past [`FEW_PAIRS`].
    Few,
    /// Only a bound on the iterator with a bound of the unknown's own, innermost unknown first.
    /// This ignores that an iteration is empty when some other dimension is.
    Direct,
    All,
}

/// Expressions that are not negative, with the iterator outside any floor.
#[derive(Default)]
pub(super) struct Shadow {
    pub lower: Vec<Linear>,
    pub upper: Vec<Linear>,
}

impl Shadow {
    /// At least one bound on each side of the iterator at `depth`, for a piece that has a point.
    pub fn of(piece: &Conjunction, depth: usize, first: Pairing) -> Result<Self> {
        let iterator = Var::In(depth);
        let system = open_floors(piece.constraints(), &|var| var.is_output() || *var == iterator);
        let ways = [Pairing::Few, Pairing::Direct, Pairing::All];
        for pairing in ways.into_iter().filter(|way| *way >= first) {
            let Some(left) = eliminate(system.clone(), &iterator, pairing)? else { continue };
            let shadow = Self::sorted(left.iter().flat_map(Constraint::sides), &iterator);
            if !shadow.lower.is_empty() && !shadow.upper.is_empty() {
                return Ok(shadow);
            }
        }
        Err(Error::UnboundedLoop { depth })
    }

    /// Keeps the sides that bound the iterator.
    fn sorted(sides: impl Iterator<Item = Linear>, iterator: &Var) -> Self {
        let mut shadow = Self::default();
        for side in sides {
            match side.coefficient(iterator) {
                Some(factor) if factor.is_positive() => shadow.lower.push(side),
                Some(_) => shadow.upper.push(side),
                None => {}
            }
        }
        shadow
    }

    pub fn constraints(&self) -> impl Iterator<Item = Constraint> {
        self.lower.iter().chain(&self.upper).cloned().map(Constraint::non_negative)
    }
}

fn unknowns(constraint: &Constraint) -> impl Iterator<Item = &Var> {
    let vars = constraint.expr.terms().iter().map(|(var, _)| var);
    vars.filter(|var| var.is_output() || var.is_local())
}

fn eliminate(
    mut system: Vec<Constraint>,
    iterator: &Var,
    pairing: Pairing,
) -> Result<Option<Vec<Constraint>>> {
    let is_bound = |constraint: &Constraint| constraint.expr.coefficient(iterator).is_some();
    loop {
        spend_on_rows(system.len())?;
        system.retain(|constraint| is_bound(constraint) || unknowns(constraint).next().is_some());
        let Ok(tidied) = tidy(system) else { return Ok(None) };
        system = tidied;
        if cancel_by_equality(&mut system) {
            continue;
        }
        let Some(unknown) = system.iter().flat_map(unknowns).max().cloned() else {
            return Ok(Some(system));
        };
        let users: Vec<_> =
            system.extract_if(.., |c| c.expr.coefficient(&unknown).is_some()).collect();
        let (lower, upper): (Vec<_>, Vec<_>) = users.iter().partition(|user| {
            user.expr.coefficient(&unknown).is_some_and(|factor| factor.is_positive())
        });
        if pairing == Pairing::Few && lower.len() * upper.len() > FEW_PAIRS {
            return Ok(None);
        }
        spend_on_rows(lower.len() * upper.len())?;
        let pairs = lower.iter().flat_map(|a| upper.iter().map(move |b| (a, b)));
        let wanted =
            pairs.filter(|(a, b)| pairing != Pairing::Direct || is_bound(a) != is_bound(b));
        system.extend(wanted.map(|(a, b)| a.with_expr(a.expr.cancel(&unknown, &b.expr))));
        if pairing == Pairing::All {
            system = Solver::default().irredundant(system)?;
        }
    }
}

/// Uses up an equality to remove an unknown, and says whether there was one.
fn cancel_by_equality(system: &mut Vec<Constraint>) -> bool {
    let equalities = system.iter().enumerate().filter(|(_, constraint)| constraint.is_equality);
    let pivots =
        equalities.filter_map(|(at, equality)| Some((unknowns(equality).last()?.clone(), at)));
    let Some((unknown, at)) = pivots.max() else { return false };
    let equality = system.remove(at);
    for user in system {
        user.expr = user.expr.cancel(&unknown, &equality.expr);
    }
    true
}
