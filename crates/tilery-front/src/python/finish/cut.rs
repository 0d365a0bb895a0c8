//! Returns an array whose length or place the run decides, such as `errors[:count]`.

use cranelift_entity::EntityRef;
use tilery_program::{ArrayId, Index, LoopId, Var};

use crate::python::flow::is_local;
use crate::python::value::{Identity, View};
use crate::python::{Result, Tracer};
use crate::{Cut, Returned};

impl Tracer<'_> {
    pub(super) fn returned_cut(&mut self, view: &View) -> Result<Returned> {
        let is_late = |index: &Index| is_local(index, LoopId::new(0));
        let is_copy = self.array(view.array).shape.iter().any(is_late);
        let shown = if is_copy { self.with_room(view)? } else { view.clone() };
        let indices = [shown.window.origin.clone(), shown.shape()].concat();
        let cells =
            indices.into_iter().map(|index| self.result_cell(index)).collect::<Result<_>>()?;
        self.check_returned(view.array)?;
        let base = self.base(shown.array);
        let along = shown.window.axes.iter().map(|axis| axis.along).collect();
        Ok(Returned::Cut(Cut { base, along, cells, is_copy }))
    }

    fn result_cell(&mut self, index: Index) -> Result<ArrayId> {
        let value = self.index_expr(index);
        let cell = self.fresh_array(Vec::new(), Vec::new(), value)?.array;
        self.give_to_caller(cell);
        Ok(cell)
    }

    /// Copies a new array into the first rows of one that is sure to be long enough.
    fn with_room(&mut self, view: &View) -> Result<View> {
        let mut shape = view.shape();
        shape.iter_mut().take(1).for_each(|rows| *rows = self.facts.greatest(rows));
        let is_late = |index: &Index| index.mentions(&|var| matches!(var, Var::Loop(_)));
        if view.identity != Identity::Base || shape.iter().any(is_late) {
            let message = "cannot return this array, because the data decide its shape";
            return Err(self.refuse(message, "return a slice of an array of fixed shape"));
        }
        self.copied_into(view, shape)
    }
}
