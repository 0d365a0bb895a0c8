//! Packs the planes that are alive behind the wavefront into rotating buffers.
//!
//! The instances of a ring's buffers follow each other, level after level, each holding only the
//! planes that will be read again. Where it is safe, an instance writes over the planes that its
//! predecessor has just finished with, which are still in the nearest cache:
//!
//! ```text
//!   level 0 reads     . . a b c d e f       rows a to f
//!   level 1 writes    . . B C D E           each over the row above it
//! ```

use tilery_program::{DType, Index};

use super::jobs::{Jobs, Location, Touch, When};
use super::skew::Skews;
use crate::Machine;

pub struct Ring {
    pub dtype: DType,
    /// The planes that one level takes.
    pub period: i64,
    /// The planes beyond those.
    spare: i64,
    /// Whether every level reads the same instance.
    is_static: bool,
}

/// Where a buffer lies in its ring.
#[derive(Clone, Copy, Default)]
pub struct Seat {
    pub ring: usize,
    /// The plane at the wavefront, less this, is the slot of level zero's newest plane.
    offset: i64,
    /// Whether its first writer overwrites planes that it reads.
    pub in_place: bool,
}

pub struct Rings {
    pub list: Vec<Ring>,
    pub seats: Vec<Seat>,
    /// The planes that the wavefront advances at once, and by which each level trails the last.
    pub stride: i64,
    lag_per_level: i64,
    has_stream: bool,
}

impl Rings {
    pub fn of(jobs: &Jobs, skews: &Skews, machine: &Machine) -> Self {
        let stride = if skews.chain() + 1 == jobs.rank { skews.rows } else { 1 };
        let packer = Packer { jobs, skews, stride, fewest_lanes: machine.vector_bytes as i64 / 8 };
        let mut rings = Self {
            list: Vec::new(),
            seats: vec![Seat::default(); jobs.buffers.len()],
            stride,
            lag_per_level: skews.stream.map_or(0, |k| skews.lags[k].per_level),
            has_stream: skews.stream.is_some(),
        };
        packer.cycles().iter().for_each(|cycle| rings.add(&packer, cycle));
        rings
    }

    fn add(&mut self, packer: &Packer, cycle: &[usize]) {
        let (last, ring) = (cycle[cycle.len() - 1], self.list.len());
        let (buffer, spare) = (&packer.jobs.buffers[last], packer.life(last) + self.stride);
        let mut position = 0;
        for (n, &next) in cycle.iter().enumerate() {
            let (before, levels) = if n == 0 { (last, 1) } else { (cycle[n - 1], 0) };
            let overlay = packer.overlay(before, next, levels);
            position += packer.life(before) + if overlay.is_some() { 0 } else { self.stride };
            let offset = position - packer.birth(next);
            self.seats[next] = Seat { ring, offset, in_place: overlay == Some(true) };
        }
        let period = if buffer.is_static { self.lag_per_level } else { position };
        self.list.push(Ring { dtype: buffer.dtype, period, spare, is_static: buffer.is_static });
    }

    /// The planes in a ring for time blocks of up to `depth` levels.
    pub fn slots(&self, ring: usize, depth: i64) -> i64 {
        // With no wavefront, each level is finished before the next begins.
        let levels = if self.has_stream { depth } else { 1 };
        self.list[ring].period * levels + self.list[ring].spare
    }

    /// The slot that holds `plane` of a location, as seen from `level`.
    pub fn slot(&self, at: Location, plane: Index, level: &Index, depth: i64) -> Index {
        let Seat { ring, offset, .. } = self.seats[at.buffer];
        let Ring { period, is_static, .. } = self.list[ring];
        let drift = if is_static { 0 } else { self.lag_per_level - period };
        (plane + (level.clone() - at.age) * drift - offset).modulo(self.slots(ring, depth))
    }
}

