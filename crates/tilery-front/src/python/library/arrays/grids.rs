//! Evenly spaced numbers, and grids of coordinates.

use ruff_python_ast::Operator::{Add, Div, Mult, Sub};
use tilery_program::{BinaryOp, Comparison, DType, Expr, ExprId, Index, Var};

use super::calculus::along_axis;
use super::statistics::inexact;
use crate::python::library::{Call, Entry};
use crate::python::lower::{MAX_PARAM, Ufunc, point};
use crate::python::stop::ZERO_DIVISION_ERROR;
use crate::python::value::{Number, Sequence, SequenceKind, View};
use crate::python::{Result, Tracer, Value};

pub const FUNCTIONS: &[Entry] = &[
    ("numpy.arange", arange),
    ("numpy.eye", eye),
    ("numpy.identity", |t, call| call.only(t).and_then(|size| t.numpy("eye", [size]))),
    ("numpy.indices", indices),
    ("numpy.ix_", open_mesh),
    ("numpy.linspace", linspace),
    ("numpy.meshgrid", meshgrid),
];

impl Tracer<'_> {
    pub(super) fn scalar(&mut self, value: &Value) -> Result<Number> {
        match value {
            Value::Number(number) => Ok(*number),
            _ => Err(self.refuse_value(value, "as a number")),
        }
    }

    fn position_as(&mut self, dtype: DType) -> ExprId {
        let position = self.index_expr(Index::var(Var::Axis(0)));
        self.cast(position, dtype)
    }

    /// `special` at one position of a vector, and `usual` at the others.
    fn except_at(&mut self, position: Index, special: ExprId, usual: ExprId) -> ExprId {
        let operands = [self.position_as(DType::I64), self.index_expr(position)];
        let is_elsewhere = self.add(Expr::Compare(Comparison::NotEqual, operands), DType::Bool);
        self.choose(is_elsewhere, usual, special)
    }

    /// How many steps it takes from `start` to reach `stop`.
    fn step_count(&mut self, [start, stop, step]: &[Value; 3]) -> Result<Index> {
        if self.are_integers(&[start, stop, step]) {
            if !self.truth(step)? {
                return Err(self.raise(ZERO_DIVISION_ERROR, "division by zero"));
            }
            let range = self.range(start, stop, step)?;
            return self.length(&range);
        }
        let span = self.operate(stop, Sub, start)?;
        let steps = self.operate(&span, Div, step)?;
        let steps = self.numpy("ceil", [steps])?;
        let steps = self.scalar(&steps)?.expr;
        match self.test_magnitude(steps, MAX_PARAM as f64) {
            Some(true) => {}
            Some(false) => return Err(self.value_error("arange: cannot compute length")),
            None => {
                let advice = "use `np.linspace`, or scale `np.arange(n)`";
                return Err(
                    self.refuse("the length of this range is not known before the run", advice)
                );
            }
        }
        let count = Number { expr: self.cast(steps, DType::I64), weak: true };
        let count = self.index(&count.into())?;
        self.at_least(count, 0.into(), "whether this range is empty")
    }

    fn are_integers(&self, values: &[&Value]) -> bool {
        values.iter().all(|value| matches!(value, Value::Number(x) if self.dtype(*x).is_integer()))
    }

    /// NumPy stores the first two numbers, and goes on by their difference.
    fn arange(&mut self, bounds: &[Value; 3], dtype: Option<DType>) -> Result<Value> {
        let [start, stop, step] = bounds;
        let numbers = [self.scalar(start)?, self.scalar(stop)?, self.scalar(step)?];
        let widest = numbers.map(|x| self.dtype(x)).into_iter().fold(DType::I64, DType::promote);
        let dtype = dtype.unwrap_or(widest);
        if dtype == DType::Bool || widest.is_complex() || dtype.is_complex() {
            return Err(self.refuse("`arange` only gives real numbers", "convert it with `astype`"));
        }
        let count = self.step_count(bounds)?;
        if self.are_integers(&[start, stop, step]) && matches!(dtype, DType::I64 | DType::F64) {
            let range = self.range(start, stop, step)?;
            return Ok(self.new_array(&range, Some(dtype))?.into());
        }
        let second = self.operate(start, Add, step).and_then(|second| self.scalar(&second))?;
        let [first, second] = [numbers[0], second].map(|x| self.cast(x.expr, dtype));
        let (step, at) = (self.fold(BinaryOp::Subtract, [second, first])?, self.position_as(dtype));
        let offset = self.fold(BinaryOp::Multiply, [at, step])?;
        let item = self.fold(BinaryOp::Add, [first, offset])?;
        let item = self.except_at(1.into(), second, item);
        let item = self.except_at(0.into(), first, item);
        Ok(self.fresh_array(vec![count], vec![0], item)?.into())
    }

    /// The parts of a subscript.
    pub(super) fn subscripts(&mut self, key: &Value) -> Result<Vec<Value>> {
        match key {
            Value::Sequence(Sequence { kind: SequenceKind::Tuple, .. }) => self.items(key),
            _ => Ok(vec![key.clone()]),
        }
    }

    /// A slice's start, stop and step, and the count if the step is imaginary and so gives one.
    fn grid_slice(&mut self, slice: &[Value; 3]) -> Result<([Value; 3], Option<Value>)> {
        let mut or = |value: &Value, default: i64| match value {
            Value::None => self.integer(default.into()),
            _ => value.clone(),
        };
        let bounds = [or(&slice[0], 0), slice[1].clone(), or(&slice[2], 1)];
        let step = self.scalar(&bounds[2])?;
        if !self.dtype(step).is_complex() {
            return Ok((bounds, None));
        }
        let count = self.attribute(&bounds[2], "imag")?;
        let real = self.attribute(&bounds[2], "real")?;
        if self.truth(&real)? {
            return Err(self.refuse("this count must be imaginary", "write it as in `0:1:5j`"));
        }
        let count = self.library("builtins.abs", [count])?;
        Ok((bounds, Some(self.library("builtins.int", [count])?)))
    }

    /// The numbers that a slice stands for in `np.r_`.
    pub(super) fn spaced(&mut self, slice: &[Value; 3]) -> Result<Value> {
        match self.grid_slice(slice)? {
            ([start, stop, _], Some(count)) => self.numpy("linspace", [start, stop, count]),
            (bounds, None) => self.arange(&bounds, None),
        }
    }

    /// The coordinates along one axis of `np.mgrid`.
    fn coordinates(&mut self, slice: &[Value; 3], dtype: DType) -> Result<View> {
        let (mut bounds, count) = self.grid_slice(slice)?;
        let count = match count {
            Some(count) => self.index(&count)?,
            None => self.step_count(&bounds)?,
        };
        if matches!(bounds[2], Value::Number(step) if self.dtype(step).is_complex()) {
            let gaps =
                self.at_least(count.clone() - 1, 1.into(), "whether this grid is a point")?;
            let (span, gaps) = (self.operate(&bounds[1], Sub, &bounds[0])?, self.integer(gaps));
            bounds[2] = self.operate(&span, Div, &gaps)?;
        }
        let position = Number { expr: self.position_as(dtype), weak: false };
        let offset = self.operate(&position.into(), Mult, &bounds[2])?;
        let item = self.operate(&offset, Add, &bounds[0]).and_then(|item| self.scalar(&item))?;
        self.fresh_array(vec![count], vec![0], item.expr)
    }

    /// `np.mgrid[key]`, or `np.ogrid[key]` if it is `sparse`.
    pub(in crate::python::library) fn grid(&mut self, key: &Value, sparse: bool) -> Result<Value> {
        let (mut slices, mut numbers) = (Vec::new(), vec![self.literal(0_i64)]);
        for part in self.subscripts(key)? {
            let Value::Slice(slice) = part else {
                return Err(self.refuse_value(&part, "in a grid"));
            };
            let ([start, stop, step], count) = self.grid_slice(&slice)?;
            let step = if count.is_some() { self.literal(1.0).into() } else { step };
            numbers.extend([self.scalar(&start)?, self.scalar(&stop)?, self.scalar(&step)?]);
            slices.push(slice);
        }
        let dtype = self.common_type(&numbers);
        if let Value::Slice(slice) = key {
            return match self.grid_slice(slice)? {
                (bounds, None) => self.arange(&bounds, None),
                _ => Ok(self.coordinates(slice, dtype)?.into()),
            };
        }
        let axes = slices.iter().map(|slice| self.coordinates(slice, dtype));
        let axes = axes.collect::<Result<Vec<_>>>()?;
        self.mesh_of(&axes, sparse)
    }

    /// For each vector, a new array in which it runs along its own axis.
    fn mesh(&mut self, vectors: &[View], axes: &[usize], sparse: bool) -> Result<Vec<Value>> {
        let (rank, mut arrays) = (vectors.len(), Vec::new());
        let full: Vec<_> = axes.iter().map(|&axis| vectors[axis].extent(0)).collect();
        for (vector, &axis) in vectors.iter().zip(axes) {
            let turned = along_axis(vector, axis, rank);
            let (shape, cell) =
                (if sparse { turned.shape() } else { full.clone() }, self.load(&turned));
            arrays.push(self.fresh_array(shape, (0..rank).collect(), cell)?.into());
        }
        Ok(arrays)
    }

    /// A tuple of open axes, or one array of all the coordinates.
    fn mesh_of(&mut self, vectors: &[View], sparse: bool) -> Result<Value> {
        let mesh = Value::tuple(self.mesh(vectors, &Vec::from_iter(0..vectors.len()), sparse)?);
        if sparse { Ok(mesh) } else { Ok(self.array_from(&mesh)?.into()) }
    }
}

