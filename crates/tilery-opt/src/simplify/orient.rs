//! Turns each temporary to face the same way as the array that it is computed from.
//!
//! Code often serves two directions with one helper, as in `flux(u.T).T`. The temporaries in it then
//! lie on the same grid as `u`.

use std::collections::BTreeMap;

use tilery_program::{Access, ArrayId, Index, Node, Program, Statement, Storage, Var};

use super::{each_list, for_each_statement, rename, with_axes_in_order};
use crate::alias::Aliases;

/// For each new axis of an array, the old one.
type Turns = BTreeMap<ArrayId, Vec<usize>>;

pub fn orient_temporaries(program: &mut Program, aliases: &Aliases) {
    let mut turns = Turns::new();
    for_each_statement(&program.body, &mut |statement| {
        let array = statement.target.array;
        let is_own =
            program.arrays[array].storage == Storage::Temporary && !aliases.is_entangled(array);
        if is_own
            && !turns.contains_key(&array)
            && let Some(turn) = turn(program, statement, &turns)
        {
            turns.insert(array, turn);
        }
    });
    turns.retain(|_, turn| !turn.is_sorted());
    if turns.is_empty() {
        return;
    }
    for (&id, turn) in &turns {
        let array = &mut program.arrays[id];
        array.shape = turn.iter().map(|&k| array.shape[k].clone()).collect();
        for k in &mut array.layout.order {
            *k = turn.iter().position(|old| old == k).expect("a permutation");
        }
    }
    each_list(program, &mut |program, mut nodes| {
        for node in &mut nodes {
            rename(&mut program.exprs, node, &mut |access| turned(access, &turns));
            if let Node::Statement(statement) = node
                && turns.contains_key(&statement.target.array)
                && let Some(order) = axes_of(&statement.target, statement.extents.len())
            {
                *statement = with_axes_in_order(program, statement, &order);
            }
        }
        nodes
    });
}

fn turned(access: &Access, turns: &Turns) -> Access {
    let Some(turn) = turns.get(&access.array) else { return access.clone() };
    Access {
        array: access.array,
        indices: turn.iter().map(|&k| access.indices[k].clone()).collect(),
    }
}

/// The statement's axis along each of an access's, if they match one to one.
fn axes_of(access: &Access, rank: usize) -> Option<Vec<usize>> {
    let only = |index: &Index| {
        let mut moving = (0..rank).filter(|&k| index.mentions(&|var| *var == Var::Axis(k)));
        moving.next().filter(|_| moving.next().is_none())
    };
    let axes: Vec<_> = access.indices.iter().map(only).collect::<Option<_>>()?;
    (axes.len() == rank && (0..rank).all(|k| axes.contains(&k))).then_some(axes)
}

fn turn(program: &Program, statement: &Statement, turns: &Turns) -> Option<Vec<usize>> {
    let rank = statement.extents.len();
    let own = axes_of(&statement.target, rank)?;
    let mut loads = program.exprs.loads(statement.value);
    let wanted = loads.find_map(|load| axes_of(&turned(load, turns), rank))?;
    wanted.iter().map(|k| own.iter().position(|it| it == k)).collect()
}
