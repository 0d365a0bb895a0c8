//! Chooses the tile's sizes and depth from the caches and the stencil.
//!
//! The model counts cycles for one level of one cell: arithmetic, times the overlap's share,
//! plus memory traffic, divided by the depth.

use std::collections::BTreeSet;

use tilery_program::{ExprId, Program, Statement};

use super::jobs::{Jobs, When};
use super::rings::Rings;
use super::skew::Skews;
use crate::obstacle::{Attempt, Obstacle};
use crate::work::operations;
use crate::{Machine, Schedule};

pub const MAX_DEPTH: i64 = 64;
/// Rings of this size are allowed whatever the caches are.
const SMALL_SCRATCH_BYTES: i64 = 256 << 10;
pub const MEMORY_BYTES_PER_CYCLE: f64 = 4.0;
const OUTER_CACHE_BYTES_PER_CYCLE: f64 = 32.0;
const VECTOR_OPERATIONS_PER_CYCLE: f64 = 2.0;
/// About a seventh of a second.
const INTERRUPT_CYCLES: f64 = 5e8;

pub struct Sizes {
    pub depth: i64,
    /// For each axis after the chain.
    pub longest: Vec<i64>,
    pub tile_cells: i64,
    pub cycles: f64,
}

pub fn choose(
    program: &Program,
    machine: &Machine,
    schedule: Schedule,
    jobs: &Jobs,
    skews: &Skews,
    rings: &Rings,
) -> Attempt<Sizes> {
    let model = Model { program, machine, schedule, jobs, skews, rings };
    let usual = 1..=if jobs.timed { MAX_DEPTH } else { 1 };
    let depths = schedule.depth.map_or(usual, |depth| depth.max(1).into()..=depth.into());
    let budgets = [machine.l2_bytes * 3 / 4, machine.outer_bytes.min(4 * machine.l2_bytes)];
    let budgets = budgets.map(|bytes| schedule.scratch_bytes.map_or(bytes, |it| it as usize));
    let candidates = depths.flat_map(|depth| budgets.map(|bytes| model.sizes(depth, bytes as i64)));
    candidates.flatten().min_by(|a, b| a.cycles.total_cmp(&b.cycles)).ok_or(Obstacle::Unprofitable)
}

/// The cells, times levels, that may be computed while an interrupt waits.
pub fn patience(cycles: f64) -> i64 {
    (INTERRUPT_CYCLES / cycles.max(0.01)) as i64
}

/// The same measure for a sweep of each statement through memory.
pub fn cycles_untiled(program: &Program, machine: &Machine, statements: &[Statement]) -> f64 {
    let rank = statements.iter().map(|statement| statement.extents.len()).max();
    let cycles = |statement: &Statement| {
        let loads = program.exprs.loads(statement.value).map(|load| load.array);
        let fetched: BTreeSet<_> = loads.chain([statement.target.array]).collect();
        let moved = fetched.iter().chain([&statement.target.array]);
        let bytes: usize = moved.map(|&array| program.arrays[array].dtype.bytes()).sum();
        bytes as f64 / MEMORY_BYTES_PER_CYCLE + arithmetic(program, machine, statement.value)
    };
    statements.iter().filter(|statement| Some(statement.extents.len()) == rank).map(cycles).sum()
}

pub fn arithmetic(program: &Program, machine: &Machine, value: ExprId) -> f64 {
    let exprs = &program.exprs;
    let bytes = operations(exprs, value).max(2) * exprs.dtype(value).bytes();
    bytes as f64 / machine.vector_bytes as f64 / VECTOR_OPERATIONS_PER_CYCLE
}

struct Model<'a> {
    program: &'a Program,
    machine: &'a Machine,
    schedule: Schedule,
    jobs: &'a Jobs,
    skews: &'a Skews,
    rings: &'a Rings,
}

impl Model<'_> {
    /// The bytes in all the rings for each cell of a plane.
    fn ring_bytes(&self, depth: i64) -> i64 {
        let rings = self.rings.list.iter().enumerate();
        rings.map(|(n, ring)| self.rings.slots(n, depth) * ring.dtype.bytes() as i64).sum()
    }

    /// The widest tile whose rings take about `budget` bytes, unless that is mostly halo.
    fn sizes(&self, depth: i64, budget: i64) -> Option<Sizes> {
        let (l1, l2) = (self.machine.l1_bytes as i64, self.machine.l2_bytes as i64);
        let (chain, rank) = (self.skews.chain(), self.jobs.rank);
        let overlaps: Vec<_> = (chain..rank).map(|k| self.skews.overlap(k, depth)).collect();
        let ring_bytes = self.ring_bytes(depth).max(1);
        let affordable = budget / ring_bytes;
        let mut widths = vec![0; overlaps.len()];
        if let [only] = &mut widths[..] {
            // The rows that one level touches stay in the nearest cache for the next.
            let nearby = (l1 * 9 / 10 / self.ring_bytes(1).max(1)).max(l1 / 128);
            let nearby = self.schedule.row_cells.map_or(nearby, i64::from);
            // With only one level, memory is the limit, and long rows stream from it best.
            let widest = affordable - overlaps[0];
            *only = if self.jobs.timed { nearby.min(widest) } else { widest };
        } else {
            // Long rows stream from memory best.
            let row = self
                .schedule
                .row_cells
                .map_or(l1 / 96, i64::from)
                .max(2 * overlaps[widths.len() - 1])
                .max(1);
            let across = (affordable / (row + overlaps[widths.len() - 1])).max(1) as f64;
            let side = across.powf(1.0 / (widths.len() - 1) as f64) as i64;
            widths = overlaps.iter().map(|overlap| side - overlap).collect();
            *widths.last_mut().expect("there is a last axis") = row;
        }
        widths
            .iter_mut()
            .zip(&overlaps)
            .for_each(|(width, overlap)| *width = (*width).max(*overlap).max(1));
        let tile_cells = widths
            .iter()
            .zip(&overlaps)
            .map(|(width, overlap)| width + overlap)
            .fold(1, i64::saturating_mul);
        let growth = |share: f64| -> f64 {
            widths
                .iter()
                .zip(&overlaps)
                .map(|(&w, &overlap)| 1.0 + share * overlap as f64 / w as f64)
                .product()
        };
        let bytes = tile_cells.saturating_mul(ring_bytes);
        let cycles = self.cycles(depth, growth(0.5), growth(1.0), bytes > l2);
        let longest = std::iter::repeat_n(0, chain).chain(widths).collect();
        let sizes = Sizes { depth, longest, tile_cells, cycles };
        (bytes <= budget.max(SMALL_SCRATCH_BYTES)).then_some(sizes)
    }

    fn cycles(&self, depth: i64, computed: f64, loaded: f64, spills: bool) -> f64 {
        let costs = self.jobs.list.iter().filter(|job| !job.is_thin).map(|job| {
            let bytes = self.program.exprs.dtype(job.value).bytes() as f64;
            let traffic = bytes / MEMORY_BYTES_PER_CYCLE / depth as f64;
            let spill = if spills { bytes / OUTER_CACHE_BYTES_PER_CYCLE } else { 0.0 };
            match job.when {
                When::Loading => traffic * loaded,
                When::EveryLevel => {
                    (arithmetic(self.program, self.machine, job.value) + spill) * computed
                }
                When::LastLevel => traffic,
                When::Finally if !self.jobs.timed => spill * computed,
                When::Finally => 0.0,
            }
        });
        costs.sum()
    }
}
