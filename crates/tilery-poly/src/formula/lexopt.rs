//! Parametric lexicographic optima.
//!
//! The equalities of a piece are solved first, which leaves a lattice. In a triangular basis its
//! coordinates are ordered as the outputs are, and [`Program`] finds the least. The pieces then
//! compete. So `j >= i and j = 4k` becomes `4k >= i`, whose least `j` is `4*ceil(i/4)`.

use super::project::euclid_step;
use super::{Case, Conjunction, Constraint, Formula, open_floors, solve_equality, tidy};
use crate::budget::{metered, spend_on_rows};
use crate::linear::{Linear, Var};
use crate::solver::{Optimum, Program};
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Least,
    Greatest,
}

impl Direction {
    /// What is to be least.
    pub fn cost(self, value: Linear) -> Linear {
        if self == Self::Least { value } else { -value }
    }
}

impl Formula {
    /// Keeps the first or last values of `Out(0..rank)` for each value of the other variables.
    pub fn lexicographic_optimum(&self, rank: usize, direction: Direction) -> Result<Self> {
        metered(|| {
            let cases = self.optimal_cases(rank, direction)?;
            cases.iter().filter_map(Case::graph).collect::<Self>().coalesce()
        })
    }

    /// The first or last values of `Out(0..rank)`, as expressions of the other variables.
    pub fn optimal_cases(&self, rank: usize, direction: Direction) -> Result<Vec<Case>> {
        metered(|| {
            let mut best = Vec::new();
            for piece in self.coalesce()?.pieces {
                best = Case::best_of(&best, &piece.optimal_cases(rank, direction)?, direction)?;
            }
            Ok(best)
        })
    }
}

impl Conjunction {
    pub(super) fn optimal_cases(&self, rank: usize, direction: Direction) -> Result<Vec<Case>> {
        let as_local = |var: &Var| match *var {
            Var::Out(position) => Some(Linear::var(Var::Local(position))),
            _ => None,
        };
        let renamed: Vec<_> =
            self.constraints().iter().map(|it| it.substitute(&as_local)).collect();
        let costs = (0..rank).map(|at| direction.cost(Linear::var(Var::Local(at)))).collect();
        let mut lattice = Lattice { constraints: open_floors(&renamed, &Var::is_local), costs };
        if !lattice.solve_equalities()? {
            return Ok(Vec::new());
        }
        let unknowns = lattice.triangulate()?;
        let mut cases = Vec::new();
        for Optimum { region, values } in
            Program::new(&unknowns, &lattice.constraints, true)?.solve()?
        {
            let values: Vec<_> =
                values.into_iter().collect::<Option<_>>().ok_or(Error::UnboundedOptimum)?;
            let value_of =
                |var: &Var| Some(values[unknowns.iter().position(|it| it == var)?].clone());
            let outputs =
                lattice.costs.iter().map(|cost| direction.cost(cost.substitute(&value_of)));
            cases
                .extend(Self::new(region).map(|domain| Case { domain, values: outputs.collect() }));
        }
        Case::coalesce(cases)
    }
}

/// Constraints and costs over locals, which change basis together.
struct Lattice {
    constraints: Vec<Constraint>,
    costs: Vec<Linear>,
}

impl Lattice {
    fn replace(&mut self, var: &Var, value: &Linear) -> Result<()> {
        let constraints = self.constraints.iter_mut().map(|constraint| &mut constraint.expr);
        for expr in constraints.chain(&mut self.costs) {
            spend_on_rows(1 + expr.size() / 8)?;
            *expr = expr.replace(var, value);
        }
        Ok(())
    }

    /// False if that shows a contradiction.
    fn solve_equalities(&mut self) -> Result<bool> {
        loop {
            let Ok(tidied) = tidy(std::mem::take(&mut self.constraints)) else { return Ok(false) };
            self.constraints = tidied;
            let Some((var, value)) = solve_equality(&self.constraints) else { return Ok(true) };
            self.replace(&var, &value)?;
        }
    }

    /// Changes basis until each cost has at most one local that the earlier ones lack, with a
    /// positive coefficient. Gives those locals in order, and then the others.
    fn triangulate(&mut self) -> Result<Vec<Var>> {
        let mut order: Vec<Var> = Vec::new();
        for at in 0..self.costs.len() {
            loop {
                let cost = &self.costs[at];
                let is_new = |var: &Var| var.is_local() && !order.contains(var);
                let new = cost.terms().iter().filter(|(var, _)| is_new(var));
                let Some((var, factor)) = new.clone().min_by_key(|(_, factor)| factor.abs()) else {
                    break;
                };
                let var = var.clone();
                if new.count() > 1 {
                    self.replace(&var, &euclid_step(cost, &var, is_new))?;
                } else if factor.is_negative() {
                    self.replace(&var, &-Linear::var(var.clone()))?;
                } else {
                    order.push(var);
                }
            }
        }
        for (var, _) in self.constraints.iter().flat_map(|constraint| constraint.expr.terms()) {
            if var.is_local() && !order.contains(var) {
                order.push(var.clone());
            }
        }
        Ok(order)
    }
}
