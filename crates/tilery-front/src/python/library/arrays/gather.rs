//! Reads and writes through arrays of integers.
//!
//! Indices that are known formulas, as `(np.arange(n) + 1) % n` is, become a few copies of slices.
//! Short lists of constants become one copy each. Any others are checked all at once, and then
//! followed one by one in a loop, so that the last of several writes to a cell wins.

use tilery_program::{Access, BinaryOp, Comparison, DType, Expr, ExprId, Index, Term, Var};

use super::advanced::Picking;
use super::reduce::{Field, Over};
use crate::ErrorKind;
use crate::python::facts::Span;
use crate::python::lower::{Ufunc, point};
use crate::python::stop::INDEX_ERROR;
use crate::python::value::{Number, View};
use crate::python::{Result, Stop, Tracer, Value};

/// The most indices that are spelled out one by one.
pub const MAX_UNFOLDED: i64 = 32;

pub(super) struct Gather {
    picking: Picking,
    /// The shape that the index arrays are broadcast to.
    picked: Vec<Index>,
    /// The value of each at a point of that shape.
    indices: Vec<ExprId>,
}

/// A box among the picked points, in which the positions are affine.
#[derive(Clone)]
struct Patch {
    extents: Vec<Index>,
    /// For each point of the box: which picked point it is, and the position along each axis.
    picked: Vec<Index>,
    positions: Vec<Index>,
}

/// Makes a statement from its extents, the indexed array's cell and the other array's.
type Visit<'a> = &'a dyn Fn(&mut Tracer, Vec<Index>, Access, Access) -> Result<()>;

impl Gather {
    pub fn new(t: &mut Tracer, picking: Picking, arrays: &[View]) -> Result<Self> {
        let values: Vec<Value> = arrays.iter().cloned().map(Value::from).collect();
        if arrays.iter().flat_map(View::shape).any(|extent| t.mask_of(&extent).is_some()) {
            return Err(t.refuse_selection());
        }
        let picked = t.common_shape(&values).map_err(|stop| t.as_index_error(stop))?;
        let cells = t.elements(&values, &picked)?;
        let indices = cells.iter().map(|cell| t.cast(cell.expr, DType::I64)).collect();
        Ok(Self { picking, picked, indices })
    }

    pub fn shape(&self) -> Vec<Index> {
        self.picking.shape(self.indices.len(), &self.picked)
    }

    fn length(&self, which: usize) -> Index {
        self.picking.base.extent(self.picking.before + which)
    }

    pub fn read(self, t: &mut Tracer) -> Result<View> {
        let dtype = t.cell_type(&self.picking.base);
        let result = t.row_major(dtype, self.shape())?;
        let patches = self.visit(t, &result, false, &|t, extents, from, to| {
            let cell = t.add(Expr::Load(from), dtype);
            t.write(extents, to, cell, None)
        })?;
        self.keep_constants(t, &result, &patches);
        Ok(result)
    }

    /// Constants picked from a vector of constants are a table again.
    fn keep_constants(&self, t: &mut Tracer, result: &View, patches: &[Patch]) {
        let base = &self.picking.base;
        if base.rank() != 1 || patches.is_empty() || patches.iter().any(|p| !p.extents.is_empty()) {
            return;
        }
        let cell = |patch: &Patch| {
            let cell = t.add(Expr::Load(base.cell(&patch.positions)), t.cell_type(base));
            t.cell_by_formula(cell)
        };
        let cells = patches.iter().map(cell).collect::<Option<Vec<_>>>();
        if let Some(cells) = cells.filter(|_| self.picked.iter().all(|n| n.as_constant().is_some()))
        {
            let table = t.table(&cells, &self.picked, 0);
            t.define(result.array, table);
        }
    }

