//! Waiting for another thread.

use std::time::{Duration, Instant};
use std::{hint, thread};

/// A microsecond or two, which covers the gap between back-to-back loops.
const SPINS_PER_YIELD: u32 = 64;

/// Several times what it costs to sleep and be woken.
const PATIENCE: Duration = Duration::from_micros(300);

/// Returns once `is_ready`. Whoever makes it so must then unpark this thread.
pub(super) fn until(is_ready: impl Fn() -> bool) {
    let spin = || (0..SPINS_PER_YIELD).inspect(|_| hint::spin_loop()).any(|_| is_ready());
    if is_ready() || spin() {
        return;
    }
    let mut start = Instant::now();
    while !spin() {
        if start.elapsed() < PATIENCE {
            // With more threads than cores, the one being waited for may need this core.
            thread::yield_now();
        } else {
            // After waking, spin afresh: this loop may be over already, but more will follow.
            thread::park();
            start = Instant::now();
        }
    }
}
