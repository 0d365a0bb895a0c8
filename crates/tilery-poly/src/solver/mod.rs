//! Exact questions about the integer points of a conjunction: feasibility, implication, optima.
//!
//! Every question comes down to feasibility, so this is the only interface that another decision
//! procedure has to serve.

mod omega;
mod rows;

pub(crate) use omega::{dark_margin, splinter_count};

use omega::Omega;
use rows::{Arena, Column, Row};

use crate::Result;
use crate::budget::{TIDYING_EFFORT, attempt};
use crate::formula::Constraint;
use crate::int::Int;
use crate::linear::{Linear, Var};

/// Assumptions, translated once to numbered columns so that many questions can share them.
#[derive(Clone, Default)]
pub(crate) struct Solver {
    /// Sorted by variable.
    columns: Vec<(Var, Column)>,
    arena: Arena,
    /// What ties the column of each floor to its dividend.
    definitions: Vec<Row>,
    assumptions: Vec<Row>,
}

impl Solver {
    pub fn new<'a>(assumptions: impl IntoIterator<Item = &'a Constraint>) -> Self {
        let mut solver = Self::default();
        assumptions.into_iter().for_each(|constraint| solver.assume(constraint));
        solver
    }

    pub fn assume(&mut self, constraint: &Constraint) {
        let row = self.row(&constraint.expr, constraint.is_equality);
        self.assumptions.push(row);
    }

    /// Runs `ask` under more assumptions. Those that `ask` itself makes end with it too.
    pub fn assuming<'a, T>(
        &mut self,
        more: impl IntoIterator<Item = &'a Constraint>,
        ask: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let (assumed, defined) = (self.assumptions.len(), self.definitions.len());
        let (columns, mark) = (self.columns.len(), self.arena.mark());
        more.into_iter().for_each(|constraint| self.assume(constraint));
        let answer = ask(self);
        self.assumptions.truncate(assumed);
        self.definitions.truncate(defined);
        self.arena.release(mark);
        if self.columns.len() > columns {
            self.columns.retain(|(_, column)| (*column as usize) < columns);
        }
        answer
    }

    pub fn is_feasible(&mut self) -> Result<bool> {
        self.is_feasible_with(None)
    }

    /// Whether some point satisfies both the assumptions and `more`.
    pub fn admits(&mut self, more: &[Constraint]) -> Result<bool> {
        self.assuming(more, Self::is_feasible)
    }

    pub fn proves_non_negative(&mut self, expr: &Linear) -> Result<bool> {
        self.ask_about(expr, false, Self::implies_row)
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
        self.assuming([], |solver| {
            let first = solver.assumptions.len();
            constraints.iter().for_each(|constraint| solver.assume(constraint));
            for at in (0..constraints.len()).rev() {
                let row = solver.assumptions.swap_remove(first + at);
                if attempt(effort, || solver.implies_row(&row))? == Some(true) {
                    constraints.remove(at);
                } else {
                    solver.assumptions.push(row);
                }
            }
            Ok(constraints)
        })
    }

    /// The least value of `objective`, or `None` if it has none. The assumptions must be feasible.
    pub fn minimum(&mut self, objective: &Linear) -> Result<Option<Int>> {
        if let Some(value) = objective.as_constant() {
            return Ok(Some(value.clone()));
        }
        let direction = objective.clone().with_constant(Int::ZERO);
        let least = self.ask_about(&direction, false, Self::minimum_of_row)?;
        Ok(least.map(|least| least * objective.content() + &objective.constant))
    }

    fn ask_about<T>(
        &mut self,
        expr: &Linear,
        is_equality: bool,
        ask: impl FnOnce(&mut Self, &Row) -> T,
    ) -> T {
        self.assuming([], |solver| {
            let row = solver.row(expr, is_equality);
            ask(solver, &row)
        })
    }

    /// Gallops from a guess until the minimum is bracketed, then bisects.
    fn minimum_of_row(&mut self, row: &Row) -> Result<Option<Int>> {
        let stated = self.stated_minimum(row);
        if stated.is_none() && self.recedes_along(row)? {
            return Ok(None);
        }
        let mut is_at_least = |bound: &Int| self.implies_row(&row.with_constant(-bound));
        let mut low = stated.unwrap_or(Int::ZERO);
        let (mut high, mut stride) = (&low + 1, Int::ONE);
        while !is_at_least(&low)? {
            (high, low, stride) = (low.clone(), low - &stride, stride * 2);
        }
        while is_at_least(&high)? {
            (low, high, stride) = (high.clone(), high + &stride, stride * 2);
        }
        while &low + 1 < high {
            let middle = (&low + &high).floor_div(&Int::from(2));
            let end = if is_at_least(&middle)? { &mut low } else { &mut high };
            *end = middle;
        }
        Ok(Some(low))
    }

    /// Whether the row decreases along some ray of the assumptions.
    fn recedes_along(&mut self, row: &Row) -> Result<bool> {
        let cone = self.rows().map(|row| row.with_constant(Int::ZERO));
        let rows = cone.chain([row.complement()]).collect();
        Omega::new(&mut self.arena, self.columns.len()).is_feasible(rows)
    }

    /// The best lower bound on the terms of `row` that one assumption gives by itself.
    fn stated_minimum(&self, row: &Row) -> Option<Int> {
        let bounds = self.rows().filter_map(|known| {
            if self.arena.are_parallel(known, row) {
                return Some(-&known.constant);
            }
            let is_fixed = known.is_equality && self.arena.are_opposite(known, row);
            is_fixed.then(|| known.constant.clone())
        });
        bounds.max()
    }

    fn implies_row(&mut self, row: &Row) -> Result<bool> {
        if row.is_equality {
            return Ok(self.implies_row(&row.inequality())? && self.implies_row(&row.opposite())?);
        }
        let is_stated = self.stated_minimum(row).is_some_and(|least| least >= -&row.constant);
        Ok(is_stated || !self.is_feasible_with(Some(row.complement()))?)
    }

    fn is_feasible_with(&mut self, extra: Option<Row>) -> Result<bool> {
        let rows = extra.into_iter().chain(self.rows().cloned()).collect();
        Omega::new(&mut self.arena, self.columns.len()).is_feasible(rows)
    }

    fn rows(&self) -> impl Iterator<Item = &Row> {
        self.assumptions.iter().chain(&self.definitions)
    }

    fn row(&mut self, expr: &Linear, is_equality: bool) -> Row {
        // A new floor brings rows of its own, which must not land in the middle of this one.
        for (floor, _, _) in expr.floors() {
            self.column(floor);
        }
        let mark = self.arena.mark();
        for (var, factor) in expr.terms() {
            let column = self.column(var);
            self.arena.push_term(column, factor.clone());
        }
        self.arena.finish(mark, expr.constant.clone(), is_equality)
    }

    fn column(&mut self, var: &Var) -> Column {
        let at = match self.columns.binary_search_by(|(known, _)| known.cmp(var)) {
            Ok(at) => return self.columns[at].1,
            Err(at) => at,
        };
        let column = self.columns.len() as Column;
        self.columns.insert(at, (var.clone(), column));
        if var.as_floor().is_some() {
            for bound in Constraint::defining(var) {
                let row = self.row(&bound.expr, false);
                self.definitions.push(row);
            }
        }
        column
    }
}
