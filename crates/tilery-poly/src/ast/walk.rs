//! The descent through the schedule tree.

use super::context::Context;
use super::part::Part;
use super::{Node, guards, loops};
use crate::formula::Formula;
use crate::linear::{Linear, Var};
use crate::schedule::{LoopKind, Member, Schedule, Tree, child_holding};
use crate::{Error, Id, Result, Tuple};

pub(super) fn generate(schedule: &Schedule) -> Result<Node> {
    let known = schedule.context.parameter_formula();
    let mut context = Context::new(known, &params_of(schedule))?;
    let mut parts = Vec::new();
    for (tuple, domain) in statements(schedule)? {
        let name = tuple.name().ok_or(Error::UnnamedStatement)?.clone();
        parts.extend(Part::new(name, tuple.rank(), domain, &mut context)?);
    }
    if parts.is_empty() || known.is_empty()? {
        return Ok(Node::Block(Vec::new()));
    }
    let root = |parts, context: &mut _| tree(&schedule.root, parts, context);
    guards::guarded(parts, &mut context, &root).map(Node::block)
}

fn statements(schedule: &Schedule) -> Result<Vec<(&Tuple, Formula)>> {
    let mut statements: Vec<(&Tuple, Formula)> = Vec::new();
    for set in &schedule.domain {
        let tuple = set.tuple().ok_or(Error::UnnamedStatement)?;
        match statements.iter_mut().find(|(known, _)| *known == tuple) {
            Some((_, domain)) => *domain = domain.union(&set.formula),
            None => statements.push((tuple, set.formula.clone())),
        }
    }
    Ok(statements)
}

fn params_of(schedule: &Schedule) -> Vec<Id> {
    let sets = schedule.domain.iter().chain([&schedule.context]);
    let mut params: Vec<_> = sets.flat_map(|set| set.param_ids()).collect();
    params.sort();
    params.dedup();
    let mut pending = vec![&schedule.root];
    while let Some(tree) = pending.pop() {
        match tree {
            Tree::Band(band, child) => {
                for (_, value) in band.members.iter().flat_map(|member| &member.values) {
                    Linear::from(value).collect_params(&mut params);
                }
                pending.push(child);
            }
            Tree::Sequence(children) => pending.extend(children.iter().map(|(_, child)| child)),
            Tree::Mark(_, child) => pending.push(child),
            Tree::Leaf => {}
        }
    }
    params
}

fn tree(node: &Tree, parts: Vec<Part>, context: &mut Context) -> Result<Vec<Node>> {
    match node {
        Tree::Band(band, child) => members(&band.members, child, parts, context),
        Tree::Sequence(children) => {
            let mut groups = vec![Vec::new(); children.len()];
            for part in parts {
                groups[child_holding(children, &part.statement)?].push(part);
            }
            guards::in_turn(groups, context, &|at, parts, context| {
                tree(&children[at].1, parts, context)
            })
        }
        Tree::Mark(mark, child) => {
            let body = Node::block(tree(child, parts, context)?);
            Ok(vec![Node::Mark(mark.clone(), Box::new(body))])
        }
        Tree::Leaf if parts.len() == 1 => coordinates(0, parts, context),
        Tree::Leaf => {
            let groups = parts.into_iter().map(|part| vec![part]).collect();
            guards::in_turn(groups, context, &|_, parts, context| coordinates(0, parts, context))
        }
    }
}

fn members(
    band: &[Member],
    child: &Tree,
    mut parts: Vec<Part>,
    context: &mut Context,
) -> Result<Vec<Node>> {
    let Some((member, inner)) = band.split_first() else { return tree(child, parts, context) };
    for part in &mut parts {
        let value = member.value_of(&part.statement, part.arguments.len())?;
        part.place(context.iterator(), &part.at_arguments(&value.into()));
    }
    loops::scan(member.kind, parts, context, &|parts, context| {
        members(inner, child, parts, context)
    })
}

/// Loops over the coordinates of a lone part that are still open, from position `first` on.
fn coordinates(first: usize, mut parts: Vec<Part>, context: &mut Context) -> Result<Vec<Node>> {
    let part = &mut parts[0];
    let is_open = |at: &usize| part.arguments[*at].mentions(&Var::is_output);
    let Some(position) = (first..part.arguments.len()).find(is_open) else {
        return Ok(vec![call(part, context)?]);
    };
    part.place(context.iterator(), &part.arguments[position].clone());
    loops::scan(LoopKind::Atomic, parts, context, &|parts, context| {
        coordinates(position + 1, parts, context)
    })
}

fn call(part: &Part, context: &mut Context) -> Result<Node> {
    let arguments = part.arguments.iter().map(|argument| context.value(argument));
    let arguments = arguments.collect::<Result<_>>()?;
    let call = Node::Call { statement: part.statement.clone(), arguments };
    Ok(match guards::choice_of_piece(part, context)? {
        Some(condition) => Node::If { condition, then: Box::new(call), otherwise: None },
        None => call,
    })
}
