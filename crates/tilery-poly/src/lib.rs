//! Exact integer sets and maps, dataflow, schedule trees and loop generation.

#![forbid(unsafe_code)]

mod affine;

pub use affine::{Affine, Condition, Term};
