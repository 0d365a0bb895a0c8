//! A point of a conjunction, guessed in one pass.
//!
//! Constraints are sorted by their last variable, so each variable can take a value between its
//! bounds as soon as the earlier ones have theirs. Parameters without an upper bound are made
//! large, which leaves room: `n >= 1 and 2 <= i < n` gets `n = 1025, i = 513`. A guess that works
//! saves building a tableau, and one that fails proves nothing.

use smallvec::SmallVec;

use super::side::Side;
use crate::budget::charge;
use crate::int::Int;
use crate::linear::{Floor, Var};

const LARGE: i64 = 1024;

/// Values for variables, but not for floors. Any other variable is `LARGE`.
#[derive(Clone, Default)]
pub(super) struct Witness(SmallVec<[(Var, i64); 10]>);

impl Witness {
    /// The sides must be in the order of their last variables.
    #[inline]
    pub fn guess<'a>(sides: impl Iterator<Item = Side<'a>>) -> Option<Self> {
        let (mut point, mut open, mut count) = (Self::default(), None::<Range>, 0);
        for side in sides {
            count += 1;
            let ((var, factor), others) = side.expr.terms().split_last()?;
            if let Some(done) = open.take_if(|range| range.var != var) {
                point.0.push((done.var.clone(), done.choice()?));
            }
            if var.as_floor().is_some() {
                point.value(&side).filter(|&value| value >= 0)?;
                continue;
            }
            let factor = factor.small()?.checked_mul(if side.is_flipped { -1 } else { 1 })?;
            let range = open.get_or_insert(Range { var, lower: i64::MIN, upper: i64::MAX });
            range.narrow(factor, point.partial_value(&side, others)?)?;
        }
        charge(count * (1 + count / 64) / 2);
        if let Some(done) = open {
            point.0.push((done.var.clone(), done.choice()?));
        }
        Some(point)
    }

    #[inline]
    fn get(&self, var: &Var) -> Option<i64> {
        self.0.iter().find(|(own, _)| own == var).map(|(_, value)| *value)
    }

    /// `None`, here and below, is an overflow.
    #[inline]
    pub fn value(&self, side: &Side) -> Option<i64> {
        self.partial_value(side, side.expr.terms())
    }

    #[inline]
    fn partial_value(&self, side: &Side, terms: &[(Var, Int)]) -> Option<i64> {
        let mut sum = 0_i64;
        for (var, factor) in terms {
            let value = match var.as_floor() {
                Some(floor) => self.quotient(floor)?,
                None => self.get(var).unwrap_or(LARGE),
            };
            sum = sum.checked_add(value.checked_mul(factor.small()?)?)?;
        }
        let constant = side.constant.small()?;
        if side.is_flipped { constant.checked_sub(sum) } else { constant.checked_add(sum) }
    }

    #[inline(never)]
    fn quotient(&self, floor: &Floor) -> Option<i64> {
        charge(floor.dividend.terms().len());
        Some(self.value(&Side::new(&floor.dividend))?.div_euclid(floor.divisor.small()?))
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

/// The values that are left for a variable.
struct Range<'a> {
    var: &'a Var,
    lower: i64,
    upper: i64,
}

impl Range<'_> {
    /// Imposes `factor * var + rest >= 0`.
    #[inline]
    fn narrow(&mut self, factor: i64, rest: i64) -> Option<()> {
        let size = factor.checked_abs()?;
        let quotient = if size == 1 { rest } else { rest.div_euclid(size) };
        if factor < 0 {
            self.upper = self.upper.min(quotient);
        } else {
            self.lower = self.lower.max(quotient.checked_neg()?);
        }
        (self.lower <= self.upper).then_some(())
    }

    #[inline]
    fn choice(&self) -> Option<i64> {
        match (self.lower, self.upper) {
            (i64::MIN, upper) => Some(upper.min(LARGE)),
            (lower, i64::MAX) => lower.max(0).checked_add(LARGE),
            (lower, upper) => Some(lower.midpoint(upper)),
        }
    }
}
