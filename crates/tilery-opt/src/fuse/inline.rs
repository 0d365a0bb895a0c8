//! Computes a version where it is read, if nothing else reads those cells or it is cheap to repeat.
//!
//! Stages then share one pass through registers, where jammed rows share what they have in common.

use std::collections::{BTreeMap, BTreeSet};

use tilery_poly::Set;
use tilery_program::{ArrayId, Expr, ExprId, Exprs};

use super::place::{at_offset, grid_reads, is_virtual};
use super::versions::{Graph, Kind, Piece, is_trivial};
use crate::obstacle::Attempt;
use crate::region::{is_dense, reach_of, shifting};
use crate::work::{STAGE, operations};

/// How many loads must share their line with another, along every axis.
const WIDE_STENCIL: usize = 14;
/// More operations than this would crowd their readers out of the registers.
const MAX_REPEATED: usize = 12;
const USUAL_JAM: f64 = 4.0;

impl Graph<'_> {
    /// Whether anything changed. What is no longer read is left for the demand pass to drop.
    pub fn inline(&mut self) -> Attempt<bool> {
        let mut has_changed = false;
        for reader in 0..self.versions.len() {
            has_changed |= self.join_equal_pieces(reader)?;
            for position in (0..self.versions[reader].pieces.len()).rev() {
                if let Some(pieces) = self.with_one_read_inlined(reader, position)? {
                    self.versions[reader].pieces.splice(position..=position, pieces);
                    has_changed = true;
                } else {
                    has_changed |= self.repeat_cheap_sources(reader, position)?;
                }
            }
        }
        Ok(has_changed)
    }

    fn join_equal_pieces(&mut self, version: usize) -> Attempt<bool> {
        let (pieces, mut has_changed) = (&mut self.versions[version].pieces, false);
        for position in (1..pieces.len()).rev() {
            let (earlier, [piece, ..]) = pieces.split_at_mut(position) else { continue };
            let is_twin = |it: &&mut Piece| (it.value, it.steady) == (piece.value, piece.steady);
            let Some(twin) = earlier.iter_mut().find(is_twin) else { continue };
            let both = twin.region.union(&piece.region).coalesce()?;
            if both.pieces()?.len() == 1 {
                (twin.region, has_changed) = (both, true);
                pieces.remove(position);
            }
        }
        Ok(has_changed)
    }

    fn repeat_cheap_sources(&mut self, reader: usize, position: usize) -> Attempt<bool> {
        let (mut has_changed, first) = (false, &self.versions[reader].pieces[position]);
        if is_trivial(self.exprs, first.value) {
            return Ok(false);
        }
        let sources: BTreeSet<_> =
            grid_reads(self.exprs, first.value).iter().map(|it| it.0).collect();
        'sources: for source in sources {
            let mut piece = self.versions[reader].pieces[position].clone();
            if !self.is_cheap_to_repeat(source, piece.steady)? {
                continue;
            }
            for (_, offset) in
                grid_reads(self.exprs, piece.value).iter().filter(|it| it.0 == source)
            {
                match self.substituted(&piece, source, offset)?.as_deref() {
                    Some([whole]) => piece.value = whole.value,
                    _ => continue 'sources,
                }
            }
            (self.versions[reader].pieces[position], has_changed) = (piece, true);
        }
        Ok(has_changed)
    }

    /// Whether all its readers together, computing it for themselves, do less than a stage of its own.
    fn is_cheap_to_repeat(&self, source: ArrayId, is_steady: bool) -> Attempt<bool> {
        let version = &self.versions[&source];
        let work = |piece: &Piece| operations(self.exprs, piece.value);
        let Some(main) = version.pieces.iter().max_by_key(|piece| work(piece)) else {
            return Ok(false);
        };
        let mut loads = self.exprs.loads(main.value);
        let is_direct = loads.any(|it| !is_virtual(it.array) && !is_dense(it));
        if is_direct || self.is_carried(source)? || work(main) > MAX_REPEATED {
            return Ok(false);
        }
        if work(main) == 0 {
            return Ok(true);
        }
        let each = work(main) as f64 + self.exprs.loads(main.value).count() as f64 / 2.0;
        let (reads, mut repeats) = (grid_reads(self.exprs, main.value), 0.0);
        let is_column = reads.iter().all(|(_, offset)| offset.last() == reads[0].1.last());
        let later = self.versions.iter().skip_while(|(id, _)| **id != source);
        for piece in later.flat_map(|(_, it)| &it.pieces).filter(|it| it.steady == is_steady) {
            let reads = grid_reads(self.exprs, piece.value).into_iter();
            let offsets: Vec<_> = reads.filter(|it| it.0 == source).map(|it| it.1).collect();
            if offsets.is_empty() || self.is_thin(&piece.region)? {
                continue;
            }
            repeats += evaluations(offsets, is_column);
            if is_trivial(self.exprs, piece.value) || each * (repeats - 1.0) > STAGE as f64 {
                return Ok(false);
            }
        }
        Ok(true)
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

/// How often a row kernel works out a value for each cell, to have it at these offsets. Jammed rows
/// share it, and so do the cells of a row if it is a column.
fn evaluations(offsets: Vec<Vec<i64>>, is_column: bool) -> f64 {
    let mut lines = BTreeMap::<_, BTreeSet<i64>>::new();
    for mut offset in offsets {
        let (along, row) = (offset.pop().filter(|_| !is_column), offset.pop().unwrap_or(0));
        lines.entry((offset, along)).or_default().insert(row);
    }
    lines.values().map(|rows| 1.0 + (rows.len() - 1) as f64 / USUAL_JAM).sum()
}

/// Whether a value reads a box so dense that it pays to compute it from and into aligned buffers,
/// where its columns can be shifted in registers.
fn is_wide(exprs: &Exprs, value: ExprId) -> bool {
    let mut arrays = BTreeMap::<_, Vec<_>>::new();
    for load in exprs.loads(value).filter(|load| is_dense(load)) {
        arrays.entry(load.array).or_default().push(&load.indices);
    }
    arrays.into_values().any(|loads| {
        let repeats = |k: usize| {
            let lines: BTreeSet<_> = loads.iter().map(|it| (&it[..k], &it[k + 1..])).collect();
            loads.len() - lines.len()
        };
        (0..loads[0].len()).map(repeats).filter(|&it| it > 0).min() >= Some(WIDE_STENCIL)
    })
}
