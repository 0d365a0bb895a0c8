//! What the trace knows of the contents of arrays.
//!
//! A fresh array is its defining expression until it, or something that this reads, is written.
//! If the expression reads nothing, it is a *formula*: `np.array([0, 1, -1])` and `np.arange(n) + 1`
//! have one, so that their cells can serve as shifts and indices.
//!
//! A write is never forgotten, even if the attempt at a loop that made it is undone. Within a loop,
//! a write later in the body also spoils what was read before it. That attempt then fails, and the
//! next one knows of the write.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use cranelift_entity::EntityRef;
use tilery_program::{Access, ArrayId, DType, Expr, ExprId, Index, LoopId, Storage, Var};

use crate::python::value::View;
use crate::python::{Result, Stop, Tracer};

/// The most nodes in an expression that is put in place of a load.
const MAX_NODES: usize = 1024;
/// The longest axis that is taken for a field's components, such as the directions of a lattice.
pub const MAX_COMPONENTS: i64 = 32;

#[derive(Default)]
pub struct Notes {
    /// Counts the writes.
    clock: usize,
    written: BTreeMap<ArrayId, usize>,
    made: BTreeMap<ArrayId, Instant>,
    definitions: BTreeMap<ArrayId, Definition>,
    /// Arrays that a loop's body takes to be as they were before the loop.
    relied_on: BTreeSet<(LoopId, ArrayId)>,
    /// For a short length, one bit for each constant that has subscripted an axis of it.
    subscripted: BTreeMap<Index, u64>,
    /// For a copy that stands in for a view, the array that it shows and when it was made.
    mirrors: BTreeMap<ArrayId, (ArrayId, Instant)>,
    pub(super) read_only: BTreeSet<ArrayId>,
    pub(super) parts: BTreeMap<ArrayId, super::parts::Part>,
}

/// A point in the trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instant {
    clock: usize,
    inside: Option<LoopId>,
    next_loop: usize,
}

#[derive(Clone, Copy)]
struct Definition {
    expr: ExprId,
    is_formula: bool,
    at: Instant,
}

