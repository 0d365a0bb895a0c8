//! Ctrl-C. Kernels stop at a whole step, and no file is left half written.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM};

use super::{Result, wrong};
use crate::RunError;
use crate::error::contain;

const POLL: Duration = Duration::from_millis(20);
/// How long work that does not ask, such as compiling, may go on.
const GRACE: Duration = Duration::from_millis(250);
const STACK_BYTES: usize = 64 << 20;

/// The signal that has come, or zero.
static SIGNAL: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);
static WRITING: Mutex<()> = Mutex::new(());

pub fn is_requested() -> bool {
    SIGNAL.load(Ordering::Relaxed) != 0
}

pub fn check() -> Result<()> {
    if is_requested() { Err(RunError::Interrupted.into()) } else { Ok(()) }
}

/// The exit status that shells give to a process which the signal ended.
pub fn status() -> u8 {
    128 + SIGNAL.load(Ordering::Relaxed) as u8
}

/// While this is held the process waits for the work, which must then tidy up after itself.
pub fn writing() -> MutexGuard<'static, ()> {
    WRITING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Does `work` on another thread, so that it can be left behind if it does not stop when asked.
pub fn supervise(work: impl Send + 'static + FnOnce() -> Result<()>) -> Result<()> {
    for signal in [SIGINT, SIGTERM] {
        let registered = signal_hook::flag::register_usize(signal, SIGNAL.clone(), signal as usize);
        registered.or_else(|error| wrong(format!("cannot handle signals: {error}")))?;
    }
    let (sender, receiver) = mpsc::channel();
    let worker = thread::Builder::new().stack_size(STACK_BYTES);
    let started = worker.spawn(move || sender.send(contain("the command", work)));
    started.or_else(|error| wrong(format!("cannot start a thread: {error}")))?;
    while !is_requested() {
        match receiver.recv_timeout(POLL) {
            Err(RecvTimeoutError::Timeout) => {}
            // The signal also reaches the C compiler, whose failure is then no news.
            Ok(result) => return result.or_else(|error| check().and(Err(error))),
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    let ended = receiver.recv_timeout(GRACE).or_else(|_| {
        std::mem::forget(writing());
        receiver.recv_timeout(POLL)
    });
    if matches!(ended, Ok(Ok(()))) { Ok(()) } else { Err(RunError::Interrupted.into()) }
}
