//! How far each job trails the wavefront, and how far beyond its tile it computes.
//!
//! Both are the least solutions of difference constraints, one for each dependence through a
//! buffer, with the least growth from level to level that has a solution. For the 3-point
//! stencil that growth is one cell, behind the wavefront and on each side of the tile.

use tilery_program::Index;

use super::jobs::{Jobs, Touch, When};
use crate::nest::{HIGH, LOW};

/// A distance along one axis: for each job, and for each level.
#[derive(Clone)]
pub struct Skew {
    pub of_job: Vec<i64>,
    pub per_level: i64,
}

impl Skew {
    pub fn at(&self, job: usize, levels: Index) -> Index {
        levels * self.per_level + self.of_job[job]
    }

    /// The greatest distance after so many levels.
    pub fn most(&self, levels: i64) -> i64 {
        self.of_job.iter().max().unwrap_or(&0) + levels * self.per_level
    }
}

pub struct Skews {
    /// For each axis but the last. It grows with the level.
    pub lags: Vec<Skew>,
    /// For each axis and side. It grows with the levels that are still to come.
    pub halos: Vec<[Skew; 2]>,
    /// The axis along which rings rotate. Nothing depends on a neighbour along those before it.
    pub stream: Option<usize>,
    /// How many rows the wavefront advances at once.
    pub rows: i64,
}

/// `to` is at least `from` plus `distance`, less the growth of `levels` levels.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Constraint {
    pub from: usize,
    pub to: usize,
    pub distance: i64,
    pub levels: i64,
}

impl Skews {
    pub fn of(jobs: &Jobs, rows: Option<u8>) -> Self {
        let mut dependences = Vec::new();
        for first in &jobs.touches {
            let is_later = |then: &&Touch| {
                first.order < then.order
                    && (first.writes || then.writes)
                    && jobs.list[then.job].when != When::Loading
            };
            dependences.extend(
                jobs.touches_of(first.at.buffer).filter(is_later).map(|then| (first, then)),
            );
        }
        let lags = (0..jobs.rank - 1).map(|k| lag(jobs, &dependences, k)).collect();
        let halos =
            (0..jobs.rank).map(|k| [LOW, HIGH].map(|side| halo(jobs, &dependences, k, side)));
        let has_reach = |&k: &usize| jobs.touches.iter().any(|touch| touch.offset[k] != 0);
        let row_axis = jobs.rank.checked_sub(2);
        let stream = row_axis.map(|last| (0..last).find(has_reach).unwrap_or(last));
        let rows = if stream.is_some() { 1 << rows.unwrap_or(4).clamp(1, 8).ilog2() } else { 1 };
        Self { lags, halos: halos.collect(), stream, rows }
    }

    /// The axis along which tiles follow each other.
    pub fn chain(&self) -> usize {
        self.stream.map_or(0, |stream| stream + 1)
    }

    /// The halo on both sides of a tile that is so many levels deep.
    pub fn overlap(&self, k: usize, depth: i64) -> i64 {
        self.halos[k].iter().map(|side| side.most(depth)).sum()
    }
}

fn lag(jobs: &Jobs, dependences: &[(&Touch, &Touch)], k: usize) -> Skew {
    let constraints = dependences.iter().map(|(first, then)| Constraint {
        from: first.job,
        to: then.job,
        distance: then.offset[k] - first.offset[k],
        levels: then.at.age - first.at.age,
    });
    let mut skew = solve(jobs.list.len(), constraints.collect());
    // Loading stands in for the level before the first.
    for (number, job) in jobs.loadings() {
        skew.of_job[number] = skew.of_job[jobs.first_writer(jobs.buffer_of(job)).unwrap_or(number)];
    }
    skew
}

fn halo(jobs: &Jobs, dependences: &[(&Touch, &Touch)], k: usize, side: usize) -> Skew {
    let flows = dependences.iter().filter(|(first, then)| first.writes && !then.writes);
    let constraints = flows.map(|(write, read)| Constraint {
        from: read.job,
        to: write.job,
        distance: if side == LOW { -read.offset[k] } else { read.offset[k] },
        levels: read.at.age - write.at.age,
    });
    solve(jobs.list.len(), constraints.rev().collect())
}

/// Bellman-Ford, in a binary search for the growth. Every cycle spans a level, so one exists.
pub fn solve(jobs: usize, constraints: Vec<Constraint>) -> Skew {
    let attempt = |per_level: i64| {
        let mut of_job = vec![0; jobs];
        for _ in 0..=jobs {
            let mut is_settled = true;
            for &Constraint { from, to, distance, levels } in &constraints {
                let least = of_job[from] + distance - levels * per_level;
                is_settled &= least <= of_job[to];
                of_job[to] = of_job[to].max(least);
            }
            if is_settled {
                return Some(Skew { of_job, per_level });
            }
        }
        None
    };
    let enough = (0..).map(|power| 1 << power).find(|&growth| attempt(growth).is_some());
    let growths: Vec<i64> = (0..=enough.expect("the search has no end")).collect();
    let least = growths.partition_point(|&growth| attempt(growth).is_none());
    attempt(growths[least]).expect("the last growth has a solution")
}