impl Tracer<'_> {
    pub(in crate::python) fn now(&self) -> Instant {
        let inside = self.facts.loops.last().map(|span| span.id);
        Instant { clock: self.draft.notes.clock, inside, next_loop: self.draft.loops }
    }

    /// Whether the loop around `then` is still being traced, so that its index means the same.
    pub(in crate::python) fn is_in_scope(&self, then: Instant) -> bool {
        then.inside.is_none_or(|id| self.facts.loops.iter().any(|span| span.id == id))
    }

    /// Whether `array` is certainly as it was `then`.
    pub(in crate::python) fn is_unchanged(&mut self, array: ArrayId, then: Instant) -> bool {
        let mut later = self.draft.notes.written.iter().filter(|(_, at)| **at > then.clock);
        if later.any(|(&other, _)| self.may_share(array, other)) {
            return false;
        }
        let entered = self.facts.loops.iter().filter(|span| span.id.index() >= then.next_loop);
        self.draft.notes.relied_on.extend(entered.map(|span| (span.id, array)));
        true
    }

    pub(super) fn note_made(&mut self, array: ArrayId) {
        let now = self.now();
        self.draft.notes.made.insert(array, now);
    }

    /// Notes a statement that stores `value` in `array`.
    pub(super) fn note_write(&mut self, array: ArrayId, value: ExprId) -> Result<()> {
        self.check_mirrors(array, value)?;
        let notes = &mut self.draft.notes;
        notes.clock += 1;
        notes.written.insert(array, notes.clock);
        for span in self.facts.loops.iter().rev() {
            let relied_on = self.draft.notes.relied_on.iter();
            let mut arrays = relied_on.filter(|(id, _)| *id == span.id).map(|(_, other)| *other);
            if arrays.any(|other| self.may_share(array, other)) {
                return Err(self.varies(&Index::var(Var::Loop(span.id)), "what this array holds"));
            }
        }
        Ok(())
    }

    /// Notes that the whole of `array`, which was just written, holds `expr` at each point.
    pub(in crate::python) fn define(&mut self, array: ArrayId, expr: ExprId) {
        let notes = &self.draft.notes;
        let has_formula = |array| notes.definitions.get(&array).is_some_and(|d| d.is_formula);
        let may_be = self.draft.program.exprs.loads(expr).all(|load| has_formula(load.array));
        let formula = may_be.then(|| self.with_formulas(expr)).filter(|&e| self.is_formula(e));
        let (expr, is_formula, at) = (formula.unwrap_or(expr), formula.is_some(), self.now());
        self.draft.notes.definitions.insert(array, Definition { expr, is_formula, at });
    }

    fn is_formula(&self, expr: ExprId) -> bool {
        let nodes = self.draft.program.exprs.reachable(expr);
        nodes.len() <= MAX_NODES
            && nodes.into_iter().all(|id| match self.node(id) {
                Expr::Load(_) => false,
                Expr::Index(index) => !index.mentions(&|var| matches!(var, Var::Loop(_))),
                _ => true,
            })
    }

    /// `expr` with formulas in place of the loads that have one.
    pub(in crate::python) fn with_formulas(&mut self, expr: ExprId) -> ExprId {
        self.rebuild(expr, &mut |t, leaf| match leaf {
            Expr::Load(access) => t.definition_at(access, true),
            _ => None,
        })
    }

    /// `expr`, which mentions no axis, with constants for the cells of small arguments.
    pub(in crate::python) fn with_known_cells(&mut self, expr: ExprId) -> ExprId {
        self.rebuild(expr, &mut |t, leaf| {
            let Expr::Load(Access { array, indices }) = leaf else { return None };
            let mut axes = indices.iter().zip(&t.array(*array).shape);
            let at = axes.try_fold(0, |at, (index, extent)| {
                Some(at * t.facts.value(extent)? + index.as_constant()?)
            })?;
            let cell = *t.known_cells(*array)?.get(at as usize)?;
            Some(t.constant(cell))
        })
    }

    /// `expr` with definitions in place of loads, `depth` times over. Two arrays that were computed
    /// alike give the same expression.
    pub(in crate::python) fn with_definitions(&mut self, expr: ExprId, depth: usize) -> ExprId {
        self.rebuild(expr, &mut |t, leaf| match leaf {
            Expr::Load(access) if depth > 0 => {
                t.definition_at(access, false).map(|inner| t.with_definitions(inner, depth - 1))
            }
            _ => None,
        })
    }

    fn definition_at(&mut self, access: &Access, formula_only: bool) -> Option<ExprId> {
        let Definition { expr, is_formula, at } =
            *self.draft.notes.definitions.get(&access.array)?;
        let holds = (is_formula || !formula_only && self.is_in_scope(at))
            && self.is_unchanged(access.array, at)
            && self.reads_unchanged(expr, at);
        holds.then(|| self.at_point(expr, &access.indices))
    }

    pub(in crate::python) fn reads_unchanged(&mut self, expr: ExprId, then: Instant) -> bool {
        let read: Vec<_> = self.draft.program.exprs.loads(expr).map(|load| load.array).collect();
        read.into_iter().all(|array| self.is_unchanged(array, then))
    }

    /// The value of a load from its array's formula, if that is of use in place of the load.
    pub(in crate::python) fn cell_by_formula(&mut self, load: ExprId) -> Option<ExprId> {
        let Expr::Load(access) = self.node(load).clone() else { return None };
        let moves = access.indices.iter().any(|index| index.as_constant().is_none());
        if moves && !self.array(access.array).dtype.is_integer() {
            return None;
        }
        self.definition_at(&access, true)
    }

    /// `expr` with these positions in place of the statement's axes.
    pub(in crate::python) fn at_point(&mut self, expr: ExprId, positions: &[Index]) -> ExprId {
        let with = |var: &Var| match var {
            Var::Axis(axis) => positions[*axis].clone(),
            _ => Index::var(*var),
        };
        self.rebuild(expr, &mut |t, leaf| match leaf {
            Expr::Index(index) => Some(t.index_expr(index.substitute(&with))),
            Expr::Load(access) => {
                let dtype = t.array(access.array).dtype;
                let access = access.substitute(&with);
                let is_fixed = access.indices.iter().all(|index| index.as_constant().is_some());
                let known = if is_fixed { t.definition_at(&access, true) } else { None };
                Some(known.unwrap_or_else(|| t.add(Expr::Load(access), dtype)))
            }
            _ => None,
        })
    }

    /// Rebuilds an expression around other leaves, and folds what becomes constant or affine.
    pub(super) fn rebuild(
        &mut self,
        root: ExprId,
        replace: &mut dyn FnMut(&mut Self, &Expr) -> Option<ExprId>,
    ) -> ExprId {
        let mut rebuilt = HashMap::new();
        for id in self.draft.program.exprs.reachable(root) {
            let (mut expr, dtype) = (self.node(id).clone(), self.draft.program.exprs.dtype(id));
            expr.operands_mut().iter_mut().for_each(|operand| *operand = rebuilt[operand]);
            let simpler = match expr {
                Expr::Select([test, a, b]) => {
                    self.as_constant(test).map(|test| if test.to_bool() { a } else { b })
                }
                Expr::Binary(op, operands) if dtype == DType::I64 => {
                    let are_indices = operands.iter().all(|&x| self.as_index(x).is_some());
                    if are_indices { self.affine(op, operands) } else { None }
                }
                _ => replace(self, &expr),
            };
            let new = simpler.unwrap_or_else(|| self.add(expr, dtype));
            rebuilt.insert(id, new);
        }
        rebuilt[&root]
    }

    /// Guards the length of a short axis once constants have named each of its positions. The
    /// optimiser can then split a statement on the whole array by component.
    pub(in crate::python) fn pin_components(&mut self, extent: &Index, position: &Index) {
        let short = self.facts.value(extent).filter(|n| (2..=MAX_COMPONENTS).contains(n));
        let Some((length, position)) = short.zip(position.as_constant()) else { return };
        let seen = self.draft.notes.subscripted.entry(extent.clone()).or_default();
        *seen |= 1 << position.clamp(0, length);
        if seen.trailing_ones() as i64 >= length {
            self.facts.holds(extent.equals(length));
        }
    }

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
    fn check_mirrors(&mut self, target: ArrayId, value: ExprId) -> Result<()> {
        if self.draft.notes.mirrors.is_empty() {
            return Ok(());
        }
        let loads = self.draft.program.exprs.loads(value).map(|load| load.array);
        let used: Vec<_> = loads.chain([target]).flat_map(|array| self.candidates(array)).collect();
        let writes_through = |array| self.mirrored(array) != array && self.outlasts(array);
        if self.candidates(target).into_iter().any(writes_through) {
            return Err(self.refuse_mirror());
        }
        used.into_iter().try_for_each(|array| self.check_mirror(array))
    }

    /// Refuses to use an array if another that NumPy would have it share cells with has changed.
    fn check_mirror(&mut self, array: ArrayId) -> Result<()> {
        let own = self.draft.notes.mirrors.get(&array).map(|(_, filled)| *filled);
        for (copy, (source, filled)) in self.draft.notes.mirrors.clone() {
            if !self.may_alias(source, array) {
                continue;
            }
            let since = own.filter(|own| own.clock > filled.clock).unwrap_or(filled);
            let other = if copy == array { source } else { copy };
            let is_left_behind = copy == array && !self.is_in_scope(filled) && self.outlasts(copy);
            if is_left_behind || !self.is_unchanged(other, since) {
                return Err(self.refuse_mirror());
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
                return Err(self.refuse_mirror());
            }
        }
        Ok(())
    }

    /// Whether what a mirror shows can be reached by the caller, or by another iteration.
    fn outlasts(&self, copy: ArrayId) -> bool {
        let made = &self.draft.notes.made;
        made.get(&self.mirrored(copy)).is_none_or(|root| root.inside != made[&copy].inside)
    }

    fn refuse_mirror(&self) -> Stop {
        let message = "this reshaped array, `.real` or `.imag` would have to share its cells with the original here";
        self.refuse(message, "use `.flatten()` or `.copy()`, or reshape in the caller")
    }
}
