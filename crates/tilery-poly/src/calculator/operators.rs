//! What each operator does with each kind of value.

use super::Value::{self, Functions, Maps, Number, Sets, Truth};
use crate::budget::spend_on_rows;
use crate::formula::{Direction, Formula};
use crate::linear::{Linear, Var};
use crate::{Error, Extremum, IBig, Map, Result, Set, Tuple, UnionMap, UnionSet};

pub(super) const PREFIXES: [&str; 25] = [
    "dom",
    "domain",
    "ran",
    "range",
    "deltas",
    "params",
    "lexmin",
    "lexmax",
    "min",
    "max",
    "coalesce",
    "aff",
    "hull",
    "sample",
    "scan",
    "card",
    "empty",
    "complement",
    "disjoint",
    "wrap",
    "unwrap",
    "identity",
    "domain_map",
    "range_map",
    "function",
];

/// The prefixes that mean the same for sets and for maps.
macro_rules! shared_prefix {
    ($word:expr, $union:expr, $kind:ident, $member:ident) => {
        match $word {
            "params" => Some(Sets($union.param_set()?.coalesce()?.into())),
            "lexmin" => Some($kind($union.lexmin()?)),
            "lexmax" => Some($kind($union.lexmax()?)),
            "coalesce" => Some($kind($union.coalesce_slanted()?)),
            "aff" => Some($kind($union.affine_hull()?)),
            "hull" => Some($kind($union.simple_hull()?)),
            "complement" => Some($kind($union.try_map($member::complement)?)),
            "disjoint" => Some($kind($union.try_map($member::make_disjoint)?)),
            "empty" => Some(Truth($union.is_empty()?)),
            _ => None,
        }
    };
}

/// The infix operators that mean the same for two sets and for two maps.
macro_rules! shared_infix {
    ($symbol:expr, $a:expr, $b:expr, $kind:ident) => {
        match $symbol {
            "+" => Some($kind($a.union($b))),
            "-" => Some($kind($a.subtract($b)?)),
            "*" => Some($kind($a.intersect($b)?)),
            "%" => Some($kind($a.gist($b)?)),
            "=" => Some(Truth($a.is_equal($b)?)),
            "!=" => Some(Truth(!$a.is_equal($b)?)),
            "<=" => Some(Truth($a.is_subset($b)?)),
            ">=" => Some(Truth($b.is_subset($a)?)),
            "<" => Some(Truth($a.is_subset($b)? && !$b.is_subset($a)?)),
            ">" => Some(Truth($b.is_subset($a)? && !$a.is_subset($b)?)),
            _ => None,
        }
    };
}

pub(super) fn unary(word: &str, operand: Value) -> Result<Value> {
    for reading in readings(&operand) {
        let result = match &reading {
            Sets(sets) => of_sets(word, sets)?,
            Maps(maps) => of_maps(word, maps)?,
            _ => None,
        };
        if let Some(value) = result {
            return Ok(value);
        }
    }
    Err(Error::Unsuitable(format!("`{word}` does not take {}", operand.kind())))
}

pub(super) fn binary(symbol: &str, left: Value, right: Value) -> Result<Value> {
    for a in readings(&left) {
        for b in readings(&right) {
            if let Some(value) = of_pair(symbol, &a, &b)? {
                return Ok(value);
            }
        }
    }
    let (left, right) = (left.kind(), right.kind());
    Err(Error::Unsuitable(format!("`{symbol}` does not take {left} and {right}")))
}

/// A function is also a map, and `{ }` is both a set and a map.
fn readings(value: &Value) -> Vec<Value> {
    match value {
        Functions(functions) => vec![Maps(functions.to_map())],
        Sets(sets) if sets.iter().len() == 0 => vec![value.clone(), Maps(UnionMap::default())],
        _ => vec![value.clone()],
    }
}

fn of_sets(word: &str, sets: &UnionSet) -> Result<Option<Value>> {
    Ok(Some(match word {
        "sample" => Sets(sample(sets)?),
        "scan" => Sets(sets.try_map(scan)?),
        "card" => Number(count(sets)?),
        "min" | "max" => extremum(word, sets.iter().map(|set| (&set.formula, set.rank())))?,
        "unwrap" => Maps(sets.unwrap()),
        "identity" => Maps(sets.identity()?),
        _ => return Ok(shared_prefix!(word, sets, Sets, Set)),
    }))
}

fn of_maps(word: &str, maps: &UnionMap) -> Result<Option<Value>> {
    Ok(Some(match word {
        "^-1" => Maps(maps.reverse()),
        "dom" | "domain" => Sets(maps.domain()?.coalesce()?),
        "ran" | "range" => Sets(maps.range()?.coalesce()?),
        "deltas" => Sets(maps.deltas()?.coalesce()?),
        "sample" => Maps(sample(&maps.wrap())?.unwrap()),
        "scan" => Maps(maps.wrap().try_map::<_, UnionSet>(scan)?.unwrap()),
        "min" | "max" => extremum(word, maps.iter().map(|map| (&map.formula, map.output.rank())))?,
        "wrap" => Sets(maps.wrap()),
        "domain_map" => Maps(maps.domain_map()),
        "range_map" => Maps(maps.range_map()),
        "function" => Functions(maps.try_map(|map| map.to_function()?.coalesce())?),
        _ => return Ok(shared_prefix!(word, maps, Maps, Map)),
    }))
}

