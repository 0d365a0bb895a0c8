//! The expressions that the algorithms work on: sparse, exact and canonical.
//!
//! A parameter is known by its name and an integer division by its definition. Two expressions
//! therefore never need aligning, and a constraint on two variables costs two terms however many
//! parameters its set has.

use std::cmp::Ordering;
use std::ops::{Add, Mul, Neg, Sub};
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use crate::int::Int;
pub(crate) use crate::var::{Floor, Var};
use crate::{Affine, Dim, Id, Result, Term};

/// Most constraints have one or two terms, which then need no allocation.
type Terms = SmallVec<[(Var, Int); 2]>;

/// A constant plus terms that are sorted by variable and never zero.
#[derive(Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Linear {
    terms: Terms,
    pub constant: Int,
}

impl Clone for Linear {
    /// Spelt out because it is much faster than the small vector's own.
    #[inline]
    fn clone(&self) -> Self {
        let terms = match &self.terms[..] {
            [only] => Terms::from_buf_and_len([only.clone(), (Var::In(0), Int::ZERO)], 1),
            [first, second] => Terms::from_buf([first.clone(), second.clone()]),
            terms => Terms::from_vec(terms.to_vec()),
        };
        Self { terms, constant: self.constant.clone() }
    }
}

impl Linear {
    pub fn constant(constant: Int) -> Self {
        Self { terms: Terms::new(), constant }
    }

    pub fn var(var: Var) -> Self {
        Self { terms: smallvec![(var, Int::ONE)], constant: Int::ZERO }
    }

    #[inline]
    pub fn terms(&self) -> &[(Var, Int)] {
        &self.terms
    }

    pub fn as_constant(&self) -> Option<&Int> {
        self.terms.is_empty().then_some(&self.constant)
    }

    /// The coefficient of `var` outside any floor, unless it is zero.
    pub fn coefficient(&self, var: &Var) -> Option<&Int> {
        self.terms.iter().find(|(own, _)| own == var).map(|(_, factor)| factor)
    }

    pub fn mentions(&self, test: &impl Fn(&Var) -> bool) -> bool {
        self.terms.iter().any(|(var, _)| var.mentions(test))
    }

    /// The terms that are floors, which sort last.
    pub fn floors(&self) -> impl Iterator<Item = (&Var, &Floor, &Int)> {
        self.terms.iter().rev().map_while(|(var, factor)| Some((var, var.as_floor()?, factor)))
    }

    pub fn floors_mention(&self, test: &impl Fn(&Var) -> bool) -> bool {
        self.floors().any(|(_, floor, _)| floor.dividend.mentions(test))
    }

    /// Visits every variable, and those of a dividend before its floor.
    pub fn for_each_var(&self, visit: &mut impl FnMut(&Var)) {
        for (var, _) in &self.terms {
            if let Var::Floor(floor) = var {
                floor.dividend.for_each_var(visit);
            }
            visit(var);
        }
    }

    /// The number of terms, with those inside floors.
    pub fn size(&self) -> usize {
        self.terms.len() + self.floors().map(|(_, floor, _)| floor.dividend.size()).sum::<usize>()
    }

    /// Adds its parameters to a sorted list.
    pub fn collect_params(&self, params: &mut Vec<Id>) {
        self.for_each_var(&mut |var| {
            if let Var::Param(id) = var
                && let Err(at) = params.binary_search(id)
            {
                params.insert(at, id.clone());
            }
        });
    }

    /// The greatest common divisor of the coefficients.
    pub fn content(&self) -> Int {
        Int::gcd_of(self.terms.iter().map(|(_, factor)| factor))
    }

    /// Whether the last coefficient is negative: this tells an expression from its negation.
    #[inline]
    pub fn descends(&self) -> bool {
        self.terms.last().is_some_and(|(_, factor)| factor.is_negative())
    }

    /// Orders expressions so that those whose terms are equal or opposite compare equal.
    #[inline]
    pub fn compare_direction(&self, other: &Self) -> Ordering {
        let (own, other) = (self.terms(), other.terms());
        let (Some((a, x)), Some((b, y))) = (own.last(), other.last()) else {
            return own.len().cmp(&other.len());
        };
        a.cmp(b).then_with(|| {
            let flips = [x.is_negative(), y.is_negative()];
            for (at, ((a, x), (b, y))) in own.iter().rev().zip(other.iter().rev()).enumerate() {
                if at > 0 && a != b {
                    return a.cmp(b);
                }
                let order = x.compare_flipped(y, flips);
                if order.is_ne() {
                    return order;
                }
            }
            own.len().cmp(&other.len())
        })
    }

