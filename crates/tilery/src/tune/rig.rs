//! Runs kernels of one program again and again from the same start, and times them.

use std::time::{Duration, Instant};

use tilery_front::{ArrayRef, Signature};
use tilery_program::Program;
use tilery_runtime::{Kernel, Listener, Progress, RunError, Signal};

use super::copies::{Copies, Snapshot, clear};
use crate::Error;
use crate::frame::Events;
use crate::pipeline::Setting;

/// Shorter calls are repeated for this long, to give one sample.
const SHORTEST_SAMPLE: Duration = Duration::from_millis(5);

/// Whoever makes one keeps its arrays alive, and gives it only kernels of its program.
pub struct Rig<'a> {
    pub program: &'a Program,
    pub setting: &'a Setting,
    pub signature: &'a Signature,
    pub copies: &'a Copies,
    pub results: &'a [ArrayRef],
    /// The kernel's arguments, which point to the copies and the results.
    pub words: &'a [u64],
    /// Only hears polls.
    pub listener: Listener<'a>,
}

impl Rig<'_> {
    /// The seconds that one call takes, unless it was stopped for taking over `limit`.
    pub fn run(&mut self, kernel: &Kernel, limit: f64) -> Result<Option<f64>, Error> {
        self.poll()?;
        self.copies.restore();
        // SAFETY: the results are alive, and no one else has seen them.
        self.results.iter().for_each(|result| unsafe { clear(result) });
        let (mut events, mut is_late) = (Events::new(self.signature), false);
        let start = Instant::now();
        let mut hear = |signal: Signal| {
            let Signal::Poll(_) = signal else { return false };
            (self.listener)(signal) || {
                is_late = start.elapsed().as_secs_f64() > limit;
                is_late
            }
        };
        let relay = &mut |signal: Signal| events.relay(signal, &mut hear);
        // SAFETY: the words are for this program, and their arrays are alive.
        let ended = unsafe { kernel.run(self.words, self.setting.threads, relay) };
        let seconds = start.elapsed().as_secs_f64();
        events.finish()?;
        if is_late { Ok(None) } else { Ok(ended.map(|()| Some(seconds))?) }
    }

    /// The time of one call, or the least of many short ones.
    pub fn sample(&mut self, kernel: &Kernel) -> Result<f64, Error> {
        let (start, mut least) = (Instant::now(), f64::INFINITY);
        while least.is_infinite() || start.elapsed() < SHORTEST_SAMPLE {
            least = self.run(kernel, f64::INFINITY)?.map_or(least, |seconds| seconds.min(least));
        }
        Ok(least)
    }

    /// Fails if the user wants the work stopped.
    pub fn poll(&mut self) -> Result<(), Error> {
        let stops = (self.listener)(Signal::Poll(Progress::default()));
        if stops { Err(RunError::Interrupted.into()) } else { Ok(()) }
    }

    /// All that the last run wrote.
    pub fn snapshots(&self) -> Result<Vec<Snapshot>, Error> {
        // SAFETY: the outputs are private and alive.
        self.outputs().map(|array| unsafe { Snapshot::of(array) }).collect()
    }

    pub fn matches(&self, snapshots: &[Snapshot]) -> bool {
        let fastmath = self.setting.fastmath;
        // SAFETY: as for `snapshots`, which gave them in this order.
        self.outputs().zip(snapshots).all(|(array, then)| unsafe { then.matches(array, fastmath) })
    }

    fn outputs(&self) -> impl Iterator<Item = &ArrayRef> {
        self.copies.moved.iter().map(|(_, copy)| copy).chain(self.results)
    }
}

pub fn median(samples: &[f64]) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    (sorted[(sorted.len() - 1) / 2] + sorted[sorted.len() / 2]) / 2.0
}
