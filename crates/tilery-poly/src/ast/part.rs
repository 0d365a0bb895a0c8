//! The instances that some stretch of the code has to run, one convex piece at a time.
//!
//! Coordinates start as unknowns, and are solved for as the loops fix them. A floor of an unknown
//! becomes an unknown too, so what is left open is always a plain polyhedron.

use std::rc::Rc;

use super::context::{Context, constant_sum};
use super::shadow::Shadow;
use crate::budget::{attempt, spend_on_rows};
use crate::formula::{Conjunction, Constraint, Formula, solve_equality, tidy};
use crate::int::Int;
use crate::linear::{Linear, Var};
use crate::{Result, Tuple};

/// The operations allowed for one simplification of a statement's domain.
const TIDYING_EFFORT: u64 = 200_000;

/// Parts of one statement may overlap. An instance that several hold still runs once.
#[derive(Clone)]
pub(super) struct Part {
    pub statement: Tuple,
    /// The coordinates. Under a schedule map, the dimensions of the date follow them.
    pub arguments: Vec<Linear>,
    /// Over parameters, iterators and the unknowns, which are `Local`. No equality has an unknown.
    pub constraints: Vec<Constraint>,
    /// The value of the current schedule dimension, in terms of its iterator.
    pub date: Linear,
    /// Bounds on the current iterator, once they are cast.
    pub shadow: Rc<Shadow>,
    /// How many unknowns have been named.
    unknowns: usize,
}

impl Part {
    pub fn everything(statement: &Tuple, rank: usize) -> Self {
        Self {
            statement: statement.clone(),
            arguments: (0..rank).map(|at| Linear::var(Var::Local(at))).collect(),
            constraints: Vec::new(),
            date: Linear::constant(Int::ZERO),
            shadow: Rc::default(),
            unknowns: rank,
        }
    }

    /// The parts of a formula over `Out(0..rank)` that have a point in the context.
    pub fn all_of(
        statement: &Tuple,
        rank: usize,
        instances: &Formula,
        context: &Context,
    ) -> Result<Vec<Self>> {
        let merged = match instances.pieces.len() {
            0 | 1 => None,
            _ => attempt(TIDYING_EFFORT, || instances.coalesce())?,
        };
        let parts = Self::everything(statement, rank)
            .within(merged.as_ref().unwrap_or(instances), context)?;
        change_each(
            parts,
            |part| if part.unknowns > rank { part.flattened() } else { Ok(Some(part)) },
        )
    }

    /// Uses up the equalities that the constraints only imply, as those on floors often do.
    fn flattened(self) -> Result<Option<Self>> {
        let hull =
            attempt(TIDYING_EFFORT, || Formula::all(self.constraints.clone()).affine_hull())?;
        let equalities =
            hull.into_iter().flat_map(|hull| hull.pieces).flat_map(Conjunction::into_constraints);
        self.and(equalities.filter(|equality| has_unknown(&equality.expr)))
    }

    /// The instances that satisfy a formula over their coordinates, which are `Out`.
    pub fn within(&self, formula: &Formula, context: &Context) -> Result<Vec<Self>> {
        let mut parts = Vec::new();
        for piece in &formula.pieces {
            let more = piece.constraints().iter().map(|c| c.with_expr(self.at_arguments(&c.expr)));
            parts.extend(self.narrowed(more, context)?);
        }
        Ok(parts)
    }

    /// The instances that satisfy more constraints, if there are any in the context.
    pub fn narrowed(
        &self,
        more: impl IntoIterator<Item = Constraint>,
        context: &Context,
    ) -> Result<Option<Self>> {
        self.clone().and(more)?.map_or(Ok(None), |part| part.pruned(context))
    }

    pub fn pruned(self, context: &Context) -> Result<Option<Self>> {
        Ok(context.admits(&self.constraints)?.then_some(self))
    }

    /// An expression over the coordinates, `In` or `Out`, rewritten over the part's variables.
    pub fn at_arguments(&self, value: &Linear) -> Linear {
        value.substitute(&|var| match var {
            Var::In(position) | Var::Out(position) => Some(self.arguments[*position].clone()),
            _ => None,
        })
    }

    /// Runs each instance in the iteration where the next iterator equals `value`.
    pub fn placed(mut self, value: &Linear, context: &Context) -> Result<Option<Self>> {
        self.date = Linear::var(context.iterator());
        let mut placement = [Constraint::equate(context.iterator(), value)];
        if value.floors().next().is_some() {
            context.facts().for_each(|fact| _ = cancel_exact_floor(fact, &mut placement));
        }
        self.and(placement)
    }

