//! A best-first search of schedules, and then a final among the fastest.
//!
//! A machine's speed drifts, so a contender is timed in turns with the leader. The least of many
//! noisy times flatters its owner, so the winner comes from fresh rounds of the final.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tilery_opt::Schedule;
use tilery_runtime::{Kernel, RunError};

use super::copies::Snapshot;
use super::rig::{Rig, median};
use super::space::Space;
use super::{Outcome, Search, Trial, Tuning};
use crate::Error;
use crate::explain::words::{counted, quantity};

/// A run is stopped when it has taken this many times as long as the leader.
const HOPELESS: f64 = 3.0;
/// One that is within this factor of the leader is timed again.
const CONTENDING: f64 = 1.2;
const CHALLENGERS: usize = 3;
const FEWEST_ROUNDS: usize = 3;
const MOST_ROUNDS: usize = 15;
/// The part of the time that is kept for the final.
const FINAL_SHARE: f64 = 0.2;
/// The least speed-up that replaces the cost model's choice.
const WORTHWHILE: f64 = 1.03;

struct Searcher<'r, 'a> {
    rig: &'r mut Rig<'a>,
    search: &'r Search,
    start: Instant,
    bar: ProgressBar,
    /// The first is the cost model's.
    trials: Vec<Trial>,
    kernels: Vec<Option<Kernel>>,
    tried: HashSet<Schedule>,
    /// The hashes of their C.
    sources: (RandomState, HashSet<u64>),
    expected: Vec<Snapshot>,
}

/// With no `space`, only the cost model's choice is timed.
pub fn search(rig: &mut Rig, search: &Search, space: Option<&Space>) -> Result<Tuning, Error> {
    let (trials, kernels, tried, sources, expected) = Default::default();
    let (start, bar) = (Instant::now(), bar(search.progress));
    let mut searcher =
        Searcher { rig, search, start, bar, trials, kernels, tried, sources, expected };
    searcher.begin()?;
    while let Some(schedule) = space.and_then(|space| searcher.next(space)) {
        searcher.attempt(schedule)?;
    }
    let (best, speedup) = searcher.hold_final()?;
    Ok(Tuning { trials: searcher.trials, best, speedup, is_saved: false })
}

/// It is hidden unless standard error is a terminal.
fn bar(is_wanted: bool) -> ProgressBar {
    if !is_wanted {
        return ProgressBar::hidden();
    }
    let style = ProgressStyle::with_template("tuning {wide_bar} {percent:>3}%  {msg}  {elapsed}");
    let bar = ProgressBar::new(1000).with_style(style.expect("a valid template"));
    bar.enable_steady_tick(Duration::from_secs(1));
    bar.with_finish(ProgressFinish::AndClear)
}

impl Searcher<'_, '_> {
    fn begin(&mut self) -> Result<(), Error> {
        let schedule = Schedule::default();
        let kernel = self.build(schedule)?.expect("there is no other yet");
        let Some(seconds) = self.rig.run(&kernel, self.search.seconds)? else {
            return Err(Error::Usage(format!(
                "one call takes over the {} that tuning may use. Give it more seconds, or tune \
                 with fewer steps: the result also serves longer runs",
                quantity(self.search.seconds, "s")
            )));
        };
        self.expected = self.rig.snapshots()?;
        self.add(schedule, Outcome::Timed(seconds), Some(kernel));
        if self.left() > seconds {
            self.sample(0)?;
        }
        Ok(())
    }

    fn left(&self) -> f64 {
        self.search.seconds - self.start.elapsed().as_secs_f64()
    }

    fn seconds(&self, trial: usize) -> f64 {
        self.trials[trial].seconds().unwrap_or(f64::INFINITY)
    }

    /// The trials that were timed, the fastest first.
    fn ranking(&self) -> Vec<usize> {
        let mut timed: Vec<_> =
            (0..self.trials.len()).filter(|&it| self.kernels[it].is_some()).collect();
        timed.sort_by(|&a, &b| self.seconds(a).total_cmp(&self.seconds(b)));
        timed
    }

    fn next(&self, space: &Space) -> Option<Schedule> {
        let shortest_final = (2 * FEWEST_ROUNDS) as f64 * self.seconds(0);
        let has_time = self.left() >= shortest_final.max(FINAL_SHARE * self.search.seconds);
        let bases = self.ranking().into_iter().map(|trial| self.trials[trial].schedule);
        let mut near = bases.flat_map(|base| space.neighbours(base));
        (has_time && self.trials.len() < self.search.schedules)
            .then(|| near.find(|schedule| !self.tried.contains(schedule)))?
    }

