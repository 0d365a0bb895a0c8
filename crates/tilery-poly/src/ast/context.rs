//! What is known at a point of the generated code.

use std::cell::{RefCell, RefMut};
use std::rc::Rc;

use crate::Result;
use crate::budget::attempt;
use crate::formula::{Conjunction, Constraint, Formula, try_all};
use crate::int::Int;
use crate::linear::{Linear, Var};
use crate::solver::Solver;

/// The operations allowed for one question whose answer only makes the code simpler.
pub(super) const EFFORT: u64 = 20_000;

/// Facts on the parameters and on the enclosing iterators. The one at depth `d` is `In(d)`.
#[derive(Clone)]
pub(super) struct Context(Rc<Frame>);

/// What one step of the descent adds.
struct Frame {
    outer: Option<Context>,
    depth: usize,
    facts: Vec<Constraint>,
    /// The value of the schedule dimension that this step enters.
    date: Option<Linear>,
    /// The pieces of a union that is known to hold. The facts are only its hull.
    cases: Vec<Conjunction>,
    /// Built for the first question that inspection cannot answer.
    solver: RefCell<Option<Solver>>,
}

impl Frame {
    fn new(outer: Option<&Context>, facts: Vec<Constraint>) -> Self {
        let (depth, outer) = (outer.map_or(0, Context::depth), outer.cloned());
        Self { outer, depth, facts, date: None, cases: Vec::new(), solver: RefCell::default() }
    }
}

impl Context {
    pub fn new(known: &Formula) -> Result<Self> {
        Self(Rc::new(Frame::new(None, Vec::new()))).knowing(known)
    }

    pub fn knowing(&self, known: &Formula) -> Result<Self> {
        if let [only] = &known.pieces[..] {
            return Ok(self.assuming(only.constraints().to_vec()));
        }
        let hull = known.simple_hull()?.pieces.pop().unwrap_or_default();
        let frame = Frame::new(Some(self), hull.into_constraints());
        Ok(Self(Rc::new(Frame { cases: known.pieces.clone(), ..frame })))
    }

    pub fn assuming(&self, facts: Vec<Constraint>) -> Self {
        if facts.is_empty() { self.clone() } else { Self(Rc::new(Frame::new(Some(self), facts))) }
    }

    /// The context inside the next schedule dimension, which has the value `date`.
    pub fn deeper(&self, date: Linear) -> Self {
        let frame = Frame::new(Some(self), Vec::new());
        Self(Rc::new(Frame { depth: self.depth() + 1, date: Some(date), ..frame }))
    }

    /// How many schedule dimensions enclose this point.
    pub fn depth(&self) -> usize {
        self.0.depth
    }

    /// The iterator of the next loop.
    pub fn iterator(&self) -> Var {
        Var::In(self.depth())
    }

    /// Whether all the variables of `expr` have values here.
    pub fn settles(&self, expr: &Linear) -> bool {
        !expr.mentions(&|var| var.is_local() || matches!(var, Var::In(at) if *at >= self.depth()))
    }

    fn frames(&self) -> impl Iterator<Item = &Frame> + Clone {
        std::iter::successors(Some(&*self.0), |frame| frame.outer.as_ref().map(|outer| &*outer.0))
    }

    /// Innermost first.
    pub fn facts(&self) -> impl Iterator<Item = &Constraint> + Clone {
        self.frames().flat_map(|frame| &frame.facts)
    }

    /// The values of the enclosing schedule dimensions, outermost first.
    pub fn dates(&self) -> Vec<Linear> {
        let mut dates: Vec<_> = self.frames().filter_map(|frame| frame.date.clone()).collect();
        dates.reverse();
        dates
    }

    /// Narrower contexts that together cover this one.
    pub fn cases(&self) -> Vec<Self> {
        match self.frames().find(|frame| !frame.cases.is_empty()) {
            None => vec![self.clone()],
            Some(frame) => {
                frame.cases.iter().map(|case| self.assuming(case.constraints().to_vec())).collect()
            }
        }
    }

    /// `ask` must leave the assumptions as they were, and must not use this context.
    pub fn ask<T>(&self, ask: impl FnOnce(&mut Solver) -> T) -> T {
        ask(&mut self.solver())
    }

