//! Fetches the user's rows while the tile computes, so that loading them does not wait for memory.

use tilery_program::{Access, Exprs, Index, Program, Var};

use super::assemble::Tiling;
use super::jobs::When;
use super::place::is_virtual;
use crate::Options;
use crate::lower::row::Call;
use crate::nest::{Rows, Step, Symbol};
use crate::region::{axis, mentions_axis, replacing};
use crate::sweep::{leading, upcoming};

impl Tiling<'_> {
    pub fn prefetch(&self, program: &Program, number: usize) -> Vec<Access> {
        let job = &self.jobs.list[number];
        if self.jobs.timed || job.is_thin {
            return self.next_loadings(&program.exprs, number);
        }
        let accesses =
            program.exprs.loads(job.value).chain(job.reduction.is_none().then_some(&job.target));
        upcoming(program, accesses.filter(|access| !is_virtual(access.array)), self.jobs.rank)
    }

    /// The job's share of the rows that the next position of the wavefront will need.
    fn next_loadings(&self, exprs: &Exprs, number: usize) -> Vec<Access> {
        let (jobs, rows) = (self.jobs, self.skews.rows);
        let loadings: Vec<_> = jobs.loadings().collect();
        let is_heavy =
            |&n: &usize| jobs.list[n].may_overhang && jobs.list[n].when == When::EveryLevel;
        let heavy: Vec<_> = (0..jobs.list.len()).filter(is_heavy).collect();
        let turns = heavy.len().min(loadings.len());
        let place = heavy.iter().position(|&n| n == number);
        let Some(place) = place.filter(|_| turns > 0 && jobs.rank > 1) else { return Vec::new() };
        let sharers = (heavy.len() - place % turns).div_ceil(turns);
        let count = (rows as usize).div_ceil(sharers * self.sizes.depth as usize) as i64;
        let level = Symbol::Level.index();
        let call = level.clone() * sharers as i64 + (place / turns) as i64;
        let mut accesses = Vec::new();
        for &(loading, job) in loadings.iter().skip(place % turns).step_by(turns) {
            let access = exprs.loads(job.value).next().expect("loading loads");
            for row in 0..count {
                let ahead = |var: &Var| match *var {
                    Var::Axis(k) if k + 1 < jobs.rank => {
                        let lag = &self.skews.lags[k];
                        let used =
                            axis(k) + lag.at(number, level.clone()) - lag.at(loading, (-1).into());
                        let next = (call.clone() * count + row).modulo(rows) + rows;
                        if k + 2 == jobs.rank { used + next } else { used }
                    }
                    other => Index::var(other),
                };
                accesses.push(access.substitute(&ahead));
            }
        }
        accesses
    }
}

/// Lets the heavy steps of a skewed nest fetch, a row each, what its first level will load at the
/// next position along the first axis.
pub fn fetch_in_turn(
    program: &Program,
    options: &Options,
    steps: &mut [Step],
    heavy: &[usize],
    (rows, depth): (Rows, i64),
) {
    let mut firsts = Vec::new();
    for step in heavy.iter().map(|&n| &steps[n]) {
        let (rank, start) = (step.lags.len() + 1, replacing(Symbol::Level.var(), 0.into()));
        let back = |var: &Var| match *var {
            Var::Axis(k) if k + 1 < rank => axis(k) - step.lags[k].substitute(&start),
            other => start(&other),
        };
        let fills = |it: &&Access| it.indices.iter().filter(|it| mentions_axis(it)).count() == rank;
        let accesses = program.exprs.loads(step.value).chain([&step.target]);
        firsts.extend(accesses.filter(fills).map(|access| access.substitute(&back)));
    }
    let firsts = leading(&firsts);
    for (place, &number) in heavy.iter().enumerate() {
        let step = &steps[number];
        let Some(Call { jam, .. }) = Call::of(program, options, step, rows) else { continue };
        // The arrays are shared out among the steps, and their rows among the levels.
        let sharers = (heavy.len() / firsts.len().max(1)).max(1);
        let (group, turns) = (jam[0] * jam[1], depth * sharers as i64);
        let turn = Symbol::Level.index() * sharers as i64 + (place / firsts.len().max(1)) as i64;
        let turn = if turns >= 2 * group { turn.floor_div(2) } else { turn };
        let count = (group + turns - 1) / turns;
        let mut prefetch = Vec::new();
        for row in (0..count).map(|row| (turn.clone() * count + row).modulo(group)) {
            let within = [row.floor_div(jam[1]), row.modulo(jam[1])];
            let ahead = |var: &Var| match *var {
                Var::Axis(k) if k < step.lags.len() => {
                    let own = (k + 2)
                        .checked_sub(step.lags.len())
                        .map_or(0.into(), |n| within[n].clone());
                    axis(k) + &step.lags[k] + own + if k == 0 { step.stride(0, rows) } else { 0 }
                }
                other => Index::var(other),
            };
            let own = firsts.iter().skip(place % firsts.len().max(1)).step_by(heavy.len());
            prefetch.extend(own.map(|access| access.substitute(&ahead)));
        }
        steps[number].prefetch = prefetch;
    }
}
