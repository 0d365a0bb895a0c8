//! Decides conditions on sizes and loop indices, and keeps the guards that the answers rest on.
//!
//! An answer must hold in every iteration of the enclosing loops. So a condition is reduced to its
//! worst case by putting each loop's first or last index in it, innermost loop first. Inside
//! `for t in range(p0)`, the condition `p1 - t - 1 >= 0` becomes `p1 - p0 >= 0`. If that is true
//! of this call's parameters, it is the guard.

use std::cell::Cell;
use std::collections::BTreeMap;

use cranelift_entity::PrimaryMap;
use indexmap::IndexSet;
use tilery_program::{Condition, ExprId, Index, LoopId, ParamId, Term, Var};

use super::{Result, Tracer};

#[derive(Default)]
pub(super) struct Facts {
    /// What each parameter is in this call.
    pub values: PrimaryMap<ParamId, i64>,
    /// The loops around the code being traced, outermost first.
    pub loops: Vec<Span>,
    /// The indices that are computed during the run, each with its least and greatest value.
    pub bound: BTreeMap<LoopId, Span>,
    /// How many reasons there are why the run may not reach the code being traced.
    pub doubts: usize,
    /// How many of the loops around it may end before their last index.
    pub may_stop_short: usize,
    /// Whether the current statement asked for an example of an index that the data decide.
    pub guessed: Cell<bool>,
    /// Conditions on parameters.
    pub guards: IndexSet<Condition<Var>>,
    /// Booleans that load nothing and must be true.
    pub tests: IndexSet<ExprId>,
}

/// The first and last index of a loop.
#[derive(Clone)]
pub(super) struct Span {
    pub id: LoopId,
    pub first: Index,
    pub last: Index,
}

pub(super) struct SavedFacts {
    loops: Vec<Span>,
    guards: usize,
    tests: usize,
    doubts: usize,
}

impl Facts {
    pub fn save(&self) -> SavedFacts {
        let (guards, tests) = (self.guards.len(), self.tests.len());
        SavedFacts { loops: self.loops.clone(), guards, tests, doubts: self.doubts }
    }

    pub fn restore(&mut self, saved: &SavedFacts) {
        self.loops.clone_from(&saved.loops);
        self.guards.truncate(saved.guards);
        self.tests.truncate(saved.tests);
        self.doubts = saved.doubts;
    }

    pub fn is_unsure(&self) -> bool {
        self.doubts > 0
    }

    /// The innermost loop or bound index that `index` depends on.
    pub fn innermost(&self, index: &Index) -> Option<LoopId> {
        let inner = |(term, _): &(Term<Var>, i64)| match term {
            Term::Var(Var::Loop(id)) => Some(*id),
            Term::Var(_) => None,
            Term::Floor(dividend, _) => self.innermost(dividend),
        };
        index.terms().iter().filter_map(inner).max()
    }

    /// Its ends only mention earlier ids.
    fn span(&self, id: LoopId) -> Option<&Span> {
        self.loops.iter().find(|span| span.id == id).or_else(|| self.bound.get(&id))
    }

    /// Whether `index` mentions one that is computed during the run.
    pub fn is_bound(&self, index: &Index) -> bool {
        index.mentions(&|var| matches!(var, Var::Loop(id) if self.bound.contains_key(id)))
    }

    /// Its value in this call, if it depends on no loop.
    pub fn value(&self, index: &Index) -> Option<i64> {
        let fixed = !index.mentions(&|var| !matches!(var, Var::Param(_)));
        fixed.then(|| self.value_at(index, &[]))?
    }

    /// Its value in the first iteration, for messages.
    pub fn example(&self, index: &Index) -> i64 {
        let Some(span) = self.innermost(index).and_then(|id| self.span(id)) else {
            return self.value(index).unwrap_or_default();
        };
        self.guessed.set(self.guessed.get() || self.bound.contains_key(&span.id));
        self.example(&replace(index, span.id, &span.first))
    }

    fn value_at(&self, index: &Index, point: &[(LoopId, i64)]) -> Option<i64> {
        index.evaluate(&|var| match var {
            Var::Param(param) => self.values[*param],
            _ => point.iter().find(|(id, _)| Var::Loop(*id) == *var).map_or(0, |&(_, at)| at),
        })
    }

