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

use std::slice::from_ref;

use smallvec::SmallVec;

use super::side::Side;
use super::witness::Witness;
use super::{Conjunction, Constraint, Formula, try_all};
use crate::Result;
use crate::budget::{TIDYING_EFFORT, attempt, metered, spend};
use crate::int::Int;
use crate::solver::Solver;

/// Tilting tries every pair in earnest, so it is given up where the pieces are very many.
const TILTING_EFFORT: u64 = 5_000_000;

struct Piece {
    conjunction: Conjunction,
    oracle: Oracle,
}

impl Formula {
    /// Also drops empty pieces and redundant constraints. No constraint gets a new direction.
    pub fn coalesce(&self) -> Result<Self> {
        match &self.pieces[..] {
            [] => Ok(Self::default()),
            [only] => {
                Ok(Self { pieces: metered(|| only.reduced())?.map_or(vec![], |it| vec![it]) })
            }
            _ => self.fuse_pieces(false),
        }
    }

    /// As [`Self::coalesce`], and then with tilted constraints.
    pub fn coalesce_slanted(&self) -> Result<Self> {
        metered(|| {
            let upright = self.coalesce()?;
            Ok(attempt(TILTING_EFFORT, || upright.fuse_pieces(true))?.unwrap_or(upright))
        })
    }

    fn fuse_pieces(&self, may_tilt: bool) -> Result<Self> {
        metered(|| {
            let mut done: Vec<Piece> = Vec::with_capacity(self.pieces.len());
            for conjunction in &self.pieces {
                let Some(mut piece) = Piece::new(conjunction)? else { continue };
                let (mut at, mut place) = (0, done.len());
                while at < done.len() {
                    spend(3)?;
                    let fused =
                        attempt(TIDYING_EFFORT, || fuse(&mut done[at], &mut piece, may_tilt))?;
                    match fused.flatten() {
                        None => at += 1,
                        Some(whole) if whole == done[at].conjunction => {
                            (piece, place, at) = (done.remove(at), place.min(at), done.len());
                        }
                        Some(whole) if whole == piece.conjunction => {
                            done.remove(at);
                            place = place.min(at);
                        }
                        Some(whole) => {
                            done.remove(at);
                            piece = Piece::new(&whole)?.expect("it contains two pieces");
                            (place, at) = (place.min(at), 0);
                        }
                    }
                }
                done.insert(place.min(done.len()), piece);
            }
            Ok(done.into_iter().map(|piece| piece.conjunction).collect())
        })
    }
}

/// What can be asked about the points of a piece.
struct Oracle {
    witness: Option<Witness>,
    solver: Option<Box<Solver>>,
}

impl Piece {
    /// `None` if it is empty.
    fn new(conjunction: &Conjunction) -> Result<Option<Self>> {
        Ok(conjunction.reduced()?.map(|reduced| Self {
            conjunction: reduced,
            oracle: Oracle { witness: conjunction.witness(), solver: None },
        }))
    }

    /// Whether `middle` is outside it, but breaks no side by more than `far` does. Then a side that
    /// holds at `far`, moved or not, holds at `middle`.
    fn misses_between(&self, middle: &Witness, far: &Witness) -> Option<bool> {
        let mut misses = false;
        for side in Side::all(self.conjunction.constraints()) {
            let value = middle.value(&side)?;
            if value < 0 && far.value(&side)? > value {
                return None;
            }
            misses |= value < 0;
        }
        Some(misses)
    }
}

impl Oracle {
    fn solver(&mut self, piece: &Conjunction) -> &mut Solver {
        self.solver.get_or_insert_with(|| Box::new(piece.solver()))
    }

    fn proves(&mut self, piece: &Conjunction, side: &Side) -> Result<bool> {
        let value = self.witness.as_ref().and_then(|witness| witness.value(side));
        Ok(value.is_none_or(|value| value >= 0)
            && self.solver(piece).proves_non_negative(&side.to_linear())?)
    }
}

fn have_a_gap(first: &Piece, second: &Piece) -> bool {
    let (Some(a), Some(b)) = (&first.oracle.witness, &second.oracle.witness) else { return false };
    let middle = a.towards(b);
    first.misses_between(&middle, b) == Some(true)
        && second.misses_between(&middle, a) == Some(true)
}

