//! Quantifier-free Presburger formulas in disjunctive normal form: the bodies of sets and maps.
//!
//! Floors stand in for existential variables: `exists k : i = 2k` is held as `i = 2*floor(i/2)`.
//! Projection pays for that once, and in return any constraint can be negated on the spot.
//! Nothing here knows about tuples.

mod cases;
mod coalesce;
mod conjunction;
mod constraint;
mod hull;
mod known;
mod lexopt;
mod project;
mod side;
mod tidy;
mod witness;

pub(crate) use cases::Case;
pub(crate) use conjunction::Conjunction;
pub(crate) use constraint::Constraint;
pub(crate) use lexopt::Direction;
pub(crate) use project::{open_floors, solve_equality};
pub(crate) use tidy::tidy;

use std::collections::HashSet;

use indexmap::IndexSet;

use crate::budget::{charge, metered, spend, spend_on_rows};
use crate::int::Int;
use crate::linear::{Linear, Var};
use crate::solver::Solver;
use crate::{Id, Result};

/// Keeps a union linear in the number of pieces.
const COMPARED_PIECES: usize = 64;

/// A union of pieces, which may overlap and may be empty.
#[derive(Clone, Debug, Default)]
pub(crate) struct Formula {
    pub pieces: Vec<Conjunction>,
}

/// The least value of an expression.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Infimum {
    Unbounded,
    Finite(Int),
    Empty,
}

impl Formula {
    pub fn all(constraints: impl IntoIterator<Item = Constraint>) -> Self {
        Conjunction::new(constraints).into_iter().collect()
    }

    pub fn substitute(&self, value_of: &impl Fn(&Var) -> Option<Linear>) -> Self {
        self.pieces.iter().filter_map(|piece| piece.substitute(value_of)).collect()
    }

    pub fn rename(&self, new_name: impl Fn(&Var) -> Option<Var>) -> Self {
        self.substitute(&|var| new_name(var).map(Linear::var))
    }

    pub fn param_ids(&self) -> Vec<Id> {
        let mut ids = Vec::new();
        for constraint in self.pieces.iter().flat_map(Conjunction::constraints) {
            constraint.expr.collect_params(&mut ids);
        }
        ids
    }

    pub fn union(&self, other: &Self) -> Self {
        let mut both = Self { pieces: Vec::with_capacity(self.pieces.len() + other.pieces.len()) };
        both.pieces.extend_from_slice(&self.pieces);
        both.absorb(other);
        both
    }

    /// Adds the points of `other`. Repeated pieces are dropped as far as that is cheap.
    pub fn absorb(&mut self, other: &Self) {
        charge(other.pieces.len() * (1 + self.pieces.len().min(COMPARED_PIECES) / 4));
        let compared = self.pieces.len().min(COMPARED_PIECES);
        for piece in &other.pieces {
            if !self.pieces[..compared].contains(piece) {
                self.pieces.push(piece.clone());
            }
        }
    }

    /// The points common to all. Those of one piece, the usual kind, are joined in one step.
    pub fn conjoin(formulas: Vec<Self>) -> Result<Self> {
        let (plain, others): (Vec<_>, Vec<_>) =
            formulas.into_iter().partition(|formula| formula.pieces.len() == 1);
        let pieces = plain.into_iter().flat_map(|formula| formula.pieces);
        let constraints: Vec<_> = pieces.flat_map(Conjunction::into_constraints).collect();
        spend_on_rows(constraints.len())?;
        others.iter().try_fold(Self::all(constraints), |all, other| all.intersect(other))
    }

    pub fn intersect(&self, other: &Self) -> Result<Self> {
        metered(|| {
            let mut pieces = Vec::new();
            for own in &self.pieces {
                for other in &other.pieces {
                    pieces.extend(own.intersect(other)?);
                }
            }
            Ok(Self { pieces })
        })
    }

    /// The pieces that one piece is cut into do not overlap.
    pub fn subtract(&self, other: &Self) -> Result<Self> {
        metered(|| {
            let pieces = without_holes(self.without_empty_pieces()?.pieces, &other.pieces)?;
            Ok(Self { pieces })
        })
    }

    /// Whether every piece does nothing but give values to the same variables.
    fn is_list_of_points(&self) -> bool {
        self.pieces.array_windows().all(|[a, b]| {
            let (a, b) = (a.constraints(), b.constraints());
            let fixes = |it: &Constraint| it.is_equality && it.expr.size() == 1;
            a.len() == b.len()
                && a.iter()
                    .zip(b)
                    .all(|(a, b)| fixes(a) && fixes(b) && a.expr.is_parallel_to(&b.expr))
        })
    }

    pub fn make_disjoint(&self) -> Result<Self> {
        if self.pieces.len() > 1 && self.is_list_of_points() {
            return Ok(IndexSet::<_>::from_iter(&self.pieces).into_iter().cloned().collect());
        }
        metered(|| {
            let (pieces, mut disjoint) = (self.without_empty_pieces()?.pieces, Self::default());
            for (at, piece) in pieces.iter().enumerate() {
                disjoint.pieces.extend(without_holes(vec![piece.clone()], &pieces[..at])?);
            }
            Ok(disjoint)
        })
    }

    pub fn is_empty(&self) -> Result<bool> {
        if self.pieces.iter().any(Conjunction::is_known_inhabited) {
            return Ok(false);
        }
        Ok(self.pieces.is_empty() || metered(|| try_all(&self.pieces, Conjunction::is_empty))?)
    }

