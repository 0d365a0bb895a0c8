//! What the operation that made a conjunction found out about it.
//!
//! It is fixed when the value is made. A cache that was filled later would make the cost of an
//! operation, and so the place where a budget ends, depend on what other threads had asked.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

/// All values compare equal, because knowledge does not tell two conjunctions apart.
#[derive(Clone, Copy, Debug, Default, Eq)]
pub(super) enum Known {
    #[default]
    Nothing,
    /// It has a point.
    Inhabited,
    /// It has a point, and its needless constraints are gone.
    Irredundant,
}

impl PartialEq for Known {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Ord for Known {
    fn cmp(&self, _: &Self) -> Ordering {
        Ordering::Equal
    }
}

impl PartialOrd for Known {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Known {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}
