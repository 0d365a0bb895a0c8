//! Cuts a nest's grid into blocks and tiles, when its size is known.
//!
//! Kernels do this as they run, and reports do it for one call, so it is written over any integers.

use crate::nest::Nest;

/// What a cut through the rows costs, in cells: two threads then write to one cache line.
const ROW_OVERHEAD: i64 = 96;
/// The depth for which blocks are shaped. Small ones then limit the depth themselves.
const SHAPING_DEPTH: i64 = 4;
const BLOCKS_PER_WORKER: i64 = 4;
/// A further block must have this many times the cells that are worth a thread.
const GRAINS_PER_BLOCK: i64 = 32;
const HALOS_PER_BLOCK: i64 = 16;
const MIN_BLOCK_LENGTH: i64 = 16;
/// With fewer cells than this for each thread, the memory that faces take does not matter.
const SMALL_SHARE: i64 = 1 << 17;
/// A huge grid keeps this depth, though an interrupt then waits longer.
const MIN_PROMPT_DEPTH: i64 = 4;

pub trait Integers {
    type Int: Copy;

    fn of(&mut self, value: i64) -> Self::Int;
    fn add(&mut self, a: Self::Int, b: Self::Int) -> Self::Int;
    fn multiply(&mut self, a: Self::Int, b: Self::Int) -> Self::Int;
    fn divide(&mut self, a: Self::Int, b: Self::Int) -> Self::Int;
    fn if_less(
        &mut self,
        compared: [Self::Int; 2],
        then: Self::Int,
        otherwise: Self::Int,
    ) -> Self::Int;
    /// The first of the numbers from one to `last` that costs least.
    fn cheapest(
        &mut self,
        last: Self::Int,
        cost: impl Fn(&mut Self, Self::Int) -> Self::Int,
    ) -> Self::Int;

    fn plus(&mut self, a: Self::Int, constant: i64) -> Self::Int {
        let constant = self.of(constant);
        self.add(a, constant)
    }

    fn least(&mut self, a: Self::Int, b: Self::Int) -> Self::Int {
        self.if_less([a, b], a, b)
    }

    fn at_least(&mut self, a: Self::Int, floor: i64) -> Self::Int {
        let floor = self.of(floor);
        self.if_less([a, floor], floor, a)
    }

    fn divide_up(&mut self, size: Self::Int, divisor: Self::Int) -> Self::Int {
        let sum = self.add(size, divisor);
        let below = self.plus(sum, -1);
        self.divide(below, divisor)
    }

    fn product(&mut self, factors: &[Self::Int]) -> Self::Int {
        let one = self.of(1);
        factors.iter().fold(one, |product, &factor| self.multiply(product, factor))
    }
}

pub struct Cut<Int> {
    pub workers: Int,
    pub axes: Vec<CutAxis<Int>>,
    /// The longest that a tile may be along the chain.
    pub width: Int,
    /// The most levels in a time block.
    pub deepest: Int,
}

#[derive(Clone, Copy)]
pub struct CutAxis<Int> {
    pub blocks: Int,
    pub longest_block: Int,
    pub longest_tile: Int,
    /// One if tiles have halos along it or blocks have gaps, and otherwise zero.
    pub is_cut: Int,
}

pub fn cut<I: Integers>(
    n: &mut I,
    nest: &Nest,
    grid: &[I::Int],
    threads: I::Int,
    grain: i64,
) -> Cut<I::Int> {
    let (chain, [zero, one, grain]) = (nest.chain, [0, 1, grain].map(|value| n.of(value)));
    let cells = n.product(grid);
    let worthwhile = n.divide(cells, grain);
    let workers = n.least(worthwhile, threads);
    let workers = n.at_least(workers, 1);
    let (mut blocks, mut width) = (vec![one; grid.len()], n.of(nest.tile_cells));
    for k in chain + 1..grid.len() {
        let length = n.at_least(grid[k], 1);
        let longest = if nest.axes[k].is_whole { length } else { n.of(nest.axes[k].longest) };
        blocks[k] = n.divide_up(length, longest);
        let longest = n.divide_up(length, blocks[k]);
        let padded = n.plus(longest, nest.overlap(k));
        let whole = n.least(padded, length);
        width = n.divide(width, whole);
    }
    let width = n.plus(width, -nest.overlap(chain));
    let width = n.at_least(width, (2 * nest.overlap(chain)).max(1));
    let width = if nest.axes[chain].is_whole { n.at_least(grid[chain], 1) } else { width };
    blocks[0] = workers;
    if chain > 0 && !nest.axes[chain].is_whole {
        blocks[chain] = along_chain(n, nest, grid, workers, width);
        blocks[0] = n.divide(workers, blocks[chain]);
    }
    refine(n, nest, grid, &mut blocks, [workers, worthwhile, width]);
    let axis = |(k, mut blocks): (usize, I::Int)| {
        if nest.is_skewed {
            // The gaps on the two sides of a block must not meet.
            let gap = n.of(nest.axes[k].halo.max(1));
            let most = n.divide(grid[k], gap);
            blocks = n.least(blocks, most);
            blocks = n.at_least(blocks, 1);
        }
        let longest_block = n.divide_up(grid[k], blocks);
        let longest_tile = if k == chain { n.least(longest_block, width) } else { longest_block };
        let is_periodic = nest.axes[k].period.is_some();
        let part = if nest.is_skewed { longest_block } else { longest_tile };
        let is_cut = if is_periodic { one } else { n.if_less([part, grid[k]], one, zero) };
        CutAxis { blocks, longest_block, longest_tile, is_cut }
    };
    let axes: Vec<_> = blocks.into_iter().enumerate().map(axis).collect();
    let share = n.divide(cells, workers);
    Cut { workers, deepest: deepest(n, nest, &axes, share), axes, width }
}

