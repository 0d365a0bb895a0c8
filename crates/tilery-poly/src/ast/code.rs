//! Code whose bounds, guards and arguments are still affine, so that they can be moved.

use super::bounds::End;
use super::stride::Stride;
use crate::Id;
use crate::formula::Constraint;
use crate::int::Int;
use crate::linear::{Linear, Var};

/// Code that runs if all the tests of its guard pass.
pub(super) struct Item {
    pub guard: Vec<Test>,
    pub code: Code,
}

#[derive(Clone, PartialEq)]
pub(super) enum Test {
    Holds(Constraint),
    /// All the constraints of some case hold.
    Any(Vec<Vec<Constraint>>),
}

pub(super) enum Code {
    Loop(Box<Loop>),
    Mark(Id, Vec<Item>),
    /// Code that may rely on more facts. Its guards stay inside: they may use new parameters.
    Assume(Vec<Constraint>, Vec<Item>),
    Call(Id, Vec<Linear>),
}

pub(super) struct Loop {
    pub depth: usize,
    pub lower: End,
    pub upper: End,
    pub stride: Stride,
    pub coincident: bool,
    pub body: Vec<Item>,
}

/// How an expression is used.
#[derive(Clone, Copy, PartialEq)]
enum Use {
    Value,
    /// Only its sign matters, so it may be scaled.
    Sign,
}

impl Test {
    pub fn as_constraint(&self) -> Option<&Constraint> {
        if let Self::Holds(constraint) = self { Some(constraint) } else { None }
    }

    fn constraints(&mut self) -> Vec<&mut Constraint> {
        match self {
            Self::Holds(constraint) => vec![constraint],
            Self::Any(cases) => cases.iter_mut().flatten().collect(),
        }
    }

    fn mentions(&self, var: &Var) -> bool {
        let mentions = |constraint: &Constraint| constraint.expr.mentions(&|other| other == var);
        match self {
            Self::Holds(constraint) => mentions(constraint),
            Self::Any(cases) => cases.iter().flatten().any(mentions),
        }
    }
}

impl Item {
    pub fn unguarded(code: Code) -> Self {
        Self { guard: Vec::new(), code }
    }

    /// `None` if there is nothing to mark.
    pub fn marked(mark: &Id, mut body: Vec<Item>) -> Option<Self> {
        let guard = take_common(&mut body, |_| true);
        (!body.is_empty()).then(|| Self { guard, code: Code::Mark(mark.clone(), body) })
    }
}

/// Removes the tests that all the items have and that `wanted` accepts.
fn take_common(items: &mut [Item], wanted: impl Fn(&Test) -> bool) -> Vec<Test> {
    let is_common = |test: &&Test| wanted(test) && items.iter().all(|own| own.guard.contains(test));
    let first = items.iter().take(1).flat_map(|item| &item.guard);
    let common: Vec<_> = first.filter(is_common).cloned().collect();
    items.iter_mut().for_each(|item| item.guard.retain(|test| !common.contains(test)));
    common
}

impl Loop {
    /// Completes a loop whose ends are constraints, and whose iterator counts the steps of its
    /// stride. Tests that the whole body shares move out of it or into its ends, and the ends
    /// become values. `None` if the body is empty.
    pub fn finish(mut self) -> Option<Item> {
        let iterator = Var::In(self.depth);
        let guard = take_common(&mut self.body, |test| !test.mentions(&iterator));
        let is_bound = |test: &Test| {
            test.as_constraint().is_some_and(|Constraint { expr, is_equality }| {
                !is_equality && !expr.floors_mention(&|var| *var == iterator)
            })
        };
        for test in take_common(&mut self.body, is_bound) {
            let bound = test.as_constraint().expect("a bound is one constraint").expr.clone();
            let is_lower = bound.coefficient(&iterator).is_some_and(Int::is_positive);
            let end = if is_lower { &mut self.lower } else { &mut self.upper };
            end.shared.retain(|old| !(old.is_parallel_to(&bound) && old.constant > bound.constant));
            end.shared.push(bound);
        }
        self.lower.bounds().for_each(|bound| *bound = bound.bound_on(&iterator));
        if !self.stride.step.is_unit() && self.is_step_everywhere() {
            self.take_steps();
        } else {
            self.stride = Stride::dense();
        }
        self.upper.bounds().for_each(|bound| *bound = bound.bound_on(&iterator));
        (!self.body.is_empty()).then(|| Item { guard, code: Code::Loop(Box::new(self)) })
    }

    /// Whether the body needs only multiples of the step, and so no division to recover the count.
    fn is_step_everywhere(&mut self) -> bool {
        let (iterator, step) = (Var::In(self.depth), &self.stride.step);
        let mut is_multiple = step.to_i64().is_ok();
        visit(&mut self.body, &mut |expr, usage| {
            let is_scaled = expr.coefficient(&iterator).is_none_or(|own| own.is_multiple_of(step));
            is_multiple &=
                (is_scaled || usage == Use::Sign) && !expr.floors_mention(&|var| *var == iterator);
        });
        is_multiple
    }

    /// Makes the iterator run through the schedule's own values.
    fn take_steps(&mut self) {
        let (iterator, Stride { step, offset }) = (Var::In(self.depth), &self.stride);
        let steps = Linear::var(iterator.clone()) - offset;
        let mut rewrite = |expr: &mut Linear, _| {
            if let Some(factor) = expr.coefficient(&iterator) {
                let common = factor.gcd(step);
                let rest = expr.without(&iterator) * &step.floor_div(&common);
                *expr = rest.add_scaled(&factor.floor_div(&common), &steps);
            }
        };
        visit(&mut self.body, &mut rewrite);
        self.upper.bounds().for_each(|bound| rewrite(bound, Use::Sign));
        self.lower.bounds().for_each(|first| *first = offset.clone().add_scaled(step, first));
    }
}

fn visit(items: &mut [Item], action: &mut impl FnMut(&mut Linear, Use)) {
    for Item { guard, code } in items {
        for constraint in guard.iter_mut().flat_map(Test::constraints) {
            action(&mut constraint.expr, Use::Sign);
        }
        match code {
            Code::Loop(inner) => {
                let ends = inner.lower.bounds().chain(inner.upper.bounds());
                ends.chain([&mut inner.stride.offset]).for_each(|end| action(end, Use::Value));
                visit(&mut inner.body, action);
            }
            Code::Mark(_, body) => visit(body, action),
            Code::Assume(facts, body) => {
                facts.iter_mut().for_each(|fact| action(&mut fact.expr, Use::Sign));
                visit(body, action);
            }
            Code::Call(_, arguments) => arguments.iter_mut().for_each(|a| action(a, Use::Value)),
        }
    }
}
