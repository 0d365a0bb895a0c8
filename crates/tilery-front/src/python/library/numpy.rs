//! NumPy's functions other than ufuncs, and the attributes and methods of its arrays.

use std::rc::Rc;

use tilery_program::{DType, Index};

use super::{Call, Entry, entry};
use crate::python::lower::casts_within_kind;
use crate::python::stop::{TYPE_ERROR, VALUE_ERROR};
use crate::python::value::View;
use crate::python::{Result, Tracer, Value};

pub(super) const FUNCTIONS: &[Entry] = &[
    ("numpy.copy", |t, call| copy(t, &call, "K")),
    ("numpy.copyto", copy_to),
    ("numpy.empty", |t, call| filled(t, &call, None)),
    ("numpy.empty_like", |t, call| filled_like(t, &call, None)),
    ("numpy.full", full),
    ("numpy.full_like", full_like),
    ("numpy.generic.copy", |t, call| call.only(t)),
    ("numpy.ndarray", |t, call| filled(t, &call, None)),
    ("numpy.ndarray.astype", astype),
    ("numpy.ndarray.copy", |t, call| copy(t, &call, "C")),
    ("numpy.ndarray.fill", fill),
    ("numpy.ones", |t, call| filled(t, &call, Some(1))),
    ("numpy.ones_like", |t, call| filled_like(t, &call, Some(1))),
    ("numpy.where", choose),
    ("numpy.zeros", |t, call| filled(t, &call, Some(0))),
    ("numpy.zeros_like", |t, call| filled_like(t, &call, Some(0))),
];

/// The methods that are functions of the same name, with the array first.
const METHODS: [&str; 22] = [
    "all", "any", "argmax", "argmin", "cumprod", "cumsum", "diagonal", "trace", "dot", "max",
    "mean", "min", "prod", "ravel", "repeat", "squeeze", "std", "sum", "swapaxes", "take", "var",
    "nonzero",
];

pub(super) fn attribute(t: &mut Tracer, view: &Rc<View>, name: &str) -> Result<Option<Value>> {
    Ok(match name {
        "shape" => Some(shape_of(t, view)),
        "ndim" => Some(t.integer((view.rank() as i64).into())),
        "dtype" => Some(Value::DType(t.array(view.array).dtype)),
        "size" => Some(t.size(view.shape())?),
        "T" => Some(view.permuted((0..view.rank()).rev()).into()),
        _ => entry(&format!("numpy.ndarray.{name}"))
            .or_else(|| entry(&format!("numpy.{name}")).filter(|_| METHODS.contains(&name)))
            .map(|(name, _)| Value::Method(view.clone(), name)),
    })
}

fn choose(t: &mut Tracer, call: Call) -> Result<Value> {
    match call.positional(t)? {
        [condition] => t.nonzero(condition),
        _ => t.select(&call.bind(t, ["condition", "x", "y"], [])?.0),
    }
}

fn array<'v>(t: &Tracer, value: &'v Value) -> Result<&'v View> {
    if let Value::Array(view) = value {
        Ok(view)
    } else {
        Err(t.refuse_value(value, "as an array"))
    }
}

fn dtype_of(t: &mut Tracer, value: &Value) -> Result<DType> {
    match value {
        Value::Number(number) => Ok(t.dtype(*number)),
        other => t.array_from(other).map(|view| t.array(view.array).dtype),
    }
}

fn shape_of(t: &mut Tracer, view: &View) -> Value {
    Value::tuple(view.shape().into_iter().map(|extent| t.integer(extent)).collect())
}

impl Tracer<'_> {
    pub(super) fn shape_from(&mut self, value: &Value) -> Result<Vec<Index>> {
        let is_several = matches!(value, Value::Sequence(_) | Value::Array(_));
        let extents = if is_several { self.items(value)? } else { vec![value.clone()] };
        let extent = |extent: &Value| {
            let extent = self.index(extent)?;
            if self.decide(extent.below(0), "the sign of this size")? {
                return Err(self.raise(VALUE_ERROR, "negative dimensions are not allowed"));
            }
            Ok(extent)
        };
        extents.iter().map(extent).collect()
    }
}

/// What an array is made with, where the call does not say.
struct Template {
    dtype: DType,
    shape: Vec<Index>,
    order: Vec<usize>,
}

impl Template {
    fn of_shape(t: &mut Tracer, shape: &Value, dtype: DType) -> Result<Self> {
        let shape = t.shape_from(shape)?;
        Ok(Self { dtype, order: (0..shape.len()).collect(), shape })
    }

