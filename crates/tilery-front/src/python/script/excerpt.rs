//! A piece of a top level, which the tracer runs in place of a function's body.

use std::rc::Rc;
use std::slice;

use cranelift_entity::EntityRef;
use ruff_python_ast::{Expr, Stmt};
use ruff_text_size::TextRange;

use super::Script;
use super::effects::Names;
use crate::python::scope::Outer;
use crate::python::source::Site;
use crate::python::value::{Sequence, SequenceKind};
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
        binds: Names,
        outputs: Names,
    },
    Expression(Expr),
    Member(String, String),
}

/// Heads a tuple that stands for a value which a compiled function cannot return.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tag {
    /// Followed by its start, stop and step, as is a range.
    Slice,
    Range,
    Ellipsis,
    /// Followed by a zero of that type.
    DType,
    /// Followed by its full name.
    Library,
    /// Followed by a phrase that describes it.
    Unusable,
}

impl Tag {
    const ALL: [Self; 6] =
        [Self::Slice, Self::Range, Self::Ellipsis, Self::DType, Self::Library, Self::Unusable];

    pub fn parse(text: &str) -> Option<Self> {
        text.starts_with('\0').then(|| Self::ALL.into_iter().find(|tag| tag.text() == text))?
    }

    fn text(self) -> String {
        format!("\0{self:?}")
    }

    fn on(self, parts: impl IntoIterator<Item = Value>) -> Value {
        Value::tuple([Value::Str(self.text().into())].into_iter().chain(parts).collect())
    }
}

impl Script {
    pub fn statement(&self, at: usize) -> Excerpt {
        let (statement, effects) = (self.steps[at].statement.clone(), &self.steps[at].effects);
        let changed = effects.changes.iter().filter(|name| effects.mentions.contains(*name));
        let outputs: Names = changed.chain(&effects.binds).cloned().collect();
        // A compound statement may leave a name as it was.
        let is_needed = |name: &&String| is_compound(&statement) || effects.reads.contains(*name);
        let inputs = outputs.difference(&effects.loop_targets).filter(is_needed).cloned().collect();
        let code = Code::Statement { statement, inputs, binds: effects.binds.clone(), outputs };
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

    /// The names that it binds or changes.
    pub fn outputs(&self) -> Vec<&str> {
        match &self.code {
            Code::Statement { outputs, .. } => outputs.iter().map(String::as_str).collect(),
            _ => Vec::new(),
        }
    }

    pub fn binds(&self, name: &str) -> bool {
        matches!(&self.code, Code::Statement { binds, .. } if binds.contains(name))
    }

    /// Whether a function that it calls may see a name after it has changed that name.
    pub fn has_parts(&self) -> bool {
        matches!(&self.code, Code::Statement { statement, .. } if is_compound(statement))
    }
}

impl Tracer<'_> {
    pub(in crate::python) fn run_excerpt(&mut self, excerpt: &Excerpt) -> Result<Value> {
        self.read(Place::Function)?;
        let file = self.files.open(&excerpt.source).map_err(|why| self.refuse(why, ""))?;
        self.site = Some(Site { file, range: TextRange::default() });
        let locals = Rc::new(excerpt.outputs().into_iter().map(str::to_owned).collect());
        let module = ObjectId::new(0);
        self.with_slots(module, |tracer| {
            tracer.in_scope(Outer::Function(module), Rc::clone(&locals), |tracer| {
                tracer.run_code(&excerpt.code)
            })
        })
    }

    fn run_code(&mut self, code: &Code) -> Result<Value> {
        let value = match code {
            Code::Expression(expr) => self.eval(expr)?,
            Code::Member(module, name) => {
                self.attribute(&Value::Library(module.as_str().into()), name)?
            }
            Code::Statement { statement, inputs, outputs, .. } => {
                inputs.iter().try_for_each(|name| self.inherit(name))?;
                self.block(slice::from_ref(statement))?;
                let outputs = outputs.iter().map(|name| self.output(name));
                return Ok(Value::tuple(outputs.collect::<Result<_>>()?));
            }
        };
        self.returnable(&value)
    }

    /// Gives a local its earlier value, if it has one. A container is copied, so that it may change.
    fn inherit(&mut self, name: &str) -> Result<()> {
        let Some(value) = self.read(Place::Global(ObjectId::new(0), name.to_owned()))? else {
            return Ok(());
        };
        let may_change = value.is_dict() || value.is_sequence(SequenceKind::List);
        let own = if may_change { self.house(value.contents()) } else { value };
        self.bind(name, own)
    }

    fn output(&mut self, name: &str) -> Result<Value> {
        let value = self.look_up(name).and_then(|value| self.current(value)).unwrap_or(Value::Lost);
        self.returnable(&value)
    }

    fn returnable(&mut self, value: &Value) -> Result<Value> {
        let mut all = |items: &[Value]| {
            items.iter().map(|item| self.returnable(item)).collect::<Result<Vec<_>>>()
        };
        Ok(match value {
            Value::None | Value::Str(_) | Value::Number(_) | Value::Array(_) => value.clone(),
            Value::Function(..) | Value::Other(..) => value.clone(),
            Value::Sequence(Sequence { origin: Some(_), .. }) => value.clone(),
            Value::Sequence(Sequence { kind, items, .. }) if *kind != SequenceKind::Iterator => {
                Value::sequence(*kind, all(items)?)
            }
            _ if value.is_dict() => value.contents().holding(all(value.elements())?.into()),
            Value::Slice(parts) => Tag::Slice.on(all(&parts[..])?),
            Value::Range(range) => {
                let stop = range.start.clone() + range.count.clone() * range.step;
                let parts = [range.start.clone(), stop, range.step.into()];
                Tag::Range.on(parts.map(|part| self.integer(part)))
            }
            Value::Ellipsis => Tag::Ellipsis.on([]),
            Value::DType(dtype) => {
                let expr = self.constant(tilery_program::Scalar::from(0i64).cast(*dtype));
                Tag::DType.on([crate::python::value::Number { expr, weak: false }.into()])
            }
            Value::Library(name) => Tag::Library.on([Value::Str(name.clone())]),
            _ => Tag::Unusable.on([Value::Str(self.describe(value).into())]),
        })
    }
}
