//! Subscripts with masks and arrays of integers, and the functions that amount to them.

use tilery_program::{BinaryOp, DType, Expr, Index, MAX_COMPONENTS, Var};

use super::gather::Gather;
use crate::python::library::{Call, Entry};
use crate::python::lower::{Ufunc, point};
use crate::python::stop::{INDEX_ERROR, TYPE_ERROR};
use crate::python::value::View;
use crate::python::{Result, Tracer, Value};

pub const FUNCTIONS: &[Entry] = &[
    ("numpy.add.at", |t, call| update_at(t, &call, BinaryOp::Add)),
    ("numpy.maximum.at", |t, call| update_at(t, &call, BinaryOp::Maximum)),
    ("numpy.minimum.at", |t, call| update_at(t, &call, BinaryOp::Minimum)),
    ("numpy.multiply.at", |t, call| update_at(t, &call, BinaryOp::Multiply)),
    ("numpy.nonzero", |t, call| t.nonzero(&call.only(t)?)),
    ("numpy.select", select),
    ("numpy.subtract.at", |t, call| update_at(t, &call, BinaryOp::Subtract)),
    ("numpy.take", take),
];

/// What the arrays in a subscript are to pick from.
pub(super) struct Picking {
    /// What the other parts leave. The axes that the arrays index are together.
    pub base: View,
    /// How many axes come before those.
    pub before: usize,
}

enum Pick {
    Mask(View),
    Integers(Vec<View>),
}

impl Picking {
    /// The result's shape, with `picked` in place of the `count` indexed axes.
    pub fn shape(&self, count: usize, picked: &[Index]) -> Vec<Index> {
        let shape = self.base.shape();
        [&shape[..self.before], picked, &shape[self.before + count..]].concat()
    }
}

fn is_array_like(part: &Value) -> bool {
    matches!(part, Value::Array(_) | Value::Sequence(_) | Value::Range(_))
}

fn whole_axis() -> Value {
    Value::Slice([Value::None, Value::None, Value::None].into())
}

/// Whether nothing stands between the arrays and integers of a subscript.
fn are_together(parts: &[Value]) -> bool {
    let picks = |part: &&Value| is_array_like(part) || matches!(part, Value::Number(_));
    !parts.iter().skip_while(|part| !picks(part)).skip_while(picks).any(|part| picks(&part))
}

/// Among the axes that the plain parts leave, those that arrays index. `widths` has how many each
/// array takes, and `hidden` how many `...` stands for.
fn indexed_axes(parts: &[Value], widths: &[Option<usize>], hidden: usize) -> Vec<usize> {
    let (mut indexed, mut next) = (Vec::new(), 0);
    for (part, width) in parts.iter().zip(widths) {
        indexed.extend(next..next + width.unwrap_or(0));
        next += width.unwrap_or(match part {
            Value::Ellipsis => hidden,
            Value::Number(_) => 0,
            _ => 1,
        });
    }
    indexed
}

