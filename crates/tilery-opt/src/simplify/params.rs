//! Gives sizes that are assumed equal one name.

use tilery_program::{Condition, Exprs, Index, Node, Program, Term, Var};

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

fn substitute(nodes: &mut [Node], exprs: &mut Exprs, with: &impl Fn(&Var) -> Index) {
    for node in nodes {
        match node {
            Node::Statement(statement) => {
                statement.extents.iter_mut().for_each(|extent| *extent = extent.substitute(with));
                statement.target = statement.target.substitute(with);
            }
            Node::Loop(repeat) => {
                repeat.count = repeat.count.as_ref().map(|count| count.substitute(with));
            }
            _ => {}
        }
        node.values_mut().iter_mut().for_each(|value| *value = exprs.substitute(*value, with));
        node.lists_mut().into_iter().for_each(|list| substitute(list, exprs, with));
    }
}
