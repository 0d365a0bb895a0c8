//! The code for one band member: a loop, several loops, or copies of the body.

use super::bounds::{Bounds, Cover, End, as_constraints};
use super::context::Context;
use super::guards::{Body, guarded, in_turn};
use super::part::{Part, narrow, pieces_of};
use super::separate::separate;
use super::stride::Stride;
use super::{BinaryOp, Expr, Node};
use crate::budget::spend_on_rows;
use crate::formula::Constraint;
use crate::int::Int;
use crate::linear::Linear;
use crate::schedule::LoopKind;
use crate::{Error, Result};

/// Visits in order the values of the context's next iterator, on which the parts are placed.
pub(super) fn scan(
    kind: LoopKind,
    parts: Vec<Part>,
    context: &mut Context,
    body: &Body,
) -> Result<Vec<Node>> {
    let stride = Stride::common(pieces_of(&parts), &context.iterator());
    if stride.step.is_zero() {
        return single_iteration(parts, &stride.offset, context, body);
    }
    match kind {
        LoopKind::Atomic => one_loop(parts, &stride, context, body),
        LoopKind::Unroll => unroll(&parts, &stride, context, body),
        LoopKind::Separate => {
            let ranges = separate(parts, context)?;
            in_turn(ranges, context, &|_, parts, context| {
                scan(LoopKind::Atomic, parts, context, body)
            })
        }
    }
}

fn single_iteration(
    mut parts: Vec<Part>,
    value: &Linear,
    context: &Context,
    body: &Body,
) -> Result<Vec<Node>> {
    parts.iter_mut().for_each(|part| part.replace(&context.iterator(), value));
    guarded(parts, &mut context.deeper(&[]), body)
}

fn one_loop(
    parts: Vec<Part>,
    stride: &Stride,
    context: &mut Context,
    body: &Body,
) -> Result<Vec<Node>> {
    let iterator = context.iterator();
    let Bounds { lower, upper } = Cover::new(&parts, context)?.bounds(context)?;
    for start in lower.shared.iter().map(|bound| bound.bound_on(&iterator)) {
        if upper.shared.iter().any(|bound| bound.bound_on(&iterator) == start) {
            return single_iteration(parts, &start, context, body);
        }
    }
    let mut range = as_constraints(lower.shared.iter().chain(&upper.shared).cloned());
    if !stride.step.is_unit() {
        range.push(Constraint::zero(stride.misalignment(&Linear::var(iterator.clone()))));
    }
    let body = guarded(parts, &mut context.deeper(&range), body)?;
    Ok(vec![Node::For {
        iterator: context.iterator_name(context.depth),
        lower: limit(&lower, [BinaryOp::Max, BinaryOp::Min], |bound| {
            let first = first_on_lattice(bound, stride, context)?;
            context.value(&first)
        })?,
        upper: limit(&upper, [BinaryOp::Min, BinaryOp::Max], |bound| {
            context.value(&bound.bound_on(&iterator))
        })?,
        step: stride.step.to_i64()?,
        body: Box::new(Node::block(body)),
    }])
}

fn limit(
    end: &End,
    [tightest, loosest]: [BinaryOp; 2],
    mut value: impl FnMut(&Linear) -> Result<Expr>,
) -> Result<Expr> {
    let mut values = |bounds: &[Linear]| bounds.iter().map(&mut value).collect::<Result<Vec<_>>>();
    let mut alternatives = Vec::new();
    for list in &end.alternatives {
        alternatives.extend(Expr::fold(tightest, values(list)?));
    }
    let all = values(&end.shared)?.into_iter().chain(Expr::fold(loosest, alternatives));
    Ok(Expr::fold(tightest, all).expect("every piece is bounded on both sides"))
}

/// The least value of the iterator that satisfies a lower bound and the stride.
fn first_on_lattice(bound: &Linear, stride: &Stride, context: &mut Context) -> Result<Linear> {
    let least = bound.bound_on(&context.iterator());
    let gap = stride.misalignment(&least);
    let is_aligned = stride.step.is_unit() || context.proves(&-gap.clone())?;
    Ok(if is_aligned { least } else { least + &gap })
}

/// Starts from the lower bound that needs the fewest copies.
fn unroll(
    parts: &[Part],
    stride: &Stride,
    context: &mut Context,
    body: &Body,
) -> Result<Vec<Node>> {
    let iterator = context.iterator();
    let mut cover = Cover::new(parts, context)?;
    let mut choices = Vec::new();
    for bound in cover.starts()? {
        let first = first_on_lattice(&bound, stride, context)?;
        if let Some(reach) = cover.greatest(&(Linear::var(iterator.clone()) - &first))? {
            choices.push(((reach.floor_div(&stride.step) + 1).to_count(), first));
        }
    }
    let (count, first) =
        choices.into_iter().min().ok_or(Error::CannotUnroll { depth: context.depth })?;
    spend_on_rows(count.saturating_mul(16))?;
    let mut copies = Vec::new();
    for copy in 0..count as i64 {
        let value = first.clone() + Int::from(copy) * &stride.step;
        copies.push(narrow(parts, context, |part| part.replace(&iterator, &value))?);
    }
    in_turn(copies, &mut context.deeper(&[]), &|_, parts, context| body(parts, context))
}