fn arange(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([], [start, stop, step, dtype]) = call.bind(t, [], ["start", "stop", "step", "dtype"])?;
    let step = if step == Value::None { t.integer(1.into()) } else { step };
    let bounds = match (start, stop) {
        (Value::None, stop) | (stop, Value::None) => [t.integer(0.into()), stop, step],
        (start, stop) => [start, stop, step],
    };
    t.arange(&bounds, t.optional_dtype(&dtype)?)
}

fn linspace(t: &mut Tracer, call: Call) -> Result<Value> {
    let optional = ["num", "endpoint", "retstep", "dtype"];
    let ([start, stop], [count, closed, with_step, dtype]) =
        call.bind(t, ["start", "stop"], optional)?;
    let count = if count == Value::None { 50.into() } else { t.steady_index(&count)? };
    if t.decide(count.below(0), "the sign of this count")? {
        return Err(t.value_error("Number of samples must be non-negative."));
    }
    let (ends, closed) = ([t.scalar(&start)?, t.scalar(&stop)?], t.flag(&closed, true)?);
    let working = inexact(t.common_type(&ends));
    let [start, stop] = ends.map(|end| t.cast(end.expr, working));
    let (gaps, span) =
        (count.clone() - i64::from(closed), t.fold(BinaryOp::Subtract, [stop, start])?);
    let has_gaps = !t.is_empty(&gaps)?;
    let (offset, step) = if has_gaps {
        offsets(t, span, &gaps)?
    } else {
        let position = t.position_as(working);
        (t.fold(BinaryOp::Multiply, [position, span])?, t.literal(f64::NAN))
    };
    let mut item = t.fold(BinaryOp::Add, [offset, start])?;
    if closed && has_gaps {
        item = t.except_at(gaps, stop, item);
    }
    let dtype = t.dtype_or(&dtype, working)?;
    if dtype.is_integer() {
        let rounded = t.numpy("floor", [Number { expr: item, weak: false }.into()])?;
        item = t.scalar(&rounded)?.expr;
    }
    let item = t.cast(item, dtype);
    let samples = t.fresh_array(vec![count], vec![0], item)?.into();
    Ok(if t.flag(&with_step, false)? { Value::tuple(vec![samples, step.into()]) } else { samples })
}

