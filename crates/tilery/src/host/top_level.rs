//! The values of globals. Each top-level statement is run at most once, when it is first needed.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tilery_front::ErrorKind;
use tilery_front::python::script::{Binding, Excerpt, Import, Route};

use super::modules::{Modules, is_builtin};
use super::value::Kind;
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
    /// Names as they are just before a step, and the defaults of the functions that it defines.
    known: Mutex<BTreeMap<(Step, String), Value>>,
}

impl TopLevel {
    pub fn of_text(text: &str) -> Result<Self, Error> {
        Ok(Self {
            modules: Modules::of_text(text)?,
            outcomes: Mutex::default(),
            known: Mutex::default(),
        })
    }

    pub fn of_file(path: &Path) -> Result<Self, Error> {
        Ok(Self {
            modules: Modules::of_file(path)?,
            outcomes: Mutex::default(),
            known: Mutex::default(),
        })
    }

    /// The function that the first file leaves under `name`.
    pub fn function(&self, name: &str) -> Result<(Value, Arc<Callable>), Error> {
        let script = &self.modules.get(0).script;
        let problem = match self.settle(|| self.bound(self.end(0), name, 0))? {
            Some(ref value) if let Some(callable) = value.callable() => {
                return Ok((value.clone(), callable.clone()));
            }
            Some(other) => format!("makes it {}", other.describe()),
            None => "has no such function".into(),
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

    /// An expression's value just before a step, and the heap as it leaves it. `extra` names
    /// come before the module's own.
    pub fn value_of(
        &self,
        excerpt: &Excerpt,
        step: Step,
        extra: &[(String, Value)],
        heap: &Heap,
    ) -> Result<(Value, Heap), Error> {
        Ok(self.settle(|| Call::evaluate_in(self, excerpt, step, extra, heap.clone()))?)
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
        let outcome = match self.execute(step) {
            Err(Stop::Needs(other)) => return Err(other),
            Err(Stop::Failed(failure)) => Err(failure),
            Ok(outcome) => Ok(Arc::new(outcome)),
        };
        lock(&self.outcomes).entry(step).or_insert(outcome);
        Ok(())
    }

    fn execute(&self, step: Step) -> Result<Outcome, Stop> {
        let script = &self.modules.get(step.0).script;
        if let Some(class) = script.class(step.1)? {
            let names = [(class.name.clone(), self.define(step, class)?)].into();
            return Ok(Outcome { names, heap: Heap::default() });
        }
        let excerpt = script.statement(step.1);
        let (values, heap) = Call::evaluate(self, &excerpt, step, &[])?;
        let names = excerpt.outputs().into_iter().zip(values.elements().unwrap_or_default());
        Ok(Outcome { names: names.map(|(name, x)| (name.to_owned(), x.clone())).collect(), heap })
    }

    fn outcome(&self, step: Step) -> Result<Arc<Outcome>, Stop> {
        Ok(lock(&self.outcomes).get(&step).ok_or(Stop::Needs(step))?.clone()?)
    }

    /// The first value that is found for a key is the one that lasts.
    fn remember(
        &self,
        key: (Step, String),
        find: impl FnOnce() -> Result<Option<Value>, Stop>,
    ) -> Result<Option<Value>, Stop> {
        if let Some(known) = lock(&self.known).get(&key) {
            return Ok(Some(known.clone()));
        }
        Ok(find()?.map(|value| lock(&self.known).entry(key).or_insert(value).clone()))
    }

    pub(super) fn default(&self, callable: &Callable, name: &str) -> Result<Option<Value>, Stop> {
        let Callable { step, function, .. } = callable;
        let Some((_, code)) = function.defaults.iter().find(|(x, _)| x == name) else {
            return Ok(None);
        };
        let key = (*step, format!("{name} of line {}", function.source.line));
        self.remember(key, || Ok(Some(Call::evaluate(self, code, *step, &[])?.0)))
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

    /// The same, leaving out the built-ins. `depth` counts the imports that led here.
    pub(super) fn bound(
        &self,
        step: Step,
        name: &str,
        depth: usize,
    ) -> Result<Option<Value>, Stop> {
        self.remember((step, name.to_owned()), || self.follow(step, name, depth))
    }

    fn follow(&self, (id, before): Step, name: &str, depth: usize) -> Result<Option<Value>, Stop> {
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
            let advice = "use numbers, arrays, functions, and containers and objects of them";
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
        Ok(match binding {
            Binding::Computed => self.outcome(step)?.names.get(name).cloned(),
            Binding::Indirect => {
                let heap = &self.effect(step, name)?.heap;
                heap.global(step.0, name).map(|value| heap.updated(&value))
            }
            Binding::Function(function) => Some(Value::function(step, function, Vec::new())),
            Binding::Wrapped(inner, options) => match self.bound(step, &inner, depth + 1)? {
                Some(Value::Group(ref group)) if let Kind::Function(inner) = &group.kind => {
                    let (function, options) = (inner.function.clone(), (step, options));
                    let callable = Arc::new(Callable { step: inner.step, function, options });
                    Some(Value::group(Kind::Function(callable), group.items.clone()))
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

    /// The value of `name` after a statement that may change it `through` some names.
    fn after(
        &self,
        step: Step,
        name: &str,
        value: Value,
        through: &[Route],
    ) -> Result<Value, Stop> {
        let mut is_affected = false;
        for Route { name: other, is_copied } in through {
            let before =
                if other == name { Some(value.clone()) } else { self.bound(step, other, 0)? };
            is_affected |= before.is_some_and(|before| {
                !(*is_copied && matches!(before, Value::Array(_)))
                    && (other == name || value.may_share_with(&before))
            });
        }
        if !is_affected {
            return Ok(value);
        }
        Ok(self.effect(step, name)?.heap.updated(&value))
    }

    /// The outcome of a statement that may do something to `name` on the side.
    fn effect(&self, step: Step, name: &str) -> Result<Arc<Outcome>, Stop> {
        self.outcome(step).map_err(|stop| match stop {
            Stop::Failed(cause) => {
                let mut failure = self.modules.get(step.0).script.cannot_follow(step.1, name);
                failure.detail += &format!("\nbecause: {cause}");
                Stop::Failed(failure)
            }
            needs => needs,
        })
    }
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
