//! The lattice that the values of an iterator lie on.
//!
//! Equalities imply congruences: `3c + n = 4j` gives `3c + n = 0` modulo 4, so `c` is `n` plus a
//! multiple of 4. Within a part the congruences all hold, and refine each other. Across parts, the
//! step is the greatest common divisor of the steps and of the differences of the offsets.
//!
//! A constant difference is spared: `A` at `2i` and `B` at `2i + 1` share a loop of step 2, in
//! each iteration of which `A` runs and then `B`. This is the paper's shifted stride detection.

use super::part::Part;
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
    pub fn of(parts: &[Part], iterator: &Var, is_atomic: bool) -> Option<Self> {
        let strides = parts.iter().map(|part| Stride::of(part, iterator));
        let strides: Vec<_> =
            strides.map(|own| (!own.step.is_unit()).then_some(own)).collect::<Option<_>>()?;
        let gaps: Vec<_> =
            strides.iter().map(|own| own.offset.clone() - &strides[0].offset).collect();
        let own_steps = Int::gcd_of(strides.iter().map(|own| &own.step));
        let mut step = gaps.iter().fold(own_steps.clone(), |step, gap| step.gcd(&gap.content()));
        let may_shift = step.is_zero() || !own_steps.is_zero();
        for (at, gap) in gaps.iter().enumerate() {
            let twin = |other: &Part| is_atomic && other.statement == parts[at].statement;
            let bound_to = if may_shift { parts[..at].iter().position(twin) } else { Some(0) };
            if let Some(other) = bound_to {
                step = step.gcd(&(&gap.constant - &gaps[other].constant));
            }
        }
        if step.is_zero() {
            return Some(Self {
                step,
                offsets: strides.into_iter().map(|own| own.offset).collect(),
            });
        }
        let first = earliest(parts);
        let offset = &strides[first].offset;
        let base = offset.map_numbers(|number| number - number.round_div(&step) * &step);
        let shift = |gap: &Linear| (&gap.constant - &gaps[first].constant).modulo(&step);
        let offsets = gaps.iter().map(|gap| base.clone() + shift(gap)).collect();
        (!step.is_unit()).then_some(Self { step, offsets })
    }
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