impl Tracer<'_> {
    /// Whether a subscript has arrays in it, and so gives a copy.
    pub(in crate::python) fn has_arrays(&mut self, key: &Value) -> Result<bool> {
        Ok(self.subscripts(key)?.iter().any(is_array_like))
    }

    /// `view[key]`.
    pub(in crate::python) fn get_picked(&mut self, view: &View, key: &Value) -> Result<Value> {
        let (picking, pick) = self.picking(view, key)?;
        let dtype = self.cell_type(view);
        let picked = match pick {
            Pick::Mask(mask) => {
                let (count, _) = self.selected(&mask)?;
                let picked = self.row_major(dtype, picking.shape(mask.rank(), &[count]))?;
                self.copy(&self.spread_twin(&picked), &picking.base)?;
                picked
            }
            Pick::Integers(arrays) => Gather::new(self, picking, &arrays)?.read(self)?,
        };
        let keeps_axes = self.subscripts(key)?.contains(&Value::Ellipsis);
        Ok(if keeps_axes { picked.into() } else { self.array_or_number(picked) })
    }

    /// `view[key] = value`, or with `op` its `at` method, which counts every repeated index.
    pub(in crate::python) fn set_picked(
        &mut self,
        view: &View,
        key: &Value,
        value: &Value,
        op: Option<BinaryOp>,
    ) -> Result<()> {
        let (picking, pick) = self.picking(view, key)?;
        let dtype = if op.is_none() {
            self.cell_type(view)
        } else {
            self.array_from(value).map(|v| self.cell_type(&v))?
        };
        let mask = match pick {
            Pick::Mask(mask) => mask,
            Pick::Integers(arrays) => {
                let gather = Gather::new(self, picking, &arrays)?;
                let values = self.row_major(dtype, gather.shape())?;
                self.assign(&values, value)?;
                return gather.write(self, &values, op);
            }
        };
        let is_only_mask = view.rank() == mask.rank() && self.subscripts(key)?.len() == 1;
        if is_only_mask && matches!(value, Value::Array(values) if values.rank() > 1) {
            let message = "boolean array indexing assignment requires a 0 or 1-dimensional input";
            return Err(self.raise(TYPE_ERROR, message));
        }
        let (count, mask) = self.selected(&mask)?;
        let values = self.row_major(dtype, picking.shape(mask.rank(), &[count]))?;
        self.assign(&values, value)?;
        let (old, new) = (self.load(&picking.base), self.load(&self.spread_twin(&values)));
        let new = op.map_or(Ok(new), |op| self.pointwise(Ufunc::Binary(op), [old, new]))?;
        let new = self.cast(new, self.cell_type(view));
        let at = point(picking.before + mask.rank()).split_off(picking.before);
        let is_selected = self.add(Expr::Load(mask.cell(&at)), DType::Bool);
        let cell = self.choose(is_selected, new, old);
        self.store(&picking.base, cell)
    }

    pub(super) fn row_major(&mut self, dtype: DType, shape: Vec<Index>) -> Result<View> {
        let order = (0..shape.len()).collect();
        self.temporary(dtype, shape, order)
    }

    /// An array of integers or booleans. An empty list counts as integers.
    pub(super) fn index_array(&mut self, part: &Value) -> Result<View> {
        let mut array = self.array_from(part)?;
        if !matches!(part, Value::Array(_)) && array.shape().contains(&0.into()) {
            array = self.new_array(part, Some(DType::I64))?;
        }
        let dtype = self.cell_type(&array);
        if !dtype.is_integer() && dtype != DType::Bool {
            let message = "arrays used as indices must be of integer (or boolean) type";
            return Err(self.raise(INDEX_ERROR, message));
        }
        Ok(array)
    }

    /// Applies the plain parts of a subscript. By NumPy's rule the picked axes stay in place if the
    /// arrays and integers are next to each other, and otherwise come first.
    fn picking(&mut self, view: &View, key: &Value) -> Result<(Picking, Pick)> {
        let parts = self.subscripts(key)?;
        let arrays = parts
            .iter()
            .map(|part| is_array_like(part).then(|| self.index_array(part)).transpose());
        let arrays = arrays.collect::<Result<Vec<_>>>()?;
        let width =
            |array: &View| if self.cell_type(array) == DType::Bool { array.rank() } else { 1 };
        let widths: Vec<_> = arrays.iter().map(|array| array.as_ref().map(width)).collect();
        let plain = parts.iter().zip(&widths).flat_map(|(part, width)| {
            width.map_or_else(|| vec![part.clone()], |width| vec![whole_axis(); width])
        });
        let plain: Vec<_> = plain.collect();
        let given =
            plain.iter().filter(|part| !matches!(part, Value::None | Value::Ellipsis)).count();
        let base = self.subscript(view, &Value::tuple(plain))?;
        let indexed = indexed_axes(&parts, &widths, view.rank() - given);
        let before = indexed.first().copied().filter(|_| are_together(&parts)).unwrap_or(0);
        let mut axes: Vec<_> = (0..base.rank()).filter(|axis| !indexed.contains(axis)).collect();
        axes.splice(before..before, indexed);
        let picking = Picking { base: base.permuted(axes), before };
        let pick = self.pick_by(&picking, arrays.into_iter().flatten().collect())?;
        Ok((picking, pick))
    }

    fn pick_by(&mut self, picking: &Picking, arrays: Vec<View>) -> Result<Pick> {
        let (mut integers, mut axis) = (Vec::new(), picking.before);
        for array in &arrays {
            if self.cell_type(array) != DType::Bool {
                integers.push(array.clone());
                axis += 1;
                continue;
            }
            if !self
                .are_one_shape(&array.shape(), &picking.base.shape()[axis..axis + array.rank()])?
            {
                return Err(self.raise(INDEX_ERROR, "boolean index did not match indexed array"));
            }
            match self.true_positions(array)? {
                Some(positions) => integers.push(positions),
                None if arrays.len() == 1 && array.rank() > 0 => {
                    return Ok(Pick::Mask(array.clone()));
                }
                None => {
                    let message =
                        "a mask must have an axis, and be the only array in its subscript";
                    return Err(
                        self.refuse(message, "combine the masks with `&`, or use `np.where`")
                    );
                }
            }
            axis += 1;
        }
        Ok(self.mask_behind(picking, &integers).map_or(Pick::Integers(integers), Pick::Mask))
    }

    /// Where a short vector of constants is true.
    fn true_positions(&mut self, mask: &View) -> Result<Option<View>> {
        let Some(length) = (mask.rank() == 1).then(|| mask.extent(0).as_constant()).flatten()
        else {
            return Ok(None);
        };
        let mut positions = Vec::new();
        for at in 0..length {
            let cell = self.load(&mask.at(0, at));
            let known = self.cell_by_formula(cell).filter(|_| length <= MAX_COMPONENTS);
            match known.and_then(|cell| self.test(cell)) {
                Some(true) => positions.push(self.integer(at.into())),
                Some(false) => {}
                None => return Ok(None),
            }
        }
        Ok(Some(self.new_array(&Value::tuple(positions), Some(DType::I64))?))
    }

    /// The mask whose `np.nonzero` these arrays still are, if it has the indexed axes' shape.
    fn mask_behind(&mut self, picking: &Picking, arrays: &[View]) -> Option<View> {
        let mask =
            self.mask_of(arrays.first()?.shape().first()?).filter(|m| m.rank() == arrays.len())?;
        let is_coordinate = |(axis, array): (usize, &View)| {
            array.shape() == arrays[0].shape()
                && self.coordinate_axis(array) == Some(axis)
                && self
                    .facts
                    .holds(mask.extent(axis).equals(picking.base.extent(picking.before + axis)))
        };
        arrays.iter().enumerate().all(is_coordinate).then_some(mask)
    }

    pub(in crate::python::library) fn nonzero(&mut self, value: &Value) -> Result<Value> {
        let array = self.array_from(value)?;
        if array.rank() == 0 {
            return Err(self.value_error("Calling nonzero on 0d arrays is not allowed."));
        }
        let mask =
            self.retyped(array.into(), DType::Bool).and_then(|mask| self.array_from(&mask))?;
        if let Some(positions) = self.true_positions(&mask)? {
            return Ok(Value::tuple(vec![positions.into()]));
        }
        let (count, _) = self.selected(&mask)?;
        let coordinates = (0..mask.rank()).map(|axis| {
            let positions = self.row_major(DType::I64, vec![count.clone()])?;
            let position = self.index_expr(Index::var(Var::Axis(axis)));
            let spread = self.spread_twin(&positions);
            self.store(&spread, position)?;
            self.define(spread.array, position);
            Ok(positions.into())
        });
        Ok(Value::tuple(coordinates.collect::<Result<_>>()?))
    }

    /// The axis of its mask along which a whole selection holds the positions.
    fn coordinate_axis(&mut self, array: &View) -> Option<usize> {
        let is_whole = array.rank() == 1 && array.window == self.whole(array.array).window;
        if !is_whole || !self.has_twin(array.array) {
            return None;
        }
        let spread = self.spread_twin(array);
        let cell = self.load(&spread);
        let cell = self.with_formulas(cell);
        let position = self.as_index(cell)?;
        point(spread.rank()).iter().position(|axis| *axis == position)
    }
}

