//! Describes one nest.

use std::collections::BTreeSet;

use tilery_program::{ArrayId, Expr, Program, Storage};

use super::sizes::{Sizes, cut};
use super::work::{Traffic, Work, arithmetic, traffic};
use super::{Cause, Geometry, Lines, Pass, Time, Vectors};
use crate::Options;
use crate::lower::row::Call;
use crate::nest::{Nest, Step, Style};
use crate::routine::Invocation;

/// A nest, in the call that is being reported.
pub struct Running<'a> {
    pub program: &'a Program,
    pub options: &'a Options,
    pub invocation: &'a Invocation,
    pub sizes: Sizes,
    pub threads: usize,
}

impl Running<'_> {
    /// `apart` is the work of one step, statement by statement.
    pub fn pass(&self, lines: Lines, stages: usize, apart: Work, time: Option<Time>) -> Pass {
        let (nest, period) = (self.nest(), time.map_or(1, |time| time.period));
        let levels = time.and_then(|time| time.steps).map(|steps| steps / period);
        let cut = self.sizes.grid(nest).map(|grid| cut(nest, grid, self.threads, levels));
        let (geometry, depth) = cut.unzip();
        let depth = depth.or(nest.time.as_ref().map(|time| time.1)).unwrap_or(1);
        let traffic =
            geometry.as_ref().map(|it| traffic(self.program, nest, &self.sizes, &it.grid, depth));
        let per_step = |it: Traffic| Work { bytes: it.moved / (depth * period) as f64, ..apart };
        let (work, footprint) =
            traffic.map_or((Work::unknown(), 0.0), |it| (per_step(it), it.touched));
        let idle = geometry.as_ref().and_then(|geometry| self.idle(geometry));
        let copies = |step: &Step| {
            matches!(self.program.exprs[step.value], Expr::Load(_))
                && !matches!(step.style, Style::Chunks(_))
                && !is_ordered(nest)
        };
        let loads = nest.tile.steps.iter().flat_map(|step| self.program.exprs.loads(step.value));
        Pass {
            lines,
            stages,
            is_copy: nest.tile.steps.iter().all(copies),
            reads: self.names(loads.map(|load| load.array)),
            writes: self.names(nest.tile.steps.iter().map(|step| step.target.array)),
            geometry,
            time: time.map(|time| Time { depth: depth * period, ..time }),
            vectors: self.vectors(),
            idle,
            work,
            footprint,
        }
    }

    fn nest(&self) -> &Nest {
        &self.invocation.routine.nest
    }

    fn idle(&self, geometry: &Geometry) -> Option<Cause> {
        let is_large = geometry.cells() > self.options.machine.l1_bytes as f64;
        (geometry.threads < self.threads).then_some(match self.nest().cells_per_thread {
            None if is_ordered(self.nest()) => Cause::Ordered,
            None if is_large => Cause::Edge,
            _ => Cause::SmallGrid,
        })
    }

    fn vectors(&self) -> Result<Vectors, Cause> {
        let nest = self.nest();
        let weight = |step: &&Step| {
            let is_thin = matches!(step.style, Style::Points { .. })
                || step.bounds.axes.iter().any(|interval| interval.width() == Some(1));
            let work = arithmetic(&self.program.exprs, step.value, true);
            (!is_thin, (work.flops + work.integer_operations) as u64)
        };
        let step = nest.tile.steps.iter().max_by_key(weight).expect("a nest has a step");
        match Call::of(self.program, self.options, step, nest.tile.rows) {
            Some(Call { kernel, jam, .. }) => Ok(Vectors {
                lanes: kernel.lanes,
                rows: jam[0] * jam[1],
                windows: kernel.windows.len(),
            }),
            None if !matches!(step.style, Style::Scalar) => Err(Cause::UnevenIndex),
            None if is_ordered(nest) => Err(Cause::Ordered),
            None if nest.rings.is_empty() => Err(Cause::Strided),
            None => Err(Cause::ShortRows),
        }
    }

    /// What the user calls those of the routine's arrays that are not its scratch.
    fn names(&self, arrays: impl Iterator<Item = ArrayId>) -> Vec<String> {
        let Invocation { routine, operands, .. } = self.invocation;
        let positions = arrays.filter_map(|array| routine.operands.arrays.get_index_of(&array));
        let name = |position: usize| {
            let array = &self.program.arrays[operands.arrays[position]];
            let line = array.name.strip_prefix("line").and_then(|it| it.parse::<u32>().ok());
            match (array.storage, line) {
                (Storage::Argument, _) | (Storage::Carried, None) => {
                    array.name.trim_end_matches(".imag").to_owned()
                }
                (_, Some(line)) => format!("the array from line {line}"),
                (Storage::Result, _) => "a result".to_owned(),
                (Storage::Temporary, _) => "a temporary".to_owned(),
            }
        };
        positions.map(name).collect::<BTreeSet<_>>().into_iter().collect()
    }
}

/// Whether it came from [`sweep::sequential`](crate::sweep::sequential).
fn is_ordered(nest: &Nest) -> bool {
    nest.cells_per_thread.is_none()
        && nest.tile_cells == 1
        && matches!(nest.tile.steps[0].style, Style::Scalar)
}
