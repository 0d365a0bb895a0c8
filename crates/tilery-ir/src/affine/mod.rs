//! Affine expressions and maps, uniqued for the whole process.
//!
//! A handle is one pointer, and two handles are equal exactly when their trees are. Expressions
//! stand for unbounded integers: a simplification whose constants would overflow is not made.

mod expr;
mod map;
mod simplify;
mod unique;

pub use expr::{AffineExpr, AffineKind, AffineOperator};
pub use map::AffineMap;
