//! Functions that make or use up iterators: built-in ones, and those of `itertools` and `functools`.

use std::rc::Rc;

use ruff_python_ast::{CmpOp, Operator};

use super::{Call, Entry};
use crate::python::stop::{TYPE_ERROR, VALUE_ERROR};
use crate::python::value::{Lazy, Range, RecordKind, SequenceKind};
use crate::python::walk::Arguments;
use crate::python::{MAX_LOOP_DEPTH, Result, Tracer, Value};

pub(super) const FUNCTIONS: &[Entry] = &[
    ("builtins.enumerate", enumerate),
    ("builtins.map", map),
    ("builtins.reversed", reversed),
    ("builtins.sorted", |t, call| {
        sort(t, &call).and_then(|all| t.sequence(SequenceKind::List, all))
    }),
    ("builtins.zip", zip),
    ("functools.partial", partial),
    ("functools.reduce", reduce),
    ("itertools.chain", |t, call| iterator(t, Lazy::Chain, call.positional(t)?.to_vec())),
    ("itertools.combinations", combinations),
    ("itertools.pairwise", |t, call| iterator(t, Lazy::Pairs, vec![call.only(t)?])),
    ("itertools.product", product),
    ("numpy.ndindex", indices),
];

/// An iterator over `parts`, which raises here if one of them cannot be iterated over.
fn iterator(t: &mut Tracer, lazy: Lazy, parts: Vec<Value>) -> Result<Value> {
    let iterator = Value::lazy(lazy, parts);
    t.check_size(&iterator)?;
    t.length(&iterator).map(|_| iterator)
}

fn enumerate(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([iterable], [start]) = call.bind(t, ["iterable"], ["start"])?;
    let start = if start == Value::None { 0.into() } else { t.index(&start)? };
    let start = t.integer(start);
    iterator(t, Lazy::Enumerate, vec![start, iterable])
}

fn map(t: &mut Tracer, call: Call) -> Result<Value> {
    match call.positional(t)? {
        parts @ [_, _, ..] => iterator(t, Lazy::Map, parts.to_vec()),
        _ => Err(t.raise(TYPE_ERROR, "map() must have at least two arguments")),
    }
}

fn reversed(t: &mut Tracer, call: Call) -> Result<Value> {
    match call.only(t)? {
        Value::Range(range) => {
            let (start, count) = (range.item(range.count.clone() - 1), range.count.clone());
            Ok(Value::Range(Rc::new(Range { start, step: -range.step, count })))
        }
        other if other.is_iterator() => Err(t.raise(TYPE_ERROR, "an iterator is not reversible")),
        other => iterator(t, Lazy::Reversed, vec![other]),
    }
}

fn zip(t: &mut Tracer, mut call: Call) -> Result<Value> {
    let strict = call.arguments.keywords.pop_if(|(name, _)| name == "strict");
    let strict = strict.map_or(Ok(false), |(_, value)| t.truth(&value))?;
    match call.positional(t)? {
        [] => t.sequence(SequenceKind::Iterator, Vec::new()),
        columns => iterator(t, if strict { Lazy::StrictZip } else { Lazy::Zip }, columns.to_vec()),
    }
}

/// The items of `sorted` or `list.sort`, by a stable binary insertion.
pub(super) fn sort(t: &mut Tracer, call: &Call) -> Result<Vec<Value>> {
    let ([iterable], [key, reverse]) = call.bind(t, ["iterable"], ["key", "reverse"])?;
    let precedes = if t.truth(&reverse)? { CmpOp::Gt } else { CmpOp::Lt };
    let mut sorted: Vec<(Value, Value)> = Vec::new();
    for item in t.items(&iterable)? {
        let key = match key {
            Value::None => item.clone(),
            _ => t.call(&key, Arguments::of([item.clone()]))?,
        };
        if matches!(key, Value::Number(_)) && !t.values_equal(&key, &key)? {
            return Err(t.refuse("cannot sort NaN", "leave it out"));
        }
        let (mut low, mut high) = (0, sorted.len());
        while low < high {
            let middle = low.midpoint(high);
            let is_before = t.compares(precedes, &key, &sorted[middle].0)?;
            (low, high) = if is_before { (low, middle) } else { (middle + 1, high) };
        }
        sorted.insert(low, (key, item));
    }
    Ok(sorted.into_iter().map(|(_, item)| item).collect())
}

