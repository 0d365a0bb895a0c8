//! Parametric lexicographic optima, by quantifier elimination.
//!
//! One output at a time, drop each point that is beaten by another with the same inputs and the
//! same earlier outputs. In `[i] -> [j] : j >= 0 and j >= i` the beaten points are those with
//! `j > 0 and j > i`, which leaves the two pieces of `j = max(0, i)`.
//!
//! This is how Pugh and Wonnacott find last writes in "An exact method for analysis of value-based
//! array data dependences" (1993).

use super::{Constraint, Formula};
use crate::budget::metered;
use crate::linear::{Linear, Var};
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
                let beaten = best.beaten_at(position, direction)?;
                let unbeaten = best.subtract(&beaten)?.coalesce()?;
                if !best.prefixes(position)?.is_subset(&unbeaten.prefixes(position)?)? {
                    return Err(Error::UnboundedOptimum);
                }
                best = unbeaten;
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

    fn prefixes(&self, length: usize) -> Result<Self> {
        self.with_local_outputs(length).eliminate_locals()
    }

    fn with_local_outputs(&self, first: usize) -> Self {
        self.rename(|var| match var {
            Var::Out(position) if *position >= first => Some(Var::Local(*position)),
            _ => None,
        })
    }
}
