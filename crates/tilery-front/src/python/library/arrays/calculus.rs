//! Differences and running sums along an axis, with NumPy's operations in NumPy's order.

use ruff_python_ast::Operator::{Add, Div, Mult, Sub};
use ruff_python_ast::{CmpOp, Operator};
use tilery_program::{BinaryOp, DType, Index, UnaryOp};

use super::reduce::{accumulator, by_ufunc};
use super::statistics::inexact;
use crate::python::library::{Call, Entry};
use crate::python::lower::Ufunc;
use crate::python::stop::TYPE_ERROR;
use crate::python::value::View;
use crate::python::{Result, Tracer, Value};

pub const FUNCTIONS: &[Entry] = &[
    ("numpy.add.accumulate", |t, call| by_ufunc(t, call, "numpy.cumsum")),
    ("numpy.cumprod", |t, call| running(t, &call, BinaryOp::Multiply)),
    ("numpy.cumsum", |t, call| running(t, &call, BinaryOp::Add)),
    ("numpy.diff", diff),
    ("numpy.gradient", gradient),
    ("numpy.trapezoid", trapezoid),
];

impl Tracer<'_> {
    /// All but the first cell along an axis, and all but the last.
    pub(super) fn neighbours(&mut self, view: &View, axis: usize) -> Result<[Value; 2]> {
        let count = self.at_least(view.extent(axis) - 1, 0.into(), "whether this axis is empty")?;
        Ok([view.extent(axis) - &count, 0.into()]
            .map(|start| view.part(axis, start, &count).into()))
    }

    fn differences(&mut self, view: &View, axis: usize) -> Result<View> {
        let [later, earlier] = self.neighbours(view, axis)?;
        let difference = match self.cell_type(view) {
            DType::Bool => self.comparison(CmpOp::NotEq, &later, &earlier)?,
            _ => self.operate(&later, Sub, &earlier)?,
        };
        self.array_from(&difference)
    }

    fn axis_or_last(&mut self, axis: &Value, rank: usize) -> Result<usize> {
        let axis = if *axis == Value::None { self.integer((-1).into()) } else { axis.clone() };
        self.axis(&axis, rank)
    }
}

fn diff(t: &mut Tracer, call: Call) -> Result<Value> {
    let optional = ["n", "axis", "prepend", "append"];
    let ([source], [times, axis, before, after]) = call.bind(t, ["a"], optional)?;
    let times = if times == Value::None { 1 } else { t.fixed(&times, "this order")? };
    if times == 0 {
        return Ok(source);
    }
    let mut view = t.array_from(&source)?;
    if times < 0 || view.rank() == 0 {
        return Err(t.value_error("diff requires an axis, and an order that is not negative"));
    }
    t.check_length(times as usize)?;
    let axis = t.axis_or_last(&axis, view.rank())?;
    let mut parts = Vec::new();
    for part in [&before, &view.clone().into(), &after].into_iter().filter(|p| **p != Value::None) {
        let part = t.array_from(part)?;
        let slab = view.part(axis, 0, 1).shape().into_iter().enumerate();
        let spread = |part: View| slab.fold(part, |part, (at, extent)| part.with_axis(at, extent));
        parts.push(if part.rank() == 0 { spread(part) } else { part });
    }
    if parts.len() > 1 {
        view = t.concatenated(&parts, axis, None)?;
    }
    Ok((0..times).try_fold(view, |view, _| t.differences(&view, axis))?.into())
}

fn trapezoid(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([y], [x, dx, axis]) = call.bind(t, ["y"], ["x", "dx", "axis"])?;
    let y = t.array_from(&y)?;
    let axis = t.axis_or_last(&axis, y.rank())?;
    let widths = match (&x, dx) {
        (Value::None, Value::None) => t.literal(1.0).into(),
        (Value::None, dx) => dx,
        _ => {
            let x = t.array_from(&x)?;
            let x =
                if x.rank() == 1 { along_axis(&x, axis, y.rank()) } else { x.with_rank(y.rank()) };
            t.differences(&x, axis)?.into()
        }
    };
    let ([later, earlier], two) = (t.neighbours(&y, axis)?, t.literal(2.0).into());
    let heights = t.operate(&later, Add, &earlier)?;
    let areas = chain(t, &widths, &[(Mult, &heights), (Div, &two)])?;
    let axis = t.integer((axis as i64).into());
    t.numpy("sum", [areas, axis])
}

