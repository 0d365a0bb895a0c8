//! What is known at a point of the generated code.

use std::rc::Rc;

use crate::budget::attempt;
use crate::formula::{Conjunction, Constraint, Formula};
use crate::int::Int;
use crate::linear::{Linear, Var};
use crate::solver::Solver;
use crate::space::unused_prefix;
use crate::{Id, Result};

/// The operations allowed for one question whose answer only makes the code simpler.
const EFFORT: u64 = 10_000;

/// The iterator at depth `d` is `In(d)`.
#[derive(Clone)]
pub(super) struct Context {
    /// How many band members enclose this point.
    pub depth: usize,
    facts: Vec<Constraint>,
    solver: Solver,
    iterator_prefix: Rc<str>,
}

impl Context {
    /// A union is known only by its hull. No iterator will have the name of one of `params`.
    pub fn new(known: &Formula, params: &[Id]) -> Result<Self> {
        let hull = known.simple_hull()?.pieces.pop();
        let facts = hull.map(Conjunction::into_constraints).unwrap_or_default();
        let iterator_prefix = unused_prefix("c", params).into();
        Ok(Self { depth: 0, solver: Solver::new(&facts), facts, iterator_prefix })
    }

    /// The iterator of the next loop.
    pub fn iterator(&self) -> Var {
        Var::In(self.depth)
    }

    pub fn iterator_name(&self, depth: usize) -> Id {
        Id::new(&format!("{}{depth}", self.iterator_prefix))
    }

    pub fn facts(&self) -> &[Constraint] {
        &self.facts
    }

    pub fn assuming<'a>(&self, more: impl IntoIterator<Item = &'a Constraint>) -> Self {
        let mut inner = self.clone();
        for fact in more {
            inner.solver.assume(fact);
            inner.facts.push(fact.clone());
        }
        inner
    }

    /// The context inside the next loop, given what holds of its iterator.
    pub fn deeper(&self, range: &[Constraint]) -> Self {
        Self { depth: self.depth + 1, ..self.assuming(range) }
    }

    /// Whether the constraints can hold here. This answer is exact, whatever it costs.
    pub fn admits(&mut self, constraints: &[Constraint]) -> Result<bool> {
        self.solver.admits(constraints)
    }

    /// Whether `expr >= 0` is easily shown.
    pub fn proves(&mut self, expr: &Linear) -> Result<bool> {
        Ok(attempt(EFFORT, || self.solver.proves_non_negative(expr))? == Some(true))
    }

    /// The least value of `expr`, if it has one that is easily found.
    pub fn least(&mut self, expr: &Linear) -> Result<Option<Int>> {
        Ok(attempt(4 * EFFORT, || self.solver.minimum(expr))?.flatten())
    }

    /// The constraints, less those that are easily shown to add nothing here.
    pub fn simplify(&mut self, constraints: Vec<Constraint>) -> Result<Vec<Constraint>> {
        self.solver.irredundant_within(EFFORT, constraints)
    }
}
