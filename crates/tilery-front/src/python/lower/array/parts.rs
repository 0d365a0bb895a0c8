//! `.real` and `.imag` of complex arrays.
//!
//! A part is a mirror: a copy that stands in for NumPy's view. A write to it goes to the complex
//! array instead, and so leaves the copy stale, as any other write to that array does.

use tilery_program::{Access, Expr, ExprId, Index, UnaryOp, Var};

use super::notes::Instant;
use crate::python::lower::Ufunc;
use crate::python::stop::TYPE_ERROR;
use crate::python::value::{Identity, View};
use crate::python::{Result, Tracer, Value};

#[derive(Clone)]
pub(super) struct Part {
    whole: View,
    /// `Real` or `Imag`.
    which: UnaryOp,
    taken: Instant,
}

impl Tracer<'_> {
    /// `whole.real` or `whole.imag`.
    pub(in crate::python) fn part_of(&mut self, whole: View, which: UnaryOp) -> Result<View> {
        let is_complex = self.array(whole.array).dtype.is_complex();
        if which == UnaryOp::Real && !is_complex {
            return Ok(whole);
        }
        let cell = self.load(&whole);
        let expr = self.on_numbers(Ufunc::Unary(which), [cell; 2]);
        let copy = self.fresh_array(whole.shape(), self.order(&whole), expr)?;
        if !is_complex || !self.is_writable(whole.array) {
            self.draft.notes.read_only.insert(copy.array);
        }
        if is_complex {
            self.note_mirror(&copy, &whole);
            let taken = self.now();
            self.draft.notes.parts.insert(copy.array, Part { whole, which, taken });
        }
        Ok(View { identity: Identity::Derived, ..copy })
    }

    /// `whole.real = value`, or the same for `imag`.
    pub(in crate::python) fn set_part(
        &mut self,
        whole: &View,
        which: UnaryOp,
        value: &Value,
    ) -> Result<()> {
        // `z.real += x` ends by assigning the part to itself.
        if let Value::Array(view) = value
            && let Some(part) = self.draft.notes.parts.get(&view.array)
            && (&part.whole, part.which, &view.window)
                == (whole, which, &self.whole(view.array).window)
        {
            return Ok(());
        }
        if which == UnaryOp::Imag && !self.array(whole.array).dtype.is_complex() {
            let message = "array does not have imaginary part to set";
            return Err(self.raise(TYPE_ERROR, message));
        }
        let part = self.part_of(whole.clone(), which)?;
        self.set_cells(&part, &Value::Ellipsis, value)
    }

    /// If `target` is a cell of a part, the complex cell and its value once that part is `value`.
    pub(super) fn through_part(
        &mut self,
        target: &Access,
        value: ExprId,
    ) -> Option<(Access, ExprId)> {
        let part = self
            .draft
            .notes
            .parts
            .get(&target.array)
            .filter(|it| self.is_in_scope(it.taken))?
            .clone();
        let cell = self.load(&part.whole);
        let Expr::Load(access) = self.node(cell) else { return None };
        let access = access.substitute(&|var| match *var {
            Var::Axis(axis) => target.indices[axis].clone(),
            other => Index::var(other),
        });
        let dtype = self.array(access.array).dtype;
        let old = self.add(Expr::Load(access.clone()), dtype);
        let new = self.formula([old, value], |[old, value]| match part.which {
            UnaryOp::Real => value.with_imag(old.im()),
            _ => old.re().with_imag(value),
        });
        Some((access, new))
    }
}
