//! `np.roll`, as two copies of slices for each axis.

use ruff_python_ast::Operator;
use tilery_program::Index;

use crate::python::library::{Call, Entry};
use crate::python::value::View;
use crate::python::{Result, Tracer, Value};

pub const FUNCTIONS: &[Entry] = &[("numpy.roll", roll)];

fn roll(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([source, shift], [axis]) = call.bind(t, ["a", "shift"], ["axis"])?;
    let source = t.array_from(&source)?;
    if axis != Value::None || source.rank() == 1 {
        let axis = if axis == Value::None { t.integer(0.into()) } else { axis };
        return Ok(along_axes(t, source, &shift, &axis)?.into());
    }
    let (flat, axis) = (t.flattened(&source)?, t.integer(0.into()));
    let rolled = along_axes(t, flat, &shift, &axis)?;
    Ok(t.unflattened(&rolled, source.shape())?.into())
}

fn along_axes(t: &mut Tracer, source: View, shifts: &Value, axes: &Value) -> Result<View> {
    let (shifts, axes) = (t.one_or_more(shifts)?, t.one_or_more(axes)?);
    let count = if shifts.len() == 1 { axes.len() } else { shifts.len() };
    if axes.len() != 1 && axes.len() != count {
        return Err(t.value_error("shape mismatch: `shift` and `axis` have different lengths"));
    }
    let mut totals = vec![Index::from(0); source.rank()];
    for (shift, axis) in shifts.iter().cycle().zip(axes.iter().cycle()).take(count) {
        let axis = t.axis(axis, source.rank())?;
        totals[axis] = t.steady_index(shift)? + &totals[axis];
    }
    let mut rolled = None;
    for (axis, shift) in totals.iter().enumerate().filter(|(_, s)| s.as_constant() != Some(0)) {
        rolled = Some(along(t, rolled.as_ref().unwrap_or(&source), axis, shift)?);
    }
    rolled.map_or_else(|| t.copied(&source), Ok)
}

fn along(t: &mut Tracer, source: &View, axis: usize, shift: &Index) -> Result<View> {
    let length = source.extent(axis);
    let wrapped = wrapped_cells(t, shift, &length)?;
    let rest = length - &wrapped;
    let rolled = t.temporary(t.cell_type(source), source.shape(), t.order(source))?;
    t.copy(&rolled.part(axis, &wrapped, &rest), &source.part(axis, 0, &rest))?;
    t.copy(&rolled.part(axis, 0, &wrapped), &source.part(axis, &rest, &wrapped))?;
    Ok(rolled)
}

/// How many cells move from the end to the start: from zero to `length`.
fn wrapped_cells(t: &mut Tracer, shift: &Index, length: &Index) -> Result<Index> {
    let is_within = |t: &mut Tracer, cells: &Index| {
        let saved = t.facts.save();
        let holds = t.facts.holds(cells.at_least(0)) && t.facts.holds(cells.at_most(length));
        if !holds {
            t.facts.restore(&saved);
        }
        holds
    };
    for cells in [shift.clone(), shift.clone() + length] {
        if is_within(t, &cells) {
            return Ok(cells);
        }
    }
    if t.is_empty(length)? {
        return Ok(0.into());
    }
    let [dividend, divisor] = [shift, length].map(|index| t.integer(index.clone()));
    let remainder = t.binary_operator(Operator::Mod, dividend, divisor)?;
    t.index(&remainder)
}
