//! `for` and `while` statements.
//!
//! A loop over a range or an array stays a loop, whose body is traced once for all iterations.
//! That works if every iteration hands on the same kind of state. Where the first or last ones
//! differ (`total = 0` before adding floats, `a[i - 1]` from zero), they are split off; where
//! iterations alternate (`if t % 2`), several make one. Each [`Split`] is tried in turn, and the
//! trace is undone in between. A loop whose count is not known tests for its end in each iteration.

mod enter;
mod leave;
mod plan;
mod product;
mod roll;
mod track;
mod uncounted;

use std::ops::Range;

use ruff_python_ast::{Expr, Stmt, StmtFor};
use tilery_program::Index;

use super::facts::SavedFacts;
use super::flow::{Exit, Region};
use super::lower::Instant;
use super::scope::SavedScopes;
use super::stop::Stop;
use super::walk::Flow;
use super::{MAX_LOOP_DEPTH, Result, Tracer, Value};

/// A loop this short is taken to be part of a stencil, if it is inside another loop or slides a
/// slice along. The optimiser does better with its terms spelled out.
pub(super) const SHORT: i64 = 9;
/// The most iterations that are split off at each end, and the most in one pass.
pub(super) const MAX_PEELED: i64 = 2;
pub(super) const MAX_PERIOD: i64 = 3;
/// The most iterations of a range that are unfolded because it cannot stay a loop.
pub(super) const MAX_UNFOLDED: i64 = 128;

#[derive(Clone, Copy)]
struct Split {
    /// Iterations that are traced on their own before the loop.
    head: i64,
    /// Iterations in one pass of the loop.
    period: i64,
    tail: i64,
    /// Whether loops in the body may rotate arrays, and need not know their count's parity.
    rotate: bool,
    /// Whether the run keeps track of the variables that still name arrays from before the loop.
    track: bool,
}

const fn split(head: i64, period: i64, tail: i64) -> Split {
    Split { head, period, tail, rotate: true, track: false }
}

const SPLITS: [Split; 15] = [
    split(0, 1, 0),
    split(1, 1, 0),
    split(0, 1, 1),
    split(0, 2, 0),
    split(1, 1, 1),
    split(2, 1, 0),
    split(0, 3, 0),
    split(1, 2, 0),
    split(2, 1, 2),
    split(1, 3, 0),
    Split { rotate: false, ..split(0, 1, 0) },
    Split { rotate: false, ..split(1, 2, 0) },
    Split { track: true, ..split(0, 1, 0) },
    Split { track: true, ..split(1, 1, 0) },
    Split { track: true, ..split(0, 1, 1) },
];

/// A loop statement that is being traced.
#[derive(Clone, Copy)]
struct Walk<'a> {
    /// The iterable or the test.
    header: &'a Expr,
    body: &'a [Stmt],
    kind: Kind<'a>,
    /// Where its `break`s arrive.
    region: &'a Region,
    /// Whether it would rather be split than decide something on its index during the run.
    strict: bool,
}

#[derive(Clone, Copy)]
enum Kind<'a> {
    /// With `until`, each iteration checks that it is below that count.
    For {
        target: &'a Expr,
        iterable: &'a Value,
        until: Option<&'a Index>,
    },
    While,
}

/// The iterations that stay a loop.
struct Rolled {
    first: i64,
    period: i64,
    /// `None` if only an exit ends it.
    trips: Option<Index>,
    /// Whether it runs at least once in every iteration of the loops around it.
    certain: bool,
    /// Whether iterations that are traced on their own follow it.
    has_tail: bool,
    track: bool,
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

pub(super) struct Saved {
    scopes: SavedScopes,
    facts: SavedFacts,
    nodes: usize,
    statements: usize,
    at: Instant,
    pending: Option<Stop>,
    exits: Vec<Exit>,
    uses: usize,
}

impl Tracer<'_> {
    pub(super) fn for_loop(&mut self, code: &StmtFor) -> Result<Flow> {
        let iterable = self.eval(&code.iter)?;
        self.at(&*code.iter);
        let iterable = self.with_gathered(iterable)?;
        if let Some(nest) = self.as_nest(code, &iterable) {
            return self.for_loop(&nest);
        }
        let count = match &iterable {
            Value::Range(range) => {
                self.gather_variables(&range.count)?;
                range.count.clone()
            }
            other => self.length(other)?,
        };
        let (region, kind) =
            (&self.region(), Kind::For { target: &code.target, iterable: &iterable, until: None });
        let walk = Walk { header: &code.iter, body: &code.body, kind, region, strict: true };
        self.with_else(walk, &code.orelse, |tracer| {
            tracer.held.push(iterable.clone());
            let flow = match iterable {
                _ if tracer.is_unrolled(&iterable) => tracer.unfold(walk, &count),
                _ => tracer.counted(walk, &count),
            };
            tracer.held.pop();
            flow
        })
    }

