//! The cells that a mask selects, computed in place without being gathered.
//!
//! `u[mask]` is an array whose length is an index `c` bound to the mask's count. No array of that
//! length is ever stored. Each has a *spread* twin with the mask's axes in place of `c`, and a
//! statement over `c` is rewritten to run over the whole mask:
//!
//! ```text
//! b[i0] = 2 * a[i0] over [c]      becomes      B[i0, i1] = 2 * A[i0, i1] over [m, n]
//! s += a[i0] over [c]             becomes      s += mask[i0, i1] ? A[i0, i1] : 0 over [m, n]
//! ```
//!
//! So masked updates are stencils, and fuse with their neighbours. `spread` does the rewriting.

use std::collections::{BTreeMap, BTreeSet};

use tilery_program::{
    ArrayId, BinaryOp, DType, Expr, ExprId, Index, LoopId, Node, Order, Reduction, Scalar, Var,
};

use super::notes::Instant;
use crate::python::facts::mentions;
use crate::python::lower::{MAX_PARAM, for_each_node};
use crate::python::value::{Identity, Record, RecordKind, View};
use crate::python::{Result, Stop, Tracer, Value};

/// How many definitions deep two masks are compared.
const MASK_DEPTH: usize = 6;

#[derive(Default)]
pub struct Selections {
    /// By the index that holds the count.
    pub(super) masks: BTreeMap<LoopId, Mask>,
    pub(super) twins: BTreeMap<ArrayId, Twin>,
}

#[derive(Clone)]
pub(super) struct Mask {
    /// A copy, which nothing writes.
    pub cells: View,
    /// What was copied, and how that was computed.
    spellings: [ExprId; 2],
    taken: Instant,
}

#[derive(Clone, Copy)]
pub(super) struct Twin {
    pub spread: ArrayId,
    pub count: LoopId,
    pub axis: usize,
}

/// What a reduction starts from, and what leaves it as it is.
pub fn identity(op: BinaryOp, dtype: DType) -> Scalar {
    let value = match (op, dtype.range().filter(|_| dtype.is_integer())) {
        (BinaryOp::Minimum, Some(range)) => Scalar::from(*range.end() as i64),
        (BinaryOp::Maximum, Some(range)) => Scalar::from(*range.start() as i64),
        (BinaryOp::Minimum, None) => f64::INFINITY.into(),
        (BinaryOp::Maximum, None) => f64::NEG_INFINITY.into(),
        (BinaryOp::Multiply | BinaryOp::And, _) => 1_i64.into(),
        _ => 0_i64.into(),
    };
    value.cast(dtype)
}

pub(super) fn as_index(count: LoopId) -> Index {
    Index::var(Var::Loop(count))
}

pub(super) fn spliced<T: Clone>(items: &[T], at: usize, with: &[T]) -> Vec<T> {
    [&items[..at], with, &items[at + 1..]].concat()
}