/// Each sample's distance from the first, and the step. A step that underflows is not used.
fn offsets(t: &mut Tracer, span: ExprId, gaps: &Index) -> Result<(ExprId, Number)> {
    let dtype = t.draft.program.exprs.dtype(span);
    let (position, gaps) = (t.position_as(dtype), t.index_expr(gaps.clone()));
    let gaps = t.cast(gaps, dtype);
    let step = t.fold(BinaryOp::Divide, [span, gaps])?;
    let (usual, is_usable) =
        (t.fold(BinaryOp::Multiply, [position, step])?, t.cast(step, DType::Bool));
    let fraction = t.fold(BinaryOp::Divide, [position, gaps])?;
    let careful = t.fold(BinaryOp::Multiply, [fraction, span])?;
    let offset =
        if t.test(is_usable) == Some(true) { usual } else { t.choose(is_usable, usual, careful) };
    Ok((offset, Number { expr: step, weak: false }))
}

fn meshgrid(t: &mut Tracer, mut call: Call) -> Result<Value> {
    let vectors = std::mem::take(&mut call.arguments.positional);
    let ([], [indexing, sparse]) = call.bind(t, [], ["indexing", "sparse"])?;
    let vectors = vectors.iter().map(|x| t.array_from(x).and_then(|x| t.as_vector(&x)));
    let vectors = vectors.collect::<Result<Vec<_>>>()?;
    let mut axes = Vec::from_iter(0..vectors.len());
    if indexing != Value::Str("ij".into()) {
        if indexing != Value::None && indexing != Value::Str("xy".into()) {
            return Err(t.value_error("Valid values for `indexing` are 'xy' and 'ij'."));
        }
        axes[..vectors.len().min(2)].reverse();
    }
    let sparse = t.flag(&sparse, false)?;
    Ok(Value::tuple(t.mesh(&vectors, &axes, sparse)?))
}

