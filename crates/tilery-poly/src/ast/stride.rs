//! The lattice that the values of an iterator lie on.
//!
//! Equalities imply congruences: `3c + n = 4j` gives `3c + n = 0` modulo 4, so `c` is `n` plus a
//! multiple of 4. Within a piece the congruences all hold, and refine each other. Across pieces,
//! the step is the greatest common divisor of the steps and of the differences of the offsets.

use crate::formula::{Conjunction, Constraint, open_floors, solve_equality};
use crate::int::Int;
use crate::linear::{Linear, Var};

/// The iterator is `offset` plus a multiple of `step`. A step of zero fixes it.
pub(super) struct Stride {
    pub step: Int,
    pub offset: Linear,
}

impl Stride {
    fn dense() -> Self {
        Self { step: Int::ONE, offset: Linear::constant(Int::ZERO) }
    }

    pub fn common<'a>(pieces: impl Iterator<Item = &'a Conjunction>, iterator: &Var) -> Self {
        let mut strides = pieces.map(|piece| Self::of(piece, iterator));
        let mut common = strides.next().unwrap_or_else(Self::dense);
        while !common.step.is_unit()
            && let Some(next) = strides.next()
        {
            let gap = next.offset - &common.offset;
            common.step = common.step.gcd(&next.step).gcd(&gap.content()).gcd(&gap.constant);
        }
        if !common.step.is_zero() {
            common.offset = common
                .offset
                .map_numbers(|number| number - number.round_div(&common.step) * &common.step);
        }
        common
    }

    fn of(piece: &Conjunction, iterator: &Var) -> Self {
        let mut stride = Self::dense();
        for equality in equalities_without_unknowns(piece, iterator) {
            let on_lattice =
                stride.offset.clone().add_scaled(&stride.step, &Linear::var(iterator.clone()));
            if let Some(finer) =
                Self::implied_by(&equality.replace(iterator, &on_lattice), iterator)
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

    /// Zero exactly where `value` is on the lattice. The step must not be zero.
    pub fn misalignment(&self, value: &Linear) -> Linear {
        (self.offset.clone() - value).modulo(&self.step)
    }
}

fn equalities_without_unknowns(piece: &Conjunction, iterator: &Var) -> Vec<Linear> {
    let mut system: Vec<_> =
        piece.constraints().iter().filter(|c| c.is_equality).cloned().collect();
    if !system.iter().any(|equality| equality.expr.mentions(&|var| var == iterator)) {
        return Vec::new();
    }
    let to_local =
        |var: &Var| if let Var::Out(at) = *var { Some(Linear::var(Var::Local(at))) } else { None };
    system = system.iter().map(|equality| equality.substitute(&to_local)).collect();
    system = open_floors(&system, &Var::is_local);
    system.retain(|constraint| constraint.is_equality);
    while let Some((unknown, value)) = solve_equality(&system) {
        for equality in &mut system {
            *equality = Constraint::zero(equality.expr.replace(&unknown, &value));
        }
    }
    system.into_iter().map(|equality| equality.expr).collect()
}
