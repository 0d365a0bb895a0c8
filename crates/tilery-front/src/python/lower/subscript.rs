//! Indices and slices, by Python's rules: negative ones count from the end, and slices are clamped.

use tilery_program::{DType, Index};

use super::integer::MAX_OFFSET;
use super::position::out_of_bounds;
use crate::python::stop::{INDEX_ERROR, VALUE_ERROR};
use crate::python::value::{Identity, Range, Sequence, SequenceKind, View};
use crate::python::{Result, Tracer, Value};
use crate::{Window, WindowAxis};

const MAX_STEP: u64 = 1 << 30;

impl Tracer<'_> {
    /// `view[key]`.
    pub(in crate::python) fn get_cells(&mut self, view: &View, key: &Value) -> Result<Value> {
        if self.has_arrays(key)? {
            return self.get_picked(view, key);
        }
        let part = self.subscript(view, key)?;
        if !is_element(&part, key) {
            return Ok(part.into());
        }
        self.cell_value(&part)
    }

    /// `view[key] = value`.
    pub(in crate::python) fn set_cells(
        &mut self,
        view: &View,
        key: &Value,
        value: &Value,
    ) -> Result<()> {
        self.check_writable(view, "assignment destination")?;
        if self.has_arrays(key)? {
            return self.set_picked(view, key, value, None);
        }
        let part = self.subscript(view, key)?;
        if is_element(&part, key) && matches!(value, Value::Array(source) if source.rank() > 0) {
            return Err(self.raise(VALUE_ERROR, "setting an array element with a sequence."));
        }
        self.assign(&part, value)
    }

    pub(in crate::python) fn subscript(&mut self, view: &View, key: &Value) -> Result<View> {
        let mut window = Window { origin: view.window.origin.clone(), axes: Vec::new() };
        let mut axes = view.window.axes.iter().enumerate();
        for part in self.spell_out(key, view.rank())? {
            if part == Value::None {
                window.axes.push(WindowAxis { extent: 1.into(), along: None });
                continue;
            }
            let (number, axis) = axes.next().expect("there is one index for each axis");
            let first = if let Value::Slice(slice) = &part {
                let Range { start, step, count } = self.slice(slice, &axis.extent)?;
                let along = axis.along.map(|(along, old)| (along, old * step));
                self.check_step(along.map_or(1, |(_, step)| step))?;
                window.axes.push(WindowAxis { extent: count, along });
                start
            } else {
                let is_component = view.rank() > 1 && self.components_in(&axis.extent).is_some();
                let part = if is_component { self.with_tables(&part)? } else { part };
                let position = self.array_position(&part, &axis.extent, number)?;
                if is_component {
                    self.pin_components(&axis.extent, &position);
                }
                position
            };
            if let Some((along, step)) = axis.along {
                window.origin[along] = first * step + &window.origin[along];
            }
        }
        Ok(View { array: view.array, window, identity: Identity::Derived })
    }

    /// The parts of a key, with full slices for `...` and for the axes that it leaves out.
    fn spell_out(&self, key: &Value, rank: usize) -> Result<Vec<Value>> {
        let mut parts = parts(key).to_vec();
        let count = |value: Value| parts.iter().filter(|&part| *part == value).count();
        let ellipses = count(Value::Ellipsis);
        let given = parts.len() - ellipses - count(Value::None);
        if ellipses > 1 {
            return Err(self.raise(INDEX_ERROR, "an index can only have a single ellipsis ('...')"));
        }
        if let Some(part) = parts.iter().find(|part| self.is_advanced(part)) {
            let message = format!("cannot use {} as an array's index", self.describe(part));
            return Err(
                self.refuse(message, "use integers, slices, and arrays of integers or booleans")
            );
        }
        let Some(missing) = rank.checked_sub(given) else {
            let message = format!(
                "too many indices for array: array is {rank}-dimensional, but {given} were indexed"
            );
            return Err(self.raise(INDEX_ERROR, message));
        };
        let at = parts.iter().position(|part| *part == Value::Ellipsis).unwrap_or(parts.len());
        let all = Value::Slice([Value::None, Value::None, Value::None].into());
        parts.splice(at..at + ellipses, vec![all; missing]);
        Ok(parts)
    }

    fn is_advanced(&self, part: &Value) -> bool {
        match part {
            Value::Number(number) => self.dtype(*number) == DType::Bool,
            Value::Other(..) => true,
            _ => false,
        }
    }

    pub(in crate::python) fn array_position(
        &mut self,
        part: &Value,
        extent: &Index,
        axis: usize,
    ) -> Result<Index> {
        if !matches!(part, Value::Number(number) if self.dtype(*number).is_integer()) {
            let message =
                "only integers, slices (`:`), ellipsis (`...`) and None are valid indices";
            return Err(self.raise(INDEX_ERROR, message));
        }
        if let Some(index) = self.late_integer(part) {
            return self.late_position(index, extent, Some(axis));
        }
        let index = self.offset(part)?;
        self.position(index, extent, Some(axis))
    }

    /// Where `index` points among `length` items: those of an array's `axis`, or of a sequence.
    pub(in crate::python) fn position(
        &mut self,
        index: Index,
        length: &Index,
        axis: Option<usize>,
    ) -> Result<Index> {
        let expr = self.index_expr(index.clone());
        for room in [length.clone() - 1 - &index, length.clone() + &index] {
            if self.facts.holds(room.at_least(0)) {
                continue;
            }
            let Some(at) = self.facts.counterexample(&room, &index) else {
                if self.prefers_split(&room.at_least(0)) {
                    return Err(self.varies(&room, "whether this index is in bounds"));
                }
                return self.late_position(expr, length, axis);
            };
            let [at, size] = [at, self.facts.example(length)].map(|x| x.to_string());
            let message = out_of_bounds(axis).replacen("{}", &at, 1).replacen("{}", &size, 1);
            let error = self.raise(INDEX_ERROR, message);
            if self.facts.loops.is_empty() {
                return Err(error);
            }
            self.pending.get_or_insert(error);
            return Ok(0.into());
        }
        match self.decide(index.below(0), "the sign of this index") {
            Ok(from_end) => Ok(if from_end { index + length } else { index }),
            Err(stop) if self.prefers_split(&index.below(0)) => Err(stop),
            Err(_) => self.late_position(expr, length, axis),
        }
    }

    /// An index or slice bound. All huge ones mean the same, as `sys.maxsize` does in a slice.
    pub(super) fn offset(&mut self, value: &Value) -> Result<Index> {
        if let Value::Number(number) = value
            && let Some(constant) = self.as_constant(number.expr)
            && constant.dtype() == DType::I64
        {
            return Ok(constant.to_i64().clamp(-MAX_OFFSET, MAX_OFFSET).into());
        }
        self.index(value)
    }

    /// The positions that a slice picks among `length` items. Their count is not negative.
    pub(in crate::python) fn slice(&mut self, slice: &[Value; 3], length: &Index) -> Result<Range> {
        let step = if slice[2] == Value::None { 1 } else { self.step(&slice[2], "slice")? };
        let slice = &[self.with_tables(&slice[0])?, self.with_tables(&slice[1])?, slice[2].clone()];
        if slice[..2].iter().any(|bound| self.late_integer(bound).is_some()) {
            return self.late_slice(slice, step, length);
        }
        match self.affine_slice(slice, step, length) {
            Err(stop) if self.is_left_to_run(&stop) => self.late_slice(slice, step, length),
            range => range,
        }
    }

    fn affine_slice(&mut self, slice: &[Value; 3], step: i64, length: &Index) -> Result<Range> {
        let shift = i64::from(step < 0);
        let (low, high) = (Index::from(-shift), length.clone() - shift);
        let (first, end) = if step < 0 { (&high, &low) } else { (&low, &high) };
        let mut bound = |value: &Value, default: &Index| -> Result<Index> {
            if *value == Value::None {
                return Ok(default.clone());
            }
            let index = self.offset(value)?;
            if self.decide(index.below(0), "the sign of this slice's bound")? {
                self.at_least(index + length, low.clone(), "whether this slice is cut short")
            } else {
                Ok(-self.at_least(-index, -high.clone(), "whether this slice is cut short")?)
            }
        };
        let (start, stop) = (bound(&slice[0], first)?, bound(&slice[1], end)?);
        let Range { start, step, count } = Range::between(start, stop, step);
        Ok(Range {
            start,
            step,
            count: self.at_least(count, 0.into(), "whether this slice is empty")?,
        })
    }

    /// `range(start, stop, step)`.
    pub(in crate::python) fn range(
        &mut self,
        start: &Value,
        stop: &Value,
        step: &Value,
    ) -> Result<Value> {
        let (start, stop) = (self.index(start)?, self.index(stop)?);
        Ok(Value::Range(Range::between(start, stop, self.step(step, "range")?).into()))
    }

    fn step(&mut self, value: &Value, of: &str) -> Result<i64> {
        let index = self.steady_index(value)?;
        match self.pin(&index, "this step")? {
            0 => Err(self.raise(VALUE_ERROR, format!("{of} step cannot be zero"))),
            step => self.check_step(step).map(|()| step),
        }
    }

    pub(in crate::python) fn check_step(&self, step: i64) -> Result<()> {
        if step.unsigned_abs() > MAX_STEP {
            return Err(self.refuse("this step is too large", "keep it below 2**30"));
        }
        Ok(())
    }
}

impl Range {
    fn between(start: Index, stop: Index, step: i64) -> Self {
        let count = ((stop - &start) * step.signum() + (step.abs() - 1)).floor_div(step.abs());
        Self { start, step, count }
    }

    pub fn item(&self, position: Index) -> Index {
        position * self.step + &self.start
    }
}

fn parts(key: &Value) -> &[Value] {
    match key {
        Value::Sequence(Sequence { kind: SequenceKind::Tuple, items, .. }) => items,
        single => std::slice::from_ref(single),
    }
}

/// Whether NumPy takes `key` to mean a number, and not an array of no axes.
fn is_element(part: &View, key: &Value) -> bool {
    part.rank() == 0 && !parts(key).contains(&Value::Ellipsis)
}
