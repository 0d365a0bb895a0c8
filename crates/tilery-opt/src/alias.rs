//! Which names may share memory, and whether a statement may overwrite what it has yet to read.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use tilery_program::{
    Access, ArrayId, Condition, ExprId, Index, LoopId, Node, Program, Statement, Storage, Var,
};

use crate::obstacle::Attempt;
use crate::region::{Bounds, Space, axis};

pub struct Aliases {
    /// For each carried name, its loop and the arrays that it may stand for.
    carried: BTreeMap<ArrayId, (LoopId, BTreeSet<ArrayId>)>,
    overlaps: BTreeSet<(ArrayId, ArrayId)>,
    /// The targets with which temporaries that are built in pieces begin a new value.
    pub first_pieces: HashSet<Access>,
}

impl Aliases {
    pub fn of(program: &Program) -> Self {
        let mut sources = BTreeMap::new();
        collect_sources(&program.body, &mut sources);
        let roots = |name: ArrayId| {
            let (mut seen, mut pending) = (BTreeSet::new(), vec![name]);
            while let Some(array) = pending.pop() {
                if seen.insert(array) {
                    pending.extend(sources.get(&array).into_iter().flat_map(|(_, from)| from));
                }
            }
            seen.retain(|&array| program.arrays[array].storage != Storage::Carried);
            seen
        };
        Self {
            carried: sources.iter().map(|(&name, &(id, _))| (name, (id, roots(name)))).collect(),
            overlaps: program.overlaps.iter().flat_map(|&(a, b)| [(a, b), (b, a)]).collect(),
            first_pieces: HashSet::new(),
        }
    }

    /// The arrays with memory of their own that `name` may stand for.
    pub fn roots(&self, name: ArrayId) -> Vec<ArrayId> {
        self.carried.get(&name).map_or(vec![name], |(_, roots)| roots.iter().copied().collect())
    }

    pub fn carried_names(&self) -> impl Iterator<Item = ArrayId> {
        self.carried.keys().copied()
    }

    /// Whether they may share memory other than by being the same name at the same index.
    pub fn may_overlap(&self, a: ArrayId, b: ArrayId) -> bool {
        let owner = |name| self.carried.get(&name).map(|(id, _)| id);
        let never_equal = a == b || owner(a).is_some() && owner(a) == owner(b);
        let others = self.roots(b);
        self.roots(a).into_iter().any(|root| {
            others.iter().any(|&other| {
                self.overlaps.contains(&(root, other)) || root == other && !never_equal
            })
        })
    }

    /// Whether any other name may share its memory.
    pub fn is_entangled(&self, array: ArrayId) -> bool {
        self.carried.iter().any(|(&name, (_, roots))| name == array || roots.contains(&array))
            || self.overlaps.iter().any(|&(other, _)| other == array)
    }

    pub fn may_alias(&self, a: ArrayId, b: ArrayId) -> bool {
        a == b || self.may_overlap(a, b)
    }

    /// Whether a loop that writes the given arrays leaves all that `value` loads as it is.
    pub fn is_unchanged(
        &self,
        program: &Program,
        value: ExprId,
        written: &BTreeSet<ArrayId>,
    ) -> bool {
        program.exprs.loads(value).all(|load| {
            !self.carried.contains_key(&load.array)
                && written.iter().all(|&it| !self.may_alias(load.array, it))
        })
    }

    /// Whether one point may read a cell that another point writes.
    pub fn has_hazard(&self, program: &Program, space: &Space, statement: &Statement) -> bool {
        let target = &statement.target;
        program.exprs.loads(statement.value).any(|load| {
            self.may_overlap(load.array, target.array)
                || load.array == target.array
                    && load != target
                    && crosses(space, statement, load).unwrap_or(true)
        })
    }
}

fn collect_sources(nodes: &[Node], sources: &mut BTreeMap<ArrayId, (LoopId, [ArrayId; 2])>) {
    for node in nodes {
        if let Node::Loop(repeat) = node {
            let names = repeat.carried.iter();
            sources.extend(names.map(|c| (c.variable, (repeat.id, [c.initial, c.next]))));
        }
        node.lists().into_iter().for_each(|list| collect_sources(list, sources));
    }
}

/// Whether there is a pair of different points, one of which writes what the other loads.
fn crosses(space: &Space, statement: &Statement, load: &Access) -> Attempt<bool> {
    let rank = statement.extents.len();
    let reader = |var: &Var| match *var {
        Var::Axis(k) => axis(rank + k),
        other => Index::var(other),
    };
    let mut pairs = Bounds::from_extents(&[&statement.extents[..]; 2].concat()).conditions();
    let cells = statement.target.indices.iter().zip(&load.indices);
    pairs.extend(cells.map(|(written, read)| written.equals(read.substitute(&reader))));
    for k in 0..rank {
        for order in [axis(k).below(axis(rank + k)), axis(rank + k).below(axis(k))] {
            let conditions: Vec<Condition<Var>> = pairs.iter().cloned().chain([order]).collect();
            if !space.region(2 * rank, &conditions)?.is_empty()? {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
