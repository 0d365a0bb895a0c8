//! Affine maps.

use std::fmt;

use super::expr::{AffineExpr, AffineKind};
use super::unique::{Unique, Uniquer};

#[derive(PartialEq, Eq, Hash)]
struct Storage {
    dims: usize,
    symbols: usize,
    results: Vec<AffineExpr>,
}

/// A uniqued map such as `(d0, d1)[s0] -> (d0 + s0, d1)`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct AffineMap(Unique<Storage>);

static MAPS: Uniquer<Storage> = Uniquer::new();

impl AffineMap {
    /// # Panics
    /// If a result names a dimension or symbol that the map does not have.
    pub fn new(dims: usize, symbols: usize, results: &[AffineExpr]) -> Self {
        for result in results {
            result.walk(&mut |expr| match expr.kind() {
                AffineKind::Dim(position) => assert!(position < dims, "the map has no {expr}"),
                AffineKind::Symbol(position) => {
                    assert!(position < symbols, "the map has no {expr}")
                }
                AffineKind::Constant(_) | AffineKind::Binary(..) => {}
            });
        }
        Self(MAPS.get(Storage { dims, symbols, results: results.to_vec() }))
    }

    /// The map that picks `axis` out of `dims` dimensions.
    pub fn projection(dims: usize, axis: usize) -> Self {
        Self::new(dims, 0, &[AffineExpr::dim(axis)])
    }

    /// The inverse of [`Self::projection`].
    pub fn projected_axis(self) -> Option<usize> {
        let &[only] = self.results() else { return None };
        if let AffineKind::Dim(axis) = only.kind() { Some(axis) } else { None }
    }

    pub fn dims(self) -> usize {
        self.0.0.dims
    }

    pub fn symbols(self) -> usize {
        self.0.0.symbols
    }

    pub fn results(self) -> &'static [AffineExpr] {
        &self.0.0.results
    }

    /// The results for `arguments`, which are the dimensions and then the symbols.
    pub fn evaluate(self, arguments: &[i64]) -> Option<Vec<i64>> {
        let (dims, symbols) = arguments.split_at_checked(self.dims())?;
        self.results().iter().map(|result| result.evaluate(dims, symbols)).collect()
    }
}

impl fmt::Display for AffineMap {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "({})", crate::print::list((0..self.dims()).map(AffineExpr::dim)))?;
        if self.symbols() > 0 {
            write!(f, "[{}]", crate::print::list((0..self.symbols()).map(AffineExpr::symbol)))?;
        }
        write!(f, " -> ({})", crate::print::list(self.results()))
    }
}

impl fmt::Debug for AffineMap {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
