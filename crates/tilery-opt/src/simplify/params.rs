//! Gives sizes that are assumed equal one name.

use tilery_program::{Condition, DType, Expr, Index, Param, Program, Term, Var};

use super::substitute;
use crate::region::replacing;

pub fn substitute_equalities(program: &mut Program) {
    while let Some((var, value)) =
        program.assumptions.iter().find_map(solve).or_else(|| as_multiple(program))
    {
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

/// A parameter that is assumed to be a multiple of a constant, in terms of a new one.
fn as_multiple(program: &mut Program) -> Option<(Var, Index)> {
    let divides = |assumption: &Condition<Var>| {
        let Condition::Zero(zero) = assumption else { return None };
        let [(Term::Var(var), sign), (Term::Floor(_, divisor), _)] = zero.terms() else {
            return None;
        };
        (*zero == Index::var(*var).modulo(*divisor) * *sign).then_some((*divisor, *var))
    };
    let (divisor, var) = program.assumptions.iter().filter_map(divides).max()?;
    let value = program.exprs.add(Expr::Index(Index::var(var).floor_div(divisor)), DType::I64);
    Some((var, Index::var(Var::Param(program.params.push(Param { value }))) * divisor))
}
