//! Assignment to `global` and `nonlocal` variables, which live in slots.

use crate::python::scope::ScopeId;
use crate::python::{Result, Tracer, Value};
use crate::{ObjectId, Place};

impl ScopeId {
    /// The slot of a variable of this scope that inner functions assign to.
    pub fn cell(self, name: &str) -> String {
        format!("{name} of call #{}", self.0)
    }
}

impl Tracer<'_> {
    /// A global is an attribute of its module, so that every way of reaching it sees the change.
    fn module_with(&mut self, function: ObjectId, name: &str) -> Result<Option<ObjectId>> {
        let module = self.read(Place::Namespace(function, name.to_owned()))?;
        Ok(if let Some(Value::Other(id, _)) = module { Some(id) } else { None })
    }

    /// What the traced code has assigned to one of a function's globals.
    pub(in crate::python) fn assigned_global(
        &mut self,
        function: ObjectId,
        name: &str,
    ) -> Result<Option<Value>> {
        if !self.outside.slots.has_attribute(name) {
            return Ok(None);
        }
        self.module_with(function, name)?
            .map_or(Ok(None), |module| self.assigned_attribute(module, name))
    }

    pub(in crate::python) fn assign_global(
        &mut self,
        function: ObjectId,
        name: &str,
        value: Value,
    ) -> Result<()> {
        // `u += x` puts back what was there.
        if matches!(value, Value::Array(_))
            && !self.outside.slots.has_attribute(name)
            && self.read(Place::Global(function, name.to_owned()))?.as_ref() == Some(&value)
        {
            return Ok(());
        }
        self.check_storable(&value)?;
        let Some(module) = self.module_with(function, name)? else {
            let message = format!("cannot assign to the outer variable `{name}`");
            return Err(self.refuse(message, "return the new value"));
        };
        self.assign_attribute(module, name, value)
    }
}