    /// Runs a loop, then its `else` block, and joins the `break`s with that.
    fn with_else(
        &mut self,
        walk: Walk,
        orelse: &[Stmt],
        run: impl FnOnce(&mut Self) -> Result<Flow>,
    ) -> Result<Flow> {
        let ends = |flow: &Flow| matches!(flow, Flow::Break | Flow::Finished);
        if orelse.is_empty() {
            return self.landing(ends, run);
        }
        let end = self.landing(|flow| matches!(flow, Flow::Finished), run);
        let breaks = self.take_exits(walk.region, ends);
        let end = match end {
            Ok(Flow::Next) => self.block(orelse),
            Ok(Flow::Break) => Ok(Flow::Next),
            end => end,
        };
        Ok(self.land(walk.region, breaks, end, |_| false)?.0)
    }

    fn counted(&mut self, walk: Walk, count: &Index) -> Result<Flow> {
        if self.facts.holds(count.at_most(0)) {
            return Ok(Flow::Next);
        }
        let short = if self.facts.loops.is_empty() { 1 } else { SHORT };
        if count.as_constant().is_some_and(|count| count <= short) {
            return self.unfold(walk, count);
        }
        let declined = self.control.declined;
        let walk = Walk { strict: walk.strict && !self.facts.is_bound(count), ..walk };
        let rolled = if walk.strict { count.clone() } else { self.not_negative(count) };
        let reason = match self.try_splits(walk, Some(&rolled))? {
            Ok(flow) => return Ok(flow),
            Err(reason) => reason,
        };
        self.at(walk.header);
        let is_uneven = self.facts.innermost(count).is_some();
        let is_short = count.as_constant().is_some_and(|count| count <= 2 * SHORT);
        if walk.strict && (is_uneven || self.control.declined > declined) && !is_short {
            return self.counted(Walk { strict: false, ..walk }, count);
        }
        if let (true, Kind::For { target, iterable, .. }) = (is_uneven, walk.kind) {
            let kind = Kind::For { target, iterable, until: Some(count) };
            return self.uncounted(Walk { kind, ..walk });
        }
        self.last_resort(walk, count, reason)
    }

    /// Traces the loop with the first split that works, or undoes all and says why none does.
    fn try_splits(
        &mut self,
        walk: Walk,
        count: Option<&Index>,
    ) -> Result<std::result::Result<Flow, Option<Stop>>> {
        if self.facts.loops.len() == MAX_LOOP_DEPTH {
            return Err(self.limit(format!("loops nest over {MAX_LOOP_DEPTH} deep")));
        }
        let (saved, mut failed, mut unstable) = (self.save(), None, None);
        // The tries of nested loops multiply, and a short loop loses little by being unfolded.
        let is_short = count.and_then(Index::as_constant).is_some_and(|count| count <= SHORT);
        let splits = &SPLITS[..if is_short { 2 } else { SPLITS.len() }];
        for &split in splits.iter().filter(|split| count.is_some() || split.tail == 0) {
            let attempt = self.attempt(walk, count, split)?;
            if let Attempt::Done(flow) = attempt {
                return Ok(Ok(flow));
            }
            self.restore(&saved);
            match (attempt, count.filter(|count| self.facts.innermost(count).is_none())) {
                (Attempt::Stencil | Attempt::TooShort, Some(count)) => {
                    return self.unfold(walk, count).map(Ok);
                }
                // What settles in the first iterations is not the cause.
                (Attempt::Unstable(stop), _)
                    if split.period == 1 && split.rotate && !split.track =>
                {
                    unstable = Some(stop)
                }
                (Attempt::Unstable(stop), _) => unstable = unstable.or(Some(stop)),
                (Attempt::Failed(stop), _) => failed = failed.or(Some(stop)),
                _ => {}
            }
        }
        Ok(Err(failed.or(unstable)))
    }

    /// Unfolds a loop that cannot stay one, unless that would compile anew for each step count.
    fn last_resort(&mut self, walk: Walk, count: &Index, reason: Option<Stop>) -> Result<Flow> {
        let mut reason = reason.unwrap_or_else(|| self.varies(count, "whether this loop runs"));
        let wanted = std::mem::take(&mut reason.wants_unfolding) || count.as_constant().is_some();
        if wanted && self.facts.example(count) <= MAX_UNFOLDED {
            return self.unfold(walk, count);
        }
        Err(reason)
    }

