//! Exact questions about the integer points of a conjunction: feasibility, implication, optima.
//!
//! The [`simplex`] tableau answers over the rationals. That settles the question when the answer
//! is "no point", or when the point is integral, as it always is for boxes and their skews. The
//! rest goes to a [`search`].

mod cuts;
mod omega;
mod rows;
mod search;
mod simplex;

use std::ops::Range;

pub(crate) use cuts::{Optimum, Program};
pub(crate) use omega::{dark_margin, splinter_count};
use simplex::{Bounds, LOWER, Reach, Tableau, UPPER, Unknown, is_past};

use crate::Result;
use crate::budget::{TIDYING_EFFORT, attempt, charge, spend};
use crate::formula::{Constraint, try_all};
use crate::int::Int;
use crate::linear::{Linear, Var};

/// Assumptions, translated once so that many questions can share them.
#[derive(Clone, Default)]
pub(crate) struct Solver {
    tableau: Tableau,
    variables: Vec<(Var, Unknown)>,
    /// Sums of several variables, with coprime coefficients of which the last is positive.
    forms: Vec<(Range<usize>, Unknown)>,
    terms: Vec<(Unknown, Int)>,
    /// The bounds to put back as assumptions end.
    trail: Vec<(Unknown, usize, Option<Int>)>,
    /// How many calls of [`Self::assuming`] are under way.
    depth: usize,
    /// Whether the assumptions have an integer point, if that is known.
    is_feasible: Option<bool>,
}

/// A constraint as bounds on one unknown, or its truth if it has no variables.
enum Limit {
    Known(bool),
    On(Unknown, Bounds),
}

