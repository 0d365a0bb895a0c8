//! Variables that only some iterations rebind, as when a rejected step leaves `u` as it is.
//!
//! A copy cannot stand in for an array that others can see, if it is not known how long the
//! variable names that array. So a cell says which of the two it names, and each iteration picks.

use std::collections::BTreeMap;

use cranelift_entity::EntityRef;
use tilery_program::{ArrayId, Comparison, DType, Expr, ExprId};

use super::plan::Plan;
use crate::python::value::View;
use crate::python::{Result, Tracer, Value};

#[derive(Clone, Copy)]
pub(super) struct Tracked {
    pub original: ArrayId,
    pub copy: ArrayId,
    /// Loads the cell with the number of one of them.
    pub which: ExprId,
}

impl Tracer<'_> {
    pub(super) fn track(&mut self, original: ArrayId, copy: ArrayId) -> Result<Tracked> {
        let first = self.constant(original.index() as i64);
        Ok(Tracked { original, copy, which: self.snapshot(first)? })
    }

    /// Makes the variables that name a copy name whichever array its cell says.
    pub(super) fn pick_tracked(&mut self, plan: &Plan, tracked: &[Tracked], leaves: &[Value]) {
        let mut pick =
            |x: &Tracked| (x.copy, self.choose_array(x.which, [x.original, x.copy].into()));
        let picked: BTreeMap<_, _> = tracked.iter().map(&mut pick).collect();
        let rename = |leaf: &Value| match leaf {
            Value::Array(view) if picked.contains_key(&view.array) => {
                View { array: picked[&view.array], ..(**view).clone() }.into()
            }
            _ => leaf.clone(),
        };
        if !picked.is_empty() {
            self.set_live(plan, leaves.iter().map(rename).collect());
        }
    }

    /// The cell's next value, where the iteration ends with the variable naming `array`.
    pub(super) fn next_tracked(&mut self, tracked: &Tracked, array: ArrayId) -> Result<ExprId> {
        let [original, copy] =
            [tracked.original, tracked.copy].map(|a| self.constant(a.index() as i64));
        if array == tracked.original {
            return Ok(original);
        } else if !self.may_alias(array, tracked.original) {
            return Ok(copy);
        }
        let choice = self.control.choices.get(&array).cloned();
        let choice = choice.ok_or_else(|| self.unstable("which array each variable names"))?;
        choice.among.into_iter().try_fold(copy, |otherwise, member| {
            let is_named = self.compare(choice.which, Comparison::Equal, member.index() as f64);
            let then = self.next_tracked(tracked, member)?;
            Ok(self.add(Expr::Select([is_named, then, otherwise]), DType::I64))
        })
    }
}
