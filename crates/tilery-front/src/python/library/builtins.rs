//! Python's built-in functions.

use std::rc::Rc;

use ruff_python_ast::{CmpOp, Operator};
use tilery_program::{BinaryOp, DType, Expr, UnaryOp};

use super::{Call, Entry};
use crate::python::lower::Ufunc;
use crate::python::stop::{TYPE_ERROR, VALUE_ERROR};
use crate::python::value::{Number, SequenceKind};
use crate::python::walk::Arguments;
use crate::python::{Result, Tracer, Value};
use crate::text::Conversion;

pub(super) const FUNCTIONS: &[Entry] = &[
    ("builtins.abs", |t, call| t.arithmetic(Ufunc::Unary(UnaryOp::Abs), &[call.only(t)?])),
    ("builtins.all", |t, call| search(t, &call, false)),
    ("builtins.any", |t, call| search(t, &call, true)),
    ("builtins.bool", boolean),
    ("builtins.float", float),
    ("builtins.int", |t, call| Ok(t.truncate(number(t, &call)?)?.into())),
    ("builtins.len", len),
    ("builtins.list", |t, call| collect(t, &call, SequenceKind::List)),
    ("builtins.max", |t, call| extreme(t, call, CmpOp::Gt)),
    ("builtins.min", |t, call| extreme(t, call, CmpOp::Lt)),
    ("builtins.print", |t, call| t.print(call.arguments)),
    ("builtins.range", range),
    ("builtins.repr", |t, call| t.as_string(&[call.only(t)?], Conversion::Repr)),
    ("builtins.slice", slice),
    ("builtins.str", |t, call| t.as_string(&[call.only(t)?], Conversion::Str)),
    ("builtins.str.format", |t, call| t.str_format(call.arguments)),
    ("builtins.sum", sum),
    ("builtins.tuple", |t, call| collect(t, &call, SequenceKind::Tuple)),
];

pub(super) fn number(t: &Tracer, call: &Call) -> Result<Number> {
    match call.only(t)? {
        Value::Number(number) => Ok(number),
        other => Err(t.refuse_value(&other, "as a number")),
    }
}

fn float(t: &mut Tracer, call: Call) -> Result<Value> {
    if let Value::Str(text) = call.only(t)?
        && let Ok(value) = text.parse::<f64>()
    {
        return Ok(t.literal(value).into());
    }
    let x = number(t, &call)?;
    let x = t.real_number(x)?;
    Ok(Number { expr: t.cast(x, DType::F64), weak: true }.into())
}

fn boolean(t: &mut Tracer, call: Call) -> Result<Value> {
    let expr = match call.only(t)? {
        Value::Number(x) => t.cast(x.expr, DType::Bool),
        other => t.truth(&other).map(|truth| t.constant(truth))?,
    };
    Ok(Number { expr, weak: true }.into())
}

fn len(t: &mut Tracer, call: Call) -> Result<Value> {
    let value = call.only(t)?;
    if let Some(at) = value.history() {
        return t.history_length(&value, at);
    }
    if value.is_iterator() {
        return Err(t.raise(TYPE_ERROR, "an iterator has no len()"));
    }
    if let Some(length) = t.special_method("__len__", std::slice::from_ref(&value))? {
        return Ok(length);
    }
    t.length(&value).map(|length| t.integer(length))
}

fn range(t: &mut Tracer, call: Call) -> Result<Value> {
    let [zero, one] = [0, 1].map(|value| t.integer(value.into()));
    match call.positional(t)? {
        [stop] => t.range(&zero, stop, &one),
        [start, stop] => t.range(start, stop, &one),
        [start, stop, step] => t.range(start, stop, step),
        _ => Err(t.raise(TYPE_ERROR, "range expected 1 to 3 arguments")),
    }
}

fn slice(t: &mut Tracer, call: Call) -> Result<Value> {
    let parts = match call.positional(t)? {
        [stop] => [&Value::None, stop, &Value::None],
        [start, stop] => [start, stop, &Value::None],
        [start, stop, step] => [start, stop, step],
        _ => return Err(t.raise(TYPE_ERROR, "slice expected 1 to 3 arguments")),
    };
    t.sequence(SequenceKind::Tuple, parts.map(Value::clone).to_vec())?;
    Ok(Value::Slice(Rc::new(parts.map(Value::clone))))
}

fn collect(t: &mut Tracer, call: &Call, kind: SequenceKind) -> Result<Value> {
    let items = if call.positional(t)?.is_empty() { Vec::new() } else { t.items(&call.only(t)?)? };
    t.sequence(kind, items)
}

