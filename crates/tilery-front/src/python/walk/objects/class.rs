//! Classes: making their objects, and asking what an object is.

use tilery_program::DType;

use super::dictionary::Entries;
use crate::python::stop::{MOVE_OUT, TYPE_ERROR};
use crate::python::value::{Home, Record, RecordKind, Sequence, SequenceKind};
use crate::python::walk::Arguments;
use crate::python::{Result, Tracer, Value};
use crate::{ObjectId, Place, Trait};

impl Tracer<'_> {
    /// The class of an object, unless that is a built-in container, a number or an array.
    pub(in crate::python) fn class_of(&mut self, value: &Value) -> Result<Option<ObjectId>> {
        Ok(match value {
            Value::Other(id, _) => self.class_id(*id)?,
            Value::Record(Record { kind: RecordKind::Instance(class), .. })
            | Value::Sequence(Sequence { class, .. }) => *class,
            _ => None,
        })
    }

    pub(super) fn class_trait(&mut self, class: ObjectId, which: Trait) -> Result<Option<Value>> {
        self.read(Place::Trait(class, which))
    }

    /// The names of a named tuple's or a dataclass's fields.
    pub(in crate::python) fn fields(&mut self, class: ObjectId) -> Result<Vec<Value>> {
        let fields = self.class_trait(class, Trait::Fields)?;
        let advice = "use a named tuple, or a dataclass whose `__init__` takes just its fields";
        let fields =
            fields.ok_or_else(|| self.refuse("cannot list this class's fields", advice))?;
        Ok(fields.elements().to_vec())
    }

    /// Calls one of the caller's objects: a class, or something with `__call__`.
    pub(in crate::python) fn call_object(
        &mut self,
        object: &Value,
        arguments: Arguments,
    ) -> Result<Value> {
        if let Value::Other(class, _) = *object
            && let Some(Value::Str(form)) = self.class_trait(class, Trait::Form)?
        {
            return match &*form {
                "plain" => self.plain_object(class, arguments),
                form => self.object_of_fields(class, form == "tuple", arguments),
            };
        }
        match self.object_attribute(object, "__call__")? {
            Some(method @ Value::Record(_)) => self.call(&method, arguments),
            _ => {
                let advice = "call plain Python functions, and the NumPy ones in docs/subset.md";
                Err(self.refuse(format!("cannot call {}", self.describe(object)), advice))
            }
        }
    }

    fn plain_object(&mut self, class: ObjectId, arguments: Arguments) -> Result<Value> {
        let object = self.record(RecordKind::Instance(Some(class)), Vec::new())?;
        let is_bare = arguments.positional.is_empty() && arguments.keywords.is_empty();
        match self.class_trait(class, Trait::Method("__init__".into()))? {
            Some(init) => self.call(&Value::bound(init, object.clone()), arguments).map(drop)?,
            None if is_bare => {}
            None => return Err(self.raise(TYPE_ERROR, "this class takes no arguments")),
        }
        Ok(object)
    }

    /// A named tuple or a dataclass, whose constructor has no source.
    pub(in crate::python) fn object_of_fields(
        &mut self,
        class: ObjectId,
        is_tuple: bool,
        arguments: Arguments,
    ) -> Result<Value> {
        let entries =
            self.field_values(class, if is_tuple { "__new__" } else { "__init__" }, arguments)?;
        if is_tuple {
            let items = entries.into_iter().map(|(_, value)| value).collect();
            let (kind, class, home) = (SequenceKind::Tuple, Some(class), Home::Unknown);
            let tuple = Value::Sequence(Sequence { kind, items, origin: None, class, home });
            return self.check_contents(&tuple).map(|()| tuple);
        }
        let object = self.record(RecordKind::Instance(Some(class)), entries)?;
        if let Some(finish) = self.class_trait(class, Trait::Method("__post_init__".into()))? {
            self.call(&finish, Arguments::of([object.clone()]))?;
        }
        Ok(object)
    }

    fn field_values(
        &mut self,
        class: ObjectId,
        maker: &str,
        arguments: Arguments,
    ) -> Result<Entries> {
        let Arguments { positional, mut keywords } = arguments;
        let (mut positional, mut entries) = (positional.into_iter(), Vec::new());
        for field in self.fields(class)? {
            let Value::Str(name) = &field else { continue };
            let at = keywords.iter().position(|(keyword, _)| **keyword == **name);
            let value = match positional.next().or_else(|| at.map(|at| keywords.remove(at).1)) {
                Some(value) => value,
                None => self.field_default(class, maker, name)?,
            };
            entries.push((field, value));
        }
        if positional.len() > 0 || !keywords.is_empty() {
            return Err(self.raise(TYPE_ERROR, "these arguments do not match the class's fields"));
        }
        Ok(entries)
    }

    fn field_default(&mut self, class: ObjectId, maker: &str, name: &str) -> Result<Value> {
        if let Some(factory) = self.class_trait(class, Trait::Factory(name.to_owned()))? {
            return self.call(&factory, Arguments::default());
        }
        let default = match self.read(Place::Attribute(class, maker.to_owned()))? {
            Some(Value::Function(id, _)) => self.read(Place::Default(id, name.to_owned()))?,
            _ => None,
        };
        default.ok_or_else(|| self.raise(TYPE_ERROR, format!("missing the argument '{name}'")))
    }

    /// `isinstance(value, class)`.
    pub(in crate::python) fn is_instance(&mut self, value: &Value, class: &Value) -> Result<bool> {
        if class.is_sequence(SequenceKind::Tuple) {
            let mut found = false;
            for class in class.elements() {
                found = found || self.is_instance(value, class)?;
            }
            return Ok(found);
        }
        let unknown = |tracer: &Self| {
            let [value, class] = [value, class].map(|x| tracer.describe(x));
            tracer
                .refuse(format!("cannot tell whether {value} is an instance of {class}"), MOVE_OUT)
        };
        let own = self.class_of(value)?;
        let ancestors =
            own.map(|own| self.class_trait(own, Trait::Ancestors)).transpose()?.flatten();
        match (class, ancestors) {
            (Value::Other(id, _), ancestors) => {
                self.class_trait(*id, Trait::Ancestors)?.ok_or_else(|| unknown(self))?;
                let mut found = false;
                for ancestor in ancestors.iter().flat_map(Value::elements) {
                    if let Value::Other(ancestor, _) = ancestor {
                        found |= self.is_same_object(*id, *ancestor)?;
                    }
                }
                if own.is_some() && ancestors.is_none() { Err(unknown(self)) } else { Ok(found) }
            }
            (Value::Library(name), Some(ancestors)) if is_concrete(name) => {
                Ok(ancestors.elements().contains(class))
            }
            (Value::Library(name), None) if own.is_none() => {
                self.is_builtin_instance(value, name).ok_or_else(|| unknown(self))
            }
            _ => Err(unknown(self)),
        }
    }

    fn is_builtin_instance(&self, value: &Value, class: &str) -> Option<bool> {
        let own = match value {
            Value::Number(number) => return is_number_of(self.dtype(*number), number.weak, class),
            Value::None => "",
            Value::Str(_) => "builtins.str",
            Value::Array(_) => "numpy.ndarray",
            Value::Slice(_) => "builtins.slice",
            Value::Range(_) => "builtins.range",
            _ if value.is_sequence(SequenceKind::Tuple) => "builtins.tuple",
            _ if value.is_sequence(SequenceKind::List) => "builtins.list",
            _ if value.is_dict() => "builtins.dict",
            Value::Function(..) | Value::Closure(_) => "",
            _ => return None,
        };
        is_number_of(DType::Bool, true, class).map(|_| class == own)
    }
}

