//! The instances of one statement that some stretch of the code has to run.

use super::context::Context;
use crate::budget::{attempt, spend_on_rows};
use crate::formula::{Conjunction, Constraint, Formula, try_filter};
use crate::linear::{Linear, Var};
use crate::{Id, Result};

/// The operations allowed for merging the pieces of a statement's domain.
const COALESCING_EFFORT: u64 = 200_000;

/// Finds an unknown that an equality determines, and its value.
type Solve = fn(&Linear) -> Option<(Var, Linear)>;

/// Coordinates start as the unknowns `Out(k)`, which are solved for as loops fix them.
#[derive(Clone)]
pub(super) struct Part {
    pub statement: Id,
    /// The coordinates, over parameters, iterators and the remaining unknowns.
    pub arguments: Vec<Linear>,
    /// There is at least one piece, and each has a point in the context.
    pub instances: Formula,
}

impl Part {
    /// `None` if no instance can run in the context.
    pub fn new(
        statement: Id,
        rank: usize,
        domain: Formula,
        context: &mut Context,
    ) -> Result<Option<Self>> {
        let arguments = (0..rank).map(|position| Linear::var(Var::Out(position))).collect();
        let mut part = Self { statement, arguments, instances: domain };
        if part.instances.pieces.len() > 1
            && let Some(merged) = attempt(COALESCING_EFFORT, || part.instances.coalesce())?
        {
            part.instances = merged;
        }
        part.pruned(context)
    }

    /// Drops the pieces that have no point in the context, and itself if that is all of them.
    pub fn pruned(mut self, context: &mut Context) -> Result<Option<Self>> {
        spend_on_rows(
            self.instances.pieces.iter().map(|piece| piece.constraints().len() + 1).sum(),
        )?;
        let is_alive = |piece: &Conjunction| context.admits(piece.constraints());
        self.instances = try_filter(self.instances.pieces, is_alive)?;
        self.solve_common_equalities(unit_solution);
        Ok((!self.instances.pieces.is_empty()).then_some(self))
    }

    /// An expression over the coordinates, rewritten over the variables of the pieces.
    pub fn at_arguments(&self, value: &Linear) -> Linear {
        value.substitute(&|var| match var {
            Var::Out(position) => Some(self.arguments[*position].clone()),
            _ => None,
        })
    }

    /// Runs each instance in the iteration where `iterator` equals `value`.
    pub fn place(&mut self, iterator: Var, value: &Linear) {
        let placement = Constraint::equate(iterator, value);
        let pieces = self.instances.pieces.iter();
        self.instances = pieces.filter_map(|piece| piece.and([placement.clone()])).collect();
        // Each piece may have simplified the equality in a way of its own.
        if let Some((unknown, value)) = unit_solution(&placement.expr) {
            self.replace(&unknown, &value);
        }
        self.solve_common_equalities(unit_solution);
    }

    pub fn replace(&mut self, var: &Var, value: &Linear) {
        self.instances = self.instances.substitute(&|other| (other == var).then(|| value.clone()));
        for argument in &mut self.arguments {
            *argument = argument.replace(var, value);
        }
    }

    /// Also solves for unknowns that take a division, whose equality turns into the test that it
    /// is exact. That pays once the part is alone: until then a later loop may fix the unknown.
    pub fn solve_by_division(&mut self) {
        self.solve_common_equalities(|equality| {
            unit_solution(equality).or_else(|| lone_solution(equality))
        });
    }

    fn solve_common_equalities(&mut self, solve: Solve) {
        while let Some((unknown, value)) = self.common_solution(solve) {
            self.replace(&unknown, &value);
        }
    }

    fn common_solution(&self, solve: Solve) -> Option<(Var, Linear)> {
        let pieces = &self.instances.pieces;
        let is_common = |constraint: &&Constraint| {
            constraint.is_equality
                && pieces[1..].iter().all(|piece| piece.constraints().contains(constraint))
        };
        let stated = pieces.iter().take(1).flat_map(Conjunction::constraints);
        stated.filter(is_common).find_map(|equality| solve(&equality.expr))
    }
}

/// An unknown and its value, if `equality = 0` gives that with no floor of another unknown.
fn unit_solution(equality: &Linear) -> Option<(Var, Linear)> {
    let (unknown, _) =
        equality.terms().iter().rfind(|(var, factor)| var.is_output() && factor.is_unit())?;
    (!equality.floors_mention(&Var::is_output))
        .then(|| (unknown.clone(), equality.bound_on(unknown)))
}

/// The only unknown of `equality = 0`, and its value.
fn lone_solution(equality: &Linear) -> Option<(Var, Linear)> {
    let (unknown, _) = equality.terms().iter().find(|(var, _)| var.is_output())?;
    let is_alone = !equality.without(unknown).mentions(&Var::is_output);
    is_alone.then(|| (unknown.clone(), equality.bound_on(unknown)))
}

pub(super) fn pieces_of(parts: &[Part]) -> impl Iterator<Item = &Conjunction> + Clone {
    parts.iter().flat_map(|part| &part.instances.pieces)
}

/// Applies a change that may leave pieces empty, and keeps the parts that still have instances.
pub(super) fn narrow(
    parts: &[Part],
    context: &mut Context,
    change: impl Fn(&mut Part),
) -> Result<Vec<Part>> {
    let mut narrowed = Vec::new();
    for mut part in parts.iter().cloned() {
        change(&mut part);
        narrowed.extend(part.pruned(context)?);
    }
    Ok(narrowed)
}
