//! Makes a statement that updates every second cell, as a red-black sweep does, into a stencil.
//!
//! It then runs at every cell and keeps the old value at the others. That wastes arithmetic, which
//! is cheap once the loop is time-tiled.

use tilery_program::{
    Access, BinaryOp, Comparison, DType, Expr, Index, Program, Statement, Term, Var,
};

use crate::region::{Bounds, Space, axis, mentions_axis};

/// `None` if the statement is not of that kind.
pub fn on_every_cell(
    program: &mut Program,
    space: &Space,
    statement: &Statement,
) -> Option<Statement> {
    let steps_by_two =
        |&k: &usize| statement.target.indices.iter().any(|it| it.coefficient(&Var::Axis(k)) == 2);
    let strided: Vec<_> = (0..statement.extents.len()).filter(steps_by_two).collect();
    if strided.is_empty() || statement.reduction.is_some() {
        return None;
    }
    let dense = |index: &Index| {
        let is_even = |&k: &usize| index.coefficient(&Var::Axis(k)) % 2 == 0;
        let is_linear =
            |(term, _): &(Term<Var>, i64)| !matches!(term, Term::Floor(it, _) if mentions_axis(it));
        let halve = |index: Index, &k: &usize| {
            index.clone() - axis(k) * (index.coefficient(&Var::Axis(k)) / 2)
        };
        (strided.iter().all(is_even) && index.terms().iter().all(is_linear))
            .then(|| strided.iter().fold(index.clone(), halve))
    };
    let dense_access = |access: &Access| {
        Some(Access {
            array: access.array,
            indices: access.indices.iter().map(dense).collect::<Option<_>>()?,
        })
    };
    let (target, mut is_dense) = (dense_access(&statement.target)?, true);
    let value = program.exprs.rewrite(statement.value, |exprs, expr, dtype| {
        let expr = match expr {
            Expr::Load(load) => dense_access(load).map(Expr::Load),
            Expr::Index(index) => dense(index).map(Expr::Index),
            _ => return None,
        };
        is_dense &= expr.is_some();
        Some(exprs.add(expr?, dtype))
    });
    let mut extents = statement.extents.clone();
    strided.iter().for_each(|&k| extents[k] = spanned(&extents[k]));
    let every = Statement { extents, target, value, ..statement.clone() };
    (is_dense && stays_inside(program, space, &every))
        .then(|| only_on_even(program, every, &strided))
}

/// A length without a quotient in it that spans `count` cells two apart, and no further one.
fn spanned(count: &Index) -> Index {
    match count.terms() {
        [(Term::Floor(dividend, 2), 1)] => (**dividend).clone() + (2 * count.constant_term() - 1),
        _ => count.clone() * 2 - 1,
    }
}

fn stays_inside(program: &Program, space: &Space, statement: &Statement) -> bool {
    let points = Bounds::from_extents(&statement.extents).conditions();
    program.exprs.loads(statement.value).chain([&statement.target]).all(|access| {
        access.indices.iter().zip(&program.arrays[access.array].shape).all(|(index, length)| {
            [index.below(0), index.at_least(length)].into_iter().all(|outside| {
                let region =
                    space.region(statement.extents.len(), &[&points[..], &[outside]].concat());
                region.is_ok_and(|region| region.is_empty() == Ok(true))
            })
        })
    })
}

fn only_on_even(program: &mut Program, statement: Statement, axes: &[usize]) -> Statement {
    let (exprs, dtype) = (&mut program.exprs, program.arrays[statement.target.array].dtype);
    let mut integer = |expr| exprs.add(expr, DType::I64);
    let positions: Vec<_> = axes.iter().map(|&k| integer(Expr::Index(axis(k)))).collect();
    let any = positions.into_iter().reduce(|a, b| integer(Expr::Binary(BinaryOp::Or, [a, b])));
    let [zero, one] = [0_i64, 1].map(|value| integer(Expr::Constant(value.into())));
    let odd = integer(Expr::Binary(BinaryOp::And, [any.expect("an axis is strided"), one]));
    let is_even = exprs.add(Expr::Compare(Comparison::Equal, [odd, zero]), DType::Bool);
    let old = exprs.add(Expr::Load(statement.target.clone()), dtype);
    Statement {
        value: exprs.add(Expr::Select([is_even, statement.value, old]), dtype),
        ..statement
    }
}
