//! The values that fields take, apart from where they are stored.
//!
//! Each statement makes a new version of its field: its own value in its box, and the last
//! version elsewhere. Copies, swaps, temporaries and updates in place all become one graph.
//!
//! ```text
//! un = u.copy()                  u1 = { 1 <= i < n - 1: u0[i - 1] + u0[i + 1]
//! u[1:-1] = un[:-2] + un[2:]            i = 0 or i = n - 1: the user's u[i] }
//! ```

use std::collections::BTreeMap;

use indexmap::IndexMap;
use tilery_poly::Set;
use tilery_program::{Access, ArrayId, Expr, ExprId, Exprs, Origin};

use super::place::{Grid, Placed, grid_reads, is_virtual, offset_of, virtual_array};
use crate::obstacle::{Attempt, Obstacle};
use crate::region::{Bounds, Reach, Space, reach_of, shifting};

const MAX_PIECES: usize = 400;
const MAX_THIN: i64 = 32;

#[derive(Clone)]
pub struct Piece {
    pub region: Set,
    pub value: ExprId,
    pub origin: Origin,
    /// Whether a later level may depend on it. If not, it only runs as the loop ends.
    pub steady: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// The field as a level finds it.
    Entry,
    Computed,
    /// The cells that are written back to the user's array.
    Sink,
}

pub struct Version {
    pub kind: Kind,
    pub field: ArrayId,
    /// Disjoint, and reading only earlier versions.
    pub pieces: Vec<Piece>,
}

/// What becomes of a field. Its entry version has the field's own id.
pub struct Fate {
    pub exit: ArrayId,
    pub extent: Set,
    pub is_live: bool,
    /// The cells of its entry version that are read.
    pub needed: Set,
}

pub struct Graph<'a> {
    pub exprs: &'a mut Exprs,
    pub space: &'a Space,
    pub grid: &'a Grid,
    pub timed: bool,
    pub versions: IndexMap<ArrayId, Version>,
    pub fates: BTreeMap<ArrayId, Fate>,
}

impl<'a> Graph<'a> {
    pub fn new(
        exprs: &'a mut Exprs,
        space: &'a Space,
        grid: &'a Grid,
        is_live: impl Fn(ArrayId) -> bool,
        timed: bool,
    ) -> Attempt<Self> {
        let mut graph =
            Self { exprs, space, grid, timed, versions: IndexMap::new(), fates: BTreeMap::new() };
        // For each version, the cells that still hold what its field held on entry.
        let mut untouched = BTreeMap::new();
        for (&id, field) in &grid.fields {
            let extent = space.region(grid.rank, &field.extent.conditions())?;
            untouched.insert((id, id), extent.clone());
            let (is_live, needed) = (is_live(field.home.array), graph.nowhere());
            graph.fates.insert(id, Fate { exit: id, extent, is_live, needed });
            graph.add(Kind::Entry, id, Vec::new());
        }
        let mut unchanged = BTreeMap::new();
        let mut later = &grid.statements[..];
        for pieces in
            grid.statements.chunk_by(|a, b| is_one_statement(graph.exprs, a, b)).collect::<Vec<_>>()
        {
            let (statement, field) = (&pieces[0], pieces[0].field);
            let version = graph.assign(pieces)?;
            graph.trace_copies(version, &mut untouched)?;
            later = &later[pieces.len()..];
            if later.iter().all(|later| later.field != field) {
                let kept = untouched.get(&(version, field)).cloned().unwrap_or(graph.nowhere());
                let changed = graph.fates[&field].extent.subtract(&kept)?.coalesce()?;
                let piece = graph.copy_piece(version, changed, statement.origin);
                graph.add(Kind::Sink, field, vec![piece]);
                unchanged.insert(field, kept);
            }
        }
        graph.read_frames_from_home(&untouched, &unchanged)?;
        Ok(graph)
    }

    pub fn simplify(&mut self) -> Attempt<()> {
        loop {
            self.keep_demanded()?;
            if self.versions.values().map(|version| version.pieces.len()).sum::<usize>()
                > MAX_PIECES
            {
                return Err(Obstacle::TooLarge);
            }
            if !self.inline()? {
                return Ok(());
            }
        }
    }

    pub fn nowhere(&self) -> Set {
        Set::empty(tilery_poly::Tuple::anonymous(self.grid.rank))
    }

    fn add(&mut self, kind: Kind, field: ArrayId, pieces: Vec<Piece>) -> ArrayId {
        let id = virtual_array(self.versions.len());
        self.versions.insert(id, Version { kind, field, pieces });
        id
    }

    fn copy_piece(&mut self, source: ArrayId, region: Set, origin: Origin) -> Piece {
        let dtype = self.grid.fields[&self.versions[&source].field].dtype;
        let value = self.exprs.add(Expr::Load(Access::identity(source, self.grid.rank)), dtype);
        Piece { region, value, origin, steady: false }
    }

    fn assign(&mut self, statements: &[Placed]) -> Attempt<ArrayId> {
        let (Placed { field, origin, value, .. }, mut region) = (&statements[0], self.nowhere());
        let (field, origin, value) = (*field, *origin, *value);
        for statement in statements {
            let cells = self.space.region(self.grid.rank, &statement.bounds.conditions())?;
            region = region.union(&cells).coalesce()?;
        }
        let rest = self.fates[&field].extent.subtract(&region)?.coalesce()?;
        let mut pieces = vec![Piece { region, value, origin, steady: false }];
        if !rest.is_empty()? {
            pieces.push(self.copy_piece(field, rest, origin));
        }
        pieces.iter_mut().for_each(|piece| piece.value = self.with_latest_versions(piece.value));
        let version = self.add(Kind::Computed, field, pieces);
        self.fates.get_mut(&field).expect("every field has a fate").exit = version;
        Ok(version)
    }

