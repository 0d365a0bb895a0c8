//! Finds the temporaries that several statements fill between them, as for a roll or a pad.
//! Nothing that such a temporary held before its first piece matters.

use std::collections::{BTreeMap, HashMap, HashSet};

use tilery_poly::Set;
use tilery_program::{Access, ArrayId, Index, Node, Program, Statement, Storage, Term, Var};

use crate::alias::Aliases;
use crate::liveness::defines_whole;
use crate::obstacle::{Attempt, Obstacle};
use crate::region::{Bounds, Interval, Space, mentions_axis};
use crate::simplify::{for_each_node, for_each_statement};

/// More pieces than this are not followed.
const MAX_PIECES: usize = 64;

pub fn first_pieces(program: &Program, aliases: &Aliases) -> HashSet<Access> {
    let (space, mut found) = (Space::new(&program.assumptions), HashSet::new());
    found.extend(in_list(program, &space, &program.body));
    for_each_node(&program.body, &mut |node| {
        found.extend(node.lists().into_iter().flat_map(|list| in_list(program, &space, list)));
    });
    // A target stands for its statement only if no other statement has it.
    let mut uses = HashMap::<_, usize>::new();
    for_each_statement(&program.body, &mut |it| *uses.entry(&it.target).or_default() += 1);
    found
        .into_iter()
        .filter(|target| uses[target] == 1 && !aliases.is_entangled(target.array))
        .cloned()
        .collect()
}

/// A temporary that is partly filled.
struct Partial<'a> {
    first: &'a Access,
    missing: Set,
    pieces: usize,
}

fn in_list<'a>(program: &'a Program, space: &Space, nodes: &'a [Node]) -> Vec<&'a Access> {
    // `None` for an array that is settled, one way or the other.
    let (mut states, mut found) = (BTreeMap::<ArrayId, Option<Partial>>::new(), Vec::new());
    for node in nodes {
        let Node::Statement(statement) = node else {
            states.values_mut().for_each(|state| *state = None);
            continue;
        };
        for load in program.exprs.loads(statement.value) {
            let is_filled = |partial: &Partial| {
                cells(space, statement, load, false)
                    .and_then(|it| Ok(it.is_disjoint(&partial.missing)?))
            };
            let state = states.entry(load.array).or_default();
            *state = state.take().filter(|partial| is_filled(partial) == Ok(true));
        }
        let state = states
            .entry(statement.target.array)
            .or_insert_with(|| begin(program, space, statement));
        *state = state.take().and_then(|partial| fill(space, statement, partial).ok());
        found.extend(state.take_if(|it| it.missing.is_empty() == Ok(true)).map(|it| it.first));
    }
    found
}

fn begin<'a>(program: &Program, space: &Space, statement: &'a Statement) -> Option<Partial<'a>> {
    let array = &program.arrays[statement.target.array];
    if array.storage != Storage::Temporary || defines_whole(program, statement) {
        return None;
    }
    let whole = Bounds::from_extents(&array.shape).conditions();
    let missing = space.region(array.shape.len(), &whole).ok()?;
    Some(Partial { first: &statement.target, missing, pieces: 0 })
}

fn fill<'a>(space: &Space, statement: &Statement, partial: Partial<'a>) -> Attempt<Partial<'a>> {
    if statement.reduction.is_some() || partial.pieces == MAX_PIECES {
        return Err(Obstacle::TooLarge);
    }
    let missing = partial.missing.subtract(&cells(space, statement, &statement.target, true)?)?;
    Ok(Partial { missing, pieces: partial.pieces + 1, ..partial })
}

/// A box around the cells that `access` names, which if `exactly` holds no others.
fn cells(space: &Space, statement: &Statement, access: &Access, exactly: bool) -> Attempt<Set> {
    let guards = statement.extents.iter().map(|extent| extent.at_least(1)).collect();
    let (mut bounds, mut used) = (Bounds { guards, axes: Vec::new() }, HashSet::new());
    for index in &access.indices {
        let mut axes = 0;
        for (term, factor) in index.terms() {
            let fits = match term {
                Term::Var(Var::Axis(k)) => {
                    axes += 1;
                    !exactly || factor.abs() == 1 && axes == 1 && used.insert(*k)
                }
                Term::Var(_) => true,
                Term::Floor(dividend, _) => !mentions_axis(dividend),
            };
            if !fits {
                return Err(Obstacle::NotABox);
            }
        }
        let end = |is_high: bool| {
            index.substitute(&|var| match *var {
                Var::Axis(k) if (index.coefficient(var) > 0) == is_high => {
                    statement.extents[k].clone() - 1
                }
                Var::Axis(_) => 0.into(),
                other => Index::var(other),
            })
        };
        bounds.axes.push(Interval::new(end(false), end(true) + 1));
    }
    space.region(access.indices.len(), &bounds.conditions())
}
