//! The code for one schedule dimension: a loop, several loops, or copies of the body.

use std::rc::Rc;

use super::bounds::{Cover, End, as_constraints, is_crowded};
use super::code::{Item, Loop};
use super::context::Context;
use super::guards::{Body, guarded, in_turn};
use super::order::{TieBreaker, components};
use super::part::{Part, change_each};
use super::separate::{few_groups, separate};
use super::shadow::{Pairing, Shadow};
use super::stride::{Lattice, Stride};
use crate::budget::spend_on_rows;
use crate::int::Int;
use crate::linear::Linear;
use crate::schedule::{DEPTH_LIMIT, LoopKind};
use crate::{Error, Result};

/// A schedule dimension, and what comes after it.
#[derive(Clone, Copy)]
pub(super) struct Level<'a> {
    kind: LoopKind,
    coincident: bool,
    tie_breaker: &'a TieBreaker<'a>,
    body: &'a Body<'a>,
    /// Whether the range has yet to be cut.
    is_whole: bool,
}

impl<'a> Level<'a> {
    pub fn new(tie_breaker: &'a TieBreaker<'a>, body: &'a Body<'a>) -> Self {
        Self { kind: LoopKind::Default, coincident: false, tie_breaker, body, is_whole: true }
    }

    pub fn of_kind(self, kind: LoopKind) -> Self {
        Self { kind, ..self }
    }

    pub fn parallel_if(self, coincident: bool) -> Self {
        Self { coincident, ..self }
    }
    /// Visits in order the values of the context's next iterator, on which the parts are placed.
    pub fn scan(&self, parts: Vec<Part>, context: &Context) -> Result<Vec<Item>> {
        if context.depth() >= DEPTH_LIMIT {
            return Err(Error::InvalidSchedule(format!(
                "more than {DEPTH_LIMIT} loops are nested"
            )));
        }
        if parts.is_empty() {
            return Ok(Vec::new());
        }
        let lattice = self.lattice(&parts, context)?;
        if let Some(lattice) = lattice.filter(|own| own.step.is_zero() || parts.len() == 1) {
            return self.on_lattice(parts, Some(lattice), context);
        }
        let parts = self.with_shadows(parts, context)?;
        let groups = match parts.len() {
            1 => return self.ranges(parts, context),
            _ => components(parts, self.kind == LoopKind::Atomic, self.tie_breaker, context)?,
        };
        in_turn(groups, context, &|parts, context| self.strided(parts, context))
    }

    fn lattice(&self, parts: &[Part], context: &Context) -> Result<Option<Lattice>> {
        Lattice::of(parts, self.kind == LoopKind::Atomic, context)
    }

    fn with_shadows(&self, parts: Vec<Part>, context: &Context) -> Result<Vec<Part>> {
        let pairing = match self.kind {
            LoopKind::Atomic if is_crowded(&parts) => Pairing::Direct,
            LoopKind::Atomic => Pairing::Few,
            _ => Pairing::All,
        };
        change_each(parts, |mut part| {
            Ok(Shadow::of(&part.constraints, &context.iterator(), pairing)?.map(|shadow| {
                part.shadow = Rc::new(shadow);
                part
            }))
        })
    }

    /// Scans parts whose shadows are cast.
    fn strided(&self, parts: Vec<Part>, context: &Context) -> Result<Vec<Item>> {
        if parts.is_empty() {
            return Ok(Vec::new());
        }
        let lattice = self.lattice(&parts, context)?;
        self.on_lattice(parts, lattice, context)
    }

    /// Makes the iterator count the steps of the lattice, so that no floor of it is needed.
    fn on_lattice(
        &self,
        parts: Vec<Part>,
        lattice: Option<Lattice>,
        context: &Context,
    ) -> Result<Vec<Item>> {
        let Some(Lattice { step, offsets }) = lattice else { return self.ranges(parts, context) };
        let (iterator, mut offsets) = (context.iterator(), offsets.into_iter());
        let parts = change_each(parts, |part| {
            let offset = offsets.next().expect("each part has an offset");
            part.replaced(&iterator, &offset.add_scaled(&step, &Linear::var(iterator.clone())))
        })?;
        if step.is_zero() {
            return self.iteration(parts, context);
        }
        let parts = self.with_shadows(parts, context)?;
        guarded(parts, context, &|parts, context| self.strided(parts, context))
    }

    fn ranges(&self, parts: Vec<Part>, context: &Context) -> Result<Vec<Item>> {
        let groups = match self.kind {
            LoopKind::Unroll => return self.unroll(&parts, context),
            LoopKind::Atomic => return self.one_loop(parts, context),
            _ if parts.len() == 1 || !self.is_whole => return self.one_loop(parts, context),
            LoopKind::Default => few_groups(parts, context)?,
            LoopKind::Separate => separate(parts, context)?,
        };
        in_turn(groups, context, &|parts, context| {
            let rest = Self { is_whole: false, ..*self };
            rest.strided(self.with_shadows(parts, context)?, context)
        })
    }