    fn unfold(&mut self, walk: Walk, count: &Index) -> Result<Flow> {
        self.at(walk.header);
        let count = self.pin(count, "the length of this loop")?;
        self.iterations(walk, &0.into(), 0..count)
    }

    /// Traces the iterations at some offsets from `base`, until one is sure to leave the loop.
    fn iterations(&mut self, walk: Walk, base: &Index, offsets: Range<i64>) -> Result<Flow> {
        for offset in offsets {
            self.at(walk.header);
            let flow = match self.begin_iteration(walk, base.clone() + offset)? {
                Flow::Next => {
                    self.at(&walk.body[0]);
                    self.landing(|flow| matches!(flow, Flow::Continue), |t| t.block(walk.body))?
                }
                flow => flow,
            };
            if !matches!(flow, Flow::Next) {
                return Ok(flow);
            }
        }
        Ok(Flow::Next)
    }

    fn begin_iteration(&mut self, walk: Walk, position: Index) -> Result<Flow> {
        let Kind::For { target, iterable, until } = walk.kind else {
            let goes_on = self.test_code(walk.header)?;
            return self.finish_unless(goes_on);
        };
        if let Some(count) = until
            && let flow @ Flow::Finished = self.finish_at(&position, count)?
        {
            return Ok(flow);
        }
        let item = self.item(iterable, position)?;
        self.set(target, item).map(|()| Flow::Next)
    }

    fn attempt(&mut self, walk: Walk, count: Option<&Index>, split: Split) -> Result<Attempt> {
        let Some((rolled, leftover)) = self.rolled(count, split) else {
            return Ok(Attempt::TooShort);
        };
        let allowed = self.may_rotate;
        self.may_rotate &= split.rotate;
        let attempt = match self.iterations(walk, &0.into(), 0..split.head) {
            // The names of rotated arrays would not be valid after the condition around the loop.
            Ok(Flow::Next) => self.roll(walk, &rolled, allowed && !self.facts.is_unsure()),
            other => other.map(Attempt::Done),
        };
        self.may_rotate = allowed;
        match (attempt?, count) {
            (Attempt::Done(Flow::Next), Some(count)) => {
                self.iterations(walk, count, -split.tail - leftover..0).map(Attempt::Done)
            }
            (Attempt::Done(Flow::Next), None) => Ok(Attempt::Done(Flow::Gone)),
            (other, _) => Ok(other),
        }
    }

    /// The passes of a split, and how many iterations they leave over besides its tail.
    fn rolled(&mut self, count: Option<&Index>, split: Split) -> Option<(Rolled, i64)> {
        let Split { head: first, period, tail, track, .. } = split;
        let has_tail = tail > 0;
        let Some(count) = count else {
            return Some((
                Rolled { first, period, trips: None, certain: true, has_tail, track },
                0,
            ));
        };
        let rest = count.clone() - first - tail;
        let certain = self.facts.holds(rest.at_least(period));
        let may_be_empty = period == 1 && self.facts.innermost(count).is_some();
        let leftover = self.facts.example(&rest.modulo(period));
        let fits = (certain || may_be_empty && self.facts.holds(rest.at_least(0)))
            && self.facts.holds(rest.modulo(period).equals(leftover));
        let trips = Some(rest.floor_div(period));
        fits.then_some((Rolled { first, period, trips, certain, has_tail, track }, leftover))
    }

    fn unstable(&self, what: &str) -> Stop {
        let advice = "keep each variable's type and shape, and update arrays with `u[:] = ...`";
        self.refuse(format!("this loop's iterations differ in {what}"), advice)
    }

    pub(super) fn save(&self) -> Saved {
        Saved {
            scopes: self.scopes.save(),
            facts: self.facts.save(),
            nodes: self.draft.nodes.len(),
            statements: self.draft.statements,
            at: self.now(),
            pending: self.pending.clone(),
            exits: self.control.exits.clone(),
            uses: self.control.uses.len(),
        }
    }

    pub(super) fn restore(&mut self, saved: &Saved) {
        self.scopes.restore(&saved.scopes);
        self.facts.restore(&saved.facts);
        self.draft.nodes.truncate(saved.nodes);
        self.draft.statements = saved.statements;
        self.forget_notes(saved.at);
        self.pending.clone_from(&saved.pending);
        self.control.exits.clone_from(&saved.exits);
        self.control.uses.truncate(saved.uses);
    }
}
