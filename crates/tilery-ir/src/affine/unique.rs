//! Hash-consing.

use std::collections::HashSet;
use std::hash::{Hash, Hasher};
use std::sync::{LazyLock, Mutex, PoisonError};

/// The one copy of a `T`, compared and hashed by address.
pub(super) struct Unique<T: 'static>(pub(super) &'static T);

/// Holds one copy of every `T` made so far.
pub(super) struct Uniquer<T: 'static>(LazyLock<Mutex<HashSet<&'static T>>>);

impl<T: Eq + Hash> Uniquer<T> {
    pub(super) const fn new() -> Self {
        Self(LazyLock::new(Mutex::default))
    }

    pub(super) fn get(&self, value: T) -> Unique<T> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&existing) = known.get(&value) {
            return Unique(existing);
        }
        let fresh: &'static T = Box::leak(Box::new(value));
        known.insert(fresh);
        Unique(fresh)
    }
}

impl<T> Clone for Unique<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Unique<T> {}

impl<T> PartialEq for Unique<T> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl<T> Eq for Unique<T> {}

impl<T> Hash for Unique<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.0, state);
    }
}
