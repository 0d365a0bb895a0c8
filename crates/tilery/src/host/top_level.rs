//! The values of globals. Each top-level statement is run at most once, when it is first needed.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tilery_front::ErrorKind;
use tilery_front::python::script::{Binding, Excerpt, Import};

use super::modules::{Modules, hides_builtin, is_builtin, is_library};
use super::{Call, Callable, Heap, Value};
use crate::Error;

/// Bounds a chain of imports, which may be a circle.
const MAX_IMPORT_DEPTH: usize = 32;

/// A module, and the position of one of its statements.
pub type Step = (usize, usize);
type Failure = Box<tilery_front::Error>;

/// Why a value cannot be given.
#[derive(Clone)]
pub enum Stop {
    /// This statement must be run first. Starting again after that keeps the stack shallow.
    Needs(Step),
    Failed(Failure),
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        let Error::Front(failure) = error else {
            let (kind, message) = (ErrorKind::Unsupported, error.to_string());
            let failure = tilery_front::Error { kind, message, location: None, detail: "".into() };
            return Self::Failed(Box::new(failure));
        };
        Self::Failed(failure)
    }
}

/// What a statement left behind.
struct Outcome {
    names: BTreeMap<String, Value>,
    heap: Heap,
}

pub struct TopLevel {
    pub(super) modules: Modules,
    outcomes: Mutex<BTreeMap<Step, Result<Arc<Outcome>, Failure>>>,
}

impl TopLevel {
    pub fn of_text(text: &str) -> Result<Self, Error> {
        Ok(Self { modules: Modules::of_text(text)?, outcomes: Mutex::default() })
    }

    pub fn of_file(path: &Path) -> Result<Self, Error> {
        Ok(Self { modules: Modules::of_file(path)?, outcomes: Mutex::default() })
    }

    /// The function that the first file leaves under `name`.
    pub fn function(&self, name: &str) -> Result<Arc<Callable>, Error> {
        let script = &self.modules.get(0).script;
        let problem = match self.settle(|| self.global(self.end(0), name))? {
            Some(Value::Function(callable)) => return Ok(callable),
            Some(Value::Unusable(_)) => "does not define it with `def`",
            _ => "has no such function",
        };
        let (path, known) = (script.path(), self.function_names());
        Err(Error::Usage(format!("cannot call `{name}`: {path} {problem}. It defines {known}")))
    }

    /// A phrase that lists the first file's functions.
    pub fn function_names(&self) -> String {
        let names = self.modules.get(0).script.function_names().join(", ");
        if names.is_empty() { "no functions".into() } else { names }
    }

    /// The source files that have been read so far.
    #[cfg(feature = "command")]
    pub fn files(&self) -> Vec<std::path::PathBuf> {
        self.modules.all().iter().map(|module| module.script.path().into()).collect()
    }

    /// An expression's value just before a step, and the global arrays that it read. `extra`
    /// names come before the module's own.
    pub fn value_of(
        &self,
        excerpt: &Excerpt,
        step: Step,
        extra: &[(String, Value)],
    ) -> Result<(Value, Heap), Error> {
        Ok(self.settle(|| Call::evaluate(self, excerpt, step, extra))?)
    }

    /// The step after a module's last.
    pub fn end(&self, module: usize) -> Step {
        (module, self.modules.get(module).script.end())
    }

    /// Repeats `attempt`, running the statements that it needs, until it gives an answer.
    pub(super) fn settle<T>(&self, attempt: impl Fn() -> Result<T, Stop>) -> Result<T, Failure> {
        let mut waiting = Vec::new();
        loop {
            let stop = match waiting.last() {
                None => match attempt() {
                    Ok(answer) => return Ok(answer),
                    Err(stop) => stop,
                },
                Some(&step) => match self.run(step) {
                    Ok(()) => {
                        waiting.pop();
                        continue;
                    }
                    Err(needed) => Stop::Needs(needed),
                },
            };
            match stop {
                Stop::Failed(failure) => return Err(failure),
                Stop::Needs(step) if waiting.contains(&step) => return Err(self.circle(step)),
                Stop::Needs(step) => waiting.push(step),
            }
        }
    }

