//! Cuts a run of statements into the groups that are worth fusing.

use std::collections::BTreeMap;
use std::ops::Range;

use tilery_program::{Program, Statement};

use crate::liveness::Live;

/// Statements belong together if a temporary that nothing later reads links them, or if they sweep
/// the same array. `after` is what is live after each.
pub fn linked(program: &Program, run: &[Statement], after: &[Live]) -> Vec<Range<usize>> {
    let rank = run.iter().map(|statement| statement.extents.len()).max();
    let arrays = |statement: &Statement| {
        let is_thin =
            statement.extents.iter().any(|extent| extent.as_constant().is_some_and(|n| n <= 4));
        let sweeps = Some(statement.extents.len()) == rank && !is_thin;
        let accesses = program.exprs.loads(statement.value).chain([&statement.target]);
        let whole = accesses.filter(|access| sweeps && Some(access.indices.len()) >= rank);
        whole.map(|access| access.array).collect::<Vec<_>>()
    };
    let mut last_sweeps = BTreeMap::new();
    for (position, statement) in run.iter().enumerate() {
        last_sweeps.extend(arrays(statement).into_iter().map(|array| (array, position)));
    }
    let (mut groups, mut first, mut reach, mut open) = (Vec::new(), 0, 0, Live::new());
    for (position, statement) in run.iter().enumerate() {
        let target = statement.target.array;
        if !statement.extents.is_empty() && !after[run.len() - 1].contains(&target) {
            open.insert(target);
        }
        open.retain(|array| after[position].contains(array));
        reach = arrays(statement).iter().map(|array| last_sweeps[array]).fold(reach, usize::max);
        if open.is_empty() && reach <= position {
            groups.push(first..position + 1);
            first = position + 1;
        }
    }
    groups
}
