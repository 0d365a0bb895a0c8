//! One call of a function, or one run of an excerpt, as the compiler sees it.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use cranelift_entity::EntityRef;
use tilery_front::python::Traced;
use tilery_front::python::script::Excerpt;
use tilery_front::{Environment, Object, Operands, Place};
use tilery_program::{DType, Node};
use tilery_runtime::{Listener, RunError};

use super::top_level::{Step, Stop};
use super::value::Kind;
use super::{Array, Callable, Heap, TopLevel, Value};
use crate::{Caller, Error, Jit, Made, Options, pipeline};

/// An excerpt that computes more points than this is worth compiling.
const MAX_EVALUATED_POINTS: i64 = 200_000;

/// An argument, and its keyword if it has one.
pub type Passed<'a> = (Option<&'a str>, Value);

pub struct Call<'a> {
    top: &'a TopLevel,
    code: Code<'a>,
    arguments: &'a [Passed<'a>],
    listener: Listener<'a>,
    heap: &'a Mutex<Heap>,
    /// Held from the first use of a global array, so that calls which share one take turns.
    turn: Option<MutexGuard<'a, Heap>>,
    /// What was read, by `ObjectId`.
    reads: Arc<Vec<Read>>,
    /// The names that could not be read, and why.
    problems: Vec<(String, Stop)>,
}

#[derive(Clone, Copy)]
enum Code<'a> {
    Function(&'a Arc<Callable>),
    /// With the step that it runs at, and names that come before the module's own.
    Excerpt(&'a Excerpt, Step, &'a [(String, Value)]),
}

#[derive(Clone)]
enum Read {
    Argument(usize),
    /// The same in every call that has like arguments.
    Fixed(Value),
}

impl Read {
    fn argument(&self) -> Option<usize> {
        if let Self::Argument(at) = self { Some(*at) } else { None }
    }
}

pub struct Witness {
    arguments: Vec<(Option<String>, Value)>,
    reads: Arc<Vec<Read>>,
    uses_heap: bool,
}

