//! Turns a loop into tasks.

use std::collections::{BTreeMap, BTreeSet};

use tilery_program::{
    Access, BinaryOp, Comparison, Condition, Expr, ExprId, Exprs, Index, Loop, LoopId, Node, Order,
    Program, Statement, Term, UnaryOp, Var,
};

use super::code::Conditions;
use super::shadow::{implies, is_empty};
use super::task::Task;
use crate::alias::Aliases;
use crate::obstacle::{Attempt, Obstacle};
use crate::region::{Bounds, Space, axis, replacing};
use crate::simplify::temporary;
use crate::sweep;

const MAX_TASKS: usize = 64;
const MAX_RANK: usize = 8;
/// The nodes of one expression, which later steps walk recursively.
const MAX_NODES: usize = 600;
/// Larger numbers could overflow in bounds.
const MAX_MAGNITUDE: u64 = 1 << 32;

/// What surrounds a node, over the counters of the source's loops.
#[derive(Clone, Default)]
struct Place {
    loops: Vec<LoopId>,
    domain: Conditions,
    date: Vec<Index>,
}

struct Model<'a> {
    program: &'a mut Program,
    aliases: &'a Aliases,
    facts: &'a [Condition<Var>],
    tasks: Vec<Task>,
    /// Numbers the nodes in the order of the text.
    position: i64,
}

pub fn tasks(
    program: &mut Program,
    aliases: &Aliases,
    facts: &[Condition<Var>],
    repeat: &Loop,
) -> Attempt<Vec<Task>> {
    let mut model = Model { program, aliases, facts, tasks: Vec::new(), position: 0 };
    model.repeat(repeat, Place::default())?;
    let mut tasks = model.tasks;
    let loops: BTreeSet<_> =
        tasks.iter().flat_map(|task| task.loops.iter().copied().enumerate()).collect();
    let arrays: BTreeSet<_> =
        tasks.iter().flat_map(|it| it.accesses(&program.exprs)).map(|it| it.array).collect();
    let is_own = |var: &Var| loops.iter().any(|&(_, id)| *var == Var::Loop(id));
    if arrays
        .iter()
        .any(|&it| program.arrays[it].shape.iter().any(|extent| extent.mentions(&is_own)))
    {
        return Err(Obstacle::MovingRegion);
    }
    if tasks.iter().any(|task| arrays.iter().any(|&it| aliases.may_overlap(task.target.array, it)))
    {
        return Err(Obstacle::Aliasing);
    }
    for (depth, id) in loops {
        let mut inside: Vec<_> =
            tasks.iter_mut().filter(|it| it.loops.get(depth) == Some(&id)).collect();
        let offset = usual_offset(&program.exprs, &inside, depth);
        let moved = replacing(Var::Axis(depth), axis(depth) - offset);
        inside.iter_mut().for_each(|task| task.substitute(&mut program.exprs, &moved));
    }
    Ok(tasks)
}

/// What subscripts most often add to a counter. Counters start at zero, and a loop from `i + 1` is
/// best scheduled with that put back.
fn usual_offset(exprs: &Exprs, tasks: &[&mut Task], depth: usize) -> Index {
    let mut votes = BTreeMap::from([(Index::constant(0), 1)]);
    for index in tasks.iter().flat_map(|task| task.accesses(exprs)).flat_map(|it| &it.indices) {
        let sign = index.coefficient(&Var::Axis(depth));
        let is_outer = |(term, factor): &(Term<Var>, i64)| matches!(term, Term::Var(var) if *var <= Var::Axis(depth) && factor.abs() == 1);
        if sign != 0 && index.terms().iter().all(is_outer) {
            *votes.entry(index.clone() * sign - axis(depth)).or_default() += 2;
        }
    }
    votes.into_iter().max_by_key(|&(_, votes)| votes).expect("zero has a vote").0
}

