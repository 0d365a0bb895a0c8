//! What a call finds at each place that the tracer reads.

use cranelift_entity::EntityRef;
use tilery_front::{ArrayRef, MAX_TABLE_CELLS, Object, ObjectId, Place};
use tilery_program::{DType, Scalar};

use super::call::{Code, Read};
use super::top_level::Stop;
use super::value::{Group, Kind};
use super::{Call, Value};
use crate::Error;

impl Call<'_> {
    pub(super) fn find(&mut self, place: &Place) -> Option<Read> {
        let found = match place {
            Place::Argument(at) if matches!(self.arguments[*at].1, Value::Group(_)) => {
                self.arguments[*at].1.clone()
            }
            Place::Argument(at) => return Some(Read::Argument(*at)),
            Place::Function => match self.code {
                Code::Function(function) => function.clone(),
                Code::Excerpt(..) => Value::None,
            },
            Place::Namespace(function, name) => Value::Module(self.namespace(*function, name)?),
            Place::Global(..) | Place::Attribute(..) if let Some(value) = self.assigned(place) => {
                value
            }
            Place::Cells(table) => return self.cells(*table),
            Place::Item(whole, at) => match self.reads[whole.index()] {
                Read::Cells(table, ref cells) => {
                    return Some(Read::Cell(table, *at, cells.item(*at)?));
                }
                _ => self.object(*whole).item(*at)?,
            },
            Place::Entries(dict) => {
                Value::group(Kind::Tuple, self.object(*dict).as_group()?.items.clone())
            }
            Place::Class(object) => self.object(*object).class()?.clone(),
            Place::Trait(class, which) => self.object(*class).class_trait(which)?,
            Place::Missing(object, name) => {
                self.object(*object).lacks(name).then_some(Value::None)?
            }
            Place::Distinct(a, b) => match (self.object(*a), self.object(*b)) {
                (Value::Module(a), Value::Module(b)) => (a != b).then_some(Value::None)?,
                (Value::Group(a), Value::Group(b)) => {
                    (a.identity != b.identity).then_some(Value::None)?
                }
                _ => Value::None,
            },
            Place::Global(_, name)
            | Place::Default(_, name)
            | Place::Attribute(_, name)
            | Place::Module(name) => {
                let found = match self.code {
                    Code::Function(_) => {
                        self.top.settle(|| self.named(place)).map_err(Stop::Failed)
                    }
                    Code::Excerpt(..) => self.named(place),
                };
                found.map_err(|stop| self.problems.push((name.clone(), stop))).ok()??
            }
        };
        self.in_heap(found).map(Read::Fixed).map_err(|error| self.failure = Some(error)).ok()
    }

    /// What the tracer is told of a read, which comes after all the others so far.
    pub(super) fn describe(&self, read: &Read) -> Object {
        let value = self.value(read);
        let is_same = |earlier: &Read| match (value, self.value(earlier)) {
            (Value::Group(a), Value::Group(b)) => a.identity == b.identity,
            (Value::Module(a), Value::Module(b)) => a == b,
            _ => false,
        };
        let is_object =
            matches!(value, Value::Module(_)) || value.as_group().is_some_and(Group::is_mutable);
        let first = if is_object { self.reads.iter().position(is_same) } else { None };
        first.map_or_else(|| value.object(), |at| Object::Same(ObjectId::new(at)))
    }

    /// The module that has a function's `name`, unless a closure keeps it.
    fn namespace(&self, function: ObjectId, name: &str) -> Option<usize> {
        let function = self.object(function);
        match (function.callable(), self.code) {
            (Some(callable), _) => {
                function.as_group()?.entry(name).is_none().then_some(callable.step.0)
            }
            (None, Code::Excerpt(_, step, extra)) => {
                extra.iter().all(|(x, _)| x != name).then_some(step.0)
            }
            _ => None,
        }
    }

    /// What an earlier call has assigned to a global.
    fn assigned(&mut self, place: &Place) -> Option<Value> {
        let (module, name) = match place {
            Place::Global(function, name) => (self.namespace(*function, name)?, name),
            Place::Attribute(whole, name) if let Value::Module(id) = self.object(*whole) => {
                (*id, name)
            }
            _ => return None,
        };
        self.top
            .modules
            .get(module)
            .script
            .assigns_globals()
            .then(|| self.take_turn().global(module, name))?
    }

    fn named(&self, place: &Place) -> Result<Option<Value>, Stop> {
        let kept = |id: &ObjectId, name: &str| self.object(*id).as_group()?.entry(name).cloned();
        match place {
            Place::Global(reader, name) => match (self.object(*reader).callable(), self.code) {
                _ if let Some(value) = kept(reader, name) => Ok(Some(value)),
                (Some(function), _) => self.global(function.step.0, name),
                (None, Code::Excerpt(_, step, extra)) => {
                    match extra.iter().find(|(x, _)| x == name) {
                        Some((_, value)) => Ok(Some(value.clone())),
                        None => self.top.global(step, name),
                    }
                }
                _ => Ok(None),
            },
            Place::Default(id, name) => match self.object(*id).callable() {
                _ if let Some(value) = kept(id, &format!("={name}")) => Ok(Some(value)),
                Some(callable) => self.top.default(callable, name),
                None => Ok(None),
            },
            Place::Attribute(whole, name)
                if let (Value::Module(id), Code::Excerpt(_, step, _)) =
                    (self.object(*whole), self.code)
                    && *id == step.0 =>
            {
                self.global(*id, name)
            }
            Place::Attribute(whole, name) => self.top.attribute(self.object(*whole), name),
            Place::Module(name) => self.top.module(name),
            _ => Ok(None),
        }
    }

    /// A global as a function of `module` sees it now.
    fn global(&self, module: usize, name: &str) -> Result<Option<Value>, Stop> {
        match self.code {
            Code::Excerpt(excerpt, step, _) if step.0 == module => {
                if excerpt.hides(name) {
                    return Err(self
                        .top
                        .modules
                        .get(module)
                        .script
                        .cannot_follow(step.1, name)
                        .into());
                }
                self.top.global(step, name)
            }
            _ => self.top.global(self.top.end(module), name),
        }
    }

    /// The version of an object that this call may change.
    fn in_heap(&mut self, value: Value) -> Result<Value, Error> {
        let lost = || Error::Usage("cannot follow how the top level changes a global array".into());
        Ok(match value {
            Value::Array(array) => Value::Array(self.take_turn().lend(&array)?.ok_or_else(lost)?),
            Value::Group(group) if group.is_mutable() => {
                Value::Group(self.take_turn().current(&group).clone())
            }
            other => other,
        })
    }

    fn cells(&self, table: ObjectId) -> Option<Read> {
        let Value::Array(array) = self.object(table) else { return None };
        let count =
            array.cells.shape.iter().fold(1, |count: usize, &n| count.saturating_mul(n as usize));
        let is_example = self.has_examples && self.argument(table).is_some();
        (count <= MAX_TABLE_CELLS && !is_example).then_some(())?;
        let cells = (0..count).map(|at| cell(&array.cells, at).map(Value::python));
        Some(Read::Cells(table, Value::group(Kind::List, cells.collect::<Option<Vec<_>>>()?)))
    }
}

/// A cell of an integer array, counting by rows, if there is one and it fits a Python integer.
pub(super) fn cell(array: &ArrayRef, mut at: usize) -> Option<Scalar> {
    let mut cell = array.shape.clone();
    for index in cell.iter_mut().rev() {
        let extent = *index as usize;
        (*index, at) = (at.checked_rem(extent)? as i64, at / extent);
    }
    // SAFETY: the cell is inside an array of a call in progress.
    let value = (at == 0).then(|| unsafe { crate::cells::load(array, &cell) })?;
    let is_exact = array.dtype == DType::Bool || array.dtype.is_integer();
    is_exact.then(|| i64::try_from(value.to_i128()).ok())?.map(Scalar::from)
}