impl<'a> Call<'a> {
    /// The cells of the arguments must stay valid for as long as it is run.
    pub fn new(
        (top, heap): (&'a TopLevel, &'a Mutex<Heap>),
        function: &'a Arc<Callable>,
        arguments: &'a [Passed<'a>],
        listener: Listener<'a>,
    ) -> Self {
        Self::of(top, heap, Code::Function(function), arguments, listener)
    }

    fn of(
        top: &'a TopLevel,
        heap: &'a Mutex<Heap>,
        code: Code<'a>,
        arguments: &'a [Passed<'a>],
        listener: Listener<'a>,
    ) -> Self {
        let (reads, problems) = Default::default();
        Self { top, code, arguments, listener, heap, turn: None, reads, problems }
    }

    /// Runs an excerpt. Gives its value, and what it made of the arrays that it found.
    pub(super) fn evaluate(
        top: &TopLevel,
        excerpt: &Excerpt,
        step: Step,
        extra: &[(String, Value)],
    ) -> Result<(Value, Heap), Stop> {
        let (heap, quiet) = (Mutex::default(), &mut |_: crate::Signal| false);
        let value = Call::of(top, &heap, Code::Excerpt(excerpt, step, extra), &[], quiet).run()?;
        let mut heap = heap.into_inner().unwrap_or_else(PoisonError::into_inner);
        heap.settle();
        let Ok(value) = value.map_arrays::<Infallible>(&mut |array| Ok(heap.updated(array)));
        Ok((value, heap))
    }

    fn run(mut self) -> Result<Value, Stop> {
        let traced = self.trace();
        if let Some((_, needs)) = self.problems.iter().find(|(_, x)| matches!(x, Stop::Needs(_))) {
            return Err(needs.clone());
        }
        let jit = Jit::new(Options::default());
        let value = if is_heavy(&traced?) { jit.call(&mut self) } else { jit.evaluate(&mut self) };
        Ok(value.map_err(|error| self.explain(error))?)
    }

    /// The program for this call, which is not made.
    pub fn trace(&mut self) -> Result<Traced, Error> {
        self.start_over();
        pipeline::trace(self, &BTreeSet::new()).map_err(|error| self.explain(error))
    }

    /// What the call gives, with nothing in it that a later call could change.
    pub fn finish(self, result: Result<Value, Error>) -> Result<Value, Error> {
        let value = result.map_err(|error| self.explain(error))?;
        let Some(heap) = &self.turn else { return Ok(value) };
        Ok(value.map_arrays(&mut |x| if heap.has(x) { x.copy() } else { Ok(x.clone()) })?)
    }

    /// The tracer only learns that a name is missing. This puts the reason in front.
    fn explain(&self, error: Error) -> Error {
        let Error::Front(missing) = &error else { return error };
        let mentions = |name: &str| {
            ["'", "`"].iter().any(|q| missing.message.contains(&format!("{q}{name}{q}")))
        };
        match self.problems.iter().rfind(|(name, _)| mentions(name)) {
            Some((name, Stop::Failed(cause))) => {
                let mut cause = cause.clone();
                if let Some(at) = &missing.location {
                    cause.detail += &format!("\n`{name}` is needed at {}:{}", at.path, at.line);
                }
                Error::Front(cause)
            }
            _ => error,
        }
    }

    /// The position among the arguments of an object that was read, if it is one of them.
    pub fn argument(&self, id: tilery_front::ObjectId) -> Option<usize> {
        self.reads[id.index()].argument()
    }

    /// For each number that was read, its position among the arguments if it is one of them.
    pub fn number_arguments(&self) -> Vec<Option<usize>> {
        let numbers = self.reads.iter().filter(|x| matches!(self.value(x), Value::Number { .. }));
        numbers.map(Read::argument).collect()
    }

    pub fn object(&self, id: tilery_front::ObjectId) -> &Value {
        self.value(&self.reads[id.index()])
    }

    fn value<'r>(&'r self, read: &'r Read) -> &'r Value {
        match read {
            Read::Argument(at) => &self.arguments[*at].1,
            Read::Fixed(value) => value,
        }
    }

    fn take_turn(&mut self) -> &mut Heap {
        self.turn.get_or_insert_with(|| self.heap.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn find(&mut self, place: &Place) -> Option<Read> {
        let value = match (place, self.code) {
            (Place::Argument(at), _) => return Some(Read::Argument(*at)),
            (Place::Function, Code::Function(function)) => Value::Function(function.clone()),
            (Place::Function, Code::Excerpt(..)) => Value::None,
            (Place::Item(whole, at), _) => self.object(*whole).item(*at)?,
            (Place::Global(_, name) | Place::Default(_, name) | Place::Attribute(_, name), _) => {
                let found = match self.code {
                    Code::Function(_) => {
                        self.top.settle(|| self.named(place)).map_err(Stop::Failed)
                    }
                    Code::Excerpt(..) => self.named(place),
                };
                let lent = found.and_then(|found| found.map(|x| self.lend(name, &x)).transpose());
                lent.map_err(|stop| self.problems.push((name.clone(), stop))).ok()??
            }
            #[allow(unreachable_patterns)]
            _ => return None,
        };
        Some(Read::Fixed(value))
    }

    fn named(&self, place: &Place) -> Result<Option<Value>, Stop> {
        match place {
            Place::Global(reader, name) => match (self.object(*reader), self.code) {
                (Value::Function(function), _) => self.global(function.step.0, name),
                (_, Code::Excerpt(_, step, extra)) => match extra.iter().find(|(x, _)| x == name) {
                    Some((_, value)) => Ok(Some(value.clone())),
                    None => self.top.global(step, name),
                },
                _ => Ok(None),
            },
            Place::Default(function, name) => {
                let Value::Function(callable) = self.object(*function) else { return Ok(None) };
                let default = callable.function.defaults.iter().find(|(x, _)| x == name);
                let evaluate =
                    |(_, code): &(_, _)| Self::evaluate(self.top, code, callable.step, &[]);
                Ok(default.map(evaluate).transpose()?.map(|(value, _)| value))
            }
            Place::Attribute(whole, name) => self.top.attribute(self.object(*whole), name),
            _ => Ok(None),
        }
    }

    /// A global as a function of `module` sees it now.
    fn global(&self, module: usize, name: &str) -> Result<Option<Value>, Stop> {
        match self.code {
            Code::Excerpt(excerpt, step, _) if step.0 == module => {
                let value = self.top.global(step, name)?;
                let is_copied = value.as_ref().is_some_and(Value::has_lists);
                let is_stale =
                    excerpt.binds(name) || is_copied && excerpt.outputs().contains(&name);
                if is_stale && excerpt.has_parts() {
                    return Err(self
                        .top
                        .modules
                        .get(module)
                        .script
                        .cannot_follow(step.1, name)
                        .into());
                }
                Ok(value)
            }
            _ => self.top.global(self.top.end(module), name),
        }
    }

    fn lend(&mut self, name: &str, value: &Value) -> Result<Value, Stop> {
        let lost = || format!("cannot follow how the top level changes the memory of `{name}`");
        let lend =
            &mut |array: &Array| self.take_turn().lend(array)?.ok_or_else(|| Error::Usage(lost()));
        Ok(if value.is_mutable() { value.map_arrays(lend)? } else { value.clone() })
    }
}

/// Sizes that are not constants count as the longest axis among the operands.
fn is_heavy(Traced { program, operands, .. }: &Traced) -> bool {
    fn points(nodes: &[Node], length: &impl Fn(&tilery_program::Index) -> i64) -> i64 {
        let cost = |node: &Node| match node {
            Node::Statement(x) => x.extents.iter().map(length).fold(1, i64::saturating_mul),
            Node::Loop(x) => {
                x.count.as_ref().map_or(i64::MAX, length).saturating_mul(points(&x.body, length))
            }
            other => other.lists().into_iter().map(|list| points(list, length)).fold(1, i64::max),
        };
        nodes.iter().map(cost).fold(0, i64::saturating_add)
    }
    let longest = operands.arrays.iter().flat_map(|array| &array.shape).fold(64, |a, &b| b.max(a));
    points(&program.body, &|index| index.as_constant().unwrap_or(longest)) > MAX_EVALUATED_POINTS
}

impl Environment for Call<'_> {
    fn keywords(&self) -> Vec<Option<String>> {
        self.arguments.iter().map(|(keyword, _)| keyword.map(str::to_owned)).collect()
    }

    fn read(&mut self, place: &Place) -> Option<Object> {
        let read = self.find(place)?;
        let object = self.value(&read).object();
        Arc::make_mut(&mut self.reads).push(read);
        Some(object)
    }

    fn excerpt(&self) -> Option<Excerpt> {
        if let Code::Excerpt(excerpt, ..) = self.code { Some(excerpt.clone()) } else { None }
    }
}

