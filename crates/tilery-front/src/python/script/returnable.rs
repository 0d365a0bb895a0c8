//! Lets an excerpt return values that a compiled function cannot, as tuples with a tag in front.

use std::rc::Rc;

use ruff_text_size::Ranged;
use tilery_program::Scalar;

use crate::python::scope::ScopeId;
use crate::python::value::{Closure, Home, Number, Record, RecordKind, SequenceKind};
use crate::python::{Result, Tracer, Value};

/// Each says what follows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tag {
    /// Start, stop and step.
    Slice,
    Range,
    Ellipsis,
    /// A zero of that type.
    DType,
    /// The full name.
    Library,
    /// A number, and a new object that can change. Those with one number are one object.
    Shared,
    /// A function, a tuple of arguments and a dict of keywords.
    Partial,
    /// The function that it was made in, its offset in their file, and by turns the names and
    /// values of the variables that it keeps. A default's name starts with `=`.
    Closure,
    /// A phrase that describes it.
    Unusable,
}

impl Tag {
    pub fn parse(text: &str) -> Option<Self> {
        use Tag::*;
        let all = [Slice, Range, Ellipsis, DType, Library, Shared, Partial, Closure, Unusable];
        text.starts_with('\0').then(|| all.into_iter().find(|tag| tag.text() == text))?
    }

    fn text(self) -> String {
        format!("\0{self:?}")
    }

    fn on(self, parts: impl IntoIterator<Item = Value>) -> Value {
        Value::tuple([Value::Str(self.text().into())].into_iter().chain(parts).collect())
    }
}

/// What has been met on the way through an excerpt's values.
#[derive(Default)]
pub(super) struct Met {
    /// The excerpt's own scope, whose variables are globals.
    top: ScopeId,
    objects: Vec<Value>,
    /// Those that are being converted.
    closures: Vec<Rc<Closure>>,
}

impl Met {
    pub fn new(top: ScopeId) -> Self {
        Self { top, ..Self::default() }
    }
}

fn is_same_object(a: &Value, b: &Value) -> bool {
    match (a.home(), b.home()) {
        (Some((Home::Slot(a), _)), Some((Home::Slot(b), _))) => a == b,
        _ => std::ptr::eq(a.elements(), b.elements()),
    }
}

impl Tracer<'_> {
    pub(super) fn returnable(&mut self, value: &Value, met: &mut Met) -> Result<Value> {
        self.nested(|tracer| tracer.tagged(value, met))
    }

    pub(super) fn all_returnable(&mut self, values: &[Value], met: &mut Met) -> Result<Vec<Value>> {
        values.iter().map(|value| self.returnable(value, met)).collect()
    }

    fn tagged(&mut self, value: &Value, met: &mut Met) -> Result<Value> {
        let unusable =
            |tracer: &Self| Tag::Unusable.on([Value::Str(tracer.describe(value).into())]);
        Ok(match value {
            _ if let Some((_, Some(id))) = value.home() => Value::Other(id, "".into()),
            _ if value.is_iterator() => unusable(self),
            Value::None | Value::Str(_) | Value::Number(_) | Value::Array(_) => value.clone(),
            Value::Function(..) | Value::Other(..) => value.clone(),
            Value::Sequence(_)
            | Value::Record(Record {
                kind: RecordKind::Dict | RecordKind::Instance(_) | RecordKind::History(_),
                ..
            }) => self.container(value, met)?,
            Value::Record(Record { kind: RecordKind::Partial, keys, items, .. }) => {
                let mut items = self.all_returnable(items, met)?;
                let keywords = items.split_off(items.len() - keys.len());
                let keywords = Value::record(RecordKind::Dict, keys.to_vec(), keywords);
                Tag::Partial.on([items.remove(0), Value::tuple(items), keywords])
            }
            Value::Closure(closure) if !met.closures.iter().any(|x| Rc::ptr_eq(x, closure)) => {
                met.closures.push(closure.clone());
                let parts = self.closure_parts(closure, met);
                met.closures.pop();
                Tag::Closure.on(parts?)
            }
            Value::Slice(parts) => Tag::Slice.on(self.all_returnable(&parts[..], met)?),
            Value::Range(range) => {
                let stop = range.start.clone() + range.count.clone() * range.step;
                Tag::Range
                    .on([range.start.clone(), stop, range.step.into()].map(|x| self.integer(x)))
            }
            Value::Ellipsis => Tag::Ellipsis.on([]),
            Value::DType(dtype) => {
                let expr = self.constant(Scalar::from(0i64).cast(*dtype));
                Tag::DType.on([Number { expr, weak: false }.into()])
            }
            Value::Library(name) => Tag::Library.on([Value::Str(name.clone())]),
            _ => unusable(self),
        })
    }

    fn container(&mut self, value: &Value, met: &mut Met) -> Result<Value> {
        let plain = value.contents().holding(self.all_returnable(value.elements(), met)?.into());
        if value.is_sequence(SequenceKind::Tuple) {
            return Ok(plain);
        }
        let number = met.objects.iter().take_while(|known| !is_same_object(known, value)).count();
        met.objects.extend((number == met.objects.len()).then(|| value.clone()));
        Ok(Tag::Shared.on([self.literal(number as i64).into(), plain]))
    }

    fn closure_parts(&mut self, closure: &Closure, met: &mut Met) -> Result<Vec<Value>> {
        let Closure { definition, scope, defaults } = closure;
        let (maker, variables) = self.scopes.captured(*scope, met.top);
        let (first, last) =
            (definition.site.range.start(), definition.body.last().map(Ranged::end));
        let file = self.files.get(definition.site).text.clone();
        let text = &file[first.into()..last.unwrap_or(first).into()];
        let mut parts =
            vec![Value::Other(maker, "".into()), self.literal(i64::from(first.to_u32())).into()];
        let is_mentioned = |name: &str| {
            text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name)
        };
        let variables = variables.into_iter().filter(|(name, _)| is_mentioned(name));
        let defaults = defaults.iter().map(|(name, value)| (format!("={name}"), value.clone()));
        for (name, value) in variables.chain(defaults) {
            let value = self.current(value)?;
            parts.extend([Value::Str(name.into()), self.returnable(&value, met)?]);
        }
        Ok(parts)
    }
}
