//! The state of lists, dictionaries and attributes that the function changes.
//!
//! Each is kept in a slot: a variable with a name that Python cannot spell, which moves along into
//! every call. Loops and branches then carry it as they carry any variable, so that
//! `self.u, self.v = self.v, self.u` is the same rotation as `u, v = v, u`.
//!
//! A slot must exist before the loop that changes it, and most containers never change. So the
//! first change to one only notes that it needs a slot, and starts the trace again.

use std::rc::Rc;

use super::history::History;
use crate::ObjectId;
use crate::python::scope::Outer;
use crate::python::source::Site;
use crate::python::stop::Stop;
use crate::python::value::{Home, Record, RecordKind, SequenceKind};
use crate::python::{Result, Tracer, Value};
use crate::{Action, Place};

#[derive(Default)]
pub struct Slots {
    /// Where the containers that change are made.
    sites: Vec<Site>,
    /// What changes among the caller's objects, with the name of its slot.
    outside: Vec<(Target, Rc<str>)>,
    /// Those of them that are tried as histories.
    growing: Vec<Site>,
    pub histories: Vec<History>,
    made: usize,
    /// Whether this trace rests on something that has proved false.
    pub is_stale: bool,
}

#[derive(Clone, PartialEq)]
enum Target {
    Contents(ObjectId),
    Attribute(ObjectId, String),
}

impl Slots {
    pub fn has_attribute(&self, name: &str) -> bool {
        self.outside
            .iter()
            .any(|(target, _)| matches!(target, Target::Attribute(_, own) if own == name))
    }

    /// Makes the lists of a site ordinary ones.
    pub(super) fn settle(&mut self, site: Site) {
        self.growing.retain(|known| *known != site);
        self.is_stale = true;
    }

    fn of(&self, target: &Target) -> Option<Rc<str>> {
        self.outside.iter().find(|(known, _)| known == target).map(|(_, name)| name.clone())
    }
}