    /// Stores `values`, which nothing else shares memory with, or combines them by `op`.
    pub fn write(mut self, t: &mut Tracer, values: &View, op: Option<BinaryOp>) -> Result<()> {
        let (dtype, given) = (t.cell_type(&self.picking.base), t.cell_type(values));
        for index in &mut self.indices {
            let read: Vec<_> = t.draft.program.exprs.loads(*index).map(|load| load.array).collect();
            if read.into_iter().any(|array| t.may_alias(array, self.picking.base.array)) {
                let copy =
                    t.fresh_array(self.picked.clone(), (0..self.picked.len()).collect(), *index)?;
                *index = t.load(&copy);
            }
        }
        let store: Visit = &|t, extents, to, from| {
            let (old, new) = (t.add(Expr::Load(to.clone()), dtype), t.add(Expr::Load(from), given));
            let new = op.map_or(Ok(new), |op| t.pointwise(Ufunc::Binary(op), [old, new]))?;
            let new = t.cast(new, dtype);
            t.write(extents, to, new, None)
        };
        self.visit(t, values, true, store).map(drop)
    }

    /// Pairs the picked cells with those of `other`. Gives the patches, unless it takes a loop.
    fn visit(
        &self,
        t: &mut Tracer,
        other: &View,
        writes: bool,
        visit: Visit,
    ) -> Result<Vec<Patch>> {
        let saved = t.facts.save();
        let mut patches = self.slices(t, writes);
        if patches.is_none() {
            t.facts.restore(&saved);
            patches = self.constants(t)?;
        }
        let Some(patches) = patches else {
            self.check_bounds(t)?;
            return self.loop_over(t, Vec::new(), other, visit).map(|()| Vec::new());
        };
        patches.iter().try_for_each(|patch| self.visit_patch(t, patch, other, visit))?;
        Ok(patches)
    }

    fn visit_patch(&self, t: &mut Tracer, patch: &Patch, other: &View, visit: Visit) -> Result<()> {
        let Picking { base, before } = &self.picking;
        let extents = self.picking.shape(self.indices.len(), &patch.extents);
        let all = point(extents.len());
        let shifted = |var: &Var| match var {
            Var::Axis(axis) => all[before + axis].clone(),
            _ => Index::var(*var),
        };
        let around = |middle: &[Index]| {
            let middle: Vec<_> = middle.iter().map(|index| index.substitute(&shifted)).collect();
            [&all[..*before], &middle, &all[before + patch.extents.len()..]].concat()
        };
        visit(
            t,
            extents.clone(),
            base.cell(&around(&patch.positions)),
            other.cell(&around(&patch.picked)),
        )
    }

    /// Patches for indices that are affine, apart from wrapping around once.
    fn slices(&self, t: &mut Tracer, writes: bool) -> Option<Vec<Patch>> {
        if !self.picked.iter().all(|extent| t.facts.holds(extent.at_least(1))) {
            return None;
        }
        let (extents, picked) = (self.picked.clone(), point(self.picked.len()));
        let mut patches = vec![Patch { extents, picked, positions: Vec::new() }];
        for (which, &index) in self.indices.iter().enumerate() {
            let (formula, length) = (t.with_formulas(index), self.length(which));
            let (index, wraps) = match *t.node(formula) {
                Expr::Binary(BinaryOp::Remainder, [index, by]) => {
                    let by = t.as_index(by)?;
                    (t.as_index(index)?, t.facts.holds(by.equals(&length)).then_some(true)?)
                }
                _ => (t.as_index(formula)?, false),
            };
            let (index, wraps) =
                without_modulus(&index, &length).map_or((index, wraps), |x| (x, true));
            let split = patches.iter().map(|patch| patch.extended(t, &index, &length, wraps));
            patches = split.collect::<Option<Vec<_>>>()?.concat();
        }
        let is_distinct = |patch: &Patch| {
            let moves_alone = |axis: usize, index: &Index| {
                let rest = index.clone()
                    - Index::var(Var::Axis(axis)) * index.coefficient(&Var::Axis(axis));
                rest != *index && !has_axis(&rest)
            };
            (0..patch.extents.len())
                .all(|axis| patch.positions.iter().any(|x| moves_alone(axis, x)))
        };
        // Patches along one axis come in order, so a later write still wins.
        let is_ordered = patches.len() == 1 || self.picked.len() == 1;
        (!writes || is_ordered && patches.iter().all(is_distinct)).then_some(patches)
    }