impl Model<'_> {
    fn next_date(&mut self, place: &mut Place) {
        self.position += 1;
        place.date.push(self.position.into());
    }

    fn repeat(&mut self, repeat: &Loop, mut place: Place) -> Attempt<()> {
        let count = repeat.count.as_ref().ok_or(Obstacle::Unbounded)?;
        if !repeat.carried.is_empty() || count.magnitude() > MAX_MAGNITUDE {
            return Err(Obstacle::InnerControl);
        }
        let counter = Index::var(Var::Loop(repeat.id));
        self.next_date(&mut place);
        place.loops.push(repeat.id);
        place.domain.extend([counter.at_least(0), counter.below(count)]);
        place.date.push(counter);
        self.list(&repeat.body, &place)
    }

    fn list(&mut self, nodes: &[Node], place: &Place) -> Attempt<()> {
        nodes.iter().try_for_each(|node| match node {
            Node::Statement(statement) => self.statement(statement, place),
            Node::Loop(repeat) => self.repeat(repeat, place.clone()),
            Node::If { condition, then, otherwise } => {
                self.branch(*condition, [then, otherwise], place)
            }
            Node::Break | Node::Bind { .. } | Node::Event(_) => Err(Obstacle::InnerControl),
        })
    }

    fn branch(
        &mut self,
        condition: ExprId,
        [then, otherwise]: [&[Node]; 2],
        place: &Place,
    ) -> Attempt<()> {
        if self.program.exprs.reachable(condition).len() > MAX_NODES {
            return Err(Obstacle::TooLarge);
        }
        let Some(sides) = cases(&self.program.exprs, condition) else {
            let merged = self.selecting(condition, [then, otherwise], place)?;
            return self.statement(&merged, place);
        };
        for (cases, nodes) in sides.into_iter().zip([then, otherwise]) {
            for case in cases {
                let domain = [&place.domain[..], &case].concat();
                if !nodes.is_empty() && !is_empty(&domain)? {
                    self.list(nodes, &Place { domain, ..place.clone() })?;
                }
            }
        }
        Ok(())
    }

    /// A branch on the data that assigns one cell, as a statement that always does.
    fn selecting(
        &mut self,
        condition: ExprId,
        branches: [&[Node]; 2],
        place: &Place,
    ) -> Attempt<Statement> {
        let (yes, no) = match branches {
            [[Node::Statement(yes)], []] => (yes, None),
            [[Node::Statement(yes)], [Node::Statement(no)]] if yes.target == no.target => {
                (yes, Some(no))
            }
            _ => return Err(Obstacle::InnerControl),
        };
        if [yes].into_iter().chain(no).any(|it| !it.extents.is_empty() || it.reduction.is_some()) {
            return Err(Obstacle::InnerControl);
        }
        let (exprs, dtype) = (&mut self.program.exprs, self.program.arrays[yes.target.array].dtype);
        let other =
            no.map_or_else(|| exprs.add(Expr::Load(yes.target.clone()), dtype), |it| it.value);
        let value = exprs.add(Expr::Select([condition, yes.value, other]), dtype);
        let (tested, facts): (Vec<_>, _) =
            (exprs.loads(condition).collect(), [self.facts, &place.domain].concat());
        for access in exprs.loads(value).chain([&yes.target]).filter(|it| !tested.contains(it)) {
            for (index, length) in
                access.indices.iter().zip(&self.program.arrays[access.array].shape)
            {
                if !(implies(&facts, &index.at_least(0))? && implies(&facts, &index.below(length))?)
                {
                    return Err(Obstacle::InnerControl);
                }
            }
        }
        Ok(Statement { value, ..yes.clone() })
    }

    fn statement(&mut self, statement: &Statement, place: &Place) -> Attempt<()> {
        let rank = statement.extents.len();
        if statement.reduction.is_some_and(|it| rank > 0 && it.order != Order::Sequential) {
            return Err(Obstacle::InnerControl);
        }
        let target = statement.target.array;
        if rank == 0 || !self.aliases.has_hazard(self.program, &Space::new(&[]), statement) {
            let plain = sweep::accumulating(self.program, statement);
            return self.task(&plain, place.clone());
        }
        let dtype = self.program.arrays[target].dtype;
        let buffer = temporary(self.program, dtype, statement.extents.clone(), (0..rank).collect());
        let cell = Access::identity(buffer, rank);
        let value = self.program.exprs.add(Expr::Load(cell.clone()), dtype);
        self.task(
            &Statement { target: cell, reduction: None, ..statement.clone() },
            place.clone(),
        )?;
        let copy = sweep::accumulating(self.program, &Statement { value, ..statement.clone() });
        self.task(&copy, place.clone())
    }

    fn task(&mut self, statement: &Statement, mut place: Place) -> Attempt<()> {
        self.next_date(&mut place);
        let Place { loops, mut domain, mut date } = place;
        domain.extend(Bounds::from_extents(&statement.extents).conditions());
        date.extend((0..statement.extents.len()).map(axis));
        let exprs = &mut self.program.exprs;
        let mut task = Task {
            rank: loops.len() + statement.extents.len(),
            domain,
            window: Vec::new(),
            date,
            loops: loops.clone(),
            target: statement.target.clone(),
            value: with_extrema(exprs, statement.value),
            origin: statement.origin,
        };
        if self.tasks.len() == MAX_TASKS
            || task.rank > MAX_RANK
            || exprs.reachable(task.value).len() > MAX_NODES
            || task.indices(exprs).iter().any(|it| it.magnitude() > MAX_MAGNITUDE)
        {
            return Err(Obstacle::TooLarge);
        }
        task.substitute(exprs, &|var| match *var {
            Var::Axis(k) => axis(loops.len() + k),
            other => {
                loops.iter().position(|&id| Var::Loop(id) == other).map_or(Index::var(other), axis)
            }
        });
        self.tasks.push(task);
        Ok(())
    }
}

