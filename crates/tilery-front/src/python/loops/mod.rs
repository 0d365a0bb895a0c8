//! `for` statements.
//!
//! A loop over a range or an array stays a loop, whose body is traced once for all iterations.
//! That works if every iteration takes the same decisions and hands on the same kind of state.
//! Where the first or last ones differ (`total = 0` before adding floats, `a[i - 1]` from zero),
//! they are split off; where iterations alternate (`if t % 2`), several make one. Each [`Split`]
//! is tried in turn, and the trace is undone in between.

mod enter;
mod leave;
mod plan;

use std::ops::Range;

use ruff_python_ast::StmtFor;
use tilery_program::{Access, Index, Loop, LoopId, Node, Var};

use self::plan::Plan;
use super::facts::{SavedFacts, Span, mentions};
use super::lower::for_each_node;
use super::scope::SavedScopes;
use super::stop::Stop;
use super::walk::Flow;
use super::{MAX_LOOP_DEPTH, Result, Tracer, Value};
use crate::ErrorKind;

/// A loop this short is taken to be part of a stencil, if it is inside another loop or slides a
/// slice along. The optimiser does better with its terms spelled out.
const SHORT: i64 = 9;
/// The most iterations of a range that are unfolded because it cannot stay a loop.
const MAX_UNFOLDED: i64 = 128;

#[derive(Clone, Copy)]
struct Split {
    /// Iterations that are traced on their own before the loop.
    head: i64,
    /// Iterations in one pass of the loop.
    period: i64,
    tail: i64,
    /// Whether loops in the body may rotate arrays, and need not know their count's parity.
    rotate: bool,
}

const fn split(head: i64, period: i64, tail: i64) -> Split {
    Split { head, period, tail, rotate: true }
}

const SPLITS: [Split; 11] = [
    split(0, 1, 0),
    split(1, 1, 0),
    split(0, 1, 1),
    split(0, 2, 0),
    split(1, 1, 1),
    split(2, 1, 0),
    split(0, 3, 0),
    split(1, 2, 0),
    split(2, 1, 2),
    Split { rotate: false, ..split(0, 1, 0) },
    Split { rotate: false, ..split(1, 2, 0) },
];

/// A `for` statement and what it iterates over.
#[derive(Clone, Copy)]
struct Walk<'a> {
    code: &'a StmtFor,
    iterable: &'a Value,
}

/// The iterations that stay a loop.
struct Rolled {
    first: i64,
    period: i64,
    trips: Index,
    /// Whether it runs at least once in every iteration of the loops around it.
    certain: bool,
}

enum Attempt {
    Done(Flow),
    /// The loop has too few iterations for this split.
    TooShort,
    /// The loop is better unfolded.
    Stencil,
    /// The variables are not the same kind of thing after an iteration as before it.
    Unstable(Stop),
    /// The body cannot be traced for all iterations at once.
    Failed(Stop),
}

struct Saved {
    scopes: SavedScopes,
    facts: SavedFacts,
    nodes: usize,
    statements: usize,
    pending: Option<Stop>,
}