/// A vector with axes of length one around its own.
pub(super) fn along_axis(vector: &View, axis: usize, rank: usize) -> View {
    (axis + 1..rank).fold(vector.with_rank(axis + 1), |view, at| view.with_axis(at, 1))
}

/// Operations from left to right.
fn chain(t: &mut Tracer, first: &Value, rest: &[(Operator, &Value)]) -> Result<Value> {
    rest.iter().try_fold(first.clone(), |value, (op, operand)| t.operate(&value, *op, operand))
}

fn running(t: &mut Tracer, call: &Call, op: BinaryOp) -> Result<Value> {
    let ([source], [axis, dtype, out]) = call.bind(t, ["a"], ["axis", "dtype", "out"])?;
    let (source, axis) = t.along_or_flat(&source, &axis)?;
    let dtype = t.dtype_or(&dtype, accumulator(t.cell_type(&source)))?;
    let totals = t.temporary(dtype, source.shape(), t.order(&source))?;
    if !t.is_empty(&source.extent(axis))? {
        t.copy(&totals.at(axis, 0), &source.at(axis, 0))?;
        t.emit_loop(source.extent(axis) - 1, |t, last| {
            let total = t.load(&totals.at(axis, &last));
            let term = t.load(&source.at(axis, last.clone() + 1));
            let term = t.cast(term, dtype);
            let total = t.pointwise(Ufunc::Binary(op), [total, term])?;
            t.store(&totals.at(axis, last + 1), total)
        })?;
    }
    t.deliver(totals.into(), &out)
}

fn gradient(t: &mut Tracer, mut call: Call) -> Result<Value> {
    let positional = &mut call.arguments.positional;
    let mut spacings = positional.split_off(positional.len().min(1));
    let ([source], [axes, edge]) = call.bind(t, ["f"], ["axis", "edge_order"])?;
    let source = t.array_from(&source)?;
    let axes = t.axes(&axes, source.rank())?;
    match &spacings[..] {
        [] => spacings = vec![t.literal(1.0).into(); axes.len()],
        [all @ Value::Number(_)] => spacings = vec![all.clone(); axes.len()],
        each if each.len() == axes.len() => {}
        _ => return Err(t.raise(TYPE_ERROR, "invalid number of arguments")),
    }
    let edge = if edge == Value::None { 1 } else { t.fixed(&edge, "this order")? };
    if !(1..=2).contains(&edge) {
        return Err(t.value_error("'edge_order' must be 1 or 2"));
    }
    let dtype = t.cell_type(&source);
    let source = t.retyped(source.into(), if dtype.is_integer() { DType::F64 } else { dtype })?;
    let field = t.array_from(&source)?;
    let mut slopes = Vec::new();
    for (&axis, spacing) in axes.iter().zip(&spacings) {
        if t.decide(field.extent(axis).at_most(edge), "whether this axis is long enough")? {
            return Err(t.value_error("Shape of array too small to calculate a numerical gradient"));
        }
        let out = t.temporary(inexact(dtype), field.shape(), t.order(&field))?;
        Slope { field: &field, out: &out, axis, edge }.fill(t, spacing)?;
        slopes.push(out.into());
    }
    Ok(if slopes.len() == 1 { slopes.remove(0) } else { Value::tuple(slopes) })
}

/// The gradient along one axis.
#[derive(Clone, Copy)]
struct Slope<'a> {
    field: &'a View,
    out: &'a View,
    axis: usize,
    /// The order of accuracy at the two ends.
    edge: i64,
}

