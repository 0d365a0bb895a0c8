//! Skewed tiles, which work in the program's own arrays and compute nothing twice.
//!
//! Each level trails the one before, so a tile leans on its neighbour. Blocks shrink on both sides,
//! which lets threads take them at once, and the gaps between them are filled afterwards:
//!
//! ```text
//!   level 2    g g b b c c g g g g b b c c g g
//!   level 1    g b b b c c c g g b b b c c c g      b, c: the tiles of a block
//!   level 0    b b b b b c c c b b b b b c c c      g: a gap
//! ```
//!
//! See Wonnacott, "Using time skewing to eliminate idle time" (IPDPS 2000), and Grosser and others,
//! "Split tiling for GPUs" (GPGPU 2013).

use std::collections::{BTreeMap, BTreeSet, HashMap};

use indexmap::IndexSet;
use tilery_program::{Access, ArrayId, Expr, ExprId, Index, Program};

use super::place::{Grid, Placed, grid_reads, is_virtual, offset_of};
use super::prefetch::fetch_in_turn;
use super::sizes::{MAX_DEPTH, MEMORY_BYTES_PER_CYCLE, arithmetic, patience};
use super::skew::{Constraint, Skew, solve};
use crate::nest::{Axis, HIGH, LOW, Nest, Rows, Scan, Step, Style, Symbol};
use crate::region::{Space, shifting};
use crate::sweep::{bytes_of_streams, fetched, group_of_rows, is_contiguous, jammed, upcoming};
use crate::{Machine, Options, Schedule};

/// Depths are chosen for rows of this many cells. A kernel fits its tiles to the real ones.
const USUAL_ROW: i64 = 400;
/// The same, for the further axes of a grid with more than three.
const USUAL_SIDE: i64 = 32;

/// The statement `then` must follow `first` at this distance.
struct Dependence {
    first: usize,
    then: usize,
    distance: Vec<i64>,
}

pub struct Tiling<'a> {
    pub options: &'a Options,
    pub schedule: Schedule,
    pub grid: &'a Grid,
    pub levels: Option<Index>,
    /// The statements that only run at some points, with the style that says which.
    pub sparse: BTreeMap<usize, Style>,
}

struct Sizes {
    depth: i64,
    tile_cells: i64,
    traffic: f64,
}

