//! Integer points where the rational one is fractional.
//!
//! Branch and bound finds a point fast where there are many, and copes with many variables, but
//! can wander for ever along a thin unbounded region. The Omega test always ends, but can multiply
//! constraints. They take turns with growing effort, so the cost is near that of the better one.

use super::Solver;
use super::omega::Omega;
use super::rows::{Arena, Column};
use super::simplex::{LOWER, UPPER, Unknown};
use crate::Result;
use crate::budget::attempt;
use crate::formula::Constraint;
use crate::int::Int;
use crate::linear::{Linear, Var};

const FIRST_EFFORT: u64 = 150;

/// Bounds the stack.
const DEEPEST_BRANCH: usize = 400;

impl Solver {
    /// Whether there is an integer point, given that there is a rational one.
    pub(super) fn search(&mut self) -> Result<bool> {
        let mut effort = FIRST_EFFORT + 4 * self.tableau.len() as u64;
        let mut depth = 4 + self.variables.len();
        loop {
            if let Some(Some(answer)) = attempt(effort, || self.branch(depth))? {
                return Ok(answer);
            }
            if let Some(answer) = attempt(8 * effort, || self.eliminate())? {
                return Ok(answer);
            }
            (effort, depth) = ((4 * effort).min(1 << 56), (2 * depth).min(DEEPEST_BRANCH));
        }
    }

    /// `None` if the answer lies deeper than `depth`.
    fn branch(&mut self, depth: usize) -> Result<Option<bool>> {
        if self.is_feasible == Some(false) || !self.tableau.settle()? {
            return Ok(Some(false));
        }
        let Some(unknown) = self.narrowest_fraction() else { return Ok(Some(true)) };
        if self.tableau.has_indivisible_row() {
            return Ok(Some(false));
        }
        if depth == 0 {
            return Ok(None);
        }
        let mut answer = Some(false);
        for (side, bound) in
            [LOWER, UPPER].map(|side| (side, self.tableau.rounded(unknown, 1 - side)))
        {
            let found = self.assuming([], |solver| {
                solver.tighten(unknown, side, &bound);
                solver.branch(depth - 1)
            });
            match found? {
                Some(true) => return Ok(Some(true)),
                Some(false) => {}
                None => answer = None,
            }
        }
        Ok(answer)
    }

    /// The variable to branch on. Of equals it is the last, which is more often a floor.
    fn narrowest_fraction(&self) -> Option<Unknown> {
        let unknowns = self.variables.iter().rev().map(|(_, unknown)| *unknown);
        unknowns.filter(|&unknown| !self.tableau.is_integer(unknown)).min_by_key(|&unknown| {
            match self.tableau.bounds(unknown) {
                [Some(lower), Some(upper)] => (upper - lower).to_count(),
                _ => usize::MAX,
            }
        })
    }

    fn eliminate(&self) -> Result<bool> {
        let (mut arena, mut rows) = (Arena::default(), Vec::new());
        let mut add = |unknown: Unknown, terms: &[(Unknown, Int)]| {
            let [lower, upper] = self.tableau.bounds(unknown);
            let mark = arena.mark();
            terms.iter().for_each(|(own, factor)| arena.push_term(*own as Column, factor.clone()));
            let row = arena.finish(mark, Int::ZERO, false);
            rows.extend(lower.iter().map(|bound| row.with_constant(-bound)));
            rows.extend(upper.iter().map(|bound| row.opposite().with_constant(bound.clone())));
        };
        self.variables.iter().for_each(|(_, unknown)| add(*unknown, &[(*unknown, Int::ONE)]));
        self.forms.iter().for_each(|(span, unknown)| add(*unknown, &self.terms[span.clone()]));
        Omega::new(&mut arena, self.tableau.len()).is_feasible(rows)
    }

    /// The values of `vars` at some point, if there is one.
    pub fn any_point(&mut self, vars: &[Var]) -> Result<Option<Vec<Int>>> {
        self.assuming([], |solver| {
            let unknowns: Vec<_> = vars.iter().map(|var| solver.variable(var)).collect();
            if !solver.is_feasible()? {
                return Ok(None);
            }
            if solver.tableau.settle()? && solver.tableau.is_integral() {
                return Ok(Some(
                    unknowns.iter().map(|&it| solver.tableau.rounded(it, LOWER)).collect(),
                ));
            }
            solver.plainest_point(vars)
        })
    }

    /// The point at which each of `vars` in turn is the least natural number that it can be, or
    /// else the greatest negative one.
    pub fn plainest_point(&mut self, vars: &[Var]) -> Result<Option<Vec<Int>>> {
        if !self.is_feasible()? {
            return Ok(None);
        }
        self.assuming([], |solver| {
            let values = vars.iter().map(|var| {
                let natural = [Constraint::non_negative(Linear::var(var.clone()))];
                let value = if solver.admits(&natural)? {
                    solver.assuming(&natural, |solver| solver.minimum(&natural[0].expr))?
                } else {
                    solver.maximum(&natural[0].expr)?
                };
                let value = value.expect("zero bounds it");
                solver.assume(&Constraint::zero(Linear::var(var.clone()) - value.clone()));
                Ok(value)
            });
            values.collect::<Result<_>>().map(Some)
        })
    }
}
