//! A progress bar, which appears on a terminal once a run has lasted a while.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tilery_runtime::{Progress, Signal};

use super::{say, stopping};

const DELAY: Duration = Duration::from_millis(500);
const PARTS: u64 = 1000;

pub struct Bar {
    start: Instant,
    shown: Option<ProgressBar>,
    calls: u64,
    /// How many of the calls are over.
    pub done: u64,
}

impl Bar {
    pub fn new(calls: u64) -> Self {
        Self { start: Instant::now(), shown: None, calls, done: 0 }
    }

    /// Whether the kernel should stop.
    pub fn hear(&mut self, signal: Signal) -> bool {
        match signal {
            Signal::Poll(progress) => self.show(progress),
            Signal::Print { text, .. } => {
                // The results matter more than what is printed on the way.
                let print = || drop(say(text));
                self.shown.as_ref().map_or_else(print, |bar| bar.suspend(print));
            }
            _ => {}
        }
        stopping::is_requested()
    }

    pub fn show(&mut self, Progress { done, total }: Progress) {
        if self.start.elapsed() < DELAY {
            return;
        }
        let part = if total > 0 { (done as f64 / total as f64).clamp(0.0, 1.0) } else { 0.0 };
        let position = self.done * PARTS + (part * PARTS as f64) as u64;
        let bar = self.shown.get_or_insert_with(|| {
            let bar = ProgressBar::new(self.calls * PARTS).with_finish(ProgressFinish::AndClear);
            bar.with_position(position).with_elapsed(self.start.elapsed())
        });
        let template = match (total, self.calls) {
            (..=0, 1) => "{spinner} {msg}  {elapsed}",
            _ => "{wide_bar} {percent:>3}%  {msg}  {elapsed}, {eta} left",
        };
        bar.set_style(ProgressStyle::with_template(template).expect("a valid template"));
        bar.set_message(match (total, self.calls) {
            (..=0, 1) => format!("step {done}"),
            (_, 1) => format!("step {done} of {total}"),
            (_, calls) => format!("frame {} of {calls}", calls.min(self.done + 1)),
        });
        bar.set_position(position);
    }
}
