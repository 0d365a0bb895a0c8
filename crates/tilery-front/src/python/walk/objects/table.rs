//! Small integer arrays of the caller's, whose cells are compiled in: lattice velocities, offsets.

use tilery_program::{ArrayId, DType, Scalar};

use crate::python::lower::written;
use crate::python::{Tracer, Value};
use crate::{MAX_TABLE_CELLS, Place};

impl Tracer<'_> {
    /// The cells of a small argument that the function never writes, by rows. They are guarded.
    /// `None` also for one that has changed from call to call.
    pub(in crate::python) fn known_cells(&mut self, array: ArrayId) -> Option<Vec<Scalar>> {
        let &(_, operand, id) = self.outside.arguments.iter().find(|known| known.0 == array)?;
        let memory = self.outside.operands.arrays[operand].clone();
        let count = memory.shape.iter().fold(1, |count: i64, &extent| count.saturating_mul(extent));
        let is_table = memory.dtype == DType::Bool || memory.dtype.is_integer();
        if !is_table || count > MAX_TABLE_CELLS as i64 || self.outside.cells_vary(id) {
            return None;
        }
        let Value::Sequence(cells) = self.read(Place::Cells(id)).ok()?? else { return None };
        for extent in self.array(array).shape.clone() {
            self.pin(&extent, "the shape of this table").ok()?;
        }
        self.outside.tables.insert(array, id);
        let value = |cell: &Value| match cell {
            Value::Number(number) => Some(self.known(number.expr)?.cast(memory.dtype)),
            _ => None,
        };
        cells.items.iter().map(value).collect()
    }

    /// Withdraws the tables that the trace went on to write.
    pub(super) fn check_tables(&mut self) {
        let stored = written(&self.draft.nodes);
        for (table, id) in std::mem::take(&mut self.outside.tables) {
            if stored.iter().any(|&array| self.may_alias(array, table)) {
                self.outside.let_cells_vary(id);
                self.outside.slots.is_stale = true;
            }
        }
    }
}
