//! A statement on single cells, with the set of points at which it runs.

use tilery_program::{
    Access, BinaryOp, Condition, DType, Expr, ExprId, Exprs, Index, LoopId, Origin, Var,
};

use super::code::{Assignment, Conditions};
use super::shadow::in_floor;
use crate::obstacle::{Attempt, Obstacle};
use crate::region::{axis, mentions_axis};

/// Its points have an axis for each of the dimensions that no generated loop has yet taken.
#[derive(Clone)]
pub struct Task {
    pub rank: usize,
    pub domain: Conditions,
    /// The bounds of the tile that it is in. Dependences are found without them.
    pub window: Conditions,
    /// The source runs points in the lexicographic order of these: positions and counters in turn.
    pub date: Vec<Index>,
    /// The source's loops around it, which are its first axes until it is arranged.
    pub loops: Vec<LoopId>,
    pub target: Access,
    pub value: ExprId,
    pub origin: Origin,
}

impl Task {
    /// The target, and then the other cells that it reads.
    pub fn accesses<'a>(&'a self, exprs: &'a Exprs) -> Vec<&'a Access> {
        let others = exprs.loads(self.value).filter(|load| **load != self.target);
        [&self.target].into_iter().chain(others).collect()
    }

    pub fn indices<'a>(&'a self, exprs: &'a Exprs) -> Vec<&'a Index> {
        let in_value = exprs.reachable(self.value).into_iter().flat_map(|id| match &exprs[id] {
            Expr::Load(load) => &load.indices[..],
            Expr::Index(index) => std::slice::from_ref(index),
            _ => &[],
        });
        in_value
            .chain(&self.target.indices)
            .chain(self.domain.iter().map(Condition::affine))
            .collect()
    }

    pub fn conditions(&self) -> Conditions {
        [&self.domain[..], &self.window].concat()
    }

    pub fn substitute(&mut self, exprs: &mut Exprs, with: &impl Fn(&Var) -> Index) {
        for conditions in [&mut self.domain, &mut self.window] {
            conditions.iter_mut().for_each(|it| *it = it.substitute(with));
            conditions
                .retain(|it| it.affine().as_constant().is_none() || it.holds(&|_| 0) != Some(true));
        }
        self.date.iter_mut().for_each(|it| *it = it.substitute(with));
        self.target = self.target.substitute(with);
        self.value = exprs.substitute(self.value, with);
    }

    /// Keeps the points at which `zero` is zero, and drops an axis that this decides.
    pub fn solve(&mut self, exprs: &mut Exprs, zero: &Index) -> bool {
        let is_unit = |var: Var| zero.coefficient(&var).abs() == 1 && !in_floor(zero, var);
        let Some(gone) = (0..self.rank).rev().find(|&k| is_unit(Var::Axis(k))) else {
            return false;
        };
        let renumbered = |var: &Var| match *var {
            Var::Axis(k) if k > gone => axis(k - 1),
            other => Index::var(other),
        };
        let value = (axis(gone) - zero.clone() * zero.coefficient(&Var::Axis(gone)))
            .substitute(&renumbered);
        self.substitute(exprs, &|var| {
            if *var == Var::Axis(gone) { value.clone() } else { renumbered(var) }
        });
        self.rank -= 1;
        true
    }

    /// Drops the axes that equalities decide.
    pub fn simplify(&mut self, exprs: &mut Exprs) {
        let is_equality = |it: &Condition<Var>| matches!(it, Condition::Zero(_));
        while self
            .domain
            .clone()
            .into_iter()
            .filter(is_equality)
            .any(|it| self.solve(exprs, it.affine()))
        {}
    }

    /// Keeps the points of one iteration of a loop along `row`.
    pub fn bind(&mut self, exprs: &mut Exprs, counter: Var, row: &Index) -> Attempt<()> {
        let zero = row.clone() - Index::var(counter);
        if !mentions_axis(row) {
            self.domain.push(zero.equals(0));
        } else if !self.solve(exprs, &zero) {
            return Err(Obstacle::TooHard);
        }
        Ok(())
    }

    pub fn assignment(&self, exprs: &mut Exprs) -> Assignment {
        let old = exprs.add(Expr::Load(self.target.clone()), exprs.dtype(self.value));
        Assignment { target: self.target.clone(), value: self.value, old, origin: self.origin }
    }

    /// The operation with which it adds something to its cell, if such updates may change places.
    pub fn commuting_update(&self, exprs: &Exprs, fastmath: bool) -> Option<BinaryOp> {
        use BinaryOp::{Add, And, Maximum, Minimum, Multiply, Or, Subtract, Xor};
        let dtype = exprs.dtype(self.value);
        let has_old = |id| exprs.loads(id).any(|load| *load == self.target);
        let (mut node, mut found) = (self.value, None);
        while let Expr::Binary(op, [left, right]) = exprs[node] {
            let (op, next) = match (op, has_old(left), has_old(right)) {
                (Subtract, true, false) => (Add, left),
                (_, true, false) => (op, left),
                (_, false, true) => (op, right),
                _ => return None,
            };
            if !matches!(op, Add | Multiply | Minimum | Maximum | And | Or | Xor)
                || *found.get_or_insert(op) != op
            {
                return None;
            }
            node = next;
        }
        found.filter(|_| {
            matches!(exprs[node], Expr::Load(_))
                && dtype != DType::Bool
                && (fastmath || dtype.is_integer())
        })
    }
}
