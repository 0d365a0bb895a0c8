//! Telling the caller of events, and asking whether to stop: seldom enough that a kernel can check
//! in every step.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::time::Duration;

const POLL_INTERVAL: Duration = Duration::from_millis(50);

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
    pub progress: Progress,
    /// Those of the next event.
    pub operands: Vec<EventOperand>,
    /// Unset until the kernel first asks, so that a kernel that never does reads no clock.
    next_poll: Option<Duration>,
    is_requested: bool,
    /// A panic in the listener cannot cross the kernel's frames, and waits here until they are gone.
    panic: Option<Box<dyn Any + Send>>,
}

impl<'a> Interrupt<'a> {
    pub fn new(listener: Listener<'a>) -> Self {
        let (progress, operands) = Default::default();
        Self { listener, progress, operands, next_poll: None, is_requested: false, panic: None }
    }

    pub fn event(&mut self, id: u32) {
        let operands = std::mem::take(&mut self.operands);
        if !self.is_requested {
            self.send(Signal::Event { id, operands: &operands });
        }
    }

    /// Whether to stop. Once true, it stays true.
    pub fn check(&mut self) -> bool {
        let now = coarse_clock();
        if now >= *self.next_poll.get_or_insert_with(|| now + POLL_INTERVAL) && !self.is_requested {
            self.send(Signal::Poll(self.progress));
            self.next_poll = Some(coarse_clock() + POLL_INTERVAL);
        }
        self.is_requested
    }

    /// Whether the kernel was told to stop.
    pub fn finish(self) -> bool {
        if let Some(payload) = self.panic {
            panic::resume_unwind(payload);
        }
        self.is_requested
    }

    #[cold]
    fn send(&mut self, signal: Signal) {
        let answer = panic::catch_unwind(AssertUnwindSafe(|| (self.listener)(signal)));
        self.is_requested = *answer.as_ref().unwrap_or(&true);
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
