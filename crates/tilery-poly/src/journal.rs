//! A record of the operations that a program asks of sets and maps, to replay or to report.
//!
//! ```
//! use tilery_poly::{Set, journal};
//!
//! let set: Set = "{ [i] : i > 0 }".parse()?;
//! journal::start();
//! set.is_empty()?;
//! assert!(journal::finish().contains(&"is_empty\t{ [i0] : i0 >= 1 }".to_string()));
//! # Ok::<(), tilery_poly::Error>(())
//! ```

use std::fmt::Display;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

static IS_OPEN: AtomicBool = AtomicBool::new(false);
static LINES: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Starts to record the operations of every thread.
pub fn start() {
    IS_OPEN.store(true, Ordering::Relaxed);
}

/// Stops, and gives a line for each operation: its name and its operands, separated by tabs.
pub fn finish() -> Vec<String> {
    IS_OPEN.store(false, Ordering::Relaxed);
    std::mem::take(&mut lines())
}

fn lines() -> MutexGuard<'static, Vec<String>> {
    LINES.lock().unwrap_or_else(PoisonError::into_inner)
}

#[inline]
pub(crate) fn note(operation: &str, operands: &[&dyn Display]) {
    if IS_OPEN.load(Ordering::Relaxed) {
        let operands = operands.iter().map(|operand| format!("\t{operand}"));
        lines().push(std::iter::once(operation.to_string()).chain(operands).collect());
    }
}