    fn solver(&self) -> RefMut<'_, Solver> {
        let Frame { outer, facts, solver, .. } = &*self.0;
        if let (Some(outer), []) = (outer, &facts[..]) {
            return outer.solver();
        }
        RefMut::map(solver.borrow_mut(), |solver| {
            solver.get_or_insert_with(|| {
                let mut solver = outer.as_ref().map(|own| own.solver().clone()).unwrap_or_default();
                facts.iter().for_each(|fact| solver.assume(fact));
                solver
            })
        })
    }

    /// Whether the constraints can hold here. This answer is exact, whatever it costs.
    pub fn admits(&self, constraints: &[Constraint]) -> Result<bool> {
        self.ask(|solver| solver.admits(constraints))
    }

    /// Whether it is easily shown that the constraints cannot hold here.
    pub fn excludes(&self, constraints: &[Constraint]) -> Result<bool> {
        Ok(attempt(EFFORT, || self.admits(constraints))? == Some(false))
    }

    /// Whether one fact alone implies the constraint.
    pub fn states(&self, constraint: &Constraint) -> bool {
        self.facts().any(|fact| plainly_implies(fact, constraint))
    }

    pub fn plainly_lacks_minimum(&self, expr: &Linear) -> bool {
        sinks(expr, self.facts())
    }

    /// Whether `expr >= 0` is easily shown.
    pub fn proves(&self, expr: &Linear) -> Result<bool> {
        if self.plainly_lacks_minimum(expr) {
            return Ok(false);
        }
        Ok(attempt(EFFORT, || self.ask(|solver| solver.proves_non_negative(expr)))? == Some(true))
    }

    /// The least value of `expr`, if it has one that is easily found.
    pub fn least(&self, expr: &Linear) -> Result<Option<Int>> {
        if self.plainly_lacks_minimum(expr) {
            return Ok(None);
        }
        let least = |solver: &mut Solver| {
            if solver.is_feasible()? { solver.minimum(expr) } else { Ok(None) }
        };
        Ok(attempt(4 * EFFORT, || self.ask(least))?.flatten())
    }

    /// The value of `expr`, if it is easily shown to have only one.
    pub fn only_value(&self, expr: &Linear) -> Result<Option<Int>> {
        let Some(least) = self.least(expr)? else { return Ok(None) };
        Ok(self.proves(&(-expr.clone() + least.clone()))?.then_some(least))
    }

    /// The constraints, less those that are easily shown to add nothing here. The last go first.
    pub fn simplify(&self, mut constraints: Vec<Constraint>) -> Result<Vec<Constraint>> {
        constraints.retain(|constraint| !self.states(constraint));
        let is_needed = |at: usize| {
            let others = constraints[..at].iter().chain(&constraints[at + 1..]).chain(self.facts());
            sinks(&constraints[at].expr, others)
        };
        if (0..constraints.len()).all(is_needed) {
            return Ok(constraints);
        }
        let mut stays =
            self.ask(|solver| solver.needed(EFFORT, &constraints, is_needed))?.into_iter();
        constraints.retain(|_| stays.next() == Some(true));
        Ok(constraints)
    }

    /// Whether it is easily shown that one of the cases holds wherever `given` does.
    pub fn implies_any(&self, given: &[Constraint], cases: &[Vec<Constraint>]) -> Result<bool> {
        let test = |solver: &mut Solver| solver.assuming(given, |within| is_covered(within, cases));
        Ok(attempt(2 * EFFORT, || self.ask(test))? == Some(true))
    }
}

/// Whether `expr` has a variable that can lower it without end, since no fact holds that back.
fn sinks<'a>(expr: &Linear, facts: impl Iterator<Item = &'a Constraint> + Clone) -> bool {
    let mut plain = expr.terms().iter().filter(|(var, _)| var.as_floor().is_none());
    plain.any(|(var, factor)| {
        let holds_back = |fact: &Constraint| {
            let is_alike =
                |own: &Int| fact.is_equality || own.is_negative() == factor.is_negative();
            fact.expr.coefficient(var).is_some_and(is_alike)
                || fact.expr.floors_mention(&|own| own == var)
        };
        !expr.floors_mention(&|own| own == var) && !facts.clone().any(holds_back)
    })
}

fn is_covered(solver: &mut Solver, cases: &[Vec<Constraint>]) -> Result<bool> {
    if !solver.is_feasible()? {
        return Ok(true);
    }
    let Some((first, rest)) = cases.split_first() else { return Ok(false) };
    try_all(first.iter().flat_map(Constraint::sides), |side| {
        solver.assuming([&Constraint::negative(side)], |outside| is_covered(outside, rest))
    })
}

/// Whether the two differ at most in a constant that makes `fact` the stronger.
pub(super) fn plainly_implies(fact: &Constraint, constraint: &Constraint) -> bool {
    if constraint.is_equality {
        return fact == constraint;
    }
    fact.expr.is_parallel_to(&constraint.expr) && fact.expr.constant <= constraint.expr.constant
}

/// Whether the two are opposite bounds with nothing between them.
pub(super) fn contradict(a: &Constraint, b: &Constraint) -> bool {
    constant_sum(&a.expr, &b.expr).is_some_and(|width| width.is_negative())
}

/// The value of `a + b`, if their terms cancel.
pub(super) fn constant_sum(a: &Linear, b: &Linear) -> Option<Int> {
    let cancel = |((x, p), (y, q)): (&(Var, Int), &(Var, Int))| x == y && (p + q).is_zero();
    (a.terms().len() == b.terms().len() && a.terms().iter().zip(b.terms()).all(cancel))
        .then(|| &a.constant + &b.constant)
}
