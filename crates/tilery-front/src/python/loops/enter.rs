//! Sets the variables to what a [`Plan`] says they are in any one iteration.

use std::collections::BTreeMap;

use tilery_program::{Array, ArrayId, Index, LoopId, Storage, Var};

use super::plan::{Leaf, Moment, Plan, Role};
use super::track::Tracked;
use crate::python::lower::Rotation;
use crate::python::scope::Bindings;
use crate::python::value::{Number, View};
use crate::python::walk::Use;
use crate::python::{Result, Tracer, Value};

/// The state at the top of a loop's body.
pub(super) struct Entry {
    pub id: LoopId,
    /// For each array that changes, what the body uses in its place: a carried array if it is
    /// rotated, and a temporary that starts as its copy if it is replaced.
    pub stand_ins: BTreeMap<ArrayId, ArrayId>,
    /// The value of each of the plan's leaves.
    pub leaves: Vec<Value>,
    /// The replaced arrays that something else can still reach, and so tell from their copies.
    pub shared: Vec<ArrayId>,
    /// Those among them that the run keeps track of instead.
    pub tracked: Vec<Tracked>,
    pub bindings: Bindings,
    pub moment: Moment,
}

impl Tracer<'_> {
    pub(super) fn enter(&mut self, plan: &Plan, id: LoopId, track: bool) -> Result<Entry> {
        let mut stand_ins = BTreeMap::new();
        for (&initial, among) in &plan.rotated {
            let variable = Array { storage: Storage::Carried, ..self.array(initial).clone() };
            let variable = self.draft.program.arrays.push(variable);
            self.draft.rotations.insert(variable, Rotation { by: id, among: among.clone() });
            stand_ins.insert(initial, variable);
        }
        for (&initial, &next) in &plan.replaced {
            let order = self.array(next).layout.order.clone();
            stand_ins.insert(initial, self.copy_of(initial, order)?);
        }
        let leaves = plan.leaves.iter().map(|leaf| self.enter_leaf(leaf, id, &stand_ins));
        let leaves = leaves.collect::<Result<Vec<_>>>()?;
        self.set_live(plan, leaves.clone());
        plan.dead.iter().for_each(|name| self.scopes.set(name, Value::Lost));
        let mut shared: Vec<_> =
            plan.replaced.keys().copied().filter(|&array| self.is_shared(array)).collect();
        shared.iter().for_each(|&array| self.log(Use::Shared(stand_ins[&array], array)));
        let tracked =
            shared.extract_if(.., |_| track).map(|array| self.track(array, stand_ins[&array]));
        let tracked = tracked.collect::<Result<_>>()?;
        let (bindings, moment) = (self.scopes.bindings().clone(), self.moment());
        Ok(Entry { id, stand_ins, leaves, shared, tracked, bindings, moment })
    }

    pub(super) fn copy_of(&mut self, array: ArrayId, order: Vec<usize>) -> Result<ArrayId> {
        let Array { dtype, shape, .. } = self.array(array).clone();
        let (copy, contents) =
            (self.temporary(dtype, shape, order)?, self.load(&self.whole(array)));
        self.store(&copy, contents)?;
        self.log(Use::Moved(vec![(copy.array, array)]));
        Ok(copy.array)
    }

    fn enter_leaf(
        &mut self,
        leaf: &Leaf,
        id: LoopId,
        stand_ins: &BTreeMap<ArrayId, ArrayId>,
    ) -> Result<Value> {
        Ok(match (leaf.role, &leaf.start) {
            (Role::Counter(_), _) => self.counter_at(leaf, Index::var(Var::Loop(id))),
            (Role::Cell, Value::Number(start)) => {
                Number { expr: self.snapshot(start.expr)?, ..*start }.into()
            }
            (Role::Array, Value::Array(start)) => {
                View { array: stand_ins[&start.array], ..(**start).clone() }.into()
            }
            _ => leaf.start.clone(),
        })
    }

    /// A counter's value after some iterations.
    pub(super) fn counter_at(&mut self, leaf: &Leaf, iterations: Index) -> Value {
        let (Role::Counter(step), Value::Number(start)) = (leaf.role, &leaf.start) else {
            unreachable!("a counter is a number");
        };
        let first = self.as_index(start.expr).expect("a counter starts as an index");
        Number { expr: self.index_expr(iterations * step + first), ..*start }.into()
    }

    pub(super) fn set_live(&mut self, plan: &Plan, leaves: Vec<Value>) {
        let mut leaves = leaves.into_iter();
        for (name, start) in &plan.live {
            self.scopes.set(name, start.with_leaves(&mut leaves));
        }
    }

    pub(in crate::python) fn is_shared(&self, array: ArrayId) -> bool {
        let reaches = |value: &Value| match value {
            Value::Array(view) | Value::Method(view, _) => self.may_alias(view.array, array),
            Value::Closure(closure) => !closure.defaults.is_empty(),
            _ => false,
        };
        self.array(array).storage != Storage::Temporary
            || self.scopes.values().chain(&self.held).flat_map(Value::leaves).any(reaches)
    }
}
