//! Finds the arrays in which a loop records its steps, as in `trace[t] = u[i, j]`.
//!
//! The tile that owns the cells that are read writes the record, at every level.

use std::collections::BTreeSet;

use tilery_program::{Access, ArrayId, Index, Order, Program, Statement};

use super::place::mentions_level;
use crate::nest::Symbol;
use crate::region::mentions_axis;

/// The loop never reads them, and writes none of their cells twice.
pub fn records(program: &Program, statements: &[Statement]) -> BTreeSet<ArrayId> {
    let targets: Vec<_> = statements.iter().map(|statement| &statement.target).collect();
    let mut records: BTreeSet<_> =
        targets.iter().filter(|it| advances(it)).map(|it| it.array).collect();
    for (position, statement) in statements.iter().enumerate() {
        let (target, earlier) = (&statement.target, &targets[..position]);
        let clashes =
            earlier.iter().any(|other| other.array == target.array && !are_apart(other, target));
        let accumulates = statement.reduction.is_some_and(|it| it.order != Order::Chunk);
        if clashes || !advances(target) || accumulates {
            records.remove(&target.array);
        }
        for load in program.exprs.loads(statement.value) {
            records.remove(&load.array);
        }
    }
    records
}

/// How far an index that is the same at every point moves at each level, if it does so evenly.
fn pace(index: &Index) -> Option<i64> {
    let pace = index.coefficient(&Symbol::Level.var());
    (!mentions_axis(index) && !mentions_level(&(index.clone() - Symbol::Level.index() * pace)))
        .then_some(pace)
}

fn advances(target: &Access) -> bool {
    target.indices.iter().any(|index| pace(index).is_some_and(|pace| pace != 0))
}

/// Whether they name different cells, at any two levels.
fn are_apart(a: &Access, b: &Access) -> bool {
    a.indices.iter().zip(&b.indices).any(|(a, b)| match (pace(a), (a.clone() - b).as_constant()) {
        (Some(pace), Some(gap)) => gap.checked_rem(pace).unwrap_or(gap) != 0,
        _ => false,
    })
}
