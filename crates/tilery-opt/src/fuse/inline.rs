//! Computes a version where it is read, if nothing else reads those cells.

use tilery_poly::Set;
use tilery_program::{ArrayId, Expr};

use super::is_wide;
use super::place::{at_offset, grid_reads};
use super::versions::{Graph, Kind, Piece, is_trivial};
use crate::obstacle::Attempt;
use crate::region::{reach_of, shifting};

impl Graph<'_> {
    /// Whether anything changed. What is no longer read is left for the demand pass to drop.
    pub fn inline(&mut self) -> Attempt<bool> {
        let mut has_changed = false;
        for reader in 0..self.versions.len() {
            for position in (0..self.versions[reader].pieces.len()).rev() {
                if let Some(pieces) = self.with_one_read_inlined(reader, position)? {
                    self.versions[reader].pieces.splice(position..=position, pieces);
                    has_changed = true;
                }
            }
        }
        Ok(has_changed)
    }

    fn with_one_read_inlined(
        &mut self,
        reader: usize,
        position: usize,
    ) -> Attempt<Option<Vec<Piece>>> {
        let piece = self.versions[reader].pieces[position].clone();
        let reads = grid_reads(self.exprs, piece.value);
        for (source, offset) in &reads {
            let is_only_read = reads.iter().filter(|(other, _)| other == source).count() == 1;
            if !is_only_read
                || self.versions[source].kind == Kind::Entry
                || self.is_carried(*source)?
            {
                continue;
            }
            let mut parts = self.versions[source].pieces.iter();
            if self.versions[reader].kind == Kind::Sink
                && parts.any(|it| is_wide(self.exprs, it.value))
            {
                continue;
            }
            let cells = self.grid.reached(self.space, &piece.region, &reach_of(offset))?;
            if !self.is_shared(*source, &cells, (reader, position))?
                && let Some(pieces) = self.substituted(&piece, *source, offset)?
                && (pieces.len() == 1
                    || self.grid.fields[&self.versions[reader].field].reduction.is_none())
            {
                return Ok(Some(pieces));
            }
        }
        Ok(None)
    }

    /// Whether another piece, which runs at least as often, reads some of the cells.
    fn is_shared(&self, source: ArrayId, cells: &Set, reader: (usize, usize)) -> Attempt<bool> {
        let is_steady = self.versions[reader.0].pieces[reader.1].steady;
        for (number, version) in self.versions.values().enumerate() {
            for (position, other) in version.pieces.iter().enumerate() {
                let reads = || self.exprs.loads(other.value).any(|load| load.array == source);
                if (number, position) == reader || is_steady && !other.steady || !reads() {
                    continue;
                }
                for (read, footprint) in self.footprints(other)? {
                    if read == source && !footprint.is_disjoint(cells)? {
                        return Ok(true);
                    }
                }
            }
        }
        Ok(false)
    }

    /// The piece, split by the pieces of `source`; unless that breaks up arithmetic.
    fn substituted(
        &mut self,
        piece: &Piece,
        source: ArrayId,
        offset: &[i64],
    ) -> Attempt<Option<Vec<Piece>>> {
        let back: Vec<_> = offset.iter().map(|by| -by).collect();
        let read = Expr::Load(at_offset(source, offset));
        let is_copy = is_trivial(self.exprs, piece.value);
        let mut parts = Vec::new();
        for part in self.versions[&source].pieces.clone() {
            let readers = self.grid.reached(self.space, &part.region, &reach_of(&back))?;
            let region = piece.region.intersect(&readers)?.coalesce()?;
            let boxes = region.pieces()?.len();
            if boxes == 0 {
                continue;
            }
            let breaks_up =
                !is_copy && !parts.is_empty() || boxes > 1 && !is_trivial(self.exprs, part.value);
            if breaks_up || !self.grid.can_shift(self.exprs, part.value, offset) {
                return Ok(None);
            }
            let inlined = self.exprs.substitute(part.value, &shifting(offset));
            let value =
                self.exprs.rewrite(piece.value, |_, expr, _| (*expr == read).then_some(inlined));
            let origin = if is_copy { part.origin } else { piece.origin };
            parts.push(Piece { region, value, origin, steady: piece.steady });
        }
        Ok(Some(parts))
    }
}
