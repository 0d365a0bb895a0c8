//! Variables, and how a name finds its value.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::source::{global_mark, shared_mark};
use super::stop::{NAME_ERROR, Stop, UNBOUND_LOCAL_ERROR};
use super::{Result, Tracer, Value};
use crate::{ObjectId, Place};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct ScopeId(pub usize);

/// Where the names that a scope does not bind come from.
#[derive(Clone, Copy)]
pub(super) enum Outer {
    Scope(ScopeId),
    Function(ObjectId),
}

/// One assignment to a variable.
pub(super) struct Binding {
    pub value: Value,
    /// The step at which it was last read, which tells a loop what its body needs on entry.
    pub read_at: Cell<usize>,
}

/// Whether a binding holds the state of an object, and so outlives the call that sets it.
pub(super) fn is_slot(name: &str) -> bool {
    name.contains(['.', ' '])
}

pub(super) type Bindings = BTreeMap<String, Rc<Binding>>;

struct Scope {
    outer: Outer,
    locals: Rc<BTreeSet<String>>,
    /// Whether its locals say that some names are `global` or `nonlocal`.
    has_marks: bool,
    bindings: Bindings,
    /// Whether a closure may still need it after it is left.
    captured: bool,
}

/// The scopes of the calls in progress, and those that closures keep.
#[derive(Default)]
pub(super) struct Scopes {
    all: Vec<Scope>,
    current: ScopeId,
}

/// Code can only assign to its own scope, so this is all that undoing it takes.
pub(super) struct SavedScopes {
    count: usize,
    bindings: Bindings,
}

impl Scopes {
    pub fn current(&self) -> ScopeId {
        self.current
    }

    pub fn bindings(&self) -> &Bindings {
        &self.all[self.current.0].bindings
    }

    pub fn set(&mut self, name: &str, value: Value) {
        let binding = Rc::new(Binding { value, read_at: Cell::new(0) });
        self.all[self.current.0].bindings.insert(name.to_owned(), binding);
    }

    pub fn replace(&mut self, bindings: Bindings) {
        self.all[self.current.0].bindings = bindings;
    }

    pub fn is_local(&self, name: &str) -> bool {
        self.all[self.current.0].locals.contains(name)
    }

    /// Where a name of the current scope is bound.
    fn owner(&self, name: &str) -> Outer {
        let (mut next, mut is_global) = (Outer::Scope(self.current), false);
        while let Outer::Scope(id) = next {
            let scope = &self.all[id.0];
            // The tracer's own variables, such as `<self>`, belong to the current scope.
            if !is_global && scope.locals.contains(name) || name.starts_with('<') {
                break;
            }
            is_global |= scope.has_marks && scope.locals.contains(&global_mark(name));
            next = scope.outer;
        }
        next
    }

    fn is_shared(&self, id: ScopeId, name: &str) -> bool {
        self.all[id.0].has_marks && self.all[id.0].locals.contains(&shared_mark(name))
    }

    /// Moves the slots from one scope to another, so that the current scope always has them.
    fn move_slots(&mut self, from: ScopeId, to: ScopeId) -> usize {
        let bindings = &mut self.all[from.0].bindings;
        let slots: Vec<_> = bindings.extract_if(.., |name, _| is_slot(name)).collect();
        let count = slots.len();
        self.all[to.0].bindings.extend(slots);
        count
    }

    /// The current scope, kept for a closure.
    pub fn capture(&mut self) -> ScopeId {
        let mut next = Outer::Scope(self.current);
        while let Outer::Scope(ScopeId(at)) = next {
            self.all[at].captured = true;
            next = self.all[at].outer;
        }
        self.current
    }

    /// The variables that a closure of `scope` sees, innermost first, and the function that all
    /// this is in. Those of `top` are left out.
    pub fn captured(&self, mut scope: ScopeId, top: ScopeId) -> (ObjectId, Vec<(String, Value)>) {
        let mut variables = Vec::new();
        loop {
            let bindings = self.all[scope.0].bindings.iter().filter(|_| scope != top);
            variables.extend(bindings.map(|(name, binding)| (name.clone(), binding.value.clone())));
            match self.all[scope.0].outer {
                Outer::Scope(outer) => scope = outer,
                Outer::Function(function) => return (function, variables),
            }
        }
    }

    /// The value of every variable that is still alive.
    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.all.iter().flat_map(|scope| scope.bindings.values()).map(|binding| &binding.value)
    }

    pub fn save(&self) -> SavedScopes {
        SavedScopes { count: self.all.len(), bindings: self.bindings().clone() }
    }

    pub fn restore(&mut self, saved: &SavedScopes) {
        self.all.truncate(saved.count);
        self.all[self.current.0].bindings = saved.bindings.clone();
    }

    fn leave(&mut self, back_to: ScopeId) {
        let ScopeId(left) = std::mem::replace(&mut self.current, back_to);
        if !self.all[left].captured {
            self.all[left].bindings.clear();
            if left + 1 == self.all.len() {
                self.all.pop();
            }
        }
    }
}

impl Tracer<'_> {
    pub(super) fn in_scope<T>(
        &mut self,
        outer: Outer,
        locals: Rc<BTreeSet<String>>,
        run: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let previous = std::mem::replace(&mut self.scopes.current, ScopeId(self.scopes.all.len()));
        let has_marks = locals.iter().any(|name| is_slot(name));
        self.scopes.all.push(Scope {
            outer,
            locals,
            has_marks,
            bindings: Bindings::new(),
            captured: false,
        });
        self.steps += self.scopes.move_slots(previous, self.scopes.current) / 4;
        let result = run(self);
        self.scopes.move_slots(self.scopes.current, previous);
        self.scopes.leave(previous);
        result
    }

    pub(super) fn bind(&mut self, name: &str, value: Value) -> Result<()> {
        match self.scopes.owner(name) {
            Outer::Function(function) => return self.assign_global(function, name, value),
            Outer::Scope(id) if self.scopes.is_shared(id, name) => {
                self.check_storable(&value)?;
                self.scopes.set(&id.cell(name), value);
            }
            Outer::Scope(_) => self.scopes.set(name, value),
        }
        Ok(())
    }

    pub(super) fn look_up(&mut self, name: &str) -> Result<Value> {
        let found = match self.scopes.owner(name) {
            Outer::Scope(id) if self.scopes.is_shared(id, name) => self.slot(&id.cell(name))?,
            Outer::Scope(id) => return self.local(id, name),
            Outer::Function(function) => match self.assigned_global(function, name)? {
                None => self.read(Place::Global(function, name.to_owned()))?,
                assigned => assigned,
            },
        };
        found.ok_or_else(|| self.raise(NAME_ERROR, format!("name '{name}' is not defined")))
    }

    /// Stops at a variable whose value is [`Value::Lost`].
    pub(super) fn lost(&mut self, name: &str) -> Stop {
        self.want(name).unwrap_or_else(|| {
            let advice = "give it a value before, and keep its type and shape on every path";
            self.refuse(format!("cannot tell what a loop or branch leaves in `{name}`"), advice)
        })
    }

    fn local(&mut self, scope: ScopeId, name: &str) -> Result<Value> {
        let Some(binding) = self.scopes.all[scope.0].bindings.get(name) else {
            let own = scope == self.scopes.current;
            let message = format!("cannot access variable '{name}' before it has a value");
            return Err(self.raise(if own { UNBOUND_LOCAL_ERROR } else { NAME_ERROR }, message));
        };
        if binding.value == Value::Lost {
            return Err(self.lost(name));
        }
        binding.read_at.set(self.steps);
        Ok(binding.value.clone())
    }
}