    /// A patch for each point, if there are few and their indices are known.
    fn constants(&self, t: &mut Tracer) -> Result<Option<Vec<Patch>>> {
        let lengths =
            self.picked.iter().map(|extent| t.facts.value(extent)).collect::<Option<Vec<_>>>();
        let count =
            |lengths: &Vec<i64>| lengths.iter().try_fold(1_i64, |n, &m| n.checked_mul(m.max(1)));
        let Some(lengths) =
            lengths.filter(|lengths| count(lengths).is_some_and(|n| n <= MAX_UNFOLDED))
        else {
            return Ok(None);
        };
        let of_components = self.picking.base.rank() > self.indices.len()
            && (0..self.indices.len())
                .all(|at| t.facts.value(&self.length(at)).is_some_and(|n| n <= MAX_UNFOLDED));
        if !of_components && self.picked.iter().any(|extent| extent.as_constant().is_none()) {
            return Ok(None);
        }
        let mut points = vec![Vec::new()];
        for &length in &lengths {
            let longer = |start: &Vec<Index>| {
                Vec::from_iter((0..length).map(|at| [&start[..], &[at.into()]].concat()))
            };
            points = points.iter().flat_map(longer).collect();
        }
        let known = |picked: &Vec<Index>| {
            self.indices.iter().map(|&index| t.known_index(index, picked, of_components)).collect()
        };
        let Some(known) = points.iter().map(known).collect::<Option<Vec<Vec<_>>>>() else {
            return Ok(None);
        };
        self.picked.iter().try_for_each(|extent| t.pin(extent, "this length").map(drop))?;
        let patch = |(picked, indices): (Vec<Index>, Vec<Index>)| {
            let positions = indices.into_iter().enumerate().map(|(at, index)| {
                let index = t.integer(index);
                let position =
                    t.array_position(&index, &self.length(at), self.picking.before + at)?;
                if of_components {
                    t.pin_components(&self.length(at), &position);
                }
                Ok(position)
            });
            Ok(Patch { extents: Vec::new(), picked, positions: positions.collect::<Result<_>>()? })
        };
        points.into_iter().zip(known).map(patch).collect::<Result<_>>().map(Some)
    }

    fn check_bounds(&self, t: &mut Tracer) -> Result<()> {
        let axes = Vec::from_iter(0..self.picked.len());
        for (which, &expr) in self.indices.iter().enumerate() {
            let field = Field { shape: self.picked.clone(), order: axes.clone(), expr };
            let (length, over) = (self.length(which), Over { axes: axes.clone(), keep: false });
            let [low, high] = [-length.clone(), length].map(|bound| t.index_expr(bound));
            let limits = [
                (BinaryOp::Maximum, Comparison::GreaterEqual, high),
                (BinaryOp::Minimum, Comparison::Less, low),
            ];
            for (op, beyond, bound) in limits {
                let Value::Number(Number { expr: worst, .. }) =
                    t.reduce(&field, &over, op, None)?
                else {
                    unreachable!("all axes are reduced")
                };
                let is_outside = t.add(Expr::Compare(beyond, [worst, bound]), DType::Bool);
                let axis = self.picking.before + which;
                let message = format!("index {{}} is out of bounds for axis {axis} with size {{}}");
                t.raise_if(is_outside, INDEX_ERROR, &message, &[worst, high])?;
            }
        }
        Ok(())
    }

    /// The loops over the picked axes after those whose indices are `outer`.
    fn loop_over(
        &self,
        t: &mut Tracer,
        outer: Vec<Index>,
        other: &View,
        visit: Visit,
    ) -> Result<()> {
        if let Some(extent) = self.picked.get(outer.len()) {
            return t.emit_loop(extent.clone(), |t, at| {
                self.loop_over(t, [outer, vec![at]].concat(), other, visit)
            });
        }
        let mut positions = Vec::new();
        for (which, &index) in self.indices.iter().enumerate() {
            let (index, length) = (t.at_point(index, &outer), self.length(which));
            let (is_negative, size) =
                (t.compare(index, Comparison::Less, 0.0), t.index_expr(length.clone()));
            let wrapped = t.add(Expr::Binary(BinaryOp::Add, [index, size]), DType::I64);
            let position = t.choose(is_negative, wrapped, index);
            positions.push(t.bind_index(position, 0.into(), length - 1));
        }
        self.visit_patch(t, &Patch { extents: Vec::new(), picked: outer, positions }, other, visit)
    }
}