fn update_at(t: &mut Tracer, call: &Call, op: BinaryOp) -> Result<Value> {
    let ([target, key, values], []) = call.bind(t, ["a", "indices", "b"], [])?;
    let Value::Array(view) = &target else { return Err(t.refuse_value(&target, "as an array")) };
    t.check_writable(view, "output array")?;
    if t.has_arrays(&key)? {
        return t.set_picked(view, &key, &values, Some(op)).map(|()| Value::None);
    }
    let (old, values) = (t.get_cells(view, &key)?, t.array_from(&values)?);
    let new = t.ufunc(Ufunc::Binary(op), &[old, values.into()], None)?;
    t.set_cells(view, &key, &new).map(|()| Value::None)
}

fn take(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([source, indices], [axis, out, mode]) =
        call.bind(t, ["a", "indices"], ["axis", "out", "mode"])?;
    let (source, axis) = t.along_or_flat(&source, &axis)?;
    let indices = t.index_array(&indices)?;
    let mut indices = t.retyped(indices.into(), DType::I64)?;
    let [zero, last, length] =
        [0.into(), source.extent(axis) - 1, source.extent(axis)].map(|x| t.integer(x));
    indices = match &mode {
        Value::None => indices,
        Value::Str(mode) if &**mode == "raise" => indices,
        Value::Str(mode) if &**mode == "wrap" => t.numpy("remainder", [indices, length])?,
        Value::Str(mode) if &**mode == "clip" => {
            let low = t.numpy("maximum", [indices, zero])?;
            t.numpy("minimum", [low, last])?
        }
        _ => return Err(t.value_error("clipmode must be one of 'clip', 'raise', or 'wrap'")),
    };
    let mut key = vec![whole_axis(); axis];
    key.push(t.array_from(&indices)?.into());
    let taken = t.get_picked(&source, &Value::tuple(key))?;
    t.deliver(taken, &out)
}