/// Disjoint cases in which an affine condition holds, and those in which it does not.
fn cases(exprs: &Exprs, condition: ExprId) -> Option<[Vec<Conditions>; 2]> {
    let swapped = |[yes, no]: [Vec<Conditions>; 2]| [no, yes];
    let both = |[yes, no]: [Vec<Conditions>; 2], other: [Vec<Conditions>; 2]| {
        let [then, otherwise] = other.map(|cases| {
            Vec::from_iter(yes.iter().flat_map(|a| cases.iter().map(move |b| [&a[..], b].concat())))
        });
        Some([then, [no, otherwise].concat()]).filter(|sides| sides.concat().len() <= MAX_TASKS)
    };
    match exprs[condition] {
        Expr::Unary(UnaryOp::Not, inner) => cases(exprs, inner).map(swapped),
        Expr::Binary(BinaryOp::And, [a, b]) => both(cases(exprs, a)?, cases(exprs, b)?),
        Expr::Binary(BinaryOp::Or, [a, b]) => {
            both(swapped(cases(exprs, a)?), swapped(cases(exprs, b)?)).map(swapped)
        }
        Expr::Compare(comparison, [a, b]) => {
            let gap = as_index(exprs, a)? - as_index(exprs, b)?;
            let from = |least: i64| [vec![vec![gap.at_least(least)]], vec![vec![gap.below(least)]]];
            let equal =
                [vec![vec![gap.equals(0)]], vec![vec![gap.below(0)], vec![gap.at_least(1)]]];
            Some(match comparison {
                Comparison::Equal => equal,
                Comparison::NotEqual => swapped(equal),
                Comparison::Less => swapped(from(0)),
                Comparison::LessEqual => swapped(from(1)),
                Comparison::Greater => from(1),
                Comparison::GreaterEqual => from(0),
            })
        }
        _ => None,
    }
}

fn as_index(exprs: &Exprs, id: ExprId) -> Option<Index> {
    let index = match &exprs[id] {
        Expr::Index(index) => index.clone(),
        Expr::Constant(it) if it.dtype() == tilery_program::DType::I64 => {
            it.bits().cast_signed().into()
        }
        _ => return None,
    };
    (index.magnitude() <= MAX_MAGNITUDE).then_some(index)
}

/// On integers, `a < b ? a : b` is a minimum, which may be taken in any order.
fn with_extrema(exprs: &mut Exprs, value: ExprId) -> ExprId {
    exprs.rewrite(value, |exprs, expr, dtype| {
        let &Expr::Select([condition, yes, no]) = expr else { return None };
        let Expr::Compare(comparison, [a, b]) = exprs[condition] else { return None };
        let first_is_less = match comparison {
            Comparison::Less | Comparison::LessEqual => true,
            Comparison::Greater | Comparison::GreaterEqual => false,
            Comparison::Equal | Comparison::NotEqual => return None,
        };
        let op = if first_is_less == (yes == a) { BinaryOp::Minimum } else { BinaryOp::Maximum };
        let picks = [yes, no] == [a, b] || [yes, no] == [b, a];
        (picks && dtype.is_integer()).then(|| exprs.add(Expr::Binary(op, [a, b]), dtype))
    })
}
