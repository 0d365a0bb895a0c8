//! The attributes of objects: fields, methods and properties.

use tilery_program::UnaryOp;

use crate::python::stop::{MOVE_OUT, Stop};
use crate::python::value::{Record, RecordKind, Sequence};
use crate::python::walk::Arguments;
use crate::python::{Result, Tracer, Value};
use crate::{ObjectId, Place, Trait};

impl Tracer<'_> {
    /// `whole.name` for an object whose class is written in Python, if it has that attribute.
    pub(in crate::python) fn object_attribute(
        &mut self,
        whole: &Value,
        name: &str,
    ) -> Result<Option<Value>> {
        if let Value::Record(Record { kind: RecordKind::Super, items, .. }) = whole {
            return self.inherited(&items[0], &items[1], name);
        }
        if let Some(stored) = self.stored_attribute(whole, name)? {
            return Ok(Some(stored));
        }
        let Some(class) = self.class_of(whole)? else { return Ok(None) };
        if let Some(getter) = self.class_trait(class, Trait::Getter(name.to_owned()))? {
            return self.call(&getter, Arguments::of([whole.clone()])).map(Some);
        }
        if let Value::Other(..) = whole {
            return Ok(None);
        }
        match self.class_trait(class, Trait::Method(name.to_owned()))? {
            Some(method) => Ok(Some(Value::bound(method, whole.clone()))),
            None => self.read(Place::Attribute(class, name.to_owned())),
        }
    }

    fn stored_attribute(&mut self, whole: &Value, name: &str) -> Result<Option<Value>> {
        let keys = match whole {
            Value::Other(id, _) => {
                let assigned = self.assigned_attribute(*id, name)?;
                let place = Place::Attribute(*id, name.to_owned());
                return if assigned.is_some() { Ok(assigned) } else { self.read(place) };
            }
            Value::Record(Record { kind: RecordKind::Instance(_), keys, .. }) => keys.to_vec(),
            Value::Sequence(Sequence { class: Some(class), .. }) => {
                let fields = self.fields(*class)?;
                if matches!(name, "_replace" | "_asdict") {
                    let method = Value::Library(format!("builtins.tuple.{name}").into());
                    return Ok(Some(Value::bound(method, whole.clone())));
                }
                fields
            }
            _ => return Ok(None),
        };
        let at = keys.iter().position(|key| *key == Value::Str(name.into()));
        Ok(at.map(|at| whole.elements()[at].clone()))
    }

    /// `super(class, object).name`, for a method.
    fn inherited(&mut self, class: &Value, object: &Value, name: &str) -> Result<Option<Value>> {
        let (Value::Other(after, _), Some(own)) = (class, self.class_of(object)?) else {
            return Ok(None);
        };
        let method = self.class_trait(own, Trait::Inherited(*after, name.to_owned()))?;
        Ok(method.map(|method| Value::bound(method, object.clone())))
    }

    /// The attribute, or `None` where Python would raise `AttributeError`. That is guarded.
    pub(in crate::python) fn optional_attribute(
        &mut self,
        whole: &Value,
        name: &str,
    ) -> Result<Option<Value>> {
        if let Some(found) = self.object_attribute(whole, name)? {
            return Ok(Some(found));
        }
        let owner = match whole {
            Value::Other(id, _) => Some(*id),
            Value::Record(Record { kind: RecordKind::Instance(None), .. }) => return Ok(None),
            _ => self.class_of(whole)?,
        };
        match owner {
            Some(id) if self.read(Place::Missing(id, name.to_owned()))?.is_some() => Ok(None),
            _ => self.attribute(whole, name).map(Some),
        }
    }

    /// `whole.name = value`.
    pub(in crate::python) fn set_attribute(
        &mut self,
        whole: &Value,
        name: &str,
        value: Value,
    ) -> Result<()> {
        self.check_storable(&value)?;
        let whole = &self.current(whole.clone())?;
        if let Some(class) = self.class_of(whole)?
            && self.class_trait(class, Trait::Stores(name.to_owned()))?.is_none()
        {
            let setter = self.class_trait(class, Trait::Setter(name.to_owned()))?;
            let setter = setter.ok_or_else(|| self.refuse_assignment(whole, name))?;
            return self.call(&setter, Arguments::of([whole.clone(), value])).map(drop);
        }
        match whole {
            Value::Array(view) if name == "real" => self.set_part(view, UnaryOp::Real, &value),
            Value::Array(view) if name == "imag" => self.set_part(view, UnaryOp::Imag, &value),
            // `self.u += x` puts back what was there.
            _ if matches!(value, Value::Array(_))
                && self.is_unchanged_attribute(whole, name, &value)? =>
            {
                Ok(())
            }
            Value::Other(id, _) => self.assign_attribute(*id, name, value),
            Value::Record(Record { kind: RecordKind::Instance(_), .. }) => {
                self.store_entries(whole, vec![(Value::Str(name.into()), value)])
            }
            _ => Err(self.refuse_assignment(whole, name)),
        }
    }

    /// Whether an attribute that has never been assigned holds `value`.
    fn is_unchanged_attribute(&mut self, whole: &Value, name: &str, value: &Value) -> Result<bool> {
        let has_slot = matches!(whole, Value::Other(id, _) if self.has_slot(*id, name));
        Ok(!has_slot && self.stored_attribute(whole, name)?.as_ref() == Some(value))
    }

    fn refuse_assignment(&self, whole: &Value, name: &str) -> Stop {
        let message =
            format!("cannot assign to the attribute `{name}` of {}", self.describe(whole));
        let is_array = matches!(whole, Value::Array(_));
        self.refuse(
            message,
            if is_array { MOVE_OUT } else { "write into it, as in `x.u[:] = ...`" },
        )
    }

    /// Whether two of the caller's objects are one. The answer is guarded.
    pub(super) fn is_same_object(&mut self, a: ObjectId, b: ObjectId) -> Result<bool> {
        Ok(a == b || self.read(Place::Distinct(a, b))?.is_none())
    }

    /// A later call might reach a changed object by a second path, which would not see the change.
    pub(super) fn guard_against_aliases(&mut self, id: ObjectId) -> Result<()> {
        for other in self.outside.objects_like(id) {
            self.is_same_object(id, other)?;
        }
        Ok(())
    }
}
