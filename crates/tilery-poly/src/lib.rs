//! Exact integer sets and maps, dataflow, schedule trees and loop generation.
//!
//! [`Set`] and [`Map`] are built from [`Affine`] conditions or read from [`notation`]. A [`Union`]
//! holds them over different tuples, and a [`Function`] is a map with explicit outputs. [`flow`]
//! finds the sources of reads, and [`ast`] turns a [`schedule`] into loops. An operation gives its
//! exact result or an [`Error`]; [`with_budget`] limits how hard it may try. Values never change,
//! need no context, and are `Send + Sync`.
//!
//! ```
//! use tilery_poly::{Map, Point, Set};
//!
//! let instances: Set = "[n] -> { S[t, i] : 0 <= t, i < n }".parse()?;
//! let writes: Map = "{ S[t, i] -> A[i + t] }".parse()?;
//! let last_writer = writes.intersect_domain(&instances)?.reverse().lexmax_function()?;
//! let cell = Point::new([12]).with_param("n", 10);
//! assert_eq!(last_writer.evaluate(&cell)?, Some(vec![9.into(), 3.into()]));
//! # Ok::<(), tilery_poly::Error>(())
//! ```

#![forbid(unsafe_code)]

pub mod ast;
pub mod calculator;
pub mod flow;
pub mod journal;
pub mod notation;
pub mod schedule;
pub mod scheduler;

mod affine;
mod budget;
mod error;
mod formula;
mod function;
mod int;
mod linear;
mod map;
mod point;
mod program;
mod set;
mod solver;
mod space;
mod union;
mod var;
mod yaml;

pub use affine::{Affine, Condition, Term};
pub use budget::{DEFAULT_BUDGET, with_budget};
pub use dashu_int::IBig;
pub use error::{Error, Result};
pub use function::{Function, FunctionCase};
pub use map::Map;
pub use point::Point;
pub use program::least_solution;
pub use set::{Extremum, Polyhedron, Set};
pub use space::{Dim, Id, Tuple};
pub use union::{Union, UnionFunction, UnionMap, UnionSet};
