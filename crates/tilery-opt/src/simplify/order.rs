//! Moves work on scalars and edges out from between the statements that sweep whole grids, so that
//! those can be fused.

use std::collections::{BTreeSet, HashMap};

use tilery_program::{ArrayId, Node, Order, Program, Statement, Storage};

use super::each_run;
use crate::alias::Aliases;

pub fn gather_sweeps(program: &mut Program, aliases: &Aliases) {
    each_run(program, &mut |program, run| {
        let mut phases = phases(program, aliases, &run);
        delay_temporaries(program, aliases, &run, &mut phases);
        let mut ordered: Vec<_> = phases.into_iter().zip(run).collect();
        ordered.sort_by_key(|(phase, _)| *phase);
        ordered.into_iter().map(|(_, statement)| Node::Statement(statement)).collect()
    });
}

/// For each statement, whether it assigns to one of the arrays that span the most axes.
pub fn are_on_grid(run: &[Statement]) -> Vec<bool> {
    let is_elementwise =
        |statement: &Statement| statement.reduction.is_none_or(|it| it.order == Order::Chunk);
    let elementwise = || run.iter().filter(|statement| is_elementwise(statement));
    let rank = elementwise().map(|statement| statement.extents.len()).max();
    let widest = elementwise().filter(|statement| Some(statement.extents.len()) == rank);
    let fields: BTreeSet<_> = widest.map(|statement| statement.target.array).collect();
    run.iter().map(|it| is_elementwise(it) && fields.contains(&it.target.array)).collect()
}

/// The earliest phase that each statement's dependences allow. Those on the grid take odd ones.
fn phases(program: &Program, aliases: &Aliases, run: &[Statement]) -> Vec<usize> {
    let (mut written, mut touched) = (HashMap::new(), HashMap::new());
    let phase = |(statement, is_on_grid): (&Statement, bool)| {
        let (target, reads) = memories(program, aliases, statement);
        let after = reads.iter().filter_map(|read| written.get(read)).chain(touched.get(&target));
        let earliest: usize = after.copied().max().unwrap_or(0);
        let phase = earliest + usize::from((earliest % 2 == 1) != is_on_grid);
        written.insert(target, phase);
        for array in reads.into_iter().chain([target]) {
            touched
                .entry(array)
                .and_modify(|last: &mut usize| *last = phase.max(*last))
                .or_insert(phase);
        }
        phase
    };
    run.iter().zip(are_on_grid(run)).map(phase).collect()
}

/// Moves each temporary to the phase that first needs it, so that it need not wait in memory.
fn delay_temporaries(
    program: &Program,
    aliases: &Aliases,
    run: &[Statement],
    phases: &mut [usize],
) {
    let (mut written, mut touched) = (HashMap::<_, usize>::new(), HashMap::new());
    for (statement, phase) in run.iter().zip(phases).rev() {
        let (target, reads) = memories(program, aliases, statement);
        let is_temporary = program.arrays[statement.target.array].storage == Storage::Temporary;
        if let Some(needed) = touched.get(&target)
            && is_temporary
            && statement.reduction.is_none()
            && *phase % 2 == 1
        {
            let latest = reads.iter().filter_map(|read| written.get(read)).fold(needed, Ord::min);
            *phase = (latest - 1) | 1;
        }
        written.insert(target, *phase);
        for array in reads.into_iter().chain([target]) {
            touched.entry(array).and_modify(|next| *next = (*phase).min(*next)).or_insert(*phase);
        }
    }
}

/// What a statement writes and reads. `None` stands for all the arrays that may share memory.
fn memories(
    program: &Program,
    aliases: &Aliases,
    statement: &Statement,
) -> (Option<ArrayId>, Vec<Option<ArrayId>>) {
    let memory = |array: ArrayId| (!aliases.is_entangled(array)).then_some(array);
    let reads = program.exprs.loads(statement.value).map(|load| memory(load.array));
    (memory(statement.target.array), reads.collect())
}