fn has_axis(index: &Index) -> bool {
    index.mentions(&|var| matches!(var, Var::Axis(_)))
}

/// `x`, if `index` is `x` modulo a constant `length`.
fn without_modulus(index: &Index, length: &Index) -> Option<Index> {
    let length = length.as_constant().filter(|&length| length > 0)?;
    index.terms().iter().find_map(|(term, _)| match term {
        Term::Floor(dividend, _) if dividend.modulo(length) == *index => Some((**dividend).clone()),
        _ => None,
    })
}

impl Patch {
    /// With the position that `index` gives along one more axis, in two parts if it wraps around.
    fn extended(
        &self,
        t: &mut Tracer,
        index: &Index,
        length: &Index,
        wraps: bool,
    ) -> Option<Vec<Self>> {
        let index = index.substitute(&|var| match var {
            Var::Axis(axis) => self.picked[*axis].clone(),
            _ => Index::var(*var),
        });
        let turns = if wraps { &[0, 1, -1][..] } else { &[0, 1] };
        let mut turned = turns.iter().map(|&turns| index.clone() + length.clone() * turns);
        if let Some(position) = turned.find(|position| self.stays_below(t, position, length)) {
            return Some(vec![self.with(position)]);
        }
        let own = point(self.extents.len());
        let axis = (0..own.len()).find(|&axis| !has_axis(&(index.clone() - &own[axis])))?;
        let first = index.clone() - &own[axis];
        let starts_below = t.facts.holds(first.below(0));
        let early = if starts_below { index + length } else { wraps.then_some(index)? };
        let cut = length.clone() - (early.clone() - &own[axis]);
        let (late, rest) = (early.clone() - length, self.extents[axis].clone() - &cut);
        let parts = [
            self.with(early).part(axis, 0.into(), cut.clone()),
            self.with(late).part(axis, cut, rest),
        ];
        let is_sound = |part: &Self| {
            t.facts.holds(part.extents[axis].at_least(1))
                && part.stays_below(t, &part.positions[self.positions.len()], length)
        };
        parts.iter().all(is_sound).then(|| parts.to_vec())
    }

    fn with(&self, position: Index) -> Self {
        Self { positions: [&self.positions[..], &[position]].concat(), ..self.clone() }
    }

    fn part(mut self, axis: usize, start: Index, count: Index) -> Self {
        let moved = |var: &Var| {
            Index::var(*var) + if *var == Var::Axis(axis) { start.clone() } else { 0.into() }
        };
        self.extents[axis] = count;
        self.picked.iter_mut().chain(&mut self.positions).for_each(|x| *x = x.substitute(&moved));
        self
    }

    /// Whether `0 <= position < length` throughout. The axes are posed to the facts as loops.
    fn stays_below(&self, t: &mut Tracer, position: &Index, length: &Index) -> bool {
        let ids: Vec<_> = self.extents.iter().map(|_| t.new_loop_id()).collect();
        let spans = ids.iter().zip(&self.extents).map(|(&id, extent)| Span {
            id,
            first: 0.into(),
            last: extent.clone() - 1,
        });
        let (saved, depth) = (t.facts.save(), t.facts.loops.len());
        t.facts.loops.extend(spans);
        let position = position.substitute(&|var| match var {
            Var::Axis(axis) => Index::var(Var::Loop(ids[*axis])),
            _ => Index::var(*var),
        });
        let holds = t.facts.holds(position.at_least(0)) && t.facts.holds(position.below(length));
        t.facts.loops.truncate(depth);
        if !holds {
            t.facts.restore(&saved);
        }
        holds
    }
}

impl Tracer<'_> {
    /// The value of `index` at a constant point. An argument's cells are only compiled in if
    /// they pick `components`.
    fn known_index(&mut self, index: ExprId, at: &[Index], components: bool) -> Option<Index> {
        let index = self.at_point(index, at);
        let index = if components { self.with_known_cells(index) } else { index };
        self.as_index(index)
    }

    /// NumPy raises `IndexError` for index arrays that cannot be broadcast together.
    fn as_index_error(&self, mut stop: Stop) -> Stop {
        if let ErrorKind::Raises(exception) = &mut stop.kind {
            *exception = INDEX_ERROR;
        }
        stop
    }
}
