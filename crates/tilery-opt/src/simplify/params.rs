//! Gives sizes that are assumed equal one name.

use tilery_program::{Condition, Index, Program, Term, Var};

use super::substitute;
use crate::region::replacing;

pub fn substitute_equalities(program: &mut Program) {
    while let Some((var, value)) = program.assumptions.iter().find_map(solve) {
        let with = replacing(var, value);
        for assumption in &mut program.assumptions {
            *assumption = assumption.substitute(&with);
        }
        for extent in program.arrays.values_mut().flat_map(|array| &mut array.shape) {
            *extent = extent.substitute(&with);
        }
        substitute(&mut program.body, &mut program.exprs, &with);
    }
    program.assumptions.retain(|assumption| assumption.affine().as_constant().is_none());
    program.assumptions.sort();
    program.assumptions.dedup();
}

/// The last parameter that an equality gives in terms of the others.
fn solve(assumption: &Condition<Var>) -> Option<(Var, Index)> {
    let Condition::Zero(zero) = assumption else { return None };
    zero.terms().iter().rev().find_map(|(term, factor)| {
        let Term::Var(var) = *term else { return None };
        let value = Index::var(var) - zero.clone() * *factor;
        (factor.abs() == 1 && !value.mentions(&|other| *other == var)).then_some((var, value))
    })
}
