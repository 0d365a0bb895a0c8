//! Integer sets.

use super::unique::{Unique, Uniquer};
use super::{AffineExpr, AffineMap};

/// A uniqued set such as `(d0)[s0] : (d0 - s0 >= 0, d0 mod 2 == 0)`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct IntegerSet(Unique<(AffineMap, Vec<bool>)>);

static SETS: Uniquer<(AffineMap, Vec<bool>)> = Uniquer::new();

impl IntegerSet {
    /// The points at which each expression is zero if its flag is set, and otherwise not negative.
    ///
    /// # Panics
    /// If a constraint names a dimension or symbol that the set does not have.
    pub fn new(dims: usize, symbols: usize, constraints: &[(AffineExpr, bool)]) -> Self {
        // MLIR has no set without constraints.
        let always = [(AffineExpr::constant(0), true)];
        let constraints = if constraints.is_empty() { &always } else { constraints };
        let (exprs, equalities): (Vec<_>, _) = constraints.iter().copied().unzip();
        Self(SETS.get((AffineMap::new(dims, symbols, &exprs), equalities)))
    }

    pub fn empty(dims: usize, symbols: usize) -> Self {
        Self::new(dims, symbols, &[(1.into(), true)])
    }

    /// The map whose results are the constrained expressions.
    pub fn map(self) -> AffineMap {
        self.0.0.0
    }

    /// For each constraint, whether it says `== 0` and not `>= 0`.
    pub fn equalities(self) -> &'static [bool] {
        &self.0.0.1
    }

    pub fn constraints(self) -> impl Iterator<Item = (AffineExpr, bool)> {
        self.map().results().iter().copied().zip(self.equalities().iter().copied())
    }

    pub fn dims(self) -> usize {
        self.map().dims()
    }

    pub fn symbols(self) -> usize {
        self.map().symbols()
    }

    /// `arguments` are the dimensions and then the symbols. `None` if a constraint has no value.
    pub fn contains(self, arguments: &[i64]) -> Option<bool> {
        let values = self.map().evaluate(arguments)?;
        Some(values.into_iter().zip(self.equalities()).all(|(value, &is)| holds(value, is)))
    }

    /// Simplifies each constraint, and drops those that repeat or always hold. If one never holds,
    /// the result is [`Self::empty`].
    pub fn simplify(self) -> Self {
        let mut kept = Vec::new();
        for (expr, is_equality) in self.constraints() {
            let constraint = (expr.simplify(), is_equality);
            match constraint.0.as_constant().map(|value| holds(value, is_equality)) {
                Some(false) => return Self::empty(self.dims(), self.symbols()),
                None if !kept.contains(&constraint) => kept.push(constraint),
                _ => {}
            }
        }
        Self::new(self.dims(), self.symbols(), &kept)
    }
}

fn holds(value: i64, is_equality: bool) -> bool {
    if is_equality { value == 0 } else { value >= 0 }
}
