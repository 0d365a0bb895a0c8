//! Keeps sources and receivers at arrays of indices, as in `u[rows, columns] += w[t]`, inside tiles.
//!
//! Such a statement is planned as if it ran at every cell, and a value for each point as if it were
//! a field. A table of the points, sorted before the loop, then tells each tile which to run. See
//! Bisbas and others, "Temporal blocking of finite-difference stencil operators with sparse
//! 'off-the-grid' sources" (IPDPS 2021).

use std::collections::{BTreeMap, BTreeSet};

use indexmap::{IndexMap, IndexSet};
use tilery_program::{
    Access, ArrayId, DType, Expr, ExprId, Index, LoopId, Node, Program, Statement, Term, Var,
};

use super::place::mentions_level;
use super::records::records;
use super::tables::point_loop;
use crate::alias::Aliases;
use crate::nest::Symbol;
use crate::region::{mentions, replacing};
use crate::simplify::{Nodes, temporary};
use crate::unroll::Lookups;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct PointSet {
    pub count: Index,
    /// Along each axis of its array, in terms of a first axis that counts the points.
    pub positions: Vec<ExprId>,
}

/// Statements that all lie on the grid.
#[derive(Default)]
pub struct Lifted {
    pub statements: Vec<Statement>,
    /// The points at which each statement really runs, if not everywhere.
    pub sets: Vec<Option<PointSet>>,
    /// The fields that stand for a value at each point, and where those values are kept.
    pub homes: BTreeMap<ArrayId, Access>,
    /// Fills lists with the cells that are looked up in arrays that never change.
    pub setup: Vec<Node>,
}

/// `None` unless each value that a statement keeps for a point is only used at that point.
pub fn lift(
    program: &mut Program,
    aliases: &Aliases,
    statements: &[Statement],
    lookups: &Lookups,
) -> Option<Lifted> {
    let rank = statements.iter().map(|it| it.extents.len()).max().filter(|&rank| rank > 1)?;
    if statements.iter().any(|it| it.extents.iter().any(mentions_level)) {
        return None;
    }
    let written = statements.iter().map(|statement| statement.target.array).collect();
    let mut lifter = Lifter { program, lookups, rank, written, fields: IndexMap::new() };
    let mut lifted = Lifted::default();
    let listed = statements.iter().map(|it| lifter.with_fixed_cells_listed(it, &mut lifted.setup));
    let statements = &listed.collect::<Vec<_>>();
    let anchors = lifter.anchors(statements)?;
    for (statement, anchor) in statements.iter().zip(&anchors) {
        let on_grid = anchor.as_ref().map(|anchor| lifter.on_grid(statement, anchor));
        lifted.statements.push(on_grid.unwrap_or(Some(statement.clone()))?);
        lifted.sets.push(anchor.as_ref().map(|anchor| anchor.set.clone()));
    }
    lifted.homes = lifter.fields.iter().map(|(home, &field)| (field, home.clone())).collect();
    let (program, homes) = (&*lifter.program, || lifter.fields.keys());
    let records = records(program, statements);
    let all: IndexSet<_> = statements.iter().flat_map(|it| accesses(program, it)).collect();
    let is_private = |home: &Access| {
        let is_alone = homes().filter(|other| other.array == home.array).count() == 1;
        home.indices.contains(&Symbol::Point.index())
            && (is_alone || records.contains(&home.array))
            && all.iter().all(|other| !aliases.may_overlap(home.array, other.array))
    };
    homes().all(is_private).then_some(lifted)
}

/// Where a statement's points lie.
#[derive(Clone)]
struct Anchor {
    set: PointSet,
    /// A cell of the grid that it names, if it names any, or one that its neighbour names.
    cell: Access,
}

struct Lifter<'a> {
    program: &'a mut Program,
    lookups: &'a Lookups,
    rank: usize,
    written: BTreeSet<ArrayId>,
    fields: IndexMap<Access, ArrayId>,
}

