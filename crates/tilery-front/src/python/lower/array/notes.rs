//! What the trace knows of the contents of arrays.
//!
//! A fresh array is its defining expression until it, or something that this reads, is written.
//! If the expression reads nothing, it is a *formula*: `np.array([0, 1, -1])` and `np.arange(n)`
//! have one, so that their cells can serve as shifts and indices.
//!
//! A write is never forgotten, even if the attempt at a loop that made it is undone. Within a loop,
//! a write later in the body also spoils what was read before it. That attempt then fails, and the
//! next one knows of the write.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use cranelift_entity::EntityRef;
use tilery_program::{
    Access, ArrayId, BinaryOp, Comparison, DType, Expr, ExprId, Index, LoopId, Statement, Var,
};

use crate::python::walk::Use;
use crate::python::{Result, Tracer};

/// The most nodes in an expression that is put in place of a load.
const MAX_NODES: usize = 1024;
const MAX_PATCHED_NODES: usize = 64;
const MAX_RAMP_NODES: usize = 32;

#[derive(Default)]
pub struct Notes {
    /// Counts the writes.
    clock: usize,
    /// When each array was last written.
    written: BTreeMap<ArrayId, usize>,
    /// Those of them that may share cells with others: all but temporaries.
    shared: BTreeSet<ArrayId>,
    pub(super) made: BTreeMap<ArrayId, Instant>,
    definitions: BTreeMap<ArrayId, Definition>,
    /// Arrays that a loop's body takes to be as they were before the loop.
    relied_on: BTreeMap<LoopId, BTreeSet<ArrayId>>,
    /// For a short length, one bit for each constant that has subscripted an axis of it.
    pub(super) subscripted: BTreeMap<Index, u64>,
    /// For a copy that stands in for a view, the array that it shows and when it was made.
    pub(super) mirrors: BTreeMap<ArrayId, (ArrayId, Instant)>,
    pub(super) read_only: BTreeSet<ArrayId>,
    /// For a number that was read from a small array of integers, how and when it was computed.
    pub(super) table_cells: BTreeMap<ExprId, (ExprId, Instant)>,
    pub(super) parts: BTreeMap<ArrayId, super::parts::Part>,
}

