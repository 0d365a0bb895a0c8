//! Comprehensions and generator expressions.

use std::rc::Rc;

use ruff_python_ast::{self as ast, Expr};

use crate::python::scope::Outer;
use crate::python::source::{Definition, Names};
use crate::python::value::{Lazy, RecordKind};
use crate::python::{Result, Tracer, Value};

/// Evaluates one element.
type Element<'a, 'e> = &'a dyn Fn(&mut Tracer<'e>) -> Result<Value>;

impl<'e> Tracer<'e> {
    pub(super) fn comprehension(
        &mut self,
        clauses: &[ast::Comprehension],
        element: Element<'_, 'e>,
    ) -> Result<Vec<Value>> {
        // The first iterable belongs to the enclosing scope.
        let first = self.eval_consumed(&clauses[0].iter)?;
        self.comprehend(Outer::Scope(self.scopes.current()), &first, clauses, element)
    }

    pub(super) fn dictionary_comprehension(&mut self, code: &ast::ExprDictComp) -> Result<Value> {
        let entry = |tracer: &mut Self| {
            Ok(Value::tuple(vec![
                tracer.eval_or_none(code.key.as_deref())?,
                tracer.eval(&code.value)?,
            ]))
        };
        let pairs = Value::tuple(self.comprehension(&code.generators, &entry)?);
        self.at(code);
        let entries = self.entries(&pairs)?;
        self.record(RecordKind::Dict, entries)
    }

    /// A generator that is run when something uses it up.
    pub(super) fn generator(&mut self, code: &Expr, each: &ast::ExprGenerator) -> Result<Value> {
        let first = self.eval(&each.generators[0].iter)?;
        let closure = self.closure(Definition::of_generator(self.file(), code))?;
        Ok(Value::lazy(Lazy::Generator, vec![closure, first]))
    }

    pub(in crate::python) fn comprehend(
        &mut self,
        outer: Outer,
        first: &Value,
        clauses: &[ast::Comprehension],
        element: Element<'_, 'e>,
    ) -> Result<Vec<Value>> {
        let locals = clauses.iter().flat_map(|clause| Names::of_target(&clause.target)).collect();
        let mut items = Vec::new();
        self.in_scope(outer, Rc::new(locals), |tracer| {
            tracer.generate(element, clauses, first, &mut items)
        })?;
        Ok(items)
    }

    fn generate(
        &mut self,
        element: Element<'_, 'e>,
        clauses: &[ast::Comprehension],
        iterable: &Value,
        items: &mut Vec<Value>,
    ) -> Result<()> {
        self.at(&clauses[0].iter);
        let iterable = &self.exhausted(iterable)?;
        let count = self.item_count(iterable)?;
        self.held.push(iterable.clone());
        let done = (0..count).try_for_each(|position| {
            let item = self.item(iterable, position.into())?;
            self.set(&clauses[0].target, item)?;
            self.generate_from(element, clauses, items)
        });
        self.held.pop();
        done
    }

    /// What one item of the first clause adds.
    fn generate_from(
        &mut self,
        element: Element<'_, 'e>,
        clauses: &[ast::Comprehension],
        items: &mut Vec<Value>,
    ) -> Result<()> {
        for filter in &clauses[0].ifs {
            if !self.condition(filter)? {
                return Ok(());
            }
        }
        let Some(inner) = clauses.get(1) else {
            items.push(element(self)?);
            return self.check_length(items.len());
        };
        let iterable = self.eval(&inner.iter)?;
        self.generate(element, &clauses[1..], &iterable, items)
    }
}
