//! Finds the cells of each version that reach a result, and drops the others.

use std::collections::BTreeMap;

use tilery_poly::Set;
use tilery_program::ArrayId;

use super::versions::{Graph, Kind, Piece, is_trivial};
use crate::obstacle::{Attempt, Obstacle};

const MAX_ROUNDS: usize = 16;

/// The cells of a version that are needed at all, and those that a later level needs.
#[derive(Clone)]
struct Demand {
    ever: Set,
    steady: Set,
}

type Demands = BTreeMap<ArrayId, Demand>;

impl Graph<'_> {
    pub fn keep_demanded(&mut self) -> Attempt<()> {
        for _ in 0..MAX_ROUNDS {
            let (mut pieces, demands) = self.propagate()?;
            let mut has_grown = false;
            for (field, fate) in &mut self.fates {
                let needed = demands[field].ever.intersect(&fate.extent)?;
                if !needed.is_subset(&fate.needed)? {
                    fate.needed = fate.needed.union(&needed).coalesce()?;
                    has_grown = true;
                }
            }
            if !has_grown || !self.timed {
                for version in self.versions.values_mut() {
                    version.pieces = pieces.pop().expect("one list for each version");
                }
                return Ok(());
            }
        }
        Err(Obstacle::TooHard)
    }

    /// One pass backwards through a level. The pieces come last version first.
    fn propagate(&self) -> Attempt<(Vec<Vec<Piece>>, Demands)> {
        let nothing = Demand { ever: self.nowhere(), steady: self.nowhere() };
        let mut demands: BTreeMap<_, _> =
            self.versions.keys().map(|&id| (id, nothing.clone())).collect();
        let mut kept = Vec::new();
        for (&id, version) in self.versions.iter().rev() {
            let fate = &self.fates[&version.field];
            let mut demand = demands[&id].clone();
            if version.kind == Kind::Sink {
                // Between time blocks, a carried field lives in the user's array.
                let is_carried =
                    self.is_carried(fate.exit)? || self.grid.fields[&version.field].is_record;
                demand.ever =
                    if is_carried || fate.is_live { &fate.extent } else { &nothing.ever }.clone();
                demand.steady = if is_carried { &fate.extent } else { &nothing.ever }.clone();
            } else if self.is_carried(id)? {
                demand.add(&fate.needed, true)?;
            }
            let mut pieces = Vec::new();
            for piece in &version.pieces {
                let Some(piece) = self.trimmed(piece, &demand)? else { continue };
                for (source, cells) in self.footprints(&piece)? {
                    demands.get_mut(&source).expect("a version").add(&cells, piece.steady)?;
                }
                pieces.push(piece);
            }
            kept.push(pieces);
        }
        Ok((kept, demands))
    }

    /// Arithmetic is kept whole, since one box runs faster than a box with a hole in it.
    fn trimmed(&self, piece: &Piece, demand: &Demand) -> Attempt<Option<Piece>> {
        let needed = piece.region.intersect(&demand.ever)?;
        if needed.is_empty()? {
            return Ok(None);
        }
        let is_whole =
            !is_trivial(self.exprs, piece.value) || piece.region.is_subset(&demand.ever)?;
        let region = if is_whole { piece.region.clone() } else { needed.coalesce()? };
        let steady = !region.is_disjoint(&demand.steady)?;
        Ok(Some(Piece { region, steady, ..piece.clone() }))
    }
}

impl Demand {
    fn add(&mut self, cells: &Set, is_steady: bool) -> Attempt<()> {
        self.ever = self.ever.union(cells).coalesce()?;
        if is_steady {
            self.steady = self.steady.union(cells).coalesce()?;
        }
        Ok(())
    }
}