impl Solver {
    pub fn new<'a>(assumptions: impl IntoIterator<Item = &'a Constraint>) -> Self {
        let mut solver = Self::default();
        assumptions.into_iter().for_each(|constraint| solver.assume(constraint));
        solver
    }

    pub fn assume(&mut self, constraint: &Constraint) {
        let limit = self.limit(&constraint.expr, constraint.is_equality);
        self.impose(&limit);
    }

    /// Runs `ask` under more assumptions. Those that `ask` itself makes end with it too.
    pub fn assuming<'a, T>(
        &mut self,
        more: impl IntoIterator<Item = &'a Constraint>,
        ask: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let (unknowns, changes, was_feasible) =
            (self.tableau.len(), self.trail.len(), self.is_feasible);
        self.depth += 1;
        more.into_iter().for_each(|constraint| self.assume(constraint));
        let answer = ask(self);
        self.depth -= 1;
        self.retract(changes);
        while self.tableau.len() > unknowns {
            self.tableau.pop();
            let gone = self.tableau.len();
            self.variables.pop_if(|(_, unknown)| *unknown == gone);
            if let Some((span, _)) = self.forms.pop_if(|(_, unknown)| *unknown == gone) {
                self.terms.truncate(span.start);
            }
        }
        self.is_feasible = was_feasible.or(self.is_feasible.filter(|&found| found));
        answer
    }

    pub fn is_feasible(&mut self) -> Result<bool> {
        if let Some(known) = self.is_feasible {
            return Ok(known);
        }
        spend(1)?;
        let answer = self.tableau.settle()? && (self.tableau.is_integral() || self.search()?);
        self.is_feasible = Some(answer);
        Ok(answer)
    }

    /// Whether some point satisfies both the assumptions and `more`.
    pub fn admits(&mut self, more: &[Constraint]) -> Result<bool> {
        self.assuming([], |solver| {
            for constraint in more {
                solver.assume(constraint);
                if solver.is_feasible == Some(false) {
                    break;
                }
            }
            solver.is_feasible()
        })
    }

    pub fn proves_non_negative(&mut self, expr: &Linear) -> Result<bool> {
        self.ask_about(expr, false, Self::implies)
    }

    /// Drops, last first, each constraint that the assumptions and the remaining ones imply, unless
    /// that is very hard to tell.
    pub fn irredundant(&mut self, constraints: Vec<Constraint>) -> Result<Vec<Constraint>> {
        self.irredundant_within(TIDYING_EFFORT, constraints)
    }

    /// As [`Self::irredundant`], with `effort` operations for the test of each constraint.
    pub fn irredundant_within(
        &mut self,
        effort: u64,
        mut constraints: Vec<Constraint>,
    ) -> Result<Vec<Constraint>> {
        let mut needed = self.needed(effort, &constraints, |_| false)?.into_iter();
        constraints.retain(|_| needed.next() == Some(true));
        Ok(constraints)
    }

    /// For each constraint, whether [`Self::irredundant_within`] keeps it, or `is_kept` says to.
    pub fn needed(
        &mut self,
        effort: u64,
        constraints: &[Constraint],
        is_kept: impl Fn(usize) -> bool,
    ) -> Result<Vec<bool>> {
        self.assuming([], |solver| {
            let (mut needed, mut open) = (vec![true; constraints.len()], Vec::new());
            for (at, constraint) in constraints.iter().enumerate() {
                let limit = solver.limit(&constraint.expr, constraint.is_equality);
                if is_kept(at) { solver.impose(&limit) } else { open.push((at, limit)) }
            }
            solver.sift(effort, &open, &mut needed).map(|()| needed)
        })
    }

    /// Decides some limits, given that all the other needed ones are imposed. Halving imposes each
    /// only a logarithmic number of times.
    fn sift(&mut self, effort: u64, limits: &[(usize, Limit)], needed: &mut [bool]) -> Result<()> {
        if limits.len() <= 1 {
            for (at, limit) in limits {
                needed[*at] = attempt(effort, || self.implies(limit))? != Some(true);
            }
            return Ok(());
        }
        let (early, late) = limits.split_at(limits.len() / 2);
        for (held, tested) in [(early, late), (late, early)] {
            self.assuming([], |solver| {
                held.iter()
                    .filter(|(at, _)| needed[*at])
                    .for_each(|(_, limit)| solver.impose(limit));
                solver.sift(effort, tested, needed)
            })?;
        }
        Ok(())
    }

    /// The least value of `objective`, or `None` if it has none. The assumptions must be feasible.
    pub fn minimum(&mut self, objective: &Linear) -> Result<Option<Int>> {
        self.assuming([], |solver| {
            let Some((unknown, scale)) = solver.direction(objective) else {
                return Ok(Some(objective.constant.clone()));
            };
            let side = if scale.is_negative() { UPPER } else { LOWER };
            Ok(solver.extreme(unknown, side)?.map(|value| value * scale + &objective.constant))
        })
    }

    /// The greatest value of `objective`, as for [`Self::minimum`].
    pub fn maximum(&mut self, objective: &Linear) -> Result<Option<Int>> {
        Ok(self.minimum(&-objective.clone())?.map(|least| -least))
    }

    /// Gallops inwards from the rational optimum until there is a point, then bisects.
    fn extreme(&mut self, unknown: Unknown, side: usize) -> Result<Option<Int>> {
        self.tableau.settle()?;
        if let Reach::Unbounded = self.tableau.push_towards(unknown, side, None)? {
            return Ok(None);
        }
        let start = self.tableau.rounded(unknown, 1 - side);
        if self.tableau.is_integral() {
            return Ok(Some(start));
        }
        let inwards = |distance: &Int| &start + distance.negated_if(side == UPPER);
        let (mut too_near, mut enough) = (Int::MINUS_ONE, Int::ZERO);
        while !self.reaches(unknown, side, inwards(&enough))? {
            (too_near, enough) = (enough.clone(), enough * 2 + 1);
        }
        while &too_near + 1 < enough {
            let middle = (&too_near + &enough).floor_div(&Int::from(2));
            let is_enough = self.reaches(unknown, side, inwards(&middle))?;
            *(if is_enough { &mut enough } else { &mut too_near }) = middle;
        }
        Ok(Some(inwards(&enough)))
    }

    /// Whether an integer point has the unknown at `goal` or past it.
    fn reaches(&mut self, unknown: Unknown, side: usize, goal: Int) -> Result<bool> {
        self.assuming([], |solver| {
            solver.tighten(unknown, 1 - side, &goal);
            solver.is_feasible()
        })
    }

    fn ask_about<T>(
        &mut self,
        expr: &Linear,
        is_equality: bool,
        ask: impl FnOnce(&mut Self, &Limit) -> T,
    ) -> T {
        self.assuming([], |solver| {
            let limit = solver.limit(expr, is_equality);
            ask(solver, &limit)
        })
    }

    fn implies(&mut self, limit: &Limit) -> Result<bool> {
        match limit {
            Limit::Known(truth) => Ok(*truth || !self.is_feasible()?),
            Limit::On(unknown, bounds) => try_all(LOWER..=UPPER, |side| {
                bounds[side].as_ref().map_or(Ok(true), |bound| self.stays(*unknown, side, bound))
            }),
        }
    }

    /// Whether no integer point has the unknown past `bound`.
    fn stays(&mut self, unknown: Unknown, side: usize, bound: &Int) -> Result<bool> {
        if self.is_stated(unknown, side, bound)
            || self.is_feasible == Some(false)
            || !self.tableau.settle()?
        {
            return Ok(true);
        }
        let goal = bound + if side == LOWER { -1 } else { 1 };
        match self.tableau.push_towards(unknown, side, Some(&goal))? {
            Reach::Optimum => Ok(true),
            Reach::Unbounded => Ok(!self.is_feasible()?),
            Reach::Goal => Ok(!self.tableau.is_integral() && !self.reaches(unknown, side, goal)?),
        }
    }

    fn is_stated(&self, unknown: Unknown, side: usize, bound: &Int) -> bool {
        self.tableau.bounds(unknown)[side].as_ref().is_some_and(|own| !is_past(side, own, bound))
    }

    fn impose(&mut self, limit: &Limit) {
        match limit {
            Limit::Known(true) => {}
            Limit::Known(false) => self.is_feasible = Some(false),
            Limit::On(unknown, bounds) => {
                for (side, bound) in bounds.iter().enumerate() {
                    bound.iter().for_each(|bound| self.tighten(*unknown, side, bound));
                }
            }
        }
    }

    fn tighten(&mut self, unknown: Unknown, side: usize, bound: &Int) {
        if self.is_stated(unknown, side, bound) {
            return;
        }
        let opposite = &self.tableau.bounds(unknown)[1 - side];
        if opposite.as_ref().is_some_and(|opposite| is_past(side, opposite, bound)) {
            self.is_feasible = Some(false);
            return;
        }
        let old = self.tableau.set_bound(unknown, side, Some(bound.clone()));
        if self.depth > 0 {
            self.trail.push((unknown, side, old));
        }
        self.is_feasible = self.is_feasible.filter(|&known| !known);
    }

    /// Puts back the bounds as they were when the trail had this length.
    fn retract(&mut self, length: usize) {
        for (unknown, side, old) in self.trail.drain(length..).rev() {
            self.tableau.set_bound(unknown, side, old);
        }
    }

    /// `expr >= 0` or `expr = 0`, tightened to the integer points.
    fn limit(&mut self, expr: &Linear, is_equality: bool) -> Limit {
        let constant = &expr.constant;
        let Some((unknown, scale)) = self.direction(expr) else {
            return Limit::Known(constant.is_zero() || (!is_equality && constant.is_positive()));
        };
        let size = scale.abs();
        let bound = Some(constant.floor_div(&size).negated_if(scale.is_positive()));
        match is_equality {
            true if !size.is_unit() && !constant.is_multiple_of(&size) => Limit::Known(false),
            true => Limit::On(unknown, [bound.clone(), bound]),
            false if scale.is_positive() => Limit::On(unknown, [bound, None]),
            false => Limit::On(unknown, [None, bound]),
        }
    }

    /// The terms of `expr` as a multiple of an unknown, unless it has none.
    fn direction(&mut self, expr: &Linear) -> Option<(Unknown, Int)> {
        match expr.terms() {
            [] => return None,
            [(var, factor)] => return Some((self.variable(var), factor.clone())),
            _ => {}
        }
        // A new floor brings a form of its own, which must not land in the middle of this one.
        for (floor, _, _) in expr.floors() {
            self.variable(floor);
        }
        let (start, content, descends) = (self.terms.len(), expr.content(), expr.descends());
        self.terms.reserve(24);
        for (var, factor) in expr.terms() {
            let unknown = self.variable(var);
            self.terms.push((unknown, factor.floor_div(&content).negated_if(descends)));
        }
        charge(self.forms.len() / 16);
        let terms = &self.terms[start..];
        let unknown = match self.forms.iter().rfind(|(span, _)| self.terms[span.clone()] == *terms)
        {
            Some(&(_, known)) => {
                self.terms.truncate(start);
                known
            }
            None => {
                let new = self.tableau.add_form(terms);
                self.forms.reserve(12);
                self.forms.push((start..self.terms.len(), new));
                new
            }
        };
        Some((unknown, content.negated_if(descends)))
    }

    fn variable(&mut self, var: &Var) -> Unknown {
        if let Some((_, known)) = self.variables.iter().find(|(own, _)| own == var) {
            return *known;
        }
        let unknown = self.tableau.add_variable();
        self.variables.reserve(8);
        self.variables.push((var.clone(), unknown));
        if let Some(floor) = var.as_floor() {
            // A definition excludes no point.
            let was_feasible = self.is_feasible;
            let mut remainder = floor.dividend.clone();
            remainder.add_term(var, -&floor.divisor);
            let lower = self.limit(&remainder, false);
            let upper = self.limit(&(-remainder + (&floor.divisor - 1)), false);
            [lower, upper].iter().for_each(|limit| self.impose(limit));
            self.is_feasible = was_feasible;
        }
        unknown
    }
}