    fn one_loop(&self, parts: Vec<Part>, context: &Context) -> Result<Vec<Item>> {
        let (iterator, cover) = (context.iterator(), Cover::new(&parts, context));
        let (lower, upper) = (cover.lower()?, cover.upper()?);
        if let Some(value) = only_value(&cover, [&lower, &upper], context)? {
            let parts = change_each(parts, |part| part.replaced(&iterator, &value))?;
            return self.iteration(parts, context);
        }
        if lower.is_open() {
            return Err(Error::UnboundedLoop { depth: context.depth() });
        }
        let date = parts.iter().map(|part| &part.date).min().expect("there is a part");
        let step = date.coefficient(&iterator).expect("the date follows the iterator").clone();
        let stride = Stride { step, offset: date.without(&iterator) };
        let range = as_constraints(lower.shared.iter().chain(&upper.shared).cloned());
        let body = self.iteration(parts, &context.assuming(range))?;
        let (depth, coincident) = (context.depth(), self.coincident);
        Ok(Loop { depth, lower, upper, stride, coincident, body }.finish().into_iter().collect())
    }

    /// The code for one value of the iterator. Shifted parts take turns, as their dates differ.
    fn iteration(&self, mut parts: Vec<Part>, context: &Context) -> Result<Vec<Item>> {
        parts.sort_by(|a, b| a.date.constant.cmp(&b.date.constant));
        let (mut items, mut parts) = (Vec::new(), parts.into_iter().peekable());
        while let Some(date) = parts.peek().map(|first| first.date.clone()) {
            let inside = context.deeper(date.clone());
            let group =
                Vec::from_iter(std::iter::from_fn(|| parts.next_if(|part| part.date == date)));
            // Among other parts, a floor would only complicate the loops that they share.
            let is_alone = group.len() == 1;
            let group = change_each(group, |mut part| {
                part.constraints.retain(|own| !(inside.settles(&own.expr) && inside.states(own)));
                if is_alone { part.pinned(&inside) } else { Ok(Some(part)) }
            })?;
            items.extend(guarded(group, &inside, self.body)?);
        }
        Ok(items)
    }

    /// Starts from the lower bound that needs the fewest copies.
    fn unroll(&self, parts: &[Part], context: &Context) -> Result<Vec<Item>> {
        let (iterator, cover) = (context.iterator(), Cover::new(parts, context));
        let mut choices = Vec::new();
        for bound in cover.starts()? {
            let first = bound.bound_on(&iterator);
            if let Some(reach) = cover.greatest(&(Linear::var(iterator.clone()) - &first))? {
                choices.push(((reach + 1).to_count(), first.floors().count(), first.size(), first));
            }
        }
        let (count, _, _, first) =
            choices.into_iter().min().ok_or(Error::CannotUnroll { depth: context.depth() })?;
        spend_on_rows(count.saturating_mul(16))?;
        let mut items = Vec::new();
        for copy in 0..count as i64 {
            let value = first.clone() + Int::from(copy);
            let copies = change_each(parts.iter().cloned(), |part| {
                part.replaced(&iterator, &value)?.map_or(Ok(None), |part| part.pruned(context))
            })?;
            items.extend(self.iteration(copies, context)?);
        }
        Ok(items)
    }
}

/// The value of the iterator, if some bound on it leaves no room for a second one.
fn only_value(cover: &Cover, ends: [&End; 2], context: &Context) -> Result<Option<Linear>> {
    let iterator = context.iterator();
    let step = |bound: &Linear| bound.coefficient(&iterator).expect("it is a bound").abs();
    let is_single = |bound: &Linear| cover.proves(&(-bound.clone() + (step(bound) - 1)));
    // A rounded lower bound may equal an upper one that needs no division.
    let plain_uppers = ends[1].shared.iter().filter(|bound| step(bound).is_unit());
    for lower in &ends[0].shared {
        if is_single(lower)? {
            for upper in plain_uppers.filter(|_| !step(lower).is_unit()) {
                if is_single(upper)? {
                    return Ok(Some(upper.bound_on(&iterator)));
                }
            }
            return Ok(Some(lower.bound_on(&iterator)));
        }
    }
    for upper in ends[1].shared.iter().filter(|_| ends[0].shared.len() != 1) {
        if is_single(upper)? {
            return Ok(Some(upper.bound_on(&iterator)));
        }
    }
    Ok(None)
}
