//! Exact integer sets and maps, dataflow, schedule trees and loop generation.

#![forbid(unsafe_code)]

pub mod ast;
pub mod flow;
pub mod notation;
pub mod schedule;

mod affine;
mod budget;
mod error;
mod formula;
mod int;
mod linear;
mod map;
mod set;
mod solver;
mod space;

pub use affine::{Affine, Condition, Term};
pub use budget::{DEFAULT_BUDGET, with_budget};
pub use error::{Error, Result};
pub use map::Map;
pub use set::{Extremum, Set};
pub use space::{Dim, Id, Tuple};
