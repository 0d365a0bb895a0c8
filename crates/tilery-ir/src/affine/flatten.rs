//! Simplification in full, by flattening.
//!
//! An expression becomes a constant plus multiples of *atoms*: dimensions, symbols, and quotients
//! and products of such sums. `e mod c` is `e - c * (e floordiv c)` and `e ceildiv c` is
//! `(e + c - 1) floordiv c`, so that equal things cancel however they were written:
//! `d0 mod 4 + (d0 floordiv 4) * 4` is `d0`. Remainders are put back where they shorten the result.

use std::collections::{BTreeMap, HashMap};

use indexmap::IndexSet;

use super::AffineOperator::{self, Add, CeilDiv, FloorDiv, Mod, Mul};
use super::facts::gcd;
use super::{AffineExpr, AffineKind};

/// Larger products of sums are not multiplied out.
const MAX_PRODUCT_TERMS: usize = 64;
const MAX_FACTORS: usize = 8;

impl AffineExpr {
    /// An expression with the same values, in which like terms are gathered, inside divisions too.
    ///
    /// ```
    /// use tilery_ir::AffineExpr;
    /// let expr: AffineExpr = "(d1 - d0) + 2 * (d0 - d1 + 1) + d1 - 1".parse()?;
    /// assert_eq!(expr.simplify().to_string(), "d0 + 1");
    /// # Ok::<(), tilery_ir::AffineSyntaxError>(())
    /// ```
    pub fn simplify(self) -> Self {
        let mut flattener = Flattener::default();
        let sum = flattener.flatten(self);
        let simpler = flattener.rebuild(&sum);
        // Remainders of remainders can double in size at each level when they are spelt out.
        let limit = self.facts().size.saturating_mul(4).saturating_add(MAX_PRODUCT_TERMS);
        if simpler.facts().size > limit { self } else { simpler }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Atom {
    Dim(usize),
    Symbol(usize),
    /// A position in [`Flattener::locals`].
    Local(usize),
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Local {
    Floor(Sum, i64),
    /// Two or more factors, sorted.
    Product(Vec<Atom>),
    /// An operation that cannot be flattened, or would overflow.
    Opaque(AffineOperator, Sum, Sum),
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Sum {
    /// No coefficient is zero.
    terms: BTreeMap<Atom, i64>,
    constant: i64,
}

impl Sum {
    fn constant(constant: i64) -> Self {
        Self { terms: BTreeMap::new(), constant }
    }

    fn of(atom: Atom) -> Self {
        Self { terms: [(atom, 1)].into(), constant: 0 }
    }

    fn as_constant(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    /// The atom, if it is one atom plus a constant.
    fn only_atom(&self) -> Option<Atom> {
        let (&atom, &factor) = self.terms.first_key_value()?;
        (self.terms.len() == 1 && factor == 1).then_some(atom)
    }

    /// `self + scale * other`, unless it overflows.
    fn plus(mut self, scale: i64, other: &Self) -> Option<Self> {
        self.constant = self.constant.checked_add(other.constant.checked_mul(scale)?)?;
        for (&atom, factor) in &other.terms {
            let own = self.terms.remove(&atom).unwrap_or(0);
            let total = own.checked_add(factor.checked_mul(scale)?)?;
            self.terms.extend((total != 0).then_some((atom, total)));
        }
        Some(self)
    }
}

#[derive(Default)]
struct Flattener {
    locals: IndexSet<Local>,
    sums: HashMap<AffineExpr, Sum>,
    exprs: HashMap<usize, AffineExpr>,
}

impl Flattener {
    fn local(&mut self, local: Local) -> Sum {
        Sum::of(Atom::Local(self.locals.insert_full(local).0))
    }

    fn definition(&self, atom: Atom) -> Option<&Local> {
        if let Atom::Local(position) = atom { Some(&self.locals[position]) } else { None }
    }

    fn flatten(&mut self, expr: AffineExpr) -> Sum {
        let (operator, lhs, rhs) = match expr.kind() {
            AffineKind::Constant(value) => return Sum::constant(value),
            AffineKind::Dim(position) => return Sum::of(Atom::Dim(position)),
            AffineKind::Symbol(position) => return Sum::of(Atom::Symbol(position)),
            AffineKind::Binary(operator, lhs, rhs) => (operator, lhs, rhs),
        };
        if let Some(known) = self.sums.get(&expr) {
            return known.clone();
        }
        let (left, right) = (self.flatten(lhs), self.flatten(rhs));
        let sum = self.apply(operator, &left, &right);
        let sum = sum.unwrap_or_else(|| self.local(Local::Opaque(operator, left, right)));
        self.sums.insert(expr, sum.clone());
        sum
    }

    fn apply(&mut self, operator: AffineOperator, left: &Sum, right: &Sum) -> Option<Sum> {
        match (operator, right.as_constant()) {
            (Add, _) => left.clone().plus(1, right),
            (Mul, Some(factor)) => Sum::default().plus(factor, left),
            (Mul, None) => self.multiply(left, right),
            (_, None) => self.divide_by_atom(operator, left, right),
            (_, Some(..=0)) => None,
            (FloorDiv, Some(by)) => self.floor(left, by),
            (CeilDiv, Some(by)) => self.floor(&Sum::constant(by - 1).plus(1, left)?, by),
            (Mod, Some(by)) => left.clone().plus(-by, &self.floor(left, by)?),
        }
    }

    fn floor(&mut self, dividend: &Sum, by: i64) -> Option<Sum> {
        let mut whole = Sum::constant(dividend.constant.div_euclid(by));
        let (mut rest, mut common) = (Sum::constant(dividend.constant.rem_euclid(by)), by);
        for (&atom, &factor) in &dividend.terms {
            if factor % by == 0 {
                whole.terms.insert(atom, factor / by);
            } else {
                rest.terms.insert(atom, factor);
                common = gcd(common.unsigned_abs(), factor.unsigned_abs()) as i64;
            }
        }
        if rest.terms.is_empty() {
            return Some(whole);
        }
        rest.terms.values_mut().chain([&mut rest.constant]).for_each(|factor| *factor /= common);
        let quotient = match rest.only_atom().and_then(|atom| self.definition(atom)) {
            Some(Local::Floor(inner, first)) => {
                let inner = inner.clone().plus(*first, &Sum::constant(rest.constant))?;
                self.floor(&inner, first.checked_mul(by / common)?)?
            }
            _ => self.local(Local::Floor(rest, by / common)),
        };
        whole.plus(1, &quotient)
    }

    /// Each term as its factors and its coefficient. The constant has no factors.
    fn monomials(&self, sum: &Sum) -> Vec<(Vec<Atom>, i64)> {
        let factors = |atom| match self.definition(atom) {
            Some(Local::Product(factors)) => factors.clone(),
            _ => vec![atom],
        };
        let terms = sum.terms.iter().map(|(&atom, &coefficient)| (factors(atom), coefficient));
        terms.chain((sum.constant != 0).then(|| (Vec::new(), sum.constant))).collect()
    }

    fn product(&mut self, mut factors: Vec<Atom>) -> Option<Sum> {
        factors.sort();
        match factors[..] {
            [] => Some(Sum::constant(1)),
            [only] => Some(Sum::of(only)),
            _ => (factors.len() <= MAX_FACTORS).then(|| self.local(Local::Product(factors))),
        }
    }

    fn multiply(&mut self, left: &Sum, right: &Sum) -> Option<Sum> {
        let (left, right, mut sum) = (self.monomials(left), self.monomials(right), Sum::default());
        if left.len() * right.len() > MAX_PRODUCT_TERMS {
            return None;
        }
        for (first, a) in &left {
            for (second, b) in &right {
                sum =
                    sum.plus(a.checked_mul(*b)?, &self.product([&first[..], second].concat())?)?;
            }
        }
        Some(sum)
    }

    /// Takes the terms that have the divisor as a factor out of the division.
    fn divide_by_atom(&mut self, operator: AffineOperator, left: &Sum, by: &Sum) -> Option<Sum> {
        let divisor = by.only_atom().filter(|_| by.constant == 0)?;
        let (mut whole, mut rest) = (Sum::default(), Sum::default());
        for (mut factors, coefficient) in self.monomials(left) {
            match factors.iter().position(|&factor| factor == divisor) {
                Some(_) if operator == Mod => {}
                Some(position) => {
                    factors.remove(position);
                    whole = whole.plus(coefficient, &self.product(factors)?)?;
                }
                None => rest = rest.plus(coefficient, &self.product(factors)?)?,
            }
        }
        if rest == Sum::default() {
            return Some(whole);
        }
        whole.plus(1, &self.local(Local::Opaque(operator, rest, by.clone())))
    }

    fn rebuild(&mut self, sum: &Sum) -> AffineExpr {
        let (mut sum, mut remainders) = (sum.clone(), Vec::new());
        for atom in sum.terms.keys().rev().copied().collect::<Vec<_>>() {
            if let Some((rest, remainder)) = self.split_remainder(&sum, atom) {
                sum = rest;
                remainders.push(remainder);
            }
        }
        let terms: Vec<_> = sum.terms.iter().map(|(&atom, &by)| self.atom(atom) * by).collect();
        let terms = terms.into_iter().chain(remainders.into_iter().rev());
        terms.fold(AffineExpr::constant(0), |total, term| total + term) + sum.constant
    }

    /// The sum as a shorter one plus a multiple of the remainder that goes with `quotient`.
    fn split_remainder(&mut self, sum: &Sum, quotient: Atom) -> Option<(Sum, AffineExpr)> {
        let Local::Floor(dividend, by) = self.definition(quotient)?.clone() else { return None };
        let mut rest = sum.clone();
        let times = rest.terms.remove(&quotient).filter(|factor| factor % by == 0)? / by;
        let rest = rest.plus(times, &dividend)?;
        (rest.terms.len() + 1 < sum.terms.len())
            .then(|| (rest, self.rebuild(&dividend) % by * -times))
    }

    fn atom(&mut self, atom: Atom) -> AffineExpr {
        let position = match atom {
            Atom::Dim(position) => return AffineExpr::dim(position),
            Atom::Symbol(position) => return AffineExpr::symbol(position),
            Atom::Local(position) => position,
        };
        if let Some(&known) = self.exprs.get(&position) {
            return known;
        }
        let expr = match self.locals[position].clone() {
            Local::Floor(dividend, by) if dividend.constant == by - 1 => {
                self.rebuild(&Sum { constant: 0, ..dividend }).ceil_div(by)
            }
            Local::Floor(dividend, by) => self.rebuild(&dividend).floor_div(by),
            Local::Product(factors) => factors
                .into_iter()
                .fold(1.into(), |product: AffineExpr, it| product * self.atom(it)),
            Local::Opaque(operator, left, right) => {
                AffineExpr::binary(operator, self.rebuild(&left), self.rebuild(&right))
            }
        };
        self.exprs.insert(position, expr);
        expr
    }
}
