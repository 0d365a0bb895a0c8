//! A point of a conjunction, guessed in one pass.
//!
//! Constraints are sorted by their last variable, so each variable can take a value between its
//! bounds as soon as the earlier ones have theirs. Parameters without an upper bound are made
//! large, which leaves room: `n >= 1 and 2 <= i < n` gets `n = 1025, i = 513`. A guess that works
//! saves building a tableau, and one that fails proves nothing.

use smallvec::SmallVec;

use super::{Conjunction, Constraint};
use crate::budget::charge;
use crate::linear::{Linear, Var};

const LARGE: i64 = 1024;

/// Values for variables, but not for floors. Any other variable is `LARGE`.
#[derive(Clone, Default)]
pub(super) struct Witness(SmallVec<[(Var, i64); 10]>);

impl Witness {
    pub fn guess(piece: &Conjunction) -> Option<Self> {
        let mut point = Self::default();
        let constraints = piece.constraints();
        charge(constraints.len() * (1 + constraints.len() / 64));
        for group in constraints.chunk_by(|a, b| last_variable(a) == last_variable(b)) {
            let var = last_variable(&group[0])?;
            if var.as_floor().is_none() {
                point.0.push((var.clone(), point.value_within(group)?));
            } else if !point.meets(group)? {
                return None;
            }
        }
        Some(point)
    }

    /// A value for the last variable of these constraints that meets them all.
    fn value_within(&self, group: &[Constraint]) -> Option<i64> {
        let (mut lower, mut upper) = (i64::MIN, i64::MAX);
        for Constraint { expr, is_equality } in group {
            let ((_, factor), others) = expr.terms().split_last()?;
            let (factor, rest) = (factor.small()?, self.sum(expr, others.len())?);
            let quotient = |size: i64| if size == 1 { rest } else { rest.div_euclid(size) };
            if factor < 0 {
                upper = upper.min(quotient(factor.checked_neg()?));
                continue;
            }
            lower = lower.max(quotient(factor).checked_neg()?);
            if *is_equality {
                upper = upper.min(rest.checked_neg()?.div_euclid(factor));
            }
        }
        match (lower, upper) {
            (i64::MIN, _) => Some(upper.min(LARGE)),
            (_, i64::MAX) => lower.max(0).checked_add(LARGE),
            _ => (lower <= upper).then(|| lower.midpoint(upper)),
        }
    }

    fn get(&self, var: &Var) -> Option<i64> {
        self.0.iter().find(|(own, _)| own == var).map(|(_, value)| *value)
    }

    /// The constant and the first `count` terms. `None`, here and below, is an overflow.
    fn sum(&self, expr: &Linear, count: usize) -> Option<i64> {
        expr.terms()[..count].iter().try_fold(expr.constant.small()?, |sum, (var, factor)| {
            let value = match var.as_floor() {
                Some(floor) => self.value(&floor.dividend)?.div_euclid(floor.divisor.small()?),
                None => self.get(var).unwrap_or(LARGE),
            };
            sum.checked_add(value.checked_mul(factor.small()?)?)
        })
    }

    pub fn value(&self, expr: &Linear) -> Option<i64> {
        self.sum(expr, expr.terms().len())
    }

    fn meets(&self, constraints: &[Constraint]) -> Option<bool> {
        constraints.iter().try_fold(true, |all, Constraint { expr, is_equality }| {
            let value = self.value(expr)?;
            Some(all && (value == 0 || (value > 0 && !is_equality)))
        })
    }

    /// The point half way to another, rounded down.
    pub fn towards(&self, other: &Self) -> Self {
        let half = |a: i64, b: i64| (a >> 1) + (b >> 1) + (a & b & 1);
        let mut middle = self.clone();
        for (var, value) in &mut middle.0 {
            *value = half(*value, other.get(var).unwrap_or(LARGE));
        }
        let others = other.0.iter().filter(|(var, _)| self.get(var).is_none());
        middle.0.extend(others.map(|(var, value)| (var.clone(), half(*value, LARGE))));
        middle
    }
}

fn last_variable(constraint: &Constraint) -> Option<&Var> {
    constraint.expr.terms().last().map(|(var, _)| var)
}
