//! A piece of a top level, which the tracer runs in place of a function's body.

use std::rc::Rc;
use std::slice;

use cranelift_entity::EntityRef;
use ruff_python_ast::{Expr, Stmt};
use ruff_text_size::TextRange;

use super::Script;
use super::effects::Names;
use super::returnable::Met;
use crate::python::scope::Outer;
use crate::python::source::Site;
use crate::python::value::{Record, RecordKind};
use crate::python::{Result, Tracer, Value};
use crate::{Error, ObjectId, Place, Source};

/// Code whose globals are those of [`Place::Function`]. It returns a value for an expression, and
/// for a statement a tuple with one for each of its [`Self::outputs`].
#[derive(Clone)]
pub struct Excerpt {
    source: Source,
    code: Code,
}

#[derive(Clone)]
enum Code {
    Statement {
        statement: Stmt,
        /// The names whose earlier values it may need.
        inputs: Names,
        outputs: Names,
    },
    Expression(Expr),
    Member(String, String),
}

impl Script {
    pub fn statement(&self, at: usize) -> Excerpt {
        let (statement, effects) = (self.steps[at].statement.clone(), &self.steps[at].effects);
        let outputs = effects.binds.clone();
        // A compound statement may leave a name as it was.
        let is_needed = |name: &&String| is_compound(&statement) || effects.reads.contains(*name);
        let inputs = outputs.difference(&effects.loop_targets).filter(is_needed).cloned().collect();
        let code = Code::Statement { statement, inputs, outputs };
        Excerpt { source: self.source(), code }
    }

    pub(super) fn expression(&self, expr: &Expr) -> Excerpt {
        Excerpt { source: self.source(), code: Code::Expression(expr.clone()) }
    }
}

fn is_compound(statement: &Stmt) -> bool {
    !matches!(statement, Stmt::Assign(_) | Stmt::AnnAssign(_) | Stmt::AugAssign(_) | Stmt::Expr(_))
}

impl Excerpt {
    /// An expression on its own. `path` says in messages where it comes from.
    pub fn parse(path: &str, text: &str) -> std::result::Result<Self, Box<Error>> {
        let script = Script::parse(path, text)?;
        let parsed = ruff_python_parser::parse_expression(text);
        Ok(script.expression(parsed.map_err(|error| script.syntax_error(&error))?.expr()))
    }

    /// A member of a library, which may be a constant such as `math.pi`.
    pub fn member(script: &Script, module: &str, name: &str) -> Self {
        Self { source: script.source(), code: Code::Member(module.to_owned(), name.to_owned()) }
    }

    pub fn source(&self) -> &Source {
        &self.source
    }

    /// The names that it binds.
    pub fn outputs(&self) -> Vec<&str> {
        match &self.code {
            Code::Statement { outputs, .. } => outputs.iter().map(String::as_str).collect(),
            _ => Vec::new(),
        }
    }

    /// Whether a function that it calls might see an old value of `name`, which it binds.
    pub fn hides(&self, name: &str) -> bool {
        let Code::Statement { statement, outputs, .. } = &self.code else { return false };
        is_compound(statement) && outputs.contains(name)
    }
}

impl Tracer<'_> {
    pub(in crate::python) fn run_excerpt(&mut self, excerpt: &Excerpt) -> Result<Value> {
        self.read(Place::Function)?;
        let file = self.files.open(&excerpt.source).map_err(|why| self.refuse(why, ""))?;
        self.site = Some(Site { file, range: TextRange::default() });
        let locals = Rc::new(excerpt.outputs().into_iter().map(str::to_owned).collect());
        let (module, mut met) = (ObjectId::new(0), Met::default());
        let value = self.with_slots(module, |tracer| {
            tracer.in_scope(Outer::Function(module), Rc::clone(&locals), |tracer| {
                met = Met::new(tracer.scopes.current());
                let value = tracer.run_code(&excerpt.code)?;
                tracer.returnable(&value, &mut met)
            })
        })?;
        let Value::Record(Record { kind: RecordKind::Action(_), items, .. }) = &value else {
            return Ok(value);
        };
        // All but the last are changes to the caller's objects.
        let mut steps = items.to_vec();
        for change in &mut steps[..items.len() - 1] {
            *change =
                change.clone().holding(self.all_returnable(change.elements(), &mut met)?.into());
        }
        Ok(value.clone().holding(steps.into()))
    }

    fn run_code(&mut self, code: &Code) -> Result<Value> {
        match code {
            Code::Expression(expr) => self.eval(expr).and_then(|value| self.current(value)),
            Code::Member(module, name) => {
                self.attribute(&Value::Library(module.as_str().into()), name)
            }
            Code::Statement { statement, inputs, outputs } => {
                for name in inputs {
                    let earlier = self.read(Place::Global(ObjectId::new(0), name.clone()))?;
                    earlier.map_or(Ok(()), |value| self.bind(name, value))?;
                }
                self.block(slice::from_ref(statement))?;
                let output = |name: &String| {
                    self.look_up(name).and_then(|value| self.current(value)).unwrap_or(Value::Lost)
                };
                Ok(Value::tuple(outputs.iter().map(output).collect()))
            }
        }
    }
}