    /// Reads each field's latest version, or what that is a whole copy of.
    fn with_latest_versions(&mut self, value: ExprId) -> ExprId {
        self.exprs.rewrite(value, |exprs, expr, dtype| {
            let Expr::Load(load) = expr else { return None };
            let latest = self.fates.get(&load.array)?.exit;
            Some(match &self.versions[&latest].pieces[..] {
                [only]
                    if is_trivial(exprs, only.value)
                        && self.grid.can_shift(exprs, only.value, &offset_of(load)) =>
                {
                    exprs.substitute(only.value, &shifting(&offset_of(load)))
                }
                _ => exprs.add(Expr::Load(Access { array: latest, ..load.clone() }), dtype),
            })
        })
    }

    /// The version that a piece copies, cell for cell.
    pub fn copied(&self, piece: &Piece) -> Option<ArrayId> {
        let Expr::Load(load) = &self.exprs[piece.value] else { return None };
        let is_in_place = is_virtual(load.array) && offset_of(load).iter().all(|&by| by == 0);
        is_in_place.then_some(load.array)
    }

    fn trace_copies(&self, version: ArrayId, untouched: &mut Untouched) -> Attempt<()> {
        for piece in &self.versions[&version].pieces {
            let Some(source) = self.copied(piece) else { continue };
            for &field in self.grid.fields.keys() {
                let Some(cells) = untouched.get(&(source, field)) else { continue };
                let cells = cells.intersect(&piece.region)?;
                let all = untouched.entry((version, field)).or_insert(self.nowhere());
                *all = all.union(&cells).coalesce()?;
            }
        }
        Ok(())
    }

    /// Cells that no level changes need not be handed from level to level, and a buffer whose
    /// frame is all that survives need not be loaded at all.
    fn read_frames_from_home(
        &mut self,
        untouched: &Untouched,
        unchanged: &BTreeMap<ArrayId, Set>,
    ) -> Attempt<()> {
        for position in 0..self.versions.len() {
            let mut pieces = Vec::new();
            for mut piece in std::mem::take(&mut self.versions[position].pieces) {
                let source = self.copied(&piece);
                if let Some(source) = source
                    && self.grid.fields[&self.versions[position].field].reduction.is_none()
                    && self.is_thin(&piece.region)?
                {
                    for (&id, field) in &self.grid.fields {
                        let Some(cells) = untouched.get(&(source, id)) else { continue };
                        let fixed = unchanged.get(&id).unwrap_or(&self.fates[&id].extent);
                        let region = piece.region.intersect(cells)?.intersect(fixed)?.coalesce()?;
                        piece.region = piece.region.subtract(&region)?;
                        let value = self.exprs.add(Expr::Load(field.home.clone()), field.dtype);
                        pieces.push(Piece { region, value, ..piece.clone() });
                    }
                }
                pieces.push(piece);
            }
            self.versions[position].pieces = pieces;
        }
        Ok(())
    }

    pub fn is_thin(&self, region: &Set) -> Attempt<bool> {
        Ok(self.space.boxes(region)?.iter().all(|bounds| self.grid.is_thin(bounds)))
    }

    /// The versions that a piece reads, and the cells that it may read of each.
    pub fn footprints(&self, piece: &Piece) -> Attempt<Vec<(ArrayId, Set)>> {
        let mut reaches: BTreeMap<ArrayId, Reach> = BTreeMap::new();
        for (version, offset) in grid_reads(self.exprs, piece.value) {
            let reach = reaches.entry(version).or_insert_with(|| reach_of(&offset));
            for ([low, high], by) in reach.iter_mut().zip(offset) {
                (*low, *high) = (by.min(*low), by.max(*high));
            }
        }
        let spread =
            |(version, reach)| Ok((version, self.grid.reached(self.space, &piece.region, &reach)?));
        reaches.into_iter().map(spread).collect()
    }

    /// Whether the next level reads `version`.
    pub fn is_carried(&self, version: ArrayId) -> Attempt<bool> {
        let fate = &self.fates[&self.versions[&version].field];
        Ok(self.timed && fate.exit == version && !fate.needed.is_empty()?)
    }
}

type Untouched = BTreeMap<(ArrayId, ArrayId), Set>;

/// Whether they give one value to two parts of a field, as the pieces of a roll do.
fn is_one_statement(exprs: &Exprs, a: &Placed, b: &Placed) -> bool {
    (a.field, a.value) == (b.field, b.value) && exprs.loads(a.value).all(|it| it.array != a.field)
}

/// A copy or a constant, which costs nothing to repeat.
pub fn is_trivial(exprs: &Exprs, value: ExprId) -> bool {
    exprs[value].operands().is_empty()
}

impl Grid {
    /// Whether a box is a small part of the grid whatever the sizes: a face, an edge or a point.
    pub fn is_thin(&self, bounds: &Bounds) -> bool {
        bounds.axes.iter().enumerate().any(|(k, interval)| {
            let mut whole = self.fields.values().map(|field| field.extent.axes[k].width());
            interval.width().is_some_and(|width| {
                width <= MAX_THIN && whole.any(|whole| whole.is_none_or(|whole| whole >= 4 * width))
            })
        })
    }
}
