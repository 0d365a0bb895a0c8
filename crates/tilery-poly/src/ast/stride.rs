//! The lattice that the values of an iterator lie on.
//!
//! Equalities imply congruences: `3c + n = 4j` gives `3c + n = 0` modulo 4, so `c` is `n` plus a
//! multiple of 4. Within a part the congruences all hold, and refine each other. Across parts, the
//! step is the greatest common divisor of the steps and of the differences of the offsets.
//!
//! A constant difference is spared: `A` at `2i` and `B` at `2i + 1` share a loop of step 2, in
//! each iteration of which `A` runs and then `B`. This is the paper's shifted stride detection.

use super::context::Context;
use super::part::Part;
use crate::Result;
use crate::int::Int;
use crate::linear::{Linear, Var};

/// The iterator is `offset` plus a multiple of `step`. A step of zero fixes it.
pub(super) struct Stride {
    pub step: Int,
    pub offset: Linear,
}

/// A step for several parts, and their offsets, which differ by constants below any positive step.
pub(super) struct Lattice {
    pub step: Int,
    pub offsets: Vec<Linear>,
}

impl Lattice {
    /// `None` if the step is one. If `is_atomic`, the parts of a statement share their offset.
    pub fn of(parts: &[Part], is_atomic: bool, context: &Context) -> Result<Option<Self>> {
        let strides = parts.iter().map(|part| Stride::of(part, &context.iterator()));
        let strides: Option<Vec<_>> =
            strides.map(|own| (!own.step.is_unit()).then_some(own)).collect();
        let Some(strides) = strides else { return Ok(None) };
        let own_steps = Int::gcd_of(strides.iter().map(|own| &own.step));
        let origin = &strides.iter().find(|own| !own.step.is_zero()).unwrap_or(&strides[0]).offset;
        let (mut step, mut gaps) = (own_steps.clone(), Vec::new());
        for (part, stride) in parts.iter().zip(&strides) {
            let mut gap = stride.offset.clone() - origin;
            // The part's constraints may fix a remainder that its offset does not show.
            if own_steps > Int::ONE && !gap.content().is_multiple_of(&own_steps) {
                let inside = context.assuming(part.constraints.clone());
                gap = inside.only_value(&gap.modulo(&own_steps))?.map_or(gap, Linear::constant);
            }
            step = step.gcd(&gap.content());
            gaps.push(gap.constant);
        }
        let may_shift = step.is_zero() || !own_steps.is_zero();
        for (at, gap) in gaps.iter().enumerate().filter(|_| is_atomic || !may_shift) {
            let is_tied = |other: &Part| !may_shift || other.statement == parts[at].statement;
            if let Some(other) = parts[..at].iter().position(is_tied) {
                step = step.gcd(&(gap - &gaps[other]));
            }
        }
        if step.is_zero() {
            let offsets = gaps.into_iter().map(|gap| origin.clone() + gap).collect();
            return Ok(Some(Self { step, offsets }));
        }
        let first = &gaps[earliest(parts)];
        let base = (origin.clone() + first.clone()).map_numbers(|n| n - n.round_div(&step) * &step);
        let offsets = gaps.iter().map(|gap| base.clone() + (gap - first).modulo(&step)).collect();
        Ok((!step.is_unit()).then_some(Self { step, offsets }))
    }
}

/// Whether the part skips iterations at regular intervals.
pub(super) fn is_strided(part: &Part, context: &Context) -> bool {
    Stride::of(part, &context.iterator()).step > Int::ONE
}

/// The part that seems to start first. Shifting the others past it keeps the ranges aligned.
fn earliest(parts: &[Part]) -> usize {
    let start = |at: &usize| parts[*at].shadow.lower.first().map(|bound| -&bound.constant);
    (0..parts.len()).min_by_key(start).unwrap_or(0)
}

impl Stride {
    pub fn dense() -> Self {
        Self { step: Int::ONE, offset: Linear::constant(Int::ZERO) }
    }

    fn of(part: &Part, iterator: &Var) -> Self {
        let mut stride = Self::dense();
        for equality in part.constraints.iter().filter(|constraint| constraint.is_equality) {
            let on_lattice =
                stride.offset.clone().add_scaled(&stride.step, &Linear::var(iterator.clone()));
            if let Some(finer) =
                Self::implied_by(&equality.expr.replace(iterator, &on_lattice), iterator)
            {
                stride.offset = stride.offset.add_scaled(&stride.step, &finer.offset);
                stride.step = stride.step * finer.step;
            }
        }
        stride
    }

    /// What `equality = 0` says, if floors of the iterator are read as arbitrary integers.
    fn implied_by(equality: &Linear, iterator: &Var) -> Option<Self> {
        let factor = equality.coefficient(iterator)?;
        let varies = |var: &Var| var.mentions(&|inner| inner == iterator);
        let floors = equality.floors().filter(|(var, _, _)| varies(var));
        let modulus = floors.fold(Int::ZERO, |gcd, (_, _, factor)| gcd.gcd(factor));
        if modulus.is_zero() {
            return Some(Self { step: Int::ZERO, offset: equality.bound_on(iterator) });
        }
        let rest =
            equality.map_terms(|var, factor| if varies(var) { Int::ZERO } else { factor.clone() });
        let common = factor.gcd(&modulus);
        let step = modulus.floor_div(&common);
        let inverse = factor.floor_div(&common).inverse_modulo(&step);
        Some(Self { offset: rest.floor_div(&common) * &-inverse, step })
    }
}