/// `any`, which looks for a true item, or `all`, which looks for a false one.
fn search(t: &mut Tracer, call: &Call, wanted: bool) -> Result<Value> {
    let iterable = call.only(t)?;
    // Python may stop before the item that fails.
    let is_lazy = matches!(iterable, Value::Record(_));
    let items = t.items(&iterable).map_err(|stop| if is_lazy { stop.doubted() } else { stop })?;
    t.search(&items, wanted, &Tracer::verdict).map(|verdict| t.boolean(verdict))
}

fn sum(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([iterable], [start]) = call.bind(t, ["iterable"], ["start"])?;
    let start = if start == Value::None { t.integer(0.into()) } else { start };
    let terms = [vec![start], t.items(&iterable)?].concat();
    let python_numbers = terms.iter().map_while(|term| match term {
        Value::Number(x) if x.weak => Some(t.dtype(*x)),
        _ => None,
    });
    let floats = python_numbers.skip_while(|dtype| !dtype.is_float()).count();
    if floats > 2 && !t.outside.environment.sums_in_order() {
        let message = "how `sum` rounds Python floats depends on the version of Python";
        return Err(t.refuse(message, "add them with `+`"));
    }
    let add = |total, term: &Value| t.binary_operator(Operator::Add, total, term.clone());
    terms[1..].iter().try_fold(terms[0].clone(), add)
}

/// `min` or `max`: an item replaces the best so far only if it `beats` it.
fn extreme(t: &mut Tracer, mut call: Call, beats: CmpOp) -> Result<Value> {
    let [key, default] = ["key", "default"].map(|wanted| {
        let keywords = &mut call.arguments.keywords;
        keywords.iter().position(|(name, _)| name == wanted).map(|at| keywords.remove(at).1)
    });
    let items = match call.positional(t)? {
        [iterable] => t.items(iterable)?,
        several if default.is_none() && !several.is_empty() => several.to_vec(),
        _ => return Err(call.refuse(t, "iterable, key, default")),
    };
    let Some((first, rest)) = items.split_first() else {
        let message = "cannot take the extreme of an empty sequence";
        return default.ok_or_else(|| t.raise(VALUE_ERROR, message));
    };
    let Some(key) = key.filter(|key| *key != Value::None) else {
        return rest.iter().try_fold(first.clone(), |best, item| better(t, item, &best, beats));
    };
    let mut best = Value::tuple(vec![t.call(&key, Arguments::of([first.clone()]))?, first.clone()]);
    for item in rest {
        let rival = Value::tuple(vec![t.call(&key, Arguments::of([item.clone()]))?, item.clone()]);
        let wins = t.comparison(beats, &rival.elements()[0], &best.elements()[0])?;
        let verdict = t.verdict(&wins)?;
        best = t.either(verdict, &mut |_, wins| Ok(if wins { &rival } else { &best }.clone()))?;
    }
    Ok(best.elements()[1].clone())
}

fn better(t: &mut Tracer, item: &Value, best: &Value, beats: CmpOp) -> Result<Value> {
    let wins = t.comparison(beats, item, best)?;
    let (Value::Number(a), Value::Number(b), Value::Number(test)) = (item, best, &wins) else {
        return Ok(if t.truth(&wins)? { item } else { best }.clone());
    };
    let dtype = t.dtype(*a);
    // The winner keeps its own type.
    if (dtype, a.weak) != (t.dtype(*b), b.weak) {
        let verdict = t.verdict(&wins)?;
        return t.either(verdict, &mut |_, wins| Ok(if wins { item } else { best }.clone()));
    }
    if let (Some(x), Some(y)) = (t.as_index(a.expr), t.as_index(b.expr)) {
        let sign = if beats == CmpOp::Gt { 1 } else { -1 };
        let (x, y) = (x * sign, y * sign);
        match t.at_least(x.clone(), y.clone(), "the extreme") {
            Ok(winner) => return Ok(Number { expr: t.index_expr(winner * sign), ..*a }.into()),
            // A subscript that is clamped at the edges is then a constant offset.
            Err(stop) if t.prefers_split(&x.at_least(y)) => return Err(stop),
            Err(_) => {}
        }
    }
    let expr = match (dtype, beats) {
        (DType::I64, CmpOp::Gt) => Expr::Binary(BinaryOp::Maximum, [a.expr, b.expr]),
        (DType::I64, _) => Expr::Binary(BinaryOp::Minimum, [a.expr, b.expr]),
        _ => Expr::Select([test.expr, a.expr, b.expr]),
    };
    Ok(Number { expr: t.add(expr, dtype), ..*a }.into())
}
