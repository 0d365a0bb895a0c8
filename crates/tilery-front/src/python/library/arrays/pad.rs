//! `np.pad`, as copies of slices of the array into a larger one.

use ruff_python_ast::Operator;
use tilery_program::Index;

use crate::python::library::{Call, Entry};
use crate::python::stop::TYPE_ERROR;
use crate::python::value::View;
use crate::python::{Result, Tracer, Value};

pub const FUNCTIONS: &[Entry] = &[("numpy.pad", pad)];

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Edge,
    Wrap,
    Reflect,
    Symmetric,
}

/// `count` cells of the padded axis from `to` on, which are the array's from `from` on.
struct Piece {
    to: Index,
    from: Index,
    step: i64,
    count: Index,
}

fn pad(t: &mut Tracer, call: Call) -> Result<Value> {
    let optional = ["mode", "constant_values", "reflect_type"];
    let ([source, widths], [mode, values, reflection]) =
        call.bind_named(t, ["array", "pad_width"], optional, 3)?;
    let source = t.array_from(&source)?;
    let widths = pairs(t, &widths, source.rank())?;
    let widths = widths.iter().map(|[a, b]| Ok([width(t, a)?, width(t, b)?]));
    let widths = widths.collect::<Result<Vec<_>>>()?;
    let mode = read_mode(t, &mode, &values, &reflection)?;
    let shape =
        source.shape().into_iter().zip(&widths).map(|(n, [before, after])| n + before + after);
    let mut order = t.order(&source);
    if !order.iter().rev().is_sorted() {
        order.sort();
    }
    let padded = t.temporary(t.cell_type(&source), shape.collect(), order)?;
    let Some(mode) = mode else {
        return fill_with_constants(t, &padded, &source, &widths, &values).map(|()| padded.into());
    };
    // Each axis is extended from the cells that the earlier ones have filled, corners included.
    let centre = |view: View, axis: usize| view.part(axis, &widths[axis][0], source.extent(axis));
    let filled_after = |axes: usize| (axes..source.rank()).fold(padded.clone(), centre);
    t.copy(&filled_after(0), &source)?;
    for (axis, widths) in widths.iter().enumerate() {
        let (known, wider) = (filled_after(axis), filled_after(axis + 1));
        let sides = pieces(t, mode, &source.extent(axis), widths)?;
        for (pieces, edge) in sides.into_iter().zip([0.into(), source.extent(axis) - 1]) {
            let is_odd = reflection == Value::Str("odd".into())
                && !t.are_equal(&source.extent(axis), &1.into())?;
            if is_odd && pieces.len() > 1 {
                let advice = "pad again, by less than the array's length each time";
                return Err(t.refuse("an odd reflection cannot be wider than the array", advice));
            }
            let pivot = is_odd.then(|| known.part(axis, edge, 1));
            for Piece { to, from, step, count } in pieces {
                let step = if count.as_constant() == Some(1) { 1 } else { step };
                let (to, from) =
                    (wider.part(axis, to, &count), known.stepped(axis, from, step, count));
                extend(t, &to, from, pivot.clone())?;
            }
        }
    }
    Ok(padded.into())
}

/// Copies some cells. An odd reflection also turns their values about those of `pivot`.
fn extend(t: &mut Tracer, to: &View, from: View, pivot: Option<View>) -> Result<()> {
    let Some(pivot) = pivot else { return t.copy(to, &from) };
    let two = t.integer(2.into());
    let doubled = t.operate(&two, Operator::Mult, &pivot.into())?;
    let turned = t.operate(&doubled, Operator::Sub, &from.into())?;
    t.assign(to, &turned)
}

/// `None` for constants.
fn read_mode(t: &Tracer, mode: &Value, values: &Value, reflection: &Value) -> Result<Option<Mode>> {
    let advice = "use \"constant\", \"edge\", \"wrap\", \"reflect\" or \"symmetric\"";
    let name = match mode {
        Value::None => "constant",
        Value::Str(name) => name,
        _ => "empty",
    };
    let mode = match name {
        "constant" => None,
        "edge" => Some(Mode::Edge),
        "wrap" => Some(Mode::Wrap),
        "reflect" => Some(Mode::Reflect),
        "symmetric" => Some(Mode::Symmetric),
        "empty" | "linear_ramp" | "maximum" | "mean" | "median" | "minimum" => {
            return Err(t.refuse("this mode of padding is not supported", advice));
        }
        _ => return Err(t.value_error(format!("mode '{name}' is not supported"))),
    };
    let reflects = matches!(mode, Some(Mode::Reflect | Mode::Symmetric));
    if *values != Value::None && mode.is_some() || *reflection != Value::None && !reflects {
        return Err(t.value_error(format!("unsupported keyword arguments for mode '{name}'")));
    }
    Ok(mode)
}

