//! Guesses, from one iteration, how a loop hands each variable to the next.
//!
//! `enter` sets the variables to the guess for iteration `t`, and `leave` checks that the body
//! turns that into the guess for `t + 1`. So a wrong guess costs time, and never a wrong answer.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use tilery_program::ArrayId;

use crate::python::scope::Bindings;
use crate::python::stop::Stop;
use crate::python::value::{Number, SequenceKind};
use crate::python::{Result, Tracer, Value};

/// A point in the trace. What is read, and the arrays that are made, after it can be told apart.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub step: usize,
    pub next_array: ArrayId,
}

#[derive(Default)]
pub(super) struct Plan {
    /// The variables that the body reads before it assigns them, with their values on entry.
    pub live: Vec<(String, Value)>,
    /// Those that it assigns first.
    pub dead: Vec<String>,
    /// One for each leaf of the live values, in order.
    pub leaves: Vec<Leaf>,
    /// Arrays that only change places, as in `u, v = v, u`, each with all that it mixes with.
    pub rotated: BTreeMap<ArrayId, Vec<ArrayId>>,
    /// Arrays that give way to new ones, as in `u = u + 1`, each with its first successor.
    pub replaced: BTreeMap<ArrayId, ArrayId>,
    /// How often a guess was withdrawn.
    pub revisions: usize,
}

pub(super) struct Leaf {
    pub variable: String,
    pub start: Value,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Fixed,
    /// An integer that grows by this much in each iteration.
    Counter(i64),
    /// A number that is kept in an array of rank zero.
    Cell,
    /// The same view of one array after another.
    Array,
}

impl Tracer<'_> {
    pub(super) fn moment(&self) -> Moment {
        Moment { step: self.steps, next_array: self.draft.program.arrays.next_key() }
    }

    pub(super) fn changes(&self, variable: &str) -> Stop {
        self.unstable(&format!("the type, shape or identity of `{variable}`"))
    }

    /// Compares the variables as they are now with those `after` the iteration begun at `trial`.
    pub(super) fn plan(&self, after: &Bindings, trial: Moment, may_rotate: bool) -> Result<Plan> {
        let mut plan = Plan::default();
        for (name, end) in after {
            match self.scopes.bindings().get(name) {
                Some(start) if Rc::ptr_eq(start, end) => {}
                Some(start) if start.read_at.get() > trial.step => {
                    self.plan_variable(&mut plan, name, &start.value, &end.value)?;
                }
                _ => plan.dead.push(name.clone()),
            }
        }
        self.find_rotations(&mut plan, trial);
        let rotated = || plan.rotated.keys().copied();
        let clash = rotated().any(|a| rotated().any(|b| a < b && self.may_alias(a, b)));
        if clash || !may_rotate && !plan.rotated.is_empty() {
            return Err(self.unstable("which array each variable names"));
        }
        Ok(plan)
    }

    fn plan_variable(&self, plan: &mut Plan, name: &str, start: &Value, end: &Value) -> Result<()> {
        let are_lists = [start, end].iter().all(|value| value.is_sequence(SequenceKind::List));
        if are_lists && start.elements().len() != end.elements().len() {
            return Err(self.refuse_growth());
        }
        if !start.has_structure_of(end) {
            return Err(self.changes(name));
        }
        plan.live.push((name.to_owned(), start.clone()));
        for (start, end) in start.leaves().into_iter().zip(end.leaves()) {
            let role = match (start, end) {
                _ if start == end => Role::Fixed,
                (Value::Number(a), Value::Number(b)) if self.same_type(*a, *b) => {
                    let indices = self.as_index(a.expr).zip(self.as_index(b.expr));
                    indices
                        .and_then(|(a, b)| (b - a).as_constant())
                        .map_or(Role::Cell, Role::counter)
                }
                (Value::Array(a), Value::Array(b))
                    if self.array(a.array).shape.len() == self.array(b.array).shape.len() =>
                {
                    plan.replaced.insert(a.array, b.array);
                    Role::Array
                }
                _ => return Err(self.changes(name)),
            };
            plan.leaves.push(Leaf { variable: name.to_owned(), start: start.clone(), role });
        }
        Ok(())
    }

    pub(in crate::python) fn same_type(&self, a: Number, b: Number) -> bool {
        (self.dtype(a), a.weak) == (self.dtype(b), b.weak)
    }

    /// Moves from `replaced` to `rotated` the arrays that only ever take each other's places.
    fn find_rotations(&self, plan: &mut Plan, trial: Moment) {
        let successors =
            |(&array, &next): (&ArrayId, &ArrayId)| (array, self.expand(next, trial.next_array));
        let mut closed: BTreeMap<_, _> = plan.replaced.iter().map(successors).collect();
        while let Some((&open, _)) =
            closed.iter().find(|(_, nexts)| nexts.iter().any(|next| !closed.contains_key(next)))
        {
            closed.remove(&open);
        }
        for &array in closed.keys() {
            let (mut group, mut pending) = (BTreeSet::new(), vec![array]);
            while let Some(member) = pending.pop() {
                if group.insert(member) {
                    pending.extend(&closed[&member]);
                }
            }
            plan.replaced.remove(&array);
            plan.rotated.insert(array, group.into_iter().collect());
        }
    }
}

impl Role {
    /// A large step, times a loop's index, might overflow.
    fn counter(step: i64) -> Self {
        if step.unsigned_abs() <= 1 << 20 { Self::Counter(step) } else { Self::Cell }
    }
}
