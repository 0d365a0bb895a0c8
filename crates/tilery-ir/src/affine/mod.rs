//! Affine expressions, maps and integer sets.
//!
//! They are uniqued in one context, which all threads share and which lasts as long as the process.
//! So a handle is one pointer with no lifetime, and two handles are equal exactly when their trees
//! are. Expressions stand for unbounded integers: a simplification whose constants would overflow
//! is not made.

mod expr;
mod facts;
mod flatten;
mod map;
mod parse;
mod print;
mod set;
mod simplify;
mod unique;

pub use expr::{AffineExpr, AffineKind, AffineOperator};
pub use map::AffineMap;
pub use parse::AffineSyntaxError;
pub use set::IntegerSet;
