//! Views with the axes reordered, reversed, added or dropped.

use crate::python::library::{Call, Entry};
use crate::python::value::View;
use crate::python::{Result, Tracer, Value};

pub const FUNCTIONS: &[Entry] = &[
    ("numpy.atleast_1d", |t, call| Ok(t.array_from(&call.only(t)?)?.with_rank(1).into())),
    ("numpy.atleast_2d", |t, call| Ok(t.array_from(&call.only(t)?)?.with_rank(2).into())),
    ("numpy.broadcast_to", broadcast_to),
    ("numpy.expand_dims", expand_dims),
    ("numpy.flip", flip),
    ("numpy.fliplr", |t, call| flip_one(t, &call, 1)),
    ("numpy.flipud", |t, call| flip_one(t, &call, 0)),
    ("numpy.moveaxis", move_axes),
    ("numpy.ndarray.transpose", |t, call| transpose(t, call.with_packed_tail())),
    ("numpy.ndim", |t, call| property(t, &call.only(t)?, "ndim")),
    ("numpy.rot90", quarter_turns),
    ("numpy.shape", |t, call| property(t, &call.only(t)?, "shape")),
    ("numpy.size", size),
    ("numpy.squeeze", squeeze),
    ("numpy.swapaxes", swap_axes),
    ("numpy.transpose", transpose),
];

fn property(t: &mut Tracer, value: &Value, name: &str) -> Result<Value> {
    let array = t.array_from(value)?;
    t.attribute(&array.into(), name)
}

fn size(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([source], [axes]) = call.bind(t, ["a"], ["axis"])?;
    let view = t.array_from(&source)?;
    let axes = t.axes(&axes, view.rank())?;
    t.size(axes.into_iter().map(|axis| view.extent(axis)))
}

fn transpose(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([source], [given]) = call.bind(t, ["a"], ["axes"])?;
    let view = t.array_from(&source)?;
    let mut axes = t.axes(&given, view.rank())?;
    if given == Value::None {
        axes.reverse();
    } else if axes.len() != view.rank() {
        return Err(t.value_error("axes don't match array"));
    }
    Ok(view.permuted(axes).into())
}

fn swapped(view: &View, a: usize, b: usize) -> View {
    let mut axes = Vec::from_iter(0..view.rank());
    axes.swap(a, b);
    view.permuted(axes)
}

fn swap_axes(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([source, a, b], []) = call.bind(t, ["a", "axis1", "axis2"], [])?;
    let view = t.array_from(&source)?;
    Ok(swapped(&view, t.axis(&a, view.rank())?, t.axis(&b, view.rank())?).into())
}

fn move_axes(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([source, from, to], []) = call.bind(t, ["a", "source", "destination"], [])?;
    let view = t.array_from(&source)?;
    let (from, to) = (t.axes(&from, view.rank())?, t.axes(&to, view.rank())?);
    if from.len() != to.len() {
        return Err(t.value_error("`source` and `destination` must have the same length"));
    }
    let mut staying = (0..view.rank()).filter(|axis| !from.contains(axis));
    let moved = |at: usize| to.iter().position(|&axis| axis == at).map(|which| from[which]);
    Ok(view.permuted((0..view.rank()).filter_map(|at| moved(at).or_else(|| staying.next()))).into())
}

fn flip(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([source], [axes]) = call.bind(t, ["m"], ["axis"])?;
    let view = t.array_from(&source)?;
    let flipped = t.axes(&axes, view.rank())?.into_iter().fold(view, |view, at| view.flipped(at));
    let key = if flipped.rank() == 0 { Value::tuple(Vec::new()) } else { Value::Ellipsis };
    t.get_cells(&flipped, &key)
}

fn flip_one(t: &mut Tracer, call: &Call, axis: usize) -> Result<Value> {
    let view = t.array_from(&call.only(t)?)?;
    if view.rank() <= axis {
        return Err(t.value_error(format!("Input must be >= {}-d.", axis + 1)));
    }
    Ok(view.flipped(axis).into())
}

fn quarter_turns(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([source], [turns]) = call.bind(t, ["m"], ["k"])?;
    let view = t.array_from(&source)?;
    if view.rank() < 2 {
        return Err(t.value_error("Input must be >= 2-d."));
    }
    let turns = if turns == Value::None { 1 } else { t.fixed(&turns, "this count")?.rem_euclid(4) };
    let turned = (0..turns).fold(view, |view, _| swapped(&view.flipped(1), 0, 1));
    t.get_cells(&turned, &Value::Ellipsis)
}

fn expand_dims(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([source, axes], []) = call.bind(t, ["a", "axis"], [])?;
    let (view, axes) = (t.array_from(&source)?, t.one_or_more(&axes)?);
    let mut axes = t.axes(&Value::tuple(axes.clone()), view.rank() + axes.len())?;
    axes.sort();
    Ok(axes.into_iter().fold(view, |view, axis| view.with_axis(axis, 1)).into())
}

fn squeeze(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([source], [given]) = call.bind(t, ["a"], ["axis"])?;
    let mut view = t.array_from(&source)?;
    let mut axes = t.axes(&given, view.rank())?;
    axes.sort();
    for axis in axes.into_iter().rev() {
        if t.are_equal(&view.extent(axis), &1.into())? {
            view = view.at(axis, 0);
        } else if given != Value::None {
            return Err(t.value_error("cannot squeeze out an axis whose size is not one"));
        }
    }
    Ok(view.into())
}

fn broadcast_to(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([source, shape], []) = call.bind(t, ["array", "shape"], [])?;
    let (view, shape) = (t.array_from(&source)?, t.shape_from(&shape)?);
    if view.rank() > shape.len() {
        return Err(t.value_error("input operand has more dimensions than the shape"));
    }
    let cell = t.stretched(&view, &shape)?;
    Ok(t.read_only_view(&view, shape, cell.expr)?.into())
}