    /// Whether `condition` is shown to hold in every iteration. If so, it is guarded.
    pub fn holds(&mut self, condition: Condition<Var>) -> bool {
        let needed = match condition {
            Condition::NonNegative(index) => vec![self.least(index).at_least(0)],
            Condition::Zero(index) if self.innermost(&index).is_none() => vec![index.equals(0)],
            Condition::Zero(index) => {
                vec![self.least(-index.clone()).at_least(0), self.least(index).at_least(0)]
            }
        };
        let true_now = |condition: &Condition<Var>| match condition {
            Condition::Zero(index) => self.value(index) == Some(0),
            Condition::NonNegative(index) => self.value(index).is_some_and(|value| value >= 0),
        };
        let holds = needed.iter().all(true_now);
        if holds {
            self.guards.extend(needed.into_iter().filter(|c| c.affine().as_constant().is_none()));
        }
        holds
    }

    /// An upper bound over all iterations and runs.
    pub fn greatest(&self, index: &Index) -> Index {
        -self.least(-index.clone())
    }

    /// A lower bound over all iterations.
    fn least(&self, mut index: Index) -> Index {
        while let Some(span) = self.innermost(&index).and_then(|id| self.span(id)) {
            index = match trend(&index, span.id) {
                Trend { falls: false, .. } => replace(&index, span.id, &span.first),
                Trend { rises: false, .. } => replace(&index, span.id, &span.last),
                _ => return self.least_without_floor(&index, span.id),
            };
        }
        index
    }

    /// Bounds an index that goes up and down, as `t % 3` does, by trading one of its quotients
    /// for the inequalities `d - (k - 1) <= k * floor(d / k) <= d`.
    fn least_without_floor(&self, index: &Index, id: LoopId) -> Index {
        let floor = index.terms().iter().find_map(|(term, factor)| match term {
            Term::Floor(dividend, k) if mentions(dividend, id) => Some((&**dividend, *k, *factor)),
            _ => None,
        });
        let (dividend, k, factor) = floor.expect("a linear index only rises or only falls");
        let rest = index.clone() - dividend.floor_div(k) * factor;
        let scaled = rest * k + dividend.clone() * factor - factor.max(0) * (k - 1);
        (self.least(scaled) + (k - 1)).floor_div(k)
    }

    /// The value of `shown` in an iteration where `index` is negative, if one is found.
    pub fn counterexample(&self, index: &Index, shown: &Index) -> Option<i64> {
        let counted = |span: &Span| !self.is_bound(&span.first) && !self.is_bound(&span.last);
        let may_not_come = self.is_unsure() || self.may_stop_short > 0;
        if may_not_come || self.is_bound(index) || !self.loops.iter().all(counted) {
            return None;
        }
        let (mut worst, mut ends) = (index.clone(), Vec::new());
        for span in self.loops.iter().rev() {
            let end = if trend(&worst, span.id).falls { &span.last } else { &span.first };
            worst = replace(&worst, span.id, end);
            ends.push(end);
        }
        let mut point = Vec::new();
        for (span, end) in self.loops.iter().zip(ends.into_iter().rev()) {
            if self.value_at(&span.first, &point)? > self.value_at(&span.last, &point)? {
                return None;
            }
            point.push((span.id, self.value_at(end, &point)?));
        }
        (self.value_at(index, &point)? < 0).then(|| self.value_at(shown, &point))?
    }

    /// Leaves out the iterations of an enclosing loop in which `count` is zero, where that just
    /// moves one of its ends.
    pub fn assume_positive(&mut self, count: &Index) {
        let Some(id) = self.innermost(count) else { return };
        let Some(at) = self.loops.iter().position(|span| span.id == id) else { return };
        let (t, slack) = (Index::var(Var::Loop(id)), count.clone() - 1);
        let (first, last) = (t.clone() - &slack, t + &slack);
        if !mentions(&first, id) && self.holds(first.at_least(&self.loops[at].first)) {
            self.loops[at].first = first;
        } else if !mentions(&last, id) && self.holds(last.at_most(&self.loops[at].last)) {
            self.loops[at].last = last;
        }
    }
}

pub(super) fn mentions(index: &Index, id: LoopId) -> bool {
    index.mentions(&|var| *var == Var::Loop(id))
}

/// The substitution that puts `value` in place of a loop's index.
pub(super) fn setting(id: LoopId, value: &Index) -> impl Fn(&Var) -> Index {
    move |var| if *var == Var::Loop(id) { value.clone() } else { Index::var(*var) }
}

