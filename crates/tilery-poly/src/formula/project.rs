//! Exact integer projection: removes `Local` variables, read as existentially quantified.
//!
//! An integer `x` fits between its bounds when it fits between each pair `l <= a*x` and
//! `b*x <= u`. If `a` or `b` is one, the pair says `b*l <= a*u`, as over the rationals. Otherwise
//! it says `b*ceil(l/a) <= u`, which is usable once `l` (or, likewise, `u`) has no other local.
//! So `exists x : i <= 3x and 2x <= j` is `2*ceil(i/3) <= j`. When no variable can go this way,
//! the piece splits into its dark shadow and the splinters that lie close to a lower bound.
//! If those are many, it splits by the values of a narrow local, or by parametric programming.
//!
//! Source: Pugh, "The Omega test" (1991), with floors in place of most splinters.

use indexmap::IndexSet;

use super::{Conjunction, Constraint, Formula};
use crate::Result;
use crate::budget::{TIDYING_EFFORT, attempt, metered, spend_on_rows};
use crate::int::Int;
use crate::linear::{Linear, Var};
use crate::solver::{Program, Solver, dark_margin, splinter_count};

/// Up to this many planes are simpler than what parametric programming would give.
const FEW_PLANES: usize = 24;

const CUTTING_EFFORT: u64 = 2_000_000;

impl Formula {
    /// The values of the other variables for which some value of the locals satisfies it.
    pub fn eliminate_locals(&self) -> Result<Self> {
        metered(|| {
            let mut result = IndexSet::new();
            let open = |piece: &Conjunction| open_floors(piece.constraints(), &Var::is_local);
            let mut pending: Vec<_> = self.pieces.iter().rev().map(open).collect();
            while let Some(constraints) = pending.pop() {
                spend_on_rows(constraints.len())?;
                let Ok(constraints) = super::tidy(constraints) else { continue };
                if constraints.iter().any(|constraint| has_local(&constraint.expr)) {
                    eliminate_one(constraints, &mut pending)?;
                } else if let Some(piece) = Conjunction::new(constraints)
                    && !result.contains(&piece)
                    && attempt(TIDYING_EFFORT, || piece.is_empty())? != Some(true)
                {
                    result.insert(piece);
                }
            }
            Ok(result.into_iter().collect())
        })
    }
}

/// Replaces each floor that mentions a `doomed` variable by a new local and its two bounds.
pub(crate) fn open_floors(
    constraints: &[Constraint],
    doomed: &impl Fn(&Var) -> bool,
) -> Vec<Constraint> {
    let (mut floors, mut first_free) = (Vec::new(), 0);
    for constraint in constraints {
        constraint.expr.for_each_var(&mut |var| match var {
            Var::Local(index) => first_free = first_free.max(index + 1),
            Var::Floor(_) if var.mentions(doomed) && !floors.contains(var) => {
                floors.push(var.clone());
            }
            _ => {}
        });
    }
    let local_for = |var: &Var| {
        let index = floors.iter().position(|floor| floor == var)?;
        Some(Linear::var(Var::Local(first_free + index)))
    };
    let definitions: Vec<_> = floors.iter().flat_map(Constraint::defining).collect();
    constraints.iter().chain(&definitions).map(|c| c.substitute(&local_for)).collect()
}

fn locals(expr: &Linear) -> impl Iterator<Item = &(Var, Int)> {
    expr.terms().iter().filter(|(var, _)| var.is_local())
}

fn has_local(expr: &Linear) -> bool {
    locals(expr).next().is_some()
}

