//! The one function of `tilery.fd` that is not written in Python.

use tilery_program::{Comparison, DType};

use crate::python::library::{Call, Entry};
use crate::python::value::SequenceKind;
use crate::python::{Result, Tracer, Value};

pub const FUNCTIONS: &[Entry] = &[("tilery._native.exact_weights", weights)];

fn weights(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([order, offsets, at], []) = call.bind(t, ["order", "offsets", "at"], [])?;
    let (order, at) = (t.fixed(&order, "this order")?, compiled_in(t, &at)?);
    let offsets = t.items(&offsets)?.into_iter().map(|offset| compiled_in(t, &offset));
    let offsets = offsets.collect::<Result<Vec<_>>>()?;
    let weights = crate::exact_weights(order, &offsets, at).map_err(|why| t.value_error(why))?;
    let weights = weights.into_iter().map(|weight| t.literal(weight).into()).collect();
    t.sequence(SequenceKind::List, weights)
}

/// A real number's value in this call, which is then guarded.
fn compiled_in(t: &mut Tracer, value: &Value) -> Result<f64> {
    let number = match value {
        Value::Number(number) if t.dtype(*number).is_integer() => {
            return t.fixed(value, "this offset").map(|offset| offset as f64);
        }
        Value::Number(number) if t.dtype(*number).is_float() => t.cast(number.expr, DType::F64),
        _ => return Err(t.refuse_value(value, "as an offset")),
    };
    let Some(known) = t.known(number) else {
        let advice = "give them as a tuple of numbers, or use `fd.interpolate`";
        return Err(t.refuse("the offsets of a stencil must be known before the run", advice));
    };
    let is_same = t.compare(number, Comparison::Equal, known.to_f64());
    t.test(is_same);
    Ok(known.to_f64())
}