fn replace(index: &Index, id: LoopId, value: &Index) -> Index {
    index.substitute(&setting(id, value))
}

/// Which ways an index may move as a loop advances.
#[derive(Default)]
struct Trend {
    rises: bool,
    falls: bool,
}

fn trend(index: &Index, id: LoopId) -> Trend {
    index.terms().iter().fold(Trend::default(), |sum, (term, factor)| {
        let Trend { rises, falls } = match term {
            Term::Var(var) => Trend { rises: *var == Var::Loop(id), falls: false },
            Term::Floor(dividend, _) => trend(dividend, id),
        };
        let (rises, falls) = if *factor > 0 { (rises, falls) } else { (falls, rises) };
        Trend { rises: sum.rises || rises, falls: sum.falls || falls }
    })
}

impl Tracer<'_> {
    /// Whether `condition` holds, if all iterations agree. `what` names it in the refusal.
    pub(super) fn decide(&mut self, condition: Condition<Var>, what: &str) -> Result<bool> {
        let index = condition.affine().clone();
        let is_equality = matches!(condition, Condition::Zero(_));
        if self.facts.holds(condition) {
            Ok(true)
        } else if self.facts.holds(index.below(0))
            || is_equality && self.facts.holds(index.at_least(1))
        {
            Ok(false)
        } else {
            Err(self.varies(&index, what))
        }
    }

    /// `index`, or `floor` if that is larger.
    pub(super) fn at_least(&mut self, index: Index, floor: Index, what: &str) -> Result<Index> {
        if self.facts.holds(index.at_least(&floor)) {
            Ok(index)
        } else if self.facts.holds(index.at_most(&floor)) {
            Ok(floor)
        } else {
            Err(self.varies(&(index - floor), what))
        }
    }

    /// The value of an integer that decides the structure of the code, which is then guarded.
    pub(super) fn pin(&mut self, index: &Index, what: &str) -> Result<i64> {
        let value = self.facts.example(index);
        if self.facts.holds(index.equals(value)) {
            return Ok(value);
        }
        let mut stop = self.varies(index, what);
        stop.wants_unfolding = true;
        Err(stop)
    }
}

#[cfg(test)]
mod tests {
    use cranelift_entity::EntityRef;

    use super::*;

    /// `for t0 in range(p0): for t1 in range(t0 + 1)`
    fn triangle(size: i64) -> (Facts, [Index; 3]) {
        let mut facts = Facts::default();
        let n = Index::var(Var::Param(facts.values.push(size)));
        let [i, j] = [0, 1].map(|id| Index::var(Var::Loop(LoopId::new(id))));
        let span = |id, last| Span { id: LoopId::new(id), first: 0.into(), last };
        facts.loops = vec![span(0, n.clone() - 1), span(1, i.clone())];
        (facts, [n, i, j])
    }

    #[test]
    fn a_guard_is_the_worst_case() {
        let (mut facts, [n, _, j]) = triangle(4);
        assert!(facts.holds(j.below(6)));
        assert_eq!(Vec::from_iter(facts.guards.clone()), [n.at_most(6)]);
        assert!(!facts.holds(j.below(3)));
        assert_eq!(facts.counterexample(&(-j.clone() + 2), &j), Some(3));
    }

    #[test]
    fn bounds_are_never_too_high() {
        let (facts, [n, i, j]) = triangle(7);
        let points = (0..7).flat_map(|i| (0..=i).map(move |j| [(0, i), (1, j)]));
        let points: Vec<_> = points.map(|p| p.map(|(id, at)| (LoopId::new(id), at))).collect();
        for (a, b, k) in (-3..4).flat_map(|a| (-3..4).flat_map(move |b| [(a, b, 2), (a, b, 3)])) {
            let linear = i.clone() * a + j.clone() * b + &n;
            let nested = (linear.modulo(k) + &j).floor_div(2) - i.floor_div(3) * a;
            for index in [linear.modulo(k), -linear.modulo(k), linear.floor_div(k), nested] {
                let lowest = points.iter().filter_map(|point| facts.value_at(&index, point)).min();
                assert!(facts.value(&facts.least(index.clone())).unwrap() <= lowest.unwrap());
            }
        }
        assert_eq!(facts.least(j.modulo(3)), 0.into());
    }
}