/// The classes of `numbers` also count what is only registered with them.
fn is_concrete(class: &str) -> bool {
    !class.starts_with("numbers.") && is_number_of(DType::Bool, true, class).is_some()
}

/// Whether a number is an instance of a class, or `None` if the class is not known.
fn is_number_of(dtype: DType, weak: bool, class: &str) -> Option<bool> {
    let is_int = dtype.is_integer() || weak && dtype == DType::Bool;
    Some(match class {
        "builtins.bool" => weak && dtype == DType::Bool,
        "builtins.int" => weak && is_int,
        "builtins.float" => dtype == DType::F64,
        "builtins.complex" => dtype == DType::C128,
        "numbers.Integral" => is_int,
        "numbers.Real" => is_int || dtype.is_float(),
        "numbers.Number" | "numbers.Complex" => weak || dtype != DType::Bool,
        "numpy.generic" => !weak,
        "numpy.number" => !weak && dtype != DType::Bool,
        "numpy.integer" => !weak && is_int,
        "numpy.floating" => !weak && dtype.is_float(),
        "numpy.complexfloating" => !weak && dtype.is_complex(),
        "numpy.float32" => dtype == DType::F32,
        "numpy.float64" => !weak && dtype == DType::F64,
        "builtins.str" | "builtins.tuple" | "builtins.list" | "builtins.dict" => false,
        "builtins.slice" | "builtins.range" | "numpy.ndarray" => false,
        _ => return None,
    })
}