impl Tiling<'_> {
    /// No statement may read a cell that another of its own points writes.
    pub fn nest(&self, program: &mut Program, space: &Space) -> Nest {
        let (grid, dependences) = (self.grid, self.dependences(program, space));
        let skews: Vec<_> =
            (0..grid.rank).map(|k| [1, -1].map(|sign| self.skew(&dependences, k, sign))).collect();
        let mut steps: Vec<_> =
            (0..grid.statements.len()).map(|number| self.step(program, &skews, number)).collect();
        let is_heavy =
            |n: &usize| !self.sparse.contains_key(n) && !grid.is_thin(&grid.statements[*n].bounds);
        let heavy: Vec<_> = (0..steps.len()).filter(is_heavy).collect();
        let all: Vec<_> = steps.iter().flat_map(|it| accesses(program, it)).cloned().collect();
        let all: Vec<_> = all.iter().collect();
        heavy.iter().for_each(|&n| self.restyle(program, &mut steps[n], &all));
        let (rows, bytes) = (self.rows(program, &all), bytes_of_streams(program, &all) as i64);
        let sizes = self.sizes(&skews, rows, bytes);
        if self.levels.is_some() {
            fetch_in_turn(program, self.options, &mut steps, &heavy, (rows, sizes.depth));
        }
        let work: f64 =
            heavy.iter().map(|&n| arithmetic(program, &self.options.machine, steps[n].value)).sum();
        Nest {
            axes: skews.iter().enumerate().map(|(k, skews)| self.axis(k, skews, bytes)).collect(),
            is_skewed: true,
            chain: usize::from(grid.rank > 1),
            tile_cells: sizes.tile_cells,
            cells_per_thread: Some((self.options.machine.l1_bytes as i64 / 12).max(1)),
            time: self.levels.clone().map(|levels| (levels, sizes.depth)),
            patience: patience(work + sizes.traffic / MEMORY_BYTES_PER_CYCLE),
            faces: Vec::new(),
            rings: Vec::new(),
            gather: None,
            tile: Scan::wavefront(steps, rows),
        }
    }

    /// Both ways round, for each write and each other access to the same cells.
    fn dependences(&self, program: &Program, space: &Space) -> Vec<Dependence> {
        let (statements, mut dependences) = (&self.grid.statements, Vec::new());
        let mut greatest = HashMap::new();
        let mut is_below = |end: Index, start: Index| {
            let (gap, by) = ((end.clone() - &start), (end - start).constant_term());
            let most = greatest.entry(gap - by).or_insert_with_key(|gap| space.greatest(gap));
            most.is_some_and(|most| most + by <= 0)
        };
        for (other, statement) in statements.iter().enumerate() {
            let mut touches: BTreeSet<(ArrayId, Vec<i64>)> =
                grid_reads(&program.exprs, statement.value).into_iter().collect();
            touches.insert((statement.field, vec![0; self.grid.rank]));
            for (writer, Placed { field, bounds, .. }) in statements.iter().enumerate() {
                for (_, offset) in touches.iter().filter(|(touched, _)| touched == field) {
                    let mut axes = bounds.axes.iter().zip(&statement.bounds.axes).zip(offset);
                    let are_apart = axes.any(|((written, points), &by)| {
                        written.width().or(points.width()).is_some()
                            && (is_below(written.upper[0].clone(), points.lower[0].clone() + by)
                                || is_below(points.upper[0].clone() + by, written.lower[0].clone()))
                    });
                    if !are_apart {
                        let back = offset.iter().map(|by| -by).collect();
                        let distance = offset.clone();
                        dependences.push(Dependence { first: writer, then: other, distance });
                        dependences.push(Dependence { first: other, then: writer, distance: back });
                    }
                }
            }
        }
        dependences
    }

    /// How far each statement trails a wavefront that moves up axis `k`, or down it.
    fn skew(&self, dependences: &[Dependence], k: usize, sign: i64) -> Skew {
        let constraints = dependences.iter().map(|it| Constraint {
            from: it.first,
            to: it.then,
            distance: sign * it.distance[k],
            levels: i64::from(it.then <= it.first),
        });
        let constraints: BTreeSet<_> =
            constraints.filter(|it| it.levels == 0 || self.levels.is_some()).collect();
        solve(self.grid.statements.len(), constraints.into_iter().collect())
    }

    /// A tile's edges are where the wavefront is, and a block's where one from the far end would be.
    fn step(&self, program: &mut Program, skews: &[[Skew; 2]], number: usize) -> Step {
        let (statement, timed) = (&self.grid.statements[number], self.levels.is_some());
        let level = if timed { Symbol::Level.index() } else { 0.into() };
        let mut bounds = statement.bounds.clone();
        for (k, (interval, [up, down])) in bounds.axes.iter_mut().zip(skews).enumerate() {
            let (lag, lead) = (up.at(number, level.clone()), down.at(number, level.clone()));
            interval.lower.push(Symbol::Tile(k, LOW).index() - &lag);
            interval.upper.push(Symbol::Tile(k, HIGH).index() - lag);
            if up.most(1) + down.most(1) > 0 {
                interval.lower.push(Symbol::Block(k, LOW).index() + &lead);
                interval.upper.push(Symbol::Block(k, HIGH).index() + lead);
            }
        }
        if timed {
            bounds.guards.extend([level.at_least(0), level.below(Symbol::Depth.index())]);
        }
        let outer = &skews[..skews.len() - 1];
        Step {
            bounds,
            target: self.grid.fields[&statement.field].home.clone(),
            value: self.at_home(program, statement.value),
            origin: statement.origin,
            timed,
            lags: outer.iter().map(|[up, _]| up.at(number, level.clone())).collect(),
            style: self.sparse.get(&number).cloned().unwrap_or(Style::plain(&statement.bounds)),
            prefetch: Vec::new(),
        }
    }

    fn at_home(&self, program: &mut Program, value: ExprId) -> ExprId {
        program.exprs.rewrite(value, |exprs, expr, dtype| match expr {
            Expr::Load(load) if is_virtual(load.array) => {
                let home = &self.grid.fields[&load.array].home;
                Some(exprs.add(Expr::Load(home.substitute(&shifting(&offset_of(load)))), dtype))
            }
            _ => None,
        })
    }

    /// Gives a step that fills the grid its best kernel.
    fn restyle(&self, program: &Program, step: &mut Step, all: &[&Access]) {
        let rank = self.grid.rank;
        if !accesses(program, step).any(|it| is_contiguous(program, it, rank)) {
            step.style = Style::Scalar;
        } else if self.levels.is_some() {
            step.style = Style::Jammed { streams_from: None };
        } else {
            step.style = jammed(program, &self.options.machine, (&step.target, rank), all);
            step.prefetch =
                upcoming(program, fetched(step, accesses(program, step).collect()), rank);
        }
    }

    fn rows(&self, program: &Program, all: &[&Access]) -> Rows {
        let chosen =
            |group: i64| self.schedule.rows.map_or(group, |it| 1 << it.clamp(1, 8).ilog2());
        let [planes, rows] =
            group_of_rows(all, self.grid.rank).map(|it| if it > 1 { chosen(it) } else { 1 });
        // A wide stencil reads many rows beside those that it writes, unless it writes many.
        let reads = self.grid.statements.iter().flat_map(|it| grid_reads(&program.exprs, it.value));
        let reach = reads.filter(|_| planes > 1).map(|(_, by)| by[by.len() - 2].abs()).max();
        [planes, rows << (2 * reach.unwrap_or(0)).clamp(1, 8).ilog2()]
    }

    fn axis(&self, k: usize, [up, down]: &[Skew; 2], bytes: i64) -> Axis {
        let spans: IndexSet<_> =
            self.grid.statements.iter().map(|it| it.bounds.axes[k].clone()).collect();
        let row = self
            .schedule
            .row_cells
            .map_or(self.options.machine.l1_bytes as i64 / 3 / bytes, i64::from);
        Axis {
            spans: spans.into_iter().collect(),
            longest: if k + 1 == self.grid.rank { row.max(1) } else { 2 * USUAL_SIDE },
            halo: up.most(0) + down.most(0),
            halo_per_level: up.per_level + down.per_level,
            ..Axis::default()
        }
    }

    /// The depth with the least traffic. A deeper tile is narrower, and so loads more of the cells
    /// that it leans over.
    fn sizes(&self, skews: &[[Skew; 2]], rows: Rows, bytes: i64) -> Sizes {
        let (Machine { l1_bytes, l2_bytes, outer_bytes, .. }, rank) =
            (self.options.machine, skews.len());
        let usual = if self.levels.is_some() { outer_bytes } else { l2_bytes * 3 / 4 };
        let budget = self.schedule.scratch_bytes.map_or(usual as i64, i64::from) / bytes;
        let at_depth = |depth: i64| {
            let lean = |k: usize| skews[k][0].most(depth) + skews[k][1].most(1);
            let (tile_cells, inner) = match rank {
                1 => (budget.min(l1_bytes as i64 * 2 / 3 / bytes), 1),
                2 => {
                    // The rows that one level touches stay in the nearest cache for the next.
                    let nearby = l1_bytes as i64 / bytes / (rows[1] + skews[0][0].most(1));
                    let row = self.schedule.row_cells.map_or(nearby.max(USUAL_ROW), i64::from);
                    (row.min(budget / (lean(0) + rows[1])), 1)
                }
                _ => {
                    let planes = lean(0) + if rank == 3 { rows[0] } else { 1 };
                    (
                        budget / planes,
                        USUAL_ROW.saturating_mul(USUAL_SIDE.saturating_pow(rank as u32 - 3)),
                    )
                }
            };
            let width = (tile_cells as f64 / inner as f64).max(1.0);
            let reloaded = lean(usize::from(rank > 1)) as f64 / width;
            let traffic = bytes as f64 * (1.0 + reloaded) / depth as f64;
            Sizes { depth, tile_cells: tile_cells.max(1), traffic }
        };
        let deepest = if self.levels.is_some() { MAX_DEPTH } else { 1 };
        let depths =
            self.schedule.depth.map_or(1..=deepest, |it| it.max(1).into()..=it.max(1).into());
        depths
            .map(at_depth)
            .min_by(|a, b| a.traffic.total_cmp(&b.traffic))
            .expect("there is a depth")
    }
}

fn accesses<'a>(program: &'a Program, step: &'a Step) -> impl Iterator<Item = &'a Access> {
    program.exprs.loads(step.value).chain([&step.target])
}
