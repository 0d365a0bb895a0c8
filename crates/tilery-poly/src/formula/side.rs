//! Inequalities that borrow their terms, so that they can be turned and moved at no cost.

use std::cmp::Ordering;

use super::Constraint;
use crate::int::Int;
use crate::linear::Linear;

/// The terms of `expr`, negated if `is_flipped`, plus `constant`, are not negative.
#[derive(Clone)]
pub(super) struct Side<'a> {
    pub expr: &'a Linear,
    pub is_flipped: bool,
    pub constant: Int,
}

impl<'a> Side<'a> {
    #[inline(always)]
    pub fn new(expr: &'a Linear) -> Self {
        Self { expr, is_flipped: false, constant: expr.constant.clone() }
    }

    /// One for an inequality and two for an equality. Those of a conjunction come in order.
    #[inline]
    pub fn all(constraints: &'a [Constraint]) -> impl Iterator<Item = Self> {
        Sides { rest: constraints, is_second: false }
    }

    /// The points that it excludes.
    #[inline]
    pub fn complement(&self) -> Self {
        Self {
            expr: self.expr,
            is_flipped: !self.is_flipped,
            constant: Int::MINUS_ONE - &self.constant,
        }
    }

    /// Moved out by one.
    pub fn loosened(&self) -> Self {
        Self { constant: &self.constant + 1, ..*self }
    }

    /// By direction, and then lower bounds first. Sides that compare equal differ by a constant.
    #[inline]
    pub fn compare(&self, other: &Self) -> Ordering {
        let is_upper = |side: &Self| side.expr.descends() != side.is_flipped;
        self.expr.compare_direction(other.expr).then_with(|| is_upper(self).cmp(&is_upper(other)))
    }

    pub fn to_linear(&self) -> Linear {
        let terms = self.expr.clone();
        (if self.is_flipped { -terms } else { terms }).with_constant(self.constant.clone())
    }

    pub fn to_constraint(&self) -> Constraint {
        Constraint::non_negative(self.to_linear())
    }
}

struct Sides<'a> {
    rest: &'a [Constraint],
    /// Whether the first constraint is an equality that has given one side.
    is_second: bool,
}

impl<'a> Iterator for Sides<'a> {
    type Item = Side<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Side<'a>> {
        let (Constraint { expr, is_equality }, others) = self.rest.split_first()?;
        let is_flipped = self.is_second;
        self.is_second = *is_equality && !is_flipped;
        if !self.is_second {
            self.rest = others;
        }
        Some(Side { expr, is_flipped, constant: expr.constant.negated_if(is_flipped) })
    }
}