    /// `None` if its code is that of an earlier schedule.
    fn build(&mut self, schedule: Schedule) -> Result<Option<Kernel>, Error> {
        self.tried.insert(schedule);
        let source = self.rig.setting.divisible_c(self.rig.program, schedule)?;
        let is_new = self.sources.1.insert(self.sources.0.hash_one(&source));
        is_new.then(|| self.rig.setting.build(&source)).transpose()
    }

    fn attempt(&mut self, schedule: Schedule) -> Result<(), Error> {
        let (leader, built) = (self.ranking()[0], self.build(schedule));
        // Ctrl-C also reaches the C compiler, whose failure is then no news.
        self.rig.poll()?;
        let Some(built) = built.transpose() else { return Ok(()) };
        let limit = HOPELESS * self.seconds(leader);
        let (outcome, kernel) = match built.and_then(|it| Ok((self.rig.run(&it, limit)?, it))) {
            Err(error @ Error::Run(RunError::Interrupted)) => return Err(error),
            Err(error) => (Outcome::Failed(error.to_string()), None),
            Ok((None, _)) => (Outcome::Slow, None),
            Ok(_) if !self.rig.matches(&self.expected) => (Outcome::Differs, None),
            Ok((Some(seconds), kernel)) => (Outcome::Timed(seconds), Some(kernel)),
        };
        let trial = self.add(schedule, outcome, kernel);
        // The first run may have paid for page faults.
        if self.kernels[trial].is_some() && self.left() > limit {
            self.sample(trial)?;
            if self.seconds(trial) < CONTENDING * self.seconds(leader) {
                self.sample(leader)?;
                self.sample(trial)?;
            }
        }
        Ok(())
    }

    fn add(&mut self, schedule: Schedule, outcome: Outcome, kernel: Option<Kernel>) -> usize {
        self.trials.push(Trial { schedule, outcome });
        self.kernels.push(kernel);
        self.trials.len() - 1
    }

    fn sample(&mut self, trial: usize) -> Result<f64, Error> {
        let seconds = self.rig.sample(self.kernels[trial].as_ref().expect("it was timed"))?;
        self.trials[trial].outcome = Outcome::Timed(seconds.min(self.seconds(trial)));
        let by_time = self.start.elapsed().as_secs_f64() / self.search.seconds;
        let by_count =
            (1.0 - FINAL_SHARE) * self.trials.len() as f64 / self.search.schedules as f64;
        self.bar.set_position((1000.0 * by_time.max(by_count)) as u64);
        let best = quantity(self.seconds(self.ranking()[0]), "s");
        self.bar.set_message(format!("{}, best {best}", counted(self.trials.len(), "schedule")));
        Ok(seconds)
    }

    /// The winner, and how many times as fast as the cost model's choice it is.
    fn hold_final(&mut self) -> Result<(usize, f64), Error> {
        let affordable = self.left() / (FEWEST_ROUNDS as f64 * self.seconds(0));
        let places = (affordable as usize).saturating_sub(1).clamp(1, CHALLENGERS);
        let is_close = |&it: &usize| it > 0 && self.seconds(it) < WORTHWHILE * self.seconds(0);
        let challengers = self.ranking().into_iter().filter(is_close).take(places);
        let field: Vec<_> = [0].into_iter().chain(challengers).collect();
        let mut times = vec![Vec::new(); field.len()];
        for round in 0..MOST_ROUNDS {
            let is_late = self.left() < field.len() as f64 * self.seconds(0);
            if field.len() == 1 || round >= FEWEST_ROUNDS && is_late {
                break;
            }
            for place in (0..field.len()).map(|turn| (turn + round) % field.len()) {
                times[place].push(self.sample(field[place])?);
            }
        }
        let speedups =
            (1..field.len()).filter_map(|at| Some((field[at], speedup(&times[0], &times[at])?)));
        Ok(speedups.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or((0, 1.0)))
    }
}

/// The median over the rounds, if it is worthwhile and the challenger won three in four of them.
fn speedup(untuned: &[f64], challenger: &[f64]) -> Option<f64> {
    let ratios: Vec<_> = untuned.iter().zip(challenger).map(|(a, b)| a / b).collect();
    let wins = ratios.iter().filter(|&&ratio| ratio > 1.0).count();
    Some(median(&ratios)).filter(|&ratio| ratio >= WORTHWHILE && 4 * wins >= 3 * ratios.len())
}

#[cfg(test)]
mod tests {
    use super::speedup;

    #[test]
    fn only_a_steady_gain_wins() {
        assert_eq!(speedup(&[2.0, 4.0, 2.0], &[1.0, 2.0, 1.0]), Some(2.0));
        assert_eq!(speedup(&[2.0, 2.0, 2.0], &[1.0, 1.0, 2.5]), None);
        assert_eq!(speedup(&[2.0, 2.0, 2.0], &[1.99, 1.99, 1.99]), None);
    }
}
