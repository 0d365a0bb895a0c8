//! One piece that contains a whole formula.
//!
//! The affine hull starts as the equalities of one point. Each point found off one of them costs
//! an equality, and the others are combined to pass through it too: `i = 0 and j = 0` and the
//! point `[1, 2]` leave `j = 2i`. Floors count as coordinates, so strides survive.
//!
//! Source: Karr, "Affine relationships among variables of a program" (1976).

use std::collections::BTreeSet;

use super::{Conjunction, Constraint, Formula, Infimum};
use crate::Result;
use crate::budget::{metered, spend};
use crate::int::Int;
use crate::linear::{Linear, Var};
use crate::solver::Solver;

impl Formula {
    /// The smallest superset bounded only by translates of the constraints of the pieces.
    pub fn simple_hull(&self) -> Result<Self> {
        metered(|| {
            let pieces = self.without_empty_pieces()?;
            if pieces.pieces.len() <= 1 {
                return Ok(pieces);
            }
            let sides = pieces.pieces.iter().flat_map(Conjunction::sides);
            let directions = BTreeSet::from_iter(sides.map(|side| side.with_constant(Int::ZERO)));
            let mut solvers: Vec<_> = pieces.pieces.iter().map(Conjunction::solver).collect();
            let mut bounds = Vec::new();
            for direction in directions {
                if let Infimum::Finite(least) = Infimum::over(&mut solvers, &direction)? {
                    bounds.push(Constraint::non_negative(direction - least));
                }
            }
            Self::all(bounds).gist(&Self::all([]))
        })
    }

    /// The equalities among its variables and floors that hold at every point.
    pub fn affine_hull(&self) -> Result<Self> {
        metered(|| {
            let mut vars = BTreeSet::new();
            for constraint in self.pieces.iter().flat_map(Conjunction::constraints) {
                constraint.expr.for_each_var(&mut |var| vars.extend([var.clone()]));
            }
            let vars = Vec::from_iter(vars);
            let mut hull: Option<Vec<Linear>> = None;
            for piece in &self.pieces {
                let mut solver = piece.solver();
                let Some(point) = solver.any_point(&vars)? else { continue };
                let through = vars.iter().zip(point).map(|(var, at)| Linear::var(var.clone()) - at);
                widen(hull.get_or_insert_with(|| through.collect()), &mut solver, &vars)?;
            }
            let Some(equalities) = hull else { return Ok(Self::default()) };
            Self::all(equalities.into_iter().map(Constraint::zero)).gist(&Self::all([]))
        })
    }
}

/// Leaves the combinations of the equalities that hold on every point of `solver`.
fn widen(equalities: &mut Vec<Linear>, solver: &mut Solver, vars: &[Var]) -> Result<()> {
    let mut proved = 0;
    while let Some(equality) = equalities.get(proved) {
        let Some(point) = point_off(equality, solver, vars)? else {
            proved += 1;
            continue;
        };
        let error = |expr: &Linear| {
            let mut sum = expr.constant.clone();
            for (var, factor) in expr.terms() {
                sum.add_product(factor, &point[vars.partition_point(|other| other < var)]);
            }
            sum
        };
        let broken = equalities.remove(proved);
        let scale = error(&broken);
        for other in &mut equalities[proved..] {
            spend(4 * (other.terms().len() + broken.terms().len()))?;
            let combined = (other.clone() * &scale).add_scaled(&-error(other), &broken);
            let content = combined.content();
            *other = combined.map_numbers(|number| number.floor_div(&content));
        }
    }
    Ok(())
}

fn point_off(equality: &Linear, solver: &mut Solver, vars: &[Var]) -> Result<Option<Vec<Int>>> {
    for side in [equality.clone(), -equality.clone()] {
        let point = solver.assuming([&Constraint::negative(side)], |it| it.any_point(vars))?;
        if point.is_some() {
            return Ok(point);
        }
    }
    Ok(None)
}
