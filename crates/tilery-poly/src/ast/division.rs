//! The cheapest spelling of a floor, given what is known of its dividend.
//!
//! C's `/` and `%` round down only for a dividend that is not negative, but there is a choice of
//! dividends. If `e` and `f` are congruent modulo `d`, then `floor(e/d) - floor(f/d)` is affine;
//! and `floor(e/d)` is `-1 - floor((-e-1)/d)`. Finally `d*floor(f/d)` is `f - f % d`, which often
//! cancels the rest of the sum. Under `j >= i`, `(j + 3i) mod 4` so becomes `(j - i) % 4`.

use super::BinaryOp;
use super::context::Context;
use crate::Result;
use crate::formula::Constraint;
use crate::int::Int;
use crate::linear::{Floor, Linear, Var};

/// The operations that it takes to correct a truncated quotient of unknown sign.
const ROUNDING_COST: usize = 2;

/// How much a dividend may grow to become non-negative. More would rest on the range of a
/// parameter's type, and overflow it.
const LARGEST_SHIFT: i64 = 1 << 15;

/// `rest + factor * (dividend op divisor)`.
pub(super) struct Spelling {
    pub rest: Linear,
    pub factor: Int,
    pub dividend: Linear,
    pub op: BinaryOp,
}

impl Spelling {
    /// Roughly the number of operations, and then what breaks ties.
    fn cost(&self) -> (usize, bool, bool, Int) {
        let is_floored = self.op == BinaryOp::FloorDiv;
        let is_negated =
            self.factor.is_negative() && self.rest.as_constant().is_some_and(Int::is_zero);
        let extras = [is_negated, !self.factor.is_unit(), lacks_positive_part(&self.dividend)];
        let total = operations(&self.rest)
            + operations(&self.dividend)
            + extras.into_iter().map(usize::from).sum::<usize>()
            + if is_floored { ROUNDING_COST } else { 0 };
        let is_subtracted = self.factor.is_negative() && self.op != BinaryOp::Rem;
        (total, is_floored, is_subtracted, self.dividend.constant.abs())
    }
}

fn operations(expr: &Linear) -> usize {
    let products = expr.terms().iter().filter(|(_, factor)| !factor.is_unit()).count();
    expr.terms().len() + 2 * products + usize::from(!expr.constant.is_zero())
}

fn lacks_positive_part(expr: &Linear) -> bool {
    !expr.constant.is_positive() && expr.terms().iter().all(|(_, factor)| factor.is_negative())
}

/// `rest + factor * floor(dividend / divisor)`.
#[derive(Clone)]
struct Quotient<'a> {
    rest: Linear,
    factor: Int,
    dividend: Linear,
    divisor: &'a Int,
}

impl Quotient<'_> {
    fn mirrored(&self) -> Self {
        Self {
            rest: self.rest.clone() - self.factor.clone(),
            factor: -&self.factor,
            dividend: -self.dividend.clone() - 1,
            divisor: self.divisor,
        }
    }

    /// The same value over a congruent dividend.
    fn over(&self, dividend: Linear) -> Self {
        let whole = (self.dividend.clone() - &dividend).map_numbers(|n| n.floor_div(self.divisor));
        Self { rest: self.rest.clone().add_scaled(&self.factor, &whole), dividend, ..self.clone() }
    }

    /// The dividend with as much of the rest moved into it as needs no new term there.
    fn absorbing(&self) -> Linear {
        if !self.factor.is_unit() {
            return self.dividend.clone();
        }
        let is_shared = |var: &Var| self.dividend.coefficient(var).is_some();
        let moved = self
            .rest
            .map_terms(|var, factor| if is_shared(var) { factor.clone() } else { Int::ZERO });
        self.dividend.clone().add_scaled(&(&self.factor * self.divisor), &moved)
    }

    fn spelt(self, op: BinaryOp) -> Spelling {
        Spelling { rest: self.rest, factor: self.factor, dividend: self.dividend, op }
    }

    fn as_remainder(&self) -> Option<Spelling> {
        let multiple = self
            .factor
            .is_multiple_of(self.divisor)
            .then(|| self.factor.floor_div(self.divisor))?;
        let rest = self.rest.clone().add_scaled(&multiple, &self.dividend);
        Some(Spelling {
            rest,
            factor: -multiple,
            dividend: self.dividend.clone(),
            op: BinaryOp::Rem,
        })
    }
}

impl Context {
    /// Spells `rest + factor * floor`. Any floor that this adds to the rest is nested in `floor`.
    pub fn spell(&self, rest: Linear, factor: Int, floor: &Floor) -> Result<Spelling> {
        let given =
            Quotient { rest, factor, dividend: floor.dividend.clone(), divisor: &floor.divisor };
        let mut spellings = Vec::new();
        if let Some(remainder) = self.fixed_remainder(floor)? {
            let exact = Quotient { dividend: given.dividend.clone() - remainder, ..given.clone() };
            spellings.push(exact.over(exact.absorbing()).spelt(BinaryOp::Div));
            let (factor, dividend) = (-&exact.factor, -exact.dividend.clone());
            spellings.push(Quotient { factor, dividend, ..exact.clone() }.spelt(BinaryOp::Div));
            spellings.push(exact.spelt(BinaryOp::Div));
        }
        for quotient in [given.clone(), given.mirrored()] {
            for dividend in self.non_negative_dividends(&quotient)? {
                let truncating = quotient.over(dividend);
                spellings.extend(truncating.as_remainder());
                spellings.push(truncating.spelt(BinaryOp::Div));
            }
            spellings.push(quotient.over(quotient.absorbing()).spelt(BinaryOp::FloorDiv));
            spellings.push(quotient.spelt(BinaryOp::FloorDiv));
        }
        Ok(spellings
            .into_iter()
            .min_by_key(Spelling::cost)
            .expect("a floor division always serves"))
    }

