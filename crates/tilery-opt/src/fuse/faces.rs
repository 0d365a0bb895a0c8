//! Lets tiles work in place, by keeping the old values that their halos need.
//!
//! Before a time block, each block saves the cells around it. Along the chain, each tile then
//! refills the block's low face for the next tile, from what it has just loaded.

use tilery_program::{Access, Array, ArrayId, Expr, Index, Layout, Program, Storage, Var};

use super::assemble::Tiling;
use crate::nest::{HIGH, LOW, Step, Symbol};
use crate::region::{axis, replacing};

#[derive(Default)]
pub struct Faces {
    pub arrays: Vec<ArrayId>,
    pub gathering: Vec<Step>,
}

impl Faces {
    /// The steps that do the work of `loading` without reading what another tile writes.
    pub fn split(
        &mut self,
        program: &mut Program,
        Tiling { jobs, skews, .. }: &Tiling,
        job: usize,
        loading: Step,
    ) -> Vec<Step> {
        let (chain, dtype) = (skews.chain(), program.exprs.dtype(loading.value));
        let stream = skews.stream.filter(|&k| k == 0 || jobs.periods[k].is_some());
        let cut_axes = (chain..skews.halos.len()).chain(stream);
        let (mut inside, mut steps, mut refill) = (loading.clone(), Vec::new(), None);
        for (k, side) in cut_axes.flat_map(|k| [(k, LOW), (k, HIGH)]) {
            let halo =
                |k: usize, side: usize| skews.halos[k][side].at(job, Symbol::Deepest.index());
            if halo(k, side).as_constant() == Some(0) {
                continue;
            }
            let edge =
                if side == LOW { Symbol::Tile(k, LOW) } else { Symbol::Block(k, HIGH) }.index();
            let (mut shape, mut indices) =
                (vec![Symbol::FaceCount(k).index()], vec![Symbol::BlockNumber.index()]);
            for along in 0..skews.halos.len() {
                shape.push(
                    Symbol::LongestBlock(along).index() + halo(along, LOW) + halo(along, HIGH),
                );
                indices.push(axis(along) - Symbol::Block(along, LOW).index() + halo(along, LOW));
            }
            shape[k + 1] = halo(k, side);
            indices[k + 1] = axis(k) - &edge + if side == LOW { halo(k, LOW) } else { 0.into() };
            let (layout, storage) = (Layout::row_major(shape.len()), Storage::Temporary);
            let array =
                program.arrays.push(Array { name: "face".into(), dtype, shape, layout, storage });
            let cell = Access { array, indices };
            let mut outside = inside.clone();
            let (beyond, within) = (&mut outside.bounds.axes[k], &mut inside.bounds.axes[k]);
            if side == LOW {
                beyond.upper.push(edge.clone());
                within.lower.push(edge);
            } else {
                beyond.lower.push(edge.clone());
                within.upper.push(edge);
            }
            if (k, side) == (chain, LOW) {
                let mut next = moved(
                    &outside,
                    &cell,
                    replacing(Symbol::Tile(k, LOW).var(), Symbol::Tile(k, HIGH).index()),
                );
                next.bounds
                    .guards
                    .push(Symbol::Tile(k, HIGH).index().below(Symbol::Block(k, HIGH).index()));
                next.value = program.exprs.add(Expr::Load(loading.target.clone()), dtype);
                refill = Some(next);
            }
            let mut gathering = moved(&outside, &cell, |var| whole_block(var, skews.halos.len()));
            gathering.lags.fill(0.into());
            self.gathering.push(gathering);
            self.arrays.push(array);
            steps.push(Step {
                value: program.exprs.add(Expr::Load(cell), dtype),
                prefetch: Vec::new(),
                ..outside
            });
        }
        steps.extend([inside].into_iter().chain(refill));
        steps
    }
}

/// The step with other bounds, writing to `cell`.
fn moved(step: &Step, cell: &Access, with: impl Fn(&Var) -> Index) -> Step {
    let mut step = Step { target: cell.substitute(&with), prefetch: Vec::new(), ..step.clone() };
    for interval in &mut step.bounds.axes {
        for bound in interval.lower.iter_mut().chain(&mut interval.upper) {
            *bound = bound.substitute(&with);
        }
    }
    step
}

/// Takes a tile's edges to its block's.
fn whole_block(var: &Var, rank: usize) -> Index {
    let mut edges = (0..rank).flat_map(|k| [(k, LOW), (k, HIGH)]);
    let edge = edges.find(|&(k, side)| Symbol::Tile(k, side).var() == *var);
    edge.map_or(Index::var(*var), |(k, side)| Symbol::Block(k, side).index())
}