    /// Runs a statement and keeps its outcome, or says which other one must be run first.
    fn run(&self, step: Step) -> Result<(), Step> {
        let excerpt = self.modules.get(step.0).script.statement(step.1);
        let outcome = match Call::evaluate(self, &excerpt, step, &[]) {
            Err(Stop::Needs(other)) => return Err(other),
            Err(Stop::Failed(failure)) => Err(failure),
            Ok((Value::Group(_, values), heap)) => {
                let names = excerpt.outputs().into_iter().map(str::to_owned);
                Ok(Arc::new(Outcome { names: names.zip(values.iter().cloned()).collect(), heap }))
            }
            Ok(_) => unreachable!("a statement gives a tuple"),
        };
        self.outcomes().entry(step).or_insert(outcome);
        Ok(())
    }

    fn outcome(&self, step: Step) -> Result<Arc<Outcome>, Stop> {
        Ok(self.outcomes().get(&step).ok_or(Stop::Needs(step))?.clone()?)
    }

    fn outcomes(&self) -> MutexGuard<'_, BTreeMap<Step, Result<Arc<Outcome>, Failure>>> {
        self.outcomes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn circle(&self, (module, at): Step) -> Failure {
        let advice = "move the shared names into a module of their own";
        self.modules.get(module).script.refuse_step(
            at,
            "these imports go round in a circle",
            advice,
        )
    }

    /// What a name means just before a step, if anything.
    pub(super) fn global(&self, step: Step, name: &str) -> Result<Option<Value>, Stop> {
        let builtin =
            || is_builtin(name).then(|| Value::Library(format!("builtins.{name}").into()));
        Ok(self.bound(step, name, 0)?.or_else(builtin))
    }

    pub(super) fn attribute(&self, whole: &Value, name: &str) -> Result<Option<Value>, Stop> {
        self.member(whole, name, 0)
    }

    fn member(&self, whole: &Value, name: &str, depth: usize) -> Result<Option<Value>, Stop> {
        let package = match *whole {
            Value::Tilery if name == "fd" => "tilery".to_owned(),
            Value::Module(id) => match self.bound(self.end(id), name, depth + 1)? {
                Some(value) => return Ok(Some(value)),
                None => self.modules.get(id).name.clone(),
            },
            _ => return Ok(None),
        };
        Ok(self.modules.find(&format!("{package}.{name}"))?.map(Value::Module))
    }

    fn bound(&self, (id, before): Step, name: &str, depth: usize) -> Result<Option<Value>, Stop> {
        let module = self.modules.get(id);
        let Some((at, binding)) = module.script.binding(name, before)? else { return Ok(None) };
        if depth > MAX_IMPORT_DEPTH {
            return Err(self.circle((id, at)).into());
        }
        let Some(mut value) = self.first_value((id, at), name, binding, depth)? else {
            return self.bound((id, at), name, depth);
        };
        if value.is_mutable() {
            for (later, through) in module.script.changes(name, at + 1..before) {
                value = self.after((id, later), name, value, &through)?;
            }
        }
        for importer in self.modules.all().iter().filter(|other| other.name != module.name) {
            let imported = (module.name.as_str(), &module.script);
            importer.script.check_leaves_alone(imported, name, value.is_mutable())?;
        }
        if let Value::Unusable(phrase) = &value {
            let message = format!("cannot keep {phrase} in `{name}` without Python");
            let advice = "use a number, an array, a `def`, or a tuple, list or dict of them";
            return Err(module.script.refuse_step(at, &message, advice).into());
        }
        Ok(Some(value))
    }

    /// `None` if the statement turns out not to bind the name.
    fn first_value(
        &self,
        step: Step,
        name: &str,
        binding: Binding,
        depth: usize,
    ) -> Result<Option<Value>, Stop> {
        let callable = |callable| Value::Function(Arc::new(callable));
        Ok(match binding {
            Binding::Computed => self.outcome(step)?.names.get(name).cloned(),
            Binding::Function(function) => Some(callable(Callable {
                step,
                options: (step, function.options.clone()),
                function,
            })),
            Binding::Wrapped(inner, options) => match self.bound(step, &inner, depth + 1)? {
                Some(Value::Function(inner)) => {
                    let function = inner.function.clone();
                    Some(callable(Callable {
                        step: inner.step,
                        function,
                        options: (step, options),
                    }))
                }
                other => other,
            },
            Binding::Import(Import { module, member: None }) => Some(self.import(step, &module)?),
            Binding::Import(Import { module, member: Some(member) }) => {
                let found = self.import_member(step, &module, &member, depth)?;
                let message = format!("cannot import `{member}` from `{module}`");
                let script = &self.modules.get(step.0).script;
                Some(found.ok_or_else(|| script.refuse_step(step.1, &message, ""))?)
            }
            Binding::Star(module) => self.import_all(step, &module, name, depth)?,
        })
    }

