//! The functions, constants and attributes that traced code may use.

mod arrays;
mod builtins;
mod containers;
mod dtypes;
mod iteration;
mod math;
mod numpy;
mod objects;

use std::f64::consts;
use std::rc::Rc;

use super::lower::UFUNCS;
use super::stop::{MOVE_OUT, Stop};
use super::walk::Arguments;
use super::{Result, Tracer, Value};

/// A function's full name, and what a call of it does.
type Entry = (&'static str, fn(&mut Tracer, Call) -> Result<Value>);

/// A call of a library function.
struct Call<'a> {
    name: &'a str,
    arguments: Arguments,
}

const TABLES: &[&[Entry]] = &[
    builtins::FUNCTIONS,
    containers::FUNCTIONS,
    dtypes::FUNCTIONS,
    iteration::FUNCTIONS,
    math::FUNCTIONS,
    math::scalar::FUNCTIONS,
    numpy::FUNCTIONS,
    objects::FUNCTIONS,
];

fn entries() -> impl Iterator<Item = &'static Entry> {
    TABLES.iter().chain(arrays::TABLES).copied().flatten()
}

fn entry(name: &str) -> Option<&'static Entry> {
    entries().find(|(known, _)| *known == name)
}

fn is_function(name: &str) -> bool {
    entry(name).is_some()
        || UFUNCS.iter().any(|(ufunc, _)| name.strip_prefix("numpy.") == Some(ufunc))
}

/// Whether a function is done with its first argument, an iterable, when it returns.
pub(super) fn consumes_iterable(name: &str) -> bool {
    let builtin = name.strip_prefix("builtins.");
    matches!(builtin, Some("sum" | "min" | "max" | "tuple" | "list" | "all" | "any"))
}

impl Tracer<'_> {
    pub(super) fn call_library(&mut self, name: &str, arguments: Arguments) -> Result<Value> {
        let call = Call { name, arguments };
        let in_numpy = name.strip_prefix("numpy.");
        if let Some((_, ufunc)) = UFUNCS.iter().find(|(known, _)| Some(*known) == in_numpy) {
            return math::ufunc(self, *ufunc, call);
        }
        if let Some(reduced) = self.reduce_items(&call)? {
            return Ok(reduced);
        }
        match entry(name) {
            Some((_, function)) => function(self, call),
            None => Err(self.refuse_member(name)),
        }
    }

    pub(super) fn call_named(
        &mut self,
        name: &str,
        positional: impl Into<Vec<Value>>,
    ) -> Result<Value> {
        self.call_library(name, Arguments::of(positional))
    }

    /// `name[key]`.
    pub(super) fn subscript_library(&mut self, name: &str, key: &Value) -> Result<Value> {
        match name {
            "numpy.s_" => Ok(key.clone()),
            "numpy.r_" | "numpy.c_" => self.join_subscript(key, name == "numpy.c_"),
            "numpy.mgrid" | "numpy.ogrid" => self.grid(key, name == "numpy.ogrid"),
            _ => Err(self.refuse_value(&Value::Library(name.into()), "with this subscript")),
        }
    }

    fn refuse_member(&self, name: &str) -> Stop {
        let message = format!("`{}` is not supported", name.trim_start_matches("builtins."));
        self.refuse(message, &format!("{MOVE_OUT}; docs/subset.md lists what is supported"))
    }

    /// `whole.name`.
    pub(super) fn attribute(&mut self, whole: &Value, name: &str) -> Result<Value> {
        for lookup in [containers::attribute, dtypes::attribute, math::attribute] {
            if let Some(found) = lookup(self, whole, name)? {
                return Ok(found);
            }
        }
        let found = match (whole, name) {
            (Value::Library(module), _) => Some(self.member(module, name)),
            (Value::Array(view), _) => {
                let found = numpy::attribute(self, view, name)?;
                return found.ok_or_else(|| self.refuse_member(&format!("numpy.ndarray.{name}")));
            }
            (Value::Slice(parts), "start") => Some(parts[0].clone()),
            (Value::Slice(parts), "stop") => Some(parts[1].clone()),
            (Value::Slice(parts), "step") => Some(parts[2].clone()),
            (Value::Number(number), "dtype") if !number.weak => {
                Some(Value::DType(self.dtype(*number)))
            }
            (Value::Number(number), "copy") if !number.weak => {
                let copy = Value::Library("numpy.generic.copy".into());
                Some(self.library("functools.partial", [copy, whole.clone()])?)
            }
            (Value::Number(number), "shape" | "ndim" | "size") if !number.weak => {
                Some(self.library(&format!("numpy.{name}"), [whole.clone()])?)
            }
            _ => None,
        };
        found.ok_or_else(|| self.refuse_value(whole, &format!("for its attribute `{name}`")))
    }

    fn member(&mut self, module: &str, name: &str) -> Value {
        let constant = match (module, name) {
            ("numpy", "newaxis") => return Value::None,
            ("numpy" | "math", "pi") => consts::PI,
            ("numpy" | "math", "e") => consts::E,
            ("numpy" | "math", "inf") => f64::INFINITY,
            ("numpy" | "math", "nan") => f64::NAN,
            ("math", "tau") => consts::TAU,
            _ => return Value::Library(Rc::from(format!("{module}.{name}"))),
        };
        self.literal(constant).into()
    }
}