/// Pushes systems whose union has the same projection, each a step closer to having no locals.
fn eliminate_one(constraints: Vec<Constraint>, pending: &mut Vec<Vec<Constraint>>) -> Result<()> {
    if let Some((var, value)) = solve_equality(&constraints) {
        let value_of = |other: &Var| (*other == var).then(|| value.clone());
        pending.push(constraints.iter().map(|c| c.substitute(&value_of)).collect());
        return Ok(());
    }
    let mut candidates: Vec<&Var> =
        constraints.iter().flat_map(|c| locals(&c.expr)).map(|(var, _)| var).collect();
    candidates.sort();
    candidates.dedup();
    let bounds = candidates.iter().map(|var| Bounds::of(var, &constraints));
    let bounds = bounds.min_by_key(Bounds::cost).expect("a local remains");
    if bounds.hardest_pair() == Pair::Entangled {
        let mut solver = Solver::new(&constraints);
        if !solver.is_feasible()? {
            return Ok(());
        }
        let (_, splinters, _, _) = bounds.cost();
        let narrowest = narrowest_slab(&candidates, &constraints, &mut solver)?;
        let planes = narrowest.as_ref().map_or(usize::MAX, |(_, count)| *count);
        if splinters.min(planes) > FEW_PLANES
            && let Some(regions) = attempt(CUTTING_EFFORT, || by_cuts(&candidates, &constraints))?
        {
            pending.extend(regions);
            return Ok(());
        }
        if let Some((lowest, count)) = narrowest.filter(|_| planes <= splinters.saturating_add(1)) {
            return push_planes(&lowest, count, &constraints, pending);
        }
        for (expr, count) in bounds.splinters() {
            push_planes(expr, count, &constraints, pending)?;
        }
    }
    pending.push(bounds.shadow(&constraints)?);
    Ok(())
}

/// The local, or the sum that two constraints bound, that has the fewest values: less its least
/// value, and with the number of those values.
fn narrowest_slab(
    locals: &[&Var],
    system: &[Constraint],
    solver: &mut Solver,
) -> Result<Option<(Linear, usize)>> {
    let slabs = system.array_windows().map(|[a, b]| (&a.expr, &b.expr));
    let slabs = slabs.filter(|(a, b)| has_local(a) && a.compare_direction(b).is_eq());
    let mut ranges: Vec<_> =
        slabs.map(|(a, b)| (a.clone(), (&a.constant + &b.constant + 1).to_count())).collect();
    for local in locals.iter().map(|&var| Linear::var(var.clone())) {
        if let (Some(least), Some(greatest)) = (solver.minimum(&local)?, solver.maximum(&local)?) {
            ranges.push((local - least.clone(), (greatest - least + 1).to_count()));
        }
    }
    Ok(ranges.into_iter().min_by_key(|(_, count)| *count))
}

/// Pushes the system once for each value of `expr` in `0..count`.
fn push_planes(
    expr: &Linear,
    count: usize,
    system: &[Constraint],
    out: &mut Vec<Vec<Constraint>>,
) -> Result<()> {
    spend_on_rows(count.saturating_mul(system.len()))?;
    for distance in 0..count as i64 {
        let plane = Constraint::zero(expr.clone() - distance);
        out.push(system.iter().cloned().chain([plane]).collect());
    }
    Ok(())
}

/// The regions in which the locals have a lexicographic minimum, finite or not.
fn by_cuts(locals: &[&Var], system: &[Constraint]) -> Result<Vec<Vec<Constraint>>> {
    let unknowns: Vec<_> = locals.iter().map(|&var| var.clone()).collect();
    let optima = Program::new(&unknowns, system, true)?.solve()?;
    Ok(optima.into_iter().map(|optimum| optimum.region).collect())
}

/// A substitution that removes a local by an equality, or is a step of Euclid's algorithm on the
/// coefficients of its locals.
pub(crate) fn solve_equality(constraints: &[Constraint]) -> Option<(Var, Linear)> {
    let equalities = constraints.iter().filter(|c| c.is_equality).map(|c| &c.expr);
    let terms = equalities.flat_map(|expr| locals(expr).map(move |term| (expr, term)));
    let (expr, (var, pivot)) = terms.min_by_key(|(_, (_, factor))| factor.abs())?;
    if pivot.is_unit() || locals(expr).count() == 1 {
        return Some((var.clone(), expr.bound_on(var)));
    }
    Some((var.clone(), euclid_step(expr, var, Var::is_local)))
}

/// What to put for `var` so that the coefficients of the `others` in `expr` become remainders
/// modulo its own. The change is unimodular, so no point is gained or lost.
pub(super) fn euclid_step(expr: &Linear, var: &Var, others: impl Fn(&Var) -> bool) -> Linear {
    let pivot = expr.coefficient(var).expect("the variable is in the expression");
    let step = expr.map_terms(|other, factor| match other {
        _ if other == var => Int::ONE,
        _ if others(other) => factor.round_div(&pivot.abs()).negated_if(pivot.is_positive()),
        _ => Int::ZERO,
    });
    step.with_constant(Int::ZERO)
}