    /// Whether the two differ by a constant.
    pub fn is_parallel_to(&self, other: &Self) -> bool {
        self.terms == other.terms
    }

    pub fn without(&self, var: &Var) -> Self {
        self.map_terms(|own, factor| if own == var { Int::ZERO } else { factor.clone() })
    }

    pub fn with_constant(self, constant: Int) -> Self {
        Self { constant, ..self }
    }

    /// Replaces each coefficient and keeps the constant.
    pub fn map_terms(&self, change: impl Fn(&Var, &Int) -> Int) -> Self {
        let changed = self.terms.iter().map(|(var, factor)| (var, change(var, factor)));
        let kept = changed.filter(|(_, factor)| !factor.is_zero());
        let terms = kept.map(|(var, factor)| (var.clone(), factor)).collect();
        Self { terms, constant: self.constant.clone() }
    }

    /// Replaces each coefficient and the constant.
    pub fn map_numbers(&self, change: impl Fn(&Int) -> Int) -> Self {
        self.map_terms(|_, factor| change(factor)).with_constant(change(&self.constant))
    }

    pub fn add_term(&mut self, var: &Var, factor: Int) {
        match self.terms.binary_search_by(|(own, _)| own.cmp(var)) {
            Ok(at) => {
                self.terms[at].1 = factor + &self.terms[at].1;
                if self.terms[at].1.is_zero() {
                    self.terms.remove(at);
                }
            }
            Err(_) if factor.is_zero() => {}
            Err(at) => self.terms.insert(at, (var.clone(), factor)),
        }
    }

    /// `self + scale * other`.
    pub fn add_scaled(mut self, scale: &Int, other: &Self) -> Self {
        for (var, factor) in &other.terms {
            self.add_term(var, scale * factor);
        }
        self.constant = scale * &other.constant + &self.constant;
        self
    }

    /// A positive multiple of `self` plus the multiple of `other` that cancels `var`.
    pub fn cancel(&self, var: &Var, other: &Self) -> Self {
        let (Some(own), Some(pivot)) = (self.coefficient(var), other.coefficient(var)) else {
            return self.clone();
        };
        (self.clone() * &pivot.abs()).add_scaled(&own.negated_if(pivot.is_positive()), other)
    }

    /// Replaces all at once the variables that `value_of` knows, inside floors too.
    pub fn substitute(&self, value_of: &impl Fn(&Var) -> Option<Linear>) -> Self {
        self.substituted(value_of).unwrap_or_else(|| self.clone())
    }

    pub fn replace(&self, var: &Var, value: &Self) -> Self {
        self.substitute(&|other| (other == var).then(|| value.clone()))
    }

    /// As [`Self::substitute`], but `None` if there is nothing to replace.
    pub fn substituted(&self, value_of: &impl Fn(&Var) -> Option<Linear>) -> Option<Self> {
        let mut result: Option<Self> = None;
        for (at, (var, factor)) in self.terms.iter().enumerate() {
            let value = value_of(var).or_else(|| {
                let floor = var.as_floor()?;
                Some(floor.dividend.substituted(value_of)?.floor_div(&floor.divisor))
            });
            match (value, &mut result) {
                (None, None) => {}
                (None, Some(sum)) => sum.add_term(var, factor.clone()),
                (Some(value), _) => {
                    let sum = result.take().unwrap_or_else(|| Self {
                        terms: self.terms[..at].into(),
                        constant: self.constant.clone(),
                    });
                    result = Some(sum.add_scaled(factor, &value));
                }
            }
        }
        result
    }

    /// `floor(self / divisor)`, spelt so that the usual equal quotients share one floor.
    ///
    /// That floor is in lowest terms, has no whole part, is not directly nested in another, and
    /// has the same dividend for `floor(e / d)` as for `ceil(-e / d)`.
    pub fn floor_div(&self, divisor: &Int) -> Self {
        let whole = self
            .map_terms(|_, factor| factor.round_div(divisor))
            .with_constant(self.constant.floor_div(divisor));
        let rest = self.clone().add_scaled(&-divisor, &whole);
        if rest.terms.is_empty() { whole } else { whole + &rest.fractional_floor(divisor) }
    }

