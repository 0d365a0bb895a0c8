//! What a run will write, found before it starts, and the names of its values.

use std::collections::BTreeSet;

use tilery_front::python::Traced;
use tilery_front::{Action, Base, Returned};
use tilery_runtime::RunError;

use super::arguments::Given;
use super::{Result, wrong};
use crate::host::{Array, Call, Value};
use crate::{Error, Kernel, export};

/// The arguments and then the returned values, each under the name of its file.
type Names = Vec<(String, Value)>;

pub struct Plan {
    /// The positions of the arguments that may change.
    pub written: BTreeSet<usize>,
    /// The returned values. Before the first call, zeros stand in for them.
    pub results: Vec<Value>,
}

impl Plan {
    pub fn of(kernel: &Kernel, given: &Given) -> Result<Self> {
        kernel.inspect(&given.passed(), |call| {
            let traced = call.trace()?;
            let returned = stand_in(call, &traced, &traced.signature.returned)?;
            Ok(Self {
                written: export::written_arguments(call, &traced),
                results: flatten(&returned)?,
            })
        })
    }

    /// Those of `names` that are saved.
    pub fn outputs<'a>(
        &self,
        given: &Given,
        names: &'a Names,
    ) -> impl Iterator<Item = &'a (String, Value)> {
        let (written, results) = (self.written.clone(), given.values.len());
        let is_output = move |at: usize| at >= results || written.contains(&at);
        let kept = names
            .iter()
            .enumerate()
            .filter(move |(at, (_, x))| is_output(*at) && !matches!(x, Value::None));
        kept.map(|(_, named)| named)
    }
}

pub fn names(given: &Given, results: &[Value]) -> Names {
    let results =
        results.iter().enumerate().map(|(at, value)| (format!("result{at}"), value.clone()));
    given.values.iter().cloned().chain(results).collect()
}

/// An argument's name stands for what the next call would get, so that a swap does not flicker.
pub fn names_to_draw(given: &Given, results: &[Value], feed: &[Option<usize>]) -> Names {
    let mut names = names(given, results);
    advance(&mut names, results, feed);
    names
}

pub fn advance(arguments: &mut [(String, Value)], results: &[Value], feed: &[Option<usize>]) {
    for (result, at) in results.iter().zip(feed) {
        if let Some(at) = at {
            arguments[*at].1 = result.clone();
        }
    }
}

/// What is in a returned value's tuples, lists and dicts, from left to right.
pub fn flatten(returned: &Value) -> Result<Vec<Value>> {
    fn leaves(value: &Value) -> Vec<Value> {
        value.contents().map_or_else(
            || vec![value.clone()],
            |items| items.into_iter().flat_map(leaves).collect(),
        )
    }
    let all = if matches!(returned, Value::None) { Vec::new() } else { leaves(returned) };
    let is_plain = |x: &&Value| {
        matches!(x, Value::None | Value::Str(_) | Value::Number { .. } | Value::Array(_))
    };
    match all.iter().find(|value| !is_plain(value)) {
        Some(other) => {
            wrong(format!("the function returns {}, which cannot be saved", other.describe()))
        }
        None => Ok(all),
    }
}

/// A value with the types and shapes of one that is returned, which takes no memory.
fn stand_in(call: &Call, traced: &Traced, returned: &Returned) -> Result<Value> {
    let Traced { program, signature, operands } = traced;
    let all = |items: &[Returned]| {
        items.iter().map(|item| stand_in(call, traced, item)).collect::<Result<_>>()
    };
    Ok(match returned {
        Returned::None => Value::None,
        Returned::Str(text) => Value::Str(text.as_str().into()),
        Returned::Object(id) => call.object(*id).clone(),
        Returned::Tuple(items) | Returned::List(items) => Value::tuple(all(items)?),
        Returned::Apply(action, operands) => {
            let operands: Vec<_> = all(operands)?;
            match action {
                Action::Dict => Value::tuple(operands.into_iter().skip(1).step_by(2).collect()),
                Action::Instance => Value::instance(operands[0].clone(), &operands[1..]),
                _ => operands.last().cloned().unwrap_or(Value::None),
            }
        }
        Returned::Array(base, window) => {
            let array = &program.arrays[match *base {
                Base::Array(id) => id,
                Base::Reported(at) => program.reported[at],
            }];
            let admitted = signature
                .admit(operands)
                .ok_or_else(|| Error::Bug("a call fails its own guards".into()))?;
            let mut zeros = Array::new::<RunError>((array.dtype, &[], &[]), |_| Ok(()))?;
            zeros.cells.shape = match window {
                Some(window) => admitted.dims(window.axes.iter().map(|axis| &axis.extent)),
                None => admitted.dims(&array.shape),
            };
            zeros.cells.strides = zeros.cells.shape.iter().map(|_| 0).collect();
            Value::Array(zeros)
        }
        _ => Value::python(0.0),
    })
}