fn partial(t: &mut Tracer, call: Call) -> Result<Value> {
    if call.arguments.positional.is_empty() {
        return Err(call.refuse(t, "function, *args, **keywords"));
    }
    let (keys, values): (_, Vec<_>) = call.arguments.named_entries().unzip();
    let items = [call.arguments.positional, values].concat();
    let partial = Value::record(RecordKind::Partial, keys, items);
    t.check_contents(&partial).map(|()| partial)
}

fn reduce(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([function, iterable], [_]) = call.bind(t, ["function", "iterable"], ["initial"])?;
    let initial = call.positional(t)?.get(2).cloned();
    let mut items = initial.into_iter().chain(t.items(&iterable)?);
    let message = "reduce() of empty iterable with no initial value";
    let first = items.next().ok_or_else(|| t.raise(TYPE_ERROR, message))?;
    t.without_writes(|t| {
        items.try_fold(first, |so_far, item| t.call(&function, Arguments::of([so_far, item])))
    })
}

fn count(t: &mut Tracer, value: &Value) -> Result<usize> {
    let count = t.index(value)?;
    let count = usize::try_from(t.pin(&count, "this count")?);
    let count = count.map_err(|_| t.raise(VALUE_ERROR, "the count is negative"))?;
    t.check_length(count).map(|()| count)
}

/// One that a `for` statement can run as nested loops.
fn product_of_ranges(pools: &[Value], repeat: usize) -> Option<Value> {
    let count = pools.len() * repeat;
    let are_ranges = pools.iter().all(|pool| matches!(pool, Value::Range(_)));
    let parts = pools.iter().cycle().take(count).cloned();
    (are_ranges && (1..=MAX_LOOP_DEPTH).contains(&count))
        .then(|| Value::lazy(Lazy::Product, parts.collect()))
}

fn indices(t: &mut Tracer, call: Call) -> Result<Value> {
    let shape = match call.positional(t)? {
        [shape] if shape.is_sequence(SequenceKind::Tuple) => shape.elements(),
        extents => extents,
    };
    let mut ranges = Vec::new();
    for extent in shape {
        let length = t.index(extent)?;
        if t.decide(length.below(0), "the sign of this length")? {
            return Err(t.raise(VALUE_ERROR, "negative dimensions are not allowed"));
        }
        ranges.push(t.call_named("builtins.range", [extent.clone()])?);
    }
    t.call_named("itertools.product", ranges)
}

fn product(t: &mut Tracer, mut call: Call) -> Result<Value> {
    let repeat = call.arguments.keywords.pop_if(|(name, _)| name == "repeat");
    let repeat = repeat.map_or(Ok(1), |(_, value)| count(t, &value))?;
    if let Some(product) = product_of_ranges(call.positional(t)?, repeat) {
        return Ok(product);
    }
    let pools = call.positional(t)?.iter().map(|pool| t.items(pool)).collect::<Result<Vec<_>>>()?;
    let mut rows = vec![Value::tuple(Vec::new())];
    for pool in pools.iter().cycle().take(pools.len() * repeat) {
        t.check_length(rows.len() * pool.len())?;
        let pairs = rows.iter().flat_map(|row| pool.iter().map(move |item| (row, item)));
        let longer = pairs.map(|(row, item)| {
            t.binary_operator(Operator::Add, row.clone(), Value::tuple(vec![item.clone()]))
        });
        rows = longer.collect::<Result<_>>()?;
    }
    t.sequence(SequenceKind::Iterator, rows)
}

fn combinations(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([iterable, size], []) = call.bind(t, ["iterable", "r"], [])?;
    let (pool, size) = (t.items(&iterable)?, count(t, &size)?);
    let mut picks = vec![Vec::new()];
    for left in (0..size).rev() {
        let mut longer = Vec::new();
        for pick in &picks {
            let next = pick.last().map_or(0, |last| last + 1)..pool.len().saturating_sub(left);
            t.check_length((longer.len() + next.len()) * (pick.len() / 16 + 1))?;
            longer.extend(next.map(|at| [&pick[..], &[at]].concat()));
        }
        picks = longer;
    }
    let row = |pick: &Vec<usize>| Value::tuple(pick.iter().map(|&at| pool[at].clone()).collect());
    t.sequence(SequenceKind::Iterator, picks.iter().map(row).collect())
}
