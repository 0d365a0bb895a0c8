//! NumPy's functions on whole arrays, and the readers of arguments that they share.

mod advanced;
mod axes;
mod calculus;
mod cases;
mod editing;
mod gather;
mod grids;
mod join;
mod literal;
mod pad;
mod patch;
mod products;
mod reduce;
mod reshape;
mod roll;
mod search;
mod statistics;
mod weights;

use ruff_python_ast::Operator;
use tilery_program::{DType, Expr, ExprId, Index};

use super::Entry;
use crate::Exception;
use crate::python::lower::Ufunc;
use crate::python::stop::{Stop, VALUE_ERROR};
use crate::python::value::{Number, View};
use crate::python::walk::Arguments;
use crate::python::{Result, Tracer, Value};

pub(super) const TABLES: &[&[Entry]] = &[
    advanced::FUNCTIONS,
    axes::FUNCTIONS,
    calculus::FUNCTIONS,
    cases::FUNCTIONS,
    editing::FUNCTIONS,
    grids::FUNCTIONS,
    join::FUNCTIONS,
    literal::FUNCTIONS,
    pad::FUNCTIONS,
    products::FUNCTIONS,
    reduce::FUNCTIONS,
    reshape::FUNCTIONS,
    roll::FUNCTIONS,
    search::FUNCTIONS,
    statistics::FUNCTIONS,
    weights::FUNCTIONS,
];

const AXIS_ERROR: Exception = Exception::Builtin("AxisError");

impl Tracer<'_> {
    /// An integer argument that decides the structure of the code.
    fn fixed(&mut self, value: &Value, what: &str) -> Result<i64> {
        let index = self.steady_index(value)?;
        self.pin(&index, what)
    }

    fn flag(&mut self, value: &Value, default: bool) -> Result<bool> {
        if *value == Value::None { Ok(default) } else { self.truth(value) }
    }

    /// The items of an argument that may be a sequence or a single value.
    fn one_or_more(&mut self, value: &Value) -> Result<Vec<Value>> {
        match value {
            Value::Array(view) if view.rank() == 0 => {
                Ok(vec![self.get_cells(view, &Value::tuple(Vec::new()))?])
            }
            Value::Number(_) | Value::None => Ok(vec![value.clone()]),
            _ => self.items(value),
        }
    }

    fn axis(&mut self, value: &Value, rank: usize) -> Result<usize> {
        let axis = self.fixed(value, "this axis")?;
        let from_start = usize::try_from(if axis < 0 { axis + rank as i64 } else { axis });
        from_start.ok().filter(|&axis| axis < rank).ok_or_else(|| {
            let message = format!("axis {axis} is out of bounds for array of dimension {rank}");
            self.raise(AXIS_ERROR, message)
        })
    }

    /// Distinct axes, or all of them for `None`.
    fn axes(&mut self, value: &Value, rank: usize) -> Result<Vec<usize>> {
        if *value == Value::None {
            return Ok((0..rank).collect());
        }
        let mut axes = Vec::new();
        for item in self.one_or_more(value)? {
            let axis = self.axis(&item, rank)?;
            if axes.contains(&axis) {
                return Err(self.value_error("repeated axis"));
            }
            axes.push(axis);
        }
        Ok(axes)
    }

    /// An array and one of its axes, or for `None` its cells as a vector.
    fn along_or_flat(&mut self, source: &Value, axis: &Value) -> Result<(View, usize)> {
        let view = self.array_from(source)?.with_rank(1);
        if *axis == Value::None {
            return Ok((self.as_vector(&view)?, 0));
        }
        let axis = self.axis(axis, view.rank())?;
        Ok((view, axis))
    }

    fn value_error(&self, message: impl Into<String>) -> Stop {
        self.raise(VALUE_ERROR, message)
    }

    fn is_empty(&mut self, extent: &Index) -> Result<bool> {
        self.decide(extent.below(1), "whether this array is empty")
    }

    fn are_equal(&mut self, a: &Index, b: &Index) -> Result<bool> {
        self.decide(a.equals(b), "whether these shapes match")
    }

    fn dtype_or(&self, value: &Value, default: DType) -> Result<DType> {
        Ok(self.optional_dtype(value)?.unwrap_or(default))
    }

    fn optional_dtype(&self, value: &Value) -> Result<Option<DType>> {
        if *value == Value::None { Ok(None) } else { self.to_dtype(value).map(Some) }
    }

    fn cell_type(&self, view: &View) -> DType {
        self.array(view.array).dtype
    }

    pub(in crate::python) fn library<const N: usize>(
        &mut self,
        name: &str,
        values: [Value; N],
    ) -> Result<Value> {
        self.call_library(name, Arguments { positional: values.into(), keywords: Vec::new() })
    }

    fn numpy<const N: usize>(&mut self, name: &str, values: [Value; N]) -> Result<Value> {
        self.library(&format!("numpy.{name}"), values)
    }

    fn operate(&mut self, a: &Value, op: Operator, b: &Value) -> Result<Value> {
        self.binary_operator(op, a.clone(), b.clone())
    }

    /// A ufunc on the values at one point of a statement.
    fn pointwise<const N: usize>(&mut self, ufunc: Ufunc, operands: [ExprId; N]) -> Result<ExprId> {
        let operands = operands.map(|expr| Number { expr, weak: false }.into());
        match self.ufunc(ufunc, &operands, None)? {
            Value::Number(result) => Ok(result.expr),
            _ => unreachable!("a ufunc on numbers gives a number"),
        }
    }

    fn choose(&mut self, test: ExprId, a: ExprId, b: ExprId) -> ExprId {
        self.add(Expr::Select([test, a, b]), self.draft.program.exprs.dtype(a))
    }

    /// The product of some lengths, as a Python integer.
    pub(in crate::python) fn size(
        &mut self,
        shape: impl IntoIterator<Item = Index>,
    ) -> Result<Value> {
        shape.into_iter().try_fold(self.integer(1.into()), |size, extent| {
            let extent = self.integer(extent);
            self.binary_operator(Operator::Mult, size, extent)
        })
    }

    /// Gives a result, after storing it in the `out` argument if there is one.
    fn deliver(&mut self, result: Value, out: &Value) -> Result<Value> {
        let target = match out {
            Value::None => return Ok(result),
            Value::Array(target) => target,
            _ => return Err(self.refuse_value(out, "as an array")),
        };
        let source = self.array_from(&result)?;
        if self.cell_type(&source) != self.cell_type(target) {
            return Err(self.refuse("`out` must have the result's type", "assign the result"));
        }
        if !self.are_one_shape(&source.shape(), &target.shape())? {
            return Err(self.value_error("the output array has the wrong shape"));
        }
        self.set_cells(target, &Value::Ellipsis, &result).map(|()| out.clone())
    }

    fn are_one_shape(&mut self, a: &[Index], b: &[Index]) -> Result<bool> {
        let mut same = a.len() == b.len();
        for (a, b) in a.iter().zip(b) {
            same = same && self.are_equal(a, b)?;
        }
        Ok(same)
    }
}
