//! Functions that are short for a few masked assignments or products.

use ruff_python_ast::Operator::{Add, BitOr, Mult};
use tilery_program::DType;

use crate::python::library::{Call, Entry};
use crate::python::walk::Arguments;
use crate::python::{Result, Tracer, Value};

pub const FUNCTIONS: &[Entry] =
    &[("numpy.piecewise", piecewise), ("numpy.polyval", polynomial), ("numpy.putmask", put_mask)];

/// Later conditions win, and an extra piece is for the cells that meet none.
fn piecewise(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([x, conditions, pieces], []) = call.bind(t, ["x", "condlist", "funclist"], [])?;
    let (mut conditions, pieces) = (t.items(&conditions)?, t.items(&pieces)?);
    let is_mask = |value: &Value| t.is_mask(value);
    if conditions.is_empty() || !conditions.iter().all(is_mask) {
        return Err(t.refuse("`np.piecewise` needs a list of masks", "use `np.where` on numbers"));
    }
    if pieces.len() == conditions.len() + 1 {
        let either = |any, other: &Value| t.operate(&any, BitOr, other);
        let any = conditions[1..].iter().try_fold(conditions[0].clone(), either)?;
        conditions.push(t.numpy("logical_not", [any])?);
    } else if pieces.len() != conditions.len() {
        return Err(t.value_error("there must be a function for each condition, or one more"));
    }
    let x = t.array_from(&x)?;
    let result =
        t.numpy("zeros_like", [x.clone().into()]).and_then(|zeros| t.array_from(&zeros))?;
    for (condition, piece) in conditions.iter().zip(pieces) {
        let values = match piece {
            Value::Function(..) | Value::Closure(_) | Value::Library(_) => {
                let selected = t.get_cells(&x, condition)?;
                t.without_writes(|t| t.call(&piece, Arguments::of([selected])))?
            }
            constant => constant,
        };
        t.set_cells(&result, condition, &values)?;
    }
    Ok(result.into())
}

/// Horner's rule, from zeros as in NumPy.
fn polynomial(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([coefficients, x], []) = call.bind(t, ["p", "x"], [])?;
    let (coefficients, x) = (t.array_from(&coefficients)?, Value::from(t.array_from(&x)?));
    let zeros = t.numpy("zeros_like", [x.clone()])?;
    t.items(&coefficients.into())?.iter().try_fold(zeros, |total, coefficient| {
        let scaled = t.operate(&total, Mult, &x)?;
        t.operate(&scaled, Add, coefficient)
    })
}

fn put_mask(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([target, mask, values], []) = call.bind(t, ["a", "mask", "values"], [])?;
    let Value::Array(view) = &target else { return Err(t.refuse_value(&target, "as an array")) };
    t.check_writable(view, "putmask: output array")?;
    let mut is_alike = |value: &Value| match value {
        Value::Array(other) => t.are_one_shape(&other.shape(), &view.shape()),
        _ => Ok(false),
    };
    let (fits, is_whole) = (is_alike(&mask)?, is_alike(&values)?);
    let values = match &values {
        Value::Number(_) if fits && t.is_mask(&mask) => values,
        Value::Array(all)
            if fits && is_whole && t.is_mask(&mask) && t.cell_type(all) == t.cell_type(view) =>
        {
            t.get_cells(all, &mask)?
        }
        _ => {
            let message = "`np.putmask` needs a mask like its array, and a number or a like array";
            return Err(t.refuse(message, "write `a[mask] = values`"));
        }
    };
    t.set_cells(view, &mask, &values).map(|()| Value::None)
}

impl Tracer<'_> {
    fn is_mask(&self, value: &Value) -> bool {
        matches!(value, Value::Array(view) if self.cell_type(view) == DType::Bool)
    }
}