    /// The instances of `statement` that a relation gives for these ones. Its inputs are replaced
    /// by `inputs`.
    pub fn related(
        &self,
        inputs: &[Linear],
        statement: &Tuple,
        relation: &Conjunction,
        context: &Context,
    ) -> Result<Option<Self>> {
        let unknowns = self.unknowns + statement.rank();
        let outputs: Vec<_> =
            (self.unknowns..unknowns).map(|at| Linear::var(Var::Local(at))).collect();
        let value_of = |var: &Var| match *var {
            Var::In(position) => Some(inputs[position].clone()),
            Var::Out(position) => Some(outputs[position].clone()),
            _ => None,
        };
        let more: Vec<_> = relation.constraints().iter().map(|c| c.substitute(&value_of)).collect();
        let statement = statement.clone();
        Self { statement, arguments: outputs, unknowns, ..self.clone() }.narrowed(more, context)
    }

    /// `None` if the constraints plainly contradict each other.
    pub fn and(mut self, more: impl IntoIterator<Item = Constraint>) -> Result<Option<Self>> {
        let mut opened = Vec::new();
        for constraint in more {
            let expr = self.open_floors(&constraint.expr, &mut opened);
            self.constraints.push(Constraint { expr, ..constraint });
        }
        self.solved()
    }

    pub fn replaced(mut self, var: &Var, value: &Linear) -> Result<Option<Self>> {
        self.substitute(var, value);
        self.solved()
    }

    /// The same part over unknowns that `other` does not have.
    pub fn apart_from(&self, other: &Self) -> Self {
        let mut part = self.clone();
        part.substitute_all(&|var| match var {
            Var::Local(at) => Some(Linear::var(Var::Local(at + other.unknowns))),
            _ => None,
        });
        Self { unknowns: self.unknowns + other.unknowns, ..part }
    }

    /// Solves for the unknowns that the enclosing loops leave one value, as `u` in
    /// `c <= 3u <= c + 1`. What remains of their bounds can then be tested at once.
    pub fn pinned(mut self, context: &Context) -> Result<Option<Self>> {
        while let Some((unknown, value)) = self.only_value(context)? {
            let Some(part) = self.replaced(&unknown, &value)? else { return Ok(None) };
            self = part;
        }
        Ok(Some(self))
    }

    fn only_value(&self, context: &Context) -> Result<Option<(Var, Linear)>> {
        let rounded = self.constraints.iter().filter_map(|constraint| {
            let mut unknowns = constraint.expr.terms().iter().filter(|(var, _)| var.is_local());
            let (unknown, factor) = unknowns.next().filter(|(_, factor)| !factor.is_unit())?;
            unknowns.next().is_none().then_some((unknown, factor.is_positive(), &constraint.expr))
        });
        for (unknown, _, bound) in rounded.clone().filter(|(_, is_lower, _)| *is_lower) {
            if rounded.clone().any(|(other, is_lower, _)| other == unknown && !is_lower) {
                let step = bound.coefficient(unknown).expect("it was found there").clone();
                let beyond = Constraint::non_negative(bound.clone() - step);
                if context.excludes(&[&self.constraints[..], &[beyond]].concat())? {
                    return Ok(Some((unknown.clone(), bound.bound_on(unknown))));
                }
            }
        }
        Ok(None)
    }

    /// `expr` with an unknown for each floor of an unknown. `opened` lists those named so far.
    fn open_floors(&mut self, expr: &Linear, opened: &mut Vec<(Var, Linear)>) -> Linear {
        let mut plain = expr.clone();
        for (var, floor, factor) in expr.floors().filter(|(var, ..)| var.mentions(&Var::is_local)) {
            if !opened.iter().any(|(known, _)| known == var) {
                let dividend = self.open_floors(&floor.dividend, opened);
                let unknown = Linear::var(Var::Local(self.unknowns));
                self.unknowns += 1;
                let remainder = dividend.add_scaled(&-&floor.divisor, &unknown);
                self.constraints.push(Constraint::non_negative(remainder.clone()));
                self.constraints.push(Constraint::negative(remainder - floor.divisor.clone()));
                opened.push((var.clone(), unknown));
            }
            let (_, unknown) = opened.iter().find(|(known, _)| known == var).expect("just opened");
            plain = plain.without(var).add_scaled(factor, unknown);
        }
        plain
    }

