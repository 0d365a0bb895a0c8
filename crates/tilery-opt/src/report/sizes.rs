//! The numbers that a kernel works out as it runs, for one call.

use std::collections::HashMap;

use tilery_program::{Condition, Expr, Index, Program, Var};

use super::Geometry;
use crate::nest::{Nest, Symbol};
use crate::region::Interval;
use crate::routine::Invocation;

/// What starting a row costs, in cells.
const ROW_OVERHEAD: i64 = 32;
const MIN_PROMPT_DEPTH: i64 = 4;

/// The variables whose values are known.
#[derive(Clone)]
pub struct Sizes(HashMap<Var, i64>);

impl Sizes {
    pub fn new(program: &Program, given: &[i64]) -> Self {
        let mut sizes = Self(HashMap::new());
        for (position, (id, param)) in program.params.iter().enumerate() {
            let derived = match &program.exprs[param.value] {
                Expr::Index(index) => sizes.index(index),
                _ => None,
            };
            sizes.set(Var::Param(id), given.get(position).copied().or(derived));
        }
        sizes
    }

    pub fn set(&mut self, var: Var, value: Option<i64>) {
        self.0.extend(value.map(|value| (var, value)));
    }

    pub fn index(&self, index: &Index) -> Option<i64> {
        let is_known = !index.mentions(&|var| !self.0.contains_key(var));
        is_known.then(|| index.evaluate(&|var| self.0[var]))?
    }

    pub fn refutes(&self, condition: &Condition<Var>) -> bool {
        self.index(condition.affine()).is_some()
            && condition.holds(&|var| self.0[var]) == Some(false)
    }

    /// The values inside a nest, away from the seams of a periodic grid.
    pub fn inside(&self, invocation: &Invocation) -> Self {
        let mut inner = Self(HashMap::new());
        for (number, size) in invocation.sizes.iter().enumerate() {
            inner.set(Symbol::Size(number).var(), self.index(size));
        }
        for k in 0..invocation.routine.nest.axes.len() {
            inner.set(Symbol::Shift(k).var(), Some(0));
        }
        inner
    }

    /// The length of the interval by those of its bounds that are known, if both ends have one.
    pub fn length(&self, interval: &Interval) -> Option<i64> {
        let [start, end] = self.ends(interval)?;
        Some(end.saturating_sub(start).max(0))
    }

    fn ends(&self, Interval { lower, upper }: &Interval) -> Option<[i64; 2]> {
        let known = |bound| self.index(bound);
        Some([lower.iter().filter_map(known).max()?, upper.iter().filter_map(known).min()?])
    }

    pub fn grid(&self, nest: &Nest) -> Option<Vec<i64>> {
        let length = |spans: &[Interval]| {
            let ends = spans.iter().map(|span| self.ends(span)).collect::<Option<Vec<_>>>()?;
            let [start, end] = ends.into_iter().reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])])?;
            Some(end.saturating_sub(start).max(0))
        };
        nest.axes.iter().map(|axis| length(&axis.spans)).collect()
    }
}

pub fn divide_up(length: i64, parts: i64) -> i64 {
    length.saturating_add(parts - 1) / parts
}

/// The blocks and tiles, and the levels in a time block. This must agree with the code that
/// `lower::partition` and `lower::tiles` emit.
pub fn cut(nest: &Nest, grid: Vec<i64>, threads: usize, levels: Option<i64>) -> (Geometry, i64) {
    let (rank, chain) = (grid.len(), nest.chain);
    let (blocks, tiles, halo) = (vec![1; rank], vec![1; rank], vec![0; rank]);
    let mut cut = Geometry { grid, blocks, tiles, halo, threads: 1 };
    let Some(grain) = nest.cells_per_thread else { return (cut, 1) };
    let mut depth = nest.time.as_ref().map_or(1, |(_, depth)| *depth);
    let halo = |k: usize, depth: i64| nest.axes[k].halo + (depth - 1) * nest.axes[k].halo_per_level;
    let workers = (cut.cells() as i64 / grain).clamp(1, threads as i64);
    let (grid, mut width) = (&cut.grid, nest.tile_cells);
    for (k, &length) in grid.iter().enumerate().skip(chain + 1) {
        let length = length.max(1);
        cut.blocks[k] = divide_up(length, nest.axes[k].longest);
        width /= (divide_up(length, cut.blocks[k]) + halo(k, depth)).min(length);
    }
    let width = (width - halo(chain, depth)).max(2 * halo(chain, depth)).max(1);
    cut.blocks[chain] = workers;
    if chain > 0 {
        let overhead = halo(chain, depth) + if chain + 1 == rank { ROW_OVERHEAD } else { 0 };
        let cost = |&along: &i64| {
            let (across, length) = (workers / along, divide_up(grid[chain], along));
            let height = divide_up(grid[0], across) + if across > 1 { halo(0, depth) } else { 0 };
            height.saturating_mul(length + divide_up(length, width) * overhead)
        };
        cut.blocks[chain] = (1..=workers).min_by_key(cost).unwrap_or(1);
        cut.blocks[0] = workers / cut.blocks[chain];
    }
    cut.tiles[chain] = divide_up(divide_up(grid[chain], cut.blocks[chain]), width).max(1);
    let is_cut = |k: usize| cut.blocks[k] * cut.tiles[k] > 1 || nest.axes[k].period.is_some();
    for k in (0..rank).filter(|&k| is_cut(k) && nest.axes[k].halo_per_level > 0) {
        let cells_per_level = nest.axes[k].halo_per_level * (2 * rank as i64 + 1);
        depth = depth.min(divide_up(grid[k], cut.blocks[k]) / cells_per_level).max(1);
    }
    depth =
        depth.min((nest.patience / (cut.cells() as i64 / workers).max(1)).max(MIN_PROMPT_DEPTH));
    if let Some(levels) = levels.filter(|&levels| levels > 0) {
        depth = divide_up(levels, divide_up(levels, depth));
    }
    cut.halo = (0..rank).map(|k| if is_cut(k) { halo(k, depth) } else { 0 }).collect();
    cut.threads = workers as usize;
    (cut, depth)
}
