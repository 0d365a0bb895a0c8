//! Coalescing: the same points in fewer pieces.
//!
//! The envelope of two pieces is made of the constraints of each that also hold on the other, if
//! need be after moving them out by one. It contains both, and replaces them when it has no other
//! integer point. So `0 <= i < 5` and `5 <= i < 9` become `0 <= i < 9`.
//!
//! The envelope test is that of Bemporad, Fukuda and Torrisi, "Convexity recognition of the union
//! of polyhedra" (2001), decided here over the integers.

use super::{Conjunction, Constraint, Formula, try_all};
use crate::Result;
use crate::budget::{TIDYING_EFFORT, attempt, metered};
use crate::linear::Linear;
use crate::solver::Solver;

struct Piece {
    conjunction: Conjunction,
    solver: Solver,
}

impl Formula {
    /// Also drops empty pieces and redundant constraints.
    pub fn coalesce(&self) -> Result<Self> {
        metered(|| {
            let mut done: Vec<Piece> = Vec::new();
            for conjunction in self.without_empty_pieces()?.pieces {
                let mut piece = Piece::new(&conjunction)?;
                let (mut at, mut place) = (0, done.len());
                while at < done.len() {
                    let fused = attempt(TIDYING_EFFORT, || fuse(&mut done[at], &mut piece))?;
                    if let Some(fused) = fused.flatten() {
                        done.remove(at);
                        (piece, place, at) = (Piece::new(&fused)?, place.min(at), 0);
                    } else {
                        at += 1;
                    }
                }
                done.insert(place.min(done.len()), piece);
            }
            Ok(done.into_iter().map(|piece| piece.conjunction).collect())
        })
    }
}

impl Piece {
    fn new(conjunction: &Conjunction) -> Result<Self> {
        let conjunction = conjunction.gist(&mut Solver::default())?;
        Ok(Self { solver: conjunction.solver(), conjunction })
    }

    /// Adds its share of the envelope, and returns the sides that `other` reaches past.
    fn cut_sides(&self, other: &mut Self, envelope: &mut Vec<Constraint>) -> Result<Vec<Linear>> {
        let mut cut = Vec::new();
        for side in self.conjunction.sides() {
            if other.solver.proves_non_negative(&side)? {
                envelope.push(Constraint::non_negative(side));
                continue;
            }
            let moved = side.clone() + 1;
            if other.solver.proves_non_negative(&moved)? {
                envelope.push(Constraint::non_negative(moved));
            }
            cut.push(side);
        }
        Ok(cut)
    }
}

/// The union of two pieces, if it is one piece.
fn fuse(first: &mut Piece, second: &mut Piece) -> Result<Option<Conjunction>> {
    let mut envelope = Vec::new();
    let first_cuts = first.cut_sides(second, &mut envelope)?;
    if first_cuts.is_empty() {
        return Ok(Some(first.conjunction.clone()));
    }
    let second_cuts = second.cut_sides(first, &mut envelope)?;
    if second_cuts.is_empty() {
        return Ok(Some(second.conjunction.clone()));
    }
    let mut solver = Solver::new(&envelope);
    let pairs = first_cuts.iter().flat_map(|a| second_cuts.iter().map(move |b| [a, b]));
    let is_exact = try_all(pairs, |pair| {
        Ok(!solver.admits(&pair.map(|side| Constraint::negative(side.clone())))?)
    })?;
    Ok(is_exact.then(|| Conjunction::new(envelope)).flatten())
}
