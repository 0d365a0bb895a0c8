//! Constraints that hold together, simplified as far as inspection allows.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::sync::Arc;

use smallvec::SmallVec;

use super::known::Known;
use super::side::Side;
use super::tidy::insert;
use super::witness::Witness;
use super::{Constraint, tidy, try_all};
use crate::Result;
use crate::budget::{TIDYING_EFFORT, charge, spend};
use crate::int::Int;
use crate::linear::{Linear, Var};
use crate::solver::Solver;

/// The most terms that an equality may have and still be substituted. Without a limit, a chain of
/// remainders would double in size at each link.
const LARGEST_DEFINITION: usize = 48;

/// Normal constraints, sorted by direction, with one equality or at most two inequalities in each
/// direction. A variable that a short equality defines from earlier ones occurs nowhere else.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Conjunction(Arc<Vec<Constraint>>, Known);

impl Conjunction {
    /// `None` if the constraints plainly contradict each other. `Some` may still be empty.
    pub fn new(constraints: impl IntoIterator<Item = Constraint>) -> Option<Self> {
        Self::from_tidy(tidy(constraints).ok()?)
    }

    fn from_tidy(mut constraints: Vec<Constraint>) -> Option<Self> {
        while propagate_equalities(&mut constraints) {
            constraints = tidy(constraints).ok()?;
        }
        charge(constraints.iter().map(|it| 6 + 2 * it.expr.terms().len()).sum());
        Some(Self(Arc::new(constraints), Known::Nothing))
    }

    pub fn constraints(&self) -> &[Constraint] {
        &self.0
    }

    pub fn into_constraints(self) -> Vec<Constraint> {
        Arc::unwrap_or_clone(self.0)
    }

    pub fn and(&self, more: impl IntoIterator<Item = Constraint>) -> Option<Self> {
        let mut all = Cow::Borrowed(self.constraints());
        for constraint in more {
            charge(1 + all.len() / 4);
            constraint.normalize(&mut |new| insert(&mut all, 0, Cow::Owned(new)).map(drop)).ok()?;
        }
        self.changed_to(all)
    }

    /// As [`Self::and`], in one pass over both.
    pub fn meet(&self, other: &Self) -> Option<Self> {
        charge(other.0.len());
        let (mut all, mut at) = (Cow::Borrowed(self.constraints()), 0);
        for constraint in other.constraints() {
            at = insert(&mut all, at, Cow::Borrowed(constraint)).ok()?;
        }
        self.changed_to(all)
    }

    fn changed_to(&self, constraints: Cow<[Constraint]>) -> Option<Self> {
        match constraints {
            Cow::Borrowed(_) => Some(self.clone()),
            Cow::Owned(constraints) => Self::from_tidy(constraints),
        }
    }