    pub fn is_subset(&self, other: &Self) -> Result<bool> {
        let Some((last, others)) = other.pieces.split_last() else { return self.is_empty() };
        metered(|| {
            let listed: HashSet<_> = other.pieces.iter().filter(|_| !others.is_empty()).collect();
            try_all(self.pieces.iter().filter(|piece| !listed.contains(piece)), |piece| {
                let rest = without_holes(vec![piece.clone()], others)?;
                try_all(&rest, |piece| piece.is_subset(last))
            })
        })
    }

    pub fn is_disjoint(&self, other: &Self) -> Result<bool> {
        metered(|| {
            try_all(&self.pieces, |own| {
                try_all(&other.pieces, |other| Ok(own.intersect(other)?.is_none()))
            })
        })
    }

    pub fn is_equal(&self, other: &Self) -> Result<bool> {
        metered(|| Ok(self.is_subset(other)? && other.is_subset(self)?))
    }

    pub fn without_empty_pieces(&self) -> Result<Self> {
        metered(|| try_filter(self.pieces.iter().cloned(), |piece| Ok(!piece.is_empty()?)))
    }

    /// A formula with fewer constraints that agrees with this one wherever `context` holds.
    pub fn gist(&self, context: &Self) -> Result<Self> {
        metered(|| {
            let mut contexts: Vec<_> = context.pieces.iter().map(Conjunction::solver).collect();
            let mut result = Self::default();
            for piece in &self.pieces {
                let reduced = match &context.pieces[..] {
                    [only] => piece.modulo_equalities(only),
                    _ => Some(piece.clone()),
                };
                let Some(piece) = reduced else { continue };
                match gist_of_piece(&piece, &mut contexts)? {
                    Some(gist) if gist.constraints().is_empty() => return Ok(Self::all([])),
                    gist => result.absorb(&gist.into_iter().collect()),
                }
            }
            Ok(result)
        })
    }

    pub fn minimum(&self, objective: &Linear) -> Result<Infimum> {
        metered(|| {
            self.pieces.iter().try_fold(Infimum::Empty, |least, piece| {
                Ok(least.min(Infimum::over(&mut [piece.solver()], objective)?))
            })
        })
    }

    pub fn inputs_as_outputs(&self) -> Self {
        self.rename(|var| if let Var::In(at) = *var { Some(Var::Out(at)) } else { None })
    }

    pub fn outputs_as_inputs(&self) -> Self {
        self.rename(|var| if let Var::Out(at) = *var { Some(Var::In(at)) } else { None })
    }
}

impl Infimum {
    pub fn over(solvers: &mut [Solver], objective: &Linear) -> Result<Self> {
        let mut least = Self::Empty;
        for solver in solvers {
            if least != Self::Unbounded && solver.is_feasible()? {
                least = least.min(solver.minimum(objective)?.map_or(Self::Unbounded, Self::Finite));
            }
        }
        Ok(least)
    }
}

impl FromIterator<Conjunction> for Formula {
    fn from_iter<I: IntoIterator<Item = Conjunction>>(pieces: I) -> Self {
        Self { pieces: pieces.into_iter().collect() }
    }
}

fn without_holes(mut pieces: Vec<Conjunction>, holes: &[Conjunction]) -> Result<Vec<Conjunction>> {
    for hole in holes {
        spend(1)?;
        if pieces.is_empty() {
            break;
        }
        for piece in std::mem::take(&mut pieces) {
            push_difference(piece, hole, &mut pieces)?;
        }
    }
    Ok(pieces)
}

/// Appends `piece \ hole`: for each wall of the hole, the points that first fail at that wall.
fn push_difference(
    piece: Conjunction,
    hole: &Conjunction,
    out: &mut Vec<Conjunction>,
) -> Result<()> {
    if piece.intersect(hole)?.is_none() {
        out.push(piece);
        return Ok(());
    }
    let mut walls: Vec<_> = piece.unstated(hole).map(|side| side.to_constraint()).collect();
    if walls.len() > 1 {
        walls = piece.solver().irredundant(walls)?;
    }
    let mut inside = Some(piece);
    for wall in walls {
        let Some(rest) = inside else { break };
        out.extend(rest.overlap(&[Constraint::negative(wall.expr.clone())])?);
        inside = rest.and([wall]);
    }
    Ok(())
}

/// `None` if the piece misses every context.
fn gist_of_piece(piece: &Conjunction, contexts: &mut [Solver]) -> Result<Option<Conjunction>> {
    let (mut needed, mut is_met) = (Vec::new(), false);
    for context in contexts {
        is_met = is_met || context.admits(piece.constraints())?;
        // Where the piece misses a context, this keeps the constraints that tell them apart.
        needed.extend(piece.gist(context)?.into_constraints());
    }
    Ok(Conjunction::new(needed).filter(|_| is_met))
}

pub(crate) fn try_all<T>(
    items: impl IntoIterator<Item = T>,
    mut test: impl FnMut(T) -> Result<bool>,
) -> Result<bool> {
    for item in items {
        if !test(item)? {
            return Ok(false);
        }
    }
    Ok(true)
}

pub(crate) fn try_filter<T, C: FromIterator<T>>(
    items: impl IntoIterator<Item = T>,
    mut test: impl FnMut(&T) -> Result<bool>,
) -> Result<C> {
    let tested = items.into_iter().map(|item| Ok(test(&item)?.then_some(item)));
    tested.filter_map(Result::transpose).collect()
}
