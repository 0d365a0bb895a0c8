//! What a coefficient multiplies: a parameter, a dimension or an integer division.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::int::Int;
use crate::linear::Linear;
use crate::{Dim, Id};

#[derive(Clone, Debug, Eq)]
pub(crate) enum Var {
    Param(Id),
    In(usize),
    Out(usize),
    /// A variable on its way to being eliminated. None outlives the operation that made it.
    Local(usize),
    Floor(Arc<Floor>),
}

/// `floor(dividend / divisor)`, in the form that [`Linear::floor_div`] gives it.
#[derive(Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Floor {
    pub dividend: Linear,
    pub divisor: Int,
}

// These are spelt out so that all but the recursion through floors is inlined.
impl PartialEq for Var {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Param(a), Self::Param(b)) => a == b,
            (Self::Floor(a), Self::Floor(b)) => compare_floors(a, b).is_eq(),
            _ => self.key() == other.key(),
        }
    }
}

impl Ord for Var {
    #[inline(always)]
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Param(a), Self::Param(b)) => a.cmp(b),
            (Self::Floor(a), Self::Floor(b)) => compare_floors(a, b),
            _ => self.key().cmp(&other.key()),
        }
    }
}

impl PartialOrd for Var {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Var {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Param(id) => id.hash(state),
            Self::Floor(floor) => floor.hash(state),
            _ => self.key().hash(state),
        }
    }
}

#[inline(never)]
fn compare_floors(a: &Arc<Floor>, b: &Arc<Floor>) -> Ordering {
    if Arc::ptr_eq(a, b) { Ordering::Equal } else { a.cmp(b) }
}

impl Var {
    /// The rank of its kind, and its position if it has one.
    #[inline(always)]
    fn key(&self) -> (u8, usize) {
        match *self {
            Self::Param(_) => (0, 0),
            Self::In(position) => (1, position),
            Self::Out(position) => (2, position),
            Self::Local(position) => (3, position),
            Self::Floor(_) => (4, 0),
        }
    }

    pub fn is_local(&self) -> bool {
        matches!(self, Self::Local(_))
    }

    pub fn is_output(&self) -> bool {
        matches!(self, Self::Out(_))
    }

    pub fn as_floor(&self) -> Option<&Floor> {
        if let Self::Floor(floor) = self { Some(floor) } else { None }
    }

    /// Whether it, or a variable of its dividend, passes `test`.
    pub fn mentions(&self, test: &impl Fn(&Var) -> bool) -> bool {
        test(self) || self.as_floor().is_some_and(|floor| floor.dividend.mentions(test))
    }
}

impl From<&Dim> for Var {
    fn from(dim: &Dim) -> Self {
        match dim {
            Dim::Param(id) => Self::Param(id.clone()),
            Dim::In(position) => Self::In(*position),
            Dim::Out(position) => Self::Out(*position),
        }
    }
}