impl Lifter<'_> {
    fn is_looked_up(&self, var: &Var) -> bool {
        matches!(var, Var::Loop(id) if self.lookups.contains_key(id))
    }

    fn is_indirect(&self, access: &Access) -> bool {
        access.indices.iter().any(|index| index.mentions(&|var| self.is_looked_up(var)))
    }

    fn with_fixed_cells_listed(
        &mut self,
        statement: &Statement,
        setup: &mut Vec<Node>,
    ) -> Statement {
        let is_fixed = |it: &&Access| {
            !self.written.contains(&it.array) && !it.indices.iter().any(mentions_level)
        };
        let loads = self.program.exprs.loads(statement.value);
        let loads: Vec<_> =
            loads.filter(|it| self.is_indirect(it)).filter(is_fixed).cloned().collect();
        let (mut value, counted) =
            (statement.value, replacing(Var::Axis(0), Index::var(Var::Loop(point_loop()))));
        for load in loads {
            let dtype = self.program.arrays[load.array].dtype;
            let list = temporary(self.program, dtype, statement.extents.clone(), vec![0]);
            let (exprs, cell) = (&mut self.program.exprs, Access::identity(list, 1));
            let is_used = |id: &LoopId| {
                load.indices.iter().any(|it| it.mentions(&|var| *var == Var::Loop(*id)))
            };
            let mut body: Vec<_> = (self.lookups.iter().filter(|(id, _)| is_used(id)))
                .map(|(&id, &value)| Node::Bind { id, value: exprs.substitute(value, &counted) })
                .collect();
            let fetched = exprs.add(Expr::Load(load.substitute(&counted)), dtype);
            body.push(Nodes::assign(&cell.substitute(&counted), fetched));
            setup.push(Nodes::repeat(point_loop(), &statement.extents[0], body));
            let (old, new) = (Expr::Load(load), exprs.add(Expr::Load(cell), dtype));
            value = exprs.rewrite(value, |_, expr, _| (*expr == old).then_some(new));
        }
        Statement { value, ..statement.clone() }
    }

    /// The written arrays in which a statement at points keeps something for each.
    fn lists(&self, statement: &Statement) -> Vec<ArrayId> {
        let direct = accesses(self.program, statement).filter(|it| !self.is_indirect(it));
        direct.map(|it| it.array).filter(|it| self.written.contains(it)).collect()
    }

    /// Spreads from the statements that look up cells to those that share their lists.
    fn anchors(&mut self, statements: &[Statement]) -> Option<Vec<Option<Anchor>>> {
        let mut anchors = Vec::new();
        for statement in statements {
            let cell = accesses(self.program, statement).find(|it| self.is_indirect(it)).cloned();
            anchors.push(cell.map_or(Some(None), |cell| self.anchor(statement, cell).map(Some))?);
        }
        let (mut owners, mut known) = (BTreeMap::<ArrayId, Anchor>::new(), usize::MAX);
        while std::mem::replace(&mut known, owners.len()) != owners.len() {
            for (statement, anchor) in statements.iter().zip(&mut anchors) {
                let lists = self.lists(statement);
                *anchor =
                    anchor.take().or_else(|| lists.iter().find_map(|it| owners.get(it)).cloned());
                let Some(anchor) = anchor else { continue };
                let is_own = |list| owners.entry(list).or_insert(anchor.clone()).set == anchor.set;
                let is_listed = statement.extents == [anchor.set.count.clone()];
                (is_listed && statement.reduction.is_none() && lists.into_iter().all(is_own))
                    .then_some(())?;
            }
        }
        let is_listed = |it: &Access| self.is_indirect(it) && owners.contains_key(&it.array);
        (!statements.iter().any(|it| accesses(self.program, it).any(is_listed))).then_some(anchors)
    }

    fn anchor(&mut self, statement: &Statement, cell: Access) -> Option<Anchor> {
        let mut positions = Vec::new();
        for index in &cell.indices {
            positions.push(match self.lookup(index) {
                Some(value) => value,
                None if index.mentions(&|var| self.is_looked_up(var) || Symbol::is_level(var)) => {
                    return None;
                }
                None => self.program.exprs.add(Expr::Index(index.clone()), DType::I64),
            });
        }
        let set = PointSet { count: statement.extents.first()?.clone(), positions };
        (cell.indices.len() == self.rank).then_some(Anchor { set, cell })
    }

    fn lookup(&self, index: &Index) -> Option<ExprId> {
        let [(Term::Var(Var::Loop(id)), 1)] = index.terms() else { return None };
        self.lookups.get(id).copied().filter(|_| index.constant_term() == 0)
    }

    fn on_grid(
        &mut self,
        statement: &Statement,
        Anchor { cell, .. }: &Anchor,
    ) -> Option<Statement> {
        let (extents, mut moved) = (self.program.arrays[cell.array].shape.clone(), BTreeMap::new());
        let at_point = replacing(Var::Axis(0), Symbol::Point.index());
        for access in accesses(self.program, statement).cloned().collect::<Vec<_>>() {
            let own = access.substitute(&at_point);
            let own = if self.is_indirect(&access) {
                (access.indices == cell.indices)
                    .then(|| Access::identity(access.array, self.rank))?
            } else if self.written.contains(&access.array) {
                Access::identity(self.field(own, cell.array), self.rank)
            } else {
                own
            };
            moved.insert((access.array, access.indices), own);
        }
        let moved = |access: &Access| moved[&(access.array, access.indices.clone())].clone();
        let value = self.program.exprs.rewrite(statement.value, |exprs, expr, dtype| match expr {
            Expr::Load(load) => Some(exprs.add(Expr::Load(moved(load)), dtype)),
            Expr::Index(index) => Some(exprs.add(Expr::Index(index.substitute(&at_point)), dtype)),
            _ => None,
        });
        let is_whole = !mentions(&self.program.exprs, value, &|var| self.is_looked_up(var));
        is_whole.then(|| Statement {
            extents,
            target: moved(&statement.target),
            value,
            ..statement.clone()
        })
    }

    fn field(&mut self, home: Access, like: ArrayId) -> ArrayId {
        let (dtype, like) =
            (self.program.arrays[home.array].dtype, self.program.arrays[like].clone());
        *self
            .fields
            .entry(home)
            .or_insert_with(|| temporary(self.program, dtype, like.shape, like.layout.order))
    }
}

fn accesses<'a>(
    program: &'a Program,
    statement: &'a Statement,
) -> impl Iterator<Item = &'a Access> {
    [&statement.target].into_iter().chain(program.exprs.loads(statement.value))
}