    fn fractional_floor(self, divisor: &Int) -> Self {
        let common = self.content().gcd(divisor);
        if !common.is_unit() {
            let reduced = self.map_numbers(|number| number.floor_div(&common));
            return reduced.floor_div(&divisor.floor_div(&common));
        }
        let signed = self.terms.iter().rev().find(|(_, factor)| factor * 2 != *divisor);
        if signed.is_some_and(|(_, factor)| factor.is_negative()) {
            return -(-self).ceil_div(divisor);
        }
        if let Some((var, inner, _)) = self.floors().find(|(_, _, factor)| **factor == Int::ONE) {
            let dividend = self.without(var) * &inner.divisor + &inner.dividend;
            return dividend.floor_div(&(divisor * &inner.divisor));
        }
        Self::var(Var::Floor(Arc::new(Floor { dividend: self, divisor: divisor.clone() })))
    }

    pub fn ceil_div(&self, divisor: &Int) -> Self {
        (self.clone() + (divisor - 1)).floor_div(divisor)
    }

    pub fn modulo(&self, divisor: &Int) -> Self {
        self.clone().add_scaled(&-divisor, &self.floor_div(divisor))
    }

    /// The tightest integer bound on `var` that `self >= 0` gives: a lower one if its coefficient
    /// is positive. If `self = 0`, this is the value of `var`.
    pub fn bound_on(&self, var: &Var) -> Self {
        let factor = self.coefficient(var).expect("a bound mentions its variable");
        let rest = self.without(var);
        let quotient = if factor.is_unit() { rest } else { rest.floor_div(&factor.abs()) };
        if factor.is_positive() { -quotient } else { quotient }
    }

    pub fn evaluate(&self, value_of: &impl Fn(&Var) -> Result<Int>) -> Result<Int> {
        let mut sum = self.constant.clone();
        for (var, factor) in &self.terms {
            let value = match var.as_floor() {
                Some(floor) => floor.dividend.evaluate(value_of)?.floor_div(&floor.divisor),
                None => value_of(var)?,
            };
            sum.add_product(factor, &value);
        }
        Ok(sum)
    }

    pub fn to_affine(&self) -> Result<Affine<Dim>> {
        let mut sum = Affine::constant(self.constant.to_i64()?);
        for (var, factor) in &self.terms {
            let term = match var {
                Var::Param(id) => Affine::var(Dim::Param(id.clone())),
                Var::In(position) => Affine::var(Dim::In(*position)),
                Var::Out(position) => Affine::var(Dim::Out(*position)),
                Var::Floor(floor) => floor.dividend.to_affine()?.floor_div(floor.divisor.to_i64()?),
                Var::Local(_) => unreachable!("a local variable outlived its operation"),
            };
            sum = sum + term * factor.to_i64()?;
        }
        Ok(sum)
    }
}

impl From<&Affine<Dim>> for Linear {
    fn from(affine: &Affine<Dim>) -> Self {
        let mut sum = Self::constant(affine.constant_term().into());
        for (term, factor) in affine.terms() {
            match term {
                Term::Var(dim) => sum.add_term(&dim.into(), Int::from(*factor)),
                Term::Floor(dividend, divisor) => {
                    let quotient = Self::from(&**dividend).floor_div(&Int::from(*divisor));
                    sum = sum.add_scaled(&Int::from(*factor), &quotient);
                }
            }
        }
        sum
    }
}

impl Add<&Linear> for Linear {
    type Output = Self;

    fn add(self, other: &Self) -> Self {
        self.add_scaled(&Int::ONE, other)
    }
}

impl Sub<&Linear> for Linear {
    type Output = Self;

    fn sub(self, other: &Self) -> Self {
        self.add_scaled(&Int::MINUS_ONE, other)
    }
}

impl<R: Into<Int>> Add<R> for Linear {
    type Output = Self;

    fn add(self, shift: R) -> Self {
        Self { constant: self.constant + shift, terms: self.terms }
    }
}

impl<R: Into<Int>> Sub<R> for Linear {
    type Output = Self;

    fn sub(self, shift: R) -> Self {
        self + -shift.into()
    }
}

impl Mul<&Int> for Linear {
    type Output = Self;

    fn mul(mut self, scale: &Int) -> Self {
        if scale.is_zero() {
            self.terms.clear();
        }
        for (_, factor) in &mut self.terms {
            *factor = scale * &*factor;
        }
        self.constant = self.constant * scale;
        self
    }
}

impl Neg for Linear {
    type Output = Self;

    fn neg(self) -> Self {
        self * &Int::MINUS_ONE
    }
}