impl Slope<'_> {
    /// NumPy has other formulas for coordinates that turn out to be evenly spaced.
    fn fill(self, t: &mut Tracer, spacing: &Value) -> Result<()> {
        let points = match spacing {
            Value::Number(_) => return self.even(t, spacing),
            _ => t.array_from(spacing)?,
        };
        if points.rank() == 0 {
            return self.even(t, spacing);
        }
        if !t.are_one_shape(&points.shape(), &[self.length()])? {
            return Err(
                t.value_error("distances must be scalars, or vectors as long as their axes")
            );
        }
        let points = t.retyped(points.clone().into(), inexact(t.cell_type(&points)))?;
        let points = t.array_from(&points)?;
        let steps = t.differences(&points, 0)?;
        let first = t.item(&steps.clone().into(), 0.into())?;
        let alike = t.comparison(CmpOp::Eq, &steps.clone().into(), &first)?;
        let is_even = t.numpy("all", [alike])?;
        let uneven = t.temporary(t.cell_type(self.out), self.out.shape(), t.order(self.out))?;
        self.even(t, &first)?;
        Slope { out: &uneven, ..self }
            .uneven(t, &along_axis(&steps, self.axis, self.field.rank()))?;
        let chosen = t.numpy("where", [is_even, self.out.clone().into(), uneven.into()])?;
        t.assign(self.out, &chosen)
    }

    fn length(self) -> Index {
        self.field.extent(self.axis)
    }

    fn cells(self, start: impl Into<Index>, count: impl Into<Index>) -> Value {
        self.field.part(self.axis, start, count).into()
    }

    /// Stores the quotient of two cells `apart`, for `count` cells from `at` on.
    fn quotient(
        self,
        t: &mut Tracer,
        [at, from, count]: [Index; 3],
        apart: i64,
        by: &Value,
    ) -> Result<()> {
        let (later, earlier) = (self.cells(from.clone() + apart, &count), self.cells(from, &count));
        let slope = chain(t, &later, &[(Sub, &earlier), (Div, by)])?;
        t.assign(&self.out.part(self.axis, at, count), &slope)
    }

    /// Stores a weighted sum of three neighbours, for `count` cells from `at` on.
    fn weighted(
        self,
        t: &mut Tracer,
        [at, from, count]: [Index; 3],
        weights: [Value; 3],
    ) -> Result<()> {
        let terms = weights.iter().zip(0..).map(|(weight, offset)| {
            t.operate(weight, Mult, &self.cells(from.clone() + offset, &count))
        });
        let terms = terms.collect::<Result<Vec<_>>>()?;
        let slope = chain(t, &terms[0], &[(Add, &terms[1]), (Add, &terms[2])])?;
        t.assign(&self.out.part(self.axis, at, count), &slope)
    }

    /// For the interior and the two ends: the first cell, the first that it reads, and the count.
    fn spans(self) -> [[Index; 3]; 3] {
        let last = self.length() - 1;
        let interior = [1.into(), 0.into(), last.clone() - 1];
        [interior, [0, 0, 1].map(Index::from), [last.clone(), last - self.edge, 1.into()]]
    }

    fn even(self, t: &mut Tracer, step: &Value) -> Result<()> {
        let ([interior, first, last], two) = (self.spans(), t.literal(2.0).into());
        let twice = t.operate(&two, Mult, step)?;
        self.quotient(t, interior, 2, &twice)?;
        for (end, weights) in [(first, [-1.5, 2.0, -0.5]), (last, [0.5, -2.0, 1.5])] {
            if self.edge == 1 {
                self.quotient(t, end, 1, step)?;
                continue;
            }
            let [a, b, c] = weights.map(|weight| {
                let weight = t.literal(weight).into();
                t.operate(&weight, Div, step)
            });
            self.weighted(t, end, [a?, b?, c?])?;
        }
        Ok(())
    }

    /// The derivative of the parabola through three points that are `p` and `q` apart.
    fn uneven(self, t: &mut Tracer, steps: &View) -> Result<()> {
        for (which, span) in self.spans().into_iter().enumerate() {
            let step = |offset: i64| {
                Value::from(steps.part(self.axis, span[1].clone() + offset, &span[2]))
            };
            if which > 0 && self.edge == 1 {
                self.quotient(t, span.clone(), 1, &step(0))?;
                continue;
            }
            let ([p, q], two) = ([step(0), step(1)], t.literal(2.0).into());
            let both = t.operate(&p, Add, &q)?;
            let negated = |t: &mut Tracer, x: &Value| {
                t.arithmetic(Ufunc::Unary(UnaryOp::Negate), std::slice::from_ref(x))
            };
            let [a, b, c] = match which {
                0 => [negated(t, &q)?, t.operate(&q, Sub, &p)?, p.clone()],
                1 => {
                    let reach = chain(t, &two, &[(Mult, &p), (Add, &q)])?;
                    [negated(t, &reach)?, both.clone(), negated(t, &p)?]
                }
                _ => [q.clone(), negated(t, &both)?, chain(t, &two, &[(Mult, &q), (Add, &p)])?],
            };
            let [a, b, c] = [(a, &p, &both), (b, &p, &q), (c, &q, &both)].map(|(above, x, y)| {
                let below = t.operate(x, Mult, y)?;
                t.operate(&above, Div, &below)
            });
            self.weighted(t, span, [a?, b?, c?])?;
        }
        Ok(())
    }
}