/// A number, a pair or a pair for each axis, broadcast to a pair for each axis.
fn pairs(t: &mut Tracer, value: &Value, rank: usize) -> Result<Vec<[Value; 2]>> {
    let mut rows = t.one_or_more(value)?;
    if rows.iter().all(|row| matches!(row, Value::Number(_))) {
        rows = vec![Value::tuple(rows)];
    }
    let mut pairs = Vec::new();
    for row in &rows {
        let row = t.one_or_more(row)?;
        if !matches!(row.len(), 1 | 2) || rows.len() != 1 && rows.len() != rank {
            return Err(t.value_error("could not broadcast this to a pair for each axis"));
        }
        pairs.push([row[0].clone(), row[row.len() - 1].clone()]);
    }
    Ok(pairs.into_iter().cycle().take(rank).collect())
}

fn width(t: &mut Tracer, value: &Value) -> Result<Index> {
    if !matches!(value, Value::Number(x) if t.dtype(*x).is_signed()) {
        return Err(t.raise(TYPE_ERROR, "`pad_width` must be of integral type."));
    }
    let width = t.steady_index(value)?;
    if t.decide(width.below(0), "the sign of this width")? {
        return Err(t.value_error("index can't contain negative values"));
    }
    Ok(width)
}

/// A corner has the constant of its last axis.
fn fill_with_constants(
    t: &mut Tracer,
    padded: &View,
    source: &View,
    widths: &[[Index; 2]],
    values: &Value,
) -> Result<()> {
    let values = if *values == Value::None { t.integer(0.into()) } else { values.clone() };
    let (values, mut inner) = (pairs(t, &values, source.rank())?, padded.clone());
    for (axis, [before, after]) in widths.iter().enumerate().rev() {
        let sides = [(0.into(), before), (source.extent(axis) + before, after)];
        for ((start, width), value) in sides.into_iter().zip(&values[axis]) {
            if width.as_constant() != Some(0) {
                t.assign(&inner.part(axis, start, width), value)?;
            }
        }
        inner = inner.part(axis, before, source.extent(axis));
    }
    t.copy(&inner, source)
}

/// The pieces before the array, and those after it.
fn pieces(
    t: &mut Tracer,
    mode: Mode,
    length: &Index,
    widths: &[Index; 2],
) -> Result<[Vec<Piece>; 2]> {
    let [before, after] = widths;
    let mirrored = |Piece { to, from, step, count }| {
        let from = length.clone() - 1 - from - (count.clone() - 1) * step;
        Piece { to: before.clone() - to - &count, from, step, count }
    };
    let moved = |piece: Piece| Piece { to: piece.to + before + length, ..piece };
    Ok([
        beyond_the_end(t, mode, length, before)?.into_iter().map(mirrored).collect(),
        beyond_the_end(t, mode, length, after)?.into_iter().map(moved).collect(),
    ])
}

/// The pieces of `width` cells after the array's end. Those before its start mirror them.
fn beyond_the_end(t: &mut Tracer, mode: Mode, length: &Index, width: &Index) -> Result<Vec<Piece>> {
    if t.is_empty(width)? {
        return Ok(Vec::new());
    }
    if t.is_empty(length)? {
        return Err(t.value_error("can't extend an empty axis using modes other than 'constant'"));
    }
    let skipped = i64::from(mode == Mode::Reflect);
    let period = length.clone() - skipped;
    let fits = mode != Mode::Edge && t.facts.holds(width.at_most(&period));
    if !fits && (mode == Mode::Edge || t.are_equal(length, &1.into())?) {
        let from = length.clone() - 1;
        return Ok(vec![Piece { to: 0.into(), from, step: 0, count: width.clone() }]);
    }
    let (mut pieces, mut to) = (Vec::new(), Index::from(0));
    loop {
        let left = width.clone() - &to;
        let is_last =
            t.decide(left.at_most(&period), "whether this pad is wider than the array")?;
        let is_reversed = mode != Mode::Wrap && pieces.len() % 2 == 0;
        let (from, step) = if is_reversed { (period.clone() - 1, -1) } else { (skipped.into(), 1) };
        let count = if is_last { left } else { period.clone() };
        pieces.push(Piece { to: to.clone(), from, step, count });
        if is_last {
            return Ok(pieces);
        }
        t.check_length(pieces.len())?;
        to = to + &period;
    }
}
