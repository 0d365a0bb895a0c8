//! Parametric lexicographic optima, by quantifier elimination.
//!
//! One output at a time, drop each point that is beaten by another with the same inputs and the
//! same earlier outputs. In `[i] -> [j] : j >= 0 and j >= i` the beaten points are those with
//! `j > 0 and j > i`, which leaves the two pieces of `j = max(0, i)`.
//!
//! This is how Pugh and Wonnacott find last writes in "An exact method for analysis of value-based
//! array data dependences" (1993).

use super::{Conjunction, Constraint, Formula, open_floors, try_all};
use crate::budget::metered;
use crate::int::Int;
use crate::linear::{Linear, Var};
use crate::solver::Solver;
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Least,
    Greatest,
}

impl Formula {
    /// Keeps the first or last values of `Out(0..rank)` for each value of the other variables.
    pub fn lexicographic_optimum(&self, rank: usize, direction: Direction) -> Result<Self> {
        metered(|| {
            let mut best = self.coalesce()?;
            for position in 0..rank {
                if !try_all(&best.pieces, |piece| is_bounded(piece, position, direction))? {
                    return Err(Error::UnboundedOptimum);
                }
                best = best.subtract(&best.beaten_at(position, direction)?)?.coalesce()?;
            }
            Ok(best)
        })
    }

    fn beaten_at(&self, position: usize, direction: Direction) -> Result<Self> {
        let lead = Linear::var(Var::Local(position)) - &Linear::var(Var::Out(position));
        let is_better =
            Constraint::negative(if direction == Direction::Least { lead } else { -lead });
        let rivals = self.with_local_outputs(position);
        let better = rivals.pieces.iter().filter_map(|rival| rival.and([is_better.clone()]));
        better.collect::<Self>().eliminate_locals()
    }

    fn with_local_outputs(&self, first: usize) -> Self {
        self.rename(|var| match var {
            Var::Out(position) if *position >= first => Some(Var::Local(*position)),
            _ => None,
        })
    }
}

/// Whether no ray of a non-empty piece improves the output at `position` and moves only the
/// outputs from there on.
fn is_bounded(piece: &Conjunction, position: usize, direction: Direction) -> Result<bool> {
    let moves = |var: &Var| var.is_local() || matches!(var, Var::Out(at) if *at >= position);
    let mut cone = open_floors(piece.constraints(), &moves);
    for Constraint { expr, .. } in &mut cone {
        let terms =
            expr.map_terms(|var, factor| if moves(var) { factor.clone() } else { Int::ZERO });
        *expr = terms.with_constant(Int::ZERO);
    }
    let output = Linear::var(Var::Out(position));
    Solver::new(&cone).proves_non_negative(&if direction == Direction::Least {
        output
    } else {
        -output
    })
}