    /// Uses up the equalities that have an unknown.
    fn solved(mut self) -> Result<Option<Self>> {
        loop {
            spend_on_rows(self.constraints.len())?;
            while let Some((unknown, value)) = solve_equality(&self.constraints) {
                spend_on_rows(self.constraints.len())?;
                self.substitute(&unknown, &value);
            }
            let Ok(tidied) = tidy(std::mem::take(&mut self.constraints)) else { return Ok(None) };
            self.constraints = tidied;
            if self.cancel_exact_floors() {
                continue;
            }
            if !self.constraints.iter().any(|c| c.is_equality && has_unknown(&c.expr)) {
                let Some(equality) = hidden_equality(&self.constraints) else {
                    return Ok(Some(self));
                };
                self.constraints.push(equality);
            }
        }
    }

    /// Says whether anything changed.
    fn cancel_exact_floors(&mut self) -> bool {
        (0..self.constraints.len()).any(|at| {
            let (before, [fact, after @ ..]) = self.constraints.split_at_mut(at) else {
                return false;
            };
            cancel_exact_floor(fact, before) | cancel_exact_floor(fact, after)
        })
    }

    fn substitute(&mut self, var: &Var, value: &Linear) {
        self.substitute_all(&|other| (other == var).then(|| value.clone()));
    }

    fn substitute_all(&mut self, value_of: &impl Fn(&Var) -> Option<Linear>) {
        let constraints = self.constraints.iter_mut().map(|constraint| &mut constraint.expr);
        for expr in constraints.chain(&mut self.arguments).chain([&mut self.date]) {
            if let Some(changed) = expr.substituted(value_of) {
                *expr = changed;
            }
        }
    }
}

pub(super) fn has_unknown(expr: &Linear) -> bool {
    expr.terms().iter().any(|(var, _)| var.is_local())
}

/// If `fact` says that a division is exact, multiplies its floor out of the constraints: given
/// `c = 3*floor(c/3)`, `2*floor(c/3) <= n` is `2c <= 3n`. Says whether any had it.
fn cancel_exact_floor(fact: &Constraint, constraints: &mut [Constraint]) -> bool {
    let Some((multiple, _)) = fact.as_divisibility() else { return false };
    let mut floors = fact.expr.floors().map(|(var, ..)| var);
    let floor = floors.find(|var| multiple.coefficient(var).is_none()).expect("it tests a floor");
    let users = constraints.iter_mut().filter(|user| user.expr.coefficient(floor).is_some());
    users.map(|user| user.expr = user.expr.cancel(floor, &fact.expr)).count() > 0
}

/// An equality on an unknown that two slabs imply. From `0 <= c < 32` and
/// `0 <= c + 32u - 32t < 32`, the difference `32u - 32t` can only be zero.
fn hidden_equality(constraints: &[Constraint]) -> Option<Constraint> {
    let slabs: Vec<_> = constraints
        .windows(2)
        .filter_map(|pair| Some((&pair[0].expr, constant_sum(&pair[0].expr, &pair[1].expr)?)))
        .collect();
    let is_coarse = |expr: &Linear| expr.terms().iter().any(|(_, factor)| !factor.is_unit());
    for (first, width) in slabs.iter().filter(|(expr, _)| is_coarse(expr) && has_unknown(expr)) {
        for (second, other_width) in slabs.iter().filter(|(second, _)| second != first) {
            let flipped = -(*second).clone() + other_width.clone();
            for sum in [(*first).clone() + *second, flipped + *first] {
                // The sum lies between zero and the sum of the widths, in steps of its content.
                let step = sum.content();
                if has_unknown(&sum) && !step.is_unit() {
                    let least = sum.constant.modulo(&step);
                    if &least + &step > width + other_width {
                        return Some(Constraint::zero(sum - least));
                    }
                }
            }
        }
    }
    None
}

/// The parts that are left after a change to each.
pub(super) fn change_each(
    parts: impl IntoIterator<Item = Part>,
    change: impl FnMut(Part) -> Result<Option<Part>>,
) -> Result<Vec<Part>> {
    parts.into_iter().map(change).filter_map(Result::transpose).collect()
}

/// The instances of the parts that lie in any of the regions.
pub(super) fn restrict<'a>(
    parts: impl IntoIterator<Item = &'a Part> + Clone,
    regions: impl IntoIterator<Item = &'a [Constraint]>,
    context: &Context,
) -> Result<Vec<Part>> {
    let mut inside = Vec::new();
    for region in regions {
        for part in parts.clone() {
            inside.extend(part.narrowed(region.iter().cloned(), context)?);
        }
    }
    Ok(inside)
}
