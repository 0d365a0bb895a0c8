//! A calculator for sets and maps, in the manner of barvinok's `iscc`.
//!
//! ```
//! use tilery_poly::calculator::evaluate;
//!
//! let script = "S := [n] -> { [i] : 0 <= i < n }; next := { [i] -> [i + 1] }; next(S) - S; S <= S";
//! let results: Vec<_> = evaluate(script)?.iter().map(|value| value.to_string()).collect();
//! assert_eq!(results, ["[n] -> { [i0] : n >= 1 and i0 = n }", "True"]);
//! # Ok::<(), tilery_poly::Error>(())
//! ```
//!
//! Statements are separated by `;`. `name := expression` gives a name to a value, and any other
//! expression is a result. [`OPERATORS`] lists what an expression may use.

mod grammar;
mod operators;
mod picture;

use std::fmt;

pub use picture::{POINT_LIMIT, svg};

use crate::notation::read;
use crate::{Extremum, IBig, Result, UnionFunction, UnionMap, UnionSet};

/// A summary for users. Operators that bind more tightly come first.
pub const OPERATORS: &str = "\
  M(S)  M^-1                 The image of a set, and the inverse of a map
  dom  ran  deltas  params   The inputs, outputs, differences and parameter values
  lexmin  lexmax             The first and last point, or output, for each parameter value
  min  max                   The extreme of a set of one dimension, or of a map's one output
  coalesce  aff  hull        Fewer pieces; the affine hull; the simple hull
  sample  scan  card  empty  One point; every point; their number; whether there is none
  complement  disjoint       The other points of the same tuples; pieces that do not overlap
  wrap  unwrap  identity     A map as a set of pairs; the reverse; each point to itself
  domain_map  range_map      Each pair to its input, or to its output
  function                   A map with one output for each input, as explicit expressions
  A * B                      Intersection; a map restricted to inputs; either to parameter values
  A % B                      The gist of A in the context B
  A . B  B after A           A and then B; `before` is the same as `.`
  A cross B                  The pairs of a point of A and a point of B
  A + B  A - B               Union and difference; a map without some inputs
  S -> T                     Every point of S to every point of T
  A << B  <<=  >>  >>=       The same in lexicographic order, of points or of maps' outputs
  A = B  !=  <=  <  >=  >    Equality and inclusion";

/// What an expression gives.
#[derive(Clone, Debug)]
pub enum Value {
    Sets(UnionSet),
    Maps(UnionMap),
    Functions(UnionFunction),
    Truth(bool),
    Number(IBig),
    /// An optimum that does not exist: over no points, or without a bound.
    NoOptimum {
        is_empty: bool,
        is_maximum: bool,
    },
}

/// The results of a script, in order. An error gives the position of the operator that met it.
pub fn evaluate(script: &str) -> Result<Vec<Value>> {
    read(script, grammar::script)
}

impl Value {
    fn from_extremum(extremum: Extremum<IBig>, is_maximum: bool) -> Self {
        match extremum {
            Extremum::Finite(value) => Self::Number(value),
            other => Self::NoOptimum { is_empty: other == Extremum::Empty, is_maximum },
        }
    }

    fn kind(&self) -> &'static str {
        match self {
            Self::Sets(_) => "a set",
            Self::Maps(_) | Self::Functions(_) => "a map",
            Self::Truth(_) => "a truth value",
            Self::Number(_) | Self::NoOptimum { .. } => "a number",
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sets(sets) => sets.fmt(f),
            Self::Maps(maps) => maps.fmt(f),
            Self::Functions(functions) => functions.fmt(f),
            Self::Truth(truth) => f.write_str(if *truth { "True" } else { "False" }),
            Self::Number(number) => number.fmt(f),
            Self::NoOptimum { is_empty: true, .. } => f.write_str("NaN"),
            Self::NoOptimum { is_maximum, .. } => {
                f.write_str(if *is_maximum { "infty" } else { "-infty" })
            }
        }
    }
}