/// The choice of the first condition that holds.
fn select(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([conditions, choices], [default]) =
        call.bind(t, ["condlist", "choicelist"], ["default"])?;
    let (conditions, mut choices) = (t.items(&conditions)?, t.items(&choices)?);
    if conditions.is_empty() || conditions.len() != choices.len() {
        return Err(t.value_error("list of cases must be same length as list of conditions"));
    }
    choices.push(if default == Value::None { t.integer(0.into()) } else { default });
    let operands = [&conditions[..], &choices[..]].concat();
    let shape = t.common_shape(&operands)?;
    let cells = t.elements(&operands, &shape)?;
    let (conditions, choices) = cells.split_at(conditions.len());
    if conditions.iter().any(|&condition| t.dtype(condition) != DType::Bool) {
        return Err(t.raise(TYPE_ERROR, "invalid entry in condlist: should be boolean ndarray"));
    }
    let dtype = t.common_type(choices);
    let mut cell = t.cast(choices[conditions.len()].expr, dtype);
    for (condition, choice) in conditions.iter().zip(choices).rev() {
        let choice = t.cast(choice.expr, dtype);
        cell = t.choose(condition.expr, choice, cell);
    }
    let order = t.common_order(&operands, shape.len());
    Ok(t.fresh_array(shape, order, cell)?.into())
}