    fn import(&self, (id, at): Step, module: &str) -> Result<Value, Stop> {
        let importer = self.modules.get(id);
        if is_library(module) {
            return Ok(Value::Library(module.into()));
        } else if module == "tilery" {
            return Ok(Value::Tilery);
        }
        let found = self.modules.find(&importer.resolve(module))?.map(Value::Module);
        let message = format!("cannot import `{module}` without Python");
        let advice = "a kernel can use numpy, math, tilery and the files beside its own";
        Ok(found.ok_or_else(|| importer.script.refuse_step(at, &message, advice))?)
    }

    fn import_member(
        &self,
        step: Step,
        module: &str,
        name: &str,
        depth: usize,
    ) -> Result<Option<Value>, Stop> {
        let importer = self.modules.get(step.0);
        if is_library(module) {
            let excerpt = Excerpt::member(&importer.script, module, name);
            return Ok(Some(Call::evaluate(self, &excerpt, step, &[])?.0));
        } else if module == "." {
            let sibling = self.modules.find(&importer.resolve(&format!(".{name}")))?;
            if sibling.is_some() {
                return Ok(sibling.map(Value::Module));
            }
        }
        self.member(&self.import(step, module)?, name, depth)
    }

    /// `name`, if `from module import *` gives it.
    fn import_all(
        &self,
        step: Step,
        module: &str,
        name: &str,
        depth: usize,
    ) -> Result<Option<Value>, Stop> {
        let script = &self.modules.get(step.0).script;
        let is_doubtful = match self.import(step, module)? {
            _ if name.starts_with('_') => return Ok(None),
            Value::Library(_) if is_builtin(name) && !hides_builtin(module, name) => {
                return Ok(None);
            }
            // There is no list of a library's names, to tell whether it hides an earlier one.
            Value::Library(_) => match script.binding(name, step.1)? {
                Some((_, Binding::Import(import)))
                    if is_library(&import.module) && import.member.is_none() =>
                {
                    return Ok(None);
                }
                Some((_, Binding::Star(earlier))) => !is_library(&earlier),
                earlier => earlier.is_some(),
            },
            Value::Module(id) => {
                let other = &self.modules.get(id).script;
                other
                    .binding("__all__", other.end())?
                    .is_some_and(|(_, x)| matches!(x, Binding::Computed))
                    && (is_builtin(name) || script.binding(name, step.1)?.is_some())
                    && other.binding(name, other.end())?.is_some()
            }
            _ => false,
        };
        if is_doubtful {
            let message = format!("cannot tell whether this import replaces `{name}`");
            return Err(script.refuse_step(step.1, &message, "import the names you need").into());
        }
        self.import_member(step, module, name, depth)
    }

    /// The value of `name` after a statement that may change it `through` some names.
    fn after(
        &self,
        step: Step,
        name: &str,
        value: Value,
        through: &[String],
    ) -> Result<Value, Stop> {
        let script = &self.modules.get(step.0).script;
        let mut is_affected = false;
        for other in through {
            let before = if other == name { None } else { self.bound(step, other, 0)? };
            if before.as_ref().is_some_and(|other| other.has_lists() && value.has_lists()) {
                // Lists have no identity here, so only their own name can change them.
                return Err(script.cannot_follow(step.1, name).into());
            }
            is_affected |=
                other == name || before.is_some_and(|other| value.may_share_with(&other));
        }
        if !is_affected {
            return Ok(value);
        }
        let outcome = self.outcome(step).map_err(|stop| match stop {
            Stop::Failed(cause) => {
                let mut failure = script.cannot_follow(step.1, name);
                failure.detail += &format!("\nbecause: {cause}");
                Stop::Failed(failure)
            }
            needs => needs,
        })?;
        let Ok(updated) =
            value.map_arrays::<Infallible>(&mut |array| Ok(outcome.heap.updated(array)));
        Ok(outcome.names.get(name).cloned().unwrap_or(updated))
    }
}
