//! Coalescing: the same points in fewer pieces.
//!
//! The envelope of two pieces is made of the constraints of each that also hold on the other, if
//! need be after moving them out by one. It contains both, and replaces them when it has no other
//! integer point. So `0 <= i < 5` and `5 <= i < 9` become `0 <= i < 9`. Most pairs are dismissed
//! at once, because the point half way between them is in the envelope and in neither.
//!
//! Where one piece is a layer lying against the other, its constraints can also be tilted about
//! their edges in that layer, which joins `[0, 0]` and `[1, 1]` into a diagonal.
//!
//! Sources: Bemporad, Fukuda and Torrisi, "Convexity recognition of the union of polyhedra"
//! (2001), decided here over the integers; Verdoolaege, "Integer set coalescing" (2015).

use super::witness::Witness;
use super::{Conjunction, Constraint, Formula, try_all};
use crate::Result;
use crate::budget::{TIDYING_EFFORT, attempt, metered, spend};
use crate::int::Int;
use crate::linear::Linear;
use crate::solver::Solver;

struct Piece {
    conjunction: Conjunction,
    witness: Option<Witness>,
    solver: Option<Box<Solver>>,
}

impl Formula {
    /// Also drops empty pieces and redundant constraints. No constraint gets a new direction.
    pub fn coalesce(&self) -> Result<Self> {
        self.fuse_pieces(false)
    }

    /// As [`Self::coalesce`], and then with tilted constraints.
    pub fn coalesce_slanted(&self) -> Result<Self> {
        metered(|| self.coalesce()?.fuse_pieces(true))
    }

    fn fuse_pieces(&self, may_tilt: bool) -> Result<Self> {
        metered(|| {
            let mut done: Vec<Piece> = Vec::with_capacity(self.pieces.len());
            for conjunction in &self.pieces {
                let Some(mut piece) = Piece::new(conjunction)? else { continue };
                let (mut at, mut place) = (0, done.len());
                while at < done.len() {
                    spend(4)?;
                    let fused =
                        attempt(TIDYING_EFFORT, || fuse(&mut done[at], &mut piece, may_tilt))?;
                    if let Some(fused) = fused.flatten() {
                        done.remove(at);
                        (piece, place, at) = (fused, place.min(at), 0);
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
    /// `None` if it is empty.
    fn new(conjunction: &Conjunction) -> Result<Option<Self>> {
        let witness = Witness::guess(conjunction);
        if witness.is_none() && !conjunction.solver().is_feasible()? {
            return Ok(None);
        }
        Ok(Some(Self { conjunction: conjunction.irredundant()?, witness, solver: None }))
    }

    fn take(&mut self) -> Self {
        Self {
            conjunction: self.conjunction.clone(),
            witness: self.witness.take(),
            solver: self.solver.take(),
        }
    }

    fn solver(&mut self) -> &mut Solver {
        self.solver.get_or_insert_with(|| Box::new(self.conjunction.solver()))
    }

    fn proves(&mut self, side: &Linear) -> Result<bool> {
        let value = self.witness.as_ref().and_then(|witness| witness.value(side));
        if value.is_some_and(|value| value < 0) {
            return Ok(false);
        }
        Ok(self.conjunction.states(side) || self.solver().proves_non_negative(side)?)
    }

    /// Adds its share of the envelope, and returns the sides that `other` reaches past.
    fn cut_sides(&self, other: &mut Self, envelope: &mut Vec<Constraint>) -> Result<Vec<Linear>> {
        let mut cut = Vec::new();
        for side in self.conjunction.sides() {
            if other.proves(&side)? {
                envelope.push(Constraint::non_negative(side));
                continue;
            }
            let moved = side.clone() + 1;
            if other.proves(&moved)? {
                envelope.push(Constraint::non_negative(moved));
            }
            cut.push(side);
        }
        Ok(cut)
    }

    /// Whether `middle` is outside it, but breaks no side by more than `far` does. Then a side that
    /// holds at `far`, moved or not, holds at `middle`.
    fn misses_between(&self, middle: &Witness, far: &Witness) -> Option<bool> {
        let mut misses = false;
        for Constraint { expr, is_equality } in self.conjunction.constraints() {
            let value = middle.value(expr)?;
            if value < 0 || (value > 0 && *is_equality) {
                let limit = far.value(expr)?;
                if (value < 0 && limit > value) || (value > 0 && limit < value) {
                    return None;
                }
                misses = true;
            }
        }
        Some(misses)
    }

    /// If it lies in the layer just past a `wall` of `other`, adds its `cuts`, tilted to take in
    /// `other`.
    fn tilt(
        &mut self,
        cuts: &[Linear],
        other: &mut Self,
        walls: &[Linear],
        envelope: &mut Vec<Constraint>,
    ) -> Result<()> {
        for wall in walls {
            let height = wall.clone() + 1;
            if !self.proves(&height)? || !self.proves(&-height.clone())? {
                continue;
            }
            let face = [Constraint::zero(wall.clone())];
            for cut in cuts {
                let depth = other.solver().assuming(&face, |solver| {
                    if solver.is_feasible()? { solver.minimum(cut) } else { Ok(None) }
                })?;
                let tilted = cut.clone().add_scaled(&-depth.unwrap_or(Int::ZERO), &height);
                if other.proves(&tilted)? {
                    envelope.push(Constraint::non_negative(tilted));
                }
            }
        }
        Ok(())
    }
}

fn have_a_gap(first: &Piece, second: &Piece) -> bool {
    let (Some(a), Some(b)) = (&first.witness, &second.witness) else { return false };
    let middle = a.towards(b);
    first.misses_between(&middle, b) == Some(true)
        && second.misses_between(&middle, a) == Some(true)
}

/// The union of two pieces, if it is one piece.
fn fuse(first: &mut Piece, second: &mut Piece, may_tilt: bool) -> Result<Option<Piece>> {
    if !may_tilt && have_a_gap(first, second) {
        return Ok(None);
    }
    let mut envelope = Vec::with_capacity(4 * first.conjunction.constraints().len());
    let first_cuts = first.cut_sides(second, &mut envelope)?;
    if first_cuts.is_empty() {
        return Ok(Some(first.take()));
    }
    let second_cuts = second.cut_sides(first, &mut envelope)?;
    if second_cuts.is_empty() {
        return Ok(Some(second.take()));
    }
    if may_tilt {
        first.tilt(&first_cuts, second, &second_cuts, &mut envelope)?;
        second.tilt(&second_cuts, first, &first_cuts, &mut envelope)?;
    }
    let Some(envelope) = Conjunction::new(envelope) else { return Ok(None) };
    let pairs = first_cuts.iter().flat_map(|a| second_cuts.iter().map(move |b| [a, b]));
    let mut solver = None;
    let is_exact = try_all(pairs, |pair| {
        let outside = pair.map(|side| Constraint::negative(side.clone()));
        let Some(stray) = envelope.and(outside.clone()) else { return Ok(true) };
        Ok(Witness::guess(&stray).is_none()
            && !solver.get_or_insert_with(|| envelope.solver()).admits(&outside)?)
    })?;
    if is_exact { Piece::new(&envelope) } else { Ok(None) }
}
