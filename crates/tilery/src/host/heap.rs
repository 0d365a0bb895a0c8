//! What some code has done to the global objects that it found.
//!
//! It works on copies. The originals never change, so statements can be run in any order.

use std::collections::BTreeMap;
use std::sync::Arc;

use tilery_runtime::RunError;

use super::array::Buffer;
use super::value::Group;
use super::{Array, Value};

#[derive(Clone, Default)]
pub struct Heap {
    /// By identity, as are the objects.
    buffers: BTreeMap<u64, Lent>,
    objects: BTreeMap<u64, Group>,
    /// What has been assigned through `global`, by module and name.
    globals: BTreeMap<(usize, String), Value>,
    /// How often an object has been changed.
    pub changes: u64,
}

#[derive(Clone)]
struct Lent {
    original: Arc<Buffer>,
    copy: Arc<Buffer>,
}

impl Heap {
    /// The array in its copy, or `None` if that was made of its buffer at another time.
    pub fn lend(&mut self, array: &Array) -> Result<Option<Array>, RunError> {
        let Some(buffer) = &array.buffer else { return Ok(Some(array.clone())) };
        if !self.has(array) {
            let lent = Lent { original: buffer.clone(), copy: Arc::new(buffer.copy()?) };
            self.buffers.insert(buffer.identity, lent);
        }
        let Lent { original, copy } = &self.buffers[&buffer.identity];
        let is_known = Arc::ptr_eq(original, buffer) || Arc::ptr_eq(copy, buffer);
        Ok(is_known.then(|| array.moved_to(copy)))
    }

    pub fn has(&self, array: &Array) -> bool {
        array.identity().is_some_and(|identity| self.buffers.contains_key(&identity))
    }

    pub fn current<'a>(&'a self, object: &'a Group) -> &'a Group {
        self.objects.get(&object.identity).unwrap_or(object)
    }

    pub fn replace(&mut self, object: Group) {
        self.objects.insert(object.identity, object);
        self.changes += 1;
    }

    pub fn global(&self, module: usize, name: &str) -> Option<Value> {
        self.globals.get(&(module, name.to_owned())).cloned()
    }

    pub fn assign(&mut self, module: usize, name: &str, value: Value) {
        self.globals.insert((module, name.to_owned()), value);
        self.changes += 1;
    }

    /// Drops the copies that have not changed.
    pub fn settle(&mut self) {
        for Lent { original, copy } in self.buffers.values_mut() {
            if original.bytes() == copy.bytes() {
                *copy = original.clone();
            }
        }
    }

    /// The value as the code left it.
    pub fn updated(&self, value: &Value) -> Value {
        self.update(value, &mut Vec::new())
    }

    fn update(&self, value: &Value, around: &mut Vec<u64>) -> Value {
        match value {
            Value::Array(array) => {
                let lent = array.identity().and_then(|identity| self.buffers.get(&identity));
                Value::Array(lent.map_or_else(|| array.clone(), |lent| array.moved_to(&lent.copy)))
            }
            Value::Group(group) if around.contains(&group.identity) => {
                Value::Unusable("an object that contains itself".into())
            }
            Value::Group(group) => {
                around.push(group.identity);
                let items = self.current(group).items.iter().map(|item| self.update(item, around));
                let updated = group.holding(items.collect::<Vec<_>>());
                around.pop();
                Value::Group(updated)
            }
            other => other.clone(),
        }
    }
}
