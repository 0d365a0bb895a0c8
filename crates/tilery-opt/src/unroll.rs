//! Turns a loop that permutes its arrays into one that does not.

use std::collections::BTreeMap;

use tilery_program::{Access, ArrayId, ExprId, Index, Loop, Node, Program, Statement, Var};

use crate::alias::Aliases;
use crate::nest::Symbol;
use crate::obstacle::{Attempt, Obstacle};
use crate::region::replacing;
use crate::simplify::{rename, writes};

const MAX_PERIOD: usize = 6;

pub struct Unrolled {
    /// The body of level [`Symbol::Start`] plus [`Symbol::Level`].
    pub statements: Vec<Statement>,
    /// As many iterations as bring every array back to its first name.
    pub period: i64,
    pub levels: Index,
    /// The conditions of the branches that were left out. If there are any, the levels start from
    /// the loop's present iteration, with the arrays as they are named then.
    pub events: Vec<ExprId>,
}

pub fn by_period(program: &mut Program, aliases: &Aliases, repeat: &Loop) -> Attempt<Unrolled> {
    let (mut body, mut events) = (Vec::new(), Vec::new());
    let written = writes(&repeat.body).into_keys().collect();
    for node in &repeat.body {
        match node {
            Node::Statement(_) => body.push(node),
            Node::If { condition, otherwise, .. }
                if otherwise.is_empty() && aliases.is_unchanged(program, *condition, &written) =>
            {
                events.push(*condition);
            }
            _ => return Err(Obstacle::InnerControl),
        }
    }
    let phases = phases(repeat, events.is_empty()).ok_or(Obstacle::TooLarge)?;
    let (period, count) = (phases.len() as i64, repeat.count.clone().ok_or(Obstacle::Unbounded)?);
    let (first, iterations) = match events[..] {
        [] => (0.into(), count),
        _ => (Index::var(Var::Loop(repeat.id)), Symbol::Quiet.index()),
    };
    let mut statements = Vec::new();
    for (phase, names) in (0..).zip(&phases) {
        let iteration = (Symbol::Start.index() + Symbol::Level.index()) * period + phase + &first;
        let at_phase = replacing(Var::Loop(repeat.id), iteration);
        for mut node in body.iter().copied().cloned() {
            rename(&mut program.exprs, &mut node, &mut |access| Access {
                array: names.get(&access.array).copied().unwrap_or(access.array),
                indices: access.indices.clone(),
            });
            let Node::Statement(statement) = node else { continue };
            statements.push(Statement {
                extents: statement.extents.iter().map(|it| it.substitute(&at_phase)).collect(),
                target: statement.target.substitute(&at_phase),
                value: program.exprs.substitute(statement.value, &at_phase),
                ..statement
            });
        }
    }
    Ok(Unrolled { statements, period, levels: iterations.floor_div(period), events })
}

/// What each variable names in each iteration of a period.
fn phases(repeat: &Loop, from_start: bool) -> Option<Vec<BTreeMap<ArrayId, ArrayId>>> {
    let first = repeat
        .carried
        .iter()
        .map(|c| (c.variable, if from_start { c.initial } else { c.variable }));
    let mut phases = vec![first.collect::<BTreeMap<_, _>>()];
    loop {
        let names = phases.last()?;
        let next = repeat.carried.iter().map(|c| Some((c.variable, *names.get(&c.next)?)));
        match next.collect::<Option<BTreeMap<_, _>>>()? {
            next if next == phases[0] => return Some(phases),
            _ if phases.len() == MAX_PERIOD => return None,
            next => phases.push(next),
        }
    }
}