struct Packer<'a> {
    jobs: &'a Jobs,
    skews: &'a Skews,
    stride: i64,
    fewest_lanes: i64,
}

impl Packer<'_> {
    /// The buffers of each ring, in the order in which a level writes them. One that the next
    /// level reads comes last.
    fn cycles(&self) -> Vec<Vec<usize>> {
        let jobs = self.jobs;
        let loaded: Vec<_> = jobs.loadings().map(|(_, job)| jobs.buffer_of(job)).collect();
        let mut cycles = vec![Vec::new(); loaded.len()];
        let mut written: Vec<_> =
            (0..jobs.buffers.len()).filter_map(|n| Some((jobs.first_writer(n)?, n))).collect();
        written.sort_unstable();
        for (_, next) in written {
            let free = |(ring, cycle): (usize, &Vec<usize>)| {
                let (before, levels) =
                    cycle.last().map_or_else(|| (loaded[ring], 1), |&it| (it, 0));
                let is_open = levels == 1 || !loaded.contains(&before);
                let fits = jobs.buffers[before].dtype == jobs.buffers[next].dtype;
                let last_use =
                    jobs.touches_of(before).map(|it| (it.at.age - levels, it.order.1)).max();
                let is_dead = last_use <= jobs.first_writer(next).map(|job| (0, job));
                (is_open && fits && is_dead && self.overlay(before, next, levels).is_some())
                    .then_some((last_use, ring))
            };
            let own = loaded.iter().position(|&buffer| buffer == next);
            match own.or_else(|| Some(cycles.iter().enumerate().filter_map(free).max()?.1)) {
                Some(ring) => cycles[ring].push(next),
                None => cycles.push(vec![next]),
            }
        }
        cycles
    }

    /// How far behind the wavefront an instance is touched along axis `k`.
    fn delay(&self, touch: &Touch, k: usize) -> i64 {
        let lag = &self.skews.lags[k];
        lag.of_job[touch.job] + touch.at.age * lag.per_level - touch.offset[k]
    }

    fn birth(&self, buffer: usize) -> i64 {
        let job = self.jobs.first_writer(buffer).expect("a buffer in use is written");
        self.skews.stream.map_or(0, |k| self.skews.lags[k].of_job[job])
    }

    /// How many planes behind the newest one a touch falls.
    fn staleness(&self, touch: &Touch) -> i64 {
        self.skews.stream.map_or(0, |k| self.delay(touch, k) - self.birth(touch.at.buffer))
    }

    fn life(&self, buffer: usize) -> i64 {
        self.jobs.touches_of(buffer).map(|touch| self.staleness(touch)).max().unwrap_or(0)
    }

    /// `None` if `next`, so many levels later, may not take the oldest planes of `before` at the
    /// position of the wavefront where they are last used. Otherwise, whether it reads them.
    fn overlay(&self, before: usize, next: usize, levels: i64) -> Option<bool> {
        let (jobs, writer) = (self.jobs, self.jobs.first_writer(next)?);
        if jobs.buffers[before].is_static {
            return None;
        }
        let (life, mut in_place) = (self.life(before), false);
        let slack = if jobs.list[writer].may_overhang { self.fewest_lanes } else { 0 };
        for touch in jobs.touches_of(before).filter(|it| self.staleness(it) > life - self.stride) {
            let is_overtaken = (self.skews.chain()..jobs.rank - 1).any(|k| {
                let lag = &self.skews.lags[k];
                self.delay(touch, k) > lag.of_job[writer] + levels * lag.per_level
            });
            let is_own = touch.order == (levels, writer);
            let reads_behind = is_own && touch.offset[jobs.rank - 1] < -slack;
            if touch.order > (levels, writer) || is_overtaken || reads_behind {
                return None;
            }
            in_place |= is_own;
        }
        // A buffer that is only loaded is filled before the level, not at its end.
        (jobs.list[writer].when != When::Loading).then_some(in_place)
    }
}
