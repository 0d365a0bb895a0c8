//! Fetches the user's rows while the tile computes, so that loading them does not wait for memory.

use tilery_program::{Access, Exprs, Index, Program, Var};

use super::assemble::Tiling;
use super::jobs::When;
use super::place::is_virtual;
use crate::nest::Symbol;
use crate::region::axis;
use crate::sweep::upcoming;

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
