//! isl's text notation for sets, maps, functions and their unions, as their `FromStr` and `Display`.
//!
//! ```
//! use tilery_poly::{Map, Set};
//!
//! let even: Set = "[n] -> { S[i] : exists k : i = 2k and 0 <= i < n }".parse()?;
//! let halve: Map = "{ S[i] -> T[floor(i/2)] }".parse()?;
//! assert_eq!(even.apply(&halve)?.to_string(), "[n] -> { T[i0] : i0 >= 0 and 2i0 < n }");
//! # Ok::<(), tilery_poly::Error>(())
//! ```
//!
//! | Part | Forms |
//! |---|---|
//! | object | `[n, m = 0:9] -> { entry; entry }`, where the parameters are optional |
//! | entry | `tuple`, `tuple -> tuple` or nothing, then optionally `: formula` |
//! | tuple | `S[i, j]`, `[i + 1, j = 2i, 0:9, 1:, *]`, `[S[i] -> A[j]]` |
//! | formula | `0 <= i, j < n`, `=`, `!=`, `i, j << a, b`, `true`, `false`, `not`, `and`, `or`, `implies`, `exists a, b : formula` |
//! | expression | `+`, `-`, `2i`, `2*i`, `i/2`, `i mod 2`, `i // 2`, `floor`, `ceil`, `floord`, `ceild`, `min`, `max`, `2^64`, `(i < 0 ? -i : i)`, `(i : i > 0; 0 : i <= 0)` |
//!
//! `!`, `&&`, `||`, `/\`, `\/`, `%` and `[i/2]` for a floor are read too, and `#` starts a comment.
//! A coefficient binds less tightly than `mod` and `//`: `3i mod 4` is `3 * (i mod 4)`.
//! Integers have any size. Beyond isl, a name that is not an identifier goes in double quotes.
//!
//! Source: the isl manual, "Input and Output".

mod expression;
mod formula;
mod lexer;
mod object;
mod parser;
mod print;

use std::str::FromStr;

use crate::budget::metered;
use crate::linear::{Linear, Var};
use crate::{Error, Function, Id, Map, Result, Set, Tuple, UnionFunction, UnionMap, UnionSet};
pub(crate) use lexer::{Position, Token};
pub(crate) use object::Entry;
pub(crate) use parser::Parser;

/// How deep brackets, negations and quantifiers may nest.
pub const NESTING_LIMIT: usize = 64;

/// How many parameters an object may have, and how many other variables an entry.
pub const VARIABLE_LIMIT: usize = 1000;

/// How many terms a dividend may have, with those inside its own divisions.
pub const DIVIDEND_LIMIT: usize = 256;

/// A list of functions with one output each, as in the band of a schedule tree:
/// `[n] -> L[{ S[i] -> [(i)]; T[] -> [(n)] }, { S[i] -> [(0)]; T[] -> [(1)] }]`.
#[derive(Clone, Debug, Default)]
pub struct FunctionList {
    pub name: Option<Id>,
    pub members: Vec<UnionFunction>,
}

impl FromStr for FunctionList {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        read(text, Parser::function_list)
    }
}

impl FromStr for UnionSet {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        entries(text)?.into_iter().map(Entry::into_set).collect()
    }
}

impl FromStr for UnionMap {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        entries(text)?.into_iter().map(Entry::into_map).collect()
    }
}

impl FromStr for UnionFunction {
    type Err = Error;

    /// `[n] -> { [(n)] }`, which has no input, is read as a function of `[]`.
    fn from_str(text: &str) -> Result<Self> {
        entries(text)?.into_iter().map(Entry::into_graph).collect::<UnionMap>().to_function()
    }
}

impl FromStr for Function {
    type Err = Error;

    /// `[n] -> { [(n)] }`, which has no input, is read as a function of `[]`.
    fn from_str(text: &str) -> Result<Self> {
        let advice = "an empty function needs its tuples, as in `{ [i] -> [0] : false }`";
        only_entry(text)?.ok_or_else(|| Position::START.error(advice))?.into_graph().to_function()
    }
}

impl FromStr for Set {
    type Err = Error;

    /// `{ }` is the empty parameter set.
    fn from_str(text: &str) -> Result<Self> {
        only_entry(text)?.map_or(Ok(Self::no_params()), Entry::into_set)
    }
}

impl FromStr for Map {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let advice = "an empty map needs its tuples, as in `{ [i] -> [j] : false }`";
        only_entry(text)?.ok_or_else(|| Position::START.error(advice))?.into_map()
    }
}

/// Applies a rule to the whole of a text.
pub(crate) fn read<T>(text: &str, rule: impl FnOnce(&mut Parser) -> Result<T>) -> Result<T> {
    metered(|| {
        let mut parser = Parser::new(text)?;
        let value = rule(&mut parser)?;
        parser.end().map(|()| value)
    })
}

fn entries(text: &str) -> Result<Vec<Entry>> {
    read(text, Parser::object)
}

fn only_entry(text: &str) -> Result<Option<Entry>> {
    let mut entries = entries(text)?;
    match entries.get(1) {
        Some(other) => {
            Err(other.position.error("these tuples differ from those of the first entry"))
        }
        None => Ok(entries.pop()),
    }
}

impl Entry {
    pub fn into_set(mut self) -> Result<Set> {
        if self.tuples.len() > 1 {
            return Err(self.position.error("expected a set, found a map"));
        }
        Ok(Set { tuple: self.tuples.pop(), formula: self.formula })
    }

    /// A map, where a set stands for a map from `[]`.
    fn into_graph(mut self) -> Map {
        let mut last_tuple = || self.tuples.pop().unwrap_or_else(|| Tuple::anonymous(0));
        let (output, input) = (last_tuple(), last_tuple());
        Map::from_wrapped(input, output, &self.formula)
    }

    pub fn into_map(self) -> Result<Map> {
        let Ok([input, output]) = <[_; 2]>::try_from(self.tuples) else {
            return Err(self.position.error("expected a map, found a set"));
        };
        Ok(Map::from_wrapped(input, output, &self.formula))
    }
}

/// While an entry is read, its dimensions and then its quantified variables are all outputs.
fn variable(index: usize) -> Linear {
    Linear::var(Var::Out(index))
}
