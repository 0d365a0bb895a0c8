//! Bounds for one loop that covers many parts, without computing their union.
//!
//! A bound of one part is shared if it holds in all of them; among many, it may first move out.
//! The loop starts at the greatest shared bound, or later if each part has bounds of its own:
//! `max(0, a) <= c` and `max(1, b) <= c` give `max(0, min(a, b)) <= c`. Upper bounds are alike.

use std::cell::OnceCell;

use super::context::Context;
use super::part::Part;
use super::shadow::Shadow;
use crate::Result;
use crate::formula::{Constraint, try_all};
use crate::int::Int;
use crate::linear::Linear;

/// How far a bound may move. One that moves further rests on the range of a parameter's type.
const LONGEST_STRETCH: i64 = 1 << 16;

/// Whether one loop for these parts should have short bounds rather than tight ones. It is as long
/// as its longest part, so the finer bounds of many would be wasted.
pub(super) fn is_crowded(parts: &[Part]) -> bool {
    parts.len() > 1 && parts.iter().map(|part| part.constraints.len()).sum::<usize>() > 32
}

/// One end of a loop: expressions that are not negative, or else the values that they give.
#[derive(Default)]
pub(super) struct End {
    /// These hold for every instance.
    pub shared: Vec<Linear>,
    /// Unless it is empty, every instance also satisfies all of one of these lists.
    pub alternatives: Vec<Vec<Linear>>,
}

impl End {
    pub fn bounds(&mut self) -> impl Iterator<Item = &mut Linear> {
        self.shared.iter_mut().chain(self.alternatives.iter_mut().flatten())
    }

    pub fn is_open(&self) -> bool {
        self.shared.is_empty() && self.alternatives.is_empty()
    }
}

/// The parts that a loop has to cover. Their shadows must be cast.
pub(super) struct Cover<'a> {
    parts: &'a [Part],
    context: &'a Context,
    /// What is known at the instances of each part.
    insides: Vec<OnceCell<Context>>,
}

type Side = fn(&Shadow) -> &[Linear];

impl<'a> Cover<'a> {
    pub fn new(parts: &'a [Part], context: &'a Context) -> Self {
        Self { parts, context, insides: vec![OnceCell::new(); parts.len()] }
    }

    pub fn lower(&self) -> Result<End> {
        self.end(|shadow| &shadow.lower)
    }

    pub fn upper(&self) -> Result<End> {
        self.end(|shadow| &shadow.upper)
    }

    /// The shared lower bounds, with the redundant ones.
    pub fn starts(&self) -> Result<Vec<Linear>> {
        self.shared(|shadow| &shadow.lower, LONGEST_STRETCH)
    }

    /// Whether `expr >= 0` is easily shown for all instances.
    pub fn proves(&self, expr: &Linear) -> Result<bool> {
        try_all(0..self.parts.len(), |at| self.inside(at).proves(expr))
    }

    /// The greatest value of `expr` over all instances, if one is found.
    pub fn greatest(&self, expr: &Linear) -> Result<Option<Int>> {
        let mut greatest = None;
        for case in (0..self.parts.len()).flat_map(|at| self.inside(at).cases()) {
            if case.admits(&[])? {
                let Some(least) = case.ask(|solver| solver.minimum(&-expr.clone()))? else {
                    return Ok(None);
                };
                greatest = greatest.max(Some(-least));
            }
        }
        Ok(greatest.or(Some(Int::MINUS_ONE)))
    }

    fn inside(&self, at: usize) -> &Context {
        self.insides[at].get_or_init(|| self.context.assuming(self.parts[at].constraints.clone()))
    }

    fn end(&self, side: Side) -> Result<End> {
        let stretch = if is_crowded(self.parts) { LONGEST_STRETCH } else { 0 };
        let shared = self.shared(side, stretch)?;
        let is_own = |bound: &&Linear| !shared.iter().any(|other| other.is_parallel_to(bound));
        let own = |part: &Part| side(&part.shadow).iter().filter(is_own).cloned().collect();
        let mut alternatives = merge(self.parts.iter().map(own).collect());
        let shared = essential(shared, self.context)?;
        if alternatives.iter().any(|list| !list.is_empty()) {
            let within = self.context.assuming(as_constraints(shared.clone()));
            for list in &mut alternatives {
                *list = simplify(std::mem::take(list), &within)?;
            }
            alternatives = merge(alternatives);
            if !is_crowded(self.parts) {
                drop_covered(&mut alternatives, &within)?;
            }
        }
        alternatives.retain(|list| !list.is_empty());
        Ok(End { shared, alternatives })
    }

    /// The bounds of some part that hold in all, if moved out by at most `stretch`.
    fn shared(&self, side: Side, stretch: i64) -> Result<Vec<Linear>> {
        let mut candidates: Vec<Linear> = Vec::new();
        for bound in self.parts.iter().flat_map(|part| side(&part.shadow)) {
            match candidates.iter_mut().find(|other| other.is_parallel_to(bound)) {
                Some(other) => weaken(other, bound),
                None => candidates.push(bound.clone()),
            }
        }
        // A part that refuses one candidate tends to refuse the next, so it is asked first.
        let mut order: Vec<_> = (0..self.parts.len()).collect();
        let mut shared = Vec::new();
        'candidates: for mut bound in candidates {
            for turn in 0..order.len() {
                let stated = side(&self.parts[order[turn]].shadow);
                let is_stated = stated.iter().any(|own| own.is_parallel_to(&bound));
                if !is_stated && !stretch_over(&mut bound, self.inside(order[turn]), stretch)? {
                    order[..=turn].rotate_right(1);
                    continue 'candidates;
                }
            }
            shared.push(bound);
        }
        Ok(shared)
    }
}

/// Moves a bound out until it holds inside a part, and says whether that worked.
fn stretch_over(bound: &mut Linear, inside: &Context, most: i64) -> Result<bool> {
    let holds = inside.proves(bound)?;
    if holds || most == 0 {
        return Ok(holds);
    }
    let least = inside.least(bound)?.filter(|least| *least >= Int::from(-most));
    let Some(least) = least else { return Ok(false) };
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

/// Drops each list that is at least as tight as another one.
fn drop_covered(lists: &mut Vec<Vec<Linear>>, context: &Context) -> Result<()> {
    for at in (0..lists.len()).rev() {
        let list = lists.remove(at);
        let others: Vec<_> = lists.iter().cloned().map(as_constraints).collect();
        if others.is_empty() || !context.implies_any(&as_constraints(list.clone()), &others)? {
            lists.insert(at, list);
        }
    }
    Ok(())
}

pub(super) fn as_constraints(bounds: impl IntoIterator<Item = Linear>) -> Vec<Constraint> {
    bounds.into_iter().map(Constraint::non_negative).collect()
}

fn essential(bounds: Vec<Linear>, context: &Context) -> Result<Vec<Linear>> {
    if bounds.len() <= 1 { Ok(bounds) } else { simplify(bounds, context) }
}

fn simplify(mut bounds: Vec<Linear>, context: &Context) -> Result<Vec<Linear>> {
    // The last ones are dropped first, and of two equivalent bounds the shorter should stay.
    bounds.sort_by_key(Linear::size);
    Ok(context.simplify(as_constraints(bounds))?.into_iter().map(|bound| bound.expr).collect())
}
