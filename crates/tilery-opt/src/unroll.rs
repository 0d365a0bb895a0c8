//! Turns a loop that permutes its arrays into one that does not.

use std::collections::BTreeMap;

use tilery_program::{Access, Expr, Loop, Node, Program, Statement, Var};

use crate::nest::Symbol;
use crate::region::replacing;

const MAX_PERIOD: i64 = 6;

/// The statements of as many iterations as bring every array back to its first name, and that
/// number. They are the body of level [`Symbol::Start`] plus [`Symbol::Level`].
pub fn by_period(program: &mut Program, repeat: &Loop) -> Option<(Vec<Statement>, i64)> {
    let initial: BTreeMap<_, _> = repeat.carried.iter().map(|c| (c.variable, c.initial)).collect();
    let mut phases = vec![initial.clone()];
    loop {
        let names = phases.last()?;
        let next = repeat.carried.iter().map(|c| Some((c.variable, *names.get(&c.next)?)));
        match next.collect::<Option<BTreeMap<_, _>>>()? {
            next if next == initial => break,
            _ if phases.len() as i64 == MAX_PERIOD => return None,
            next => phases.push(next),
        }
    }
    let period = phases.len() as i64;
    let mut statements = Vec::new();
    for (phase, names) in (0..).zip(&phases) {
        let iteration = (Symbol::Start.index() + Symbol::Level.index()) * period + phase;
        let at_phase = replacing(Var::Loop(repeat.id), iteration);
        let rename = |access: &Access| Access {
            array: names.get(&access.array).copied().unwrap_or(access.array),
            indices: access.indices.clone(),
        };
        for node in &repeat.body {
            let Node::Statement(statement) = node else { return None };
            let value = program.exprs.rewrite(statement.value, |exprs, expr, dtype| match expr {
                Expr::Load(load) => Some(exprs.add(Expr::Load(rename(load)), dtype)),
                _ => None,
            });
            statements.push(Statement {
                extents: statement.extents.iter().map(|it| it.substitute(&at_phase)).collect(),
                target: rename(&statement.target).substitute(&at_phase),
                value: program.exprs.substitute(value, &at_phase),
                ..statement.clone()
            });
        }
    }
    Some((statements, period))
}