/// Gives each worker several blocks where that costs little, so that the others can take over from
/// one that is held up.
fn refine<I: Integers>(
    n: &mut I,
    nest: &Nest,
    grid: &[I::Int],
    blocks: &mut [I::Int],
    [workers, worthwhile, width]: [I::Int; 3],
) {
    let (one, most, grains) = (n.of(1), n.of(BLOCKS_PER_WORKER), n.of(GRAINS_PER_BLOCK));
    let each = n.multiply(workers, grains);
    let wanted = n.divide(worthwhile, each);
    let wanted = n.least(wanted, most);
    let mut wanted = n.if_less([one, workers], wanted, one);
    let is_cut = |&k: &usize| (k == 0 || k == nest.chain) && !nest.axes[k].is_whole;
    for k in (0..grid.len()).rev().filter(is_cut) {
        // Tiles have halos along the chain anyway, so only the faces grow there.
        let halos = match (nest.is_skewed, k == nest.chain) {
            (true, _) => 2,
            (false, true) => 2 * halos_for_faces(grid.len()),
            (false, false) => HALOS_PER_BLOCK,
        };
        let floor = if k == nest.chain { width } else { n.of(MIN_BLOCK_LENGTH) };
        let shortest = n.at_least(floor, halos * nest.halo(k));
        let all = n.multiply(shortest, blocks[k]);
        let fitting = n.divide(grid[k], all);
        let parts = n.least(fitting, wanted);
        let parts = n.at_least(parts, 1);
        (blocks[k], wanted) = (n.multiply(blocks[k], parts), n.divide(wanted, parts));
    }
}

/// How many of the workers to line up along the chain, the rest going along the first axis, so
/// that the largest block and its halos are smallest.
fn along_chain<I: Integers>(
    n: &mut I,
    nest: &Nest,
    grid: &[I::Int],
    workers: I::Int,
    width: I::Int,
) -> I::Int {
    let overhead = if nest.chain + 1 == grid.len() { ROW_OVERHEAD } else { 0 };
    let halo_of = |k: usize| nest.halo(k).min(nest.axes[k].halo_at(SHAPING_DEPTH));
    let (one, halo) = (n.of(1), n.of(halo_of(nest.chain) + overhead));
    n.cheapest(workers, |n, along| {
        let across = n.divide(workers, along);
        let height = n.divide_up(grid[0], across);
        let with_halo = n.plus(height, halo_of(0));
        let height = n.if_less([one, across], with_halo, height);
        let length = n.divide_up(grid[nest.chain], along);
        let tiles = n.divide_up(length, width);
        let halos = n.multiply(tiles, halo);
        let length = n.add(length, halos);
        n.multiply(height, length)
    })
}

/// How many halos long a block must be, for its faces to take under half as much memory as it does.
fn halos_for_faces(rank: usize) -> i64 {
    2 * rank as i64 + 1
}

/// The nest's own depth, or less if the faces or the halos would otherwise be too large,
/// if gaps would meet, or if a thread's `share` of the cells would keep an interrupt waiting.
fn deepest<I: Integers>(n: &mut I, nest: &Nest, axes: &[CutAxis<I::Int>], share: I::Int) -> I::Int {
    let Some((_, depth)) = nest.time else { return n.of(1) };
    let ([zero, depth, patience], share) =
        ([0, depth, nest.patience].map(|it| n.of(it)), n.at_least(share, 1));
    let [small, few, many] = [SMALL_SHARE, 3, halos_for_faces(axes.len())].map(|it| n.of(it));
    let (halos, prompt) = (n.if_less([share, small], few, many), n.divide(patience, share));
    let prompt = n.at_least(prompt, MIN_PROMPT_DEPTH);
    let mut deepest = n.least(depth, prompt);
    for (axis, cut) in nest.axes.iter().zip(axes).filter(|(axis, _)| axis.halo_per_level > 0) {
        let (room, halos) = match nest.is_skewed {
            // The shortest block may have one cell fewer.
            true => (n.plus(cut.longest_block, axis.halo_per_level - axis.halo - 1), n.of(1)),
            false => (cut.longest_block, halos),
        };
        let growth = n.of(axis.halo_per_level);
        let cells_per_level = n.multiply(growth, halos);
        let affordable = n.divide(room, cells_per_level);
        let limit = n.if_less([zero, cut.is_cut], affordable, deepest);
        deepest = n.least(deepest, limit);
    }
    n.at_least(deepest, 1)
}