fn indices(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([shape], [dtype, sparse]) = call.bind(t, ["dimensions"], ["dtype", "sparse"])?;
    let (position, sparse) =
        (t.position_as(t.dtype_or(&dtype, DType::I64)?), t.flag(&sparse, false)?);
    let vectors =
        t.shape_from(&shape)?.into_iter().map(|n| t.fresh_array(vec![n], vec![0], position));
    let vectors = vectors.collect::<Result<Vec<_>>>()?;
    t.mesh_of(&vectors, sparse)
}

fn open_mesh(t: &mut Tracer, call: Call) -> Result<Value> {
    let (given, mut axes) = (call.positional(t)?, Vec::new());
    for (axis, vector) in given.iter().enumerate() {
        let vector = t.index_array(vector)?;
        if vector.rank() != 1 {
            return Err(t.value_error("Cross index must be 1 dimensional"));
        } else if t.cell_type(&vector) == DType::Bool {
            return Err(t.refuse("`np.ix_` cannot take masks", "use `rows[:, None] & columns`"));
        }
        axes.push(along_axis(&vector, axis, given.len()).into());
    }
    Ok(Value::tuple(axes))
}

fn eye(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([rows], [columns, shift, dtype]) = call.bind(t, ["N"], ["M", "k", "dtype"])?;
    let columns = if columns == Value::None { rows.clone() } else { columns };
    let shape = t.shape_from(&Value::tuple(vec![rows, columns]))?;
    let (shift, at) = (if shift == Value::None { 0.into() } else { t.index(&shift)? }, point(2));
    let positions = [shift + &at[0], at[1].clone()].map(|index| t.index_expr(index));
    let is_diagonal = t.pointwise(Ufunc::Compare(Comparison::Equal), positions)?;
    let cell = t.cast(is_diagonal, t.dtype_or(&dtype, DType::F64)?);
    Ok(t.fresh_array(shape, vec![0, 1], cell)?.into())
}
