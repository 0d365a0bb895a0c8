//! What the caller must do to build the dictionaries and objects that a function returns.

use crate::Action;
use crate::python::value::{Record, RecordKind, Sequence};
use crate::python::{Result, Tracer, Value};

impl Tracer<'_> {
    /// The action that makes `value`, with its operands, if it takes one.
    pub(in crate::python) fn action_for(
        &mut self,
        value: &Value,
    ) -> Result<Option<(Action, Vec<Value>)>> {
        let (class, keys) = match value {
            Value::Record(Record { kind: RecordKind::Action(action), items, .. }) => {
                return Ok(Some((*action, items.to_vec())));
            }
            Value::Record(Record { kind: RecordKind::Dict, origin: None, keys, .. }) => {
                (None, keys.to_vec())
            }
            Value::Record(Record { kind: RecordKind::Instance(class), keys, .. }) => {
                (Some(class.map_or(Value::None, |id| Value::Other(id, "".into()))), keys.to_vec())
            }
            Value::Sequence(Sequence { class: Some(id), origin: None, .. }) => {
                (Some(Value::Other(*id, "".into())), self.fields(*id)?)
            }
            _ => return Ok(None),
        };
        let action = if class.is_some() { Action::Instance } else { Action::Dict };
        let entries = keys.into_iter().zip(value.elements().iter().cloned());
        let entries = entries.flat_map(<[Value; 2]>::from);
        Ok(Some((action, class.into_iter().chain(entries).collect())))
    }
}