    fn like(t: &mut Tracer, prototype: &Value) -> Result<Self> {
        let view = &t.array_from(prototype)?;
        Ok(Self { dtype: t.array(view.array).dtype, shape: view.shape(), order: t.order(view) })
    }

    fn make(
        self,
        t: &mut Tracer,
        [dtype, order]: [Value; 2],
        contents: Option<Value>,
    ) -> Result<Value> {
        let dtype = if dtype == Value::None { self.dtype } else { t.to_dtype(&dtype)? };
        let axes = 0..self.shape.len();
        let order = match &order {
            Value::None => self.order,
            Value::Str(letter) if &**letter == "K" => self.order,
            Value::Str(letter) if &**letter == "C" => axes.collect(),
            Value::Str(letter) if &**letter == "F" => axes.rev().collect(),
            _ => return Err(t.refuse("this order is not supported", "use \"C\", \"F\" or \"K\"")),
        };
        let view = t.temporary(dtype, self.shape, order)?;
        contents.map_or(Ok(()), |contents| t.assign(&view, &contents))?;
        Ok(view.into())
    }
}

const OPTIONS: [&str; 2] = ["dtype", "order"];

fn filled(t: &mut Tracer, call: &Call, with: Option<i64>) -> Result<Value> {
    let ([shape], options) = call.bind(t, ["shape"], OPTIONS)?;
    let contents = with.map(|value| t.literal(value).into());
    Template::of_shape(t, &shape, DType::F64)?.make(t, options, contents)
}

fn filled_like(t: &mut Tracer, call: &Call, with: Option<i64>) -> Result<Value> {
    let ([prototype], [dtype, order, shape]) =
        call.bind_named(t, ["a"], ["dtype", "order", "shape"], 3)?;
    let contents = with.map(|value| t.literal(value).into());
    let mut template = Template::like(t, &prototype)?;
    if shape != Value::None {
        template = Template::of_shape(t, &shape, template.dtype)?;
    }
    template.make(t, [dtype, order], contents)
}

fn full(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([shape, contents], options) = call.bind(t, ["shape", "fill_value"], OPTIONS)?;
    let dtype = dtype_of(t, &contents)?;
    Template::of_shape(t, &shape, dtype)?.make(t, options, Some(contents))
}

fn full_like(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([prototype, contents], options) = call.bind(t, ["a", "fill_value"], OPTIONS)?;
    Template::like(t, &prototype)?.make(t, options, Some(contents))
}

fn copy(t: &mut Tracer, call: &Call, usual_order: &str) -> Result<Value> {
    let ([source], [order]) = call.bind(t, ["a"], ["order"])?;
    let order = if order == Value::None { Value::Str(usual_order.into()) } else { order };
    Template::like(t, &source)?.make(t, [Value::None, order], Some(source))
}

fn astype(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([source, dtype], [order, copy]) =
        call.bind_named(t, ["a", "dtype"], ["order", "copy"], 3)?;
    let dtype = t.to_dtype(&dtype)?;
    if copy != Value::None && !t.truth(&copy)? && dtype_of(t, &source)? == dtype {
        return call.bind(t, ["a", "dtype"], ["copy"]).map(|_| source);
    }
    let dtype = Value::DType(dtype);
    Template::like(t, &source)?.make(t, [dtype, order], Some(source))
}

fn fill(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([target, value], []) = call.bind(t, ["a", "value"], [])?;
    if !matches!(value, Value::Number(_)) {
        return Err(t.refuse_value(&value, "as a number"));
    }
    t.set_cells(array(t, &target)?, &Value::Ellipsis, &value).map(|()| Value::None)
}

fn copy_to(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([target, source], [mask]) = call.bind_named(t, ["dst", "src"], ["where"], 2)?;
    let target = array(t, &target)?;
    let from = dtype_of(t, &source)?;
    let to = t.array(target.array).dtype;
    let is_allowed = match source {
        Value::Number(x) => t.can_be_given(x, to),
        _ => casts_within_kind(from, to),
    };
    if !is_allowed {
        return Err(t.raise(TYPE_ERROR, format!("cannot cast array data from {from} to {to}")));
    }
    let source = match mask {
        Value::None => source,
        _ => {
            let converted = t.copied(target)?;
            t.assign(&converted, &source)?;
            t.select(&[mask, converted.into(), target.clone().into()])?
        }
    };
    t.set_cells(target, &Value::Ellipsis, &source).map(|()| Value::None)
}
