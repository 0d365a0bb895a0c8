//! A limit on work, counted in row operations so that it is the same on every machine.
//!
//! Every row that is built is paid for, so the limit bounds memory as well as time.

use std::cell::Cell;

use crate::{Error, Result};

/// The budget of one call outside [`with_budget`]: about a second of work.
pub const DEFAULT_BUDGET: u64 = 50_000_000;

/// What one attempt to drop a constraint or a piece may cost. Keeping it is exact too.
pub(crate) const TIDYING_EFFORT: u64 = 100_000;

thread_local! {
    static REMAINING: Cell<Option<u64>> = const { Cell::new(None) };
}

/// Runs `work` so that all its operations on this thread share a budget of `operations`.
///
/// Budgets nest: the inner one is cut to what remains of the outer one, and is charged to it.
///
/// ```
/// use tilery_poly::{Affine, Dim, Error, Set, Tuple, with_budget};
///
/// let i = Affine::var(Dim::Out(0));
/// let range = Set::new(Tuple::anonymous(1), &[i.at_least(0), i.below(9)]);
/// assert_eq!(with_budget(0, || range.is_empty()), Err(Error::BudgetSpent));
/// ```
pub fn with_budget<T>(operations: u64, work: impl FnOnce() -> T) -> T {
    let outer = REMAINING.get();
    let granted = outer.map_or(operations, |outer| outer.min(operations));
    let _settle = Settlement { withheld: outer.map(|outer| outer - granted) };
    REMAINING.set(Some(granted));
    work()
}

/// Restores the outer budget, even when the work panics.
struct Settlement {
    withheld: Option<u64>,
}

impl Drop for Settlement {
    fn drop(&mut self) {
        REMAINING.set(self.withheld.map(|withheld| withheld + REMAINING.get().unwrap_or(0)));
    }
}

/// Runs a public operation under the open budget, or under a default one of its own.
pub(crate) fn metered<T>(work: impl FnOnce() -> T) -> T {
    metered_by(DEFAULT_BUDGET, work)
}

/// As [`metered`], for an operation whose own budget is not the usual one.
pub(crate) fn metered_by<T>(own: u64, work: impl FnOnce() -> T) -> T {
    if REMAINING.get().is_some() { work() } else { with_budget(own, work) }
}

/// Runs optional work, and gives `None` if it needs more than `effort` operations.
pub(crate) fn attempt<T>(effort: u64, work: impl FnOnce() -> Result<T>) -> Result<Option<T>> {
    match with_budget(effort, work) {
        // The outer budget may be the one that ran out.
        Err(Error::BudgetSpent) => spend(1).map(|()| None),
        outcome => outcome.map(Some),
    }
}

#[inline]
pub(crate) fn spend(operations: usize) -> Result<()> {
    let remaining = REMAINING.get().expect("every public operation opens a budget");
    let left = remaining.checked_sub(operations as u64);
    REMAINING.set(Some(left.unwrap_or(0)));
    left.map(drop).ok_or(Error::BudgetSpent)
}

/// Pays for work that cannot stop half way. If that empties the budget, the next [`spend`] fails.
#[inline]
pub(crate) fn charge(operations: usize) {
    REMAINING.set(REMAINING.get().map(|left| left.saturating_sub(operations as u64)));
}

/// Pays for new constraints, which cost far more than a glance at an old one.
pub(crate) fn spend_on_rows(rows: usize) -> Result<()> {
    spend(rows.saturating_mul(16))
}
