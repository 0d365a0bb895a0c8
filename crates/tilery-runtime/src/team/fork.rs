//! Noticing a `fork`, which copies a team's memory but not its threads.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

static GENERATION: AtomicUsize = AtomicUsize::new(0);

/// A number that differs between a process and its children, once [`watch`] has been called.
/// Unlike the process id, it takes no system call to read.
pub(super) fn generation() -> usize {
    GENERATION.load(Relaxed)
}

pub(super) fn watch() {
    // Not a `Once`, which a fork could leave locked. Registering twice does no harm.
    static IS_WATCHING: AtomicBool = AtomicBool::new(false);
    extern "C" fn in_child() {
        GENERATION.fetch_add(1, Relaxed);
    }
    if !IS_WATCHING.load(Acquire) {
        // SAFETY: the handler only touches an atomic.
        let status = unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
        IS_WATCHING.fetch_or(status == 0, Release);
    }
}