impl Tracer<'_> {
    /// Traces until every change has a slot. The value hands the changes to the caller.
    pub(in crate::python) fn with_slots(
        &mut self,
        function: ObjectId,
        mut run: impl FnMut(&mut Self) -> Result<Value>,
    ) -> Result<Value> {
        self.in_scope(Outer::Function(function), Rc::default(), |tracer| {
            let (saved, site) = (tracer.save(), tracer.site);
            loop {
                let result = tracer.open_slots().and_then(|()| run(tracer));
                tracer.check_tables();
                tracer.check_histories(&result);
                if !std::mem::take(&mut tracer.outside.slots.is_stale) {
                    let result = result.and_then(|result| tracer.with_changes(result));
                    tracer.check_loans(result.as_ref().unwrap_or(&Value::None));
                    if !std::mem::take(&mut tracer.outside.slots.is_stale) {
                        return result;
                    }
                }
                tracer.restore(&saved);
                tracer.site = site;
            }
        })
    }

    fn open_slots(&mut self) -> Result<()> {
        self.outside.slots.histories.clear();
        self.outside.slots.made = 0;
        for (target, name) in self.outside.slots.outside.clone() {
            if let Some(value) = self.original(&target)? {
                self.scopes.set(&name, value);
            }
        }
        Ok(())
    }

    fn original(&mut self, target: &Target) -> Result<Option<Value>> {
        match target {
            Target::Contents(id) => Ok(self.outside.value(*id).map(Value::contents)),
            Target::Attribute(id, name) => self.read(Place::Attribute(*id, name.clone())),
        }
    }

    fn with_changes(&mut self, result: Value) -> Result<Value> {
        let mut steps = Vec::new();
        for (target, name) in self.outside.slots.outside.clone() {
            let Some(value) = self.slot(&name)? else { continue };
            let (Target::Contents(id) | Target::Attribute(id, _)) = target;
            self.guard_against_aliases(id)?;
            let original = self.original(&target)?;
            if Some(&value) == original.as_ref() {
                continue;
            }
            let had = original.map_or(0, |original| original.elements().len());
            let grows = !value.is_dict() && value.elements().len() > had;
            let runs_once = || self.outside.environment.excerpt().is_some();
            if target == Target::Contents(id) && grows && !runs_once() {
                // Each call would meet another length, and compile again.
                let message =
                    format!("cannot lengthen the caller's list `{}`", self.outside.name(id));
                return Err(
                    self.refuse(message, "return a new list, and extend the old one with it")
                );
            }
            let (object, value) = (Value::Other(id, "".into()), self.current(value)?);
            let value = self.with_lists(value)?;
            steps.push(match target {
                Target::Contents(_) => Value::action(Action::Refill, vec![object, value]),
                Target::Attribute(_, name) => Value::action(
                    Action::SetAttribute,
                    vec![object, Value::Str(name.into()), value],
                ),
            });
        }
        let result = self.current(result)?;
        let result = self.with_lists(result)?;
        if steps.is_empty() {
            return Ok(result);
        }
        steps.push(result);
        Ok(Value::action(Action::Last, steps))
    }

    pub(in crate::python) fn slot(&mut self, name: &str) -> Result<Option<Value>> {
        let Some(binding) = self.scopes.bindings().get(name) else { return Ok(None) };
        if binding.value == Value::Lost {
            return Err(if name.starts_with("list #") {
                self.refuse_growth()
            } else {
                self.lost(name)
            });
        }
        binding.read_at.set(self.steps);
        Ok(Some(binding.value.clone()))
    }

    fn slot_of(&self, container: &Value) -> Option<Rc<str>> {
        match container.home()? {
            (Home::Slot(name), _) => Some(name.clone()),
            (_, origin) => self.outside.slots.of(&Target::Contents(origin?)),
        }
    }

    /// `value` with what each container in it holds now.
    pub(in crate::python) fn current(&mut self, value: Value) -> Result<Value> {
        let Slots { sites, outside, .. } = &self.outside.slots;
        if sites.is_empty() && outside.is_empty() || value.home().is_none() {
            return Ok(value);
        }
        let mut now = value.clone();
        if let Some(name) = self.slot_of(&value) {
            let contents = self.slot(&name)?.ok_or_else(|| self.lost(&name))?;
            let origin = value.home().and_then(|(_, origin)| origin);
            now = contents.housed(Home::Slot(name), origin);
        }
        let is_flat_tuple = |item: &Value| {
            item.is_sequence(SequenceKind::Tuple)
                && item.elements().iter().all(|part| part.home().is_none())
        };
        let items = now.elements().iter().map(|item| match item.home() {
            Some(_) if !is_flat_tuple(item) => self.nested(|tracer| tracer.current(item.clone())),
            _ => Ok(item.clone()),
        });
        let items = items.collect::<Result<_>>()?;
        Ok(now.holding(items))
    }

    /// Makes a new container one that can be changed.
    pub(in crate::python) fn house(&mut self, container: Value) -> Value {
        let Some(site) = self.site else { return container };
        if !self.outside.slots.sites.contains(&site) {
            return container.housed(Home::Site(site), None);
        }
        self.outside.slots.made += 1;
        let noun = self.describe(&container);
        let noun = noun.split_once(' ').map_or("", |(_, noun)| noun);
        let (line, number) = (self.files.origin(site).line, self.outside.slots.made);
        let name = format!("{noun} #{number} from line {line}");
        if self.outside.slots.growing.contains(&site) && container.is_sequence(SequenceKind::List) {
            return self.new_history(site, &name, container.elements());
        }
        self.scopes.set(&name, container.clone());
        container.housed(Home::Slot(name.into()), None)
    }

    /// `list.append(item)`.
    pub(in crate::python) fn append(&mut self, list: &Value, item: Value) -> Result<()> {
        if let Some(at) = list.history() {
            return self.append_to_history(at, &item);
        }
        if let Some((Home::Site(site), None)) = list.home() {
            self.outside.slots.growing.push(*site);
        }
        self.refill(list, Value::sequence(SequenceKind::List, [list.elements(), &[item]].concat()))
    }

    /// Why a loop cannot carry a list whose length changes in it.
    pub(in crate::python) fn refuse_growth(&self) -> Stop {
        let message =
            "a loop or a branch on the data changes the length of a list, or what it holds";
        let advice = "only append like numbers, arrays or tuples of them, and read it by \
                      index; append `u.copy()` if `u` is later written or returned; or fill an \
                      array made before the loop";
        let mut stop = self.refuse(message, advice);
        stop.wants_unfolding = true;
        stop
    }

    /// Gives `container` the keys and items of `contents`.
    pub(in crate::python) fn refill(&mut self, container: &Value, contents: Value) -> Result<()> {
        let Some(name) = self.slot_of(container) else { return Err(self.ask_for_slot(container)) };
        self.check_unsealed(&name)?;
        self.check_contents(&contents)?;
        let is_resized = self.slot(&name)?.is_some_and(|old| {
            old.elements().len() != contents.elements().len() || old.keys() != contents.keys()
        });
        if is_resized && self.held.iter().any(|walked| self.walks(walked, &name)) {
            let message = "cannot add or remove items while a loop runs over them";
            return Err(self.refuse(message, "loop over a copy, made with `list(...)`"));
        }
        self.scopes.set(&name, contents.contents());
        Ok(())
    }

    fn walks(&self, iterable: &Value, slot: &str) -> bool {
        match iterable {
            Value::Record(Record { kind: RecordKind::Lazy(_), items, .. }) => {
                items.iter().any(|source| self.walks(source, slot))
            }
            _ => self.slot_of(iterable).is_some_and(|name| *name == *slot),
        }
    }

    fn ask_for_slot(&mut self, container: &Value) -> Stop {
        match container.home() {
            Some((_, Some(id))) => {
                let name = format!("{} itself", self.outside.name(id));
                self.start_again(Target::Contents(id), name)
            }
            Some((Home::Site(site), _)) => {
                self.outside.slots.sites.push(*site);
                self.stale()
            }
            _ => {
                let is_list = container.is_sequence(SequenceKind::List);
                let copy = if is_list { "`list(...)`" } else { "a copy of it" };
                let message =
                    format!("cannot change {} from this source", self.describe(container));
                self.refuse(message, &format!("change {copy}"))
            }
        }
    }

    fn start_again(&mut self, target: Target, mut name: String) -> Stop {
        while self.outside.slots.outside.iter().any(|(_, known)| **known == name) {
            name.push('\'');
        }
        self.outside.slots.outside.push((target, name.into()));
        self.stale()
    }

    /// A limit passes through every loop, without another attempt.
    fn stale(&mut self) -> Stop {
        self.outside.slots.is_stale = true;
        self.limit("this changes an object that had no slot".into())
    }

    pub(super) fn has_slot(&self, id: ObjectId, name: &str) -> bool {
        self.outside.slots.of(&Target::Attribute(id, name.to_owned())).is_some()
    }

    /// What the function has assigned to an attribute of the caller's object, if it may do so.
    pub(super) fn assigned_attribute(&mut self, id: ObjectId, name: &str) -> Result<Option<Value>> {
        let slot = self.outside.slots.of(&Target::Attribute(id, name.to_owned()));
        slot.map_or(Ok(None), |slot| self.slot(&slot))
    }

    pub(super) fn assign_attribute(
        &mut self,
        id: ObjectId,
        name: &str,
        value: Value,
    ) -> Result<()> {
        let target = Target::Attribute(id, name.to_owned());
        let Some(slot) = self.outside.slots.of(&target) else {
            return Err(self.start_again(target, format!("{}.{name}", self.outside.name(id))));
        };
        self.scopes.set(&slot, value);
        Ok(())
    }
}