impl Tracer<'_> {
    /// How many cells `mask` selects, and a copy of it. Equal masks give the same index.
    pub(in crate::python) fn selected(&mut self, mask: &View) -> Result<(Index, View)> {
        let cell = self.load(mask);
        let spellings = [cell, self.with_definitions(cell, MASK_DEPTH)];
        if let Some((count, earlier)) = self.earlier_mask(&mask.shape(), spellings) {
            return Ok((as_index(count), earlier));
        }
        let (cells, taken) = (self.copied(mask)?, self.now());
        let (zero, cell) = (self.constant(0_i64), self.load(&cells));
        let (total, one) =
            (self.fresh_array(Vec::new(), Vec::new(), zero)?, self.cast(cell, DType::I64));
        let sum = Reduction { op: BinaryOp::Add, order: Order::Free };
        self.write(cells.shape(), total.cell(&[]), one, Some(sum))?;
        let total = self.load(&total);
        let most = self.most_cells(&cells).unwrap_or_else(|_| MAX_PARAM.into());
        let count = self.bind_index(total, 0.into(), most);
        let id = self.facts.innermost(&count).expect("a bound index");
        self.draft.selections.masks.insert(id, Mask { cells: cells.clone(), spellings, taken });
        Ok((count, cells))
    }

    /// A bound on a mask's count. A selection that is returned is given this much room.
    fn most_cells(&mut self, mask: &View) -> Result<Index> {
        let shape: Vec<_> = mask.shape().iter().map(|extent| self.facts.greatest(extent)).collect();
        let size = self.size(shape)?;
        self.index(&size)
    }

    /// Only a count that is bound in a block that is still open can be used again.
    fn earlier_mask(&mut self, shape: &[Index], spellings: [ExprId; 2]) -> Option<(LoopId, View)> {
        let bound = self.draft.nodes.iter().filter_map(|node| match node {
            Node::Bind { id, .. } => Some((*id, self.draft.selections.masks.get(id)?.clone())),
            _ => None,
        });
        for (count, mask) in bound.collect::<Vec<_>>() {
            let mut shared = spellings.into_iter().filter(|x| mask.spellings.contains(x));
            if mask.cells.rank() == shape.len()
                && shared.any(|spelling| self.reads_unchanged(spelling, mask.taken))
                && mask.cells.shape().iter().zip(shape).all(|(a, b)| self.facts.holds(a.equals(b)))
            {
                return Some((count, mask.cells));
            }
        }
        None
    }

    fn count_in(&self, extent: &Index) -> Option<LoopId> {
        let id = self.facts.innermost(extent)?;
        (self.draft.selections.masks.contains_key(&id) && *extent == as_index(id)).then_some(id)
    }

    /// The mask that an axis of this length is selected by.
    pub(in crate::python) fn mask_of(&self, extent: &Index) -> Option<View> {
        self.count_in(extent).map(|count| self.draft.selections.masks[&count].cells.clone())
    }

    /// Gives a new array its spread twin, if one of its axes is a selection's.
    pub(super) fn spread_out(&mut self, array: ArrayId) -> Result<()> {
        let made = self.array(array).clone();
        let mut counts =
            made.shape.iter().enumerate().filter_map(|(at, x)| Some((at, self.count_in(x)?)));
        let Some((axis, count)) = counts.next() else { return Ok(()) };
        let mask = self.draft.selections.masks[&count].cells.clone();
        let inner = self.order(&mask);
        let order = made.layout.order.iter().flat_map(|&at| match at.cmp(&axis) {
            std::cmp::Ordering::Less => vec![at],
            std::cmp::Ordering::Equal => inner.iter().map(|inner| axis + inner).collect(),
            std::cmp::Ordering::Greater => vec![at + mask.rank() - 1],
        });
        let shape = spliced(&made.shape, axis, &mask.shape());
        let spread = self.temporary(made.dtype, shape, order.collect())?.array;
        self.draft.selections.twins.insert(array, Twin { spread, count, axis });
        Ok(())
    }

    /// The spread twin of a whole array that was made with a selection's length.
    pub(in crate::python) fn spread_twin(&self, view: &View) -> View {
        self.whole(self.draft.selections.twins[&view.array].spread)
    }

    /// False for a selection that a branch or a loop chooses during the run.
    pub(in crate::python) fn has_twin(&self, array: ArrayId) -> bool {
        self.draft.selections.twins.contains_key(&array)
    }

    pub(in crate::python) fn is_selection(&self, array: ArrayId) -> bool {
        self.array(array).shape.iter().any(|extent| self.count_in(extent).is_some())
    }

    /// The same view of a copy that does hold the selected cells side by side.
    pub(in crate::python) fn gathered(&mut self, view: &View) -> Result<View> {
        let whole = self.whole(view.array);
        if !self.can_gather(view.array) {
            return Err(self.refuse_selection());
        }
        let room = whole.shape().iter().map(|extent| self.facts.greatest(extent)).collect();
        let copy = self.copied_into(&whole, room)?;
        self.note_mirror(&copy, &whole);
        Ok(View { array: copy.array, window: view.window.clone(), identity: Identity::Derived })
    }

    /// `iterable` with the selections in it gathered.
    pub(in crate::python) fn with_gathered(&mut self, iterable: Value) -> Result<Value> {
        match &iterable {
            Value::Array(view) if self.is_selection(view.array) => Ok(self.gathered(view)?.into()),
            Value::Record(Record { kind: RecordKind::Lazy(_), items, .. }) => {
                let items = items.iter().map(|source| self.with_gathered(source.clone()));
                let items = items.collect::<Result<_>>()?;
                Ok(iterable.holding(items))
            }
            _ => Ok(iterable),
        }
    }

    /// Before a loop that counts a selection's cells, gathers those that variables name.
    pub(in crate::python) fn gather_variables(&mut self, count: &Index) -> Result<()> {
        let counted = self.facts.innermost(count).map(as_index);
        let Some(length) = counted.filter(|length| self.count_in(length).is_some()) else {
            return Ok(());
        };
        for (name, binding) in self.scopes.bindings().clone() {
            let mut leaves: Vec<_> = binding.value.leaves().into_iter().cloned().collect();
            let mut is_changed = false;
            for leaf in &mut leaves {
                if let Value::Array(view) = leaf
                    && self.array(view.array).shape.contains(&length)
                    && self.can_gather(view.array)
                {
                    (*leaf, is_changed) = (self.gathered(view)?.into(), true);
                }
            }
            if is_changed {
                self.scopes.set(&name, binding.value.with_leaves(&mut leaves.into_iter()));
            }
        }
        Ok(())
    }

    /// Gathering walks the whole mask, so it is not done in a loop that began after the selection.
    fn can_gather(&self, array: ArrayId) -> bool {
        self.draft.notes.made.get(&array).is_some_and(|made| made.inside == self.now().inside)
    }

    pub(in crate::python) fn refuse_selection(&self) -> Stop {
        let advice =
            "compute with them as a whole, reduce them, or assign them through the same mask";
        self.refuse("the cells that a mask selects cannot be used by their positions", advice)
    }

    /// Drops the counts that only stood for lengths, so that their masks need not be counted.
    pub(in crate::python) fn drop_unused_counts(&mut self) -> Result<()> {
        if self.draft.selections.masks.is_empty() {
            return Ok(());
        }
        let (program, mut indices, mut accesses) = (&self.draft.program, Vec::new(), Vec::new());
        let mut carried = Vec::new();
        for_each_node(&self.draft.nodes, &mut |node| {
            match node {
                Node::Statement(statement) => {
                    indices.extend(&statement.extents);
                    accesses.push(&statement.target);
                }
                Node::Loop(inner) => {
                    indices.extend(&inner.count);
                    carried.extend(inner.carried.iter().flat_map(|it| [it.initial, it.next]));
                }
                _ => {}
            }
            for id in node.values().iter().flat_map(|&value| program.exprs.reachable(value)) {
                match &program.exprs[id] {
                    Expr::Index(index) => indices.push(index),
                    Expr::Load(access) => accesses.push(access),
                    _ => {}
                }
            }
        });
        for array in accesses.iter().map(|access| access.array).chain(carried) {
            if self.is_selection(array) {
                return Err(self.refuse_selection());
            }
            indices.extend(&program.arrays[array].shape);
        }
        indices.extend(accesses.iter().flat_map(|access| &access.indices));
        indices.retain(|index| self.facts.is_bound(index));
        let counts = self.draft.selections.masks.keys().copied();
        let unused =
            counts.filter(|&id| !indices.iter().any(|index| mentions(index, id))).collect();
        drop_binds(&mut self.draft.nodes, &unused);
        Ok(())
    }
}

fn drop_binds(nodes: &mut Vec<Node>, unused: &BTreeSet<LoopId>) {
    nodes.retain(|node| !matches!(node, Node::Bind { id, .. } if unused.contains(id)));
    nodes.iter_mut().flat_map(Node::lists_mut).for_each(|list| drop_binds(list, unused));
}
