//! Long comprehensions that go straight into an array or a total, as loops.
//!
//! Unfolding `np.array([f(x) for x in xs])` would compile anew for each length. If the items are
//! alike and have no side effects, one loop fills an array with them instead.

use std::rc::Rc;

use ruff_python_ast::{self as ast, Expr};
use tilery_program::{Index, Node};

use crate::ErrorKind;
use crate::python::lower::for_each_node;
use crate::python::scope::{Outer, is_slot};
use crate::python::source::Names;
use crate::python::value::View;
use crate::python::{MAX_LOOP_DEPTH, Result, Tracer, Value};

/// Up to this many items may be the terms of a stencil, which are better unfolded.
const FEW: i64 = 32;

/// A comprehension with one clause and no filter.
#[derive(Clone, Copy)]
struct Plain<'a> {
    element: &'a Expr,
    clause: &'a ast::Comprehension,
    /// Whether Python's own functions take the items, which must then be NumPy's numbers.
    for_builtin: bool,
}

impl<'a> Plain<'a> {
    fn of(code: &'a Expr, for_builtin: bool) -> Option<Self> {
        let (element, clauses) = match code {
            Expr::ListComp(list) => (&*list.elt, &list.generators[..]),
            Expr::Generator(each) if for_builtin => (&*each.elt, &each.generators[..]),
            _ => return None,
        };
        let [clause] = clauses else { return None };
        clause.ifs.is_empty().then_some(Self { element, clause, for_builtin })
    }
}

impl Tracer<'_> {
    /// An array that `function` can take in place of its only argument, if there is one.
    pub(super) fn tabulated_argument(
        &mut self,
        function: &Value,
        arguments: &ast::Arguments,
    ) -> Result<Option<Value>> {
        let (Value::Library(name), [code], []) = (function, &*arguments.args, &*arguments.keywords)
        else {
            return Ok(None);
        };
        let plain = match name.split_once('.') {
            Some(("builtins", "max" | "min" | "sum")) => Plain::of(code, true),
            Some(("numpy", "array" | "asarray" | "max" | "mean" | "min" | "stack" | "sum")) => {
                Plain::of(code, false)
            }
            _ => None,
        };
        Ok(plain.map(|plain| self.tabulated(plain)).transpose()?.flatten().map(Value::from))
    }

    /// Tries the loop. Where it fails all is undone, and unfolding will find the exact outcome.
    fn tabulated(&mut self, code: Plain) -> Result<Option<View>> {
        if self.pending.is_some() || self.facts.loops.len() == MAX_LOOP_DEPTH {
            return Ok(None);
        }
        let (saved, start) = (self.save(), self.draft.nodes.len());
        let mut slots = self.scopes.bindings().clone();
        slots.retain(|name, _| is_slot(name));
        let table = self.without_writes(|tracer| tracer.tabulate(code));
        let mut is_pure = self.pending.is_none()
            && slots.iter().all(|(name, old)| {
                self.scopes.bindings().get(name).is_some_and(|now| now.value == old.value)
            });
        for_each_node(&self.draft.nodes[start..], &mut |node| {
            is_pure &= !matches!(node, Node::Event(event) if !event.stops);
        });
        match table {
            Ok(Some(table)) if is_pure => Ok(Some(table)),
            Err(stop) if stop.kind == ErrorKind::Limit => Err(stop),
            _ => {
                self.restore(&saved);
                Ok(None)
            }
        }
    }

    fn tabulate(&mut self, code: Plain) -> Result<Option<View>> {
        let iterable = self.eval(&code.clause.iter)?;
        if self.is_unrolled(&iterable) {
            return Ok(None);
        }
        let count = self.length(&iterable)?;
        if !self.facts.holds(count.at_least(FEW + 1)) {
            return Ok(None);
        }
        let saved = self.save();
        let first = self.element_at(code, &iterable, 0.into())?;
        self.restore(&saved);
        let (dtype, item_shape) = (self.array(first.array).dtype, first.shape());
        if item_shape.iter().any(|extent| self.facts.value(extent).is_none()) {
            return Ok(None);
        }
        let shape = [vec![count.clone()], item_shape.clone()].concat();
        let table = self.temporary(dtype, shape, (0..=first.rank()).collect())?;
        self.emit_loop(count, |t, at| {
            let item = t.element_at(code, &iterable, at.clone())?;
            if (t.array(item.array).dtype, item.shape()) != (dtype, item_shape) {
                return Err(t.refuse("the items are not alike", ""));
            }
            t.copy(&table.at(0, at), &item)
        })?;
        Ok(Some(table))
    }

    fn element_at(&mut self, code: Plain, iterable: &Value, at: Index) -> Result<View> {
        let locals = Rc::new(Names::of_target(&code.clause.target).into_iter().collect());
        self.in_scope(Outer::Scope(self.scopes.current()), locals, |t| {
            let item = t.item(iterable, at)?;
            t.set(&code.clause.target, item)?;
            if let Some(inner) = Plain::of(code.element, false).filter(|_| !code.for_builtin)
                && let Some(row) = t.tabulated(inner)?
            {
                return Ok(row);
            }
            let element = t.eval(code.element)?;
            let is_numpy_number = matches!(element, Value::Number(x) if !x.weak);
            if code.for_builtin && !is_numpy_number {
                return Err(t.refuse_value(&element, "in an array"));
            }
            t.array_from(&element)
        })
    }
}