/// What it takes to say that an integer lies between a lower and an upper bound.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Pair {
    Rational,
    RoundUpper,
    RoundLower,
    Entangled,
}

/// `expr >= 0`, where `factor` is the size of the coefficient of the variable.
struct Bound<'a> {
    expr: &'a Linear,
    factor: Int,
}

struct Bounds<'a> {
    var: &'a Var,
    lower: Vec<Bound<'a>>,
    upper: Vec<Bound<'a>>,
}

impl<'a> Bounds<'a> {
    fn of(var: &'a Var, constraints: &'a [Constraint]) -> Self {
        let mut bounds = Self { var, lower: Vec::new(), upper: Vec::new() };
        for Constraint { expr, .. } in constraints {
            let Some(factor) = expr.coefficient(var) else { continue };
            let side = if factor.is_positive() { &mut bounds.lower } else { &mut bounds.upper };
            side.push(Bound { expr, factor: factor.abs() });
        }
        bounds
    }

    fn pairs(&self) -> impl Iterator<Item = (&Bound<'a>, &Bound<'a>)> {
        self.lower.iter().flat_map(|lower| self.upper.iter().map(move |upper| (lower, upper)))
    }

    fn classify(lower: &Bound, upper: &Bound) -> Pair {
        let is_wide_slab = || {
            lower.expr.compare_direction(upper.expr).is_eq()
                && &lower.expr.constant + &upper.expr.constant >= &lower.factor - 1
        };
        if lower.factor.is_unit() || upper.factor.is_unit() || is_wide_slab() {
            Pair::Rational
        } else if locals(upper.expr).count() == 1 {
            Pair::RoundUpper
        } else if locals(lower.expr).count() == 1 {
            Pair::RoundLower
        } else {
            Pair::Entangled
        }
    }

    fn hardest_pair(&self) -> Pair {
        let kinds = self.pairs().map(|(lower, upper)| Self::classify(lower, upper));
        kinds.max().unwrap_or(Pair::Rational)
    }

    fn cost(&self) -> (bool, usize, bool, usize) {
        let hardest = self.hardest_pair();
        let is_entangled = hardest == Pair::Entangled;
        let counts = self.splinters().filter(|_| is_entangled).map(|(_, count)| count);
        let splinters = counts.fold(0, usize::saturating_add);
        (is_entangled, splinters, hardest != Pair::Rational, self.lower.len() * self.upper.len())
    }

    /// The system without the variable: exact unless a pair is entangled, and then a subset.
    fn shadow(&self, constraints: &[Constraint]) -> Result<Vec<Constraint>> {
        spend_on_rows(self.lower.len() * self.upper.len())?;
        let others = constraints.iter().filter(|c| c.expr.coefficient(self.var).is_none());
        let pairs = self.pairs().map(|(lower, upper)| self.combine(lower, upper));
        let shadow: Vec<_> = others.cloned().chain(pairs.map(Constraint::non_negative)).collect();
        if shadow.len() <= constraints.len() {
            return Ok(shadow);
        }
        // Most pairs are redundant, and left alone they would square at every step.
        Solver::default().irredundant(shadow)
    }

    fn combine(&self, lower: &Bound, upper: &Bound) -> Linear {
        let at = |bound: &Bound, other: &Bound| {
            other.expr.substitute(&|var| (var == self.var).then(|| bound.expr.bound_on(var)))
        };
        match Self::classify(lower, upper) {
            Pair::Rational => lower.expr.cancel(self.var, upper.expr),
            Pair::RoundUpper => at(upper, lower),
            Pair::RoundLower => at(lower, upper),
            Pair::Entangled => {
                lower.expr.cancel(self.var, upper.expr) - dark_margin(&lower.factor, &upper.factor)
            }
        }
    }

    /// For each lower bound, how many planes next to it may hold points that the shadow misses.
    fn splinters(&self) -> impl Iterator<Item = (&Linear, usize)> {
        self.lower.iter().filter_map(|lower| {
            let is_entangled = |upper: &&Bound| Self::classify(lower, upper) == Pair::Entangled;
            let largest =
                self.upper.iter().filter(is_entangled).map(|upper| &upper.factor).max()?;
            Some((lower.expr, splinter_count(&lower.factor, largest)))
        })
    }
}
