//! Calls: arguments are matched with parameters, and the body is traced in place.

use std::collections::BTreeMap;
use std::rc::Rc;

use cranelift_entity::EntityRef;
use ruff_python_ast as ast;

use crate::python::library::consumes_iterable;
use crate::python::scope::Outer;
use crate::python::source::Definition;
use crate::python::stop::{Stop, TYPE_ERROR};
use crate::python::value::Closure;
use crate::python::{Result, Tracer, Value};
use crate::{ObjectId, Place, Source};

const KEEP_SOURCE: &str =
    "define it in a file or a notebook cell, and reload the module after editing it";

#[derive(Default)]
pub struct Arguments {
    pub positional: Vec<Value>,
    pub keywords: Vec<(String, Value)>,
}

/// A function that is about to run.
struct Callee<'a> {
    definition: &'a Definition,
    outer: Outer,
    /// Those of a closure. The environment has the defaults of its own functions.
    defaults: Option<&'a BTreeMap<String, Value>>,
}

impl Tracer<'_> {
    /// Traces the call that the environment describes, and gives what it returns.
    pub(in crate::python) fn call_from_outside(&mut self) -> Result<Value> {
        if let Some(excerpt) = self.outside.environment.excerpt() {
            return self.run_excerpt(&excerpt);
        }
        let function = self.read(Place::Function)?.unwrap_or(Value::None);
        let Value::Function(_, source) = &function else {
            return Err(self.refuse_value(&function, "as the function to compile"));
        };
        let definition = self.definition(source)?;
        self.site = Some(definition.site);
        self.draft.program.name.clone_from(&definition.name);
        let mut names =
            positional(&definition.parameters).map(|parameter| parameter.name().as_str());
        let mut arguments = Arguments::default();
        for (at, keyword) in self.outside.environment.keywords().into_iter().enumerate() {
            let name = keyword.as_deref().or_else(|| names.next());
            let value = self.read_as(Place::Argument(at), name)?.unwrap_or(Value::None);
            match keyword {
                Some(keyword) => arguments.keywords.push((keyword, value)),
                None => arguments.positional.push(value),
            }
        }
        let outer = Outer::Function(ObjectId::new(0));
        self.run(&Callee { definition: &definition, outer, defaults: None }, arguments)
    }

    fn definition(
        &mut self,
        source: &std::result::Result<Source, String>,
    ) -> Result<Rc<Definition>> {
        let found = source.as_ref().map_err(String::clone).and_then(|s| self.files.definition(s));
        found.map_err(|message| self.refuse(message, KEEP_SOURCE))
    }

    pub(super) fn closure(&mut self, definition: Definition) -> Result<Value> {
        let mut defaults = BTreeMap::new();
        for parameter in definition.parameters.iter_non_variadic_params() {
            if let Some(default) = parameter.default() {
                defaults.insert(parameter.name().to_string(), self.eval(default)?);
            }
        }
        Ok(Value::Closure(Rc::new(Closure { definition, scope: self.scopes.capture(), defaults })))
    }

    pub(super) fn call_expression(&mut self, call: &ast::ExprCall) -> Result<Value> {
        let (function, receiver) = self.callable(&call.func)?;
        let positional = match (&function, &*call.arguments.args) {
            (Value::Library(name), [first @ ast::Expr::Generator(_), rest @ ..])
                if consumes_iterable(name) =>
            {
                // These two may stop before the item that fails.
                let stops_early = matches!(&**name, "builtins.any" | "builtins.all");
                let items = self
                    .eval_consumed(first)
                    .map_err(|stop| if stops_early { stop.doubted() } else { stop });
                [vec![items?], self.spread(rest)?].concat()
            }
            (_, all) => self.spread(all)?,
        };
        let positional = receiver.into_iter().chain(positional).collect();
        let mut arguments = Arguments { positional, keywords: Vec::new() };
        for keyword in &call.arguments.keywords {
            self.at(keyword);
            let unnamed = || self.refuse("`**` in a call is not supported", "name each argument");
            let name = keyword.arg.as_ref().ok_or_else(unnamed)?.to_string();
            arguments.keywords.push((name, self.eval(&keyword.value)?));
        }
        self.at(call);
        self.call(&function, arguments)
    }

    /// What is called, and the string whose `format` that is.
    fn callable(&mut self, code: &ast::Expr) -> Result<(Value, Option<Value>)> {
        let Some(method) = code.as_attribute_expr().filter(|x| x.attr.as_str() == "format") else {
            return Ok((self.eval(code)?, None));
        };
        let whole = self.eval(&method.value)?;
        self.at(method);
        Ok(match whole {
            Value::Str(_) => (Value::Library("builtins.str.format".into()), Some(whole)),
            _ => (self.attribute(&whole, "format")?, None),
        })
    }

    fn call(&mut self, function: &Value, mut arguments: Arguments) -> Result<Value> {
        match function {
            Value::Library(name) => self.call_library(name, arguments),
            Value::Method(view, name) => {
                arguments.positional.insert(0, Value::Array(view.clone()));
                self.call_library(name, arguments)
            }
            Value::Function(id, source) => {
                let (definition, outer) = (&self.definition(source)?, Outer::Function(*id));
                self.call_helper(&Callee { definition, outer, defaults: None }, arguments)
            }
            Value::Closure(closure) => {
                let Closure { definition, scope, defaults } = &**closure;
                let (outer, defaults) = (Outer::Scope(*scope), Some(defaults));
                self.call_helper(&Callee { definition, outer, defaults }, arguments)
            }
            Value::Other(_, description) => {
                let advice = "call plain Python functions, and the NumPy ones in docs/subset.md";
                Err(self.refuse(format!("cannot call {description}"), advice))
            }
            _ => {
                Err(self.raise(TYPE_ERROR, format!("{} is not callable", self.describe(function))))
            }
        }
    }

    fn call_helper(&mut self, callee: &Callee, arguments: Arguments) -> Result<Value> {
        let (site, depth) = (self.site, self.calls.len());
        self.calls.extend(site);
        self.site = Some(callee.definition.site);
        let result = self.run(callee, arguments);
        self.calls.truncate(depth);
        self.site = site;
        result
    }

    fn run(&mut self, callee: &Callee, arguments: Arguments) -> Result<Value> {
        let definition = callee.definition;
        if definition.suspends || definition.parameters.kwarg.is_some() {
            let message = "generators, coroutines and `**` parameters are not supported";
            return Err(self.refuse(message, "use a plain function with named parameters"));
        }
        let bound = self.match_arguments(callee, arguments)?;
        self.in_scope(callee.outer, definition.locals.clone(), |tracer| {
            bound.into_iter().try_for_each(|(name, value)| tracer.bind(&name, value))?;
            tracer.function_body(&definition.body)
        })
    }

    fn match_arguments(
        &mut self,
        callee: &Callee,
        arguments: Arguments,
    ) -> Result<BTreeMap<String, Value>> {
        let parameters = &callee.definition.parameters;
        let mut values = arguments.positional.into_iter();
        let names = positional(parameters).map(|parameter| parameter.name().to_string());
        let mut bound: BTreeMap<_, _> = names.zip(values.by_ref()).collect();
        if let Some(rest) = &parameters.vararg {
            bound.insert(rest.name.to_string(), Value::tuple(values.collect()));
        } else if values.len() > 0 {
            return Err(self.bad_call(callee, "got too many positional arguments"));
        }
        for (name, value) in arguments.keywords {
            if !parameters.args.iter().chain(&parameters.kwonlyargs).any(|p| **p.name() == *name) {
                return Err(
                    self.bad_call(callee, &format!("got an unexpected keyword argument '{name}'"))
                );
            }
            if bound.insert(name.clone(), value).is_some() {
                return Err(
                    self.bad_call(callee, &format!("got multiple values for argument '{name}'"))
                );
            }
        }
        for name in parameters.iter_non_variadic_params().map(|parameter| parameter.name().as_str())
        {
            if !bound.contains_key(name) {
                bound.insert(name.to_owned(), self.default(callee, name)?);
            }
        }
        Ok(bound)
    }

    fn default(&mut self, callee: &Callee, name: &str) -> Result<Value> {
        let default = match callee.outer {
            Outer::Function(id) => self.read(Place::Default(id, name.to_owned()))?,
            Outer::Scope(_) => callee.defaults.and_then(|defaults| defaults.get(name).cloned()),
        };
        default.ok_or_else(|| self.bad_call(callee, &format!("is missing the argument '{name}'")))
    }

    fn bad_call(&self, callee: &Callee, problem: &str) -> Stop {
        self.raise(TYPE_ERROR, format!("{}() {problem}", callee.definition.name))
    }
}

fn positional(parameters: &ast::Parameters) -> impl Iterator<Item = &ast::ParameterWithDefault> {
    parameters.posonlyargs.iter().chain(&parameters.args)
}