/// A point in the trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instant {
    pub(super) clock: usize,
    pub(super) inside: Option<LoopId>,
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
        let Notes { written, shared, .. } = &self.draft.notes;
        let is_later = |other: &ArrayId| written.get(other).is_some_and(|&at| at > then.clock);
        let mut later =
            self.candidates(array).into_iter().chain(shared.iter().copied()).filter(is_later);
        if later.any(|other| self.may_share(array, other)) {
            return false;
        }
        for span in self.facts.loops.iter().filter(|span| span.id.index() >= then.next_loop) {
            self.draft.notes.relied_on.entry(span.id).or_default().insert(array);
        }
        true
    }

    pub(super) fn note_made(&mut self, array: ArrayId) {
        self.log(Use::Made(array));
        let now = self.now();
        self.draft.notes.made.insert(array, now);
    }

    /// Notes a statement that stores `value` in `array`.
    pub(super) fn note_write(&mut self, array: ArrayId, value: ExprId) -> Result<()> {
        self.check_mirrors(array, value)?;
        self.log(Use::Written(array));
        if !self.is_temporary(array) {
            self.draft.notes.shared.insert(array);
        }
        let notes = &mut self.draft.notes;
        notes.clock += 1;
        notes.written.insert(array, notes.clock);
        for span in self.facts.loops.iter().rev() {
            let mut arrays = self.draft.notes.relied_on.get(&span.id).into_iter().flatten();
            if arrays.any(|&other| self.may_share(array, other)) {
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

    /// The formula that a vector of indices has once a stretch of it is written, as by `np.roll`
    /// or `right[-1] = 0`.
    pub(super) fn patched_formula(&mut self, write: &Statement) -> Option<ExprId> {
        let (Statement { target, extents, value, .. }, at) = (write, Index::var(Var::Axis(0)));
        let (array, [index]) = (target.array, &target.indices[..]) else { return None };
        let (first, count) = match &extents[..] {
            [] => (index.clone(), 1.into()),
            [count] => (index.clone() - &at, count.clone()),
            _ => return None,
        };
        let is_plain = write.reduction.is_none()
            && self.array(array).dtype == DType::I64
            && self.is_temporary(array)
            && self.components_in(&self.array(array).shape[0]).is_none()
            && !self.is_selection(array)
            && count != self.array(array).shape[0];
        if !is_plain || first.mentions(&|var| !matches!(var, Var::Param(_))) {
            return None;
        }
        let old = self.formula_to_patch(array)?;
        let new = self.with_formulas(*value);
        let new = self.at_point(new, &[at.clone() - &first]);
        let [at, start, end] = [at, first.clone(), first + count].map(|it| self.index_expr(it));
        let [is_before, is_inside] =
            [start, end].map(|it| self.add(Expr::Compare(Comparison::Less, [at, it]), DType::Bool));
        let rest = self.add(Expr::Select([is_inside, new, old]), DType::I64);
        let whole = self.add(Expr::Select([is_before, old, rest]), DType::I64);
        let is_short = self.draft.program.exprs.reachable(whole).len() <= MAX_PATCHED_NODES;
        (is_short && self.is_formula(whole)).then_some(whole)
    }

    /// A vector's formula, if a write to it now is sure to run, and just once. An empty one has any.
    fn formula_to_patch(&mut self, array: ArrayId) -> Option<ExprId> {
        if self.facts.is_unsure() || self.draft.notes.made.get(&array)?.inside != self.now().inside
        {
            None
        } else if self.draft.notes.written.contains_key(&array) {
            self.definition_at(&Access::identity(array, 1), true)
        } else {
            Some(self.constant(0_i64))
        }
    }

    /// For when the statements since `then` are undone.
    pub(in crate::python) fn forget_notes(&mut self, then: Instant) {
        let Notes { definitions, mirrors, .. } = &mut self.draft.notes;
        definitions.retain(|_, definition| definition.at.clock <= then.clock);
        mirrors.retain(|_, (_, filled)| filled.clock <= then.clock);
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
            && self.reads_unchanged(expr, at)
            && self.check_mirror(access.array).is_ok();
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
        if moves && !self.array(access.array).dtype.is_integer() && !self.is_ramp(access.array) {
            return None;
        }
        self.definition_at(&access, true)
    }

    /// Whether an array was defined as `np.linspace` is: cheaply, from the position alone. Checks
    /// on such times then need no data, and run before the loop.
    fn is_ramp(&self, array: ArrayId) -> bool {
        use BinaryOp::{Add, Divide, Multiply, Subtract};
        let Some(Definition { expr, .. }) = self.draft.notes.definitions.get(&array) else {
            return false;
        };
        let nodes = self.draft.program.exprs.reachable(*expr);
        let nodes = || nodes.iter().map(|&id| self.node(id));
        let moves = |index: &Index| index.mentions(&|var| matches!(var, Var::Axis(_)));
        let is_cheap = |node: &Expr| match node {
            Expr::Binary(op, _) => matches!(op, Add | Subtract | Multiply | Divide),
            Expr::Cast(_) | Expr::Compare(..) | Expr::Select(_) => true,
            other => other.operands().is_empty(),
        };
        self.array(array).shape.len() == 1
            && self.array(array).dtype.is_float()
            && nodes().count() <= MAX_RAMP_NODES
            && nodes().all(is_cheap)
            && nodes().any(|node| matches!(node, Expr::Index(index) if moves(index)))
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
                Expr::Binary(op, operands) if dtype == DType::I64 => self.as_affine(op, operands),
                _ => replace(self, &expr),
            };
            let new = simpler.unwrap_or_else(|| self.add(expr, dtype));
            rebuilt.insert(id, new);
        }
        rebuilt[&root]
    }

    /// An operation on two indices as an index. Ufuncs spell `// 2` and `% 2` with bits.
    fn as_affine(&mut self, op: BinaryOp, [a, b]: [ExprId; 2]) -> Option<ExprId> {
        let (op, b) = match (op, self.as_index(a).and(self.as_index(b))?.as_constant()) {
            (BinaryOp::ShiftRight, Some(bits @ 0..32)) => {
                (BinaryOp::FloorDivide, self.constant(1_i64 << bits))
            }
            (BinaryOp::And, Some(low @ 0..)) if low & (low + 1) == 0 => {
                (BinaryOp::Remainder, self.constant(low + 1))
            }
            (BinaryOp::FloorDivide | BinaryOp::Remainder, None) => return None,
            _ => (op, b),
        };
        self.affine(op, [a, b])
    }
}