impl Call<'_> {
    /// The `required` arguments and the `optional` ones, which are `None` where left out.
    fn bind<const R: usize, const O: usize>(
        &self,
        tracer: &Tracer,
        required: [&str; R],
        optional: [&str; O],
    ) -> Result<([Value; R], [Value; O])> {
        let Arguments { positional, keywords } = &self.arguments;
        let names = [&required[..], &optional[..]].concat();
        let find = |at: usize| {
            let named = || keywords.iter().find(|(name, _)| name == names[at]).map(|(_, v)| v);
            positional.get(at).or_else(named).cloned()
        };
        let found = (0..R + O).filter(|&at| find(at).is_some()).count();
        if found != positional.len() + keywords.len() || (0..R).any(|at| find(at).is_none()) {
            return Err(self.refuse(tracer, &names.join(", ")));
        }
        let value = |at| find(at).unwrap_or(Value::None);
        Ok((std::array::from_fn(value), std::array::from_fn(|at| value(R + at))))
    }

    /// As [`Self::bind`], where only the first `leading` may be passed by position.
    fn bind_named<const R: usize, const O: usize>(
        &self,
        tracer: &Tracer,
        required: [&str; R],
        optional: [&str; O],
        leading: usize,
    ) -> Result<([Value; R], [Value; O])> {
        if self.arguments.positional.len() > leading {
            let mut names = [&required[..], &optional[..]].concat();
            names.insert(leading, "*");
            return Err(self.refuse(tracer, &names.join(", ")));
        }
        self.bind(tracer, required, optional)
    }

    /// Whether an argument is given, even as `None`.
    fn gives(&self, position: usize, name: &str) -> bool {
        let Arguments { positional, keywords } = &self.arguments;
        positional.len() > position || keywords.iter().any(|(given, _)| given == name)
    }

    /// A method's call with its numbers in one tuple: `a.reshape(2, 3)` as `a.reshape((2, 3))`.
    fn with_packed_tail(mut self) -> Self {
        let positional = &mut self.arguments.positional;
        if positional.len() > 2 {
            let tail = positional.split_off(1);
            positional.push(Value::tuple(tail));
        }
        self
    }

    fn only(&self, tracer: &Tracer) -> Result<Value> {
        let ([value], []) = self.bind(tracer, ["x"], [])?;
        Ok(value)
    }

    /// The arguments of a function that takes no keywords.
    fn positional(&self, tracer: &Tracer) -> Result<&[Value]> {
        let Arguments { positional, keywords } = &self.arguments;
        if keywords.is_empty() { Ok(positional) } else { Err(self.refuse(tracer, "...")) }
    }

    fn refuse(&self, tracer: &Tracer, parameters: &str) -> Stop {
        let name = self.name.trim_start_matches("builtins.");
        let advice = format!("the supported form is `{name}({parameters})`");
        tracer.refuse(format!("these arguments of `{name}` are not supported"), &advice)
    }
}
