//! Where conditions are tested: as far out as their variables allow, and once for neighbours.
//!
//! A constraint is settled when all its variables have values. It is tested at the first point
//! where it is settled and every statement below needs it.

use super::context::Context;
use super::part::{Part, pieces_of};
use super::{BinaryOp, Expr, Node};
use crate::Result;
use crate::formula::{Conjunction, Constraint};
use crate::linear::Var;

/// Generates the code for some parts. The settled constraints that they share already hold.
pub(super) type Body<'a> = dyn Fn(Vec<Part>, &mut Context) -> Result<Vec<Node>> + 'a;

/// A [`Body`] that is also told the position of its group.
pub(super) type NthBody<'a> = dyn Fn(usize, Vec<Part>, &mut Context) -> Result<Vec<Node>> + 'a;

struct Group {
    position: usize,
    parts: Vec<Part>,
    /// What has yet to be tested.
    guard: Vec<Constraint>,
}

pub(super) fn guarded(parts: Vec<Part>, context: &mut Context, body: &Body) -> Result<Vec<Node>> {
    in_turn(vec![parts], context, &|_, parts, context| body(parts, context))
}

/// The code for each group of parts under its guard, one after the other.
pub(super) fn in_turn(
    groups: Vec<Vec<Part>>,
    context: &mut Context,
    body: &NthBody,
) -> Result<Vec<Node>> {
    let mut guarded = Vec::new();
    for (position, mut parts) in groups.into_iter().enumerate() {
        match &mut parts[..] {
            [] => continue,
            [alone] => alone.solve_by_division(),
            _ => {}
        }
        let guard = context.simplify(shared_constraints(&parts, &context.iterator()))?;
        guarded.push(Group { position, parts, guard });
    }
    nest(&mut guarded, context, body)
}

/// The settled constraints that every piece states, each in its weakest form.
fn shared_constraints(parts: &[Part], next_iterator: &Var) -> Vec<Constraint> {
    let weakest = |constraint: &Constraint| {
        pieces_of(parts).try_fold(constraint.clone(), |weakest, piece| {
            let own = counterpart(piece, constraint)?;
            Some(if own.expr.constant > weakest.expr.constant { own.clone() } else { weakest })
        })
    };
    let stated = pieces_of(parts).take(1).flat_map(Conjunction::constraints);
    let is_open = |var: &Var| var.is_output() || var == next_iterator;
    stated.filter(|constraint| !constraint.expr.mentions(&is_open)).filter_map(weakest).collect()
}

/// The same equality, or a parallel inequality.
fn counterpart<'a>(piece: &'a Conjunction, constraint: &Constraint) -> Option<&'a Constraint> {
    piece.constraints().iter().find(|own| {
        if own.is_equality || constraint.is_equality {
            *own == constraint
        } else {
            own.expr.is_parallel_to(&constraint.expr)
        }
    })
}

fn nest(mut groups: &mut [Group], context: &mut Context, body: &NthBody) -> Result<Vec<Node>> {
    let mut nodes = Vec::new();
    while let Some(first) = groups.first_mut() {
        if first.guard.is_empty() {
            nodes.extend(body(first.position, std::mem::take(&mut first.parts), context)?);
            groups = &mut groups[1..];
            continue;
        }
        let (length, shared) = leading_run(groups);
        let (run, rest) = groups.split_at_mut(length);
        let then = branch(run, &shared, context, body)?;
        let (mut otherwise, mut length) = (None, 0);
        if let [Constraint { expr, is_equality: false }] = &shared[..] {
            let opposite = Constraint::negative(expr.clone());
            length = rest.iter().take_while(|group| group.guard.contains(&opposite)).count();
            if length > 0 {
                otherwise = Some(branch(&mut rest[..length], &[opposite], context, body)?);
            }
        }
        nodes.push(Node::If { condition: context.all_hold(&shared)?, then, otherwise });
        groups = &mut rest[length..];
    }
    Ok(nodes)
}

/// How many groups at the front have some test in common, and those tests.
fn leading_run(groups: &[Group]) -> (usize, Vec<Constraint>) {
    let mut shared = groups[0].guard.clone();
    for (length, group) in groups.iter().enumerate().skip(1) {
        if !shared.iter().any(|test| group.guard.contains(test)) {
            return (length, shared);
        }
        shared.retain(|test| group.guard.contains(test));
    }
    (groups.len(), shared)
}

fn branch(
    run: &mut [Group],
    tested: &[Constraint],
    context: &Context,
    body: &NthBody,
) -> Result<Box<Node>> {
    for group in run.iter_mut() {
        group.guard.retain(|test| !tested.contains(test));
    }
    Ok(Box::new(Node::block(nest(run, &mut context.assuming(tested), body)?)))
}

/// The test that one of the pieces of a part holds, unless the shared guards have seen to that.
pub(super) fn choice_of_piece(part: &Part, context: &mut Context) -> Result<Option<Expr>> {
    if part.instances.pieces.len() == 1 {
        return Ok(None);
    }
    let mut choices = Vec::new();
    for piece in &part.instances.pieces {
        let needed = context.simplify(piece.constraints().to_vec())?;
        if needed.is_empty() {
            return Ok(None);
        }
        let choice = context.all_hold(&needed)?;
        if !choices.contains(&choice) {
            choices.push(choice);
        }
    }
    Ok(Expr::fold(BinaryOp::Or, choices))
}
