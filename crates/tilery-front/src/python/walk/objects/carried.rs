//! Containers that each iteration of a loop builds anew, as in `new = []; ...; fields = new`.
//!
//! A loop cannot carry one slot after another. So such a variable takes the container's contents,
//! like a tuple's, and the container is sealed against changes that the variable would miss.

use std::rc::Rc;

use crate::python::scope::{Bindings, is_slot};
use crate::python::value::Home;
use crate::python::{Result, Tracer, Value};

fn seal_of(slot: &str) -> String {
    format!("seal of {slot}")
}

/// The slot of a container that the function made.
fn own_slot(value: &Value) -> Option<Rc<str>> {
    if let Some((Home::Slot(name), None)) = value.home() { Some(name.clone()) } else { None }
}

impl Tracer<'_> {
    /// The variables that were read after `step`, and now name other containers than `before`.
    pub(in crate::python) fn rebuilt_variables(
        &self,
        before: &Bindings,
        step: usize,
    ) -> Vec<String> {
        let slots = |value: &Value| Vec::from_iter(value.leaves().into_iter().filter_map(own_slot));
        let is_rebuilt = |name: &&String| {
            let (start, end) = (&before[*name], self.scopes.bindings().get(*name));
            start.read_at.get() > step
                && end.is_some_and(|end| slots(&start.value) != slots(&end.value))
        };
        before.keys().filter(|name| !is_slot(name)).filter(is_rebuilt).cloned().collect()
    }

    pub(in crate::python) fn seal_variables(&mut self, names: &[String]) -> Result<()> {
        for name in names {
            let Some(binding) = self.scopes.bindings().get(name).cloned() else { continue };
            let value = self.current(binding.value.clone())?;
            let contents = self.sealed(value);
            if contents != binding.value {
                self.scopes.set(name, contents);
            }
        }
        Ok(())
    }

    fn sealed(&mut self, value: Value) -> Value {
        if !matches!(value.home(), Some((_, None))) {
            return value;
        }
        let items = value.elements().iter().map(|item| self.sealed(item.clone())).collect();
        let Some(slot) = own_slot(&value) else { return value.holding(items) };
        self.scopes.set(&seal_of(&slot), Value::None);
        value.contents().holding(items)
    }

    pub(super) fn check_unsealed(&self, slot: &str) -> Result<()> {
        if self.scopes.bindings().contains_key(&seal_of(slot)) {
            let message = "cannot change a container that a loop hands from iteration to iteration";
            return Err(self.refuse(message, "change a copy of it"));
        }
        Ok(())
    }
}
