//! Bounds for one loop that covers many pieces, without computing their union.
//!
//! A bound of one piece is shared if it holds in all of them after moving it out by a constant.
//! The loop starts at the greatest shared bound, or later if each piece has bounds of its own:
//! `max(0, a) <= c` and `max(1, b) <= c` give `max(0, min(a, b)) <= c`. Upper bounds are alike.

use super::context::Context;
use super::part::{Part, pieces_of};
use super::shadow::{Pairing, Shadow};
use crate::Result;
use crate::formula::Constraint;
use crate::int::Int;
use crate::linear::Linear;

/// One end of a loop, as expressions that are not negative.
pub(super) struct End {
    /// These hold for every instance.
    pub shared: Vec<Linear>,
    /// Unless it is empty, every instance also satisfies all of one of these lists.
    pub alternatives: Vec<Vec<Linear>>,
}

pub(super) struct Bounds {
    pub lower: End,
    pub upper: End,
}

/// The pieces that a loop has to cover.
pub(super) struct Cover {
    shadows: Vec<Shadow>,
    /// What is known at the instances of each piece.
    insides: Vec<Context>,
}

impl Cover {
    pub fn new(parts: &[Part], context: &Context) -> Result<Self> {
        // The loop is as long as its longest piece, so the finer bounds of many would be wasted.
        let pairing = if pieces_of(parts).count() == 1 { Pairing::Few } else { Pairing::Direct };
        let shadows = pieces_of(parts).map(|piece| Shadow::of(piece, context.depth, pairing));
        let insides = pieces_of(parts).map(|piece| context.assuming(piece.constraints()));
        Ok(Self { shadows: shadows.collect::<Result<_>>()?, insides: insides.collect() })
    }

    pub fn bounds(&mut self, context: &mut Context) -> Result<Bounds> {
        Ok(Bounds {
            lower: self.end(|shadow| &shadow.lower, context)?,
            upper: self.end(|shadow| &shadow.upper, context)?,
        })
    }

    /// The shared lower bounds, with the redundant ones.
    pub fn starts(&mut self) -> Result<Vec<Linear>> {
        self.shared(|shadow| &shadow.lower)
    }

    /// The greatest value of `expr` over all instances, if one is found.
    pub fn greatest(&mut self, expr: &Linear) -> Result<Option<Int>> {
        let mut greatest = None;
        for inside in &mut self.insides {
            let Some(least) = inside.least(&-expr.clone())? else { return Ok(None) };
            greatest = greatest.max(Some(-least));
        }
        Ok(greatest)
    }

    fn end(&mut self, side: fn(&Shadow) -> &[Linear], context: &mut Context) -> Result<End> {
        let shared = self.shared(side)?;
        let is_own = |bound: &&Linear| !shared.iter().any(|other| other.is_parallel_to(bound));
        let own =
            self.shadows.iter().map(|shadow| side(shadow).iter().filter(is_own).cloned().collect());
        let mut alternatives = merge(own.collect());
        let shared = essential(shared, context)?;
        let mut within = context.assuming(&as_constraints(shared.clone()));
        for list in &mut alternatives {
            *list = essential(std::mem::take(list), &mut within)?;
        }
        alternatives = merge(alternatives);
        alternatives.retain(|list| !list.is_empty());
        Ok(End { shared, alternatives })
    }

    fn shared(&mut self, side: fn(&Shadow) -> &[Linear]) -> Result<Vec<Linear>> {
        let mut candidates: Vec<Linear> = Vec::new();
        for bound in self.shadows.iter().flat_map(side) {
            match candidates.iter_mut().find(|other| other.is_parallel_to(bound)) {
                Some(other) => weaken(other, bound),
                None => candidates.push(bound.clone()),
            }
        }
        // A piece that refuses one candidate tends to refuse the next, so it is asked first.
        let mut order: Vec<_> = (0..self.shadows.len()).collect();
        let mut shared = Vec::new();
        'candidates: for mut bound in candidates {
            for turn in 0..order.len() {
                let is_stated =
                    side(&self.shadows[order[turn]]).iter().any(|own| own.is_parallel_to(&bound));
                if !is_stated && !stretch_over(&mut bound, &mut self.insides[order[turn]])? {
                    order[..=turn].rotate_right(1);
                    continue 'candidates;
                }
            }
            shared.push(bound);
        }
        Ok(shared)
    }
}

/// Moves a bound out until it holds inside a piece, and says whether that worked.
fn stretch_over(bound: &mut Linear, inside: &mut Context) -> Result<bool> {
    if inside.proves(bound)? {
        return Ok(true);
    }
    let Some(least) = inside.least(bound)? else { return Ok(false) };
    bound.constant = &bound.constant - least.min(Int::ZERO);
    Ok(true)
}

fn weaken(bound: &mut Linear, parallel: &Linear) {
    bound.constant = parallel.constant.clone().max(bound.constant.clone());
}

/// Drops each list that has all the directions of a shorter one, which is weakened to cover it.
/// So an empty list, which bounds nothing, swallows the rest.
fn merge(mut lists: Vec<Vec<Linear>>) -> Vec<Vec<Linear>> {
    lists.sort_by_key(Vec::len);
    let mut merged: Vec<Vec<Linear>> = Vec::new();
    for list in lists {
        let parallel = |bound: &Linear| list.iter().find(|own| own.is_parallel_to(bound));
        match merged.iter_mut().find(|kept| kept.iter().all(|bound| parallel(bound).is_some())) {
            Some(kept) => kept
                .iter_mut()
                .for_each(|bound| weaken(bound, parallel(bound).expect("just found"))),
            None => merged.push(list),
        }
    }
    merged
}

pub(super) fn as_constraints(bounds: impl IntoIterator<Item = Linear>) -> Vec<Constraint> {
    bounds.into_iter().map(Constraint::non_negative).collect()
}

fn essential(mut bounds: Vec<Linear>, context: &mut Context) -> Result<Vec<Linear>> {
    // The last ones are dropped first, and of two equivalent bounds the shorter should stay.
    bounds.sort_by_key(|bound| bound.terms().len());
    Ok(context.simplify(as_constraints(bounds))?.into_iter().map(|bound| bound.expr).collect())
}
