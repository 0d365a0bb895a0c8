//! One equality or inequality, and its normal form.

use crate::int::Int;
use crate::linear::{Floor, Linear, Var};
use crate::{Condition, Dim, Result};

/// `expr = 0` or `expr >= 0`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Constraint {
    pub expr: Linear,
    pub is_equality: bool,
}

/// The constraints at hand have no integer solution.
pub(crate) struct Contradiction;

impl Constraint {
    pub fn zero(expr: Linear) -> Self {
        Self { expr, is_equality: true }
    }

    pub fn non_negative(expr: Linear) -> Self {
        Self { expr, is_equality: false }
    }

    /// `expr < 0`.
    pub fn negative(expr: Linear) -> Self {
        Self::non_negative(-expr - 1)
    }

    pub fn equate(var: Var, value: &Linear) -> Self {
        Self::zero(Linear::var(var) - value)
    }

    /// The two bounds that give a floor its value: `0 <= e - d*floor(e/d) < d`.
    pub fn defining(var: &Var) -> [Self; 2] {
        let floor = var.as_floor().expect("only a floor has a definition");
        let mut remainder = floor.dividend.clone();
        remainder.add_term(var, -&floor.divisor);
        [Self::non_negative(remainder.clone()), Self::negative(remainder - floor.divisor.clone())]
    }

    pub fn with_expr(&self, expr: Linear) -> Self {
        Self { expr, is_equality: self.is_equality }
    }

    pub fn substitute(&self, value_of: &impl Fn(&Var) -> Option<Linear>) -> Self {
        self.with_expr(self.expr.substitute(value_of))
    }

    /// The expressions that it says are non-negative: two for an equality.
    pub fn sides(&self) -> impl Iterator<Item = Linear> {
        std::iter::once(self.expr.clone()).chain(self.is_equality.then(|| -self.expr.clone()))
    }

    /// Passes on its normal form: nothing if it always holds, else constraints with coprime
    /// coefficients and no floor that could be multiplied out.
    pub fn normalize(
        mut self,
        take: &mut impl FnMut(Self) -> Result<(), Contradiction>,
    ) -> Result<(), Contradiction> {
        if let Some(value) = self.expr.as_constant() {
            let holds = value.is_zero() || (!self.is_equality && value.is_positive());
            return if holds { Ok(()) } else { Err(Contradiction) };
        }
        let content = self.expr.content();
        if !content.is_unit() {
            if self.is_equality && !self.expr.constant.is_multiple_of(&content) {
                return Err(Contradiction);
            }
            self.expr = self.expr.map_numbers(|number| number.floor_div(&content));
        }
        if self.expr.floors().any(|(_, _, factor)| factor.is_unit()) {
            return self.sides().try_for_each(|side| {
                Self::non_negative(multiply_out_floor(&side)).normalize(take)
            });
        }
        match self.remainder_range() {
            Some([_, most]) if most.is_negative() => return Err(Contradiction),
            Some([least, _]) if self.is_equality && least.is_positive() => {
                return Err(Contradiction);
            }
            Some([least, _]) if !self.is_equality && !least.is_negative() => return Ok(()),
            _ => {}
        }
        if self.is_equality && self.expr.descends() {
            self.expr = -self.expr;
        }
        take(self)
    }

    /// The floor whose remainder it is, up to a constant, and whether that is negated.
    fn as_remainder(&self) -> Option<(&Floor, bool)> {
        self.expr.floors().find_map(|(var, floor, factor)| {
            let is_negated = factor.is_positive();
            let others = self.expr.terms().iter().filter(|(own, _)| own != var);
            let others = others.map(|(own, factor)| (own, factor.negated_if(is_negated)));
            let dividend = floor.dividend.terms().iter().map(|(own, factor)| (own, factor.clone()));
            (factor.abs() == floor.divisor && others.eq(dividend)).then_some((floor, is_negated))
        })
    }

    /// Its least and greatest values, if it is a remainder up to a sign and a constant.
    fn remainder_range(&self) -> Option<[Int; 2]> {
        let (Floor { dividend, divisor }, is_negated) = self.as_remainder()?;
        let least = match is_negated {
            true => &self.expr.constant + &dividend.constant - (divisor - 1),
            false => &self.expr.constant - &dividend.constant,
        };
        Some([least.clone(), least + (divisor - 1)])
    }

    /// The `e` and `d` if it says no more than `e mod d = 0`.
    pub fn as_divisibility(&self) -> Option<(Linear, Int)> {
        let (Floor { dividend, divisor }, is_negated) =
            self.as_remainder().filter(|_| self.is_equality)?;
        let constant = self.expr.constant.negated_if(is_negated);
        let is_test = (&dividend.constant - &constant).floor_div(divisor).is_zero();
        is_test.then(|| (dividend.clone().with_constant(constant), divisor.clone()))
    }

    pub fn to_condition(&self) -> Result<Condition<Dim>> {
        let kind = if self.is_equality { Condition::Zero } else { Condition::NonNegative };
        self.expr.to_affine().map(kind)
    }
}

/// `floor(e/d) + r >= 0` is `e + d*r >= 0`, and `r - floor(e/d) >= 0` is `d*r + d-1 - e >= 0`.
fn multiply_out_floor(expr: &Linear) -> Linear {
    let (var, floor, sign) =
        expr.floors().find(|(_, _, factor)| factor.is_unit()).expect("the caller found one");
    let rounding = if sign.is_negative() { &floor.divisor - 1 } else { Int::ZERO };
    (expr.without(var) * &floor.divisor).add_scaled(sign, &floor.dividend) + rounding
}

impl From<&Condition<Dim>> for Constraint {
    fn from(condition: &Condition<Dim>) -> Self {
        let is_equality = matches!(condition, Condition::Zero(_));
        Self { expr: condition.affine().into(), is_equality }
    }
}