fn of_pair(symbol: &str, left: &Value, right: &Value) -> Result<Option<Value>> {
    if let Some(value) = with_params(symbol, left, right)? {
        return Ok(Some(value));
    }
    Ok(Some(match (symbol, left, right) {
        ("()", Maps(maps), Sets(sets))
        | ("." | "before", Sets(sets), Maps(maps))
        | ("after", Maps(maps), Sets(sets)) => Sets(sets.apply(maps)?.coalesce()?),
        ("." | "before", Maps(first), Maps(next)) | ("after" | "()", Maps(next), Maps(first)) => {
            Maps(first.apply_range(next)?.coalesce()?)
        }
        ("*", Maps(maps), Sets(sets)) => Maps(maps.intersect_domain(sets)?),
        ("-", Maps(maps), Sets(sets)) if sets.iter().len() > 0 => Maps(maps.subtract_domain(sets)?),
        ("%", Maps(maps), Sets(sets)) => Maps(maps.gist(&anywhere(maps)?.intersect_domain(sets)?)?),
        ("->", Sets(a), Sets(b)) => Maps(between(a, b)?),
        ("cross", Sets(a), Sets(b)) => Sets(between(a, b)?.wrap()),
        ("<<" | "<<=" | ">>" | ">>=", Sets(a), Sets(b)) => {
            Maps(ordered(symbol, &a.identity()?, &b.identity()?)?)
        }
        ("<<" | "<<=" | ">>" | ">>=", Maps(a), Maps(b)) => Maps(ordered(symbol, a, b)?),
        (_, Sets(a), Sets(b)) => return Ok(shared_infix!(symbol, a, b, Sets)),
        (_, Maps(a), Maps(b)) => return Ok(shared_infix!(symbol, a, b, Maps)),
        _ => return Ok(None),
    }))
}

/// The operators for which a set of parameter values stands for every point.
fn with_params(symbol: &str, left: &Value, right: &Value) -> Result<Option<Value>> {
    let params = |value: &Value| match value {
        Sets(sets) if sets.iter().len() == 1 => sets.get_params().cloned(),
        _ => None,
    };
    let (other, params) = match (params(left), params(right)) {
        (_, Some(params)) => (left, params),
        (Some(params), None) if symbol == "*" => (right, params),
        _ => return Ok(None),
    };
    Ok(match (symbol, other) {
        ("*", Sets(sets)) => Some(Sets(sets.intersect_params(&params)?)),
        ("*", Maps(maps)) => Some(Maps(maps.intersect_params(&params)?)),
        ("-", Sets(sets)) => Some(Sets(sets.try_map(|set| set.subtract(&params))?)),
        ("%", Sets(sets)) => Some(Sets(sets.gist_params(&params)?)),
        ("%", Maps(maps)) => Some(Maps(maps.gist_params(&params)?)),
        _ => None,
    })
}

/// Every pair with the tuples of one of the maps.
fn anywhere(maps: &UnionMap) -> Result<UnionMap> {
    maps.try_map(|map| Ok(Map::new(map.input.clone(), map.output.clone(), &[])))
}

fn between(inputs: &UnionSet, outputs: &UnionSet) -> Result<UnionMap> {
    let pairs = inputs.iter().flat_map(|input| outputs.iter().map(move |output| (input, output)));
    pairs
        .map(|(input, output)| spend_on_rows(4).and_then(|()| Map::between(input, output)))
        .collect()
}

/// The inputs of `a` to those of `b` whose outputs are in this order.
fn ordered(symbol: &str, a: &UnionMap, b: &UnionMap) -> Result<UnionMap> {
    let order = |tuple: &Tuple| {
        spend_on_rows(tuple.rank() * tuple.rank())?;
        let less = Map::lex_less(tuple.clone());
        let strict = if symbol.starts_with('<') { less } else { less.reverse() };
        Ok(if symbol.ends_with('=') { strict.union(&Map::identity(tuple.clone())) } else { strict })
    };
    a.apply_range(&a.try_map(|map| order(&map.output))?)?.apply_range(&b.reverse())
}

fn sample(sets: &UnionSet) -> Result<UnionSet> {
    for set in sets.iter() {
        if let Some(point) = set.sample()? {
            return Ok(set.singleton(&point)?.into());
        }
    }
    Ok(UnionSet::default())
}

fn scan(set: &Set) -> Result<Set> {
    let mut all = Formula::default();
    for point in set.points()? {
        spend_on_rows(1)?;
        all.pieces.extend(set.singleton(&point)?.formula.pieces);
    }
    Ok(set.with(all))
}

/// The number of points, which must not depend on a parameter.
pub(super) fn count(sets: &UnionSet) -> Result<IBig> {
    let values = sets.param_set()?;
    let is_fixed = |id| {
        let value = || Linear::var(Var::Param(Clone::clone(id)));
        let ends = [Direction::Least, Direction::Greatest]
            .map(|goal| Extremum::of(&values.formula, value(), goal));
        let [least, greatest] = ends;
        let least = least?;
        Ok::<_, Error>(least != Extremum::Unbounded && least == greatest?)
    };
    for id in &sets.param_ids() {
        if !is_fixed(id)? {
            let advice =
                format!("parameter `{id}` needs one value, as in `S * [{id}] -> {{ : {id} = 8 }}`");
            return Err(Error::Unsuitable(advice));
        }
    }
    sets.iter().map(Set::count).sum()
}

/// The least or greatest first output, over formulas that are given with their number of outputs.
fn extremum<'a>(word: &str, members: impl Iterator<Item = (&'a Formula, usize)>) -> Result<Value> {
    let mut all = Formula::default();
    for (formula, rank) in members {
        if rank != 1 {
            return Err(Error::WrongRank { expected: 1, found: rank });
        }
        all.pieces.extend_from_slice(&formula.pieces);
    }
    let goal = if word == "max" { Direction::Greatest } else { Direction::Least };
    Ok(Value::from_extremum(Extremum::of(&all, Linear::var(Var::Out(0)), goal)?, word == "max"))
}