    /// An equal expression without the floors, at any depth, that need no division here.
    pub fn reduced(&self, expr: &Linear) -> Result<Linear> {
        let mut plain = expr.clone();
        for (var, floor, factor) in expr.floors() {
            let dividend = self.reduced(&floor.dividend)?;
            let product = if dividend == floor.dividend {
                self.undivided(factor, floor)?
            } else {
                Some(self.reduced(&(dividend.floor_div(&floor.divisor) * factor))?)
            };
            if let Some(product) = product {
                plain.add_term(var, -factor);
                plain = plain + &product;
            }
        }
        Ok(plain)
    }

    /// `factor * floor` with no division, if the quotient or the remainder is known here.
    fn undivided(&self, factor: &Int, floor: &Floor) -> Result<Option<Linear>> {
        let Floor { dividend, divisor } = floor;
        if factor.is_multiple_of(divisor)
            && let Some(remainder) = self.fixed_remainder(floor)?
        {
            return Ok(Some((dividend.clone() - remainder) * &factor.floor_div(divisor)));
        }
        if self.plainly_lacks_minimum(&-dividend.clone()) {
            return Ok(None);
        }
        let Some(least) = self.least(dividend)? else { return Ok(None) };
        let quotient = least.floor_div(divisor);
        let room = -dividend.clone() + ((&quotient + 1) * divisor - 1);
        Ok(self.proves(&room)?.then(|| Linear::constant(factor * quotient)))
    }

    /// The remainder of a floor, if a stride or a guard has fixed it.
    fn fixed_remainder(&self, floor: &Floor) -> Result<Option<Int>> {
        let bears_on = |fact: &Constraint| {
            floor.dividend.mentions(&|var| fact.expr.mentions(&|own| own == var))
        };
        if !self.facts().any(|fact| fact.is_equality && bears_on(fact)) {
            return Ok(None);
        }
        self.only_value(&floor.dividend.modulo(&floor.divisor))
    }

    fn non_negative_dividends(&self, quotient: &Quotient) -> Result<Vec<Linear>> {
        let (residue, divisor) =
            (quotient.dividend.constant.modulo(quotient.divisor), quotient.divisor);
        let mut dividends = Vec::new();
        for direction in self.congruent_directions(quotient) {
            let Some(least) = self.least(&direction)? else { continue };
            let lowest = (-least - &residue).ceil_div(divisor) * divisor + &residue;
            if &lowest - &quotient.dividend.constant > divisor + LARGEST_SHIFT {
                continue;
            }
            for wanted in [residue.clone(), &residue - divisor, quotient.absorbing().constant] {
                dividends.push(direction.clone().with_constant(wanted.max(lowest.clone())));
            }
        }
        Ok(dividends)
    }

    /// Sums of terms, congruent to those of the dividend, that may have a lower bound.
    fn congruent_directions(&self, quotient: &Quotient) -> Vec<Linear> {
        let (dividend, divisor) = (&quotient.dividend, quotient.divisor);
        let sides: Vec<_> = self.facts().flat_map(|fact| fact.sides()).collect();
        let signed_by_facts = dividend.map_terms(|var, factor| {
            let stated = || {
                sides.iter().filter_map(|side| side.terms().last().filter(|(own, _)| own == var))
            };
            let is_capped =
                stated().next().is_some() && stated().all(|(_, sign)| sign.is_negative());
            factor.modulo(divisor) - if is_capped { divisor.clone() } else { Int::ZERO }
        });
        let is_congruent = |side: &&Linear| {
            side.floors().all(|(var, _, _)| dividend.coefficient(var).is_some())
                && ((*side).clone() - dividend).content().is_multiple_of(divisor)
        };
        let sum_of_facts = with_partial_facts(signed_by_facts.clone(), &sides, divisor);
        let own = [dividend.clone(), quotient.absorbing(), signed_by_facts, sum_of_facts];
        let all = own.iter().chain(sides.iter().filter(is_congruent));
        let mut directions: Vec<_> = all.map(|sum| sum.clone().with_constant(Int::ZERO)).collect();
        directions.sort();
        directions.dedup();
        directions
    }
}

/// Replaces groups of terms by multiples of facts that are congruent to them. Under `j >= i` and
/// `k >= 0`, `3i + j + 2k` modulo 4 becomes `(j - i) + 2k`.
fn with_partial_facts(mut rest: Linear, facts: &[Linear], divisor: &Int) -> Linear {
    let mut sum = Linear::constant(Int::ZERO);
    for fact in facts.iter().filter(|fact| fact.terms().len() > 1) {
        let pivot = fact.terms().iter().find(|(_, factor)| factor.gcd(divisor).is_unit());
        let Some((wanted, own)) = pivot.and_then(|(var, own)| Some((rest.coefficient(var)?, own)))
        else {
            continue;
        };
        let multiple = (wanted * own.inverse_modulo(divisor)).modulo(divisor);
        let matches = |(var, factor): &(Var, Int)| {
            rest.coefficient(var)
                .is_some_and(|wanted| (&multiple * factor - wanted).is_multiple_of(divisor))
        };
        if fact.terms().iter().all(matches) {
            sum = sum.add_scaled(&multiple, fact);
            rest = fact.terms().iter().fold(rest, |rest, (var, _)| rest.without(var));
        }
    }
    sum + &rest
}