    /// Its sides and those of `other` in order, with those that differ by a constant paired up.
    #[inline]
    pub(super) fn paired_sides<'a>(
        &'a self,
        other: &'a Self,
    ) -> impl Iterator<Item = [Option<Side<'a>>; 2]> {
        let (mut own, mut other) = (Side::all(&self.0).peekable(), Side::all(&other.0).peekable());
        std::iter::from_fn(move || {
            let order = match (own.peek(), other.peek()) {
                (Some(a), Some(b)) => a.compare(b),
                (None, None) => return None,
                _ => Ordering::Equal,
            };
            Some([own.next_if(|_| order.is_le()), other.next_if(|_| order.is_ge())])
        })
    }

    /// The sides of `other` that none of its own implies by itself.
    pub(super) fn unstated<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = Side<'a>> {
        charge((self.0.len() + other.0.len()) / 2);
        self.paired_sides(other).filter_map(|[own, other]| {
            other.filter(|side| own.is_none_or(|own| own.constant > side.constant))
        })
    }

    pub fn substitute(&self, value_of: &impl Fn(&Var) -> Option<Linear>) -> Option<Self> {
        Self::new(self.0.iter().map(|constraint| constraint.substitute(value_of)))
    }

    /// The same within `context`, without the variables that the equalities of `context` define.
    pub fn modulo_equalities(&self, context: &Self) -> Option<Self> {
        let mut definitions = context.0.iter().filter_map(|it| Some((defined_variable(it)?, it)));
        definitions.try_fold(self.clone(), |piece, (var, definition)| {
            piece.substitute(&|other| (other == var).then(|| definition.expr.bound_on(var)))
        })
    }

    /// Every expression that a constraint says is non-negative.
    pub fn sides(&self) -> impl Iterator<Item = Linear> {
        self.0.iter().flat_map(Constraint::sides)
    }

    pub fn solver(&self) -> Solver {
        Solver::new(self.constraints())
    }

    pub(super) fn witness(&self) -> Option<Witness> {
        Witness::guess(Side::all(&self.0))
    }

    pub fn is_empty(&self) -> Result<bool> {
        spend(1)?;
        Ok(!self.is_known_inhabited()
            && self.witness().is_none()
            && !self.solver().is_feasible()?)
    }

    pub(super) fn is_known_inhabited(&self) -> bool {
        !matches!(self.1, Known::Nothing)
    }

    /// Remembers that it has a point, if one is easy to guess.
    pub fn note_a_point(&mut self) {
        if !self.is_known_inhabited() && self.witness().is_some() {
            self.1 = Known::Inhabited;
        }
    }

    /// The part that satisfies `more`, unless it is empty.
    pub fn overlap(&self, more: &[Constraint]) -> Result<Option<Self>> {
        Self::unless_empty(self.and(more.iter().cloned()))
    }

    /// The points common to both, unless there are none.
    pub fn intersect(&self, other: &Self) -> Result<Option<Self>> {
        Self::unless_empty(self.meet(other))
    }

    fn unless_empty(piece: Option<Self>) -> Result<Option<Self>> {
        spend(1)?;
        Ok(match piece {
            Some(piece) if piece.is_known_inhabited() => Some(piece),
            Some(piece) if !piece.is_empty()? => Some(Self(piece.0, Known::Inhabited)),
            _ => None,
        })
    }

    pub fn holds(&self, value_of: &impl Fn(&Var) -> Result<Int>) -> Result<bool> {
        try_all(self.constraints(), |Constraint { expr, is_equality }| {
            let value = expr.evaluate(value_of)?;
            Ok(value.is_zero() || (!is_equality && value.is_positive()))
        })
    }

    pub fn is_subset(&self, other: &Self) -> Result<bool> {
        let (mut witness, mut solver) = (None, None);
        try_all(self.unstated(other), |side| {
            spend(1)?;
            let value = witness
                .get_or_insert_with(|| self.witness())
                .as_ref()
                .and_then(|it| it.value(&side));
            Ok(value.is_none_or(|value| value >= 0)
                && solver
                    .get_or_insert_with(|| self.solver())
                    .proves_non_negative(&side.to_linear())?)
        })
    }

    /// The constraints that are needed where the assumptions of `context` hold.
    pub fn gist(&self, context: &mut Solver) -> Result<Self> {
        Ok(self.only(&context.needed(TIDYING_EFFORT, &self.0, |_| false)?))
    }

    /// As [`Self::irredundant`], or `None` if it is empty.
    pub(super) fn reduced(&self) -> Result<Option<Self>> {
        if matches!(self.1, Known::Irredundant) {
            return Ok(Some(self.clone()));
        }
        if self.is_empty()? {
            return Ok(None);
        }
        Ok(Some(Self(self.irredundant()?.0, Known::Irredundant)))
    }

    /// The same points, of which there must be some, without the constraints that others imply.
    pub fn irredundant(&self) -> Result<Self> {
        let known = self.plainly_needed();
        if known.count_ones() as usize == self.0.len() {
            return Ok(self.clone());
        }
        Ok(self.only(
            &Solver::default()
                .needed(TIDYING_EFFORT, &self.0, |at| at < 64 && known >> at & 1 == 1)?,
        ))
    }

    /// A bit for each constraint that alone stops some variable from rising, or from falling.
    fn sole_bounds(&self) -> u64 {
        let mut bounds: SmallVec<[(&Var, [u64; 2]); 8]> = SmallVec::new();
        for (at, Constraint { expr, is_equality }) in self.0.iter().enumerate() {
            for (var, factor) in expr.terms() {
                if var.as_floor().is_some() {
                    return 0;
                }
                let place = bounds.iter().rposition(|(own, _)| *own == var).unwrap_or_else(|| {
                    bounds.push((var, [0; 2]));
                    bounds.len() - 1
                });
                let (users, side) = (&mut bounds[place].1, usize::from(factor.is_negative()));
                users[side] |= 1 << at;
                users[1 - side] |= u64::from(*is_equality) << at;
            }
        }
        charge(self.0.len() * bounds.len() / 8);
        let users = bounds.iter().flat_map(|(_, users)| users);
        users.filter(|users| users.is_power_of_two()).fold(0, |all, sole| all | sole)
    }

    /// A bit for each constraint that is a sole bound, or that a guessed point alone breaks.
    fn plainly_needed(&self) -> u64 {
        if self.0.len() > 32 {
            return 0;
        }
        let sides: SmallVec<[_; 16]> = Side::all(&self.0).collect();
        let (mut bits, mut first) = (self.sole_bounds(), 0);
        for (at, constraint) in self.0.iter().enumerate() {
            let end = first + 1 + usize::from(constraint.is_equality);
            let is_needed = bits >> at & 1 == 1
                || sides[first..end].iter().any(|side| {
                    let broken = side.complement();
                    let changed = sides[..first].iter().chain([&broken]).chain(&sides[end..]);
                    Witness::guess(changed.cloned()).is_some()
                });
            (bits, first) = (bits | u64::from(is_needed) << at, end);
        }
        bits
    }

    fn only(&self, kept: &[bool]) -> Self {
        if !kept.contains(&false) {
            return self.clone();
        }
        let kept = self.0.iter().zip(kept).filter(|(_, is_kept)| **is_kept);
        Self(Arc::new(kept.map(|(constraint, _)| constraint.clone()).collect()), Known::Nothing)
    }
}

/// Substitutes the variables that equalities define, and says whether anything changed.
fn propagate_equalities(constraints: &mut [Constraint]) -> bool {
    let mut changed = false;
    for at in 0..constraints.len() {
        let Some(var) = defined_variable(&constraints[at]).cloned() else { continue };
        let uses = |other: usize| other != at && constraints[other].expr.mentions(&|it| *it == var);
        charge(constraints.len() / 8);
        if !(0..constraints.len()).any(uses) {
            continue;
        }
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