impl Tracer<'_> {
    pub(super) fn for_loop(&mut self, code: &StmtFor) -> Result<Flow> {
        let iterable = self.eval(&code.iter)?;
        self.at(&*code.iter);
        if !code.orelse.is_empty() {
            return Err(self.refuse("`else` after `for` is not supported", "use a flag"));
        }
        let walk = Walk { code, iterable: &iterable };
        let count = match &iterable {
            Value::Range(range) => range.count.clone(),
            other => self.length(other)?,
        };
        self.held.push(iterable.clone());
        let flow = match iterable {
            Value::Sequence(_) => self.unfold(walk, &count),
            _ => self.counted(walk, &count),
        };
        self.held.pop();
        Ok(if let Flow::Return(value) = flow? { Flow::Return(value) } else { Flow::Next })
    }

    fn counted(&mut self, walk: Walk, count: &Index) -> Result<Flow> {
        if self.facts.holds(count.at_most(0)) {
            return Ok(Flow::Next);
        }
        let short = if self.facts.loops.is_empty() { 1 } else { SHORT };
        if count.as_constant().is_some_and(|count| count <= short) {
            return self.unfold(walk, count);
        }
        if self.facts.loops.len() == MAX_LOOP_DEPTH {
            return Err(self.limit(format!("loops nest over {MAX_LOOP_DEPTH} deep")));
        }
        let (saved, mut failed, mut unstable) = (self.save(), None, None);
        for split in SPLITS {
            let attempt = self.attempt(walk, count, split)?;
            if let Attempt::Done(flow) = attempt {
                return Ok(flow);
            }
            self.restore(&saved);
            match attempt {
                Attempt::Stencil | Attempt::TooShort if self.facts.innermost(count).is_none() => {
                    return self.unfold(walk, count);
                }
                Attempt::Unstable(stop) => unstable = unstable.or(Some(stop)),
                Attempt::Failed(stop) => failed = failed.or(Some(stop)),
                _ => {}
            }
        }
        self.last_resort(walk, count, failed.or(unstable))
    }

    /// Unfolds a loop that cannot stay one, unless that would compile anew for each step count.
    fn last_resort(&mut self, walk: Walk, count: &Index, reason: Option<Stop>) -> Result<Flow> {
        self.at(&*walk.code.iter);
        let mut reason = reason.unwrap_or_else(|| self.varies(count, "whether this loop runs"));
        let wanted = std::mem::take(&mut reason.wants_unfolding) || count.as_constant().is_some();
        if wanted && self.facts.example(count) <= MAX_UNFOLDED {
            return self.unfold(walk, count);
        }
        Err(reason)
    }

    fn unfold(&mut self, walk: Walk, count: &Index) -> Result<Flow> {
        self.at(&*walk.code.iter);
        let count = self.pin(count, "the length of this loop")?;
        self.iterations(walk, &0.into(), 0..count)
    }

    /// Traces the iterations at some offsets from `base`, until one leaves the loop.
    fn iterations(&mut self, walk: Walk, base: &Index, offsets: Range<i64>) -> Result<Flow> {
        for offset in offsets {
            self.at(&*walk.code.iter);
            let item = self.item(walk.iterable, base.clone() + offset)?;
            self.set(&walk.code.target, item)?;
            if let flow @ (Flow::Break | Flow::Return(_)) = self.block(&walk.code.body)? {
                return Ok(flow);
            }
        }
        Ok(Flow::Next)
    }

    fn attempt(&mut self, walk: Walk, count: &Index, split: Split) -> Result<Attempt> {
        let Split { head, period, tail, rotate } = split;
        let rest = count.clone() - head - tail;
        let certain = self.facts.holds(rest.at_least(period));
        let may_be_empty = period == 1 && self.facts.innermost(count).is_some();
        let leftover = self.facts.example(&rest.modulo(period));
        if !(certain || may_be_empty && self.facts.holds(rest.at_least(0)))
            || !self.facts.holds(rest.modulo(period).equals(leftover))
        {
            return Ok(Attempt::TooShort);
        }
        let rolled = Rolled { first: head, period, trips: rest.floor_div(period), certain };
        let allowed = self.may_rotate;
        self.may_rotate &= rotate;
        let attempt = match self.iterations(walk, &0.into(), 0..head) {
            Ok(Flow::Next) => self.roll(walk, &rolled, allowed),
            other => other.map(Attempt::Done),
        };
        self.may_rotate = allowed;
        match attempt? {
            Attempt::Done(Flow::Next) => {
                self.iterations(walk, count, -tail - leftover..0).map(Attempt::Done)
            }
            other => Ok(other),
        }
    }

    /// Traces the first pass for real, to see what it changes, and then all passes at once.
    fn roll(&mut self, walk: Walk, rolled: &Rolled, may_rotate: bool) -> Result<Attempt> {
        let (saved, trial) = (self.save(), self.moment());
        self.facts.assume_positive(&rolled.trips);
        match self.iterations(walk, &rolled.first.into(), 0..rolled.period)? {
            Flow::Next => {}
            flow if rolled.certain => return Ok(Attempt::Done(flow)),
            _ => {
                return Ok(Attempt::Failed(
                    self.varies(&rolled.trips, "whether this loop ends early"),
                ));
            }
        }
        let after = self.scopes.bindings().clone();
        self.restore(&saved);
        self.at(&*walk.code.iter);
        let mut plan = match self.plan(&after, trial, may_rotate) {
            Ok(plan) => plan,
            Err(stop) => return Ok(Attempt::Unstable(stop)),
        };
        loop {
            let revisions = plan.revisions;
            match self.all_passes(walk, rolled, &mut plan)? {
                Attempt::Unstable(_) if plan.revisions > revisions => self.restore(&saved),
                attempt => return Ok(attempt),
            }
        }
    }

    fn all_passes(&mut self, walk: Walk, rolled: &Rolled, plan: &mut Plan) -> Result<Attempt> {
        let id = self.new_loop_id();
        let entry = self.enter(plan, id)?;
        let (spans, held, start) =
            (self.facts.loops.clone(), self.held.len(), self.draft.nodes.len());
        self.facts.assume_positive(&rolled.trips);
        self.facts.loops.push(Span { id, first: 0.into(), last: rolled.trips.clone() - 1 });
        self.held.extend(entry.leaves.iter().cloned());
        let base = Index::var(Var::Loop(id)) * rolled.period + rolled.first;
        let flow = self.iterations(walk, &base, 0..rolled.period);
        self.held.truncate(held);
        self.facts.loops = spans;
        self.at(&*walk.code.iter);
        match flow {
            Ok(Flow::Next) if self.is_stencil(id, rolled, start) => return Ok(Attempt::Stencil),
            Ok(Flow::Next) => {}
            Ok(_) => return Ok(Attempt::Unstable(self.unstable("whether it ends early"))),
            Err(stop) => return self.classify(stop, id),
        }
        let carried = match self.leave(plan, &entry, rolled, start) {
            Ok(carried) => carried,
            Err(stop) if stop.kind == ErrorKind::Limit => return Err(stop),
            Err(stop) => return Ok(Attempt::Unstable(stop)),
        };
        let body = self.draft.nodes.split_off(start);
        self.draft.nodes.push(Node::Loop(Loop {
            id,
            count: Some(rolled.trips.clone()),
            carried,
            body,
        }));
        match &self.pending {
            Some(error) if self.facts.loops.is_empty() => Err(error.clone()),
            _ => Ok(Attempt::Done(Flow::Next)),
        }
    }

    /// Decides whether another split of loop `id` might get past `stop`.
    fn classify(&self, mut stop: Stop, id: LoopId) -> Result<Attempt> {
        let is_outer = |blamed| self.facts.loops.iter().any(|span| span.id == blamed);
        if stop.kind == ErrorKind::Limit || stop.varies_in.is_some_and(is_outer) {
            return Err(stop);
        }
        stop.wants_unfolding &= stop.varies_in == Some(id);
        // The first pass did not raise this, and the guess about later ones is not yet proven.
        Ok(Attempt::Failed(stop.doubted()))
    }

    fn is_stencil(&self, id: LoopId, rolled: &Rolled, start: usize) -> bool {
        let slides =
            |index: &Index| mentions(index, id) && index.mentions(&|v| matches!(v, Var::Axis(_)));
        let reads_sliding = |access: &Access| access.indices.iter().any(slides);
        let mut found = false;
        for_each_node(&self.draft.nodes[start..], &mut |node| {
            if let Node::Statement(statement) = node {
                found |= self.draft.program.exprs.loads(statement.value).any(reads_sliding);
            }
        });
        found && self.facts.value(&rolled.trips).is_some_and(|trips| trips * rolled.period <= SHORT)
    }

    fn unstable(&self, what: &str) -> Stop {
        let advice = "keep each variable's type and shape, and update arrays with `u[:] = ...`";
        self.refuse(format!("this loop's iterations differ in {what}"), advice)
    }

    fn save(&self) -> Saved {
        let (nodes, statements) = (self.draft.nodes.len(), self.draft.statements);
        let (scopes, facts, pending) =
            (self.scopes.save(), self.facts.save(), self.pending.clone());
        Saved { scopes, facts, nodes, statements, pending }
    }

    fn restore(&mut self, saved: &Saved) {
        self.scopes.restore(&saved.scopes);
        self.facts.restore(&saved.facts);
        self.draft.nodes.truncate(saved.nodes);
        self.draft.statements = saved.statements;
        self.pending.clone_from(&saved.pending);
    }
}
