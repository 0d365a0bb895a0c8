//! Telling the caller of events, and asking whether to stop: seldom enough that a kernel can check
//! in every step.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::time::Duration;

const POLL_INTERVAL: Duration = Duration::from_millis(50);
const GRACE: Duration = Duration::from_millis(150);

/// Hears from a running kernel, on the calling thread, and says whether it should stop.
pub type Listener<'a> = &'a mut dyn FnMut(Signal) -> bool;

#[derive(Clone, Copy, Debug)]
pub enum Signal<'a> {
    /// Sent when the kernel asks whether to stop, at most once in 50 ms.
    Poll(Progress),
    Event {
        id: u32,
        operands: &'a [EventOperand],
    },
    /// Text for the standard output. Whoever knows what a kernel's events mean makes it from them.
    Print {
        text: &'a str,
        flush: bool,
    },
}

/// The iterations of the outermost loop that is running. `total` is zero if it is not known.
#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    pub done: i64,
    pub total: i64,
}

/// A float is in `float`, and any other number in `integer`.
#[derive(Clone, Copy, Debug)]
pub struct EventOperand {
    pub integer: i64,
    pub float: f64,
}

pub(crate) struct Interrupt<'a> {
    listener: Listener<'a>,
    progress: Progress,
    /// Whether the kernel has reported progress or an event since it last asked.
    is_between_steps: bool,
    /// Those of the next event.
    pub operands: Vec<EventOperand>,
    /// Unset until the kernel first asks, so that a kernel that never does reads no clock.
    next_poll: Option<Duration>,
    requested_at: Option<Duration>,
    /// A panic in the listener cannot cross the kernel's frames, and waits here until they are gone.
    panic: Option<Box<dyn Any + Send>>,
}

impl<'a> Interrupt<'a> {
    pub fn new(listener: Listener<'a>) -> Self {
        let (progress, operands) = Default::default();
        Self {
            listener,
            progress,
            operands,
            next_poll: None,
            is_between_steps: false,
            requested_at: None,
            panic: None,
        }
    }

    pub fn report(&mut self, progress: Progress) {
        (self.progress, self.is_between_steps) = (progress, true);
    }

    pub fn event(&mut self, id: u32) {
        let operands = std::mem::take(&mut self.operands);
        self.is_between_steps = true;
        self.send(Signal::Event { id, operands: &operands });
    }

    /// Whether to stop. An inner loop first gives the outermost one time to end its step.
    pub fn check(&mut self) -> bool {
        let now = coarse_clock();
        if now >= *self.next_poll.get_or_insert_with(|| now + POLL_INTERVAL) {
            self.send(Signal::Poll(self.progress));
            self.next_poll = Some(coarse_clock() + POLL_INTERVAL);
        }
        let is_between_steps = std::mem::take(&mut self.is_between_steps);
        self.requested_at.is_some_and(|then| is_between_steps || now >= then + GRACE)
    }

    /// Whether the kernel was told to stop.
    pub fn finish(self) -> bool {
        if let Some(payload) = self.panic {
            panic::resume_unwind(payload);
        }
        self.requested_at.is_some()
    }

    #[cold]
    fn send(&mut self, signal: Signal) {
        if self.requested_at.is_some() {
            return;
        }
        let answer = panic::catch_unwind(AssertUnwindSafe(|| (self.listener)(signal)));
        self.requested_at = answer.as_ref().unwrap_or(&true).then(coarse_clock);
        self.panic = answer.err();
    }
}

/// A clock that ticks every few milliseconds, and costs little more than a load to read.
fn coarse_clock() -> Duration {
    #[cfg(target_os = "linux")]
    const CLOCK: libc::clockid_t = libc::CLOCK_MONOTONIC_COARSE;
    #[cfg(not(target_os = "linux"))]
    const CLOCK: libc::clockid_t = libc::CLOCK_MONOTONIC;
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: this writes only to `time`.
    unsafe { libc::clock_gettime(CLOCK, &raw mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
