//! Asking the caller whether to stop, seldom enough that a kernel can check in every step.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::time::Duration;

const POLL_INTERVAL: Duration = Duration::from_millis(50);

pub(crate) struct Interrupt<'a> {
    poll: &'a mut dyn FnMut() -> bool,
    /// Unset until the kernel first asks, so that a kernel that never does reads no clock.
    next_poll: Option<Duration>,
    is_requested: bool,
    /// A panic in `poll` cannot cross the kernel's frames, and waits here until they are gone.
    panic: Option<Box<dyn Any + Send>>,
}

impl<'a> Interrupt<'a> {
    pub fn new(poll: &'a mut dyn FnMut() -> bool) -> Self {
        Self { poll, next_poll: None, is_requested: false, panic: None }
    }

    /// Whether to stop. Once true, it stays true.
    pub fn check(&mut self) -> bool {
        let now = coarse_clock();
        if now >= *self.next_poll.get_or_insert_with(|| now + POLL_INTERVAL) && !self.is_requested {
            self.ask();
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
    fn ask(&mut self) {
        let answer = panic::catch_unwind(AssertUnwindSafe(&mut self.poll));
        self.is_requested = *answer.as_ref().unwrap_or(&true);
        self.panic = answer.err();
        self.next_poll = Some(coarse_clock() + POLL_INTERVAL);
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
