//! Boxes of an index array in which its values are affine, so that it picks a slice.

use tilery_program::{Index, Term, Var};

use crate::python::Tracer;
use crate::python::facts::Span;
use crate::python::lower::point;

/// A box among the picked points, in which the positions are affine.
#[derive(Clone)]
pub(super) struct Patch {
    pub extents: Vec<Index>,
    /// For each point of the box: which picked point it is, and the position along each axis.
    pub picked: Vec<Index>,
    pub positions: Vec<Index>,
}

fn has_axis(index: &Index) -> bool {
    index.mentions(&|var| matches!(var, Var::Axis(_)))
}

/// `x`, if `index` is `x` modulo a constant `length`.
pub(super) fn without_modulus(index: &Index, length: &Index) -> Option<Index> {
    let length = length.as_constant().filter(|&length| length > 0)?;
    index.terms().iter().find_map(|(term, _)| match term {
        Term::Floor(dividend, _) if dividend.modulo(length) == *index => Some((**dividend).clone()),
        _ => None,
    })
}

impl Patch {
    /// With the position that `index` gives along one more axis, in two parts if it wraps around.
    pub fn extended(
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

    /// Whether no two of its points pick one cell.
    pub fn is_distinct(&self) -> bool {
        let moves_alone = |axis: Var, index: &Index| {
            let rest = index.clone() - Index::var(axis) * index.coefficient(&axis);
            rest != *index && !has_axis(&rest)
        };
        (0..self.extents.len())
            .all(|axis| self.positions.iter().any(|x| moves_alone(Var::Axis(axis), x)))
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