/// The union of two pieces, if it is one piece.
fn fuse(first: &mut Piece, second: &mut Piece, may_tilt: bool) -> Result<Option<Conjunction>> {
    if !may_tilt && have_a_gap(first, second) {
        return Ok(None);
    }
    let pieces = [&first.conjunction, &second.conjunction];
    let mut oracles = [&mut first.oracle, &mut second.oracle];
    let envelope = Envelope::new(pieces, &mut oracles)?;
    if let Some(whole) = envelope.cuts.iter().position(|cuts| cuts.is_empty()) {
        return Ok(Some(pieces[whole].clone()));
    }
    if !may_tilt && envelope.has_stray_corner() {
        return Ok(None);
    }
    let mut constraints: Vec<_> = envelope.sides.iter().map(Side::to_constraint).collect();
    for layer in (0..2).filter(|_| may_tilt) {
        constraints.extend(envelope.tilted(layer, pieces, &mut oracles)?);
    }
    let mut solver = Solver::new(&constraints);
    let is_exact = try_all(envelope.corners(), |corner| {
        Ok(!solver.admits(&corner.map(|(_, cut)| cut.complement().to_constraint()))?)
    })?;
    Ok(is_exact.then(|| Conjunction::new(constraints)).flatten())
}

/// A side of one piece that the other reaches past, and its place among the envelope's sides.
type Cut<'a> = (usize, Side<'a>);

#[derive(Default)]
struct Envelope<'a> {
    sides: SmallVec<[Side<'a>; 16]>,
    cuts: [SmallVec<[Cut<'a>; 8]>; 2],
}

impl<'a> Envelope<'a> {
    fn new(pieces: [&'a Conjunction; 2], oracles: &mut [&mut Oracle; 2]) -> Result<Self> {
        spend(pieces.iter().map(|piece| piece.constraints().len()).sum())?;
        let mut envelope = Self::default();
        for pair in pieces[0].paired_sides(pieces[1]) {
            match pair {
                [Some(a), Some(b)] if a.constant == b.constant => envelope.sides.push(a),
                [Some(a), Some(b)] => {
                    let (owner, tight, loose) =
                        if a.constant < b.constant { (0, a, b) } else { (1, b, a) };
                    envelope.cuts[owner].push((envelope.sides.len(), tight));
                    envelope.sides.push(loose);
                }
                [a, b] => {
                    let owner = usize::from(a.is_none());
                    let side = a.or(b).expect("a pair has a side");
                    envelope.add(owner, side, |side| {
                        oracles[1 - owner].proves(pieces[1 - owner], side)
                    })?;
                }
            }
        }
        Ok(envelope)
    }

    /// Takes in a side to which the other piece has no parallel.
    fn add(
        &mut self,
        owner: usize,
        side: Side<'a>,
        mut holds: impl FnMut(&Side) -> Result<bool>,
    ) -> Result<()> {
        if holds(&side)? {
            self.sides.push(side);
            return Ok(());
        }
        let moved = side.loosened();
        self.cuts[owner].push((self.sides.len(), side));
        self.sides.extend(holds(&moved)?.then_some(moved));
        Ok(())
    }

    /// A point of the envelope is in neither piece if it breaks a cut of each.
    fn corners(&self) -> impl Iterator<Item = [&Cut<'a>; 2]> {
        self.cuts[0].iter().flat_map(|a| self.cuts[1].iter().map(move |b| [a, b]))
    }

    fn has_stray_corner(&self) -> bool {
        self.corners().take(16).any(|[a, b]| {
            let order = a.0.cmp(&b.0).then_with(|| a.1.compare(&b.1));
            let ((first, early), (second, late)) = if order.is_le() { (a, b) } else { (b, a) };
            let (early, late) = (early.complement(), late.complement());
            let parts = [
                &self.sides[..*first],
                from_ref(&early),
                &self.sides[*first..*second],
                from_ref(&late),
                &self.sides[*second..],
            ];
            Witness::guess(parts.into_iter().flatten().cloned()).is_some()
        })
    }

    /// If piece `layer` lies just past a wall of the other, its cuts, tilted to take in the other.
    fn tilted(
        &self,
        layer: usize,
        pieces: [&Conjunction; 2],
        oracles: &mut [&mut Oracle; 2],
    ) -> Result<Vec<Constraint>> {
        let (mut tilted, body) = (Vec::new(), 1 - layer);
        for (_, wall) in &self.cuts[body] {
            let mut holds = |side: Side| oracles[layer].proves(pieces[layer], &side);
            if !holds(wall.loosened())? || !holds(wall.complement())? {
                continue;
            }
            let (face, height) = (Constraint::zero(wall.to_linear()), wall.loosened().to_linear());
            let solver = oracles[body].solver(pieces[body]);
            for cut in self.cuts[layer].iter().map(|(_, cut)| cut.to_linear()) {
                let depth = solver.assuming([&face], |solver| {
                    if solver.is_feasible()? { solver.minimum(&cut) } else { Ok(None) }
                })?;
                let candidate = cut.add_scaled(&-depth.unwrap_or(Int::ZERO), &height);
                if solver.proves_non_negative(&candidate)? {
                    tilted.push(Constraint::non_negative(candidate));
                }
            }
        }
        Ok(tilted)
    }
}