// SAFETY: the arguments' cells are valid for the call. `reads` keeps every other buffer alive, and
// those are copies in the heap, which the call has to itself.
unsafe impl Caller for Call<'_> {
    type Witness = Witness;
    type Value = Value;
    type Error = Error;

    fn start_over(&mut self) {
        self.reads = Arc::default();
    }

    fn witness(&mut self) -> Result<Witness, Error> {
        let kept = |(keyword, value): &Passed| {
            // Only the kind of an array matters, so its memory need not be kept.
            let value = match value {
                Value::Array(array) => Value::Array(Array { buffer: None, ..array.clone() }),
                other => other.clone(),
            };
            (keyword.map(str::to_owned), value)
        };
        let arguments = self.arguments.iter().map(kept).collect();
        Ok(Witness { arguments, reads: self.reads.clone(), uses_heap: self.turn.is_some() })
    }

    fn replay(&mut self, witness: &Witness, operands: &mut Operands) -> bool {
        let mut pairs = self.arguments.iter().zip(&witness.arguments);
        if self.arguments.len() != witness.arguments.len()
            || !pairs.all(|((a, x), (b, y))| *a == b.as_deref() && x.is_like(y))
        {
            return false;
        }
        if witness.uses_heap {
            self.take_turn();
        }
        self.reads = witness.reads.clone();
        for read in witness.reads.iter() {
            match self.value(read) {
                Value::Array(array) => operands.arrays.push(array.cells.clone()),
                Value::Number { value, .. } => operands.numbers.push(*value),
                _ => {}
            }
        }
        true
    }

    fn allocate(
        &mut self,
        dtype: DType,
        shape: &[i64],
        strides: &[i64],
    ) -> Result<(Value, usize), Error> {
        let array = Array::new::<RunError>((dtype, shape, strides), |_| Ok(()))?;
        let address = array.cells.address;
        Ok((Value::Array(array), address))
    }

    fn make(&mut self, value: Made<'_, Value>) -> Result<Value, Error> {
        Ok(match value {
            Made::None => Value::None,
            Made::Str(text) => Value::Str(text.into()),
            Made::Object(id) => self.object(id).clone(),
            Made::Number { value, weak } => Value::Number { value, weak },
            Made::View { base, cells } => {
                let buffer = if let Value::Array(base) = base { base.buffer } else { None };
                Value::Array(Array { cells, buffer })
            }
            Made::Tuple(items) => Value::tuple(items),
            Made::List(items) => Value::Group(Kind::List, items.into()),
            #[allow(unreachable_patterns)]
            _ => return Err(Error::Usage("cannot return such an object without Python".into())),
        })
    }

    fn blocking<T: Send>(
        &mut self,
        work: impl Send + FnOnce(Listener) -> Result<T, Error>,
    ) -> Result<T, Error> {
        work(self.listener)
    }
}
