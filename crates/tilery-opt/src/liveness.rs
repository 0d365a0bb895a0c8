//! Which arrays hold values that may yet be read.

use std::collections::BTreeSet;

use tilery_program::{Access, ArrayId, ExprId, Loop, Node, Order, Program, Statement, Storage};

use crate::alias::Aliases;

pub type Live = BTreeSet<ArrayId>;

/// What is live where a list of nodes ends, and where a `Break` in it leads.
#[derive(Clone, Default)]
pub struct Exits {
    pub end: Live,
    pub broken: Live,
}

impl Exits {
    pub fn of_program(program: &Program) -> Self {
        let is_kept = |storage| matches!(storage, Storage::Argument | Storage::Result);
        let kept = program.arrays.iter().filter(|(_, array)| is_kept(array.storage));
        Self { end: kept.map(|(id, _)| id).collect(), broken: Live::new() }
    }

    pub fn ending_with(&self, end: Live) -> Self {
        Self { end, broken: self.broken.clone() }
    }
}

/// Whether the statement assigns each cell of its target from the point of the same index.
pub fn defines_whole(program: &Program, statement: &Statement) -> bool {
    let Statement { target, extents, reduction, .. } = statement;
    reduction.is_none()
        && *extents == program.arrays[target.array].shape
        && *target == Access::identity(target.array, extents.len())
}

#[derive(Clone, Copy)]
pub struct Liveness<'a> {
    pub program: &'a Program,
    pub aliases: &'a Aliases,
}

impl Liveness<'_> {
    /// What is live after each node.
    pub fn after_each(self, nodes: &[Node], exits: &Exits) -> Vec<Live> {
        let mut live = exits.end.clone();
        let mut after = Vec::new();
        for node in nodes.iter().rev() {
            after.push(live.clone());
            self.step_back(node, &mut live, &exits.broken);
        }
        after.reverse();
        after
    }

    pub fn before(self, nodes: &[Node], exits: &Exits) -> Live {
        let mut live = exits.end.clone();
        nodes.iter().rev().for_each(|node| self.step_back(node, &mut live, &exits.broken));
        live
    }

    /// The exits of the body of a loop after which `after` is live.
    pub fn inside(self, repeat: &Loop, after: &Live) -> Exits {
        Exits { end: after | &self.before(&repeat.body, &Exits::default()), broken: after.clone() }
    }

    pub fn step_back(self, node: &Node, live: &mut Live, broken: &Live) {
        match node {
            Node::Statement(statement) => {
                let target = statement.target.array;
                // An argument stays live, since an interrupt may show it to the caller.
                let is_argument = self.program.arrays[target].storage == Storage::Argument;
                let begins = self.aliases.first_pieces.contains(&statement.target)
                    || statement.reduction.is_some_and(|it| it.order == Order::Chunk);
                if begins || defines_whole(self.program, statement) && !is_argument {
                    live.remove(&target);
                }
                self.read(statement.value, live);
            }
            Node::Loop(repeat) => *live = self.inside(repeat, live).end,
            Node::If { condition, then, otherwise } => {
                let exits = Exits { end: std::mem::take(live), broken: broken.clone() };
                *live = &self.before(then, &exits) | &self.before(otherwise, &exits);
                self.read(*condition, live);
            }
            Node::Break => live.clone_from(broken),
            Node::Bind { .. } | Node::Event(_) => {
                node.values().iter().for_each(|&value| self.read(value, live));
            }
        }
    }

    fn read(self, value: ExprId, live: &mut Live) {
        live.extend(
            self.program.exprs.loads(value).flat_map(|load| self.aliases.roots(load.array)),
        );
    }
}
