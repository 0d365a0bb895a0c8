//! Searches for a faster schedule than the cost model's, by timing on copies of the arguments.

pub(crate) mod copies;
pub(crate) mod rig;
pub(crate) mod search;
pub(crate) mod space;

use std::fmt;

use tilery_opt::Schedule;

use crate::Error;
use crate::explain::words::{counted, number, quantity, schedule};

/// How far to search. It ends at whichever limit comes first.
#[derive(Clone, Copy, Debug)]
pub struct Search {
    /// With compiling. It may be infinite.
    pub seconds: f64,
    /// Those that give the same code count once.
    pub schedules: usize,
    /// Whether later calls use the winner.
    pub remember: bool,
    /// Whether to show a progress bar, if standard error is a terminal.
    pub progress: bool,
}

/// What a search found. It displays as a table.
#[derive(Clone, Debug)]
pub struct Tuning {
    /// In the order in which they were tried. The first is the cost model's choice.
    pub trials: Vec<Trial>,
    /// The position of the winner.
    pub best: usize,
    /// How many times as fast as the first it was, when the two were timed in turns.
    pub speedup: f64,
    /// Whether the winner is in the cache, for other processes.
    pub is_saved: bool,
}

#[derive(Clone, Debug)]
pub struct Trial {
    pub schedule: Schedule,
    pub outcome: Outcome,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// Its results were right, and its fastest call took so many seconds.
    Timed(f64),
    /// It was stopped for being far slower than the best.
    Slow,
    /// Its results were not those of the cost model's choice.
    Differs,
    Failed(String),
}

impl Default for Search {
    fn default() -> Self {
        Self { seconds: 30.0, schedules: 64, remember: true, progress: false }
    }
}

impl Search {
    /// Says what is wrong with its limits.
    pub fn check(&self) -> Result<(), Error> {
        let wrong = |message: &str| Err(Error::Usage(message.into()));
        match *self {
            Self { seconds, .. } if seconds.is_nan() || seconds <= 0.0 => {
                wrong("seconds must be above 0")
            }
            Self { schedules: 0, .. } => wrong("schedules must be at least 1"),
            _ => Ok(()),
        }
    }
}

impl Trial {
    pub fn seconds(&self) -> Option<f64> {
        if let Outcome::Timed(seconds) = self.outcome { Some(seconds) } else { None }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Timed(seconds) => f.pad(&quantity(*seconds, "s")),
            Self::Slow => f.pad("too slow"),
            Self::Differs => f.pad("differs"),
            Self::Failed(_) => f.pad("failed"),
        }
    }
}

impl fmt::Display for Tuning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut ranked: Vec<_> = self.trials.iter().enumerate().collect();
        let seconds = |trial: &Trial| trial.seconds().unwrap_or(f64::INFINITY);
        ranked.sort_by(|a, b| seconds(a.1).total_cmp(&seconds(b.1)));
        for (position, trial) in ranked {
            let mark = if position == self.best { '*' } else { ' ' };
            write!(f, "{mark} {:>9}  {}", trial.outcome, schedule(trial.schedule))?;
            match &trial.outcome {
                Outcome::Failed(message) => writeln!(f, ": {message}")?,
                _ => writeln!(f)?,
            }
        }
        let tried = counted(self.trials.len(), "schedule");
        match (self.trials.len(), self.best) {
            (1, _) => write!(
                f,
                "Only one schedule was timed: no other gives different code, or the limits allow no more."
            )?,
            (_, 0) => {
                write!(f, "Of {tried}, none is clearly faster than the cost model's choice.")?
            }
            _ => write!(
                f,
                "The best of {tried} is {} times as fast as the cost model's choice.",
                number(self.speedup)
            )?,
        }
        if self.is_saved { write!(f, " The result is in the kernel cache.") } else { Ok(()) }
    }
}
