//! Copies that stand in for views which a [`Window`](crate::Window) cannot express.
//!
//! Such a *mirror* is as good as the view until one side is written. A use that could then tell
//! them apart is refused.

use tilery_program::{ArrayId, ExprId, Storage};

use crate::python::value::View;
use crate::python::{Result, Stop, Tracer};

impl Tracer<'_> {
    /// Notes that NumPy would give a view of `source` where the trace has made `copy`.
    pub(in crate::python) fn note_mirror(&mut self, copy: &View, source: &View) {
        let shown = (self.mirrored(source.array), self.now());
        self.draft.notes.mirrors.insert(copy.array, shown);
    }

    pub(in crate::python) fn note_read_only(&mut self, view: &View) {
        self.draft.notes.read_only.insert(view.array);
    }

    pub(super) fn is_read_only(&self, array: ArrayId) -> bool {
        self.candidates(array).iter().any(|array| self.draft.notes.read_only.contains(array))
    }

    /// The array that `array` stands for a view of, or else itself.
    pub(in crate::python) fn mirrored(&self, array: ArrayId) -> ArrayId {
        self.draft.notes.mirrors.get(&array).map_or(array, |(source, _)| *source)
    }

    /// A mirror is right until either side is written. From then on only that side may be used.
    pub(super) fn check_mirrors(&mut self, target: ArrayId, value: ExprId) -> Result<()> {
        if self.draft.notes.mirrors.is_empty() {
            return Ok(());
        }
        let loads = self.draft.program.exprs.loads(value).map(|load| load.array);
        let used: Vec<_> = loads.chain([target]).flat_map(|array| self.candidates(array)).collect();
        let writes_through = |array| self.mirrored(array) != array && self.outlasts(array);
        if self.candidates(target).into_iter().any(writes_through) {
            return Err(self.refuse_mirror(target));
        }
        used.into_iter().try_for_each(|array| self.check_mirror(array))
    }

    /// Refuses to use an array if another that NumPy would have it share cells with has changed.
    pub(super) fn check_mirror(&mut self, array: ArrayId) -> Result<()> {
        let own = self.draft.notes.mirrors.get(&array).map(|(_, filled)| *filled);
        let family = self
            .draft
            .notes
            .mirrors
            .iter()
            .filter(|(_, (source, _))| self.may_alias(*source, array));
        for (copy, (source, filled)) in
            family.map(|(copy, shown)| (*copy, *shown)).collect::<Vec<_>>()
        {
            let since = own.filter(|own| own.clock > filled.clock).unwrap_or(filled);
            let other = if copy == array { source } else { copy };
            let is_left_behind = copy == array && !self.is_in_scope(filled) && self.outlasts(copy);
            if is_left_behind || !self.is_unchanged(other, since) {
                return Err(self.refuse_mirror(array));
            }
        }
        Ok(())
    }

    /// The caller could tell a mirror from a view if it got both sides.
    pub(in crate::python) fn check_returned(&mut self, array: ArrayId) -> Result<()> {
        for array in self.candidates(array) {
            self.check_mirror(array)?;
            let family =
                self.draft.notes.mirrors.iter().flat_map(|(copy, (root, _))| [*copy, *root]);
            let mut others =
                family.filter(|&a| a != array && self.mirrored(a) == self.mirrored(array));
            let is_mirror = self.mirrored(array) != array;
            if is_mirror && (self.outlasts(array) || self.is_read_only(array))
                || others.any(|a| self.array(a).storage == Storage::Result)
            {
                return Err(self.refuse_mirror(array));
            }
        }
        Ok(())
    }

    /// Whether what a mirror shows can be reached by the caller, or by another iteration.
    fn outlasts(&self, copy: ArrayId) -> bool {
        let made = &self.draft.notes.made;
        made.get(&self.mirrored(copy)).is_none_or(|root| root.inside != made[&copy].inside)
    }

    fn refuse_mirror(&self, array: ArrayId) -> Stop {
        let message = "this view is compiled as a copy, and would have to share its cells here";
        let advice = if self.draft.notes.parts.contains_key(&array) {
            "write `z.real` or `z.imag` at each use, or take a `.copy()` of it"
        } else {
            "use `.flatten()` or `.copy()`, or reshape in the caller"
        };
        self.refuse(message, advice)
    }
}
