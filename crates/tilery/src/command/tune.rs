//! `tilery tune`.

use clap::Args;

use super::arguments::{Function, Given, Threads};
use super::{Result, note, say, stopping};
use crate::Search;

#[derive(Args)]
#[command(after_help = HELP)]
pub struct Tune {
    #[command(flatten)]
    function: Function,
    /// The function's arguments, as `run` takes them
    #[arg(value_name = "NAME=VALUE")]
    arguments: Vec<String>,
    #[command(flatten)]
    threads: Threads,
    /// The time to spend, with compiling
    #[arg(long, value_name = "S", default_value_t = Search::default().seconds)]
    seconds: f64,
    /// The most schedules to try
    #[arg(long, value_name = "N", default_value_t = Search::default().schedules)]
    schedules: usize,
    /// Only show the times, and leave later runs as they are
    #[arg(long)]
    dry_run: bool,
}

const HELP: &str = "\
The winner is kept in the kernel cache. Later calls of about this size use it, from Python too.

Example:
  tilery tune heat.py:heat u=@u.npy alpha=0.1 steps=200 --seconds 60";

impl Tune {
    pub fn execute(self) -> Result<()> {
        let Self { seconds, schedules, dry_run, .. } = self;
        let search = Search { seconds, schedules, remember: !dry_run, progress: true };
        search.check()?;
        let kernel = self.threads.of(self.function.kernel()?)?;
        let given = Given::parse(&kernel, &self.arguments, |_| Ok(None))?;
        let listener = &mut |_: crate::Signal| stopping::is_requested();
        let tuning =
            kernel.with_jit(&given.passed(), listener, |jit, call| jit.tune(call, &search))?;
        if !dry_run && !tuning.is_saved && tuning.trials.len() > 1 {
            note(
                "the result is not kept: set TILERY_CACHE_DIR to a directory that only you can write",
            );
        }
        say(&format!("{tuning}\n"))
    }
}
